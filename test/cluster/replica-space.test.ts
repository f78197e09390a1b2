// The memory and the disk that replication takes, on real nodes.
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const MB = 2 ** 20;
/** Seven rows fill a page. */
const rowsOf = (mb: number): string => `SELECT n, repeat('x', 1100) AS s FROM generate_series(1, ${mb * 128 * 7}) n`;

describeWith(['etcd'], 'a replica', () => {
  let cluster: TestCluster;
  let large: TestNode;
  let small: TestNode;
  beforeAll(async () => {
    const preload = fileURLToPath(new URL('../support/small-machine.cjs', import.meta.url));
    // Work memory leaves its memory tables the least that they can get, which is 18 MB.
    cluster = await TestCluster.start([
      {},
      { flags: ['--work-memory-size', '256MB'], env: { NODE_OPTIONS: `--require "${preload}"` } },
    ]);
    [large, small] = cluster.nodes;
  });
  afterAll(() => cluster?.stop());

  async function usageOn(node: TestNode, database: string, column: string): Promise<number> {
    const where = `database = '${database}' AND node_id = '${node.id}'`;
    return Number((await large.query(`SELECT ${column} AS figure FROM sys.database_usage WHERE ${where}`))[0].figure);
  }

  test("counts its memory tables towards its executor's cap, and takes every commit even past it", async () => {
    const local = await small.createDatabase('local', `primary_node = '${small.id}' replicas = 0`);
    const remote = await large.createDatabase('remote', `primary_node = '${large.id}'`);
    const copies = new Copies(large, 'remote');
    await copies.untilInSync(2);
    await local.query(`CREATE TABLE m USING memory AS ${rowsOf(1)}`);
    await remote.query(`CREATE TABLE m USING memory AS ${rowsOf(22)}`);
    await expect.poll(() => usageOn(small, 'remote', 'memory_pages'), PATIENTLY).toBeGreaterThan(22 * 128);
    expect(await usageOn(small, 'remote', 'cache_pages')).toBeGreaterThan(4 * 128);
    expect(await usageOn(large, 'remote', 'cache_pages')).toBe(0);
    const grow = `INSERT INTO m ${rowsOf(1)}`;
    await expect(local.query(grow)).rejects.toMatchObject({ code: '53200', detail: 'reason=memory_quota' });
    await copies.moveTo(small);
    expect(await large.query('SELECT count(s)::int FROM m', 'remote')).toEqual([{ count: 22 * 128 * 7 }]);
    await large.query('TRUNCATE m', 'remote');
    await local.query(grow);
  });

  test('that is away is kept log only in proportion to the quota, and is rebuilt', async () => {
    const options = `primary_node = '${large.id}' replication = 'async' disk_quota = '4MB' history_retention = 0`;
    const client = await large.createDatabase('churned', options);
    const copies = new Copies(large, 'churned');
    await client.query(`CREATE TABLE t AS ${rowsOf(3)}`);
    await copies.untilInSync(2);
    cluster.cut(small, 'callers');
    for (let round = 0; round < 16; round++) await client.query('UPDATE t SET n = n + 1');
    expect(await usageOn(large, 'churned', 'disk_bytes')).toBeLessThan(10 * 4 * MB);
    cluster.mend(small);
    await client.query('UPDATE t SET n = -n');
    expect(await copies.readEach([small], 'SELECT max(n) FROM t')).toEqual([[{ max: -17 }]]);
  });
});
