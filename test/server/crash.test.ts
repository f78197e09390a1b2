import { fileURLToPath } from 'node:url';
import type pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { type NodeOptions, TestNode } from '../support/node.ts';

const ACCOUNTS = 50;
const CLIENTS = 8;
const TRANSFERS_BEFORE_KILL = 150;

async function startNode(options?: NodeOptions): Promise<TestNode> {
  const node = await TestNode.start(options);
  onTestFinished(() => node.stop());
  return node;
}

async function transfer(client: pg.Client, id: number): Promise<void> {
  // Locked in rising order, so that transfers never deadlock.
  const payer = id % (ACCOUNTS / 2);
  const payee = ACCOUNTS / 2 + ((id * 7) % (ACCOUNTS / 2));
  await client.query('BEGIN');
  await client.query('UPDATE accounts SET balance = balance - $1 WHERE id = $2', [id, payer]);
  await client.query('UPDATE accounts SET balance = balance + $1 WHERE id = $2', [id, payee]);
  await client.query('INSERT INTO transfers VALUES ($1, $2, $3)', [id, payer, payee]);
  await client.query('COMMIT');
}

/** Every acknowledged transfer is there, and the balances are those that the stored transfers make. */
async function audit(node: TestNode, acknowledged: readonly number[]): Promise<void> {
  const transfers = await node.query<Record<'id' | 'payer' | 'payee', number>>('SELECT * FROM transfers', 'bank');
  const stored = new Set(transfers.map(({ id }) => id));
  expect(acknowledged.filter((id) => !stored.has(id))).toEqual([]);
  const balances = Array.from({ length: ACCOUNTS }, (_, id) => ({ id, balance: 0 }));
  for (const { id, payer, payee } of transfers) {
    balances[payer].balance -= id;
    balances[payee].balance += id;
  }
  expect(await node.query('SELECT * FROM accounts ORDER BY id', 'bank')).toEqual(balances);
}

test('after kill -9 under load, every acknowledged commit is there and no partial one', async () => {
  const node = await startNode();
  await (await node.createDatabase('bank')).query(`
    CREATE TABLE accounts (id int PRIMARY KEY, balance int) USING memory;
    CREATE TABLE transfers (id int PRIMARY KEY, payer int, payee int);
    INSERT INTO accounts SELECT n, 0 FROM generate_series(0, ${ACCOUNTS - 1}) AS n`);
  const acknowledged: number[] = [];
  let lastId = 0;
  for (let round = 1; round <= 2; round++) {
    let killed: Promise<unknown> | undefined;
    const work = async (client: pg.Client): Promise<void> => {
      for (;;) {
        const id = ++lastId;
        await transfer(client, id);
        if (acknowledged.push(id) >= round * TRANSFERS_BEFORE_KILL) killed ??= node.kill('SIGKILL');
      }
    };
    const clients = await Promise.all(Array.from({ length: CLIENTS }, () => node.connect('bank')));
    await Promise.all(clients.map((client) => work(client).catch((error) => killed ?? Promise.reject(error))));
    await node.restart();
    await audit(node, acknowledged);
  }
});

test('a dead executor is replaced, its clients are told, and its commits are kept', async () => {
  const preload = fileURLToPath(new URL('../support/kill-threads.cjs', import.meta.url));
  const node = await startNode({ env: { NODE_OPTIONS: `--require "${preload}"` } });
  const client = await node.createDatabase('shop');
  await client.query('CREATE TABLE t (id int); INSERT INTO t VALUES (1)');
  await client.query('BEGIN; INSERT INTO t VALUES (2)');
  const overWire = client.query('SELECT pg_sleep(1000)').catch((error: unknown) => error);
  const overHttp = node.http('/v1/sql', { body: { database: 'shop', sql: 'SELECT pg_sleep(1000)' } });
  const sleepers = "SELECT 1 FROM sys.queries WHERE database = 'shop'";
  await vi.waitFor(async () => expect(await node.query(sleepers)).toHaveLength(2), { timeout: 60_000 });

  process.kill(node.pid, 'SIGUSR2');
  expect(await overWire).toMatchObject({ severity: 'FATAL', code: '57P02' });
  expect((await overHttp).status).toBe(503);
  expect(await node.query('SELECT id FROM t', 'shop')).toEqual([{ id: 1 }]);
});
