import { spawn } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Clients } from '../../bench/clients/client.ts';
import { freePort } from '../../bench/servers/ports.ts';
import { listedAddresses, readHeader } from '../../src/server/network/proxy-protocol.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { ADMIN_PASSWORD, TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const BALANCER = '127.0.0.9';
const WHO = 'SELECT client_address FROM sys.sessions WHERE session_id = pg_backend_pid()';

async function startNode(folder: string, usesTls: boolean): Promise<TestNode> {
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(' ');
  await runProgram('openssl', [...request, '-out', cert, '-keyout', key]);
  const tls = usesTls ? ['--tls-cert', cert, '--tls-key', key] : [];
  const node = await TestNode.start({ flags: ['--proxy-protocol', `10.0.0.0/8, ${BALANCER}`, ...tls] });
  onTestFinished(() => node.stop());
  return node;
}

for (const [version, usesTls] of [
  ['send-proxy', false],
  ['send-proxy-v2', true],
] as const) {
  testWith(['haproxy', 'openssl'], `clients keep their address behind HAProxy's ${version}`, async () => {
    const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const node = await startNode(folder, usesTls);
    const ports = { pgPort: await freePort(), httpPort: await freePort() };
    const sections = (['pgPort', 'httpPort'] as const).map(
      (door) =>
        `listen ${door}\n bind 127.0.0.1:${ports[door]}\n server node 127.0.0.1:${node[door]} source ${BALANCER} ${version}\n`,
    );
    await writeFile(join(folder, 'haproxy.cfg'), sections.join(''));
    const haproxy = spawn('haproxy', ['-n', '100', '-f', join(folder, 'haproxy.cfg')], { stdio: 'ignore' });
    onTestFinished(() => void haproxy.kill('SIGKILL'));

    const login = { usesTls, user: 'admin', password: ADMIN_PASSWORD, database: 'system' };
    const addressesSeen = async (clients: Clients) => {
      onTestFinished(() => clients.close());
      const { rows } = await (await clients.logIn()).query(WHO);
      const { results } = JSON.parse(await clients.http(clients.agent(false), { body: { sql: WHO } }));
      return [rows[0].client_address, results[0].rows[0][0]];
    };
    const proxied = new Clients({ ...login, ...ports, address: '127.0.0.5' });
    expect(await vi.waitFor(() => addressesSeen(proxied), PATIENTLY)).toEqual(['127.0.0.5', '127.0.0.5']);
    const direct = { ...login, pgPort: node.pgPort, httpPort: node.httpPort };
    expect(await addressesSeen(new Clients({ ...direct, address: '127.0.0.6' }))).toEqual(['127.0.0.6', '127.0.0.6']);
    await expect(addressesSeen(new Clients({ ...direct, address: BALANCER }))).rejects.toThrow();
  });
}

test('a header is read whole or not at all, wherever it is cut', () => {
  const binary = (rest: string) => Buffer.from(`0d0a0d0a000d0a515549540a${rest}`, 'hex');
  const headers = [
    [Buffer.from('PROXY TCP6 2001:db8::1 ::1 5 7432\r\n'), '2001:db8::1'],
    [Buffer.from('PROXY UNKNOWN\r\n'), undefined],
    [binary(`2121002720010db8${'00'.repeat(11)}01${'00'.repeat(23)}`), '2001:db8::1'],
    [binary('20000000'), undefined],
  ] as const;
  for (const [header, address] of headers) {
    for (let end = 0; end < header.length; end++) expect(readHeader(header.subarray(0, end))).toBe('incomplete');
    expect(readHeader(Buffer.concat([header, Buffer.from('GET')]))).toEqual({ bytes: header.length, address });
  }
  const bad = ['GET /', 'PROXY TCP4 <b> 1.1.1.1 1 2\r\n', `PROXY ${'x'.repeat(101)}`].map((text) => Buffer.from(text));
  for (const header of [...bad, binary('21110000'), binary('2111ffff')]) expect(readHeader(header)).toBe('invalid');
});

test('the list takes addresses and ranges of both families', () => {
  const isListed = listedAddresses('10.1.0.0/16,fd00::/8');
  expect(['10.1.2.3', '::ffff:10.1.2.3', 'fd00::1', '10.2.0.1', ''].map(isListed)).toEqual([
    true,
    true,
    true,
    false,
    false,
  ]);
  expect(() => listedAddresses('balancer.example.com')).toThrow('is not an IP address or range');
});
