// What executors ask of the main thread: changes to the catalog, and questions for each other.

import { SqlError, SqlState } from '../base/errors.ts';
import type { ClusterCatalog } from '../cluster/catalog.ts';
import type { Catalog, DatabaseRecord } from '../executor/catalog.ts';
import type { NodeShare } from '../executor/node.ts';
import type { Gathering, Inquiry, NodeSummary } from '../executor/peers.ts';
import type { OptionChanges, StoredOptions } from '../governor/options.ts';
import { AccessDesk } from './access.ts';
import type { ClusterNode } from './cluster/join.ts';
import { clearTombstones } from './effects.ts';
import { answerHere, usableBy } from './inquiries.ts';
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
  const access = new AccessDesk(catalog, router);
  const localDatabases = (): DatabaseRecord[] =>
    catalog.databases().filter(({ id }) => cluster?.neighbours.hasCopy(id) ?? true);
  const overcommit = new OvercommitWatch(parts.node, localDatabases, parts.settings);
  return {
    database: async (name) => catalog.database(name),
    databases: async (userName) => usableBy(catalog, userName),
    createDatabase: (...args) => catalog.createDatabase(...args),
    alterDatabase: (name, changes) => alterDatabase(parts, name, changes),
    dropDatabase: (name, force) => dropDatabase(parts, name, force).finally(() => overcommit.review()),
    alterSystem: (changes) => alterSystem(parts, changes),
    dropNode: (nodeId) => dropNode(parts, nodeId),
    newOvercommitment: async () => overcommit.report(),
    changeAccess: (actor, change) => access.changeAccess(actor, change),
    users: (readerName) => access.users(readerName),
    describe: (databaseId) => access.describe(databaseId),
    callPart: (site, databaseId, call) =>
      site.kind === 'executor'
        ? parts.executors.all()[site.index].call('answerPart', databaseId, call)
        : (cluster as ClusterNode).neighbours.callPart(site.nodeId, databaseId, call),
    ask: async (inquiry) => cluster?.neighbours.ask(parts, inquiry) ?? askAlone(parts, inquiry),
    nodes: async () => cluster?.neighbours.nodes() ?? [describeAlone(parts.node)],
  };
}

async function askAlone(parts: ServiceParts, inquiry: Inquiry): Promise<Gathering> {
  const isWanted = inquiry.nodeIds?.includes(parts.node.id) ?? true;
  return { replies: isWanted ? await answerHere(parts, inquiry) : [], silentNodeIds: [] };
}

/** A lone node has the cell and role that a cluster gives by default. */
function describeAlone({ id, address, startedAtUnixMs, executors }: NodeShare): NodeSummary {
  return { id, address, cell: 'default', role: 'replica', state: 'serving', startedAtUnixMs, executors };
}

async function alterDatabase(
  { catalog }: ServiceParts,
  name: string,
  changes: OptionChanges,
): ReturnType<Catalog['alterDatabase']> {
  const database = await catalog.alterDatabase(name, changes);
  if (!database) return 'missing';
  log.info({ database: name, changes }, 'database altered');
  return 'done';
}

async function alterSystem({ catalog }: ServiceParts, changes: OptionChanges): Promise<void> {
  await catalog.alterSystem(changes);
  log.info({ changes }, 'system altered');
}

async function dropDatabase(parts: ServiceParts, name: string, force: boolean): ReturnType<Catalog['dropDatabase']> {
  const database = parts.catalog.database(name);
  if (!database) return 'missing';
  const elsewhere = await parts.cluster?.neighbours.dropOnPrimary(database.id, force);
  if (!(elsewhere ?? (await parts.router.drop(database, force)))) return 'in use';
  log.info({ database: name }, 'database dropped');
  await clearTombstones(parts, [database.id]);
  return 'done';
}

async function dropNode(parts: ServiceParts, nodeId: string): Promise<void> {
  const { cluster, catalog } = parts;
  if (!cluster) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not part of a cluster');
  await cluster.catalog.dropNode(nodeId);
  log.info({ nodeId }, 'node dropped');
  // They were kept for as long as it might come back.
  await clearTombstones(parts, catalog.tombstones());
}
