// One database's temporary files. Every one is made here, on the database's own executor.
// 1. `usedBytes` is the sum of their sizes, and each byte is reserved before it is written.

import pLimit from 'p-limit';
import type { SqlError } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { IoAccount } from '../../governor/io.ts';
import { TempFile } from './file.ts';
import type { TempPool } from './pool.ts';

/** Something that holds room, and can be made to give it up. */
export interface TempHolder {
  revoke(error: SqlError): Promise<void>;
}

export class TempSpace {
  usedBytes = 0;
  /** All that it has ever made and written. */
  readonly totals = { files: 0, bytes: 0 };
  /** Closing a large file frees its blocks, which holds a thread of libuv's pool for a while. */
  readonly closing = pLimit(1);
  private readonly files = new Set<TempFile>();
  /** The page files of its sessions, at most one each. */
  readonly holders = new Set<TempHolder>();

  /** `checkQuota` throws if the database may not hold this many bytes. */
  constructor(
    readonly pool: TempPool,
    readonly io: Pick<IoAccount, 'transfer' | 'chargeWrite'>,
    private readonly checkQuota: (bytes: number) => void,
  ) {}

  /** The caller closes it. */
  createFile(): TempFile {
    const count = this.files.size + 1;
    if (count > LIMITS.tempFiles)
      throw overLimit("the number of a database's temporary files", count, LIMITS.tempFiles);
    const file = new TempFile(this, this.pool.directory);
    this.files.add(file);
    this.totals.files++;
    return file;
  }

  reserve(bytes: number): void {
    this.check(bytes);
    this.charge(bytes);
  }

  /** Throws unless the database may hold this much more. */
  check(bytes: number): void {
    this.checkQuota(this.usedBytes + bytes);
    this.pool.checkRoom(this.usedBytes + bytes, bytes);
  }

  charge(bytes: number): void {
    this.usedBytes += bytes;
    this.totals.bytes += bytes;
    this.pool.note(this);
  }

  release(file: TempFile, bytes: number): void {
    this.files.delete(file);
    this.charge(-bytes);
  }

  async revoke(error: SqlError): Promise<void> {
    await Promise.all([...this.files, ...this.holders].map((file) => file.revoke(error)));
  }
}
