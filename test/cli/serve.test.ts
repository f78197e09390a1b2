import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { STINT, TestNode } from '../support/node.ts';
import { type Outcome, runProgram } from '../support/programs.ts';

let node: TestNode;
let spareDir: string;

function serve(flags: string[], env: Record<string, string> = {}): Promise<Outcome> {
  const safe = { STINT_DATA_DIR: spareDir, STINT_PG_PORT: '0', STINT_HTTP_PORT: '0', STINT_EXECUTORS: '1' };
  return runProgram(process.execPath, [STINT, 'serve', ...flags], {
    env: { ...safe, STINT_LOG_LEVEL: 'warn', ...env },
  });
}

beforeAll(async () => {
  node = await TestNode.start();
  spareDir = await mkdtemp(join(tmpdir(), 'stint-test-'));
});
afterAll(async () => {
  await node.stop();
  await rm(spareDir, { recursive: true });
});

test.each([
  [['--colour'], {}, "unknown option '--colour'"],
  [['--pg-port', '70000'], {}, '--pg-port'],
  [['--executors', '0'], {}, '--executors'],
  [['--cache-size', 'large'], {}, '--cache-size'],
  [['--drain-timeout', '30'], {}, 'with its unit'],
  [[], { STINT_HTTP_PORT: 'web' }, 'STINT_HTTP_PORT'],
])('misuse exits with 2 and is named: %j %j', async (flags, env, words) => {
  expect(await serve(flags, env)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(words) });
});

test('a taken port and a folder in use each get one line, and the first node serves on', async () => {
  const failure = (stderr: string): Outcome => ({ exitCode: 1, stdout: '', stderr: `error: ${stderr}\n` });
  for (const [flag, port] of Object.entries({ '--pg-port': node.pgPort, '--http-port': node.httpPort })) {
    expect(await serve([flag, String(port)])).toEqual(
      failure(`port ${port} on 127.0.0.1 is already in use; choose another with ${flag}`),
    );
  }
  expect(await serve(['--data-dir', node.dataDir])).toEqual(
    failure(`the data folder ${node.dataDir} is in use by another node`),
  );
  expect(await node.query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
});

test('without STINT_ADMIN_PASSWORD, one is generated and kept private', async () => {
  const fresh = await TestNode.start({ env: { STINT_ADMIN_PASSWORD: undefined } });
  try {
    const file = join(fresh.dataDir, 'admin-password');
    const password = (await readFile(file, 'utf8')).trim();
    expect((await stat(file)).mode & 0o777).toBe(0o600);
    expect(fresh.output).toContain(file);
    expect(fresh.output).not.toContain(password);
    await fresh.restart();
    expect((await (await fresh.connect('system', { password })).query('SELECT 1')).rowCount).toBe(1);
  } finally {
    await fresh.stop();
  }
});

test('SIGTERM admits nothing new, and lets open transactions finish at both doors', async () => {
  const draining = await TestNode.start({ flags: ['--drain-timeout', '1h'] });
  try {
    const busy = await draining.createDatabase('shop');
    await busy.query('CREATE TABLE t (id int)');
    await busy.query('BEGIN; INSERT INTO t VALUES (1)');
    const { session } = await (await draining.http('/v1/sessions', { body: { database: 'shop' } })).json();
    const send = async (body: object): Promise<number> => (await draining.http('/v1/sql', { body })).status;
    await send({ session, sql: 'BEGIN; INSERT INTO t VALUES (2)' });
    const idleEnded = once(await draining.connect('shop'), 'error');

    const exitCode = draining.kill('SIGTERM');
    expect(await idleEnded).toMatchObject([{ code: '57P01' }]);
    expect((await draining.http('/health')).status).toBe(503);
    expect(await send({ database: 'shop', sql: 'SELECT 1' })).toBe(503);
    await expect(draining.connect('shop')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    await busy.query('INSERT INTO t VALUES (3)');
    await expect(busy.query('COMMIT; INSERT INTO t VALUES (4)')).rejects.toMatchObject({ code: '57P03' });
    expect(await send({ session, sql: 'COMMIT' })).toBe(200);
    expect(await exitCode).toBe(0);

    await draining.restart();
    expect(await draining.query('SELECT id FROM t ORDER BY 1', 'shop')).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
  } finally {
    await draining.stop();
  }
});

test('past the drain timeout SIGTERM ends sessions, exits with 0, and keeps databases, options and rows', async () => {
  const client = await node.createDatabase('kept', 'cpu_weight = 7');
  await node.query('CREATE TABLE t (id int); INSERT INTO t VALUES (1)', 'kept');
  await (await node.createDatabase('dropped')).end();
  await node.query('DROP DATABASE dropped WITH (FORCE)');
  await client.query('BEGIN; INSERT INTO t VALUES (2)');
  const sleeping = client.query('SELECT pg_sleep(1000)').catch((error: unknown) => error);
  await node.query('SELECT 1');
  expect(await node.kill('SIGTERM')).toBe(0);
  expect(await sleeping).toMatchObject({ severity: 'FATAL', code: '57P01' });

  await node.restart();
  expect(await node.query('SELECT id FROM t', 'kept')).toEqual([{ id: 1 }]);
  const databases = "SELECT name, cpu_weight::int4 FROM sys.databases WHERE name <> 'system'";
  expect(await node.query(databases)).toEqual([{ name: 'kept', cpu_weight: 7 }]);
  const countFolders = async (): Promise<number> => (await readdir(join(node.dataDir, 'databases'))).length;
  const before = await countFolders();
  await node.query('DROP DATABASE kept WITH (FORCE)');
  await node.query('PURGE DATABASE kept');
  expect(await countFolders()).toBe(before - 1);
});
