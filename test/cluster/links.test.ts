// Links between nodes, over real sockets.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { LIMITS } from '../../src/base/limits.ts';
import type { Member, Service } from '../../src/cluster/contract.ts';
import { encodeFrame, readFrame } from '../../src/cluster/links/frames.ts';
import { MESSAGE_VERSION, proveAsCaller } from '../../src/cluster/links/handshake.ts';
import { NodeLinks } from '../../src/cluster/links/links.ts';
import { Conversation } from '../../src/server/cluster/conversation.ts';
import { damagedBytes, runs } from '../support/fuzz.ts';
import { execute, message, query, SYNC } from '../support/raw-client.ts';

const ECHO: Service<unknown, unknown> = { name: 'echo' };
const WAIT_MS = 60_000;

async function pair(callerSecret = 'secret') {
  const members = new Map<string, Member>();
  const listeners: ((id: string, member: undefined) => void)[] = [];
  const membership = {
    member: (id: string) => members.get(id),
    members: () => [],
    onChange: listeners.push.bind(listeners),
  };
  const log = { debug() {}, info() {}, warn: vi.fn(), error() {} };
  const caller = new NodeLinks({ nodeId: 'a', secret: callerSecret, tls: undefined, log }, membership);
  const server = new NodeLinks({ nodeId: 'b', secret: 'secret', tls: undefined, log }, membership);
  onTestFinished(() => {
    for (const links of [caller, server]) links.close();
  });
  await once(server.server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.server.address() as AddressInfo;
  members.set('b', { id: 'b', host: '127.0.0.1', port, incarnation: 1 } as Member);
  const echo = vi.fn((request: unknown) => request);
  server.serve(ECHO, echo);
  const endLease = (): void => {
    members.delete('b');
    for (const listener of listeners) listener('b', undefined);
  };
  return { caller, server, echo, endLease, members, log, dial: () => connect(port, '127.0.0.1').on('error', () => {}) };
}

function finish(socket: Socket, bytes: Uint8Array): Promise<unknown> {
  return new Promise((resolve) => socket.on('close', resolve).end(bytes).resume());
}

test('messages arrive whole and in order, and errors reach the caller', async () => {
  const { caller, echo } = await pair();
  const sent = [1n, 'é', new Uint8Array(300_000).fill(7), { a: [null] }];
  for (const value of sent) void caller.send('b', ECHO, value);
  expect(await caller.call('b', ECHO, 'last', WAIT_MS)).toBe('last');
  expect(echo.mock.calls.map(([value]) => value)).toEqual([...sent, 'last']);
  echo.mockRejectedValue(new SqlError(SqlState.undefinedObject, 'absent'));
  await expect(caller.call('b', ECHO, 1, WAIT_MS)).rejects.toMatchObject({ code: '42704', message: 'absent' });
  const huge = new Uint8Array(LIMITS.linkFrameBytes);
  await expect(caller.call('b', ECHO, huge, WAIT_MS)).rejects.toMatchObject({ code: '54000' });
});

test('a call ends at its deadline or with the lease, and says whether it was sent', async () => {
  const { caller, echo, endLease } = await pair();
  echo.mockReturnValue(new Promise(() => {}));
  const endless = caller.call('b', ECHO, 1, Number.POSITIVE_INFINITY);
  await vi.waitFor(() => expect(echo).toHaveBeenCalled(), WAIT_MS);
  await expect(caller.call('b', ECHO, 2, 10)).rejects.toThrow('node b: no answer within 10 ms');
  endLease();
  await expect(endless).rejects.toMatchObject({ wasSent: true, message: 'node b: its lease has ended' });
  await expect(caller.call('b', ECHO, 3, WAIT_MS)).rejects.toMatchObject({ wasSent: false });
});

test('a caller with another secret reaches no service', async () => {
  const { caller, echo } = await pair('wrong');
  await expect(caller.call('b', ECHO, 1, WAIT_MS)).rejects.toThrow('another STINT_CLUSTER_SECRET');
  expect(echo).not.toHaveBeenCalled();
});

function greetingOf(version: number): Buffer {
  return Buffer.from(`STINT\0\0${String.fromCharCode(version)}`);
}

const OTHER_VERSION = `version ${MESSAGE_VERSION + 1}, and this node's have version ${MESSAGE_VERSION}`;

test('a caller of another version is told this one, and is logged', async () => {
  const { dial, log } = await pair();
  const socket = dial();
  socket.write(Buffer.concat([greetingOf(MESSAGE_VERSION + 1), Buffer.alloc(32)]));
  expect(Buffer.concat(await socket.toArray())).toEqual(greetingOf(MESSAGE_VERSION));
  await vi.waitFor(() => expect(log.warn.mock.calls[0][0].cause).toContain(OTHER_VERSION), WAIT_MS);
});

test('a call to a node of another version names both, and is not sent', async () => {
  const { caller, members } = await pair();
  const later = createServer((socket) => socket.resume().end(greetingOf(MESSAGE_VERSION + 1)));
  onTestFinished(() => void later.close());
  await once(later.listen(0, '127.0.0.1'), 'listening');
  members.set('c', { id: 'c', host: '127.0.0.1', port: (later.address() as AddressInfo).port } as Member);
  const message = expect.stringContaining(OTHER_VERSION);
  await expect(caller.call('c', ECHO, 1, WAIT_MS)).rejects.toMatchObject({ wasSent: false, message });
  await expect(caller.probe('c')).rejects.toMatchObject({ difference: message });
});

const OPENING = encodeFrame([0, { from: 'a', to: 'b', service: ECHO.name }]);
const CALLS = [{ id: 1, text: 'é', list: [1.5, 2n] }, new Uint8Array(9), null].map((value) => encodeFrame([1, value]));

test('without the proof, nothing reaches a service', async () => {
  const { echo, dial } = await pair();
  const unproved = Buffer.concat([greetingOf(MESSAGE_VERSION), Buffer.alloc(64), OPENING, ...CALLS]);
  const property = fc.asyncProperty(damagedBytes([unproved, OPENING]), async (bytes) => {
    await finish(dial(), bytes);
    expect(echo).not.toHaveBeenCalled();
  });
  await fc.assert(property, runs(100));
});

test('a damaged frame does no more than close its own connection', async () => {
  const { caller, dial } = await pair();
  const property = fc.asyncProperty(
    damagedBytes([OPENING]),
    damagedBytes(CALLS),
    fc.boolean(),
    async (opening, call, opens) => {
      const socket = dial();
      await proveAsCaller(socket, 'secret');
      if (opens) {
        socket.write(OPENING);
        await readFrame(socket);
      }
      await finish(socket, opens ? call : opening);
      expect(await caller.call('b', ECHO, 'alive', WAIT_MS)).toBe('alive');
    },
  );
  await fc.assert(property, runs(200));
});

const READY = message('Z', Buffer.from('I'));

test.each([
  ['an answered query', [query('a')], [message('C', 'a'), READY], 'idle'],
  ['an unanswered one', [query('a'), query('b')], [READY], 'busy'],
  ['one after a FunctionCall', [message('F', 'a'), query('b')], [message('E', 'SERROR', ''), READY], 'busy'],
  ['an Execute without Sync', [execute('')], [message('C', 'a')], 'busy'],
  ['one with it', [execute(''), SYNC], [message('C', 'a'), READY], 'idle'],
  ['half a row', [query('a')], [message('D', 'abc').subarray(0, 6)], 'nothing to add'],
  ['a last error', [query('a')], [message('E', 'SFATAL', '')], 'nothing to add'],
])('a relay follows %s, wherever the bytes are cut', (_name, sent, answered, ending) => {
  for (const size of [1, 3, 1000]) {
    const conversation = new Conversation();
    const [client, server] = [Buffer.concat(sent), Buffer.concat([READY, ...answered])];
    for (let at = 0; at < client.length; at += size) conversation.clientSent(client.subarray(at, at + size));
    for (let at = 0; at < server.length; at += size) conversation.serverSent(server.subarray(at, at + size));
    expect(conversation.ending).toBe(ending);
  }
});
