use super::*;
use crate::Normalize;
use crate::join::{Changes, RegularJoin};

const RETRACTS: Changes = Changes::Retracts { unique_key: None };

fn start(shape: Shape, changes: [Changes; 2]) -> Run {
    Run::new(&shape.join(), RegularJoin { join: shape.join(), changes })
}

fn row(id: i64) -> Row {
    Row { key: Some(1), id, time: 0, value: Some(id) }
}

#[test]
fn after_every_batch_the_output_is_the_join_of_the_inputs() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let shape = Shape::random(random, &KINDS);
        let changes = [(); 2].map(|()| match random.u8(..3) {
            0 => Changes::Appends,
            1 => RETRACTS,
            _ => Changes::Retracts { unique_key: Some(vec![TIME]) },
        });
        let mut run = start(shape, changes.clone());
        let (mut inputs, keys, mut serial) = ([Vec::new(), Vec::new()], random.i64(1..6), 0);
        for step in 0..16 {
            let side = random.usize(..2);
            let has_unique_key = matches!(changes[side], Changes::Retracts { unique_key: Some(_) });
            let mut log = Vec::new();
            for _ in 0..random.usize(1..25) {
                let rows: &mut Vec<Row> = &mut inputs[side];
                if changes[side] == Changes::Appends
                    || rows.is_empty()
                    || random.u8(..10) < if step < 10 { 8 } else { 2 }
                {
                    serial += i64::from(has_unique_key);
                    let time = if has_unique_key { serial } else { 0 };
                    rows.push(random_row(random, keys, time));
                    log.push((
                        [RowKind::Insert, RowKind::UpdateAfter][usize::from(changes[side] != Changes::Appends)],
                        rows[rows.len() - 1],
                    ));
                } else {
                    log.push((RowKind::UpdateBefore, rows.swap_remove(random.usize(..rows.len()))));
                }
            }
            run.harness.process(side, &batch(&log)).unwrap();
            run.absorb();
            assert!(run.table == shape.expected(&inputs, |_, _| true), "seed {seed}, step {step}: {shape:?}");
            run.disturb(random);
        }
        let retracts = RegularJoin::output_retracts(shape.kind, changes.map(|changes| changes != Changes::Appends));
        assert!(retracts || run.retractions == 0);
    }
}

#[test]
fn a_key_of_hundreds_of_pages_is_matched_and_emptied_through_the_disk() {
    for changes in [Changes::Appends, RETRACTS] {
        let mut run =
            start(Shape { kind: JoinKind::Left, key: Some(false), has_condition: false }, [changes.clone(), RETRACTS]);
        run.harness.restore(2, 0).unwrap();
        let lefts: Vec<_> = (0..10_000).map(row).collect();
        lefts.chunks(BATCH_ROWS).for_each(|rows| run.harness.process(LEFT, &inserts(rows)).unwrap());
        run.harness.restore(3, 0).unwrap();
        run.harness.process(RIGHT, &inserts(&[row(7)])).unwrap();
        run.absorb();
        assert!(run.table == table(lefts.iter().map(|left| (Some(*left), Some(row(7))))));
        if changes == RETRACTS {
            let deletes: Vec<_> = lefts.iter().skip(1).map(|left| (RowKind::Delete, *left)).collect();
            deletes.chunks(BATCH_ROWS).for_each(|log| run.harness.process(LEFT, &batch(log)).unwrap());
            run.harness.process(RIGHT, &batch(&[(RowKind::Delete, row(7))])).unwrap();
            run.absorb();
            assert_eq!(run.table, table([(Some(row(0)), None)]));
        }
    }
}

#[test]
fn a_retraction_of_an_unknown_row_changes_nothing() {
    let mut run = start(Shape { kind: JoinKind::Full, key: Some(false), has_condition: false }, [RETRACTS, RETRACTS]);
    run.harness.process(LEFT, &inserts(&[row(1)])).unwrap();
    run.harness.process(RIGHT, &batch(&[(RowKind::UpdateBefore, row(2)), (RowKind::UpdateAfter, row(2))])).unwrap();
    run.harness.process(RIGHT, &batch(&[(RowKind::Delete, row(3))])).unwrap();
    run.absorb();
    assert_eq!(run.table, table([(Some(row(1)), Some(row(2)))]));
}

#[test]
fn a_retraction_by_unique_key_withdraws_the_row_that_was_added() {
    let shape = Shape { kind: JoinKind::Inner, key: Some(false), has_condition: false };
    let mut run = start(shape, [Changes::Retracts { unique_key: Some(vec![ID]) }, Changes::Appends]);
    run.harness.process(RIGHT, &inserts(&[row(9)])).unwrap();
    run.harness.process(LEFT, &inserts(&[row(1), row(2)])).unwrap();
    run.harness.process(LEFT, &batch(&[(RowKind::Delete, Row { time: 5, ..row(1) })])).unwrap();
    run.absorb();
    assert_eq!(run.table, table([(Some(row(2)), Some(row(9)))]));
}

#[test]
fn an_update_of_columns_that_are_not_read_emits_nothing() {
    let mut run =
        start(Shape { kind: JoinKind::Semi, key: Some(false), has_condition: false }, [Changes::Appends, RETRACTS]);
    run.harness.process(RIGHT, &inserts(&[row(1)])).unwrap();
    run.harness.process(LEFT, &inserts(&[row(5)])).unwrap();
    assert_eq!(run.absorb().len(), 1);
    run.harness.process(RIGHT, &batch(&[(RowKind::UpdateBefore, row(1)), (RowKind::UpdateAfter, row(2))])).unwrap();
    assert_eq!(run.absorb(), []);
}

#[test]
fn normalized_changes_build_the_table_of_each_keys_last_row() {
    for seed in 0..10 {
        let random = &mut Rng::with_seed(seed);
        let normalize = Normalize { state_name: "latest".to_owned(), columns: columns(), primary_key: vec![0] };
        let mut run =
            Run::new(&Shape { kind: JoinKind::Inner, key: Some(true), has_condition: false }.join(), normalize);
        let mut latest = BTreeMap::new();
        for _ in 0..30 {
            let log: Vec<_> =
                (0..random.usize(1..12)).map(|_| (RowKind::ALL[random.usize(..4)], random_row(random, 8, 0))).collect();
            latest.extend(log.iter().map(|(kind, row)| (row.key, kind.adds().then_some(*row))));
            run.harness.process(0, &batch(&log)).unwrap();
            run.absorb();
            assert_eq!(run.table, table(latest.values().flatten().map(|row| (Some(*row), None))), "seed {seed}");
            run.disturb(random);
        }
    }
}
