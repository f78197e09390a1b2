CREATE TABLE roads (origin int, goal int, name text)
INSERT INTO roads VALUES (1, 2, 'a'), (2, 3, 'b'), (3, 1, 'c'), (1, 4, 'd'), (NULL, 4, 'e')
SELECT origin, goal, GROUPING(origin, goal), count(*), string_agg(name, '' ORDER BY name) FROM roads GROUP BY CUBE (origin, goal) ORDER BY 3, 1, 2
SELECT origin % 2, count(*) FROM roads GROUP BY ROLLUP (origin % 2) HAVING origin % 2 IS NULL ORDER BY 2
SELECT origin, count(*), max(1 / (goal - goal)) FROM roads WHERE false GROUP BY GROUPING SETS ((), origin, ())
SELECT count(*) FROM (SELECT FROM roads GROUP BY DISTINCT ROLLUP (origin, goal), ROLLUP (origin)) s
SELECT origin, (SELECT origin + GROUPING(origin)), rank() OVER (ORDER BY sum(goal)) FROM roads GROUP BY ROLLUP (origin) ORDER BY 1, 3
SELECT GROUPING(goal) FROM roads GROUP BY origin
SELECT 1 FROM roads WHERE GROUPING(goal) = 0 GROUP BY goal
SELECT 1 FROM roads GROUP BY CUBE (1, 1, 1, 1, 1, 1, 1), CUBE (1, 1, 1, 1, 1, 1)
SELECT origin, rank(origin) WITHIN GROUP (ORDER BY goal NULLS FIRST), dense_rank(5) WITHIN GROUP (ORDER BY goal), percentile_cont(origin / 4.0) WITHIN GROUP (ORDER BY goal) FROM roads GROUP BY ROLLUP (origin) ORDER BY 1, 3
SELECT cume_dist(1, 'b') WITHIN GROUP (ORDER BY origin DESC, name), percent_rank(3) WITHIN GROUP (ORDER BY goal) FILTER (WHERE name < 'e') FROM roads
SELECT rank(origin) WITHIN GROUP (ORDER BY goal) FROM roads
WITH RECURSIVE trip AS (SELECT * FROM roads WHERE origin = 1 UNION ALL SELECT r.* FROM roads r, trip t WHERE r.origin = t.goal) SEARCH DEPTH FIRST BY name SET place CYCLE origin SET loops USING path SELECT * FROM trip ORDER BY place
WITH RECURSIVE trip AS (SELECT * FROM roads WHERE origin = 1 UNION SELECT r.* FROM roads r JOIN trip t ON r.origin = t.goal) SEARCH BREADTH FIRST BY name, goal SET place CYCLE goal SET loops TO 'y' DEFAULT 'n' USING path SELECT * FROM trip ORDER BY place, path
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT * FROM t) CYCLE n SET loops USING path SELECT * FROM t
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT * FROM (SELECT * FROM t) s) CYCLE n SET loops USING path SELECT * FROM t
WITH t (n) AS (SELECT 1) CYCLE n SET loops USING path SELECT * FROM t
SELECT * FROM roads a FULL JOIN roads b ON a.origin = b.goal AND a.name IN (SELECT name FROM roads WHERE goal > 2) ORDER BY a.name, b.name
CREATE TABLE many AS SELECT generate_series(1, 4000) AS n
SELECT count(*) BETWEEN 800 AND 1200 FROM many TABLESAMPLE BERNOULLI (25)
SELECT (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (9) REPEATABLE (a)) = (SELECT sum(n) FROM many TABLESAMPLE BERNOULLI (9) REPEATABLE (b)) FROM (VALUES (1, 1), (1, 2)) v (a, b)
SELECT (SELECT count(*) FROM many TABLESAMPLE SYSTEM (share)) FROM (VALUES (0), (100)) v (share)
SELECT * FROM many TABLESAMPLE SYSTEM (101)
CREATE TABLE stock (id int PRIMARY KEY, n int DEFAULT 7 CHECK (n >= 0)) PARTITION BY RANGE (id)
CREATE TABLE low PARTITION OF stock FOR VALUES FROM (0) TO (3)
CREATE TABLE high PARTITION OF stock DEFAULT
INSERT INTO stock VALUES (1, 1), (2, 2), (9, 9)
WITH done AS (MERGE INTO stock s USING (VALUES (1, 5), (2, 0), (4, 4)) v (id, n) ON s.id = v.id WHEN MATCHED AND v.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET id = v.n WHEN NOT MATCHED THEN INSERT (id) VALUES (v.id) WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 0 RETURNING merge_action() AS action, v.id AS given, s.id, old.n AS was, new.n) SELECT * FROM done ORDER BY id
SELECT tableoid::regclass::text, * FROM stock ORDER BY id
MERGE INTO stock USING roads ON id = goal WHEN MATCHED THEN UPDATE SET n = 1
MERGE INTO stock USING roads ON id = goal WHEN NOT MATCHED THEN INSERT VALUES (n)
MERGE INTO stock USING roads ON id = goal WHEN MATCHED THEN DO NOTHING WHEN MATCHED THEN DELETE
SELECT merge_action()
CREATE VIEW plenty AS SELECT id, n AS amount FROM stock WHERE n > 1 WITH CHECK OPTION
MERGE INTO plenty USING (SELECT 4 AS k) s ON id = k WHEN MATCHED THEN UPDATE SET amount = 1
MERGE INTO plenty USING (SELECT 4 AS k) s ON id = k WHEN MATCHED THEN DELETE RETURNING *
CREATE TABLE texts AS SELECT repeat('ab cd ', 400000) || 'xyz9' AS s
CREATE TABLE checked (s text CHECK (s !~ 'q'), n int GENERATED ALWAYS AS (regexp_count(s, 'x')) STORED)
INSERT INTO checked SELECT s FROM texts RETURNING n
INSERT INTO checked SELECT s || 'q' FROM texts
SELECT count(*) FROM texts WHERE s ~ 'x[a-z]+\d'
SELECT count(*) FROM texts WHERE s ILIKE '%B_c%y_9'
SELECT sum((s SIMILAR TO '%(q|xy)z_')::int), bool_or(s LIKE ANY ('{%q%,%z_}')), max(substring(s FROM '(?<=x)y.')) FROM texts
SELECT regexp_count(s, 'cd x'), length(regexp_replace(s, '^(.*) (x.*)$', '\2\1')), (SELECT count(*) FROM regexp_split_to_table(s, 'y')) FROM texts
SELECT regexp_replace('the the cat sat sat', '\m(\w+) \1\M', '\1', 'g'), 'Aa' ~* '(a)\1', regexp_replace('1234567', '(?<=\d)(?=(\d{3})+$)', ',', 'g')
SELECT regexp_match('aab+(c)', '\(a*\)b+(\(c\))', 'b'), 'ad' ~ '(?e)a\d', 'a-' ~ 'a[[.-.]]', 'ab'::bytea LIKE '_b'
SELECT 'a' ~ '(?=(a))\1'
SELECT to_char(x, '999TH'), to_char(x, 'FMrn'), to_char(x, '99V99'), to_char(x, '9.9EEEE'), to_char(x::float8, '9.99EEEE') FROM unnest('{0,1,12,22,-3,9.99,113,0.00123}'::numeric[]) x
SELECT to_number('mcmxciv', 'RN'), to_number('1250', '99V99'), to_number('3rd', '9th')
SELECT to_number('IIX', 'RN')
SELECT sind(x), cosd(2 * x), tand(1.5 * x), cotd(1.5 * x), asind(x / 180), acosd(x / 180), atand(x / 90) FROM unnest('{-90,0,90}'::float8[]) x
SELECT erf(x)::numeric(20, 13), erfc(x)::numeric(20, 13), gamma(x)::numeric(20, 9), lgamma(x)::numeric(20, 12), sind(30) FROM unnest('{0.3,1,2.5,-1.5,7}'::float8[]) x
SELECT gamma(0)
SELECT setseed(0.25)
SELECT random(), random(1, 6), random(min => 1::bigint, max => 9000000000000000000)
SELECT unistr('\0061\+01F600\\\uD83D\uDE00'), parse_ident('A."b""c" . d'), parse_ident('a.b()', false), crc32c('stint'), int8send(5), text_larger('a', 'b'), int4lt(1, 2)
SELECT unistr('\D83D')
SELECT uuid_extract_timestamp(uuidv7('-1 year')) < now() - interval '300 days'
