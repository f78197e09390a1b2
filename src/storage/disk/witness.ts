// A file beside level's that names a log chunk known to have been synced. A log that has lost its end looks like
// one that a crash cut short; recovery then finds that this chunk is missing.
// 1. It may lag but never leads, so it needs no sync. It is empty, or zeros, until the first chunk reaches it.
// 2. It is made with the store, and an operator deletes it to accept a loss.

import { constants, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import pLimit from 'p-limit';
import { ifMissing } from './folders.ts';

export const WITNESS_FILE = 'WITNESS';

const NUMBER_BYTES = 6;
const LAG_MS = 1000;

/** The files of a level folder are not what was written. */
export class LevelDamage extends Error {
  readonly code = 'LEVEL_CORRUPTION';
}

function encode(chunk: number): Buffer {
  const bytes = Buffer.alloc(NUMBER_BYTES + 4);
  bytes.writeUIntBE(chunk, 0, NUMBER_BYTES);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, NUMBER_BYTES)), NUMBER_BYTES);
  return bytes;
}

export class Witness {
  private timer: NodeJS.Timeout | undefined = undefined;
  private readonly saving = pLimit(1);

  private constructor(
    private readonly path: string,
    public exists: boolean,
    public chunk: number | undefined,
  ) {}

  static async read(directory: string): Promise<Witness> {
    const path = join(directory, WITNESS_FILE);
    const bytes = await readFile(path).catch(ifMissing);
    if (!bytes?.some((byte) => byte !== 0)) return new Witness(path, bytes !== undefined, undefined);
    const chunk = bytes.length > NUMBER_BYTES ? bytes.readUIntBE(0, NUMBER_BYTES) : 0;
    if (!bytes.equals(encode(chunk))) throw new LevelDamage(`its ${WITNESS_FILE} file has a wrong checksum`);
    return new Witness(path, true, chunk);
  }

  async create(): Promise<void> {
    if (!this.exists) await writeFile(this.path, '', { flag: 'a' });
    this.exists = true;
  }

  note(chunk: number): void {
    this.chunk = chunk;
    this.timer ??= setTimeout(() => void this.save(), LAG_MS).unref();
  }

  save(): Promise<void> {
    const isBehind = this.timer !== undefined;
    clearTimeout(this.timer);
    this.timer = undefined;
    // In place, which works on a full disk.
    const flag = constants.O_WRONLY | constants.O_CREAT;
    return this.saving(async () => {
      if (isBehind) await writeFile(this.path, encode(this.chunk ?? 0), { flag }).catch(() => undefined);
    });
  }
}
