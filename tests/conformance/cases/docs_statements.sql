-- Statements and query forms from Flink's SQL reference.
CREATE TABLE books (id INT, title STRING, price DECIMAL(6, 2), qty INT, sold TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = 'data/ddl_books.csv', 'format' = 'csv');

-- case: alter_table_reset_an_option
ALTER TABLE books SET ('csv.null-literal' = 'Salt Roads');
ALTER TABLE books RESET ('csv.null-literal');
SELECT title FROM books;
-- appends:
-- {"title":"Night Ferry"}
-- {"title":"Salt Roads"}
-- {"title":"Über Moos"}

-- case: alter_view_rename
CREATE VIEW cheap AS SELECT title FROM books WHERE price < 10;
ALTER VIEW cheap RENAME TO bargains;
SELECT * FROM bargains;
-- appends:
-- {"title":"Über Moos"}

-- case: a_view_keeps_the_columns_that_its_star_had
CREATE VIEW everything AS SELECT * FROM books;
ALTER TABLE books ADD twice AS qty * 2;
SELECT * FROM everything WHERE id = 1;
-- appends:
-- {"id":1,"title":"Salt Roads","price":12.50,"qty":2,"sold":"2024-01-05 10:00:00"}

-- case: a_view_sees_later_options_of_its_table
CREATE VIEW titles AS SELECT id, title FROM books;
ALTER TABLE books SET ('csv.null-literal' = 'Salt Roads');
SELECT * FROM titles;
-- appends:
-- {"id":1,"title":null}
-- {"id":2,"title":"Über Moos"}
-- {"id":3,"title":"Night Ferry"}

-- case: like_overwriting_a_generated_column
CREATE TABLE priced (total AS price * qty) LIKE books;
CREATE TABLE halved (total AS qty / 2) LIKE priced (OVERWRITING GENERATED);
SELECT id, total FROM halved;
-- appends:
-- {"id":1,"total":1}
-- {"id":2,"total":2}
-- {"id":3,"total":0}

-- case: like_refuses_a_second_value_of_an_included_option
CREATE TABLE other WITH ('format' = 'json') LIKE books (INCLUDING OPTIONS);
SELECT * FROM other;
-- error: OVERWRITING

-- case: create_table_as_with_added_and_retyped_columns
CREATE TABLE copied (note STRING, qty BIGINT, twice AS qty * 2)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/copied', 'format' = 'json') AS SELECT id, qty FROM books;
SELECT * FROM copied;
-- appends:
-- {"note":null,"twice":10,"id":2,"qty":5}
-- {"note":null,"twice":2,"id":3,"qty":1}
-- {"note":null,"twice":4,"id":1,"qty":2}

-- case: create_table_as_reorders_by_a_list_of_names
CREATE TABLE copied (qty, id)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/copied', 'format' = 'csv') AS SELECT id, qty FROM books;
SELECT * FROM copied;
-- appends:
-- {"qty":1,"id":3}
-- {"qty":2,"id":1}
-- {"qty":5,"id":2}

-- case: insert_into_a_static_partition
CREATE TABLE shelves (title STRING, room STRING, qty INT) PARTITIONED BY (room, qty)
WITH ('connector' = 'filesystem', 'path' = '${TMP}/shelves', 'format' = 'csv');
INSERT INTO shelves PARTITION (room = 'attic') SELECT title, qty FROM books;
SELECT * FROM shelves;
-- appends:
-- {"title":"Night Ferry","room":"attic","qty":1}
-- {"title":"Salt Roads","room":"attic","qty":2}
-- {"title":"Über Moos","room":"attic","qty":5}

-- case: insert_with_an_options_hint
CREATE TABLE sink (id INT) WITH ('connector' = 'filesystem', 'path' = '${TMP}/first', 'format' = 'csv');
EXECUTE INSERT INTO sink /*+ OPTIONS('path' = '${TMP}/second') */ SELECT id FROM books;
SELECT * FROM sink /*+ OPTIONS('path' = '${TMP}/second') */;
-- appends:
-- {"id":1}
-- {"id":2}
-- {"id":3}

-- case: insert_with_a_common_table_expression
CREATE TABLE sink (title STRING) WITH ('connector' = 'filesystem', 'path' = '${TMP}/sink', 'format' = 'json');
INSERT INTO sink WITH many AS (SELECT * FROM books WHERE qty > 1) SELECT title FROM many;
SELECT * FROM sink;
-- appends:
-- {"title":"Salt Roads"}
-- {"title":"Über Moos"}

-- case: two_inserts_into_one_table
CREATE TABLE sink (id INT) WITH ('connector' = 'filesystem', 'path' = '${TMP}/sink', 'format' = 'csv');
EXECUTE STATEMENT SET BEGIN
  INSERT INTO sink SELECT id FROM books;
  INSERT INTO sink SELECT qty * 10 FROM books;
END;
SELECT * FROM sink;
-- appends:
-- {"id":10}
-- {"id":1}
-- {"id":20}
-- {"id":2}
-- {"id":3}
-- {"id":50}

-- case: on_conflict_needs_a_sink_that_upserts
CREATE TABLE sink (id INT) WITH ('connector' = 'filesystem', 'path' = '${TMP}/sink', 'format' = 'csv');
INSERT INTO sink SELECT id FROM books ON CONFLICT DO NOTHING;
SELECT * FROM books;
-- error: ON CONFLICT

-- case: on_conflict_do_deduplicate
CREATE TABLE sink (n BIGINT, qty INT, PRIMARY KEY (n) NOT ENFORCED) WITH ('connector' = 'blackhole');
INSERT INTO sink SELECT COUNT(*), qty FROM books GROUP BY qty ON CONFLICT DO DEDUPLICATE;
SELECT id FROM books;
-- appends:
-- {"id":1}
-- {"id":2}
-- {"id":3}

-- case: not_null_enforcer_drops_rows
SET 'table.exec.sink.not-null-enforcer' = 'DROP';
CREATE TABLE sink (qty INT NOT NULL) WITH ('connector' = 'filesystem', 'path' = '${TMP}/sink', 'format' = 'csv');
INSERT INTO sink SELECT NULLIF(qty, 5) FROM books;
SELECT * FROM sink;
-- appends:
-- {"qty":1}
-- {"qty":2}

-- case: values_as_a_statement
VALUES (1, 'one'), (2, 'three');
-- appends:
-- {"EXPR$0":1,"EXPR$1":"one"}
-- {"EXPR$0":2,"EXPR$1":"three"}

-- case: values_without_parentheses
SELECT * FROM (VALUES 1, 2, 3) AS t (n);
-- appends:
-- {"n":1}
-- {"n":2}
-- {"n":3}

-- case: table_as_a_query
SELECT id FROM (TABLE books);
-- appends:
-- {"id":1}
-- {"id":2}
-- {"id":3}

-- case: names_of_fields_and_niladic_functions
SELECT (id), b.title, ROW(1, 2), CAST(ROW(id) AS ROW<n INT>).n, CURRENT_DATE IS NULL, -qty FROM books b WHERE id = 1;
-- appends:
-- {"id":1,"title":"Salt Roads","EXPR$2":{"EXPR$0":1,"EXPR$1":2},"EXPR$3":1,"EXPR$4":false,"EXPR$5":-2}

-- case: repeated_aliases_get_suffixes
SELECT id AS a, qty AS a, title AS a0, id AS A FROM books WHERE id = 1;
-- appends:
-- {"a":1,"a0":2,"a00":"Salt Roads","A":1}

-- case: a_later_common_table_expression_is_not_visible
WITH first_one AS (SELECT * FROM second_one), second_one AS (SELECT id FROM books) SELECT * FROM first_one;
-- error: second_one

-- case: nested_with_hides_the_outer_name
WITH t AS (SELECT 1 AS n) SELECT * FROM (WITH t AS (SELECT n + 1 AS n FROM t) SELECT n FROM t) UNION ALL SELECT * FROM t;
-- appends:
-- {"n":1}
-- {"n":2}

-- case: having_without_group_by
SELECT SUM(qty) AS copies FROM books HAVING COUNT(*) > 2;
-- table:
-- {"copies":8}

-- case: a_constant_condition_above_a_global_aggregate
SET 'execution.runtime-mode' = 'batch';
SELECT * FROM (SELECT 'all' AS kind, COUNT(*) AS n FROM books) WHERE kind = 'none';
-- appends:

-- case: an_outer_filter_sees_only_what_the_inner_kept
SELECT id FROM (SELECT id, qty - 1 AS spare FROM books WHERE qty - 1 <> 0) WHERE 4 / spare = 1;
-- appends:
-- {"id":2}

-- case: unnest_of_a_constant_array
SELECT * FROM UNNEST(ARRAY['a', 'b']) WITH ORDINALITY;
-- appends:
-- {"EXPR$0":"a","ORDINALITY":1}
-- {"EXPR$0":"b","ORDINALITY":2}

-- case: unnest_names_its_column_after_the_alias
SELECT id, n FROM books, UNNEST(ARRAY[id, qty]) AS n WHERE id < 3;
-- appends:
-- {"id":1,"n":1}
-- {"id":1,"n":2}
-- {"id":2,"n":2}
-- {"id":2,"n":5}

-- case: unnest_of_a_map_without_names
SELECT * FROM (SELECT id, MAP['qty', qty] AS m FROM books) CROSS JOIN UNNEST(m) WHERE id = 1;
-- appends:
-- {"id":1,"m":{"qty":2},"KEY":"qty","VALUE":2}

-- case: unnest_of_a_multiset
SELECT n FROM (SELECT COLLECT(qty / 3) AS bag FROM books) CROSS JOIN UNNEST(bag) AS t (n);
-- table:
-- {"n":0}
-- {"n":0}
-- {"n":1}

-- case: unnest_twice
SELECT a, b FROM (VALUES (ARRAY[ARRAY[1, 2], ARRAY[3]])) AS t (grid)
CROSS JOIN UNNEST(grid) WITH ORDINALITY AS r (line, a) CROSS JOIN UNNEST(line) AS c (b);
-- appends:
-- {"a":1,"b":1}
-- {"a":1,"b":2}
-- {"a":2,"b":3}

-- case: union_of_null_and_strings
SELECT CAST(NULL AS STRING) AS v UNION ALL SELECT 'a' UNION ALL SELECT 'bcd' UNION SELECT 'a';
-- appends:
-- {"v":"a"}
-- {"v":"bcd"}
-- {"v":null}

-- case: except_all_in_batch_mode
SET 'execution.runtime-mode' = 'batch';
(SELECT * FROM (VALUES (1), (1), (1), (2)) AS t (n)) EXCEPT ALL (SELECT id FROM books WHERE id < 3);
-- appends:
-- {"n":1}
-- {"n":1}

-- case: a_window_over_an_aggregate_in_batch_mode
SET 'execution.runtime-mode' = 'batch';
CREATE VIEW totals AS SELECT sold, SUM(qty) AS qty FROM books GROUP BY sold;
SELECT window_start, SUM(qty) AS qty FROM TUMBLE(TABLE totals, DESCRIPTOR(sold), INTERVAL '1' DAY) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-01-05 00:00:00","qty":2}
-- {"window_start":"2024-01-06 00:00:00","qty":6}

-- case: a_changelog_in_batch_mode_is_refused
SET 'execution.runtime-mode' = 'batch';
CREATE TABLE lockers (id INT, wing STRING, fee INT) WITH ('connector' = 'filesystem', 'path' = 'data/field_lockers.jsonl', 'format' = 'debezium-json');
SELECT * FROM lockers;
-- error: lockers

-- case: operator_precedence
SELECT NOT qty > 1 IS NULL AS a, 'a' || 'b' = 'ab' AS b, -qty * 2 + 1 AS c, qty BETWEEN 1 AND 2 AND id = 1 AS d, qty <> 2 AS e FROM books;
-- appends:
-- {"a":true,"b":true,"c":-1,"d":false,"e":true}
-- {"a":true,"b":true,"c":-3,"d":true,"e":false}
-- {"a":true,"b":true,"c":-9,"d":false,"e":true}

-- case: strings_on_successive_lines_are_one
SELECT 'it''s '
  'joined' AS a, E'tab\there' AS b, U&'#00E9' UESCAPE '#' AS c;
-- appends:
-- {"a":"it's joined","b":"tab\there","c":"é"}

-- case: join_hints_change_no_row
SELECT /*+ BROADCAST(b) */ a.id, b.title FROM books a JOIN books b ON a.id = b.qty;
-- appends:
-- {"id":1,"title":"Night Ferry"}
-- {"id":2,"title":"Salt Roads"}

-- case: state_ttl_hint_keeps_recent_rows
SELECT /*+ STATE_TTL('books' = '1d') */ qty / 3 AS size_class, COUNT(*) AS n FROM books GROUP BY qty / 3;
-- table:
-- {"size_class":0,"n":2}
-- {"size_class":1,"n":1}

-- case: alter_view_gives_it_another_query
CREATE VIEW v AS SELECT 1 AS a;
ALTER VIEW v AS SELECT title FROM books WHERE id = 1;
SELECT * FROM v;
-- appends:
-- {"title":"Salt Roads"}

-- case: a_temporary_table_needs_no_database
CREATE TEMPORARY TABLE attic.names (id INT) WITH ('connector' = 'filesystem', 'path' = 'data/ddl_names.jsonl', 'format' = 'json');
SELECT * FROM attic.names;
-- appends:
-- {"id":1}
-- {"id":2}

-- case: a_star_is_numbered_before_repeated_names
SELECT a.id, b.id, * FROM (SELECT id FROM books) a JOIN (SELECT 1 AS id) b ON a.id = b.id;
-- appends:
-- {"id":1,"id0":1,"id00":1,"id1":1}

-- case: a_literal_with_the_local_time_zone_is_in_utc
SET 'table.local-time-zone' = 'Asia/Tokyo';
SELECT TIMESTAMP WITH LOCAL TIME ZONE '2020-01-01 00:00:00.5' AS instant;
-- appends:
-- {"instant":"2020-01-01 00:00:00.5Z"}
