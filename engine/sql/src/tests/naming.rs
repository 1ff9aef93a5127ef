use std::collections::BTreeSet;

use weir_runtime::StateDescriptor;

use super::*;

/// The states of a job's operators.
fn states(sql: &str) -> Vec<StateDescriptor> {
    job(sql).states().filter(|state| !state.name.starts_with("Source")).cloned().collect()
}

const TOTALS: &str = "INSERT INTO nowhere SELECT item, SUM(price * 2) FROM bids GROUP BY item";

/// Snapshots hold these names, so a change here drops users' state.
#[test]
fn names_are_frozen() {
    let sql = "INSERT INTO nowhere SELECT item + 1, COUNT(*) FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' MINUTE) \
               GROUP BY item + 1, window_start, window_end";
    let names: Vec<_> = job(sql).states().map(|state| state.name.clone()).collect();
    let window = "WindowAggregate(item + Int32(1)) by TUMBLE(60000 ms) from filesystem:/bids into blackhole";
    assert_eq!(names, ["Source(filesystem:/bids)", window]);
}

#[test]
fn aliases_views_filters_and_other_inserts_leave_state_as_it_is() {
    for edited in [
        "CREATE VIEW v AS SELECT bidder, price * 2 AS p, item AS i FROM bids b; INSERT INTO nowhere SELECT i, SUM(p) AS s FROM v GROUP BY i",
        "INSERT INTO nowhere SELECT item, SUM(price * 2) + 1 FROM bids WHERE fee > 0 GROUP BY item",
        &format!("ALTER TABLE bids ADD extra INT FIRST; SET 'parallelism.default' = '3'; {TOTALS}"),
        &format!("BEGIN STATEMENT SET; INSERT INTO files SELECT fee, 1 FROM bids; {TOTALS}; END;"),
    ] {
        assert_eq!(states(edited), states(TOTALS), "{edited}");
    }
}

#[test]
fn another_argument_is_another_schema_and_another_key_or_zone_is_another_name() {
    let [plain, of_fees] = [TOTALS, &TOTALS.replace("price", "fee")].map(|sql| states(sql).remove(0));
    assert!(plain.name == of_fees.name && plain.schema != of_fees.schema);
    assert_ne!(plain.name, states(&TOTALS.replace("item", "fee"))[0].name);

    let daily = |zone| {
        states(&format!(
            "SET 'table.local-time-zone' = '{zone}'; CREATE VIEW v AS SELECT PROCTIME() AS t FROM bids; \
             SELECT COUNT(*) FROM TUMBLE(TABLE v, DESCRIPTOR(t), INTERVAL '1' DAY) GROUP BY window_start, window_end"
        ))
    };
    assert_ne!(daily("UTC")[0].name, daily("Asia/Tokyo")[0].name);
}

#[test]
fn state_over_changes_covers_the_plan_that_makes_them() {
    let outer = |least| {
        states(&format!("SELECT MAX(n) FROM (SELECT COUNT(*) AS n FROM bids WHERE fee > {least} GROUP BY item)"))
            .remove(1)
    };
    assert!(outer(1).needs_history && outer(1).name == outer(2).name && outer(1).schema != outer(2).schema);
}

#[test]
fn equal_names_are_told_apart_in_whichever_order_they_come() {
    let parts = ["SUM(price) FROM bids WHERE fee > 1", "SUM(price) FROM bids", "MAX(price) FROM bids"];
    let named = |order: [usize; 3]| {
        let sql = order.map(|at| format!("SELECT {} GROUP BY item", parts[at])).join(" UNION ALL ");
        states(&sql).into_iter().map(|state| (state.name, state.schema)).collect::<BTreeSet<_>>()
    };
    assert_eq!(named([0, 1, 2]).iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(named([0, 1, 2]), named([2, 0, 1]));
}

#[test]
fn a_table_is_read_once_and_a_view_is_computed_once() {
    let graph = job("CREATE VIEW v AS SELECT item, COUNT(*) AS n FROM bids GROUP BY item; \
                     SELECT n FROM v UNION ALL SELECT item FROM v UNION ALL SELECT fee FROM bids");
    assert_eq!((graph.sources().count(), graph.states().count()), (1, 2));
}

#[test]
fn a_job_is_known_by_its_meaning_and_its_repeats() {
    let graphs = jobs(&format!("{TOTALS}; {}; {TOTALS}", TOTALS.replace("price", "fee")));
    assert_eq!(graphs[0].identity, job(&TOTALS.replace("FROM bids", "AS total FROM bids b")).identity);
    assert_ne!(graphs[0].identity, graphs[1].identity);
    assert_eq!(graphs[2].identity, format!("{}-2", graphs[0].identity));
}

#[test]
fn a_state_ttl_hint_reaches_the_state_of_its_table() {
    let lifetimes = |sql: &str| {
        let hours = |(name, ttl): (&String, &std::time::Duration)| {
            (name.rsplit(' ').next().unwrap().to_owned(), ttl.as_secs() / 3600)
        };
        job(sql).times_to_live.iter().map(hours).collect::<Vec<_>>()
    };
    let join = "SELECT /*+ STATE_TTL('b' = '2h', 'ticks' = '0') */ n FROM bids b JOIN ticks ON item = n";
    assert_eq!(lifetimes(join), [("left".to_owned(), 2)]);
    assert_eq!(lifetimes("SELECT /*+ STATE_TTL('bids' = '1d') */ COUNT(*) FROM bids"), [("results".to_owned(), 24)]);
    assert_eq!(
        lifetimes(&format!("SET 'table.exec.state.ttl' = '5h'; {}", join.replace(", 'ticks' = '0'", ""))),
        [("left".to_owned(), 2), ("right".to_owned(), 5)]
    );
    assert_refused(&join.replace("'b'", "'bids'"), "unknown table `bids`");
    assert_refused("SELECT COUNT(*) FROM (SELECT /*+ STATE_TTL('bids' = '1d') */ * FROM bids)", "applies only");
    assert_refused(
        "SELECT /*+ STATE_TTL('bids' = '1d') */ COUNT(*) FROM bids GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
        "applies only",
    );
}
