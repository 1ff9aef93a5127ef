-- What Flink's documentation says of Top-N, deduplication, OVER, ORDER BY, LIMIT and pattern recognition.
CREATE TABLE rides (
  id INT, area STRING, driver STRING, fare INT, tip DECIMAL(5, 2), ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
CREATE TABLE ticks (
  id INT, sym STRING, price INT, vol INT, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_ticks.jsonl', 'format' = 'json');
CREATE TABLE accounts (
  id INT, owner STRING, branch STRING, balance INT, PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_accounts_cdc.jsonl', 'format' = 'debezium-json');

-- case: top_n_beside_another_condition
SELECT * FROM (SELECT sym, id, price, ROW_NUMBER() OVER (PARTITION BY sym ORDER BY price DESC, id) AS place FROM ticks)
WHERE place <= 4 AND MOD(id, 2) = 0;
-- table:
-- {"sym":"elm","id":12,"price":15,"place":3}
-- {"sym":"elm","id":14,"price":16,"place":2}
-- {"sym":"oak","id":18,"price":49,"place":4}
-- {"sym":"oak","id":2,"price":50,"place":3}
-- {"sym":null,"id":20,"price":2,"place":1}

-- case: top_n_with_the_bound_on_the_left_and_an_expression_as_key
SELECT id, place * 10 AS score FROM (
  SELECT id, ROW_NUMBER() OVER (PARTITION BY MOD(id, 3), sym ORDER BY price * vol DESC, id) AS place FROM ticks)
WHERE 2 >= place AND place > 1;
-- table:
-- {"id":10,"score":20}
-- {"id":12,"score":20}
-- {"id":17,"score":20}
-- {"id":2,"score":20}
-- {"id":7,"score":20}
-- {"id":9,"score":20}

-- case: top_n_of_top_n
SELECT sym, id, overall FROM (
  SELECT sym, id, ROW_NUMBER() OVER (ORDER BY vol DESC, id) AS overall
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY sym ORDER BY vol DESC, id) AS place FROM ticks) WHERE place <= 2)
WHERE overall <= 3;
-- table:
-- {"sym":"elm","id":14,"overall":2}
-- {"sym":"elm","id":6,"overall":3}
-- {"sym":"oak","id":15,"overall":1}

-- case: top_n_through_a_view
CREATE VIEW ranked AS SELECT id, branch, ROW_NUMBER() OVER (PARTITION BY branch ORDER BY owner, id) AS place FROM accounts;
SELECT r.id, r.branch FROM ranked r WHERE r.place < 2;
-- table:
-- {"id":1,"branch":"west"}
-- {"id":10,"branch":"ridge"}
-- {"id":5,"branch":null}
-- {"id":8,"branch":"east"}

-- case: top_n_by_event_time_and_a_second_key_updates
SELECT area, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY area ORDER BY ts DESC, id) AS rn FROM rides) WHERE rn <= 2;
-- table:
-- {"area":"east","id":12}
-- {"area":"north","id":13}
-- {"area":"north","id":15}
-- {"area":"south","id":14}
-- {"area":"south","id":16}
-- {"area":null,"id":10}
-- {"area":null,"id":4}

-- case: refuses_rank_in_a_stream_top_n
SELECT id FROM (SELECT *, RANK() OVER (PARTITION BY sym ORDER BY price) AS place FROM ticks) WHERE place <= 2;
-- error: RANK

-- case: first_rows_feed_a_window
SELECT window_start, COUNT(*) AS newcomers
FROM TABLE(TUMBLE((SELECT driver, ts FROM rides QUALIFY ROW_NUMBER() OVER (PARTITION BY driver ORDER BY ts) = 1), DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","newcomers":3}
-- {"window_start":"2024-03-05 10:00:10","newcomers":1}
-- {"window_start":"2024-03-05 10:00:20","newcomers":1}

-- case: ordered_deduplicate_by_a_processing_time_column
CREATE TABLE arrivals (id INT, sym STRING, seen AS PROCTIME())
WITH ('connector' = 'filesystem', 'path' = 'data/stream_ticks.jsonl', 'format' = 'json');
SELECT sym, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY sym ORDER BY seen DESC) AS rn FROM arrivals) WHERE rn = 1;
-- table:
-- {"sym":"elm","id":17}
-- {"sym":"oak","id":18}
-- {"sym":null,"id":20}

-- case: window_top_n_of_a_cumulating_window
SELECT window_start, window_end, id, rn FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, id) AS rn
  FROM TABLE(CUMULATE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND)))
WHERE rn <= 2;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:10","id":2,"rn":1}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:10","id":5,"rn":2}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","id":11,"rn":1}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","id":13,"rn":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:30","id":15,"rn":1}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:30","id":16,"rn":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","id":15,"rn":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","id":18,"rn":1}

-- case: window_deduplication_feeds_a_window_aggregate
SELECT window_start, SUM(price) AS closing FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, sym ORDER BY ts DESC) AS rn
  FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '10' SECOND)))
WHERE rn <= 1 GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","closing":58}
-- {"window_start":"2024-03-05 10:00:10","closing":68}
-- {"window_start":"2024-03-05 10:00:20","closing":52}
-- {"window_start":"2024-03-05 10:00:30","closing":68}

-- case: over_of_an_expression_inside_an_expression
SELECT id, price * vol * 100 / SUM(price * vol) OVER w AS share, STDDEV_POP(price) OVER w AS spread
FROM ticks WHERE sym = 'oak' WINDOW w AS (PARTITION BY sym ORDER BY ts RANGE BETWEEN INTERVAL '1' MINUTE PRECEDING AND CURRENT ROW);
-- appends:
-- {"id":11,"share":null,"spread":2}
-- {"id":13,"share":20,"spread":2}
-- {"id":15,"share":33,"spread":2}
-- {"id":18,"share":17,"spread":2}
-- {"id":2,"share":100,"spread":0}
-- {"id":5,"share":79,"spread":1}
-- {"id":7,"share":27,"spread":2}
-- {"id":9,"share":45,"spread":1}

-- case: rank_and_dense_rank_in_time_order
SELECT id, RANK() OVER w AS ranked, DENSE_RANK() OVER w AS dense FROM rides WHERE area = 'south' WINDOW w AS (ORDER BY ts);
-- appends:
-- {"id":11,"ranked":4,"dense":4}
-- {"id":14,"ranked":5,"dense":5}
-- {"id":16,"ranked":6,"dense":6}
-- {"id":2,"ranked":1,"dense":1}
-- {"id":6,"ranked":2,"dense":2}
-- {"id":7,"ranked":3,"dense":3}

-- case: over_feeds_a_window
SELECT window_start, MAX(pair) AS best FROM TABLE(TUMBLE(
  (SELECT ts, SUM(price) OVER (PARTITION BY sym ORDER BY ts ROWS 1 PRECEDING) AS pair FROM ticks), DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","best":98}
-- {"window_start":"2024-03-05 10:00:10","best":104}
-- {"window_start":"2024-03-05 10:00:20","best":96}
-- {"window_start":"2024-03-05 10:00:30","best":93}

-- case: over_a_changelog_by_a_column_that_is_no_time
SELECT id, SUM(balance) OVER (PARTITION BY branch ORDER BY id) AS so_far FROM accounts;
-- table:
-- {"id":1,"so_far":120}
-- {"id":10,"so_far":null}
-- {"id":2,"so_far":180}
-- {"id":3,"so_far":220}
-- {"id":4,"so_far":15}
-- {"id":5,"so_far":75}
-- {"id":7,"so_far":315}
-- {"id":8,"so_far":315}
-- {"id":9,"so_far":340}

-- case: refuses_over_that_looks_ahead_in_a_stream
SELECT id, SUM(vol) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS around FROM ticks;
-- error: not supported

-- case: refuses_over_in_descending_time
SELECT id, SUM(vol) OVER (ORDER BY ts DESC) AS later FROM ticks;
-- error: order

-- case: order_by_position_and_alias
SELECT sym, price + vol AS worth FROM ticks ORDER BY 2 DESC, sym NULLS LAST LIMIT 3;
-- table:
-- {"sym":"oak","worth":53}
-- {"sym":"oak","worth":54}
-- {"sym":"oak","worth":55}

-- case: order_by_an_aggregate_that_is_not_selected
SELECT driver FROM rides GROUP BY driver ORDER BY SUM(fare) DESC, driver LIMIT 2;
-- table:
-- {"driver":"bo"}
-- {"driver":"cy"}

-- case: limit_in_a_subquery
SELECT COUNT(*) AS n, SUM(price) AS total FROM (SELECT price FROM ticks ORDER BY price, id OFFSET 2 ROWS FETCH NEXT 5 ROWS ONLY);
-- table:
-- {"n":5,"total":50}

-- case: limit_of_no_rows
SELECT id FROM ticks ORDER BY id LIMIT 0;
-- appends:

-- case: batch_rank_keeps_ties_at_the_bound
SET 'execution.runtime-mode' = 'batch';
SELECT id, place FROM (SELECT id, RANK() OVER (PARTITION BY area ORDER BY fare DESC) AS place FROM rides) WHERE place <= 1;
-- appends:
-- {"id":10,"place":1}
-- {"id":12,"place":1}
-- {"id":14,"place":1}
-- {"id":16,"place":1}
-- {"id":8,"place":1}
-- {"id":9,"place":1}

-- case: batch_distributions
SET 'execution.runtime-mode' = 'batch';
SELECT id, PERCENT_RANK() OVER w AS below, CUME_DIST() OVER w AS through FROM rides WHERE area = 'north' WINDOW w AS (ORDER BY tip);
-- appends:
-- {"id":1,"below":0.8333333333333334,"through":0.8571428571428571}
-- {"id":13,"below":0.3333333333333333,"through":0.42857142857142855}
-- {"id":15,"below":0.5,"through":0.5714285714285714}
-- {"id":3,"below":0.16666666666666666,"through":0.2857142857142857}
-- {"id":5,"below":0.6666666666666666,"through":0.7142857142857143}
-- {"id":8,"below":0.0,"through":0.14285714285714285}
-- {"id":9,"below":1.0,"through":1.0}

-- case: batch_ranges_of_numbers
SET 'execution.runtime-mode' = 'batch';
SELECT id, COUNT(*) OVER (ORDER BY fare RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING) AS near,
  MAX(id) OVER (ORDER BY fare DESC RANGE BETWEEN 10 PRECEDING AND CURRENT ROW) AS newest
FROM rides WHERE fare IS NOT NULL;
-- appends:
-- {"id":1,"near":7,"newest":13}
-- {"id":10,"near":6,"newest":15}
-- {"id":11,"near":5,"newest":11}
-- {"id":13,"near":6,"newest":13}
-- {"id":14,"near":5,"newest":16}
-- {"id":15,"near":6,"newest":15}
-- {"id":16,"near":5,"newest":16}
-- {"id":2,"near":3,"newest":7}
-- {"id":3,"near":4,"newest":16}
-- {"id":4,"near":5,"newest":15}
-- {"id":5,"near":7,"newest":13}
-- {"id":7,"near":3,"newest":16}
-- {"id":8,"near":4,"newest":9}
-- {"id":9,"near":4,"newest":9}

-- case: pattern_of_a_price_that_falls_and_rises
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES peak.ts AS began, LAST(fall.ts) AS bottom, LAST(rise.ts) AS ended
  ONE ROW PER MATCH AFTER MATCH SKIP TO LAST rise
  PATTERN (peak fall+ rise)
  DEFINE
    fall AS (LAST(fall.price, 1) IS NULL AND fall.price < peak.price) OR fall.price < LAST(fall.price, 1),
    rise AS rise.price > LAST(fall.price, 1)
) m;
-- appends:
-- {"sym":"elm","began":"2024-03-05 10:00:05","bottom":"2024-03-05 10:00:10","ended":"2024-03-05 10:00:12"}

-- case: pattern_with_a_running_average
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES FIRST(A.id) AS first_id, LAST(A.id) AS last_id, AVG(A.price) AS mean, SUM(A.price * A.vol) AS worth
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A+ B)
  DEFINE A AS AVG(A.price) < 12
) m;
-- appends:
-- {"sym":"elm","first_id":1,"last_id":4,"mean":11,"worth":50}
-- {"sym":"elm","first_id":16,"last_id":16,"mean":8,"worth":16}
-- {"sym":"elm","first_id":6,"last_id":10,"mean":11,"worth":125}

-- case: pattern_with_a_reluctant_star_and_a_time_limit
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES A.id AS a_id, C.id AS c_id, A.price - C.price AS fall
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B*? C) WITHIN INTERVAL '12' SECOND
  DEFINE B AS B.price > A.price - 4, C AS C.price <= A.price - 4
);
-- appends:
-- {"sym":"elm","a_id":10,"c_id":16,"fall":5}
-- {"sym":"elm","a_id":3,"c_id":8,"fall":5}
-- {"sym":"oak","a_id":11,"c_id":15,"fall":8}
-- {"sym":"oak","a_id":2,"c_id":7,"fall":5}

-- case: pattern_that_ends_reluctantly
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES A.id AS a_id, COUNT(B.id) AS taken, LAST(B.price * B.vol) AS worth
  AFTER MATCH SKIP TO NEXT ROW
  PATTERN (A B{2,}?)
  DEFINE B AS B.price > A.price
);
-- appends:
-- {"sym":"elm","a_id":1,"taken":2,"worth":28}
-- {"sym":"elm","a_id":10,"taken":2,"worth":128}
-- {"sym":"elm","a_id":8,"taken":2,"worth":60}
-- {"sym":"oak","a_id":7,"taken":2,"worth":null}
-- {"sym":"oak","a_id":9,"taken":2,"worth":156}

-- case: pattern_that_skips_to_a_variable
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES FIRST(A.id) AS first_id, SUM(A.vol) AS volume, LAST(id) AS last_id, FIRST(price) AS opening
  AFTER MATCH SKIP TO B
  PATTERN (A+ B C)
  DEFINE A AS SUM(A.vol) < 9
);
-- appends:
-- {"sym":"elm","first_id":1,"volume":7,"last_id":8,"opening":10}
-- {"sym":"elm","first_id":10,"volume":7,"last_id":16,"opening":13}
-- {"sym":"elm","first_id":14,"volume":8,"last_id":17,"opening":16}
-- {"sym":"elm","first_id":6,"volume":8,"last_id":12,"opening":11}
-- {"sym":"oak","first_id":13,"volume":3,"last_id":18,"opening":52}
-- {"sym":"oak","first_id":2,"volume":7,"last_id":11,"opening":50}
-- {"sym":"oak","first_id":9,"volume":6,"last_id":15,"opening":47}

-- case: pattern_in_batch_mode
SET 'execution.runtime-mode' = 'batch';
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts
  MEASURES A.id AS a_id, B.id AS b_id
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B)
  DEFINE B AS B.price < A.price
);
-- appends:
-- {"sym":"elm","a_id":14,"b_id":16}
-- {"sym":"elm","a_id":3,"b_id":6}
-- {"sym":"oak","a_id":13,"b_id":15}
-- {"sym":"oak","a_id":2,"b_id":5}

-- case: refuses_a_pattern_that_ends_greedily
SELECT * FROM ticks MATCH_RECOGNIZE (ORDER BY ts MEASURES A.id AS a_id PATTERN (A B+) DEFINE B AS B.price > 1);
-- error: greedy

-- case: refuses_an_aggregate_of_two_variables
SELECT * FROM ticks MATCH_RECOGNIZE (ORDER BY ts MEASURES SUM(A.price * B.vol) AS worth PATTERN (A B) DEFINE B AS B.price > 1);
-- error: pattern variable

-- case: refuses_a_pattern_over_a_changelog
SELECT * FROM (SELECT *, PROCTIME() AS seen FROM accounts)
MATCH_RECOGNIZE (ORDER BY seen MEASURES A.id AS a_id PATTERN (A B) DEFINE B AS B.balance > 1);
-- error: update

-- case: ordered_first_row_at_the_watermark_is_not_late
CREATE TABLE pings (id INT, k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_late.jsonl', 'format' = 'json');
SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts) AS rn FROM pings) WHERE rn = 1;
-- appends:
-- {"id":10}
-- {"id":14}
-- {"id":15}
-- {"id":1}
-- {"id":2}
-- {"id":3}
-- {"id":5}
-- {"id":7}
-- {"id":8}

-- case: ordered_sort_drops_rows_behind_the_last_one_emitted
CREATE TABLE pings (id INT, k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_late.jsonl', 'format' = 'json');
SELECT id FROM pings ORDER BY ts;
-- appends:
-- {"id":10}
-- {"id":11}
-- {"id":12}
-- {"id":14}
-- {"id":15}
-- {"id":16}
-- {"id":17}
-- {"id":1}
-- {"id":2}
-- {"id":3}
-- {"id":5}
-- {"id":6}
-- {"id":7}
-- {"id":8}
-- {"id":9}

-- case: match_rowtime_is_when_an_earlier_start_gave_way
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts MEASURES A.id AS a, C.id AS c, C.ts AS cts, MATCH_ROWTIME() AS t
  PATTERN (A B*? C) DEFINE B AS B.price > 8, C AS C.price = A.price - 3);
-- appends:
-- {"sym":"elm","a":3,"c":6,"cts":"2024-03-05 10:00:07","t":"2024-03-05 10:00:21"}
-- {"sym":"elm","a":4,"c":8,"cts":"2024-03-05 10:00:10","t":"2024-03-05 10:00:21"}
-- {"sym":"elm","a":6,"c":16,"cts":"2024-03-05 10:00:21","t":"2024-03-05 10:00:21"}
-- {"sym":"oak","a":2,"c":9,"cts":"2024-03-05 10:00:09","t":"2024-03-05 10:00:09"}
-- {"sym":"oak","a":5,"c":7,"cts":"2024-03-05 10:00:08","t":"2024-03-05 10:00:09"}

-- case: batch_first_value_skips_nulls
SET 'execution.runtime-mode' = 'batch';
SELECT id, FIRST_VALUE(tip) OVER w AS f, LAST_VALUE(tip) OVER w AS l, LAG(id, -1) OVER (ORDER BY id) AS g, NTILE(4) OVER (ORDER BY id) AS t FROM rides WHERE area = 'south' WINDOW w AS (ORDER BY id ROWS 1 PRECEDING);
-- appends:
-- {"id":11,"f":3.10,"l":1.20,"g":14,"t":2}
-- {"id":14,"f":1.20,"l":2.40,"g":16,"t":3}
-- {"id":16,"f":2.40,"l":5.00,"g":null,"t":4}
-- {"id":2,"f":null,"l":null,"g":6,"t":1}
-- {"id":6,"f":null,"l":null,"g":7,"t":1}
-- {"id":7,"f":3.10,"l":3.10,"g":11,"t":2}

-- case: top_n_with_a_bound_for_each_key
SELECT id FROM (SELECT id, MOD(id, 3) + 1 AS most, ROW_NUMBER() OVER (PARTITION BY MOD(id, 3) ORDER BY price DESC, id) AS rn FROM ticks) WHERE rn <= most;
-- table:
-- {"id":11}
-- {"id":13}
-- {"id":18}
-- {"id":2}
-- {"id":5}
-- {"id":7}

-- case: top_one_in_a_join_condition
SELECT r.id, t.id AS best FROM rides r LEFT JOIN (SELECT id, vol, ROW_NUMBER() OVER (PARTITION BY vol ORDER BY id DESC) AS rn FROM ticks) t ON r.id = t.vol AND t.rn = 1 WHERE r.id > 7 AND r.id < 11;
-- table:
-- {"id":10,"best":null}
-- {"id":8,"best":14}
-- {"id":9,"best":15}

-- case: ordered_top_n_of_a_changelog_gives_a_tie_to_the_earlier_arrival
SELECT id FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY balance DESC) AS rn FROM (SELECT 20 - id AS id, balance FROM accounts)) WHERE rn <= 2;
-- table:
-- {"id":13}
-- {"id":19}

-- case: ordered_first_row_of_a_changelog_by_processing_time
SELECT branch, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY branch ORDER BY PROCTIME() ASC) AS rn FROM accounts) WHERE rn = 1;
-- table:
-- {"branch":"east","id":7}
-- {"branch":"ridge","id":10}
-- {"branch":"west","id":2}
-- {"branch":null,"id":5}

-- case: over_keeps_time_for_a_deduplication
SELECT sym, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY sym ORDER BY ts DESC) AS rn FROM (SELECT sym, ts, SUM(vol) OVER (PARTITION BY sym ORDER BY ts) AS s FROM ticks)) WHERE rn = 1;
-- table:
-- {"sym":"elm","s":38}
-- {"sym":"oak","s":30}
-- {"sym":null,"s":3}

-- case: batch_over_of_an_aggregate
SET 'execution.runtime-mode' = 'batch';
SELECT area, SUM(SUM(fare)) OVER (ORDER BY area) AS s, COUNT(*) OVER () AS n FROM rides GROUP BY area;
-- appends:
-- {"area":"east","s":12,"n":4}
-- {"area":"north","s":162,"n":4}
-- {"area":"south","s":292,"n":4}
-- {"area":null,"s":12,"n":4}

-- case: ordered_pattern_in_processing_time
SELECT sym, a, b FROM (SELECT *, PROCTIME() AS pt FROM ticks) MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY pt MEASURES A.id AS a, B.id AS b, MATCH_PROCTIME() AS p
  PATTERN (A B) DEFINE B AS B.price < A.price);
-- appends:
-- {"sym":"elm","a":14,"b":16}
-- {"sym":"elm","a":3,"b":4}
-- {"sym":"elm","a":4,"b":6}
-- {"sym":"elm","a":6,"b":8}
-- {"sym":"oak","a":13,"b":15}
-- {"sym":"oak","a":2,"b":5}
-- {"sym":"oak","a":5,"b":7}

-- case: pattern_with_parentheses
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts MEASURES A.id AS l
  PATTERN ((A B) C) DEFINE B AS B.price > 50);
-- appends:
-- {"sym":"oak","l":11}
-- {"sym":"oak","l":9}

-- case: full_greedy_variable_still_bars_the_next
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts MEASURES A.id AS a, COUNT(B.id) AS n, C.id AS c
  PATTERN (A B{1,2} C) DEFINE B AS B.price > A.price);
-- appends:
-- {"sym":"elm","a":10,"n":2,"c":16}
-- {"sym":"elm","a":12,"n":1,"c":16}
-- {"sym":"elm","a":4,"n":1,"c":6}
-- {"sym":"oak","a":9,"n":2,"c":15}

-- case: pattern_that_starts_with_an_optional_variable
SELECT * FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym ORDER BY ts MEASURES A.id AS a, B.id AS b, C.id AS c, D.id AS d
  PATTERN (A? B C? D) DEFINE A AS A.vol > 2, C AS C.price > B.price, D AS D.vol > 3);
-- appends:
-- {"sym":"elm","a":1,"b":4,"c":3,"d":6}
-- {"sym":"elm","a":14,"b":16,"c":null,"d":17}
-- {"sym":"elm","a":6,"b":8,"c":10,"d":12}
-- {"sym":"elm","a":null,"b":10,"c":null,"d":12}
-- {"sym":"elm","a":null,"b":12,"c":null,"d":14}
-- {"sym":"elm","a":null,"b":16,"c":null,"d":17}
-- {"sym":"elm","a":null,"b":3,"c":null,"d":6}
-- {"sym":"elm","a":null,"b":4,"c":3,"d":6}
-- {"sym":"elm","a":null,"b":8,"c":10,"d":12}
-- {"sym":"oak","a":5,"b":7,"c":null,"d":9}
-- {"sym":"oak","a":null,"b":13,"c":null,"d":15}
-- {"sym":"oak","a":null,"b":15,"c":null,"d":18}
-- {"sym":"oak","a":null,"b":2,"c":null,"d":5}
-- {"sym":"oak","a":null,"b":7,"c":null,"d":9}

-- case: limits_inside_a_union
(SELECT id FROM ticks ORDER BY price DESC, id LIMIT 2) UNION ALL (SELECT id FROM rides ORDER BY fare DESC, id LIMIT 1);
-- table:
-- {"id":11}
-- {"id":13}
-- {"id":8}
