import { createWriteStream, existsSync } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { syncFolders } from '../../storage/disk/folders.ts';

/**
 * Writes a private file, whole or not at all. A failure leaves an older file of that name as it was. So do pieces that
 * turn out to lack something, which go beside it. Gives the path written.
 */
export async function save(
  pieces: AsyncIterable<string | Buffer>,
  path: string,
  isComplete = (): boolean => true,
): Promise<string> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`--output ${path} is not a plain file`);
  const partial = `${path}.${process.pid}.partial`;
  try {
    await pipeline(pieces, createWriteStream(partial, { mode: 0o600, flush: true }));
    const target = isComplete() || !existsSync(path) ? path : `${path}.incomplete`;
    await rename(partial, target);
    const folder = dirname(resolve(path));
    await syncFolders(folder, folder);
    return target;
  } finally {
    await rm(partial, { force: true });
  }
}
