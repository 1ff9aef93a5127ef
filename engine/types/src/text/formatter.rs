//! The text that `CAST(value AS STRING)` gives, for a column of any type.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use weir_core::time::TimeZone;

use super::{
    write_date, write_decimal, write_double, write_float, write_integer, write_padded, write_time, write_timestamp,
};
use crate::calendar::{MILLIS_PER_DAY, Moment};
use crate::{SqlType, TypeKind, native_values};

/// Looks at a column's type once, and then prints any of its rows. It shares the column's buffers.
pub struct Formatter {
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Null,
    Boolean(BooleanArray),
    TinyInt(ScalarBuffer<i8>),
    SmallInt(ScalarBuffer<i16>),
    Int(ScalarBuffer<i32>),
    BigInt(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i128>, u8),
    Text(StringArray),
    Bytes(BinaryArray),
    Date(ScalarBuffer<i32>),
    Time(ScalarBuffer<i32>, u8),
    Timestamp(ScalarBuffer<i64>, u8, TimeZone),
    Months(ScalarBuffer<i32>),
    Millis(ScalarBuffer<i64>),
    Array(OffsetBuffer<i32>, Box<Formatter>),
    Map(OffsetBuffer<i32>, Box<[Formatter; 2]>),
    Row(Vec<Formatter>),
}

impl Formatter {
    /// `array` must have the Arrow type of `sql_type`. Instants are shown in `zone`.
    pub fn new(array: &dyn Array, sql_type: &SqlType, zone: TimeZone) -> Self {
        let child = |array: &ArrayRef, sql_type: &SqlType| Self::new(array, sql_type, zone);
        let map = |key: &SqlType, value: &SqlType| {
            let list = array.as_list::<i32>();
            let pairs = list.values().as_struct();
            Values::Map(list.offsets().clone(), Box::new([child(pairs.column(0), key), child(pairs.column(1), value)]))
        };
        let values = match &sql_type.kind {
            TypeKind::Null => Values::Null,
            TypeKind::Boolean => Values::Boolean(array.as_boolean().clone()),
            TypeKind::TinyInt => Values::TinyInt(native_values(array)),
            TypeKind::SmallInt => Values::SmallInt(native_values(array)),
            TypeKind::Int => Values::Int(native_values(array)),
            TypeKind::BigInt => Values::BigInt(native_values(array)),
            TypeKind::Float => Values::Float(native_values(array)),
            TypeKind::Double => Values::Double(native_values(array)),
            TypeKind::Decimal { scale, .. } => Values::Decimal(native_values(array), *scale),
            TypeKind::Char(_) | TypeKind::VarChar(_) => Values::Text(array.as_string().clone()),
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => Values::Bytes(array.as_binary().clone()),
            TypeKind::Date => Values::Date(native_values(array)),
            TypeKind::Time(precision) => Values::Time(native_values(array), *precision),
            TypeKind::Timestamp(precision) => Values::Timestamp(native_values(array), *precision, TimeZone::UTC),
            TypeKind::TimestampLtz(precision) => Values::Timestamp(native_values(array), *precision, zone),
            TypeKind::IntervalYearMonth => Values::Months(native_values(array)),
            TypeKind::IntervalDayTime => Values::Millis(native_values(array)),
            TypeKind::Array(element) => {
                let list = array.as_list::<i32>();
                Values::Array(list.offsets().clone(), Box::new(child(list.values(), element)))
            }
            TypeKind::Map(key, value) => map(key, value),
            TypeKind::Multiset(element) => map(element, &TypeKind::Int.into()),
            TypeKind::Row(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields);
                Values::Row(columns.map(|(column, field)| child(column, &field.sql_type)).collect())
            }
        };
        Self { values, nulls: array.nulls().cloned() }
    }

    /// Appends the value in `row`, which is not NULL, as valid UTF-8.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let span = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::Null => out.extend_from_slice(b"NULL"),
            Values::Boolean(values) => out.extend_from_slice(if values.value(row) { b"TRUE" } else { b"FALSE" }),
            Values::TinyInt(values) => write_integer(values[row].into(), out),
            Values::SmallInt(values) => write_integer(values[row].into(), out),
            Values::Int(values) => write_integer(values[row].into(), out),
            Values::BigInt(values) => write_integer(values[row], out),
            Values::Float(values) => write_float(values[row], out),
            Values::Double(values) => write_double(values[row], out),
            Values::Decimal(values, scale) => write_decimal(values[row], *scale, out),
            Values::Text(values) => out.extend_from_slice(values.value(row).as_bytes()),
            Values::Bytes(values) => out.extend_from_slice(String::from_utf8_lossy(values.value(row)).as_bytes()),
            Values::Date(values) => write_date(values[row].into(), out),
            Values::Time(values, 0) => write_time(values[row] / 1000 * 1000, 0, out),
            Values::Time(values, _) => write_time(values[row], 1, out),
            Values::Timestamp(values, precision, zone) => {
                write_timestamp(Moment::from_ticks(values[row], *precision).to_local(*zone), b' ', *precision, out);
            }
            Values::Months(values) => {
                write_interval(values[row].into(), 12, b'-', out, |months, out| write_padded(months, 2, out))
            }
            Values::Millis(values) => {
                write_interval(values[row], MILLIS_PER_DAY as u64, b' ', out, |millis, out| {
                    write_time(millis as i32, 3, out)
                });
            }
            Values::Array(offsets, elements) => {
                write_list(*b"[]", span(offsets), out, |index, out| elements.write_nested(index, out));
            }
            Values::Map(offsets, pair) => write_list(*b"{}", span(offsets), out, |index, out| {
                pair[0].write_nested(index, out);
                out.push(b'=');
                pair[1].write_nested(index, out);
            }),
            Values::Row(fields) => {
                write_list(*b"()", 0..fields.len(), out, |index, out| fields[index].write_nested(row, out))
            }
        }
    }

    fn write_nested(&self, row: usize, out: &mut Vec<u8>) {
        match &self.nulls {
            Some(nulls) if nulls.is_null(row) => out.extend_from_slice(b"NULL"),
            _ => self.write(row, out),
        }
    }
}

fn write_interval(length: i64, unit: u64, separator: u8, out: &mut Vec<u8>, write_rest: fn(u64, &mut Vec<u8>)) {
    out.push(if length < 0 { b'-' } else { b'+' });
    write_padded(length.unsigned_abs() / unit, 1, out);
    out.push(separator);
    write_rest(length.unsigned_abs() % unit, out);
}

fn write_list(
    brackets: [u8; 2],
    items: std::ops::Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for index in items.clone() {
        if index > items.start {
            out.extend_from_slice(b", ");
        }
        write(index, out);
    }
    out.push(brackets[1]);
}

#[cfg(test)]
mod tests {
    use arrow::array::ListArray;
    use arrow::datatypes::DurationMillisecondType;

    use super::*;

    #[test]
    fn a_slice_of_a_nested_column_prints_its_own_rows() {
        let rows = [Some(vec![Some(1)]), Some(vec![Some(-93_784_500), None])];
        let array = ListArray::from_iter_primitive::<DurationMillisecondType, _, _>(rows).slice(1, 1);
        let sql_type = TypeKind::Array(Box::new(TypeKind::IntervalDayTime.into())).into();
        let mut out = Vec::new();
        Formatter::new(&array, &sql_type, TimeZone::UTC).write(0, &mut out);
        assert_eq!(out, b"[-1 02:03:04.500, NULL]");
    }
}
