use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use weir_runtime::RowKind;
use weir_runtime::harness::Harness;
use weir_state::keyed::Entries;

use super::model::{self, Row};
use super::{AGGREGATES, AggregateCall, AggregateDefinition, Aggregation, Emit, GroupAggregate};

fn start(aggregation: &Aggregation, emit: Emit) -> Harness {
    let plan = GroupAggregate { state_name: "groups".into(), aggregation: aggregation.clone(), emit };
    Harness::new(Arc::new(plan), vec![aggregation.keys.clone()]).unwrap()
}

type Groups = BTreeMap<Vec<String>, Vec<(RowKind, Row)>>;

fn results(aggregation: &Aggregation, groups: &Groups) -> BTreeMap<Vec<String>, Vec<String>> {
    let live = groups.iter().filter(|(_, changes)| model::has_rows(changes));
    live.map(|(key, changes)| (key.clone(), [key.clone(), model::results(aggregation, changes)].concat())).collect()
}

#[test]
fn each_batch_gives_exactly_the_net_change_of_the_naive_result() {
    for seed in 0..90 {
        let mut random = Rng::with_seed(seed);
        let mut aggregation = model::random_aggregation(&mut random, seed % 5 < 3, true);
        let emit = [Emit::Changes, Emit::Upserts, Emit::Final][seed as usize % 3];
        let combined = model::combiner(&mut aggregation, None);
        let mut harness = start(&aggregation, emit);
        let (mut live, mut groups) = (Vec::new(), Groups::new());
        for step in 0..25 {
            let before = results(&aggregation, &groups);
            let changes = model::random_changes(&mut random, &mut live, aggregation.input_retracts, step);
            harness.process(0, &combined(model::batch(&changes))).unwrap();
            changes
                .iter()
                .for_each(|change| groups.entry(model::key_of(&aggregation, &change.1)).or_default().push(*change));
            let after = results(&aggregation, &groups);
            let change_of = |key| match (before.get(key).cloned(), after.get(key).cloned()) {
                (old, new) if old == new || emit == Emit::Final => Vec::new(),
                (Some(old), Some(new)) if emit == Emit::Changes => {
                    vec![(RowKind::UpdateBefore, old), (RowKind::UpdateAfter, new)]
                }
                (Some(_), Some(new)) => vec![(RowKind::UpdateAfter, new)],
                (old, new) => old
                    .map(|old| (RowKind::Delete, old))
                    .into_iter()
                    .chain(new.map(|new| (RowKind::Insert, new)))
                    .collect(),
            };
            let mut emitted = model::take_rows(&mut harness);
            emitted.sort_by_key(|(_, row)| row[..aggregation.keys.len()].to_vec());
            assert_eq!(emitted, groups.keys().flat_map(change_of).collect::<Vec<_>>(), "seed {seed}");
            model::maybe_restore(&mut random, &mut harness, seed);
        }
        harness.finish().unwrap();
        let mut last: Vec<_> = model::take_rows(&mut harness).into_iter().map(|(_, row)| row).collect();
        last.sort();
        let mut expected: Vec<_> = results(&aggregation, &groups).into_values().collect();
        if expected.is_empty() && aggregation.keys.is_empty() {
            expected.push(model::results(&aggregation, &[]));
        }
        assert_eq!(last, if emit == Emit::Final { expected } else { Vec::new() }, "seed {seed}");
    }
}

fn aggregation_of(names: &[&str], keys: Vec<usize>, input_retracts: bool) -> Aggregation {
    let input = model::input();
    let call = |name: &&str| {
        let (name, distinct) = name.strip_suffix(" DISTINCT").map_or((*name, false), |name| (name, true));
        let function =
            AggregateDefinition::find(name).unwrap().resolve(distinct, &[input[1].sql_type.clone()]).unwrap();
        AggregateCall { name: name.into(), function, arguments: vec![1], filter: None }
    };
    Aggregation { calls: names.iter().map(call).collect(), input, input_retracts, keys, combined: None }
}

fn row(number: i32) -> Row {
    Row { key: Some(1), number: Some(number), passes: None, time: 0 }
}

#[test]
fn a_retraction_from_a_group_with_no_rows_is_passed_over() {
    let mut harness = start(&aggregation_of(&["SUM"], vec![0], true), Emit::Changes);
    harness.process(0, &model::batch(&[(RowKind::Delete, row(5)), (RowKind::Insert, row(2))])).unwrap();
    assert_eq!(model::take_rows(&mut harness), [(RowKind::Insert, vec!["1".into(), "2".into()])]);
}

#[test]
fn the_final_row_for_no_input_comes_once_at_any_parallelism_and_after_a_restore() {
    let mut harness = start(&aggregation_of(&["COUNT", "SUM"], Vec::new(), false), Emit::Final);
    for parallelism in [3, 2] {
        harness.restore(parallelism, usize::MAX).unwrap();
        harness.finish().unwrap();
    }
    assert_eq!(model::take_rows(&mut harness), [(RowKind::Insert, vec!["0".into(), "NULL".into()])]);
}

#[test]
fn the_stored_form_is_frozen_and_no_shorter_or_longer_one_is_read() {
    let new_accumulators = aggregation_of(&["SUM", "MAX", "COUNT DISTINCT"], vec![0], false).new_accumulators();
    let mut accumulators = new_accumulators();
    accumulators.grow(1);
    accumulators.fold(&model::batch(&[(RowKind::Insert, row(3)); 2]), &mut [0, 0]).unwrap();
    let mut stored = Vec::new();
    accumulators.encode(0, &mut stored);
    assert_eq!(stored, [&[2][..], &[1, 6, 1], &[4, 12], &[1, 6], &[2]].concat());
    stored.push(0);
    for length in 0..=stored.len() {
        accumulators.reset(0);
        assert_eq!(accumulators.decode(0, &stored[..length]).is_ok(), length == stored.len() - 1);
    }
}

#[test]
fn the_reference_page_lists_every_function() {
    const HEADER: &str = "| Function | Result |\n| --- | --- |\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/aggregates.md");
    let page = std::fs::read_to_string(path).unwrap();
    let line = |function: &AggregateDefinition| {
        format!("| `{}` | {} |\n", function.signature.replace('|', "\\|"), function.doc)
    };
    let expected =
        [page.split_once(HEADER).unwrap().0, HEADER, &AGGREGATES.iter().map(line).collect::<String>()].concat();
    if std::env::var_os("WEIR_WRITE_GENERATED").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "run this test with WEIR_WRITE_GENERATED=1");
}
