// What a cluster of format 1 left when it was stopped: etcd's keys, its two nodes' folders, and a backup of everything.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { EtcdClient, encode } from '../../src/cluster/etcd/client.ts';
import { declareKeys } from '../../src/cluster/etcd/keys.ts';
import { migrateCluster } from '../../src/cluster/etcd/migrate-cluster-1.ts';
import { Mirror } from '../../src/cluster/etcd/mirror.ts';
import { CLUSTER_SECRET, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';
import { offeredSalt } from '../support/salt.ts';

const OLD = join(import.meta.dirname, 'cluster-1');
const KEYS = JSON.parse(readFileSync(join(OLD, 'etcd.json'), 'utf8'));
const ITEMS = [{ name: 'tea' }, { name: 'rice' }];
/** Enough for the migration to take several steps. */
const CROWD = Array.from({ length: 60 }, (_, i) => `crowd${i}`);

const items = async (node, database, user) => {
  const client = await node.connect(database, { user, password: `${user}-password` });
  return (await client.query('SELECT name FROM items ORDER BY id')).rows;
};

describeWith(['etcd'], 'a cluster of format 1', () => {
  let cluster: TestCluster;
  let etcd: EtcdClient;
  const nodes: TestNode[] = [];
  const put = (key, value, lease = '0') =>
    etcd.call('kv/put', { key: encode(key), value: encode(JSON.stringify(value)), lease });
  const stored = async () => {
    const { kvs } = await etcd.call('kv/range', { key: encode('/stint/c'), range_end: encode('/stint/d') });
    return Object.fromEntries(kvs.map(({ key, value }) => [atob(key), JSON.parse(atob(value))]));
  };
  const start = async (folder) => {
    const flags = ['--etcd', cluster.etcd.url, '--cluster-port', '0'];
    const node = await TestNode.start({
      copyOf: join(OLD, folder),
      flags,
      env: { STINT_CLUSTER_SECRET: CLUSTER_SECRET },
    });
    nodes.push(node);
    return node;
  };

  beforeAll(async () => {
    cluster = await TestCluster.start(0);
    etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
    const { user } = KEYS['/stint/catalog/user/guest'];
    const keys = structuredClone(KEYS);
    for (const name of CROWD) keys[`/stint/catalog/user/${name}`] = { kind: 'user', user: { ...user, name } };
    Object.values(keys)
      .find(({ database }) => database?.name === 'shop')
      .database.grantees.push(...CROWD);
    await Promise.all(Object.entries(keys).map(([key, value]) => put(key, value)));
    await etcd.call('kv/put', { key: encode('/stint/tick') });
  });
  afterAll(async () => {
    await Promise.all(nodes.map((node) => node.stop()));
    etcd?.close();
    await cluster?.stop();
  });

  test('is left as it is while one of its nodes runs', async () => {
    const member = KEYS['/stint/nodes/0'];
    const { ID } = await etcd.call('lease/grant', { TTL: 3 });
    const renewals = setInterval(() => etcd.call('lease/keepalive', { ID }).catch(() => {}), 200);
    // The next test starts while the lease runs out, as it does after a kill.
    onTestFinished(() => clearInterval(renewals));
    await put(`/stint/members/${member.id}`, member, ID);
    const before = await stored();
    await expect(start('b')).rejects.toThrow(/has format 1.*stop every node/);
    expect(await stored()).toEqual(before);
  });

  test('is finished by its nodes after a migration that was cut short, and has everything', async () => {
    const mirror = new Mirror(new EtcdClient({ urls: [cluster.etcd.url], tls: {} }), expect.unreachable);
    onTestFinished(() => mirror.close());
    const keys = declareKeys(mirror);
    await mirror.open();
    const crashing = {
      client: mirror.client,
      catchUp: () => mirror.catchUp(),
      transact: (...args) => mirror.transact(...args).then(() => Promise.reject(new Error('crash'))),
    };
    await expect(migrateCluster(crashing, keys, undefined)).rejects.toThrow('crash');
    const halfway = await stored();
    expect(halfway['/stint/cluster/head']).toEqual({ format: 2, id: KEYS['/stint/cluster/head'].clusterId });
    expect(Object.values(halfway).map(({ kind }) => kind)).toEqual(expect.arrayContaining(['user', 'login']));

    const [a, b] = await Promise.all([start('a'), start('b')]);
    expect(Object.keys(await stored()).filter((key) => key.includes('/user/'))).toEqual([]);
    expect([await items(a, 'shop', 'keeper'), await items(b, 'shop', 'guest')]).toEqual([ITEMS, ITEMS]);
    for (const user of [CROWD[0], CROWD.at(-1)]) await a.connect('shop', { user, password: 'guest-password' });
    await expect(items(a, 'private', 'guest')).rejects.toMatchObject({ code: '42501' });
    await b.connect('system', { user: 'boss', password: 'boss-password' });
    expect(
      await a.query("SELECT owner, cpu_weight::int, max_connections::int FROM sys.databases WHERE name = 'shop'"),
    ).toEqual([{ owner: 'keeper', cpu_weight: 250, max_connections: 77 }]);
    expect(await a.query('SELECT FROM sys.users')).toHaveLength(5 + CROWD.length);
    expect(await offeredSalt(a, 'nobody')).toBe(await offeredSalt(b, 'nobody'));
  });

  test('knows its users in a backup of that format, but not a newcomer with one of their names', async () => {
    const [node] = nodes;
    for (const sql of [
      "ALTER USER keeper PASSWORD 'newer'",
      'REVOKE ALL ON DATABASE shop FROM guest',
      'DROP USER guest',
      "CREATE USER guest PASSWORD 'guest-password'",
    ]) {
      await node.query(sql);
    }
    const { stderr } = await stint(node, ['restore', join(OLD, 'all.stint'), 'shop', '--as', 'copy']);
    expect(stderr).toContain('copy: owned by keeper, and granted to nobody');
    await expect(items(node, 'copy', 'guest')).rejects.toMatchObject({ code: '42501' });
  });
});

test('a backup of format 1 comes back whole on an empty node', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  expect((await stint(node, ['restore', join(OLD, 'all.stint')])).stderr).toContain(
    'Restored 2 databases and 4 users.',
  );
  expect([await items(node, 'shop', 'keeper'), await items(node, 'shop', 'guest')]).toEqual([ITEMS, ITEMS]);
  await node.connect('system', { user: 'boss', password: 'boss-password' });
});

test("a lone folder of format 1 keeps its rights, and its unknown users' salts, through crashes", async () => {
  const node = await TestNode.start({ copyOf: join(import.meta.dirname, 'fixtures', '1', 'data') });
  onTestFinished(() => node.stop());
  const salt = await offeredSalt(node, 'nobody');
  await node.restart();
  expect(await offeredSalt(node, 'nobody')).toBe(salt);
  const owner = await node.connect('shop', { user: 'keeper', password: 'keeper-password' });
  await owner.query('REVOKE ALL ON DATABASE shop FROM guest');
  await expect(node.connect('shop', { user: 'guest', password: 'guest-password' })).rejects.toMatchObject({
    code: '42501',
  });
});
