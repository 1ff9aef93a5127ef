//! What the planner and its users rely on: names, errors, laziness, limits and the reference page.

use weir_types::TypeKind::*;

use super::*;
use crate::registry::apply;
use crate::{Arg, assign, call, names, reference};

fn table(kind: TypeKind, values: &[&str]) -> (Table, Typed) {
    let table = Table::new(vec![values.iter().map(|text| of_text(text, &kind)).collect()]);
    let column = table.columns[0].clone();
    (table, column)
}

fn number(text: &str) -> Typed {
    literal::number(text).unwrap()
}

#[test]
fn the_reference_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    if std::env::var_os("WEIR_WRITE_GENERATED").is_some() {
        std::fs::write(path, reference()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference(), "run this test with WEIR_WRITE_GENERATED=1");
}

#[test]
fn no_name_is_registered_twice() {
    assert_eq!(names().collect::<std::collections::HashSet<_>>().len(), names().count());
}

/// State is named by this text, so a change here orphans users' savepoints.
#[test]
fn the_text_of_an_expression_is_frozen_and_names_the_zone_where_it_matters() {
    let (paris, tokyo) = (context("Europe/Paris"), context("Asia/Tokyo"));
    let day = |kind, context| {
        apply("date_format", [Typed::new(col("t"), kind), literal::string("yyyy")], context).unwrap().expr
    };
    assert_eq!(day(TimestampLtz(3), &paris).to_string(), r#"DATE_FORMAT[Europe/Paris](t, Utf8("yyyy"))"#);
    assert_ne!(day(TimestampLtz(3), &paris), day(TimestampLtz(3), &tokyo));
    assert_eq!(day(Timestamp(3), &paris), day(Timestamp(3), &tokyo));
    let (price, time) = (Typed::new(col("p"), BigInt), Typed::new(col("t"), Timestamp(3)));
    let shown = |value: crate::Result<Typed>| value.unwrap().expr.to_string();
    assert_eq!(shown(apply("%", [price, number("7")], &UTC)), "CAST[INT](MOD(p, Int64(7)))");
    assert_eq!(shown(apply("HOUR", [time.clone()], &UTC)), "EXTRACT[HOUR](t)");
    assert_eq!(shown(call("EXTRACT", vec![Arg::symbol("hours"), time.into()], &UTC)), "EXTRACT[HOUR](t)");
}

#[test]
fn the_clock_and_random_values_are_volatile() {
    for name in ["NOW", "CURRENT_TIMESTAMP", "CURRENT_DATE", "LOCALTIME", "UNIX_TIMESTAMP", "PROCTIME", "RAND", "UUID"]
    {
        assert!(apply(name, [], &UTC).unwrap().expr.is_volatile(), "{name}");
    }
}

#[test]
fn a_planning_error_says_what_to_write() {
    let told = |outcome: crate::Result<Typed>| {
        outcome.map_err(|error| format!("{error}: {}", error.hint().unwrap())).unwrap_err()
    };
    assert_eq!(told(apply("uper", [], &UTC)), "unknown function `uper`: did you mean `UPPER`?");
    assert_eq!(
        told(apply("LEFT", [number("1")], &UTC)),
        "cannot apply `LEFT` to (INT): the accepted forms are: LEFT(string, integer)"
    );
    assert!(told(apply("PARSE_JSON", [], &UTC)).contains("PARSE_JSON is not supported"));
    assert!(told(assign(number("3000000000"), &Int, &UTC)).ends_with("write CAST(... AS INT)"));
    assert!(told(literal::timestamp("2023-02-30 00:00:00")).contains("not a valid TIMESTAMP"));
    assert!(told(literal::interval("1 24", "DAY", Some("HOUR"))).contains("not a valid INTERVAL"));
}

#[test]
fn a_failure_names_the_value_and_only_rows_that_reach_it_cause_one() {
    let (table, divisor) = table(Int, &["2", "0", "50"]);
    let is_large = apply(">", [apply("/", [number("41"), divisor.clone()], &UTC).unwrap(), number("1")], &UTC).unwrap();
    assert!(table.evaluate(&is_large).unwrap_err().to_string().contains("41 was divided by 0"));
    let guarded = apply("AND", [apply("<>", [divisor, number("0")], &UTC).unwrap(), is_large], &UTC).unwrap();
    assert_eq!(
        texts(&table.evaluate(&guarded).unwrap(), &guarded),
        ["TRUE", "FALSE", "FALSE"].map(|text| Some(text.into()))
    );
}

#[test]
fn what_would_grow_without_bound_is_refused() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let (table, text) = table(TypeKind::STRING, &[&deep]);
    let huge = || number("2000000000");
    for value in [
        apply("REPEAT", [text.clone(), huge()], &UTC),
        apply("LPAD", [text.clone(), huge(), text.clone()], &UTC),
        apply("REPLACE", [text.clone(), literal::string("["), text.clone()], &UTC),
        apply("PRINTF", [literal::string("%999999999s"), text.clone()], &UTC),
        apply("JSON", [text.clone()], &UTC),
        cast(text.clone(), &Char(2_000_000_000), &UTC),
    ] {
        assert!(table.evaluate(&value.unwrap()).unwrap_err().to_string().contains("limit"));
    }
    let doubled = (0..40).try_fold(text, |inner, _| apply("NULLIF", [inner, literal::string("")], &UTC));
    assert!(doubled.unwrap_err().to_string().contains("nested too deeply"));
}

#[test]
fn a_day_on_which_the_clock_changes_starts_at_its_own_midnight() {
    let (table, instant) = table(TimestampLtz(3), &["2024-03-31 12:00:00", "2024-10-27 12:00:00"]);
    let start = call("FLOOR", vec![instant.into(), Arg::symbol("DAY")], &context("Europe/Berlin")).unwrap();
    let expected = ["2024-03-30 23:00:00.000", "2024-10-26 22:00:00.000"];
    assert_eq!(texts(&table.evaluate(&start).unwrap(), &start), expected.map(|text| Some(text.into())));
}
