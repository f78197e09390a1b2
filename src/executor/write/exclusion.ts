// Finds the rows that an exclusion constraint will not let a row stand beside. A deferrable key is one with only `=`.
// 1. The index puts rows that are equal in the `=` parts together, as a group, in the order of their first `&&` range.
// 2. If that range is the only other part, a group's rows are disjoint, so only a row's neighbours can overlap it.
//    A transaction that stores a conflict, to be checked later, announces that this no longer holds.
// 3. Each writer announces itself, so that the others can look among its uncommitted rows, and wait for just those.

import { ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { resolveOperator } from '../../sql/functions/lookup/resolve.ts';
import type { CallFrame, Resolved, ScalarRoutine } from '../../sql/functions/routine.ts';
import type { Index } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { baseOf, type Datum, type Row, type Type, type Value } from '../../sql/types/type.ts';
import type { LockMode, Reader } from '../../storage/contract.ts';
import { advance, withPages } from '../../storage/pages/miss.ts';
import type { WriteFrame } from '../frame.ts';
import { orderOf, prefixEnd, writeKey } from '../rows/key-codec.ts';
import type { IndexWriter } from './index-writer.ts';
import { type Blocked, type TableWriter, tryLock, waitFor } from './table-writer.ts';

type Test = (frame: CallFrame, a: Datum, b: Datum) => Value;

/** A row's values in the constraint's parts, and where they lie in its index. */
export interface Candidate {
  readonly values: Row;
  readonly group: Span;
  readonly position: Span;
}

export interface Rival {
  readonly key: Span;
  readonly values: Row;
}

export function isCheckedByExclusion({ constraint, unique }: Index): boolean {
  return constraint !== undefined && !unique;
}

function testOf(operator: string, type: Type): Test {
  if (operator === '=' || operator === '<>') {
    const { compare } = orderOf(type);
    return (_, a, b) => (compare(a, b) === 0) === (operator === '=');
  }
  const { routine, types } = resolveOperator(operator, [type, type]) as Resolved<ScalarRoutine>;
  return routine.bind(types) as Test;
}

/** Says whether the lock could be had, and keeps none. */
function probe(frame: WriteFrame, tree: IndexWriter['tree'], name: Span, mode: LockMode): Blocked | undefined {
  const { lockCount } = frame.transaction;
  const blocked = tryLock(frame, tree, name, mode);
  frame.transaction.unlockTo(lockCount);
  return blocked;
}

export class Exclusion {
  readonly index: Index;
  private readonly tests: readonly Test[];
  private readonly groupPlaces: readonly number[];
  private readonly isSorted: boolean;

  constructor(
    readonly entries: IndexWriter,
    private readonly rows: Pick<TableWriter, 'table' | 'tree' | 'codec'>,
    schema: Schema,
  ) {
    const { index, places } = entries;
    const { parts } = index;
    this.index = index;
    this.tests = parts.map((part) => testOf(part.operator ?? '=', baseOf(typeOfSource(schema, rows.table, part))));
    this.groupPlaces = places.filter((place) => (parts[place].operator ?? '=') === '=');
    this.isSorted = places.length === parts.length && this.groupPlaces.length < places.length;
  }

  /** Undefined for a row that can conflict with none. */
  candidateOf(frame: WriteFrame, row: Row): Candidate | undefined {
    const { entries } = this;
    if (!entries.covers(frame, row)) return undefined;
    const values = entries.valuesOf(frame, row);
    if (!this.index.nullsNotDistinct && values.includes(null)) return undefined;
    const [group, position] = [new ByteWriter(), new ByteWriter()];
    writeKey(entries.parts, this.groupPlaces, values, group);
    entries.writeValues(frame, row, position);
    return { values, group, position };
  }

  /** Before a row is stored. `isDoubtful` says that it may conflict with another. */
  announce({ transaction }: WriteFrame, isDoubtful: boolean): void {
    const { id } = this.entries.tree;
    transaction.announce(id);
    if (isDoubtful) transaction.announce(-id);
  }

  /** Keeps the other writers of a group waiting until the transaction ends. */
  *lockGroup(frame: WriteFrame, { group }: Candidate, mode: 'share' | 'update'): Task {
    yield* frame.transaction.lock(this.entries.tree, group, mode, frame.lockTimeoutMs);
    this.announce(frame, false);
  }

  /** Waits for the transactions whose outcomes decide it. `ownKey` is that of a stored version of the row itself. */
  *awaitRival(frame: WriteFrame, candidate: Candidate, ownKey: Span | undefined): Task<Rival | undefined> {
    let found = yield* this.findRival(frame, candidate, ownKey);
    while (found && 'mode' in found) {
      const { lockCount } = frame.transaction;
      yield* waitFor(frame, found);
      // Keep the lock while looking again: freed first, it would pass to the next waiter, and round the queue for ever.
      found = yield* this.findRival(frame, candidate, ownKey);
      frame.transaction.unlockTo(lockCount);
    }
    return found;
  }

  /** Gives a conflicting row that is there to stay, or else a lock that stands for one that may come or go. */
  *findRival(frame: WriteFrame, candidate: Candidate, ownKey: Span | undefined): Task<Rival | Blocked | undefined> {
    const { transaction } = frame;
    const { tree } = this.entries;
    const isDisjoint = this.isSorted && transaction.announcers(-tree.id).length === 0;
    const others = transaction.announcers(tree.id).filter((reader) => reader !== transaction.latest);
    // The others come first, so that the rows of one that commits meanwhile are still found.
    for (const reader of [...others, transaction.latest]) {
      const isOwn = reader === transaction.latest;
      const blocked = isOwn && others.length > 0 && probe(frame, tree, candidate.group, 'noKeyUpdate');
      if (blocked) return blocked;
      const judge = (rival: Rival): Rival | Blocked | undefined =>
        probe(frame, this.rows.tree, rival.key, 'share') ?? (isOwn ? rival : undefined);
      const found = yield* this.search(frame, reader, candidate, ownKey, isDisjoint, judge);
      if (found) return found;
    }
    return undefined;
  }

  /** For a table that nobody else is writing. If any two rows of a sorted group overlap, then two neighbours do. */
  findStored(frame: WriteFrame, candidate: Candidate, ownKey: Span): Task<Rival | undefined> {
    return this.search(frame, frame.transaction.latest, candidate, ownKey, this.isSorted, (rival) => rival);
  }

  private *search<Found>(
    frame: WriteFrame,
    reader: Reader,
    { values, group, position }: Candidate,
    ownKey: Span | undefined,
    isDisjoint: boolean,
    judge: (rival: Rival) => Found | undefined,
  ): Task<Found | undefined> {
    const { entries, rows } = this;
    const end = prefixEnd(group);
    for (const reverse of isDisjoint ? [true, false] : [false]) {
      const low = isDisjoint && !reverse ? position : group;
      const cursor = reader.scan(entries.tree, low, reverse ? position : end && spanOf(end), reverse);
      for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
        const key = step === 'entry' ? spanOf(copyOf(cursor.value)) : undefined;
        const stored =
          key && !(ownKey && compareSpans(key, ownKey) === 0) && (yield* withPages(() => reader.get(rows.tree, key)));
        if (stored) {
          const row = rows.codec.decode(stored);
          if (entries.callsRoutines) yield* entries.prepare(frame, row);
          const other = entries.valuesOf(frame, row);
          const conflicts = this.conflict(frame, values, other);
          if (!conflicts && isDisjoint) break;
          const found = conflicts && judge({ key, values: other });
          if (found) return found;
        }
        if (sliceOver(entries.units + 20)) yield;
      }
      if (sliceOver(20)) yield;
    }
    return undefined;
  }

  private conflict(frame: WriteFrame, some: Row, others: Row): boolean {
    return this.tests.every((test, place) => {
      const [a, b] = [some[place], others[place]];
      return a === null || b === null ? a === b : test(frame, a, b) === true;
    });
  }
}
