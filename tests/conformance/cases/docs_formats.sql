-- case: json_null_map_key_fails_by_default
CREATE TABLE sink (m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'json');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT MAP['a', 1, CAST(NULL AS STRING), 2];
SELECT line FROM written;
-- error: map-null-key.mode

-- case: json_null_map_key_is_dropped
CREATE TABLE sink (m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'json',
  'json.map-null-key.mode' = 'DROP');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT MAP['a', 1, CAST(NULL AS STRING), 2];
SELECT line FROM written;
-- appends:
-- {"line":"{\"m\":{\"a\":1}}"}

-- case: json_null_map_key_is_a_literal
CREATE TABLE sink (m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'json',
  'json.map-null-key.mode' = 'LITERAL', 'json.map-null-key.literal' = 'none');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT MAP[CAST(NULL AS STRING), 2];
SELECT line FROM written;
-- appends:
-- {"line":"{\"m\":{\"none\":2}}"}

-- case: json_null_fields_are_left_out_at_any_depth
CREATE TABLE t (id INT, r ROW<a INT, b STRING>, xs ARRAY<INT>, m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_nested.jsonl', 'format' = 'json');
CREATE TABLE sink (id INT, r ROW<a INT, b STRING>, xs ARRAY<INT>, m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'json',
  'json.encode.ignore-null-fields' = 'true');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT * FROM t;
SELECT line FROM written;
-- appends:
-- {"line":"{\"id\":1,\"r\":{\"b\":\"x\"},\"xs\":[null,1],\"m\":{\"k\":null}}"}
-- {"line":"{\"r\":{\"a\":2}}"}

-- case: json_missing_nested_field_fails
CREATE TABLE t (r ROW<a INT, b STRING>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_nested.jsonl', 'format' = 'json',
  'json.fail-on-missing-field' = 'true');
SELECT * FROM t;
-- error:

-- case: json_strict_and_lenient_options_contradict
CREATE TABLE t (id INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_nested.jsonl', 'format' = 'json',
  'json.fail-on-missing-field' = 'true', 'json.ignore-parse-errors' = 'true');
SELECT * FROM t;
-- error: fail-on-missing-field

-- case: json_map_keys_must_be_strings
CREATE TABLE t (m MAP<INT, INT>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_nested.jsonl', 'format' = 'json');
SELECT * FROM t;
-- error: MAP<INT, INT>

-- case: json_escapes_multisets_and_iso_instants
CREATE TABLE t (s STRING, bag MULTISET<STRING>, y BYTES, t TIME(3), l TIMESTAMP_LTZ(6))
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_texts.jsonl', 'format' = 'json');
CREATE TABLE sink (s STRING, bag MULTISET<STRING>, y BYTES, t TIME(3), l TIMESTAMP_LTZ(6))
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'json',
  'json.timestamp-format.standard' = 'ISO-8601');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT * FROM t;
SELECT line FROM written;
-- appends:
-- {"line":"{\"s\":\"\\uD83D\\uDE00 é \\u0001   </a>\",\"bag\":{\"a\":2},\"y\":\"/+8=\",\"t\":\"01:02:03.4\",\"l\":\"2024-06-01T08:00:00.5Z\"}"}

-- case: json_values_of_another_kind
CREATE TABLE t (i INT, l BIGINT, d DOUBLE, b BOOLEAN, m DECIMAL(5, 2), s STRING, c CHAR(3))
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_coerced.jsonl', 'format' = 'json');
SELECT * FROM t;
-- appends:
-- {"i":-100,"l":10000000000,"d":-0.0,"b":false,"m":0.00,"s":"1.50","c":"a"}
-- {"i":7,"l":-12,"d":"Infinity","b":false,"m":null,"s":"{\"p\":1.5,\"q\":[1E+2]}","c":"toolong"}

-- case: json_object_as_text_without_a_decimal_column
CREATE TABLE t (s STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_coerced.jsonl', 'format' = 'json');
SELECT * FROM t;
-- appends:
-- {"s":"1.50"}
-- {"s":"{\"p\":1.5,\"q\":[100.0]}"}

-- case: json_bad_elements_become_null
CREATE TABLE t (xs ARRAY<INT>, m MAP<STRING, INT>, r ROW<n INT, s STRING>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_bad_elements.jsonl', 'format' = 'json',
  'json.ignore-parse-errors' = 'true');
SELECT * FROM t;
-- appends:
-- {"xs":[1,null,3],"m":{"a":null,"b":2},"r":{"n":null,"s":"kept"}}

-- case: csv_ragged_rows_with_ignore_parse_errors
CREATE TABLE t (id INT, s STRING, n INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_ragged.csv', 'format' = 'csv',
  'csv.ignore-parse-errors' = 'true');
SELECT * FROM t;
-- appends:
-- {"id":1,"s":"a","n":10}
-- {"id":2,"s":"b","n":null}
-- {"id":4,"s":"d","n":40}

-- case: csv_map_is_refused
CREATE TABLE t (m MAP<STRING, INT>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_ragged.csv', 'format' = 'csv');
SELECT * FROM t;
-- error: MAP<STRING, INT>

-- case: csv_delimiter_of_two_characters_is_refused
CREATE TABLE t (id INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_ragged.csv', 'format' = 'csv',
  'csv.field-delimiter' = '||');
SELECT * FROM t;
-- error: field-delimiter

-- case: csv_unicode_escape_as_delimiter_and_own_array_delimiter
CREATE TABLE t (id INT, s STRING, xs ARRAY<STRING>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_control.csv', 'format' = 'csv',
  'csv.field-delimiter' = '\u0001', 'csv.array-element-delimiter' = '#');
SELECT * FROM t;
-- appends:
-- {"id":1,"s":"a,b","xs":["x","y"]}

-- case: csv_dates_times_and_bytes
CREATE TABLE t (d DATE, t0 TIME(0), t2 TIME(2), ts TIMESTAMP(6), y BYTES)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_times.csv', 'format' = 'csv');
SELECT * FROM t;
-- appends:
-- {"d":"2024-01-05","t0":"10:15:01","t2":"10:15:01.98","ts":"2024-01-05 10:15:00.123456","y":"AQID"}

-- case: csv_header_is_a_row_of_nulls_with_ignore_parse_errors
CREATE TABLE t (id INT, s STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_titled.csv', 'format' = 'csv',
  'csv.ignore-parse-errors' = 'true');
SELECT * FROM t;
-- appends:
-- {"id":1,"s":"a"}
-- {"id":null,"s":"Name"}

-- case: csv_written_with_other_characters
CREATE TABLE sink (id INT, s STRING, xs ARRAY<INT>, n INT)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'csv',
  'csv.field-delimiter' = ';', 'csv.quote-character' = '''', 'csv.escape-character' = '\', 'csv.array-element-delimiter' = '|', 'csv.null-literal' = 'n/a');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink VALUES (1, 'it''s "a\b"', ARRAY[1, 2], CAST(NULL AS INT)), (2, 'UP', ARRAY[3], 5);
SELECT line FROM written;
-- appends:
-- {"line":"1;'it''s \"a\\\\b\"';'1|2';n/a"}
-- {"line":"2;UP;'3';5"}

-- case: csv_written_without_quotes
CREATE TABLE sink (s STRING, ts TIMESTAMP(3), ok BOOLEAN, d DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'csv',
  'csv.disable-quote-character' = 'true');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink VALUES ('a b', TIMESTAMP '2024-06-01 08:00:00.100', TRUE, 1.0E-4);
SELECT line FROM written;
-- appends:
-- {"line":"a b,2024-06-01 08:00:00.1,true,1.0E-4"}

-- case: raw_integer_is_big_endian
CREATE TABLE t (n INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_words.txt', 'format' = 'raw');
SELECT * FROM t;
-- appends:
-- {"n":1094861636}
-- {"n":808464433}

-- case: raw_little_endian
CREATE TABLE t (n INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_words.txt', 'format' = 'raw',
  'raw.endianness' = 'little-endian');
SELECT * FROM t;
-- appends:
-- {"n":1145258561}
-- {"n":825241648}

-- case: raw_bytes
CREATE TABLE t (y BYTES)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_words.txt', 'format' = 'raw');
SELECT * FROM t;
-- appends:
-- {"y":"MDAwMQ=="}
-- {"y":"QUJDRA=="}

-- case: raw_needs_a_single_column
CREATE TABLE t (a STRING, b STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_words.txt', 'format' = 'raw');
SELECT * FROM t;
-- error: single physical column

-- case: raw_charset
CREATE TABLE t (s STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_latin1.txt', 'format' = 'raw',
  'raw.charset' = 'ISO-8859-1');
SELECT * FROM t;
-- appends:
-- {"s":"grüß"}

-- case: ordered_canal_written_text
CREATE TABLE t (id INT, name STRING, stock INT)
WITH ('connector' = 'filesystem', 'path' = 'data/format_cdc_maxwell.jsonl', 'format' = 'maxwell-json');
CREATE TABLE sink (id INT, name STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'canal-json');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT id, name FROM t WHERE id = 1;
SELECT line FROM written;
-- appends:
-- {"line":"{\"data\":[{\"id\":1,\"name\":\"anvil\"}],\"type\":\"DELETE\"}"}
-- {"line":"{\"data\":[{\"id\":1,\"name\":\"anvil\"}],\"type\":\"INSERT\"}"}
-- {"line":"{\"data\":[{\"id\":1,\"name\":\"big anvil\"}],\"type\":\"INSERT\"}"}

-- case: ordered_maxwell_written_text
CREATE TABLE t (id INT, name STRING, stock INT)
WITH ('connector' = 'filesystem', 'path' = 'data/format_cdc_maxwell.jsonl', 'format' = 'maxwell-json');
CREATE TABLE sink (id INT, name STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'maxwell-json');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink SELECT id, name FROM t WHERE id = 2;
SELECT line FROM written;
-- appends:
-- {"line":"{\"data\":{\"id\":2,\"name\":\"bellows\"},\"type\":\"delete\"}"}
-- {"line":"{\"data\":{\"id\":2,\"name\":\"bellows\"},\"type\":\"insert\"}"}

-- case: debezium_written_without_null_fields
CREATE TABLE sink (id INT, name STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'debezium-json',
  'debezium-json.encode.ignore-null-fields' = 'true');
CREATE TABLE written (line STRING)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'raw');
INSERT INTO sink VALUES (1, CAST(NULL AS STRING));
SELECT line FROM written;
-- appends:
-- {"line":"{\"after\":{\"id\":1},\"op\":\"c\"}"}

-- case: ordered_debezium_iso_timestamps_and_arrays
CREATE TABLE t (id INT, `at` TIMESTAMP(3), tags ARRAY<STRING>)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_debezium.jsonl', 'format' = 'debezium-json',
  'debezium-json.timestamp-format.standard' = 'ISO-8601');
SELECT * FROM t;
-- table:
-- {"id":1,"at":"2024-06-02 09:00:00","tags":[]}

-- case: partition_keys_of_other_types
CREATE TABLE t (dt DATE, id INT, shift INT) PARTITIONED BY (dt, shift)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_days', 'format' = 'csv');
SELECT * FROM t;
-- appends:
-- {"dt":"2024-06-01","id":1,"shift":1}
-- {"dt":"2024-06-02","id":2,"shift":2}

-- case: only_partition_and_metadata_columns
CREATE TABLE t (id INT, dt STRING, shift INT, name STRING METADATA FROM 'file.name') PARTITIONED BY (dt, shift)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_days', 'format' = 'csv');
SELECT dt, name FROM t;
-- appends:
-- {"dt":"2024-06-01","name":"a.csv"}
-- {"dt":"2024-06-02","name":"b.csv"}

-- case: path_pattern_chooses_files
CREATE TABLE t (id INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_formats_days', 'format' = 'csv',
  'source.path.regex-pattern' = '.*/b\.csv');
SELECT * FROM t;
-- appends:
-- {"id":2}

-- case: own_default_partition_name
CREATE TABLE sink (id INT, site STRING) PARTITIONED BY (site)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out', 'format' = 'csv',
  'partition.default-name' = 'unknown');
CREATE TABLE t (id INT)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/out/site=unknown', 'format' = 'csv');
INSERT INTO sink VALUES (1, CAST(NULL AS STRING)), (2, ''), (3, 'east');
SELECT * FROM t;
-- appends:
-- {"id":1}
-- {"id":2}

-- case: datagen_ends_with_its_shortest_sequence
CREATE TABLE t (a INT, s STRING, d DOUBLE) WITH ('connector' = 'datagen', 'number-of-rows' = '5',
  'fields.a.kind' = 'sequence', 'fields.a.start' = '1', 'fields.a.end' = '9',
  'fields.s.kind' = 'sequence', 'fields.s.start' = '8', 'fields.s.end' = '10',
  'fields.d.kind' = 'sequence', 'fields.d.start' = '-1', 'fields.d.end' = '9');
SELECT * FROM t;
-- appends:
-- {"a":1,"s":"8","d":-1.0}
-- {"a":2,"s":"9","d":0.0}
-- {"a":3,"s":"10","d":1.0}

-- case: datagen_field_options
CREATE TABLE t (i INT, s STRING, v VARCHAR(7), n INT, xs ARRAY<INT>, r ROW<a BIGINT>) WITH ('connector' = 'datagen', 'number-of-rows' = '2',
  'fields.i.min' = '4', 'fields.i.max' = '5', 'fields.n.null-rate' = '1', 'fields.xs.length' = '2',
  'fields.xs.element.min' = '6', 'fields.xs.element.max' = '7', 'fields.r.a.min' = '-2', 'fields.r.a.max' = '-1');
SELECT i / 2 AS i, CHAR_LENGTH(s) AS s, CHAR_LENGTH(v) AS v, n, CARDINALITY(xs) AS xs, xs[2] / 2 AS x, r.a IN (-2, -1) AS a FROM t;
-- appends:
-- {"i":2,"s":100,"v":7,"n":null,"xs":2,"x":3,"a":true}
-- {"i":2,"s":100,"v":7,"n":null,"xs":2,"x":3,"a":true}
