// What one statement's writes leave to be done after its last row, kept as bytes: foreign keys, deferrable keys, AFTER triggers.
// 1. Events are handled in order, and those that a cascade causes join the end, so depth needs no stack.
// 2. Every queued byte is reserved from the statement's memory.

import { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Frame } from '../frame.ts';
import { enforce } from './cascade.ts';
import { readRecheck, recheckOrPostpone } from './exclusion-checks.ts';
import { type ReferenceEvent, readEvent } from './reference.ts';
import { fireEnd, fireRowEvent, readRowEvent } from './trigger-events.ts';
import { isReplica } from './triggers.ts';

/** The first byte of an entry, here and in the transaction's queue of deferred ones. */
export const EntryTag = { reference: 0, row: 1, statement: 2, exclusion: 3 } as const;

const SLAB_BYTES = 32 * 1024;

class EventQueue {
  /** A session that replays another server's changes enforces no foreign keys. */
  readonly skipsReferences: boolean;
  private readonly slabs: ByteWriter[] = [];

  constructor(private readonly frame: Frame) {
    this.skipsReferences = isReplica(frame);
  }

  add(tag: number, write: (out: ByteWriter) => void): void {
    let slab = this.slabs.at(-1);
    const reservedBytes = slab && slab.end < SLAB_BYTES ? slab.bytes.length : 0;
    if (!slab || reservedBytes === 0) {
      slab = new ByteWriter();
      this.slabs.push(slab);
    }
    slab.uint8(tag);
    write(slab);
    if (slab.bytes.length > reservedBytes) this.frame.memory.reserve(slab.bytes.length - reservedBytes);
  }

  *drain(): Task {
    const { frame } = this;
    const reader = new ByteReader();
    for (let slab = this.slabs.shift(); slab; slab = this.slabs.shift()) {
      for (reader.open(slab); reader.at < reader.end; ) {
        const tag = reader.uint8();
        if (tag === EntryTag.reference) yield* enforce(frame, readEvent(reader, frame.names.schema) as ReferenceEvent);
        else if (tag === EntryTag.exclusion) yield* recheckOrPostpone(frame, readRecheck(reader, frame.names.schema));
        else if (tag === EntryTag.statement) yield* fireEnd(frame, reader);
        else {
          const event = yield* readRowEvent(frame, reader);
          if (event) yield* fireRowEvent(frame, event);
        }
        if (sliceOver(20)) yield;
      }
      frame.memory.release(slab.bytes.length);
    }
    frame.kept.delete(EventQueue);
  }
}

export function queueOf(frame: Frame): EventQueue {
  const known = frame.kept.get(EventQueue) as EventQueue | undefined;
  if (known) return known;
  const queue = new EventQueue(frame);
  frame.kept.set(EventQueue, queue);
  frame.afterStatement.push(() => queue.drain());
  return queue;
}
