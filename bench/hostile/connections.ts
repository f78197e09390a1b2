// What a client can hoard, leave unread or send in bulk.

import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import { finished, pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import copyStreams from 'pg-copy-streams';
import { LIMITS } from '../../src/base/limits.ts';
import { Clients } from '../clients/client.ts';
import { HTTP_LOOPS } from '../clients/http-loops.ts';
import { type Loop, startLoop } from '../clients/loop.ts';
import { WIRE_LOOPS } from '../clients/wire-loops.ts';
import { connect, type Database } from '../servers/database.ts';
import { type Case, crowd, ENDLESS, list, send } from './case.ts';

const HOLD_MS = 700;

const times = <Result>(count: number, start: () => Promise<Result>): Promise<Result[]> =>
  Promise.all(Array.from({ length: count }, start));

async function leaveUnread(database: Database): Promise<void> {
  const clients = await times(100, () => database.connect());
  for (const client of clients) {
    client.connection.stream.pause();
    client.query(`SELECT repeat('x', 4000000) || n FROM ${ENDLESS} n`).catch(() => undefined);
  }
  await sleep(HOLD_MS);
  for (const client of clients) client.connection.stream.destroy();
}

async function staySilent({ url }: Database): Promise<void> {
  const { hostname, port } = new URL(url);
  const sockets = [];
  while (sockets.length < LIMITS.pendingLogins + 100) {
    const socket = connectSocket(Number(port), hostname).on('error', () => undefined);
    await once(socket, 'connect');
    sockets.push(socket);
  }
  for (const socket of sockets) socket.destroy();
}

async function bind(database: Database, sql: string, values: unknown[]): Promise<void> {
  await (await database.connect()).query(sql, values);
}

async function post({ server, name }: Database, sql: string): Promise<void> {
  const { username, password } = new URL(server.url);
  const response = await fetch(`${server.httpUrl}/v1/sql`, {
    method: 'POST',
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' },
    body: JSON.stringify({ database: name, sql }),
  });
  const body = await response.text();
  if (!response.ok) throw new Error(body);
}

async function copyInAndOut(database: Database, columns: string, line: string, count: number): Promise<void> {
  const client = await database.connect();
  await send(client, `CREATE TABLE t (${columns})`);
  await pipeline([`${line}\n`.repeat(count)], client.query(copyStreams.from('COPY t FROM STDIN')));
  await finished(client.query(copyStreams.to('COPY t TO STDOUT')).resume());
}

/** Has a crowd held at the door of a capped database, and then hang up all at once. */
async function loopWhileCapped(database: Database, name: string): Promise<void> {
  const { username: user, password, port } = new URL(database.url);
  const ports = { pgPort: Number(port), httpPort: Number(new URL(database.server.httpUrl as string).port) };
  const login = { user, password: decodeURIComponent(password), database: database.name };
  const clients = new Clients({ ...ports, ...login, usesTls: false, address: '127.0.0.1' });
  await database.setOption('cpu_rate', 10_000);
  try {
    await startLoop([...WIRE_LOOPS, ...HTTP_LOOPS].find((loop) => loop.name === name) as Loop, clients, 300);
    await sleep(HOLD_MS);
  } finally {
    clients.close();
  }
}

export const CONNECTIONS: Record<string, Case> = {
  'hoard-prepared': list(LIMITS.preparedStatements + 1, (i) => `PREPARE p${i} AS SELECT ${i}`, ';'),
  'hoard-cursors': `BEGIN; ${list(LIMITS.portals + 1, (i) => `DECLARE c${i} CURSOR FOR SELECT ${i}`, ';')}`,
  'hoard-cursor-rows': `BEGIN; ${list(
    200,
    (i) => `DECLARE c${i} CURSOR FOR SELECT octet_length(v) FROM
      (SELECT upper(repeat('a', 8000000 + n)) AS v FROM generate_series(1, 9) n OFFSET 0) s; FETCH c${i}`,
    ';',
  )}`,
  'hoard-savepoints': `BEGIN; ${'SAVEPOINT s;'.repeat(LIMITS.savepoints + 1)}`,
  'hoard-settings': list(1000, (i) => `SET my.s${i} = '${'x'.repeat(1000)}'`, ';'),
  'hoard-plans': async (database) => {
    const client = await database.connect();
    for (let i = 0; i < 300; i++) await send(client, `SELECT ${list(200, (column) => `1 AS c${i}_${column}`)}`);
  },
  'client-unread': leaveUnread,
  'client-parameters': (database) =>
    bind(database, `SELECT 0 IN (${list(LIMITS.parameters, (i) => `$${i + 1}`)})`, Array(LIMITS.parameters).fill(1)),
  'client-array-parameter': (database) =>
    bind(database, 'SELECT cardinality($1::timestamptz[])', [Array(LIMITS.arrayElements).fill('2020-01-01 10:00')]),
  'copy-rows': (database) => copyInAndOut(database, 'n integer, s text', '1\tabc', 200_000),
  'copy-escapes': (database) => copyInAndOut(database, 's text', '\\t'.repeat(LIMITS.valueBytes / 8), 1),
  'copy-costly-fields': (database) =>
    copyInAndOut(
      database,
      list(50, (i) => `c${i} jsonb`),
      list(50, () => `[${list(30_000, (i) => i)}]`, '\t'),
      1,
    ),
  'client-long-requests': crowd(4, `SELECT 1 -- ${'x'.repeat(LIMITS.statementBytes - 100)}`),
  'client-http-result': (database) => post(database, `SELECT repeat(chr(1), ${LIMITS.valueBytes / 2})`),
  'client-http-request': (database) => post(database, `SELECT 1 -- ${'é'.repeat(LIMITS.statementBytes / 2 - 100)}`),
  'client-logins': (database) => times(300, async () => (await connect(database.url)).end()),
  'client-held-logins': (database) => loopWhileCapped(database, 'wire-connect'),
  'client-held-requests': (database) => loopWhileCapped(database, 'http-syntax'),
  'client-silent': staySilent,
};
