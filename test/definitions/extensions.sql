SELECT digest('a', 'md5')
CREATE EXTENSION pgcrypto
CREATE EXTENSION pgcrypto
CREATE EXTENSION IF NOT EXISTS plpgsql WITH SCHEMA pg_catalog
CREATE EXTENSION nonesuch
CREATE SCHEMA ids
CREATE EXTENSION "uuid-ossp" SCHEMA ids VERSION '1.1'
SELECT uuid_nil()
SELECT ids.uuid_nil(), ids.uuid_ns_x500(), ids.uuid_generate_v3(ids.uuid_ns_url(), 'é'), ids.uuid_generate_v5(name => '', namespace => ids.uuid_ns_dns())
SELECT uuid_extract_version(ids.uuid_generate_v1()), uuid_extract_version(ids.uuid_generate_v4()), count(DISTINCT ids.uuid_generate_v1mc()) FROM generate_series(1, 500)
SELECT digest('é', kind), hmac('a', 'key', kind) FROM unnest('{md5,SHA1,sha224,sha256,sha384,sha512}'::text[]) kind
SELECT digest('a', 'nonesuch')
SELECT length(gen_random_bytes(1024))
SELECT gen_random_bytes(1025)
SELECT crypt(word, salt) FROM unnest(ARRAY['', 'pw', 'é😀', repeat('abc', 40)]) word, unnest('{$2a$04$abcdefghijklmnopqrstuu,$1$abc,ab,$5$rounds=1000$abc,$6$rounds=1001$abcdefghijklmnopq}'::text[]) salt
SELECT kind, length(salt), crypt('pw', crypt('pw', salt)) = crypt('pw', salt) FROM (SELECT kind, gen_salt(kind) AS salt FROM unnest('{bf,md5,des,sha256crypt}'::text[]) kind OFFSET 0) s
SELECT gen_salt('bf', 32)
SELECT crypt('pw', '')
SELECT encrypt('text', 'key', 'aes'), encrypt_iv('text', repeat('k', 20)::bytea, 'iv', 'aes-cfb'), decrypt(encrypt('text', 'key', 'aes-ecb'), 'key', 'aes-ecb')
SELECT decrypt('short', 'key', 'aes')
CREATE TABLE t (id uuid DEFAULT ids.uuid_nil(), word text, hash bytea GENERATED ALWAYS AS (digest(word, 'md5')) STORED, secret text DEFAULT crypt('pw', '$1$abc'))
CREATE INDEX ON t (digest(word, 'sha1'))
INSERT INTO t (word) VALUES ('a')
DROP EXTENSION "uuid-ossp"
DROP FUNCTION ids.uuid_ns_oid()
DROP SCHEMA ids
CREATE SCHEMA moved
ALTER EXTENSION "uuid-ossp" SET SCHEMA moved
DROP SCHEMA ids
COMMENT ON EXTENSION pgcrypto IS 'hashes'
SELECT extname, extversion, extnamespace::regnamespace, obj_description(oid, 'pg_extension') FROM pg_extension
SELECT name, installed_version FROM pg_available_extensions WHERE installed_version IS NOT NULL
SELECT objid::regprocedure FROM pg_depend JOIN pg_extension e ON refobjid = e.oid WHERE deptype = 'e' AND extname = 'uuid-ossp'
BEGIN
DROP EXTENSION pgcrypto CASCADE
TABLE t
SELECT digest('a', 'md5')
ROLLBACK
CREATE EXTENSION citext SCHEMA pg_catalog
BEGIN
SET LOCAL search_path = ''
CREATE TABLE public.folded (a citext, b pg_catalog.citext[])
SELECT 'a'::citext = 'A', strpos('aB'::citext, 'b'::citext), format_type('citext'::regtype, NULL)
SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'citext'
COMMIT
ALTER EXTENSION citext SET SCHEMA public
DROP EXTENSION citext
DROP EXTENSION citext CASCADE
