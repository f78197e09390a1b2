// What a dump reads of the catalog. Under an empty search path every name comes quoted and with its schema.

import type { Client } from 'pg';

const LISTED = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'sys')`;

export interface Relation {
  readonly name: string;
  readonly bareName: string;
  readonly kind: 'r' | 'p' | 'v' | 'S' | 'i' | 'I';
  readonly comment: string | null;
  readonly isInMemory: boolean;
  readonly partitionKey: string | null;
  readonly parent: string | null;
  readonly bound: string | null;
  readonly query: string | null;
}

export interface Column {
  readonly relation: string;
  readonly name: string;
  readonly bareName: string;
  readonly type: string;
  /** Unless it is its type's. */
  readonly collation: string | null;
  readonly notNull: boolean;
  readonly notNullName: string | null;
  readonly identity: '' | 'a' | 'd';
  readonly isGenerated: boolean;
  /** Its default, or what generates it. */
  readonly expression: string | null;
  readonly comment: string | null;
}

export interface Constraint extends Commented {
  readonly relation: string;
  readonly definition: string;
  readonly isOwn: boolean;
  /** Foreign keys, checks that old rows may break, and checks that name a relation. */
  readonly followsRows: boolean;
}

export interface Sequence {
  readonly name: string;
  readonly type: string;
  readonly options: string;
  /** As `schema.table.column`. */
  readonly owner: string | null;
  readonly isIdentity: boolean;
}

interface Commented {
  readonly name: string;
  readonly comment: string | null;
}

export interface DumpedObjects {
  readonly schemas: readonly Commented[];
  readonly enums: readonly (Commented & { readonly labels: string })[];
  readonly relations: readonly Relation[];
  readonly sequences: readonly Sequence[];
  /** This map and the next two are keyed by the name of the relation. */
  readonly columns: ReadonlyMap<string, readonly Column[]>;
  readonly constraints: ReadonlyMap<string, readonly Constraint[]>;
  readonly viewSources: ReadonlyMap<string, readonly { readonly source: string }[]>;
  /** Those that serve no constraint. */
  readonly indexes: readonly { readonly definition: string }[];
}

const SCHEMAS = `
  SELECT quote_ident(nspname) AS name, d.description AS comment
  FROM pg_namespace n LEFT JOIN pg_description d ON d.objoid = n.oid
  WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'sys') ORDER BY 1`;

const ENUMS = `
  SELECT format_type(t.oid, NULL) AS name, d.description AS comment,
    coalesce(string_agg(quote_literal(enumlabel::text), ', ' ORDER BY enumsortorder), '') AS labels
  FROM pg_type t LEFT JOIN pg_enum e ON e.enumtypid = t.oid LEFT JOIN pg_description d ON d.objoid = t.oid
  WHERE typtype = 'e' GROUP BY 1, 2 ORDER BY 1`;

const RELATIONS = `
  SELECT c.oid::regclass::text AS name, relname AS "bareName", relkind AS kind, d.description AS comment,
    coalesce(amname = 'memory', false) AS "isInMemory", pg_get_partkeydef(c.oid) AS "partitionKey",
    inhparent::regclass::text AS parent, pg_get_expr(relpartbound, c.oid) AS bound, pg_get_viewdef(c.oid) AS query
  FROM ${LISTED} LEFT JOIN pg_am m ON m.oid = relam LEFT JOIN pg_inherits ON inhrelid = c.oid
    LEFT JOIN pg_description d ON d.objoid = c.oid AND objsubid = 0
  ORDER BY 1`;

const SEQUENCES = `
  SELECT seqrelid::regclass::text AS name, format_type(seqtypid, NULL) AS type,
    format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s%s', seqstart, seqincrement, seqmin, seqmax,
      CASE WHEN seqcycle THEN ' CYCLE' END) AS options,
    attrelid::regclass::text || '.' || quote_ident(attname) AS owner, coalesce(deptype = 'i', false) AS "isIdentity"
  FROM pg_sequence LEFT JOIN pg_depend ON objid = seqrelid AND deptype IN ('a', 'i')
    LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
  ORDER BY 1`;

const COLUMNS = `
  SELECT c.oid::regclass::text AS relation, quote_ident(attname) AS name, attname AS "bareName",
    format_type(atttypid, atttypmod) AS type, attnotnull AS "notNull", conname AS "notNullName", attidentity AS identity,
    attgenerated <> '' AS "isGenerated", pg_get_expr(adbin, adrelid) AS expression, d.description AS comment,
    collname AS collation
  FROM ${LISTED} JOIN pg_attribute ON attrelid = c.oid
    LEFT JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_collation o ON o.oid = attcollation AND attcollation <> typcollation
    LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
    LEFT JOIN pg_description d ON d.objoid = c.oid AND objsubid = attnum
    LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'n' AND conkey[1] = attnum
  WHERE relkind IN ('r', 'p', 'v') AND NOT attisdropped ORDER BY 1, attnum`;

const CONSTRAINTS = `
  SELECT conrelid::regclass::text AS relation, conislocal AS "isOwn",
    contype = 'f' OR NOT convalidated OR pg_get_constraintdef(oid) LIKE '%::regclass%' AS "followsRows",
    'CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(oid) AS definition,
    quote_ident(conname) AS name, d.description AS comment
  FROM pg_constraint LEFT JOIN pg_description d ON d.objoid = oid WHERE contype <> 'n' ORDER BY conname`;

const VIEW_SOURCES = `
  SELECT ev_class::regclass::text AS relation, refobjid::regclass::text AS source
  FROM pg_rewrite JOIN pg_depend ON objid = oid AND classid = 'pg_rewrite'::regclass WHERE deptype = 'n'
  ORDER BY 2`;

const INDEXES = `
  SELECT pg_get_indexdef(indexrelid) AS definition
  FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u')
  WHERE conname IS NULL ORDER BY indexrelid::regclass::text`;

export async function readObjects(client: Client): Promise<DumpedObjects> {
  const rows = async <Row>(sql: string): Promise<Row[]> => (await client.query(sql)).rows;
  const byRelation = async <Row>(sql: string): Promise<Map<string, Row[]>> => {
    const groups = new Map<string, Row[]>();
    for (const row of await rows<Row & { relation: string }>(sql)) {
      if (!groups.get(row.relation)?.push(row)) groups.set(row.relation, [row]);
    }
    return groups;
  };
  return {
    schemas: await rows(SCHEMAS),
    enums: await rows(ENUMS),
    relations: await rows(RELATIONS),
    sequences: await rows(SEQUENCES),
    columns: await byRelation(COLUMNS),
    constraints: await byRelation(CONSTRAINTS),
    viewSources: await byRelation(VIEW_SOURCES),
    indexes: await rows(INDEXES),
  };
}
