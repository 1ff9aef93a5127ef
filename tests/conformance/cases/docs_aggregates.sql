-- Aggregate functions and grouping, after Flink's documentation.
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
SELECT LISTAGG(CASE MOD(id, 3) WHEN 1 THEN '' WHEN 2 THEN item ELSE ' ' END, '/') AS joined FROM sales WHERE id < 6;
-- table:
-- {"joined":"/tea/ //tea"}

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

-- case: batch_approximate_count
SET 'execution.runtime-mode' = 'batch';
SELECT APPROX_COUNT_DISTINCT(item) AS items FROM sales;
-- appends:
-- {"items":6}

-- case: refuses_an_aggregate_inside_an_aggregate
SELECT SUM(COUNT(*)) AS n FROM sales;
-- error: aggregate

-- case: aggregates_of_constants
SELECT COUNT(1) AS a, COUNT(CAST(NULL AS INT)) AS b, SUM(2) AS c, MAX('x') AS d, COUNT(DISTINCT 1) AS e, AVG(1.5) AS f, COUNT(ALL qty) AS g FROM sales;
-- table:
-- {"a":14,"b":0,"c":28,"d":"x","e":1,"f":1.500000,"g":12}

-- case: group_by_the_empty_set
SELECT COUNT(*) AS n FROM sales GROUP BY ();
-- table:
-- {"n":14}

-- case: group_by_a_constant
SELECT 'all' AS k, COUNT(*) AS n FROM sales GROUP BY 'all';
-- table:
-- {"k":"all","n":14}

-- case: group_by_an_array_and_a_row
SELECT ARRAY[shop] AS a, ROW(paid, 1) AS r, COUNT(*) AS n FROM sales GROUP BY ARRAY[shop], ROW(paid, 1);
-- table:
-- {"a":["harbor"],"r":{"EXPR$0":false,"EXPR$1":1},"n":1}
-- {"a":["harbor"],"r":{"EXPR$0":null,"EXPR$1":1},"n":1}
-- {"a":["harbor"],"r":{"EXPR$0":true,"EXPR$1":1},"n":3}
-- {"a":["hill"],"r":{"EXPR$0":false,"EXPR$1":1},"n":2}
-- {"a":["hill"],"r":{"EXPR$0":true,"EXPR$1":1},"n":2}
-- {"a":["mill"],"r":{"EXPR$0":null,"EXPR$1":1},"n":1}
-- {"a":["quay"],"r":{"EXPR$0":true,"EXPR$1":1},"n":2}
-- {"a":[null],"r":{"EXPR$0":null,"EXPR$1":1},"n":1}
-- {"a":[null],"r":{"EXPR$0":true,"EXPR$1":1},"n":1}

-- case: zero_and_negative_zero_are_two_keys
SELECT COUNT(*) AS n FROM sales WHERE qty IS NOT NULL GROUP BY qty * 0e0;
-- table:
-- {"n":10}
-- {"n":2}

-- case: a_decimal_sum_that_overflows_is_null
SELECT SUM(CAST('9E37' AS DECIMAL(38, 0))) AS a FROM sales WHERE id < 3;
-- table:
-- {"a":null}

-- case: a_decimal_mean_that_overflows_is_null
SELECT AVG(CAST('1E33' AS DECIMAL(38, 0))) AS a FROM sales;
-- appends:
-- {"a":null}

-- case: ordered_listagg_distinct_with_a_separator
SELECT LISTAGG(DISTINCT item, ';') AS a, FIRST_VALUE(DISTINCT item) AS b FROM sales;
-- table:
-- {"a":"tea;jam;rye;oat;Tea;fig","b":"tea"}

-- case: ordered_first_value_of_times_and_arrays
SELECT FIRST_VALUE(ts) AS a, LAST_VALUE(ARRAY[id]) AS b, LAST_VALUE(tip) AS c FROM rides;
-- table:
-- {"a":"2024-03-05 10:00:00","b":[16],"c":5.00}

-- case: batch_rollup_of_no_rows
SET 'execution.runtime-mode' = 'batch';
SELECT shop, COUNT(*) AS n FROM sales WHERE qty > 1000 GROUP BY ROLLUP (shop);
-- appends:

-- case: result_types
SELECT TYPEOF(LISTAGG(item)) AS a, TYPEOF(COUNT(*)) AS b, TYPEOF(SUM(price)) AS c, TYPEOF(AVG(price)) AS d, TYPEOF(COLLECT(item)) AS e, TYPEOF(ARRAY_AGG(qty)) AS f, TYPEOF(JSON_ARRAYAGG(qty)) AS g FROM sales;
-- table:
-- {"a":"STRING","b":"BIGINT NOT NULL","c":"DECIMAL(38, 2)","d":"DECIMAL(38, 6)","e":"MULTISET<STRING> NOT NULL","f":"ARRAY<INT>","g":"VARCHAR(2000) NOT NULL"}

-- case: extremes_and_distinct_counts_of_other_types
SELECT MAX(paid) AS a, MIN(CAST(item AS CHAR(5))) AS b, COUNT(DISTINCT ARRAY[qty]) AS c, COUNT(DISTINCT weight) AS d, COUNT(DISTINCT paid) AS e FROM sales;
-- table:
-- {"a":true,"b":"Tea  ","c":10,"d":9,"e":2}
