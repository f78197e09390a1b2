-- A partial index has the same rows whichever zone writes them. Each case has its own schema; "b:" is a second session.
CREATE TABLE loan (id int PRIMARY KEY, made timestamptz, due date)
CREATE INDEX ON loan (due) WHERE made >= '2025-06-01' AND due >= '2025-06-01'
b: SET TimeZone = 'America/Denver'; INSERT INTO loan VALUES (1, '2025-06-01 03:00Z', '2025-07-07')
SELECT id FROM loan WHERE due = '2025-07-07' AND made >= '2025-06-01' AND due >= '2025-06-01'
-- A view's literals are read once, in its maker's zone and at its maker's time
SET TimeZone = 'America/Denver'; CREATE TABLE visit (id int, at timestamptz); INSERT INTO visit VALUES (1, '2025-06-01 03:00Z')
CREATE VIEW late AS SELECT id FROM visit WHERE at >= '2025-06-01'
b: SELECT * FROM late
CREATE VIEW made AS SELECT 'now'::timestamptz < now() AS is_past
SELECT * FROM made
DROP VIEW made
-- Aliases stay with their columns when one is dropped
CREATE TABLE t (gone int, a int, b int); INSERT INTO t VALUES (1, 2, 3); CREATE VIEW v AS SELECT second FROM t q (first, second)
ALTER TABLE t DROP gone
SELECT * FROM v
ALTER TABLE t DROP a
ALTER TABLE t ALTER a TYPE bigint
-- A whole row follows its table, and a star does not
CREATE TABLE t (a int, z int); INSERT INTO t VALUES (1, 2); CREATE VIEW whole AS SELECT jsonb_agg(t), (array_agg(t))[1].a FROM t
ALTER TABLE t ADD b int DEFAULT 9; ALTER TABLE t DROP z; ALTER TABLE t RENAME a TO c; CREATE VIEW star AS SELECT * FROM t
ALTER TABLE t ADD d int
SELECT * FROM whole, star
-- Defaults, checks and views follow the relations that they name
CREATE TABLE a (id int); CREATE TABLE t (r regclass DEFAULT 'a', n int CHECK (n < 'a'::regclass::oid::int))
CREATE VIEW z AS SELECT 1; CREATE VIEW v AS SELECT 'z'::regclass::text AS name; CREATE TABLE early (r regclass DEFAULT 'v')
ALTER TABLE a RENAME TO b; ALTER VIEW z RENAME TO zz
INSERT INTO t (n) VALUES (1) RETURNING r
DROP TABLE b
DROP VIEW zz
-- A view needs the key that it groups by
CREATE TABLE person (id int PRIMARY KEY, name text); CREATE VIEW v AS SELECT id, name, count(*) FROM person GROUP BY id
ALTER TABLE person ADD note text
ALTER TABLE person DROP CONSTRAINT person_pkey
CREATE TABLE pet (id int PRIMARY KEY, name text); CREATE VIEW w AS SELECT name FROM pet GROUP BY id
ALTER TABLE pet DROP CONSTRAINT pet_pkey CASCADE
SELECT * FROM w
CREATE TABLE whole (id int NOT NULL, name text) PARTITION BY LIST (id); CREATE TABLE part (name text, id int PRIMARY KEY)
CREATE VIEW x AS SELECT name FROM part GROUP BY id; ALTER TABLE whole ATTACH PARTITION part DEFAULT; INSERT INTO whole VALUES (1, 'a')
SELECT * FROM x
-- A view needs its sequence
CREATE SEQUENCE s; CREATE VIEW v AS SELECT last_value FROM s; CREATE TABLE t (n int DEFAULT nextval('s') + 1)
DROP SEQUENCE s
ALTER SEQUENCE s RENAME TO renamed
INSERT INTO t DEFAULT VALUES RETURNING n
CREATE SEQUENCE other; CREATE VIEW w AS SELECT currval('other'); ALTER TABLE t ADD m int DEFAULT nextval('other')
DROP SEQUENCE other CASCADE
-- Constraints keep their names and oids
CREATE TABLE a (n int NOT NULL, k int NOT NULL CHECK (k > 0) UNIQUE); ALTER TABLE a RENAME n TO m
CREATE TABLE seen AS SELECT oid AS id FROM pg_constraint WHERE conrelid = 'a'::regclass
ALTER TABLE a RENAME CONSTRAINT a_k_check TO positive; ALTER TABLE a RENAME CONSTRAINT a_k_key TO once; ALTER TABLE a RENAME TO b
SELECT conname FROM pg_constraint JOIN seen ON id = oid
ALTER TABLE b DROP CONSTRAINT a_n_not_null; DROP TABLE seen
CREATE TABLE a (k int NOT NULL); DROP TABLE a; CREATE TABLE copied (LIKE b INCLUDING ALL)
-- Operator classes are kept and checked
CREATE TABLE a (s text, n int); CREATE INDEX i ON a (s text_pattern_ops)
SELECT pg_get_indexdef('i'::regclass), opcname FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0] WHERE indexrelid = 'i'::regclass
CREATE INDEX ON a (n text_pattern_ops)
-- A sequence that is named by text is looked up on each use
CREATE TABLE a (i int DEFAULT nextval('afterwards'::text))
INSERT INTO a DEFAULT VALUES
CREATE SEQUENCE afterwards; INSERT INTO a DEFAULT VALUES; DROP SEQUENCE afterwards
-- Labels and types can be renamed under anything
CREATE TYPE e AS ENUM ('x', 'y'); CREATE TABLE t (a e DEFAULT 'x' CHECK (a <> 'y'), b e[] DEFAULT '{x,y}') PARTITION BY LIST (a)
CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('x'); CREATE INDEX ON t (a) WHERE a = 'x'; CREATE VIEW v AS SELECT 'x'::e AS x, 'x' AS s
ALTER TYPE e RENAME VALUE 'x' TO 'z'; ALTER TYPE e ADD VALUE 'x' BEFORE 'z'; ALTER TYPE e RENAME TO f
INSERT INTO t DEFAULT VALUES RETURNING *
CREATE TYPE g AS ENUM ('p'); CREATE TABLE u (a g[], s text DEFAULT 'p'::g CHECK (s::g = 'p'), n int); CREATE VIEW w AS SELECT 'p'::g::text
DROP TYPE g
DROP TYPE g CASCADE
-- Renames that make names collide
CREATE TABLE a (id int, x int); CREATE TABLE b (id int, y int); CREATE TABLE c (z int); INSERT INTO a VALUES (1, 2), (5, 6); INSERT INTO b VALUES (1, 3), (7, 8)
CREATE VIEW inner_using AS SELECT * FROM a JOIN b USING (id); CREATE VIEW full_using AS SELECT id, z FROM a FULL JOIN b USING (id) LEFT JOIN c ON true
CREATE VIEW by_nature AS SELECT * FROM a NATURAL JOIN b; CREATE VIEW aliased AS SELECT j.y FROM (a JOIN b ON x < y) j
CREATE VIEW nested AS SELECT x FROM a WHERE EXISTS (SELECT FROM b q WHERE q.id = a.id AND y > x) ORDER BY id
CREATE VIEW common AS WITH bb AS (SELECT 1 AS one) SELECT one, y FROM bb, b; CREATE VIEW sorted AS SELECT x AS k FROM a ORDER BY id LIMIT 1
ALTER TABLE a RENAME id TO k; ALTER TABLE a ADD id int; ALTER TABLE b ADD x int; ALTER TABLE c ADD id int; ALTER TABLE a ADD y int
ALTER TABLE a RENAME TO q; ALTER TABLE b RENAME TO bb; ALTER VIEW nested RENAME x TO renamed
-- A change of type reads checks and indexes again, and leaves the default
CREATE TABLE t (v varchar(5) DEFAULT 'a' CHECK (v IN ('a', 'b')), n int DEFAULT 1 CHECK (n > 0), d date CHECK (d > '2020-01-01'))
CREATE INDEX ON t (lower(v), (n / 2)) WHERE n <> 3; INSERT INTO t VALUES ('b', 5, '2021-01-01')
b: SET TimeZone = 'Asia/Tokyo'; ALTER TABLE t ALTER v TYPE text, ALTER n TYPE numeric, ALTER d TYPE timestamp
SELECT v FROM t WHERE lower(v) = 'b' AND n / 2 = 2.5 AND n <> 3
ALTER TABLE t ALTER d TYPE int USING 1
-- Columns move when a table is attached or copied
CREATE TABLE p (a int, b int CONSTRAINT positive CHECK (b > 0), g int GENERATED ALWAYS AS (b * 2) STORED) PARTITION BY RANGE (a)
CREATE TABLE c (gone int, g int GENERATED ALWAYS AS (b * 2) STORED, b int CONSTRAINT positive CHECK (b > 0), a int CHECK (a < b))
CREATE INDEX ON c ((b - a)) WHERE a > 0; CREATE VIEW v AS SELECT q.third, a FROM c q (first, second, third); ALTER TABLE c DROP gone
INSERT INTO c (a, b) VALUES (1, 5); CREATE TABLE copied (extra int, LIKE c INCLUDING ALL); INSERT INTO copied (a, b) VALUES (2, 3)
ALTER TABLE p ATTACH PARTITION c FOR VALUES FROM (0) TO (10)
INSERT INTO p VALUES (3, 2)
INSERT INTO p VALUES (3, 4)
ALTER TABLE p DROP b
SELECT a FROM c WHERE b - a = 4 AND a > 0
-- Stored conditions match those of statements
CREATE TABLE t (id int, state varchar(9), n numeric); CREATE UNIQUE INDEX ON t (id) WHERE state IN ('new', 'open') AND n NOT BETWEEN 1 AND 2
INSERT INTO t VALUES (1, 'new', 0), (1, 'open', 5) ON CONFLICT (id) WHERE state IN ('new', 'open') AND n NOT BETWEEN 1 AND 2 DO NOTHING
-- Functions that pause in a query run straight through in a definition
CREATE TABLE t (phone text CHECK (regexp_count(phone, '\d') > 2), digits text GENERATED ALWAYS AS (regexp_replace(phone, '\D', '', 'g')) STORED)
CREATE UNIQUE INDEX ON t (regexp_replace(phone, '\D', '', 'g')) WHERE regexp_instr(phone, '#') = 0; INSERT INTO t VALUES ('1-2-3'), ('4 5 6')
INSERT INTO t VALUES ('(12) 3')
INSERT INTO t VALUES ('1')
SELECT * FROM t WHERE regexp_replace(phone, '\D', '', 'g') = '456' AND regexp_instr(phone, '#') = 0
-- What cannot be a definition
CREATE TABLE t (a int)
CREATE VIEW v AS WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone
CREATE VIEW v AS SELECT 'missing'::regclass
ALTER TABLE t ADD CHECK (a IN (SELECT 1))
-- A statement that is sent again sees each change that bears on it
CREATE SCHEMA ahead; CREATE TYPE e AS ENUM ('x'); CREATE TABLE t (a e, n int DEFAULT 1); CREATE VIEW v AS SELECT 1 AS one; CREATE TABLE r ()
SELECT set_config('search_path', 'ahead, ' || current_schema, false)
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
b: CREATE TABLE unrelated (); ALTER TABLE r ADD n int
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
b: CREATE OR REPLACE VIEW v AS SELECT 2 AS one
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
b: ALTER TYPE e ADD VALUE 'y'
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
b: CREATE VIEW ahead.v AS SELECT 3 AS one
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
b: DELETE FROM t; CREATE TABLE parent (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent
INSERT INTO t (a) SELECT 'x' FROM v RETURNING *, enum_range(a), (SELECT one FROM v)
SELECT 'r'::regclass::text
b: ALTER TABLE r RENAME TO old; CREATE TABLE r ()
SELECT 'r'::regclass::text
-- A relation's whole row keeps its own names under an alias, and can be grouped
CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'x'), (1, 'x'), (2, NULL); CREATE VIEW v AS SELECT * FROM t
SELECT row_to_json(x), (x).p, (x.*).q, (x).*, row_to_json(y) FROM t x (p, q), v y (r)
SELECT (x).a FROM t x (p, q)
SELECT to_jsonb(u), ROW(t.a, t.b)::text, count(*) FROM t LEFT JOIN t u USING (b) GROUP BY u, ROW(t.a, t.b)
-- The whole row of a join survives changes to its tables
CREATE TABLE t (a int, b text); CREATE TABLE u (a bigint, c int); INSERT INTO t VALUES (1, 'x'); INSERT INTO u VALUES (1, 2)
CREATE VIEW v AS SELECT to_jsonb(j) FROM (t JOIN u USING (a)) j (p, q, r)
ALTER TABLE t RENAME b TO z; ALTER TABLE u RENAME TO j
SELECT * FROM v
-- A check may have the default name of a NOT NULL
CREATE TABLE t (e text NOT NULL, CONSTRAINT t_e_not_null CHECK (e IS NOT NULL))
-- A column keeps its collation
CREATE TABLE t (a text COLLATE "C", b text[] COLLATE "POSIX", c text COLLATE "C", d text); CREATE INDEX ON t (a COLLATE "C", c)
ALTER TABLE t ALTER c TYPE varchar, ALTER d TYPE text COLLATE "C"; CREATE TABLE u (LIKE t)
SELECT column_name, collation_name FROM information_schema.columns WHERE (table_schema, table_name) = (current_schema, 'u')
CREATE TABLE n (a int COLLATE "C")
-- A default that cannot take a new type is reported before a check
CREATE TABLE t (a int DEFAULT 1 CHECK (a < 3))
ALTER TABLE t ALTER a TYPE boolean USING a > 0
