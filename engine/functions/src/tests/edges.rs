//! Every function and cast, on the most awkward values of every type.

use datafusion_common::ScalarValue;
use datafusion_expr::lit;
use weir_types::TypeKind::{self, *};

use super::*;
use crate::{Arg, array, call, element, map, names, row, try_cast};

const ROWS: usize = 12;

const STRINGS: [&str; 30] = [
    "",
    " ",
    "é😀",
    "\\",
    "%",
    "(",
    "a,b=c",
    "%-3s%5.1f%1$x",
    "%,010.2e",
    "$",
    "lax $..a[-1:]",
    "$.a[?(@.b<1)]",
    "$[9]",
    "[{\"a\":[1e999,\"\\ud800\"]}]",
    "{\"a\":{\"b\":0.0e-400}}",
    "yyyy-MM-dd",
    "yyyyDDDSSSSSSSSSSS z",
    "[h'",
    "9999-12-31 24:00:00",
    "99999999999",
    "-1.5",
    "UTF-16",
    "GMT+18",
    "http://[é",
    "QUERY",
    "1.2.3.4.5",
    "é*?",
    "23:59:59.9999",
    "2024366",
    "true",
];

const SYMBOLS: [&str; 12] = [
    "MILLENNIUM",
    "MONTH",
    "WEEK",
    "HOUR",
    "MILLISECOND",
    "NANOSECOND",
    "EPOCH",
    "ISOYEAR",
    "LEADING",
    "SYMMETRIC",
    "DEFAULT ON ERROR",
    "WITH WRAPPER",
];

fn edge_values() -> Vec<Vec<Typed>> {
    let parsed = |kind: TypeKind, texts: &[&str]| texts.iter().map(|text| of_text(text, &kind)).collect::<Vec<_>>();
    let raw = |kind: TypeKind, values: &[ScalarValue]| {
        values
            .iter()
            .map(|value| Typed::new(lit(value.cast_to(&kind.to_arrow()).unwrap()), kind.clone()))
            .collect::<Vec<_>>()
    };
    let (longs, ints) =
        ([i64::MIN, i64::MAX, 0, -1, 3].map(ScalarValue::from), [i32::MIN, i32::MAX, 0, -1, 2].map(ScalarValue::from));
    let nines = "9".repeat(38);
    let mut columns = vec![
        parsed(Boolean, &["true", "false"]),
        parsed(TinyInt, &["-128", "127", "0", "1", "2", "3"]),
        parsed(Float, &["NaN", "-0.0", "3e38", "1.5"]),
        parsed(Double, &["NaN", "-Infinity", "0", "1.7e308", "4.9e-324", "-2.5"]),
        parsed(Decimal { precision: 38, scale: 0 }, &[&nines, &format!("-{nines}"), "0", "1"]),
        parsed(Decimal { precision: 38, scale: 38 }, &[&format!("0.{nines}"), "-1e-38", "0"]),
        parsed(Decimal { precision: 5, scale: 2 }, &["-999.99", "0", "0.05"]),
        parsed(TypeKind::STRING, &STRINGS),
        parsed(TypeKind::STRING, &STRINGS),
        vec![
            cast(literal::binary("FFFE00D8C3").unwrap(), &TypeKind::BYTES, &UTC).unwrap(),
            of_text("", &TypeKind::BYTES),
        ],
        parsed(Time(3), &["0:0:0", "23:59:59.999"]),
        raw(Int, &ints),
        raw(Date, &ints),
        raw(IntervalYearMonth, &[i32::MIN, i32::MAX, 0, 1].map(|months| ScalarValue::IntervalYearMonth(Some(months)))),
    ];
    columns.extend(
        [BigInt, Timestamp(0), Timestamp(9), TimestampLtz(3), TimestampLtz(6), IntervalDayTime]
            .map(|kind| raw(kind, &longs)),
    );
    for scalars in [columns[1].clone(), columns[7].clone()] {
        let null = cast(literal::null(), scalars[0].kind(), &UTC).unwrap();
        let each = |build: &dyn Fn(Vec<Typed>) -> Typed| {
            scalars.iter().map(|value| build(vec![value.clone(), null.clone()])).collect()
        };
        columns.push(each(&|parts| array(parts, &UTC).unwrap()));
        columns.push(each(&|parts| map([parts.clone(), parts.into_iter().rev().collect()].concat(), &UTC).unwrap()));
        columns.push(each(&|parts| array(vec![row(parts).unwrap()], &UTC).unwrap()));
        columns.push(each(&|parts| row(parts).unwrap()));
    }
    columns.push(vec![array(vec![literal::null()], &UTC).unwrap()]);
    columns.push(vec![literal::null()]);
    for values in &mut columns {
        values.push(cast(literal::null(), values[0].kind(), &UTC).unwrap());
    }
    columns
}

struct Trial {
    random: fastrand::Rng,
    constants: Vec<Vec<Typed>>,
    table: Table,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |values: Vec<Typed>| (0..ROWS).map(|_| random.choice(&values).unwrap().clone()).collect();
        let constants: Vec<_> = edge_values().into_iter().map(&mut draw).collect();
        Self { random, table: Table::new(constants.clone()), constants }
    }

    /// Whether `build` accepts these columns. If so, a row gives the same in a batch, alone, and with any of its
    /// values as constants.
    fn agrees(&mut self, picked: &[usize], build: impl Fn(Vec<Typed>) -> crate::Result<Typed>) -> bool {
        let Ok(value) = build(picked.iter().map(|index| self.table.columns[*index].clone()).collect()) else {
            return false;
        };
        let shown = |value: &Typed, batch: &RecordBatch| {
            let array = evaluate(value, batch).ok()?;
            assert_eq!(
                (array.data_type(), array.len()),
                (&value.sql_type.to_arrow(), batch.num_rows()),
                "{}",
                value.expr
            );
            Some(texts(&array, value))
        };
        assert_eq!(shown(&value, &self.table.batch.slice(0, 0)), Some(Vec::new()), "{}", value.expr);
        let together = shown(&value, &self.table.batch).filter(|_| !value.expr.is_volatile());
        for row in 0..ROWS {
            let batch = self.table.batch.slice(row, 1);
            let alone = shown(&value, &batch);
            if let Some(together) = &together {
                assert_eq!(alone.as_deref(), Some(&together[row..=row]), "{}", value.expr);
            }
            let mixed = picked.iter().map(|index| {
                if self.random.bool() { &self.constants[*index][row] } else { &self.table.columns[*index] }
            });
            if let Ok(mixed) = build(mixed.cloned().collect())
                && let (Some(alone), Some(folded)) = (alone, shown(&mixed, &batch))
                && mixed.kind() == value.kind()
                && !value.expr.is_volatile()
            {
                assert_eq!(folded, alone, "{} and {}", mixed.expr, value.expr);
            }
        }
        true
    }
}

#[test]
fn every_function_keeps_its_type_and_never_panics() {
    let (mut trial, context) = (Trial::new(1), context("Australia/Lord_Howe"));
    for name in names().filter(|name| *name != "TYPEOF") {
        let mut accepted = 0;
        for _ in 0..50_000 {
            let random = &mut trial.random;
            let mut pick = || {
                if random.bool() { random.choice([1, 7, 8]).unwrap() } else { random.usize(..trial.constants.len()) }
            };
            let mut picked = [(); 4].map(|()| pick()).to_vec();
            picked.truncate(random.usize(..=4));
            let symbol = random.bool().then(|| Arg::symbol(random.choice(SYMBOLS).unwrap()));
            let build = |values: Vec<Typed>| {
                call(name, values.into_iter().map(Arg::Value).chain(symbol.clone()).collect(), &context)
            };
            accepted += usize::from(trial.agrees(&picked, build));
            if accepted == 6 {
                break;
            }
        }
        assert!(accepted > 0, "{name} was never called");
    }
}

#[test]
fn every_cast_and_index_keeps_its_type_and_never_panics() {
    let (mut trial, context) = (Trial::new(1), context("America/St_Johns"));
    let mut kinds: Vec<_> = trial.table.columns.iter().map(|column| column.kind().clone()).collect();
    let (count, mut accepted) = (kinds.len(), 0);
    kinds.extend([SmallInt, Char(2), VarChar(1), Binary(3), Time(0)]);
    for from in 0..count {
        for to in &kinds {
            accepted += usize::from(trial.agrees(&[from], |values| cast(values[0].clone(), to, &context)));
            if let Ok(tried) = try_cast(trial.table.columns[from].clone(), to, &context) {
                assert!(trial.table.evaluate(&tried).is_ok(), "{}", tried.expr);
            }
        }
        for index in 0..count {
            trial.agrees(&[from, index], |values| element(values[0].clone(), values[1].clone(), &context));
        }
    }
    assert!(accepted > 300, "{accepted}");
}
