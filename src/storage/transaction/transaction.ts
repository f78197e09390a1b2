// One transaction: its snapshots, private writes, locks and reservation.
// 1. Each part is made on first use, so a transaction that only reads costs two small objects and a pin.
// 2. A write that is refused changes nothing.
// 3. Locks outlast the commit's publication, so the next holder finds its writes in `latest`.
// 4. Temporary trees and counters are passed on to a second transaction, in the session's own store.

import { randomUUID } from 'node:crypto';
import type { Span } from '../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { FINISHED, spend, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import {
  type Contents,
  type Inspection,
  type Isolation,
  type LockMode,
  PAGE_BYTES,
  type Reader,
  SCHEMA_TREE_ID,
  type TemporaryStore,
  type Transaction,
  type Tree,
  type View,
} from '../contract.ts';
import type { CounterValue } from '../counters.ts';
import { LOCK_BYTES, Locker } from '../locks/holds.ts';
import type { LockTable } from '../locks/table.ts';
import type { Proposal } from '../log/committer.ts';
import type { StoreState } from '../log/store-state.ts';
import type { Traffic } from '../log/traffic.ts';
import { footprintBytes } from '../tree/cell.ts';
import type { Lookup } from '../tree/lookup.ts';
import type { Version } from '../tree/versions.ts';
import { ALL_WRITES, NO_WRITES, Overlay } from './overlay.ts';
import { type Growth, PageReservation } from './page-reservation.ts';
import { ReadSet } from './read-set.ts';
import { LatestReader, SnapshotView } from './reader.ts';

/** As many as can be freed without a pause. */
const LOCKS_FREED_AT_ONCE = 512;
/** A mark is the index of this many numbers: the horizon, the count of locks, two reservations, the temporary mark. */
const MARK_FIELDS = 5;

export interface Commit extends Proposal {
  readonly reservation: PageReservation | undefined;
  /** For a temporary store: the commit of the permanent one, which must succeed for this one to. */
  readonly alongside: Task | undefined;
}

/** What the transactions of a store share. */
export interface SharedState extends Pick<StoreState, 'host' | 'pager' | 'versions' | 'counters'> {
  readonly lookup: Lookup;
  readonly locks: LockTable;
  readonly reserved: Growth;
  readonly traffic: Traffic;
  commit(commit: Commit): Task;
  /** A temporary store is never verified. */
  verify?(version: Version, inspection: Inspection): Task;
}

/** The thread's open transactions that have exported their snapshots, by the name of each. */
const exporters = new Map<string, StoreTransaction>();

interface Announcements {
  count: number;
  readonly topics: Map<StoreTransaction, Set<number>>;
}

const announcements = new WeakMap<SharedState, Announcements>();

export class StoreTransaction implements Transaction {
  enforcesQuotas = true;
  overlay: Overlay | undefined = undefined;
  temporary: StoreTransaction | undefined = undefined;
  private isOpen = true;
  private wroteCounter = false;
  private readonly views: SnapshotView[] = [];
  private snapshot: Version | undefined = undefined;
  private reads: ReadSet | undefined = undefined;
  private latestReader: LatestReader | undefined = undefined;
  private locker: Locker | undefined = undefined;
  private reservation: PageReservation | undefined = undefined;
  private memory: MemoryBudget | undefined = undefined;
  private reservedBytes = 0;
  /** The bytes of all keys and values written, including those that were undone. */
  private entryBytes = 0;
  private marks: number[] | undefined = undefined;
  private exportedAs: string | undefined = undefined;
  private announcedIn: Announcements | undefined = undefined;
  private begunAt: number;

  constructor(
    readonly store: SharedState,
    public isolation: Isolation,
    readonly owner: number,
  ) {
    store.traffic.openTransactions++;
    this.begunAt = store.versions.published.position;
  }

  /** Admits every write made so far, and none to come. */
  get horizon(): number {
    return this.overlay?.arena.top ?? NO_WRITES;
  }

  get hasWrites(): boolean {
    return this.horizon !== NO_WRITES;
  }

  get writtenBytes(): number {
    return Math.min(this.entryBytes, this.overlay?.arena.sizeBytes ?? 0);
  }

  get hasChanges(): boolean {
    return this.hasWrites || this.wroteCounter || (this.temporary?.hasWrites ?? false);
  }

  get latest(): Reader {
    this.latestReader ??= new LatestReader(this);
    return this.latestReader;
  }

  openView(): View {
    this.checkOpen();
    const { versions, traffic } = this.store;
    traffic.viewsOpened++;
    if (!this.snapshot && this.isolation !== 'read committed') this.keepSnapshot();
    this.reservation?.recheck();
    return this.addView(versions.pin(this.snapshot), this.reads);
  }

  openNewestView(): View {
    this.checkOpen();
    return this.addView(this.store.versions.pin(), undefined);
  }

  include(store: TemporaryStore | undefined): void {
    this.temporary?.rollback();
    this.temporary = store?.begin(this.owner) as StoreTransaction | undefined;
    // This is mark 0, which stands in the marks that were made before it began.
    this.temporary?.mark();
  }

  temporaryTreesWritten(): Tree[] {
    return this.temporary?.overlay?.written() ?? [];
  }

  exportSnapshot(): string {
    invariant(this.snapshot, 'only a kept snapshot is exported');
    if (this.exportedAs === undefined) {
      this.exportedAs = randomUUID();
      exporters.set(this.exportedAs, this);
    }
    return this.exportedAs;
  }

  adoptSnapshot(name: string): boolean {
    this.checkOpen();
    invariant(!this.snapshot, 'a transaction has one snapshot');
    const exporter = exporters.get(name);
    if (exporter?.store !== this.store) return false;
    this.begunAt = Math.min(this.begunAt, exporter.begunAt);
    this.keepSnapshot(exporter.snapshot);
    return true;
  }

  private keepSnapshot(version?: Version): void {
    this.snapshot = this.store.versions.pin(version);
    if (this.isolation === 'serializable') this.reads = new ReadSet(this.store.pager, this.snapshot);
  }

  forgetView(view: SnapshotView): void {
    const last = this.views.pop() as SnapshotView;
    if (last !== view) this.views[this.views.indexOf(view)] = last;
  }

  changedSince(view: View, tree: Tree, key: Span): boolean {
    if (isTemporary(tree.id)) return false;
    const { version, horizon } = view as SnapshotView;
    const { lookup, versions } = this.store;
    if (version.directory.stamp(tree.id) === versions.published.directory.stamp(tree.id)) return false;
    if (this.overlay?.listAt(tree.id, horizon)?.find(key, horizon)) return false;
    const stamp = lookup.stamp(version, tree.id, key);
    if (stamp !== lookup.stamp(versions.published, tree.id, key)) return true;
    return stamp === undefined && versions.absentDeletions.happenedAfter(tree.id, key, version.position);
  }

  wroteSince(view: View, tree: Tree, key: Span): boolean {
    const { horizon, temporary } = view as SnapshotView;
    if (this.temporary && isTemporary(tree.id))
      return this.temporary.wroteFrom(temporary?.horizon ?? NO_WRITES, tree, key);
    return this.wroteFrom(horizon, tree, key);
  }

  put(tree: Tree, key: Span, value: Span): void {
    const writer = this.writerOf(tree.id);
    writer.checkEntry(key, value);
    writer.write(tree, key, value, writer.valueBytes(tree, key));
  }

  add(tree: Tree, key: Span, value: Span): void {
    const writer = this.writerOf(tree.id);
    writer.checkEntry(key, value);
    const wasWritten = writer.overlay?.listAt(tree.id, ALL_WRITES)?.find(key, ALL_WRITES);
    writer.write(tree, key, value, wasWritten ? value.end - value.start : undefined);
  }

  delete(tree: Tree, key: Span): void {
    if (key.end - key.start > LIMITS.keyBytes) return;
    const writer = this.writerOf(tree.id);
    writer.checkSize(key.end - key.start);
    writer.writing().write(tree, key, undefined);
    // SET NULL exchanges one index entry for another, which must not look like growth.
    if (!this.enforcesQuotas) writer.reserving().add(tree.residence, -footprintBytes(key.end - key.start, 0));
    writer.entryBytes += key.end - key.start;
  }

  clear(tree: Tree): void {
    const writer = this.writerOf(tree.id);
    writer.checkSize(0);
    const overlay = writer.writing();
    if (!overlay.listAt(tree.id, ALL_WRITES)?.isCleared) {
      const pages = writer.store.versions.published.directory.find(tree.id)?.pages ?? 0;
      writer.reserving().add(tree.residence, -pages * PAGE_BYTES);
    }
    overlay.clear(tree);
  }

  tryLock(tree: Tree, key: Span, mode: LockMode): boolean {
    return isTemporary(tree.id) || this.store.locks.tryLock(this.locking(), tree.id, key, mode);
  }

  lock(tree: Tree, key: Span, mode: LockMode, timeoutMs: number): Task {
    return isTemporary(tree.id) ? FINISHED : this.store.locks.lock(this.locking(), tree.id, key, mode, timeoutMs);
  }

  get lockCount(): number {
    return this.locker?.holds ?? 0;
  }

  unlockTo(lockCount: number): void {
    while (this.locker && this.locker.holds > lockCount) this.store.locks.releaseNewest(this.locker);
  }

  announce(topic: number): void {
    this.checkOpen();
    const known = announcements.get(this.store) ?? { count: 0, topics: new Map() };
    announcements.set(this.store, known);
    known.topics.set(this, (known.topics.get(this) ?? new Set()).add(topic));
    known.count++;
    this.announcedIn = known;
  }

  announcers(topic: number): Reader[] {
    const found: Reader[] = [];
    for (const [other, topics] of announcements.get(this.store)?.topics ?? []) {
      if (topics.has(topic) && (other === this || !isTemporary(Math.abs(topic)))) found.push(other.latest);
    }
    return found;
  }

  get announcementCount(): number {
    return announcements.get(this.store)?.count ?? 0;
  }

  couldRestore(tree: Tree, key: Span): boolean {
    return this.marks !== undefined && this.wroteFrom(NO_WRITES, tree, key);
  }

  verify(view: View, inspection: Inspection): Task {
    return this.store.verify?.((view as SnapshotView).version, inspection) ?? FINISHED;
  }

  contents(view: View): Contents {
    const roots = (view as SnapshotView).version.directory.all();
    return {
      trees: roots.map(({ id, resident, entries, pages }) => ({
        id,
        residence: resident ? 'memory' : 'disk',
        entries,
        pages,
      })),
      counters: new Map(this.store.counters.values),
    };
  }

  readCounter(id: number): CounterValue {
    return this.writerOf(id).store.counters.values.get(id);
  }

  writeCounter(id: number, value: CounterValue): void {
    const writer = this.writerOf(id);
    writer.store.counters.set(id, value);
    writer.wroteCounter = true;
  }

  mark(): number {
    const holds = this.lockCount;
    this.marks ??= [];
    const { marks, horizon } = this;
    const last = marks.length - MARK_FIELDS;
    const temporary = this.temporary?.mark() ?? 0;
    if (last >= 0 && marks[last] === horizon && marks[last + 1] === holds && marks[last + 4] === temporary) return last;
    const { disk = 0, memory = 0 } = this.reservation?.own ?? {};
    return marks.push(horizon, holds, disk, memory, temporary) - MARK_FIELDS;
  }

  *rollbackTo(mark: number): Task {
    this.checkOpen();
    invariant(this.marks && mark < this.marks.length, 'a mark is not used after a rollback to an earlier one');
    this.marks.length = mark + MARK_FIELDS;
    const [horizon, holds, diskBytes, memoryBytes, temporary] = this.marks.slice(mark);
    if (this.temporary) yield* this.temporary.rollbackTo(temporary);
    for (const view of this.views) view.horizon = Math.min(view.horizon, horizon);
    if (this.overlay) yield* this.overlay.undo(horizon);
    this.reservation?.set(diskBytes, memoryBytes);
    if (this.locker) yield* this.store.locks.releaseTo(this.locker, holds);
  }

  *commit(): Task {
    this.checkOpen();
    try {
      const permanent = this.hasWrites || this.wroteCounter ? this.propose() : undefined;
      yield* (this.temporary?.hasWrites ? this.temporary.propose(permanent) : permanent) ?? FINISHED;
    } finally {
      this.rollback();
    }
  }

  rollback(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.store.traffic.openTransactions--;
    this.store.traffic.transactionEnded.notify();
    while (this.views.length > 0) this.views[this.views.length - 1].release();
    this.announcedIn?.topics.delete(this);
    if (this.exportedAs) exporters.delete(this.exportedAs);
    if (this.snapshot) this.store.versions.unpin(this.snapshot);
    this.overlay?.release();
    this.memory?.release(this.reservedBytes);
    this.reservation?.set(0, 0);
    this.temporary?.rollback();
    if (this.locker) this.releaseLocks(this.locker);
  }

  private writerOf(id: number): StoreTransaction {
    if (!this.temporary || !isTemporary(id)) return this;
    this.temporary.enforcesQuotas = this.enforcesQuotas;
    return this.temporary;
  }

  private wroteFrom(horizon: number, tree: Tree, key: Span): boolean {
    return horizon < this.horizon && (this.overlay?.listAt(tree.id, ALL_WRITES)?.find(key, ALL_WRITES) ?? 0) >= horizon;
  }

  private propose(alongside?: Task): Task {
    const overlay = this.writing();
    const { begunAt, reservation } = this;
    const { sizeBytes } = overlay.arena;
    const reads = this.hasWrites ? this.reads : undefined;
    return this.store.commit({ begunAt, sizeBytes, reads, changes: overlay.drain(), reservation, alongside });
  }

  private addView(pinned: Version, reads: ReadSet | undefined): View {
    const view = new SnapshotView(this, pinned, reads);
    this.views.push(view);
    return view;
  }

  private releaseLocks(locker: Locker): void {
    const { locks, host } = this.store;
    locker.hasEnded = true;
    locks.withdraw(locker);
    for (let left = Math.min(locker.holds, LOCKS_FREED_AT_ONCE); left > 0; left--) locks.releaseNewest(locker);
    if (locker.holds > 0) host.runInBackground(locks.releaseTo(locker, 0));
  }

  private checkEntry(key: Span, value: Span): void {
    const keyBytes = key.end - key.start;
    const valueBytes = value.end - value.start;
    if (keyBytes > LIMITS.keyBytes) throw keyTooLong(keyBytes);
    if (valueBytes > LIMITS.rowBytes) throw overLimit('the size of a row in bytes', valueBytes, LIMITS.rowBytes);
    this.checkSize(keyBytes + valueBytes);
  }

  /** `oldBytes` is the length of the value that it replaces. */
  private write(tree: Tree, key: Span, value: Span, oldBytes: number | undefined): void {
    const keyBytes = key.end - key.start;
    const valueBytes = value.end - value.start;
    const growthBytes =
      footprintBytes(keyBytes, valueBytes) - (oldBytes === undefined ? 0 : footprintBytes(keyBytes, oldBytes));
    const reservation = this.reserving();
    const { directory } = this.store.versions.built;
    const isSchema = tree.id === SCHEMA_TREE_ID;
    if (this.enforcesQuotas && !isSchema) reservation.check(directory, tree.residence, growthBytes);
    // DROP and TRUNCATE rewrite the schema's header, which must not fail even if that splits a page.
    else if (this.enforcesQuotas || !isSchema) reservation.checkOnTrust(directory, tree.residence, growthBytes);
    if (growthBytes > 0) reservation.add(tree.residence, growthBytes);
    this.writing().write(tree, key, value);
    this.entryBytes += keyBytes + valueBytes;
    spend(2 + (valueBytes >> 9));
  }

  /** The length of the value that a `put` would replace. */
  private valueBytes(tree: Tree, key: Span): number | undefined {
    const list = this.overlay?.listAt(tree.id, ALL_WRITES);
    const write = list?.find(key, ALL_WRITES);
    const own = write ? list?.valueAt(write) : undefined;
    if (own) return own.end - own.start;
    return list?.isCleared ? undefined : this.store.lookup.valueBytes(this.store.versions.published, tree.id, key);
  }

  private checkOpen(): void {
    invariant(this.isOpen, 'a transaction is not used after its end');
  }

  /** Locks and marks count too: they are memory that the transaction holds until it ends. */
  private checkSize(addedBytes: number): void {
    this.checkOpen();
    const heldBytes = this.lockCount * LOCK_BYTES + (this.marks?.length ?? 0) * 8;
    const bytes = (this.overlay?.arena.sizeBytes ?? 0) + heldBytes + addedBytes;
    this.store.host.checkTransactionBytes(bytes);
    if (bytes > LIMITS.transactionBytes)
      throw overLimit('the size of a transaction in bytes', bytes, LIMITS.transactionBytes);
    if (bytes <= this.reservedBytes) return;
    this.memory ??= this.store.host.transactionMemory?.budget();
    this.memory?.reserve(bytes - this.reservedBytes);
    this.reservedBytes = bytes;
  }

  private writing(): Overlay {
    this.overlay ??= new Overlay();
    return this.overlay;
  }

  private reserving(): PageReservation {
    this.reservation ??= new PageReservation(this.store.host, this.store.reserved);
    return this.reservation;
  }

  private locking(): Locker {
    this.checkSize(0);
    this.locker ??= new Locker(this.owner);
    return this.locker;
  }
}

function keyTooLong(bytes: number): SqlError {
  return new SqlError(SqlState.programLimitExceeded, `index row size ${bytes} exceeds maximum ${LIMITS.keyBytes}`, {
    hint: 'Index a shorter value, such as a hash of this one.',
  });
}
