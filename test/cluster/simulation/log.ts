// A model of a store. A chunk is one commit, and the rows are the list of the commits' values.

import assert from 'node:assert';
import { SqlError, SqlState } from '../../../src/base/errors.ts';
import { LIMITS } from '../../../src/base/limits.ts';
import { sliceOver, type Task, Wait } from '../../../src/base/task.ts';
import type { CommitGate, CopyLog, Mark, Snapshot } from '../../../src/storage/contract.ts';
import { corrupted, StoreFault } from '../../../src/storage/disk/faults.ts';
import type { Thread, World } from './world.ts';

export interface Commit extends Mark {
  readonly value: number;
}

/** What outlives a process. */
export interface Disk {
  readonly commits: Commit[];
  /** The log starts after this position. */
  checkpoint: number;
  /** It has a page that cannot be read, though it opens. */
  isDamaged?: boolean;
}

export function copyOf(disk: Disk | undefined): Disk | undefined {
  return disk && { ...disk, commits: [...disk.commits] };
}

const COMMITS_PER_BATCH = 16;

function encode({ epoch, position, value }: Commit): Uint8Array {
  return new Uint8Array(Float64Array.of(epoch, position, value).buffer);
}

export function decode(bytes: Uint8Array): Commit {
  const [epoch, position, value] = new Float64Array(bytes.buffer);
  return { epoch, position, value };
}

export function* diskTime(world: World, thread: Thread): Task {
  const wait = new Wait('io');
  thread.after(world.delay(), () => wait.wake());
  yield wait;
}

export class ModelLog implements CopyLog {
  published: number;
  /** What is on disk may be ahead of this, as a write is done before its caller hears so. */
  nextChunk: number;
  private keptAfter: number;
  private abandonedAt = 0;
  private isFollowing = false;
  private isClosed = false;
  private isAppending = false;
  private readonly pending: { commit: Commit; wait: Wait; failure?: SqlError }[] = [];

  constructor(
    private readonly world: World,
    private readonly thread: Thread,
    readonly disk: Disk,
    private readonly gate: CommitGate,
    private readonly onAcknowledged: (commit: Commit) => void,
    private readonly isFull: () => boolean,
  ) {
    this.published = this.nextChunk = disk.commits.length;
    this.keptAfter = disk.checkpoint;
  }

  get tail(): Mark {
    return { epoch: this.disk.commits[this.nextChunk - 1]?.epoch ?? 0, position: this.nextChunk };
  }

  get isQuiet(): boolean {
    return this.pending.length === 0;
  }

  get isBacklogged(): boolean {
    return this.unappliedBytes > LIMITS.unappliedBytes;
  }

  get unappliedBytes(): number {
    return this.isFollowing ? this.nextChunk - this.published : 0;
  }

  get hasRoom(): boolean {
    return !this.isFull();
  }

  holds({ epoch, position }: Mark): boolean {
    return position === 0 || (position <= this.nextChunk && this.disk.commits[position - 1].epoch === epoch);
  }

  checkPages(): void {
    if (this.disk.isDamaged) throw corrupted('a page has a wrong checksum');
  }

  abandon(failure: SqlError): void {
    for (const entry of this.pending.slice(0, this.nextChunk - this.published)) {
      this.abandonedAt = entry.commit.position;
      entry.failure ??= failure;
      entry.wait.wake();
    }
  }

  *commit(value: number): Task {
    this.checkRoom();
    const epoch = this.gate.admit();
    if (this.published < this.abandonedAt) throw new SqlError(SqlState.serializationFailure, 'it overlapped');
    assert(!this.isFollowing && !this.isClosed, 'a commit ran on a store that was following or closed');
    const commit = { epoch, position: this.published + this.pending.length + 1, value };
    const entry: ModelLog['pending'][0] = { commit, wait: new Wait('commit') };
    this.pending.push(entry);
    while (this.nextChunk < commit.position - 1) yield* diskTime(this.world, this.thread);
    yield* this.write([commit]);
    this.gate.logged(1);
    yield entry.wait;
    if (entry.failure) throw entry.failure;
  }

  release(position: number, failure?: SqlError): void {
    while (this.pending.length > 0 && this.published < Math.min(position, this.nextChunk)) {
      const entry = this.pending.shift();
      this.published++;
      entry.failure ??= failure;
      if (!entry.failure) this.onAcknowledged(entry.commit);
      entry.wait.wake();
    }
  }

  checkpoint(): void {
    this.disk.checkpoint = this.published;
    this.keptAfter = Math.max(this.keptAfter, Math.min(this.published, this.gate.keptAfter));
  }

  close(): void {
    assert(this.isQuiet && !this.isAppending, 'a store was closed during a write');
    this.disk.checkpoint = this.published;
    this.isClosed = true;
  }

  *locate({ epoch, position }: Mark): Task<number | undefined> {
    yield;
    const isKnown = position <= this.nextChunk && (this.disk.commits[position - 1]?.epoch ?? 0) === epoch;
    return isKnown && position >= this.keptAfter ? Math.max(this.keptAfter, position - 1) : undefined;
  }

  *read(chunk: number): Task<Uint8Array[] | undefined> {
    if (sliceOver()) yield;
    assert(!this.isClosed, 'a closed store was read');
    return chunk < this.keptAfter ? undefined : this.disk.commits.slice(chunk, this.nextChunk).map(encode);
  }

  snapshot(): Snapshot {
    const { world, thread } = this;
    const checkPages = () => this.checkPages();
    const left = this.disk.commits.slice(0, this.published);
    return {
      mark: left.at(-1) ?? { epoch: 0, position: 0 },
      *next() {
        yield* diskTime(world, thread);
        checkPages();
        const entries = left.splice(0, COMMITS_PER_BATCH).map((commit) => [Uint8Array.of(0), encode(commit)] as const);
        return { entries: [...entries, [Uint8Array.of(1), Uint8Array.of()]], isLast: left.length === 0 };
      },
      release() {},
    };
  }

  *append(chunks: readonly Uint8Array[]): Task<boolean> {
    assert(this.isQuiet && !this.isAppending && !this.isClosed, 'a store that was busy or closed was appended to');
    this.checkRoom();
    const fresh = chunks.map(decode).filter(({ position }) => position > this.nextChunk);
    if (fresh.some(({ position }, index) => position !== this.nextChunk + index + 1)) return false;
    this.isFollowing = this.isAppending = true;
    yield* this.write(fresh);
    this.isAppending = false;
    return true;
  }

  *applySome(): Task {
    yield* diskTime(this.world, this.thread);
    this.published = Math.min(this.nextChunk, this.published + 3);
  }

  stopFollowing(): void {
    assert.equal(this.unappliedBytes, 0, 'a copy began to lead before it had applied its log');
    this.isFollowing = false;
  }

  private checkRoom(): void {
    if (this.isFull()) throw new StoreFault(SqlState.diskFull, 'the disk is full');
  }

  private *write(commits: Commit[]): Task {
    yield* diskTime(this.world, this.thread);
    this.disk.commits.push(...commits);
    yield* diskTime(this.world, this.thread);
    this.nextChunk += commits.length;
  }
}
