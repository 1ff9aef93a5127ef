//! `CASE` and its shorthands. A branch is evaluated only on the rows that take it.

use std::cmp::Ordering;

use arrow::compute::is_not_null;
use arrow::compute::kernels::zip::zip;
use datafusion_expr::{Case, Expr, Operator};
use weir_types::TypeKind::*;

use super::comparison::compare;
use crate::coercion::unify;
use crate::compile::fold;
use crate::kernel::{Call, Keys, Lists};
use crate::registry::{Function, apply, function};
use crate::{Context, Error, Result, Typed, cast, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "IF",
        "boolean, any, any",
        "The second argument if the first is TRUE, and otherwise the third.",
        |call, context| {
            let [condition, then, otherwise] = call.operands();
            let nullable = condition.sql_type.nullable || then.sql_type.nullable || otherwise.sql_type.nullable;
            Ok(case(vec![(condition, then)], Some(otherwise), context)?.with_nullable(nullable))
        },
    ),
    function("COALESCE", "any...", "The first argument that is not NULL.", coalesce),
    function("IFNULL", "any, any", "As `COALESCE`.", |call, context| {
        coalesce(Call::new("COALESCE", call.args), context)
    }),
    function("NULLIF", "any, any", "NULL if the two are equal, and otherwise the first.", |call, context| {
        let [value, unwanted] = call.operands();
        let equal = compare(value.repeated()?, Operator::Eq, unwanted, context)?;
        case(vec![(equal, literal::null())], Some(value), context)
    }),
    function("GREATEST", "any...", "The greatest argument.", |call, context| extreme(call, Ordering::Greater, context)),
    function("LEAST", "any...", "The least argument.", |call, context| extreme(call, Ordering::Less, context)),
    function(
        "TYPEOF",
        "any, [boolean]",
        "The type of the first argument, as text. With TRUE, lengths are spelled out.",
        type_of,
    ),
];

/// `CASE WHEN condition THEN result ... ELSE otherwise END`. For `CASE a WHEN b, c`, make conditions with
/// [`in_list`](crate::in_list).
pub fn case(branches: Vec<(Typed, Typed)>, otherwise: Option<Typed>, context: &Context) -> Result<Typed> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    results.push(otherwise.unwrap_or_else(literal::null));
    let (mut results, sql_type) = unify(results, context)?;
    let otherwise = results.pop().map(|otherwise| Box::new(otherwise.expr));
    let branches = conditions.into_iter().zip(results).map(|(condition, result)| match condition.kind() {
        Boolean | Null => Ok((Box::new(cast(condition, &Boolean, context)?.expr), Box::new(result.expr))),
        other => Err(Error::invalid(format!("a condition must be a BOOLEAN, but this one is {other}"))),
    });
    Ok(fold(Typed::new(Expr::Case(Case::new(None, branches.collect::<Result<_>>()?, otherwise)), sql_type)))
}

/// Unlike `CASE`, these functions take a `DOUBLE` over a `FLOAT` wherever it stands.
fn unify_widely(mut values: Vec<Typed>, context: &Context) -> Result<(Vec<Typed>, weir_types::SqlType)> {
    if values.iter().any(|value| *value.kind() == Double) {
        let widen = |value: Typed| if *value.kind() == Float { cast(value, &Double, context) } else { Ok(value) };
        values = values.into_iter().map(widen).collect::<Result<_>>()?;
    }
    unify(values, context)
}

fn coalesce(mut call: Call, context: &Context) -> Result<Typed> {
    let nullable = call.args.iter().all(|arg| arg.sql_type.nullable);
    let sql_type;
    (call.args, sql_type) = unify_widely(call.args, context)?;
    let is_plain = |arg: &Typed| matches!(arg.expr, Expr::Column(_) | Expr::Literal(..));
    // `CASE` spares the later arguments, at the price of evaluating the earlier ones twice.
    if !call.args[1..].iter().all(is_plain) && !call.args.iter().any(|arg| arg.expr.is_volatile()) {
        let last = call.args.pop();
        let branches = call.args.into_iter().map(|arg| Ok((apply("IS NOT NULL", [arg.repeated()?], context)?, arg)));
        return Ok(case(branches.collect::<Result<_>>()?, last, context)?.with_nullable(nullable));
    }
    call.sees_nulls(nullable).returns(sql_type.kind, |batch| {
        (1..batch.count()).try_fold(batch.column(0)?, |so_far, index| match so_far.logical_null_count() {
            0 => Ok(so_far),
            _ => Ok(zip(&is_not_null(&so_far)?, &so_far, &batch.column(index)?)?),
        })
    })
}

fn extreme(mut call: Call, wanted: Ordering, context: &Context) -> Result<Typed> {
    let sql_type;
    (call.args, sql_type) = unify_widely(call.args, context)?;
    call.returns(sql_type.kind, move |batch| {
        let values = Lists::new(batch, 0, batch.count())?;
        let keys = Keys::new(&values.pool)?;
        batch.picks(&values.pool, |row| Ok(keys.extreme(values.spans(row), wanted)))
    })
}

fn type_of(call: Call, _: &Context) -> Result<Typed> {
    let mut text = call.args[0].sql_type.to_string();
    text = text
        .replace("INTERVAL DAY TO SECOND", "INTERVAL SECOND(3)")
        .replace("INTERVAL YEAR TO MONTH", "INTERVAL MONTH");
    if call.args.get(1) == Some(&literal::boolean(true)) {
        text = text.replace("STRING", "VARCHAR(2147483647)").replace("BYTES", "VARBINARY(2147483647)");
    }
    Ok(Typed::new(literal::string(&text).expr, weir_types::TypeKind::STRING))
}
