// Turns what BACKUP DATABASE sends into the blocks of a backup.

import type { Client } from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import { type Description, PIECE_HEAD_BYTES } from '../../executor/backup/description.ts';
import { SYSTEM_DATABASE } from '../../executor/catalog.ts';
import { formatBytes } from '../../governor/quantity.ts';
import { type Connector, databaseNames, isGone, using } from '../maintenance.ts';
import { Progress } from '../progress.ts';
import { type Block, Intake } from './format.ts';

/** A block is restored as one transaction. */
const BLOCK_BYTES = 1024 * 1024;

async function* piecesFrom(client: Client): AsyncIterable<{ body: Buffer; percent: number }> {
  // An abandoned stream still reports the end of its connection.
  const stream = client.query(copyTo('BACKUP DATABASE')).on('error', () => {});
  const intake = new Intake(stream[Symbol.asyncIterator]());
  for (let head = await intake.take(PIECE_HEAD_BYTES); head.length > 0; head = await intake.take(PIECE_HEAD_BYTES)) {
    yield { body: await intake.take(head.readUInt32BE()), percent: head[PIECE_HEAD_BYTES - 1] };
  }
}

export class Backup {
  private readonly progress: Progress;

  constructor(
    private readonly connector: Connector,
    private readonly signal: AbortSignal,
    isQuiet?: boolean,
  ) {
    this.progress = new Progress(isQuiet);
  }

  async *only(names: readonly string[]): AsyncIterable<Block> {
    for (const name of names) yield* this.database(name, await this.connector(name));
  }

  async *all(except: readonly string[]): AsyncIterable<Block> {
    const names = await using(this.connector(SYSTEM_DATABASE), databaseNames);
    const unknown = except.find((name) => !names.includes(name));
    if (unknown !== undefined) throw new Error(`--except names "${unknown}", which is not a database`);
    for (const name of [SYSTEM_DATABASE, ...names.filter((name) => !except.includes(name))]) {
      const client = await this.connector(name).catch((error) => (isGone(error) ? undefined : Promise.reject(error)));
      if (client) yield* this.database(name, client);
      else this.progress.say(`${name}: left out, since it has been dropped or renamed`);
    }
  }

  private async *database(name: string, client: Client): AsyncIterable<Block> {
    let description: Description | undefined;
    let pending: Buffer[] = [];
    let [total, sent] = [0, 0];
    try {
      for await (const { body, percent } of piecesFrom(client)) {
        this.signal.throwIfAborted();
        if (!description) {
          description = JSON.parse(body.toString()) as Description;
          yield { kind: 'database', description };
          continue;
        }
        pending.push(body);
        total += body.length;
        if (total - sent < BLOCK_BYTES) continue;
        yield { kind: 'records', records: Buffer.concat(pending) };
        [pending, sent] = [[], total];
        this.progress.update(`${name}: ${percent}%, ${formatBytes(total)}`);
      }
      if (total > sent) yield { kind: 'records', records: Buffer.concat(pending) };
      this.progress.say(`${name}: read ${name === SYSTEM_DATABASE ? 'the users and settings' : formatBytes(total)}`);
    } catch (error) {
      this.progress.clear();
      throw new Error(`cannot back up "${name}": ${(error as Error).message}`);
    } finally {
      await client.end();
    }
  }
}
