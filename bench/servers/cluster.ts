// A throwaway cluster on loopback: etcd, and nodes with their default settings.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type Database } from './database.ts';
import { Etcd, type EtcdOptions } from './etcd.ts';
import type { Server } from './server.ts';
import { startStint } from './stint.ts';

const SPREAD_MS = 30_000;
const POLL_MS = 100;

export interface LocalCluster {
  readonly etcd: Etcd;
  readonly nodes: readonly Server[];
  stop(): Promise<void>;
}

/** Takes the further flags of each node. */
export async function startCluster(
  flagsOfNodes: readonly (readonly string[])[],
  etcdOptions?: EtcdOptions,
): Promise<LocalCluster> {
  // The nodes inherit it.
  process.env.STINT_CLUSTER_SECRET ||= randomUUID();
  const etcd = await Etcd.start(etcdOptions);
  const urls = etcd.members.map(({ url }) => url).join();
  const starts = flagsOfNodes.map((flags) => startStint([], ['--etcd', urls, '--cluster-port', '0', ...flags]));
  const stop = async (): Promise<void> => {
    await Promise.allSettled(starts.map(async (start) => (await start).stop()));
    await etcd.stop();
  };
  try {
    return { etcd, nodes: await Promise.all(starts), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export async function nodeIdOf({ url }: Server): Promise<string> {
  const client = await connect(url);
  const sql = 'SELECT node_id FROM sys.sessions WHERE session_id = pg_backend_pid()';
  return (await client.query(sql).finally(() => client.end())).rows[0].node_id;
}

/** Gives each of the nodes a copy, and makes the first the primary. */
export async function spread(database: Database, [primary, ...replicas]: readonly string[]): Promise<void> {
  const { admin, name } = database;
  await admin.query(`ALTER DATABASE ${name} WITH primary_node = '${primary}' replicas = ${replicas.length}`);
  // A database is placed when it is first used.
  await database.connect();
  const sql = "SELECT 1 FROM sys.replication WHERE database = $1 AND in_sync AND (role = 'primary') = (node_id = $2)";
  const deadlineMs = performance.now() + SPREAD_MS;
  while ((await admin.query(sql, [name, primary])).rows.length <= replicas.length) {
    if (performance.now() > deadlineMs) throw new Error('the replicas did not catch up with an empty database');
    await sleep(POLL_MS);
  }
}
