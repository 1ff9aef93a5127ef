//! Reads CSV in one pass, straight into columns. Every record's fields are counted, wanted or not.

use hashbrown::HashSet;
use weir_runtime::{Batch, Result};

use super::Csv;
use super::syntax::{ends_record, is_line_break};
use crate::format::decode::scan::{self, Stops, past_line_break};
use crate::format::decode::{Flaw, FlawKind, RecordReader, Rows, excerpt, fits};
use crate::format::{ColumnBuilder, Dialect, Framing, Shape, project};

pub struct CsvReader {
    csv: Csv,
    rows: Rows,
    /// For each field of a record, its column in `rows`.
    targets: Vec<Option<usize>>,
    shortcuts: Option<Shortcuts>,
    /// Whether an empty line is a row, as it is when the only column can be empty.
    keeps_blank_lines: bool,
    scratch: Vec<u8>,
}

/// What it takes to read an unquoted field in place, where the syntax is simple enough for that.
#[derive(Clone, Copy)]
struct Shortcuts {
    delimiter: u8,
    quote: u8,
    /// Neither the delimiter nor the null literal can be taken for part of a number or a timestamp.
    reads_numbers: bool,
}

impl CsvReader {
    pub fn new(csv: Csv, projection: &[usize]) -> Self {
        let mut targets = vec![None; csv.columns.len()];
        projection.iter().enumerate().for_each(|(target, field)| targets[*field] = Some(target));
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"-:. Z".contains(byte);
        let shortcuts = match csv.syntax.delimiter[..] {
            [delimiter] if csv.syntax.escape.is_none() => Some(Shortcuts {
                delimiter,
                // A field that starts with its delimiter is empty, which the long way reads too.
                quote: csv.syntax.quote.unwrap_or(delimiter),
                reads_numbers: !is_numeric(&delimiter)
                    && !csv.null_literal.as_ref().and_then(|literal| literal.first()).is_some_and(is_numeric),
            }),
            _ => None,
        };
        let can_be_empty = |shape| {
            matches!(shape, Shape::Text | Shape::Bytes | Shape::Array) || csv.null_literal.as_deref() == Some(b"")
        };
        let keeps_blank_lines =
            !csv.allows_comments && matches!(&csv.columns[..], [only] if can_be_empty(Shape::of(&only.sql_type.kind)));
        let rows = Rows::new(project(&csv.columns, projection));
        Self { csv, rows, targets, shortcuts, keeps_blank_lines, scratch: Vec::new() }
    }

    /// Where the record on this line starts, or else where the next line does.
    #[inline(always)]
    fn record_start(&self, input: &[u8], start: usize) -> Result<usize, usize> {
        if input[start] > b'#' || self.keeps_blank_lines {
            return Ok(start);
        }
        let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t') && self.csv.syntax.delimiter != [**byte];
        let first = start + input[start..].iter().take_while(is_space).count();
        if self.csv.allows_comments && input.get(first) == Some(&b'#') {
            Err(next_record(input, Stops(*b"\r\n").find(input, first)))
        } else if ends_record(input, first) {
            Err(next_record(input, first))
        } else {
            Ok(if self.csv.allows_comments { first } else { start })
        }
    }

    #[inline(always)]
    fn record(&mut self, input: &[u8], mut at: usize) -> Result<usize, Flaw> {
        let Self { csv, rows, targets, shortcuts, scratch, .. } = self;
        for (field, target) in targets.iter().enumerate() {
            let mut column = target.map(|target| &mut rows.row.children[target]);
            let end = match shortcuts.and_then(|shortcuts| shortcuts.field(input, at, column.as_deref_mut(), csv)) {
                Some(end) => end,
                None => {
                    csv.field(input, at, column, scratch).map_err(|flaw| flaw.in_field(&csv.columns[field].name))?
                }
            };
            match csv.syntax.past_delimiter(input, end) {
                Some(next) => at = next,
                None if field + 1 == targets.len() => {
                    rows.row.end_row();
                    return Ok(next_record(input, end));
                }
                None => return self.short_record(input, end),
            }
        }
        // Like Flink, allow one delimiter after the last field.
        if !ends_record(input, at) {
            return Err(Flaw::syntax("the record has too many fields"));
        }
        self.rows.row.end_row();
        Ok(next_record(input, at))
    }

    #[cold]
    fn short_record(&mut self, input: &[u8], end: usize) -> Result<usize, Flaw> {
        if !self.csv.tolerance.skips {
            return Err(Flaw::syntax("the record has too few fields"));
        }
        let len = self.rows.row.len();
        self.rows.row.children.iter_mut().filter(|column| column.len() == len).for_each(ColumnBuilder::push_null);
        self.rows.row.end_row();
        Ok(next_record(input, end))
    }

    /// Shows each field of the record at `at` to `visit`, and returns where the record ends.
    fn visit_fields(&mut self, input: &[u8], mut at: usize, mut visit: impl FnMut(&[u8])) -> Result<usize, Flaw> {
        loop {
            let (text, end) = self.csv.syntax.field(input, at, &mut self.scratch)?;
            visit(text);
            match self.csv.syntax.past_delimiter(input, end) {
                Some(next) => at = next,
                None => return Ok(end),
            }
        }
    }

    /// The flaw of a record that has more or fewer fields than the table, if it has.
    #[cold]
    fn wrong_length(&mut self, input: &[u8], start: usize) -> Option<Flaw> {
        let (wanted, mut found, mut ends_empty) = (self.targets.len(), 0, false);
        let end = self.visit_fields(input, start, |text| (found, ends_empty) = (found + 1, text.is_empty())).ok()?;
        if found == wanted || (found == wanted + 1 && ends_empty) {
            return None;
        }
        let (record, prefix) = (&input[start..end], &self.csv.prefix);
        let flaw = Flaw::syntax(format!("expected {wanted} fields, but found {found} in {}", excerpt(record)));
        let fits =
            |other: &u8| memchr::memchr_iter(*other, record).count() + 1 >= wanted || record.ends_with(&[b'=', *other]);
        let other = b";\t|,"
            .iter()
            .filter(|other| found < wanted && self.csv.syntax.delimiter != [**other])
            .find(|other| fits(other));
        Some(match other.map(|other| other.escape_ascii()) {
            Some(other) => flaw
                .with_hint(&format!("if '{other}' separates the fields, set '{prefix}.field-delimiter' = '{other}'")),
            None if record.starts_with(b"#") => {
                flaw.with_hint(&format!("if it is a comment, set '{prefix}.allow-comments' = 'true'"))
            }
            None => flaw,
        })
    }

    /// Whether the first record spells the columns' names, in any letter case. Other names make it
    /// data, but the same names in other places would put values in the wrong columns.
    fn is_header(&mut self, input: &[u8], start: usize) -> Result<bool, Flaw> {
        let names: Vec<_> = self.csv.columns.iter().map(|column| column.name.to_lowercase()).collect();
        let (known, mut found, mut strangers) = (names.iter().collect::<HashSet<_>>(), Vec::new(), 0);
        let Ok(end) =
            self.visit_fields(input, start, |text| match String::from_utf8_lossy(text).trim().to_lowercase() {
                name if known.contains(&name) && !found.contains(&name) => found.push(name),
                name => strangers += usize::from(!name.is_empty() || found.len() < names.len()),
            })
        else {
            return Ok(false);
        };
        let problem = match (found == names && strangers == 0, self.keeps_blank_lines) {
            (true, false) => return Ok(true),
            (true, true) => "is the only column's name, and may be a header or a value",
            _ if found.len() < 2 || (found.len() < names.len() && strangers > 0) => return Ok(false),
            _ => "looks like a header with other columns or another order than the table's, but fields go by position",
        };
        let flaw = Flaw::new(FlawKind::Setup, format!("the first line, {}, {problem}", excerpt(&input[start..end])));
        let prefix = &self.csv.prefix;
        Err(flaw
            .with_hint(&format!("check the table's columns, or set '{prefix}.ignore-first-line' to 'true' or 'false'")))
    }
}

impl RecordReader for CsvReader {
    const ENDS_AT_CARRIAGE_RETURN: bool = true;

    #[inline]
    fn read(&mut self, input: &[u8], start: usize, _: Framing) -> Result<usize, Flaw> {
        match self.record_start(input, start) {
            Ok(start) => self.record(input, start).map_err(|flaw| self.wrong_length(input, start).unwrap_or(flaw)),
            Err(next) => Ok(next),
        }
    }

    fn header(&mut self, input: &[u8], framing: Framing) -> Result<usize, Flaw> {
        let mut start = 0;
        while start < input.len() && self.csv.has_header != Some(false) {
            match self.record_start(input, start) {
                Err(next) => start = next,
                Ok(start) if self.csv.has_header.is_none() && !self.is_header(input, start)? => return Ok(0),
                Ok(start) => return Ok(next_record(input, self.visit_fields(input, start, |_| ())?)),
            }
        }
        if start > 0 && matches!(framing, Framing::File { last: false, .. }) {
            return Err(Flaw::new(FlawKind::Unfinished, "the file starts with nothing but comments and blank lines"));
        }
        Ok(start)
    }

    fn rows(&self) -> usize {
        self.rows.row.len()
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.row.truncate(rows);
    }

    unsafe fn take_batch(&mut self) -> Result<Batch> {
        // SAFETY: the records were UTF-8, and only whole characters are cut out of them.
        unsafe { self.rows.take_batch() }
    }
}

#[inline(always)]
fn next_record(input: &[u8], end: usize) -> usize {
    if end < input.len() { past_line_break(input, end) } else { end }
}

impl Shortcuts {
    /// Returns the end of the field, or nothing if the column is unchanged and it takes the long way.
    #[inline(always)]
    fn field(self, input: &[u8], at: usize, column: Option<&mut ColumnBuilder>, csv: &Csv) -> Option<usize> {
        if *input.get(at)? == self.quote {
            return None;
        }
        let stops = Stops([self.delimiter, b'\n', b'\r']);
        let Some(column) = column else { return Some(stops.find(input, at)) };
        let (word, end) = match column.shape {
            Shape::Text => {
                let end = stops.copy(input, at, &mut column.bytes);
                if csv.is_null(&input[at..end]) {
                    column.bytes.truncate(column.bytes.len() - (end - at));
                    return None;
                }
                column.end_bytes();
                return Some(end);
            }
            _ if !self.reads_numbers => return None,
            Shape::Integer { bits } => scan::integer(input, at).filter(|(value, _)| fits(*value, bits))?,
            _ => column.timestamp_at(input, at, Dialect::Csv)?,
        };
        (input[end] == self.delimiter || is_line_break(input[end])).then(|| {
            column.push_word(word);
            end
        })
    }
}

impl Csv {
    #[inline(always)]
    fn is_null(&self, text: &[u8]) -> bool {
        self.null_literal.as_deref() == Some(text)
    }

    #[inline(never)]
    fn field(
        &self,
        input: &[u8],
        at: usize,
        column: Option<&mut ColumnBuilder>,
        scratch: &mut Vec<u8>,
    ) -> Result<usize, Flaw> {
        let (text, end) = self.syntax.field(input, at, scratch)?;
        column.map_or(Ok(()), |column| self.push(text, column)).map(|()| end)
    }

    fn push(&self, text: &[u8], column: &mut ColumnBuilder) -> Result<(), Flaw> {
        match column.shape {
            _ if self.is_null(text) => column.push_null(),
            Shape::Row if text.is_empty() => column.push_null(),
            Shape::Row => self.push_row(text, column)?,
            Shape::Array => {
                self.elements(text).try_for_each(|element| self.push(element, &mut column.children[0]))?;
                column.end_list();
            }
            _ => match column.push_text(text, Dialect::Csv) {
                Err(_) if self.tolerance.skips => column.push_null(),
                Err(flaw) if text.len() < 8 && !text.iter().any(|byte| byte.is_ascii_digit()) => {
                    let (prefix, literal) = (&self.prefix, excerpt(text));
                    return Err(flaw.with_hint(&format!("if it means NULL, set '{prefix}.null-literal' = {literal}")));
                }
                pushed => pushed?,
            },
        }
        Ok(())
    }

    fn push_row(&self, text: &[u8], row: &mut ColumnBuilder) -> Result<(), Flaw> {
        if !self.tolerance.skips && self.elements(text).count() != row.children.len() {
            return Err(row.misfit(text, Dialect::Csv));
        }
        let mut elements = self.elements(text);
        for field in &mut row.children {
            match elements.next() {
                Some(element) => self.push(element, field)?,
                None => field.push_null(),
            }
        }
        row.end_row();
        Ok(())
    }

    fn elements<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let delimiter = &self.element_delimiter[..];
        let mut rest = (!text.is_empty()).then_some(text);
        std::iter::from_fn(move || {
            let text = rest?;
            let end = memchr::memchr_iter(delimiter[0], text).find(|at| text[*at..].starts_with(delimiter));
            rest = end.map(|end| &text[end + delimiter.len()..]);
            Some(&text[..end.unwrap_or(text.len())])
        })
    }
}
