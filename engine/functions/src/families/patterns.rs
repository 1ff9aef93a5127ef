//! Functions on regular expressions. As in Flink, most give NULL for a bad one.

use weir_types::TypeKind::{self, *};

use super::search::{bad_escape, escape_character, position};
use crate::kernel::{Call, Prepared, check_size};
use crate::regex::{Regex, push_literal};
use crate::registry::{Function, function};
use crate::{Context, Error, Result, Typed, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "SIMILAR TO",
        "string, string, [string]",
        "`s SIMILAR TO pattern [ESCAPE character]`: as `LIKE`, with `|`, `*`, `+`, `?`, `{}`, `()` and `[]`.",
        similar,
    ),
    function(
        "REGEXP",
        "string, string",
        "Whether a part of the string matches the Java regular expression.",
        |call, _| {
            let regexes = lenient(&call)?;
            call.returns(Boolean, move |batch| {
                let (texts, patterns, mut regexes) = (batch.texts(0), batch.texts(1), regexes.reader(batch));
                batch.booleans(|row| {
                    let regex = regexes.at(row)?.as_ref().filter(|_| !patterns.at(row).is_empty());
                    Ok(Some(regex.map_or(Ok(None), |regex| regex.find(texts.at(row), 0, 0))?.is_some()))
                })
            })
        },
    ),
    function(
        "REGEXP_EXTRACT",
        "string, string, [integer]",
        "This group of the first match, by default all of it, or NULL.",
        extract,
    ),
    function("REGEXP_SUBSTR", "string, string", "The first match, or NULL.", extract),
    function(
        "REGEXP_EXTRACT_ALL",
        "string, string, [integer]",
        "This group of each match, by default the first, as an array.",
        extract_all,
    ),
    function(
        "REGEXP_REPLACE",
        "string, string, string",
        "With each match replaced by the third string, taken literally.",
        replace,
    ),
    function("REGEXP_COUNT", "string, string", "The number of matches.", |call, _| {
        number(call, |regex, text| {
            let mut count = 0;
            regex.find_all(text, 0, |_| {
                count += 1;
                Ok(())
            })?;
            Ok(count)
        })
    }),
    function("REGEXP_INSTR", "string, string", "The position of the first match, or 0.", |call, _| {
        number(call, |regex, text| Ok(position(text, regex.find(text, 0, 0)?.map(|found| found.whole.start))))
    }),
];

fn lenient(call: &Call) -> Result<Prepared<Option<Regex>>> {
    // A pattern in a column is data, which should not fail the job.
    let is_constant = call.args[1].constant().is_some();
    Prepared::new(&call.args, 1, move |pattern| {
        Regex::unless_malformed(pattern).or_else(|error| if is_constant { Err(error) } else { Ok(None) })
    })
}

fn number(call: Call, number: fn(&Regex, &str) -> crate::kernel::Run<i32>) -> Result<Typed> {
    let regexes = lenient(&call)?;
    call.nullable().returns(Int, move |batch| {
        let (texts, mut regexes) = (batch.texts(0), regexes.reader(batch));
        batch.numbers(|row| regexes.at(row)?.as_ref().map(|regex| number(regex, texts.at(row))).transpose())
    })
}

/// The expression and the group, if it has that group.
fn with_group(regex: &Option<Regex>, group: i64) -> Option<(&Regex, usize)> {
    regex.as_ref().zip(usize::try_from(group).ok()).filter(|(regex, group)| *group < regex.groups)
}

fn extract(call: Call, _: &Context) -> Result<Typed> {
    let regexes = lenient(&call)?;
    call.or(2, literal::bigint(0)).nullable().returns(TypeKind::STRING, move |batch| {
        let (texts, mut regexes, groups) = (batch.texts(0), regexes.reader(batch), batch.integers(2));
        batch.bytes(|row, out| {
            let Some((regex, group)) = with_group(regexes.at(row)?, groups.at(row)) else { return Ok(false) };
            let span = regex.find(texts.at(row), 0, group)?.and_then(|found| found.group);
            Ok(span.map(|span| out.extend_from_slice(&texts.at(row).as_bytes()[span])).is_some())
        })
    })
}

fn extract_all(call: Call, _: &Context) -> Result<Typed> {
    let regexes = lenient(&call)?;
    call.or(2, literal::bigint(1)).nullable().returns(Array(Box::new(TypeKind::STRING.into())), move |batch| {
        let (texts, mut regexes, groups) = (batch.texts(0), regexes.reader(batch), batch.integers(2));
        batch.text_lists(|row, out| {
            let Some((regex, group)) = with_group(regexes.at(row)?, groups.at(row)) else { return Ok(false) };
            let text = texts.at(row);
            regex.find_all(text, group, |found| {
                out.append_option(found.group.map(|span| &text[span]));
                check_size(out.values_slice().len() / 16)
            })?;
            Ok(true)
        })
    })
}

fn replace(call: Call, _: &Context) -> Result<Typed> {
    let regexes = lenient(&call)?;
    call.nullable().returns(TypeKind::STRING, move |batch| {
        let (texts, mut regexes, replacements) = (batch.texts(0), regexes.reader(batch), batch.texts(2));
        batch.bytes(|row, out| {
            let Some(regex) = regexes.at(row)? else { return Ok(false) };
            let (text, start, mut copied) = (texts.at(row), out.len(), 0);
            regex.find_all(text, 0, |found| {
                out.extend_from_slice(&text.as_bytes()[copied..found.whole.start]);
                out.extend_from_slice(replacements.at(row).as_bytes());
                copied = found.whole.end;
                check_size(out.len() - start)
            })?;
            out.extend_from_slice(&text.as_bytes()[copied..]);
            Ok(true)
        })
    })
}

fn similar(call: Call, _: &Context) -> Result<Typed> {
    let escape = call.args.get(2).map(|escape| {
        escape.constant_text().ok_or_else(|| Error::invalid("the ESCAPE of SIMILAR TO must be a literal"))
    });
    let escape = escape_character(escape.transpose()?).map_err(Error::invalid)?;
    let regexes = Prepared::new(&call.args, 1, move |pattern| Regex::new(&similar_as_regex(pattern, escape)?))?;
    call.returns(Boolean, move |batch| {
        let (texts, mut regexes) = (batch.texts(0), regexes.reader(batch));
        batch.booleans(|row| Ok(Some(regexes.at(row)?.find(texts.at(row), 0, 0)?.is_some())))
    })
}

fn similar_as_regex(pattern: &str, escape: Option<char>) -> std::result::Result<String, String> {
    const CLASSES: [(&str, &str); 7] = [
        ("alpha", r"\p{Alpha}"),
        ("upper", "A-Z"),
        ("lower", "a-z"),
        ("digit", r"\d"),
        ("space", " "),
        ("whitespace", r"\s"),
        ("alnum", r"\p{Alnum}"),
    ];
    let (mut regex, mut chars, mut in_class) = (String::from(r"(?s)\A(?:"), pattern.chars(), false);
    while let Some(next) = chars.next() {
        let named = chars.as_str().strip_prefix(':').filter(|_| next == '[').and_then(|rest| rest.split_once(":]"));
        let class = named
            .and_then(|(name, rest)| Some((CLASSES.iter().find(|class| class.0.eq_ignore_ascii_case(name))?.1, rest)));
        match next {
            _ if Some(next) == escape => push_literal(chars.next().ok_or_else(|| bad_escape(pattern))?, &mut regex),
            _ if let Some((class, rest)) = class => {
                regex += &format!("[{class}]");
                chars = rest.chars();
            }
            '%' if !in_class => regex += ".*",
            '_' if !in_class => regex.push('.'),
            '\\' | '$' => push_literal(next, &mut regex),
            _ => {
                in_class = next == '[' || (in_class && next != ']');
                regex.push(next);
            }
        }
    }
    Ok(regex + r")\z")
}
