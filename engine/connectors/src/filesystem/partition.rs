//! Partition folders, such as `region=north/yr=2024`, escaped as Hive and Flink escape them.

use arrow::array::ArrayRef;
use weir_core::config::ConfigError;
use weir_runtime::{JobError, Result};
use weir_types::Column;

use crate::format::{Cells, ColumnBuilder, Dialect, Shape, project};
use crate::{TableSpec, java_text};

/// The longest name that file systems allow.
const LONGEST_NAME: usize = 255;

pub struct Partitioning {
    /// Among the table's columns.
    pub positions: Vec<usize>,
    pub columns: Vec<Column>,
    /// Such as `region=`, for each column.
    prefixes: Vec<String>,
    /// Stands for NULL and for empty text.
    default_name: String,
}

impl Partitioning {
    pub fn new(table: &TableSpec) -> Result<Self, ConfigError> {
        let columns = project(&table.columns, &table.partition_keys);
        let is_unfit = |shape: Shape| shape.is_nested() || shape == Shape::Bytes;
        if let Some(column) = columns.iter().find(|column| is_unfit(Shape::of(&column.sql_type.kind))) {
            let message = format!("column `{}` of type {} cannot be a partition key", column.name, column.sql_type);
            return Err(ConfigError::new("connector", message));
        }
        let default_name = table.options.get("partition.default-name")?;
        Ok(Self {
            positions: table.partition_keys.clone(),
            prefixes: columns.iter().map(|column| format!("{}=", escaped(&column.name))).collect(),
            default_name: default_name.unwrap_or_else(|| "__DEFAULT_PARTITION__".to_owned()),
            columns,
        })
    }

    /// Whether a file or a folder of this name holds no rows of the table.
    pub fn hides(&self, name: &str) -> bool {
        name.starts_with(['.', '_']) && !self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Appends the folder of a row, with a slash after each part.
    pub fn write_folder(&self, keys: &[Cells], row: usize, scratch: &mut Vec<u8>, out: &mut String) -> Result<()> {
        for ((cells, prefix), column) in keys.iter().zip(&self.prefixes).zip(&self.columns) {
            scratch.clear();
            if !cells.is_null(row) {
                java_text::write_value(cells, row, scratch);
            }
            let start = out.len();
            out.push_str(prefix);
            escape(
                &String::from_utf8_lossy(if scratch.is_empty() { self.default_name.as_bytes() } else { scratch }),
                out,
            );
            if out.len() - start > LONGEST_NAME {
                let (name, value) = (&column.name, &out[start..]);
                let message = format!("a value of partition key `{name}` is too long for a folder: {value:.60}...");
                return Err(JobError::input(message));
            }
            out.push('/');
        }
        Ok(())
    }

    /// The text of a key's value in a path below the table.
    pub fn text(&self, key: usize, path: &str) -> Result<String> {
        let prefix = &self.prefixes[key];
        let value = path.split('/').rev().skip(1).find_map(|part| part.strip_prefix(prefix));
        let value = value.ok_or_else(|| {
            JobError::input(format!("the table is partitioned, but this is in no folder `{prefix}VALUE`; move it"))
        })?;
        Ok(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    /// The value of a key in a path below the table, as a column of one row.
    pub fn value(&self, key: usize, path: &str) -> Result<ArrayRef> {
        let (text, column) = (self.text(key, path)?, &self.columns[key]);
        let mut value = ColumnBuilder::new(&column.sql_type.kind);
        match (value.shape, text.parse::<i32>()) {
            _ if text == self.default_name => value.push_null(),
            // Flink names a date's folder by its number of days.
            (Shape::Date, Ok(days)) if text.len() < "yyyyMMdd".len() => value.push_word(days.into()),
            _ => value
                .push_text(text.as_bytes(), Dialect::JsonIso)
                .or_else(|_| value.push_text(text.as_bytes(), Dialect::Csv))
                .map_err(|flaw| JobError::input(format!("partition key `{}`: {flaw}", column.name)))?,
        }
        value.finish()
    }
}

fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            '\0'..='\x1f'
            | '\x7f'
            | '"'
            | '#'
            | '%'
            | '\''
            | '*'
            | '/'
            | ':'
            | '='
            | '?'
            | '\\'
            | '{'
            | '}'
            | '['
            | ']'
            | '^' => out.push_str(percent_encoding::percent_encode_byte(character as u8)),
            other => out.push(other),
        }
    }
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    escape(text, &mut out);
    out
}
