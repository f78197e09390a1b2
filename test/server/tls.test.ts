import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { get } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { Clients } from '../../bench/clients/client.ts';
import { startLoop } from '../../bench/clients/loop.ts';
import type { Authenticator } from '../../src/server/login/authenticator.ts';
import type { Router } from '../../src/server/threads/router.ts';
import { WireDoor } from '../../src/server/wire/door.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { ADMIN_PASSWORD, TestNode } from '../support/node.ts';
import { payersOfStrangers } from '../support/payers.ts';
import { runProgram, testWith } from '../support/programs.ts';
import { message, RawClient } from '../support/raw-client.ts';

const PATIENCE = { timeout: 60_000 };
const SSL_REQUEST = message('', 80877103);
const STARTUP = message('', 3 << 16, 'user', 'admin', '');

interface Secured {
  node: TestNode;
  folder: string;
  certFile: string;
  ca: string;
}

async function startSecured(): Promise<Secured> {
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext';
  const names = 'subjectAltName=IP:127.0.0.1,DNS:localhost';
  await runProgram('openssl', [...request.split(' '), names, '-out', certFile, '-keyout', keyFile]);
  const node = await TestNode.start({ flags: ['--tls-cert', certFile, '--tls-key', keyFile] });
  await node.createDatabase('shop');
  return { node, folder, certFile, ca: await readFile(certFile, 'utf8') };
}

let started: Promise<Secured> | undefined;

function secured(): Promise<Secured> {
  started ??= startSecured();
  return started;
}

afterAll(async () => {
  if (!started) return;
  const { node, folder } = await started;
  await node.stop();
  await rm(folder, { recursive: true });
});

testWith(['openssl'], 'a session under TLS knows its connection, and hears notifications while idle', async () => {
  const { node, ca } = await secured();
  const client = await node.connect('shop', { ssl: { ca } });
  const { rows } =
    await client.query(`SELECT ssl, version, host(inet_server_addr()) AS host, inet_server_port() AS port,
      inet_client_port() AS own, client_port
    FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE pid = pg_backend_pid()`);
  const own = client.connection.stream.localPort;
  expect(rows).toEqual([
    { ssl: true, version: 'TLSv1.3', host: '127.0.0.1', port: client.port, own, client_port: own },
  ]);
  const heard: string[] = [];
  client.on('notification', ({ payload }) => heard.push(payload));
  await client.query('LISTEN c');
  await (await node.connect('shop', { ssl: { ca } })).query("NOTIFY c, 'sealed'");
  await expect.poll(() => heard).toEqual(['sealed']);
});

testWith(['openssl'], 'large messages pass both ways under TLS, and errors arrive', async () => {
  const { node, ca } = await secured();
  const client = await node.connect('shop', { ssl: { ca } });
  const text = 'é'.repeat(2e6);
  expect((await client.query('SELECT $1::text AS text', [text])).rows[0].text === text).toBe(true);
  await expect(client.query('SELECT pg_terminate_backend(pg_backend_pid())')).rejects.toMatchObject({ code: '57P01' });
  await expect(node.connect('shop', { ssl: { ca }, password: 'wrong' })).rejects.toMatchObject({ code: '28P01' });
  await expect(node.connect('shop', { ssl: { ca }, options: '-c nonsense=1' })).rejects.toMatchObject({
    code: '42704',
  });
});

testWith(
  ['openssl'],
  'a TLS client that stops reading pauses its query, and one that leaves frees its locks',
  async () => {
    const { node, ca } = await secured();
    const client = await node.connect('shop', { ssl: { ca }, application_name: 'slow' });
    await client.query('CREATE TABLE held (id int PRIMARY KEY)');
    await client.query('BEGIN; INSERT INTO held VALUES (1)');
    const { stream } = client.connection;
    stream.pause();
    const unread = client.query("SELECT repeat('x', 1000) FROM generate_series(1, 1000000000)").catch(() => 'ended');
    const state = "SELECT waiting_for FROM sys.queries WHERE application_name = 'slow'";
    await vi.waitFor(async () => expect(await node.query(state)).toEqual([{ waiting_for: 'client' }]), PATIENCE);
    stream.destroy();
    expect(await unread).toBe('ended');
    expect(await node.query('INSERT INTO held VALUES (1) RETURNING id', 'shop')).toEqual([{ id: 1 }]);
  },
);

testWith(['openssl', 'psql'], 'psql verifies the node, and cancels', async () => {
  const { node, certFile } = await secured();
  const env = { ...node.libpqEnv('shop'), PGSSLMODE: 'verify-full', PGSSLROOTCERT: certFile };
  const psql = runProgram('psql', ['-X', '-c', 'SELECT pg_sleep(1000)'], { env });
  const running = "SELECT 1 FROM sys.queries WHERE application_name = 'psql'";
  await vi.waitFor(async () => expect(await node.query(running)).toHaveLength(1), PATIENCE);
  psql.signal('SIGINT');
  expect((await psql).stderr).toContain('canceling statement due to user request');
});

testWith(['openssl'], 'HTTP is served only under TLS', async () => {
  const { node, ca } = await secured();
  const request = get(`https://127.0.0.1:${node.httpPort}/metrics`, { ca, auth: `admin:${ADMIN_PASSWORD}` });
  const [response] = await once(request, 'response');
  expect(response.resume().statusCode).toBe(200);
  await expect(node.http('/health')).rejects.toThrow('fetch failed');
});

testWith(['openssl'], 'plain text after a request for TLS is refused', async () => {
  const { node } = await secured();
  expect(await (await RawClient.open(node.pgPort)).ask(SSL_REQUEST, STARTUP)).toEqual(['FATAL 08P01']);
  const client = await RawClient.open(node.pgPort);
  client.send(SSL_REQUEST);
  expect(String(await client.bytes(1))).toBe('S');
  expect(await client.ask(STARTUP)).not.toContain('R');
  expect(await node.query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
});

test('with a certificate, a client on another machine must use TLS', async () => {
  const door = new WireDoor({} as Authenticator, {} as Router, payersOfStrangers(), createSecureContext());
  onTestFinished(() => door.close());
  door.server.prependListener('connection', (socket) =>
    Object.defineProperty(socket, 'remoteAddress', { value: '192.0.2.1' }),
  );
  await once(door.server.listen(0, '127.0.0.1'), 'listening');
  const client = await RawClient.open((door.server.address() as AddressInfo).port);
  expect(await client.ask(STARTUP)).toEqual(['FATAL 28000']);
});

test('handshakes from an address whose clients hang up are paced, and still succeed', async () => {
  const { pgPort, httpPort } = (await secured()).node;
  const login = { user: 'admin', password: ADMIN_PASSWORD, database: 'shop' };
  const clients = new Clients({ pgPort, httpPort, ...login, usesTls: true, address: '127.0.0.1' });
  onTestFinished(() => clients.close());
  const round = async (): Promise<unknown> => once((await clients.open(httpPort, true)).resume().end(), 'close');
  const tally = await startLoop({ name: 'handshakes', begin: () => round }, clients, 4);
  await vi.waitFor(async () => {
    const before = tally.succeeded;
    await sleep(1000);
    expect(before).toBeGreaterThan(30);
    expect(tally.succeeded - before).toBeLessThan(30);
  }, PATIENTLY);
  expect(await clients.http(clients.agent(false), { path: '/v1/me' })).toContain('admin');
  expect((await (await clients.logIn()).query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
});
