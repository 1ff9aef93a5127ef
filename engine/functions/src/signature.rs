//! The little language in which a function states its arguments. The same text checks a call and documents it.
//!
//! Forms are split by `|`, and parameters by commas. `[x]` is optional, and `x...` is one or more. A word in
//! capitals stands for keywords, such as a time unit.

use weir_types::TypeKind;

use crate::coercion::Kind;
use crate::kernel::Call;
use crate::{Context, Result, cast};

/// The parameter that each value of `call` stands for, in the first form that it fits.
fn fit(forms: &'static str, call: &Call) -> Option<Vec<&'static str>> {
    forms.split('|').find_map(|form| {
        let parameters = form.split(',').map(str::trim).filter(|parameter| !parameter.is_empty());
        let (keywords, values): (Vec<_>, Vec<_>) = parameters.partition(|word| word.contains(char::is_uppercase));
        let required = |parameters: &[&str]| parameters.iter().filter(|word| !word.starts_with('[')).count();
        let repeated = values.last().filter(|word| word.contains("..."));
        let has_keywords = !call.symbols.is_empty() || call.returning.is_some();
        if call.args.len() < required(&values)
            || call.symbols.len() < required(&keywords)
            || (has_keywords && keywords.is_empty())
        {
            return None;
        }
        let fitted = call.args.iter().enumerate().map(|(index, arg)| {
            let word = values.get(index).or(repeated)?.trim_matches(['[', ']', '.']);
            accepts(word, arg.kind()).then_some(word)
        });
        fitted.collect()
    })
}

fn accepts(word: &str, kind: &TypeKind) -> bool {
    use TypeKind::*;
    match word {
        "any" => true,
        "array" => matches!(kind, Array(_)),
        "map" => matches!(kind, Map(..)),
        "multiset" => matches!(kind, Multiset(_)),
        _ if *kind == Null => true,
        "boolean" => *kind == Boolean,
        "string" => kind.is_text(),
        "bytes" => kind.is_binary(),
        "integer" => kind.is_integer(),
        "number" | "double" => kind.is_number(),
        "timestamp" => matches!(kind, Timestamp(_) | TimestampLtz(_)),
        "temporal" => kind.is_temporal(),
        "interval" => kind.is_interval(),
        _ => unreachable!("`{word}` is not a parameter"),
    }
}

/// The one type in which a kernel reads a parameter, or the type that a bare NULL takes.
fn conversion(word: &str, kind: &TypeKind) -> Option<TypeKind> {
    Some(match word {
        "integer" => TypeKind::BigInt,
        "double" => TypeKind::Double,
        _ if *kind != TypeKind::Null => return None,
        "boolean" => TypeKind::Boolean,
        "string" => TypeKind::STRING,
        "bytes" => TypeKind::BYTES,
        "number" => TypeKind::Int,
        "timestamp" | "temporal" => TypeKind::Timestamp(3),
        "interval" => TypeKind::IntervalDayTime,
        _ => return None,
    })
}

/// Checks the arguments, and makes each `integer` a `BIGINT` and each `double` a `DOUBLE`.
pub(crate) fn apply(forms: &'static str, mut call: Call, context: &Context) -> Result<Call> {
    let words = fit(forms, &call).ok_or_else(|| call.mismatch())?;
    let converted =
        std::mem::take(&mut call.args).into_iter().zip(words).map(|(arg, word)| match conversion(word, arg.kind()) {
            Some(kind) => cast(arg, &kind, context),
            None => Ok(arg),
        });
    call.args = converted.collect::<Result<_>>()?;
    Ok(call)
}

/// Each form, as a call of `name`.
pub(crate) fn describe(name: &str, forms: &str) -> Vec<String> {
    forms.split('|').map(|form| format!("{name}({})", form.trim())).collect()
}
