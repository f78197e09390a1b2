// Runs everyday statements on a scratch database before the thread serves, so that no tenant pays for compiling them.
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Executor } from '../../executor/executor.ts';
import { createNodeShare } from '../../executor/node.ts';
import { logBug } from '../log.ts';
import { WireConnection } from '../wire/connection.ts';
import { Request } from '../wire/inbox.ts';
import { int32At } from '../wire/reader.ts';
import type { ByteStream } from '../wire/stream.ts';
import { MessageWriter, Reply } from '../wire/writer.ts';
import type { ExecutorSettings, NodeServices } from './protocol.ts';

const BUDGET_MS = 400;
const ROWS = 200;

const SETUP = `
  CREATE TABLE items (id int PRIMARY KEY, stock int NOT NULL, name varchar(40));
  CREATE INDEX ON items (stock);
  INSERT INTO items SELECT n, n % 7, 'item ' || n FROM generate_series(0, ${ROWS - 1}) AS n`;

const STATEMENTS = [
  'SELECT name, stock FROM items WHERE id = $1',
  'SELECT name FROM items WHERE id >= $1 ORDER BY name LIMIT 5',
  'SELECT count(*), sum(stock) FROM items WHERE id < $1',
  'UPDATE items SET stock = stock + 1 WHERE id = $1',
  'DELETE FROM items WHERE id = $1',
  "INSERT INTO items VALUES ($1, 0, 'new')",
];

function writeQuery(out: MessageWriter, sql: string): void {
  out.begin(Request.query);
  out.string(sql);
  out.finish();
}

function writeExtended(out: MessageWriter, sql: string, parameter: string): void {
  out.begin(Request.parse);
  out.utf8(`\0${sql}\0\0\0`);
  out.finish();
  out.begin(Request.bind);
  out.utf8('\0\0\0\0\0\x01');
  out.int32(parameter.length);
  out.utf8(`${parameter}\0\0`);
  out.finish();
  out.begin(Request.describe);
  out.utf8('P\0');
  out.finish();
  out.begin(Request.execute);
  out.utf8('\0\0\0\0\0');
  out.finish();
  out.signal(Request.sync);
}

/** A client that lives in memory. Every request of its ends with one ReadyForQuery. */
class Rehearsal implements ByteStream {
  readonly congested = false;
  private readonly connection: WireConnection;
  private readonly out = new MessageWriter();
  private request: { resolve(): void; reject(error: Error): void } | undefined;

  constructor(executor: Executor) {
    const database = executor.open({ id: 'scratch', name: 'scratch', owner: 'scratch', ownerId: '', options: {} });
    const login = { sessionId: 1, userName: 'scratch', isAdministrator: false, clientAddress: '', parameters: {} };
    this.connection = new WireConnection(
      database,
      login,
      () => this,
      () => {},
    );
  }

  /** With a parameter, it uses the extended protocol. */
  run(sql: string, parameter?: string): Promise<void> {
    const out = this.out.reset();
    if (parameter === undefined) writeQuery(out, sql);
    else writeExtended(out, sql, parameter);
    return new Promise((resolve, reject) => {
      this.request = { resolve, reject };
      this.connection.received(out.bytes, out.end);
    });
  }

  write(bytes: Buffer, length: number): void {
    for (let at = 0; at < length; at += 1 + int32At(bytes, at + 1)) {
      if (bytes[at] === Reply.error) this.request?.reject(new Error(bytes.toString('utf8', at + 5, length)));
      if (bytes[at] === Reply.ready) this.request?.resolve();
    }
  }

  pause(): void {}

  resume(): void {}

  close(): void {}
}

async function rehearse(client: Rehearsal): Promise<void> {
  const endsAtMs = performance.now() + BUDGET_MS;
  await client.run(SETUP);
  // Both protocols are run once, however slow the machine.
  for (let round = 0; round < 2 || performance.now() < endsAtMs; round++) {
    const id = String(round % ROWS);
    await client.run('BEGIN');
    for (const sql of STATEMENTS) await (round % 2 ? client.run(sql, id) : client.run(sql.replace('$1', id)));
    await client.run('COMMIT');
  }
}

/** It has an executor and a folder of its own, so that it leaves no trace in the node's bills or statistics. */
export async function warmUp({ node, index }: ExecutorSettings): Promise<void> {
  const dataDirectory = join(node.dataDirectory, `warm-up-${index}`);
  const removeFolder = (): Promise<void> => rm(dataDirectory, { recursive: true, force: true });
  await removeFolder();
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
    logError: logBug,
  });
  try {
    await rehearse(new Rehearsal(executor));
  } finally {
    await executor.shutDown();
    await removeFolder();
  }
}
