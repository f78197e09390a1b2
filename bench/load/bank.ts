// A workload that remembers what it was promised, and can tell afterwards whether the database kept to it.

import { randomInt } from 'node:crypto';
import type pg from 'pg';

const ACCOUNTS = 1000;
/** Rewriting them all is a commit of several log pieces, and forty of those make a checkpoint due. */
const DOCUMENTS = 100;
const NO_PRIMARY = '57P03';

const SCHEMA = `
  CREATE TABLE accounts (id int PRIMARY KEY, opening int, balance int) USING memory;
  CREATE INDEX ON accounts (balance);
  CREATE TABLE transfers (
    id int PRIMARY KEY, entry serial UNIQUE, payer int REFERENCES accounts, payee int, amount int);
  CREATE INDEX ON transfers (payee);
  CREATE TABLE documents (id int PRIMARY KEY, edition int, body text);
  CREATE INDEX ON documents (edition);
  CREATE TABLE extract AS SELECT 0 AS edition FROM generate_series(1, ${DOCUMENTS});
  INSERT INTO accounts SELECT n, 0, 0 FROM generate_series(1, ${ACCOUNTS}) n;
  INSERT INTO documents SELECT n, 0, '' FROM generate_series(1, ${DOCUMENTS}) n`;

const UNBALANCED = `
  SELECT id FROM accounts a
  LEFT JOIN (SELECT payer, sum(amount) AS paid FROM transfers GROUP BY 1) p ON payer = id
  LEFT JOIN (SELECT payee, sum(amount) AS received FROM transfers GROUP BY 1) r ON payee = id
  WHERE balance <> opening - coalesce(paid, 0) + coalesce(received, 0)`;

export class Bank {
  acknowledged = 0;
  private lastTransfer = 0;
  /** Those acknowledged since the last audit. */
  private transfers: number[] = [];
  /** Those whose client was told that nothing was done. */
  private refused: number[] = [];
  /** The last acknowledged edition of each table that is replaced whole. */
  private readonly editions = { documents: 0, extract: 0 };

  async create(client: pg.Client): Promise<void> {
    await client.query(SCHEMA);
  }

  readonly transfer = async (client: pg.Client): Promise<void> => {
    const id = ++this.lastTransfer;
    // Locked in rising order, so that transfers never deadlock.
    const payer = randomInt(1, ACCOUNTS);
    const payee = randomInt(payer + 1, ACCOUNTS + 1);
    const amount = randomInt(1, 100);
    await client.query(`BEGIN; UPDATE accounts SET balance = balance - ${amount} WHERE id = ${payer}`);
    await client.query(`UPDATE accounts SET balance = balance + ${amount} WHERE id = ${payee}`);
    const entry = `INSERT INTO transfers (id, payer, payee, amount) VALUES (${id}, ${payer}, ${payee}, ${amount})`;
    await client.query(`${entry}; COMMIT`).catch((error: pg.DatabaseError) => {
      if (error.code === NO_PRIMARY) this.refused.push(id);
      throw error;
    });
    this.transfers.push(id);
    this.acknowledged++;
  };

  readonly rewrite = async (client: pg.Client): Promise<void> => {
    await client.query(`UPDATE documents SET edition = edition + 1, body = repeat('x', id * ${randomInt(100, 200)})`);
    this.editions.documents++;
    this.acknowledged++;
  };

  readonly redefine = async (client: pg.Client): Promise<void> => {
    await client.query(`
      DROP TABLE extract;
      CREATE TABLE extract AS
        SELECT ${this.editions.extract + 1} AS edition, n, repeat('x', 500) FROM generate_series(1, ${DOCUMENTS}) n;
      CREATE UNIQUE INDEX ON extract (n)`);
    this.editions.extract++;
    this.acknowledged++;
  };

  /** Gives what is wrong, and closes the books so that the next audit has as little to read. */
  async audit(client: pg.Client): Promise<string[]> {
    const rowsOf = async (sql: string): Promise<pg.QueryResultRow[]> => (await client.query(sql)).rows;
    const stored = new Set((await rowsOf('SELECT id FROM transfers')).map(({ id }) => id));
    const problems = [
      ...this.transfers.filter((id) => !stored.has(id)).map((id) => `transfer ${id} was acknowledged, and is lost`),
      ...this.refused.filter((id) => stored.has(id)).map((id) => `transfer ${id} was refused, and took effect`),
      ...(await rowsOf(UNBALANCED)).map(({ id }) => `account ${id} has part of a transfer`),
      ...(await rowsOf('CHECK DATABASE')).map(({ object, problem }) => `${object}: ${problem}`),
    ];
    for (const table of ['documents', 'extract'] as const) {
      const [{ edition, count }] = await rowsOf(`SELECT edition, count(*)::int FROM ${table} GROUP BY 1`);
      const unheardOf = edition - this.editions[table];
      if (count !== DOCUMENTS) problems.push(`only ${count} rows of ${table} are of edition ${edition}`);
      if (unheardOf < 0 || unheardOf > 1) problems.push(`${table} is at ${edition}, not ${this.editions[table]}`);
      this.editions[table] = edition;
    }
    // First, since a deletion that fails may have happened, and the next audit would call its rows lost.
    this.transfers = [];
    this.refused = [];
    await client.query('UPDATE accounts SET opening = balance; DELETE FROM transfers');
    return problems;
  }
}
