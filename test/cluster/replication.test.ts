// Copies of a database on real nodes, while nothing fails.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { describeWith } from '../support/programs.ts';

describeWith(['etcd'], 'replication', () => {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = await TestCluster.start(['east', 'east', 'west'].map((cell) => ({ flags: ['--cell', cell] })));
  });
  afterAll(() => cluster?.stop());

  const copiesOf = (name: string) =>
    cluster.nodes[0].query(`SELECT * FROM sys.replication WHERE database = '${name}' ORDER BY role, node_id`);

  test('a replica in another cell follows the primary, and can take its place', async () => {
    const [door] = cluster.nodes;
    await door.query('CREATE DATABASE shop');
    await door.query('CREATE TABLE t (id int PRIMARY KEY)', 'shop');
    await door.query('INSERT INTO t VALUES (1), (2)', 'shop');
    const level = { in_sync: true, epoch: '1', log_position: '2', lag_ms: 0 };
    await expect
      .poll(() => copiesOf('shop'), PATIENTLY)
      .toMatchObject([
        { role: 'primary', ...level },
        { role: 'replica', ...level },
      ]);
    const [primary, replica] = await copiesOf('shop');
    expect(primary.cell).not.toBe(replica.cell);

    await door.query(`ALTER DATABASE shop SET primary_node = '${replica.node_id}'`);
    await expect.poll(async () => (await copiesOf('shop'))[0].node_id, PATIENTLY).toBe(replica.node_id);
    expect(await door.query('SELECT id FROM t ORDER BY id', 'shop')).toEqual([{ id: 1 }, { id: 2 }]);
  });
});
