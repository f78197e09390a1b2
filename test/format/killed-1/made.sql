-- What version 0.1.0 was given, one request a line, before all three of its nodes were killed. A record: no test runs it.
CREATE SCHEMA app; CREATE TYPE app.state AS ENUM ('new', 'open', 'done'); CREATE SEQUENCE app.tickets
CREATE TABLE people (id serial PRIMARY KEY, name varchar(20) NOT NULL CHECK (name <> ''), state app.state DEFAULT 'new', code int GENERATED ALWAYS AS IDENTITY, loud text GENERATED ALWAYS AS (upper(name)) STORED, ticket int DEFAULT nextval('app.tickets') + 100)
CREATE UNIQUE INDEX people_name ON people (lower(name)) WHERE state IN ('new', 'open'); INSERT INTO people (name) VALUES ('Ann'), ('Bo')
CREATE TABLE events (at timestamptz NOT NULL, person int REFERENCES people, state app.state, CHECK (person > 0)) PARTITION BY RANGE (at)
CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2025-01-01') PARTITION BY LIST (state)
CREATE TABLE events_open PARTITION OF events_2024 FOR VALUES IN ('new', 'open', NULL); CREATE TABLE events_rest PARTITION OF events DEFAULT
CREATE INDEX ON events ((person + 1)); INSERT INTO events VALUES ('2024-05-05', 1, 'open'), ('2026-01-01', 2, 'done')
CREATE VIEW activity AS WITH people AS (SELECT * FROM public.people) SELECT p.name, count(e.at) AS n FROM people p LEFT JOIN events e ON person = id GROUP BY 1
CREATE VIEW app.busy AS SELECT name, 'open'::app.state AS state FROM activity WHERE n > 0; COMMENT ON VIEW app.busy IS 'kept'
CREATE VIEW named AS SELECT id, name, count(*) FROM people GROUP BY id
-- Renames and new columns under views
CREATE TABLE lefts (id int, x int); CREATE TABLE rights (id int, y int); INSERT INTO lefts VALUES (1, 2); INSERT INTO rights VALUES (1, 3)
CREATE VIEW paired AS SELECT * FROM lefts NATURAL JOIN rights; CREATE VIEW over_paired AS SELECT paired.x FROM paired
ALTER TABLE lefts RENAME id TO key; ALTER TABLE rights ADD x int; ALTER TABLE rights RENAME TO others; ALTER TABLE others SET SCHEMA app
CREATE TABLE rights (decoy int); ALTER VIEW paired RENAME x TO ex; ALTER TABLE people ADD note text; ALTER TABLE people RENAME name TO called
-- An index and a check that each zone read in its own way
CREATE TABLE loans (id int PRIMARY KEY, made timestamptz, due date); CREATE INDEX ON loans (due) WHERE made >= '2024-01-01' AND due >= '2024-01-01'
CREATE TABLE seats (n int, made timestamptz, due date); CREATE UNIQUE INDEX seats_once ON seats (n) WHERE made >= '2024-01-01' AND due >= '2024-01-01'
CREATE TABLE early (made timestamptz, due date, CONSTRAINT is_early CHECK (made < '2024-01-01' AND due < '2024-01-01'))
SET TimeZone = 'America/New_York'; INSERT INTO loans VALUES (1, '2024-01-01 02:00Z', '2024-03-03'); INSERT INTO early VALUES ('2024-01-01 02:00Z', '2020-01-01')
INSERT INTO seats VALUES (7, '2024-01-01 02:00Z', '2024-03-03'), (7, '2024-01-01 03:00Z', '2024-03-03'); SET TimeZone = 'UTC'
-- Views that followed the clock, or had moved to another column
CREATE VIEW clock AS SELECT 'now'::timestamptz = now() AS is_now, current_date = 'today' AS is_today
CREATE TABLE shifted (gone int, a int, b int); INSERT INTO shifted VALUES (1, 2, 3); CREATE VIEW second AS SELECT y FROM shifted q (x, y); ALTER TABLE shifted DROP gone
-- Definitions that no longer worked
CREATE TABLE target (id int); CREATE TABLE pointer (r regclass DEFAULT 'target'::regclass, n int); ALTER TABLE target RENAME TO moved
CREATE SEQUENCE doomed; CREATE VIEW orphan AS SELECT last_value FROM doomed; CREATE VIEW over_orphan AS SELECT * FROM orphan; DROP SEQUENCE doomed
CREATE TABLE keyed (id int PRIMARY KEY, s text); CREATE VIEW keyless AS SELECT s FROM keyed GROUP BY id; ALTER TABLE keyed DROP CONSTRAINT keyed_pkey
