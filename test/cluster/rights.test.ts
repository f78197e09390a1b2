// A node that is cut off from etcd still has users and rights that the cluster has taken away.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';
import { offeredSalt } from '../support/salt.ts';

const LOSSES = {
  dropped: ['DROP USER dropped'],
  demoted: ['ALTER USER demoted NOSUPERUSER'],
  barred: ['ALTER USER barred NOLOGIN'],
  rekeyed: ["ALTER USER rekeyed PASSWORD 'new'"],
  replaced: ['DROP USER replaced', "CREATE USER replaced SUPERUSER PASSWORD 'old'"],
};

describeWith(['etcd'], 'stale rights', () => {
  let cluster: TestCluster;
  let healthy: TestNode;
  let cut: TestNode;
  let sleeper: { query_id: string; session_id: number };
  let seenAcross: unknown;
  const stale: Record<string, pg.Client> = {};
  const outcome = (client, sql) =>
    client.query(sql).then(
      ({ rows }) => rows,
      ({ code }) => code,
    );

  beforeAll(async () => {
    cluster = await TestCluster.start(2);
    [healthy, cut] = cluster.nodes;
    for (const name of ['shop', 'spare'])
      await healthy.query(`CREATE DATABASE ${name} replicas = 0 primary_node = '${healthy.id}'`);
    await healthy.query(`CREATE DATABASE near replicas = 0 primary_node = '${cut.id}'`);
    for (const name of ['shop', 'spare', 'near']) await healthy.query('CREATE TABLE secrets (id int)', name);
    await cut.query("ALTER DATABASE spare SET app.colour = 'blue'");
    seenAcross = await cut.query("SELECT current_setting('app.colour') AS value", 'spare');
    for (const user of Object.keys(LOSSES)) {
      await healthy.query(`CREATE USER ${user} SUPERUSER PASSWORD 'old'`);
      stale[user] = await cut.connect('system', { user, password: 'old' });
    }
    (await healthy.connect('shop')).query('SELECT pg_sleep(1000)').catch(() => {});
    const sleepers = () => healthy.query("SELECT query_id, session_id FROM sys.queries WHERE database = 'shop'");
    await vi.waitFor(async () => expect(await sleepers()).toHaveLength(1), PATIENTLY);
    [sleeper] = await sleepers();
    cluster.cut(cut, 'etcd');
    for (const sql of Object.values(LOSSES).flat()) await healthy.query(sql);
  });
  afterAll(() => cluster?.stop());

  test('a setting that was stored through one node reaches a session on the other', () => {
    expect(seenAcross).toEqual([{ value: 'blue' }]);
  });

  test.each(Object.keys(LOSSES))('an administrator who was %s can drop, kill and see nothing', async (user) => {
    const client = stale[user];
    expect(await outcome(client, 'DROP DATABASE spare WITH (FORCE)')).toBe('42501');
    expect(await outcome(client, 'DROP DATABASE spare')).toBe('42501');
    expect(await outcome(client, `KILL QUERY '${sleeper.query_id}'`)).toMatch(/57P03|42704/);
    await outcome(client, `SELECT pg_terminate_backend(${sleeper.session_id})`);
    expect(await outcome(client, 'SELECT pg_cancel_backend(pg_backend_pid())')).toBe('57P03');
    for (const view of ['queries', 'query_stats', 'node_query_stats', 'tables']) {
      expect(await outcome(client, `SELECT * FROM sys.${view}`), view).toEqual([]);
    }
    expect(await outcome(client, 'BACKUP DATABASE')).toBe('57P03');
    expect(await healthy.query('SELECT * FROM secrets', 'spare')).toEqual([]);
    expect(await healthy.query("SELECT query_id, session_id FROM sys.queries WHERE database = 'shop'")).toEqual([
      sleeper,
    ]);
  });

  test('an administrator who still is one can look into the outage', async () => {
    expect(await cut.query("SELECT FROM sys.database_usage WHERE database = 'near'")).toHaveLength(1);
    expect(await cut.query("SELECT FROM sys.queries WHERE database = 'shop'")).toHaveLength(1);
  });

  test('changes that were waiting for etcd are judged by what it holds', async () => {
    const catalog = async () => [
      await healthy.query("SELECT to_jsonb(d) - 'history_since' FROM sys.databases d ORDER BY name"),
      await healthy.query('SELECT * FROM sys.users ORDER BY name'),
    ];
    const before = await catalog();
    const changes = [
      'DROP DATABASE near WITH (FORCE)',
      "ALTER DATABASE shop SET disk_quota = '8kB'",
      'ALTER SYSTEM SET cpu_rate = 1',
      "CREATE USER accomplice SUPERUSER PASSWORD 'x'",
      'CREATE DATABASE mine',
    ];
    const waiting = Object.values(stale).map((client, at) => outcome(client, changes[at]));
    // The node takes requests in order, so the changes have reached it.
    await cut.query('SELECT FROM sys.users');
    cluster.mend(cut);
    for (const code of await Promise.all(waiting)) expect(code).toMatch(/42501|57P0[13]/);
    await cluster.untilServing(2, healthy);
    // A change of its own queues behind those.
    await cut.query('ALTER DATABASE shop RESET cpu_weight');
    expect(await catalog()).toEqual(before);
  });

  test("an unknown user's salt is its own, and the same on every node and after a restart", async () => {
    const salt = await offeredSalt(healthy, 'nobody');
    expect(await offeredSalt(cut, 'nobody')).toBe(salt);
    expect(await offeredSalt(cut, 'somebody')).not.toBe(salt);
    await cut.restart('SIGTERM');
    expect(await offeredSalt(cut, 'nobody')).toBe(salt);
  });
});
