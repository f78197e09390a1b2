// How long do writes stop under each fault of a cluster, and is an acknowledged commit ever lost?

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, median, progress, type Report } from '../figures/report.ts';
import { Bank } from '../load/bank.ts';
import { BankClients } from '../load/bank-clients.ts';
import { type LocalCluster, startCluster } from '../servers/cluster.ts';
import { connect } from '../servers/database.ts';
import type { Server } from '../servers/server.ts';
import { Victim } from '../servers/victim.ts';

interface FailoverSettings {
  readonly rounds: number;
  readonly databases: number;
  readonly threads: number;
  readonly only?: 'faults' | 'databases';
}

interface Stage {
  readonly cluster: LocalCluster;
  readonly victim: Victim;
  readonly victimId: string;
  /** On a node that suffers no fault. */
  readonly admin: pg.Client;
}

interface Book {
  readonly name: string;
  readonly bank: Bank;
  readonly homeId: string;
}

const FAULTS: Record<string, (stage: Stage) => unknown> = {
  'kill -9': ({ victim }) => victim.end('SIGKILL'),
  freeze: ({ victim }) => victim.freeze(),
  'cut from etcd': ({ victim }) => victim.cutFrom('etcd'),
  'cut from peers': ({ victim }) => victim.cutFrom('peers'),
  SIGTERM: ({ victim }) => victim.end('SIGTERM'),
  'etcd restart': ({ cluster }) => cluster.etcd.restart(),
};

/** Longer than a lease, and its noticing. */
const FAULT_MS = 4000;
const POLL_MS = 500;
const PATIENCE_MS = 300_000;

export async function run({ rounds, databases, threads, only }: FailoverSettings): Promise<Report> {
  const cluster = await startCluster([[], []]);
  let victim: Victim | undefined;
  try {
    const admin = await connect(cluster.nodes[0].url);
    const otherIds = (await admin.query('SELECT node_id FROM sys.nodes')).rows.map(({ node_id }) => node_id);
    victim = await Victim.start(cluster.etcd);
    const [{ node_id: victimId }] = await ask(
      victim.server,
      'system',
      'SELECT node_id FROM sys.sessions WHERE session_id = pg_backend_pid()',
    );
    const stage = { cluster, victim, victimId, admin };
    if (only === 'databases') return { rows: [await loseMany(stage, databases, threads)] };
    const rows = await measureFaults(stage, otherIds[0], rounds);
    return { rows, summary: only ? undefined : await loseMany(stage, databases, threads) };
  } finally {
    await victim?.stop();
    await cluster.stop();
  }
}

function urlOf({ url }: Server, database: string): string {
  return Object.assign(new URL(url), { pathname: `/${database}` }).href;
}

async function withClient<Result>(
  server: Server,
  database: string,
  use: (client: pg.Client) => Promise<Result>,
): Promise<Result> {
  const client = await connect(urlOf(server, database));
  return use(client).finally(() => client.end());
}

function ask(server: Server, database: string, sql: string): Promise<pg.QueryResultRow[]> {
  return withClient(server, database, async (client) => (await client.query(sql)).rows);
}

/** Waits for that many copies in sync among those that the condition picks. */
async function untilInSync({ admin }: Stage, count: number, condition: string): Promise<void> {
  const sql = `SELECT count(*)::int AS found FROM sys.replication WHERE in_sync AND ${condition}`;
  for (const untilMs = performance.now() + PATIENCE_MS; (await admin.query(sql)).rows[0].found < count; ) {
    if (performance.now() > untilMs) throw new Error(`fewer than ${count} copies came into sync where ${condition}`);
    await sleep(POLL_MS);
  }
}

async function openBook({ admin, cluster }: Stage, name: string, homeId: string): Promise<Book> {
  const bank = new Bank();
  await admin.query(`CREATE DATABASE ${name} replicas = 2 primary_node = '${homeId}'`);
  await withClient(cluster.nodes[0], name, (client) => bank.create(client));
  return { name, bank, homeId };
}

async function measureFaults(stage: Stage, otherId: string, rounds: number): Promise<Figures[]> {
  const books = [await openBook(stage, 'led', stage.victimId), await openBook(stage, 'followed', otherId)];
  const rows: Figures[] = [];
  for (const fault of Object.keys(FAULTS)) rows.push(await measureFault(stage, books, fault, rounds));
  for (const { name } of books) await stage.admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
  return rows;
}

async function measureFault(stage: Stage, books: Book[], fault: string, rounds: number): Promise<Figures> {
  const acknowledged = (): number => books.reduce((sum, { bank }) => sum + bank.acknowledged, 0);
  const before = acknowledged();
  const loads: BankClients[][] = [];
  for (let round = 1; round <= rounds; round++) {
    loads.push(await suffer(stage, books, fault));
    for (const { name, bank } of books) {
      const problems = await withClient(stage.cluster.nodes[0], name, (client) => bank.audit(client));
      if (problems.length > 0) throw new Error(`after ${fault}:\n${problems.join('\n')}`);
    }
    progress(`${fault}: round ${round} of ${rounds}`);
  }
  const longestMs = (book: number): number => Math.max(...loads.map((load) => load[book].longestPauseMs));
  return {
    fault,
    primary_pause_ms: longestMs(0),
    replica_pause_ms: longestMs(1),
    acknowledged_commits: acknowledged() - before,
    commit_unknown: loads.flat().reduce((sum, { errors }) => sum + (errors['08007'] ?? 0), 0),
  };
}

/** The load runs from before the fault until the copies are as they were. */
async function suffer(stage: Stage, books: Book[], fault: string): Promise<BankClients[]> {
  const { cluster, victim } = stage;
  const doorsOf = (name: string): (() => string)[] => [
    ...cluster.nodes.map((node) => () => urlOf(node, name)),
    () => urlOf(victim.server, name),
  ];
  const loads = books.map(({ name, bank }) => new BankClients(bank, doorsOf(name)));
  const served = (): Promise<unknown> => Promise.all(loads.map((load) => load.untilServed()));
  try {
    await Promise.all([served(), sleep(500 + 500 * Math.random())]);
    await Promise.all([FAULTS[fault](stage), sleep(FAULT_MS)]);
    await served().finally(() => victim.recover());
    for (const { name, homeId } of books) {
      await untilInSync(
        stage,
        3,
        `database = '${name}' AND cell IS NOT NULL AND (role = 'primary') = (node_id = '${homeId}')`,
      );
    }
    await served();
  } finally {
    await Promise.all(loads.map((load) => load.stop()));
  }
  return loads;
}

/** Kills the primary of many databases for good, and writes once to each. */
async function loseMany(stage: Stage, databases: number, threads: number): Promise<Figures> {
  const { cluster, victim, victimId } = stage;
  const forEach = async (use: (name: string, door: Server) => Promise<void>): Promise<void> => {
    let next = 0;
    const work = async (_: unknown, thread: number): Promise<void> => {
      while (next < databases) await use(`many_${next++}`, cluster.nodes[thread % cluster.nodes.length]);
    };
    await Promise.all(Array.from({ length: threads }, work));
  };
  progress(`creating ${databases} databases`);
  await forEach(async (name) => {
    await ask(victim.server, 'system', `CREATE DATABASE ${name} primary_node = '${victimId}'`);
    await ask(victim.server, name, `CREATE TABLE t AS SELECT '${name}' AS name, 0 AS uses`);
  });
  await untilInSync(stage, databases, `role = 'primary' AND node_id = '${victimId}'`);

  progress('killing their primary');
  const killedAtMs = performance.now();
  const sinceKillMs = (): number => performance.now() - killedAtMs;
  const uses: { tookMs: number; endedAtMs: number }[] = [];
  await victim.end('SIGKILL');
  await forEach(async (name, door) => {
    const startMs = sinceKillMs();
    const rows = await ask(door, name, 'UPDATE t SET uses = uses + 1 RETURNING name');
    if (rows.length !== 1 || rows[0].name !== name) throw new Error(`database ${name} has lost its row`);
    uses.push({ tookMs: sinceKillMs() - startMs, endedAtMs: sinceKillMs() });
  });
  progress(`all have served after ${sinceKillMs().toFixed(0)} ms; waiting for their new replicas`);
  await untilInSync(stage, 2 * databases, `node_id <> '${victimId}'`);
  return {
    databases,
    first_served_after_ms: uses[0].endedAtMs,
    median_first_use_ms: median(uses.map(({ tookMs }) => tookMs)),
    longest_first_use_ms: Math.max(...uses.map(({ tookMs }) => tookMs)),
    all_served_after_ms: uses[databases - 1].endedAtMs,
    all_replicated_after_ms: sinceKillMs(),
  };
}
