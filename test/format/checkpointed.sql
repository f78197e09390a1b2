-- One of everything that a database can store. It reaches the fixture as pages.
CREATE SCHEMA app;
CREATE TYPE app.mood AS ENUM ('low', 'high');
ALTER TYPE app.mood ADD VALUE 'calm' BEFORE 'high';

CREATE TABLE every_type (
  id int PRIMARY KEY, b boolean, i2 smallint, i8 bigint, f4 real, f8 double precision, n numeric, money numeric(9, 2),
  t text, v varchar(9), c char(3), bytes bytea, u uuid, d date, tm time, ts timestamp, tz timestamptz, span interval,
  j json, jb jsonb, mood app.mood, ints int[], texts text[], moods app.mood[]);
INSERT INTO every_type VALUES
  (1, true, -32768, 9223372036854775807, 1.5, -1e-300, 123456789012345678901234567890.0123, 12.5,
   'Żółć 🌍', 'short', 'a', '\x00ff01', '123e4567-e89b-12d3-a456-426614174000', '2024-02-29', '23:59:59.999999',
   '1969-12-31 23:59:59.5', '2024-06-01 12:00+02', '1 year 2 days -3 seconds',
   '{"b": 1,  "a": 2}', '{"b": [1.10, null, true], "a": "x"}', 'calm', '{1,NULL,-3}', '{"a b",""}', '{high,low}'),
  (2, false, 7, -1, 'NaN', '-Infinity', 'NaN', -0.01, '', '', '', '', '00000000-0000-0000-0000-000000000000',
   '0044-03-15 BC', '00:00', 'infinity', '-infinity', '0', 'null', '[]', 'low', '{}', '{}', '{}');
INSERT INTO every_type (id) VALUES (-3);
CREATE INDEX ON every_type (b, i2 DESC, i8, f4, f8 NULLS FIRST, n, money DESC NULLS LAST);
CREATE INDEX ON every_type (t DESC, v, c, bytes, u);
CREATE INDEX ON every_type (d, tm, ts, tz, span);
CREATE INDEX ON every_type (jb, mood, ints, texts, moods);

CREATE SEQUENCE app.tickets START 9007199254740993 INCREMENT 5;
CREATE SEQUENCE app.unused AS smallint INCREMENT -1 CYCLE;
SELECT nextval('app.tickets');

CREATE TABLE customers (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text NOT NULL UNIQUE, age int CHECK (age >= 0), doomed text,
  domain text GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED) USING memory;
CREATE UNIQUE INDEX adults ON customers (lower(email)) WHERE age >= 18;
INSERT INTO customers (email, age, doomed) SELECT n || '@Example.org', n, 'x' FROM generate_series(1, 30) n;
ALTER TABLE customers DROP doomed, ADD tier text DEFAULT 'basic';
COMMENT ON TABLE customers IS 'who buys';

CREATE TABLE orders (
  id serial, line int, customer int REFERENCES customers ON DELETE CASCADE, note text, PRIMARY KEY (id, line));
CREATE INDEX ON orders (customer) INCLUDE (note);
INSERT INTO orders (line, customer, note) SELECT 1, 1 + n % 30, md5(n::text) FROM generate_series(1, 400) n;
INSERT INTO orders (line, customer, note) VALUES (1, 1, repeat('overflow ', 2000));
CREATE VIEW app.busiest AS SELECT email, count(*) FROM customers c JOIN orders ON customer = c.id GROUP BY email;

CREATE TABLE keyless (word text, customer int REFERENCES customers INITIALLY DEFERRED);
INSERT INTO keyless VALUES ('twice', 2), ('twice', 2);

CREATE TABLE events (day date, region text, n bigint) PARTITION BY RANGE (day);
CREATE TABLE old_events PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2024-01-01') PARTITION BY LIST (region);
CREATE TABLE old_north PARTITION OF old_events FOR VALUES IN ('north', NULL);
CREATE TABLE old_rest PARTITION OF old_events DEFAULT;
CREATE TABLE new_events PARTITION OF events DEFAULT PARTITION BY HASH (n, region);
CREATE TABLE new_0 PARTITION OF new_events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE new_1 PARTITION OF new_events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON events (n);
INSERT INTO events SELECT date '2023-12-25' + n, (ARRAY['north', 'south'])[n % 3], n FROM generate_series(1, 30) n;

CREATE TABLE emptied AS SELECT 1 AS n;
