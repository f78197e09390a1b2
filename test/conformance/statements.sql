-- One statement a line, each of which must give PostgreSQL's rows, column names and types, or its SQLSTATE.
CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy')
CREATE TABLE users (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name varchar(20) NOT NULL, code char(4), email text UNIQUE, tags text[] DEFAULT '{}', profile jsonb, feeling mood DEFAULT 'ok', born date, score real, boss int REFERENCES users)
CREATE TABLE orders (id bigserial PRIMARY KEY, user_id int NOT NULL REFERENCES users ON DELETE CASCADE, total numeric(10,2) CHECK (total >= 0), placed timestamptz, paid boolean NOT NULL DEFAULT false, doubled numeric GENERATED ALWAYS AS (total * 2) STORED)
CREATE INDEX ON orders (user_id, placed DESC)
CREATE UNIQUE INDEX users_lower ON users (lower(name))
CREATE TABLE bag (a int, b text)
INSERT INTO users (name, code, email, tags, profile, born, score) VALUES ('Ann', 'a', 'ann@example.com', '{x,y}', '{"age": 31, "pets": ["cat"]}', '1990-02-03', 1.5), ('Bo', 'bb', NULL, DEFAULT, '{"age": 20}', NULL, 0.1), ('Cy', NULL, 'cy@example.com', ARRAY['y'], NULL, '2001/1/1', NULL) RETURNING *
UPDATE users SET boss = id - 1, feeling = 'happy' WHERE id > 1 RETURNING id, boss, feeling
INSERT INTO orders (user_id, total, placed) SELECT 1 + i % 2, i * 10.005, timestamptz '2024-03-01 10:00+00' + i * interval '1 day' FROM generate_series(1, 7) i RETURNING *
INSERT INTO bag VALUES (1, 'x'), (1, 'x'), (2, NULL), (NULL, 'y')
INSERT INTO bag DEFAULT VALUES RETURNING *
INSERT INTO bag SELECT '7', 8 RETURNING *
INSERT INTO bag (SELECT NULL, 'q' ORDER BY 2)
-- Names and types of outputs
SELECT 1, 'a', 1.5, NULL, true, 3000000000, 1e3, -2147483648, 99999999999999999999, 1::int8, 'x'::varchar(3), now() IS NULL, 0x1F, 1_000
SELECT CASE WHEN true THEN id END, CASE id WHEN 1 THEN 'one' ELSE name END, coalesce(email, name), nullif(name, 'Bo'), greatest(id, 2.5), ARRAY[id, 2], ROW(id, name), (SELECT max(id) FROM users), EXISTS (SELECT 1), tags[1], tags[1:1], profile['age'] FROM users
SELECT u.* FROM users u ORDER BY id
SELECT FROM users
SELECT count(*), sum(id), avg(id), sum(score), min(name), max(code), max(feeling), min(born), array_agg(name ORDER BY id DESC) FROM users
SELECT date(placed), text(id), int8(user_id) FROM orders
SELECT name COLLATE "C" FROM users ORDER BY name COLLATE "C" DESC
SELECT current_date - current_date, pg_typeof(localtimestamp(0))::text, current_user = session_user
-- Comparisons across types
SELECT code = 'a', code = 'a  ', code = name, code = email, code::text = 'a', code LIKE 'a', code || '|' FROM users
SELECT score = 0.1, score = 0.1::real, score = '0.1', score > 1, score IN (0.1, 1.5), score IN (1.5) FROM users
SELECT born < now(), born = timestamp '1990-02-03', born BETWEEN '1990-01-01' AND '1991-01-01' FROM users
SELECT id FROM users WHERE id = 2.0 OR id = 3::int8 OR id IN (1.5, 7)
SELECT id FROM users WHERE feeling > 'ok' AND feeling IN ('happy', 'sad') ORDER BY feeling, id
SELECT 1 = ANY('{1,2}'), 3 <> ALL(ARRAY[1, NULL]), 'a' LIKE ANY(ARRAY['b%', 'a%']), 'x' = ANY(tags), tags @> ARRAY['y'], tags = '{y}' FROM users
SELECT (1, 'a') = (1, 'a'), (1, 2) < (1, NULL), (1, NULL) IS NULL, (NULL, NULL) IS NULL, (1, NULL) IS NOT NULL, (1, 2) IS DISTINCT FROM (1, NULL), (1, 'b') IN ((1, 'a'), (1, 'b'))
SELECT 5 BETWEEN SYMMETRIC 9 AND 1, NULL IS UNKNOWN, (1 = NULL) IS NOT TRUE, 1 IN (NULL, 2), 1 NOT IN (2, 3), NULL IN (1, 2), 'a' IN ('a', 'b')
SELECT 'a_b' LIKE 'a#_b' ESCAPE '#', 'AB' ILIKE 'a%', 'abc' SIMILAR TO '(a|b)%', 'abc' NOT SIMILAR TO 'x%', 'abc' ~ '^a', 1 OPERATOR(pg_catalog.+) 2
SELECT interval '3' day, interval '1:30' minute to second, '1.239'::numeric(4,2), 'abcdef'::char(3), '{1.25}'::numeric(3,1)[], ARRAY[]::int[], ARRAY['1', '2']::int[]
SELECT extract(year FROM born), substring(name FROM 2 FOR 1), position('n' IN name), trim(BOTH 'A' FROM name), placed AT TIME ZONE 'Asia/Tokyo' FROM users, orders WHERE orders.id = 1
SELECT nullif(born, now()), nullif(id, 1.5), nullif(id, 2::int8), nullif(code, 'a') FROM users
SELECT relname, relkind FROM pg_catalog.pg_class WHERE oid = 'users'::regclass OR relname IN ('users_lower', 'orders_id_seq')
SELECT 1 = 'a'
SELECT 1 = true
SELECT name = 1 FROM users
SELECT id IN (1, 'x'::text) FROM users
SELECT '{}'::json = '{}'::json
SELECT ARRAY[]
SELECT ARRAY[1, 'a'::text]
SELECT 1 WHERE 1
SELECT CASE WHEN true THEN 1 ELSE 'a'::text END
SELECT true::date
SELECT 1::nothing
SELECT nothing(1)
SELECT 1 / 0 FROM users WHERE false
SELECT CASE WHEN id > 0 THEN 1 ELSE 1 / (id - id) END, coalesce(1, 1 / 0), false AND 1 / 0 = 1 FROM users
-- Scopes
SELECT id FROM users, orders
SELECT users.id FROM users u
SELECT u.nothing FROM users u
SELECT * FROM users, users
SELECT * FROM nothing
SELECT *
SELECT public.users.id FROM public.users
SELECT * FROM bag AS x(p, q, r)
SELECT p, b FROM bag AS x(p)
SELECT * FROM users u, (SELECT u.id) s
SELECT * FROM bag x JOIN bag y USING (a)
SELECT * FROM bag x NATURAL FULL JOIN (VALUES (1::int8, 'k'), (9, 'l')) y(a, c)
SELECT j.* FROM (bag x RIGHT JOIN bag y USING (b)) j
SELECT k.a FROM bag x JOIN bag y USING (a) AS k
SELECT * FROM bag JOIN users USING (nothing)
SELECT u.id, to_json(r), r IS NULL FROM users u LEFT JOIN bag r ON r.a = u.id
SELECT u.id, row_to_json(s) FROM users u LEFT JOIN (SELECT a FROM bag) s ON s.a = u.id
SELECT (r).a, (r).*, r::text FROM bag r
SELECT count(b.*), count(DISTINCT (a, b)) FROM bag b
-- Grouping
SELECT u.id, u.name, u.profile, count(o.id), coalesce(sum(o.total), 0) FROM users u LEFT JOIN orders o ON o.user_id = u.id GROUP BY u.id ORDER BY u.id
SELECT user_id % 2 AS odd, count(*) FILTER (WHERE total > 30) FROM orders GROUP BY odd HAVING sum(total) > 0 ORDER BY 1
SELECT date_trunc('week', placed), sum(total) FROM orders GROUP BY date_trunc('week', placed) ORDER BY 2 DESC
SELECT a + 1 FROM bag GROUP BY a + 1 ORDER BY a + 1
SELECT 'k', count(*) FROM bag GROUP BY 1
SELECT a, b FROM bag GROUP BY (a, b)
SELECT count(*) FROM bag GROUP BY ()
SELECT 1 FROM bag HAVING true
SELECT a, (SELECT count(*) FROM users WHERE id = bag.a), (SELECT max(bag.b)) FROM bag GROUP BY a
SELECT sum((SELECT id FROM users WHERE id = a)) FROM bag
SELECT (SELECT name FROM users WHERE id = a) n, count(*) FROM bag GROUP BY n
SELECT string_agg(DISTINCT name, ',' ORDER BY name), jsonb_object_agg(name, id), json_agg(id ORDER BY id) FROM users
SELECT min(id), max(id), max(placed) FROM orders WHERE user_id = 1
SELECT b FROM bag GROUP BY a
SELECT a FROM bag WHERE count(*) > 1
SELECT sum(count(*)) FROM bag
SELECT count(*) FROM bag GROUP BY 1
SELECT a FROM bag GROUP BY 3
SELECT (SELECT b) FROM bag GROUP BY a
SELECT lower(DISTINCT b) FROM bag
SELECT profile::json FROM users GROUP BY 1
-- Ordering and limits
SELECT DISTINCT ON (user_id) user_id, id FROM orders ORDER BY user_id, placed DESC
SELECT DISTINCT ON (user_id) id FROM orders ORDER BY placed
SELECT DISTINCT a FROM bag ORDER BY b
SELECT a AS b, b AS a FROM bag ORDER BY a, b
SELECT a AS x, b AS x FROM bag ORDER BY x
SELECT a FROM bag ORDER BY 'a'
SELECT user_id FROM orders ORDER BY user_id FETCH FIRST 1 ROW WITH TIES
SELECT id FROM orders ORDER BY id DESC LIMIT (SELECT count(*) FROM users) OFFSET 1.4
SELECT id FROM orders ORDER BY id LIMIT ALL OFFSET NULL
SELECT id FROM orders LIMIT -1
SELECT id FROM orders LIMIT id
SELECT id FROM orders WHERE (user_id, id) > (1, 4) ORDER BY user_id, id LIMIT 3
SELECT name FROM users ORDER BY (SELECT sum(total) FROM orders WHERE user_id = users.id) DESC NULLS LAST
-- Windows
SELECT id, row_number() OVER w, sum(total) OVER (w ROWS 1 PRECEDING), lag(total, 1, 0) OVER w, ntile(2) OVER w FROM orders WINDOW w AS (PARTITION BY user_id ORDER BY id)
SELECT user_id, sum(total), rank() OVER (ORDER BY sum(total) DESC), sum(sum(total)) OVER () FROM orders GROUP BY user_id
SELECT id, count(*) OVER (ORDER BY placed RANGE BETWEEN '2 days' PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY total RANGE 15 PRECEDING) FROM orders
SELECT * FROM (SELECT id, user_id, row_number() OVER (PARTITION BY user_id ORDER BY total DESC) n FROM orders) s WHERE n <= 2 AND user_id = 1
SELECT id FROM orders WHERE row_number() OVER () = 1
SELECT row_number() FROM orders
SELECT count(*) OVER nothing FROM orders
-- Sets of rows
SELECT id, unnest(tags), generate_series(1, id) FROM users
SELECT unnest(tags) t, count(*) FROM users GROUP BY t ORDER BY t
SELECT generate_series(1, generate_series(1, 3))
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']) WITH ORDINALITY AS t(n, s, o)
SELECT * FROM generate_series(1, (SELECT max(id) FROM users)) g, lower('X') l
SELECT u.id, e.key, e.value FROM users u, jsonb_each(u.profile) e
SELECT u.id, p FROM users u LEFT JOIN LATERAL jsonb_array_elements_text(u.profile->'pets') p ON true
SELECT jsonb_each_text(profile), (jsonb_each(profile)).key FROM users
SELECT 1 WHERE generate_series(1, 2) = 1
SELECT u.id, o.* FROM users u LEFT JOIN LATERAL (SELECT coalesce(json_agg(json_build_array(id, total)), '[]'::json) AS data FROM (SELECT * FROM orders WHERE user_id = u.id ORDER BY placed DESC LIMIT 2) s) o ON true
SELECT ARRAY(SELECT id FROM orders WHERE user_id = u.id ORDER BY id) FROM users u
SELECT (SELECT id FROM users)
SELECT (SELECT 1, 2)
SELECT id FROM users WHERE (id, name) IN (SELECT 1, 'Ann') OR (id, email) NOT IN (SELECT a, b FROM bag)
SELECT NULL UNION SELECT 1 UNION ALL SELECT 2.5 UNION SELECT '3' ORDER BY 1
SELECT 1, 2 UNION SELECT 1
SELECT 1 UNION SELECT 'a'::text
(SELECT a FROM bag ORDER BY a LIMIT 2) EXCEPT ALL SELECT 1
VALUES (1, 'a'), (2.5, NULL) ORDER BY column1 DESC
VALUES (1), (1, 2)
TABLE bag
-- WITH
WITH RECURSIVE chain(id, path) AS (SELECT id, ARRAY[id] FROM users WHERE boss IS NULL UNION ALL SELECT u.id, path || u.id FROM users u JOIN chain c ON u.boss = c.id) SELECT * FROM chain
WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT (i + 1) % 5 FROM n) SELECT sum(i) FROM n
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 3
WITH RECURSIVE a AS (SELECT 1 x), b AS (SELECT x FROM a UNION ALL SELECT x + 1 FROM (SELECT * FROM b) s WHERE x < 3) SELECT * FROM b
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1.5 FROM n) SELECT * FROM n
WITH RECURSIVE n(i) AS (SELECT i FROM n) SELECT * FROM n
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT (SELECT i FROM n)) SELECT * FROM n
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT a.i FROM n a, n b) SELECT * FROM n
WITH r AS (SELECT random() x) SELECT a.x = b.x FROM r a, r b
WITH users AS (SELECT id + 10 AS id FROM users) SELECT (SELECT max(id) FROM users), id FROM users
SELECT id, (WITH m AS MATERIALIZED (SELECT u.id * 2 x) SELECT (SELECT x FROM m)) FROM users u
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1
-- Views
CREATE VIEW spend AS SELECT u.name, b.*, sum(o.total) AS total FROM users u JOIN orders o ON o.user_id = u.id LEFT JOIN bag b ON b.a = u.id GROUP BY 1, 2, 3
ALTER TABLE bag ADD COLUMN c int DEFAULT 4
ALTER TABLE bag RENAME COLUMN b TO z
SELECT * FROM spend WHERE name = 'Ann'
ALTER TABLE bag DROP COLUMN z
ALTER TABLE bag DROP COLUMN c
DROP VIEW spend
-- Writes
UPDATE orders o SET total = o.total + u.id, paid = DEFAULT FROM users u WHERE u.id = o.user_id AND u.name = 'Bo' RETURNING o.id, total, doubled, u.name
UPDATE users SET (code, score) = (SELECT 'zz', max(total) FROM orders WHERE user_id = users.id), tags[2] = 'n' WHERE id = 1 RETURNING code, score, tags
UPDATE users SET (code, score) = ('y', DEFAULT) WHERE id = 2 RETURNING old.code, new.code, score
UPDATE users SET id = 5
UPDATE users SET code = 'toolong'
UPDATE users SET code = 'a', code = 'b'
UPDATE users SET born = 5
UPDATE users SET nothing = 1
INSERT INTO users (id, name) VALUES (9, 'Di')
INSERT INTO users (id, name) OVERRIDING SYSTEM VALUE VALUES (9, 'Di') RETURNING id
INSERT INTO users (name, name) VALUES ('a', 'b')
INSERT INTO users (name) VALUES ('a', 'b')
INSERT INTO users (name, code) VALUES ('a')
INSERT INTO users (name) VALUES ('ann') ON CONFLICT (lower(name)) DO UPDATE SET email = excluded.name || users.email RETURNING id, email
INSERT INTO users AS u (name, email) VALUES ('Ed', 'cy@example.com') ON CONFLICT ON CONSTRAINT users_email_key DO UPDATE SET score = 1 WHERE u.score > 0
INSERT INTO users (name) VALUES ('Ann') ON CONFLICT (name) DO NOTHING
INSERT INTO orders (user_id, doubled) VALUES (1, 1)
WITH moved AS (DELETE FROM orders WHERE total > 50 RETURNING id, user_id) INSERT INTO bag SELECT id, user_id FROM moved RETURNING *
WITH unread AS (INSERT INTO bag VALUES (100, 'w')) SELECT count(*) FROM bag
WITH silent AS (DELETE FROM bag WHERE false) SELECT * FROM silent
UPDATE orders SET paid = true WHERE id = (SELECT id FROM orders WHERE NOT paid ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id
UPDATE orders SET paid = true WHERE id IN (SELECT id FROM orders WHERE NOT paid ORDER BY id LIMIT 2 FOR UPDATE) RETURNING id
SELECT o.id FROM orders o JOIN users u ON u.id = o.user_id ORDER BY o.id LIMIT 2 FOR UPDATE OF o NOWAIT
SELECT count(*) FROM orders FOR UPDATE
SELECT * FROM users u LEFT JOIN orders o ON o.user_id = u.id FOR UPDATE
DELETE FROM bag b USING users u WHERE u.id = b.a RETURNING b.*, u.name
DELETE FROM users WHERE NOT EXISTS (SELECT FROM users other WHERE other.boss = users.id) RETURNING id
SELECT * FROM bag
SELECT * FROM orders ORDER BY id
-- JSON, arrays and ordered sets
CREATE TABLE docs (id int PRIMARY KEY, doc jsonb, tags text[], m mood, v varchar(5)[], at timestamptz)
INSERT INTO docs VALUES (1,'{"items":[{"n":1},{"n":2}]}','{a,b}','ok','{x}','2024-01-01'),(2,NULL,NULL,NULL,NULL,NULL)
CREATE INDEX ON docs ((doc->>'k'))
SELECT id, e->>'n', e.value, e FROM docs, jsonb_array_elements(doc->'items') e ORDER BY 2
SELECT id, e FROM docs LEFT JOIN jsonb_array_elements(doc->'items') e ON true ORDER BY 1,2
SELECT e FROM jsonb_array_elements('[1]') WITH ORDINALITY e
SELECT t, v FROM unnest(ARRAY[1]) t(v)
SELECT * FROM jsonb_each('{"a":1,"b":"x"}')
SELECT (json_each_text('{"a":1,"b":"x"}')).*
SELECT jsonb_each('{"a":1}')
SELECT * FROM unnest(ARRAY[1,2],ARRAY['a']) WITH ORDINALITY
SELECT json_agg(d ORDER BY id), jsonb_agg(d ORDER BY id), json_agg(tags ORDER BY id), json_agg(id ORDER BY id), json_agg_strict(m) FROM docs d
SELECT json_agg(id), jsonb_object_agg(id,id), array_agg(id) FROM docs WHERE false
SELECT json_object_agg(id, tags ORDER BY id), jsonb_object_agg(id % 1, m ORDER BY id) FROM docs
SELECT jsonb_object_agg(m, 1) FROM docs
SELECT json_object_agg(m, 1) FROM docs
SELECT row_to_json(d), to_jsonb(d) - 'doc', row_to_json(ROW(1,'a'), true) FROM docs d ORDER BY id
SELECT array_to_json(array_agg(row_to_json(t))), array_to_json(array_agg(t)) FROM (SELECT id, m FROM docs ORDER BY 1) t
SELECT array_agg(m ORDER BY id), array_agg(DISTINCT id), array_remove(array_agg(m), NULL) FROM docs
SELECT array_agg(id) OVER (ORDER BY id), json_agg(id) OVER (ORDER BY id) FROM docs
SELECT coalesce(json_agg(id) FILTER (WHERE id > 5), '[]') FROM docs
UPDATE docs SET doc['a'][2]['b'] = '1' RETURNING doc
UPDATE docs SET doc['items'][0] = '5', doc['z'] = NULL RETURNING doc
UPDATE docs SET doc['z']['y'] = '5' RETURNING doc
UPDATE docs SET doc['a'][-9] = '5' RETURNING doc
SELECT doc['items']['0'], doc['a'][2]['b'], doc[0] FROM docs ORDER BY id
UPDATE docs SET tags[4] = 'd' WHERE id = 1 RETURNING tags, tags[2:], tags[:1], tags[0], tags[3:2], tags[-1:1]
UPDATE docs SET tags = array_append(tags,'z'), v = v || 'y'::varchar WHERE id = 1 RETURNING tags, v
SELECT v @> ARRAY['x']::varchar[], v && '{y}', array_to_string(v,'-'), array_position(v,'y') FROM docs ORDER BY id
SELECT ARRAY(SELECT unnest(tags) ORDER BY 1) FROM docs ORDER BY id
SELECT jsonb_set(doc,'{q}',to_jsonb(id)) || jsonb_build_object('m', m) FROM docs ORDER BY id
SELECT x FROM jsonb_array_elements_text('["a"]') x WHERE x = 'a'
SELECT * FROM jsonb_to_recordset('[{"a":1}]') AS x(a int)
SELECT jsonb_build_object('a', 1) = '{"a":1}', 'a' || 1, 1 || 'a', 'a' || NULL, '{"a":1}'::jsonb || 'x'::text
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM docs
SELECT stddev(id), variance(id), corr(id,id), bool_and(id>1), string_agg(id::text, ',' ORDER BY id DESC), avg(interval '1 day'), sum(interval '1 h') FROM docs
SET timezone = 'Asia/Kolkata'
SELECT to_json(at), to_json(at::date) FROM docs ORDER BY id
SET timezone = 'UTC'
SELECT percentile_cont(ARRAY[0,0.25,NULL,1]) WITHIN GROUP (ORDER BY i DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY i::text), percentile_disc(ARRAY[0,0.9]) WITHIN GROUP (ORDER BY i), mode() WITHIN GROUP (ORDER BY i % 3) FROM generate_series(1,10) i
SELECT i % 2, percentile_cont(0.9) WITHIN GROUP (ORDER BY nullif(i, 3) * 1.5) FILTER (WHERE i > 1), mode() WITHIN GROUP (ORDER BY i DESC) FROM generate_series(1,10) i GROUP BY 1 ORDER BY 1
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id), mode() WITHIN GROUP (ORDER BY m) FROM docs WHERE false
SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY id) FROM docs
SELECT percentile_cont(0.5, id) FROM docs
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY at - at) FROM docs
SELECT make_interval(1, days => 3, secs => 1.5), jsonb_set('{}', '{a}', '1', create_if_missing => false), make_date(day => 1, year => 2020, month => 2)
SELECT make_interval(day => 3)
SELECT make_interval(days => 3, 1)
SELECT make_date(day => 3)
SELECT * FROM json_to_recordset('[{"a":1,"b":"x","c":[1,null],"d":{"e": 1},"z":0,"n":1.234},{"a":"2","b":[1],"d":"s","c":"{3}"}]') AS x(a int, b text, c int[], d jsonb, n numeric(4,1))
SELECT id, r.*, r FROM docs, jsonb_to_record(doc) r(items jsonb) ORDER BY id
SELECT * FROM jsonb_to_recordset('[1]') AS x(a int)
SELECT * FROM jsonb_to_recordset('{}') AS x(a int)
SELECT * FROM jsonb_to_record('{"a":"x"}') AS x(a int)
SELECT * FROM jsonb_to_record('{"a":"long"}') AS x(a varchar(2))
SELECT * FROM jsonb_to_record('{}')
SELECT * FROM jsonb_to_record('{"m":"ok"}') AS (m mood)
SELECT enum_range(NULL::mood), enum_first(NULL::mood), enum_last('ok'::mood), enum_range('ok'::mood, NULL), enum_range('happy'::mood, 'sad')
SELECT '{1}'::json[] @> '{1}'
SELECT array_fill(7, '{-1}')
SELECT jsonb_array_elements('{}')
SELECT jsonb_build_object(NULL, 1)
SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY i * interval '1 day') FROM generate_series(1, 4) i
