// Runs everyday statements on a scratch database before the thread serves. Until V8 has compiled the engine, a
// transaction costs six times as much, and the compiling takes 2 s of CPU. A database with a tenth of a CPU
// would spend its first 20 s on that alone.
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { findUnicodeClasses } from '../../sql/functions/patterns/classes.ts';
import type { Database } from '../../tenant/database.ts';
import { createNodeShare } from '../../tenant/node.ts';
import { logBug } from '../reporting/log.ts';
import type { ExecutorSettings, NodeServices } from '../threads/protocol.ts';
import { WireConnection } from '../wire/connection.ts';
import { SocketStream, type StreamListener } from '../wire/stream.ts';
import { Executor } from './executor.ts';
import { WarmUpClient } from './warm-up-client.ts';

const CLIENTS = 8;
const ROWS = 4000;
/** Too high to slow anything, but V8 compiles only the branches that it has seen taken. */
const CPU_RATE = 10_000_000;

const SETUP = `
  CREATE TABLE items (id serial PRIMARY KEY, stock int NOT NULL DEFAULT 0, code char(100) NOT NULL, name text);
  INSERT INTO items (stock, code, name) SELECT n * 7919 % ${ROWS}, md5(n::text), 'item ' || n FROM generate_series(1, ${ROWS}) n;
  CREATE INDEX ON items (stock)`;

type Statement = readonly [sql: string, parameters: (id: number) => readonly (number | string)[]];

const range = (id: number): number[] => [id, id + 40];

const TRANSACTION: readonly Statement[] = [
  ['BEGIN', () => []],
  ['SELECT code FROM items WHERE id = $1', (id) => [id]],
  ['SELECT name, stock FROM items WHERE id = $1', (id) => [ROWS - id]],
  ['SELECT * FROM items WHERE stock = $1 LIMIT 5', (id) => [id]],
  ['SELECT code FROM items WHERE id BETWEEN $1 AND $2', range],
  ['SELECT code, name FROM items WHERE id BETWEEN $1 AND $2 ORDER BY code', range],
  ['SELECT DISTINCT code FROM items WHERE id >= $1 AND id < $2 ORDER BY code', range],
  ['SELECT count(*), sum(stock) FROM items WHERE id BETWEEN $1 AND $2', range],
  ['UPDATE items SET stock = stock + 1 WHERE id = $1', (id) => [id]],
  ['UPDATE items SET code = $2 WHERE id = $1', (id) => [id, Math.random().toString(36)]],
  ['DELETE FROM items WHERE id = $1', (id) => [id]],
  ['INSERT INTO items VALUES ($1, $2, $3, $4)', (id) => [id, ROWS - id, Math.random().toString(36), 'new']],
  ['COMMIT', () => []],
];

function connect(executor: Executor, database: Database, sessionId: number): WarmUpClient {
  const login = {
    sessionId,
    userId: database.record.ownerId,
    userName: 'scratch',
    isAdministrator: false,
    clientAddress: '',
    parameters: {},
  };
  return new WarmUpClient((descriptor) => {
    const openStream = (listener: StreamListener): SocketStream => new SocketStream(descriptor, listener);
    new WireConnection(executor, database, login, openStream, () => {});
  });
}

/** Each client writes rows of its own, and sends its statements as plain text, unnamed, prepared, or typed too. */
async function work(client: WarmUpClient, number: number, endsAtMs: number): Promise<void> {
  while (performance.now() < endsAtMs) {
    const id = 1 + number + CLIENTS * Math.floor((Math.random() * ROWS) / CLIENTS);
    for (const [index, [sql, parametersFor]] of TRANSACTION.entries()) {
      const parameters = parametersFor(id);
      if (number > 0) await client.execute(number > 1 ? `s${index}` : '', sql, parameters, number > 3);
      else await client.query(sql.replace(/\$(\d)/g, (_, position) => literalOf(parameters[position - 1])));
    }
  }
}

function literalOf(value: number | string): string {
  return typeof value === 'number' ? String(value) : `'${value}'`;
}

async function rehearse(executor: Executor, endsAtMs: number): Promise<void> {
  const options = { cpu_rate: CPU_RATE };
  const database = executor.open({ id: 'scratch', name: 'scratch', owner: 'scratch', ownerId: '', options });
  const clients: WarmUpClient[] = [];
  try {
    while (clients.length < CLIENTS) clients.push(connect(executor, database, clients.length + 1));
    await clients[0].query(SETUP);
    await Promise.all(clients.map((client, number) => work(client, number, endsAtMs)));
  } finally {
    for (const client of clients) client.close();
  }
}

/** It has an executor and a folder of its own, so that it leaves no trace in the node's bills or statistics. */
export async function warmUp({ node, index }: ExecutorSettings): Promise<void> {
  const endsAtMs = performance.now() + node.warmUpMs;
  const dataDirectory = join(node.dataDirectory, `warm-up-${index}`);
  const removeFolder = (): Promise<void> => rm(dataDirectory, { recursive: true, force: true });
  await removeFolder();
  if (node.warmUpMs === 0) return;
  findUnicodeClasses();
  await mkdir(dataDirectory);
  // None of the statements reads a system view or changes the catalog.
  const services = {} as NodeServices;
  const executor = new Executor({
    node: createNodeShare({ ...node, dataDirectory }),
    index,
    settings: {},
    catalog: services,
    peers: services,
    routes: services,
    billing: { ...services, recordUsage: async () => {} },
    logError: logBug,
  });
  try {
    await rehearse(executor, endsAtMs);
  } finally {
    await executor.shutDown();
    await removeFolder();
  }
}
