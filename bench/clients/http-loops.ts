// Loops on the HTTP API.

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpCall, Tenant } from './client.ts';
import { BLOCKING, type Loop, PATIENCE_MS, WORK } from './loop.ts';

const TOO_MANY_VALUES = Buffer.from(JSON.stringify({ sql: 'SELECT 1', params: [new Array(850_000).fill(1)] }));
const LONG_TEXT = 'x'.repeat(1_000_000);

function calling(call: (tenant: Tenant) => HttpCall, keepAlive = true): Loop['begin'] {
  return (clients) => {
    const agent = clients.agent(keepAlive);
    const made = call(clients.tenant);
    return () => clients.http(agent, made);
  };
}

function running(sql: string, params?: string[]): (tenant: Tenant) => HttpCall {
  return ({ database }) => ({ body: { database, sql, params } });
}

export const HTTP_LOOPS: readonly Loop[] = [
  { name: 'http-queue', options: 'max_queue_wait = 0', begin: calling(running(WORK)) },
  { name: 'http-retry', options: BLOCKING, begin: calling(running(WORK)) },
  { name: 'http-retry-reconnect', options: BLOCKING, begin: calling(running(WORK), false) },
  {
    name: 'http-full',
    options: 'max_connections = 1',
    begin: calling(running('SELECT 1')),
  },
  { name: 'http-syntax', begin: calling(running('SELEC 1')) },
  { name: 'http-empty', begin: calling(running(';'), false) },
  { name: 'http-long-body', begin: calling(running('SELECT length($1)', [LONG_TEXT])) },
  { name: 'http-many-values', begin: calling(() => ({ body: TOO_MANY_VALUES })) },
  { name: 'http-no-database', begin: calling(() => ({ body: { sql: 'SELECT 1' } })) },
  { name: 'http-me', begin: calling(() => ({ path: '/v1/me' })) },
  { name: 'http-no-route', begin: calling(() => ({ path: '/missing' }), false) },
  {
    name: 'http-too-large',
    begin: (clients) => async () => {
      const request = clients.start(clients.agent(false), { body: {} }).setHeader('content-length', 1e8);
      request.write(LONG_TEXT);
      const [response] = await once(request, 'response').finally(() => request.destroy());
      throw new Error(response.statusMessage);
    },
  },
  {
    name: 'http-sessions',
    begin(clients) {
      const agent = clients.agent(true);
      return async () => {
        const opened = await clients.http(agent, { path: '/v1/sessions', body: { database: clients.tenant.database } });
        await clients.http(agent, { method: 'DELETE', path: `/v1/sessions/${JSON.parse(opened).session}` });
      };
    },
  },
  {
    name: 'http-impatient',
    options: BLOCKING,
    begin: (clients) => async () => {
      const agent = clients.agent(false);
      const answer = clients.http(agent, running(WORK)(clients.tenant));
      await Promise.race([answer, sleep(PATIENCE_MS).then(() => agent.destroy())]);
      await answer;
    },
  },
  { name: 'stranger-http', begin: calling(() => ({ path: '/v1/me', password: 'wrong' })) },
  { name: 'stranger-health', begin: calling(() => ({ path: '/health', password: null }), false) },
  {
    name: 'stranger-http-connect',
    begin: (clients) => async () => (await clients.open(clients.tenant.httpPort, clients.tenant.usesTls)).destroy(),
  },
  {
    name: 'stranger-http-reset',
    begin: (clients) => async () => (await clients.open(clients.tenant.httpPort)).resetAndDestroy(),
  },
  {
    name: 'stranger-garbage',
    begin: (clients) => async () => {
      const socket = await clients.open(clients.tenant.httpPort, clients.tenant.usesTls);
      socket.resume().write('?\r\n');
      await once(socket, 'close');
    },
  },
];
