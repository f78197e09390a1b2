// One version of a session's temporary objects, which are laid over whichever schema the session sees.
// 1. No permanent object needs a temporary one.
// 2. No other session can change these. So each notes the shape of what it needs, and is dropped when it is laid over
//    a schema where that is gone or different. Other sessions ask `brokenBy` first, unless they say CASCADE.

import { crc32 } from 'node:zlib';
import { ForkableMap } from '../../base/forkable-map.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { Type } from '../types/type.ts';
import { typeOidOf, typeOidsOf } from './declared-types.ts';
import { type Edge, edgesOf } from './edges.ts';
import type { Oid, SchemaObject, Table, TypeDeclaration } from './objects.ts';
import type { Schema } from './schema.ts';
import type { Use } from './tree.ts';

/** An object's share of the maps of a schema, and its size as objects for each character of its JSON. */
const ENTRY_BYTES = 1024;
const BYTES_PER_CHARACTER = 4;

interface Shape {
  readonly use: Use;
  readonly text: string | undefined;
}

interface Entry {
  readonly object: SchemaObject;
  /** Of the permanent objects and columns that it needs. */
  readonly shapes: ReadonlyMap<string, Shape>;
  readonly sizeBytes: number;
}

export class TemporaryObjects {
  /** Weak, so that an idle session keeps no old schema alive. */
  private readonly laid = new WeakMap<Schema, Schema>();
  /** What is left of them in each schema that has lost something that they need. */
  private readonly survivors = new WeakMap<Schema, TemporaryObjects>();

  constructor(
    private readonly entries = new ForkableMap<Oid, Entry>(),
    readonly sizeBytes = 0,
    /** The tables that have an ON COMMIT action. */
    readonly actingOnCommit = new ForkableMap<Oid, Table>(),
    /** The same for all versions between which nothing went without a DROP. */
    readonly sinceLoss: object = {},
  ) {}

  get count(): number {
    return this.entries.size;
  }

  *objects(): Generator<SchemaObject, void> {
    for (const { object } of this.entries.values()) yield object;
  }

  /** The permanent schema with these objects, if that has been worked out. */
  peek(permanent: Schema): Schema | undefined {
    return this.survivorsIn(permanent).laid.get(permanent);
  }

  /** As far as `layOver` has found. */
  survivorsIn(permanent: Schema): TemporaryObjects {
    return this.survivors.get(permanent) ?? this;
  }

  /** One that would be lost, or lose a part, by this change to the permanent schema. */
  *brokenBy(before: Schema, after: Schema): Task<{ readonly user: SchemaObject; readonly needed: Oid } | undefined> {
    for (const { object, shapes } of this.entries.values()) {
      for (const { use, text } of shapes.values()) {
        if (shapeOf(after, use) !== text && shapeOf(before, use) === text) return { user: object, needed: use.object };
        if (sliceOver(5)) yield;
      }
      if (sliceOver()) yield;
    }
    return undefined;
  }

  /** Gives the objects that can stay once those in `dropped` are gone. Their `peek` then has an answer. */
  *layOver(permanent: Schema, dropped: readonly Oid[] = []): Task<TemporaryObjects> {
    const schema = permanent.fork();
    for (const { object } of this.entries.values()) {
      schema.put(object);
      if (sliceOver(20)) yield;
    }
    const changed = new Set(dropped);
    for (const oid of dropped) schema.remove(oid);
    const doubtful = new Set(this.entries.keys());
    for (const oid of doubtful) {
      doubtful.delete(oid);
      const object = schema.find(oid);
      const { shapes } = this.entries.get(oid) as Entry;
      const broken = object ? edgesOf(object).filter((edge) => !holds(schema, edge, shapes)) : [];
      if (object && broken.length > 0) {
        changed.add(oid);
        const rest = withoutParts(object, broken);
        if (rest) schema.put(rest);
        else {
          const oids = [oid, ...typeOidsOf(object)];
          for (const user of oids.flatMap((each) => schema.dependentsOn(each))) doubtful.add(user.oid);
          schema.remove(oid);
        }
      }
      if (sliceOver(10)) yield;
    }
    const left = changed.size > 0 ? yield* this.after(changed, schema, permanent, {}) : this;
    if (left === this) this.laid.set(permanent, schema);
    else if (dropped.length === 0) this.survivors.set(permanent, left);
    return left;
  }

  /** The next version, where `schema` is `permanent` with these objects as a command has left them. */
  *after(
    changed: Iterable<Oid>,
    schema: Schema,
    permanent: Schema,
    sinceLoss = this.sinceLoss,
  ): Task<TemporaryObjects> {
    const [entries, acting] = [this.entries.fork(), this.actingOnCommit.fork()];
    let { sizeBytes } = this;
    for (const oid of changed) {
      const object = schema.find(oid);
      const entry = object && entryOf(schema, object);
      sizeBytes += (entry?.sizeBytes ?? 0) - (entries.get(oid)?.sizeBytes ?? 0);
      if (entry) entries.set(oid, entry);
      else entries.delete(oid);
      if (object?.kind === 'table' && object.onCommit) acting.set(oid, object);
      else acting.delete(oid);
      if (sliceOver(20)) yield;
    }
    const next = new TemporaryObjects(entries, sizeBytes, acting, sinceLoss);
    next.laid.set(permanent, schema);
    return next;
  }
}

function entryOf(schema: Schema, object: SchemaObject): Entry {
  const needed = edgesOf(object).filter((edge) => !isTemporary(edge.object));
  const shapes = new Map(needed.map((edge) => [keyOf(edge), { use: edge, text: shapeOf(schema, edge) }]));
  const characters = JSON.stringify([object, ...shapes]).length;
  spend(characters >> 4);
  return { object, shapes, sizeBytes: ENTRY_BYTES + BYTES_PER_CHARACTER * characters };
}

function keyOf({ object, position }: Use): string {
  return `${object} ${position}`;
}

/** What a definition that was checked against the object relies on. Undefined if it does not exist. */
function shapeOf(schema: Schema, { object: oid, position }: Use): string | undefined {
  const declaration = position === undefined ? schema.declarationOf(oid) : undefined;
  if (declaration) return layoutOf(schema, declaration);
  const object = schema.find(oid);
  if (!object) return undefined;
  if (position === undefined || object.kind === 'trigger' || !('columns' in object)) return object.kind;
  const column = object.columns[position];
  const order = 'declaredOrder' in object ? object.declaredOrder : undefined;
  return JSON.stringify([column?.type, column?.typmod, column && 'hidden' in column ? column.hidden : null, order]);
}

/** A type stays the same object while its members do. Without this, types that each use one twice would double the work. */
const knownLayouts = new WeakMap<Type, string>();

/** What stored values of the type are read by. */
function layoutOf(schema: Schema, declaration: TypeDeclaration): string {
  // Only its own session changes a temporary type, and its members may be gone by now.
  if (isTemporary(declaration.oid)) return 'temporary';
  const own = schema.type(typeOidOf(declaration));
  const known = knownLayouts.get(own);
  if (known) return known;
  const members =
    'columns' in declaration ? declaration.columns : 'base' in declaration ? [{ type: declaration.base }] : [];
  spend(members.length);
  const layouts = members.map(({ type }) => {
    const inner = schema.declarationOf(type);
    return inner ? layoutOf(schema, inner) : type;
  });
  const layout = `${crc32(layouts.join())}`;
  knownLayouts.set(own, layout);
  return layout;
}

function holds(schema: Schema, edge: Edge, shapes: Entry['shapes']): boolean {
  const shape = shapeOf(schema, edge);
  return isTemporary(edge.object) ? shape !== undefined : shape === shapes.get(keyOf(edge))?.text;
}

/** A table can lose defaults and constraints and keep its rows. Undefined if the whole object must go. */
function withoutParts(object: SchemaObject, broken: readonly Edge[]): Table | undefined {
  if (object.kind !== 'table') return undefined;
  let { columns, checks, foreignKeys } = object;
  for (const { from } of broken) {
    if (from.kind === 'default') {
      const plain = { ...columns[from.position], default: undefined, sequence: undefined, identity: undefined };
      columns = columns.with(from.position, plain);
    } else if (from.kind === 'constraint') {
      checks = checks.filter(({ name }) => name !== from.name);
      foreignKeys = foreignKeys.filter(({ name }) => name !== from.name);
    } else return undefined;
  }
  return { ...object, columns, checks, foreignKeys };
}
