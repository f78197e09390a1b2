// Puts changes of the catalog into force on this node, through whichever node they were made.
// 1. A purge is stored before any file is removed, and a tombstone stays until all are gone.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { CatalogChange, Entry } from '../../catalog/contract.ts';
import { databaseDirectory, displacedDirectory, removeDatabaseFiles } from '../../tenant/node.ts';
import { log } from '../reporting/log.ts';
import type { ServiceParts } from './parts.ts';

export async function enforce(parts: ServiceParts, { added, replaced, removed }: CatalogChange): Promise<void> {
  const effects = [...added, ...replaced].map((entry) => effectOf(parts, entry));
  const mayShutOut = ({ kind }: Entry): boolean => kind === 'login' || kind === 'database';
  if (replaced.some(mayShutOut) || removed.some(mayShutOut)) effects.push(parts.router.enforceAccess());
  // A call fails only if its executor has died, and its successor starts from the catalog as it is.
  await Promise.allSettled(effects);
}

async function effectOf(parts: ServiceParts, entry: Entry): Promise<void> {
  const { router, executors, settings } = parts;
  if (entry.kind === 'database') await router.publish(entry.database);
  if (entry.kind === 'dropped') await closeDatabase(parts, entry.database.id, true);
  if (entry.kind === 'tombstone') await removeDatabase(parts, entry.id);
  if (entry.kind === 'settings') await Promise.all(executors.all().map((each) => each.call('configure', settings())));
}

async function closeDatabase({ cluster, executors }: ServiceParts, id: string, keepsFiles: boolean): Promise<void> {
  await cluster?.primaries?.forget(id, keepsFiles);
  await executors.close({ id }, true);
}

async function removeDatabase(parts: ServiceParts, id: string): Promise<void> {
  const { node } = parts;
  try {
    await closeDatabase(parts, id, false);
    await rm(displacedDirectory(node.dataDirectory, id), { recursive: true, force: true });
    await removeDatabaseFiles(node.dataDirectory, id);
  } catch (error) {
    log.error({ err: error, databaseId: id }, 'the files of a dropped database could not be removed');
  }
}

/** Finishes the drops that a crash cut short, or that were made while this node was away. */
export async function sweepDropped(parts: ServiceParts): Promise<void> {
  for (const id of parts.catalog.tombstones()) await removeDatabase(parts, id);
}

/** A tombstone that stays does no harm, and the next start tries again. */
export async function clearTombstones({ catalog, node }: ServiceParts, ids: readonly string[]): Promise<void> {
  const swept = ids.filter((id) => !existsSync(databaseDirectory(node.dataDirectory, id)));
  if (swept.length === 0) return;
  await catalog.clearTombstones(swept).catch((error) => log.warn({ err: error }, 'a tombstone could not be cleared'));
}
