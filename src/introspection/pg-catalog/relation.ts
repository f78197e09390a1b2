// The shape of a relation in pg_catalog or information_schema. Its rows are made from the schema as it is read.

import { crc32 } from 'node:zlib';
import { invariant } from '../../base/errors.ts';
import { type Pause, Wait } from '../../base/task.ts';
import { LAST_OID } from '../../executor/schema/layout.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { arrayOf, builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { Field, Type, Value } from '../../sql/types/type.ts';
import type { RowStream } from '../sys/view.ts';
import type { CatalogReader } from './reader.ts';

export const PG_CATALOG = { kind: 'namespace', oid: 11, name: 'pg_catalog' } as const;
export const INFORMATION_SCHEMA = { kind: 'namespace', oid: 13_328, name: 'information_schema' } as const;
export const SYS = { kind: 'namespace', oid: 14_000, name: 'sys' } as const;

/** A row by column name. In a table of pg_catalog, a number or flag that is left out is 0 or false; else it is NULL. */
export type Entry = Readonly<Record<string, Value | undefined>>;
export type Entries = Iterable<Entry | Pause>;

export interface CatalogRelation extends SystemRelation {
  readonly oid: Oid;
  readonly entries: (catalog: CatalogReader) => Entries;
}

/** PostgreSQL numbers its catalog's tables below this, and its views from here. */
export const FIRST_VIEW_OID = 12_000;

/** `columns` is a list of names, each followed by its type unless that is the same as the one before. */
export function catalogRelation(
  oid: Oid,
  name: string,
  columns: string,
  entries: CatalogRelation['entries'] = () => [],
): CatalogRelation {
  const fields: Field[] = [];
  for (const column of columns.split(',')) {
    const [columnName, typeName] = column.trim().split(' ');
    fields.push({ name: columnName, type: typeName ? typeNamed(typeName) : fields[fields.length - 1].type });
  }
  const schema = oid > INFORMATION_SCHEMA.oid ? INFORMATION_SCHEMA.name : PG_CATALOG.name;
  return { oid, schema, name, fields, entries };
}

function typeNamed(name: string): Type {
  const type = builtinTypeByName(name.replace('[]', ''));
  invariant(type, `${name} is a type`);
  return name.endsWith('[]') ? arrayOf(type) : type;
}

function blankOf(type: Type): Value {
  if (type === Types.bool) return false;
  if (type === Types.char) return '';
  return type.category === 'N' || type === Types.xid ? 0 : null;
}

export function* catalogRows({ oid, fields, entries }: CatalogRelation, catalog: CatalogReader): RowStream {
  const blanks = fields.map(({ type }) => (oid < FIRST_VIEW_OID ? blankOf(type) : null));
  for (const entry of entries(catalog)) {
    if (entry === undefined || entry instanceof Wait) yield entry;
    else yield fields.map(({ name }, i) => (entry[name] === undefined ? blanks[i] : entry[name]));
  }
}

/** For what PostgreSQL numbers and Stint does not. It lasts as long as the names do, and is above every stored oid. */
export function derivedOid(...names: readonly (string | number)[]): Oid {
  return LAST_OID + 1 + (crc32(names.join('\0')) & LAST_OID);
}
