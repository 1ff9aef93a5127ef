-- Window aggregation, after Flink's documentation.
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

-- case: refuses_a_window_helper_of_another_window
SELECT TUMBLE_START(ts, INTERVAL '5' SECOND) AS opens, COUNT(*) AS n FROM rides GROUP BY TUMBLE(ts, INTERVAL '10' SECOND);
-- error: TUMBLE_START

-- case: ordered_hop_lists_have_the_newest_slice_first
SELECT window_start, ARRAY_AGG(id) AS a, LISTAGG(driver) AS c FROM HOP(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:40","a":[1,2,3,4,6],"c":"ana,bo,cy,ana,bo"}
-- {"window_start":"2024-03-05 09:59:50","a":[5,7,8,9,10,1,2,3,4,6],"c":"ana,di,cy,bo,di,ana,bo,cy,ana,bo"}
-- {"window_start":"2024-03-05 10:00:00","a":[11,12,13,5,7,8,9,10,1,2,3,4,6],"c":"ana,cy,ana,di,cy,bo,di,ana,bo,cy,ana,bo"}
-- {"window_start":"2024-03-05 10:00:10","a":[11,12,13,5,7,8,9,10],"c":"ana,cy,ana,di,cy,bo,di"}
-- {"window_start":"2024-03-05 10:00:20","a":[14,15,16,11,12,13],"c":"bo,di,bo,ana,cy"}
-- {"window_start":"2024-03-05 10:00:30","a":[14,15,16],"c":"bo,di,bo"}
-- {"window_start":"2024-03-05 10:00:40","a":[14,15,16],"c":"bo,di,bo"}

-- case: ordered_cumulate_lists_have_the_oldest_slice_first
SELECT window_end, ARRAY_AGG(id) AS a, LISTAGG(driver) AS c FROM CUMULATE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_end":"2024-03-05 10:00:10","a":[1,2,3,4,6],"c":"ana,bo,cy,ana,bo"}
-- {"window_end":"2024-03-05 10:00:20","a":[1,2,3,4,6,5,7,8,9,10],"c":"ana,bo,cy,ana,bo,ana,di,cy,bo,di"}
-- {"window_end":"2024-03-05 10:00:30","a":[1,2,3,4,6,5,7,8,9,10,11,12,13],"c":"ana,bo,cy,ana,bo,ana,di,cy,bo,di,ana,cy"}
-- {"window_end":"2024-03-05 10:00:50","a":[14,15,16],"c":"bo,di,bo"}
-- {"window_end":"2024-03-05 10:01:00","a":[14,15,16],"c":"bo,di,bo"}

-- case: ordered_lists_of_merged_sessions
SELECT window_end, ARRAY_AGG(id) AS a, LISTAGG(driver) AS c FROM SESSION(TABLE rides, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_end":"2024-03-05 10:00:32","a":[1,2,3,4,5,6,7,8,9,10,11,12,13],"c":"ana,bo,cy,ana,ana,bo,di,cy,bo,di,ana,cy"}
-- {"window_end":"2024-03-05 10:00:50","a":[14,15,16],"c":"bo,di,bo"}

-- case: legacy_hop_with_gaps
SELECT HOP_START(ts, INTERVAL '10' SECOND, INTERVAL '4' SECOND) AS opens, COUNT(*) AS n FROM rides GROUP BY HOP(ts, INTERVAL '10' SECOND, INTERVAL '4' SECOND);
-- appends:
-- {"opens":"2024-03-05 10:00:00","n":3}
-- {"opens":"2024-03-05 10:00:10","n":2}
-- {"opens":"2024-03-05 10:00:20","n":1}
-- {"opens":"2024-03-05 10:00:40","n":2}

-- case: legacy_helpers_inside_expressions_and_having
SELECT DATE_FORMAT(TUMBLE_END(ts, INTERVAL '10' SECOND), 'mm:ss') AS closes, MAX(ts) AS latest FROM rides GROUP BY TUMBLE(ts, INTERVAL '10' SECOND) HAVING TUMBLE_START(ts, INTERVAL '10' SECOND) > TIMESTAMP '2024-03-05 10:00:00';
-- appends:
-- {"closes":"00:20","latest":"2024-03-05 10:00:15"}
-- {"closes":"00:30","latest":"2024-03-05 10:00:27"}
-- {"closes":"00:50","latest":"2024-03-05 10:00:45"}

-- case: legacy_window_of_changes
SELECT stall, TUMBLE_END(ts, INTERVAL '6' SECOND) AS closes, SUM(amount) AS total FROM stalls GROUP BY stall, TUMBLE(ts, INTERVAL '6' SECOND);
-- appends:
-- {"stall":"fish","closes":"2024-01-01 00:00:06","total":10}
-- {"stall":"fish","closes":"2024-01-01 00:00:12","total":30}
-- {"stall":"wool","closes":"2024-01-01 00:00:06","total":8}
-- {"stall":"wool","closes":"2024-01-01 00:00:12","total":35}

-- case: sessions_regrouped_by_their_bounds
SELECT window_start, window_end, SUM(n) AS n FROM (SELECT window_start, window_end, driver, COUNT(*) AS n FROM SESSION(TABLE rides PARTITION BY driver, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY driver, window_start, window_end) GROUP BY window_start, window_end;
-- table:
-- {"window_start":"2024-03-05 10:00:00","window_end":"2024-03-05 10:00:05","n":1}
-- {"window_start":"2024-03-05 10:00:02","window_end":"2024-03-05 10:00:07","n":1}
-- {"window_start":"2024-03-05 10:00:03","window_end":"2024-03-05 10:00:08","n":1}
-- {"window_start":"2024-03-05 10:00:07","window_end":"2024-03-05 10:00:15","n":2}
-- {"window_start":"2024-03-05 10:00:09.999","window_end":"2024-03-05 10:00:14.999","n":1}
-- {"window_start":"2024-03-05 10:00:12","window_end":"2024-03-05 10:00:19","n":2}
-- {"window_start":"2024-03-05 10:00:15","window_end":"2024-03-05 10:00:20","n":2}
-- {"window_start":"2024-03-05 10:00:20","window_end":"2024-03-05 10:00:25","n":1}
-- {"window_start":"2024-03-05 10:00:24","window_end":"2024-03-05 10:00:29","n":1}
-- {"window_start":"2024-03-05 10:00:27","window_end":"2024-03-05 10:00:32","n":1}
-- {"window_start":"2024-03-05 10:00:41","window_end":"2024-03-05 10:00:46","n":1}
-- {"window_start":"2024-03-05 10:00:43","window_end":"2024-03-05 10:00:50","n":2}

-- case: a_filter_applies_after_sessions_form_if_nothing_aggregates
SELECT id, window_start FROM SESSION(TABLE rides, DESCRIPTOR(ts), INTERVAL '5' SECOND) WHERE area = 'south';
-- appends:
-- {"id":11,"window_start":"2024-03-05 10:00:00"}
-- {"id":14,"window_start":"2024-03-05 10:00:41"}
-- {"id":16,"window_start":"2024-03-05 10:00:41"}
-- {"id":2,"window_start":"2024-03-05 10:00:00"}
-- {"id":6,"window_start":"2024-03-05 10:00:00"}
-- {"id":7,"window_start":"2024-03-05 10:00:00"}

-- case: a_union_of_windows_regrouped
SELECT window_start, COUNT(*) AS n FROM (SELECT * FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND) UNION ALL SELECT * FROM TUMBLE(TABLE rides, DESCRIPTOR(ts), INTERVAL '20' SECOND)) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","n":20}
-- {"window_start":"2024-03-05 10:00:20","n":6}
-- {"window_start":"2024-03-05 10:00:40","n":6}

-- case: having_on_the_window_end
SELECT window_end, COUNT(*) AS n FROM CUMULATE(TABLE rides, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND) GROUP BY window_start, window_end HAVING window_end < TIMESTAMP '2024-03-05 10:00:30';
-- appends:
-- {"window_end":"2024-03-05 10:00:10","n":5}
-- {"window_end":"2024-03-05 10:00:20","n":10}

-- case: batch_hop_over_microseconds
SET 'execution.runtime-mode' = 'batch';
SELECT window_start, COUNT(*) AS n FROM HOP((SELECT CAST(ts AS TIMESTAMP(6)) AS t FROM rides), DESCRIPTOR(t), INTERVAL '20' SECOND, INTERVAL '40' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 09:59:40","n":10}
-- {"window_start":"2024-03-05 10:00:00","n":13}
-- {"window_start":"2024-03-05 10:00:20","n":6}
-- {"window_start":"2024-03-05 10:00:40","n":3}

-- case: batch_windows_leave_out_rows_with_no_time
SET 'execution.runtime-mode' = 'batch';
SELECT window_start, COUNT(*) AS n FROM TUMBLE((SELECT CASE WHEN id > 3 THEN ts END AS t FROM rides), DESCRIPTOR(t), INTERVAL '20' SECOND) GROUP BY window_start, window_end;
-- appends:
-- {"window_start":"2024-03-05 10:00:00","n":7}
-- {"window_start":"2024-03-05 10:00:20","n":3}
-- {"window_start":"2024-03-05 10:00:40","n":3}
