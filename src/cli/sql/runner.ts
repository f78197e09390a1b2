// Runs statements on one connection, and prints what comes of them.

import { once } from 'node:events';
import { connect } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { type Client, DatabaseError, type FieldDef, Query, type QueryArrayConfig } from 'pg';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { type Format, LAYOUTS, type Layout, type TextRow } from './output.ts';
import { describeError, describeNotice } from './report.ts';
import type { Statement } from './splitter.ts';

export interface Origin {
  readonly file?: string;
  /** The rows for a COPY FROM STDIN. */
  copyData(): AsyncIterable<Buffer | string>;
}

/** A table's columns are as wide as its rows so far need. */
const BATCH_ROWS = 1000;
const AS_TEXT = { getTypeParser: () => (text: string) => text };
const CANCEL_REQUEST = 80_877_102;

export class Runner {
  private tag = '';

  constructor(
    readonly client: Client,
    private readonly format: Format,
  ) {
    client.on('notice', (notice) => process.stderr.write(describeNotice(notice)));
    // The driver keeps only a tag's first word.
    client.connection.on('commandComplete', ({ text }) => {
      this.tag = text;
    });
  }

  /** False if the statement failed. It throws if the connection did. */
  async run(statement: Statement, origin: Origin): Promise<boolean> {
    const { client } = this;
    try {
      if (statement.copies === 'out') {
        for await (const chunk of client.query(copyTo(statement.text))) {
          if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
        }
        return true;
      }
      if (statement.copies === 'in') await pipeline(origin.copyData(), client.query(copyFrom(statement.text)));
      else if (await this.query(statement.text)) return true;
      if (this.format === 'table') process.stdout.write(`${this.tag}\n`);
      return true;
    } catch (error) {
      if (!(error instanceof DatabaseError)) throw error;
      process.stderr.write(describeError(error, statement, origin.file));
      if (error.severity === 'FATAL') throw new Error('the node has closed the connection');
      return false;
    }
  }

  /** Runs a script. One that ends within a transaction has failed, since its work is lost. */
  async runWhole(script: () => Promise<boolean>, isOneTransaction: boolean): Promise<boolean> {
    if (isOneTransaction) await this.client.query('BEGIN');
    if (!(await script())) return false;
    if (isOneTransaction) await this.client.query('COMMIT');
    if ((await this.status()) === 'I') return true;
    throw new Error('the SQL left a transaction open, so it was rolled back. End it with COMMIT.');
  }

  /** An error is reported before the status that follows it has arrived, so this asks again. */
  async status(): Promise<ReturnType<Client['getTransactionStatus']>> {
    await this.client.query('');
    return this.client.getTransactionStatus();
  }

  /** Needs no login, so it works in a database that is blocked or has no connection to spare. */
  cancel(): void {
    const { host, port, processID, secretKey } = this.client as Client & { processID: number; secretKey: number };
    const request = Buffer.alloc(16);
    for (const [at, value] of [16, CANCEL_REQUEST, processID, secretKey].entries()) request.writeInt32BE(value, 4 * at);
    connect(port, host)
      .on('error', ({ message }) => process.stderr.write(`cannot cancel the statement: ${message}\n`))
      .end(request);
  }

  /** Whether the statement has a result. */
  private query(text: string): Promise<boolean> {
    const config = { text, rowMode: 'array', types: AS_TEXT } as QueryArrayConfig;
    const { stream } = this.client.connection;
    let layout: Layout | undefined;
    let batch: TextRow[] = [];
    const flush = (fields: FieldDef[]): Layout => {
      layout ??= LAYOUTS[this.format](fields);
      if (!process.stdout.write(layout.rows(batch)) && !stream.isPaused()) {
        stream.pause();
        process.stdout.once('drain', () => stream.resume());
      }
      batch = [];
      return layout;
    };
    return new Promise((resolve, reject) => {
      const query = this.client.query(new Query<TextRow & object>(config)).on('error', reject);
      query.on('row', (row, result) => {
        if (batch.push(row) === BATCH_ROWS) flush(result?.fields ?? []);
      });
      query.on('end', ({ fields, command }) => {
        const hasResult = fields.length > 0 || (command === 'SELECT' && batch.length > 0);
        if (hasResult) process.stdout.write(flush(fields).end());
        resolve(hasResult);
      });
    });
  }
}
