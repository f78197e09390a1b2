// Whether a foreign key holds for one value. It does unless a child has the value and no parent does.
// Checks read the newest rows, not the snapshot, and pin what they find with `keyShare`.

import type { Span } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { isPause, sliceOver, type Task } from '../../base/task.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { leavesOf } from '../../sql/schema/partitions.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { LockMode } from '../../storage/contract.ts';
import { withPages } from '../../storage/pages/miss.ts';
import type { Frame } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';
import { finderOf, RowFinder } from './finder.ts';
import type { Reference, ReferenceEvent } from './reference.ts';
import { asChildValues, asParentValues, keepsValuesApart, refersTo } from './reference-casts.ts';
import { tryLock, waitFor } from './table-writer.ts';
import { descend, targetOf, type WriteTarget } from './target.ts';
import { concurrentWrite, describeKey, fieldsOf } from './violations.ts';

/** Gives true to stop the search. */
type Visitor = (leaf: WriteTarget, rowKey: Span) => Task<boolean>;

/** Locks and visits the rows of `leaf` that have the values. Gives true if the visitor stopped it. */
function* visitMatches(
  frame: Frame,
  leaf: WriteTarget,
  finder: RowFinder,
  values: Row,
  mode: LockMode,
  visit?: Visitor,
): Task<boolean> {
  const { writer } = leaf;
  // A row that vanished may only have changed its key, so the search is made again.
  for (let again = true; again; ) {
    again = false;
    const view = frame.transaction.openNewestView();
    try {
      for (const rowKey of finder.find(view, values)) {
        if (isPause(rowKey)) {
          yield rowKey;
          continue;
        }
        if (sliceOver(20)) yield;
        const blocked = tryLock(frame, writer.tree, rowKey, mode);
        if (blocked) yield* waitFor(frame, blocked);
        const stored = yield* withPages(() => frame.transaction.latest.get(writer.tree, rowKey));
        if (!stored || !finder.matches(stored, values)) again = true;
        else if (!visit || (yield* visit(leaf, rowKey))) return true;
      }
    } finally {
      view.release();
    }
  }
  return false;
}

export function* visitChildren(
  frame: Frame,
  { reference, kind, values }: ReferenceEvent,
  mode: LockMode,
  visit?: Visitor,
): Task<Table | undefined> {
  const { columns } = reference.key;
  const casts = kind === 'referenced' ? undefined : reference.casts;
  const comparers =
    casts?.every(keepsValuesApart) === false
      ? casts.map((cast) => cast && ((child: Value, parent: Value) => refersTo(frame, cast, child, parent)))
      : undefined;
  const sought = casts && !comparers ? asChildValues(frame, casts, values) : values;
  if (!sought) return undefined;
  for (const table of leavesOf(frame.names.schema, reference.child)) {
    const leaf = yield* targetOf(frame.names, table);
    const finder = comparers ? new RowFinder(leaf.writer, columns, comparers) : finderOf(leaf.writer, columns);
    if (yield* visitMatches(frame, leaf, finder, sought, mode, visit)) return table;
    if (sliceOver(20)) yield;
  }
  return undefined;
}

/** The table that would store the parent row. */
function* parentLeaf(frame: Frame, { key, parent }: Reference, values: Row): Task<WriteTarget> {
  const target = yield* targetOf(frame.names, parent);
  if (!target.routing) return target;
  const probe = nullRow(parent.columns.length);
  for (const [slot, position] of key.parentColumns.entries()) probe[position] = values[slot];
  return yield* descend(frame, target, probe);
}

/** The values are of the parent's types. */
export function* hasParent(frame: Frame, reference: Reference, values: Row): Task<boolean> {
  const leaf = yield* parentLeaf(frame, reference, values);
  return yield* visitMatches(frame, leaf, finderOf(leaf.writer, reference.key.parentColumns), values, 'keyShare');
}

/** A parent that another transaction added after the snapshot does not count. */
function* hasVisibleParent(frame: Frame, reference: Reference, values: Row): Task<boolean> {
  const { transaction, view } = frame;
  const { parentColumns } = reference.key;
  function* isVisible({ writer }: WriteTarget, rowKey: Span): Task<boolean> {
    if (!(yield* withPages(() => transaction.changedSince(view, writer.tree, rowKey)))) return true;
    if (transaction.wroteSince(view, writer.tree, rowKey)) return true;
    for (const seen of finderOf(writer, parentColumns).find(view, values)) {
      if (!isPause(seen)) return true;
      yield seen;
    }
    return false;
  }
  const leaf = yield* parentLeaf(frame, reference, values);
  return yield* visitMatches(frame, leaf, finderOf(leaf.writer, parentColumns), values, 'keyShare', isVisible);
}

export function* checkReference(frame: Frame, event: ReferenceEvent): Task {
  const { reference, kind, values } = event;
  const keepsSnapshot = frame.transaction.isolation !== 'read committed';
  const key = kind === 'referenced' ? asParentValues(frame, reference.casts, values) : values;
  if (yield* (keepsSnapshot && kind === 'referenced' ? hasVisibleParent : hasParent)(frame, reference, key)) return;
  const child = yield* visitChildren(frame, event, 'keyShare');
  if (!child) return;
  if (kind !== 'referenced') throw stillReferenced(frame, event);
  if (keepsSnapshot) yield* refuseIfJustDeleted(frame, reference, key);
  throw missingParent(frame, reference, child, values);
}

function* refuseIfJustDeleted(frame: Frame, reference: Reference, values: Row): Task {
  const { writer } = yield* parentLeaf(frame, reference, values);
  for (const rowKey of finderOf(writer, reference.key.parentColumns).find(frame.view, values)) {
    if (isPause(rowKey)) yield rowKey;
    else if (yield* withPages(() => frame.transaction.changedSince(frame.view, writer.tree, rowKey)))
      throw concurrentWrite('delete');
  }
}

function keyOf(frame: Frame, table: Table, columns: readonly number[], values: Row): string {
  const described = describeKey(
    frame,
    table,
    columns.map((column) => ({ column })),
    values,
  );
  return described ? `Key ${described}` : 'Key';
}

/** For values with some NULLs, which only MATCH FULL refuses, or with no parent. */
export function missingParent(frame: Frame, { key, parent }: Reference, child: Table, values: Row): SqlError {
  const message = `insert or update on table "${child.name}" violates foreign key constraint "${key.name}"`;
  const detail = values.includes(null)
    ? 'MATCH FULL does not allow mixing of null and nonnull key values.'
    : `${keyOf(frame, child, key.columns, values)} is not present in table "${parent.name}".`;
  return new SqlError(SqlState.foreignKeyViolation, message, {
    ...fieldsOf(frame, child),
    constraint: key.name,
    detail,
  });
}

export function stillReferenced(frame: Frame, { reference, values }: ReferenceEvent, restricted = false): SqlError {
  const { key, child, parent } = reference;
  const rule = `${restricted ? 'RESTRICT setting of ' : ''}foreign key constraint "${key.name}"`;
  const described = keyOf(frame, parent, key.parentColumns, values);
  return new SqlError(
    restricted ? SqlState.restrictViolation : SqlState.foreignKeyViolation,
    `update or delete on table "${parent.name}" violates ${rule} on table "${child.name}"`,
    {
      ...fieldsOf(frame, child),
      constraint: key.name,
      detail: `${described} is ${restricted ? '' : 'still '}referenced from table "${child.name}".`,
    },
  );
}
