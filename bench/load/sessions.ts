// One client's session, through either door.

import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { connect, type Database } from '../servers/database.ts';
import type { Server } from '../servers/server.ts';

export type Door = 'wire' | 'http';

export interface Session {
  /** An error from the server carries its SQLSTATE as `code`. */
  run(sql: string, params?: (string | number)[]): Promise<unknown>;
  close(): Promise<unknown>;
}

export function openSession(database: Database, door: Door): Promise<Session> {
  return door === 'wire' ? openWire(database) : openHttp(database);
}

/** Prepares each statement once, as sysbench does. */
async function openWire(database: Database): Promise<Session> {
  const client = await connect(database.url);
  const names = new Map<string, string>();
  return {
    run(sql, values) {
      const name = names.get(sql) ?? `s${names.size}`;
      names.set(sql, name);
      return client.query({ name, text: sql, values, rowMode: 'array' });
    },
    close: () => client.end(),
  };
}

type Send = (method: string, path: string, body?: object) => Promise<{ session?: string }>;

export function httpSender(server: Server, agent: Agent): Send {
  if (!server.httpUrl) throw new Error('the HTTP door of a given server needs --http-url');
  const { username, password } = new URL(server.url);
  const auth = decodeURIComponent(`${username}:${password}`);
  return (method, path, body) =>
    new Promise((resolve, reject) => {
      const headers = body && { 'content-type': 'application/json' };
      request(new URL(path, server.httpUrl), { method, agent, auth, headers }, (response) => {
        text(response).then(readAnswer).then(resolve, reject);
      })
        .on('error', reject)
        .end(JSON.stringify(body));
    });
}

async function openHttp({ server, name }: Database): Promise<Session> {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const send = httpSender(server, agent);
  const { session } = await send('POST', '/v1/sessions', { database: name });
  return {
    run: (sql, params) => send('POST', '/v1/sql', { session, sql, params }),
    close: () => send('DELETE', `/v1/sessions/${session}`).finally(() => agent.destroy()),
  };
}

function readAnswer(body: string): { session?: string } {
  const answer = body === '' ? {} : JSON.parse(body);
  if (answer.error) throw Object.assign(new Error(answer.error.message), { code: answer.error.code });
  return answer;
}
