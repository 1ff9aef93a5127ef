//! Lays out a table whose rows are still arriving. No value is ever cut short: when one needs a
//! wider column, the heading is printed again.

use std::borrow::Cow;

use console::measure_text_width;

use super::progress;

/// A longer value juts out, so that one of them does not stretch every row.
const WIDEST_COLUMN: usize = 60;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

pub struct Table {
    names: Vec<String>,
    aligns: Vec<Align>,
    widths: Vec<usize>,
    rows: u64,
}

impl Table {
    pub fn new<'a>(columns: impl Iterator<Item = (&'a str, Align)>) -> Self {
        let (names, aligns): (Vec<_>, _) = columns.map(|(name, align)| (name.to_owned(), align)).unzip();
        Self { widths: names.iter().map(|name| measure_text_width(&printable(name))).collect(), names, aligns, rows: 0 }
    }

    /// The lines for these rows.
    pub fn add(&mut self, rows: &[Vec<String>]) -> String {
        let mut needs_heading = self.rows == 0;
        for (column, width) in self.widths.iter_mut().enumerate() {
            let needed = rows
                .iter()
                .map(|row| measure_text_width(&printable(&row[column])))
                .max()
                .unwrap_or(0)
                .min(WIDEST_COLUMN);
            if needed > *width {
                // With room to spare, a growing number does not bring a heading with each digit.
                *width = if self.rows == 0 { needed } else { needed + 2 };
                needs_heading = true;
            }
        }
        self.rows += rows.len() as u64;
        let heading = if needs_heading { self.heading() } else { String::new() };
        rows.iter().fold(heading, |lines, row| lines + &self.line(row))
    }

    pub fn end(self, is_complete: bool) -> String {
        match (self.rows, is_complete) {
            (0, false) => String::new(),
            (_, false) => self.rule(),
            (0, true) => format!("{}0 rows\n", self.heading()),
            (rows, true) => format!("{}{}\n", self.rule(), progress::rows(rows)),
        }
    }

    fn heading(&self) -> String {
        format!("{0}{1}{0}", self.rule(), self.line(&self.names))
    }

    fn rule(&self) -> String {
        self.widths.iter().fold(String::new(), |rule, width| rule + "+" + &"-".repeat(width + 2)) + "+\n"
    }

    fn line(&self, cells: &[String]) -> String {
        let mut line = String::new();
        for ((cell, width), align) in cells.iter().zip(&self.widths).zip(&self.aligns) {
            let cell = printable(cell);
            let padding = " ".repeat(width.saturating_sub(measure_text_width(&cell)));
            line.extend(match align {
                Align::Left => ["| ", &cell, &padding, " "],
                Align::Right => ["| ", &padding, &cell, " "],
            });
        }
        line + "|\n"
    }
}

/// Data must not move the cursor or command the terminal.
fn printable(text: &str) -> Cow<'_, str> {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    if text.contains(char::is_control) { text.chars().map(escaped).collect() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_widen_under_a_new_heading_and_show_control_characters_as_text() {
        let mut table = Table::new([("city", Align::Left), ("n", Align::Right)].into_iter());
        let mut add = |city: &str, n: &str| table.add(&[vec![city.to_owned(), n.to_owned()]]);
        let lines = [add("東京", "10"), add("a\nb", "7"), add("\x1b[2J", "1")].concat() + &table.end(true);
        let expected = [
            "+------+----+",
            "| city |  n |",
            "+------+----+",
            "| 東京 | 10 |",
            "| a\\nb |  7 |",
            "+-------------+----+",
            "| city        |  n |",
            "+-------------+----+",
            "| \\u{1b}[2J   |  1 |",
            "+-------------+----+",
            "3 rows",
        ];
        assert_eq!(lines.lines().collect::<Vec<_>>(), expected);
    }
}
