import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { Span } from '../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { awaited, type Task } from '../../base/task.ts';

export interface Extent {
  readonly position: number;
  readonly length: number;
}

/** A temporary file. It loses its name as soon as it is open, so not even a crash leaves its contents behind. */
export class SpillFile {
  private readonly handle: Promise<FileHandle>;
  private sizeBytes = 0;

  constructor(directory: string) {
    this.handle = openNameless(directory);
  }

  *append({ bytes, start, end }: Span): Task<Extent> {
    const extent = { position: this.sizeBytes, length: end - start };
    this.sizeBytes += extent.length;
    if (this.sizeBytes > LIMITS.spillBytes) {
      throw overLimit("the size in bytes of a sort's temporary file", this.sizeBytes, LIMITS.spillBytes);
    }
    yield* this.use((file) => file.appendFile(bytes.subarray(start, end)));
    return extent;
  }

  *read({ position, length }: Extent): Task<Buffer> {
    const block = Buffer.allocUnsafe(length);
    const { bytesRead } = yield* this.use((file) => file.read(block, 0, length, position));
    invariant(bytesRead === length, 'a temporary file holds what was written to it');
    return block;
  }

  /** Does not pause. Node closes the file once any read or write in flight has ended. */
  close(): void {
    // A failure to open was already reported by `use`, and a failure to close loses nothing.
    this.handle.then((file) => file.close()).catch(() => undefined);
  }

  private use<Result>(operation: (file: FileHandle) => Promise<Result>): Task<Result> {
    return awaited(this.handle.then(operation).catch(failed), 'io');
  }
}

async function openNameless(directory: string): Promise<FileHandle> {
  await mkdir(directory, { recursive: true });
  const path = join(directory, randomUUID());
  const file = await open(path, 'ax+', 0o600);
  try {
    await unlink(path);
  } catch (error) {
    await file.close();
    throw error;
  }
  return file;
}

function failed({ code }: NodeJS.ErrnoException): never {
  const state = code === 'ENOSPC' ? SqlState.diskFull : SqlState.ioError;
  throw new SqlError(state, `could not use a temporary file for a sort: ${code}`);
}
