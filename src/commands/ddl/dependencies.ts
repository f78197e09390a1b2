// Finds what must be dropped along with an object. Only the objects with an edge to it are looked at.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { referencedIndex } from '../../executor/schema/indexes.ts';
import { referencesTo } from '../../executor/write/reference.ts';
import { routineSignature } from '../../sql/bind/routine-names.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { typeOidsOf } from '../../sql/schema/declared-types.ts';
import { edgesOf, positionsIn } from '../../sql/schema/edges.ts';
import { qualifiedName, quoteName } from '../../sql/schema/identifiers.ts';
import type { ForeignKey, SchemaObject, Table, View } from '../../sql/schema/objects.ts';
import { type CompositeType, type DomainType, nounOf } from '../../sql/schema/objects.ts';
import { familyOf, lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Oid } from '../../sql/schema/tree.ts';

export type Droppable =
  | { readonly kind: 'object'; readonly object: SchemaObject }
  | { readonly kind: 'column'; readonly object: Table | CompositeType; readonly position: number }
  | { readonly kind: 'default'; readonly object: Table | View; readonly position: number }
  | { readonly kind: 'constraint'; readonly object: Table | DomainType; readonly name: string };

export interface Dependent {
  readonly item: Droppable;
  /** It is a part of what is dropped, and goes without CASCADE. */
  readonly automatic: boolean;
  /** What it needs, where that is the row type or the array type of what is dropped. */
  readonly type?: Oid;
}

export function whole(object: SchemaObject): Droppable {
  return { kind: 'object', object };
}

export function idOf(item: Droppable): string {
  const part = item.kind === 'object' ? '' : item.kind === 'constraint' ? item.name : item.position;
  return `${item.object.oid} ${item.kind} ${part}`;
}

export function describe(item: Droppable, names: NameEnvironment): string {
  const { schema, searchPath } = names;
  const { object } = item;
  if (object.kind === 'extension') return `extension ${object.name}`;
  if (object.kind === 'namespace') return `schema ${object.name}`;
  if (object.kind === 'policy')
    return `policy ${object.name} on ${describe(whole(schema.get('table', object.table)), names)}`;
  if (object.kind === 'routine') return `function ${routineSignature(object, names)}`;
  if (object.kind === 'trigger') {
    return `trigger ${object.name} on ${describe(whole(schema.find(object.relation) as SchemaObject), names)}`;
  }
  if (object.kind === 'index' && object.constraint) {
    return describe(constraintOf(schema.get('table', object.table), object), names);
  }
  const isVisible =
    isTemporary(object.oid) || ['pg_catalog', ...searchPath].includes(schema.get('namespace', object.namespace).name);
  const name = `${nounOf(object)} ${isVisible ? quoteName(object.name) : qualifiedName(schema, object)}`;
  if (item.kind === 'object') return name;
  if (item.kind === 'constraint') return `constraint ${item.name}${object.kind === 'type' ? '' : ` on ${name}`}`;
  return `${item.kind === 'default' ? 'default value for ' : ''}column ${item.object.columns[item.position].name} of ${object.kind === 'type' ? 'composite ' : ''}${name}`;
}

function constraintOf(object: Table, { name }: { readonly name: string }): Droppable {
  return { kind: 'constraint', object, name };
}

function parts(items: readonly Droppable[]): Dependent[] {
  return items.map((item) => ({ item, automatic: true }));
}

function users(items: readonly Droppable[]): Dependent[] {
  return items.map((item) => ({ item, automatic: false }));
}

export function* dependentsOf(schema: Schema, item: Droppable): Task<Dependent[]> {
  if (item.kind === 'column') {
    const { object: table, position } = item;
    if (table.kind === 'type') return yield* usersOf(schema, table.oid, position);
    const inherited = schema.partitionsOf(table).map((object) => ({ ...item, object }));
    return [...parts(inherited), ...(yield* usersOf(schema, table.oid, position))];
  }
  const { kind, object } = item;
  if (kind !== 'object') return [];
  const direct: Dependent[] = [];
  for (const oid of new Set([...typeOidsOf(object).reverse(), object.oid])) {
    for (const user of yield* usersOf(schema, oid)) direct.push(oid === object.oid ? user : { ...user, type: oid });
  }
  switch (object.kind) {
    case 'table': {
      // A key to a partitioned table needs the rows of every partition.
      const above = lineageOf(schema, object).slice(1);
      return [...direct, ...users(above.flatMap((member) => keysTo(schema, member, () => true)))];
    }
    case 'index': {
      const table = schema.get('table', object.table);
      const reliesOn = (key: ForeignKey): boolean => referencedIndex(key, schema) === object;
      return [...direct, ...users(keysTo(schema, table, reliesOn))];
    }
    default:
      return direct;
  }
}

/** What has an edge to the object, or to one column of it. */
export function* usersOf(schema: Schema, oid: Oid, position?: number): Task<Dependent[]> {
  const found: Dependent[] = [];
  for (const object of schema.dependentsOn(oid)) {
    for (const edge of edgesOf(object)) {
      if (edge.object !== oid || (position !== undefined && edge.position !== position)) continue;
      found.push({ item: { ...edge.from, object } as Droppable, automatic: edge.automatic });
    }
    if (sliceOver(5)) yield;
  }
  return found;
}

function keysTo(schema: Schema, table: Table, test: (key: ForeignKey) => boolean): Droppable[] {
  return referencesTo(schema, table).flatMap(({ child, key }) => (test(key) ? constraintOf(child, key) : []));
}

/** A table cannot lose a column of its partition key, so what takes such a column with it takes the table. */
export function widened(item: Droppable): Droppable {
  const isKey =
    item.kind === 'column' &&
    item.object.kind === 'table' &&
    positionsIn(item.object.partitioning?.key ?? []).includes(item.position);
  return isKey ? whole(item.object) : item;
}

export function refuseIfPartitionKey(schema: Schema, table: Table, position: number, action: 'drop' | 'alter'): void {
  for (const member of familyOf(schema, table)) {
    if (!positionsIn(member.partitioning?.key ?? []).includes(position)) continue;
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `cannot ${action} column "${table.columns[position].name}" because it is part of the partition key of relation "${member.name}"`,
    );
  }
}
