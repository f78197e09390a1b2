// Loops on the wire protocol.

import { once } from 'node:events';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import type { Clients } from './client.ts';
import { BLOCKING, type Loop, PATIENCE_MS, type Round, WORK } from './loop.ts';

const CANCEL_REQUEST = 80877102;

function integers(...values: number[]): Buffer {
  return Buffer.from(new Int32Array(values).buffer).swap32();
}

function message(type: string, body = ''): Buffer {
  return Buffer.concat([Buffer.from(type), integers(body.length + 4), Buffer.from(body)]);
}

function querying(sql: string, config?: pg.ClientConfig): Loop['begin'] {
  return async (clients) => {
    const client = await clients.logIn(config);
    return () => client.query(sql);
  };
}

function reconnecting(use: (client: pg.Client) => unknown, config?: pg.ClientConfig): Loop['begin'] {
  return (clients) => async () => {
    const client = await clients.logIn(config);
    try {
      await use(client);
    } finally {
      await client.end();
    }
  };
}

/** Writes as fast as the node reads, and throws the answers away. */
function flooding(bytes: Buffer, first?: Buffer): Loop['begin'] {
  return async (clients) => {
    const socket = (await clients.logInRaw()).resume();
    if (first) socket.write(first);
    return () => new Promise((resolve, reject) => socket.write(bytes, (error) => (error ? reject(error) : resolve(0))));
  };
}

async function sendAndAwaitClose(socket: Socket, bytes: Buffer): Promise<void> {
  socket.resume().write(bytes);
  if (!socket.destroyed) await once(socket, 'close');
}

function cancelling(clients: Clients, sessionId: number, secret: number): Round {
  const request = integers(16, CANCEL_REQUEST, sessionId, secret);
  return async () => sendAndAwaitClose(await clients.open(clients.tenant.pgPort), request);
}

/** Hangs up once `leaving` has settled, unless it has logged in before. */
async function logInUntil(client: pg.Client, leaving: Promise<unknown>): Promise<void> {
  try {
    await Promise.race([client.connect(), leaving.then(() => Promise.reject(new Error('gave up')))]);
  } finally {
    client.connection.stream.destroy();
  }
}

const EXTENDED = Buffer.concat([message('P', '\0SELECT 1\0\0\0'), message('D', 'S\0'), message('H'), message('S')]);

export const WIRE_LOOPS: readonly Loop[] = [
  { name: 'wire-queue', options: 'max_queue_wait = 0', begin: querying(WORK) },
  { name: 'wire-retry', options: BLOCKING, begin: querying(WORK) },
  { name: 'wire-retry-timeout', options: BLOCKING, begin: querying(WORK, { statement_timeout: 1 }) },
  { name: 'wire-retry-reconnect', options: BLOCKING, begin: reconnecting((client) => client.query(WORK)) },
  { name: 'wire-connect', begin: reconnecting(() => {}) },
  {
    name: 'wire-full',
    options: 'max_connections = 1',
    begin: reconnecting(() => {}),
  },
  { name: 'wire-no-database', begin: reconnecting(() => {}, { database: 'missing' }) },
  { name: 'wire-syntax', begin: querying('SELEC 1') },
  { name: 'wire-empty', begin: querying(';') },
  { name: 'wire-sys', begin: querying('SELECT count(*) FROM sys.sessions') },
  { name: 'wire-extended', begin: flooding(Buffer.concat(new Array(100).fill(EXTENDED))) },
  { name: 'wire-oversize', begin: flooding(Buffer.alloc(65_536), Buffer.concat([Buffer.from('Q'), integers(1e9)])) },
  {
    name: 'wire-drip',
    async begin(clients) {
      const socket = await clients.logInRaw();
      socket.write(Buffer.concat([Buffer.from('Q'), integers(100_000)]));
      return () => sleep(1, socket.write(' '));
    },
  },
  { name: 'wire-garbage', begin: (clients) => async () => sendAndAwaitClose(await clients.logInRaw(), message('?')) },
  {
    name: 'wire-cancel',
    async begin(clients) {
      const key = (await clients.logIn()) as pg.Client & { processID: number; secretKey: number };
      return cancelling(clients, key.processID, key.secretKey);
    },
  },
  { name: 'wire-impatient', begin: (clients) => () => logInUntil(clients.wire(), sleep(PATIENCE_MS)) },
  {
    name: 'wire-hang-up',
    begin: (clients) => () => {
      const client = clients.wire();
      return logInUntil(client, once(client.connection, 'authenticationOk'));
    },
  },
  { name: 'wire-leak', begin: (clients) => () => clients.logIn() },
  {
    name: 'wire-abandon',
    begin: (clients) => async () => {
      const socket = await clients.logInRaw();
      socket.end(message('Q', `${WORK}\0`), () => socket.destroy());
      await once(socket, 'close');
    },
  },
  {
    name: 'wire-copy-rows',
    async begin(clients) {
      const socket = (await clients.logInRaw()).resume();
      const table = `t${socket.localPort}`;
      socket.write(
        Buffer.concat([message('Q', `CREATE TABLE ${table} (n int)\0`), message('Q', `COPY ${table} FROM STDIN\0`)]),
      );
      return () => new Promise((resolve) => socket.write(message('d', '1\n'), () => resolve(sleep(1))));
    },
  },
  { name: 'stranger-connect', begin: (clients) => async () => (await clients.open(clients.tenant.pgPort)).destroy() },
  {
    name: 'stranger-reset',
    begin: (clients) => async () => (await clients.open(clients.tenant.pgPort)).resetAndDestroy(),
  },
  { name: 'stranger-wire', begin: reconnecting(() => {}, { password: 'wrong' }) },
  { name: 'stranger-cancel', begin: (clients) => cancelling(clients, 1, 1) },
];
