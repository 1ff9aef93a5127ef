-- Flink's documented scalar functions, on columns that hold edge values.
CREATE TABLE numbers (id INT, t TINYINT, i INT, b BIGINT, f FLOAT, d DOUBLE, m DECIMAL(8, 3), n INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_functions_numbers.jsonl', 'format' = 'json');
CREATE TABLE words (id INT, s STRING, p STRING, n INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_functions_words.jsonl', 'format' = 'json');
CREATE TABLE times (id INT, ts TIMESTAMP(3), fine TIMESTAMP(6), d DATE, t TIME, n INT, s STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_functions_times.jsonl', 'format' = 'json');
CREATE TABLE lists (id INT, xs ARRAY<INT>, ys ARRAY<INT>, ss ARRAY<STRING>, ds ARRAY<DOUBLE>, m MAP<STRING, INT>, k INT)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_functions_lists.jsonl', 'format' = 'json');
CREATE TABLE docs (id INT, j STRING)
WITH ('connector' = 'filesystem', 'path' = 'data/docs_functions_json.jsonl', 'format' = 'json');

-- case: integer_edges_wrap
SELECT id, -t AS c1, -i AS c2, ABS(t) AS c3, ABS(b) AS c4, t * t AS c5, i / -1 AS c6, b / -1 AS c7, MOD(b, -1) AS c8, b - i AS c9, SIGN(b) AS c10, SIGN(i) AS c11 FROM numbers;
-- appends:
-- {"id":1,"c1":-5,"c2":-42,"c3":5,"c4":9000000000,"c5":25,"c6":-42,"c7":-9000000000,"c8":0,"c9":8999999958,"c10":1,"c11":1}
-- {"id":2,"c1":-128,"c2":-2147483648,"c3":-128,"c4":-9223372036854775808,"c5":0,"c6":-2147483648,"c7":-9223372036854775808,"c8":0,"c9":-9223372034707292160,"c10":-1,"c11":-1}
-- {"id":3,"c1":-127,"c2":-2147483647,"c3":127,"c4":9223372036854775807,"c5":1,"c6":-2147483647,"c7":-9223372036854775807,"c8":0,"c9":9223372034707292160,"c10":1,"c11":1}
-- {"id":4,"c1":0,"c2":0,"c3":0,"c4":0,"c5":0,"c6":0,"c7":0,"c8":0,"c9":0,"c10":0,"c11":0}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null}
-- {"id":6,"c1":7,"c2":155,"c3":7,"c4":1050,"c5":49,"c6":155,"c7":1050,"c8":0,"c9":-895,"c10":-1,"c11":-1}

-- case: remainders_take_the_divisors_type
SELECT id, MOD(b, 7) AS c1, MOD(i, CAST(100 AS TINYINT)) AS c2, MOD(t, 1000) AS c3, CAST(MOD(m, 7) AS STRING) AS c4, CAST(MOD(i, 0.7) AS STRING) AS c5, CAST(m % 0.25 AS STRING) AS c6, CAST(MOD(b, CAST(10 AS DECIMAL(4, 0))) AS STRING) AS c7 FROM numbers;
-- appends:
-- {"id":1,"c1":5,"c2":42,"c3":5,"c4":"4.456","c5":"0.0","c6":"0.206","c7":"0"}
-- {"id":2,"c1":-1,"c2":-48,"c3":-128,"c4":"-0.005","c5":"-0.6","c6":"-0.005","c7":"-8"}
-- {"id":3,"c1":0,"c2":47,"c3":127,"c4":"4.999","c5":"0.3","c6":"0.249","c7":"7"}
-- {"id":4,"c1":0,"c2":0,"c3":0,"c4":"0.000","c5":"0.0","c6":"0.000","c7":"0"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":0,"c2":-55,"c3":-7,"c4":"-3.500","c5":"-0.3","c6":"0.000","c7":"0"}

-- case: decimals_meet_the_widest_integers
SELECT id, CAST(m + b AS STRING) AS c1, CAST(m * b AS STRING) AS c2, CAST(b / 0.3 AS STRING) AS c3, CAST(m / 7 AS STRING) AS c4, CAST(1 / NULLIF(m, 0) AS STRING) AS c5, CAST(m * m * m * m * m AS STRING) AS c6, CAST(b * 1.5 * b AS STRING) AS c7, CAST(m - t AS STRING) AS c8 FROM numbers;
-- appends:
-- {"id":1,"c1":"9000000123.456","c2":"1111104000000.000","c3":"30000000000.000000","c4":"17.63657142857143","c5":"0.008100052","c6":"28678802168.634497644","c7":"121500000000000000000.0","c8":"118.456"}
-- {"id":2,"c1":"-9223372036854775808.005","c2":"46116860184273879.040","c3":"-30744573456182586026.666667","c4":"-0.00071428571429","c5":"-200.000000000","c6":"0.000000000","c7":null,"c8":"127.995"}
-- {"id":3,"c1":"9223372036854875806.999","c2":"922337194462105543845224.193","c3":"30744573456182586023.333333","c4":"14285.71414285714286","c5":"0.000010000","c6":"9999999500000009999999900.000000500","c7":null,"c8":"99872.999"}
-- {"id":4,"c1":"0.000","c2":"0.000","c3":"0.000000","c4":"0.00000000000000","c5":null,"c6":"0.000000000","c7":"0.0","c8":"0.000"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null}
-- {"id":6,"c1":"-1095.500","c2":"47775.000","c3":"-3500.000000","c4":"-6.50000000000000","c5":"-0.021978022","c6":"-195010045.343750000","c7":"1653750.0","c8":"-38.500"}

-- case: floats_print_as_in_java
SELECT id, CAST(f AS STRING) AS c1, CAST(d AS STRING) AS c2, CAST(f * 10 AS STRING) AS c3, CAST(d * d AS STRING) AS c4, CAST(f / 3 AS STRING) AS c5, CAST(-d AS STRING) AS c6, CAST(f + d AS STRING) AS c7, CAST(CAST(b AS FLOAT) AS STRING) AS c8, CAST(CAST(m AS FLOAT) AS STRING) AS c9, CAST(CAST(i AS DOUBLE) AS STRING) AS c10 FROM numbers;
-- appends:
-- {"id":1,"c1":"1.25","c2":"2.675","c3":"12.5","c4":"7.155624999999999","c5":"0.41666666","c6":"-2.675","c7":"3.925","c8":"8.9999995E9","c9":"123.456","c10":"42.0"}
-- {"id":2,"c1":"-0.5","c2":"-1.0E-7","c3":"-5.0","c4":"9.999999999999998E-15","c5":"-0.16666667","c6":"1.0E-7","c7":"-0.5000001","c8":"-9.223372E18","c9":"-0.005","c10":"-2.147483648E9"}
-- {"id":3,"c1":"3.4E38","c2":"1.5E300","c3":"Infinity","c4":"Infinity","c5":"1.1333333E38","c6":"-1.5E300","c7":"Infinity","c8":"9.223372E18","c9":"100000.0","c10":"2.147483647E9"}
-- {"id":4,"c1":"0.0","c2":"0.0","c3":"0.0","c4":"0.0","c5":"0.0","c6":"-0.0","c7":"0.0","c8":"0.0","c9":"0.0","c10":"0.0"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}
-- {"id":6,"c1":"100.5","c2":"-1234.5","c3":"1005.0","c4":"1523990.25","c5":"33.5","c6":"1234.5","c7":"-1134.0","c8":"-1050.0","c9":"-45.5","c10":"-155.0"}

-- case: floats_narrow_by_saturating
SELECT id, CAST(d AS TINYINT) AS c1, CAST(d AS SMALLINT) AS c2, CAST(f AS INT) AS c3, CAST(f AS BIGINT) AS c4, CAST(m AS TINYINT) AS c5, CAST(m AS BOOLEAN) AS c6, CAST(f AS BOOLEAN) AS c7, CAST(CAST(d AS DECIMAL(8, 2)) AS STRING) AS c8, CAST(CAST(f AS DECIMAL(5, 1)) AS STRING) AS c9, CAST(CAST(i AS DECIMAL(5, 2)) AS STRING) AS c10 FROM numbers;
-- appends:
-- {"id":1,"c1":2,"c2":2,"c3":1,"c4":1,"c5":123,"c6":true,"c7":true,"c8":"2.68","c9":"1.3","c10":"42.00"}
-- {"id":2,"c1":0,"c2":0,"c3":0,"c4":0,"c5":0,"c6":true,"c7":true,"c8":"0.00","c9":"-0.5","c10":null}
-- {"id":3,"c1":-1,"c2":-1,"c3":2147483647,"c4":9223372036854775807,"c5":-97,"c6":true,"c7":true,"c8":null,"c9":null,"c10":null}
-- {"id":4,"c1":0,"c2":0,"c3":0,"c4":0,"c5":0,"c6":false,"c7":false,"c8":"0.00","c9":"0.0","c10":"0.00"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}
-- {"id":6,"c1":46,"c2":-1234,"c3":100,"c4":100,"c5":-45,"c6":true,"c7":true,"c8":"-1234.50","c9":"100.5","c10":"-155.00"}

-- case: nan_is_neither_less_nor_greater
SELECT id, d / n > 1 AS c1, SQRT(d) < 1 AS c2, SQRT(d) >= 1 AS c3, SQRT(d) = SQRT(f) AS c4, SQRT(d) <> SQRT(f) AS c5, -d = 0 AS c6, SQRT(d) <= 0 AS c7, SQRT(d) BETWEEN 0 AND 9 AS c8 FROM numbers;
-- appends:
-- {"id":1,"c1":true,"c2":false,"c3":true,"c4":false,"c5":true,"c6":false,"c7":false,"c8":true}
-- {"id":2,"c1":false,"c2":false,"c3":false,"c4":false,"c5":true,"c6":false,"c7":false,"c8":false}
-- {"id":3,"c1":true,"c2":false,"c3":true,"c4":false,"c5":true,"c6":false,"c7":false,"c8":false}
-- {"id":4,"c1":false,"c2":true,"c3":false,"c4":true,"c5":false,"c6":true,"c7":true,"c8":true}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null}
-- {"id":6,"c1":false,"c2":false,"c3":false,"c4":false,"c5":true,"c6":false,"c7":false,"c8":false}

-- case: round_by_a_column
SELECT id, ROUND(d, n) AS c1, ROUND(i, n - 2) AS c2, ROUND(m, 1) AS c3, ROUND(f, n) AS c4, TRUNCATE(d, n) AS c5, TRUNCATE(m, 2) AS c6, TRUNCATE(b, n - 2) AS c7 FROM numbers WHERE id <> 2 AND id <> 3;
-- appends:
-- {"id":1,"c1":2.68,"c2":42,"c3":123.5,"c4":1.25,"c5":2.67,"c6":123.45,"c7":9000000000}
-- {"id":4,"c1":0.0,"c2":0,"c3":0.0,"c4":0.0,"c5":0.0,"c6":0.00,"c7":0}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":-1234.5,"c2":-160,"c3":-45.5,"c4":100.5,"c5":-1234.5,"c6":-45.50,"c7":-1050}

-- case: round_at_the_edges
SELECT id, CAST(ROUND(d, 2) AS STRING) AS c1, CAST(ROUND(d) AS STRING) AS c2, CAST(ROUND(m, 2) AS STRING) AS c3, CAST(ROUND(m, -2) AS STRING) AS c4, CAST(ROUND(m, -1) AS STRING) AS c5, CAST(ROUND(n, -1) AS STRING) AS c6, CAST(ROUND(b, -2) AS STRING) AS c7, CAST(TRUNCATE(m, 1) AS STRING) AS c8, CAST(TRUNCATE(n, -1) AS STRING) AS c9, CAST(CEIL(f + 1e0) AS STRING) AS c10, CAST(FLOOR(f) AS STRING) AS c11, CAST(CEIL(d) AS STRING) AS c12, CAST(CEIL(m) AS STRING) AS c13, CAST(FLOOR(m) AS STRING) AS c14 FROM numbers WHERE id <> 3;
-- appends:
-- {"id":1,"c1":"2.68","c2":"3.0","c3":"123.46","c4":"100","c5":"120","c6":"0","c7":"9000000000","c8":"123.4","c9":"0","c10":"3.0","c11":"1.0","c12":"3.0","c13":"124","c14":"123"}
-- {"id":2,"c1":"0.0","c2":"0.0","c3":"-0.01","c4":"0","c5":"0","c6":"0","c7":"-9223372036854775800","c8":"0.0","c9":"0","c10":"1.0","c11":"-1.0","c12":"-0.0","c13":"0","c14":"-1"}
-- {"id":4,"c1":"0.0","c2":"0.0","c3":"0.00","c4":"0","c5":"0","c6":"10","c7":"0","c8":"0.0","c9":"0","c10":"1.0","c11":"0.0","c12":"0.0","c13":"0","c14":"0"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null,"c12":null,"c13":null,"c14":null}
-- {"id":6,"c1":"-1234.5","c2":"-1235.0","c3":"-45.50","c4":"0","c5":"-50","c6":"0","c7":"-1100","c8":"-45.5","c9":"0","c10":"102.0","c11":"100.0","c12":"-1234.0","c13":"-45","c14":"-46"}

-- case: math_of_decimals_and_integers
SELECT id, SQRT(m) AS c1, POWER(m, 2) AS c2, POWER(n, n) AS c3, POWER(n, 0.5) AS c4, LOG10(i) AS c5, LOG2(t) AS c6, LOG(2, n) AS c7, EXP(n) AS c8, COT(n) AS c9, ATAN2(m, m) AS c10, DEGREES(m) AS c11, SIGN(f) AS c12, ABS(f) AS c13 FROM numbers;
-- appends:
-- {"id":1,"c1":11.111075555498667,"c2":15241.383936,"c3":4.0,"c4":1.4142135623730951,"c5":1.6232492903979006,"c6":2.321928094887362,"c7":1.0,"c8":7.38905609893065,"c9":-0.45765755436028577,"c10":0.7853981633974483,"c11":7073.507755567091,"c12":1.0,"c13":1.25}
-- {"id":2,"c1":"NaN","c2":0.000025,"c3":-1.0,"c4":"NaN","c5":"NaN","c6":"NaN","c7":"NaN","c8":0.36787944117144233,"c9":-0.6420926159343306,"c10":-2.356194490192345,"c11":-0.2864788975654116,"c12":-1.0,"c13":0.5}
-- {"id":3,"c1":316.2277644356991,"c2":9.9999998E+9,"c3":1.0,"c4":0.0,"c5":9.331929865381182,"c6":6.988684686772166,"c7":"-Infinity","c8":1.0,"c9":"Infinity","c10":0.7853981633974483,"c11":5729577.894012452,"c12":1.0,"c13":3.4E+38}
-- {"id":4,"c1":0.0,"c2":0.0,"c3":3125.0,"c4":2.23606797749979,"c5":"-Infinity","c6":"-Infinity","c7":2.321928094887362,"c8":148.4131591025766,"c9":-0.2958129155327455,"c10":0.0,"c11":0.0,"c12":0.0,"c13":0.0}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null,"c12":null,"c13":null}
-- {"id":6,"c1":"NaN","c2":2070.25,"c3":1.0,"c4":1.0,"c5":"NaN","c6":"NaN","c7":0.0,"c8":2.718281828459045,"c9":0.6420926159343306,"c10":-2.356194490192345,"c11":-2606.9579678452455,"c12":1.0,"c13":100.5}

-- case: seeded_random_numbers_are_javas
SELECT id, RAND(n) AS c1, RAND_INTEGER(n, 10) AS c2, RAND_INTEGER(n, 64) AS c3, RAND() < 1 AS c4, RAND_INTEGER(5) BETWEEN 0 AND 4 AS c5, CHAR_LENGTH(UUID()) AS c6 FROM numbers WHERE n IS NOT NULL;
-- appends:
-- {"id":1,"c1":0.7311469360199058,"c2":8,"c3":46,"c4":true,"c5":true,"c6":36}
-- {"id":2,"c1":0.26894263088050496,"c2":3,"c3":17,"c4":true,"c5":true,"c6":36}
-- {"id":3,"c1":0.730967787376657,"c2":0,"c3":46,"c4":true,"c5":true,"c6":36}
-- {"id":4,"c1":0.730519863614471,"c2":7,"c3":46,"c4":true,"c5":true,"c6":36}
-- {"id":6,"c1":0.7308781907032909,"c2":5,"c3":46,"c4":true,"c5":true,"c6":36}

-- case: digits_of_integers
SELECT id, BIN(t) AS c1, BIN(b) AS c2, HEX(t) AS c3, HEX(b) AS c4, CHR(i) AS c5, INET_NTOA(i) AS c6, INET_ATON(INET_NTOA(i)) AS c7, HASH_CODE(i) AS c8, HASH_CODE(b) AS c9, IS_DIGIT(i) AS c10, IS_DECIMAL(d) AS c11, IS_ALPHA(i) AS c12 FROM numbers;
-- appends:
-- {"id":1,"c1":"101","c2":"1000011000011100010001101000000000","c3":"5","c4":"218711A00","c5":"*","c6":"0.0.0.42","c7":42,"c8":42,"c9":410065410,"c10":true,"c11":true,"c12":false}
-- {"id":2,"c1":"1111111111111111111111111111111111111111111111111111111110000000","c2":"1000000000000000000000000000000000000000000000000000000000000000","c3":"FFFFFFFFFFFFFF80","c4":"8000000000000000","c5":"","c6":null,"c7":null,"c8":-2147483648,"c9":-2147483648,"c10":true,"c11":true,"c12":false}
-- {"id":3,"c1":"1111111","c2":"111111111111111111111111111111111111111111111111111111111111111","c3":"7F","c4":"7FFFFFFFFFFFFFFF","c5":"ÿ","c6":"127.255.255.255","c7":2147483647,"c8":2147483647,"c9":-2147483648,"c10":true,"c11":true,"c12":false}
-- {"id":4,"c1":"0","c2":"0","c3":"0","c4":"0","c5":"\u0000","c6":"0.0.0.0","c7":0,"c8":0,"c9":0,"c10":true,"c11":true,"c12":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":true,"c11":true,"c12":false}
-- {"id":6,"c1":"1111111111111111111111111111111111111111111111111111111111111001","c2":"1111111111111111111111111111111111111111111111111111101111100110","c3":"FFFFFFFFFFFFFFF9","c4":"FFFFFFFFFFFFFBE6","c5":"","c6":null,"c7":null,"c8":-155,"c9":1049,"c10":true,"c11":true,"c12":false}

-- case: common_types_of_numbers
SELECT id, CAST(COALESCE(t, b) AS STRING) AS c1, CAST(GREATEST(m, 1.5) AS STRING) AS c2, CAST(LEAST(d, t) AS STRING) AS c3, CAST(IF(n > 0, m, t) AS STRING) AS c4, CAST(IFNULL(m, 7) AS STRING) AS c5, CAST(CASE WHEN n > 1 THEN f ELSE m END AS STRING) AS c6, CAST(NULLIF(m, 0) AS STRING) AS c7, CAST(GREATEST(i, n, 1) AS STRING) AS c8 FROM numbers;
-- appends:
-- {"id":1,"c1":"5","c2":"123.456","c3":"2.675","c4":"123.456","c5":"123.456","c6":"1.25","c7":"123.456","c8":"42"}
-- {"id":2,"c1":"-128","c2":"1.500","c3":"-128.0","c4":"-128.000","c5":"-0.005","c6":"-0.005","c7":"-0.005","c8":"1"}
-- {"id":3,"c1":"127","c2":"99999.999","c3":"127.0","c4":"127.000","c5":"99999.999","c6":"99999.999","c7":"99999.999","c8":"2147483647"}
-- {"id":4,"c1":"0","c2":"1.500","c3":"0.0","c4":"0.000","c5":"0.000","c6":"0.0","c7":null,"c8":"5"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":"7.000","c6":null,"c7":null,"c8":null}
-- {"id":6,"c1":"-7","c2":"1.500","c3":"-1234.5","c4":"-45.500","c5":"-45.500","c6":"-45.5","c7":"-45.500","c8":"1"}

-- case: membership_across_types
SELECT id, t IN (5, 127.0) AS c1, m IN (123.456, 0, 7) AS c2, d IN (0, 2.675) AS c3, b NOT IN (0, 9000000000) AS c4, i IN (42, NULL) AS c5, n BETWEEN t AND m AS c6, n NOT BETWEEN SYMMETRIC 3 AND 0 AS c7, m IS DISTINCT FROM 0 AS c8, (t, n) IN ((5, 2), (0, 0)) AS c9 FROM numbers;
-- appends:
-- {"id":1,"c1":true,"c2":true,"c3":true,"c4":false,"c5":true,"c6":false,"c7":false,"c8":true,"c9":true}
-- {"id":2,"c1":false,"c2":false,"c3":false,"c4":true,"c5":null,"c6":true,"c7":true,"c8":true,"c9":false}
-- {"id":3,"c1":true,"c2":false,"c3":false,"c4":true,"c5":null,"c6":false,"c7":false,"c8":true,"c9":false}
-- {"id":4,"c1":false,"c2":true,"c3":true,"c4":false,"c5":null,"c6":false,"c7":true,"c8":false,"c9":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":true,"c9":null}
-- {"id":6,"c1":false,"c2":false,"c3":false,"c4":true,"c5":null,"c6":false,"c7":false,"c8":true,"c9":false}

-- case: logic_spares_what_would_fail
SELECT id, n = 0 OR 10 / n > 2 AS c1, n <> 0 AND 10 / n > 2 AS c2, IF(n = 0, 0, 10 / n) AS c3, n <> 0 AND t > 0 AND MOD(t, n) = 1 AS c4 FROM numbers;
-- appends:
-- {"id":1,"c1":true,"c2":true,"c3":5,"c4":true}
-- {"id":2,"c1":false,"c2":false,"c3":-10,"c4":false}
-- {"id":3,"c1":true,"c2":false,"c3":0,"c4":false}
-- {"id":4,"c1":false,"c2":false,"c3":2,"c4":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null}
-- {"id":6,"c1":true,"c2":true,"c3":10,"c4":false}

-- case: printf_of_numbers
SELECT id, PRINTF('%,d|%+d|%(d', b, i, i) AS c1, PRINTF('%x|%o|%08X', i, t, n) AS c2, PRINTF('%10.2f|%-9.1f|', CAST(m AS DOUBLE), CAST(n AS DOUBLE)) AS c3, PRINTF('%.3e', d) AS c4, PRINTF('%2$s %1$s 100%%', i, n > 0) AS c5, PRINTF('%d', d) AS c6, PRINTF('%s %s', i) AS c7, PRINTF('%b', n > 0) AS c8 FROM numbers;
-- appends:
-- {"id":1,"c1":"9,000,000,000|+42|42","c2":"2a|5|00000002","c3":"    123.46|2.0      |","c4":"2.675e+00","c5":"true 42 100%","c6":null,"c7":null,"c8":"true"}
-- {"id":2,"c1":"-9,223,372,036,854,775,808|-2147483648|(2147483648)","c2":"80000000|200|FFFFFFFF","c3":"     -0.01|-1.0     |","c4":"-1.000e-07","c5":"false -2147483648 100%","c6":null,"c7":null,"c8":"false"}
-- {"id":3,"c1":"9,223,372,036,854,775,807|+2147483647|2147483647","c2":"7fffffff|177|00000000","c3":" 100000.00|0.0      |","c4":"1.500e+300","c5":"false 2147483647 100%","c6":null,"c7":null,"c8":"false"}
-- {"id":4,"c1":"0|+0|0","c2":"0|0|00000005","c3":"      0.00|5.0      |","c4":"0.000e+00","c5":"true 0 100%","c6":null,"c7":null,"c8":"true"}
-- {"id":5,"c1":"null|null|null","c2":"null|null|    NULL","c3":"        nu|n        |","c4":"nul","c5":"null null 100%","c6":"null","c7":null,"c8":"false"}
-- {"id":6,"c1":"-1,050|-155|(155)","c2":"ffffff65|371|00000001","c3":"    -45.50|1.0      |","c4":"-1.235e+03","c5":"true -155 100%","c6":null,"c7":null,"c8":"true"}

-- case: substrings_by_columns
SELECT id, SUBSTRING(s FROM n) AS c1, SUBSTRING(s FROM 3 FOR n) AS c2, SUBSTR(s, n, n) AS c3, SUBSTR(s, -n) AS c4, LEFT(s, n) AS c5, RIGHT(s, n) AS c6, SUBSTRING(s, 100) AS c7 FROM words;
-- appends:
-- {"id":1,"c1":" quick brown fox","c2":"e qu","c3":" qui","c4":" fox","c5":"The ","c6":" fox","c7":""}
-- {"id":2,"c1":"","c2":"","c3":"","c4":"","c5":"","c6":"","c7":""}
-- {"id":3,"c1":"andú über 中文","c2":"nd","c3":"an","c4":"中文","c5":"ña","c6":"中文","c7":""}
-- {"id":4,"c1":", ","c2":null,"c3":null,"c4":"a,b,,c, ","c5":"","c6":"","c7":""}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":"aaa.AAA\\b_%","c2":"a","c3":"a","c4":"%","c5":"a","c6":"%","c7":""}
-- {"id":7,"c1":"","c2":"ne one\nline two\n","c3":"","c4":"","c5":"line one\nline two\n","c6":"line one\nline two\n","c7":""}

-- case: searching_by_columns
SELECT id, POSITION(p IN s) AS c1, LOCATE(p, s, n) AS c2, LOCATE(p, s, 2) AS c3, INSTR(s, p) AS c4, POSITION('o' IN s FROM 14) AS c5, STARTSWITH(s, p) AS c6, ENDSWITH(s, p) AS c7 FROM words;
-- appends:
-- {"id":1,"c1":5,"c2":5,"c3":5,"c4":5,"c5":18,"c6":false,"c7":false}
-- {"id":2,"c1":1,"c2":1,"c3":1,"c4":1,"c5":0,"c6":true,"c7":true}
-- {"id":3,"c1":5,"c2":5,"c3":5,"c4":5,"c5":0,"c6":false,"c7":false}
-- {"id":4,"c1":3,"c2":3,"c3":3,"c4":3,"c5":0,"c6":false,"c7":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":1,"c2":1,"c3":2,"c4":1,"c5":0,"c6":true,"c7":false}
-- {"id":7,"c1":1,"c2":0,"c3":10,"c4":1,"c5":17,"c6":true,"c7":false}

-- case: instr_with_start_and_occurrence
SELECT id, INSTR(s, p, 2) AS c1, INSTR(s, p, 1, 2) AS c2, INSTR(s, p, -1) AS c3, INSTR(s, p, -1, 2) AS c4, INSTR(s, 'o', -3, 1) AS c5, INSTR(s, p, 0) AS c6 FROM words WHERE id <> 2;
-- appends:
-- {"id":1,"c1":5,"c2":0,"c3":5,"c4":0,"c5":13,"c6":0}
-- {"id":3,"c1":5,"c2":0,"c3":5,"c4":0,"c5":0,"c6":0}
-- {"id":4,"c1":3,"c2":5,"c3":8,"c4":6,"c5":0,"c6":0}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null}
-- {"id":6,"c1":2,"c2":2,"c3":2,"c4":1,"c5":0,"c6":0}
-- {"id":7,"c1":10,"c2":10,"c3":10,"c4":1,"c5":6,"c6":0}

-- case: trimming_by_columns
SELECT id, TRIM(BOTH p FROM s) AS c1, TRIM(LEADING FROM s) AS c2, TRIM(TRAILING ' ,' FROM s) AS c3, TRIM('a' FROM s) AS c4, LTRIM(s, p) AS c5, RTRIM(s, p) AS c6, BTRIM(s, ' ,a') AS c7 FROM words;
-- appends:
-- {"id":1,"c1":"The quick brown fox","c2":"The quick brown fox","c3":"The quick brown fox","c4":"The quick brown fox","c5":"The quick brown fox","c6":"The quick brown fox","c7":"The quick brown fox"}
-- {"id":2,"c1":"","c2":"","c3":"","c4":"","c5":"","c6":"","c7":""}
-- {"id":3,"c1":"ñandú über 中文","c2":"ñandú über 中文","c3":"ñandú über 中文","c4":"ñandú über 中文","c5":"ñandú über 中文","c6":"ñandú über 中文","c7":"ñandú über 中文"}
-- {"id":4,"c1":" a,b,,c, ","c2":"a,b,,c, ","c3":" a,b,,c","c4":" a,b,,c, ","c5":" a,b,,c, ","c6":" a,b,,c, ","c7":"b,,c"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":".AAA\\b_%","c2":"aaa.AAA\\b_%","c3":"aaa.AAA\\b_%","c4":".AAA\\b_%","c5":".AAA\\b_%","c6":"aaa.AAA\\b_%","c7":".AAA\\b_%"}
-- {"id":7,"c1":" one\nline two\n","c2":"line one\nline two\n","c3":"line one\nline two\n","c4":"line one\nline two\n","c5":" one\nline two\n","c6":"line one\nline two\n","c7":"line one\nline two\n"}

-- case: padding_and_repeating
SELECT id, LPAD(p, 7, s) AS c1, RPAD(p, n, 'é-') AS c2, LPAD(s, 0, 'x') AS c3, RPAD(s, 3, p) AS c4, REPEAT(p, n - 1) AS c5, REVERSE(s) AS c6, INITCAP(s) AS c7, UPPER(s) AS c8, LOWER(s) AS c9 FROM words;
-- appends:
-- {"id":1,"c1":"Thquick","c2":"quic","c3":"","c4":"The","c5":"quickquickquick","c6":"xof nworb kciuq ehT","c7":"The Quick Brown Fox","c8":"THE QUICK BROWN FOX","c9":"the quick brown fox"}
-- {"id":2,"c1":null,"c2":"","c3":"","c4":null,"c5":"","c6":"","c7":"","c8":"","c9":""}
-- {"id":3,"c1":"ñandú ú","c2":"úé","c3":"","c4":"ñan","c5":"ú","c6":"文中 rebü údnañ","c7":"ñAndú üBer 中文","c8":"ÑANDÚ ÜBER 中文","c9":"ñandú über 中文"}
-- {"id":4,"c1":" a,b,,,","c2":null,"c3":"","c4":" a,","c5":"","c6":" ,c,,b,a ","c7":" A,B,,C, ","c8":" A,B,,C, ","c9":" a,b,,c, "}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":"aaa.Aaa","c2":"a","c3":"","c4":"aaa","c5":"","c6":"%_b\\AAA.aaa","c7":"Aaa.Aaa\\B_%","c8":"AAA.AAA\\B_%","c9":"aaa.aaa\\b_%"}
-- {"id":7,"c1":"linline","c2":"lineé-é-é-é-é-é-é-é-é-é-é-é-é-","c3":"","c4":"lin","c5":"linelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelinelineline","c6":"\nowt enil\neno enil","c7":"Line One\nLine Two\n","c8":"LINE ONE\nLINE TWO\n","c9":"line one\nline two\n"}

-- case: replacing_and_overlaying
SELECT id, REPLACE(s, p, '<>') AS c1, REPLACE(s, ' ', p) AS c2, OVERLAY(s PLACING p FROM n) AS c3, OVERLAY(s PLACING '#' FROM 2 FOR n) AS c4, OVERLAY(s PLACING 'END' FROM 9) AS c5, TRANSLATE(s, p, 'XY') AS c6, TRANSLATE(s, 'aa,', '12') AS c7, TRANSLATE('abc', p, p) AS c8 FROM words;
-- appends:
-- {"id":1,"c1":"The <> brown fox","c2":"Thequickquickquickbrownquickfox","c3":"Thequickk brown fox","c4":"T#uick brown fox","c5":"The quicENDrown fox","c6":"The XY brown fox","c7":"The quick brown fox","c8":"abc"}
-- {"id":2,"c1":"<>","c2":"","c3":"","c4":"","c5":"","c6":"","c7":"","c8":"abc"}
-- {"id":3,"c1":"ñand<> über 中文","c2":"ñandúúüberú中文","c3":"ñúndú über 中文","c4":"ñ#dú über 中文","c5":"ñandú übEND中文","c6":"ñandX über 中文","c7":"ñ1ndú über 中文","c8":"abc"}
-- {"id":4,"c1":" a<>b<><>c<> ","c2":",a,b,,c,,","c3":" a,b,,c, ","c4":" #","c5":" a,b,,c,END","c6":" aXbXXcX ","c7":" 1bc ","c8":"abc"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":"abc"}
-- {"id":6,"c1":"<>a.AAA\\b_%","c2":"aaa.AAA\\b_%","c3":"aaa.AAA\\b_%","c4":"a#a.AAA\\b_%","c5":"aaa.AAA\\END","c6":"XXX.AAA\\b_%","c7":"111.AAA\\b_%","c8":"abc"}
-- {"id":7,"c1":"<> one\n<> two\n","c2":"linelineone\nlinelinetwo\n","c3":"line one\nline two\n","c4":"l#","c5":"line oneENDne two\n","c6":"XY o\nXY two\n","c7":"line one\nline two\n","c8":"abc"}

-- case: splitting_by_columns
SELECT id, SPLIT(s, p) AS c1, SPLIT(s, ', ') AS c2, SPLIT_INDEX(s, p, 1) AS c3, SPLIT_INDEX(s, ' ', n) AS c4, SPLIT_INDEX(s, 44, 3) AS c5, SPLIT_INDEX(s, ',', 4) AS c6, CARDINALITY(SPLIT(s, '')) AS c7 FROM words;
-- appends:
-- {"id":1,"c1":["The "," brown fox"],"c2":["The quick brown fox"],"c3":" brown fox","c4":null,"c5":null,"c6":null,"c7":19}
-- {"id":2,"c1":[],"c2":[],"c3":null,"c4":null,"c5":null,"c6":null,"c7":0}
-- {"id":3,"c1":["ñand"," über 中文"],"c2":["ñandú über 中文"],"c3":" über 中文","c4":"中文","c5":null,"c6":null,"c7":13}
-- {"id":4,"c1":[" a","b","","c"," "],"c2":[" a,b,,c",""],"c3":"b","c4":null,"c5":"c","c6":" ","c7":9}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":["","a.AAA\\b_%"],"c2":["aaa.AAA\\b_%"],"c3":"a.AAA\\b_%","c4":null,"c5":null,"c6":null,"c7":11}
-- {"id":7,"c1":[""," one\n"," two\n"],"c2":["line one\nline two\n"],"c3":" one\n","c4":null,"c5":null,"c6":null,"c7":18}

-- case: str_to_map_takes_regular_expressions
SELECT id, STR_TO_MAP(s) AS c1, STR_TO_MAP(s, '\s+', 'i') AS c2, STR_TO_MAP('a=1,a=2,b=,=3,c=4=5' || p) AS c3 FROM words;
-- appends:
-- {"id":1,"c1":{"The quick brown fox":null},"c2":{"The":null,"qu":"ck","brown":null,"fox":null},"c3":{"":"3","a":"2","b":"","c":"4=5quick"}}
-- {"id":2,"c1":{},"c2":{},"c3":{"":"3","a":"2","b":"","c":"4=5"}}
-- {"id":3,"c1":{"ñandú über 中文":null},"c2":{"ñandú":null,"über":null,"中文":null},"c3":{"":"3","a":"2","b":"","c":"4=5ú"}}
-- {"id":4,"c1":{"":null," ":null," a":null,"b":null,"c":null},"c2":{"":null,"a,b,,c,":null},"c3":{"":"3","a":"2","b":"","c":"4=5"}}
-- {"id":5,"c1":null,"c2":null,"c3":null}
-- {"id":6,"c1":{"aaa.AAA\\b_%":null},"c2":{"aaa.AAA\\b_%":null},"c3":{"":"3","a":"2","b":"","c":"4=5aa"}}
-- {"id":7,"c1":{"line one\nline two\n":null},"c2":{"l":"ne","two":null,"one":null},"c3":{"":"3","a":"2","b":"","c":"4=5line"}}

-- case: like_has_no_default_escape
SELECT id, s LIKE '%\b%' AS c1, s LIKE '%\_%' AS c2, s LIKE '%!_!%' ESCAPE '!' AS c3, s LIKE '_and_ %' AS c4, s LIKE 'line%two%' AS c5, s LIKE '%' || p || '%' AS c6, s LIKE '' AS c7, s LIKE '%o%o%' AS c8, s NOT LIKE p AS c9 FROM words;
-- appends:
-- {"id":1,"c1":false,"c2":false,"c3":false,"c4":false,"c5":false,"c6":true,"c7":false,"c8":true,"c9":true}
-- {"id":2,"c1":false,"c2":false,"c3":false,"c4":false,"c5":false,"c6":true,"c7":true,"c8":false,"c9":false}
-- {"id":3,"c1":false,"c2":false,"c3":false,"c4":true,"c5":false,"c6":true,"c7":false,"c8":false,"c9":true}
-- {"id":4,"c1":false,"c2":false,"c3":false,"c4":false,"c5":false,"c6":true,"c7":false,"c8":false,"c9":true}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":true,"c2":true,"c3":true,"c4":false,"c5":false,"c6":true,"c7":false,"c8":false,"c9":true}
-- {"id":7,"c1":false,"c2":false,"c3":false,"c4":false,"c5":true,"c6":true,"c7":false,"c8":true,"c9":true}

-- case: similar_to_operators
SELECT id, s SIMILAR TO '(The|A) %' AS c1, s SIMILAR TO 'a{3}%' AS c2, s SIMILAR TO '[[:ALPHA:] ]+' AS c3, s SIMILAR TO '%#_#%' ESCAPE '#' AS c4, s SIMILAR TO '[^a-z]%' AS c5, s SIMILAR TO 'a*' AS c6, p SIMILAR TO 'l?i_e' AS c7 FROM words;
-- appends:
-- {"id":1,"c1":true,"c2":false,"c3":true,"c4":false,"c5":true,"c6":false,"c7":false}
-- {"id":2,"c1":false,"c2":false,"c3":false,"c4":false,"c5":false,"c6":true,"c7":false}
-- {"id":3,"c1":false,"c2":false,"c3":false,"c4":false,"c5":true,"c6":false,"c7":false}
-- {"id":4,"c1":false,"c2":false,"c3":false,"c4":false,"c5":true,"c6":false,"c7":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":false,"c2":true,"c3":false,"c4":true,"c5":false,"c6":false,"c7":false}
-- {"id":7,"c1":false,"c2":false,"c3":false,"c4":false,"c5":false,"c6":false,"c7":true}

-- case: regular_expressions_are_javas
SELECT id, REGEXP_REPLACE(s, 'a*', '-') AS c1, REGEXP_REPLACE(s, '\s+$', '') AS c2, REGEXP_EXTRACT(s, '(\w+)$', 1) AS c3, REGEXP_EXTRACT(s, '(?m)^line (t.*)$', 1) AS c4, REGEXP_REPLACE(s, '\b', '|') AS c5, REGEXP(s, '\Q.AAA\\E') AS c6, REGEXP_REPLACE(s, '[^\p{L}\d]', '') AS c7, REGEXP_EXTRACT(s, '(?<w>a++)\.', 1) AS c8, REGEXP_REPLACE(s, '[\W&&[^,]]', '_') AS c9, REGEXP_EXTRACT(s, '\p{IsHan}+') AS c10 FROM words;
-- appends:
-- {"id":1,"c1":"-T-h-e- -q-u-i-c-k- -b-r-o-w-n- -f-o-x-","c2":"The quick brown fox","c3":"fox","c4":null,"c5":"|The| |quick| |brown| |fox|","c6":false,"c7":"Thequickbrownfox","c8":null,"c9":"The_quick_brown_fox","c10":null}
-- {"id":2,"c1":"-","c2":"","c3":null,"c4":null,"c5":"","c6":false,"c7":"","c8":null,"c9":"","c10":null}
-- {"id":3,"c1":"-ñ--n-d-ú- -ü-b-e-r- -中-文-","c2":"ñandú über 中文","c3":null,"c4":null,"c5":"|ñandú| |über| |中文|","c6":false,"c7":"ñandúüber中文","c8":null,"c9":"_and___ber___","c10":"中文"}
-- {"id":4,"c1":"- --,-b-,-,-c-,- -","c2":" a,b,,c,","c3":null,"c4":null,"c5":" |a|,|b|,,|c|, ","c6":false,"c7":"abc","c8":null,"c9":"_a,b,,c,_","c10":null}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}
-- {"id":6,"c1":"--.-A-A-A-\\-b-_-%-","c2":"aaa.AAA\\b_%","c3":null,"c4":null,"c5":"|aaa|.|AAA|\\|b_|%","c6":true,"c7":"aaaAAAb","c8":"aaa","c9":"aaa_AAA_b__","c10":null}
-- {"id":7,"c1":"-l-i-n-e- -o-n-e-\n-l-i-n-e- -t-w-o-\n-","c2":"line one\nline two","c3":"two","c4":"two","c5":"|line| |one|\n|line| |two|\n","c6":false,"c7":"lineonelinetwo","c8":null,"c9":"line_one_line_two_","c10":null}

-- case: regular_expressions_from_columns
SELECT id, REGEXP(s, p) AS c1, REGEXP_COUNT(s, p) AS c2, REGEXP_INSTR(s, p) AS c3, REGEXP_SUBSTR(s, p || '.') AS c4, REGEXP_EXTRACT(s, '(' || p || ')(.)', n) AS c5, REGEXP_EXTRACT_ALL(s, p || '(x)?') AS c6, REGEXP_EXTRACT_ALL(s, p, 0) AS c7, REGEXP_REPLACE(s, p || '(', '') AS c8, REGEXP_COUNT(s, p || '[') AS c9, REGEXP_EXTRACT_ALL(s, p, 3) AS c10 FROM words;
-- appends:
-- {"id":1,"c1":true,"c2":1,"c3":5,"c4":"quick ","c5":null,"c6":[null],"c7":["quick"],"c8":null,"c9":null,"c10":null}
-- {"id":2,"c1":false,"c2":1,"c3":1,"c4":null,"c5":null,"c6":[null],"c7":[""],"c8":null,"c9":null,"c10":null}
-- {"id":3,"c1":true,"c2":1,"c3":5,"c4":"ú ","c5":" ","c6":[null],"c7":["ú"],"c8":null,"c9":null,"c10":null}
-- {"id":4,"c1":true,"c2":4,"c3":3,"c4":",b","c5":null,"c6":[null,null,null,null],"c7":[",",",",",",","],"c8":null,"c9":null,"c10":null}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}
-- {"id":6,"c1":true,"c2":1,"c3":1,"c4":"aaa","c5":"aa","c6":[null],"c7":["aa"],"c8":null,"c9":null,"c10":null}
-- {"id":7,"c1":true,"c2":2,"c3":1,"c4":"line ","c5":null,"c6":[null,null],"c7":["line","line"],"c8":null,"c9":null,"c10":null}

-- case: character_sets
SELECT id, ENCODE(p, 'UTF-16') AS c1, ENCODE(s, 'US-ASCII') AS c2, ENCODE(s, 'iso-8859-1') AS c3, ENCODE(p, 'UTF-16LE') AS c4, DECODE(ENCODE(s, 'UTF-16'), 'UTF-16') AS c5, DECODE(ENCODE(p, 'UTF-8'), 'ISO-8859-1') AS c6, DECODE(ENCODE(p, 'UTF-8'), 'US-ASCII') AS c7, ASCII(s) AS c8, HASH_CODE(s) AS c9 FROM words;
-- appends:
-- {"id":1,"c1":"/v8AcQB1AGkAYwBr","c2":"VGhlIHF1aWNrIGJyb3duIGZveA==","c3":"VGhlIHF1aWNrIGJyb3duIGZveA==","c4":"cQB1AGkAYwBrAA==","c5":"The quick brown fox","c6":"quick","c7":"quick","c8":84,"c9":1739336029}
-- {"id":2,"c1":"","c2":"","c3":"","c4":"","c5":"","c6":"","c7":"","c8":0,"c9":0}
-- {"id":3,"c1":"/v8A+g==","c2":"P2FuZD8gP2JlciA/Pw==","c3":"8WFuZPog/GJlciA/Pw==","c4":"+gA=","c5":"ñandú über 中文","c6":"Ãº","c7":"��","c8":-61,"c9":1631746171}
-- {"id":4,"c1":"/v8ALA==","c2":"IGEsYiwsYywg","c3":"IGEsYiwsYywg","c4":"LAA=","c5":" a,b,,c, ","c6":",","c7":",","c8":32,"c9":1506901952}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":"/v8AYQBh","c2":"YWFhLkFBQVxiXyU=","c3":"YWFhLkFBQVxiXyU=","c4":"YQBhAA==","c5":"aaa.AAA\\b_%","c6":"aa","c7":"aa","c8":97,"c9":1275131744}
-- {"id":7,"c1":"/v8AbABpAG4AZQ==","c2":"bGluZSBvbmUKbGluZSB0d28K","c3":"bGluZSBvbmUKbGluZSB0d28K","c4":"bABpAG4AZQA=","c5":"line one\nline two\n","c6":"line","c7":"line","c8":108,"c9":854022874}

-- case: bytes_and_hashes
SELECT id, TO_BASE64(p) AS c1, FROM_BASE64(REPLACE(TO_BASE64(p), '=', '')) AS c2, HEX(p) AS c3, UNHEX(p) AS c4, SHA224(p) AS c5, SHA2(p, 256) AS c6, STARTSWITH(CAST(s AS BYTES), x'54') AS c7, CAST(p AS VARBINARY(1)) AS c8, CAST(p AS BYTES) = x'6161' AS c9, URL_ENCODE(s) AS c10, URL_DECODE(p || '+%C3%A9%21') AS c11 FROM words;
-- appends:
-- {"id":1,"c1":"cXVpY2s=","c2":"quick","c3":"717569636B","c4":null,"c5":"da7a2fc45eac5180abbea15ddce90806aa205311ae248b88e138a005","c6":"22c72aa82ce77c82e2ca65a711c79eaa4b51c57f85f91489ceeacc7b385943ba","c7":true,"c8":"cQ==","c9":false,"c10":"The+quick+brown+fox","c11":"quick é!"}
-- {"id":2,"c1":"","c2":"","c3":"","c4":"","c5":"d14a028c2a3a2bc9476102bb288234c415a2b01f828ea62ac5b3e42f","c6":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855","c7":false,"c8":"","c9":false,"c10":"","c11":" é!"}
-- {"id":3,"c1":"w7o=","c2":"ú","c3":"C3BA","c4":null,"c5":"7f311100a522dd22103977c569803bfe48a297ea69809ceaf58ca67e","c6":"23d921dba8e8408dc18df51c787a0be8a60339bb1a4b22e8dfee32971b5f05e1","c7":false,"c8":"ww==","c9":false,"c10":"%C3%B1and%C3%BA+%C3%BCber+%E4%B8%AD%E6%96%87","c11":"ú é!"}
-- {"id":4,"c1":"LA==","c2":",","c3":"2C","c4":null,"c5":"73e77d45274fa2d5ede2da6bb586bb92ac040ce685f2ecb392ee7da9","c6":"d03502c43d74a30b936740a9517dc4ea2b2ad7168caa0a774cefe793ce0b33e7","c7":false,"c8":"LA==","c9":false,"c10":"+a%2Cb%2C%2Cc%2C+","c11":", é!"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null}
-- {"id":6,"c1":"YWE=","c2":"aa","c3":"6161","c4":"qg==","c5":"2ef29e646f6de95de993a59eb1a94cbf52986892949a0abc015a01f7","c6":"961b6dd3ede3cb8ecbaacbd68de040cd78eb2ed5889130cceb4c49268ea4d506","c7":false,"c8":"YQ==","c9":true,"c10":"aaa.AAA%5Cb_%25","c11":"aa é!"}
-- {"id":7,"c1":"bGluZQ==","c2":"line","c3":"6C696E65","c4":null,"c5":"b0c2808dfcba277a04c97d02cb63ff990d19fdc90f2d2f364225cdfd","c6":"38a9c1e721584da284b90ceea4ed7eb8db15ac4ea86c2c75ec925d5f8799fcf0","c7":false,"c8":"bA==","c9":false,"c10":"line+one%0Aline+two%0A","c11":"line é!"}

-- case: joining_and_choosing_strings
SELECT id, CONCAT_WS(p, s, NULLIF(s, s), p) AS c1, CONCAT_WS('-', p) AS c2, ELT(n, s, p) AS c3, PRINTF('[%5s][%-6.2s][%S]', p, s, p) AS c4, COALESCE(NULLIF(p, ''), UPPER(s), '?') AS c5, GREATEST(s, p) AS c6, CAST(p AS CHAR(3)) || '|' AS c7, IS_ALPHA(p) AS c8, IS_DECIMAL(CAST(n AS STRING) || '.') AS c9 FROM words;
-- appends:
-- {"id":1,"c1":"The quick brown foxquickquick","c2":"quick","c3":null,"c4":"[quick][Th    ][QUICK]","c5":"quick","c6":"quick","c7":"qui|","c8":true,"c9":true}
-- {"id":2,"c1":"","c2":"","c3":null,"c4":"[     ][      ][]","c5":"","c6":"","c7":"   |","c8":false,"c9":true}
-- {"id":3,"c1":"ñandú über 中文úú","c2":"ú","c3":"ú","c4":"[    ú][ña    ][Ú]","c5":"ú","c6":"ú","c7":"ú  |","c8":true,"c9":true}
-- {"id":4,"c1":" a,b,,c, ,,","c2":",","c3":null,"c4":"[    ,][ a    ][,]","c5":",","c6":",","c7":",  |","c8":false,"c9":true}
-- {"id":5,"c1":null,"c2":"","c3":null,"c4":"[ null][nu    ][NULL]","c5":"?","c6":null,"c7":null,"c8":false,"c9":false}
-- {"id":6,"c1":"aaa.AAA\\b_%aaaa","c2":"aa","c3":"aaa.AAA\\b_%","c4":"[   aa][aa    ][AA]","c5":"aa","c6":"aaa.AAA\\b_%","c7":"aa |","c8":true,"c9":true}
-- {"id":7,"c1":"line one\nline two\nlineline","c2":"line","c3":null,"c4":"[ line][li    ][LINE]","c5":"line","c6":"line one\nline two\n","c7":"lin|","c8":true,"c9":true}

-- case: url_parts_at_the_edges
SELECT id, PARSE_URL('ftp://u:pw@[::1]:21/a/../b?x=' || p || '#', 'HOST') AS c1, PARSE_URL('HTTP://Host.Example?k=1&kk=' || p, 'QUERY', 'kk') AS c2, PARSE_URL('HTTP://Host.Example?k=' || p, 'FILE') AS c3, PARSE_URL('HTTP://Host.Example/' || p, 'PROTOCOL') AS c4, PARSE_URL('http://h/' || p || '#', 'REF') AS c5, PARSE_URL('http://h:' || p, 'HOST') AS c6, PARSE_URL('s3://bucket/' || p, 'PATH') AS c7, PARSE_URL('file:///tmp/' || p, 'AUTHORITY') AS c8, PARSE_URL('http://h/' || p, 'host') AS c9 FROM words;
-- appends:
-- {"id":1,"c1":"[::1]","c2":"quick","c3":"?k=quick","c4":"http","c5":"","c6":null,"c7":null,"c8":"","c9":null}
-- {"id":2,"c1":"[::1]","c2":"","c3":"?k=","c4":"http","c5":"","c6":"h","c7":null,"c8":"","c9":null}
-- {"id":3,"c1":"[::1]","c2":"ú","c3":"?k=ú","c4":"http","c5":"","c6":null,"c7":null,"c8":"","c9":null}
-- {"id":4,"c1":"[::1]","c2":",","c3":"?k=,","c4":"http","c5":"","c6":null,"c7":null,"c8":"","c9":null}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":"[::1]","c2":"aa","c3":"?k=aa","c4":"http","c5":"","c6":null,"c7":null,"c8":"","c9":null}
-- {"id":7,"c1":"[::1]","c2":"line","c3":"?k=line","c4":"http","c5":"","c6":null,"c7":null,"c8":"","c9":null}

-- case: fields_before_1970_and_of_fine_timestamps
SELECT id, YEAR(d) AS c1, WEEK(ts) AS c2, DAYOFWEEK(d) AS c3, DAYOFYEAR(d) AS c4, EXTRACT(ISOYEAR FROM d) AS c5, EXTRACT(MILLENNIUM FROM d) AS c6, EXTRACT(CENTURY FROM ts) AS c7, HOUR(t) AS c8, EXTRACT(EPOCH FROM d) AS c9, EXTRACT(HOUR FROM CAST(d AS TIMESTAMP(6))) AS c10 FROM times;
-- appends:
-- {"id":1,"c1":2023,"c2":10,"c3":6,"c4":90,"c5":2023,"c6":3,"c7":21,"c8":23,"c9":1680220800,"c10":0}
-- {"id":2,"c1":1969,"c2":1,"c3":1,"c4":362,"c5":1969,"c6":2,"c7":20,"c8":0,"c9":-345600,"c10":0}
-- {"id":3,"c1":2000,"c2":9,"c3":3,"c4":60,"c5":2000,"c6":2,"c7":20,"c8":12,"c9":951782400,"c10":0}
-- {"id":4,"c1":2027,"c2":52,"c3":6,"c4":1,"c5":2026,"c6":3,"c7":21,"c8":6,"c9":1798761600,"c10":0}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}

-- case: fractions_of_a_second
SELECT id, EXTRACT(MILLISECOND FROM fine) AS c1, EXTRACT(MICROSECOND FROM fine) AS c2, EXTRACT(NANOSECOND FROM fine) AS c3, SECOND(fine) AS c4, FLOOR(fine TO SECOND) AS c5, FLOOR(fine TO MILLISECOND) AS c6, CAST(fine AS TIMESTAMP(4)) AS c7, fine > ts AS c8, fine + INTERVAL '1' SECOND AS c9, fine - INTERVAL '1' MONTH AS c10, CAST(CAST(ts AS TIME(2)) AS STRING) AS c11, CAST(CAST(CAST(ts AS TIME) AS TIME(3)) AS STRING) AS c12 FROM times WHERE id <> 2;
-- appends:
-- {"id":1,"c1":999,"c2":999999,"c3":999999000,"c4":59,"c5":"2023-03-12 09:59:59","c6":"2023-03-12 09:59:59.999","c7":"2023-03-12 09:59:59.9999","c8":true,"c9":"2023-03-12 10:00:00.999999","c10":"2023-02-12 09:59:59.999999","c11":"09:59:59.99","c12":"09:59:59.0"}
-- {"id":3,"c1":0,"c2":0,"c3":0,"c4":0,"c5":"2000-02-29 00:00:00","c6":"2000-02-29 00:00:00","c7":"2000-02-29 00:00:00","c8":false,"c9":"2000-02-29 00:00:01","c10":"2000-01-29 00:00:00","c11":"00:00:00.0","c12":"00:00:00.0"}
-- {"id":4,"c1":0,"c2":123,"c3":123000,"c4":0,"c5":"2026-12-27 12:00:00","c6":"2026-12-27 12:00:00","c7":"2026-12-27 12:00:00.0001","c8":false,"c9":"2026-12-27 12:00:01.000123","c10":"2026-11-27 12:00:00.000123","c11":"12:00:00.01","c12":"12:00:00.0"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null,"c12":null}

-- case: rounding_to_long_units
SELECT id, FLOOR(ts TO WEEK) AS c1, FLOOR(d TO QUARTER) AS c2, CEIL(d TO QUARTER) AS c3, CEIL(d TO WEEK) AS c4, FLOOR(d TO DECADE) AS c5, CEIL(ts TO YEAR) AS c6, FLOOR(d TO CENTURY) AS c7, FLOOR(t TO MINUTE) AS c8, CEIL(ts TO HOUR) AS c9 FROM times WHERE id <> 2;
-- appends:
-- {"id":1,"c1":"2023-03-12 00:00:00","c2":"2023-01-01","c3":"2023-04-01","c4":"2023-04-02","c5":"2020-01-01","c6":"2024-01-01 00:00:00","c7":"2001-01-01","c8":"23:59:00","c9":"2023-03-12 10:00:00"}
-- {"id":3,"c1":"2000-02-27 00:00:00","c2":"2000-01-01","c3":"2000-04-01","c4":"2000-03-05","c5":"2000-01-01","c6":"2001-01-01 00:00:00","c7":"1901-01-01","c8":"12:00:00","c9":"2000-02-29 00:00:00"}
-- {"id":4,"c1":"2026-12-27 00:00:00","c2":"2027-01-01","c3":"2027-01-01","c4":"2027-01-03","c5":"2020-01-01","c6":"2027-01-01 00:00:00","c7":"2001-01-01","c8":"06:07:00","c9":"2026-12-27 13:00:00"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}

-- case: intervals_are_values
SELECT id, CAST(n * INTERVAL '90' MINUTE AS STRING) AS c1, CAST(INTERVAL '1' YEAR * n AS STRING) AS c2, CAST(INTERVAL '6' HOUR + n * INTERVAL '1' SECOND AS STRING) AS c3, CAST(-(n * INTERVAL '5' MONTH) AS STRING) AS c4, CAST(INTERVAL '1:30' HOUR TO MINUTE * n AS STRING) AS c5, CAST(INTERVAL '-2 03' DAY TO HOUR * n AS STRING) AS c6, EXTRACT(HOUR FROM n * INTERVAL '100' MINUTE(3)) AS c7, EXTRACT(MONTH FROM n * INTERVAL '5' MONTH) AS c8, EXTRACT(DAY FROM n * INTERVAL '20' HOUR) AS c9, n * INTERVAL '1' HOUR > INTERVAL '1' DAY AS c10 FROM times;
-- appends:
-- {"id":1,"c1":"+0 01:30:00.000","c2":"+1-00","c3":"+0 06:00:01.000","c4":"-0-05","c5":"+0 01:30:00.000","c6":"-2 03:00:00.000","c7":1,"c8":5,"c9":0,"c10":false}
-- {"id":2,"c1":"-0 19:30:00.000","c2":"-13-00","c3":"+0 05:59:47.000","c4":"+5-05","c5":"-0 19:30:00.000","c6":"+27 15:00:00.000","c7":-21,"c8":-5,"c9":-10,"c10":false}
-- {"id":3,"c1":"+3 00:00:00.000","c2":"+48-00","c3":"+0 06:00:48.000","c4":"-20-00","c5":"+3 00:00:00.000","c6":"-102 00:00:00.000","c7":8,"c8":0,"c9":40,"c10":true}
-- {"id":4,"c1":"+0 00:00:00.000","c2":"+0-00","c3":"+0 06:00:00.000","c4":"+0-00","c5":"+0 00:00:00.000","c6":"+0 00:00:00.000","c7":0,"c8":0,"c9":0,"c10":false}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}

-- case: moving_points_in_time
SELECT id, d + n * INTERVAL '1' MONTH AS c1, INTERVAL '2' DAY + d AS c2, t - INTERVAL '90' MINUTE AS c3, ts - n * INTERVAL '1' DAY AS c4, TIMESTAMPADD(QUARTER, n, d) AS c5, TIMESTAMPADD(MINUTE, n, d) AS c6, TIMESTAMPADD(MINUTE, n, t) AS c7, TIMESTAMPADD(WEEK, n, ts) AS c8, TIMESTAMPADD(YEAR, n, fine) AS c9 FROM times;
-- appends:
-- {"id":1,"c1":"2023-04-30","c2":"2023-04-02","c3":"22:29:59","c4":"2023-03-11 09:59:59.999","c5":"2023-06-30","c6":"2023-03-31 00:01:00","c7":"00:00:59","c8":"2023-03-19 09:59:59.999","c9":"2024-03-12 09:59:59.999999"}
-- {"id":2,"c1":"1968-11-28","c2":"1969-12-30","c3":"22:30:00","c4":"1970-01-13 23:59:58.5","c5":"1966-09-28","c6":"1969-12-27 23:47:00","c7":"23:47:00","c8":"1969-10-01 23:59:58.5","c9":"1956-12-31 23:59:58.500001"}
-- {"id":3,"c1":"2004-02-29","c2":"2000-03-02","c3":"10:30:01","c4":"2000-01-12 00:00:00","c5":"2012-02-29","c6":"2000-02-29 00:48:00","c7":"12:48:01","c8":"2001-01-30 00:00:00","c9":"2048-02-29 00:00:00"}
-- {"id":4,"c1":"2027-01-01","c2":"2027-01-03","c3":"04:37:08","c4":"2026-12-27 12:00:00.01","c5":"2027-01-01","c6":"2027-01-01 00:00:00","c7":"06:07:08","c8":"2026-12-27 12:00:00.01","c9":"2026-12-27 12:00:00.000123"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}

-- case: distances_between_points_in_time
SELECT id, TIMESTAMPDIFF(MONTH, d, DATE '2023-04-30') AS c1, TIMESTAMPDIFF(QUARTER, ts, TIMESTAMP '2024-02-29 00:00:00') AS c2, TIMESTAMPDIFF(YEAR, d, DATE '2001-02-28') AS c3, TIMESTAMPDIFF(DAY, d, ts) AS c4, TIMESTAMPDIFF(HOUR, ts, d) AS c5, TIMESTAMPDIFF(WEEK, ts, TIMESTAMP '2024-01-01 00:00:00') AS c6, TIMESTAMPDIFF(SECOND, TIMESTAMP '1900-01-01 00:00:00', ts) AS c7, TIMESTAMPDIFF(MINUTE, t, TIME '12:00:00') AS c8, (d, d + INTERVAL '1' DAY) OVERLAPS (DATE '2023-04-01', DATE '2000-02-29') AS c9, (t, INTERVAL '1' HOUR) OVERLAPS (TIME '07:00:00', INTERVAL '1' MINUTE) AS c10 FROM times;
-- appends:
-- {"id":1,"c1":1,"c2":3,"c3":-22,"c4":-18,"c5":446,"c6":42,"c7":-407363297,"c8":-719,"c9":true,"c10":true}
-- {"id":2,"c1":640,"c2":216,"c3":31,"c4":3,"c5":-95,"c6":2817,"c7":-2085978498,"c8":720,"c9":false,"c10":false}
-- {"id":3,"c1":278,"c2":96,"c3":1,"c4":0,"c5":0,"c6":1243,"c7":-1134196096,"c8":0,"c9":true,"c10":false}
-- {"id":4,"c1":-44,"c2":-11,"c3":-25,"c4":-4,"c5":107,"c6":-155,"c7":-287605696,"c8":352,"c9":false,"c10":true}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}

-- case: date_patterns_print
SELECT id, DATE_FORMAT(ts, 'YYYY-ww e') AS c1, DATE_FORMAT(fine, 'ss.SSSSSS S') AS c2, DATE_FORMAT(ts, 'h:mm a, K k') AS c3, DATE_FORMAT(ts, 'yy/M/d D Q QQQQ') AS c4, DATE_FORMAT(ts, '''week'' W ''o''''clock'' G') AS c5, DATE_FORMAT(ts, 'yyyy年MM月dd日') AS c6, DATE_FORMAT(ts, IF(n > 0, 'MMM', 'EEEE')) AS c7, DATE_FORMAT(s, 'E u S yyy') AS c8 FROM times;
-- appends:
-- {"id":1,"c1":"2023-11 1","c2":"59.999999 9","c3":"9:59 AM, 9 9","c4":"23/3/12 71 1 1st quarter","c5":"week 3 o'clock AD","c6":"2023年03月12日","c7":"Mar","c8":"Sun 7 0 2023"}
-- {"id":2,"c1":"1970-01 4","c2":"58.500001 5","c3":"11:59 PM, 11 23","c4":"69/12/31 365 4 4th quarter","c5":"week 5 o'clock AD","c6":"1969年12月31日","c7":"Wednesday","c8":"Sun 7 0 1969"}
-- {"id":3,"c1":"2000-10 3","c2":"00.000000 0","c3":"12:00 AM, 0 24","c4":"00/2/29 60 1 1st quarter","c5":"week 5 o'clock AD","c6":"2000年02月29日","c7":"Feb","c8":null}
-- {"id":4,"c1":"2027-01 1","c2":"00.000123 0","c3":"12:00 PM, 0 12","c4":"26/12/27 361 4 4th quarter","c5":"week 5 o'clock AD","c6":"2026年12月27日","c7":"Sunday","c8":null}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null}

-- case: date_patterns_read
SELECT id, TO_TIMESTAMP(DATE_FORMAT(ts, 'yyyyMMddHHmmss'), 'yyyyMMddHHmmss') AS c1, TO_TIMESTAMP(DATE_FORMAT(ts, 'd MMM yy h:mm a'), 'd MMM yy h:mm a') AS c2, TO_TIMESTAMP(DATE_FORMAT(fine, 'yyyy-MM-dd''T''HH:mm:ss.SSSSSS'), 'yyyy-MM-dd''T''HH:mm:ss.SSSSSS') AS c3, TO_TIMESTAMP(REPLACE(s, '-', '/'), 'yyyy/MM/dd[ HH:mm:ss]') AS c4, TO_TIMESTAMP(s) AS c5, TO_TIMESTAMP(CAST(t AS STRING), 'HH:mm:ss') AS c6, TO_DATE(s) AS c7, TO_DATE(DATE_FORMAT(ts, 'MMMM d, yyyy'), 'MMMM d, yyyy') AS c8, UNIX_TIMESTAMP(s, 'yyyy-MM') AS c9, UNIX_TIMESTAMP(DATE_FORMAT(ts, 'yyyyMMdd'), 'yyyyMMdd') AS c10 FROM times;
-- appends:
-- {"id":1,"c1":"2023-03-12 09:59:59","c2":"2023-03-12 09:59:00","c3":"2023-03-12 09:59:59.999","c4":"2023-03-12 02:30:00","c5":"2023-03-12 02:30:00","c6":"1970-01-01 23:59:59","c7":"2023-03-12","c8":"2023-03-12","c9":1677628800,"c10":1678579200}
-- {"id":2,"c1":"1969-12-31 23:59:58","c2":"2069-12-31 23:59:00","c3":"1969-12-31 23:59:58.5","c4":"1969-07-20 20:17:40","c5":"1969-07-20 20:17:40","c6":"1970-01-01 00:00:00","c7":"1969-07-20","c8":"1969-12-31","c9":-15897600,"c10":-86400}
-- {"id":3,"c1":"2000-02-29 00:00:00","c2":"2000-02-29 00:00:00","c3":"2000-02-29 00:00:00","c4":"2000-02-29 00:00:00","c5":"2000-02-29 00:00:00","c6":"1970-01-01 12:00:01","c7":"2000-02-29","c8":"2000-02-29","c9":949363200,"c10":951782400}
-- {"id":4,"c1":"2026-12-27 12:00:00","c2":"2026-12-27 12:00:00","c3":"2026-12-27 12:00:00","c4":null,"c5":null,"c6":"1970-01-01 06:07:08","c7":null,"c8":"2026-12-27","c9":-9223372036854775808,"c10":1798329600}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}

-- case: zones_around_a_clock_change
SET 'table.local-time-zone' = 'America/Los_Angeles';
SELECT id, UNIX_TIMESTAMP(s) AS c1, TO_TIMESTAMP_LTZ(s) AS c2, TO_TIMESTAMP_LTZ(s, 'yyyy-MM-dd HH:mm:ss', 'Asia/Kathmandu') AS c3, CAST(d AS TIMESTAMP_LTZ(3)) AS c4, CAST(CAST(fine AS TIMESTAMP_LTZ(6)) AS STRING) AS c5, CAST(CAST(ts AS TIMESTAMP_LTZ(3)) AS TIME) AS c6, CONVERT_TZ(s, 'GMT+8', 'America/St_Johns') AS c7, CONVERT_TZ(s, 'UTC', 'JST') AS c8, FROM_UNIXTIME(n * 1000000, 'EEE HH:mm z Z X') AS c9, DATE_FORMAT(CAST(ts AS TIMESTAMP_LTZ(3)), 'HH:mm') AS c10, DAYOFMONTH(TO_TIMESTAMP_LTZ(n + 864000, 0)) AS c11 FROM times WHERE id <> 4;
-- appends:
-- {"id":1,"c1":1678617000,"c2":"2023-03-12 02:30:00Z","c3":"2023-03-11 20:45:00Z","c4":"2023-03-31 07:00:00Z","c5":"2023-03-12 09:59:59.999999","c6":"09:59:59","c7":"2023-03-11 15:00:00","c8":"2023-03-12 11:30:00","c9":"Mon 05:46 PST -0800 -08","c10":"09:59","c11":10}
-- {"id":2,"c1":-14157740,"c2":"1969-07-20 20:17:40Z","c3":"1969-07-20 14:47:40Z","c4":"1969-12-28 08:00:00Z","c5":"1969-12-31 23:59:58.500001","c6":"23:59:58","c7":"1969-07-20 09:47:40","c8":"1969-07-21 05:17:40","c9":"Sun 05:53 PDT -0700 -07","c10":"23:59","c11":10}
-- {"id":3,"c1":-9223372036854775808,"c2":"2000-02-29 00:00:00Z","c3":"2000-02-28 18:15:00Z","c4":"2000-02-29 08:00:00Z","c5":"2000-02-29 00:00:00.000000","c6":"00:00:00","c7":null,"c8":null,"c9":"Sat 06:20 PDT -0700 -07","c10":"00:00","c11":10}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null}

-- case: instants_from_numbers
SELECT id, TO_TIMESTAMP_LTZ(i, 0) AS c1, TO_TIMESTAMP_LTZ(b, 3) AS c2, TO_TIMESTAMP_LTZ(i, 6) AS c3, TO_TIMESTAMP_LTZ(i, 9) AS c4, TO_TIMESTAMP_LTZ(i, 1) AS c5, TO_TIMESTAMP_LTZ(m, 0) AS c6, TO_TIMESTAMP_LTZ(d, 0) AS c7, TO_TIMESTAMP_LTZ(t) AS c8, FROM_UNIXTIME(i) AS c9 FROM numbers;
-- appends:
-- {"id":1,"c1":"1970-01-01 00:00:42Z","c2":"1970-04-15 04:00:00Z","c3":"1970-01-01 00:00:00.000042Z","c4":"1970-01-01 00:00:00.000000042Z","c5":"1970-01-01 00:00:04.2Z","c6":"1970-01-01 00:02:03Z","c7":"1970-01-01 00:00:02.675Z","c8":"1970-01-01 00:00:00.005Z","c9":"1970-01-01 00:00:42"}
-- {"id":2,"c1":"1901-12-13 20:45:52Z","c2":null,"c3":"1969-12-31 23:24:12.516352Z","c4":"1969-12-31 23:59:57.852516352Z","c5":"1963-03-13 11:40:35.2Z","c6":"1970-01-01 00:00:00Z","c7":"1969-12-31 23:59:59.999Z","c8":"1969-12-31 23:59:59.872Z","c9":"1901-12-13 20:45:52"}
-- {"id":3,"c1":"2038-01-19 03:14:07Z","c2":null,"c3":"1970-01-01 00:35:47.483647Z","c4":"1970-01-01 00:00:02.147483647Z","c5":"1976-10-21 12:19:24.7Z","c6":"1970-01-02 03:46:39Z","c7":null,"c8":"1970-01-01 00:00:00.127Z","c9":"2038-01-19 03:14:07"}
-- {"id":4,"c1":"1970-01-01 00:00:00Z","c2":"1970-01-01 00:00:00Z","c3":"1970-01-01 00:00:00Z","c4":"1970-01-01 00:00:00Z","c5":"1970-01-01 00:00:00Z","c6":"1970-01-01 00:00:00Z","c7":"1970-01-01 00:00:00Z","c8":"1970-01-01 00:00:00Z","c9":"1970-01-01 00:00:00"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":"1969-12-31 23:57:25Z","c2":"1969-12-31 23:59:58.95Z","c3":"1969-12-31 23:59:59.999845Z","c4":"1969-12-31 23:59:59.999999845Z","c5":"1969-12-31 23:59:44.5Z","c6":"1969-12-31 23:59:15Z","c7":"1969-12-31 23:39:25.5Z","c8":"1969-12-31 23:59:59.993Z","c9":"1969-12-31 23:57:25"}

-- case: the_clock_is_consistent
SET 'table.local-time-zone' = 'Asia/Tokyo';
SELECT id, CURRENT_TIMESTAMP > TO_TIMESTAMP_LTZ(n, 0) AS c1, LOCALTIMESTAMP > TIMESTAMP '2024-01-01 00:00:00' AS c2, CURRENT_DATE > DATE '2024-01-01' AS c3, HOUR(CURRENT_TIME) < 24 AS c4, ABS(UNIX_TIMESTAMP() - UNIX_TIMESTAMP(CAST(NOW() AS STRING))) < 60 AS c5, YEAR(CURRENT_ROW_TIMESTAMP()) > 2023 AS c6, TYPEOF(LOCALTIME) AS c7 FROM times;
-- appends:
-- {"id":1,"c1":true,"c2":true,"c3":true,"c4":true,"c5":true,"c6":true,"c7":"TIME(0) NOT NULL"}
-- {"id":2,"c1":true,"c2":true,"c3":true,"c4":true,"c5":true,"c6":true,"c7":"TIME(0) NOT NULL"}
-- {"id":3,"c1":true,"c2":true,"c3":true,"c4":true,"c5":true,"c6":true,"c7":"TIME(0) NOT NULL"}
-- {"id":4,"c1":true,"c2":true,"c3":true,"c4":true,"c5":true,"c6":true,"c7":"TIME(0) NOT NULL"}
-- {"id":5,"c1":null,"c2":true,"c3":true,"c4":true,"c5":true,"c6":true,"c7":"TIME(0) NOT NULL"}

-- case: arrays_with_nulls_and_repeats
SELECT id, ARRAY_DISTINCT(ss) AS c1, ARRAY_EXCEPT(xs, ys) AS c2, ARRAY_INTERSECT(xs, ys) AS c3, ARRAY_UNION(ys, xs) AS c4, ARRAY_REMOVE(ss, 'b') AS c5, ARRAY_POSITION(ss, 'a') AS c6, ARRAY_CONTAINS(ds, 1.5e0) AS c7, ARRAY_CONCAT(ys, xs, ARRAY[k]) AS c8, ARRAY_PREPEND(ss, CAST(k AS STRING)) AS c9, ARRAY_JOIN(ss, '', '-') AS c10 FROM lists;
-- appends:
-- {"id":1,"c1":["b","a",null],"c2":[2,null,1],"c3":[4],"c4":[4,7,2,null,1],"c5":["a",null],"c6":2,"c7":true,"c8":[4,7,4,2,4,null,1,2],"c9":["2","b","a",null,"b"],"c10":"ba-b"}
-- {"id":2,"c1":[],"c2":[],"c3":[],"c4":[],"c5":[],"c6":0,"c7":false,"c8":[1],"c9":["1"],"c10":""}
-- {"id":3,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null}
-- {"id":4,"c1":[""],"c2":[],"c3":[null],"c4":[null],"c5":[""],"c6":0,"c7":false,"c8":[null,null,null],"c9":[null,""],"c10":""}
-- {"id":5,"c1":["z","é","Z"],"c2":[],"c3":[1,2,3],"c4":[1,2,3],"c5":["z","é","Z"],"c6":0,"c7":false,"c8":[1,2,3,1,2,3,-2],"c9":["-2","z","é","Z"],"c10":"zéZ"}

-- case: array_slices_and_order
SELECT id, ARRAY_SLICE(xs, k) AS c1, ARRAY_SLICE(xs, 2, k) AS c2, ARRAY_SLICE(xs, -9, 2) AS c3, ARRAY_SLICE(xs, 3, 2) AS c4, ARRAY_SLICE(xs, 0, 0) AS c5, ARRAY_SLICE(xs, 9) AS c6, ARRAY_SORT(ss) AS c7, ARRAY_SORT(ds, FALSE, TRUE) AS c8, ARRAY_SORT(xs, k > 1) AS c9, ARRAY_MAX(ss) AS c10, ARRAY_MIN(ds) AS c11 FROM lists;
-- appends:
-- {"id":1,"c1":[2,4,null,1],"c2":[2],"c3":[4,2],"c4":[],"c5":[4],"c6":[],"c7":[null,"a","b","b"],"c8":[1.5,-2.0],"c9":[null,1,2,4,4],"c10":"b","c11":-2.0}
-- {"id":2,"c1":[],"c2":[],"c3":[],"c4":[],"c5":[],"c6":[],"c7":[],"c8":[],"c9":[],"c10":null,"c11":null}
-- {"id":3,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null,"c10":null,"c11":null}
-- {"id":4,"c1":null,"c2":null,"c3":[null],"c4":[],"c5":[null],"c6":[],"c7":[""],"c8":[null],"c9":null,"c10":"","c11":null}
-- {"id":5,"c1":[2,3],"c2":[2],"c3":[1,2],"c4":[],"c5":[1],"c6":[],"c7":["Z","z","é"],"c8":[1.0E+10,0.0],"c9":[3,2,1],"c10":"é","c11":0.0}

-- case: collections_compare
SELECT id, xs = ys AS c1, xs <> ys AS c2, m = MAP['x', 1, 'y', 2] AS c3, ROW(id, k) = ROW(1, 2) AS c4, ROW(k, id) <> ROW(2, 4) AS c5, COALESCE(xs, ys) AS c6, CASE WHEN k > 1 THEN xs ELSE ARRAY[id] END AS c7, ARRAY_CONTAINS(ARRAY[ys, xs], ARRAY[4, 7]) AS c8 FROM lists;
-- appends:
-- {"id":1,"c1":false,"c2":true,"c3":true,"c4":true,"c5":true,"c6":[4,2,4,null,1],"c7":[4,2,4,null,1],"c8":true}
-- {"id":2,"c1":true,"c2":false,"c3":false,"c4":false,"c5":true,"c6":[],"c7":[2],"c8":false}
-- {"id":3,"c1":null,"c2":null,"c3":null,"c4":false,"c5":true,"c6":[1],"c7":[3],"c8":false}
-- {"id":4,"c1":false,"c2":true,"c3":false,"c4":false,"c5":true,"c6":[null],"c7":[4],"c8":false}
-- {"id":5,"c1":true,"c2":false,"c3":true,"c4":false,"c5":true,"c6":[1,2,3],"c7":[5],"c8":false}

-- case: maps_and_nesting
SELECT id, m['x'] AS c1, m[ss[1]] AS c2, MAP['a', 1, 'a', k] AS c3, MAP[k + 1, ss[1], 7, 'seven'][2] AS c4, CARDINALITY(MAP_UNION(m, MAP['x', 9, 'z', k])) AS c5, MAP_UNION(MAP['x', 0], m, m) AS c6, ARRAY_SORT(MAP_KEYS(m)) AS c7, ARRAY[xs, ys][1][2] AS c8, ARRAY[ROW(id, ss), ROW(k, ss)] AS c9, MAP['k', xs]['k'] AS c10 FROM lists;
-- appends:
-- {"id":1,"c1":1,"c2":null,"c3":{"a":2},"c4":null,"c5":3,"c6":{"x":1,"y":2},"c7":["x","y"],"c8":2,"c9":[{"EXPR$0":1,"EXPR$1":["b","a",null,"b"]},{"EXPR$0":2,"EXPR$1":["b","a",null,"b"]}],"c10":[4,2,4,null,1]}
-- {"id":2,"c1":null,"c2":null,"c3":{"a":1},"c4":null,"c5":2,"c6":{"x":0},"c7":[],"c8":null,"c9":[{"EXPR$0":2,"EXPR$1":[]},{"EXPR$0":1,"EXPR$1":[]}],"c10":[]}
-- {"id":3,"c1":null,"c2":null,"c3":{"a":0},"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":[{"EXPR$0":3,"EXPR$1":null},{"EXPR$0":0,"EXPR$1":null}],"c10":null}
-- {"id":4,"c1":null,"c2":null,"c3":{"a":null},"c4":null,"c5":2,"c6":{"x":null},"c7":["x"],"c8":null,"c9":[{"EXPR$0":4,"EXPR$1":[""]},{"EXPR$0":null,"EXPR$1":[""]}],"c10":[null]}
-- {"id":5,"c1":1,"c2":null,"c3":{"a":-2},"c4":null,"c5":3,"c6":{"x":1,"y":2},"c7":["x","y"],"c8":2,"c9":[{"EXPR$0":5,"EXPR$1":["z","é","Z"]},{"EXPR$0":-2,"EXPR$1":["z","é","Z"]}],"c10":[1,2,3]}

-- case: collections_are_cast
SELECT id, CAST(xs AS ARRAY<STRING>) AS c1, CAST(ds AS ARRAY<INT>) AS c2, TRY_CAST(ss AS ARRAY<INT>) AS c3, CAST(m AS MAP<STRING, DECIMAL(3, 1)>) AS c4, CAST(ROW(xs, k) AS ROW<a ARRAY<BIGINT>, b BOOLEAN>) AS c5, CAST(ds AS STRING) AS c6, CAST(ARRAY[ss] AS STRING) AS c7, CAST(ROW(xs, MAP[id, ds]) AS STRING) AS c8, CAST(xs AS VARCHAR(5)) AS c9, TYPEOF(MAP_ENTRIES(m)) AS c10, TYPEOF(ss, TRUE) AS c11 FROM lists;
-- appends:
-- {"id":1,"c1":["4","2","4",null,"1"],"c2":[1,-2],"c3":null,"c4":{"x":1.0,"y":2.0},"c5":{"a":[4,2,4,null,1],"b":true},"c6":"[1.5, -2.0]","c7":"[[b, a, NULL, b]]","c8":"([4, 2, 4, NULL, 1], {1=[1.5, -2.0]})","c9":"[4, 2","c10":"ARRAY<ROW<`key` STRING, `value` INT>>","c11":"ARRAY<VARCHAR(2147483647)>"}
-- {"id":2,"c1":[],"c2":[],"c3":[],"c4":{},"c5":{"a":[],"b":true},"c6":"[]","c7":"[[]]","c8":"([], {2=[]})","c9":"[]","c10":"ARRAY<ROW<`key` STRING, `value` INT>>","c11":"ARRAY<VARCHAR(2147483647)>"}
-- {"id":3,"c1":null,"c2":null,"c3":null,"c4":null,"c5":{"a":null,"b":false},"c6":null,"c7":"[NULL]","c8":"(NULL, {3=NULL})","c9":null,"c10":"ARRAY<ROW<`key` STRING, `value` INT>>","c11":"ARRAY<VARCHAR(2147483647)>"}
-- {"id":4,"c1":[null],"c2":[null],"c3":null,"c4":{"x":null},"c5":{"a":[null],"b":null},"c6":"[NULL]","c7":"[[]]","c8":"([NULL], {4=[NULL]})","c9":"[NULL","c10":"ARRAY<ROW<`key` STRING, `value` INT>>","c11":"ARRAY<VARCHAR(2147483647)>"}
-- {"id":5,"c1":["1","2","3"],"c2":[0,2147483647],"c3":null,"c4":{"x":1.0,"y":2.0},"c5":{"a":[1,2,3],"b":true},"c6":"[0.0, 1.0E10]","c7":"[[z, é, Z]]","c8":"([1, 2, 3], {5=[0.0, 1.0E10]})","c9":"[1, 2","c10":"ARRAY<ROW<`key` STRING, `value` INT>>","c11":"ARRAY<VARCHAR(2147483647)>"}

-- case: json_kinds_and_existence
SELECT id, j IS JSON VALUE AS c1, j IS JSON SCALAR AS c2, j IS NOT JSON OBJECT AS c3, JSON_EXISTS(j, '$.a.b[2].c') AS c4, JSON_EXISTS(j, 'lax $.a.n') AS c5, JSON_EXISTS(j, 'strict $.a.b[7]' UNKNOWN ON ERROR) AS c6, JSON_EXISTS(j, '$[1].v') AS c7, JSON_EXISTS(j, '$') AS c8, JSON_EXISTS(j, 'lax $.zz' TRUE ON ERROR) AS c9 FROM docs;
-- appends:
-- {"id":1,"c1":true,"c2":false,"c3":false,"c4":true,"c5":false,"c6":null,"c7":false,"c8":true,"c9":false}
-- {"id":2,"c1":true,"c2":false,"c3":true,"c4":false,"c5":false,"c6":null,"c7":true,"c8":true,"c9":false}
-- {"id":3,"c1":true,"c2":true,"c3":true,"c4":false,"c5":false,"c6":null,"c7":false,"c8":true,"c9":false}
-- {"id":4,"c1":false,"c2":false,"c3":true,"c4":false,"c5":false,"c6":null,"c7":false,"c8":false,"c9":false}
-- {"id":5,"c1":false,"c2":false,"c3":true,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":true,"c2":false,"c3":false,"c4":false,"c5":false,"c6":null,"c7":false,"c8":true,"c9":false}
-- {"id":7,"c1":true,"c2":true,"c3":true,"c4":false,"c5":false,"c6":null,"c7":false,"c8":true,"c9":false}

-- case: json_scalars
SELECT id, JSON_VALUE(j, '$.a.b[1]') AS c1, JSON_VALUE(j, '$.a.b[2].c') AS c2, JSON_VALUE(j, '$.big') AS c3, JSON_VALUE(j, '$') AS c4, JSON_VALUE(j, '$.t' RETURNING BOOLEAN DEFAULT TRUE ON ERROR) AS c5, JSON_VALUE(j, 'lax $[0].k' RETURNING INTEGER DEFAULT 0 ON EMPTY) AS c6, JSON_VALUE(j, 'lax $.a' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS c7, JSON_VALUE(j, '$["a"]["b"][0]') AS c8, JSON_VALUE(j, '$.[-1].k') AS c9 FROM docs;
-- appends:
-- {"id":1,"c1":"2.50","c2":"x\"yé","c3":"12345678901234567890","c4":null,"c5":false,"c6":0,"c7":"empty","c8":"1","c9":null}
-- {"id":2,"c1":null,"c2":null,"c3":null,"c4":null,"c5":true,"c6":1,"c7":"empty","c8":null,"c9":"3"}
-- {"id":3,"c1":null,"c2":null,"c3":null,"c4":"text","c5":true,"c6":0,"c7":"empty","c8":null,"c9":null}
-- {"id":4,"c1":null,"c2":null,"c3":null,"c4":null,"c5":true,"c6":0,"c7":"empty","c8":null,"c9":null}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null,"c8":null,"c9":null}
-- {"id":6,"c1":null,"c2":null,"c3":null,"c4":null,"c5":true,"c6":0,"c7":"empty","c8":null,"c9":null}
-- {"id":7,"c1":null,"c2":null,"c3":null,"c4":"-1.5E+3","c5":true,"c6":0,"c7":"empty","c8":null,"c9":null}

-- case: json_parts
SELECT id, JSON_QUERY(j, '$.a') AS c1, JSON_QUERY(j, '$[*].v') AS c2, JSON_QUERY(j, 'lax $[*].v') AS c3, JSON_QUERY(j, '$..k') AS c4, JSON_QUERY(j, '$[1:]') AS c5, JSON_QUERY(j, '$[0,2].k') AS c6, JSON_QUERY(j, '$[?(@.k >= 2 && @.v == ''b'')].k') AS c7, JSON_QUERY(j, '$.a.b' RETURNING ARRAY<STRING>) AS c8 FROM docs WHERE id <= 2;
-- appends:
-- {"id":1,"c1":"{\"b\":[1,2.50,{\"c\":\"x\\\"yé\"}],\"n\":null}","c2":"[]","c3":"[]","c4":"[]","c5":null,"c6":null,"c7":"[]","c8":["1","2.50","{\"c\":\"x\\\"yé\"}"]}
-- {"id":2,"c1":null,"c2":"[\"a\",\"b\"]","c3":"[\"a\",\"b\"]","c4":"[1,2,3]","c5":"[{\"k\":2,\"v\":\"b\"},{\"k\":3}]","c6":"[1,3]","c7":"[2]","c8":null}

-- case: json_wrappers
SELECT id, JSON_QUERY(j, '$' WITH CONDITIONAL ARRAY WRAPPER) AS c1, JSON_QUERY(j, '$' WITH UNCONDITIONAL WRAPPER) AS c2, JSON_QUERY(j, '$' WITHOUT WRAPPER) AS c3, JSON_QUERY(j, 'lax $.t' EMPTY ARRAY ON EMPTY EMPTY OBJECT ON ERROR) AS c4, JSON_QUERY(j, 'strict $.t' EMPTY ARRAY ON EMPTY EMPTY OBJECT ON ERROR) AS c5, JSON_UNQUOTE(j) AS c6, JSON_UNQUOTE(TRIM(j)) AS c7 FROM docs;
-- appends:
-- {"id":1,"c1":"[{\"a\":{\"b\":[1,2.50,{\"c\":\"x\\\"yé\"}],\"n\":null},\"big\":12345678901234567890,\"t\":false}]","c2":"[{\"a\":{\"b\":[1,2.50,{\"c\":\"x\\\"yé\"}],\"n\":null},\"big\":12345678901234567890,\"t\":false}]","c3":"{\"a\":{\"b\":[1,2.50,{\"c\":\"x\\\"yé\"}],\"n\":null},\"big\":12345678901234567890,\"t\":false}","c4":"[]","c5":"{}","c6":"{\"a\": {\"b\": [1, 2.50, {\"c\": \"x\\\"y\\u00e9\"}], \"n\": null}, \"t\": false, \"big\": 12345678901234567890}","c7":"{\"a\": {\"b\": [1, 2.50, {\"c\": \"x\\\"y\\u00e9\"}], \"n\": null}, \"t\": false, \"big\": 12345678901234567890}"}
-- {"id":2,"c1":"[{\"k\":1,\"v\":\"a\"},{\"k\":2,\"v\":\"b\"},{\"k\":3}]","c2":"[[{\"k\":1,\"v\":\"a\"},{\"k\":2,\"v\":\"b\"},{\"k\":3}]]","c3":"[{\"k\":1,\"v\":\"a\"},{\"k\":2,\"v\":\"b\"},{\"k\":3}]","c4":"[]","c5":"{}","c6":"[{\"k\": 1, \"v\": \"a\"}, {\"k\": 2, \"v\": \"b\"}, {\"k\": 3}]","c7":"[{\"k\": 1, \"v\": \"a\"}, {\"k\": 2, \"v\": \"b\"}, {\"k\": 3}]"}
-- {"id":3,"c1":"[\"text\"]","c2":"[\"text\"]","c3":null,"c4":"[]","c5":"{}","c6":" \"text\" ","c7":"text"}
-- {"id":4,"c1":null,"c2":null,"c3":null,"c4":"[]","c5":"{}","c6":"{\"a\": 1","c7":"{\"a\": 1"}
-- {"id":5,"c1":null,"c2":null,"c3":null,"c4":null,"c5":null,"c6":null,"c7":null}
-- {"id":6,"c1":"[{}]","c2":"[{}]","c3":"{}","c4":"[]","c5":"{}","c6":"{}","c7":"{}"}
-- {"id":7,"c1":"[-1.5E+3]","c2":"[-1.5E+3]","c3":null,"c4":"[]","c5":"{}","c6":"-1.5e3","c7":"-1.5e3"}

-- case: json_of_numbers
SELECT id, JSON_OBJECT('d' VALUE d, 'f' VALUE f, 'm' VALUE m, 'b' VALUE b) AS c1, JSON_ARRAY(t, n > 0, ARRAY[m] NULL ON NULL) AS c2, JSON_STRING(f) AS c3, JSON_OBJECT() AS c4, JSON_ARRAY() AS c5, JSON_ARRAY(JSON_OBJECT('k' VALUE 1), JSON_ARRAY(n)) AS c6 FROM numbers;
-- appends:
-- {"id":1,"c1":"{\"b\":9000000000,\"d\":2.675,\"f\":1.25,\"m\":123.456}","c2":"[5,true,[123.456]]","c3":"1.25","c4":"{}","c5":"[]","c6":"[{\"k\":1},[2]]"}
-- {"id":2,"c1":"{\"b\":-9223372036854775808,\"d\":-1.0E-7,\"f\":-0.5,\"m\":-0.005}","c2":"[-128,false,[-0.005]]","c3":"-0.5","c4":"{}","c5":"[]","c6":"[{\"k\":1},[-1]]"}
-- {"id":3,"c1":"{\"b\":9223372036854775807,\"d\":1.5E+300,\"f\":3.3999999521443642E+38,\"m\":99999.999}","c2":"[127,false,[99999.999]]","c3":"3.3999999521443642E+38","c4":"{}","c5":"[]","c6":"[{\"k\":1},[0]]"}
-- {"id":4,"c1":"{\"b\":0,\"d\":0.0,\"f\":0.0,\"m\":0.000}","c2":"[0,true,[0.000]]","c3":"0.0","c4":"{}","c5":"[]","c6":"[{\"k\":1},[5]]"}
-- {"id":5,"c1":"{\"b\":null,\"d\":null,\"f\":null,\"m\":null}","c2":"[null,null,[null]]","c3":null,"c4":"{}","c5":"[]","c6":"[{\"k\":1},[]]"}
-- {"id":6,"c1":"{\"b\":-1050,\"d\":-1234.5,\"f\":100.5,\"m\":-45.500}","c2":"[-7,true,[-45.500]]","c3":"100.5","c4":"{}","c5":"[]","c6":"[{\"k\":1},[1]]"}

-- case: json_of_text_and_time
SET 'table.local-time-zone' = 'Asia/Tokyo';
SELECT id, JSON_OBJECT('ts' VALUE ts, 'fine' VALUE fine, 'z' VALUE CAST(ts AS TIMESTAMP_LTZ(3))) AS c1, JSON_STRING(ROW(id, ARRAY[s])) AS c2, JSON_OBJECT('a"b' VALUE MAP['n', n], 'bytes' VALUE CAST(s AS BYTES) ABSENT ON NULL) AS c3, JSON_QUOTE(s || '"é/') AS c4, JSON_STRING(s || 'é/' || CHR(10)) AS c5 FROM times;
-- appends:
-- {"id":1,"c1":"{\"fine\":\"2023-03-12T09:59:59.999999\",\"ts\":\"2023-03-12T09:59:59.999\",\"z\":\"2023-03-12T00:59:59.999Z\"}","c2":"{\"EXPR$0\":1,\"EXPR$1\":[\"2023-03-12 02:30:00\"]}","c3":"{\"a\\\"b\":{\"n\":1},\"bytes\":\"MjAyMy0wMy0xMiAwMjozMDowMA==\"}","c4":"\"2023-03-12 02:30:00\\\"\\u00e9\\/\"","c5":"\"2023-03-12 02:30:00é/\\n\""}
-- {"id":2,"c1":"{\"fine\":\"1969-12-31T23:59:58.500001\",\"ts\":\"1969-12-31T23:59:58.5\",\"z\":\"1969-12-31T14:59:58.5Z\"}","c2":"{\"EXPR$0\":2,\"EXPR$1\":[\"1969-07-20 20:17:40\"]}","c3":"{\"a\\\"b\":{\"n\":-13},\"bytes\":\"MTk2OS0wNy0yMCAyMDoxNzo0MA==\"}","c4":"\"1969-07-20 20:17:40\\\"\\u00e9\\/\"","c5":"\"1969-07-20 20:17:40é/\\n\""}
-- {"id":3,"c1":"{\"fine\":\"2000-02-29T00:00:00\",\"ts\":\"2000-02-29T00:00:00\",\"z\":\"2000-02-28T15:00:00Z\"}","c2":"{\"EXPR$0\":3,\"EXPR$1\":[\"2000-02-29\"]}","c3":"{\"a\\\"b\":{\"n\":48},\"bytes\":\"MjAwMC0wMi0yOQ==\"}","c4":"\"2000-02-29\\\"\\u00e9\\/\"","c5":"\"2000-02-29é/\\n\""}
-- {"id":4,"c1":"{\"fine\":\"2026-12-27T12:00:00.000123\",\"ts\":\"2026-12-27T12:00:00.01\",\"z\":\"2026-12-27T03:00:00.01Z\"}","c2":"{\"EXPR$0\":4,\"EXPR$1\":[\"not a time\"]}","c3":"{\"a\\\"b\":{\"n\":0},\"bytes\":\"bm90IGEgdGltZQ==\"}","c4":"\"not a time\\\"\\u00e9\\/\"","c5":"\"not a timeé/\\n\""}
-- {"id":5,"c1":"{\"fine\":null,\"ts\":null,\"z\":null}","c2":"{\"EXPR$0\":5,\"EXPR$1\":[null]}","c3":"{\"a\\\"b\":{\"n\":null}}","c4":null,"c5":null}
