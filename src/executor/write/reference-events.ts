// The foreign-key events that a written row causes.

import { ByteWriter } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Datum, Row } from '../../sql/types/type.ts';
import type { Frame } from '../frame.ts';
import { orderOf } from '../rows/key-codec.ts';
import { EntryTag, queueOf } from './event-queue.ts';
import { type Reference, type ReferenceEvent, writeEvent } from './reference.ts';
import { missingParent } from './reference-checks.ts';
import type { WriteTarget } from './target.ts';

function enqueue(frame: Frame, event: ReferenceEvent): void {
  spend(5);
  const queue = queueOf(frame);
  if (!queue.skipsReferences) queue.add(EntryTag.reference, (out) => writeEvent(event, out));
}

function pick(row: Row, positions: readonly number[]): Row {
  return positions.map((position) => row[position]);
}

function keeps({ writer }: WriteTarget, positions: readonly number[], before: Row, after: Row): boolean {
  return positions.every((position) => {
    if (before[position] === after[position]) return true;
    if (before[position] === null || after[position] === null) return false;
    return orderOf(writer.codec.types[position]).compare(before[position] as Datum, after[position] as Datum) === 0;
  });
}

const [oldBytes, newBytes] = [new ByteWriter(), new ByteWriter()];

/** A parent's key has changed even if the new one is equal and only looks different, as 2.5 and 2.50 do. */
function keepsExactly({ writer }: WriteTarget, positions: readonly number[], before: Row, after: Row): boolean {
  return positions.every((position) => {
    const [old, now] = [before[position], after[position]];
    if (typeof old !== 'object' || old === null || now === null || old === now) return Object.is(old, now);
    const type = writer.codec.types[position];
    type.write(old, oldBytes.reset());
    type.write(now, newBytes.reset());
    return oldBytes.bytes.compare(newBytes.bytes, 0, newBytes.end, 0, oldBytes.end) === 0;
  });
}

/** Whether the values have to be found in the parent. Throws for those that MATCH FULL refuses outright. */
export function needsParent(frame: Frame, reference: Reference, table: Table, values: Row): boolean {
  if (!values.includes(null)) return true;
  if (reference.key.matchFull && values.some((value) => value !== null))
    throw missingParent(frame, reference, table, values);
  return false;
}

/** After `row` was stored in `leaf`, in place of `before` if it is an update within the table. */
export function noteStored(frame: Frame, leaf: WriteTarget, row: Row, before?: Row): void {
  for (const reference of leaf.outgoing) {
    if (before && keeps(leaf, reference.key.columns, before, row)) continue;
    const values = pick(row, reference.key.columns);
    if (needsParent(frame, reference, leaf.table, values)) enqueue(frame, { reference, kind: 'referenced', values });
  }
}

/** After `row` left `leaf`, to become `after` in `newLeaf` if it was updated. */
export function noteRemoved(frame: Frame, leaf: WriteTarget, row: Row, newLeaf?: WriteTarget, after?: Row): void {
  for (const reference of leaf.incoming) {
    const { parentColumns } = reference.key;
    const survivor = newLeaf?.incoming.includes(reference) ? after : undefined;
    if (survivor && keepsExactly(leaf, parentColumns, row, survivor)) continue;
    const values = pick(row, parentColumns);
    if (values.includes(null)) continue;
    const newValues = survivor && pick(survivor, parentColumns);
    enqueue(frame, { reference, kind: survivor ? 'updated' : 'deleted', values, newValues });
  }
}
