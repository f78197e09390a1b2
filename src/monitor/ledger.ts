// What each database has used on each day, kept for good in a level store. Every node of a cluster holds all of it.
// 1. A row has a share for each process that worked for the database. Only that process adds to it, so it only grows.
// 2. Two copies of a row merge by taking the larger of each figure. Merging again, or by another path, counts nothing twice.
// 3. Each change gives its row a new place in a feed, from which the other nodes read what they lack.

import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Level } from 'level';
import pLimit from 'p-limit';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
const ROWS_PER_WRITE = 100;
const ROWS_PER_PAGE = 1000;
const PAGE_BYTES = 256 * 1024;

export type Figures = readonly [cpuUs: number, bytesOut: number, transactions: number];
export const NO_FIGURES: Figures = [0, 0, 0];

/** What a database has used since its last entry, all on the day of `unixMs`. */
export interface LedgerEntry {
  readonly unixMs: number;
  readonly id: string;
  readonly name: string;
  readonly tier: string;
  readonly figures: Figures;
  readonly storedBytes: number;
}

/** It is stored and sent as JSON. */
interface LedgerRow {
  /** Days since 1970, in UTC. */
  readonly day: number;
  readonly id: string;
  /** The latest wins. */
  readonly label: readonly [unixMs: number, name: string, tier: string];
  readonly shares: Readonly<Record<string, Figures>>;
  /** The largest size that was seen in each hour of the day. */
  readonly sizes: readonly number[];
}

export type DayTotals = [
  day: number,
  id: string,
  name: string,
  tier: string | null,
  cpuUs: number,
  byteHours: number,
  bytesOut: number,
  transactions: number,
];

export interface LedgerPage {
  /** A JSON array. */
  readonly rows: string;
  /** Where the next page starts. Absent if this one is empty. */
  readonly next?: string;
}

/** Keys start with their kind. Totals and names repeat what rows hold, in the form that readers want. */
type Kind = 'row' | 'totals' | 'name' | 'feed' | 'peer';

function keyOf(kind: Kind, ...parts: (string | number)[]): string {
  return [kind, ...parts.map((part) => (typeof part === 'number' ? part.toString(36).padStart(11, '0') : part))].join(
    ' ',
  );
}

function rangeOf(prefix: string, after = `${prefix} `): { gt: string; lt: string } {
  return { gt: after, lt: `${prefix}!` };
}

function numberIn(key: string | undefined): number | undefined {
  return key === undefined ? undefined : Number.parseInt(key.split(' ')[1], 36);
}

export function dayOf(unixMs: number): number {
  return Math.floor(unixMs / DAY_MS);
}

export function combined(a: Figures, b: Figures, combine = (x: number, y: number): number => x + y): Figures {
  return [combine(a[0], b[0]), combine(a[1], b[1]), combine(a[2], b[2])];
}

function merged(old: LedgerRow | undefined, row: LedgerRow, combine?: typeof Math.max): LedgerRow {
  if (!old) return row;
  const shares = { ...old.shares };
  for (const [process, share] of Object.entries(row.shares))
    shares[process] = combined(shares[process] ?? NO_FIGURES, share, combine);
  const length = Math.max(old.sizes.length, row.sizes.length);
  const sizes = Array.from({ length }, (_, hour) => Math.max(old.sizes[hour] ?? 0, row.sizes[hour] ?? 0));
  const isLater = row.label[0] === old.label[0] ? `${row.label}` > `${old.label}` : row.label[0] > old.label[0];
  return { day: row.day, id: row.id, label: isLater ? row.label : old.label, shares, sizes };
}

function totalsOf({ day, id, label: [, name, tier], shares, sizes }: LedgerRow): DayTotals {
  const [cpuUs, bytesOut, transactions] = Object.values(shares).reduce((sum, each) => combined(sum, each), NO_FIGURES);
  return [day, id, name, tier || null, cpuUs, sizes.reduce((sum, bytes) => sum + bytes, 0), bytesOut, transactions];
}

export class UsageLedger {
  private readonly level: Level<string, string>;
  private readonly process = randomBytes(6).toString('base64url');
  private readonly inTurn = pLimit(1);
  /** What is to be added to each row. */
  private readonly unwritten = new Map<string, LedgerRow>();
  /** Whole rows, whose write may have failed. Writing them again does no harm. */
  private unconfirmed: LedgerRow[] = [];
  private lastPlace = 0;
  private mustReopen = true;

  constructor(dataDirectory: string) {
    this.level = new Level(join(dataDirectory, 'ledger'), { writeBufferSize: 1024 * 1024, cacheSize: 1024 * 1024 });
  }

  /** What cannot be written now is kept, and written with the next entries. */
  add(entries: readonly LedgerEntry[]): Promise<void> {
    for (const { unixMs, id, name, tier, figures, storedBytes } of entries) {
      const day = dayOf(unixMs);
      const sizes = [...new Array(Math.floor((unixMs % DAY_MS) / HOUR_MS)).fill(0), storedBytes];
      const row: LedgerRow = { day, id, label: [unixMs, name, tier], shares: { [this.process]: figures }, sizes };
      this.keep(row);
    }
    return this.use(() => this.writeKept());
  }

  /** The rows that have changed since that place in the feed. */
  changes(after: string | undefined): Promise<LedgerPage> {
    return this.use(async () => {
      const feed = await this.level.iterator({ ...rangeOf('feed', after), limit: ROWS_PER_WRITE }).all();
      const rows = await this.level.getMany(feed.map(([, key]) => key));
      return { rows: `[${rows.join()}]`, next: feed.at(-1)?.[0] };
    });
  }

  /** Merges another node's changes, until it has no more. */
  async follow(nodeId: string, changesAfter: (place: string | undefined) => Promise<LedgerPage>): Promise<void> {
    const key = keyOf('peer', nodeId);
    for (;;) {
      const { rows, next } = await changesAfter(await this.use(() => this.level.get(key)));
      if (next === undefined) return;
      await this.use(() => this.write(JSON.parse(rows)).then(() => this.level.put(key, next)));
    }
  }

  /** From the first that has a row to the last. */
  days(): Promise<number[]> {
    return this.use(async () => {
      const edge = async (reverse: boolean): Promise<number | undefined> =>
        numberIn((await this.level.keys({ ...rangeOf('totals'), reverse, limit: 1 }).all())[0]);
      const [first = 0, last = -1] = [await edge(false), await edge(true)];
      return Array.from({ length: last - first + 1 }, (_, at) => first + at);
    });
  }

  /** Each `[id, name]` that a row has had. */
  names(after: string | undefined): Promise<LedgerPage> {
    return this.page('name', after);
  }

  totalsOn(day: number, after: string | undefined): Promise<LedgerPage> {
    return this.page(keyOf('totals', day), after);
  }

  /** A JSON array of those that exist. */
  async totalsAt(rows: readonly (readonly [day: number, id: string])[]): Promise<string> {
    const found = await this.use(() => this.level.getMany(rows.map((row) => keyOf('totals', ...row))));
    return `[${found.filter((text) => text !== undefined).join()}]`;
  }

  close(): Promise<void> {
    return this.inTurn(() => this.level.close());
  }

  private keep(addition: LedgerRow): void {
    const key = keyOf('row', addition.day, addition.id);
    this.unwritten.set(key, merged(this.unwritten.get(key), addition));
  }

  private async writeKept(): Promise<void> {
    await this.write(this.unconfirmed);
    const allKeys = [...this.unwritten.keys()];
    for (let at = 0; at < allKeys.length; at += ROWS_PER_WRITE) {
      const keys = allKeys.slice(at, at + ROWS_PER_WRITE);
      const stored = await this.read(keys);
      this.unconfirmed = keys.map((key, index) => merged(stored[index], this.unwritten.get(key) as LedgerRow));
      for (const key of keys) this.unwritten.delete(key);
      await this.write(this.unconfirmed);
    }
    this.unconfirmed = [];
  }

  private async read(keys: string[]): Promise<((LedgerRow & { place: number }) | undefined)[]> {
    return (await this.level.getMany(keys)).map((text) => (text === undefined ? undefined : JSON.parse(text)));
  }

  private async write(rows: readonly LedgerRow[]): Promise<void> {
    const keys = rows.map(({ day, id }) => keyOf('row', day, id));
    const stored = await this.read(keys);
    const batch = this.level.batch();
    for (const [index, key] of keys.entries()) {
      const old = stored[index];
      const row = merged(old, rows[index], Math.max);
      if (old && isDeepStrictEqual({ ...row, place: old.place }, old)) continue;
      // By the clock, so that a folder which is put back from an old copy gives no place that others have passed.
      this.lastPlace = Math.max(this.lastPlace + 1, Date.now() * 1000);
      if (old) batch.del(keyOf('feed', old.place));
      batch.put(keyOf('feed', this.lastPlace), key);
      batch.put(key, JSON.stringify({ ...row, place: this.lastPlace }));
      batch.put(keyOf('totals', row.day, row.id), JSON.stringify(totalsOf(row)));
      const [, name] = row.label;
      if (name !== old?.label[1]) batch.put(keyOf('name', row.id, name), JSON.stringify([row.id, name]));
    }
    await batch.write({ sync: true });
  }

  private page(prefix: string, after: string | undefined): Promise<LedgerPage> {
    return this.use(async () => {
      const iterator = this.level.iterator({ ...rangeOf(prefix, after), highWaterMarkBytes: PAGE_BYTES } as object);
      const entries = await iterator.nextv(ROWS_PER_PAGE).finally(() => iterator.close());
      return { rows: `[${entries.map(([, value]) => value).join()}]`, next: entries.at(-1)?.[0] };
    });
  }

  /** After a failed write, level takes no other until it has been reopened. */
  private use<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.inTurn(async () => {
      try {
        if (this.mustReopen) await this.reopen();
        return await work();
      } catch (error) {
        this.mustReopen = true;
        throw error;
      }
    });
  }

  private async reopen(): Promise<void> {
    await this.level.close();
    await this.level.open();
    const [last] = await this.level.keys({ ...rangeOf('feed'), reverse: true, limit: 1 }).all();
    this.lastPlace = Math.max(this.lastPlace, numberIn(last) ?? 0);
    this.mustReopen = false;
  }
}
