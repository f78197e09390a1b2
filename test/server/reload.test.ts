// SIGHUP makes a node read its certificates again.
import { once } from 'node:events';
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { createServer, get } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EtcdClient } from '../../src/cluster/etcd/client.ts';
import { Certificate } from '../../src/server/network/tls.ts';
import { temporaryDirectory } from '../storage/harness.ts';
import { TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const PATIENCE = { timeout: 60_000 };

async function issue(name: string) {
  const folder = temporaryDirectory();
  const files = { cert: join(folder, 'cert.pem'), key: join(folder, 'key.pem') };
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`.split(' ');
  await runProgram('openssl', [
    ...request,
    '-addext',
    'subjectAltName=IP:127.0.0.1',
    '-out',
    files.cert,
    '-keyout',
    files.key,
  ]);
  return { ...files, ca: await readFile(files.cert, 'utf8') };
}

async function hangUp(node: TestNode, logged: string): Promise<void> {
  const before = node.output.length;
  process.kill(node.pid, 'SIGHUP');
  await vi.waitFor(() => expect(node.output.slice(before)).toContain(logged), PATIENCE);
}

test('a node without certificates lives on', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  process.kill(node.pid, 'SIGHUP');
  expect(await node.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  expect(await node.kill('SIGTERM')).toBe(0);
});

testWith(['openssl'], 'both ports take a renewed certificate, but not half of one', async () => {
  const [first, second] = await Promise.all([issue('first'), issue('second')]);
  const node = await TestNode.start({ flags: ['--tls-cert', first.cert, '--tls-key', first.key] });
  onTestFinished(() => node.stop());
  const accepts = async (ca: string) => {
    const overHttp = once(
      get({ host: '127.0.0.1', port: node.httpPort, path: '/health', ca, agent: false }),
      'response',
    );
    const overWire = node.connect('system', { ssl: { ca, host: '127.0.0.1' } });
    return (await Promise.allSettled([overHttp, overWire])).map(({ status }) => status === 'fulfilled');
  };
  const open = await node.connect('system', { ssl: { ca: first.ca, host: '127.0.0.1' } });

  await copyFile(second.cert, first.cert);
  await hangUp(node, 'the certificates in use are kept');
  await writeFile(first.key, '');
  await hangUp(node, 'a file is empty');
  expect([await accepts(first.ca), await accepts(second.ca)].flat()).toEqual([true, true, false, false]);

  await copyFile(second.key, first.key);
  await hangUp(node, 'certificates reloaded');
  expect([await accepts(first.ca), await accepts(second.ca)].flat()).toEqual([false, false, true, true]);
  expect((await open.query('SELECT 1 AS n')).rows).toEqual([{ n: 1 }]);
});

testWith(['openssl'], "etcd's client presents a renewed certificate", async () => {
  const [own, first, second] = await Promise.all([issue('server'), issue('first'), issue('second')]);
  const seen = [];
  const [cert, key] = await Promise.all([readFile(own.cert), readFile(own.key)]);
  const server = createServer({ cert, key, ca: [first.ca, second.ca], requestCert: true }, (request, response) => {
    seen.push(request.socket.getPeerCertificate().subject.CN);
    response.writeHead(200, { connection: 'close' }).end('{"header": {"revision": "1"}}\n');
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const certificate = new Certificate('flags', { ca: own.cert, cert: first.cert, key: first.key });
  const urls = [`https://127.0.0.1:${server.address().port}`];
  const etcd = new EtcdClient({ urls, tls: { secureContext: certificate.context } });
  await etcd.call('kv/range', {});
  await Promise.all([copyFile(second.cert, first.cert), copyFile(second.key, first.key)]);
  certificate.reload();
  await etcd.call('kv/range', {});
  expect(seen).toEqual(['first', 'second']);
});
