// Turns what BACKUP DATABASE sends into the blocks of a backup.
// 1. A backup of everything follows each database by its id, so one that is renamed meanwhile is still saved, once.
// 2. It goes on past a database that cannot be read, and records that in the file and in `failures`.

import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { Description } from '../../catalog/description.ts';
import { formatBytes } from '../../governor/quantity.ts';
import { type Connector, using } from '../client/maintenance.ts';
import { Progress } from '../terminal/progress.ts';
import type { Block, Omission } from './format.ts';
import { piecesFrom } from './pieces.ts';
import { describeUnfinished, isLoadingName } from './restore.ts';

/** A block is restored as one transaction. */
const BLOCK_BYTES = 1024 * 1024;
/** A database is tried again only if it was renamed meanwhile, so this many tries take as many renames. */
const MOST_TRIES = 10;

interface Listed {
  readonly id: string;
  readonly name: string;
}

export class Backup {
  readonly failures: Omission[] = [];
  private readonly progress: Progress;
  /** Why the node could not be asked, after which no other database is tried. */
  private outage: string | undefined;

  constructor(
    private readonly connector: Connector,
    private readonly signal: AbortSignal,
    isQuiet?: boolean,
  ) {
    this.progress = new Progress(isQuiet);
  }

  async *only(names: readonly string[]): AsyncIterable<Block> {
    for (const name of names) {
      try {
        yield* this.database(name, name);
      } catch (error) {
        throw new Error(`cannot back up "${name}": ${(error as Error).message}`);
      }
    }
  }

  async *all(except: readonly string[]): AsyncIterable<Block> {
    const listed = await this.list('name <> $1', SYSTEM_DATABASE);
    const names = new Set(listed.map(({ name }) => name));
    const unknown = except.find((name) => !names.has(name));
    if (unknown !== undefined) throw new Error(`--except names "${unknown}", which is not a database`);
    yield* this.only([SYSTEM_DATABASE]);
    for (const database of listed.filter(({ name }) => !except.includes(name))) {
      if (isLoadingName(database.name)) this.progress.warn(describeUnfinished(database.name));
      else yield* this.follow(database, names);
    }
  }

  /** `names` are those that the file holds or may yet hold. A database keeps its old name if its new one is among them. */
  private async *follow({ id, name: listedName }: Listed, names: Set<string>): AsyncIterable<Block> {
    let [name, savedName, failure] = [listedName, listedName, this.outage];
    for (let tries = 1; this.outage === undefined; tries++) {
      let hasBegun = false;
      try {
        for await (const block of this.database(name, savedName, id)) {
          hasBegun = true;
          yield block;
        }
        return;
      } catch (error) {
        this.signal.throwIfAborted();
        failure = (error as Error).message;
      }
      const current = await this.nameOf(id, name);
      if (current === undefined) {
        this.progress.say(`${savedName}: left out, since it has been dropped`);
        if (hasBegun) yield { kind: 'omission', omission: { name: savedName, failure: null } };
        return;
      }
      if (hasBegun || current === name || tries === MOST_TRIES) break;
      [name, savedName] = [current, names.has(current) ? listedName : current];
      names.add(savedName);
      this.progress.say(`${listedName}: now named ${name}, and saved as ${savedName}`);
    }
    const omission = { name: savedName, failure: failure as string };
    this.failures.push(omission);
    yield { kind: 'omission', omission };
  }

  private list(condition: string, value: string): Promise<Listed[]> {
    const sql = `SELECT database_id AS id, name FROM sys.databases WHERE ${condition} ORDER BY name`;
    return using(this.connector(SYSTEM_DATABASE), async (client) => (await client.query(sql, [value])).rows);
  }

  /** Nothing if the database has been dropped. */
  private async nameOf(id: string, lastName: string): Promise<string | undefined> {
    try {
      return (await this.list('database_id = $1', id)).at(0)?.name;
    } catch (error) {
      this.outage = (error as Error).message;
      return lastName;
    }
  }

  private async *database(name: string, savedName: string, id?: string): AsyncIterable<Block> {
    const client = await this.connector(name);
    let description: Description | undefined;
    let pending: Buffer[] = [];
    let [total, sent] = [0, 0];
    try {
      for await (const { body, percent } of piecesFrom(client)) {
        this.signal.throwIfAborted();
        if (!description) {
          description = JSON.parse(body.toString()) as Description;
          if (description.id === undefined) throw new Error('the node runs an older Stint; use its own `stint backup`');
          if (id !== undefined && description.id !== id) throw new Error('its name has passed to another database');
          yield { kind: 'database', description: { ...description, name: savedName } };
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
    } finally {
      this.progress.clear();
      await client.end();
    }
  }
}
