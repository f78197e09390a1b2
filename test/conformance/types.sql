-- One statement a line, as in statements.sql.
-- Arrays
CREATE TABLE grids (id int PRIMARY KEY, cells int[], words varchar(3)[])
INSERT INTO grids VALUES (1, '{{1,2,3},{4,5,6}}', '[0:1]={a,b}'), (2, '[-1:1]={7,NULL,9}', NULL), (3, '{}', '{{a},{b}}'), (4, NULL, '{}')
INSERT INTO grids (id, cells[2], cells[4], words[1:2]) VALUES (5, 20, 40, '{x,y}') RETURNING *
INSERT INTO grids (id, cells, cells[1]) VALUES (6, '{1}', 2)
INSERT INTO grids (id, words) VALUES (6, '{{abcd}}')
SELECT id, cells[1], cells[2][3], cells[2:][:2], cells[2][2:3], cells[:0], cells[NULL], cells[9:10] FROM grids
SELECT id, array_dims(cells), array_ndims(cells), array_lower(cells, 1), array_upper(cells, 2), array_length(cells, 2), cardinality(cells) FROM grids
SELECT id, cells::text[], cells::numeric(3,1)[], to_json(cells), array_to_json(cells, true), to_jsonb(words), array_to_string(cells, '-', '*') FROM grids
SELECT id, array_reverse(cells), array_sort(cells, true), array_replace(cells, 9, 0), 5 = ANY (cells), 0 < ALL (cells), cells @> '{{4},{1}}' FROM grids
SELECT id, generate_subscripts(cells, 1, true), unnest(cells) FROM grids
SELECT cells || 1, 0 || cells, cells || cells, array_remove(cells, 7), array_position(cells, 9), array_positions(cells, NULL), trim_array(cells, 1) FROM grids WHERE id = 2
SELECT cells || '{7,8,9}'::int[], '{7,8,9}'::int[] || cells, cells || cells, trim_array(cells, 1), ARRAY[cells, cells] FROM grids WHERE id = 1
SELECT cells || 1 FROM grids WHERE id = 1
SELECT cells || '{1,2}'::int[] FROM grids WHERE id = 1
SELECT array_position(cells, 1) FROM grids WHERE id = 1
SELECT array_agg(ARRAY[id, -id] ORDER BY id), ARRAY(SELECT cells FROM grids WHERE id = 2) FROM grids
SELECT array_agg(cells ORDER BY id) FROM grids
UPDATE grids SET cells[2][1] = 0, cells[1:1][2:3] = '{{8,9}}' WHERE id = 1 RETURNING cells
UPDATE grids SET cells[-4] = 1, cells[3:4] = '{3,4}', words[3] = 'c' WHERE id = 2 RETURNING *
UPDATE grids SET cells[2][2] = 1 WHERE id = 3 RETURNING cells
UPDATE grids SET cells[3][1] = 1 WHERE id = 1
UPDATE grids SET cells[1] = 1 WHERE id = 1
UPDATE grids SET cells[:] = '{1}' WHERE id = 4
UPDATE grids SET cells[1:3] = '{1}' WHERE id = 2
UPDATE grids SET cells[NULL] = 1
UPDATE grids SET cells[1] = DEFAULT
UPDATE grids SET cells[2147483647] = 1 WHERE id = 4
SELECT ARRAY[[1, 2], [3, 4.5]], ARRAY[['a'], ['b']]::varchar(1)[], ARRAY[[]]::int[], ARRAY[NULL::int[]], array_fill(7, '{2,1}', '{0,5}')
SELECT ARRAY[[1, 2], [3]]
SELECT '{{1},2}'::int[]
SELECT '{{},1}'::int[]
SELECT '{1,{}}'::int[]
SELECT '{{},{}}'::int[], ' [1:1] [2:2] = {{1}} '::int[]
SELECT '[1:3]={1,2}'::int[]
SELECT '{{{{{{{1}}}}}}}'::int[]
SELECT json_object('{{a,1},{b,2}}'), (SELECT a FROM json_to_record('{"a":[[1,2],[3,null]]}') AS t (a int[]))
SELECT a FROM json_to_record('{"a":[[1,2],[3]]}') AS t (a int[])
SELECT percentile_disc('{{0},{1}}'::float8[]) WITHIN GROUP (ORDER BY id), cardinality(array_sample('{{1,2},{3,4}}'::int[], 1)) FROM grids
SELECT v[0], v[0:0], array_lower(v, 1), v::int[], array_position(v, 6::int2), (SELECT a[0] FROM (SELECT v::int2[] AS a) s) FROM (SELECT '5 6'::int2vector AS v) t
SELECT ARRAY['1 2'::int2vector], ('{1 2,3}'::oidvector[])[1], ARRAY(SELECT '7 8'::oidvector), to_json(ARRAY['1 2'::int2vector])
CREATE VIEW corners AS SELECT cells[1][2] AS one, cells[2][1:2] AS some, (cells[1:1])[1][1] AS other, ARRAY[[id], [2]] AS made, ARRAY[['1']]::int[] AS typed FROM grids
SELECT *, pg_get_viewdef('corners') FROM corners
CREATE TABLE keyed (k int[] PRIMARY KEY)
INSERT INTO keyed VALUES ('{1,2}'), ('[0:1]={1,2}'), ('{{1,2}}'), ('{{1},{2}}'), ('{1,2,0}'), ('{1}')
SELECT k FROM keyed WHERE k >= '{1,2}' ORDER BY k DESC
-- Addresses
CREATE TABLE hosts (a inet PRIMARY KEY, m macaddr)
INSERT INTO hosts VALUES ('10.1.2.3/8', '00:11:22:33:44:55'), ('10.1.2.3', NULL), ('172.16.0.9/20', 'ffff.0000.00ff'), ('2001:db8::8/33', NULL), ('fe80:0:0:1::/64', NULL)
SELECT a, a::text, a::cidr, abbrev(a), abbrev(a::cidr), broadcast(a), family(a), host(a), hostmask(a), netmask(a), masklen(a), network(a), set_masklen(a, 12), set_masklen(a::cidr, 4), ~a, a + 300, a - 1 FROM hosts
SELECT x.a, y.a, x.a << y.a, x.a <<= y.a, x.a >> y.a, x.a >>= y.a, x.a && y.a, inet_same_family(x.a, y.a) FROM hosts x, hosts y
SELECT x.a & y.a, x.a | y.a, x.a - y.a, inet_merge(x.a, y.a) FROM hosts x, hosts y WHERE family(x.a) = 4 AND family(y.a) = 4
SELECT min(a), max(a::cidr) FROM hosts WHERE a << '10/7' OR a = '2001:db8::8/33'
SELECT trunc(m), ~m, m & '0f0f0f0f0f0f', m | '0f0f0f0f0f0f', m::macaddr8, macaddr8_set7bit(m), m::macaddr8::macaddr FROM hosts
SELECT '10.1.2.3/8'::cidr
SELECT '10.1'::inet
SELECT inet_client_addr()
SELECT '255.255.255.255'::inet + 1
SELECT '::1'::inet & '1.1.1.1'
SELECT '0011223344556677'::macaddr8::macaddr
-- Bit strings
CREATE TABLE flags (f bit(4) DEFAULT B'0101', v varbit(6) CHECK (v <> X'F'), one bit)
INSERT INTO flags (v, one) VALUES ('10', '1'), (B'', B'0') RETURNING *
INSERT INTO flags (f) VALUES ('101')
INSERT INTO flags (v) VALUES ('1010101')
SELECT f & B'0110', f | B'0110', f # B'0110', ~f, f << 1, f >> 9, f << -1, f || v, length(v), bit_count(f), position(B'01' IN f), substring(f FROM 2 FOR 2), overlay(f PLACING B'111' FROM 2 FOR 1), get_bit(f, 1), set_bit(f, 0, 1), f::int, f::bit(2), f::bit(6) FROM flags
SELECT bit_or(f), bit_and(f), bit_xor(f), 44::bit(10), (-44)::bit(40), 44::bit, 44::int8::bit(3), X'FFFFFFFF'::int, X'FFFFFFFF'::int8 FROM flags
SELECT overlay('\x010203'::bytea PLACING '\xff' FROM 2 FOR 2), "timestamp"(date '2024-01-01', time '10:00')
SELECT B'1'
SELECT B'0'
SELECT B'2'
SELECT B'1' & B'11'
SELECT get_bit('\x0102'::bytea, 9), set_bit('\x0102'::bytea, 15, 1), bit_count('\x07ff'::bytea)
SELECT format_type(atttypid, atttypmod), format_type(atttypid, -1), format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = 'flags'::regclass AND attnum > 0
SELECT column_name, data_type, character_maximum_length, column_default FROM information_schema.columns WHERE table_name = 'flags'
-- Times with zones, and positions
SET TimeZone = 'Asia/Kolkata'
SELECT t, t + interval '3 hours', t::time, t::timetz(0), t AT TIME ZONE 'UTC', t AT TIME ZONE interval '-2 hours', t AT LOCAL, date '2024-01-01' + t, extract(epoch FROM t), extract(timezone_minute FROM t), to_json(t) FROM (VALUES (timetz '22:30:00.6-03:30'), ('01:00')) v (t)
SELECT time '10:00'::timetz, timestamptz '2024-01-01 10:00Z'::timetz, pg_typeof(current_time(2)), current_time = now()::timetz, (timetz '1:00Z', timetz '3:00Z') OVERLAPS (timetz '4:00+2', timetz '5:00+2')
SELECT '10:00 Europe/Paris'::timetz
SELECT '1/0'::pg_lsn - '0/FF', '1/0'::pg_lsn + 16, pg_wal_lsn_diff('0/1', '0/2'), '4294967298'::xid8::xid, '(1,2)'::tid < '(1,10)'
-- Ranges
CREATE TABLE spans (r int4range PRIMARY KEY, m nummultirange)
INSERT INTO spans VALUES ('empty', '{}'), ('[1,5]', '{[1,2),(2,3]}'), ('(5,8)', '{[2,2]}'), ('(,3)', '{(,1),[3,)}'), ('[2,)', '{(3,4)}')
SELECT a.r, b.r, a.r @> b.r, a.r <@ b.r, a.r && b.r, a.r << b.r, a.r >> b.r, a.r &< b.r, a.r &> b.r, a.r -|- b.r, a.r < b.r, a.r * b.r, range_merge(a.r, b.r) FROM spans a, spans b
SELECT a.m, b.m, a.m @> b.m, a.m <@ b.m, a.m && b.m, a.m << b.m, a.m >> b.m, a.m &< b.m, a.m &> b.m, a.m -|- b.m, a.m < b.m, a.m * b.m, a.m + b.m, a.m - b.m FROM spans a, spans b
SELECT m, m @> 2.0, 3.0 <@ m, m @> numrange(1, 2), numrange(2, 3) && m, numrange(0, 1) -|- m, range_merge(m), lower(m), upper_inc(m), lower_inf(m), isempty(m) FROM spans
SELECT r, lower(r), upper(r), lower_inc(r), upper_inf(r), r @> 5, r @> '[2,3)', multirange(r), r::int4multirange, to_jsonb(r), ARRAY[r] FROM spans
SELECT range_agg(r), range_agg(m), range_intersect_agg(r) FILTER (WHERE r @> 2), range_intersect_agg(m), range_agg(r) FILTER (WHERE false) FROM spans
SELECT unnest(m) FROM spans
SELECT range_agg(tsrange(t, t + '1 hour')) FROM generate_series(timestamp '2000-01-01', '2040-01-01', '1 day') t
SELECT int4range(1, 3) + int4range(3, 5), int4range(1, 9) - int4range(5, NULL), daterange('2024-01-01', '2024-01-31', '[]'), int4multirange(), int4multirange(int4range(5, 6), '[1,2]')
SELECT int4range(1, 2) + int4range(3, 5)
SELECT int4range(1, 9) - int4range(3, 5)
SELECT int4range(2, 1)
SELECT int4range(1, 2, 'x')
SELECT int4range(1, 2147483647, '[]')
SELECT '[1,2'::int4range
SELECT '{[1,2),}'::int4multirange
SELECT int4range(1, 2) && int8range(1, 2)
SELECT typname, typtype, typcategory, typlen, typalign, typstorage, typinput::text, typreceive::text FROM pg_type WHERE typname IN ('int4range', 'tsmultirange', '_daterange', 'inet', 'cidr', 'macaddr', 'macaddr8', 'bit', 'varbit', 'timetz', 'pg_lsn', 'tid', 'xid8')
SELECT rngtypid, rngsubtype, rngmultitypid, rngcollation FROM pg_range
CREATE TYPE floatrange AS RANGE (subtype = float8, subtype_diff = float8mi)
CREATE DOMAIN word AS text CHECK (VALUE <> 'x')
CREATE TYPE words AS RANGE (subtype = word, multirange_type_name = phrases, collation = "C")
CREATE TYPE shift AS RANGE (subtype = time)
CREATE TYPE nothing AS RANGE (subtype = json)
CREATE TYPE nothing AS RANGE (subtype = int, collation = "C")
CREATE TYPE nothing AS RANGE (subtype = int, subtype_diff = float8mi)
CREATE TYPE nothing AS RANGE (subtype = int, multirange_type_name = shift)
CREATE TABLE rota (f floatrange PRIMARY KEY, w words[], s shift_multirange DEFAULT shift_multirange(shift('9:00', '12:00'), '[13:00,17:00]'))
INSERT INTO rota (f, w) VALUES (floatrange(1.5, 2, '(]'), ARRAY[words('a b', 'c"')]), ('[0,1)', '{"(,z]"}') RETURNING *
SELECT f, f @> 2::float8, upper(w[1]), s @> time '12:30', floatmultirange(f), phrases(), w[1] && '[b,c]' FROM rota ORDER BY f
SELECT '[a,x]'::words
SELECT '{[a,b],[x,y]}'::phrases
SELECT rngtypid::regtype::text, rngsubtype::regtype::text, rngmultitypid::regtype::text, rngcollation, rngsubdiff::text, opcname FROM pg_range JOIN pg_opclass o ON o.oid = rngsubopc WHERE rngtypid > 16383
SELECT proname, pronargs, prosrc, proargtypes[0]::regtype::text, deptype FROM pg_proc p JOIN pg_depend ON objid = p.oid AND deptype = 'i' WHERE pronamespace = 2200
SELECT typname, typtype, typcategory, typalign FROM pg_type WHERE typname ~ 'floatrange|floatmulti|phrases'
CREATE FUNCTION width(r anyrange) RETURNS anyelement LANGUAGE sql AS 'SELECT upper(r) - lower(r)'
CREATE FUNCTION widen(r anycompatiblerange, n anycompatible) RETURNS anycompatiblemultirange LANGUAGE sql AS 'SELECT multirange(r)'
CREATE FUNCTION invent(anyelement) RETURNS anyrange LANGUAGE sql AS 'SELECT NULL'
SELECT width(int4range(1, 5)), width(floatrange(1, 2.5)), widen(numrange(1, 2), 3)
SELECT widen(int4range(1, 2), 3.5)
SELECT width(1)
ALTER TYPE shift_multirange RENAME TO shifts
SELECT pg_typeof(s)::text, s FROM rota
DROP TYPE shifts
DROP FUNCTION shift(time, time)
DROP TYPE shift
DROP DOMAIN word CASCADE
SELECT * FROM rota
SELECT '{}'::phrases
-- Testing input
CREATE DOMAIN positive AS int CHECK (VALUE > 0)
SELECT v, t, pg_input_is_valid(v, t), e.* FROM (VALUES ('1', 'int'), ('x', 'int4'), ('abcd', 'varchar(3)'), ('abc ', 'char(3)'), ('1234.5', 'numeric(4,1)'), ('{1,x}', 'int[]'), ('0', 'positive'), ('{1,0}', 'positive[]'), ('[2,1]', 'int4range'), ('1.1.1.1/8', 'cidr'), ('nowhere', 'regclass')) c (v, t), pg_input_error_info(v, t) e
SELECT pg_input_is_valid('1', 'no_such_type')
-- Dates and times
SET TimeZone = 'CET-1CEST,M3.5.0,M10.5.0/3'
SELECT t, to_char(t, 'TZ'), t AT TIME ZONE 'NZST-12NZDT,J270,95/3', t AT TIME ZONE 'FOO8BAR' FROM generate_series(timestamptz '2024-03-31 00:30Z', '2024-12-01', '30 days 1 hour') t
SELECT timestamptz '2024-10-27 02:30', timestamptz '2024-03-31 02:30', timestamptz '2024-07-01 12:00 CET', timestamptz '2024-07-01 12:00 MET DST', length(timeofday())
SELECT i::interval FROM unnest('{P0002,P2-3,P2-3-4T5:6,PT7,P1.5e1D,P00010203T040506,P1DT1:30,PT1.5M,2 days ago}'::text[]) i
SELECT '2147483648 days ago'::interval
SELECT '-2147483648 days ago'::interval
SELECT 'P1H'::interval
SELECT '1.5 seconds 3 milliseconds'::interval
SELECT to_date('2,024 03', 'Y,YYY MM'), to_date('2024/ 3/05', 'FXYYYY-MM-DD'), to_timestamp('10:00CETx', 'HH24:MITZx'), date_part('timezone_h', now())
