//! Java's regular expressions. Most run on a finite automaton, in linear time. Those with look-around or
//! back-references run on a backtracker, which gives up after a million steps.

use std::ops::Range;

use regex_automata::{Input, meta};

use crate::error::quoted;
use crate::kernel::{Run, failure};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const MOST_FAST_GROUPS: usize = 12;

pub(crate) struct Regex {
    fast: Option<meta::Regex>,
    /// Also used for text with a line end at its end, before which Java's `$` matches too.
    backtracker: Option<fancy_regex::Regex>,
    pub groups: usize,
}

/// A match, and the part of it in the group that was asked for.
pub(crate) struct Found {
    pub whole: Range<usize>,
    pub group: Option<Range<usize>>,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, String> {
        Self::compile(pattern).map_err(|error| refusal(pattern, &error))
    }

    /// `None` for what Java rejects too, and an error for what may only be beyond Weir.
    pub fn unless_malformed(pattern: &str) -> Result<Option<Self>, String> {
        use fancy_regex::ParseError::*;
        match Self::compile(pattern).map_err(|error| *error) {
            Err(fancy_regex::Error::ParseError(
                _,
                GeneralParseError(_) | UnclosedOpenParen | InvalidRepeat | TrailingBackslash | InvalidClass
                | TargetNotRepeatable,
            )) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| refusal(pattern, &error)),
        }
    }

    fn compile(pattern: &str) -> Result<Self, Box<fancy_regex::Error>> {
        let (plain, exact) =
            (translate(pattern, "$"), translate(pattern, r"(?=(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)"));
        // The automaton would read a possessive quantifier as two quantifiers.
        let is_possessive = ["++", "*+", "?+", "}+"].iter().any(|quantifier| pattern.contains(quantifier));
        let fast =
            meta::Regex::new(&plain).ok().filter(|fast| !is_possessive && fast.captures_len() <= MOST_FAST_GROUPS);
        let backtracker = (fast.is_none() || plain != exact)
            .then(|| fancy_regex::Regex::new(&exact).map_err(Box::new))
            .transpose()?;
        let groups =
            fast.as_ref().map(meta::Regex::captures_len).or(backtracker.as_ref().map(fancy_regex::Regex::captures_len));
        Ok(Self { fast, backtracker, groups: groups.unwrap_or(1) })
    }

    /// The first match at or after `start`. `group` is less than `self.groups`.
    #[inline]
    pub fn find(&self, text: &str, start: usize, group: usize) -> Run<Option<Found>> {
        if let Some(fast) = self.fast.as_ref().filter(|_| self.backtracker.is_none() || !text.ends_with(LINE_ENDS)) {
            let mut slots = [None; 2 * MOST_FAST_GROUPS];
            fast.search_slots(&Input::new(text).range(start..), &mut slots[..2 * group + 2]);
            let span = |group: usize| Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get());
            return Ok(span(0).map(|whole| Found { whole, group: span(group) }));
        }
        let Some(backtracker) = &self.backtracker else { return Ok(None) };
        let captures = backtracker.captures_from_pos(text, start).map_err(|error| {
            failure(format!(
                "a regular expression took too long on {} ({error}); write it without look-around or back-references",
                quoted(text)
            ))
        })?;
        Ok(captures.and_then(|captures| {
            Some(Found { whole: captures.get(0)?.range(), group: captures.get(group).map(|found| found.range()) })
        }))
    }

    /// As in Java, an empty match may follow right after another match.
    pub fn find_all(&self, text: &str, group: usize, mut visit: impl FnMut(Found) -> Run<()>) -> Run<()> {
        let mut start = 0;
        while start <= text.len()
            && let Some(found) = self.find(text, start, group)?
        {
            let step = if found.whole.is_empty() {
                text[found.whole.end..].chars().next().map_or(1, char::len_utf8)
            } else {
                0
            };
            start = found.whole.end + step;
            visit(found)?;
        }
        Ok(())
    }

    /// As in Java, empty parts at the end are dropped.
    pub fn split<'a>(&self, text: &'a str, parts: &mut Vec<&'a str>) -> Run<()> {
        parts.clear();
        let mut start = 0;
        self.find_all(text, 0, |found| {
            parts.extend((found.whole.end > 0).then(|| &text[start..found.whole.start]));
            start = found.whole.end;
            Ok(())
        })?;
        parts.push(&text[start..]);
        while parts.last() == Some(&"") {
            parts.pop();
        }
        Ok(())
    }
}

fn refusal(pattern: &str, error: &fancy_regex::Error) -> String {
    format!("cannot read the regular expression {}: {error}", quoted(pattern))
}

/// Appends `next` in a form that means itself, inside a class or outside.
pub(crate) fn push_literal(next: char, out: &mut String) {
    if next.is_alphanumeric() {
        out.push(next);
    } else {
        *out += &format!(r"\x{{{:x}}}", u32::from(next));
    }
}

/// From Java's syntax to Rust's. Java's `\d`, `\w`, `\s` and POSIX classes are ASCII only.
fn translate(pattern: &str, dollar: &str) -> String {
    let has_flag = |flag| {
        pattern
            .split("(?")
            .skip(1)
            .any(|rest| rest.chars().take_while(char::is_ascii_alphabetic).any(|next| next == flag))
    };
    let (dot_is_all, is_multiline) = (has_flag('s'), has_flag('m'));
    // Java's flag `U` makes classes Unicode, as Rust's are anyway. Rust's flag `U` means something else.
    let (is_unicode, pattern) =
        (has_flag('U'), pattern.replace("(?U)", "").replace("(?iU)", "(?i)").replace("(?Ui)", "(?i)"));
    let (mut out, mut rest, mut depth) = (String::new(), pattern.as_str(), 0_usize);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '\\' if is_unicode && rest.starts_with(['d', 'D', 'w', 'W', 's', 'S']) => out.push(next),
            '\\' => rest = translate_escape(rest, &mut out),
            '.' if depth == 0 && !dot_is_all => out += r"[^\n\r\x{85}\x{2028}\x{2029}]",
            '$' if depth == 0 && !is_multiline => out += dollar,
            '~' => push_literal(next, &mut out),
            '-' if depth > 0 && out.ends_with('-') => push_literal(next, &mut out),
            // A bracket that comes first in a class is one of its characters.
            ']' if depth > 0 && (out.ends_with('[') || out.ends_with("[^")) => push_literal(next, &mut out),
            _ => {
                depth = (depth + usize::from(next == '[')).saturating_sub(usize::from(next == ']'));
                out.push(next);
            }
        }
    }
    out
}

/// Translates what follows a backslash, and returns the rest.
fn translate_escape<'a>(text: &'a str, out: &mut String) -> &'a str {
    const POSIX: [&str; 13] = [
        "Alpha", "Digit", "Alnum", "Upper", "Lower", "Punct", "Space", "Blank", "XDigit", "Cntrl", "Graph", "Print",
        "ASCII",
    ];
    let Some(letter) = text.chars().next() else {
        out.push('\\');
        return text;
    };
    let (rest, negation) = (&text[letter.len_utf8()..], if letter.is_uppercase() { "^" } else { "" });
    match letter {
        'd' | 'D' => *out += &format!("[{negation}0-9]"),
        'w' | 'W' => *out += &format!("[{negation}0-9A-Za-z_]"),
        's' | 'S' => *out += &format!(r"[{negation}\x20\t-\r]"),
        'h' | 'H' => *out += &format!(r"[{negation}\t\p{{Zs}}]"),
        'v' | 'V' => *out += &format!(r"[{negation}\n-\r\x{{85}}\x{{2028}}\x{{2029}}]"),
        'R' => *out += r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])",
        'Z' => *out += r"(?=(?:\r\n|[\n\r])?\z)",
        'e' => push_literal('\x1b', out),
        '0' => {
            let (digits, rest) =
                rest.split_at(rest.bytes().take(3).take_while(|digit| (b'0'..b'8').contains(digit)).count());
            push_literal(u8::from_str_radix(digits, 8).unwrap_or(0).into(), out);
            return rest;
        }
        'Q' => {
            let (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            literal.chars().for_each(|next| push_literal(next, out));
            return rest;
        }
        'p' | 'P' if let Some((name, rest)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) => {
            *out += &match POSIX.contains(&name) {
                true => format!("[{negation}[:{}:]]", name.to_ascii_lowercase()),
                false => format!(r"\{letter}{{{}}}", name.strip_prefix("java").unwrap_or(name)),
            };
            return rest;
        }
        _ if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
        _ => push_literal(letter, out),
    }
    rest
}
