// Puts foreign-key checks in the transaction's queue, and runs them and deferred triggers when their time comes.

import { ByteReader, ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { standingRole } from '../../sql/schema/roles.ts';
import type { Oid } from '../../sql/schema/tree.ts';
import type { Cursor } from '../../storage/contract.ts';
import type { Frame } from '../frame.ts';
import { DEFERRED_TREE } from '../schema/layout.ts';
import { EntryTag } from './event-queue.ts';
import { checkAgain, isDeferred, readRecheck } from './exclusion-checks.ts';
import { type ReferenceEvent, readEvent, writeEvent } from './reference.ts';
import { checkReference } from './reference-checks.ts';
import { fireRowEvent, readRowEvent } from './trigger-events.ts';

function writtenTable({ kind, reference }: ReferenceEvent): Oid {
  return (kind === 'referenced' ? reference.child : reference.parent).oid;
}

/** Keeps the event for later if its key is deferred just now. */
export function postpone({ deferred }: Frame, event: ReferenceEvent): boolean {
  const { child, key } = event.reference;
  if (!deferred.defers(child.oid, key)) return false;
  const check = new ByteWriter();
  check.uint8(EntryTag.reference);
  writeEvent(event, check);
  deferred.add(writtenTable(event), check);
  return true;
}

/** Makes the constraints with these ids, or all, immediate, and runs their checks and triggers that were waiting. */
export function* checkDeferred(frame: Frame, ids?: readonly string[]): Task {
  const { transaction, deferred } = frame;
  deferred.setTiming(ids, false);
  if (!deferred.pending) return;
  const tables = new Set<Oid>();
  const reader = new ByteReader();
  const scanFrom = (start?: Span): Cursor => transaction.latest.scan(DEFERRED_TREE, start, undefined, false);
  let cursor = scanFrom();
  for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
    const entryKey = step === 'entry' && spanOf(copyOf(cursor.key));
    if (entryKey) reader.open(spanOf(copyOf(cursor.value)));
    if (sliceOver(20)) yield;
    if (!entryKey) continue;
    const tag = reader.uint8();
    if (tag === EntryTag.exclusion) {
      const recheck = readRecheck(reader, frame.names.schema);
      if (recheck && isDeferred(frame, recheck)) {
        tables.add(recheck.index.table);
      } else {
        if (recheck) yield* checkAgain(frame, recheck);
        transaction.delete(DEFERRED_TREE, entryKey);
      }
      continue;
    }
    if (tag === EntryTag.reference) {
      const event = readEvent(reader, frame.names.schema);
      if (event && deferred.defers(event.reference.child.oid, event.reference.key)) {
        tables.add(writtenTable(event));
      } else {
        if (event) yield* checkReference(frame, event);
        transaction.delete(DEFERRED_TREE, entryKey);
      }
      continue;
    }
    const role = reader.varint();
    const event = yield* readRowEvent(frame, reader);
    if (event?.due.some((trigger) => deferred.defersTrigger(trigger))) {
      tables.add(event.triggers.relation.oid);
      continue;
    }
    transaction.delete(DEFERRED_TREE, entryKey);
    // It runs as the role that set it off, which must not gain the rights of whoever commits.
    if (event) yield* fireRowEvent(role === standingRole(frame.actor) ? frame : frame.asStoredCode(role), event);
    // The trigger may have added entries, or run some by SET CONSTRAINTS.
    cursor = scanFrom(entryKey);
  }
  deferred.state = { ...deferred.state, tables };
}
