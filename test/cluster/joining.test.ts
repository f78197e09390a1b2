// How nodes enter a cluster, or are kept out. This one uses TLS.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'node:tls';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CuttableProxy } from '../../bench/servers/proxy.ts';
import { EtcdClient, encode } from '../../src/cluster/etcd/client.ts';
import { Mirror } from '../../src/cluster/etcd/mirror.ts';
import { encodeFrame, readFrame } from '../../src/cluster/links/frames.ts';
import { proveAsCaller } from '../../src/cluster/links/handshake.ts';
import { withIdentity } from '../../src/server/cluster/identity.ts';
import { CLUSTER_SECRET, PATIENTLY, TestCluster } from '../support/cluster.ts';
import { runs } from '../support/fuzz.ts';
import { STINT, TestNode } from '../support/node.ts';
import { describeWith, runProgram } from '../support/programs.ts';

describeWith(['etcd', 'openssl'], 'joining', () => {
  let folder: string;
  let flags: string[];
  let cluster: TestCluster;
  let founder: TestNode;
  let lone: TestNode;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
    await runProgram('openssl', [...request.split(' '), '-out', cert, '-keyout', key]);
    flags = ['--tls-cert', cert, '--tls-key', key];
    [cluster, lone] = await Promise.all([TestCluster.start([{ flags }]), TestNode.start()]);
    [founder] = cluster.nodes;
    await founder.query('CREATE DATABASE shop');
    await lone.query("CREATE USER app PASSWORD 'secret'");
    await lone.query('ALTER SYSTEM SET cpu_rate = 900000');
    await lone.query('CREATE DATABASE shop OWNER app');
    await lone.query("CREATE TABLE t (s text); INSERT INTO t VALUES ('from before')", 'shop');
  });

  afterAll(async () => {
    await Promise.all([cluster?.stop(), lone?.stop()]);
    await rm(folder, { recursive: true });
  });

  test('flags that cannot work are refused by name', async () => {
    const serve = [STINT, 'serve', '--data-dir', folder, '--pg-port', '0', '--http-port', '0', '--cluster-port', '0'];
    const refuse = async (cause: string, STINT_CLUSTER_SECRET: string, ...more: string[]) => {
      const outcome = await runProgram('node', [...serve, ...more], { env: { STINT_CLUSTER_SECRET } });
      expect(outcome).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(cause) });
    };
    const { url, port } = cluster.etcd;
    await Promise.all([
      refuse('needs STINT_CLUSTER_SECRET', '', '--etcd', url),
      refuse('Write URLs such as', 'x', '--etcd', `localhost:${port}`),
      refuse('give its address', 'x', '--etcd', url, '--advertise-host', '0.0.0.0'),
      refuse('needs --etcd', 'x', '--role', 'rdonly'),
    ]);
  });

  test('a node is kept out by another secret, a lack of TLS or a name that is taken', async () => {
    const env = { STINT_CLUSTER_SECRET: 'wrong' };
    await expect(cluster.add({ flags, env }, lone)).rejects.toThrow('has another STINT_CLUSTER_SECRET');
    await expect(cluster.add({}, lone)).rejects.toThrow('uses TLS and this node does not');
    await expect(cluster.add({ flags }, lone)).rejects.toThrow('both this node and the cluster have database "shop"');
    expect(await founder.query('SELECT name FROM sys.users')).toEqual([{ name: 'admin' }]);
  });

  test('a lone node brings its databases, users and options', async () => {
    await founder.query('DROP DATABASE shop');
    await cluster.add({ flags }, lone);
    const client = await founder.connect('shop', {
      user: 'app',
      password: 'secret',
      ssl: { rejectUnauthorized: false },
    });
    expect((await client.query('SELECT s FROM t')).rows).toEqual([{ s: 'from before' }]);
    expect((await client.query('SELECT owner, cpu_rate FROM sys.databases')).rows).toEqual([
      { owner: 'app', cpu_rate: '900000' },
    ]);
  });

  test("a member's damaged requests get an answer, and harm nothing", async () => {
    const etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
    const { kvs } = await etcd.call('kv/range', {
      key: encode('/stint/catalog/login/'),
      range_end: encode('/stint/catalog/login0'),
    });
    etcd.close();
    const user = withIdentity({
      user: kvs.map(({ value }) => JSON.parse(atob(value)).user).find(({ name }) => name === 'admin'),
    });
    const sessionRequest = { ...user, databaseName: 'system', clientAddress: '', parameters: {} };
    const samples: [string, object][] = [
      ['view', { ...user, question: { kind: 'rows', view: 'tables', withClosed: true, oncePerDatabase: true } }],
      ['view', { ...user, question: { kind: 'history', from: { file: '', offset: 0 } } }],
      ['signal', { ...user, question: { kind: 'kill', nodeId: founder.id, queryNumber: 0 } }],
      [
        'http',
        { id: 1, sessionRequest, request: { sql: 'SELECT $1::text', params: ['a'], settings: {}, format: 'json' } },
      ],
      ['http open', sessionRequest],
      ['http close', { ...user, token: 'a' }],
      ['cancel', { sessionId: 1, secret: 1 }],
      ['drop', { ...user, databaseId: 'a', name: 'a', force: false }],
    ];
    const [{ address }] = await founder.query<{ address: string }>(
      `SELECT * FROM sys.nodes WHERE node_id = '${founder.id}'`,
    );
    const call = async (service: string, request: unknown): Promise<unknown> => {
      const socket = connect({ host: '127.0.0.1', port: Number(address.split(':')[1]), rejectUnauthorized: false });
      await once(socket.setNoDelay(), 'secureConnect');
      await proveAsCaller(socket, CLUSTER_SECRET);
      socket.write(encodeFrame([0, { from: lone.id, to: founder.id, service }]));
      await readFrame(socket);
      socket.write(encodeFrame([1, request]));
      return (await readFrame(socket).finally(() => socket.destroy()))[1];
    };
    expect(await call(...samples[3])).toHaveProperty('value');
    const [{ database_id: databaseId }] = await founder.query(
      "SELECT database_id FROM sys.databases WHERE name = 'shop'",
    );
    const part = { databaseId, call: { kind: 'resume', helperId: 'a', cpuUs: 1 } };
    expect(await call('part', part)).toMatchObject({ error: { code: '42501' } });
    expect(await call('part', { ...part, reader: { ...user, digest: 'old' } })).toMatchObject({
      error: { code: '28P01' },
    });
    const bystander = await founder.connect();
    const edits = fc.tuple(
      fc.constantFrom(...samples),
      fc.array(fc.nat(9), { minLength: 1, maxLength: 3 }),
      fc.jsonValue({ maxDepth: 1 }),
    );
    const property = fc.asyncProperty(edits, async ([[service, request], path, junk]) => {
      await call(service, replaced(request, path, junk));
      expect((await bystander.query('SELECT 1')).rowCount).toBe(1);
    });
    await fc.assert(property, runs(100));
  });

  test('a node that has missed a new password is not believed by the others', async () => {
    await founder.query("CREATE USER boss SUPERUSER PASSWORD 'old'");
    cluster.cut(founder, 'etcd');
    await lone.query("ALTER USER boss PASSWORD 'new'");
    const stale = { user: 'boss', password: 'old' };
    await expect(founder.connect('shop', stale)).rejects.toMatchObject({ severity: 'FATAL' });
    const { rows } = await (await founder.connect('system', stale)).query('SELECT DISTINCT node_id FROM sys.sessions');
    expect(rows).toEqual([{ node_id: founder.id }]);
    cluster.mend(founder);
    const logIn = () => founder.connect('system', stale).catch((error) => error.code);
    await expect.poll(logIn, PATIENTLY).toBe('28P01');
  });

  test('of three members of etcd, the one that answers is found', async () => {
    const [silent, alien] = [await CuttableProxy.start(cluster.etcd.port), await CuttableProxy.start(founder.httpPort)];
    silent.isCut = () => true;
    const urls = [silent, alien, cluster.etcd].map(({ port }) => `http://127.0.0.1:${port}`);
    const etcd = new EtcdClient({ urls, tls: {} });
    onTestFinished(() => {
      etcd.close();
      for (const proxy of [silent, alien]) proxy.stop();
    });
    expect(await etcd.callAny('kv/range', { key: encode('/stint/cluster/head') })).toMatchObject({ count: '1' });
  });

  test('a mirror whose missed changes were compacted away reads etcd afresh', async () => {
    const proxy = await CuttableProxy.start(cluster.etcd.port);
    const etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
    const mirror = new Mirror(
      new EtcdClient({ urls: [`http://127.0.0.1:${proxy.port}`], tls: {} }),
      expect.unreachable,
    );
    onTestFinished(() => {
      mirror.close();
      etcd.close();
      proxy.stop();
    });
    const table = mirror.table('test', ({ value }) => value);
    await mirror.open();
    await mirror.transact([], [table.put('old', 1)]);
    proxy.isCut = () => true;
    await etcd.call('kv/txn', { success: [table.delete('old')] });
    const { header } = await etcd.call('kv/txn', { success: [table.put('new', 2)] });
    await etcd.call('kv/compaction', { revision: header.revision });
    proxy.isCut = () => false;
    proxy.mend();
    await mirror.catchUp();
    expect([...table.rows]).toEqual([['new', 2]]);
  });

  test('a member cannot start alone again', async () => {
    await expect(lone.restart('SIGKILL', {})).rejects.toThrow("start the node with that cluster's --etcd");
  });

  test('a node stops serving when etcd is wiped, and does not found a cluster again unasked', async () => {
    await cluster.etcd.wipe();
    await expect.poll(() => founder.output, PATIENTLY).toContain("etcd no longer holds this node's cluster");
    await expect(founder.restart()).rejects.toThrow('this etcd holds no cluster');
  });
});

/** Each step of the path picks one of an object's fields. */
function replaced(value: unknown, [step, ...rest]: number[], junk: unknown): unknown {
  const names = value && typeof value === 'object' ? Object.keys(value) : [];
  if (step === undefined || names.length === 0) return junk;
  const name = names[step % names.length];
  return { ...(value as object), [name]: replaced((value as Record<string, unknown>)[name], rest, junk) };
}
