-- Each query becomes a view.
CREATE TYPE mood AS ENUM ('sad', 'fine', 'it''s')
CREATE SCHEMA other; CREATE TYPE other.size AS ENUM ('s', 'l'); CREATE SEQUENCE other.counter
CREATE TABLE t (id int PRIMARY KEY, big bigint, small smallint, n numeric(8, 2), f float8, r real, s text, v varchar(20),
  c char(3), b bool, d date, ts timestamp, tz timestamptz, span interval, j jsonb, xs int[], m mood, u uuid, bytes bytea)
CREATE TABLE u (id int, big int, "Odd Name" text, "order" int, size other.size); CREATE TABLE other.t (id bigint, w text)
INSERT INTO t VALUES (1, 2, 3, 4.5, 1.5, 2.5, 'abc', 'a', 'xy', true, '2024-02-03', '2024-02-03 04:05', '2024-02-03 04:05Z',
  '1 day', '{"a": {"b": 1}, "n": 7}', '{1,2,3}', 'fine', NULL, 'ab'); INSERT INTO t (id) VALUES (2)
INSERT INTO u VALUES (1, 2, 'x', 5, 'l'), (3, 4, 'y', 6, 's'); INSERT INTO other.t VALUES (1, 'w')
-- Expressions
SELECT * FROM t
SELECT 1, -2 AS b, 3.5 AS c, -3.5 AS d, 1e3 AS e, 5000000000 AS f, 'x' AS g, NULL AS h, true AS i, 1::bigint AS j, '7'::int AS k
SELECT 'abc'::varchar(2) AS a, 1.25::numeric(3, 1) AS b, '1.25'::numeric(3, 1) AS c, INTERVAL '3' DAY AS d, 'x'::char AS e,
  date '2024-01-02' AS f, '{1,2}'::int[] AS g, E'a\\b''\n c' AS h, 0.1::float8 AS i, NULL::mood AS j, 'l'::other.size AS k
SELECT id + big * 2 AS a, (id + big) * 2 AS b, id - (big - 1) AS c, id - big - 1 AS d, -id AS e, n / 2 AS f, f + id AS g,
  r * f AS h, small + id AS i, id % 2 AS j, big % 2 AS k, 2 ^ id AS l, n * 1.5 AS m, -(id + 1) AS n, r * 2 AS o, id & 1 AS p FROM t
SELECT s || v AS a, s || 'x' || id AS b, v || 'x' AS c, c || s AS d, xs || 4 AS e, xs || '{5}' AS f, j || '{"z": 1}' AS g FROM t
SELECT v = 'a' AS a, v = s AS b, c = 'xy' AS c, c = v AS d, c = s AS e, n > 0 AS f, f > 0 AS g, big > 0 AS h, d < tz AS i,
  ts >= '2024-01-01' AS j, m = 'sad' AS k, r < 1.5 AS l, id <> 1.0 AS m, v < v AS n, (id = 1) = b AS o FROM t
SELECT id FROM t WHERE id = 1 AND (b OR NOT b AND s IS NULL) AND NOT (id > 2 OR big IS NOT NULL) OR b IS NOT TRUE OR NOT NOT b
SELECT (b OR b) IS NOT NULL AS a, b IS UNKNOWN AS b, id + 1 IS NULL AS c, id IS DISTINCT FROM big AS d,
  v IS NOT DISTINCT FROM 'a' AS e, id IS DISTINCT FROM NULL AS f, NOT id = 1 AS g FROM t
SELECT id BETWEEN 1 AND 2 AS a, n NOT BETWEEN 1 AND big AS b, d BETWEEN SYMMETRIC '2025-01-01' AND '2024-01-01' AS c,
  id NOT BETWEEN SYMMETRIC 3 AND 2 AS d, b AND id BETWEEN 1 AND 2 AS e FROM t
SELECT id IN (1, 2) AS a, v IN ('a', 'b') AS b, s NOT IN ('a', 'b') AS c, id IN (1) AS d, id IN (big, small, 3, 4) AS e,
  big IN (1, 2) AS f, m IN ('sad', 'fine') AS g, id IN (1, 2.5) AS h, c IN ('xy', 'z') AS i, id NOT IN (big, 1) AS j FROM t
SELECT id = ANY (xs) AS a, id > ALL ('{0,1}') AS b, s LIKE ANY (ARRAY['a%', 'b%']) AS c, v = ANY (ARRAY['a']) AS d,
  id = ANY ((SELECT xs FROM t LIMIT 1)::int[]) AS e, '1' = ANY (xs) AS f FROM t
SELECT s LIKE 'a%' AS a, v NOT ILIKE 'A_' AS b, s ~ '^a' AS c, s SIMILAR TO 'a%' AS d, s LIKE 'a!%' ESCAPE '!' AS e, c LIKE 'x%' AS f FROM t
SELECT (id, big) = (1, 2) AS a, (id, v) <> (1, 'a') AS b, (id, d) < (1, '2024-05-05') AS c, (id, big) IN ((1, 2), (3, 4)) AS d,
  ROW(id, s)::text AS e, (id, s) IS NULL AS f, (id, s) IS DISTINCT FROM (1, 'a') AS g, to_jsonb(ROW(1, 'a'::text)) AS h FROM t
SELECT CASE WHEN b THEN 1 WHEN id > 1 THEN 2.5 END AS a, CASE v WHEN 'a' THEN v ELSE 'z' END AS b, id,
  1 + CASE id WHEN 1 THEN CASE WHEN b THEN 0 ELSE big END ELSE 2 END AS c, small FROM t WHERE CASE WHEN b THEN true ELSE b END
SELECT COALESCE(v, 'x') AS a, COALESCE(id, n, 0) AS b, NULLIF(v, '') AS c, NULLIF(id, 0) AS d, GREATEST(id, big) AS e, LEAST(d, tz) AS f FROM t
SELECT id::text AS a, (id + 1)::text AS b, (j ->> 'n')::int > 5 AS c, s::varchar(2) AS d, n::int AS e, (n + 1)::int * 2 AS f,
  id::int AS g, xs::text[] AS h, m::text AS i, 'sad'::text::mood AS j, d::timestamp(0) AS k, (s || s)::varchar = 'a' AS l, date(ts) AS m FROM t
SELECT ARRAY[1, 2.5] AS a, ARRAY[]::int[] AS b, ARRAY['a']::varchar[] AS c, ARRAY[id]::text[] AS d, xs[1] AS e, xs[1:2] AS f,
  xs[:id] AS g, (xs || 1)[id + 1] AS h, j['a']['b'] AS i, j -> 'a' ->> 'b' AS j, j #>> '{a,b}' AS k, j @> '{}' AS l, j ? 'a' AS m FROM t
SELECT lower(v) AS a, length(c) AS b, round(n, 1) AS c, round(f) AS d, abs(id) AS e, concat(s, 'x', id) AS f, format('%s-%s', 'a', id) AS g,
  jsonb_build_object('k', id) AS h, make_interval(days => id, mins => 2) AS i, left(s, 1) AS j, date_trunc('day', tz) AS k,
  to_char(d, 'YYYY') AS l, regexp_replace(s, '\D', '', 'g') AS m, array_length(xs, 1) AS n, md5(s) AS o, substring(s, 1, 2) AS p FROM t
SELECT extract(year FROM d) AS a, tz AT TIME ZONE 'Asia/Tokyo' AS b, substring(s FROM 2 FOR 1) AS c, position('b' IN s) AS d,
  trim(s) AS e, trim(LEADING 'a' FROM v) AS f, overlay(s PLACING 'z' FROM 2) AS g, substring(s FROM 'b.') AS h,
  (ts + span) AT TIME ZONE 'UTC' AS i, d + 1 AS j, tz - interval '1 hour' AS k, extract(epoch FROM tz - ts) AS l FROM t
SELECT current_date > d AS a, current_timestamp(0) > tz AS b, localtimestamp > ts AS c, now() > tz AS d, length(current_user) > 0 AS e FROM t
SELECT s COLLATE "C" < 'b' AS a, 't'::regclass::text AS b, 'other.t'::regclass::text AS c, 'mood'::regtype::text AS d FROM t ORDER BY s COLLATE "C"
SELECT to_jsonb(u) AS a, (u).big AS b, u IS NULL AS c, row_to_json(q.*) AS d FROM u, (SELECT 1 AS one) q
SELECT (array_agg(u ORDER BY id))[1].big, (jsonb_each('{"a": 1}')).key FROM u
-- Aggregates and windows
SELECT count(*), count(DISTINCT v) AS a, sum(id) FILTER (WHERE b) AS b, string_agg(s, ',' ORDER BY id DESC NULLS LAST, lower(s)) AS c,
  percentile_cont(0.5) WITHIN GROUP (ORDER BY id) AS d, max(v) AS e, avg(n) AS f, count(1) AS g FROM t
SELECT id, s, count(*) FROM t GROUP BY id HAVING count(*) > 0 ORDER BY count(*) DESC, 1
SELECT lower(s) AS name, id + 1 AS next, 'k' AS k, n::int FROM t GROUP BY 1, next, 3, n::int ORDER BY name NULLS FIRST, id + 1, k
SELECT count(*) FROM t GROUP BY ()
SELECT row_number() OVER (ORDER BY id) AS a, sum(id) OVER w AS b, sum(id) OVER (w ROWS 1 PRECEDING) AS c, count(*) OVER () AS d,
  lag(id, 1, 0) OVER (PARTITION BY lower(s), b ORDER BY id) AS e,
  sum(id) OVER (ORDER BY d RANGE BETWEEN '1 day' PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES) AS f,
  sum(id) OVER (ORDER BY id GROUPS BETWEEN CURRENT ROW AND 2 FOLLOWING) AS g FROM t WINDOW w AS (PARTITION BY b ORDER BY id)
SELECT DISTINCT b FROM t
SELECT DISTINCT ON (b, lower(s)) id FROM t ORDER BY b, lower(s), id
SELECT big AS id, id AS big FROM t ORDER BY t.id, id LIMIT 5 OFFSET 1
SELECT id FROM t ORDER BY id FETCH FIRST 1 ROW WITH TIES
SELECT id FROM t LIMIT ALL
SELECT t.id FROM t, u FOR UPDATE OF t SKIP LOCKED
SELECT FROM t
-- FROM
SELECT t.id, x."Odd Name", "order", o.w FROM t JOIN u x ON x.id = t.id LEFT JOIN other.t o ON o.id = x.id CROSS JOIN u y (a, b, c, d)
SELECT * FROM u JOIN other.t USING (id)
SELECT id, s, size FROM t FULL JOIN u USING (id, big)
SELECT id, t.id AS own FROM t RIGHT JOIN u USING (id) LEFT JOIN u again USING (id)
SELECT id, s FROM t NATURAL JOIN u
SELECT t.id FROM t LEFT JOIN (u JOIN other.t o ON true) ON t.id = u.id, ONLY u z
SELECT k.s, k.size FROM (t JOIN u ON t.id = u.id) k
SELECT k.a, k.w FROM (u JOIN other.t USING (id)) k (a)
SELECT to_jsonb(k) AS whole, (k).w FROM (u FULL JOIN other.t USING (id)) k (a)
SELECT (SELECT to_jsonb(k)) AS whole FROM u z LEFT JOIN (u JOIN other.t USING (id)) k ON k.id = z.id
SELECT (q.r).column1 AS a, NULL::record IS NULL AS b FROM (SELECT r FROM (VALUES (1, 2)) r LIMIT 1) q
SELECT id FROM u GROUP BY id, big, id
SELECT (xs[2:3])[1] AS a, ((ARRAY[j])[1])['a'] AS b FROM t
SELECT x.id FROM u JOIN other.t USING (id) AS x
SELECT to_jsonb(x) AS whole, (x).a FROM u x (a, b)
SELECT to_jsonb(u) AS whole, count(*) FROM u GROUP BY u
SELECT string_agg(DISTINCT v, ',' ORDER BY v) AS a, string_agg(id::text, ',' ORDER BY id) AS b FROM t
SELECT * FROM (SELECT id, 1, id + 1 AS next FROM t WHERE b) q (a), LATERAL (SELECT q.a * 2 AS twice) l, (SELECT 3 AS three)
SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) v (n, s), (VALUES (true)) w
VALUES (1, 'a'), (2, 'b')
CREATE VIEW named (a, b) AS VALUES (1, 2)
SELECT * FROM generate_series(1, 2), generate_series(1, 2) g, unnest('{a}'::text[]) WITH ORDINALITY x (item), lower('A')
SELECT t.id, e.key, x FROM t, jsonb_each(j) e, unnest(xs) x
SELECT * FROM unnest('{1}'::int[], '{a,b}'::text[]) z (a, b), ROWS FROM (generate_series(1, 2), generate_series(1, 3)) y (c, d)
SELECT * FROM jsonb_to_record('{"a": 1, "b": "sad"}') AS r (a int, b varchar(5))
SELECT c.relname, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = 'u'
SELECT last_value, is_called FROM other.counter
-- Subqueries, WITH and set operations
SELECT (SELECT max(id) FROM t) AS a, (SELECT count(*) FROM u WHERE u.id = t.id) + 1 AS b, ARRAY(SELECT id FROM u ORDER BY id) AS c FROM t
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t WHERE id = 1) AND NOT EXISTS (SELECT FROM u WHERE u.id = t.big) AND id IN (SELECT id FROM u)
  AND v NOT IN (SELECT "Odd Name" FROM u) AND id < ALL (SELECT big FROM u) AND (id, big) IN (SELECT id, big FROM u)
  AND (id, big) = (SELECT 1, 2) AND s LIKE ANY (SELECT 'a%')
WITH "Recent" AS (SELECT id FROM t), u (n) AS MATERIALIZED (SELECT id FROM "Recent") SELECT u.n, r.id, p.big FROM u, "Recent" r, public.u p
WITH RECURSIVE r (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r
SELECT id, 'a' AS tag FROM t UNION SELECT big, NULL FROM u UNION SELECT 1.5, 'c' ORDER BY tag, 1 DESC LIMIT 9
SELECT id FROM t UNION ALL SELECT id FROM u EXCEPT SELECT 3 INTERSECT SELECT 3
(SELECT id FROM t ORDER BY id LIMIT 1) UNION (SELECT id FROM u UNION ALL SELECT 7) UNION (WITH w AS (SELECT 8) SELECT * FROM w)
SELECT * FROM (SELECT d FROM t UNION SELECT '2020-01-01') q WHERE d IN (SELECT d FROM t UNION SELECT '2020-01-01')
SELECT u.id, (SELECT max(big) + min(u.big) FROM t) AS a FROM u GROUP BY u.id, (SELECT 1)
SELECT CASE WHEN b THEN NULL ELSE to_jsonb(t) END AS a, CASE WHEN b THEN ROW(1, 2) ELSE ROW(3, 4) END::text AS b, num_nulls(id, NULL) AS c FROM t
SELECT to_jsonb(x) AS a, x IS NULL AS b FROM t LEFT JOIN u x ON x.id = t.id
SELECT (jsonb_each(j)).*, (x).* FROM t, u x
SELECT id FROM t FULL JOIN u USING (id) FULL JOIN other.t o USING (id) GROUP BY id ORDER BY id
SELECT d - '2024-01-01' AS a, tz + '1 day' AS b, span * 2 AS c, u::text AS d, bytes || 'x' AS e, j - 'a' AS f, j -> 0 AS g, @ id AS h,
  - -1 AS i, (-1)::text AS j, 2 ^ -1 AS k, n + small AS l, small * big AS m, f / 2 AS n, sqrt(id) AS o, power(n, 2) AS p, big / 2.0 AS q FROM t
SELECT sum(small) AS a, avg(big) AS b, bool_or(b) AS c, array_agg(DISTINCT v ORDER BY v) AS d, min(c) AS e, stddev(r) AS f,
  jsonb_object_agg(coalesce(s, ''), id) AS g, string_agg(DISTINCT v, ',') AS h, mode() WITHIN GROUP (ORDER BY m) AS i FROM t
SELECT replace(v, 'a', c) AS a, split_part(s, ',', 1) AS b, lpad(id::text, 5, '0') AS c, to_timestamp(id) AS d, age(ts, ts) AS e,
  date_part('year', d) AS f, date_trunc('month', d) AS g, generate_series(1, id) AS h, array_to_string(xs, ',') AS i, jsonb_typeof(j) AS j,
  jsonb_set(j, '{a}', '1') AS k, array_append(xs, small) AS l, concat_ws('-', v, NULL, 'x') AS m, encode(bytes, 'hex') AS n FROM t
-- Tables and indexes
CREATE TABLE defaults (a serial, b varchar(5) DEFAULT 'x', c numeric DEFAULT 0, d bigint DEFAULT -1, e timestamptz DEFAULT now(),
  f date DEFAULT '2024-01-01', g mood DEFAULT 'it''s', h int[] DEFAULT '{}', i text DEFAULT 1, j bool DEFAULT 'yes', k int DEFAULT NULL,
  l varchar(5) DEFAULT NULL, m interval day DEFAULT '3', n int DEFAULT nextval('other.counter') * 2, o jsonb DEFAULT '{}', p text DEFAULT '',
  q int GENERATED ALWAYS AS (CASE WHEN a > 1 THEN a ELSE 0 END) STORED, r text GENERATED ALWAYS AS (upper(b) || '!') STORED)
ALTER TABLE t ADD CHECK (id > 0 AND n BETWEEN 0 AND 100), ADD CHECK (v IN ('a', 'b')), ADD CHECK (t IS NOT NULL) NOT VALID,
  ADD CHECK (CASE WHEN b THEN m <> 'sad' END), ADD CHECK ((b OR b) IS NOT NULL OR true), ADD CHECK (b)
CREATE INDEX ON t (lower(v), (id + 1) DESC, (s::varchar), COALESCE(s, ''), (j ->> 'n'), (xs[1])) INCLUDE (n) WHERE b AND v <> ''
CREATE INDEX ON t (s text_pattern_ops, v COLLATE "C" varchar_pattern_ops DESC, (lower(s) COLLATE "POSIX"), (id), extract(year FROM d))
CREATE TABLE ranges (at timestamptz, s text, n numeric) PARTITION BY RANGE (at, lower(s), (n + 1))
CREATE TABLE ranges_1 PARTITION OF ranges FOR VALUES FROM ('2024-01-01', 'a', -1) TO ('2025-01-01', MAXVALUE, MAXVALUE)
CREATE TABLE lists (m mood) PARTITION BY LIST (m); CREATE TABLE lists_1 PARTITION OF lists FOR VALUES IN ('it''s', NULL)
CREATE TABLE roads (origin int, goal int, name text)
SELECT origin, GROUPING(origin, goal) AS g, rank(2) WITHIN GROUP (ORDER BY goal DESC) AS r FROM roads
  GROUP BY DISTINCT name, ROLLUP (origin, (goal, name)), CUBE (1), GROUPING SETS ((), origin + 1, (origin, goal), ROLLUP (goal))
WITH RECURSIVE trip AS (SELECT * FROM roads UNION ALL SELECT r.* FROM roads r, trip t WHERE r.origin = t.goal)
  SEARCH BREADTH FIRST BY name, goal SET place CYCLE goal SET loops TO 1 DEFAULT 0 USING path SELECT name, loops FROM trip
SELECT * FROM roads r TABLESAMPLE BERNOULLI (100) REPEATABLE (3)
-- SQL/JSON
CREATE TABLE json_documents (id int, js jsonb, s text CHECK (s IS JSON OBJECT), g int GENERATED ALWAYS AS (JSON_VALUE(js, '$.a[0]' RETURNING int)) STORED)
CREATE INDEX json_by_path ON json_documents (JSON_VALUE(js, '$.a[1]' RETURNING int))
INSERT INTO json_documents VALUES (1, '{"a": [1, 2, {"x": "q"}], "d": "2020-01-02"}', '{"k": 1}'), (2, NULL, NULL)
SELECT JSON_OBJECT('a': id, 'b': s FORMAT JSON ABSENT ON NULL WITH UNIQUE KEYS RETURNING jsonb), JSON_ARRAY(id, js NULL ON NULL RETURNING text),
  JSON_ARRAY(SELECT 1 RETURNING text) AS q, JSON(s)::text AS j, JSON_SCALAR('x')::text AS x, JSON_SERIALIZE(s RETURNING bytea), s IS NOT JSON ARRAY AS n FROM json_documents
SELECT JSON_OBJECTAGG(id: js ABSENT ON NULL) FILTER (WHERE id > 0), JSON_ARRAYAGG(id ORDER BY id DESC RETURNING text) FROM json_documents
SELECT JSON_EXISTS(js, '$.a[*] ? (@ > $x)' PASSING id AS x ERROR ON ERROR), JSON_VALUE(js, '$.b' RETURNING numeric(5,2) DEFAULT 1 + 1 ON EMPTY),
  JSON_QUERY(js, '$.a[*]' WITH CONDITIONAL WRAPPER EMPTY OBJECT ON EMPTY), js @? 'strict $.a[last].x' AS e FROM json_documents WHERE id = 1
SELECT t.* FROM json_documents, JSON_TABLE(js, '$' AS top PASSING id AS n COLUMNS (o FOR ORDINALITY, d date, e bool EXISTS PATH '$.e',
  NESTED '$.a[*]' COLUMNS (v text FORMAT JSON PATH '$', w int PATH '$.x' DEFAULT 7 ON ERROR), z jsonb DEFAULT '1' ON EMPTY)) t
