// The main thread's part in branching, rewinding, undropping and purging.
// 1. A new database's files are whole and synced before the catalog names it.
// 2. Until then a marker names them, by which those that a crash leaves behind are found.

import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import {
  duplicateDatabase,
  findDropped,
  type NewDatabase,
  noSuchOwner,
  type Recovered,
  type Recovery,
} from '../../catalog/recovery.ts';
import { databaseFor } from '../../catalog/rights.ts';
import type { Mark } from '../../storage/contract.ts';
import { syncFolders } from '../../storage/disk/folders.ts';
import { namesIn } from '../../storage/history/files.ts';
import { optionsOf } from '../../tenant/database.ts';
import { databaseDirectory, displacedDirectory, openedMarker, removeDatabaseFiles } from '../../tenant/node.ts';
import { log } from '../reporting/log.ts';
import type { ExecutorThread } from '../threads/thread.ts';
import { clearTombstones } from './catalog-changes.ts';
import type { ServiceParts } from './parts.ts';

const POLL_MS = 5;

/** `authorize` throws unless an administrator asks. `isRelayed`: another node has found this one to be the primary. */
export async function recover(
  parts: ServiceParts,
  request: Recovery,
  authorize: () => UserRecord,
  isRelayed = false,
): Promise<Recovered> {
  const { catalog, cluster, node } = parts;
  const user = authorize();
  if (request.kind === 'undrop') return undrop(parts, request, authorize);
  if (request.kind === 'purge') {
    const ids = findDropped(catalog, request.database).map(({ database }) => database.id);
    await purge(parts, ids, authorize);
    const folders = ids.flatMap((id) =>
      [databaseDirectory, displacedDirectory].map((of) => of(node.dataDirectory, id)),
    );
    if (folders.some((folder) => existsSync(folder))) {
      const message = `database "${request.database}" is purged, but some of its files could not be removed`;
      const hint = "The node's log has the cause. The node tries again when it next starts.";
      throw new SqlError(SqlState.ioError, message, { hint });
    }
    return { name: request.database };
  }
  const source = databaseFor(catalog, user, request.database);
  if (source.name === SYSTEM_DATABASE)
    throw new SqlError(SqlState.wrongObjectType, 'the system database cannot be copied or rewound');
  const primary = (await cluster?.primaries?.primaryOf(source)) ?? node.id;
  if (cluster && primary !== node.id && !isRelayed) return cluster.otherNodes.recoverOn(primary, request, user);
  if (request.kind === 'branch') {
    const build = (id: string): Promise<Mark> =>
      onExecutor(parts, source, (executor, record) => executor.call('branch', record, id, request.atMs));
    const id = await createFromFiles(parts, request, authorize, build);
    return { name: request.name, warning: await awaitReplica(parts, id) };
  }
  const undoMs = await onExecutor(parts, source, (executor, record) => executor.call('rewind', record, request.atMs));
  log.info({ database: source.name, atMs: request.atMs, undoMs }, 'database rewound');
  return { name: source.name, undoMs };
}

export async function onExecutor<Result>(
  { catalog, executors }: ServiceParts,
  { id, name }: DatabaseRecord,
  call: (executor: ExecutorThread, record: DatabaseRecord) => Promise<Result>,
): Promise<Result> {
  while (executors.moveOf({ id })) await executors.moveOf({ id });
  const record = catalog.databaseById(id);
  if (!record) throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  return call(executors.ownerFor(record), record);
}

function pendingFolder(dataDirectory: string): string {
  return join(dataDirectory, 'pending');
}

async function mark(path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, '');
}

/** `build` makes a closed store in the folder of that id, and gives its last commit. This node becomes the primary. */
export async function createFromFiles(
  { catalog, node: { dataDirectory } }: ServiceParts,
  { name, owner, options }: NewDatabase,
  authorize: () => unknown,
  build: (id: string) => Promise<Mark>,
): Promise<string> {
  if (catalog.database(name)) throw duplicateDatabase(name);
  if (!catalog.user(owner)) throw noSuchOwner(owner);
  const id = uuid();
  const marker = join(pendingFolder(dataDirectory), id);
  let mayBeNamed = false;
  try {
    await mark(marker);
    const tail = await build(id);
    const store = join(databaseDirectory(dataDirectory, id), 'store');
    await Promise.all([mark(openedMarker(dataDirectory, id)), syncFolders(store, dataDirectory)]);
    mayBeNamed = true;
    const outcome = await catalog.createDatabase(name, owner, options, authorize, { id, tail });
    mayBeNamed = outcome === 'done';
    if (outcome !== 'done') throw outcome === 'duplicate' ? duplicateDatabase(name) : noSuchOwner(owner);
  } catch (error) {
    // A write to the catalog that failed may have taken effect, so the next start decides.
    if (!mayBeNamed) await removeDatabaseFiles(dataDirectory, id).then(() => rm(marker, { force: true }));
    throw error;
  }
  await rm(marker, { force: true });
  return id;
}

/** At a start: removes the files of databases that were being made, and never reached the catalog. */
export async function sweepPending({ catalog, node: { dataDirectory } }: ServiceParts): Promise<void> {
  const folder = pendingFolder(dataDirectory);
  for (const id of await namesIn(folder)) {
    const isKnown = catalog.databaseById(id) || catalog.dropped().some(({ database }) => database.id === id);
    if (!isKnown) await removeDatabaseFiles(dataDirectory, id);
    await rm(join(folder, id), { force: true });
  }
}

/** A new copy starts on one node. Gives a warning if it is still alone there after a moment. */
async function awaitReplica({ catalog, cluster, settings }: ServiceParts, id: string): Promise<string | undefined> {
  const record = catalog.databaseById(id);
  if (!cluster || !record || cluster.membership.members().length < 2) return undefined;
  if (optionsOf(record, settings()).replicas === 0) return undefined;
  for (const untilMs = performance.now() + LIMITS.branchReplicaMs; performance.now() < untilMs; await sleep(POLL_MS)) {
    if ((cluster.placements.get(id)?.inSync.length ?? 0) > 1) return undefined;
  }
  return `database "${record.name}" is on one node only, until sys.replication shows a replica in sync`;
}

async function undrop(
  { catalog }: ServiceParts,
  request: Recovery & { kind: 'undrop' },
  authorize: () => UserRecord,
): Promise<Recovered> {
  const [dropped] = findDropped(catalog, request.database);
  // An empty change returns once every node has closed the database.
  await catalog.edit(() => ({}));
  const { name, owner, ownerId } = await catalog.undropDatabase(dropped, request.name, authorize);
  log.info({ database: name }, 'database undropped');
  if (ownerId === dropped.database.ownerId) return { name };
  return { name, warning: `role "${dropped.database.owner}" has been dropped, so "${owner}" now owns the database` };
}

export async function purge(parts: ServiceParts, ids: readonly string[], authorize: () => unknown): Promise<void> {
  await parts.catalog.purgeDatabases(ids, authorize);
  log.info({ databaseIds: ids }, 'dropped databases purged');
  await clearTombstones(parts, ids);
}
