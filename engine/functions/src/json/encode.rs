//! SQL values as the JSON functions write them.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Float32Type, Float64Type};
use weir_core::time::TimeZone;
use weir_types::text::Formatter;
use weir_types::{SqlType, TypeKind};

use super::{write_each, write_number, write_object, write_string};
use crate::coercion::Kind;
use crate::families::encoding::write_base64;
use crate::kernel::Run;

pub(crate) struct Encoder {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Scalar(Formatter, TypeKind),
    Bytes(arrow::array::BinaryArray),
    Array(OffsetBuffer<i32>, Box<Encoder>),
    Map(OffsetBuffer<i32>, Formatter, Option<NullBuffer>, Box<Encoder>),
    Row(Vec<(String, Encoder)>),
}

impl Encoder {
    pub fn new(array: &ArrayRef, sql_type: &SqlType) -> Self {
        let map = |key: &SqlType, value: &SqlType| {
            let maps = array.as_list::<i32>();
            let (keys, values) = (maps.values().as_struct().column(0), maps.values().as_struct().column(1));
            Values::Map(
                maps.offsets().clone(),
                Formatter::new(keys, key, TimeZone::UTC),
                keys.logical_nulls(),
                Box::new(Self::new(values, value)),
            )
        };
        let values = match &sql_type.kind {
            TypeKind::Array(element) => {
                let arrays = array.as_list::<i32>();
                Values::Array(arrays.offsets().clone(), Box::new(Self::new(arrays.values(), element)))
            }
            TypeKind::Map(key, value) => map(key, value),
            TypeKind::Multiset(key) => map(key, &TypeKind::Int.into()),
            TypeKind::Row(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns());
                Values::Row(
                    columns.map(|(field, column)| (field.name.clone(), Self::new(column, &field.sql_type))).collect(),
                )
            }
            TypeKind::Float => {
                let doubles = array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from);
                Values::Scalar(Formatter::new(&doubles, &TypeKind::Double.into(), TimeZone::UTC), TypeKind::Double)
            }
            kind if kind.is_binary() => Values::Bytes(array.as_binary().clone()),
            kind => Values::Scalar(Formatter::new(array, sql_type, TimeZone::UTC), kind.clone()),
        };
        Self { nulls: array.logical_nulls(), values }
    }

    pub fn write(&self, row: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) -> Run<()> {
        let span = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => out.extend_from_slice(b"null"),
            Values::Scalar(formatter, kind) => {
                scratch.clear();
                formatter.write(row, scratch);
                write_scalar(&String::from_utf8_lossy(scratch), kind, out);
            }
            Values::Bytes(values) => {
                out.push(b'"');
                write_base64(values.value(row), out);
                out.push(b'"');
            }
            Values::Array(offsets, elements) => {
                write_each(*b"[]", span(offsets), out, |index, out| elements.write(index, scratch, out))?
            }
            Values::Map(offsets, keys, null_keys, values) => {
                let members = span(offsets).map(|index| {
                    let mut key = Vec::new();
                    match null_keys {
                        Some(nulls) if nulls.is_null(index) => key.extend_from_slice(b"null"),
                        _ => keys.write(index, &mut key),
                    }
                    (String::from_utf8(key).unwrap_or_default(), index)
                });
                write_object(members, out, |index, out| values.write(index, scratch, out))?;
            }
            Values::Row(fields) => {
                write_object(fields.iter().map(|(name, field)| (name, field)), out, |field, out| {
                    field.write(row, scratch, out)
                })?;
            }
        }
        Ok(())
    }
}

/// `text` is the value, cast to a string.
fn write_scalar(text: &str, kind: &TypeKind, out: &mut Vec<u8>) {
    match kind {
        TypeKind::Boolean => out.extend(text.bytes().map(|letter| letter.to_ascii_lowercase())),
        _ if kind.is_number() && !text.ends_with(['N', 'y']) => write_number(text, out),
        TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
            let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
            out.push(b'"');
            out.extend(text.bytes().map(|byte| if byte == b' ' { b'T' } else { byte }));
            out.extend_from_slice(if matches!(kind, TypeKind::Timestamp(_)) { b"\"" } else { b"Z\"" });
        }
        _ => write_string(text, out),
    }
}
