// What the node processes spend, by the kernel's count, on a capped database whose clients loop as fast as they can.
// Each path has nodes of its own, and all paths run each loop at the same time.

import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Clients } from '../clients/client.ts';
import { HTTP_LOOPS } from '../clients/http-loops.ts';
import { type Loop, startLoop, type Tally } from '../clients/loop.ts';
import { WIRE_LOOPS } from '../clients/wire-loops.ts';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { nodeIdOf, spread, startCluster } from '../servers/cluster.ts';
import { withDatabase } from '../servers/database.ts';
import type { Server } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface ClientsSettings {
  readonly rate: number;
  readonly threads: readonly number[];
  readonly warmup: number;
  readonly seconds: number;
  readonly only?: string;
  readonly paths: string;
}

/** The first node is the primary, and clients connect to the last. */
interface Path {
  readonly name: string;
  readonly nodes: readonly Server[];
  stop(): Promise<void>;
}

const PATHS = ['alone', 'alone-tls', 'relay', 'relay-tls'];
const IDLE: Loop = { name: 'idle', begin: () => () => sleep(1000) };
const MARGIN_CPU = 0.03;

export async function run(settings: ClientsSettings): Promise<Report> {
  const prefixes = settings.only?.split(',') ?? [''];
  const loops = [...WIRE_LOOPS, ...HTTP_LOOPS].filter(({ name }) => prefixes.some((start) => name.startsWith(start)));
  if (loops.length === 0) throw new Error(`no loop's name starts with ${settings.only}`);
  const folder = await mkdtemp(join(tmpdir(), 'stint-bench-'));
  const paths: Path[] = [];
  try {
    for (const name of settings.paths.split(',')) paths.push(await startPath(name, folder));
    const rows: Figures[] = [];
    const runs = [
      ...loops.flatMap((loop) => settings.threads.map((count) => ({ loop, count }))),
      { loop: IDLE, count: 0 },
    ];
    for (const [index, { loop, count }] of runs.entries()) {
      const address = `127.1.${index >> 7}.${1 + (index & 127)}`;
      const found = await Promise.all(paths.map((path) => measure(path, loop, count, address, settings)));
      progress(`${loop.name}, ${count} clients: ${found.map(({ cpu }) => Number(cpu).toFixed(3)).join(', ')} CPUs`);
      rows.push(...found);
    }
    const target = settings.rate / 1e6 + MARGIN_CPU;
    const most_cpu = Math.max(...rows.map(({ cpu }) => Number(cpu)));
    return { rows, summary: { target, most_cpu, over_target: rows.filter(({ cpu }) => Number(cpu) > target).length } };
  } finally {
    await Promise.all(paths.map((path) => path.stop()));
    await rm(folder, { recursive: true });
  }
}

async function startPath(name: string, folder: string): Promise<Path> {
  if (!PATHS.includes(name)) throw new Error(`there is no path "${name}"; choose among ${PATHS.join(', ')}`);
  const flags = name.endsWith('tls') ? await makeCertificate(join(folder, name)) : [];
  if (name.startsWith('relay')) return { name, ...(await startCluster([flags, flags])) };
  const node = await startStint([], flags);
  return { name, nodes: [node], stop: node.stop };
}

/** Gives a node's flags. */
async function makeCertificate(stem: string): Promise<string[]> {
  const [cert, key] = [`${stem}.crt`, `${stem}.key`];
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost'.split(' ');
  await promisify(execFile)('openssl', [...request, '-out', cert, '-keyout', key]);
  return ['--tls-cert', cert, '--tls-key', key];
}

function measure(path: Path, loop: Loop, count: number, address: string, settings: ClientsSettings): Promise<Figures> {
  const { nodes } = path;
  return withDatabase(nodes[0], async (database) => {
    const { admin, name } = database;
    const password = randomBytes(8).toString('hex');
    await admin.query(`CREATE USER ${name} PASSWORD '${password}'`);
    await admin.query(`ALTER DATABASE ${name} OWNER TO ${name}`);
    if (nodes.length > 1) await spread(database, await Promise.all(nodes.map(nodeIdOf)));
    await (await database.connect()).query('SELECT 1');
    await admin.query(`ALTER DATABASE ${name} WITH cpu_rate = ${settings.rate} ${loop.options ?? ''}`);
    const { url, httpUrl } = nodes[nodes.length - 1];
    const ports = { pgPort: Number(new URL(url).port), httpPort: Number(new URL(httpUrl as string).port) };
    const usesTls = path.name.endsWith('tls');
    const clients = new Clients({ ...ports, usesTls, user: name, password, database: name, address });
    try {
      const figures = await watch(nodes, await startLoop(loop, clients, count), settings);
      return { loop: loop.name, path: path.name, clients: count, ...figures };
    } finally {
      clients.close();
    }
  });
}

/** The warm-up spends the allowances' bursts, and `warmup_cpu_ms` is what that took. */
async function watch(nodes: readonly Server[], tally: Tally, { warmup, seconds }: ClientsSettings): Promise<Figures> {
  const read = (): Tally & { atMs: number; usedUs: number } => {
    const usedUs = nodes.reduce((sum, { pid }) => sum + (cpuUs(pid) ?? Number.NaN), 0);
    return { ...tally, atMs: performance.now(), usedUs };
  };
  const first = read();
  await sleep(warmup * 1000);
  const start = read();
  await sleep(seconds * 1000);
  const end = read();
  const perSecond = (field: keyof typeof end): number => ((end[field] - start[field]) * 1000) / (end.atMs - start.atMs);
  return {
    cpu: perSecond('usedUs') / 1e6,
    warmup_cpu_ms: (start.usedUs - first.usedUs) / 1000,
    succeeded_per_s: perSecond('succeeded'),
    refused_per_s: perSecond('refused'),
  };
}
