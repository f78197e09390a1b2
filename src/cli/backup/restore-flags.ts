// What `stint restore` does alike for a file and for an archive.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Description } from '../../catalog/description.ts';
import type { ConnectionFlags } from '../client/connection.ts';
import type { ArchiveFlags } from '../flags/archive.ts';
import type { RestoreRequest } from './restore.ts';

export interface RestoreFlags extends ConnectionFlags, ArchiveFlags {
  readonly as?: string;
  readonly asOf?: number;
  readonly fromNode?: string;
  readonly owner?: string;
  readonly withUsers?: boolean;
  readonly skipCheck?: boolean;
  readonly list?: boolean;
  readonly quiet?: boolean;
}

/** `system` is given only if everything is restored. */
export function requestFor(
  databases: readonly (Description & { readonly bytes: number })[],
  system: Description | undefined,
  { as, owner, withUsers = false }: RestoreFlags,
): RestoreRequest {
  if (as && databases.length !== 1)
    throw new Error('--as needs exactly one database; name it after the file or archive');
  return { databases: databases.map((saved) => ({ saved, name: as ?? saved.name })), system, owner, withUsers };
}

/** Only this user can read the folder. */
export async function withScratch<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'stint-restore-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
