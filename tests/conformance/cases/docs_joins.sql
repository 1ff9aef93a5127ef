-- The forms of join and subquery that Flink's documentation describes.
CREATE TABLE staff (id INT, name STRING, team_id INT, boss_id INT, pay INT)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_staff.jsonl', 'format' = 'json');
CREATE TABLE teams (id INT, title STRING, city STRING, cap INT)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_teams.jsonl', 'format' = 'json');
CREATE TABLE accounts (
  id INT, owner STRING, branch STRING, balance INT, PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_accounts_cdc.jsonl', 'format' = 'debezium-json');
CREATE TABLE rides (
  id INT, area STRING, driver STRING, fare INT, tip DECIMAL(5, 2), ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
CREATE TABLE payments (
  id INT, ride_id INT, area STRING, amount INT, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_payments.jsonl', 'format' = 'json');
CREATE TABLE surge_log (
  area STRING, factor INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '8' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_surge.jsonl', 'format' = 'json');
CREATE TABLE surge (
  area STRING, factor INT, ts TIMESTAMP(3), PRIMARY KEY (area) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/stream_surge_cdc.jsonl', 'format' = 'debezium-json');
CREATE VIEW latest_surge AS
SELECT area, factor, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY area ORDER BY ts DESC) AS rn FROM surge_log) WHERE rn = 1;
CREATE VIEW ride_windows AS SELECT * FROM TABLE(TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND));
CREATE VIEW payment_windows AS SELECT * FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND));

-- case: natural_join_puts_the_shared_columns_first
SELECT * FROM (SELECT name, team_id FROM staff) NATURAL JOIN (SELECT title, id AS team_id FROM teams);
-- appends:
-- {"team_id":10,"name":"ana","title":"kiln"}
-- {"team_id":10,"name":"bo","title":"kiln"}
-- {"team_id":10,"name":"hal","title":"kiln"}
-- {"team_id":20,"name":"cy","title":"dye"}
-- {"team_id":20,"name":"cy","title":"loom"}
-- {"team_id":20,"name":"di","title":"dye"}
-- {"team_id":20,"name":"di","title":"loom"}
-- {"team_id":30,"name":"fay","title":"forge"}
-- {"team_id":40,"name":"jo","title":"mint"}

-- case: natural_join_without_shared_columns_is_a_cross_join
SELECT * FROM (SELECT name FROM staff WHERE id < 3) NATURAL JOIN (SELECT title FROM teams WHERE id = 20);
-- appends:
-- {"name":"ana","title":"dye"}
-- {"name":"ana","title":"loom"}
-- {"name":"bo","title":"dye"}
-- {"name":"bo","title":"loom"}

-- case: right_join_using_keeps_each_sides_own_column
SELECT team_id, s.team_id AS of_staff, t.team_id AS of_team, title
FROM (SELECT team_id FROM staff WHERE id < 4) s RIGHT JOIN (SELECT id AS team_id, title FROM teams) t USING (team_id);
-- table:
-- {"team_id":10,"of_staff":10,"of_team":10,"title":"kiln"}
-- {"team_id":10,"of_staff":10,"of_team":10,"title":"kiln"}
-- {"team_id":20,"of_staff":20,"of_team":20,"title":"dye"}
-- {"team_id":20,"of_staff":20,"of_team":20,"title":"loom"}
-- {"team_id":30,"of_staff":null,"of_team":30,"title":"forge"}
-- {"team_id":40,"of_staff":null,"of_team":40,"title":"mint"}
-- {"team_id":50,"of_staff":null,"of_team":50,"title":"press"}
-- {"team_id":60,"of_staff":null,"of_team":60,"title":"glaze"}
-- {"team_id":70,"of_staff":null,"of_team":70,"title":"vault"}
-- {"team_id":null,"of_staff":null,"of_team":null,"title":"annex"}
-- {"team_id":null,"of_staff":null,"of_team":null,"title":"spare"}

-- case: using_two_columns_of_different_types
SELECT * FROM (SELECT name, team_id, pay FROM staff)
JOIN (SELECT CAST(cap AS BIGINT) - 10 AS pay, id AS team_id, title FROM teams) USING (team_id, pay);
-- appends:
-- {"team_id":10,"pay":60,"name":"bo","title":"kiln"}
-- {"team_id":10,"pay":60,"name":"hal","title":"kiln"}

-- case: cross_join
SELECT s.name, t.title FROM staff s CROSS JOIN teams t WHERE s.id < 3 AND t.city = 'west';
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"ana","title":"press"}
-- {"name":"bo","title":"kiln"}
-- {"name":"bo","title":"press"}

-- case: comma_joins_take_their_keys_from_where
SELECT s.name, t.title, b.name AS boss FROM staff s, teams t, staff b WHERE s.boss_id = b.id AND b.team_id = t.id AND s.pay < t.cap;
-- appends:
-- {"name":"bo","title":"kiln","boss":"ana"}
-- {"name":"di","title":"dye","boss":"cy"}
-- {"name":"eli","title":"dye","boss":"cy"}
-- {"name":"eli","title":"loom","boss":"cy"}
-- {"name":"hal","title":"kiln","boss":"bo"}

-- case: join_on_alternatives
SELECT s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id AND s.pay > 80 OR s.team_id = t.id AND t.cap < 30;
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"jo","title":"mint"}

-- case: key_spelled_as_equal_or_both_null
SELECT s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id OR s.team_id IS NULL AND t.id IS NULL;
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"eli","title":"annex"}
-- {"name":"eli","title":"spare"}
-- {"name":"fay","title":"forge"}
-- {"name":"hal","title":"kiln"}
-- {"name":"ivy","title":"annex"}
-- {"name":"ivy","title":"spare"}
-- {"name":"jo","title":"mint"}

-- case: filter_on_the_padded_side_makes_a_left_join_inner
SELECT s.name, t.title FROM staff s LEFT JOIN teams t ON s.team_id = t.id WHERE t.cap > 60;
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"hal","title":"kiln"}

-- case: full_join_condition_on_one_side_filters_neither
SELECT s.name, t.title FROM staff s FULL JOIN teams t ON s.team_id = t.id AND t.city = 'east' AND s.pay > 70;
-- table:
-- {"name":"ana","title":null}
-- {"name":"bo","title":null}
-- {"name":"cy","title":null}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"eli","title":null}
-- {"name":"fay","title":null}
-- {"name":"gus","title":null}
-- {"name":"hal","title":null}
-- {"name":"ivy","title":null}
-- {"name":"jo","title":null}
-- {"name":null,"title":"annex"}
-- {"name":null,"title":"forge"}
-- {"name":null,"title":"glaze"}
-- {"name":null,"title":"kiln"}
-- {"name":null,"title":"mint"}
-- {"name":null,"title":"press"}
-- {"name":null,"title":"spare"}
-- {"name":null,"title":"vault"}

-- case: left_join_on_false
SELECT s.name, t.title FROM staff s LEFT JOIN teams t ON FALSE WHERE s.id < 3;
-- appends:
-- {"name":"ana","title":null}
-- {"name":"bo","title":null}

-- case: constant_of_the_padded_side_is_null
SELECT s.name, t.found FROM staff s LEFT JOIN (SELECT id, 1 AS found FROM teams WHERE cap > 71) t ON s.team_id = t.id;
-- table:
-- {"name":"ana","found":null}
-- {"name":"bo","found":null}
-- {"name":"cy","found":1}
-- {"name":"cy","found":1}
-- {"name":"di","found":1}
-- {"name":"di","found":1}
-- {"name":"eli","found":null}
-- {"name":"fay","found":null}
-- {"name":"gus","found":null}
-- {"name":"hal","found":null}
-- {"name":"ivy","found":null}
-- {"name":"jo","found":null}

-- case: join_to_values
SELECT s.name, v.label FROM staff s JOIN (VALUES (10, 'ten'), (99, 'ninety-nine')) AS v (id, label) ON s.team_id = v.id;
-- appends:
-- {"name":"ana","label":"ten"}
-- {"name":"bo","label":"ten"}
-- {"name":"gus","label":"ninety-nine"}
-- {"name":"hal","label":"ten"}

-- case: join_of_decimal_and_integer_keys
SELECT r.id, s.name FROM rides r JOIN staff s ON r.tip = s.id;
-- appends:
-- {"id":16,"name":"eli"}
-- {"id":4,"name":"bo"}
-- {"id":5,"name":"ana"}

-- case: self_join_of_a_changelog
SELECT a.id, b.id AS richer FROM accounts a LEFT JOIN accounts b ON a.branch = b.branch AND a.balance < b.balance;
-- table:
-- {"id":1,"richer":null}
-- {"id":10,"richer":null}
-- {"id":2,"richer":1}
-- {"id":2,"richer":9}
-- {"id":3,"richer":1}
-- {"id":3,"richer":2}
-- {"id":3,"richer":9}
-- {"id":4,"richer":7}
-- {"id":5,"richer":null}
-- {"id":7,"richer":null}
-- {"id":8,"richer":null}
-- {"id":9,"richer":null}

-- case: in_on_two_columns
SELECT name FROM staff WHERE (team_id, pay) IN (SELECT id, cap - 10 FROM teams);
-- appends:
-- {"name":"bo"}
-- {"name":"hal"}

-- case: not_in_on_two_columns_with_nulls
SELECT name FROM staff WHERE (team_id, pay) NOT IN (SELECT id, cap - 10 FROM teams WHERE id IS NOT NULL);
-- table:
-- {"name":"ana"}
-- {"name":"cy"}
-- {"name":"di"}
-- {"name":"gus"}
-- {"name":"jo"}

-- case: not_in_an_empty_subquery_keeps_nulls
SELECT name FROM staff WHERE team_id NOT IN (SELECT id FROM teams WHERE cap > 1000);
-- appends:
-- {"name":"ana"}
-- {"name":"bo"}
-- {"name":"cy"}
-- {"name":"di"}
-- {"name":"eli"}
-- {"name":"fay"}
-- {"name":"gus"}
-- {"name":"hal"}
-- {"name":"ivy"}
-- {"name":"jo"}

-- case: not_in_follows_a_changelog
SELECT name FROM staff WHERE name NOT IN (SELECT owner FROM accounts);
-- table:
-- {"name":"fay"}
-- {"name":"jo"}

-- case: in_as_a_value_has_three_outcomes
SELECT name, team_id IN (SELECT id FROM teams WHERE id > 10) AS known, team_id IN (SELECT id FROM teams) AS maybe FROM staff;
-- table:
-- {"name":"ana","known":false,"maybe":true}
-- {"name":"bo","known":false,"maybe":true}
-- {"name":"cy","known":true,"maybe":true}
-- {"name":"di","known":true,"maybe":true}
-- {"name":"eli","known":null,"maybe":null}
-- {"name":"fay","known":true,"maybe":true}
-- {"name":"gus","known":false,"maybe":null}
-- {"name":"hal","known":false,"maybe":true}
-- {"name":"ivy","known":null,"maybe":null}
-- {"name":"jo","known":true,"maybe":true}

-- case: in_or_another_condition
SELECT name FROM staff WHERE pay < 45 OR team_id IN (SELECT id FROM teams WHERE city = 'east');
-- table:
-- {"name":"cy"}
-- {"name":"di"}
-- {"name":"eli"}
-- {"name":"jo"}

-- case: exists_as_a_value
SELECT title, EXISTS (SELECT 1 FROM staff s WHERE s.team_id = t.id) AS staffed FROM teams t;
-- table:
-- {"title":"annex","staffed":false}
-- {"title":"dye","staffed":true}
-- {"title":"forge","staffed":true}
-- {"title":"glaze","staffed":false}
-- {"title":"kiln","staffed":true}
-- {"title":"loom","staffed":true}
-- {"title":"mint","staffed":true}
-- {"title":"press","staffed":false}
-- {"title":"spare","staffed":false}
-- {"title":"vault","staffed":false}

-- case: exists_without_correlation
SELECT name FROM staff WHERE EXISTS (SELECT * FROM teams WHERE cap = 100) AND NOT EXISTS (SELECT * FROM teams WHERE cap = 101);
-- appends:
-- {"name":"ana"}
-- {"name":"bo"}
-- {"name":"cy"}
-- {"name":"di"}
-- {"name":"eli"}
-- {"name":"fay"}
-- {"name":"gus"}
-- {"name":"hal"}
-- {"name":"ivy"}
-- {"name":"jo"}

-- case: exists_inside_exists
SELECT title FROM teams t WHERE EXISTS (
  SELECT 1 FROM staff s WHERE s.team_id = t.id AND NOT EXISTS (SELECT 1 FROM staff u WHERE u.boss_id = s.id));
-- table:
-- {"title":"dye"}
-- {"title":"kiln"}
-- {"title":"loom"}
-- {"title":"mint"}

-- case: in_a_grouped_subquery
SELECT name FROM staff WHERE team_id IN (SELECT team_id FROM staff GROUP BY team_id HAVING COUNT(*) > 1);
-- table:
-- {"name":"ana"}
-- {"name":"bo"}
-- {"name":"cy"}
-- {"name":"di"}
-- {"name":"hal"}

-- case: greater_than_all_and_some
SELECT name, pay > ALL (SELECT cap FROM teams WHERE city = 'lake') AS above_all,
  pay < SOME (SELECT cap FROM teams WHERE city = 'west') AS below_some FROM staff;
-- table:
-- {"name":"ana","above_all":true,"below_some":null}
-- {"name":"bo","above_all":false,"below_some":true}
-- {"name":"cy","above_all":false,"below_some":null}
-- {"name":"di","above_all":false,"below_some":null}
-- {"name":"eli","above_all":false,"below_some":true}
-- {"name":"fay","above_all":null,"below_some":null}
-- {"name":"gus","above_all":false,"below_some":true}
-- {"name":"hal","above_all":false,"below_some":true}
-- {"name":"ivy","above_all":false,"below_some":null}
-- {"name":"jo","above_all":false,"below_some":true}

-- case: correlated_maximum_in_where
SELECT name FROM staff s WHERE pay = (SELECT MAX(pay) FROM staff o WHERE o.team_id = s.team_id);
-- table:
-- {"name":"ana"}
-- {"name":"di"}
-- {"name":"gus"}
-- {"name":"jo"}

-- case: correlated_aggregate_by_an_inequality
SELECT name, (SELECT COUNT(*) + 1 FROM staff o WHERE o.pay > s.pay) AS place FROM staff s;
-- table:
-- {"name":"ana","place":1}
-- {"name":"bo","place":5}
-- {"name":"cy","place":4}
-- {"name":"di","place":3}
-- {"name":"eli","place":8}
-- {"name":"fay","place":1}
-- {"name":"gus","place":7}
-- {"name":"hal","place":5}
-- {"name":"ivy","place":2}
-- {"name":"jo","place":9}

-- case: correlated_lookup_of_one_row
SELECT a.id, (SELECT s.pay FROM staff s WHERE s.name = a.owner AND s.id < 5) AS pay FROM accounts a;
-- table:
-- {"id":1,"pay":90}
-- {"id":10,"pay":null}
-- {"id":2,"pay":60}
-- {"id":3,"pay":70}
-- {"id":4,"pay":75}
-- {"id":5,"pay":null}
-- {"id":7,"pay":null}
-- {"id":8,"pay":90}
-- {"id":9,"pay":null}

-- case: scalar_subquery_of_no_rows_is_null
SELECT name, (SELECT cap FROM teams WHERE id = 11) AS cap FROM staff WHERE id < 3;
-- appends:
-- {"name":"ana","cap":null}
-- {"name":"bo","cap":null}

-- case: scalar_subquery_in_having
SELECT team_id, SUM(pay) AS payroll FROM staff GROUP BY team_id HAVING SUM(pay) > (SELECT MAX(cap) FROM teams);
-- table:
-- {"team_id":10,"payroll":210}
-- {"team_id":20,"payroll":145}
-- {"team_id":null,"payroll":125}

-- case: lateral_subquery
SELECT t.title, m.name FROM teams t, LATERAL (SELECT name FROM staff s WHERE s.team_id = t.id AND s.pay < t.cap) m;
-- appends:
-- {"title":"dye","name":"cy"}
-- {"title":"dye","name":"di"}
-- {"title":"kiln","name":"bo"}
-- {"title":"kiln","name":"hal"}
-- {"title":"loom","name":"cy"}

-- case: interval_half_open
SELECT r.id AS ride, p.id AS payment FROM rides r, payments p
WHERE r.area = p.area AND p.ts >= r.ts AND p.ts < r.ts + INTERVAL '4' SECOND;
-- appends:
-- {"ride":1,"payment":101}
-- {"ride":13,"payment":111}
-- {"ride":5,"payment":105}
-- {"ride":6,"payment":107}
-- {"ride":7,"payment":107}

-- case: interval_with_offsets_on_both_sides
SELECT r.id AS ride, p.id AS payment FROM rides r LEFT JOIN payments p
ON r.area = p.area AND r.ts + INTERVAL '1' SECOND <= p.ts - INTERVAL '1' SECOND AND p.ts <= TIMESTAMPADD(SECOND, 5, r.ts);
-- appends:
-- {"ride":1,"payment":null}
-- {"ride":10,"payment":null}
-- {"ride":11,"payment":null}
-- {"ride":12,"payment":null}
-- {"ride":13,"payment":null}
-- {"ride":14,"payment":null}
-- {"ride":15,"payment":null}
-- {"ride":16,"payment":null}
-- {"ride":2,"payment":null}
-- {"ride":3,"payment":102}
-- {"ride":4,"payment":null}
-- {"ride":5,"payment":106}
-- {"ride":6,"payment":107}
-- {"ride":7,"payment":null}
-- {"ride":8,"payment":108}
-- {"ride":9,"payment":108}

-- case: interval_that_is_empty
SELECT r.id AS ride, p.id AS payment FROM rides r LEFT JOIN payments p
ON r.id = p.ride_id AND p.ts BETWEEN r.ts + INTERVAL '5' SECOND AND r.ts WHERE r.id < 4;
-- appends:
-- {"ride":1,"payment":null}
-- {"ride":2,"payment":null}
-- {"ride":3,"payment":null}

-- case: interval_joins_in_a_chain
SELECT r.id AS ride, p.id AS payment, n.id AS next_ride FROM rides r
JOIN payments p ON r.id = p.ride_id AND p.ts BETWEEN r.ts AND r.ts + INTERVAL '10' SECOND
LEFT JOIN rides n ON n.driver = r.driver AND n.ts BETWEEN r.ts + INTERVAL '1' SECOND AND r.ts + INTERVAL '10' SECOND;
-- appends:
-- {"ride":1,"payment":101,"next_ride":4}
-- {"ride":1,"payment":101,"next_ride":5}
-- {"ride":13,"payment":111,"next_ride":null}
-- {"ride":14,"payment":114,"next_ride":16}
-- {"ride":2,"payment":103,"next_ride":6}
-- {"ride":3,"payment":102,"next_ride":null}
-- {"ride":5,"payment":105,"next_ride":11}
-- {"ride":5,"payment":106,"next_ride":11}
-- {"ride":7,"payment":109,"next_ride":10}
-- {"ride":8,"payment":108,"next_ride":null}

-- case: interval_in_processing_time
SELECT r.id AS ride, p.id AS payment FROM (SELECT *, PROCTIME() AS seen FROM rides) r, (SELECT *, PROCTIME() AS seen FROM payments) p
WHERE r.id = p.ride_id AND p.seen BETWEEN r.seen - INTERVAL '1' HOUR AND r.seen + INTERVAL '1' HOUR;
-- appends:
-- {"ride":1,"payment":101}
-- {"ride":11,"payment":112}
-- {"ride":13,"payment":111}
-- {"ride":14,"payment":114}
-- {"ride":15,"payment":113}
-- {"ride":2,"payment":103}
-- {"ride":3,"payment":102}
-- {"ride":4,"payment":104}
-- {"ride":5,"payment":105}
-- {"ride":5,"payment":106}
-- {"ride":7,"payment":109}
-- {"ride":8,"payment":108}

-- case: window_right_join_of_cumulating_windows
SELECT p.window_end, r.id AS ride, p.id AS payment
FROM (SELECT * FROM TABLE(CUMULATE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))) r
RIGHT JOIN (SELECT * FROM TABLE(CUMULATE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))) p
ON r.id = p.ride_id AND r.window_start = p.window_start AND r.window_end = p.window_end;
-- appends:
-- {"window_end":"2024-03-05 10:00:10","ride":1,"payment":101}
-- {"window_end":"2024-03-05 10:00:10","ride":2,"payment":103}
-- {"window_end":"2024-03-05 10:00:10","ride":3,"payment":102}
-- {"window_end":"2024-03-05 10:00:10","ride":4,"payment":104}
-- {"window_end":"2024-03-05 10:00:20","ride":1,"payment":101}
-- {"window_end":"2024-03-05 10:00:20","ride":2,"payment":103}
-- {"window_end":"2024-03-05 10:00:20","ride":3,"payment":102}
-- {"window_end":"2024-03-05 10:00:20","ride":4,"payment":104}
-- {"window_end":"2024-03-05 10:00:20","ride":5,"payment":105}
-- {"window_end":"2024-03-05 10:00:20","ride":5,"payment":106}
-- {"window_end":"2024-03-05 10:00:20","ride":7,"payment":109}
-- {"window_end":"2024-03-05 10:00:20","ride":null,"payment":107}
-- {"window_end":"2024-03-05 10:00:30","ride":13,"payment":111}
-- {"window_end":"2024-03-05 10:00:30","ride":null,"payment":108}
-- {"window_end":"2024-03-05 10:00:30","ride":null,"payment":110}
-- {"window_end":"2024-03-05 10:00:40","ride":11,"payment":112}
-- {"window_end":"2024-03-05 10:00:40","ride":13,"payment":111}
-- {"window_end":"2024-03-05 10:00:40","ride":null,"payment":108}
-- {"window_end":"2024-03-05 10:00:40","ride":null,"payment":110}
-- {"window_end":"2024-03-05 10:00:40","ride":null,"payment":113}
-- {"window_end":"2024-03-05 10:01:00","ride":14,"payment":114}

-- case: window_anti_join_by_not_in
SELECT r.id FROM ride_windows r WHERE r.id NOT IN (
  SELECT p.ride_id FROM payment_windows p WHERE r.window_start = p.window_start AND r.window_end = p.window_end);
-- appends:
-- {"id":11}
-- {"id":12}
-- {"id":14}
-- {"id":15}
-- {"id":16}
-- {"id":6}

-- case: window_join_feeds_a_window_aggregate
SELECT r.window_start, COUNT(*) AS pairs FROM ride_windows r JOIN payment_windows p
ON r.area = p.area AND r.window_start = p.window_start AND r.window_end = p.window_end GROUP BY r.window_start, r.window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","pairs":6}
-- {"window_start":"2024-03-05 10:00:10","pairs":8}
-- {"window_start":"2024-03-05 10:00:20","pairs":2}

-- case: temporal_join_without_an_alias_and_with_a_filter_after_it
SELECT id, factor FROM rides LEFT JOIN surge FOR SYSTEM_TIME AS OF rides.ts ON rides.area = surge.area WHERE factor <> 3;
-- appends:
-- {"id":1,"factor":1}
-- {"id":11,"factor":4}
-- {"id":12,"factor":6}
-- {"id":13,"factor":5}
-- {"id":14,"factor":7}
-- {"id":15,"factor":5}
-- {"id":16,"factor":7}
-- {"id":3,"factor":1}
-- {"id":6,"factor":2}
-- {"id":7,"factor":4}

-- case: temporal_join_on_more_than_the_primary_key
SELECT r.id, s.factor FROM rides r LEFT JOIN surge FOR SYSTEM_TIME AS OF r.ts AS s ON r.area = s.area AND s.factor = 3;
-- appends:
-- {"id":1,"factor":null}
-- {"id":10,"factor":null}
-- {"id":11,"factor":null}
-- {"id":12,"factor":null}
-- {"id":13,"factor":null}
-- {"id":14,"factor":null}
-- {"id":15,"factor":null}
-- {"id":16,"factor":null}
-- {"id":2,"factor":null}
-- {"id":3,"factor":null}
-- {"id":4,"factor":null}
-- {"id":5,"factor":3}
-- {"id":6,"factor":null}
-- {"id":7,"factor":null}
-- {"id":8,"factor":3}
-- {"id":9,"factor":3}

-- case: temporal_joins_in_a_chain
SELECT r.id, s.factor, l.factor AS logged FROM rides r
JOIN surge FOR SYSTEM_TIME AS OF r.ts AS s ON r.area = s.area
LEFT JOIN latest_surge FOR SYSTEM_TIME AS OF r.ts AS l ON s.area = l.area WHERE r.id > 10;
-- appends:
-- {"id":11,"factor":4,"logged":null}
-- {"id":12,"factor":6,"logged":null}
-- {"id":13,"factor":5,"logged":5}
-- {"id":14,"factor":7,"logged":null}
-- {"id":15,"factor":5,"logged":5}
-- {"id":16,"factor":7,"logged":7}

-- case: temporal_join_of_a_changelog
SELECT s.area, s.factor, l.factor AS logged FROM surge s LEFT JOIN latest_surge FOR SYSTEM_TIME AS OF s.ts AS l ON s.area = l.area;
-- table:
-- {"area":"east","factor":6,"logged":null}
-- {"area":"north","factor":2,"logged":5}
-- {"area":"south","factor":7,"logged":null}
-- {"area":"west","factor":8,"logged":9}

-- case: refuses_temporal_join_that_leaves_out_the_primary_key
SELECT r.id FROM rides r JOIN surge FOR SYSTEM_TIME AS OF r.ts AS s ON r.fare = s.factor;
-- error: primary key

-- case: refuses_temporal_join_as_of_an_expression
SELECT r.id FROM rides r JOIN surge FOR SYSTEM_TIME AS OF r.ts - INTERVAL '1' SECOND AS s ON r.area = s.area;
-- error: time attribute

-- case: refuses_temporal_full_join
SELECT r.id FROM rides r FULL JOIN surge FOR SYSTEM_TIME AS OF r.ts AS s ON r.area = s.area;
-- error: FULL

-- case: refuses_temporal_join_in_processing_time
SELECT r.id FROM (SELECT *, PROCTIME() AS seen FROM rides) r JOIN surge FOR SYSTEM_TIME AS OF r.seen AS s ON r.area = s.area;
-- error: processing

-- case: refuses_using_a_column_of_one_side
SELECT name FROM staff JOIN teams USING (team_id);
-- error: team_id

-- case: refuses_in_with_too_many_columns
SELECT name FROM staff WHERE team_id IN (SELECT id, cap FROM teams);
-- error: IN

-- case: counts_the_pairs_without_reading_a_column
SELECT COUNT(*) AS pairs FROM staff, teams;
-- table:
-- {"pairs":100}

-- case: join_on_double_keys
SELECT s.name, t.title FROM staff s JOIN teams t ON CAST(s.pay AS DOUBLE) / 2 = CAST(t.cap AS DOUBLE) / 2;
-- appends:
-- {"name":"cy","title":"kiln"}

-- case: join_on_arrays
SELECT s.name, t.title FROM (SELECT name, ARRAY[team_id, 1] AS tags FROM staff WHERE team_id > 0) s
JOIN (SELECT title, ARRAY[id, 1] AS tags FROM teams WHERE id > 0) t ON s.tags = t.tags;
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"fay","title":"forge"}
-- {"name":"hal","title":"kiln"}
-- {"name":"jo","title":"mint"}

-- case: one_column_equated_with_two
SELECT a.name, b.name AS other FROM staff a JOIN staff b ON a.team_id = b.team_id AND a.team_id = b.id * 10;
-- appends:
-- {"name":"ana","other":"ana"}
-- {"name":"bo","other":"ana"}
-- {"name":"hal","other":"ana"}

-- case: both_sides_of_a_self_join_are_aggregated_apart
SELECT s.team_id, MAX(s.pay) AS own, MAX(b.pay) AS boss FROM staff s JOIN staff b ON s.boss_id = b.id GROUP BY s.team_id;
-- table:
-- {"team_id":10,"own":60,"boss":90}
-- {"team_id":20,"own":75,"boss":90}
-- {"team_id":30,"own":null,"boss":90}
-- {"team_id":40,"own":30,"boss":85}
-- {"team_id":99,"own":55,"boss":null}
-- {"team_id":null,"own":40,"boss":70}

-- case: one_join_read_twice_for_different_columns
WITH placed AS (SELECT s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id WHERE s.id < 3)
SELECT name FROM placed UNION ALL SELECT title FROM placed;
-- appends:
-- {"name":"ana"}
-- {"name":"bo"}
-- {"name":"kiln"}
-- {"name":"kiln"}

-- case: correlated_in_with_an_expression
SELECT name FROM staff s WHERE pay + 10 IN (SELECT cap FROM teams t WHERE t.id = s.team_id);
-- appends:
-- {"name":"bo"}
-- {"name":"hal"}

-- case: correlated_subquery_over_a_join
SELECT title FROM teams t WHERE EXISTS (SELECT 1 FROM staff s JOIN accounts a ON a.owner = s.name WHERE s.team_id = t.id AND a.branch = t.city);
-- table:
-- {"title":"dye"}
-- {"title":"kiln"}
-- {"title":"loom"}

-- case: correlated_subquery_with_having
SELECT title, (SELECT SUM(pay) FROM staff s WHERE s.team_id = t.id HAVING COUNT(*) > 1) AS payroll FROM teams t;
-- table:
-- {"title":"annex","payroll":null}
-- {"title":"dye","payroll":145}
-- {"title":"forge","payroll":null}
-- {"title":"glaze","payroll":null}
-- {"title":"kiln","payroll":210}
-- {"title":"loom","payroll":145}
-- {"title":"mint","payroll":null}
-- {"title":"press","payroll":null}
-- {"title":"spare","payroll":null}
-- {"title":"vault","payroll":null}

-- case: correlated_subquery_inside_an_aggregate
SELECT city, SUM((SELECT COUNT(*) FROM accounts a WHERE a.branch = t.city)) AS accounts FROM teams t GROUP BY city;
-- table:
-- {"city":"east","accounts":9}
-- {"city":"lake","accounts":0}
-- {"city":"ridge","accounts":1}
-- {"city":"west","accounts":8}
-- {"city":null,"accounts":0}

-- case: correlated_in_a_distinct_subquery
SELECT name FROM staff s WHERE 'east' IN (SELECT DISTINCT city FROM teams t WHERE t.id = s.team_id);
-- appends:
-- {"name":"cy"}
-- {"name":"di"}

-- case: left_join_lateral
SELECT t.title, m.id FROM teams t LEFT JOIN LATERAL (SELECT id FROM accounts a WHERE a.branch = t.city AND a.balance > 100) m ON TRUE;
-- table:
-- {"title":"annex","id":null}
-- {"title":"dye","id":7}
-- {"title":"forge","id":null}
-- {"title":"glaze","id":null}
-- {"title":"kiln","id":1}
-- {"title":"kiln","id":9}
-- {"title":"loom","id":7}
-- {"title":"mint","id":null}
-- {"title":"press","id":1}
-- {"title":"press","id":9}
-- {"title":"spare","id":null}
-- {"title":"vault","id":7}

-- case: scalar_subquery_with_a_limit
SELECT COUNT(*) AS people FROM staff WHERE pay > (SELECT balance FROM accounts WHERE balance > 70 ORDER BY balance LIMIT 1);
-- table:
-- {"people":2}

-- case: window_join_of_sessions
SELECT r.window_start, r.id AS ride, p.id AS other
FROM (SELECT * FROM TABLE(SESSION(TABLE rides PARTITION BY area, DESCRIPTOR(ts), INTERVAL '4' SECOND))) r
JOIN (SELECT * FROM TABLE(SESSION(TABLE rides PARTITION BY area, DESCRIPTOR(ts), INTERVAL '4' SECOND))) p
ON r.area = p.area AND r.window_start = p.window_start AND r.window_end = p.window_end AND r.id < p.id;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","ride":1,"other":3}
-- {"window_start":"2024-03-05 10:00:09.999","ride":6,"other":7}
-- {"window_start":"2024-03-05 10:00:15","ride":8,"other":9}
-- {"window_start":"2024-03-05 10:00:43","ride":14,"other":16}

-- case: window_join_in_a_time_zone
SET 'table.local-time-zone' = 'America/New_York';
CREATE TABLE stamps (id INT, ts TIMESTAMP(3), seen AS CAST(ts AS TIMESTAMP_LTZ(3)), WATERMARK FOR seen AS seen - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
WITH w AS (SELECT * FROM TABLE(TUMBLE(TABLE stamps, DESCRIPTOR(seen), INTERVAL '10' SECOND)))
SELECT a.window_end, a.id, b.id AS next_id FROM w a LEFT JOIN w b ON a.id + 1 = b.id AND a.window_start = b.window_start AND a.window_end = b.window_end;
-- appends:
-- {"window_end":"2024-03-05 10:00:10","id":1,"next_id":2}
-- {"window_end":"2024-03-05 10:00:10","id":2,"next_id":3}
-- {"window_end":"2024-03-05 10:00:10","id":3,"next_id":4}
-- {"window_end":"2024-03-05 10:00:10","id":4,"next_id":null}
-- {"window_end":"2024-03-05 10:00:10","id":6,"next_id":null}
-- {"window_end":"2024-03-05 10:00:20","id":10,"next_id":null}
-- {"window_end":"2024-03-05 10:00:20","id":5,"next_id":null}
-- {"window_end":"2024-03-05 10:00:20","id":7,"next_id":8}
-- {"window_end":"2024-03-05 10:00:20","id":8,"next_id":9}
-- {"window_end":"2024-03-05 10:00:20","id":9,"next_id":10}
-- {"window_end":"2024-03-05 10:00:30","id":11,"next_id":12}
-- {"window_end":"2024-03-05 10:00:30","id":12,"next_id":13}
-- {"window_end":"2024-03-05 10:00:30","id":13,"next_id":null}
-- {"window_end":"2024-03-05 10:00:50","id":14,"next_id":15}
-- {"window_end":"2024-03-05 10:00:50","id":15,"next_id":16}
-- {"window_end":"2024-03-05 10:00:50","id":16,"next_id":null}

-- case: temporal_join_on_a_computed_key_of_a_narrower_primary_key
CREATE TABLE fares (id INT, fare INT, ts TIMESTAMP(3), PRIMARY KEY (id) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'data/stream_rides.jsonl', 'format' = 'json');
SELECT p.id, f.fare FROM payments p JOIN fares FOR SYSTEM_TIME AS OF p.ts AS f ON CAST(p.ride_id AS BIGINT) + 0 = f.id;
-- appends:
-- {"id":101,"fare":10}
-- {"id":102,"fare":30}
-- {"id":103,"fare":20}
-- {"id":105,"fare":10}
-- {"id":106,"fare":10}
-- {"id":108,"fare":40}
-- {"id":109,"fare":25}
-- {"id":111,"fare":12}
-- {"id":112,"fare":15}
-- {"id":114,"fare":35}

-- case: temporal_join_sees_every_version_of_repeated_events
SET 'table.exec.source.cdc-events-duplicate' = 'true';
SELECT r.id, s.factor FROM rides r JOIN surge FOR SYSTEM_TIME AS OF r.ts AS s ON r.area = s.area;
-- appends:
-- {"id":1,"factor":1}
-- {"id":11,"factor":4}
-- {"id":12,"factor":6}
-- {"id":13,"factor":5}
-- {"id":14,"factor":7}
-- {"id":15,"factor":5}
-- {"id":16,"factor":7}
-- {"id":3,"factor":1}
-- {"id":5,"factor":3}
-- {"id":6,"factor":2}
-- {"id":7,"factor":4}
-- {"id":8,"factor":3}
-- {"id":9,"factor":3}

-- case: join_hints_change_no_row
SELECT /*+ BROADCAST(t) */ s.name, t.title FROM staff s JOIN teams t ON s.team_id = t.id;
-- appends:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"fay","title":"forge"}
-- {"name":"hal","title":"kiln"}
-- {"name":"jo","title":"mint"}

-- case: refuses_lateral_subquery_with_a_limit
SELECT t.title, m.id FROM teams t, LATERAL (SELECT id FROM accounts a WHERE a.branch = t.city ORDER BY balance DESC, id LIMIT 1) m;
-- error:

-- case: subquery_reads_the_query_two_levels_out
SELECT title FROM teams t WHERE EXISTS (SELECT 1 FROM staff s WHERE s.team_id = t.id AND EXISTS (SELECT 1 FROM accounts a WHERE a.owner = s.name AND a.branch = t.city));
-- table:
-- {"title":"dye"}
-- {"title":"kiln"}
-- {"title":"loom"}

-- case: scalar_subquery_in_the_condition_of_an_outer_join
SELECT s.name, t.title FROM staff s LEFT JOIN teams t ON s.team_id = t.id AND t.cap > (SELECT MIN(pay) FROM staff);
-- table:
-- {"name":"ana","title":"kiln"}
-- {"name":"bo","title":"kiln"}
-- {"name":"cy","title":"dye"}
-- {"name":"cy","title":"loom"}
-- {"name":"di","title":"dye"}
-- {"name":"di","title":"loom"}
-- {"name":"eli","title":null}
-- {"name":"fay","title":"forge"}
-- {"name":"gus","title":null}
-- {"name":"hal","title":"kiln"}
-- {"name":"ivy","title":null}
-- {"name":"jo","title":null}
