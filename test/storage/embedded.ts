// An executor inside the test's own process, where level can be made to fail beneath real SQL.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { divideMemory, readMachine } from '../../src/governor/machine.ts';
import { Executor } from '../../src/server/worker/executor.ts';
import type { Client } from '../../src/session/protocol/contract.ts';
import { openSession } from '../../src/session/session.ts';
import { loadParser } from '../../src/sql/parse/parser.ts';
import type { Row } from '../../src/sql/types/type.ts';
import { PAGE_BYTES } from '../../src/storage/contract.ts';
import type { Database } from '../../src/tenant/database.ts';
import { createNodeShare } from '../../src/tenant/node.ts';
import { temporaryDirectory } from './harness.ts';

const LOGIN = { sessionId: 1, userId: '', userName: 'admin', isAdministrator: true, clientAddress: '', parameters: {} };

/** For sessions that ask about nothing beyond their own database. */
export const NO_SERVICES = {} as never;

const executors = new WeakMap<Database, Executor>();

export class Embedded {
  /** What the executor had nobody to tell of. */
  readonly logged: unknown[] = [];
  private readonly executor: Executor;
  private databases = 0;

  private constructor(cachePages: number) {
    const place = { id: 'node', address: '', dataDirectory: temporaryDirectory() };
    const node = createNodeShare({
      ...place,
      executors: 1,
      memory: divideMemory(readMachine(), 1, { workMemoryBytes: 2 ** 28, cacheBytes: cachePages * PAGE_BYTES }),
    });
    const logError = (error: unknown): void => void this.logged.push(error);
    this.executor = new Executor({
      node,
      index: 0,
      settings: {},
      catalog: {} as never,
      peers: {} as never,
      billing: { recordUsage: async () => {} } as never,
      logError,
    });
    onTestFinished(() => this.executor.shutDown());
  }

  static async start(cachePages: number): Promise<Embedded> {
    await loadParser();
    return new Embedded(cachePages);
  }

  /** A new database, with a copy of a store's files if they are given. */
  create(files?: string): Database {
    const name = `d${++this.databases}`;
    const database = this.executor.open({ id: name, name, owner: 'admin', ownerId: '', options: {} });
    executors.set(database, this.executor);
    if (files) cpSync(files, storeOf(database), { recursive: true });
    return database;
  }
}

export function storeOf(database: Database): string {
  return join(database.directory, 'store');
}

/** The rows of all the statements, on a session of their own. */
export function query(database: Database, sql: string): Promise<Row[]> {
  const rows: Row[] = [];
  const ignore = (): void => undefined;
  const client: Partial<Client> = {
    ...{ describe: ignore, complete: ignore, notice: ignore, parameterChanged: ignore },
    *rows(batch, { columns }) {
      rows.push(...batch.map((row) => row.slice(0, columns.length)));
      yield;
    },
  };
  const session = openSession(executors.get(database), database, LOGIN, client as Client);
  return new Promise<Row[]>((resolve, reject) => {
    function* task() {
      try {
        yield* session.query(sql);
      } catch (error) {
        reject(error);
      }
    }
    session.run(task(), () => resolve(rows));
  }).finally(() => session.close());
}
