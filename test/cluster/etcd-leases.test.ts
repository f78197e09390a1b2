// Leases, readiness and metrics while etcd is slow, split or without a leader.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import type { EtcdMember } from '../../bench/servers/etcd.ts';
import { EtcdClient, encode } from '../../src/cluster/etcd/client.ts';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith, testWith } from '../support/programs.ts';

const status = async (node: TestNode, path: string) =>
  (await node.http(path, { headers: { authorization: '' } })).status;

async function metric(node: TestNode, name: string) {
  const lines = (await (await node.http('/metrics')).text()).split('\n');
  return Number(lines.find((line) => line.startsWith(`${name} `))?.split(' ')[1]);
}

describeWith(['etcd'], 'an etcd of three members', () => {
  let cluster: TestCluster;
  let first: TestNode;
  let second: TestNode;
  beforeAll(async () => {
    cluster = await TestCluster.start(2, { members: 3 });
    [first, second] = cluster.nodes;
    await first.query(`CREATE DATABASE shop primary_node = '${first.id}'`);
    await first.query('CREATE TABLE t (id int)', 'shop');
  });
  afterAll(() => cluster?.stop());

  const leader = () => vi.waitUntil(() => cluster.etcd.leader(), PATIENTLY) as Promise<EtcdMember>;
  const othersThan = (member: EtcdMember) => cluster.etcd.members.filter((other) => other !== member);
  const untilReady = () =>
    Promise.all(cluster.nodes.map((node) => expect.poll(() => status(node, '/ready'), PATIENTLY).toBe(200)));

  /** Runs a fault under an open transaction, until it has once been over soon enough for the lease to promise anything. */
  async function survives(fault: (commit: () => Promise<unknown>, client: Client) => Promise<'brief' | 'too long'>) {
    for (;;) {
      await untilReady();
      const client = await vi.waitFor(() => first.connect('shop'), PATIENTLY);
      await client.query('BEGIN; INSERT INTO t VALUES (1)');
      let outcome: Promise<unknown> | undefined;
      const commit = () => {
        outcome = client.query('INSERT INTO t VALUES (1); COMMIT').then(() => 'committed', String);
        return outcome;
      };
      const length = await fault(commit, client);
      await outcome;
      await client.end();
      if (length === 'brief') return expect(await outcome).toBe('committed');
    }
  }

  test.each(['kill', 'freeze'] as const)('a transaction outlives a leader that meets %s', (fault) =>
    survives(async (commit, client) => {
      const lost = await leader();
      const [{ id }, [survivor]] = [await lost.status(), othersThan(lost)];
      const startMs = performance.now();
      await lost[fault]();
      const isReplaced = async () => ![id, undefined].includes((await survivor.status().catch(() => ({}))).leader);
      const election = vi.waitUntil(isReplaced, PATIENTLY).then(() => performance.now() - startMs);
      for (; performance.now() < startMs + 3200; await sleep(50)) await client.query('SELECT 1').catch(() => {});
      await commit();
      const electionMs = await election;
      await (fault === 'kill' ? lost.restart() : lost.thaw());
      // Split votes can outlast the lease and its grace.
      return electionMs < 3000 ? 'brief' : 'too long';
    }),
  );

  test('a transaction waits out a renewal that comes after the deadline', async () => {
    const etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
    onTestFinished(() => etcd.close());
    await survives(async (commit) => {
      // The lease lives on in etcd, as it does through an election.
      const { kvs } = await etcd.call('kv/range', { key: encode(`/stint/members/${first.id}`) });
      const renewals = setInterval(() => etcd.call('lease/keepalive', { ID: kvs[0].lease }).catch(() => {}), 500);
      try {
        cluster.cut(first, 'etcd');
        await expect.poll(() => status(first, '/ready'), PATIENTLY).toBe(503);
        const renewedAtMs = performance.now() - 1000 * (await metric(first, 'stint_etcd_renewal_age_seconds'));
        expect(await Promise.race([commit(), sleep(300)])).not.toBe('committed');
        cluster.mend(first);
        await expect.poll(() => status(first, '/ready'), PATIENTLY).toBe(200);
        return performance.now() - renewedAtMs < 3900 ? 'brief' : 'too long';
      } finally {
        clearInterval(renewals);
        cluster.mend(first);
      }
    });
  });

  const stallsOn = (role: string, choose: (leader: EtcdMember) => EtcdMember) => async () => {
    await untilReady();
    // With `async`, nothing but its lease can stop the old primary from acknowledging.
    await first.query(`CREATE DATABASE ${role} replication = 'async' primary_node = '${first.id}'`);
    onTestFinished(
      async () => void (await vi.waitFor(() => second.query(`DROP DATABASE ${role} WITH (FORCE)`), PATIENTLY)),
    );
    const client = await first.connect(role);
    await client.query('CREATE TABLE t (id int)');
    await new Copies(first, role).untilInSync(2, first);
    const stalled = choose(await leader());
    const stall = ['-f', '-e', 'trace=fdatasync', '-e', 'inject=fdatasync:delay_enter=100s', '-p', `${stalled.pid}`];
    cluster.cutFrom(first, othersThan(stalled));
    cluster.cutFrom(second, [stalled]);
    const tracer = spawn('strace', stall);
    onTestFinished(async () => {
      tracer.kill('SIGKILL');
      for (const node of cluster.nodes) cluster.mend(node);
      await stalled.restart();
    });
    expect(String(await once(tracer.stderr, 'data'))).toContain('attached');
    fetch(`${stalled.url}/v3/kv/put`, { method: 'POST', body: JSON.stringify({ key: btoa('other') }) }).catch(() => {});
    await cluster.untilServing(1, second);
    await expect.poll(() => cluster.primaryOf(role, second), PATIENTLY).toBe(second);
    await expect(client.query('INSERT INTO t VALUES (2)')).rejects.toThrow();
    expect(await status(first, '/ready')).toBe(503);
  };

  testWith(
    ['strace'],
    'a leader whose disk has stalled keeps no old primary serving',
    stallsOn('leader', (one) => one),
  );

  testWith(
    ['strace'],
    'nor does such a follower keep a node from being replaced',
    stallsOn('follower', (one) => othersThan(one)[0]),
  );

  test('with etcd frozen a node is healthy but not ready, and its metrics say why', async () => {
    await untilReady();
    expect(await metric(first, 'stint_etcd_lease_held')).toBe(1);
    cluster.etcd.freeze();
    onTestFinished(() => cluster.etcd.thaw());
    await expect.poll(() => status(first, '/ready'), PATIENTLY).toBe(503);
    expect(await status(first, '/health')).toBe(200);
    expect(await metric(first, 'stint_etcd_lease_held')).toBe(0);
    expect(await metric(first, 'stint_etcd_renewal_age_seconds')).toBeGreaterThan(1);
  });

  test("a stopped node's copies are not in sync, in the view or in the metrics", async () => {
    await untilReady();
    await first.query(`CREATE DATABASE idle primary_node = '${first.id}'`);
    await first.query(`CREATE DATABASE single replicas = 0 primary_node = '${second.id}'`);
    await new Copies(first, 'shop').untilInSync(2, first);
    const databases = (state: string) => metric(first, `stint_cluster_databases{state="${state}"}`);
    await expect.poll(() => databases('healthy'), PATIENTLY).toBe(3);
    await first.query('INSERT INTO t VALUES (3)', 'shop');
    const lag = () => metric(first, 'stint_database_replication_lag_seconds{database="shop"}');
    await expect.poll(lag, PATIENTLY).toBe(0);
    await second.kill('SIGTERM');
    await cluster.untilServing(1, first);
    expect(await new Copies(first, 'idle').list()).toMatchObject([{ in_sync: true }, { in_sync: false }]);
    expect(await Promise.all(['healthy', 'degraded', 'unavailable'].map(databases))).toEqual([0, 2, 1]);
    expect(await metric(first, 'stint_cluster_nodes{state="down"}')).toBe(1);
    expect([await metric(first, 'stint_primaries'), await metric(first, 'stint_copies{state="in_sync"}')]).toEqual([
      2, 2,
    ]);
  });
});

testWith(['etcd'], 'REVOKE outwaits a cut-off node, however long etcd makes its lease', async () => {
  const cluster = await TestCluster.start(2, { electionTimeoutMs: 5000 });
  onTestFinished(() => cluster.stop());
  const [door, victim] = cluster.nodes;
  await door.query("CREATE USER app PASSWORD 'secret'");
  await door.query(`CREATE DATABASE shop replicas = 0 primary_node = '${victim.id}'`);
  await door.query('GRANT ALL ON DATABASE shop TO app');
  const client = await victim.connect('shop', { user: 'app', password: 'secret' });
  await client.query('CREATE TABLE t (id int)');
  cluster.cut(victim, 'etcd');
  await door.query('REVOKE ALL ON DATABASE shop FROM app');
  await expect(client.query('INSERT INTO t VALUES (1)')).rejects.toThrow();
});
