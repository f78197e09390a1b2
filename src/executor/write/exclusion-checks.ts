// When exclusion constraints and deferrable keys are checked: as a row is stored, after its statement, or at the commit.
// 1. A row is stored only if no other transaction has stored one since its checks began, so of two rivals the second
//    always sees the first.
// 2. Under a deferrable constraint only that second row is checked again.

import { type ByteReader, ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Index } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import type { Frame } from '../frame.ts';
import { topmostIndex } from '../schema/indexes.ts';
import { EntryTag, queueOf } from './event-queue.ts';
import type { Candidate, Exclusion, Rival } from './exclusion.ts';
import { type Blocked, type Conflict, type TableWriter, waitFor } from './table-writer.ts';
import { targetOf, type WriteTarget } from './target.ts';
import { exclusionViolation, refuseEmptyPeriod, uniqueViolation } from './violations.ts';

/** A check that keeps being overtaken by other writers then locks them out. */
const UNLOCKED_ATTEMPTS = 4;

export interface Recheck {
  readonly index: Index;
  readonly rowKey: Span;
}

function violation(frame: Frame, { table }: TableWriter, index: Index, { values }: Candidate, rival: Rival): SqlError {
  return index.parts[0].operator
    ? exclusionViolation(frame, table, index, values, rival.values)
    : uniqueViolation(frame, table, index, values);
}

/**
 * Before a row is changed or deleted. If a rollback to a savepoint could bring back a version that no other transaction
 * can see, they have to keep out of its group.
 */
export function* protectRemoved(
  frame: Frame,
  { writer }: WriteTarget,
  row: Row,
  exclusions: readonly Exclusion[],
): Task {
  if (!frame.transaction.couldRestore(writer.tree, writer.keyOf(row))) return;
  for (const exclusion of exclusions) {
    const candidate = exclusion.candidateOf(frame, row);
    if (candidate) yield* exclusion.lockGroup(frame, candidate, 'share');
  }
}

/** Inserts or updates a row. Gives the conflict instead, with nothing written, if it is under an arbiter of ON CONFLICT. */
export function* storeExclusively(
  frame: Frame,
  leaf: WriteTarget,
  before: Row | undefined,
  after: Row,
  isArbiter?: (index: Index) => boolean,
): Task<Conflict | undefined> {
  const { transaction } = frame;
  const { writer } = leaf;
  const isChanged = ({ entries }: Exclusion): boolean =>
    !before || entries.mayDiffer(before, after) || writer.changesKey(before, after);
  const changed = leaf.exclusions.filter(isChanged);
  if (isArbiter) changed.sort((a, b) => Number(isArbiter(b.index)) - Number(isArbiter(a.index)));
  if (before) yield* protectRemoved(frame, leaf, before, changed);
  const due = changed.flatMap((exclusion) => {
    if (exclusion.index.timing && isArbiter?.(exclusion.index)) throw deferrableArbiter();
    const candidate = exclusion.candidateOf(frame, after);
    if (candidate) refuseEmptyPeriod(writer.table, exclusion.index, candidate.values);
    return candidate ? { exclusion, candidate } : [];
  });
  const ownKey = before && writer.keyOf(before);
  const write = (): Blocked | undefined => (before ? writer.update(frame, before, after) : writer.insert(frame, after));
  for (let attempt = 0; ; attempt++) {
    if (attempt === UNLOCKED_ATTEMPTS)
      for (const { exclusion, candidate } of due) yield* exclusion.lockGroup(frame, candidate, 'update');
    const { announcementCount } = transaction;
    const doubtful = new Set<Exclusion>();
    for (const { exclusion, candidate } of due) {
      const { index, entries } = exclusion;
      if (index.timing) {
        if (yield* exclusion.findRival(frame, candidate, ownKey)) doubtful.add(exclusion);
        continue;
      }
      const rival = yield* exclusion.awaitRival(frame, candidate, ownKey);
      if (!rival) continue;
      if (isArbiter?.(index)) return { kind: 'conflict', index: entries, rowKey: rival.key };
      if (writer.callsRoutines) yield* writer.prepare(frame, before, after);
      if (!before) yield* withPages(() => writer.refuseDuplicate(frame, after));
      throw violation(frame, writer, index, candidate, rival);
    }
    // The search has prepared other rows since.
    if (writer.callsRoutines) yield* writer.prepare(frame, before, after);
    const isCurrent = (): boolean =>
      due.length === 0 || attempt >= UNLOCKED_ATTEMPTS || transaction.announcementCount === announcementCount;
    const outcome = yield* withPages(() => (isCurrent() ? write() : 'overtaken'));
    if (outcome === 'overtaken') continue;
    if (outcome) {
      yield* waitFor(frame, outcome);
      continue;
    }
    const rowKey = writer.keyOf(after);
    // Rivals wait for this lock, which a row that is keyed by a rowid would not otherwise have.
    transaction.tryLock(writer.tree, rowKey, 'noKeyUpdate');
    for (const { exclusion } of due) exclusion.announce(frame, doubtful.has(exclusion));
    for (const { index } of doubtful)
      queueOf(frame).add(EntryTag.exclusion, (out) => writeRecheck({ index, rowKey }, out));
    return undefined;
  }
}

function deferrableArbiter(): SqlError {
  return new SqlError(
    SqlState.objectNotInPrerequisiteState,
    'ON CONFLICT does not support deferrable unique constraints/exclusion constraints as arbiters',
  );
}

function writeRecheck({ index, rowKey }: Recheck, out: ByteWriter): void {
  out.varint(index.oid);
  out.varint(rowKey.end - rowKey.start);
  out.span(rowKey);
}

/** Undefined if the constraint has been dropped since. */
export function readRecheck(reader: ByteReader, schema: Schema): Recheck | undefined {
  const index = schema.find(reader.varint());
  const length = reader.varint();
  const rowKey = spanOf(copyOf({ bytes: reader.bytes, start: reader.at, end: reader.at + length }));
  reader.at += length;
  return index?.kind === 'index' ? { index, rowKey } : undefined;
}

export function isDeferred({ deferred, names }: Frame, { index }: Recheck): boolean {
  const { table, name, timing = 'immediate' } = topmostIndex(index, names.schema);
  return deferred.defers(table, { name, timing });
}

/** At the end of the row's statement. */
export function* recheckOrPostpone(frame: Frame, recheck: Recheck | undefined): Task {
  if (!recheck) return;
  if (!isDeferred(frame, recheck)) return yield* checkAgain(frame, recheck);
  const entry = new ByteWriter();
  entry.uint8(EntryTag.exclusion);
  writeRecheck(recheck, entry);
  frame.deferred.add(recheck.index.table, entry);
}

export function* checkAgain(frame: Frame, { index, rowKey }: Recheck): Task {
  const { writer, exclusions } = yield* targetOf(frame.names, frame.names.schema.get('table', index.table));
  const exclusion = exclusions.find((each) => each.index.oid === index.oid) as Exclusion;
  const row = yield* withPages(() => writer.readLatest(frame, rowKey));
  if (row && writer.callsRoutines) yield* exclusion.entries.prepare(frame, row);
  const candidate = row && exclusion.candidateOf(frame, row);
  const rival = candidate && (yield* exclusion.awaitRival(frame, candidate, rowKey));
  if (rival) throw violation(frame, writer, index, candidate, rival);
}
