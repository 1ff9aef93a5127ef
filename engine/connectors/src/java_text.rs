//! Values as Java's `toString` spells them, which is what `print` and partition folders show.

use weir_types::calendar::Moment;
use weir_types::text;

use crate::format::{Cells, Scalar, Style, Values, elements, write_big_decimal, write_separated};

pub fn write_value(cells: &Cells, row: usize, out: &mut Vec<u8>) {
    match &cells.values {
        _ if cells.is_null(row) => out.extend_from_slice(b"null"),
        Values::Scalar(scalar) => write_scalar(scalar, row, out),
        Values::Text { texts, .. } => out.extend_from_slice(texts.value(row).as_bytes()),
        Values::Array(offsets, items) => {
            write_list(*b"[]", elements(offsets, row), out, |item, out| write_value(items, item, out));
        }
        Values::Map(offsets, pairs) => write_list(*b"{}", elements(offsets, row), out, |pair, out| {
            write_separated(&pairs[..], b"=", out, |side, out| write_value(side, pair, out));
        }),
        Values::Row(fields) => write_row("+I", fields, row, out),
    }
}

pub fn write_row(kind: &str, fields: &[Cells], row: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(kind.as_bytes());
    write_list(*b"[]", fields, out, |field, out| write_value(field, row, out));
}

fn write_list<T>(
    brackets: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    write_separated(items, b", ", out, write);
    out.push(brackets[1]);
}

fn write_scalar(scalar: &Scalar, row: usize, out: &mut Vec<u8>) {
    match scalar {
        Scalar::Decimal(values, scale) => write_big_decimal(values[row], (*scale).into(), out),
        Scalar::Bytes(values) => {
            write_list(*b"[]", values.value(row), out, |byte, out| text::write_integer((*byte as i8).into(), out));
        }
        Scalar::Time(values) => {
            text::write_time(values[row], if values[row] % 1000 == 0 { 0 } else { 3 }, out);
            drop_zero_seconds(Moment::from_ticks(values[row].into(), 3), out);
        }
        Scalar::Timestamp { ticks, precision, is_instant, .. } => {
            let moment = Moment::from_ticks(ticks[row], *precision);
            let digits = [0, 3, 6].into_iter().find(|digits| moment.truncated(*digits) == moment).unwrap_or(9);
            text::write_timestamp(moment, b'T', digits, out);
            if *is_instant { out.push(b'Z') } else { drop_zero_seconds(moment, out) }
        }
        other => other.write(row, Style { separator: b'T', plain_decimals: true }, out),
    }
}

fn drop_zero_seconds(written: Moment, out: &mut Vec<u8>) {
    if written.nanos == 0 && written.seconds % 60 == 0 {
        out.truncate(out.len() - ":00".len());
    }
}
