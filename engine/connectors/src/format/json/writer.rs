//! Writes rows as JSON, byte for byte as Flink does.

use weir_runtime::{Batch, JobError, Result};
use weir_types::{Column, TypeKind};

use crate::format::encode::{is_special, starts_surrogate_pair};
use crate::format::{Cells, Encoding, Lines, Scalar, Style, Values, elements};

#[derive(Clone)]
pub enum NullKeys {
    Fail { option: String },
    Drop,
    Literal(String),
}

pub struct WriteOptions {
    pub style: Style,
    pub null_keys: NullKeys,
    pub omits_nulls: bool,
}

/// The text before and after a row, for each change kind in order.
type Wrappers = [(&'static str, &'static str); 4];

pub struct JsonEncoding {
    columns: Vec<Column>,
    names: Names,
    options: WriteOptions,
    wrappers: Wrappers,
}

/// The keys of the objects in a type, ready to copy, such as `"price":`.
#[derive(Default)]
struct Names(Vec<(Vec<u8>, Names)>);

impl Names {
    fn of_fields(fields: &[Column]) -> Self {
        let of_field = |field: &Column| {
            let mut key = Vec::new();
            write_string(field.name.as_bytes(), &mut key);
            key.push(b':');
            (key, Self::of(&field.sql_type.kind))
        };
        Self(fields.iter().map(of_field).collect())
    }

    fn of(kind: &TypeKind) -> Self {
        match kind {
            TypeKind::Row(fields) => Self::of_fields(fields),
            TypeKind::Array(inner) | TypeKind::Map(_, inner) => Self::of(&inner.kind),
            _ => Self::default(),
        }
    }
}

impl JsonEncoding {
    pub fn new(columns: &[Column], options: WriteOptions, wrappers: Wrappers) -> Self {
        Self { columns: columns.to_vec(), names: Names::of_fields(columns), options, wrappers }
    }

    fn object(&self, fields: &[Cells], names: &Names, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        for (cells, (key, names)) in fields.iter().zip(&names.0) {
            if !(self.options.omits_nulls && cells.is_null(row)) {
                out.extend_from_slice(key);
                self.value(cells, names, row, out)?;
                out.push(b',');
            }
        }
        close(b'}', out);
        Ok(())
    }

    #[inline(always)]
    fn value(&self, cells: &Cells, names: &Names, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &cells.values {
            _ if cells.is_null(row) => out.extend_from_slice(b"null"),
            Values::Scalar(scalar) if is_bare(scalar, row) => scalar.write(row, self.options.style, out),
            Values::Scalar(scalar) => quoted(out, |out| scalar.write(row, self.options.style, out)),
            Values::Text { texts, is_plain: true } => {
                quoted(out, |out| out.extend_from_slice(texts.value(row).as_bytes()));
            }
            Values::Text { texts, .. } => write_string(texts.value(row).as_bytes(), out),
            Values::Array(offsets, items) => self.array(items, names, elements(offsets, row), out)?,
            Values::Map(offsets, pairs) => self.map(pairs, names, elements(offsets, row), out)?,
            Values::Row(fields) => self.object(fields, names, row, out)?,
        }
        Ok(())
    }

    fn array(&self, items: &Cells, names: &Names, rows: std::ops::Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'[');
        for row in rows {
            self.value(items, names, row, out)?;
            out.push(b',');
        }
        close(b']', out);
        Ok(())
    }

    fn map(&self, pairs: &[Cells; 2], names: &Names, rows: std::ops::Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        let [keys, values] = pairs;
        out.push(b'{');
        for row in rows {
            match (&self.options.null_keys, keys.is_null(row)) {
                (_, false) => self.key(keys, row, out)?,
                (NullKeys::Drop, _) => continue,
                (NullKeys::Literal(literal), _) => write_string(literal.as_bytes(), out),
                (NullKeys::Fail { option }, _) => {
                    let message = format!("JSON cannot hold a map's null key; set '{option}' to 'DROP' or 'LITERAL'");
                    return Err(JobError::input(message));
                }
            }
            out.push(b':');
            self.value(values, names, row, out)?;
            out.push(b',');
        }
        close(b'}', out);
        Ok(())
    }

    /// A query's result may have keys of any type. They are written as strings of their JSON.
    fn key(&self, keys: &Cells, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.value(keys, &Names::default(), row, out)?;
        if out[start] != b'"' {
            write_string(&out.split_off(start), out);
        }
        Ok(())
    }
}

impl Encoding for JsonEncoding {
    fn encode(&self, batch: &Batch, lines: &mut Lines) -> Result<()> {
        let fields = Cells::of_columns(batch.rows.columns(), &self.columns);
        for row in 0..batch.len() {
            let (before, after) = self.wrappers[batch.kind(row) as usize];
            lines.bytes.extend_from_slice(before.as_bytes());
            self.object(&fields, &self.names, row, &mut lines.bytes)?;
            lines.bytes.extend_from_slice(after.as_bytes());
            lines.end_line();
        }
        Ok(())
    }
}

/// JSON has no number for NaN and the infinities.
#[inline(always)]
fn is_bare(scalar: &Scalar, row: usize) -> bool {
    match scalar {
        Scalar::Float(values) => values[row].is_finite(),
        Scalar::Double(values) => values[row].is_finite(),
        other => other.is_bare(),
    }
}

/// Takes the place of the comma after the last item, if there was one.
#[inline(always)]
fn close(closer: u8, out: &mut Vec<u8>) {
    match out.last_mut() {
        Some(last @ b',') => *last = closer,
        _ => out.push(closer),
    }
}

#[inline(always)]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

fn write_string(text: &[u8], out: &mut Vec<u8>) {
    write_escaping(text, |byte| is_special(byte) | starts_surrogate_pair(byte), out);
}

/// Writes a string with an escape for each character whose first byte is chosen.
pub fn write_escaping(mut text: &[u8], is_escaped: impl Fn(u8) -> bool, out: &mut Vec<u8>) {
    quoted(out, |out| {
        while let Some(at) = text.iter().position(|byte| is_escaped(*byte)) {
            let end = text.len().min(at + if starts_surrogate_pair(text[at]) { 4 } else { 1 });
            out.extend_from_slice(&text[..at]);
            match text[at] {
                8 => out.extend_from_slice(b"\\b"),
                12 => out.extend_from_slice(b"\\f"),
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\t' => out.extend_from_slice(b"\\t"),
                byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
                _ => String::from_utf8_lossy(&text[at..end]).encode_utf16().for_each(|unit| {
                    out.extend_from_slice(b"\\u");
                    out.extend([12, 8, 4, 0].map(|shift| b"0123456789ABCDEF"[usize::from(unit >> shift & 15)]));
                }),
            }
            text = &text[end..];
        }
        out.extend_from_slice(text);
    });
}
