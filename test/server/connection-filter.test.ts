import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { filterConnections } from '../../src/server/network/connection-filter.ts';

test.runIf(process.platform === 'linux')(
  'a filter ignores the addresses that it lists, until it is replaced',
  async () => {
    const server = createServer((socket) => socket.end()).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    const attempt = (localAddress: string) => once(connect({ host: '127.0.0.1', port, localAddress }).resume(), 'end');
    const others = Array.from({ length: 62 }, (_, index) => `2001:db8::${index}`);
    filterConnections(server, new Map([...others, '127.0.0.2', '::ffff:127.0.0.3'].map((address) => [address, 1])));

    const ignored = [attempt('127.0.0.2'), attempt('127.0.0.3')];
    await attempt('127.0.0.4');
    expect(await Promise.race([...ignored, sleep(50, 'ignored')])).toBe('ignored');
    filterConnections(server, new Map());
    await Promise.all(ignored);
  },
);
