// One cluster of three loses its nodes one after another. Each test goes on from where the last one left it.
import { cp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const IDS = 'SELECT array_agg(id ORDER BY id) AS ids FROM t';
const TOO_FEW = { code: '57P03', detail: expect.stringContaining('reason=min_copies') };

describeWith(['etcd'], 'min_copies', () => {
  let cluster: TestCluster;
  let [a, b, c]: TestNode[] = [];
  let lone: TestNode;
  let shop: pg.Client;
  beforeAll(async () => {
    [cluster, lone] = await Promise.all([TestCluster.start(3), TestNode.start()]);
    [a, b, c] = cluster.nodes;
    const options = { shop: '', idle: '', lax: 'min_copies = 1', loose: "replication = 'async'" };
    for (const [name, more] of Object.entries(options)) await create(name, more);
    shop = await a.connect('shop');
  });
  afterAll(() => Promise.all([cluster?.stop(), lone?.stop()]));

  async function create(name: string, options = '') {
    await a.query(`CREATE DATABASE ${name} primary_node = '${a.id}' ${options}`);
    await a.query('CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO t VALUES (1)', name);
  }

  const optionsOf = async (node: TestNode, name: string) =>
    (await node.query(`SELECT replicas::int, min_copies::int FROM sys.databases WHERE name = '${name}'`))[0];
  const idsOf = async (node: TestNode, name: string) => (await node.query(IDS, name))[0].ids;
  const promotion = (node: TestNode, name: string) => `PROMOTE NODE '${node.id}' FOR DATABASE ${name} ALLOW DATA LOSS`;

  test('by default it is two of three copies, and one of fewer', async () => {
    await a.query('CREATE DATABASE pair replicas = 1');
    await lone.query('CREATE DATABASE single');
    expect(await optionsOf(b, 'shop')).toEqual({ replicas: 2, min_copies: 2 });
    expect(await optionsOf(b, 'pair')).toEqual({ replicas: 1, min_copies: 1 });
    expect(await optionsOf(lone, 'single')).toEqual({ replicas: 2, min_copies: 1 });
    await new Copies(a, 'shop').untilInSync(3);
  });

  test('a value that cannot be met draws a warning', async () => {
    const warningsOf = async (node: TestNode, sql: string) => {
      const [client, messages] = [await node.connect(), []];
      await client.on('notice', ({ message }) => messages.push(message)).query(sql);
      return messages.join();
    };
    expect(await warningsOf(a, 'ALTER DATABASE pair SET min_copies = 3')).toContain('writes will be refused');
    await expect(a.query('CREATE TABLE t (id int)', 'pair')).rejects.toMatchObject(TOO_FEW);
    expect(await warningsOf(a, 'ALTER DATABASE pair SET min_copies = 2')).toBe('');
    await a.query('CREATE TABLE t (id int)', 'pair');
    expect(await warningsOf(lone, 'ALTER DATABASE single SET min_copies = 2')).toContain('joins a cluster');
    await expect(a.query('ALTER DATABASE pair SET min_copies = -1')).rejects.toMatchObject({ code: '22023' });
  });

  test('PROMOTE NODE is for administrators, and leaves a primary that serves alone', async () => {
    await a.query("CREATE USER clerk PASSWORD 'secret'");
    await a.query('GRANT ALL ON DATABASE shop TO clerk');
    const clerk = await a.connect('shop', { user: 'clerk', password: 'secret' });
    await expect(clerk.query(promotion(b, 'shop'))).rejects.toMatchObject({ code: '42501' });
    await expect(c.query(promotion(b, 'shop'))).rejects.toMatchObject({ code: '55000' });
    await expect(c.query(promotion(b, '"Shop"'))).rejects.toMatchObject({ code: '3D000' });
    await expect(c.query(promotion(lone, 'shop'))).rejects.toMatchObject({ code: '42704' });
    await expect(c.query(`PROMOTE NODE '${b.id}' FOR DATABASE shop`)).rejects.toMatchObject({ code: '42601' });
    await expect(lone.query(promotion(lone, 'single'))).rejects.toMatchObject({ code: '55000' });
    await c.query(promotion(a, 'SHOP'));
    expect((await shop.query(IDS)).rows).toEqual([{ ids: [1] }]);
  });

  test('with one node down writes go on, and a new database still counts that node', async () => {
    await c.kill('SIGTERM');
    await shop.query('INSERT INTO t VALUES (2)');
    await create('young');
    expect(await optionsOf(a, 'young')).toEqual({ replicas: 2, min_copies: 2 });
    await expect(a.query(promotion(c, 'shop'))).rejects.toMatchObject({ code: '55000' });
  });

  test('a commit that loses its last replica is unknown, and hidden until that replica has it', async () => {
    const other = await a.connect('shop');
    const count = async () => (await other.query('SELECT n FROM t WHERE id = 1')).rows[0].n;
    cluster.cut(b, 'callers');
    try {
      await expect(shop.query('UPDATE t SET n = n + 1 WHERE id = 1')).rejects.toMatchObject({ code: '08007' });
      expect(await count()).toBe(0);
      await expect(shop.query('INSERT INTO t VALUES (99)')).rejects.toMatchObject(TOO_FEW);
      await shop.query('BEGIN; UPDATE t SET n = n + 10 WHERE id = 1');
    } finally {
      cluster.mend(b);
    }
    await expect.poll(count, PATIENTLY).toBe(1);
    await expect(shop.query('COMMIT')).rejects.toMatchObject({ code: '40001' });
    await shop.query('INSERT INTO t VALUES (3)');
    expect(await count()).toBe(1);
  });

  test('with two down writes are refused, and reads go on', async () => {
    await b.kill('SIGTERM');
    await expect.poll(() => a.query("SELECT 1 FROM sys.nodes WHERE state = 'down'"), PATIENTLY).toHaveLength(2);
    for (const name of ['shop', 'idle', 'young']) {
      await expect(a.query('INSERT INTO t VALUES (99)', name)).rejects.toMatchObject(TOO_FEW);
    }
    const response = await a.http('/v1/sql', { body: { database: 'shop', sql: 'INSERT INTO t VALUES (99)' } });
    expect([response.status, await response.json()]).toMatchObject([503, { error: { reason: 'min_copies' } }]);
    expect(await idsOf(a, 'shop')).toEqual([1, 2, 3]);
    for (const name of ['lax', 'loose']) await a.query('INSERT INTO t VALUES (2)', name);
  });

  test('so the replica that left last can still take over, with every commit', async () => {
    const listed = "SELECT 1 FROM sys.replication WHERE database = 'loose' AND in_sync";
    await expect.poll(() => a.query(listed), PATIENTLY).toHaveLength(1);
    await a.kill('SIGTERM');
    await b.restart();
    expect(await idsOf(b, 'shop')).toEqual([1, 2, 3]);
    expect(await idsOf(b, 'idle')).toEqual([1]);
    await expect(b.query('INSERT INTO t VALUES (99)', 'shop')).rejects.toMatchObject(TOO_FEW);
    await b.query('ALTER DATABASE idle SET min_copies = 1');
    await b.query('INSERT INTO t VALUES (2)', 'idle');
  });

  test('PROMOTE NODE lets a stale copy serve, and a lone one write', async () => {
    for (const name of ['shop', 'lax', 'loose']) {
      await b.query(promotion(b, name));
      await b.query('INSERT INTO t VALUES (4)', name);
    }
    expect(await idsOf(b, 'shop')).toEqual([1, 2, 3, 4]);
    expect(await idsOf(b, 'lax')).toEqual([1, 4]);
  });

  test('the commits that it gave up are kept, and can be read on a lone node', async () => {
    await a.restart();
    await b.query(`DROP NODE '${c.id}'`);
    for (const name of ['shop', 'lax', 'loose']) await new Copies(b, name).untilInSync(2, a);
    expect(await idsOf(a, 'lax')).toEqual([1, 4]);
    const idOf = async (node: TestNode, name: string) =>
      `${(await node.query(`SELECT database_id FROM sys.databases WHERE name = '${name}'`))[0].database_id}`;
    const [lax, loose, single] = [await idOf(a, 'lax'), await idOf(a, 'loose'), await idOf(lone, 'single')];
    const shelf = join(a.dataDir, 'displaced');
    expect(await readdir(shelf)).toEqual([lax, loose].sort());
    const [kept] = await readdir(join(shelf, lax));
    await lone.kill('SIGTERM');
    await cp(join(shelf, lax, kept), join(lone.dataDir, 'databases', single, 'store'), { recursive: true });
    await lone.restart();
    expect(await idsOf(lone, 'single')).toEqual([1, 2]);
    await b.query('DROP DATABASE lax');
    await b.query('PURGE DATABASE lax');
    await expect.poll(() => readdir(shelf), PATIENTLY).toEqual([loose]);
  });

  test('a node that has been dropped no longer counts', async () => {
    await expect.poll(() => optionsOf(a, 'young'), PATIENTLY).toEqual({ replicas: 2, min_copies: 1 });
  });
});
