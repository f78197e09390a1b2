// What an archive in S3 costs a busy database and its neighbour, and how many requests many busy databases make.

import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type Figures, median, progress, type Report } from '../figures/report.ts';
import { measure } from '../load/measure.ts';
import { withProbe } from '../load/probe.ts';
import { createTable } from '../load/workloads.ts';
import { connect, Database, withDatabase } from '../servers/database.ts';
import { type S3Server, startS3 } from '../servers/s3.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface ArchiveSettings {
  readonly tenants: number;
  readonly threads: number;
  readonly rows: number;
  readonly warmup: number;
  readonly seconds: number;
  readonly rounds: number;
}

interface Cost {
  readonly tps: number;
  readonly cpu_us_per_tx: number | null;
  readonly neighbour_p99_ms: number;
}

const CREATED_AT_ONCE = 8;
const COMMIT_EVERY_MS = 1000;

export async function run(settings: ArchiveSettings): Promise<Report> {
  const s3 = await startS3();
  const start = (isOn: boolean): Promise<Server> => startStint([], isOn ? s3.flags : [], { env: s3.env });
  try {
    const rows: (Cost & { archive: string })[] = [];
    for (let round = 0; round < settings.rounds; round++) {
      for (const isOn of [false, true]) {
        const cost = await withServer(start(isOn), (server) => measureCost(server, isOn, settings));
        rows.push({ archive: isOn ? 'with history' : 'neither', ...cost });
      }
    }
    const ratioOf = (figure: 'tps' | 'neighbour_p99_ms'): number => {
      const [off, on] = [0, 1].map((side) => median(rows.filter((_, at) => at % 2 === side).map((row) => row[figure])));
      return on / off;
    };
    const many = await withServer(start(true), (server) => measureRequests(server, s3, settings));
    const summary = { tps_ratio: ratioOf('tps'), neighbour_p99_ratio: ratioOf('neighbour_p99_ms'), ...many };
    return { rows: rows.map((row) => ({ ...row })), summary };
  } finally {
    await s3.stop();
  }
}

function measureCost(server: Server, hasHistory: boolean, settings: ArchiveSettings): Promise<Cost> {
  return withDatabase(server, (quiet) =>
    withDatabase(server, async (busy) => {
      if (!hasHistory) await busy.admin.query('ALTER SYSTEM SET history_retention = 0');
      await createTable(busy, settings.rows);
      return withProbe(quiet, 'reads', async (lap) => {
        const load = { ...settings, driver: 'builtin', door: 'wire', workload: 'read-write' } as const;
        const [{ figures }] = await Promise.all([measure(busy, load), sleep(settings.warmup * 1000).then(lap)]);
        return { tps: figures.tps, cpu_us_per_tx: figures.cpu_us_per_tx, neighbour_p99_ms: (await lap()).p99_ms };
      });
    }),
  );
}

async function lagOf({ url, httpUrl }: Server): Promise<number> {
  const { username, password } = new URL(url);
  const authorization = `Basic ${btoa(`${username}:${decodeURIComponent(password)}`)}`;
  const metrics = await (await fetch(`${httpUrl}/metrics`, { headers: { authorization } })).text();
  return Number(/^stint_archive_lag_seconds (.*)/m.exec(metrics)?.[1]);
}

async function measureRequests(
  server: Server,
  s3: S3Server,
  { tenants, warmup, seconds }: ArchiveSettings,
): Promise<Figures> {
  const admin = await connect(server.url);
  const databases = Array.from({ length: tenants }, () => new Database(server, admin));
  progress(`making ${tenants} databases`);
  for (const { name } of databases) await admin.query(`CREATE DATABASE ${name}`);
  const clients = await pLimit(CREATED_AT_ONCE).map(databases, async (database) => {
    const client = await database.connect();
    await client.query('CREATE TABLE t (id serial PRIMARY KEY, pad text)');
    return client;
  });
  let [commits, isOver] = [0, false];
  const load = clients.map(async (client, index) => {
    for (await sleep((index * COMMIT_EVERY_MS) / tenants); !isOver; commits++)
      await Promise.all([client.query('INSERT INTO t (pad) VALUES (md5(random()::text))'), sleep(COMMIT_EVERY_MS)]);
    await client.end();
  });
  const watch = async (): Promise<Figures> => {
    await sleep(warmup * 1000);
    const before = { requests: s3.requests(), commits, atMs: performance.now() };
    await sleep(seconds * 1000);
    const elapsed = (performance.now() - before.atMs) / 1000;
    return {
      tenants,
      commits_per_second: (commits - before.commits) / elapsed,
      requests_per_second: (s3.requests() - before.requests) / elapsed,
      lag_seconds: await lagOf(server),
    };
  };
  const watching = watch().finally(() => {
    isOver = true;
  });
  const [figures] = await Promise.all([watching, ...load]);
  await admin.end();
  return figures;
}
