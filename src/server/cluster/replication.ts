// Connects the coordinator to this node's catalog, links and executors.

import { readdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { Cluster, Service } from '../../cluster/contract.ts';
import { PING } from '../../cluster/links/links.ts';
import type { Message, Timers } from '../../cluster/replication/contract.ts';
import { Coordinator, type LocalCopies } from '../../cluster/replication/coordinator.ts';
import type { PlacementGoal } from '../../cluster/replication/placement.ts';
import { systemClock } from '../../governor/clock.ts';
import { givenOptions } from '../../governor/options.ts';
import { optionsOf } from '../../tenant/database.ts';
import { databaseDirectory, removeDatabaseFiles } from '../../tenant/node.ts';
import type { PlacedCopy } from '../../tenant/replication.ts';
import type { ServiceParts } from '../services/parts.ts';
import { type CopyAnswer, type CopyOrder, type ReplicationServices, reportOn } from '../threads/copies.ts';
import { promote, servePromotions } from './promote.ts';

type Orders = (databaseId: string, what: CopyOrder) => Promise<CopyAnswer>;
type Envelope = [databaseId: string, message: Message];

/** Snapshots have a connection of their own, so that one database's repair delays no other's commits. */
const LOG: Service<Envelope> = { name: 'log' };
const SNAPSHOT: Service<Envelope> = { name: 'snapshot' };

const PING_MS = 500;

/** Its timers do not keep a stopped node's process alive. */
const clock: Timers = {
  nowMs: systemClock.nowMs,
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs).unref();
    return () => clearTimeout(timer);
  },
};

export async function startCoordinator(cluster: Cluster, parts: ServiceParts): Promise<Coordinator> {
  const { catalog, node } = parts;
  const stored = await readdir(dirname(databaseDirectory(node.dataDirectory, 'any'))).catch(() => []);
  const order = ordersOf(parts, () => coordinator);
  const coordinator: Coordinator = new Coordinator(
    {
      ...{ membership: cluster.membership, placements: cluster.placements, clock, report: reportOn },
      copies: localCopies(parts, order),
      goalOf: (databaseId) => goalOf(parts, databaseId),
      reaches: (nodeId) =>
        cluster.links.call(nodeId, PING, null, PING_MS).then(
          () => true,
          () => false,
        ),
      databaseIds: () => catalog.databases().map(({ id }) => id),
    },
    stored,
  );
  for (const service of [LOG, SNAPSHOT]) {
    // A message that is lost is sent again.
    cluster.links.serve(service, ([databaseId, message], from) =>
      coordinator.receive(databaseId, from, message).catch(() => {}),
    );
  }
  catalog.onChange(({ added, replaced }) => {
    for (const entry of [...added, ...replaced]) {
      if (entry.kind === 'database') coordinator.review(entry.database.id);
      if (entry.kind === 'settings') coordinator.reviewAll();
    }
  });
  servePromotions(cluster, parts, coordinator, order);
  coordinator.start();
  return coordinator;
}

export function replicationServices(parts: ServiceParts): ReplicationServices {
  const { cluster } = parts;
  return {
    sendToCopy: (databaseId, nodeId, message) => {
      void cluster?.links.send(nodeId, message.kind === 'snapshot' ? SNAPSHOT : LOG, [databaseId, message]);
    },
    watchCopy: (databaseId) => cluster?.primaries?.watch(databaseId),
    proposePlacement: async (databaseId, version, next) => {
      await cluster?.placements.swap(databaseId, version, next).catch(() => {});
    },
    placedCopies: (databaseIds) => (cluster ? databaseIds.flatMap((id) => placedCopies(cluster, id)) : []),
    widthsOf: (databaseIds) => databaseIds.map((id) => cluster?.primaries?.widthOf(id) ?? 1),
    promote: (...args) => promote(parts, ...args),
  };
}

function goalOf({ catalog, settings }: ServiceParts, databaseId: string): PlacementGoal | undefined {
  const record = catalog.databaseById(databaseId);
  if (!record || record.name === SYSTEM_DATABASE) return undefined;
  const { replicas, replication, primary_node, min_copies } = optionsOf(record, settings());
  // Setting `replicas` is how a database gets a copy on an rdonly node. The default is for safety alone.
  const isDefault = givenOptions(record.options, settings()).replicas === undefined;
  const standbys = isDefault ? replicas : Math.min(replicas, Math.max(1, min_copies - 1));
  return { databaseId, replicas, replication, primary_node, standbys };
}

function ordersOf({ catalog, executors }: ServiceParts, coordinator: () => Coordinator): Orders {
  return async (id, what) => {
    while (executors.moveOf({ id })) await executors.moveOf({ id });
    const [record, situation] = [catalog.databaseById(id), coordinator().situationOf(id)];
    if (!record || !situation) return undefined;
    // A stopping node opens no more databases, but the commits of those that are open wait for this news.
    return (executors.ownerOf(record) ?? executors.ownerFor(record)).call('orderCopy', record, situation, what);
  };
}

function localCopies({ executors, node }: ServiceParts, order: Orders): LocalCopies {
  return {
    // It fails only if the executor has gone, and the next one asks for itself.
    observe: (id) => void order(id, { kind: 'observe' }).catch(() => {}),
    mend: async (id) => void (await order(id, { kind: 'mend' })),
    yieldTo: async (id, successor) => void (await order(id, { kind: 'yield', successor })),
    receive: (id, from, message) => executors.ownerOf({ id })?.tell('deliverToCopy', id, from, message),
    discard: async (id) => {
      const answer = await order(id, { kind: 'retire' }).finally(() => executors.close({ id }, true));
      if (answer === 'retired') await removeDatabaseFiles(node.dataDirectory, id);
    },
  };
}

function placedCopies({ placements, membership }: Cluster, databaseId: string): PlacedCopy[] {
  const { primary, epoch = 0, copies = [], inSync = [], rdonly = [] } = placements.get(databaseId) ?? {};
  return copies.map((nodeId) => ({
    ...{ databaseId, nodeId, epoch },
    role: nodeId === primary ? 'primary' : rdonly.includes(nodeId) ? 'rdonly' : 'replica',
    cell: membership.member(nodeId)?.cell ?? null,
    isInSync: inSync.includes(nodeId) && membership.member(nodeId) !== undefined,
  }));
}
