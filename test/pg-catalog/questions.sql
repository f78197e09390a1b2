SELECT * FROM information_schema.columns WHERE table_schema IN ('public', 'billing') AND table_name <> 'names'
SELECT * FROM information_schema.tables WHERE table_schema IN ('public', 'billing') AND table_name <> 'names'
SELECT * FROM information_schema.table_constraints WHERE table_schema IN ('public', 'billing')
SELECT * FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'billing')
SELECT * FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'billing')
SELECT * FROM information_schema.referential_constraints
SELECT DISTINCT * FROM information_schema.check_constraints WHERE constraint_schema IN ('public', 'billing')
SELECT * FROM information_schema.sequences
SELECT * FROM pg_indexes WHERE schemaname IN ('public', 'billing')
SELECT * FROM pg_tables WHERE schemaname IN ('public', 'billing')
SELECT * FROM pg_sequences
SELECT last_value, is_called FROM billing.numbers UNION ALL SELECT last_value, is_called FROM people_id_seq
SELECT conrelid::regclass, conname, contype, conkey, confkey, confrelid::regclass, conindid::regclass, confdeltype, conislocal, pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid > 16000
SELECT indexrelid::regclass, indkey, indkey[0], array_upper(indkey, 1), indoption, indisprimary, pg_get_expr(indexprs, indrelid), pg_get_indexdef(indexrelid, 2, true) FROM pg_index i JOIN pg_class c ON c.oid = indrelid WHERE indrelid > 16000 AND relkind <> 't'
SELECT a.attname FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey) WHERE i.indrelid = 'billing.invoices'::regclass AND i.indisprimary
SELECT attname, attnum, atttypid::regtype, format_type(atttypid, atttypmod), attlen, attalign, attstorage, attcollation, atthasdef, attidentity, attgenerated FROM pg_attribute WHERE attrelid IN ('people'::regclass, 'billing.invoices'::regclass) AND attnum > 0 AND NOT attisdropped
SELECT typname, typlen, typtype, typcategory, typinput, typsend, typelem::regtype, typarray::regtype FROM pg_type WHERE typname IN ('int4', '_int4', 'mood', '_state', 'timestamptz', 'jsonb')
SELECT enumtypid::regtype, enumsortorder, enumlabel FROM pg_enum
SELECT (information_schema._pg_expandarray(indkey)).n, information_schema._pg_expandarray(indkey) FROM pg_index WHERE indexrelid = 'events_pkey'::regclass
SELECT to_regclass('nothing'), to_regclass('pg_class')::oid, 'PEOPLE'::regclass, 'double precision[]'::regtype, 'billing'::regnamespace, 0::regclass, pg_typeof(1.5), to_json('people'::regclass)
SELECT obj_description('people'::regclass, 'pg_class'), col_description('people'::regclass, 4), pg_get_serial_sequence('billing.invoices', 'id'), has_table_privilege('people', 'select, insert'), has_schema_privilege('billing', 'usage')
SELECT 'nothing'::regclass
SELECT 'nothing'::regtype
SELECT 'x'::pg_node_tree
SELECT has_table_privilege('people', 'fly')
SET search_path = billing, information_schema
SELECT 'invoices'::regclass, 'public.people'::regclass, 'public.mood'::regtype, 'state[]'::regtype, (SELECT count(*) > 0 FROM tables)
