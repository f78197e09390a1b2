// etcd is restored from a snapshot, or lost. Each test leaves the cluster whole for the next.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith, testWith } from '../support/programs.ts';

const IDS = 'SELECT id FROM t ORDER BY id';

describeWith(['etcd', 'etcdctl'], 'an etcd that has gone back', () => {
  let cluster: TestCluster;
  let first: TestNode;
  let second: TestNode;
  beforeAll(async () => {
    cluster = await TestCluster.start(2);
    [first, second] = cluster.nodes;
  });
  afterAll(() => cluster?.stop());

  async function create(name: string, node: TestNode, options = '') {
    await node.query(`CREATE DATABASE ${name} primary_node = '${node.id}' ${options}`);
    await node.query('CREATE TABLE t AS SELECT 1 AS id', name);
  }
  const untilHolds = (node: TestNode, name: string, ...ids: number[]) =>
    expect.poll(() => node.query(IDS, name), PATIENTLY).toEqual(ids.map((id) => ({ id })));
  const untilLogged = (node: TestNode, text: string) => expect.poll(() => node.output, PATIENTLY).toContain(text);
  const logIn = (node: TestNode, user: string, database: string) =>
    node.connect(database, { user, password: 'secret' }).then(
      () => 'in',
      (error) => error.code,
    );

  test('running nodes put back every change since the snapshot', async () => {
    await create('moved', second, 'replicas = 0');
    await create('dropped', first);
    for (const user of ['gone SUPERUSER', 'revoked']) await first.query(`CREATE USER ${user} PASSWORD 'secret'`);
    await first.query('GRANT ALL ON DATABASE moved TO revoked');
    const snapshot = await cluster.etcd.snapshot();
    await create('created', first, 'cpu_weight = 7');
    for (const sql of ['DROP USER gone', 'REVOKE ALL ON DATABASE moved FROM revoked', 'DROP DATABASE dropped']) {
      await first.query(sql);
    }
    const copies = new Copies(first, 'moved');
    await copies.moveTo(first);
    await copies.untilInSync(1);
    await first.query('INSERT INTO t VALUES (2)', 'moved');
    await cluster.etcd.restore(snapshot);
    for (const node of cluster.nodes) {
      await untilLogged(node, 'is being rebuilt');
      expect(await logIn(node, 'gone', 'system')).toBe('28P01');
    }
    for (const node of cluster.nodes) {
      await untilLogged(node, 'etcd holds all that this node knows');
      await untilHolds(node, 'moved', 1, 2);
      await untilHolds(node, 'created', 1);
      expect([await logIn(node, 'gone', 'system'), await logIn(node, 'revoked', 'moved')]).toEqual(['28P01', '42501']);
    }
    expect(await second.query("SELECT name FROM sys.databases WHERE cpu_weight = 7 OR name = 'dropped'")).toEqual([
      { name: 'created' },
    ]);
  });

  test('a node that stopped before the snapshot does not serve its old copy, but waits for the others', async () => {
    await create('shop', first);
    await new Copies(first, 'shop').untilInSync(2);
    await first.kill();
    const snapshot = await cluster.etcd.backUp();
    await untilHolds(second, 'shop', 1);
    await second.query('INSERT INTO t VALUES (2)', 'shop');
    await second.kill('SIGTERM');
    await cluster.etcd.restore(snapshot);
    await first.restart();
    await untilLogged(first, `may know of later changes: ${second.id}`);
    const refusal = { code: '57P03', message: expect.stringContaining('etcd has been restored or lost') };
    await expect(first.query('CREATE DATABASE other')).rejects.toMatchObject(refusal);
    expect((await first.http('/ready')).status).toBe(503);
    expect(await (await first.http('/metrics')).text()).toContain('\nstint_etcd_recovering 1\n');
    await expect(first.query(IDS, 'shop')).rejects.toMatchObject(refusal);
    await second.restart();
    await untilHolds(first, 'shop', 1, 2);
  });

  test('a cluster whose etcd is lost is founded again, from the node that knows most', async () => {
    await cluster.untilServing(2, first);
    await first.kill('SIGTERM');
    await second.query("CREATE USER app PASSWORD 'secret'");
    await second.query('ALTER SYSTEM SET cpu_rate = 900000');
    await second.query('ALTER DATABASE shop OWNER TO app');
    await second.query('INSERT INTO t VALUES (3)', 'shop');
    await cluster.etcd.wipe();
    await untilLogged(second, 'start one node with --refound');
    await cluster.restart(first, '--refound');
    await untilHolds(first, 'shop', 1, 2, 3);
    await untilHolds(second, 'moved', 1, 2);
    expect(await logIn(first, 'app', 'shop')).toBe('in');
    expect(await first.query("SELECT cpu_rate FROM sys.databases WHERE name = 'shop'")).toEqual([
      { cpu_rate: '900000' },
    ]);
  });

  test('if the cluster was used before anybody noticed, it stops until the operator has chosen', async () => {
    await second.kill('SIGTERM');
    const snapshot = await cluster.etcd.snapshot();
    await first.query('CREATE USER original');
    await first.kill('SIGTERM');
    await cluster.etcd.restore(snapshot);
    await second.restart();
    for (const user of ['later', 'latest']) await second.query(`CREATE USER ${user}`);
    await cluster.restart(first);
    await untilLogged(second, `--refound to go back to that, or with --lost-nodes ${first.id} to go on`);
    expect((await second.http('/ready')).status).toBe(503);
    await first.kill();
    await cluster.restart(second, '--lost-nodes', first.id);
    await untilHolds(second, 'shop', 1, 2, 3);
    const users = "SELECT name FROM sys.users WHERE name IN ('original', 'later')";
    expect(await second.query(users)).toEqual([{ name: 'later' }]);
    expect(await second.query('SELECT node_id FROM sys.nodes')).toEqual([{ node_id: second.id }]);
  });

  test('a node that was given up can return, and is then waited for like any other', async () => {
    await cluster.restart(first);
    await cluster.untilServing(2, second);
    const snapshot = await cluster.etcd.backUp();
    await first.kill('SIGTERM');
    await cluster.etcd.restore(snapshot);
    await untilLogged(second, `may know of later changes: ${first.id}`);
  });
});

testWith(['etcd'], 'a node that the refounding one never knew does not give up its newer catalog unasked', async () => {
  const cluster = await TestCluster.start(1);
  onTestFinished(() => cluster.stop());
  const [early] = cluster.nodes;
  await early.kill('SIGTERM');
  const late = await cluster.add();
  await late.query('CREATE DATABASE shop');
  await late.query('CREATE TABLE t AS SELECT 1 AS id', 'shop');
  await late.kill('SIGTERM');
  await cluster.etcd.wipe();
  await expect(cluster.add({ flags: ['--refound'] })).rejects.toThrow("need the data folder of one of the cluster's");
  await cluster.restart(early, '--refound');
  await cluster.untilServing(1, early);
  await cluster.restart(late);
  await expect.poll(() => early.output, PATIENTLY).toContain(`without what node ${late.id} knows`);
  await cluster.restart(late, '--refound');
  await expect.poll(() => early.query(IDS, 'shop'), PATIENTLY).toEqual([{ id: 1 }]);
});
