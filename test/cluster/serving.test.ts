import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { describeWith } from '../support/programs.ts';

describeWith(['etcd'], 'three nodes', () => {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = await TestCluster.start(3);
  });
  afterAll(() => cluster?.stop());

  test('any node serves a database', async () => {
    const [a, b, c] = cluster.nodes;
    await a.query('CREATE DATABASE shop');
    await b.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)', 'shop');
    for (const node of [a, b, c]) {
      expect(await node.query('SELECT id FROM t', 'shop')).toEqual([{ id: 1 }]);
      const response = await node.http('/v1/sql', { body: { database: 'shop', sql: 'SELECT id FROM t' } });
      expect(await response.json()).toMatchObject({ results: [{ rows: [[1]] }] });
    }
    expect(cluster.nodes).toContain(await cluster.primaryOf('shop'));
    await c.query('DROP DATABASE shop');
  });
});
