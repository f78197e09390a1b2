// Numbered transactions are committed under DDL, crashes and failovers, and the database is then restored to many moments.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { seededRandom } from '../storage/harness.ts';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import type { TestNode } from '../support/node.ts';

const random = seededRandom(Number(process.env.STINT_SEED ?? 20));
const MOMENTS = 100;
const COMMITS_PER_ROUND = 60;

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await TestCluster.start(3);
});
afterAll(() => cluster.stop());

/** For each transaction, from number 1, two times between which it was logged. */
const spans: { sentMs: number; doneMs: number }[] = [];

function transaction(n: number): string {
  const ddl = [
    `CREATE TABLE side_${n} AS SELECT ${n} AS n`,
    `CREATE INDEX ledger_${n} ON ledger (id, n)`,
    `DROP TABLE IF EXISTS side_${Math.max(0, n - 12)}`,
    `DROP INDEX IF EXISTS ledger_${n - 2}`,
    `TRUNCATE padding`,
  ][n % 5];
  // The padding fills the log, so that there are checkpoints, bases and segments.
  return `INSERT INTO ledger (n) VALUES (${n}); UPDATE total SET sum = sum + ${n}; ${ddl};
    INSERT INTO padding VALUES (repeat('x', ${random(120_000)}))`;
}

async function commitRound(through: TestNode, midway?: () => Promise<unknown>): Promise<void> {
  let client: pg.Client | undefined;
  let fault: Promise<unknown> | undefined;
  const faultAt = random(COMMITS_PER_ROUND / 2);
  for (let count = 0; count < COMMITS_PER_ROUND; count++) {
    const [n, sentMs] = [spans.length + 1, Date.now()];
    const sql = transaction(n);
    if (count === faultAt) fault = sleep(random(5)).then(midway);
    await vi.waitFor(async () => {
      try {
        client ??= await through.connect('bank');
        await client.query(sql);
      } catch (error) {
        client = undefined;
        // An attempt whose outcome was unknown has taken effect.
        if ((error as pg.DatabaseError).constraint !== 'ledger_pkey') throw error;
      }
    }, PATIENTLY);
    spans.push({ sentMs, doneMs: Date.now() });
    await sleep(3);
  }
  await fault;
}

async function untilInSync(through: TestNode, database = 'bank'): Promise<void> {
  const sql = `SELECT 1 FROM sys.replication WHERE database = '${database}' AND in_sync`;
  await vi.waitFor(async () => expect(await through.query(sql)).toHaveLength(3), PATIENTLY);
}

/** Gives the next value of the sequence. */
async function verify(node: TestNode, database: string, atMs: number): Promise<number> {
  const client = await node.connect(database);
  const one = async (sql: string) => (await client.query({ text: sql, rowMode: 'array' })).rows[0];
  const [count, last, lastId, sum] = await one(
    'SELECT count(*)::int, coalesce(max(n), 0), coalesce(max(id), 0), (SELECT sum FROM total) FROM ledger',
  );
  expect(count).toBeGreaterThanOrEqual(spans.filter(({ doneMs }) => doneMs <= atMs).length);
  expect(count).toBeLessThanOrEqual(spans.filter(({ sentMs }) => sentMs <= atMs).length);
  expect([last, sum]).toEqual([count, (count * (count + 1)) / 2]);
  const sides = Array.from({ length: 12 }, (_, back) => count - back).filter((n) => n > 0 && n % 5 === 0);
  const { rows } = await client.query(
    "SELECT substr(tablename, 6)::int AS n FROM pg_tables WHERE tablename ~ '^side_'",
  );
  expect(rows.map(({ n }) => n).sort((a, b) => b - a)).toEqual(sides);
  expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
  const [next] = await one("SELECT nextval('ledger_id_seq')::int");
  expect(next).toBeGreaterThan(lastId);
  await client.end();
  return next;
}

function randomMoment(): number {
  const { sentMs, doneMs } = spans[random(spans.length)];
  return sentMs + random(doneMs - sentMs + 3);
}

test('each copy holds exactly the commits up to its moment', { timeout: 400_000 }, async () => {
  const [a, b, c] = cluster.nodes;
  await a.query(`CREATE DATABASE bank primary_node = '${a.id}' disk_quota = '4MB' history_quota = '1GB'`);
  await a.query(
    `CREATE TABLE ledger (n int PRIMARY KEY, id serial UNIQUE); CREATE TABLE padding (s text);
     CREATE TABLE total AS SELECT 0 AS sum`,
    'bank',
  );
  await a.query('ALTER DATABASE bank RESET primary_node');
  const [{ id }] = await a.query<{ id: string }>("SELECT database_id AS id FROM sys.databases WHERE name = 'bank'");
  await commitRound(b, () => c.restart());
  await untilInSync(b);
  await commitRound(b, () => a.kill());
  // Its files are lost too, so all the history that it will have comes with a snapshot.
  rmSync(join(a.dataDir, 'databases', id), { recursive: true });
  await a.restart();
  await untilInSync(b);
  await commitRound(c, () => b.query(`ALTER DATABASE bank SET primary_node = '${a.id}'`));
  await vi.waitFor(async () => expect((await cluster.primaryOf('bank', b)).id).toBe(a.id), PATIENTLY);
  await commitRound(c);

  const admin = await b.connect();
  for (let n = 0; n < MOMENTS; n++) {
    const atMs = randomMoment();
    await admin.query(`CREATE DATABASE copy_${n} TEMPLATE bank as_of = '${new Date(atMs).toISOString()}' replicas = 0`);
    await verify(a, `copy_${n}`, atMs);
  }

  let [{ next }] = await a.query<{ next: number }>('SELECT max(id) AS next FROM ledger', 'bank');
  let atMs = 0;
  for (let n = 0; n < 3; n++) {
    atMs = randomMoment();
    await admin.query(`REWIND DATABASE bank TO '${new Date(atMs).toISOString()}'`);
    const before = next;
    next = await verify(a, 'bank', atMs);
    expect(next).toBeGreaterThan(before);
  }

  await admin.query('CREATE DATABASE branch TEMPLATE bank');
  await untilInSync(b, 'branch');
  await admin.query('DROP DATABASE bank WITH (FORCE)');
  await c.query('UNDROP DATABASE bank');
  await untilInSync(b);
  await a.kill('SIGTERM');
  expect(await vi.waitFor(() => verify(b, 'bank', atMs), PATIENTLY)).toBeGreaterThan(next);
  await vi.waitFor(() => verify(c, 'branch', atMs), PATIENTLY);
});
