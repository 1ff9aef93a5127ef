use super::*;

#[test]
fn deep_nesting_of_any_kind_is_refused() {
    let n = 20_000;
    for sql in [
        format!("SELECT {}1{}", "(".repeat(n), ")".repeat(n)),
        format!("SELECT 1{}", " + 1".repeat(n)),
        format!("SELECT {}TRUE", "NOT ".repeat(n)),
        format!("SELECT {}1{}", "ARRAY[".repeat(n), "]".repeat(n)),
        format!("SELECT {}1{}", "CASE WHEN TRUE THEN ".repeat(n), " END".repeat(n)),
        format!("SELECT ARRAY[1]{}", "[1]".repeat(n)),
        format!("SELECT CAST(NULL AS {}INT{})", "ARRAY<".repeat(n), ">".repeat(n)),
        format!("SELECT CAST(NULL AS INT{})", " ARRAY".repeat(n)),
        "CREATE TEMPORARY VIEW bids AS SELECT * FROM bids; SELECT * FROM bids".to_owned(),
    ] {
        assert_refused(&sql, "deep");
    }
    assert_refused(&format!("SELECT 1{}", " EXCEPT SELECT 1".repeat(n)), "so long a run");
    assert_refused(&format!("SELECT 1 FROM bids{}", ", bids".repeat(n)), "so long a run");
    assert_refused(&format!("SELECT 1 FROM bids WHERE TRUE{}", " AND fee > 1".repeat(n)), "conditions");
    assert_refused(&" ".repeat(1 << 20), "larger than 1 MiB");
}

#[test]
fn what_doubles_at_each_level_is_refused() {
    let view = |n| format!("v{} AS (SELECT * FROM v{n} UNION ALL SELECT * FROM v{n})", n + 1);
    let views: Vec<_> = (0..40).map(view).collect();
    assert_refused(&format!("WITH v0 AS (SELECT 1), {} SELECT * FROM v40", views.join(", ")), "written out");
    let mut sql = "SELECT item AS r FROM bids".to_owned();
    (0..40).for_each(|_| sql = format!("SELECT ROW(r, r) AS r FROM ({sql})"));
    assert_refused(&sql, "too large");
}

#[test]
fn a_filter_is_not_written_out_through_columns_that_double() {
    let mut sql = "SELECT item AS n FROM bids".to_owned();
    (0..60).for_each(|_| sql = format!("SELECT n + n AS n FROM ({sql})"));
    assert!(job(&format!("SELECT * FROM ({sql}) WHERE n > 0")).nodes.len() < 70);
}

#[test]
fn long_flat_lists_are_planned() {
    let numbers: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    job(&format!("SELECT item FROM bids WHERE item IN ({})", numbers.join(", ")));
    job(&format!("SELECT item FROM bids WHERE item = {}", numbers.join(" OR item = ")));
    job(&format!("SELECT item FROM bids WHERE item <> {}", numbers.join(" AND item <> ")));
    job(&format!("SELECT {}", numbers[..300].join(" UNION ALL SELECT ")));
}

/// Each script is cut up and put together wrongly, and must then be planned or refused with a place.
#[test]
fn no_damaged_script_is_an_internal_error() {
    let scripts = [
        "INSERT INTO nowhere ( n , k ) SELECT COUNT ( DISTINCT fee ) FILTER ( WHERE price > 1 ) , item FROM bids GROUP BY item HAVING item > 1",
        "SELECT window_end , MAX ( price ) FROM TABLE ( HOP ( TABLE bids , DESCRIPTOR ( ts ) , INTERVAL '1' DAY , INTERVAL '2' DAY ) ) GROUP BY window_start , window_end",
        "WITH t ( a , b ) AS ( VALUES ( 1 , NULL ) , ( 2 , 'x' ) ) SELECT t . * , CASE a WHEN 1 THEN b END FROM t LEFT JOIN bids ON a = item",
        "SELECT item , n FROM bids , UNNEST ( ARRAY [ fee , price ] ) AS u ( n ) EXCEPT ALL SELECT 1 , 2 ORDER BY 1 LIMIT 3",
        "CREATE TABLE t ( twice AS item * 2 , PRIMARY KEY ( item ) NOT ENFORCED ) LIKE bids ; ALTER TABLE t DROP fee ; DESCRIBE t ; SET a = b",
        "EXPLAIN SELECT /*+ STATE_TTL('bids'='1d') */ DISTINCT bidder FROM bids WHERE item IN ( SELECT n FROM ticks ) AND NOT fee IS NULL",
    ];
    let words: Vec<_> = scripts.iter().flat_map(|script| script.split(' ')).collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let mut script: Vec<_> = scripts[random.usize(..scripts.len())].split(' ').collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..script.len());
            let removed = at..script.len().min(at + random.usize(..3));
            script.splice(removed, (0..random.usize(..2)).map(|_| words[random.usize(..words.len())]));
        }
        let sql = script.join(" ");
        if let Err(error) = plan_with(&sql, &local()) {
            assert!(!error.contains("internal error") && error.contains("--> job.sql:"), "{sql}\n{error}");
        }
    }
}
