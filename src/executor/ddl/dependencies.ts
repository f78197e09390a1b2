// What else cannot stay when something is dropped. It is worked out from the definitions, so it cannot go stale.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { qualifiedName, quoteName } from '../../sql/schema/identifiers.ts';
import type { EnumType, ForeignKey, Index, SchemaObject, Sequence, Table } from '../../sql/schema/objects.ts';
import { familyOf, lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { referencesTo } from '../write/reference.ts';
import { isOfEnum } from './enums.ts';
import { identifies } from './foreign-keys.ts';
import { positionsOfSources } from './partition-bounds.ts';
import { positionsIn } from './stored-text.ts';
import { namesObject, type Site, textsWith, unitsToSearch } from './text-sites.ts';

export type Droppable =
  | { readonly kind: 'object'; readonly object: SchemaObject }
  | { readonly kind: 'column' | 'default'; readonly object: Table; readonly position: number }
  | { readonly kind: 'constraint'; readonly object: Table; readonly name: string };

export interface Dependent {
  readonly item: Droppable;
  /** It is a part of what is dropped, and goes without CASCADE. */
  readonly automatic: boolean;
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
  if (object.kind === 'namespace') return `schema ${object.name}`;
  if (object.kind === 'index' && object.constraint) {
    return describe(constraintOf(schema.get('table', object.table), object), names);
  }
  const isVisible = searchPath.includes(schema.get('namespace', object.namespace).name);
  const name = `${object.kind === 'enum' ? 'type' : object.kind} ${isVisible ? quoteName(object.name) : qualifiedName(schema, object)}`;
  if (item.kind === 'object') return name;
  if (item.kind === 'constraint') return `constraint ${item.name} on ${name}`;
  return `${item.kind === 'default' ? 'default value for ' : ''}column ${item.object.columns[item.position].name} of ${name}`;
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
  if (item.kind === 'column') return yield* columnDependents(schema, item.object, item.position);
  const { kind, object } = item;
  if (kind !== 'object') return [];
  switch (object.kind) {
    case 'namespace':
      return users(yield* search(schema, (other) => other.kind !== 'namespace' && other.namespace === object.oid));
    case 'table': {
      const owned = yield* search(schema, (other) => other.kind === 'sequence' && other.ownedBy?.table === object.oid);
      const own = [...schema.indexesOf(object), ...schema.partitionsOf(object)].map(whole);
      const keys = lineageOf(schema, object).flatMap((member) => keysTo(schema, member, () => true));
      return [...parts([...own, ...owned]), ...users([...keys, ...(yield* viewsUsing(schema, object))])];
    }
    case 'view':
      return users(yield* viewsUsing(schema, object));
    case 'index':
      return indexDependents(schema, object);
    default:
      return users(yield* mentionsOf(schema, object));
  }
}

function* search(schema: Schema, test: (object: SchemaObject) => boolean): Task<Droppable[]> {
  const found: Droppable[] = [];
  for (const object of schema.objects.values()) {
    if (test(object)) found.push(whole(object));
    if (sliceOver()) yield;
  }
  return found;
}

/** Those that use the relation, or one column of it. */
export function viewsUsing(schema: Schema, { oid }: SchemaObject, position?: number): Task<Droppable[]> {
  return search(
    schema,
    (view) =>
      view.kind === 'view' &&
      view.references.some(
        ({ relation, used }) => relation === oid && (position === undefined || used.includes(position)),
      ),
  );
}

function keysTo(schema: Schema, table: Table, test: (key: ForeignKey) => boolean): Droppable[] {
  return referencesTo(schema, table).flatMap(({ child, key }) => (test(key) ? constraintOf(child, key) : []));
}

function indexDependents(schema: Schema, index: Index): Dependent[] {
  const table = schema.get('table', index.table);
  const below = schema.partitionsOf(table).flatMap((partition) => schema.indexesOf(partition));
  // A foreign key relies on the oldest index that suits it.
  const reliesOn = (key: ForeignKey): boolean =>
    schema.indexesOf(table).find((other) => identifies(other, key.parentColumns)) === index;
  return [
    ...parts(below.filter(({ parent }) => parent === index.oid).map(whole)),
    ...users(keysTo(schema, table, reliesOn)),
  ];
}

export function refuseIfPartitionKey(schema: Schema, table: Table, position: number, action: 'drop' | 'alter'): void {
  for (const member of familyOf(schema, table)) {
    if (!positionsOfSources(member.partitioning?.key ?? [], member).includes(position)) continue;
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `cannot ${action} column "${table.columns[position].name}" because it is part of the partition key of relation "${member.name}"`,
    );
  }
}

/** The places in a table or index whose expressions read the column. */
export function* sitesUsing(holder: Table | Index, table: Table, position: number): Task<Site[]> {
  const sites: Site[] = [];
  for (const { text, site } of textsWith(holder, table.columns[position].name)) {
    if (positionsIn(text, table).includes(position)) sites.push(site);
    if (sliceOver()) yield;
  }
  return sites;
}

function* columnDependents(schema: Schema, table: Table, position: number): Task<Dependent[]> {
  refuseIfPartitionKey(schema, table, position, 'drop');
  const own = yield* search(
    schema,
    (other) => other.kind === 'sequence' && other.ownedBy?.table === table.oid && other.ownedBy.column === position,
  );
  const others = [
    ...keysTo(schema, table, (key) => key.parentColumns.includes(position)),
    ...(yield* viewsUsing(schema, table, position)),
  ];
  for (const partition of schema.partitionsOf(table)) own.push({ kind: 'column', object: partition, position });
  for (const key of table.foreignKeys) if (key.columns.includes(position)) own.push(constraintOf(table, key));
  for (const site of yield* sitesUsing(table, table, position))
    (site.kind === 'check' ? own : others).push(itemAt(table, site));
  for (const index of schema.indexesOf(table)) {
    const isPlainPart =
      index.parts.some((part) => 'column' in part && part.column === position) || index.included?.includes(position);
    if (isPlainPart || (yield* sitesUsing(index, table, position)).length > 0) own.push(whole(index));
  }
  return [...parts(own), ...users(others)];
}

function itemAt(object: SchemaObject, site: Site): Droppable {
  if (object.kind !== 'table' || site.kind === 'whole') return whole(object);
  if (site.kind === 'check') return constraintOf(object, site);
  return { kind: site.kind === 'default' ? 'default' : 'column', object, position: site.position };
}

function* mentionsOf(schema: Schema, target: EnumType | Sequence): Task<Droppable[]> {
  const found: Droppable[] = [];
  for (const object of schema.objects.values()) {
    if (object.kind === 'view' && target.kind === 'enum' && object.columns.some((column) => isOfEnum(column, target)))
      found.push(whole(object));
    for (const [position, column] of object.kind === 'table' ? object.columns.entries() : []) {
      if (target.kind === 'enum' && isOfEnum(column, target))
        found.push({ kind: 'column', object: object as Table, position });
      if (column.sequence === target.oid) found.push({ kind: 'default', object: object as Table, position });
    }
    for (const { text, site } of textsWith(object, target.name)) {
      if (namesObject(schema, object, text, target)) found.push(itemAt(object, site));
      if (sliceOver()) yield;
    }
    if (sliceOver(unitsToSearch(object))) yield;
  }
  return found;
}
