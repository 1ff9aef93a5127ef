-- Aggregates and windows, after Flink's documentation.
CREATE TABLE sales (
  id INT, shop STRING, item STRING, qty INT, price DECIMAL(6, 2), weight DOUBLE, paid BOOLEAN, sold_on DATE
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_sales.jsonl', 'format' = 'json');
CREATE TABLE accounts (
  id INT, owner STRING, branch STRING, balance INT, PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_accounts_cdc.jsonl', 'format' = 'debezium-json');
CREATE TABLE rides (
  id INT, area STRING, driver STRING, fare INT, tip DECIMAL(5, 2), ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
CREATE TABLE meter (
  id INT, kwh INT, epoch_ms BIGINT, ts AS TO_TIMESTAMP_LTZ(epoch_ms, 3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_meter.jsonl', 'format' = 'json');
CREATE TABLE stalls (
  id INT, stall STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/docs_stalls_cdc.jsonl', 'format' = 'debezium-json');

-- case: select_distinct_of_inserts
SELECT DISTINCT shop, paid FROM sales;
-- appends:
-- {"shop":"harbor","paid":false}
-- {"shop":"harbor","paid":null}
-- {"shop":"harbor","paid":true}
-- {"shop":"hill","paid":false}
-- {"shop":"hill","paid":true}
-- {"shop":"mill","paid":null}
-- {"shop":"quay","paid":true}
-- {"shop":null,"paid":null}
-- {"shop":null,"paid":true}

-- case: select_distinct_of_changes
SELECT DISTINCT branch FROM accounts;
-- table:
-- {"branch":"east"}
-- {"branch":"ridge"}
-- {"branch":"west"}
-- {"branch":null}

-- case: select_distinct_of_aggregates
SELECT DISTINCT COUNT(*) AS n FROM sales GROUP BY shop;
-- table:
-- {"n":1}
-- {"n":2}
-- {"n":4}
-- {"n":5}

-- case: having_without_group_by
SELECT SUM(qty) AS units FROM sales HAVING COUNT(*) > 3;
-- table:
-- {"units":34}

-- case: grouping_sets_over_values
SELECT supplier, rating, COUNT(*) AS total
FROM (VALUES ('s1', 'p1', 4), ('s1', 'p2', 3), ('s2', 'p3', 3), ('s2', 'p4', 4)) AS products(supplier, product, rating)
GROUP BY GROUPING SETS ((supplier, rating), (supplier), ());
-- table:
-- {"supplier":"s1","rating":3,"total":1}
-- {"supplier":"s1","rating":4,"total":1}
-- {"supplier":"s1","rating":null,"total":2}
-- {"supplier":"s2","rating":3,"total":1}
-- {"supplier":"s2","rating":4,"total":1}
-- {"supplier":"s2","rating":null,"total":2}
-- {"supplier":null,"rating":null,"total":4}

-- case: rollup_beside_a_plain_key_with_a_pair_as_one_level
SELECT paid, shop, item, GROUPING_ID(shop, item) AS g, SUM(qty) AS units FROM sales WHERE id < 6 GROUP BY paid, ROLLUP ((shop, item));
-- table:
-- {"paid":false,"shop":"hill","item":"tea","g":0,"units":1}
-- {"paid":false,"shop":null,"item":null,"g":3,"units":1}
-- {"paid":null,"shop":null,"item":"rye","g":0,"units":7}
-- {"paid":null,"shop":null,"item":null,"g":3,"units":7}
-- {"paid":true,"shop":"harbor","item":"jam","g":0,"units":4}
-- {"paid":true,"shop":"harbor","item":"tea","g":0,"units":6}
-- {"paid":true,"shop":null,"item":null,"g":3,"units":10}

-- case: an_aggregate_of_a_rolled_up_key_sees_its_values
SELECT shop, COUNT(shop) AS named, MAX(shop) AS last_shop FROM sales GROUP BY ROLLUP (shop);
-- table:
-- {"shop":"harbor","named":5,"last_shop":"harbor"}
-- {"shop":"hill","named":4,"last_shop":"hill"}
-- {"shop":"mill","named":1,"last_shop":"mill"}
-- {"shop":"quay","named":2,"last_shop":"quay"}
-- {"shop":null,"named":0,"last_shop":null}
-- {"shop":null,"named":12,"last_shop":"quay"}

-- case: a_repeated_grouping_set_repeats_its_rows
SELECT paid, GROUP_ID() AS nth, COUNT(*) AS n FROM sales GROUP BY GROUPING SETS ((paid), (paid), ());
-- table:
-- {"paid":false,"nth":0,"n":3}
-- {"paid":false,"nth":1,"n":3}
-- {"paid":null,"nth":0,"n":14}
-- {"paid":null,"nth":0,"n":3}
-- {"paid":null,"nth":1,"n":3}
-- {"paid":true,"nth":0,"n":8}
-- {"paid":true,"nth":1,"n":8}

-- case: cube_of_expressions_with_grouping_in_having
SELECT MOD(id, 2) AS parity, UPPER(shop) AS name, COUNT(*) AS n FROM sales WHERE id < 7
GROUP BY CUBE (MOD(id, 2), UPPER(shop)) HAVING GROUPING(MOD(id, 2)) + GROUPING(UPPER(shop)) = 1;
-- table:
-- {"parity":0,"name":null,"n":3}
-- {"parity":1,"name":null,"n":3}
-- {"parity":null,"name":"HARBOR","n":3}
-- {"parity":null,"name":"HILL","n":2}
-- {"parity":null,"name":null,"n":1}

-- case: rollup_of_changes
SELECT branch, SUM(balance) AS total, MAX(balance) AS high FROM accounts GROUP BY ROLLUP (branch);
-- table:
-- {"branch":"east","total":315,"high":300}
-- {"branch":"ridge","total":null,"high":null}
-- {"branch":"west","total":340,"high":120}
-- {"branch":null,"total":730,"high":300}
-- {"branch":null,"total":75,"high":75}

-- case: aggregates_of_no_values
SELECT ARRAY_AGG(id) FILTER (WHERE id > 99) AS a, COLLECT(item) FILTER (WHERE id > 99) AS b,
  LISTAGG(item) FILTER (WHERE id > 99) AS c, VAR_POP(qty) FILTER (WHERE id > 99) AS d,
  FIRST_VALUE(item) FILTER (WHERE id > 99) AS e, PERCENTILE(qty, 0.5) FILTER (WHERE id > 99) AS f
FROM sales;
-- appends:
-- {"a":null,"b":{},"c":null,"d":null,"e":null,"f":null}

-- case: sums_and_means_of_narrow_and_wide_numbers
SELECT SUM(CAST(weight AS FLOAT)) AS a, AVG(CAST(weight AS FLOAT)) AS b, AVG(CAST(qty AS TINYINT)) AS c,
  SUM(CAST(qty AS SMALLINT)) AS d, AVG(CAST(price / 7 AS DECIMAL(20, 10))) AS e, AVG(-price) AS f
FROM sales;
-- table:
-- {"a":22.0,"b":1.8333334,"c":2,"d":34,"e":0.4762637363,"f":-3.333846}

-- case: variance_of_decimals_and_of_distinct_values
SELECT VAR_POP(price) AS a, VAR_SAMP(price) AS b, STDDEV_POP(price) AS c, STDDEV_SAMP(price) AS d, VAR_POP(DISTINCT qty) AS e FROM sales;
-- table:
-- {"a":4.795670,"b":5.195309,"c":2.189902,"d":2.279322,"e":21}

-- case: variance_and_percentile_of_changes
SELECT branch, ROUND(STDDEV_POP(CAST(balance AS DOUBLE)), 6) AS spread, PERCENTILE(balance, 0.5) AS median FROM accounts GROUP BY branch;
-- table:
-- {"branch":"east","spread":142.5,"median":157.5}
-- {"branch":"ridge","spread":null,"median":null}
-- {"branch":"west","spread":35.707142,"median":90.0}
-- {"branch":null,"spread":0.0,"median":75.0}

-- case: percentile_with_frequencies
SELECT PERCENTILE(qty, 0.33, id) AS a, PERCENTILE(price, 0.9) AS b, PERCENTILE(qty, ARRAY[0.0, 0.5, 1.0], id - 5) AS c FROM sales;
-- table:
-- {"a":2.0,"b":4.1,"c":[-7.0,2.0,9.0]}

-- case: refuses_percentile_beyond_one
SELECT PERCENTILE(qty, 1.5) AS a FROM sales;
-- error: percentage

-- case: min_and_max_of_times
SELECT MIN(ts) AS a, MAX(CAST(ts AS TIME(0))) AS b, MAX(CAST(ts AS TIMESTAMP(6))) AS c, MIN(CAST(tip AS FLOAT) - 1) AS d
FROM rides;
-- table:
-- {"a":"2024-03-05 10:00:00","b":"10:00:45","c":"2024-03-05 10:00:45","d":-1.0}

-- case: collect_distinct_values
SELECT shop, COLLECT(DISTINCT item) AS items FROM sales GROUP BY shop;
-- table:
-- {"shop":"harbor","items":{"jam":1,"rye":1,"tea":1,"fig":1}}
-- {"shop":"hill","items":{"jam":1,"tea":1}}
-- {"shop":"mill","items":{"oat":1}}
-- {"shop":"quay","items":{"jam":1,"Tea":1}}
-- {"shop":null,"items":{"rye":1}}

-- case: ordered_array_agg_ignores_or_respects_nulls
SELECT shop, ARRAY_AGG(qty IGNORE NULLS) AS known, ARRAY_AGG(ROW(id, item)) AS pairs FROM sales WHERE id < 11 GROUP BY shop;
-- table:
-- {"shop":"harbor","known":[3,4,3],"pairs":[{"EXPR$0":1,"EXPR$1":"tea"},{"EXPR$0":3,"EXPR$1":"jam"},{"EXPR$0":5,"EXPR$1":"tea"},{"EXPR$0":10,"EXPR$1":"rye"}]}
-- {"shop":"hill","known":[1,6,-2],"pairs":[{"EXPR$0":2,"EXPR$1":"tea"},{"EXPR$0":6,"EXPR$1":null},{"EXPR$0":8,"EXPR$1":"jam"}]}
-- {"shop":"mill","known":null,"pairs":[{"EXPR$0":7,"EXPR$1":"oat"}]}
-- {"shop":null,"known":[7,2],"pairs":[{"EXPR$0":4,"EXPR$1":"rye"},{"EXPR$0":9,"EXPR$1":"rye"}]}

-- case: ordered_listagg_of_empty_and_blank_strings
SELECT LISTAGG(s, '/') AS joined FROM (VALUES (CAST('' AS STRING)), ('a'), (' '), (''), ('b')) AS t(s);
-- table:
-- {"joined":"//a/ /b"}

-- case: ordered_lists_of_changes
SELECT LISTAGG(owner, '|') AS a, ARRAY_AGG(balance) AS b, FIRST_VALUE(branch) AS c, ARRAY_AGG(DISTINCT branch) AS d FROM accounts;
-- table:
-- {"a":"bo|cy|gus|ana|ana|hal|di|eli|ivy","b":[60,40,300,null,120,120,15,75,null],"c":"west","d":["west","east",null,"ridge"]}

-- case: ordered_json_aggregates_and_nulls
SELECT JSON_ARRAYAGG(qty NULL ON NULL) AS a, JSON_OBJECTAGG(KEY CAST(id AS STRING) VALUE price ABSENT ON NULL) AS b,
  JSON_ARRAYAGG(JSON_OBJECT('id' VALUE id)) AS c
FROM sales WHERE id BETWEEN 6 AND 8;
-- table:
-- {"a":"[6,null,-2]","b":"{\"6\":9.99,\"8\":4.10}","c":"[{\"id\":6},{\"id\":7},{\"id\":8}]"}

-- case: refuses_duplicate_json_keys
SELECT JSON_OBJECTAGG(KEY shop VALUE qty) AS units FROM sales WHERE shop IS NOT NULL;
-- error: key

-- case: tumble_with_rollup
SELECT window_start, area, driver, COUNT(*) AS n FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '30' SECOND)
WHERE area = 'south' GROUP BY window_start, window_end, ROLLUP (area, driver);
-- appends:
-- {"window_start":"2024-03-05 10:00:00","area":"south","driver":"ana","n":1}
-- {"window_start":"2024-03-05 10:00:00","area":"south","driver":"bo","n":2}
-- {"window_start":"2024-03-05 10:00:00","area":"south","driver":"di","n":1}
-- {"window_start":"2024-03-05 10:00:00","area":"south","driver":null,"n":4}
-- {"window_start":"2024-03-05 10:00:00","area":null,"driver":null,"n":4}
-- {"window_start":"2024-03-05 10:00:30","area":"south","driver":"bo","n":2}
-- {"window_start":"2024-03-05 10:00:30","area":"south","driver":null,"n":2}
-- {"window_start":"2024-03-05 10:00:30","area":null,"driver":null,"n":2}

-- case: hop_with_cube
SELECT window_end, area, SUM(fare) AS total FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '40' SECOND)
GROUP BY window_start, window_end, CUBE (area);
-- appends:
-- {"window_end":"2024-03-05 10:00:20","area":"north","total":130}
-- {"window_end":"2024-03-05 10:00:20","area":"south","total":45}
-- {"window_end":"2024-03-05 10:00:20","area":null,"total":12}
-- {"window_end":"2024-03-05 10:00:20","area":null,"total":187}
-- {"window_end":"2024-03-05 10:00:40","area":"east","total":null}
-- {"window_end":"2024-03-05 10:00:40","area":"north","total":142}
-- {"window_end":"2024-03-05 10:00:40","area":"south","total":60}
-- {"window_end":"2024-03-05 10:00:40","area":null,"total":12}
-- {"window_end":"2024-03-05 10:00:40","area":null,"total":214}
-- {"window_end":"2024-03-05 10:01:00","area":"east","total":null}
-- {"window_end":"2024-03-05 10:01:00","area":"north","total":20}
-- {"window_end":"2024-03-05 10:01:00","area":"south","total":85}
-- {"window_end":"2024-03-05 10:01:00","area":null,"total":105}
-- {"window_end":"2024-03-05 10:01:20","area":"north","total":8}
-- {"window_end":"2024-03-05 10:01:20","area":"south","total":70}
-- {"window_end":"2024-03-05 10:01:20","area":null,"total":78}

-- case: select_distinct_over_a_window_appends
SELECT DISTINCT window_start, window_end, area FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND);
-- appends:
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","area":"north"}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","area":"south"}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","area":null}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","area":"east"}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","area":"north"}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","area":"south"}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:01:00","area":"north"}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:01:00","area":"south"}

-- case: a_filter_on_the_window_itself
SELECT window_start, COUNT(*) AS n, MAX(window_end) AS closes FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND)
WHERE window_start >= TIMESTAMP '2024-03-05 10:00:10' GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:10","n":8,"closes":"2024-03-05 10:00:30"}
-- {"window_start":"2024-03-05 10:00:20","n":3,"closes":"2024-03-05 10:00:40"}
-- {"window_start":"2024-03-05 10:00:30","n":3,"closes":"2024-03-05 10:00:50"}
-- {"window_start":"2024-03-05 10:00:40","n":3,"closes":"2024-03-05 10:01:00"}

-- case: an_aggregate_of_the_distance_from_the_window_start
SELECT window_end, MAX(TIMESTAMPDIFF(SECOND, window_start, ts)) AS latest FROM CUMULATE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)
GROUP BY window_start, window_end;
-- appends:
-- {"window_end":"2024-03-05 10:00:10","latest":9}
-- {"window_end":"2024-03-05 10:00:20","latest":15}
-- {"window_end":"2024-03-05 10:00:30","latest":27}
-- {"window_end":"2024-03-05 10:00:50","latest":15}
-- {"window_end":"2024-03-05 10:01:00","latest":15}

-- case: a_window_function_in_a_view_under_other_names
CREATE VIEW labelled AS SELECT window_start AS opens, window_end AS closes, fare * 2 AS doubled
FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '15' SECOND, INTERVAL '30' SECOND) WHERE fare > 10;
SELECT opens, SUM(doubled) AS total FROM labelled GROUP BY opens, closes;
-- appends:
-- {"opens":"2024-03-05 09:59:45","total":150}
-- {"opens":"2024-03-05 10:00:00","total":364}
-- {"opens":"2024-03-05 10:00:15","total":284}
-- {"opens":"2024-03-05 10:00:30","total":140}
-- {"opens":"2024-03-05 10:00:45","total":70}

-- case: hop_regrouped_by_the_same_window
SELECT window_start, window_end, MAX(n) AS busiest FROM (
  SELECT window_start, window_end, driver, COUNT(*) AS n FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND)
  GROUP BY window_start, window_end, driver)
GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:50","window_end":"2024-03-05 10:00:10","busiest":2}
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:20","busiest":3}
-- {"window_start":"2024-03-05 10:00:10","window_end":"2024-03-05 10:00:30","busiest":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:40","busiest":1}
-- {"window_start":"2024-03-05 10:00:30","window_end":"2024-03-05 10:00:50","busiest":2}
-- {"window_start":"2024-03-05 10:00:40","window_end":"2024-03-05 10:01:00","busiest":2}

-- case: hop_cascades_from_sessions
CREATE VIEW bursts AS SELECT driver, window_time AS rowtime, COUNT(*) AS n
FROM SESSION(TABLE rides PARTITION BY driver, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY driver, window_start, window_end, window_time;
SELECT window_start, COUNT(*) AS sessions, SUM(n) AS n FROM HOP(TABLE bursts, DESCRIPTOR(rowtime), INTERVAL '20' SECOND, INTERVAL '40' SECOND)
GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:40","sessions":8,"n":10}
-- {"window_start":"2024-03-05 10:00:00","sessions":11,"n":13}
-- {"window_start":"2024-03-05 10:00:20","sessions":5,"n":6}
-- {"window_start":"2024-03-05 10:00:40","sessions":2,"n":3}

-- case: hop_with_collections_and_variance
SELECT window_start, COLLECT(driver) AS drivers, ROUND(VAR_POP(CAST(fare AS DOUBLE)), 4) AS spread, SUM(DISTINCT tip) AS tips, MIN(driver) AS first_name
FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:40","drivers":{"ana":2,"cy":1,"bo":2},"spread":92.1875,"tips":3.75,"first_name":"ana"}
-- {"window_start":"2024-03-05 09:59:50","drivers":{"ana":3,"di":2,"cy":2,"bo":3},"spread":168.1728,"tips":12.60,"first_name":"ana"}
-- {"window_start":"2024-03-05 10:00:00","drivers":{"ana":4,"di":2,"cy":3,"bo":3},"spread":145.8843,"tips":14.40,"first_name":"ana"}
-- {"window_start":"2024-03-05 10:00:10","drivers":{"ana":2,"di":2,"cy":2,"bo":1},"spread":167.3469,"tips":10.65,"first_name":"ana"}
-- {"window_start":"2024-03-05 10:00:20","drivers":{"di":1,"ana":1,"cy":1,"bo":2},"spread":135.6,"tips":10.00,"first_name":"ana"}
-- {"window_start":"2024-03-05 10:00:30","drivers":{"di":1,"bo":2},"spread":162.0,"tips":8.20,"first_name":"bo"}
-- {"window_start":"2024-03-05 10:00:40","drivers":{"di":1,"bo":2},"spread":162.0,"tips":8.20,"first_name":"bo"}

-- case: ordered_tumble_with_first_and_last_values
SELECT window_start, FIRST_VALUE(fare) AS opening, LAST_VALUE(fare) AS closing, LISTAGG(driver) AS drivers
FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","opening":10,"closing":7,"drivers":"ana,bo,cy,ana,ana,bo,di,cy,bo,di"}
-- {"window_start":"2024-03-05 10:00:20","opening":15,"closing":12,"drivers":"ana,cy"}
-- {"window_start":"2024-03-05 10:00:40","opening":35,"closing":35,"drivers":"bo,di,bo"}

-- case: session_grouped_by_other_keys_than_its_partition
SELECT driver, window_start, COUNT(*) AS n FROM SESSION(TABLE rides PARTITION BY area, DESCRIPTOR(ts), INTERVAL '5' SECOND)
WHERE area = 'south' GROUP BY driver, window_start, window_end;
-- table:
-- {"driver":"ana","window_start":"2024-03-05 10:00:20","n":1}
-- {"driver":"bo","window_start":"2024-03-05 10:00:03","n":1}
-- {"driver":"bo","window_start":"2024-03-05 10:00:09.999","n":1}
-- {"driver":"bo","window_start":"2024-03-05 10:00:43","n":2}
-- {"driver":"di","window_start":"2024-03-05 10:00:09.999","n":1}

-- case: a_filter_applies_before_sessions_form
SELECT window_start, window_end, COUNT(*) AS n FROM SESSION(TABLE rides, DESCRIPTOR(ts), INTERVAL '5' SECOND)
WHERE area = 'south' GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:03","window_end":"2024-03-05 10:00:08","n":1}
-- {"window_start":"2024-03-05 10:00:09.999","window_end":"2024-03-05 10:00:17","n":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:25","n":1}
-- {"window_start":"2024-03-05 10:00:43","window_end":"2024-03-05 10:00:50","n":2}

-- case: tumble_of_changes
SELECT stall, window_start, COUNT(*) AS n, MAX(amount) AS high FROM TUMBLE(TABLE stalls, DESCRIPTOR(ts), INTERVAL '4' SECOND)
GROUP BY stall, window_start, window_end;
-- appends:
-- {"stall":"fish","window_start":"2024-01-01 00:00:00","n":1,"high":10}
-- {"stall":"fish","window_start":"2024-01-01 00:00:08","n":2,"high":20}
-- {"stall":"wool","window_start":"2024-01-01 00:00:04","n":2,"high":35}

-- case: hop_of_changes
SELECT stall, window_start, SUM(amount) AS total, COUNT(DISTINCT amount) AS kinds
FROM HOP(TABLE stalls, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '8' SECOND) GROUP BY stall, window_start, window_end;
-- appends:
-- {"stall":"fish","window_start":"2023-12-31 23:59:56","total":10,"kinds":1}
-- {"stall":"fish","window_start":"2024-01-01 00:00:00","total":10,"kinds":1}
-- {"stall":"fish","window_start":"2024-01-01 00:00:04","total":30,"kinds":2}
-- {"stall":"fish","window_start":"2024-01-01 00:00:08","total":30,"kinds":2}
-- {"stall":"wool","window_start":"2024-01-01 00:00:00","total":43,"kinds":2}
-- {"stall":"wool","window_start":"2024-01-01 00:00:04","total":43,"kinds":2}

-- case: cumulate_of_changes
SELECT window_end, MIN(amount) AS low, AVG(amount) AS mean FROM CUMULATE(TABLE stalls, DESCRIPTOR(ts), INTERVAL '3' SECOND, INTERVAL '12' SECOND)
GROUP BY window_start, window_end;
-- appends:
-- {"window_end":"2024-01-01 00:00:03","low":10,"mean":10}
-- {"window_end":"2024-01-01 00:00:06","low":8,"mean":9}
-- {"window_end":"2024-01-01 00:00:09","low":8,"mean":17}
-- {"window_end":"2024-01-01 00:00:12","low":8,"mean":16}

-- case: a_retraction_does_not_split_a_session
SELECT stall, window_start, window_end, COUNT(*) AS n FROM SESSION(TABLE stalls PARTITION BY stall, DESCRIPTOR(ts), INTERVAL '2' SECOND)
GROUP BY stall, window_start, window_end;
-- appends:
-- {"stall":"fish","window_start":"2024-01-01 00:00:00","window_end":"2024-01-01 00:00:06","n":1}
-- {"stall":"fish","window_start":"2024-01-01 00:00:09","window_end":"2024-01-01 00:00:13","n":2}
-- {"stall":"wool","window_start":"2024-01-01 00:00:05","window_end":"2024-01-01 00:00:08","n":2}

-- case: hop_of_local_days_across_daylight_saving
SET 'table.local-time-zone' = 'Europe/Berlin';
SELECT window_start, window_time, SUM(kwh) AS total FROM HOP(TABLE meter, DESCRIPTOR(ts), INTERVAL '1' DAY, INTERVAL '2' DAY)
GROUP BY window_start, window_end, window_time;
-- appends:
-- {"window_start":"2024-03-29 00:00:00","window_time":"2024-03-30 22:59:59.999Z","total":1}
-- {"window_start":"2024-03-30 00:00:00","window_time":"2024-03-31 21:59:59.999Z","total":31}
-- {"window_start":"2024-03-31 00:00:00","window_time":"2024-04-01 21:59:59.999Z","total":62}
-- {"window_start":"2024-04-01 00:00:00","window_time":"2024-04-02 21:59:59.999Z","total":32}
-- {"window_start":"2024-10-25 00:00:00","window_time":"2024-10-26 21:59:59.999Z","total":64}
-- {"window_start":"2024-10-26 00:00:00","window_time":"2024-10-27 22:59:59.999Z","total":1984}
-- {"window_start":"2024-10-27 00:00:00","window_time":"2024-10-28 22:59:59.999Z","total":3968}
-- {"window_start":"2024-10-28 00:00:00","window_time":"2024-10-29 22:59:59.999Z","total":2048}

-- case: sessions_in_local_time
SET 'table.local-time-zone' = 'Europe/Berlin';
SELECT window_start, window_end, SUM(kwh) AS total FROM SESSION(TABLE meter, DESCRIPTOR(ts), INTERVAL '90' MINUTE) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-30 23:59:59","window_end":"2024-03-31 03:00:00","total":7}
-- {"window_start":"2024-03-31 03:30:00","window_end":"2024-03-31 05:00:00","total":8}
-- {"window_start":"2024-03-31 23:59:59","window_end":"2024-04-01 01:30:00","total":48}
-- {"window_start":"2024-10-26 23:59:59","window_end":"2024-10-27 01:30:00","total":192}
-- {"window_start":"2024-10-27 02:30:00","window_end":"2024-10-27 04:00:00","total":768}
-- {"window_start":"2024-10-27 23:59:59","window_end":"2024-10-28 01:30:00","total":3072}

-- case: legacy_tumble_in_local_time
SET 'table.local-time-zone' = 'America/New_York';
SELECT TUMBLE_START(ts, INTERVAL '1' DAY) AS opens, TUMBLE_ROWTIME(ts, INTERVAL '1' DAY) AS rowtime, SUM(kwh) AS total
FROM meter GROUP BY TUMBLE(ts, INTERVAL '1' DAY);
-- appends:
-- {"opens":"2024-03-30 00:00:00","rowtime":"2024-03-31 03:59:59.999Z","total":15}
-- {"opens":"2024-03-31 00:00:00","rowtime":"2024-04-01 03:59:59.999Z","total":48}
-- {"opens":"2024-10-26 00:00:00","rowtime":"2024-10-27 03:59:59.999Z","total":960}
-- {"opens":"2024-10-27 00:00:00","rowtime":"2024-10-28 03:59:59.999Z","total":3072}

-- case: legacy_tumble_with_having_and_no_helpers
SELECT area, COUNT(DISTINCT driver) AS drivers FROM rides GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), area HAVING COUNT(*) > 1;
-- appends:
-- {"area":"north","drivers":4}
-- {"area":"south","drivers":3}
-- {"area":null,"drivers":2}

-- case: batch_windows_and_rollup_give_only_final_rows
SET 'execution.runtime-mode' = 'batch';
SELECT driver, COUNT(*) AS windows, MAX(n) AS longest
FROM (SELECT driver, COUNT(*) AS n FROM rides GROUP BY driver, TUMBLE(ts, INTERVAL '5' SECOND)) GROUP BY ROLLUP (driver);
-- appends:
-- {"driver":"ana","windows":4,"longest":1}
-- {"driver":"bo","windows":5,"longest":1}
-- {"driver":"cy","windows":3,"longest":1}
-- {"driver":"di","windows":2,"longest":2}
-- {"driver":null,"windows":1,"longest":1}
-- {"driver":null,"windows":15,"longest":2}

-- case: batch_approximate_count
SET 'execution.runtime-mode' = 'batch';
SELECT APPROX_COUNT_DISTINCT(item) AS items FROM sales;
-- appends:
-- {"items":6}

-- case: refuses_a_window_helper_of_another_window
SELECT TUMBLE_START(ts, INTERVAL '5' SECOND) AS opens, COUNT(*) AS n FROM rides GROUP BY TUMBLE(ts, INTERVAL '10' SECOND);
-- error: TUMBLE_START

-- case: refuses_an_aggregate_inside_an_aggregate
SELECT SUM(COUNT(*)) AS n FROM sales;
-- error: aggregate
