// Does each isolation level keep its promises, and every acknowledged commit, while nodes and etcd fail?

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Figures, Report } from '../figures/report.ts';
import { checkHistory } from '../history/check.ts';
import { CREATE_LISTS, ListClients } from '../history/clients.ts';
import { inflictFaults } from '../history/faults.ts';
import { Random } from '../history/random.ts';
import { type History, ISOLATIONS, type Isolation, type Transaction } from '../history/transaction.ts';
import { nodeIdOf } from '../servers/cluster.ts';
import { connect } from '../servers/database.ts';
import { Etcd } from '../servers/etcd.ts';
import { Victim } from '../servers/victim.ts';

interface HistorySettings {
  readonly seed: number;
  readonly seconds: number;
  readonly threads: number;
}

const RECOVERY_MS = 60_000;
const RETRY_MS = 250;
const ANOMALIES_SHOWN = 10;

export async function run({ seed, seconds, threads }: HistorySettings): Promise<Report> {
  // The nodes inherit it.
  process.env.STINT_CLUSTER_SECRET ||= randomUUID();
  const etcd = await Etcd.start({ members: 3 });
  const starts = ISOLATIONS.map(() => Victim.start(etcd));
  const loads: ListClients[] = [];
  try {
    const nodes = await Promise.all(starts);
    const doors = await Promise.all(ISOLATIONS.map((isolation, at) => createDatabase(nodes, nodes[at], isolation)));
    loads.push(...ISOLATIONS.map((level, at) => new ListClients(level, doors[at], threads, 3 * seed + at)));
    const faults = await inflictFaults(etcd, nodes, new Random(seed), seconds);
    await Promise.all(loads.map((load) => load.stop()));
    const histories = await Promise.all(loads.map(historyOnceServed));
    const anomalies = histories.flatMap((history) =>
      checkHistory(history).map(({ name, detail }) => `${history.isolation}: ${name}: ${detail}`),
    );
    if (anomalies.length > 0) {
      const shown = anomalies.slice(0, ANOMALIES_SHOWN).join('\n');
      throw new Error(`seed ${seed} gave ${anomalies.length} anomalies:\n${shown}`);
    }
    const rows = histories.map((history, at) => figuresOf(history, loads[at].errors));
    return { rows, summary: { faults: faults.length, kinds: [...new Set(faults)].sort().join(', ') } };
  } finally {
    await Promise.all(loads.map((load) => load.stop()));
    await Promise.allSettled(starts.map(async (start) => (await start).stop()));
    await etcd.stop();
  }
}

/** Each level has a database, at home on a node of its own. Gives its URL on every node. */
async function createDatabase(nodes: readonly Victim[], home: Victim, isolation: Isolation): Promise<(() => string)[]> {
  const name = isolation.replace(' ', '_');
  const doorOf = (node: Victim) => (): string => Object.assign(new URL(node.server.url), { pathname: `/${name}` }).href;
  const creation = `CREATE DATABASE ${name} primary_node = '${await nodeIdOf(home.server)}'`;
  for (const [url, sql] of [
    [home.server.url, creation],
    [doorOf(home)(), CREATE_LISTS],
  ]) {
    const client = await connect(url);
    await client.query(sql).finally(() => client.end());
  }
  return nodes.map(doorOf);
}

async function historyOnceServed(load: ListClients): Promise<History> {
  for (const untilMs = performance.now() + RECOVERY_MS; ; await sleep(RETRY_MS)) {
    try {
      return await load.history();
    } catch (error) {
      if (performance.now() > untilMs) throw new Error(`no commit after the faults: ${(error as Error).message}`);
    }
  }
}

function figuresOf({ isolation, transactions }: History, errors: Readonly<Record<string, number>>): Figures {
  const count = (wanted: Transaction['outcome']): number =>
    transactions.filter(({ outcome }) => outcome === wanted).length;
  return {
    isolation,
    committed: count('committed'),
    aborted: count('aborted'),
    unknown: count('unknown'),
    errors: Object.entries(errors)
      .map(([cause, times]) => `${cause}=${times}`)
      .sort()
      .join(' '),
  };
}
