-- Queries that combine features: windows under joins, changelogs under ranks, nested keys, zones, files read back.
CREATE TABLE rides (id INT, area STRING, driver STRING, fare INT, tip DECIMAL(5, 2), ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
CREATE TABLE payments (id INT, ride_id INT, area STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_payments.jsonl', 'format' = 'json');
CREATE TABLE customers (id INT, tier STRING, region STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = 'data/pipeline_cdc_customers.jsonl', 'format' = 'debezium-json');
CREATE TABLE invoices (id INT, customer_id INT, status STRING, amount DECIMAL(8, 2), PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'filesystem', 'path' = 'data/pipeline_cdc_invoices.jsonl', 'format' = 'debezium-json');
CREATE TABLE baskets (id INT, tags ARRAY<STRING>, lines ARRAY<ROW<sku STRING, n INT>>, stock MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_baskets.jsonl', 'format' = 'json');
CREATE TABLE clicks (user_id STRING, url STRING, client ROW<device STRING, bot BOOLEAN>, ts BIGINT, rt AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR rt AS rt - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = 'data/pipeline_clicks.jsonl', 'format' = 'json');
CREATE TABLE sales (id INT, shop STRING, item STRING, qty INT, price DECIMAL(6, 2), weight DOUBLE, paid BOOLEAN, sold_on DATE)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_sales.jsonl', 'format' = 'json');
CREATE TABLE ticks (id INT, sym STRING, price INT, vol INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_ticks.jsonl', 'format' = 'json');
CREATE TABLE meter (id INT, kwh INT, epoch_ms BIGINT, rt AS TO_TIMESTAMP_LTZ(epoch_ms, 3), WATERMARK FOR rt AS rt - INTERVAL '1' DAY)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_meter.jsonl', 'format' = 'json');

-- case: top_invoices_of_each_region_after_a_changelog_join
SELECT * FROM (SELECT c.region, i.id, i.amount, ROW_NUMBER() OVER (PARTITION BY c.region ORDER BY i.amount DESC, i.id) AS rn
FROM invoices i LEFT JOIN customers c ON i.customer_id = c.id) WHERE rn BETWEEN 2 AND 3;
-- table:
-- {"region":"north","id":11,"amount":80.50,"rn":2}
-- {"region":"north","id":16,"amount":61.10,"rn":3}
-- {"region":null,"id":17,"amount":7.00,"rn":2}

-- case: rollup_over_a_full_join_of_changelogs
SELECT region, status, GROUPING_ID(region, status) AS g, COUNT(*) AS n, MAX(amount) AS top, COUNT(DISTINCT tier) AS tiers
FROM customers c FULL JOIN invoices i ON c.id = i.customer_id GROUP BY ROLLUP (region, status);
-- table:
-- {"region":"north","status":"open","g":0,"n":1,"top":44.00,"tiers":1}
-- {"region":"north","status":"paid","g":0,"n":3,"top":120.00,"tiers":2}
-- {"region":"north","status":"void","g":0,"n":1,"top":15.25,"tiers":1}
-- {"region":"north","status":null,"g":1,"n":5,"top":120.00,"tiers":2}
-- {"region":"south","status":null,"g":0,"n":1,"top":null,"tiers":1}
-- {"region":"south","status":null,"g":1,"n":1,"top":null,"tiers":1}
-- {"region":null,"status":"paid","g":0,"n":2,"top":9.99,"tiers":0}
-- {"region":null,"status":null,"g":1,"n":2,"top":9.99,"tiers":0}
-- {"region":null,"status":null,"g":3,"n":8,"top":120.00,"tiers":2}

-- case: share_of_a_changelogs_total
SELECT customer_id, SUM(amount) / (SELECT SUM(amount) FROM invoices) AS share FROM invoices
GROUP BY customer_id HAVING SUM(amount) > (SELECT AVG(amount) FROM invoices WHERE status = 'paid');
-- table:
-- {"customer_id":1,"share":0.355198}
-- {"customer_id":2,"share":0.368518}
-- {"customer_id":3,"share":0.225995}

-- case: subqueries_inside_case_over_changelogs
SELECT id, CASE WHEN EXISTS (SELECT 1 FROM invoices i WHERE i.customer_id = c.id AND status = 'open') THEN 'owes'
WHEN id IN (SELECT customer_id FROM invoices) THEN 'settled' ELSE 'new' END AS standing FROM customers c;
-- table:
-- {"id":1,"standing":"settled"}
-- {"id":2,"standing":"owes"}
-- {"id":3,"standing":"settled"}
-- {"id":5,"standing":"new"}

-- case: window_over_an_interval_join_with_a_running_total
CREATE VIEW paid AS SELECT r.area, p.amount, r.ts FROM rides r, payments p WHERE r.id = p.ride_id AND p.ts >= r.ts AND p.ts < r.ts + INTERVAL '30' SECOND;
CREATE VIEW totals AS SELECT area, window_time AS wt, SUM(amount) AS total FROM TUMBLE(TABLE paid, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY area, window_start, window_end, window_time;
SELECT area, wt, SUM(total) OVER (PARTITION BY area ORDER BY wt) AS so_far FROM totals;
-- appends:
-- {"area":"north","wt":"2024-03-05 10:00:09.999","so_far":40}
-- {"area":"north","wt":"2024-03-05 10:00:19.999","so_far":90}
-- {"area":"north","wt":"2024-03-05 10:00:29.999","so_far":102}
-- {"area":"south","wt":"2024-03-05 10:00:09.999","so_far":20}
-- {"area":"south","wt":"2024-03-05 10:00:19.999","so_far":44}
-- {"area":"south","wt":"2024-03-05 10:00:29.999","so_far":44}
-- {"area":"south","wt":"2024-03-05 10:00:49.999","so_far":79}

-- case: pattern_over_window_totals
CREATE VIEW bars AS SELECT sym, window_time AS wt, MAX(price) AS high FROM TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '3' SECOND) GROUP BY sym, window_start, window_end, window_time;
SELECT * FROM bars MATCH_RECOGNIZE (PARTITION BY sym ORDER BY wt MEASURES A.high AS low, B.high - A.high AS gain, CAST(B.wt AS STRING) AS seen
AFTER MATCH SKIP TO NEXT ROW PATTERN (A B) DEFINE B AS B.high > A.high) AS m;
-- appends:
-- {"sym":"elm","low":10,"gain":4,"seen":"2024-03-05 10:00:05.999"}
-- {"sym":"elm","low":15,"gain":1,"seen":"2024-03-05 10:00:20.999"}
-- {"sym":"elm","low":8,"gain":9,"seen":"2024-03-05 10:00:32.999"}
-- {"sym":"elm","low":9,"gain":6,"seen":"2024-03-05 10:00:14.999"}
-- {"sym":"oak","low":44,"gain":5,"seen":"2024-03-05 10:00:32.999"}
-- {"sym":"oak","low":45,"gain":2,"seen":"2024-03-05 10:00:11.999"}
-- {"sym":"oak","low":47,"gain":5,"seen":"2024-03-05 10:00:17.999"}
-- {"sym":null,"low":1,"gain":1,"seen":"2024-03-05 10:00:35.999"}

-- case: window_over_pattern_matches
WITH rises AS (SELECT * FROM ticks MATCH_RECOGNIZE (PARTITION BY sym ORDER BY ts MEASURES MATCH_ROWTIME() AS mt, B.price AS price
AFTER MATCH SKIP TO LAST B PATTERN (A B) DEFINE B AS price > A.price))
SELECT sym, TUMBLE_END(mt, INTERVAL '10' SECOND) AS e, COUNT(*) AS n, MAX(price) AS top FROM rises GROUP BY sym, TUMBLE(mt, INTERVAL '10' SECOND);
-- appends:
-- {"sym":"elm","e":"2024-03-05 10:00:10","n":2,"top":14}
-- {"sym":"elm","e":"2024-03-05 10:00:20","n":3,"top":16}
-- {"sym":"elm","e":"2024-03-05 10:00:40","n":1,"top":17}
-- {"sym":"oak","e":"2024-03-05 10:00:10","n":1,"top":47}
-- {"sym":"oak","e":"2024-03-05 10:00:20","n":1,"top":52}
-- {"sym":"oak","e":"2024-03-05 10:00:40","n":1,"top":49}
-- {"sym":null,"e":"2024-03-05 10:00:40","n":1,"top":2}

-- case: window_compared_with_the_one_after
WITH w AS (SELECT window_start AS s, window_end AS e, SUM(fare) AS total FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end)
SELECT a.s, COALESCE(b.total, 0) - a.total AS growth FROM w a LEFT JOIN w b ON a.e = b.s;
-- table:
-- {"s":"2024-03-05 10:00:00","growth":57}
-- {"s":"2024-03-05 10:00:10","growth":-95}
-- {"s":"2024-03-05 10:00:20","growth":-27}
-- {"s":"2024-03-05 10:00:40","growth":-78}

-- case: window_top_n_over_a_window_join
WITH r AS (SELECT window_start, window_end, area, SUM(fare) AS fares FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND) GROUP BY window_start, window_end, area),
p AS (SELECT window_start, window_end, area, SUM(amount) AS paid FROM TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '20' SECOND) GROUP BY window_start, window_end, area)
SELECT * FROM (SELECT r.*, p.paid, ROW_NUMBER() OVER (PARTITION BY r.window_start, r.window_end ORDER BY fares - paid DESC, r.area) AS rn
FROM r JOIN p ON r.window_start = p.window_start AND r.window_end = p.window_end AND r.area = p.area) WHERE rn = 1;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","area":"north","fares":130,"paid":50,"rn":1}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","area":"north","fares":12,"paid":60,"rn":1}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:01:00","area":"south","fares":70,"paid":35,"rn":1}

-- case: windows_regrouped_by_their_bounds
SELECT window_start, window_end, MAX(n) AS busiest, COUNT(*) AS areas FROM (SELECT window_start, window_end, area, COUNT(*) AS n
FROM HOP(DATA => TABLE rides, TIMECOL => DESCRIPTOR(ts), SLIDE => INTERVAL '15' SECOND, SIZE => INTERVAL '30' SECOND) GROUP BY window_start, window_end, area) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:45","window_end":"2024-03-05 10:00:15","busiest":3,"areas":3}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:30","busiest":6,"areas":4}
-- {"window_start":"2024-03-05 10:00:15","window_end":"2024-03-05 10:00:45","busiest":4,"areas":3}
-- {"window_start":"2024-03-05 10:00:30","window_end":"2024-03-05 10:01:00","busiest":2,"areas":2}
-- {"window_start":"2024-03-05 10:00:45","window_end":"2024-03-05 10:01:15","busiest":1,"areas":1}

-- case: window_function_joined_to_a_table_and_then_grouped
SELECT w.window_start, c.tier, SUM(w.fare) AS total FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '5' SECOND) w JOIN customers c ON w.id = c.id GROUP BY w.window_start, w.window_end, c.tier;
-- table:
-- {"window_start":"2024-03-05 10:00:00","tier":"basic","total":30}
-- {"window_start":"2024-03-05 10:00:00","tier":"gold","total":30}
-- {"window_start":"2024-03-05 10:00:10","tier":"basic","total":10}

-- case: unnest_after_a_window_function
SELECT window_end, letter, COUNT(*) AS n FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '1' MINUTE) w, UNNEST(SPLIT(w.area, 't')) AS u (letter) GROUP BY window_start, window_end, letter;
-- appends:
-- {"window_end":"2024-03-05 10:01:00","letter":"","n":1}
-- {"window_end":"2024-03-05 10:01:00","letter":"eas","n":1}
-- {"window_end":"2024-03-05 10:01:00","letter":"h","n":13}
-- {"window_end":"2024-03-05 10:01:00","letter":"nor","n":7}
-- {"window_end":"2024-03-05 10:01:00","letter":"sou","n":6}

-- case: row_as_the_key_of_a_session
SELECT client, window_start, COUNT(*) AS n FROM SESSION(TABLE clicks PARTITION BY client, DESCRIPTOR(rt), INTERVAL '20' MINUTE) GROUP BY client, window_start, window_end;
-- appends:
-- {"client":{"device":"ios","bot":false},"window_start":"2025-03-10 12:04:02","n":40}
-- {"client":{"device":"ios","bot":false},"window_start":"2025-03-10 13:19:26","n":4}
-- {"client":{"device":"web","bot":false},"window_start":"2025-03-10 12:10:16","n":6}
-- {"client":{"device":"web","bot":false},"window_start":"2025-03-10 12:40:36","n":4}
-- {"client":{"device":"web","bot":false},"window_start":"2025-03-10 13:19:35","n":1}
-- {"client":{"device":"web","bot":true},"window_start":"2025-03-10 12:15:43","n":1}

-- case: array_as_the_key_of_a_join_and_a_rank
SELECT id, other, tags FROM (SELECT a.id, b.id AS other, a.tags, ROW_NUMBER() OVER (PARTITION BY a.tags ORDER BY b.id DESC, a.id) AS rn FROM baskets a JOIN baskets b ON a.tags = b.tags) WHERE rn = 1;
-- appends:
-- {"id":1,"other":1,"tags":["red","blue"]}
-- {"id":2,"other":2,"tags":[]}
-- {"id":4,"other":4,"tags":["red",null,"red"]}
-- {"id":5,"other":5,"tags":["green"]}

-- case: collected_values_of_a_changelog_are_unnested
SELECT region, t, n FROM (SELECT region, COLLECT(tier) AS tiers, COUNT(*) AS n FROM customers GROUP BY region) g, UNNEST(g.tiers) AS u (t);
-- table:
-- {"region":"north","t":"basic","n":3}
-- {"region":"north","t":"gold","n":3}
-- {"region":"north","t":"gold","n":3}
-- {"region":"south","t":"basic","n":1}

-- case: two_unnests_and_a_map_lookup
SELECT b.id, l.sku, k, v - l.n AS rest, b.stock[l.sku] AS own FROM baskets b CROSS JOIN UNNEST(b.lines) AS l LEFT JOIN UNNEST(b.stock) AS s (k, v) ON TRUE;
-- appends:
-- {"id":1,"sku":"jam","k":"tea","rest":4,"own":null}
-- {"id":1,"sku":"tea","k":"tea","rest":3,"own":5}
-- {"id":4,"sku":"tea","k":"jam","rest":null,"own":null}
-- {"id":4,"sku":"tea","k":"rye","rest":null,"own":null}
-- {"id":5,"sku":"rye","k":"tea","rest":-3,"own":null}
-- {"id":5,"sku":"tea","k":"tea","rest":-2,"own":1}

-- case: fields_of_a_row_are_spread_by_a_star
SELECT DISTINCT c.client.*, CAST(client AS STRING) AS shown FROM clicks c;
-- appends:
-- {"device":"ios","bot":false,"shown":"(ios, FALSE)"}
-- {"device":"web","bot":false,"shown":"(web, FALSE)"}
-- {"device":"web","bot":true,"shown":"(web, TRUE)"}

-- case: instant_literals_in_a_zone
SET 'table.local-time-zone' = 'Europe/Berlin';
SELECT id, CAST(rt AS STRING) AS wall, CAST(TIMESTAMP WITH LOCAL TIME ZONE '2024-03-31 03:00:00.5' AS STRING) AS bound FROM meter WHERE rt >= TIMESTAMP WITH LOCAL TIME ZONE '2024-03-31 03:00:00';
-- appends:
-- {"id":10,"wall":"2024-10-27 02:30:00.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":11,"wall":"2024-10-27 23:59:59.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":12,"wall":"2024-10-28 00:00:00.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":5,"wall":"2024-03-31 23:59:59.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":6,"wall":"2024-04-01 00:00:00.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":7,"wall":"2024-10-26 23:59:59.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":8,"wall":"2024-10-27 00:00:00.000","bound":"2024-03-31 05:00:00.5"}
-- {"id":9,"wall":"2024-10-27 02:30:00.000","bound":"2024-03-31 05:00:00.5"}

-- case: local_days_and_hours_as_keys
SET 'table.local-time-zone' = 'America/Los_Angeles';
SELECT CAST(rt AS DATE) AS d, FLOOR(rt TO HOUR) AS h, HOUR(rt) AS hr, FROM_UNIXTIME(MIN(epoch_ms) / 1000) AS earliest, SUM(kwh) AS total FROM meter GROUP BY CAST(rt AS DATE), FLOOR(rt TO HOUR), HOUR(rt);
-- appends:
-- {"d":"2024-03-30","h":"2024-03-30 22:00:00Z","hr":15,"earliest":"2024-03-30 15:59:59","total":1}
-- {"d":"2024-03-30","h":"2024-03-30 23:00:00Z","hr":16,"earliest":"2024-03-30 16:00:00","total":2}
-- {"d":"2024-03-30","h":"2024-03-31 00:00:00Z","hr":17,"earliest":"2024-03-30 17:30:00","total":4}
-- {"d":"2024-03-30","h":"2024-03-31 01:00:00Z","hr":18,"earliest":"2024-03-30 18:30:00","total":8}
-- {"d":"2024-03-31","h":"2024-03-31 21:00:00Z","hr":14,"earliest":"2024-03-31 14:59:59","total":16}
-- {"d":"2024-03-31","h":"2024-03-31 22:00:00Z","hr":15,"earliest":"2024-03-31 15:00:00","total":32}
-- {"d":"2024-10-26","h":"2024-10-26 21:00:00Z","hr":14,"earliest":"2024-10-26 14:59:59","total":64}
-- {"d":"2024-10-26","h":"2024-10-26 22:00:00Z","hr":15,"earliest":"2024-10-26 15:00:00","total":128}
-- {"d":"2024-10-26","h":"2024-10-27 00:00:00Z","hr":17,"earliest":"2024-10-26 17:30:00","total":256}
-- {"d":"2024-10-26","h":"2024-10-27 01:00:00Z","hr":18,"earliest":"2024-10-26 18:30:00","total":512}
-- {"d":"2024-10-27","h":"2024-10-27 22:00:00Z","hr":15,"earliest":"2024-10-27 15:59:59","total":1024}
-- {"d":"2024-10-27","h":"2024-10-27 23:00:00Z","hr":16,"earliest":"2024-10-27 16:00:00","total":2048}

-- case: temporal_join_to_a_deduplicated_view_and_then_a_window
CREATE VIEW latest AS SELECT area, amount, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY area ORDER BY ts DESC) AS rn FROM payments WHERE area IS NOT NULL) WHERE rn = 1;
CREATE VIEW priced AS SELECT r.id, r.ts, l.amount FROM rides r LEFT JOIN latest FOR SYSTEM_TIME AS OF r.ts l ON l.area = r.area;
SELECT window_start, COUNT(amount) AS known, COUNT(*) AS n FROM TUMBLE(TABLE priced, DESCRIPTOR(ts), INTERVAL '20' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","known":7,"n":10}
-- {"window_start":"2024-03-05 10:00:20","known":2,"n":3}
-- {"window_start":"2024-03-05 10:00:40","known":1,"n":3}

-- case: first_rows_feed_a_window
CREATE VIEW firsts AS SELECT user_id, rt FROM clicks QUALIFY ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY rt) = 1;
SELECT window_start, COUNT(*) AS arrivals FROM TUMBLE(TABLE firsts, DESCRIPTOR(rt), INTERVAL '30' MINUTE) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2025-03-10 12:00:00","arrivals":10}

-- case: sessions_by_gaps_of_two_over_windows
WITH gaps AS (SELECT user_id, rt, CASE WHEN ts - COALESCE(LAG(ts) OVER (PARTITION BY user_id ORDER BY rt), 0) > 600000 THEN 1 ELSE 0 END AS starts FROM clicks),
numbered AS (SELECT user_id, SUM(starts) OVER (PARTITION BY user_id ORDER BY rt ROWS UNBOUNDED PRECEDING) AS visit FROM gaps)
SELECT user_id, visit, COUNT(*) AS pages FROM numbered GROUP BY user_id, visit;
-- table:
-- {"user_id":"u1","visit":1,"pages":4}
-- {"user_id":"u1","visit":2,"pages":1}
-- {"user_id":"u1","visit":3,"pages":1}
-- {"user_id":"u10","visit":1,"pages":3}
-- {"user_id":"u10","visit":2,"pages":1}
-- {"user_id":"u2","visit":1,"pages":5}
-- {"user_id":"u2","visit":2,"pages":1}
-- {"user_id":"u2","visit":3,"pages":4}
-- {"user_id":"u3","visit":1,"pages":3}
-- {"user_id":"u3","visit":2,"pages":3}
-- {"user_id":"u4","visit":1,"pages":3}
-- {"user_id":"u4","visit":2,"pages":3}
-- {"user_id":"u5","visit":1,"pages":3}
-- {"user_id":"u6","visit":1,"pages":2}
-- {"user_id":"u6","visit":2,"pages":3}
-- {"user_id":"u7","visit":1,"pages":5}
-- {"user_id":"u8","visit":1,"pages":5}
-- {"user_id":"u8","visit":2,"pages":5}
-- {"user_id":"u9","visit":1,"pages":1}

-- case: three_way_interval_join
SELECT a.id, p.id AS payment, b.id AS next_ride FROM rides a JOIN payments p ON a.id = p.ride_id AND p.ts BETWEEN a.ts AND a.ts + INTERVAL '20' SECOND
LEFT JOIN rides b ON b.driver = a.driver AND b.ts > p.ts AND b.ts <= p.ts + INTERVAL '15' SECOND;
-- appends:
-- {"id":1,"payment":101,"next_ride":4}
-- {"id":1,"payment":101,"next_ride":5}
-- {"id":11,"payment":112,"next_ride":null}
-- {"id":13,"payment":111,"next_ride":null}
-- {"id":14,"payment":114,"next_ride":null}
-- {"id":2,"payment":103,"next_ride":6}
-- {"id":2,"payment":103,"next_ride":9}
-- {"id":3,"payment":102,"next_ride":8}
-- {"id":5,"payment":105,"next_ride":11}
-- {"id":5,"payment":106,"next_ride":11}
-- {"id":7,"payment":109,"next_ride":null}
-- {"id":8,"payment":108,"next_ride":12}

-- case: windows_written_by_ctas_are_windowed_again
CREATE TABLE bars WITH ('connector' = 'filesystem', 'path' = '${TMP}/bars', 'format' = 'csv') AS
SELECT sym, window_start AS s, AVG(CAST(price AS DECIMAL(6, 2))) AS mean FROM TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '4' SECOND) GROUP BY sym, window_start, window_end;
CREATE TABLE timed (WATERMARK FOR s AS s - INTERVAL '1' HOUR) LIKE bars;
SELECT sym, HOP_START(s, INTERVAL '8' SECOND, INTERVAL '16' SECOND) AS since, MAX(mean) AS top FROM timed GROUP BY sym, HOP(s, INTERVAL '8' SECOND, INTERVAL '16' SECOND);
-- appends:
-- {"sym":"","since":"2024-03-05 10:00:24","top":1.500000}
-- {"sym":"","since":"2024-03-05 10:00:32","top":1.500000}
-- {"sym":"elm","since":"2024-03-05 09:59:52","top":12.500000}
-- {"sym":"elm","since":"2024-03-05 10:00:00","top":14.000000}
-- {"sym":"elm","since":"2024-03-05 10:00:08","top":16.000000}
-- {"sym":"elm","since":"2024-03-05 10:00:16","top":17.000000}
-- {"sym":"elm","since":"2024-03-05 10:00:24","top":17.000000}
-- {"sym":"oak","since":"2024-03-05 09:59:52","top":50.000000}
-- {"sym":"oak","since":"2024-03-05 10:00:00","top":52.000000}
-- {"sym":"oak","since":"2024-03-05 10:00:08","top":52.000000}
-- {"sym":"oak","since":"2024-03-05 10:00:16","top":52.000000}
-- {"sym":"oak","since":"2024-03-05 10:00:24","top":49.000000}

-- case: batch_ranks_over_aggregates
SET 'execution.runtime-mode' = 'batch';
SELECT shop, item, SUM(qty) AS q, DENSE_RANK() OVER (PARTITION BY shop ORDER BY SUM(qty) DESC) AS r, SUM(SUM(qty)) OVER () AS everything,
PERCENT_RANK() OVER (ORDER BY SUM(qty)) AS pr, NTILE(3) OVER (ORDER BY shop, item) AS third FROM sales GROUP BY shop, item;
-- appends:
-- {"shop":"harbor","item":"fig","q":9,"r":1,"everything":34,"pr":0.9,"third":1}
-- {"shop":"harbor","item":"jam","q":4,"r":3,"everything":34,"pr":0.5,"third":1}
-- {"shop":"harbor","item":"rye","q":null,"r":4,"everything":34,"pr":0.0,"third":1}
-- {"shop":"harbor","item":"tea","q":6,"r":2,"everything":34,"pr":0.6,"third":2}
-- {"shop":"hill","item":"jam","q":-2,"r":3,"everything":34,"pr":0.3,"third":2}
-- {"shop":"hill","item":"tea","q":7,"r":1,"everything":34,"pr":0.8,"third":2}
-- {"shop":"hill","item":null,"q":6,"r":2,"everything":34,"pr":0.6,"third":2}
-- {"shop":"mill","item":"oat","q":null,"r":1,"everything":34,"pr":0.0,"third":3}
-- {"shop":"quay","item":"Tea","q":-7,"r":2,"everything":34,"pr":0.2,"third":3}
-- {"shop":"quay","item":"jam","q":2,"r":1,"everything":34,"pr":0.4,"third":3}
-- {"shop":null,"item":"rye","q":9,"r":1,"everything":34,"pr":0.9,"third":1}

-- case: unpivot_of_rides
SELECT * FROM (SELECT id, area, driver FROM rides WHERE id < 4) UNPIVOT (label FOR kind IN (area, driver));
-- appends:
-- {"id":1,"kind":"area","label":"north"}
-- {"id":1,"kind":"driver","label":"ana"}
-- {"id":2,"kind":"area","label":"south"}
-- {"id":2,"kind":"driver","label":"bo"}
-- {"id":3,"kind":"area","label":"north"}
-- {"id":3,"kind":"driver","label":"cy"}

-- case: lateral_count_of_a_changelog
SELECT c.id, t.n FROM customers c LEFT JOIN LATERAL (SELECT COUNT(*) AS n FROM invoices i WHERE i.customer_id = c.id AND i.amount > 50) t ON TRUE;
-- table:
-- {"id":1,"n":1}
-- {"id":2,"n":1}
-- {"id":3,"n":1}
-- {"id":5,"n":0}

-- case: json_documents_from_an_updating_aggregate
SELECT JSON_OBJECT('region' VALUE region, 'n' VALUE COUNT(*), 'ids' VALUE JSON_ARRAY(MIN(id), MAX(id))) AS doc, JSON_OBJECTAGG(KEY CAST(id AS STRING) VALUE tier) AS tiers FROM customers GROUP BY region;
-- table:
-- {"doc":"{\"ids\":[1,3],\"n\":3,\"region\":\"north\"}","tiers":"{\"1\":\"gold\",\"2\":\"gold\",\"3\":\"basic\"}"}
-- {"doc":"{\"ids\":[5,5],\"n\":1,\"region\":\"south\"}","tiers":"{\"5\":\"basic\"}"}

-- case: sorted_lists_of_a_changelog
SELECT status, ARRAY_JOIN(CAST(ARRAY_SORT(ARRAY_AGG(id)) AS ARRAY<STRING>), '/') AS ids, ARRAY_SORT(ARRAY_AGG(DISTINCT customer_id), FALSE) AS who, CAST(STDDEV_POP(CAST(amount AS DOUBLE)) AS DECIMAL(8, 2)) AS spread FROM invoices GROUP BY status;
-- table:
-- {"status":"open","ids":"15","who":[2],"spread":0.00}
-- {"status":"paid","ids":"10/11/13/16/17","who":[6,4,3,2,1],"spread":42.99}
-- {"status":"void","ids":"12","who":[3],"spread":0.00}

-- case: pairs_in_a_list_and_in_a_subquery
SELECT id FROM sales WHERE (shop, item) IN (('harbor', 'tea'), ('hill', 'jam')) OR (shop, qty) IN (SELECT shop, MAX(qty) FROM sales GROUP BY shop);
-- table:
-- {"id":12}
-- {"id":13}
-- {"id":14}
-- {"id":1}
-- {"id":5}
-- {"id":6}
-- {"id":8}

-- case: qualified_names_and_column_aliases
CREATE DATABASE mart WITH ('owner' = 'bi');
CREATE VIEW mart.`big sales` (`sale id`, `value`) COMMENT 'large' AS SELECT ALL default_catalog.default_database.sales.id, qty * price FROM default_catalog.default_database.sales WHERE qty > 2;
USE mart;
SELECT t.a `order`, t.b, v.label FROM `big sales` AS t (a, b) JOIN (VALUES ROW(0, 10, 'low'), ROW(10, 1000, 'high')) v (lo, hi, label) ON t.b >= lo AND t.b < hi;
-- appends:
-- {"order":1,"b":7.50,"label":"low"}
-- {"order":12,"b":16.50,"label":"high"}
-- {"order":14,"b":3.15,"label":"low"}
-- {"order":3,"b":16.40,"label":"high"}
-- {"order":4,"b":21.00,"label":"high"}
-- {"order":5,"b":7.50,"label":"low"}
-- {"order":6,"b":59.94,"label":"high"}

-- case: window_over_a_changelog_with_event_time
CREATE TABLE surge (area STRING, factor INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' HOUR) WITH ('connector' = 'filesystem', 'path' = 'data/stream_surge_cdc.jsonl', 'format' = 'debezium-json');
SELECT TUMBLE_START(ts, INTERVAL '1' MINUTE) AS s, area, MAX(factor) AS top FROM surge GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), area;
-- appends:
-- {"s":"2024-03-05 10:00:00","area":"east","top":6}
-- {"s":"2024-03-05 10:00:00","area":"north","top":2}
-- {"s":"2024-03-05 10:00:00","area":"south","top":7}
-- {"s":"2024-03-05 10:00:00","area":"west","top":8}

-- case: raw_lines_are_parsed_by_computed_columns_and_windowed
CREATE TABLE logs (line STRING, ts AS COALESCE(TRY_CAST(JSON_VALUE(line, '$.ts') AS TIMESTAMP(3)), TIMESTAMP '2024-03-05 10:00:00.000'), fare AS JSON_VALUE(line, '$.fare' RETURNING INT), WATERMARK FOR ts AS TIMESTAMPADD(MINUTE, -1, ts))
WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'raw');
SELECT window_start, SUM(fare) AS total FROM TUMBLE(TABLE logs, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '-5' SECOND) GROUP BY window_end, window_start;
-- appends:
-- {"window_start":"2024-03-05 09:59:55","total":107}
-- {"window_start":"2024-03-05 10:00:15","total":107}
-- {"window_start":"2024-03-05 10:00:35","total":78}

-- case: distinct_windows_and_a_window_anti_join
SELECT DISTINCT r.window_start, r.window_end, r.driver FROM (SELECT * FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND)) r
WHERE NOT EXISTS (SELECT * FROM (SELECT * FROM TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)) p WHERE p.window_start = r.window_start AND p.window_end = r.window_end AND p.ride_id = r.id);
-- appends:
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:10","driver":"bo"}
-- {"window_start":"2024-03-05 10:00:10","window_end":"2024-03-05 10:00:20","driver":"bo"}
-- {"window_start":"2024-03-05 10:00:10","window_end":"2024-03-05 10:00:20","driver":"cy"}
-- {"window_start":"2024-03-05 10:00:10","window_end":"2024-03-05 10:00:20","driver":"di"}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:30","driver":"ana"}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:30","driver":"cy"}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:00:50","driver":"bo"}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:00:50","driver":"di"}

-- case: strings_are_compared_with_numbers_dates_and_padded_text
SELECT id, CASE WHEN paid THEN 'yes' ELSE 'never' END || '|' AS flag, sold_on + INTERVAL '1' MONTH AS due, TIMESTAMPDIFF(DAY, sold_on, DATE '2024-02-01') AS age, IF(qty > 2, price, 0) * 1.075 AS taxed
FROM sales WHERE sold_on BETWEEN '2024-01-02' AND '2024-01-31' AND qty >= '2' AND shop NOT SIMILAR TO '(x|y)%';
-- appends:
-- {"id":1,"flag":"yes|","due":"2024-02-05","age":27,"taxed":2.68750}
-- {"id":12,"flag":"yes|","due":"2024-02-20","age":12,"taxed":2.95625}
-- {"id":3,"flag":"yes|","due":"2024-02-04","age":28,"taxed":4.40750}
-- {"id":5,"flag":"yes|","due":"2024-02-09","age":23,"taxed":2.68750}

-- case: insert_of_a_changelog_into_a_change_file_is_read_back
CREATE TABLE totals (status STRING, total DECIMAL(38, 2)) WITH ('connector' = 'filesystem', 'path' = '${TMP}/totals', 'format' = 'debezium-json');
INSERT INTO totals SELECT status, SUM(amount) FROM invoices GROUP BY status;
SELECT status, MAX(total) AS total FROM totals GROUP BY status;
-- table:
-- {"status":"open","total":44.00}
-- {"status":"paid","total":278.59}
-- {"status":"void","total":15.25}

-- case: join_keys_of_mixed_types
SELECT s.id, i.id AS invoice FROM sales s JOIN invoices i ON CAST(s.qty AS DECIMAL(10, 1)) = i.customer_id AND s.weight < i.amount WHERE s.id < 5;
-- table:
-- {"id":1,"invoice":12}
-- {"id":1,"invoice":16}
-- {"id":2,"invoice":10}
-- {"id":3,"invoice":13}

-- case: distinct_list_and_null_treatment_in_a_session
SELECT driver, window_start, window_end, COUNT(DISTINCT area) AS areas, SUM(tip) FILTER (WHERE fare > 10) AS tips, CARDINALITY(ARRAY_AGG(tip IGNORE NULLS)) AS tipped
FROM SESSION(DATA => TABLE rides PARTITION BY (driver), TIMECOL => DESCRIPTOR(ts), GAP => INTERVAL '12' SECOND) GROUP BY driver, window_start, window_end;
-- appends:
-- {"driver":"ana","window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:32","areas":2,"tips":1.20,"tipped":4}
-- {"driver":"bo","window_start":"2024-03-05 10:00:03","window_end":"2024-03-05 10:00:27","areas":2,"tips":4.75,"tipped":1}
-- {"driver":"bo","window_start":"2024-03-05 10:00:43","window_end":"2024-03-05 10:00:57","areas":1,"tips":7.40,"tipped":2}
-- {"driver":"cy","window_start":"2024-03-05 10:00:02","window_end":"2024-03-05 10:00:14","areas":1,"tips":0.25,"tipped":1}
-- {"driver":"cy","window_start":"2024-03-05 10:00:15","window_end":"2024-03-05 10:00:39","areas":2,"tips":0.00,"tipped":1}
-- {"driver":"di","window_start":"2024-03-05 10:00:12","window_end":"2024-03-05 10:00:26","areas":1,"tips":3.10,"tipped":1}
-- {"driver":"di","window_start":"2024-03-05 10:00:41","window_end":"2024-03-05 10:00:53","areas":1,"tips":null,"tipped":1}
-- {"driver":null,"window_start":"2024-03-05 10:00:24","window_end":"2024-03-05 10:00:36","areas":1,"tips":0.60,"tipped":1}

-- case: null_safe_join_of_two_cubes
WITH a AS (SELECT area, SUM(fare) AS fares FROM rides GROUP BY CUBE (area) HAVING GROUPING(area) = 1 OR area IS NOT NULL), b AS (SELECT area, SUM(amount) AS paid FROM payments GROUP BY GROUPING SETS ((area), ()))
SELECT COALESCE(a.area, 'all') AS area, fares, paid FROM a LEFT JOIN b ON a.area IS NOT DISTINCT FROM b.area;
-- table:
-- {"area":"all","fares":292,"paid":204}
-- {"area":"all","fares":292,"paid":5}
-- {"area":"east","fares":null,"paid":null}
-- {"area":"north","fares":150,"paid":110}
-- {"area":"south","fares":130,"paid":88}

-- case: rank_filter_with_other_conditions_over_a_rank
WITH best AS (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY amount DESC) AS rn FROM invoices) WHERE 2 > rn AND status <> 'void')
SELECT c.tier, b.id FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY amount) AS place FROM best) b LEFT JOIN customers c ON c.id = b.customer_id WHERE b.place <= 3;
-- table:
-- {"tier":"basic","id":16}
-- {"tier":null,"id":13}
-- {"tier":null,"id":17}

-- case: set_operations_over_changelogs_with_a_limit
(SELECT customer_id AS id FROM invoices EXCEPT ALL SELECT id FROM customers) UNION (SELECT CAST(qty AS BIGINT) FROM sales INTERSECT SELECT id FROM customers) ORDER BY id DESC LIMIT 3;
-- table:
-- {"id":3}
-- {"id":4}
-- {"id":6}
