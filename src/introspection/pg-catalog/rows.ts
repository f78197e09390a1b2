// Where the rows of a catalog come from, and how a read by key finds them without making the others.
// 1. A read may give more rows than were sought, since the plan's filter stays. It never gives fewer, or one twice.
// 2. An index lasts as long as the revision of the schema, so a key's values must follow from the schema alone.

import type { MapReader } from '../../base/forkable-map.ts';
import { isPause, type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { Sought } from '../../executor/frame.ts';
import type { Oid, SchemaObject } from '../../sql/schema/objects.ts';
import { hasAnyPrivilege } from '../../sql/schema/privileges.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Value } from '../../sql/types/type.ts';
import type { CatalogReader } from './reader.ts';
import type { Entries, Entry } from './relation.ts';

export interface RowSource {
  /** For the optimiser, as in `SystemRelation`. They describe a large database, whose plans also suit a small one. */
  readonly rowCount: number;
  /** Undefined for a column that is no key. */
  distinctValues(column: string): number | undefined;
  /** With `onlyUsable`, objects on which the current role has no privilege may be left out. */
  read(catalog: CatalogReader, sought?: Sought, onlyUsable?: boolean): Entries;
}

type Kind = SchemaObject['kind'];
type ObjectOf<K extends Kind> = Extract<SchemaObject, { kind: K }>;

/** How the objects are found whose rows can have a given value in one column. */
export interface Key<Subject = SchemaObject> {
  /** The values that the column has in the object's rows. They are indexed on first use. */
  readonly valuesOf?: (object: Subject, catalog: CatalogReader) => Iterable<Value | Pause>;
  /** Needs no index, since the schema knows. What it gives may be of any kind. A key may have both ways. */
  readonly find?: (value: Value, catalog: CatalogReader) => readonly (SchemaObject | undefined)[];
  /** Set where many objects have each value. */
  readonly distinctValues?: number;
}

const OBJECTS = 2000;
const NAMESPACES = 4;
const INDEX_ENTRY_BYTES = 80;
/** Partitions can inherit far more constraints than the schema holds. An index of more entries ends with its statement. */
const MOST_KEPT_ENTRIES = 200_000;

/** A key whose column holds what `valuesOf` gives: one value, several, or undefined if the object has no rows. */
export function keyOn<Subject>(
  valuesOf: (object: Subject, catalog: CatalogReader) => Value | undefined | readonly (Value | undefined)[],
): Key<Subject> {
  return { valuesOf: (object, catalog) => [valuesOf(object, catalog)].flat() };
}

/** A key whose column holds an oid, from which the schema leads to the objects. */
export function keyVia(find: (object: SchemaObject, schema: Schema) => readonly (SchemaObject | undefined)[]): Key {
  return {
    find(oid, catalog) {
      const object = catalog.schema.find(oid as Oid);
      return object ? find(object, catalog.schema) : [];
    },
  };
}

/** The column holds the object's own oid, name, schema's oid, or schema's name. */
export const OID: Key = {
  find: (oid, catalog) => [catalog.schema.find(oid as Oid) ?? catalog.systemObjects.get(oid as Oid)],
};
export const NAME: Key = { valuesOf: (object) => ('name' in object ? [object.name] : []) };
export const NAMESPACE: Key = {
  valuesOf: (object) => ('namespace' in object ? [object.namespace] : []),
  distinctValues: NAMESPACES,
};
export const NAMESPACE_NAME: Key = {
  valuesOf: (object, catalog) => ('namespace' in object ? [catalog.namespace(object.namespace).name] : []),
  distinctValues: NAMESPACES,
};

/** Rows that describe objects of the database, and the system's own. `keys` are by the names of their columns. */
export function objectRows<K extends Kind>(
  kinds: readonly K[],
  describe: (object: ObjectOf<K>, catalog: CatalogReader) => Entries,
  keys: Readonly<Record<string, Key<ObjectOf<K>>>> = {},
): RowSource {
  const isNamespaces = kinds.length === 1 && kinds[0] === 'namespace';
  return {
    rowCount: isNamespaces ? NAMESPACES : OBJECTS,
    distinctValues: (column) => keys[column] && (keys[column].distinctValues ?? OBJECTS),
    *read(catalog, sought, onlyUsable) {
      const key = sought && (keys[sought.column] as Key | undefined);
      const found = key && (yield* findObjects(catalog, kinds, key, sought));
      for (const objects of found ? [found] : yield* listObjects(catalog, kinds)) {
        for (const object of objects) {
          if (kinds.includes(object.kind as K) && (!onlyUsable || hasAnyPrivilege(catalog.frame, object)))
            yield* describe(object as ObjectOf<K>, catalog);
          if (sliceOver()) yield;
        }
      }
    },
  };
}

/** The database's objects, or the system's, with what has been worked out from them. */
interface ObjectSet {
  readonly objects: MapReader<Oid, SchemaObject>;
  byKind?: Index<SchemaObject>;
  readonly indexes: Indexes;
}

type Indexes = Map<Key, Map<Kind, Index<SchemaObject>>>;

const ownSets = new WeakMap<object, ObjectSet>();

/** The system's set is shared by all databases. */
function setsOf({ schema, systemObjects }: CatalogReader): ObjectSet[] {
  const setOf = (key: object, objects: ObjectSet['objects']): ObjectSet => {
    if (!ownSets.has(key)) ownSets.set(key, { objects, indexes: new Map() });
    return ownSets.get(key) as ObjectSet;
  };
  return [setOf(schema.revision, schema.objects), setOf(systemObjects, systemObjects)];
}

function* objectsIn(set: ObjectSet, kind: Kind): Task<readonly SchemaObject[]> {
  if (!set.byKind) {
    const byKind: Index<SchemaObject> = new Map();
    for (const object of set.objects.values()) {
      enter(byKind, object.kind, object);
      if (sliceOver()) yield;
    }
    set.byKind = byKind;
  }
  return set.byKind.get(kind) ?? [];
}

function* listObjects(catalog: CatalogReader, kinds: readonly Kind[]): Task<Iterable<SchemaObject>[]> {
  const lists: Iterable<SchemaObject>[] = [];
  for (const set of setsOf(catalog)) for (const kind of kinds) lists.push(yield* objectsIn(set, kind));
  return lists;
}

/** Undefined if the key cannot find what is sought. */
export function* findObjects(
  catalog: CatalogReader,
  kinds: readonly Kind[],
  key: Key,
  sought: Sought,
): Task<Set<SchemaObject> | undefined> {
  const found = new Set<SchemaObject>();
  if (key.valuesOf) {
    for (const set of setsOf(catalog))
      for (const kind of kinds) yield* search(yield* objectIndex(catalog, set, kind, key), sought, found);
  }
  if (!key.find) return found;
  if (!('values' in sought)) return undefined;
  for (const value of sought.values) {
    const objects = value === null ? [] : key.find(value, catalog);
    for (const object of objects) if (object) found.add(object);
    if (sliceOver(1 + objects.length)) yield;
  }
  return found;
}

type Index<Item> = Map<Value, Item[]>;

function enter<Item>(index: Index<Item>, value: Value, item: Item): void {
  const items = index.get(value);
  if (!items) index.set(value, [item]);
  else if (items.at(-1) !== item) items.push(item);
}

function* objectIndex(catalog: CatalogReader, set: ObjectSet, kind: Kind, key: Key): Task<Index<SchemaObject>> {
  const { memory, kept } = catalog.frame;
  const known = set.indexes.get(key)?.get(kind) ?? (kept.get(set) as Indexes | undefined)?.get(key)?.get(kind);
  if (known) return known;
  const index: Index<SchemaObject> = new Map();
  let entries = 0;
  for (const object of yield* objectsIn(set, kind)) {
    for (const value of key.valuesOf?.(object, catalog) ?? []) {
      if (value !== undefined && isPause(value)) yield value;
      else if (value !== undefined && value !== null) {
        if (++entries > MOST_KEPT_ENTRIES) memory.reserve(INDEX_ENTRY_BYTES);
        enter(index, value, object);
      }
      if (sliceOver(2)) yield;
    }
    if (sliceOver()) yield;
  }
  const holder = entries <= MOST_KEPT_ENTRIES ? set.indexes : ((kept.get(set) as Indexes | undefined) ?? new Map());
  if (holder !== set.indexes) kept.set(set, holder);
  holder.set(key, new Map(holder.get(key)).set(kind, index));
  return index;
}

function* search<Item>(index: Index<Item>, sought: Sought, found: Set<Item>): Task {
  const prefix = 'prefix' in sought ? sought.prefix : undefined;
  for (const value of 'values' in sought ? sought.values : index.keys()) {
    const items = prefix === undefined || (value as string).startsWith(prefix) ? index.get(value) : undefined;
    if (items) for (const item of items) found.add(item);
    if (sliceOver(1 + (items?.length ?? 0))) yield;
  }
}

/** Rows that are the same in every database, and so are made once. A key's column must hold no function. */
export function fixedRows(make: () => Iterable<Entry>, keys: readonly string[] = []): RowSource {
  let made: readonly Entry[] | undefined;
  const indexes = new Map<string, Index<Entry>>();
  function* list(): Task<readonly Entry[]> {
    const entries: Entry[] = [];
    for (const entry of make()) if (entries.push(entry) && sliceOver(50)) yield;
    return entries;
  }
  function* indexOn(column: string, entries: readonly Entry[]): Task<Index<Entry>> {
    const index: Index<Entry> = new Map();
    for (const entry of entries) {
      enter(index, (entry[column] ?? 0) as Value, entry);
      if (sliceOver()) yield;
    }
    indexes.set(column, index);
    return index;
  }
  return {
    rowCount: keys.length > 0 ? OBJECTS / 4 : NAMESPACES,
    distinctValues: (column) => (keys.length === 0 || keys.includes(column) ? OBJECTS : undefined),
    *read(_, sought) {
      if (!made) {
        const entries = yield* list();
        made ??= entries;
      }
      if (!sought || !keys.includes(sought.column)) return yield* made;
      const found = new Set<Entry>();
      yield* search(indexes.get(sought.column) ?? (yield* indexOn(sought.column, made)), sought, found);
      yield* found;
    },
  };
}

/** Rows that are all made for each read. */
export function listedRows(list: (catalog: CatalogReader) => Entries): RowSource {
  return { rowCount: 100, distinctValues: () => undefined, read: list };
}
