-- Subqueries that Flink 2.3 cannot plan, or gets wrong. Each answer is Flink's for the query in the comment, which means the same.
CREATE TABLE staff (id INT, name STRING, team_id INT, boss_id INT, pay INT)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_staff.jsonl', 'format' = 'json');
CREATE TABLE teams (id INT, title STRING, city STRING, cap INT)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_teams.jsonl', 'format' = 'json');
CREATE TABLE accounts (
  id INT, owner STRING, branch STRING, balance INT, PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_accounts_cdc.jsonl', 'format' = 'debezium-json');

-- case: subquery_in_the_condition_of_an_inner_join
-- SELECT s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id WHERE s.id IN (SELECT boss_id FROM staff);
SELECT s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id AND s.id IN (SELECT boss_id FROM staff);
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"fay","title":"forge"}

-- case: correlated_subquery_in_having
-- SELECT team_id FROM (SELECT team_id, MAX(pay) AS best FROM staff GROUP BY team_id) s WHERE best > (SELECT MIN(cap) FROM teams t WHERE t.id = s.team_id);
SELECT team_id FROM staff s GROUP BY team_id HAVING MAX(pay) > (SELECT MIN(cap) FROM teams t WHERE t.id = s.team_id);
-- table:
-- {"team_id":10}
-- {"team_id":20}
-- {"team_id":40}

-- case: correlated_subquery_selects_an_outer_column
-- SELECT title, t.cap - (SELECT MAX(pay) FROM staff s WHERE s.team_id = t.id) AS room FROM teams t;
SELECT title, (SELECT t.cap - MAX(pay) FROM staff s WHERE s.team_id = t.id) AS room FROM teams t;
-- table:
-- {"title":"annex","room":null}
-- {"title":"dye","room":25}
-- {"title":"forge","room":null}
-- {"title":"glaze","room":null}
-- {"title":"kiln","room":-20}
-- {"title":"loom","room":-3}
-- {"title":"mint","room":-10}
-- {"title":"press","room":null}
-- {"title":"spare","room":null}
-- {"title":"vault","room":null}

-- case: lateral_aggregate_has_a_row_for_no_match
-- SELECT t.title, COUNT(a.id) AS n, MAX(a.balance) AS best FROM teams t LEFT JOIN accounts a ON a.branch = t.city GROUP BY t.title;
SELECT t.title, m.n, m.best FROM teams t, LATERAL (SELECT COUNT(*) AS n, MAX(balance) AS best FROM accounts a WHERE a.branch = t.city) m;
-- table:
-- {"title":"annex","n":0,"best":null}
-- {"title":"dye","n":3,"best":300}
-- {"title":"forge","n":0,"best":null}
-- {"title":"glaze","n":0,"best":null}
-- {"title":"kiln","n":4,"best":120}
-- {"title":"loom","n":3,"best":300}
-- {"title":"mint","n":1,"best":null}
-- {"title":"press","n":4,"best":120}
-- {"title":"spare","n":0,"best":null}
-- {"title":"vault","n":3,"best":300}

-- case: correlated_exists_with_a_limit
-- SELECT title FROM teams t WHERE EXISTS (SELECT 1 FROM accounts a WHERE a.branch = t.city);
SELECT title FROM teams t WHERE EXISTS (SELECT 1 FROM accounts a WHERE a.branch = t.city LIMIT 1);
-- table:
-- {"title":"dye"}
-- {"title":"kiln"}
-- {"title":"loom"}
-- {"title":"mint"}
-- {"title":"press"}
-- {"title":"vault"}

-- case: in_subquery_in_the_condition_of_an_outer_join
-- SELECT s.name, t.title FROM staff s LEFT JOIN (SELECT * FROM teams WHERE city IN (SELECT branch FROM accounts)) t ON s.team_id = t.id;
SELECT s.name, t.title FROM staff s LEFT JOIN teams t ON s.team_id = t.id AND t.city IN (SELECT branch FROM accounts);
-- table:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"eli","title":null}
-- {"name":"fay","title":null}
-- {"name":"gus","title":null}
-- {"name":"hal","title":"kiln"}
-- {"name":"ivy","title":null}
-- {"name":"jo","title":"mint"}

-- case: count_of_no_rows_is_zero
-- SELECT s.name, COUNT(a.id) AS n FROM staff s LEFT JOIN accounts a ON a.id = 12 GROUP BY s.name;
SELECT name, (SELECT COUNT(*) FROM accounts WHERE id = 12) AS n FROM staff;
-- appends:
-- {"name":"ana","n":0}
-- {"name":"bo","n":0}
-- {"name":"cy","n":0}
-- {"name":"di","n":0}
-- {"name":"eli","n":0}
-- {"name":"fay","n":0}
-- {"name":"gus","n":0}
-- {"name":"hal","n":0}
-- {"name":"ivy","n":0}
-- {"name":"jo","n":0}
