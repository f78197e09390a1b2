// What executors ask of the main thread: changes to the catalog, and inquiries to be put to the other executors.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Authorize, UserRecord } from '../../catalog/contract.ts';
import type { Catalog, DatabaseRecord, DropMode } from '../../catalog/databases.ts';
import { keptDropped } from '../../catalog/recovery.ts';
import type { OptionChanges } from '../../governor/options.ts';
import type { Billing } from '../../tenant/billing.ts';
import type { NodeShare } from '../../tenant/node.ts';
import type { Gathering, Inquiry, NodeSummary } from '../../tenant/peers.ts';
import { log } from '../reporting/log.ts';
import type { NodeServices } from '../threads/protocol.ts';
import { AccessChanges } from './access-changes.ts';
import { clearTombstones } from './catalog-changes.ts';
import type { HistoryExpiry } from './history-expiry.ts';
import { answerHere, knowsRights, usableBy } from './inquiries.ts';
import { OvercommitWatch } from './overcommit.ts';
import type { JoinedCluster, ServiceParts } from './parts.ts';
import { recover } from './recovery.ts';

export function createServices(parts: ServiceParts, expiry: HistoryExpiry): Omit<NodeServices, keyof Billing> {
  const { catalog, cluster, router } = parts;
  const access = new AccessChanges(catalog, router, () => knowsRights(parts));
  const authorizing =
    (sessionId: number): Authorize =>
    () =>
      router.administratorOf(sessionId);
  const localDatabases = (): DatabaseRecord[] =>
    catalog.databases().filter(({ id }) => cluster?.otherNodes.hasCopy(id) ?? true);
  const overcommit = new OvercommitWatch(parts.node, localDatabases, parts.settings);
  return {
    database: async (name) => catalog.database(name),
    databases: async (sessionId) => usableBy(catalog, router.userOf(sessionId)),
    createDatabase: (sessionId, ...args) => catalog.createDatabase(...args, authorizing(sessionId)),
    alterDatabase: (sessionId, name, changes) => alterDatabase(parts, name, changes, authorizing(sessionId)),
    dropDatabase: (sessionId, name, mode) =>
      dropDatabase(parts, name, mode, sessionId).finally(() => overcommit.review()),
    recover: (sessionId, request) => recover(parts, request, () => router.administratorOf(sessionId)),
    droppedDatabases: async (sessionId) => {
      const { id, isAdministrator, token } = router.userOf(sessionId);
      if (token) return [];
      return keptDropped(catalog).filter(({ database }) => isAdministrator || database.ownerId === id);
    },
    makeRoom: (bytes, mayPurge) => expiry.makeRoom(bytes, mayPurge),
    alterSystem: (sessionId, changes) => alterSystem(parts, changes, authorizing(sessionId)),
    changeTier: (sessionId, change) => catalog.changeTier(change, authorizing(sessionId)),
    dropNode: (sessionId, nodeId) => dropNode(parts, nodeId, authorizing(sessionId)),
    newOvercommitment: async () => overcommit.report(),
    changeAccess: (sessionId, change) => access.changeAccess(sessionId, change),
    userNamed: (name) => access.userNamed(name),
    grants: (...args) => access.grants(...args),
    tokens: (...args) => access.tokens(...args),
    users: (sessionId) => access.users(sessionId),
    describe: (sessionId, databaseId) => access.describe(sessionId, databaseId),
    callPart: async (site, databaseId, call, sessionId) =>
      site.kind === 'executor'
        ? parts.executors.all()[site.index].call('answerPart', databaseId, call)
        : (cluster as JoinedCluster).otherNodes.callPart(
            site.nodeId,
            databaseId,
            call,
            sessionId === undefined ? undefined : router.userOf(sessionId),
          ),
    ask: async (inquiry) => cluster?.otherNodes.ask(parts, inquiry) ?? askAlone(parts, inquiry),
    nodes: async () => cluster?.otherNodes.nodes() ?? [describeAlone(parts.node)],
  };
}

async function askAlone(parts: ServiceParts, { question, sessionId, nodeIds }: Inquiry): Promise<Gathering> {
  const isWanted = nodeIds?.includes(parts.node.id) ?? true;
  const replies = isWanted ? await answerHere(parts, question, parts.router.userOf(sessionId)) : undefined;
  return { replies: replies ?? [], silentNodeIds: [] };
}

/** A lone node has the cell and role that a cluster gives by default. */
function describeAlone({ id, address, startedAtUnixMs, executors }: NodeShare): NodeSummary {
  return { id, address, cell: 'default', role: 'replica', state: 'serving', startedAtUnixMs, executors };
}

async function alterDatabase(
  { catalog }: ServiceParts,
  name: string,
  changes: OptionChanges,
  authorize: Authorize,
): ReturnType<Catalog['alterDatabase']> {
  const database = await catalog.alterDatabase(name, changes, authorize);
  if (!database) return 'missing';
  log.info({ database: name, changes }, 'database altered');
  return 'done';
}

async function alterSystem({ catalog }: ServiceParts, changes: OptionChanges, authorize: Authorize): Promise<void> {
  await catalog.alterSystem(changes, authorize);
  log.info({ changes }, 'system altered');
}

async function dropDatabase(
  parts: ServiceParts,
  name: string,
  mode: DropMode,
  sessionId: number,
): ReturnType<Catalog['dropDatabase']> {
  const authorize = (): UserRecord => parts.router.administratorOf(sessionId);
  const database = parts.catalog.database(name);
  if (!database) return 'missing';
  const elsewhere = await parts.cluster?.otherNodes.dropOnPrimary(database, mode, authorize());
  if (!(elsewhere ?? (await parts.router.drop(database, mode, authorize)))) return 'in use';
  log.info({ database: name }, 'database dropped');
  if (parts.catalog.tombstones().includes(database.id)) await clearTombstones(parts, [database.id]);
  return 'done';
}

async function dropNode(parts: ServiceParts, nodeId: string, authorize: Authorize): Promise<void> {
  const { cluster, catalog } = parts;
  if (!cluster) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not part of a cluster');
  await cluster.catalog.dropNode(nodeId, authorize);
  log.info({ nodeId }, 'node dropped');
  // Tombstones were kept for as long as the node might come back with the files of dropped databases.
  await clearTombstones(parts, catalog.tombstones());
}
