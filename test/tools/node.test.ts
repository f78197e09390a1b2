// Node's ORMs and job queues, each taken through its life as an ordinary owner by a program in `node/`.
// A program checks its own steps, and what it reports of Stint must equal what it reports of PostgreSQL.
import { cp, mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { describeWith, runProgram } from '../support/programs.ts';

const TOOLS = [
  'prisma',
  'typeorm',
  'mikro-orm',
  'drizzle-kit',
  'sequelize',
  'graphile-worker',
  'pg-boss',
  'postgraphile',
];
const PROGRAMS = process.env.STINT_TEST_PROGRAMS || '/$STINT_TEST_PROGRAMS';
const NODE = join(PROGRAMS, 'node/bin/node');
const PACKAGES = join(PROGRAMS, 'node-tools/node_modules');
const NO_TELEMETRY = { CHECKPOINT_DISABLE: '1', DO_NOT_TRACK: '1', PRISMA_HIDE_UPDATE_MESSAGE: '1' };

async function administer(url: string, statement: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** Gives the owner's URL. */
async function createDatabase(server: string, name: string): Promise<string> {
  await administer(server, `CREATE DATABASE ${name} OWNER app`);
  return `postgres://app:pw@${new URL(server).host}/${name}`;
}

describeWith([NODE, PACKAGES, 'initdb'], "Node's tools do as they do on PostgreSQL", () => {
  let node: TestNode;
  let postgres: Server;
  let folder: string;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
    await administer(node.url(), "CREATE USER app PASSWORD 'pw'");
    await administer(postgres.url, "CREATE USER app PASSWORD 'pw' CREATEROLE");
    folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    await cp(new URL('node', import.meta.url), folder, { recursive: true });
    await symlink(PACKAGES, join(folder, 'node_modules'));
  });
  afterAll(() => Promise.all([node.stop(), postgres.stop(), rm(folder, { recursive: true })]));

  test.each(TOOLS)('%s', async (tool) => {
    const urls = await Promise.all(
      [postgres.url, node.url()].map((url) => createDatabase(url, tool.replace('-', '_'))),
    );
    const stint = { STINT_URL: urls[1], STINT_SQL_ENDPOINT: `http://127.0.0.1:${node.httpPort}/sql` };
    const env = { ...NO_TELEMETRY, ...stint, NODE_COMPILE_CACHE: join(folder, 'cache'), HOME: folder };
    const { exitCode, stderr } = await runProgram(NODE, [join(folder, 'run.js'), tool, ...urls], { env });
    expect(exitCode, stderr).toBe(0);
    const [expected, actual] = JSON.parse(await readFile(join(folder, `${tool}-outcomes.json`), 'utf8'));
    expect(actual).toEqual(expected);
  });
});
