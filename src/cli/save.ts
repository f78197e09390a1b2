import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

/** Writes a private file, whole or not at all. A failure leaves an older file of that name as it was. */
export async function save(pieces: AsyncIterable<string | Buffer>, path: string): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`--output ${path} is not a plain file`);
  const partial = `${path}.${process.pid}.partial`;
  try {
    await pipeline(pieces, createWriteStream(partial, { mode: 0o600, flush: true }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
