// How each kind of object other than a table is dumped. A new kind needs only a query here.
// Each row is one statement. `id` and `subject` are those of the object that it makes, and its comment, owner and
// privileges follow from them. Under an empty search path every name comes quoted and with its schema.

/** Statements run in this order of stages, except that each comes after whatever it needs. */
export const STAGES = [
  'schemas',
  'types',
  'sequences',
  'tables',
  'routines',
  'indexes',
  'rows',
  'views',
  'rules',
] as const;
export type Stage = (typeof STAGES)[number];

export interface Definition {
  /** The object's catalog and oid, with a space between. Null for a statement that makes no object. */
  readonly id: string | null;
  /** As COMMENT ON names it. */
  readonly subject: string | null;
  readonly statement: string | null;
}

export function idOf(catalog: string, oid: string): string {
  return `'${catalog} ' || ${oid}`;
}

export function isOwn(catalog: string, oid: string, namespace: string): string {
  return `${namespace} NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    AND ${namespace}::regnamespace::text <> 'sys'
    AND NOT EXISTS (SELECT FROM pg_depend m WHERE m.classid = '${catalog}'::regclass AND m.objid = ${oid} AND m.deptype = 'e')`;
}

export function collateClause(collation: string, typeCollation: string): string {
  return `coalesce((SELECT ' COLLATE ' || o.oid::regcollation::text FROM pg_collation o WHERE o.oid = ${collation} AND o.oid <> ${typeCollation}), '')`;
}

const SCHEMAS = `
  SELECT ${idOf('pg_namespace', 'n.oid')} AS id, 'SCHEMA ' || quote_ident(nspname) AS subject,
    CASE WHEN nspname <> 'public' THEN 'CREATE SCHEMA ' || quote_ident(nspname) END AS statement
  FROM pg_namespace n WHERE ${isOwn('pg_namespace', 'n.oid', 'n.oid')} AND nspname !~ '^pg_'`;

const EXTENSIONS = `
  SELECT ${idOf('pg_extension', 'oid')} AS id, NULL AS subject,
    format('CREATE EXTENSION IF NOT EXISTS %I WITH SCHEMA %s', extname, extnamespace::regnamespace) AS statement
  FROM pg_extension WHERE extname <> 'plpgsql'`;

const DICTIONARY_NAME = `format('TEXT SEARCH DICTIONARY %s.%I', dictnamespace::regnamespace, dictname)`;

const DICTIONARIES = `
  SELECT ${idOf('pg_ts_dict', 'd.oid')} AS id, ${DICTIONARY_NAME} AS subject,
    format('CREATE %s (TEMPLATE = %s.%I%s)', ${DICTIONARY_NAME}, tmplnamespace::regnamespace, tmplname, ', ' || dictinitoption) AS statement
  FROM pg_ts_dict d JOIN pg_ts_template t ON t.oid = dicttemplate WHERE ${isOwn('pg_ts_dict', 'd.oid', 'dictnamespace')}`;

const CONFIGURATION_NAME = `format('TEXT SEARCH CONFIGURATION %s.%I', cfgnamespace::regnamespace, cfgname)`;

/** Its mappings go with it, so that whatever needs it finds them made. */
const CONFIGURATIONS = `
  SELECT ${idOf('pg_ts_config', 'c.oid')} AS id, ${CONFIGURATION_NAME} AS subject,
    format('CREATE %s (PARSER = pg_catalog."default")%s', ${CONFIGURATION_NAME}, (
      SELECT string_agg(format(E';\\nALTER %s ADD MAPPING FOR %I WITH %s', ${CONFIGURATION_NAME}, alias, listed), '' ORDER BY tokid)
      FROM (SELECT maptokentype, string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno) AS listed
        FROM pg_ts_config_map WHERE mapcfg = c.oid GROUP BY 1) m JOIN ts_token_type('default') ON tokid = maptokentype)) AS statement
  FROM pg_ts_config c WHERE ${isOwn('pg_ts_config', 'c.oid', 'cfgnamespace')}`;

function types(word: string, condition: string, body: string): string {
  return `SELECT ${idOf('pg_type', 't.oid')} AS id, '${word} ' || format_type(t.oid, NULL) AS subject,
    'CREATE ${word} ' || format_type(t.oid, NULL) || ' AS ' || ${body} AS statement
  FROM pg_type t WHERE ${condition} AND ${isOwn('pg_type', 't.oid', 'typnamespace')}`;
}

const ENUMS = types(
  'TYPE',
  `typtype = 'e'`,
  `format('ENUM (%s)', (SELECT string_agg(quote_literal(enumlabel::text), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))`,
);

const COMPOSITES = types(
  'TYPE',
  `(SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'`,
  `format('(%s)', (
    SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) || ${collateClause('attcollation', 'm.typcollation')}, ', ' ORDER BY attnum)
    FROM pg_attribute JOIN pg_type m ON m.oid = atttypid WHERE attrelid = t.typrelid AND NOT attisdropped))`,
);

const DOMAINS = types(
  'DOMAIN',
  `typtype = 'd'`,
  `format_type(typbasetype, typtypmod) || ${collateClause('t.typcollation', '(SELECT typcollation FROM pg_type WHERE oid = t.typbasetype)')}
    || coalesce(' DEFAULT ' || pg_get_expr(typdefaultbin, 0), '')`,
);

const RANGES = types(
  'TYPE',
  `typtype = 'r'`,
  `(SELECT format('RANGE (subtype = %s, multirange_type_name = %s%s)', format_type(rngsubtype, NULL), format_type(rngmultitypid, NULL),
      CASE WHEN rngsubdiff::oid <> 0 THEN ', subtype_diff = ' || rngsubdiff::text END)
    FROM pg_range WHERE rngtypid = t.oid)`,
);

function domainConstraints(condition: string): string {
  return `SELECT ${idOf('pg_constraint', 'c.oid')} AS id, format('CONSTRAINT %I ON DOMAIN %s', conname, format_type(contypid, NULL)) AS subject,
    format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', format_type(contypid, NULL), conname, pg_get_constraintdef(c.oid)) AS statement
  FROM pg_constraint c WHERE contypid <> 0 AND ${condition} AND ${isOwn('pg_type', 'contypid', 'connamespace')}`;
}

const ROUTINE_NAME = `format('%s.%I', pronamespace::regnamespace, proname)`;

const ROUTINES = `
  SELECT ${idOf('pg_proc', 'p.oid')} AS id,
    format('%s %s(%s)', CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, ${ROUTINE_NAME}, pg_get_function_identity_arguments(p.oid)) AS subject,
    rtrim(pg_get_functiondef(p.oid), E'\\n') AS statement
  FROM pg_proc p WHERE prokind IN ('f', 'p') AND ${isOwn('pg_proc', 'p.oid', 'pronamespace')}
    AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'i')`;

const AGGREGATE_NAME = `format('%s(%s)', ${ROUTINE_NAME}, coalesce(nullif(pg_get_function_arguments(p.oid), ''), '*'))`;

const AGGREGATES = `
  SELECT ${idOf('pg_proc', 'p.oid')} AS id, 'AGGREGATE ' || ${AGGREGATE_NAME} AS subject,
    format('CREATE AGGREGATE %s (%s)', ${AGGREGATE_NAME}, concat_ws(', ',
      'SFUNC = ' || aggtransfn::text, 'STYPE = ' || format_type(aggtranstype, NULL), 'INITCOND = ' || quote_literal(agginitval),
      'FINALFUNC = ' || nullif(aggfinalfn::text, '-'), CASE WHEN aggfinalextra THEN 'FINALFUNC_EXTRA' END,
      'COMBINEFUNC = ' || nullif(aggcombinefn::text, '-'),
      CASE proparallel WHEN 's' THEN 'PARALLEL = safe' WHEN 'r' THEN 'PARALLEL = restricted' END)) AS statement
  FROM pg_proc p JOIN pg_aggregate ON aggfnoid::oid = p.oid WHERE ${isOwn('pg_proc', 'p.oid', 'pronamespace')}`;

const VIEW_WORDS = `CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END`;

const VIEWS = `
  SELECT ${idOf('pg_class', 'c.oid')} AS id, ${VIEW_WORDS} || ' ' || c.oid::regclass::text AS subject,
    format('CREATE %s %s%s%s AS%s%s', ${VIEW_WORDS}, c.oid::regclass,
      (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      ' WITH (' || array_to_string(reloptions, ', ') || ')', left(pg_get_viewdef(c.oid), -1),
      CASE WHEN relkind = 'm' THEN E'\\n  WITH NO DATA' END) AS statement
  FROM pg_class c WHERE relkind IN ('v', 'm') AND ${isOwn('pg_class', 'c.oid', 'relnamespace')}`;

/** An inverted index that is built over loaded rows is many times smaller than one that takes them as they come. */
const IS_BUILT_LAST = `(conname IS NULL AND relkind = 'i' AND NOT relispartition AND relam IN (SELECT oid FROM pg_am WHERE amname IN ('gin', 'gist')))`;

const INDEXES = `
  SELECT ${idOf('pg_class', 'c.oid')} AS id, 'INDEX ' || c.oid::regclass::text AS subject,
    CASE WHEN conname IS NULL THEN pg_get_indexdef(c.oid) END AS statement
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_constraint ON conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u', 'x')
  WHERE ${isOwn('pg_class', 'indrelid', 'relnamespace')}`;

const COLLATIONS = `
  SELECT ${idOf('pg_collation', 'oid')} AS id, format('COLLATION %s.%I', collnamespace::regnamespace, collname) AS subject,
    format('CREATE COLLATION %s.%I (%s)', collnamespace::regnamespace, collname, CASE collprovider
      WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
      ELSE format('provider = %s, locale = %L', CASE collprovider WHEN 'i' THEN 'icu' ELSE 'builtin' END, colllocale) END) AS statement
  FROM pg_collation WHERE ${isOwn('pg_collation', 'oid', 'collnamespace')}`;

const STATISTICS = `
  SELECT ${idOf('pg_statistic_ext', 'oid')} AS id, format('STATISTICS %s.%I', stxnamespace::regnamespace, stxname) AS subject,
    pg_get_statisticsobjdef(oid) AS statement
  FROM pg_statistic_ext WHERE ${isOwn('pg_class', 'stxrelid', 'stxnamespace')}`;

const INDEX_SETTINGS = `
  SELECT NULL AS id, NULL AS subject, format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) AS statement
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indisclustered
  UNION ALL
  SELECT NULL, NULL, format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', indrelid::regclass, relname)
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indisreplident
  UNION ALL
  SELECT NULL, NULL, format('ALTER TABLE %s REPLICA IDENTITY %s', c.oid::regclass, CASE relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END)
  FROM pg_class c WHERE relkind IN ('r', 'p') AND relreplident IN ('f', 'n') AND ${isOwn('pg_class', 'c.oid', 'relnamespace')}
  UNION ALL
  SELECT NULL, NULL, format('ALTER TABLE %s SET (%s)', c.oid::regclass, array_to_string(reloptions, ', '))
  FROM pg_class c WHERE relkind IN ('r', 'm') AND reloptions IS NOT NULL AND ${isOwn('pg_class', 'c.oid', 'relnamespace')}
  UNION ALL
  SELECT NULL, NULL, format('ALTER INDEX %s SET (%s)', c.oid::regclass, array_to_string(reloptions, ', '))
  FROM pg_constraint JOIN pg_class c ON c.oid = conindid WHERE contype IN ('p', 'u') AND reloptions IS NOT NULL
  UNION ALL
  SELECT NULL, NULL, format('ALTER STATISTICS %s.%I SET STATISTICS %s', stxnamespace::regnamespace, stxname, stxstattarget)
  FROM pg_statistic_ext WHERE stxstattarget IS NOT NULL`;

const TUNING = `
  WITH own AS (
    SELECT c.*, format('ALTER %s %s', CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE ONLY' END,
      c.oid::regclass) AS command
    FROM pg_class c WHERE relkind IN ('r', 'p', 'm', 'S') AND ${isOwn('pg_class', 'c.oid', 'relnamespace')})
  SELECT NULL AS id, NULL AS subject, command || ' SET UNLOGGED' AS statement
  FROM own WHERE relpersistence = 'u'
  UNION ALL
  SELECT NULL, NULL, format('%s ALTER COLUMN %I SET %s', command, attname, clause)
  FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type t ON t.oid = atttypid,
    unnest(ARRAY['STATISTICS ' || attstattarget, '(' || array_to_string(attoptions, ', ') || ')',
      'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
      'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END]) clause
  WHERE clause IS NOT NULL
  UNION ALL
  SELECT NULL, NULL, format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s', indexrelid::regclass, attnum, attstattarget)
  FROM pg_index JOIN pg_attribute ON attrelid = indexrelid WHERE attstattarget IS NOT NULL`;

const TRIGGERS = `
  SELECT ${idOf('pg_trigger', 'oid')} AS id, format('TRIGGER %I ON %s', tgname, tgrelid::regclass) AS subject,
    CASE WHEN tgparentid = 0 THEN pg_get_triggerdef(oid) END AS statement
  FROM pg_trigger WHERE NOT tgisinternal`;

/** A partition's trigger starts out as its parent's is, so parents come first. */
const TRIGGER_STATES = `
  SELECT NULL AS id, NULL AS subject, format('ALTER TABLE %s %s TRIGGER %I', t.tgrelid::regclass,
    CASE t.tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END, t.tgname) AS statement,
    (SELECT count(*) FROM pg_partition_ancestors(t.tgrelid)) AS rank
  FROM pg_trigger t LEFT JOIN pg_trigger p ON p.oid = t.tgparentid
  WHERE NOT t.tgisinternal AND t.tgenabled <> coalesce(p.tgenabled, 'O')`;

/** The database's owner has another name where the dump is loaded. */
export function roleName(oid: string): string {
  return `CASE ${oid} WHEN 0 THEN 'PUBLIC' WHEN (SELECT datdba FROM pg_database WHERE datname = current_database()) THEN 'CURRENT_USER'
    ELSE quote_ident(pg_get_userbyid(${oid})) END`;
}

const POLICIES = `
  SELECT ${idOf('pg_policy', 'p.oid')} AS id, format('POLICY %I ON %s', polname, polrelid::regclass) AS subject,
    format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass,
      CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
      CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
      (SELECT string_agg(${roleName('role')}, ', ') FROM unnest(polroles) role),
      ' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')') AS statement
  FROM pg_policy p`;

const ROW_SECURITY = `
  SELECT NULL AS id, NULL AS subject, format('ALTER TABLE %s %s', oid::regclass, concat_ws(', ',
    CASE WHEN relrowsecurity THEN 'ENABLE ROW LEVEL SECURITY' END, CASE WHEN relforcerowsecurity THEN 'FORCE ROW LEVEL SECURITY' END)) AS statement
  FROM pg_class WHERE relrowsecurity OR relforcerowsecurity`;

/** Each query's rows are put in the order of their `rank`, if they have one, and then of their text. */
export const KINDS: readonly (readonly [Stage, query: string])[] = [
  ['schemas', SCHEMAS],
  ['schemas', EXTENSIONS],
  ['types', DICTIONARIES],
  ['types', CONFIGURATIONS],
  ['types', COLLATIONS],
  ['types', ENUMS],
  ['types', RANGES],
  ['types', DOMAINS],
  ['types', domainConstraints('convalidated')],
  ['types', COMPOSITES],
  ['routines', ROUTINES],
  ['routines', AGGREGATES],
  ['indexes', `${INDEXES} AND NOT ${IS_BUILT_LAST}`],
  ['views', VIEWS],
  ['views', STATISTICS],
  ['rules', `${INDEXES} AND ${IS_BUILT_LAST}`],
  ['rules', INDEX_SETTINGS],
  ['rules', TUNING],
  ['rules', domainConstraints('NOT convalidated')],
  ['rules', TRIGGERS],
  ['rules', TRIGGER_STATES],
  ['rules', POLICIES],
  ['rules', ROW_SECURITY],
];
