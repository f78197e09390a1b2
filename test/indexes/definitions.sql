CREATE TABLE d (id int PRIMARY KEY, doc jsonb, tags text[], nums int[], name varchar(40), at timestamptz, span int4range, ip inet, body text);
CREATE INDEX ON d USING gin (doc);
CREATE INDEX d_paths ON d USING gin (doc jsonb_path_ops) WITH (fastupdate = off, gin_pending_list_limit = 128);
CREATE INDEX ON d USING gin (tags array_ops, nums) WHERE id > 0;
CREATE INDEX ON d USING gin ((doc -> 'a'));
CREATE INDEX ON d USING hash (name) WITH (fillfactor = 70);
CREATE INDEX ON d USING hash (body text_pattern_ops);
CREATE INDEX ON d USING brin (at, id int4_minmax_multi_ops (values_per_range = 16)) WITH (pages_per_range = 4);
CREATE INDEX ON d USING gist (span) INCLUDE (name) WITH (buffering = auto);
CREATE INDEX ON d USING gist (ip inet_ops);
CREATE INDEX ON d USING spgist (body);
CREATE INDEX ON d (name varchar_pattern_ops, lower(body) text_ops DESC, name varchar_ops);
CREATE INDEX ON d USING gin (id);
CREATE INDEX ON d USING gist (name, span);
CREATE INDEX ON d USING gin (tags jsonb_ops);
CREATE INDEX ON d USING gin (doc nothing_ops);
CREATE INDEX ON d USING gin (doc DESC);
CREATE INDEX ON d USING gin (doc) INCLUDE (id);
CREATE INDEX ON d USING gin (doc jsonb_ops (siglen = 1));
CREATE INDEX ON d USING gin (doc) WITH (fillfactor = 50);
CREATE INDEX ON d USING hash (id, name);
CREATE INDEX ON d USING nothing (id);
CREATE INDEX ON d (id) WITH (fillfactor = 5);
CREATE INDEX ON d (id text_ops);
CREATE UNIQUE INDEX ON d USING hash (id);
CREATE EXTENSION btree_gin;
CREATE EXTENSION btree_gist;
CREATE INDEX ON d USING gin (id, name, doc);
CREATE INDEX ON d USING gist (name, span);
DROP EXTENSION btree_gin;
SELECT opcname FROM pg_opclass c WHERE opcnamespace <> 11
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e');
ALTER TABLE d ALTER name TYPE text, ALTER id TYPE bigint USING id;
ALTER TABLE d ALTER name TYPE text;
SELECT pg_get_indexdef(indexrelid), amname, reloptions,
  (SELECT array_agg(opcname ORDER BY n) FROM unnest(indclass::oid[]) WITH ORDINALITY u (class, n) JOIN pg_opclass o ON o.oid = class)
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam WHERE indrelid = 'd'::regclass ORDER BY relname;
