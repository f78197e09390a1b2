// A new file or folder outlasts a power failure only once the folder that names it has been synced.

import { access, constants, open } from 'node:fs/promises';
import { dirname } from 'node:path';

/** For `catch`: any other failure says nothing about whether the file is there. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** Syncs a folder and those above it, up to `top` or to the first in which this process cannot have made anything. */
export async function syncFolders(path: string, top = '/'): Promise<void> {
  try {
    await access(path, constants.R_OK | constants.W_OK);
  } catch (error) {
    if (['EACCES', 'EPERM', 'EROFS'].includes((error as NodeJS.ErrnoException).code ?? '')) return;
    throw error;
  }
  await syncFolder(path);
  if (path !== top && path !== dirname(path)) await syncFolders(dirname(path), top);
}
