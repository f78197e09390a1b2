// What executors ask of the main thread: changes to the catalog, and questions for each other.
// 1. A change has reached the executors that it concerns by the time it is acknowledged.
// 2. A drop is stored before any file is removed, and a tombstone stays until all are gone.
import { rm } from 'node:fs/promises';
import { mayUse } from '../cluster/access.ts';
import type { ClusterCatalog } from '../cluster/catalog.ts';
import { type Catalog, type DatabaseRecord, SYSTEM_DATABASE } from '../executor/catalog.ts';
import { databaseDirectory } from '../executor/node.ts';
import type { OptionChanges, StoredOptions } from '../governor/options.ts';
import { AccessDesk } from './access.ts';
import { log } from './log.ts';
import type { Router } from './router.ts';
import type { Executors } from './threads/executors.ts';
import type { NodeServices } from './threads/protocol.ts';

export interface ServiceParts {
  readonly catalog: ClusterCatalog;
  readonly executors: Executors;
  readonly router: Router;
  readonly dataDirectory: string;
  /** What ALTER SYSTEM has set, over what the node's flags have. */
  settings(): StoredOptions;
}

export function createServices(parts: ServiceParts): NodeServices {
  const { catalog, executors, router } = parts;
  const access = new AccessDesk(catalog, router);
  return {
    database: async (name) => catalog.database(name),
    databases: async (userName) => usableBy(catalog, userName),
    createDatabase: (...args) => catalog.createDatabase(...args),
    alterDatabase: (name, changes) => alterDatabase(parts, name, changes),
    dropDatabase: (name, force) => dropDatabase(parts, name, force),
    alterSystem: (changes) => alterSystem(parts, changes),
    promisedRate: async () => promisedRate(parts),
    changeAccess: (actor, change) => access.changeAccess(actor, change),
    users: (readerName) => access.users(readerName),
    describe: (databaseId) => access.describe(databaseId),
    ask: (request) => Promise.all(executors.all().map((executor) => executor.call('answer', request))),
  };
}

/** Finishes the drops that a crash cut short. */
export async function sweepDropped(parts: ServiceParts): Promise<void> {
  for (const id of parts.catalog.tombstones()) await removeFiles(parts, id);
}

function usableBy(catalog: ClusterCatalog, userName: string | undefined): DatabaseRecord[] {
  if (userName === undefined) return catalog.databases();
  const user = catalog.user(userName);
  return user ? catalog.databases().filter((record) => mayUse(user, record)) : [];
}

function promisedRate({ catalog, settings }: ServiceParts): number {
  const { cpu_rate: byDefault = 0 } = settings();
  const tenants = catalog.databases().filter(({ name }) => name !== SYSTEM_DATABASE);
  return tenants.reduce((sum, { options }) => sum + (options.cpu_rate ?? byDefault), 0);
}

async function alterDatabase(
  { catalog, router }: ServiceParts,
  name: string,
  changes: OptionChanges,
): ReturnType<Catalog['alterDatabase']> {
  const database = await catalog.alterDatabase(name, changes);
  if (!database) return 'missing';
  await router.publish(database);
  log.info({ database: name, changes }, 'database altered');
  return 'done';
}

async function alterSystem({ catalog, executors, settings }: ServiceParts, changes: OptionChanges): Promise<void> {
  await catalog.alterSystem(changes);
  await Promise.all(executors.all().map((executor) => executor.call('configure', settings())));
  log.info({ changes }, 'system altered');
}

async function dropDatabase(parts: ServiceParts, name: string, force: boolean): ReturnType<Catalog['dropDatabase']> {
  const database = parts.catalog.database(name);
  if (!database) return 'missing';
  if (!(await parts.router.drop(database, force))) return 'in use';
  log.info({ database: name }, 'database dropped');
  await removeFiles(parts, database.id);
  return 'done';
}

async function removeFiles({ catalog, dataDirectory }: ServiceParts, databaseId: string): Promise<void> {
  try {
    await rm(databaseDirectory(dataDirectory, databaseId), { recursive: true, force: true });
    await catalog.clearTombstone(databaseId);
  } catch (error) {
    log.error({ err: error, databaseId }, 'the files of a dropped database stay until the next start');
  }
}
