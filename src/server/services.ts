// What executors ask of the main thread: changes to the catalog, and questions for each other.

import { SqlError, SqlState } from '../base/errors.ts';
import type { Authorize, ClusterCatalog, UserRecord } from '../catalog/contract.ts';
import type { Catalog, DatabaseRecord, DropMode } from '../catalog/databases.ts';
import type { OptionChanges, StoredOptions } from '../governor/options.ts';
import type { NodeShare } from '../tenant/node.ts';
import type { Gathering, Inquiry, NodeSummary } from '../tenant/peers.ts';
import { AccessDesk } from './access.ts';
import type { ClusterNode } from './cluster/join.ts';
import { clearTombstones } from './effects.ts';
import { answerHere, knowsRights, usableBy } from './inquiries.ts';
import { log } from './log.ts';
import { OvercommitWatch } from './overcommit.ts';
import type { Router } from './router.ts';
import type { Executors } from './threads/executors.ts';
import type { NodeServices } from './threads/protocol.ts';

export interface ServiceParts {
  readonly catalog: ClusterCatalog;
  /** Absent on a lone node. */
  readonly cluster: ClusterNode | undefined;
  readonly executors: Executors;
  readonly router: Router;
  readonly node: NodeShare;
  /** What ALTER SYSTEM has set, over what the node's flags have. */
  settings(): StoredOptions;
}

export function createServices(parts: ServiceParts): NodeServices {
  const { catalog, cluster, router } = parts;
  const access = new AccessDesk(catalog, router, () => knowsRights(parts));
  const authorizing =
    (sessionId: number): Authorize =>
    () =>
      router.administratorOf(sessionId);
  const localDatabases = (): DatabaseRecord[] =>
    catalog.databases().filter(({ id }) => cluster?.neighbours.hasCopy(id) ?? true);
  const overcommit = new OvercommitWatch(parts.node, localDatabases, parts.settings);
  return {
    database: async (name) => catalog.database(name),
    databases: async (sessionId) => usableBy(catalog, router.userOf(sessionId)),
    createDatabase: (sessionId, ...args) => catalog.createDatabase(...args, authorizing(sessionId)),
    alterDatabase: (sessionId, name, changes) => alterDatabase(parts, name, changes, authorizing(sessionId)),
    dropDatabase: (sessionId, name, mode) =>
      dropDatabase(parts, name, mode, sessionId).finally(() => overcommit.review()),
    alterSystem: (sessionId, changes) => alterSystem(parts, changes, authorizing(sessionId)),
    dropNode: (sessionId, nodeId) => dropNode(parts, nodeId, authorizing(sessionId)),
    newOvercommitment: async () => overcommit.report(),
    changeAccess: (sessionId, change) => access.changeAccess(sessionId, change),
    users: (sessionId) => access.users(sessionId),
    describe: (sessionId, databaseId) => access.describe(sessionId, databaseId),
    callPart: async (site, databaseId, call, sessionId) =>
      site.kind === 'executor'
        ? parts.executors.all()[site.index].call('answerPart', databaseId, call)
        : (cluster as ClusterNode).neighbours.callPart(
            site.nodeId,
            databaseId,
            call,
            sessionId === undefined ? undefined : router.userOf(sessionId),
          ),
    ask: async (inquiry) => cluster?.neighbours.ask(parts, inquiry) ?? askAlone(parts, inquiry),
    nodes: async () => cluster?.neighbours.nodes() ?? [describeAlone(parts.node)],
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
  const elsewhere = await parts.cluster?.neighbours.dropOnPrimary(database, mode, authorize());
  if (!(elsewhere ?? (await parts.router.drop(database, mode, authorize)))) return 'in use';
  log.info({ database: name }, 'database dropped');
  await clearTombstones(parts, [database.id]);
  return 'done';
}

async function dropNode(parts: ServiceParts, nodeId: string, authorize: Authorize): Promise<void> {
  const { cluster, catalog } = parts;
  if (!cluster) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not part of a cluster');
  await cluster.catalog.dropNode(nodeId, authorize);
  log.info({ nodeId }, 'node dropped');
  // They were kept for as long as it might come back.
  await clearTombstones(parts, catalog.tombstones());
}
