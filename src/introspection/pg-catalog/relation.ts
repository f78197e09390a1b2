// The shape of a relation in pg_catalog or information_schema. Its rows are made from the schema as it is read.

import { crc32 } from 'node:zlib';
import { invariant } from '../../base/errors.ts';
import { isPause, type Pause } from '../../base/task.ts';
import type { SystemRead } from '../../executor/frame.ts';
import { LAST_OID } from '../../executor/schema/layout.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { CATALOG_NAMESPACE } from '../../sql/schema/objects.ts';
import { arrayOf, builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { Field, Type, Value } from '../../sql/types/type.ts';
import type { RowStream } from '../sys/view.ts';
import { VIEWS } from '../sys/views.ts';
import type { CatalogReader } from './reader.ts';
import { listedRows, type RowSource } from './rows.ts';

export const PG_CATALOG = CATALOG_NAMESPACE;
export const INFORMATION_SCHEMA = { kind: 'namespace', oid: 13_328, name: 'information_schema' } as const;
export const SYS = { kind: 'namespace', oid: 14_000, name: 'sys' } as const;

/** A function is called only if its column is read. */
export type Cell = Value | undefined | ((catalog: CatalogReader) => Value | undefined);
/** A row by column name. In a table of pg_catalog, a number or flag that is left out is 0 or false; else it is NULL. */
export type Entry = Readonly<Record<string, Cell>>;
export type Entries = Iterable<Entry | Pause>;

export interface CatalogRelation extends SystemRelation {
  readonly oid: Oid;
  readonly sources: readonly RowSource[];
  /** By position, what a column has where an entry leaves it out. */
  readonly blanks: readonly Value[];
}

/** PostgreSQL numbers its catalog's tables below this, and its views from here. */
export const FIRST_VIEW_OID = 12_000;

/** `columns` is a list of names, each followed by its type unless that is the same as the one before. */
export function catalogRelation(
  oid: Oid,
  name: string,
  columns: string,
  ...given: readonly (RowSource | ((catalog: CatalogReader) => Entries))[]
): CatalogRelation {
  const fields: Field[] = [];
  for (const column of columns.split(',')) {
    const [columnName, typeName] = column.trim().split(' ');
    fields.push({ name: columnName, type: typeName ? typeNamed(typeName) : fields[fields.length - 1].type });
  }
  const schema = oid > INFORMATION_SCHEMA.oid ? INFORMATION_SCHEMA.name : PG_CATALOG.name;
  const sources = given.map((source) => (typeof source === 'function' ? listedRows(source) : source));
  const rowCount = sources.reduce((sum, source) => sum + source.rowCount, 1);
  const keys = new Map<string, number>();
  for (const field of fields) {
    const counts = sources.map((source) => source.distinctValues(field.name));
    if (counts.every((count) => count !== undefined))
      keys.set(field.name, Math.min(...counts, Math.max(rowCount, 100)));
  }
  const blanks = fields.map(({ type }) => (oid < FIRST_VIEW_OID ? blankOf(type) : null));
  const tableOid = oid < FIRST_VIEW_OID ? oid : undefined;
  return { oid, tableOid, schema, name, fields, sources, rowCount, keys, blanks };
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

export function* catalogRows(relation: CatalogRelation, catalog: CatalogReader, read: SystemRead): RowStream {
  const { fields, sources, blanks } = relation;
  const valueIn = (entry: Entry, position: number): Value => {
    const cell = entry[fields[position].name];
    const value = typeof cell === 'function' ? cell(catalog) : cell;
    return value === undefined ? blanks[position] : value;
  };
  for (const source of sources) {
    for (const entry of source.read(catalog, read.sought, relation.schema === INFORMATION_SCHEMA.name))
      yield isPause(entry) ? entry : read.positions.map((position) => valueIn(entry, position));
  }
}

/** The cell for the owner of something built in. */
export function systemOwner(catalog: CatalogReader): Oid {
  return catalog.ownerOid;
}

export function systemOid(relation: SystemRelation): Oid {
  return 'sources' in relation ? (relation as CatalogRelation).oid : SYS.oid + 1 + VIEWS.indexOf(relation);
}

/** For the numbered parts of an object. Those of different objects differ unless the objects are a million oids apart. */
export function partOid(owner: Oid, number: number): Oid {
  return LAST_OID + 1 + ((owner * 1601 + number) % (LAST_OID + 1));
}

/** For what PostgreSQL numbers and Stint does not. It lasts as long as the names do, and is above every stored oid. */
export function derivedOid(...names: readonly (string | number)[]): Oid {
  return LAST_OID + 1 + (crc32(names.join('\0')) & LAST_OID);
}
