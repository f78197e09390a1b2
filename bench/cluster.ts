// A throwaway cluster on loopback: etcd, and nodes with their default settings.

import { randomUUID } from 'node:crypto';
import { Etcd } from './etcd.ts';
import type { Server } from './server.ts';
import { startStint } from './stint.ts';

export interface LocalCluster {
  readonly etcd: Etcd;
  readonly nodes: readonly Server[];
  stop(): Promise<void>;
}

/** Takes the further flags of each node. */
export async function startCluster(flagsOfNodes: readonly (readonly string[])[]): Promise<LocalCluster> {
  // The nodes inherit it.
  process.env.STINT_CLUSTER_SECRET ||= randomUUID();
  const etcd = await Etcd.start();
  const starts = flagsOfNodes.map((flags) => startStint([], ['--etcd', etcd.url, '--cluster-port', '0', ...flags]));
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
