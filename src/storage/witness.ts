// A file beside level's that names a log chunk known to have been synced. LevelDB takes damage to its newest
// writes for a crash before them, and drops them in silence; recovery then finds that this chunk is missing.
// 1. It may lag but never leads, so it needs no sync, and one that is absent or torn tells nothing.

import { constants, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';

export const WITNESS_FILE = 'WITNESS';

const NUMBER_BYTES = 6;
const LAG_MS = 1000;

function encode(chunk: number): Buffer {
  const bytes = Buffer.alloc(NUMBER_BYTES + 4);
  bytes.writeUIntBE(chunk, 0, NUMBER_BYTES);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, NUMBER_BYTES)), NUMBER_BYTES);
  return bytes;
}

export class Witness {
  private timer: NodeJS.Timeout | undefined = undefined;
  private saved: Promise<void> = Promise.resolve();

  private constructor(
    private readonly path: string,
    public chunk: number | undefined,
  ) {}

  static async read(directory: string): Promise<Witness> {
    const path = join(directory, WITNESS_FILE);
    const bytes = await readFile(path).catch(() => Buffer.alloc(0));
    const chunk = bytes.length > NUMBER_BYTES ? bytes.readUIntBE(0, NUMBER_BYTES) : 0;
    return new Witness(path, bytes.equals(encode(chunk)) ? chunk : undefined);
  }

  note(chunk: number): void {
    this.chunk = chunk;
    this.timer ??= setTimeout(() => void this.save(), LAG_MS).unref();
  }

  save(): Promise<void> {
    if (!this.timer) return this.saved;
    clearTimeout(this.timer);
    this.timer = undefined;
    // In place, which works on a full disk.
    const flag = constants.O_WRONLY | constants.O_CREAT;
    this.saved = this.saved.then(() => writeFile(this.path, encode(this.chunk ?? 0), { flag })).catch(() => undefined);
    return this.saved;
  }
}
