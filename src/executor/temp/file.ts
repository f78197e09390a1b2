import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { Span } from '../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { IoTotals } from '../../governor/io.ts';
import type { TempSpace } from './space.ts';

export interface Extent {
  readonly position: number;
  readonly length: number;
}

/** A temporary file. It loses its name as soon as it is open, so not even a crash leaves its contents behind. */
export class TempFile {
  /** Opened by the first transfer, and so within the database's share of libuv's pool. */
  private handle: Promise<FileHandle> | undefined = undefined;
  private sizeBytes = 0;
  private closed: Promise<void> | undefined = undefined;
  private revokedWith: SqlError | undefined = undefined;

  constructor(
    private readonly space: TempSpace,
    private readonly directory: string,
  ) {}

  *append({ bytes, start, end }: Span): Task<Extent> {
    const extent = { position: this.sizeBytes, length: end - start };
    const sizeBytes = extent.position + extent.length;
    if (this.revokedWith) throw this.revokedWith;
    if (sizeBytes > LIMITS.spillBytes)
      throw overLimit('the size in bytes of a temporary file', sizeBytes, LIMITS.spillBytes);
    this.space.reserve(extent.length);
    this.sizeBytes = sizeBytes;
    const { pool } = this.space;
    pool.unwrittenBytes += extent.length;
    try {
      yield* this.use('bytesWritten', extent.length, (file) => file.appendFile(bytes.subarray(start, end)));
    } finally {
      pool.unwrittenBytes -= extent.length;
    }
    return extent;
  }

  *read({ position, length }: Extent): Task<Buffer> {
    if (this.revokedWith) throw this.revokedWith;
    const block = Buffer.allocUnsafe(length);
    const { bytesRead } = yield* this.use('bytesRead', length, (file) => file.read(block, 0, length, position));
    invariant(bytesRead === length, 'a temporary file holds what was written to it');
    return block;
  }

  /** Does not pause, and may be called again. The disk has the room back once any read or write in flight has ended. */
  close(): void {
    if (this.closed) return;
    this.space.release(this, this.sizeBytes);
    this.closed = this.closeHandle();
  }

  /** Closes it under its user, whose next read or write gets the error. */
  async revoke(error: SqlError): Promise<void> {
    this.revokedWith = error;
    // It counts until the room is back, so that other executors wait for that instead of revoking their own files.
    this.closed ??= this.closeHandle().then(() => this.space.release(this, this.sizeBytes));
    await this.closed;
  }

  /** A failure to close loses nothing. */
  private async closeHandle(): Promise<void> {
    await this.handle?.then((file) => this.space.closing(() => file.close())).catch(() => undefined);
  }

  private use<Result>(
    total: keyof IoTotals,
    bytes: number,
    operation: (file: FileHandle) => Promise<Result>,
  ): Task<Result> {
    const failed = (error: NodeJS.ErrnoException): never => {
      throw this.revokedWith ?? fileError(error);
    };
    const start = (): Promise<Result> => {
      if (this.revokedWith) return Promise.reject(this.revokedWith);
      this.handle ??= openNameless(this.directory, 'ax+');
      return this.handle.then(operation).catch(failed);
    };
    return this.space.io.transfer(total, bytes, start, () => bytes);
  }
}

export function fileError({ code }: NodeJS.ErrnoException): SqlError {
  const state = code === 'ENOSPC' || code === 'EDQUOT' ? SqlState.diskFull : SqlState.ioError;
  return new SqlError(state, `could not use a temporary file: ${code}`);
}

export async function openNameless(directory: string, flags: 'ax+' | 'wx+'): Promise<FileHandle> {
  await mkdir(directory, { recursive: true });
  const path = join(directory, randomUUID());
  const file = await open(path, flags, 0o600);
  try {
    await unlink(path);
  } catch (error) {
    await file.close();
    throw error;
  }
  return file;
}
