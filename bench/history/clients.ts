// Clients that append to and read the lists of one database, through every node, and note all that they are told.

import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { Random } from './random.ts';
import type { History, Isolation, Operation, Transaction } from './transaction.ts';

export const CREATE_LISTS = 'CREATE TABLE lists (key int PRIMARY KEY, items text NOT NULL)';
const APPEND =
  "INSERT INTO lists VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET items = lists.items || ',' || excluded.items";
const READ = 'SELECT items FROM lists WHERE key = $1';

/** Few lists are in use at a time, so that transactions meet. The oldest is left behind, so that none grows long. */
const LISTS_IN_USE = 5;
const APPENDS_PER_LIST = 16;
const MOST_OPERATIONS = 4;
/** A frozen node answers nothing. */
const PATIENCE_MS = 3000;
const RETRY_MS = 50;

/** A conflict, a deadlock and Stint's refusals, all of which promise that nothing was done. */
const UNDONE = ['40001', '40P01', '57P03'];

function listOf(items: string | undefined): number[] {
  return items?.split(',').map(Number) ?? [];
}

export class ListClients {
  readonly transactions: Transaction[] = [];
  /** By Stint's reason, or else by SQLSTATE. */
  readonly errors: Record<string, number> = {};
  private lastValue = 0;
  private isStopping = false;
  private readonly running: Promise<void>[];

  /** Each door gives the database's URL on one node, whose port may change. */
  constructor(
    private readonly isolation: Isolation,
    private readonly doors: readonly (() => string)[],
    count: number,
    seed: number,
  ) {
    this.running = Array.from({ length: count }, (_, index) => this.persist(new Random(seed * count + index)));
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.running);
  }

  /** Once they have stopped. It also writes, to a list of its own, which shows that the database has recovered. */
  async history(): Promise<History> {
    const client = await this.connect(this.doors[0]());
    try {
      const { rows } = await client.query('SELECT key, items FROM lists');
      await client.query("INSERT INTO lists VALUES (-1, '') ON CONFLICT (key) DO UPDATE SET items = ''");
      const lists = new Map(rows.filter(({ key }) => key >= 0).map(({ key, items }) => [key, listOf(items)]));
      return { isolation: this.isolation, transactions: this.transactions, lists };
    } finally {
      await client.end();
    }
  }

  private async connect(connectionString: string): Promise<pg.Client> {
    const client = new pg.Client({
      connectionString,
      query_timeout: PATIENCE_MS,
      connectionTimeoutMillis: PATIENCE_MS,
    });
    client.on('error', () => {});
    await client.connect();
    return client;
  }

  private async persist(random: Random): Promise<void> {
    while (!this.isStopping) {
      let client: pg.Client | undefined;
      try {
        client = await this.connect(random.pick(this.doors)());
        await client.query(`SET default_transaction_isolation = '${this.isolation}'`);
        while (!this.isStopping) await this.transact(client, random);
      } catch {
        // Closing politely would wait for a frozen node.
        client?.connection.stream.destroy();
        await sleep(RETRY_MS);
        continue;
      }
      client.connection.stream.destroy();
    }
  }

  /** Throws if the connection is of no more use. */
  private async transact(client: pg.Client, random: Random): Promise<void> {
    const operations: Operation[] = [];
    const count = 1 + random.below(MOST_OPERATIONS);
    const isBlock = count > 1;
    const startMs = performance.now();
    let outcome: Transaction['outcome'] = isBlock ? 'aborted' : 'unknown';
    try {
      if (isBlock) await client.query('BEGIN');
      for (let left = count; left > 0; left--) await this.operate(client, random, operations);
      if (isBlock && random.chance(5)) return void (await client.query('ROLLBACK'));
      outcome = 'unknown';
      if (isBlock) await client.query('COMMIT');
      outcome = 'committed';
    } catch (error) {
      const { code = '', detail = '', severity } = error as pg.DatabaseError;
      if (!severity) throw error;
      const cause = /reason=(\w+)/.exec(detail)?.[1] ?? code;
      this.errors[cause] = (this.errors[cause] ?? 0) + 1;
      if (UNDONE.includes(code)) outcome = 'aborted';
      if (cause === 'min_copies') await sleep(RETRY_MS);
      await client.query('ROLLBACK');
    } finally {
      this.transactions.push({ id: this.transactions.length, operations, outcome, startMs, endMs: performance.now() });
    }
  }

  private async operate(client: pg.Client, random: Random, operations: Operation[]): Promise<void> {
    const key = Math.floor(this.lastValue / APPENDS_PER_LIST) + random.below(LISTS_IN_USE);
    if (random.chance(50)) {
      const value = ++this.lastValue;
      operations.push({ kind: 'append', key, value });
      await client.query(APPEND, [key, String(value)]);
    } else {
      const { rows } = await client.query(READ, [key]);
      operations.push({ kind: 'read', key, list: listOf(rows[0]?.items) });
    }
  }
}
