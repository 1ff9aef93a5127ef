//! Writes rows as CSV, with quotes just where Flink puts them.

use weir_runtime::{Batch, Result};

use super::Csv;
use crate::format::encode::starts_surrogate_pair;
use crate::format::{Cells, Encoding, Lines, Scalar, Style, Values, elements, write_separated};

/// Flink quotes longer text without looking at it.
const LONGEST_UNQUOTED: usize = 24;

impl Encoding for Csv {
    fn encode(&self, batch: &Batch, lines: &mut Lines) -> Result<()> {
        let fields = Cells::of_columns(batch.rows.columns(), &self.columns);
        let writer = Writer::new(self);
        let mut scratch = Vec::new();
        for row in 0..batch.len() {
            write_separated(&fields, &self.syntax.delimiter, &mut lines.bytes, |cells, out| {
                writer.field(cells, row, &mut scratch, out);
            });
            lines.end_line();
        }
        Ok(())
    }
}

struct Writer<'a> {
    csv: &'a Csv,
    style: Style,
    /// The bytes that put short text in quotes.
    is_unsafe: [bool; 256],
    /// Whether plain text has nothing to double inside quotes.
    keeps_plain_text: bool,
}

impl<'a> Writer<'a> {
    fn new(csv: &'a Csv) -> Self {
        let (quote, escape) = (csv.syntax.quote.unwrap_or(b'"'), csv.syntax.escape.unwrap_or(b'\\'));
        let comment = if csv.allows_comments { b'#' } else { 0 };
        let highest = usize::from(csv.syntax.delimiter[0].max(quote).max(comment).max(b'\r'));
        Self {
            csv,
            style: Style { separator: b' ', plain_decimals: csv.plain_decimals },
            is_unsafe: std::array::from_fn(|byte| byte <= highest || byte == usize::from(escape)),
            keeps_plain_text: quote == b'"' && escape == b'\\',
        }
    }

    #[inline(always)]
    fn field(&self, cells: &Cells, row: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        match &cells.values {
            _ if cells.is_null(row) => self.unquoted(cells, row, out),
            Values::Scalar(scalar) if scalar.is_bare() => scalar.write(row, self.style, out),
            Values::Scalar(time @ Scalar::Timestamp { .. })
                if self.keeps_plain_text && self.csv.syntax.quote.is_some() =>
            {
                // Its space always puts it in quotes.
                out.push(b'"');
                time.write(row, self.style, out);
                out.push(b'"');
            }
            Values::Text { texts, is_plain } => self.text(texts.value(row).as_bytes(), *is_plain, out),
            other => {
                scratch.clear();
                self.unquoted(cells, row, scratch);
                self.text(scratch, matches!(other, Values::Scalar(_)), out);
            }
        }
    }

    fn unquoted(&self, cells: &Cells, row: usize, out: &mut Vec<u8>) {
        let delimiter = &self.csv.element_delimiter;
        match &cells.values {
            _ if cells.is_null(row) => out.extend_from_slice(self.csv.null_literal.as_deref().unwrap_or_default()),
            Values::Scalar(scalar) => scalar.write(row, self.style, out),
            Values::Text { texts, .. } => out.extend_from_slice(texts.value(row).as_bytes()),
            Values::Array(offsets, items) => {
                write_separated(elements(offsets, row), delimiter, out, |item, out| self.unquoted(items, item, out));
            }
            Values::Row(fields) => write_separated(fields, delimiter, out, |field, out| self.unquoted(field, row, out)),
            Values::Map(..) => unreachable!("a table with a map is refused when it is planned"),
        }
    }

    #[inline(always)]
    fn text(&self, text: &[u8], is_plain: bool, out: &mut Vec<u8>) {
        let needs_quotes = || is_long(text) || text.iter().any(|byte| self.is_unsafe[usize::from(*byte)]);
        let Some(quote) = self.csv.syntax.quote.filter(|_| needs_quotes()) else { return out.extend_from_slice(text) };
        out.push(quote);
        let mut done = 0;
        if !(is_plain && self.keeps_plain_text) {
            for at in memchr::memchr2_iter(quote, self.csv.syntax.escape.unwrap_or(quote), text) {
                // The next piece starts with the same byte again.
                out.extend_from_slice(&text[done..=at]);
                done = at;
            }
        }
        out.extend_from_slice(&text[done..]);
        out.push(quote);
    }
}

/// Counts as Java does, in UTF-16 units.
#[inline(always)]
fn is_long(text: &[u8]) -> bool {
    let units = |byte: &u8| usize::from(byte & 0xc0 != 0x80) + usize::from(starts_surrogate_pair(*byte));
    text.get(..=LONGEST_UNQUOTED)
        .is_some_and(|start| start.is_ascii() || text.iter().map(units).sum::<usize>() > LONGEST_UNQUOTED)
}
