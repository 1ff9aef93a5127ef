//! Functions that test JSON text, or take a part out of it.

use weir_types::TypeKind::{self, Array, Boolean};

use crate::coercion::Kind;
use crate::error::quoted;
use crate::json::{Json, Path, Selected};
use crate::kernel::{Call, Prepared, Run, failure};
use crate::registry::{Function, function};
use crate::{Context, Error, Result, Typed, cast};

pub(super) const FUNCTIONS: &[Function] = &[
    function("IS JSON", "string, [KIND]", "`s IS JSON [VALUE | SCALAR | ARRAY | OBJECT]`. Never NULL.", is_json),
    function(
        "JSON_EXISTS",
        "string, string, [CLAUSES]",
        "Whether the path leads to a value. `TRUE`, `FALSE` (the default), `UNKNOWN` or `ERROR` `ON ERROR`.",
        exists,
    ),
    function(
        "JSON_VALUE",
        "string, string, [any], [any], [CLAUSES]",
        "The scalar at the path, as text or as `RETURNING` a type. `NULL` (the default), `ERROR` or `DEFAULT value` `ON EMPTY` and `ON ERROR`.",
        value,
    ),
    function(
        "JSON_QUERY",
        "string, string, [CLAUSES]",
        "The object or array at the path, as JSON or `RETURNING ARRAY<STRING>`. `WITH [CONDITIONAL] ARRAY WRAPPER`; `NULL`, `EMPTY ARRAY`, `EMPTY OBJECT` or `ERROR` `ON EMPTY` and `ON ERROR`.",
        query,
    ),
];

fn is_json(call: Call, _: &Context) -> Result<Typed> {
    let is_wanted: fn(Json) -> bool = match call.symbols.first().map(String::as_str) {
        None | Some("VALUE") => |_| true,
        Some("SCALAR") => |json| json.is_scalar(),
        Some("ARRAY") => |json| json.is_array(),
        Some("OBJECT") => |json| json.is_object(),
        Some(_) => return Err(call.mismatch()),
    };
    call.sees_nulls(false).returns(Boolean, move |batch| {
        let texts = batch.texts(0);
        batch.tests(|row| texts.get(row).and_then(Json::parse).is_some_and(is_wanted))
    })
}

/// What to give when a path leads to nothing that will do.
#[derive(Clone, Copy)]
enum Fallback {
    Null,
    Error,
    Text(&'static str),
    Argument(usize),
}

/// A path with its clauses. What is missing is empty in lax mode, and an error in strict mode.
struct Lookup {
    name: String,
    paths: Prepared<Path>,
    on_empty: Fallback,
    on_error: Fallback,
    /// With `true`, only what is not an array is wrapped.
    wrapper: Option<bool>,
}

impl Lookup {
    fn new(call: &Call, allowed: &[&str], default: Fallback) -> Result<Self> {
        let paths = Prepared::new(&call.args, 1, Path::new)?;
        let (mut lookup, mut arguments) =
            (Self { name: call.name.clone(), paths, on_empty: default, on_error: default, wrapper: None }, 2);
        for clause in &call.symbols {
            let (action, event) = clause.split_once(" ON ").unwrap_or(("WRAPPER", clause));
            let fallback = match action {
                _ if !allowed.contains(&action) => {
                    return Err(Error::invalid(format!("{} has no clause {clause}", call.name)));
                }
                "WRAPPER" => {
                    lookup.wrapper = (!clause.starts_with("WITHOUT")).then(|| clause.contains(" CONDITIONAL"));
                    continue;
                }
                "ERROR" => Fallback::Error,
                "DEFAULT" => Fallback::Argument(arguments),
                "TRUE" | "FALSE" => Fallback::Text(if action == "TRUE" { "true" } else { "false" }),
                "EMPTY ARRAY" | "EMPTY OBJECT" => Fallback::Text(if action == "EMPTY ARRAY" { "[]" } else { "{}" }),
                _ => Fallback::Null,
            };
            arguments += usize::from(action == "DEFAULT");
            *if event == "EMPTY" { &mut lookup.on_empty } else { &mut lookup.on_error } = fallback;
        }
        if arguments != call.args.len() {
            return Err(call.mismatch());
        }
        Ok(lookup)
    }

    /// Text from what the path leads to. `write` returns false if that will not do.
    fn returns(
        self,
        call: Call,
        write: impl Fn(Json, &mut Vec<u8>) -> Run<bool> + Send + Sync + 'static,
    ) -> Result<Typed> {
        call.sees_nulls(true).returns(TypeKind::STRING, move |batch| {
            let (documents, mut paths) = (batch.texts(0), self.paths.reader(batch));
            batch.skipping_nulls_of([0, 1]).bytes(|row, out| {
                let path = paths.outcome(row).ok();
                let selected =
                    path.zip(Json::parse(documents.at(row))).map(|(path, json)| path.select(json)).transpose()?;
                let found = match &selected {
                    Some(Selected::One(json)) => Some(*json).filter(|json| !json.is_null()),
                    Some(Selected::Made(json)) => std::str::from_utf8(json).ok().map(Json),
                    _ => None,
                };
                if found.map_or(Ok(false), |json| write(json, out))? {
                    return Ok(true);
                }
                let text = match if path.is_some_and(|path| path.is_lax) { self.on_empty } else { self.on_error } {
                    Fallback::Null => None,
                    Fallback::Text(text) => Some(text),
                    Fallback::Argument(index) => batch.texts(index).get(row),
                    Fallback::Error => {
                        let (path, document) = (quoted(batch.texts(1).at(row)), quoted(documents.at(row)));
                        return Err(failure(format!(
                            "{} found no fitting value at {path} in {document}; drop its ERROR ON clause to go on",
                            self.name
                        )));
                    }
                };
                Ok(text.map(|text| out.extend_from_slice(text.as_bytes())).is_some())
            })
        })
    }
}

fn exists(call: Call, context: &Context) -> Result<Typed> {
    let lookup = Lookup::new(&call, &["TRUE", "FALSE", "UNKNOWN", "ERROR"], Fallback::Text("false"))?;
    let found = lookup.returns(call, |_, out| {
        out.push(b't');
        Ok(true)
    })?;
    cast(found, &Boolean, context)
}

fn value(call: Call, context: &Context) -> Result<Typed> {
    let kind = call.returning.as_ref().map_or(TypeKind::STRING, |returning| returning.kind.clone());
    let lookup = Lookup::new(&call, &["NULL", "ERROR", "DEFAULT"], Fallback::Null)?;
    let call = super::arithmetic::cast_all(call, &TypeKind::STRING, context)?;
    let text = lookup.returns(call, |json, out| Ok(json.is_scalar() && json.write_unquoted(out).map(|()| true)?))?;
    cast(text, if kind.is_text() { &TypeKind::STRING } else { &kind }, context)
}

fn query(call: Call, _: &Context) -> Result<Typed> {
    let kind = call.returning.as_ref().map_or(TypeKind::STRING, |returning| returning.kind.clone());
    let lookup = Lookup::new(&call, &["NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT", "WRAPPER"], Fallback::Null)?;
    let wrapper = lookup.wrapper;
    let text = lookup.returns(call, move |json, out| {
        let wraps = wrapper.is_some_and(|conditional| !(conditional && json.is_array()));
        if wraps {
            crate::json::write_each(*b"[]", [json], out, Json::write)?;
        } else if !json.is_scalar() {
            json.write(out)?;
        }
        Ok(wraps || !json.is_scalar())
    })?;
    match &kind {
        _ if kind.is_text() => Ok(text),
        Array(element) if element.kind.is_text() => Call::new("JSON_ELEMENTS", vec![text]).returns(kind, |batch| {
            let (texts, mut scratch) = (batch.texts(0), Vec::new());
            batch.text_lists(|row, out| {
                let json = Json(texts.at(row));
                for element in json.elements() {
                    scratch.clear();
                    element.write_unquoted(&mut scratch)?;
                    out.append_option((!element.is_null()).then(|| String::from_utf8_lossy(&scratch)));
                }
                Ok(json.is_array())
            })
        }),
        _ => Err(Error::hinted(format!("JSON_QUERY cannot return {kind}"), "it returns STRING or ARRAY<STRING>")),
    }
}
