//! JSON paths, as Flink reads them: `[lax | strict] $.key['key'][0][-1][1:3][*].*..key[?(@.key > 1)].length()`.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Json, check_depth, write_each, write_object};
use crate::error::quoted;
use crate::kernel::Run;

const MOST_STEPS: usize = 200;

pub(crate) struct Path {
    /// Whether what is missing is empty, and not an error.
    pub is_lax: bool,
    steps: Vec<Step>,
}

enum Step {
    Key(String),
    Keys(Vec<String>),
    Indices(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    All,
    /// This value and all within it.
    Descend,
    /// Alternatives, each of which is tests that must all hold.
    Filter(Vec<Vec<Test>>),
    Length,
}

struct Test {
    path: Path,
    /// The orders that pass, and the JSON to compare with. Without it, the path must exist.
    comparison: Option<(&'static [Ordering], String)>,
}

/// What a path leads to.
pub(crate) enum Selected<'a> {
    Missing,
    One(Json<'a>),
    /// JSON that is not a part of the document: an array of several values, some members, or a length.
    Made(Vec<u8>),
}

impl Path {
    pub fn new(text: &str) -> Result<Self, String> {
        let mode = text
            .trim()
            .split_once(' ')
            .filter(|(mode, _)| ["lax", "strict"].iter().any(|known| known.eq_ignore_ascii_case(mode)));
        let (is_lax, path) =
            mode.map_or((false, text.trim()), |(mode, path)| (mode.eq_ignore_ascii_case("lax"), path.trim()));
        let steps = path.strip_prefix('$').map_or_else(|| parse_steps(&format!(".{path}")), parse_steps);
        let bad = || format!("{} is not a JSON path that Weir reads; write it as in '$.orders[0].price'", quoted(text));
        Ok(Self { is_lax, steps: steps.ok_or_else(bad)? })
    }

    pub fn select<'a>(&self, mut value: Json<'a>) -> Run<Selected<'a>> {
        let mut steps = &self.steps[..];
        while let [step, later @ ..] = steps {
            let next = match step {
                Step::Key(key) => member(value, key),
                Step::Indices(indices) if indices.len() == 1 => element(value, indices[0]),
                _ => return self.select_several(value, steps),
            };
            let Some(next) = next else { return Ok(self.missing(later)) };
            (value, steps) = (next, later);
        }
        Ok(Selected::One(value))
    }

    fn missing(&self, later: &[Step]) -> Selected<'static> {
        let is_several = |step: &Step| matches!(step, Step::Slice(..) | Step::All | Step::Descend | Step::Filter(_));
        if self.is_lax && later.iter().any(is_several) { Selected::Made(b"[]".into()) } else { Selected::Missing }
    }

    fn select_several(&self, value: Json, steps: &[Step]) -> Run<Selected<'static>> {
        let mut out = Vec::new();
        match steps {
            _ if value.is_scalar() => return Ok(self.missing(steps)),
            [Step::Slice(..) | Step::Indices(_), ..] if !value.is_array() => return Ok(self.missing(steps)),
            [Step::Length] => out = children(value).count().to_string().into_bytes(),
            [Step::Keys(keys)] if value.is_object() => {
                write_object(keys.iter().filter_map(|key| Some((key, member(value, key)?))), &mut out, Json::write)?;
            }
            _ => {
                let mut values = vec![value];
                for step in steps {
                    let mut next = Vec::new();
                    values.into_iter().try_for_each(|value| step.apply(value, 0, &mut next))?;
                    values = next;
                }
                write_each(*b"[]", values, &mut out, |value, out| {
                    crate::kernel::check_size(out.len())?;
                    value.write(out)
                })?;
            }
        }
        Ok(Selected::Made(out))
    }
}

fn member<'a>(object: Json<'a>, key: &str) -> Option<Json<'a>> {
    object.members().filter(|(name, _)| name == key).last().map(|(_, value)| value)
}

fn element(array: Json, index: i64) -> Option<Json> {
    let index = if index < 0 { index + array.elements().count() as i64 } else { index };
    array.elements().nth(index.try_into().ok()?)
}

fn children(value: Json) -> impl Iterator<Item = Json> {
    value.elements().chain(value.members().map(|(_, value)| value))
}

impl Step {
    fn apply<'a>(&self, value: Json<'a>, depth: usize, out: &mut Vec<Json<'a>>) -> Run<()> {
        match self {
            Self::Key(key) => out.extend(member(value, key)),
            Self::Keys(keys) => out.extend(keys.iter().filter_map(|key| member(value, key))),
            Self::Indices(indices) => out.extend(indices.iter().filter_map(|index| element(value, *index))),
            Self::Slice(start, end) => {
                let length = value.elements().count() as i64;
                let place = |index: i64| if index < 0 { (index + length).max(0) } else { index } as usize;
                out.extend(value.elements().take(place(end.unwrap_or(length))).skip(place(start.unwrap_or(0))));
            }
            Self::All => out.extend(children(value)),
            Self::Descend => {
                let depth = check_depth(depth)?;
                crate::kernel::check_size(out.len())?;
                out.push(value);
                children(value).try_for_each(|child| self.apply(child, depth, out))?;
            }
            Self::Filter(alternatives) => {
                let passes =
                    |value: &Json| alternatives.iter().any(|tests| tests.iter().all(|test| test.holds(*value)));
                out.extend(value.elements().chain(value.is_object().then_some(value)).filter(passes));
            }
            Self::Length => {}
        }
        Ok(())
    }
}

impl Test {
    fn holds(&self, value: Json) -> bool {
        let found = if let Ok(Selected::One(found)) = self.path.select(value) { Some(found) } else { None };
        let Some((orders, wanted)) = &self.comparison else { return found.is_some() };
        let order = found.and_then(|found| match (found.text(), Json(wanted).text()) {
            (Some(found), Some(wanted)) => Some(found.cmp(&wanted)),
            _ if found.0 == wanted => Some(Ordering::Equal),
            _ => found.0.parse::<f64>().ok()?.partial_cmp(&wanted.parse().ok()?),
        });
        order.map_or(*orders == DIFFERENT, |order| orders.contains(&order))
    }
}

const DIFFERENT: &[Ordering] = &[Ordering::Less, Ordering::Greater];

fn parse_steps(mut text: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !text.is_empty() {
        if let Some(rest) = text.strip_prefix("..") {
            steps.push(Step::Descend);
            text = if rest.starts_with('[') { rest } else { &text[1..] };
        }
        let step;
        (step, text) = match text.strip_prefix(".[").or(text.strip_prefix('[')) {
            Some(rest) => parse_bracket(rest)?,
            None => {
                let rest = text.strip_prefix('.')?;
                let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                match name {
                    "*" => (Step::All, rest),
                    "length()" | "size()" if rest.is_empty() => (Step::Length, rest),
                    _ if name.is_empty() || name.contains([' ', '(']) => return None,
                    _ => (Step::Key(name.into()), rest),
                }
            }
        };
        steps.push(step);
    }
    (steps.len() <= MOST_STEPS).then_some(steps)
}

/// What stands between brackets, and the text after them.
fn parse_bracket(text: &str) -> Option<(Step, &str)> {
    if let Some(rest) = text.strip_prefix("?(") {
        let (filter, rest) = rest.split_once(")]")?;
        let alternatives = filter.split("||").map(|tests| tests.split("&&").map(parse_test).collect());
        return Some((Step::Filter(alternatives.collect::<Option<_>>()?), rest));
    }
    let (mut keys, mut rest) = (Vec::new(), text.trim_start());
    while let Some(quote) = rest.chars().next().filter(|next| matches!(next, '\'' | '"')) {
        let (key, after) = rest[1..].split_once(quote)?;
        keys.push(key.to_owned());
        rest = after.trim_start_matches([',', ' ']);
    }
    let (inside, rest) = rest.split_once(']')?;
    let bound = |text: &str| if text.trim().is_empty() { Some(None) } else { text.trim().parse().ok().map(Some) };
    let step = match (keys.len(), inside.trim()) {
        (1, "") => Step::Key(keys.pop()?),
        (2.., "") => Step::Keys(keys),
        (1.., _) => return None,
        (_, "*") => Step::All,
        (_, inside) => match inside.split_once(':') {
            Some((start, end)) => Step::Slice(bound(start)?, bound(end)?),
            None => Step::Indices(inside.split(',').map(|index| index.trim().parse().ok()).collect::<Option<_>>()?),
        },
    };
    Some((step, rest))
}

fn parse_test(text: &str) -> Option<Test> {
    use Ordering::{Equal, Greater, Less};
    const OPERATORS: [(&str, &[Ordering]); 6] = [
        ("==", &[Equal]),
        ("!=", DIFFERENT),
        ("<=", &[Less, Equal]),
        (">=", &[Greater, Equal]),
        ("<", &[Less]),
        (">", &[Greater]),
    ];
    let (path, rest) = text.split_at(text.find(['=', '!', '<', '>']).unwrap_or(text.len()));
    let path = Path { is_lax: false, steps: parse_steps(path.trim().strip_prefix('@')?)? };
    if rest.is_empty() {
        return Some(Test { path, comparison: None });
    }
    let (orders, wanted) =
        OPERATORS.iter().find_map(|(operator, orders)| Some((*orders, rest.strip_prefix(operator)?.trim())))?;
    let wanted = match wanted.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
        Some(text) => Cow::Owned(serde_json::to_string(text).ok()?),
        None => Cow::Borrowed(Json::parse(wanted).filter(|json| json.0 == wanted)?.0),
    };
    Some(Test { path, comparison: Some((orders, wanted.into_owned())) })
}
