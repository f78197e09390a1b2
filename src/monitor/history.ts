// A node's usage by database and minute, in one file of JSON lines for each day.
// 1. Executors only append, each write whole lines, so they need no lock.
// 2. A minute may have several lines, as after a restart. Readers add them up.
// 3. A crash loses the minute in progress, and may tear a line, which readers pass over.

import { createReadStream } from 'node:fs';
import { appendFile, mkdir, open, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../base/limits.ts';
import { DAY_MS } from './ledger.ts';

export const MINUTE_MS = 60_000;
const CHUNK_BYTES = 16 * 1024;
/** Executors write at different moments, so a line can follow one of a later minute. */
const DISORDER_MS = 5 * MINUTE_MS;
const PROBE_BYTES = 512;

/** The history's files hold the fields in this order, so it must not change. */
export type UsageLine = [
  minuteUnixMs: number,
  databaseId: string,
  cpuUs: number,
  throttledMs: number,
  transactions: number,
  memoryPages: number,
  diskPages: number,
];

/** Where a reading goes on. */
export interface HistoryPosition {
  readonly file: string;
  readonly offset: number;
}

/** A reading gives at least these lines. Both times are those of minutes, and are included. */
export interface HistoryFilter {
  readonly fromMs?: number;
  readonly toMs?: number;
  readonly databaseIds?: readonly string[];
}

export class UsageHistory {
  private readonly directory: string;

  constructor(dataDirectory: string) {
    this.directory = join(dataDirectory, 'usage');
  }

  /** Also removes the days that have expired. */
  async append(lines: readonly UsageLine[], unixMs: number): Promise<void> {
    await mkdir(this.directory, { recursive: true });
    // The leading line end closes a line that a crash tore.
    await appendFile(join(this.directory, fileOf(unixMs)), lines.map((line) => `\n${JSON.stringify(line)}`).join(''));
    const oldest = fileOf(unixMs - LIMITS.usageHistoryDays * DAY_MS);
    const expired = (await readdir(this.directory)).filter((file) => file < oldest);
    for (const file of expired) await rm(join(this.directory, file), { force: true });
  }

  /** In small batches, oldest first. */
  async *read(
    from: HistoryPosition = { file: '', offset: 0 },
    { fromMs, toMs, databaseIds }: HistoryFilter = {},
  ): AsyncGenerator<{ lines: UsageLine[]; passed: number; next: HistoryPosition }> {
    await mkdir(this.directory, { recursive: true });
    const ids = databaseIds && new Set(databaseIds);
    const wanted = (texts: string[]): string[] => (ids ? texts.filter((text) => ids.has(idIn(text))) : texts);
    const [first, last] = [fromMs === undefined ? '' : fileOf(fromMs), toMs === undefined ? '~' : fileOf(toMs)];
    const files = (await readdir(this.directory)).filter((name) => name >= from.file && name >= first && name <= last);
    for (const file of files.sort()) {
      const path = join(this.directory, file);
      let rest = '';
      let offset = file === from.file ? from.offset : 0;
      if (file === first && offset === 0) offset = await offsetBefore(path, (fromMs as number) - DISORDER_MS);
      // The lines are ASCII, and in this encoding even a damaged one has a character for each byte.
      const options = { encoding: 'latin1', highWaterMark: CHUNK_BYTES, start: offset } as const;
      for await (const chunk of createReadStream(path, options)) {
        const texts = (rest + chunk).split('\n');
        rest = texts.pop() ?? '';
        offset += chunk.length;
        yield { lines: decode(wanted(texts)), passed: texts.length, next: { file, offset: offset - rest.length } };
        if (file === last && minuteIn(texts.at(-1)) > (toMs as number) + DISORDER_MS) return;
      }
      yield { lines: decode(wanted([rest])), passed: 1, next: { file, offset } };
    }
  }
}

function fileOf(unixMs: number): string {
  return `${new Date(unixMs).toISOString().slice(0, 10)}.ndjson`;
}

function idIn(text: string): string {
  const start = text.indexOf('"') + 1;
  return text.slice(start, text.indexOf('"', start));
}

/** NaN if the text holds no start of a line. */
function minuteIn(text = ''): number {
  return Number(/\[(\d+),/.exec(text)?.[1]);
}

/** Where the lines of that minute have not yet begun. It may be inside a line, which is then passed over. */
async function offsetBefore(path: string, unixMs: number): Promise<number> {
  const file = await open(path);
  try {
    let [low, high] = [0, (await file.stat()).size];
    while (high - low > CHUNK_BYTES) {
      const middle = Math.floor((low + high) / 2);
      const { buffer } = await file.read(Buffer.alloc(PROBE_BYTES), 0, PROBE_BYTES, middle);
      if (minuteIn(buffer.toString('latin1')) < unixMs) low = middle;
      else high = middle;
    }
    return low;
  } finally {
    await file.close();
  }
}

function decode(texts: readonly string[]): UsageLine[] {
  return texts.filter((text) => text.startsWith('[') && text.endsWith(']')).map((text) => JSON.parse(text));
}
