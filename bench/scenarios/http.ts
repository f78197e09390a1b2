// A point read over HTTP, against a fastify route that does no work. Node's own HTTP client costs more than that
// route and would be what is measured, so the clients here write and read their sockets themselves.

import { once } from 'node:events';
import { Agent } from 'node:http';
import { connect } from 'node:net';
import { fileURLToPath } from 'node:url';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { httpSender } from '../load/sessions.ts';
import { createTable, POINT_SELECT, randomId } from '../load/workloads.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { launch, type Server, withServer } from '../servers/server.ts';
import { subject, type Targets } from '../servers/target.ts';

interface HttpSettings extends Targets {
  readonly rows: number;
  readonly threads: number;
  readonly seconds: number;
  readonly rounds: number;
}

interface Route {
  readonly name: string;
  readonly server: Server;
  /** For each client, the fields of a request that say where it runs. */
  readonly clients: readonly object[];
}

export function run(settings: HttpSettings): Promise<Report> {
  return withServer(subject(settings), (server) =>
    withDatabase(server, async (database) => {
      await createTable(database, settings.rows);
      return compare(database, settings);
    }),
  );
}

async function compare({ server, name: database }: Database, settings: HttpSettings): Promise<Report> {
  const send = httpSender(server, new Agent());
  const alone = Array.from({ length: settings.threads }, () => ({ database }));
  const sessions = await Promise.all(alone.map((body) => send('POST', '/v1/sessions', body)));
  const answer = await send('POST', '/v1/sql', { database, sql: POINT_SELECT, params: [1] });
  return withServer(startBareRoute(server.url, answer), async (bare) => {
    const routes: Route[] = [
      { name: 'bare', server: bare, clients: alone },
      { name: 'request', server, clients: alone },
      { name: 'session', server, clients: sessions.map(({ session }) => ({ session })) },
    ];
    const rows: Figures[] = [];
    // The first round only warms the servers.
    for (let round = 0; round <= settings.rounds; round++) {
      for (const route of routes) {
        const figures = await measure(route, settings);
        if (round > 0) rows.push({ route: route.name, round, ...figures });
      }
    }
    const rateOf = (name: string): number =>
      median(rows.filter(({ route }) => route === name).map(({ per_s }) => per_s as number));
    const overBare = (name: string): number | null => ratio(rateOf(name), rateOf('bare'));
    return { rows, summary: { request_over_bare: overBare('request'), session_over_bare: overBare('session') } };
  });
}

/** It is sent the same requests as Stint, login included, and gives a real answer of Stint's to all of them. */
async function startBareRoute(url: string, answer: object): Promise<Server> {
  const program = fileURLToPath(new URL('../servers/bare-route.js', import.meta.url));
  const { pid, match, stop } = await launch(process.execPath, [program, JSON.stringify(answer)], {
    ready: /listening at (\S+)\n/,
    stopSignal: 'SIGTERM',
    abortSignal: 'SIGKILL',
  });
  return { name: 'fastify', url, httpUrl: match[1], pid, stop };
}

async function measure({ name, server, clients }: Route, { rows, seconds }: HttpSettings): Promise<Figures> {
  const startUs = cpuUs(server.pid);
  const startMs = performance.now();
  const counts = await Promise.all(clients.map((fields) => repeat(server, fields, rows, startMs + seconds * 1000)));
  const requests = counts.reduce((sum, count) => sum + count);
  const perSecond = (requests * 1000) / (performance.now() - startMs);
  const endUs = cpuUs(server.pid);
  progress(`${name}: ${perSecond.toFixed(0)} requests a second`);
  return {
    per_s: perSecond,
    cpu_us_per_request: ratio(startUs === null || endUs === null ? null : endUs - startUs, requests),
  };
}

/** One client, with one request under way until the time is up. Gives the number answered. */
async function repeat({ url, httpUrl }: Server, fields: object, rows: number, endsAtMs: number): Promise<number> {
  const { host, hostname, port } = new URL(httpUrl as string);
  const { username, password } = new URL(url);
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
  const head = `POST /v1/sql HTTP/1.1\r\nhost: ${host}\r\nauthorization: Basic ${login}\r\ncontent-type: application/json`;
  const socket = connect({ host: hostname, port: Number(port || 80), noDelay: true });
  const ask = (): void => {
    const body = JSON.stringify({ ...fields, sql: POINT_SELECT, params: [randomId(rows)] });
    socket.write(`${head}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  };
  let answered = 0;
  let response = '';
  socket.on('data', (bytes: Buffer) => {
    response += bytes.toString('latin1');
    const bodyAt = response.indexOf('\r\n\r\n') + 4;
    if (bodyAt < 4 || response.length < bodyAt + Number(/content-length: (\d+)/i.exec(response)?.[1])) return;
    if (!response.startsWith('HTTP/1.1 200')) socket.destroy(new Error(`a request failed: ${response.slice(bodyAt)}`));
    else if (performance.now() < endsAtMs) ask();
    else socket.destroy();
    answered++;
    response = '';
  });
  socket.on('end', () => socket.destroy(new Error('the server closed a connection')));
  ask();
  await once(socket, 'close');
  return answered;
}
