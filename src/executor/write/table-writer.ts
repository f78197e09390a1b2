// Stores the rows of one table and keeps its indexes in step. Nothing here pauses: a method that needs a lock
// which it cannot have says so before it has written anything, and is called again once the lock is held.
// Likewise each can be called again after a PageMiss, which comes before the row is put.
// 1. Whoever adds a unique key locks that key, so a second inserter waits to learn whether the first commits.
// 2. Whoever takes a unique key from a row holds `update` on the row, so `keyShare` on a row pins all its keys.

import { ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { spend, type Task } from '../../base/task.ts';
import { layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LockMode, Tree } from '../../storage/contract.ts';
import type { WriteFrame } from '../frame.ts';
import { type KeyPart, tableKeyParts, writeKey } from '../rows/key-codec.ts';
import { type RowCodec, tableCodec } from '../rows/row-codec.ts';
import { type TreeUsage, usageFor } from '../schema/usage.ts';
import { checkKeySize, IndexWriter } from './index-writer.ts';
import { type KeyedRow, TermWriter } from './term-writer.ts';
import { concurrentWrite, uniqueViolation } from './violations.ts';

export interface Blocked {
  readonly kind: 'blocked';
  readonly tree: Tree;
  readonly key: Span;
  readonly mode: LockMode;
}

/** Another row has one of the unique keys. */
export interface Conflict {
  readonly kind: 'conflict';
  /** Absent for the table's own key. */
  readonly index: IndexWriter | undefined;
  readonly rowKey: Span;
}

const KEPT_SCRATCH_BYTES = 64 * 1024;

const key = new ByteWriter();
const oldKey = new ByteWriter();
const entry = new ByteWriter();
const oldEntry = new ByteWriter();
let stored = new ByteWriter();

export function tryLock(frame: WriteFrame, tree: Tree, name: Span, mode: LockMode): Blocked | undefined {
  if (frame.transaction.tryLock(tree, name, mode)) return undefined;
  return { kind: 'blocked', tree, key: spanOf(copyOf(name)), mode };
}

export function waitFor(frame: WriteFrame, { tree, key: name, mode }: Blocked): Task {
  return frame.transaction.lock(tree, name, mode, frame.lockTimeoutMs);
}

export class TableWriter {
  readonly tree: Tree;
  readonly codec: RowCodec;
  readonly keyParts: readonly KeyPart[];
  readonly units: number;
  /** Whether an index calls a stored routine, so that `prepare` is needed. */
  readonly callsRoutines: boolean;
  /** Absent if rows are keyed by rowid, which needs no check. */
  private readonly primary: Index | undefined;
  private readonly usage: TreeUsage;
  private readonly uniques: readonly IndexWriter[];

  private constructor(
    readonly table: Table,
    readonly indexes: readonly IndexWriter[],
    /** Whoever stores or removes a row writes these afterwards, since that may pause. */
    readonly inverted: readonly TermWriter[],
    schema: Schema,
  ) {
    this.tree = table.storage;
    this.usage = usageFor(table.storage);
    this.codec = tableCodec(table, schema);
    this.keyParts = tableKeyParts(table, schema);
    this.primary = schema.indexesOf(table).find((index) => !index.storage && index.constraint === 'primary');
    this.uniques = indexes.filter(({ index }) => index.unique);
    this.callsRoutines = indexes.some(({ callsRoutines }) => callsRoutines);
    this.units = indexes.reduce((sum, { units }) => sum + units, 30 + table.columns.length);
  }

  static *compile(table: Table, names: NameEnvironment): Task<TableWriter> {
    const indexes: IndexWriter[] = [];
    const inverted: TermWriter[] = [];
    for (const index of names.schema.indexesOf(table)) {
      if (!index.storage) continue;
      const layout = layoutOfIndex(index, table, names.schema);
      if (layout.kind === 'inverted') inverted.push(yield* TermWriter.compile(index, layout.parts, table, names));
      else indexes.push(yield* IndexWriter.compile(index, index.storage, table, names));
    }
    return new TableWriter(table, indexes, inverted, names.schema);
  }

  /** Makes the calls that the entries need when `before` gives way to `after`. */
  *prepare(frame: WriteFrame, before: Row | undefined, after: Row | undefined): Task {
    const moves = !before || !after || this.changesKey(before, after);
    for (const index of this.indexes) {
      if (!index.callsRoutines || !(moves || index.mayDiffer(before, after))) continue;
      if (before) yield* index.prepare(frame, before);
      if (after) yield* index.prepare(frame, after);
    }
  }

  /** Replaces `out` with the row's key. */
  writeKey(row: Row, out: ByteWriter): ByteWriter {
    writeKey(this.keyParts, this.table.key, row, out.reset());
    return out;
  }

  readLatest(frame: WriteFrame, rowKey: Span): Row | undefined {
    const found = frame.transaction.latest.get(this.tree, rowKey);
    return found && this.codec.decode(found);
  }

  /** Locks the row's keys in the unique indexes that `counts`, unless another row has one of them. */
  claim(frame: WriteFrame, row: Row, counts?: (index: Index) => boolean): Conflict | Blocked | undefined {
    this.writeKey(row, key);
    let obstacle = this.primary && (!counts || counts(this.primary)) ? this.claimKey(frame, this.primary) : undefined;
    for (const unique of this.uniques) {
      if (obstacle || (counts && !counts(unique.index))) continue;
      if (unique.writeValues(frame, row, entry) === 'unique') obstacle = claimEntry(frame, unique);
    }
    return obstacle;
  }

  insert(frame: WriteFrame, row: Row): Blocked | undefined {
    const obstacle = this.claim(frame, row);
    if (obstacle) return this.refuse(frame, row, obstacle);
    this.hideDeletedRow(frame);
    this.putRow(frame, row);
    this.usage.inserts++;
    for (const index of this.indexes) {
      if (index.writeEntry(frame, row, key, entry)) frame.transaction.add(index.tree, entry, key);
    }
    return undefined;
  }

  /** Throws if the row surely repeats a unique key. */
  refuseDuplicate(frame: WriteFrame, row: Row): void {
    const obstacle = this.claim(frame, row);
    if (obstacle) this.refuse(frame, row, obstacle);
  }

  /** Fills a tree that nobody else can see yet, without its indexes. False if the key is taken. */
  load(frame: WriteFrame, row: Row): boolean {
    this.writeKey(row, key);
    checkKeySize(key, this.primary?.name ?? this.table.name);
    if (frame.transaction.latest.get(this.tree, key)) return false;
    this.putRow(frame, row);
    return true;
  }

  /** The caller holds `noKeyUpdate` on the row. */
  update(frame: WriteFrame, before: Row, after: Row): Blocked | undefined {
    const { transaction } = frame;
    const moves = this.changesKey(before, after);
    const obstacle = this.claimChanged(frame, before, after, moves);
    if (obstacle) return this.refuse(frame, after, obstacle);
    if (moves) {
      transaction.delete(this.tree, oldKey);
      this.hideDeletedRow(frame);
    }
    this.putRow(frame, after);
    this.usage.updates++;
    for (const index of this.indexes) {
      if (!moves && !index.mayDiffer(before, after)) continue;
      const hadEntry = index.writeEntry(frame, before, oldKey, oldEntry);
      const hasEntry = index.writeEntry(frame, after, key, entry);
      if (hadEntry && hasEntry && compareSpans(oldEntry, entry) === 0) continue;
      if (hadEntry) transaction.delete(index.tree, oldEntry);
      if (hasEntry) transaction.add(index.tree, entry, key);
    }
    return undefined;
  }

  /** The caller holds `update` on the row. */
  delete(frame: WriteFrame, row: Row): void {
    frame.transaction.delete(this.tree, this.writeKey(row, key));
    this.deleteEntries(frame, row);
    this.usage.deletes++;
  }

  /** The two share one key object if their keys are the same. */
  withKeys(before: Row | undefined, after: Row | undefined): [KeyedRow | undefined, KeyedRow | undefined] {
    const old = before && { row: before, key: this.keyOf(before) };
    return [old, after && { row: after, key: old && !this.changesKey(old.row, after) ? old.key : this.keyOf(after) }];
  }

  keyOf(row: Row): Span {
    return spanOf(copyOf(this.writeKey(row, key)));
  }

  changesKey(before: Row, after: Row): boolean {
    return compareSpans(this.writeKey(before, oldKey), this.writeKey(after, key)) !== 0;
  }

  /** Leaves out the indexes that call routines, to which no foreign key can refer. */
  keepsUniqueKeys(frame: WriteFrame, before: Row, after: Row): boolean {
    return this.uniques.every(
      (unique) =>
        unique.callsRoutines ||
        (unique.writeValues(frame, before, oldEntry) === unique.writeValues(frame, after, entry) &&
          compareSpans(oldEntry, entry) === 0),
    );
  }

  private deleteEntries(frame: WriteFrame, row: Row): void {
    for (const index of this.indexes) {
      if (index.writeEntry(frame, row, key, entry)) frame.transaction.delete(index.tree, entry);
    }
  }

  /**
   * The transaction's snapshot may still show a row that another has deleted from this key. The new row hides it in the
   * table, so its index entries must be hidden too.
   */
  private hideDeletedRow(frame: WriteFrame): void {
    const { transaction, view } = frame;
    if (transaction.isolation === 'read committed' || !transaction.changedSince(view, this.tree, key)) return;
    const vanished = view.get(this.tree, key);
    if (vanished) this.deleteEntries(frame, this.codec.decode(vanished));
  }

  private claimKey(frame: WriteFrame, primary: Index): Conflict | Blocked | undefined {
    checkKeySize(key, primary.name);
    if (!frame.transaction.latest.get(this.tree, key)) return tryLock(frame, this.tree, key, 'noKeyUpdate');
    return { kind: 'conflict', index: undefined, rowKey: spanOf(copyOf(key)) };
  }

  private claimChanged(frame: WriteFrame, before: Row, after: Row, moves: boolean): Conflict | Blocked | undefined {
    let obstacle: Conflict | Blocked | undefined;
    if (moves) obstacle = tryLock(frame, this.tree, oldKey, 'update') ?? this.claimKey(frame, this.primary as Index);
    for (const unique of this.uniques) {
      if (obstacle || !unique.mayDiffer(before, after)) continue;
      const hadKey = unique.writeValues(frame, before, oldEntry) === 'unique';
      const hasKey = unique.writeValues(frame, after, entry) === 'unique';
      if (hadKey && hasKey && compareSpans(oldEntry, entry) === 0) continue;
      if (hadKey) obstacle = tryLock(frame, this.tree, oldKey, 'update');
      if (hasKey) obstacle ??= claimEntry(frame, unique);
    }
    return obstacle;
  }

  /** A conflict is final once the other row can no longer be giving its key up. */
  private refuse(frame: WriteFrame, row: Row, obstacle: Conflict | Blocked): Blocked {
    if (obstacle.kind === 'blocked') return obstacle;
    const { index, rowKey } = obstacle;
    const blocked = tryLock(frame, this.tree, rowKey, 'keyShare');
    if (blocked) return blocked;
    const { transaction, view } = frame;
    // The transaction may have looked for the key and found none, which no serial order could explain.
    if (transaction.isolation === 'serializable' && transaction.changedSince(view, this.tree, rowKey)) {
      throw concurrentWrite('update');
    }
    const values = index ? index.valuesOf(frame, row) : this.table.key.map((position) => row[position]);
    throw uniqueViolation(frame, this.table, index?.index ?? (this.primary as Index), values);
  }

  private putRow(frame: WriteFrame, row: Row): void {
    const encoded = stored.reset();
    try {
      this.codec.encode(row, encoded);

      spend(encoded.end >> 7);
      frame.transaction.put(this.tree, key, encoded);
    } finally {
      if (encoded.bytes.length > KEPT_SCRATCH_BYTES) stored = new ByteWriter();
    }
  }
}

function claimEntry(frame: WriteFrame, index: IndexWriter): Conflict | Blocked | undefined {
  const rowKey = index.holderOf(frame.transaction.latest, entry);
  return rowKey ? { kind: 'conflict', index, rowKey } : tryLock(frame, index.tree, entry, 'noKeyUpdate');
}
