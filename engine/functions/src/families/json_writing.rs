//! Functions that make JSON text.

use std::io::Write;

use datafusion_expr::Expr;
use weir_types::TypeKind;

use super::encoding::recode;
use crate::error::quoted;
use crate::json::{Encoder, Json, sorted_members, write_each, write_string};
use crate::kernel::{Call, failure};
use crate::registry::{Function, function};
use crate::{Context, Error, Result, Typed};

const STRING: TypeKind = TypeKind::STRING;

pub(super) const FUNCTIONS: &[Function] = &[
    function("JSON_STRING", "any", "The value as JSON.", |mut call, _| encode(call.args.remove(0))),
    function(
        "JSON_OBJECT",
        "[any...], [CLAUSES]",
        "`JSON_OBJECT([KEY] 'key' VALUE value, ... [NULL | ABSENT ON NULL])`. NULLs are kept by default.",
        object,
    ),
    function(
        "JSON_ARRAY",
        "[any...], [CLAUSES]",
        "`JSON_ARRAY(value, ... [NULL | ABSENT ON NULL])`. NULLs are left out by default.",
        |mut call, _| {
            let keeps_nulls = keeps_nulls(&call, false)?;
            let members = std::mem::take(&mut call.args).into_iter().map(|value| (Vec::new(), value)).collect();
            container(call, *b"[]", members, keeps_nulls)
        },
    ),
    function(
        "JSON",
        "string",
        "Inside those two: the text as JSON, and not as a string. Fails if it is not JSON.",
        |call, _| {
            call.nullable().unfolded().returns(STRING, |batch| {
                let texts = batch.texts(0);
                batch.bytes(|row, out| match Json::parse(texts.at(row)) {
                    Some(json) => json.write(out).map(|()| true),
                    None if texts.at(row).trim().is_empty() => Ok(false),
                    None => Err(failure(format!(
                        "JSON was given {}, which is not JSON; test it with IS JSON first",
                        quoted(texts.at(row))
                    ))),
                })
            })
        },
    ),
    function("JSON_QUOTE", "string", "The string as a JSON string, in ASCII.", |call, _| {
        recode(call, STRING, |bytes, out| {
            out.push(b'"');
            for unit in String::from_utf8_lossy(bytes).encode_utf16() {
                match b"\"\\/\x08\x0c\n\r\t".iter().position(|special| u16::from(*special) == unit) {
                    Some(index) => out.extend([b'\\', b"\"\\/bfnrt"[index]]),
                    None if (0x20..0x80).contains(&unit) => out.push(unit as u8),
                    None => write!(out, "\\u{unit:04x}")?,
                }
            }
            out.push(b'"');
            Ok(true)
        })
    }),
    function("JSON_UNQUOTE", "string", "The text of a JSON string. Any other text stays as it is.", |call, _| {
        recode(call, STRING, |bytes, out| {
            let json = std::str::from_utf8(bytes).ok().and_then(Json::parse).filter(|json| json.0.len() == bytes.len());
            out.extend_from_slice(json.and_then(Json::text).as_deref().map_or(bytes, str::as_bytes));
            Ok(true)
        })
    }),
];

/// The text of the functions that make JSON is embedded as it is.
fn encode(value: Typed) -> Result<Typed> {
    if let Expr::ScalarFunction(function) = &value.expr
        && matches!(function.name().split('[').next(), Some("JSON" | "JSON_OBJECT" | "JSON_ARRAY"))
    {
        return Ok(value);
    }
    let sql_type = value.sql_type.clone();
    Call::new("JSON_STRING", vec![value]).returns(STRING, move |batch| {
        let (encoder, mut scratch) = (Encoder::new(&batch.column(0)?, &sql_type), Vec::new());
        batch.bytes(|row, out| encoder.write(row, &mut scratch, out).map(|()| true))
    })
}

fn keeps_nulls(call: &Call, default: bool) -> Result<bool> {
    match call.symbols.first().map(String::as_str) {
        None => Ok(default),
        Some(clause @ ("NULL ON NULL" | "ABSENT ON NULL")) => Ok(clause == "NULL ON NULL"),
        Some(_) => Err(call.mismatch()),
    }
}

fn object(mut call: Call, _: &Context) -> Result<Typed> {
    let keeps_nulls = keeps_nulls(&call, true)?;
    let (mut args, mut members) = (std::mem::take(&mut call.args).into_iter(), Vec::new());
    while let Some(key) = args.next() {
        let member = key.constant_text().map(str::to_owned).zip(args.next());
        members.push(member.ok_or_else(|| {
            Error::hinted(
                "each key of JSON_OBJECT must be a string literal, with a value",
                "write JSON_OBJECT('key' VALUE value)",
            )
        })?);
    }
    let mut labelled = Vec::new();
    for (key, value) in sorted_members(members) {
        let mut label = Vec::new();
        write_string(&key, &mut label);
        call = call.detail(String::from_utf8_lossy(&label));
        label.push(b':');
        labelled.push((label, value));
    }
    container(call, *b"{}", labelled, keeps_nulls)
}

/// Each member is the text that stands before its value, and that value.
fn container(mut call: Call, brackets: [u8; 2], members: Vec<(Vec<u8>, Typed)>, keeps_nulls: bool) -> Result<Typed> {
    let (labels, values): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    call.args = values.into_iter().map(encode).collect::<Result<_>>()?;
    call.sees_nulls(false).unfolded().returns(STRING, move |batch| {
        let values: Vec<_> = (0..batch.count()).map(|index| batch.texts(index)).collect();
        batch.bytes(|row, out| {
            let members = labels
                .iter()
                .zip(&values)
                .filter_map(|(label, values)| Some((label, values.get(row).or(keeps_nulls.then_some("null"))?)));
            write_each(brackets, members, out, |(label, value), out| {
                out.extend_from_slice(label);
                out.extend_from_slice(value.as_bytes());
                Ok(())
            })?;
            Ok(true)
        })
    })
}
