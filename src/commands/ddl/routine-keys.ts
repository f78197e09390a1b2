// Keeps indexes and partitions true to a function that has been redefined. A row is found, changed and removed by
// computing its keys again, so entries that the old definition gave would otherwise be lost or left behind.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { descend, targetOf } from '../../executor/write/target.ts';
import type { Index, Oid, SchemaObject, Table } from '../../sql/schema/objects.ts';
import { leavesOf } from '../../sql/schema/partitions.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { keyExpressionsOf } from '../../sql/schema/zone-rules.ts';
import type { SchemaEdit } from './edit.ts';
import { buildIndex, findLeafWith, storageFor } from './table-rows.ts';

function meaningOf({ source, atomic, strict, settings, language, parameters }: StoredRoutine): string {
  return JSON.stringify([source, atomic, strict, settings, language, parameters]);
}

/** The routine and those that may call it. A body that is a string has no edges, so it counts if it has the name. */
function* callersOf(schema: Schema, routine: StoredRoutine): Task<Set<StoredRoutine>> {
  const bodies: [StoredRoutine, string][] = [];
  for (const object of routine.volatility === 'immutable' ? schema.objects.values() : []) {
    const isCandidate = object.kind === 'routine' && object.volatility === 'immutable';
    if (isCandidate) bodies.push([object, object.source.toLowerCase()]);
    if (sliceOver(isCandidate ? 1 + (object.source.length >> 7) : 1)) yield;
  }
  const callers = new Set([routine]);
  for (const { oid, name } of callers) {
    for (const user of schema.dependentsOn(oid)) if (user.kind === 'routine') callers.add(user);
    for (const [other, body] of bodies) {
      if (body.includes(name.toLowerCase())) callers.add(other);
      if (sliceOver(1 + (body.length >> 7))) yield;
    }
  }
  return callers;
}

function isKeyedBy(object: SchemaObject, routine: Oid): object is Index | Table {
  if (object.kind !== 'index' && object.kind !== 'table') return false;
  return keyExpressionsOf(object).some(({ uses }) => uses.some((use) => use.object === routine));
}

export function* followRedefinition(edit: SchemaEdit, old: StoredRoutine): Task {
  const { schema } = edit;
  const routine = schema.get('routine', old.oid);
  if (meaningOf(old) === meaningOf(routine)) return;
  const keyed = new Set<Oid>();
  for (const { oid } of yield* callersOf(schema, { ...routine, volatility: old.volatility })) {
    for (const user of schema.dependentsOn(oid)) if (isKeyedBy(user, oid)) keyed.add(user.oid);
    if (sliceOver(5)) yield;
  }
  for (const oid of keyed) {
    const object = schema.find(oid) as Index | Table;
    yield* edit.lock(object.kind === 'index' ? schema.get('table', object.table) : object);
    yield* object.kind === 'index' ? rebuild(edit, object) : checkPlacement(edit, object, routine);
  }
}

function* rebuild(edit: SchemaEdit, index: Index): Task {
  const storage = index.storage && storageFor(edit, edit.schema.get('table', index.table), index);
  if (!index.storage || !storage) return;
  edit.transaction.clear(index.storage);
  edit.ownership.waive(index);
  yield* buildIndex(edit, edit.put({ ...index, storage }), storage);
}

function* checkPlacement(edit: SchemaEdit, table: Table, { name }: StoredRoutine): Task {
  const target = yield* targetOf(edit.names, table);
  for (const leaf of leavesOf(edit.schema, table)) {
    const stray = yield* findLeafWith(edit, leaf, 20, function* (row) {
      return (yield* descend(edit.frame, target, row)).table.oid !== leaf.oid;
    });
    if (!stray) continue;
    const message = `the new definition of ${name} would put a row of "${stray.name}" in another partition`;
    throw new SqlError(SqlState.checkViolation, message);
  }
}
