-- One statement a line, as in statements.sql.
-- Writing through views
CREATE TABLE tasks (id serial PRIMARY KEY, owner text DEFAULT 'nobody', cost int, tags text[], twice int GENERATED ALWAYS AS (cost * 2) STORED)
INSERT INTO tasks (owner, cost) VALUES ('a', 1), ('a', 20), ('b', 3), ('b', 40)
CREATE VIEW cheap AS SELECT cost AS price, id, owner, tags, upper(owner) AS shout, (SELECT count(*) FROM tasks o WHERE o.owner = t.owner) AS peers, twice FROM tasks t WHERE cost < 10
CREATE VIEW mine (task, price, again, shout) AS SELECT id, price, price, shout FROM cheap WHERE owner = 'a' WITH LOCAL CHECK OPTION
INSERT INTO cheap VALUES (50) RETURNING *
INSERT INTO cheap (shout) VALUES ('x')
INSERT INTO cheap (twice) VALUES (1)
INSERT INTO mine (price, again) VALUES (1, 2)
INSERT INTO mine (task, price) VALUES (10, 5)
ALTER VIEW cheap ALTER owner SET DEFAULT 'a'
INSERT INTO mine (task, price) VALUES (10, 5), (11, 50) RETURNING mine
ALTER VIEW mine SET (check_option = cascaded)
INSERT INTO mine (task, price) VALUES (12, 50)
UPDATE mine SET price = price + 5
UPDATE mine m SET price = again + 1 WHERE shout = 'A' RETURNING old.price, new.*, m.again
UPDATE cheap SET tags[2] = shout, owner = DEFAULT WHERE peers = 2 RETURNING id, tags, owner
UPDATE cheap SET price = DEFAULT WHERE id = 10 RETURNING price, twice
UPDATE cheap SET price = cheap.price + o.cost FROM tasks o WHERE o.id = cheap.id + 1
INSERT INTO mine (task, price) VALUES (1, 99) ON CONFLICT (task) DO UPDATE SET price = excluded.again - 95 RETURNING *
INSERT INTO mine (task, price) VALUES (1, 1) ON CONFLICT (task) DO UPDATE SET price = mine.price * 100
INSERT INTO mine (task, price) VALUES (1, 99) ON CONFLICT DO NOTHING
WITH moved AS (UPDATE mine SET price = 77 RETURNING task) SELECT 1
DELETE FROM mine WHERE task > 0 RETURNING *
SELECT * FROM tasks ORDER BY id
CREATE VIEW totals AS SELECT sum(cost) FROM tasks
CREATE VIEW joined AS SELECT a.id FROM tasks a JOIN tasks b USING (id)
CREATE VIEW computed AS SELECT id + 1 AS next FROM tasks WHERE id = 4
CREATE VIEW above AS SELECT * FROM joined
CREATE VIEW broken AS SELECT DISTINCT owner FROM tasks WITH CHECK OPTION
CREATE VIEW broken WITH (check_option = both_ways) AS SELECT * FROM tasks
DELETE FROM totals
UPDATE above SET id = 1
UPDATE computed SET next = 1
DELETE FROM computed RETURNING *
SELECT table_name, check_option, is_updatable, is_insertable_into FROM information_schema.views WHERE table_schema = 'public'
SELECT table_name, column_name, is_updatable, column_default FROM information_schema.columns WHERE table_name IN ('cheap', 'mine', 'above')
SELECT relname, reloptions, pg_relation_is_updatable(oid, false) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'v'
CREATE RECURSIVE VIEW countdown (n) AS VALUES (3) UNION ALL SELECT n - 1 FROM countdown WHERE n > 0
SELECT * FROM countdown
-- Locking through views
INSERT INTO tasks (owner, cost) VALUES ('c', 1), ('c', 2)
SELECT * FROM cheap ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
SELECT * FROM above, (SELECT * FROM tasks ORDER BY id LIMIT 1) first FOR SHARE
SELECT * FROM totals FOR UPDATE
SELECT * FROM totals, cheap c FOR UPDATE OF c
SELECT * FROM tasks LEFT JOIN cheap USING (id) FOR UPDATE
-- Materialized views
CREATE MATERIALIZED VIEW spent (who) AS SELECT owner, sum(cost) FROM tasks GROUP BY 1 WITH NO DATA
CREATE MATERIALIZED VIEW IF NOT EXISTS spent AS SELECT 1
CREATE VIEW top AS SELECT max(sum) FROM spent
SELECT * FROM top
REFRESH MATERIALIZED VIEW CONCURRENTLY spent
REFRESH MATERIALIZED VIEW spent
REFRESH MATERIALIZED VIEW CONCURRENTLY spent
CREATE UNIQUE INDEX ON spent (who)
INSERT INTO tasks (owner, cost) VALUES ('d', 1000)
SELECT * FROM top
REFRESH MATERIALIZED VIEW CONCURRENTLY spent
SELECT * FROM spent WHERE who = 'd'
CREATE MATERIALIZED VIEW owners AS SELECT DISTINCT owner, cost > 100 AS dear FROM tasks
CREATE UNIQUE INDEX ON owners (owner)
INSERT INTO tasks (owner, cost) VALUES ('d', 1)
REFRESH MATERIALIZED VIEW owners
SELECT * FROM owners
INSERT INTO spent VALUES ('x', 1)
DELETE FROM spent
TRUNCATE spent
SELECT * FROM spent FOR UPDATE
ALTER TABLE spent ADD n int
ALTER TABLE tasks ALTER owner TYPE varchar
CREATE TABLE child (who text REFERENCES spent (who))
REFRESH MATERIALIZED VIEW tasks
ALTER MATERIALIZED VIEW spent RENAME sum TO total
ALTER MATERIALIZED VIEW spent RENAME TO paid
ALTER MATERIALIZED VIEW tasks RENAME TO other
REFRESH MATERIALIZED VIEW owners WITH NO DATA
SELECT matviewname, hasindexes, ispopulated, definition FROM pg_matviews
SELECT count(*) FROM information_schema.tables WHERE table_name = 'paid'
DROP TABLE paid
DROP MATERIALIZED VIEW paid
DROP TABLE tasks CASCADE
SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
