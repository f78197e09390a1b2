-- One statement a line, as in statements.sql.
-- Domains
CREATE DOMAIN amount AS int NOT NULL DEFAULT 1 CONSTRAINT above_zero CHECK (VALUE > 0)
CREATE DOMAIN digit AS amount CHECK (VALUE < 10)
CREATE DOMAIN code AS varchar(3) CHECK (VALUE ~ '^[a-z]+$')
CREATE DOMAIN codes AS code[] CHECK (cardinality(VALUE) < 3)
CREATE DOMAIN doc AS jsonb CHECK (VALUE ? 'k')
CREATE DOMAIN broken AS int UNIQUE
CREATE DOMAIN broken AS int DEFAULT 'x'
CREATE DOMAIN broken AS int CHECK (VALUE IN (SELECT 1))
CREATE DOMAIN broken AS record
SELECT 5::digit, 'abcd'::code, '{a,b}'::codes, ('{"k":[1]}'::doc)['k'], to_json(5::digit), 5::digit + 0.5, 'a'::code LIKE 'a%'
SELECT pg_typeof(1::digit + 1), pg_typeof(coalesce(1::digit, 2::digit)), pg_typeof(coalesce(1::digit, 2)), pg_typeof(ARRAY[1::digit]), pg_typeof(max(1::digit)), pg_basetype('digit')
SELECT digit(3), code('abcd')
CREATE VIEW digits AS SELECT digit(i) FROM generate_series(8, 10) i
SELECT * FROM digits
SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = 'public'
SELECT 0::digit
SELECT 10::digit
SELECT NULL::digit
SELECT '{a,B}'::codes
SELECT '{a,b,c}'::codes
SELECT ARRAY[1, NULL]::amount[]
SELECT (SELECT array_agg(i) FROM generate_series(0, 3) i)::amount[]
SELECT cardinality((SELECT array_agg(i % 9 + 1) FROM generate_series(1, 90000) i)::digit[])
SELECT cardinality((SELECT array_agg(90000 - i) FROM generate_series(1, 90000) i)::amount[])
SELECT '{"a","abcd"}'::code[]
CREATE TABLE stock (id digit PRIMARY KEY, n amount, c code, cs codes, twice digit GENERATED ALWAYS AS (n * 2) STORED)
CREATE INDEX ON stock (c) WHERE n > 1
INSERT INTO stock (id, c, cs) VALUES (1, 'a', '{a}'), (2, NULL, NULL) RETURNING *
INSERT INTO stock (id, n) VALUES (3, 5)
INSERT INTO stock (id, n) VALUES (3, NULL)
INSERT INTO stock (id, c) VALUES (3, 'abcd')
INSERT INTO stock (id, n) SELECT 3, n - 1 FROM stock WHERE id = 1
UPDATE stock SET n = n + 1, cs[2] = 'z' WHERE id = 1 RETURNING *
UPDATE stock SET cs[3] = 'z' WHERE id = 1
UPDATE stock SET cs[1] = 'Z' WHERE id = 1
SELECT id, id IN (1, 20), c = 'a', c = ANY (cs), cs || 'q'::code, nullif(n, 1) FROM stock WHERE id < 50 ORDER BY id
SELECT id FROM stock WHERE c = 'a' AND n > 1
SELECT (n + 1)::digit, count(*) FROM stock GROUP BY (n + 1)::digit
CREATE TABLE orders (item amount REFERENCES stock ON DELETE SET NULL)
INSERT INTO orders VALUES (2)
DELETE FROM stock WHERE id = 2
CREATE DOMAIN required AS text NOT NULL
ALTER TABLE stock ADD r required
ALTER TABLE stock ADD r required DEFAULT 'x', ADD a amount
ALTER TABLE stock ALTER r TYPE digit USING 0
ALTER DOMAIN amount ADD CONSTRAINT even CHECK (VALUE % 2 = 0)
ALTER DOMAIN amount ADD CONSTRAINT even CHECK (VALUE % 2 = 0) NOT VALID
SELECT 3::digit
ALTER DOMAIN amount VALIDATE CONSTRAINT even
ALTER DOMAIN amount RENAME CONSTRAINT even TO paired
SELECT conname, contype, convalidated, pg_get_constraintdef(oid) FROM pg_constraint WHERE contypid IN ('amount'::regtype, 'digit'::regtype, 'codes'::regtype)
ALTER DOMAIN amount DROP CONSTRAINT paired
ALTER DOMAIN amount DROP CONSTRAINT paired
ALTER DOMAIN code SET NOT NULL
ALTER DOMAIN codes SET NOT NULL
CREATE FUNCTION is_short(t text) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT count(*) < 3 FROM generate_series(1, length(t))'
ALTER DOMAIN required ADD CHECK (is_short(VALUE))
SELECT '{ab,abc}'::required[]
UPDATE stock SET r = r || 'yz'
DROP FUNCTION is_short
DROP FUNCTION is_short CASCADE
SELECT 'long enough'::required
SELECT column_name, data_type, domain_name, udt_name, is_nullable, character_maximum_length FROM information_schema.columns WHERE table_name = 'stock'
DROP DOMAIN code
DROP DOMAIN code CASCADE
SELECT * FROM stock
CREATE TABLE spread (k digit) PARTITION BY HASH (k)
CREATE TABLE spread0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0)
CREATE TABLE spread1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1)
INSERT INTO spread SELECT generate_series(1, 9)
SELECT * FROM spread0
-- Composite types
CREATE TYPE place AS (street varchar(5), number digit, since date)
CREATE TYPE person AS (name text, home place, past place[])
CREATE DOMAIN named AS person CHECK ((VALUE).name IS NOT NULL AND (VALUE).home IS NOT NULL)
CREATE TYPE broken AS (a int, a int)
CREATE TABLE place ()
ALTER TYPE place ADD ATTRIBUTE owner person
SELECT '("a ""b",1,2020-01-02)'::place, ROW('long name', 2, '2021-03-04')::place, ('(,1,)'::place).*, NULL::place
SELECT '(long name,1,)'::place
SELECT '(a,0,)'::place
SELECT '(a,1)'::place
SELECT '(a,1,,)'::place
SELECT '(a,1,) x'::place
SELECT '(x,"(a,1,)","{""(b,,)""}")'::person
SELECT ROW('a', 1)::place
SELECT ROW('a', true, NULL)::place
SELECT s::place FROM (VALUES ('a', 1, NULL::date), ('b', 2, NULL)) s
CREATE TABLE people (p person, at place PRIMARY KEY, who named)
CREATE INDEX ON people (((p).name))
INSERT INTO people VALUES (('Ann', ('a', 1, NULL), '{}'), ('a', 1, NULL), NULL)
INSERT INTO people (at, who.name, who.home) VALUES (('a', 1, NULL), 'Bo', ('b', 2, '2020-01-01')), (('a', 1, '2020-01-01'), 'Cy', ('c', 3, '2020-01-01')), (('b', 1, NULL), 'Di', ('d', 4, '2020-01-01'))
UPDATE people SET p.name = (who).name, p.home.number = 7, p.past[1].number = 8 RETURNING p
UPDATE people SET p.home.street = 'too long'
UPDATE people SET who.name = NULL
UPDATE people SET p.nothing = 1
SELECT at, (p).home.number, name(p), people.row_to_json, p IS NULL, at IS NOT NULL FROM people ORDER BY at
SELECT (p).name, count(*) FROM people WHERE at = ROW('a'::varchar, 1::digit, NULL::date) GROUP BY (p).name
SELECT at FROM people WHERE at > '(a,1,2020-01-01)'::place ORDER BY at DESC
SELECT a.at *= b.at, a.at *< b.at FROM people a, people b
SELECT u.* FROM people, unnest((p).past) WITH ORDINALITY u
SELECT * FROM json_populate_record(NULL::person, '{"name":"a","home":{"number":2},"past":[{"number":3},"(z,4,)"],"other":1}')
SELECT * FROM jsonb_populate_recordset(ROW('a', 1, NULL)::place, '[{"number":2},{"street":null}]')
SELECT json_populate_record(NULL::place, '{}')
SELECT * FROM jsonb_to_recordset('[{"n":1},{"n":0}]') t (n amount)
CREATE VIEW homes AS SELECT (p).home.number, ROW('v', 5, '2022-02-02')::place AS made, '(k,6,)'::place AS kept FROM people
SELECT pg_get_viewdef('homes')
DELETE FROM people WHERE (who).name = 'Di' OR who IS NULL
ALTER TYPE place ADD ATTRIBUTE floor int, DROP ATTRIBUTE street
ALTER TYPE place ALTER ATTRIBUTE since TYPE text
ALTER TYPE place DROP ATTRIBUTE number
ALTER TYPE person ADD ATTRIBUTE age int
ALTER TYPE place RENAME ATTRIBUTE number TO num
SELECT * FROM homes
SELECT * FROM people
DROP TYPE place
-- Row types and typed tables
CREATE TABLE parts (id int PRIMARY KEY, label text)
CREATE TABLE history (before parts, after parts[])
INSERT INTO parts VALUES (1, 'a'), (2, NULL)
INSERT INTO history SELECT p, ARRAY[p, NULL] FROM parts p
ALTER TABLE parts ADD weight int DEFAULT 5
ALTER TABLE parts ALTER label TYPE varchar(2)
ALTER TABLE parts ADD weight int, DROP label
SELECT *, pg_typeof(before), pg_typeof(after), before IN (SELECT parts FROM parts) FROM history
INSERT INTO parts VALUES ((ROW(3, 4)::parts).*) RETURNING parts
SELECT p, p = q, q IS NULL FROM parts p LEFT JOIN parts q ON q.id = p.id AND p.id > 1
DROP TYPE parts
DROP TABLE parts
DROP TABLE parts CASCADE
SELECT count(*) FROM history
CREATE TABLE whole (a int, b text)
CREATE INDEX ON whole ((whole))
INSERT INTO whole VALUES (1, 'a'), (2, NULL)
ALTER TABLE whole ADD c int DEFAULT 7, DROP b
SELECT * FROM whole WHERE whole = '(1,7)'::whole
CREATE VIEW rows_of AS SELECT w, ROW(w, 1)::text FROM whole w
SELECT pg_get_viewdef('rows_of')
CREATE TYPE shape AS (id int, sides int)
CREATE TABLE shapes OF shape (PRIMARY KEY (id), sides DEFAULT 3)
INSERT INTO shapes VALUES (1)
ALTER TABLE shapes ADD name text
ALTER TYPE shape ADD ATTRIBUTE name text
ALTER TYPE shape ADD ATTRIBUTE name text CASCADE, ALTER ATTRIBUTE sides TYPE numeric CASCADE
SELECT * FROM shapes
ALTER TABLE shapes NOT OF
ALTER TABLE shapes OF person
SELECT typname, typtype, typcategory, typrelid::regclass, format_type(typbasetype, typtypmod), typnotnull, typdefault FROM pg_type WHERE typnamespace = 'public'::regnamespace
SELECT attname, attnum, attisdropped FROM pg_attribute WHERE attrelid = 'place'::regclass AND attnum > 0
