// Moves the counters of a past state forward, so that a database which is rewound to it repeats no value.
// A sequence is followed by its oid, since RESTART gives it other counters and a dropped one's are used again.

import { spanOf } from '../base/bytes.ts';
import { sliceOver, spend, type Task } from '../base/task.ts';
import { storedHeader } from '../executor/schema/cache.ts';
import {
  FIRST_SEQUENCE_COUNTER,
  HEADER_OID,
  keyOfOid,
  SCHEMA_TREE,
  VERSION_COUNTER,
} from '../executor/schema/layout.ts';
import type { Oid, Sequence } from '../sql/schema/objects.ts';
import { narrow } from '../sql/types/int8.ts';
import type { Int8 } from '../sql/types/type.ts';
import type { Store, Transaction } from '../storage/contract.ts';
import type { CommitDigest } from '../storage/past.ts';

/** It reads the stored entry itself, which a schema of format 1 has in the same form. */
function sequenceIn(entry: Buffer | undefined): Sequence | undefined {
  spend((entry?.length ?? 0) >> 3);
  const object = entry?.includes('"sequence"') ? JSON.parse(entry.toString()) : undefined;
  return object?.kind === 'sequence' ? object : undefined;
}

/** The values that each sequence has given along a log. */
class GivenValues {
  readonly ranges = new Map<Oid, readonly [least: Int8, greatest: Int8]>();
  readonly owners = new Map<number, Oid>();
  private readonly counterOf = new Map<Oid, number>();
  private readonly values = new Map<number, Int8 | undefined>();

  claim({ oid, counter }: Sequence): void {
    this.owners.set(counter, oid);
    this.counterOf.set(oid, counter);
  }

  /** A counter may be logged before the commit that gives it to a sequence, and with the one that takes it away. */
  follow({ entries, counters }: CommitDigest): void {
    const left: [Oid, number][] = [];
    const claimed: number[] = [];
    for (const [key, value] of entries) {
      const [oid, sequence] = [key.readUInt32BE(), sequenceIn(value)];
      const counter = this.counterOf.get(oid);
      if (counter !== undefined && counter !== sequence?.counter) left.push([oid, counter]);
      this.counterOf.delete(oid);
      if (sequence) this.claim(sequence);
      if (sequence) claimed.push(sequence.counter);
    }
    for (const [counter, value] of counters) this.note(counter, value);
    for (const counter of claimed) this.note(counter, this.values.get(counter));
    for (const [oid, counter] of left) if (this.owners.get(counter) === oid) this.owners.delete(counter);
  }

  note(counter: number, value: Int8 | undefined): void {
    this.values.set(counter, value);
    const oid = this.owners.get(counter);
    if (oid === undefined || value === undefined) return;
    const [least, greatest] = this.ranges.get(oid) ?? [value, value];
    this.ranges.set(oid, [value < least ? value : least, value > greatest ? value : greatest]);
  }
}

function* sequencesOf({ latest }: Transaction): Task<Sequence[]> {
  const sequences: Sequence[] = [];
  const cursor = latest.scan(SCHEMA_TREE, undefined, undefined, false);
  for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
    const { bytes, start, end } = cursor.value;
    const sequence = step === 'entry' && sequenceIn(bytes.subarray(start, end));
    if (sequence) sequences.push(sequence);
    if (sliceOver(4)) yield;
  }
  return sequences;
}

function advance(past: Transaction, sequence: Sequence, [least, greatest]: readonly [Int8, Int8]): void {
  const { counter } = sequence;
  const isRising = BigInt(sequence.increment) > 0;
  const [given, edge] = isRising ? [greatest, BigInt(sequence.max)] : [least, BigInt(sequence.min)];
  const isBefore = (a: Int8, b: Int8): boolean => (isRising ? a < b : a > b);
  if (isBefore(given, past.readCounter(counter) ?? past.readCounter(counter + 1) ?? given)) return;
  past.writeCounter(counter, isBefore(edge, given) ? narrow(edge) : given);
}

/** `past` is a transaction in the state of `store` at that position, and `present` one in `store` itself. */
export function* carryCounters(store: Store, position: number, present: Transaction, past: Transaction): Task {
  const sequences = yield* sequencesOf(past);
  const given = new GivenValues();
  for (const sequence of sequences) given.claim(sequence);
  yield* store.past.digest(position, SCHEMA_TREE.id, (commit) => given.follow(commit));
  for (const counter of given.owners.keys()) given.note(counter, present.readCounter(counter));
  for (const sequence of sequences) {
    const range = given.ranges.get(sequence.oid);
    if (range) advance(past, sequence, range);
    if (sliceOver(10)) yield;
  }
  // Oids, row ids and the schema's versions only ever rise.
  for (let id = 0; id < FIRST_SEQUENCE_COUNTER; id++) past.writeCounter(id, present.readCounter(id));
  const header = storedHeader(past.latest);
  if (!header) return;
  const version = Number(past.readCounter(VERSION_COUNTER) ?? 0) + 1;
  past.writeCounter(VERSION_COUNTER, version);
  past.put(SCHEMA_TREE, keyOfOid(HEADER_OID), spanOf(Buffer.from(JSON.stringify({ ...header, version }))));
}
