// Parts on a replica's node: their answers, their bills, their end, and the loss of that node.
import { once } from 'node:events';
import { connect } from 'node:net';
import type pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { eventually, failure } from '../governor/observe.ts';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';
import { answerOf, partsOf } from './observe.ts';

/** Its one part never ends, and goes to the replica. */
const ENDLESS = 'SELECT count(*) FROM one, generate_series(id, 1000000000000)';
const TOTAL = 'SELECT sum(balance) FROM accounts';
const CANCEL_REQUEST = 80877102;

describeWith(['etcd'], 'parts on replicas', () => {
  let cluster: TestCluster;
  let primary: TestNode;
  let replica: TestNode;
  let third: TestNode;
  let admin: pg.Client;
  let shop: pg.Client;

  const untilLevel = () =>
    vi.waitFor(async () => {
      const sql =
        "SELECT node_id FROM sys.replication WHERE database = 'shop' AND in_sync AND lag_ms = 0 ORDER BY role";
      const rows = await cluster.nodes[0].query(sql);
      expect(rows).toHaveLength(2);
      return rows.map(({ node_id }) => cluster.node(node_id));
    }, PATIENTLY);
  const untilOnReplica = (sql: string) =>
    expect.poll(async () => (await partsOf(shop, sql))?.replicas ?? 0, PATIENTLY).toBeGreaterThan(0);
  const runningPart = (cpuUs: number) =>
    eventually(admin, `SELECT * FROM sys.queries WHERE part > 0 AND node_id = '${replica.id}' AND cpu_us > ${cpuUs}`);
  const untilNoQuery = () =>
    eventually(admin, "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM sys.queries WHERE database = 'shop')");
  const usageOn = async ({ id }: TestNode) => {
    const sql = `SELECT cpu_us::float8, work_memory_bytes::float8 FROM sys.database_usage
      WHERE database = 'shop' AND node_id = $1`;
    return (await admin.query(sql, [id])).rows[0];
  };

  beforeAll(async () => {
    cluster = await TestCluster.start(3);
    shop = await cluster.nodes[0].createDatabase('shop', 'replicas = 1');
    await shop.query(`
      CREATE TYPE mood AS ENUM ('sad', 'glad');
      CREATE TABLE accounts (id int PRIMARY KEY, g int, balance int, m mood, pad text);
      INSERT INTO accounts SELECT i, i % 7, 100, (ARRAY['sad', 'glad'])[1 + i % 2]::mood, repeat(md5(i::text), 6)
      FROM generate_series(1, 8000) i;
      CREATE TABLE names (g int PRIMARY KEY, name text);
      INSERT INTO names SELECT i, 'group ' || i FROM generate_series(1, 5) i;
      CREATE TABLE nothing (g int);
      CREATE TABLE one (id int8);
      INSERT INTO one VALUES (1)`);
    [primary, replica] = await untilLevel();
    third = cluster.nodes.find((node) => node !== primary && node !== replica) as TestNode;
    admin = await third.connect();
    shop = await primary.connect('shop');
    await shop.query("SET query_parts = 'always'");
  });

  afterAll(async () => {
    await cluster?.stop();
    for (const node of cluster.nodes) expect(node.output).not.toContain('a part failed');
  });

  test.each([
    'SELECT id, m FROM accounts WHERE id % 5 = 0',
    'SELECT name, m, count(*), max(pad) FROM accounts LEFT JOIN names USING (g) GROUP BY name, m',
    'SELECT count(*) FROM accounts LEFT JOIN nothing USING (g)',
  ])('gives the same answer: %s', async (sql) => {
    await untilOnReplica(sql);
    const inParts = await answerOf(shop, sql);
    expect(inParts).toEqual(await answerOf(shop, `BEGIN; SET LOCAL query_parts = 'off'; ${sql}`));
    await shop.query('COMMIT');
  });

  test('by default, a large read goes to the replica even at a rate under one CPU', async () => {
    await admin.query('ALTER DATABASE shop SET cpu_rate = 900000');
    await shop.query('RESET query_parts');
    await untilOnReplica("SELECT count(*) FROM accounts WHERE md5(repeat(pad, 4)) < '8'");
    await shop.query("SET query_parts = 'always'");
    await admin.query('ALTER DATABASE shop RESET cpu_rate');
  });

  test('a replica that is past the snapshot helps only with tables that have not changed since', async () => {
    const joined = 'SELECT count(*) FROM accounts JOIN names USING (g)';
    await shop.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
    const before = await answerOf(shop, joined);
    await primary.query('TRUNCATE names', 'shop');
    await untilLevel();
    expect(await answerOf(shop, joined)).toEqual(before);
    expect(await partsOf(shop, joined)).toMatchObject({ replicas: 0, redone: expect.toSatisfy((n) => n > 0) });
    await untilOnReplica(TOTAL);
    await shop.query('COMMIT');
  });

  test('every read sees the commit before it, and no part of one beside it, though the replica trails', async () => {
    await admin.query("ALTER DATABASE shop SET replication = 'async'");
    const writer = await primary.connect('shop');
    for (let round = 1; round <= 8; round++) {
      await writer.query('UPDATE accounts SET balance = balance + 1 WHERE id % 8 = 0');
      const transfer = writer.query('UPDATE accounts SET balance = balance + sign(id - 4000.5) WHERE id IN (1, 8000)');
      expect((await shop.query(TOTAL)).rows).toEqual([{ sum: String(800_000 + 1000 * round) }]);
      await transfer;
    }
    await admin.query('ALTER DATABASE shop RESET replication');
    await untilLevel();
  });

  test('shows on two nodes under one id, is billed where it runs, and dies of a KILL sent to a third', async () => {
    const before = await usageOn(replica);
    const ended = failure(shop, ENDLESS);
    const part = await runningPart(100_000);
    const { rows } = await admin.query('SELECT node_id, part FROM sys.queries WHERE query_id = $1 ORDER BY part', [
      part.query_id,
    ]);
    expect(rows[0]).toEqual({ node_id: primary.id, part: 0 });
    expect(rows).toContainEqual({ node_id: replica.id, part: 1 });

    await admin.query(`KILL QUERY '${part.query_id}'`);
    expect(await ended).toMatchObject({ code: '57014', detail: expect.stringContaining('reason=killed') });
    await untilNoQuery();
    const after = await usageOn(replica);
    expect(after.cpu_us - before.cpu_us).toBeGreaterThan(Number(part.cpu_us));
    expect(after.work_memory_bytes).toBe(0);
  });

  test('a CancelRequest through a third node stops it too', async () => {
    const ended = failure(shop, ENDLESS);
    await runningPart(0);
    const request = Buffer.alloc(16);
    for (const [i, word] of [16, CANCEL_REQUEST, shop.processID, shop.secretKey].entries()) {
      request.writeInt32BE(word, 4 * i);
    }
    await once(connect(third.pgPort, '127.0.0.1').end(request).resume(), 'close');
    expect(await ended).toMatchObject({ code: '57014' });
    await untilNoQuery();
  });

  test("it is held to the database's rate on the replica's node", async () => {
    const [rate, burstUs] = [50_000, 20_000];
    const startMs = performance.now();
    await admin.query(`ALTER DATABASE shop WITH cpu_rate = ${rate} cpu_burst = ${burstUs}`);
    const ended = failure(shop, ENDLESS);
    const part = await runningPart(4 * burstUs);
    expect(Number(part.cpu_us)).toBeLessThan((rate * (performance.now() - startMs)) / 1000 + 2.5 * burstUs);
    await admin.query(`KILL QUERY '${part.query_id}'`);
    await ended;
    await admin.query('ALTER DATABASE shop RESET ALL');
  });

  /** Starts a read whose part stays on the replica until the rate is lifted. */
  async function countDespite(fault: () => unknown): Promise<void> {
    await untilLevel();
    await admin.query('ALTER DATABASE shop SET cpu_rate = 10000');
    const counted = shop.query('SELECT count(*) FROM one, generate_series(id, 5000000)');
    await runningPart(0);
    await fault();
    await admin.query('ALTER DATABASE shop RESET cpu_rate');
    expect((await counted).rows).toEqual([{ count: '5000000' }]);
  }

  test('the primary redoes a part when the replica is taken away', async () => {
    await countDespite(async () => {
      await admin.query('ALTER DATABASE shop SET replicas = 0');
      await eventually(admin, 'SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM sys.queries WHERE part = 1)');
    });
    await admin.query('ALTER DATABASE shop SET replicas = 1');
    [, replica] = await untilLevel();
    admin = await primary.connect();
  });

  test("the primary redoes a part when the replica's node falls silent", async () => {
    await countDespite(() => replica.freeze());
    replica.thaw();
    [, replica] = await untilLevel();
  });

  test("the primary redoes a part when the replica's node dies", () => countDespite(() => replica.kill()));
});
