import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Level } from 'level';
import { onTestFinished } from 'vitest';
import { copyOf, type Span, spanOf } from '../../src/base/bytes.ts';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { awaited, complete, startSlice, type Task } from '../../src/base/task.ts';
import type { Cursor, Reader, Residence, Store, StoreHost, Transaction, Tree } from '../../src/storage/contract.ts';
import { PAGE_BYTES } from '../../src/storage/contract.ts';
import { advance, withPages } from '../../src/storage/pages/miss.ts';
import { openStore, PageCache } from '../../src/storage/store/open.ts';

export const TABLE: Tree = { id: 1, residence: 'disk' };
export const MEMORY_TABLE: Tree = { id: 2, residence: 'memory' };

export function bytes(text: string): Span {
  return spanOf(Buffer.from(text, 'latin1'));
}

export function text(span: Span | undefined): string | undefined {
  return span && copyOf(span).toString('latin1');
}

export function keyOf(number: number): Span {
  return bytes(String(number).padStart(8, '0'));
}

export function drain(cursor: Cursor, limit = Number.POSITIVE_INFINITY): [string, string][] {
  const entries: [string, string][] = [];
  while (entries.length < limit) {
    const step = cursor.next();
    if (step === 'end') break;
    if (step === 'entry') entries.push([text(cursor.key) as string, text(cursor.value) as string]);
  }
  return entries;
}

/** As `drain`, for pages that may not be in the cache. */
export async function drainPausing(cursor: Cursor, limit = Number.POSITIVE_INFINITY): Promise<[string, string][]> {
  const entries: [string, string][] = [];
  function* read(): Task {
    while (entries.length < limit) {
      const step = yield* advance(cursor);
      if (step === 'end') break;
      if (step === 'entry') entries.push([text(cursor.key) as string, text(cursor.value) as string]);
    }
  }
  await run(read());
  return entries;
}

/** Runs a step that may need pages from the disk. */
export function paged<Result>(step: () => Result): Promise<Result> {
  return run(withPages(step));
}

export function entriesOf(reader: Reader, tree = TABLE): [string, string][] {
  return drain(reader.scan(tree, undefined, undefined, false));
}

/** Whole numbers below a bound, the same for each seed. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** Runs a task with every slice already over, so that it pauses, and others run, wherever it can. */
export async function run<Result>(task: Task<Result>): Promise<Result> {
  for (;;) {
    startSlice(0);
    const step = task.next();
    if (step.done) return step.value;
    const wait = step.value;
    await new Promise<void>((resolve) => {
      if (wait && !wait.woken) wait.onWake = resolve;
      else setImmediate(resolve);
    });
  }
}

class TestHost implements StoreHost {
  readonly quotaPages = { disk: Number.POSITIVE_INFINITY, memory: Number.POSITIVE_INFINITY };
  maxTransactionBytes = Number.POSITIVE_INFINITY;
  writtenBytes = 0;
  private readonly tasks = new Set<Promise<void>>();

  checkPages(residence: Residence, pages: number): void {
    if (pages <= this.quotaPages[residence]) return;
    throw new SqlError(residence === 'disk' ? SqlState.diskFull : SqlState.outOfMemory, `${residence} quota`);
  }

  checkTransactionBytes(size: number): void {
    if (size > this.maxTransactionBytes) throw new SqlError(SqlState.programLimitExceeded, 'transaction size');
  }

  runInBackground(task: Task): void {
    const running: Promise<void> = Promise.resolve()
      .then(() => run(task))
      .finally(() => this.tasks.delete(running));
    this.tasks.add(running);
  }

  read<Result>(_likelyBytes: number, start: () => Promise<Result>): Task<Result> {
    return awaited(start(), 'io');
  }

  chargeWrite(size: number): void {
    this.writtenBytes += size;
  }

  async idle(): Promise<void> {
    while (this.tasks.size > 0) await Promise.all(this.tasks);
  }
}

export function temporaryDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'stint-storage-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function cacheOf(pages: number): PageCache {
  return new PageCache(pages * PAGE_BYTES);
}

let lastOwner = 1000;

/** A store that is closed when its test ends. */
export class Fixture {
  readonly host = new TestHost();
  private opened: Store | undefined;

  private constructor(
    readonly cache: PageCache,
    readonly directory: string,
  ) {}

  static async open(cache = cacheOf(4096), directory = temporaryDirectory()): Promise<Fixture> {
    const fixture = new Fixture(cache, directory);
    onTestFinished(() => fixture.close());
    await fixture.reopen();
    return fixture;
  }

  get store(): Store {
    return this.opened as Store;
  }

  begin(owner = ++lastOwner): Transaction {
    return this.store.begin('read committed', owner);
  }

  /** `write` is run again after a miss. */
  async commit(write: (transaction: Transaction) => unknown): Promise<void> {
    const transaction = this.begin();
    try {
      await paged(() => write(transaction));
      await run(transaction.commit());
    } finally {
      transaction.rollback();
    }
  }

  /** Puts the keys from `from` up to `to`, each with a value of this size. */
  fill(from: number, to: number, valueBytes: number, tree = TABLE): Promise<void> {
    const value = bytes('v'.repeat(valueBytes));
    let number = from;
    return this.commit((transaction) => {
      for (; number < to; number++) transaction.put(tree, keyOf(number), value);
    });
  }

  entries(tree = TABLE): Promise<[string, string][]> {
    return drainPausing(this.begin().latest.scan(tree, undefined, undefined, false));
  }

  async close(): Promise<void> {
    const store = this.opened;
    this.opened = undefined;
    if (store) await complete(store.close());
  }

  async reopen(): Promise<void> {
    await this.close();
    this.opened = await openStore(this.directory, this.cache, this.host);
  }

  async copyFiles(): Promise<string> {
    await this.host.idle();
    return copySteadily(this.directory);
  }

  async crashCopy(): Promise<Fixture> {
    return Fixture.open(cacheOf(this.cache.capacityPages), await this.copyFiles());
  }

  /** Closes the store, and counts the pages it claims and those that its files really hold. */
  async recount(): Promise<{ live: number; stored: number }> {
    const live = this.store.usage().diskPages;
    await this.close();
    const keys = await withLevel(this.directory, (level) =>
      level.keys({ gte: Buffer.from('p'), lt: Buffer.from('q') }).all(),
    );
    return { live, stored: keys.length };
  }
}

export async function withLevel<Result>(
  directory: string,
  use: (level: Level<Buffer, Buffer>) => Promise<Result>,
): Promise<Result> {
  const level = new Level<Buffer, Buffer>(directory, { keyEncoding: 'buffer', valueEncoding: 'buffer' });
  try {
    return await use(level);
  } finally {
    await level.close();
  }
}

/** Copies the files as a crash would leave them now. Level may be compacting, so it repeats until they are steady. */
export function copySteadily(directory: string): string {
  for (;;) {
    const copy = temporaryDirectory();
    const listing = listFiles(directory);
    try {
      cpSync(directory, copy, { recursive: true });
      if (listing === listFiles(directory)) return copy;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    }
  }
}

function listFiles(directory: string): string {
  return readdirSync(directory)
    .map((name) => `${name}:${statSync(join(directory, name), { throwIfNoEntry: false })?.size}`)
    .join();
}
