//! For tests: random changelogs, and aggregates computed the naive way, from all of a group's rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Decimal128Array, Int32Array, StringArray, TimestampMillisecondArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use fastrand::Rng;
use weir_core::time::Millis;
use weir_runtime::harness::Harness;
use weir_runtime::{Batch, RowKind};
use weir_types::{Column, TypeKind, arrow_schema};

use super::{AggregateCall, AggregateDefinition, Aggregation, Combine};
use crate::window::{Window, WindowTime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub key: Option<i32>,
    pub number: Option<i32>,
    pub passes: Option<bool>,
    pub time: Millis,
}

pub const TIME: usize = 5;
const NUMBER: usize = 1;
const TEXT: usize = 2;
const DECIMAL: usize = 3;
const PASSES: usize = 4;

/// The text and the decimal are the number again.
pub fn input() -> Vec<Column> {
    let decimal = TypeKind::Decimal { precision: 5, scale: 0 };
    let kinds = [TypeKind::Int, TypeKind::Int, TypeKind::STRING, decimal, TypeKind::Boolean, TypeKind::Timestamp(3)];
    ["key", "number", "text", "decimal", "passes", "time"]
        .into_iter()
        .zip(kinds)
        .map(|(name, kind)| Column::new(name, kind))
        .collect()
}

pub fn batch(changes: &[(RowKind, Row)]) -> Batch {
    let rows = || changes.iter().map(|(_, row)| row);
    let decimals: Decimal128Array = rows().map(|row| row.number.map(i128::from)).collect();
    let columns: Vec<ArrayRef> = vec![
        Arc::new(rows().map(|row| row.key).collect::<Int32Array>()),
        Arc::new(rows().map(|row| row.number).collect::<Int32Array>()),
        Arc::new(rows().map(|row| row.number.map(|number| number.to_string())).collect::<StringArray>()),
        Arc::new(decimals.with_precision_and_scale(5, 0).unwrap()),
        Arc::new(rows().map(|row| row.passes).collect::<BooleanArray>()),
        Arc::new(TimestampMillisecondArray::from_iter_values(rows().map(|row| row.time))),
    ];
    let updates = changes.iter().any(|(kind, _)| *kind != RowKind::Insert);
    let kinds = updates.then(|| changes.iter().map(|(kind, _)| *kind).collect());
    Batch::new(arrow_schema(&input()), columns, changes.len(), kinds).unwrap()
}

/// A batch's worth of changes to `live`, whose new rows have times near `now`.
pub fn random_changes(random: &mut Rng, live: &mut Vec<Row>, retracts: bool, now: Millis) -> Vec<(RowKind, Row)> {
    let count = if random.bool() { 1 } else { random.usize(1..if retracts { 30 } else { 200 }) };
    let change = |_| {
        if retracts && !live.is_empty() && random.u8(..5) < 2 {
            return (
                [RowKind::UpdateBefore, RowKind::Delete][random.usize(..2)],
                live.remove(random.usize(..live.len())),
            );
        }
        let mut maybe = |limit| Some(random.i32(0..=limit)).filter(|value| *value < limit);
        let (key, number, passes) = (maybe(5), maybe(10), maybe(2).map(|value| value > 0));
        live.push(Row { key, number, passes, time: now + random.i64(-25..10) });
        (if retracts && random.bool() { RowKind::UpdateAfter } else { RowKind::Insert }, live[live.len() - 1])
    };
    (0..count).map(change).collect()
}

/// Those whose results do not depend on the order of the rows come first.
const CALLS: [(&str, usize); 16] = [
    ("COUNT", usize::MAX),
    ("COUNT", TEXT),
    ("SUM", NUMBER),
    ("SUM", DECIMAL),
    ("AVG", NUMBER),
    ("MIN", NUMBER),
    ("MIN", DECIMAL),
    ("MAX", TEXT),
    ("COLLECT", TEXT),
    ("COLLECT", NUMBER),
    ("COUNT", NUMBER),
    ("FIRST_VALUE", TEXT),
    ("LAST_VALUE", NUMBER),
    ("LISTAGG", TEXT),
    ("ARRAY_AGG", NUMBER),
    ("JSON_ARRAYAGG", TEXT),
];
const UNORDERED_CALLS: usize = 11;

/// With `ordered`, some results show the order of arrival, but none of those is `DISTINCT`.
pub fn random_aggregation(random: &mut Rng, input_retracts: bool, ordered: bool) -> Aggregation {
    let (input, count) = (input(), random.usize(..6));
    let keys = if random.u8(..4) > 0 { vec![0] } else { Vec::new() };
    let call = |_| {
        let choice = random.usize(..if ordered { CALLS.len() } else { UNORDERED_CALLS });
        let (name, argument) = CALLS[choice];
        let arguments: Vec<_> = [argument].into_iter().filter(|argument| *argument < input.len()).collect();
        let types: Vec<_> = arguments.iter().map(|argument| input[*argument].sql_type.clone()).collect();
        let distinct = !arguments.is_empty() && random.u8(..3) == 0 && choice < UNORDERED_CALLS;
        let function = AggregateDefinition::find(name).unwrap().resolve(distinct, &types).unwrap();
        AggregateCall { name: name.into(), function, arguments, filter: (random.u8(..3) == 0).then_some(PASSES) }
    };
    let calls = (0..count).map(call).collect();
    Aggregation { input, input_retracts, keys, calls, combined: None }
}

/// Runs batches through a `Combine`, if one suits the aggregation.
pub fn combiner(
    aggregation: &mut Aggregation,
    window: Option<(Window, WindowTime)>,
) -> impl Fn(Batch) -> Batch + use<> {
    let combine = Combine::before(aggregation, window).map(Arc::new);
    move |batch| {
        let Some(combine) = combine.clone() else { return batch };
        // One piece is too small to be combined, so the two kinds of row are mixed, as after a shuffle.
        let pieces = [batch.slice(1, batch.len() - 1), batch.slice(0, 1)];
        let mut harness = Harness::new(combine, vec![Vec::new()]).unwrap();
        pieces.iter().filter(|piece| !piece.is_empty()).for_each(|piece| harness.process(0, piece).unwrap());
        Batch::concat(&harness.take_output()).unwrap()
    }
}

pub fn key_of(aggregation: &Aggregation, row: &Row) -> Vec<String> {
    aggregation.keys.iter().map(|_| show(row.key)).collect()
}

pub fn show(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| value.to_string())
}

/// Whether any of a group's rows are left after its changes.
pub fn has_rows(changes: &[(RowKind, Row)]) -> bool {
    changes.iter().fold(0_usize, |rows, (kind, _)| if kind.adds() { rows + 1 } else { rows.saturating_sub(1) }) > 0
}

/// The results of a group that has had these changes.
pub fn results(aggregation: &Aggregation, changes: &[(RowKind, Row)]) -> Vec<String> {
    aggregation.calls.iter().map(|call| result(call, changes)).collect()
}

fn result(call: &AggregateCall, changes: &[(RowKind, Row)]) -> String {
    let mut values = Vec::new();
    for (kind, row) in changes.iter().filter(|(_, row)| call.filter.is_none() || row.passes == Some(true)) {
        match kind.adds() {
            true => values.push(row.number),
            false => drop(values.remove(values.iter().position(|value| *value == row.number).unwrap())),
        }
    }
    let mut seen = BTreeSet::new();
    values.retain(|value| !call.function.is_distinct() || seen.insert(*value));
    let numbers: Vec<_> = values.iter().flatten().copied().collect();
    let sum = numbers.iter().copied().reduce(|left, right| left + right);
    let texts = || numbers.iter().map(i32::to_string).collect::<Vec<_>>();
    match call.function.name() {
        "COUNT" => if call.arguments.is_empty() { values.len() } else { numbers.len() }.to_string(),
        "SUM" => show(sum),
        "AVG" => show(sum.map(|sum| sum / numbers.len() as i32)),
        "MIN" => show(numbers.iter().min()),
        "MAX" => show(numbers.iter().max()),
        "FIRST_VALUE" => show(numbers.first()),
        "LAST_VALUE" => show(numbers.last()),
        "LISTAGG" => show(sum.map(|_| texts().join(","))),
        "JSON_ARRAYAGG" => format!("[{}]", texts().join(",")),
        "ARRAY_AGG" => show(
            values.first().map(|_| format!("[{}]", values.iter().copied().map(show).collect::<Vec<_>>().join(", "))),
        ),
        _ => {
            let mut counts = BTreeMap::<_, usize>::new();
            numbers.iter().for_each(|number| *counts.entry(number).or_default() += 1);
            let pairs: Vec<_> = counts.iter().map(|(key, count)| format!("{{key: {key}, value: {count}}}")).collect();
            format!("[{}]", pairs.join(", "))
        }
    }
}

/// The rows emitted since the last call, as text. A time is its milliseconds.
pub fn take_rows(harness: &mut Harness) -> Vec<(RowKind, Vec<String>)> {
    let options = FormatOptions::new().with_null("NULL");
    let text = |column: &ArrayRef, row| match column.as_any().downcast_ref::<TimestampMillisecondArray>() {
        Some(times) => times.value(row).to_string(),
        None => ArrayFormatter::try_new(column, &options).unwrap().value(row).to_string(),
    };
    let rows = |batch: Batch| {
        (0..batch.len())
            .map(move |row| (batch.kind(row), batch.rows.columns().iter().map(|column| text(column, row)).collect()))
    };
    harness.take_output().into_iter().flat_map(rows).collect()
}

/// Sometimes restarts at another parallelism. RocksDB is slow to open, so few seeds use it.
pub fn maybe_restore(random: &mut Rng, harness: &mut Harness, seed: u64) {
    match random.u8(..12) {
        0 => harness.restore(random.usize(1..4), if seed.is_multiple_of(16) { 0 } else { usize::MAX }).unwrap(),
        1 => drop(harness.checkpoint().unwrap()),
        _ => {}
    }
}
