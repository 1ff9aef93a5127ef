-- Calls that Flink 2.3 gets wrong. These answers are not Flink's: they are worked out from each function's documentation.

-- case: round_and_truncate_a_decimal_by_a_column
SELECT CAST(ROUND(v, n) AS DOUBLE) AS r, CAST(TRUNCATE(v, n) AS DOUBLE) AS t FROM (VALUES (12.567, 1), (12.567, 2)) AS x (v, n);
-- appends:
-- {"r":12.57,"t":12.56}
-- {"r":12.6,"t":12.5}

-- case: an_underscore_matches_a_line_break
SELECT v LIKE 'a_b' AS m FROM (VALUES ('a' || CHR(10) || 'b'), ('axxb')) AS x (v);
-- appends:
-- {"m":false}
-- {"m":true}

-- case: padding_counts_characters
SELECT LPAD(v, 3, '*') AS p FROM (VALUES (U&'\+01F600')) AS x (v);
-- appends:
-- {"p":"**😀"}

-- case: date_fields_before_1970
SELECT YEAR(ts) AS y, MONTH(ts) AS m, DAYOFMONTH(ts) AS d FROM (VALUES (TIMESTAMP '1969-12-31 23:59:59')) AS x (ts);
-- appends:
-- {"y":1969,"m":12,"d":31}

-- case: a_missing_map_key_is_null
SELECT MAP['a', 1][k] AS v FROM (VALUES ('a'), ('b')) AS x (k);
-- appends:
-- {"v":1}
-- {"v":null}

-- case: differences_in_negative_months_and_bad_dates
SELECT TIMESTAMPDIFF(MONTH, later, TIMESTAMP '2024-01-20 00:00:00') AS months, TO_DATE(text, 'yyyy/MM/dd') AS d
FROM (VALUES (TIMESTAMP '2024-03-10 00:00:00', 'soon')) AS x (later, text);
-- appends:
-- {"months":-1,"d":null}

-- case: an_offset_as_a_time_zone
SELECT CONVERT_TZ(v, 'UTC', '+08:00') AS t FROM (VALUES ('2024-01-01 00:00:00')) AS x (v);
-- appends:
-- {"t":"2024-01-01 08:00:00"}
