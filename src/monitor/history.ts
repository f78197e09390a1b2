// A node's usage by database and minute, in one file of JSON lines for each day.
// 1. Executors only append, each write whole lines, so they need no lock.
// 2. A minute may have several lines, as after a restart. Readers add them up.
// 3. A crash loses the minute in progress, and may tear a line, which readers pass over.

import { createReadStream } from 'node:fs';
import { appendFile, mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../base/limits.ts';

export const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const CHUNK_BYTES = 16 * 1024;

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
  ): AsyncGenerator<{ lines: UsageLine[]; next: HistoryPosition }> {
    await mkdir(this.directory, { recursive: true });
    for (const file of (await readdir(this.directory)).filter((name) => name >= from.file).sort()) {
      let rest = '';
      let offset = file === from.file ? from.offset : 0;
      // The lines are ASCII, and in this encoding even a damaged one has a character for each byte.
      const options = { encoding: 'latin1', highWaterMark: CHUNK_BYTES, start: offset } as const;
      for await (const chunk of createReadStream(join(this.directory, file), options)) {
        const texts = (rest + chunk).split('\n');
        rest = texts.pop() ?? '';
        offset += chunk.length;
        yield { lines: decode(texts), next: { file, offset: offset - rest.length } };
      }
      yield { lines: decode([rest]), next: { file, offset } };
    }
  }
}

function fileOf(unixMs: number): string {
  return `${new Date(unixMs).toISOString().slice(0, 10)}.ndjson`;
}

function decode(texts: readonly string[]): UsageLine[] {
  return texts.filter((text) => text.startsWith('[') && text.endsWith(']')).map((text) => JSON.parse(text));
}
