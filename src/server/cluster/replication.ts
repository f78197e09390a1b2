// Connects the coordinator to this node's catalog, links and executors.
import { readdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Cluster, Service } from '../../cluster/contract.ts';
import type { Message, Timers } from '../../cluster/replication/contract.ts';
import { Coordinator, type LocalCopies } from '../../cluster/replication/coordinator.ts';
import type { Wishes } from '../../cluster/replication/placement.ts';
import { SYSTEM_DATABASE } from '../../executor/catalog.ts';
import { optionsOf } from '../../executor/database.ts';
import { databaseDirectory, removeDatabaseFiles } from '../../executor/node.ts';
import type { PlacedCopy } from '../../executor/replication.ts';
import { systemClock } from '../../governor/clock.ts';
import type { ServiceParts } from '../services.ts';
import { type CopyOrder, type ReplicationServices, reportOn } from '../threads/copies.ts';

type Envelope = [databaseId: string, message: Message];

/** Snapshots have a connection of their own, so that one database's repair delays no other's commits. */
const LOG: Service<Envelope> = { name: 'log' };
const SNAPSHOT: Service<Envelope> = { name: 'snapshot' };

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
  const coordinator: Coordinator = new Coordinator(
    {
      ...{ membership: cluster.membership, placements: cluster.placements, clock, report: reportOn },
      copies: localCopies(parts, () => coordinator),
      wishesOf: (databaseId) => wishesOf(parts, databaseId),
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
  coordinator.start();
  return coordinator;
}

export function replicationServices({ cluster }: ServiceParts): ReplicationServices {
  return {
    sendToCopy: (databaseId, nodeId, message) => {
      void cluster?.links.send(nodeId, message.kind === 'snapshot' ? SNAPSHOT : LOG, [databaseId, message]);
    },
    watchCopy: (databaseId) => cluster?.primaries?.watch(databaseId),
    proposePlacement: async (databaseId, version, next) => {
      await cluster?.placements.swap(databaseId, version, next).catch(() => {});
    },
    placedCopies: (databaseIds) => (cluster ? databaseIds.flatMap((id) => placedCopies(cluster, id)) : []),
  };
}

function wishesOf({ catalog, settings }: ServiceParts, databaseId: string): Wishes | undefined {
  const record = catalog.databaseById(databaseId);
  if (!record || record.name === SYSTEM_DATABASE) return undefined;
  const { replicas, replication, primary_node } = optionsOf(record, settings());
  return { databaseId, replicas, replication, primary_node };
}

function localCopies({ catalog, executors, node }: ServiceParts, coordinator: () => Coordinator): LocalCopies {
  const order = async (id: string, what: CopyOrder): Promise<void> => {
    while (executors.moveOf({ id })) await executors.moveOf({ id });
    const [record, situation] = [catalog.databaseById(id), coordinator().situationOf(id)];
    if (!record || !situation) return;
    // A stopping node opens no more databases, but the commits of those that are open wait for this news.
    await (executors.ownerOf(record) ?? executors.ownerFor(record)).call('orderCopy', record, situation, what);
  };
  return {
    // It fails only if the executor has gone, and the next one asks for itself.
    observe: (id) => void order(id, { kind: 'observe' }).catch(() => {}),
    mend: (id) => order(id, { kind: 'mend' }),
    yieldTo: (id, successor) => order(id, { kind: 'yield', successor }),
    receive: (id, from, message) => executors.ownerOf({ id })?.tell('deliverToCopy', id, from, message),
    discard: async (id) => {
      await executors.close({ id }, true);
      await removeDatabaseFiles(node.dataDirectory, id);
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
