// A sample of PostgreSQL's regression suite. Raise a file's floor when more of its statements agree.
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { ADMIN_PASSWORD, TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const FOLDER = resolve(process.env.STINT_TEST_DATA ?? '/$STINT_TEST_DATA', 'regress');

/** How many statements of each file must have the same outcome on both servers. */
const FLOORS = {
  strings: 478,
  jsonb_jsonpath: 828,
  tstypes: 237,
  merge: 534,
  constraints: 443,
  generated_stored: 348,
};

/** An internal error, a timeout, or a connection that gave no answer. */
const BREAKDOWN = /Stint (XX000|57014|LOST)/;

const connectTo = (server: URL | string) => async (database: string) => {
  const client = new pg.Client(new URL(database, server).href);
  await client.connect();
  return client;
};

describeWith(['initdb', FOLDER], "PostgreSQL's regression suite", () => {
  let node: TestNode;
  let postgres: Server;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
    // The suite shows the current user's name, so both servers need the same one.
    const client = await connectTo(postgres.url)('postgres');
    await client.query(`CREATE USER admin SUPERUSER PASSWORD '${ADMIN_PASSWORD}'`);
    await client.end();
  });
  afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

  test.each(Object.entries(FLOORS))('at least as much of %s agrees as before', async (file, floor) => {
    const { runRegress } = await import(join(FOLDER, 'regress.mjs'));
    const reference = Object.assign(new URL(postgres.url), { username: 'admin', password: ADMIN_PASSWORD });
    const [{ counts, statements }] = await runRegress({
      connectStint: connectTo(node.url()),
      connectPostgres: connectTo(reference),
      read: (path: string) => readFile(join(FOLDER, path), 'utf8'),
      tests: [file],
      timeoutMs: 60_000,
    });
    const differences = (statements as { line: number; verdict: string; detail: string }[])
      .filter(({ verdict }) => verdict !== 'same' && verdict !== 'knock-on')
      .map(({ line, verdict, detail }) => `${file}.sql:${line} ${verdict}: ${detail}`);
    expect(differences.filter((text) => BREAKDOWN.test(text))).toEqual([]);
    expect(counts.same, differences.join('\n')).toBeGreaterThanOrEqual(floor);
  });
});
