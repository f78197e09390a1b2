CREATE UNLOGGED TABLE t (id serial PRIMARY KEY, body text STORAGE MAIN COMPRESSION pglz, n int, twice int GENERATED ALWAYS AS (n * 2)) WITH (fillfactor = 70, autovacuum_enabled = false)
CREATE UNLOGGED TABLE copied WITH (autovacuum_vacuum_scale_factor = 0.05) AS SELECT 1 AS n
CREATE MATERIALIZED VIEW m WITH (fillfactor = 50) AS SELECT 1 AS n
CREATE UNLOGGED SEQUENCE s CACHE 20
CREATE TABLE later (id int GENERATED ALWAYS AS IDENTITY (CACHE 5), body text)
ALTER TABLE later SET UNLOGGED
ALTER TABLE copied SET LOGGED
ALTER TABLE t SET (fillfactor = 80, parallel_workers = 2), RESET (autovacuum_enabled)
ALTER TABLE t ALTER n SET STATISTICS 200, ALTER n SET (n_distinct = -0.5), ALTER body SET STORAGE EXTERNAL
ALTER TABLE later ALTER body SET STATISTICS 5, ALTER body SET COMPRESSION pglz, ALTER body SET (n_distinct = 3)
ALTER TABLE later ALTER body SET STATISTICS DEFAULT, ALTER body SET COMPRESSION DEFAULT, ALTER body RESET (n_distinct)
ALTER TABLE t ALTER n SET STORAGE EXTERNAL
ALTER TABLE t ALTER n SET COMPRESSION pglz
ALTER TABLE t ALTER body SET STORAGE elsewhere
ALTER TABLE t ALTER body SET (colour = 1)
ALTER TABLE t ALTER body SET STATISTICS -2
CREATE INDEX both_kinds ON t (n, lower(body))
ALTER INDEX both_kinds ALTER COLUMN 2 SET STATISTICS 300
ALTER INDEX both_kinds ALTER COLUMN 1 SET STATISTICS 300
ALTER INDEX both_kinds ALTER COLUMN 3 SET STATISTICS 300
SELECT attnum, attstattarget FROM pg_attribute WHERE attrelid = 'both_kinds'::regclass
ALTER SEQUENCE s INCREMENT 2
SELECT relname, relpersistence, reloptions FROM pg_class WHERE relnamespace = 'public'::regnamespace
SELECT attname, attstorage FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0
SELECT sequencename, cache_size FROM pg_sequences
CREATE TABLE jobs (id int NOT NULL UNIQUE CHECK (id > 0), parent int REFERENCES jobs (id))
ALTER TABLE jobs RENAME TO old_jobs
CREATE TABLE jobs (id int NOT NULL UNIQUE CHECK (id > 0), parent int REFERENCES jobs (id))
CREATE TABLE a_b (c int NOT NULL)
CREATE TABLE a (b_c int NOT NULL)
DROP TABLE old_jobs
ALTER TABLE jobs ADD CHECK (id < 9)
