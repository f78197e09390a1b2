// What a dump reads of the catalog.

import type { Client, QueryResult } from 'pg';
import { collateClause, type Definition, idOf, isOwn, KINDS, type Stage } from './kinds.ts';
import { DEFAULT_PRIVILEGES, MEMBERSHIPS, OWNERS, PRIVILEGES, type PrivilegeChange, ROLES } from './privileges.ts';

export interface Relation {
  readonly id: string;
  readonly name: string;
  readonly bareName: string;
  readonly kind: 'r' | 'p' | 'm';
  readonly isInMemory: boolean;
  readonly isPopulated: boolean;
  /** For a typed table. */
  readonly type: string | null;
  readonly partitionKey: string | null;
  readonly parent: string | null;
  readonly bound: string | null;
}

export interface Column {
  readonly relation: string;
  readonly name: string;
  readonly bareName: string;
  /** With its COLLATE clause. */
  readonly type: string;
  readonly isOfView: boolean;
  readonly notNull: boolean;
  readonly notNullName: string | null;
  readonly identity: '' | 'a' | 'd';
  readonly isGenerated: boolean;
  readonly isVirtual: boolean;
  /** Another table has a NOT NULL of the same name, so a made-up one would differ. */
  readonly isNameShared: boolean;
  /** Its default, or what generates it. */
  readonly expression: string | null;
  readonly expressionId: string | null;
}

export interface Constraint {
  readonly id: string;
  readonly relation: string;
  readonly name: string;
  readonly definition: string;
  readonly isOwn: boolean;
  /** True of foreign keys, and of checks that old rows may break. */
  readonly followsRows: boolean;
}

export interface Sequence {
  readonly id: string;
  readonly name: string;
  readonly type: string;
  readonly options: string;
  /** As `schema.table.column`. */
  readonly owner: string | null;
  readonly isIdentity: boolean;
}

export interface Dependency {
  readonly id: string;
  readonly needs: string;
  /** pg_depend's `deptype`. */
  readonly type: string;
}

export interface DumpedObjects {
  readonly definitions: readonly (Definition & { readonly stage: Stage })[];
  readonly relations: readonly Relation[];
  readonly sequences: readonly Sequence[];
  /** This map and the next are keyed by the name of the relation. */
  readonly columns: ReadonlyMap<string, readonly Column[]>;
  readonly constraints: ReadonlyMap<string, readonly Constraint[]>;
  /** These are keyed by the id of the object. */
  readonly dependencies: ReadonlyMap<string, readonly Dependency[]>;
  readonly comments: ReadonlyMap<string, readonly { readonly column: string | null; readonly text: string }[]>;
  readonly owners: ReadonlyMap<string, readonly { readonly role: string }[]>;
  readonly privileges: ReadonlyMap<string, readonly PrivilegeChange[]>;
  readonly defaultPrivileges: readonly (PrivilegeChange & { readonly kind: string })[];
  readonly roles: readonly { readonly name: string; readonly options: string; readonly isUser: boolean }[];
  readonly memberships: readonly { readonly role: string; readonly member: string; readonly options: string }[];
}

const IS_OWN = isOwn('pg_class', 'c.oid', 'relnamespace');

const RELATIONS = `
  SELECT c.oid::regclass::text AS name, ${idOf('pg_class', 'c.oid')} AS id, relname AS "bareName", relkind AS kind,
    coalesce(amname = 'memory', false) AS "isInMemory", relispopulated AS "isPopulated",
    format_type(nullif(reloftype, 0), NULL) AS type, pg_get_partkeydef(c.oid) AS "partitionKey",
    inhparent::regclass::text AS parent, pg_get_expr(relpartbound, c.oid) AS bound
  FROM pg_class c LEFT JOIN pg_am m ON m.oid = relam LEFT JOIN pg_inherits ON inhrelid = c.oid
  WHERE relkind IN ('r', 'p', 'm') AND ${IS_OWN} ORDER BY 1`;

const SEQUENCES = `
  SELECT seqrelid::regclass::text AS name, ${idOf('pg_class', 'seqrelid')} AS id, format_type(seqtypid, NULL) AS type,
    format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s%s%s', seqstart, seqincrement, seqmin, seqmax,
      ' CACHE ' || nullif(seqcache, 1), CASE WHEN seqcycle THEN ' CYCLE' END) AS options,
    attrelid::regclass::text || '.' || quote_ident(attname) AS owner, coalesce(deptype = 'i', false) AS "isIdentity"
  FROM pg_sequence LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid AND deptype IN ('a', 'i')
    LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
  ORDER BY 1`;

/** A NOT NULL that is written with its column. The others are written as constraints of the table. */
const IS_PLAIN = `convalidated AND NOT connoinherit AND NOT EXISTS (
  SELECT FROM pg_description WHERE classoid = 'pg_constraint'::regclass AND objoid = pg_constraint.oid)`;

const COLUMNS = `
  SELECT c.oid::regclass::text AS relation, quote_ident(attname) AS name, attname AS "bareName",
    format_type(atttypid, atttypmod) || ${collateClause('attcollation', 'typcollation')} AS type, relkind = 'v' AS "isOfView",
    conname IS NOT NULL AS "notNull", conname AS "notNullName", attidentity AS identity, attgenerated <> '' AS "isGenerated",
    attgenerated = 'v' AS "isVirtual", count(*) OVER (PARTITION BY relnamespace, conname) > 1 AS "isNameShared",
    pg_get_expr(adbin, adrelid) AS expression, ${idOf('pg_attrdef', 'd.oid')} AS "expressionId"
  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    LEFT JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef d ON adrelid = c.oid AND adnum = attnum
    LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'n' AND conkey[1] = attnum AND ${IS_PLAIN}
  WHERE relkind IN ('r', 'p', 'v') AND attnum > 0 AND NOT attisdropped AND ${IS_OWN} ORDER BY 1, attnum`;

const CONSTRAINTS = `
  SELECT conrelid::regclass::text AS relation, ${idOf('pg_constraint', 'oid')} AS id, conislocal AS "isOwn",
    contype = 'f' OR NOT convalidated AS "followsRows", quote_ident(conname) AS name,
    'CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(oid) AS definition
  FROM pg_constraint WHERE contype <> 't' AND NOT (contype = 'n' AND ${IS_PLAIN}) AND conrelid <> 0 ORDER BY conname`;

const DEPENDENCIES = `
  SELECT DISTINCT classid::regclass::text || ' ' || objid AS id, refclassid::regclass::text || ' ' || refobjid AS needs, deptype AS type
  FROM pg_depend`;

const COMMENTS = `
  SELECT classoid::regclass::text || ' ' || objoid AS id, description AS text,
    attrelid::regclass::text || '.' || quote_ident(attname) AS column
  FROM pg_description LEFT JOIN pg_attribute ON classoid = 'pg_class'::regclass AND attrelid = objoid AND attnum = objsubid
  WHERE NOT (classoid = 'pg_namespace'::regclass AND description = 'standard public schema') ORDER BY objsubid`;

/** Sorting here spares the server's memory, and gives one order under any collation. */
function inOrder<Row extends object>(rows: readonly Row[]): Row[] {
  const keyOf = ({ id, rank = 0, ...rest }: { id?: unknown; rank?: unknown }): string =>
    String(rank).padStart(9, '0') + Object.values(rest).join('\0');
  return rows
    .map((row) => [keyOf(row), row] as const)
    .sort(([a], [b]) => Number(a > b) - Number(a < b))
    .map(([, row]) => row);
}

function groupBy<Key extends string, Row extends Record<Key, string>>(
  key: Key,
  rows: readonly Row[],
): Map<string, Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of rows) if (!groups.get(row[key])?.push(row)) groups.set(row[key], [row]);
  return groups;
}

export async function readObjects(client: Client): Promise<DumpedObjects> {
  const rows = async (sql: string): Promise<QueryResult['rows']> => (await client.query(sql)).rows;
  const definitions: DumpedObjects['definitions'][] = [];
  for (const [stage, sql] of KINDS) definitions.push(inOrder(await rows(sql)).map((row) => ({ ...row, stage })));
  return {
    definitions: definitions.flat(),
    relations: await rows(RELATIONS),
    sequences: await rows(SEQUENCES),
    columns: groupBy('relation', await rows(COLUMNS)),
    constraints: groupBy('relation', await rows(CONSTRAINTS)),
    dependencies: groupBy('id', await rows(DEPENDENCIES)),
    comments: groupBy('id', await rows(COMMENTS)),
    owners: groupBy('id', await rows(OWNERS)),
    privileges: groupBy('id', inOrder(await rows(PRIVILEGES))),
    defaultPrivileges: inOrder(await rows(DEFAULT_PRIVILEGES)),
    roles: inOrder(await rows(ROLES)),
    memberships: inOrder(await rows(MEMBERSHIPS)),
  };
}
