import { invariant } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { arrayOf, builtinTypeByOid, enumType } from '../types/catalog.ts';
import type { Type } from '../types/type.ts';
import type { EnumType, Index, Namespace, Oid, Relation, SchemaObject, Table } from './objects.ts';

/**
 * One version of a database's objects. Its identity is what caches of plans are keyed by,
 * so only whoever made it may `put` and `remove`, and only until it is first handed to a session.
 */
export class Schema {
  /** Replaced by every change. */
  revision: object = {};
  private readonly byOid = new Map<Oid, SchemaObject>();
  private readonly byName = new Map<string, SchemaObject>();
  // The lists are in order of oid, and are replaced rather than changed, so forks can share them.
  private readonly indexes = new Map<Oid, readonly Index[]>();
  private readonly partitions = new Map<Oid, readonly Table[]>();
  private readonly children = new Map<Oid, readonly Table[]>();
  private readonly types = new Map<Oid, Type>();

  constructor(objects: ReadonlyMap<Oid, SchemaObject> = new Map()) {
    for (const object of objects.values()) this.put(object);
  }

  get objects(): ReadonlyMap<Oid, SchemaObject> {
    return this.byOid;
  }

  namespace(name: string): Namespace | undefined {
    return this.byName.get(`n ${name}`) as Namespace | undefined;
  }

  relation(namespace: Oid, name: string): Relation | undefined {
    return this.byName.get(`r${namespace} ${name}`) as Relation | undefined;
  }

  enumNamed(namespace: Oid, name: string): EnumType | undefined {
    return this.byName.get(`t${namespace} ${name}`) as EnumType | undefined;
  }

  /** For an oid that another object holds, which therefore exists. */
  get<Kind extends SchemaObject['kind']>(kind: Kind, oid: Oid): Extract<SchemaObject, { kind: Kind }> {
    const object = this.objects.get(oid);
    invariant(object?.kind === kind, `object ${oid} is a ${kind}`);
    return object as Extract<SchemaObject, { kind: Kind }>;
  }

  findType(oid: Oid): Type | undefined {
    return builtinTypeByOid(oid) ?? this.types.get(oid);
  }

  type(oid: Oid): Type {
    const type = this.findType(oid);
    invariant(type, `type ${oid} exists`);
    return type;
  }

  indexesOf(table: Table): readonly Index[] {
    return this.indexes.get(table.oid) ?? [];
  }

  partitionsOf(table: Table): readonly Table[] {
    return this.partitions.get(table.oid) ?? [];
  }

  /** Tables with a foreign key to this one. */
  referencing(table: Table): readonly Table[] {
    return this.children.get(table.oid) ?? [];
  }

  *fork(): Task<Schema> {
    const fork = new Schema();
    yield* copyMap(this.byOid, fork.byOid);
    yield* copyMap(this.byName, fork.byName);
    yield* copyMap(this.indexes, fork.indexes);
    yield* copyMap(this.partitions, fork.partitions);
    yield* copyMap(this.children, fork.children);
    yield* copyMap(this.types, fork.types);
    return fork;
  }

  /** Adds the object, or replaces the one with its oid. */
  put(object: SchemaObject): void {
    this.unlink(object.oid);
    this.byOid.set(object.oid, object);
    this.byName.set(nameKey(object), object);
    if (object.kind === 'enum') {
      const type = enumType(object);
      this.types.set(object.oid, type).set(object.arrayOid, arrayOf(type));
    }
    if (object.kind === 'index') enlist(this.indexes, object.table, object);
    if (object.kind !== 'table') return;
    if (object.partitionOf) enlist(this.partitions, object.partitionOf.parent, object);
    for (const key of object.foreignKeys) enlist(this.children, key.parent, object);
  }

  remove(oid: Oid): void {
    this.unlink(oid);
    this.byOid.delete(oid);
  }

  private unlink(oid: Oid): void {
    this.revision = {};
    const object = this.byOid.get(oid);
    if (!object) return;
    this.byName.delete(nameKey(object));
    if (object.kind === 'enum') for (const type of [oid, object.arrayOid]) this.types.delete(type);
    if (object.kind === 'index') delist(this.indexes, object.table, oid);
    if (object.kind !== 'table') return;
    if (object.partitionOf) delist(this.partitions, object.partitionOf.parent, oid);
    for (const key of object.foreignKeys) delist(this.children, key.parent, oid);
  }
}

/** Remembers what was worked out from a schema, for as long as that schema lives unchanged. */
export class SchemaMemo<Key, Value> {
  private readonly revisions = new WeakMap<object, Map<Key, Value>>();

  get(schema: Schema, key: Key): Value | undefined {
    return this.revisions.get(schema.revision)?.get(key);
  }

  set(schema: Schema, key: Key, value: Value): Value {
    const known = this.revisions.get(schema.revision) ?? new Map<Key, Value>();
    this.revisions.set(schema.revision, known.set(key, value));
    return value;
  }
}

function nameKey(object: SchemaObject): string {
  if (object.kind === 'namespace') return `n ${object.name}`;
  return `${object.kind === 'enum' ? 't' : 'r'}${object.namespace} ${object.name}`;
}

function enlist<Item extends Relation>(lists: Map<Oid, readonly Item[]>, owner: Oid, item: Item): void {
  const list = lists.get(owner) ?? [];
  const before = list.findLastIndex((other) => other.oid <= item.oid);
  if (list[before] !== item) lists.set(owner, list.toSpliced(before + 1, 0, item));
}

function delist<Item extends Relation>(lists: Map<Oid, readonly Item[]>, owner: Oid, oid: Oid): void {
  const rest = lists.get(owner)?.filter((item) => item.oid !== oid);
  if (rest?.length) lists.set(owner, rest);
  else lists.delete(owner);
}

function* copyMap<Key, Value>(from: ReadonlyMap<Key, Value>, to: Map<Key, Value>): Task {
  for (const [key, value] of from) {
    to.set(key, value);
    if (sliceOver()) yield;
  }
}
