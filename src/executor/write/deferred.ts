// Puts foreign-key checks in the transaction's queue, and runs them when their time comes.

import { ByteReader, ByteWriter, copyOf, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Oid } from '../../sql/schema/tree.ts';
import type { Frame } from '../frame.ts';
import { DEFERRED_TREE } from '../schema/layout.ts';
import { type ReferenceEvent, readEvent, writeEvent } from './reference.ts';
import { checkReference } from './reference-checks.ts';

/** Keeps the event for later if its key is deferred just now. */
export function postpone({ deferred }: Frame, event: ReferenceEvent): boolean {
  const { child, parent, key } = event.reference;
  if (!deferred.defers(child.oid, key)) return false;
  const check = new ByteWriter();
  writeEvent(event, check);
  deferred.add(child.oid, parent.oid, check);
  return true;
}

/** Makes the keys with these ids, or all, immediate, and runs their checks that were waiting. */
export function* checkDeferred(frame: Frame, ids?: readonly string[]): Task {
  const { transaction, deferred } = frame;
  deferred.setTiming(ids, false);
  if (!deferred.pending) return;
  const tables = new Set<Oid>();
  const reader = new ByteReader();
  const cursor = transaction.latest.scan(DEFERRED_TREE, undefined, undefined, false);
  for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
    if (step === 'entry') {
      const entryKey = spanOf(copyOf(cursor.key));
      const event = readEvent(reader.open(cursor.value), frame.names.schema);
      const { child, parent, key } = event.reference;
      if (deferred.defers(child.oid, key)) {
        tables.add(child.oid).add(parent.oid);
      } else {
        yield* checkReference(frame, event);
        transaction.delete(DEFERRED_TREE, entryKey);
      }
    }
    if (sliceOver(20)) yield;
  }
  deferred.state = { ...deferred.state, tables };
}
