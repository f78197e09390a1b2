// One database on Stint and one on a real PostgreSQL, which are given the same statements and must stay alike.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { expect } from 'vitest';
import { ask } from '../../bench/conformance/answers.ts';
import { dumpDatabase } from '../../src/cli/dump/dump.ts';
import { stint } from '../support/command.ts';
import type { TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';

const OWN = "nspname NOT IN ('pg_catalog', 'information_schema', 'sys', 'pg_toast')";
const RELATIONS = `pg_class c JOIN pg_namespace n ON n.oid = relnamespace AND ${OWN}`;
const both = (call: string) => `${call}, false), ${call}, true)`;

const DEFINITIONS = [
  `SELECT c.oid::regclass, ${both('pg_get_viewdef(c.oid')} FROM ${RELATIONS} WHERE relkind = 'v'`,
  `SELECT c.oid::regclass, ${both('pg_get_indexdef(c.oid, 0')} FROM ${RELATIONS} WHERE relkind IN ('i', 'I')`,
  `SELECT c.oid::regclass, conname, ${both('pg_get_constraintdef(k.oid')}
    FROM ${RELATIONS} JOIN pg_constraint k ON conrelid = c.oid`,
  `SELECT c.oid::regclass, attname, format_type(atttypid, atttypmod), CASE WHEN relkind <> 'v' THEN attcollation::regcollation END,
    attgenerated, attstattarget, attcompression, attoptions,
    ${both('pg_get_expr(adbin, adrelid')}
    FROM ${RELATIONS} JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum WHERE relkind IN ('r', 'p', 'v')`,
  `SELECT c.oid::regclass, pg_get_partkeydef(c.oid), pg_get_expr(relpartbound, c.oid), relpersistence, reloptions
    FROM ${RELATIONS} WHERE relkind IN ('r', 'p')`,
];

async function connect(url: string) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query("SET TimeZone = 'UTC'");
  return client;
}

async function using<Result>(url: string, use: (client: pg.Client) => Promise<Result>) {
  const client = await connect(url);
  return use(client).finally(() => client.end());
}

/** Rows in sorted order, or the SQLSTATE. */
async function outcomeOf(client: pg.Client, sql: string) {
  const answer = await ask(client, sql);
  return answer.kind === 'rows' ? answer.rows.map((row) => JSON.stringify(row)).sort() : [`ERROR ${answer.code}`];
}

/** Every definition as the catalog prints it, and the rows of every table and view. */
export function portraitOf(url: string) {
  return using(url, async (client) => {
    const definitions: string[] = [];
    for (const text of DEFINITIONS) {
      const { rows } = await client.query({ text, rowMode: 'array' });
      definitions.push(...rows.map((row) => row.join('\n')).sort());
    }
    const rows: Record<string, string[]> = {};
    const listed = await client.query(
      `SELECT c.oid::regclass AS name FROM ${RELATIONS} WHERE relkind IN ('r', 'p', 'v')`,
    );
    for (const { name } of listed.rows) rows[name] = await outcomeOf(client, `SELECT * FROM ${name}`);
    return { definitions: definitions.join('\n\n'), rows };
  });
}

/** Loads the dump of a database of Stint into a new one on each server, and gives their URLs. */
export async function reload(url: string, servers: readonly string[], name: string, options = '') {
  const pieces: Buffer[] = [];
  await using(url, async (client) => {
    for await (const piece of dumpDatabase(client)) pieces.push(Buffer.from(piece));
  });
  const input = `CREATE DATABASE ${name} ${options};\n\\c ${name}\n${Buffer.concat(pieces)}`;
  return Promise.all(
    servers.map(async (server) => {
      const { exitCode, stderr } = await runProgram('psql', ['-XAtq', '-v', 'ON_ERROR_STOP=1', server], { input });
      expect(exitCode, `${server}: ${stderr}`).toBe(0);
      return new URL(name, server).href;
    }),
  );
}

/** Backs the database up, restores it under another name, and gives that one's URL. */
export async function restoredCopy(node: TestNode, name: string) {
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  const file = join(folder, 'backup');
  try {
    for (const args of [
      ['backup', name, '-o', file],
      ['restore', file, '--as', `${name}_restored`],
    ]) {
      const { exitCode, stderr } = await stint(node, args);
      expect(exitCode, stderr).toBe(0);
    }
  } finally {
    await rm(folder, { recursive: true });
  }
  return node.url(`${name}_restored`);
}

export class Twins {
  private readonly sessions = new Map<string, pg.Client[]>();
  private readonly servers: readonly string[];
  private options = '';

  constructor(
    private readonly node: TestNode,
    postgresUrl: string,
    private readonly name: string,
  ) {
    this.servers = [node.url(), postgresUrl];
  }

  private get urls() {
    return this.servers.map((server) => new URL(this.name, server).href);
  }

  async create(options = '') {
    await Promise.all(
      this.servers.map((url) => using(url, (client) => client.query(`CREATE DATABASE ${this.name} ${options}`))),
    );
    this.options = options;
    return this;
  }

  /** Gives Stint's outcome, which must be PostgreSQL's too. A session connects when it is first named. */
  async run(sql: string, session = 'a') {
    const clients = this.sessions.get(session) ?? (await Promise.all(this.urls.map(connect)));
    this.sessions.set(session, clients);
    const [ours, theirs] = await Promise.all(clients.map((client) => outcomeOf(client, sql)));
    expect.soft(ours, `${session}: ${sql}`).toEqual(theirs);
    return ours;
  }

  /** The two must be alike, and so must what Stint's dump makes on each server, and its restored backup. */
  async finish() {
    await Promise.all([...this.sessions.values()].flat().map((client) => client.end()));
    const [ours, theirs] = await Promise.all(this.urls.map(portraitOf));
    expect.soft(ours.definitions, 'definitions').toBe(theirs.definitions);
    expect.soft(ours.rows, 'rows').toEqual(theirs.rows);
    const copies = await reload(this.urls[0], this.servers, `${this.name}_reloaded`, this.options);
    const [oursAgain, theirsAgain] = await Promise.all(copies.map(portraitOf));
    expect.soft(oursAgain.definitions, 'definitions from the dump').toBe(theirsAgain.definitions);
    expect.soft(oursAgain.rows, 'rows from the dump on Stint').toEqual(theirs.rows);
    expect.soft(theirsAgain.rows, 'rows from the dump on PostgreSQL').toEqual(theirs.rows);
    expect(await portraitOf(await restoredCopy(this.node, this.name)), 'the restored backup').toEqual(ours);
  }
}
