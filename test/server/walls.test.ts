import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { createVerifier } from '../../src/catalog/verifier.ts';
import { basicLogin, TestNode } from '../support/node.ts';

const DENIED = { code: '42501' };

let node: TestNode;
let admin: pg.Client;

/** Unless it has been changed, a user's password is their name backwards. */
const passwordOf = (user: string): string => [...user].reverse().join('');
const connect = (user: string, database: string, password = passwordOf(user)): Promise<pg.Client> =>
  node.connect(database, { user, password });
const http = (user: string, path: string, body?: object, password = passwordOf(user)): Promise<Response> =>
  node.http(path, { body, headers: { authorization: basicLogin(user, password) } });

/** Makes a user, who owns a database if one is named. */
async function addUser(user: string, database?: string): Promise<void> {
  await admin.query(`CREATE USER ${user} PASSWORD '${passwordOf(user)}'`);
  if (database) await admin.query(`CREATE DATABASE ${database} OWNER ${user}`);
}

/** Starts an endless statement, and gives its ids and the error that will end it. */
async function sleep(client: pg.Client): Promise<{ queryId: string; sessionId: number; ending: Promise<unknown> }> {
  const [{ id: sessionId }] = (await client.query('SELECT pg_backend_pid() AS id')).rows;
  await client.query(`SET label = 'sleeper ${sessionId}'`);
  const ending = client.query('SELECT pg_sleep(1000)').catch((error: unknown) => error);
  const find = async (): Promise<string> =>
    (await admin.query('SELECT query_id FROM sys.queries WHERE label = $1', [`sleeper ${sessionId}`])).rows[0].query_id;
  return { queryId: await vi.waitFor(find, { timeout: 60_000 }), sessionId, ending };
}

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
  admin = await node.connect();
  await addUser('ann', 'anns');
  await addUser('bob', 'bobs');
});
afterAll(() => node.stop());

describe('a tenant', () => {
  test('reaches only their own database, and cannot tell which others exist', async () => {
    expect((await (await connect('ann', 'anns')).query('SELECT current_user AS me')).rows).toEqual([{ me: 'ann' }]);
    for (const database of ['bobs', 'system', 'postgres', 'nowhere']) {
      const message = `permission denied for database "${database}"`;
      await expect(connect('ann', database)).rejects.toMatchObject({ ...DENIED, message });
      expect((await http('ann', '/v1/sql', { database, sql: '' })).status).toBe(403);
      expect((await http('ann', '/v1/sessions', { database })).status).toBe(403);
    }
    expect((await http('ann', '/metrics')).status).toBe(403);
  });

  test("sees nothing of another's in any view, and can signal nothing", async () => {
    const bob = await connect('bob', 'bobs');
    await bob.query('CREATE TABLE secrets (id int)');
    const { queryId, sessionId, ending } = await sleep(bob);
    const ann = await connect('ann', 'anns');
    const views =
      'users databases database_usage tables sessions queries query_stats node_query_stats events usage_history usage_daily quota_advice database_options replication';
    for (const view of views.split(' ')) {
      const text = async (client: pg.Client): Promise<string> =>
        JSON.stringify((await client.query(`SELECT * FROM sys.${view}`)).rows);
      expect(await text(admin), view).toContain('bob');
      expect(await text(ann), view).not.toMatch(/bob|secrets|sleep/);
    }
    await expect(ann.query(`KILL QUERY '${queryId}'`)).rejects.toMatchObject({ code: '42704' });
    const signals = await ann.query('SELECT pg_cancel_backend($1) OR pg_terminate_backend($1) AS hit', [sessionId]);
    expect(signals.rows).toEqual([{ hit: false }]);
    await (await connect('bob', 'bobs')).query(`KILL QUERY '${queryId}'`);
    expect(await ending).toMatchObject({ code: '57014' });
  });

  test("cannot use or close another's HTTP session", async () => {
    const { session } = (await (await http('bob', '/v1/sessions', { database: 'bobs' })).json()) as { session: string };
    expect((await http('ann', '/v1/sql', { session, sql: '' })).status).toBe(404);
    const headers = { authorization: basicLogin('ann', passwordOf('ann')) };
    expect((await node.http(`/v1/sessions/${session}`, { method: 'DELETE', headers })).status).toBe(404);
    expect((await http('bob', '/v1/sql', { session, sql: '' })).status).toBe(200);
  });

  test.each([
    'ALTER DATABASE anns SET cpu_rate = 0',
    'ALTER DATABASE anns WITH disk_quota = 0',
    'ALTER DATABASE anns RENAME TO other',
    'ALTER DATABASE bobs OWNER TO ann',
    'ALTER SYSTEM SET cpu_rate = 0',
    'CREATE DATABASE more',
    'DROP DATABASE bobs WITH (FORCE)',
    "CREATE USER twin PASSWORD 'x'",
    'ALTER USER ann SUPERUSER',
    "ALTER USER admin PASSWORD 'mine'",
    'DROP USER bob',
    'GRANT ALL ON DATABASE bobs TO ann',
    'GRANT ALL ON DATABASE system TO ann',
  ])('is denied %s', async (sql) => {
    await expect((await connect('ann', 'anns')).query(sql)).rejects.toMatchObject(DENIED);
  });

  test.each(['is_superuser=on', 'session_authorization=admin', 'role=admin', 'cpu_rate=0', 'work_memory=0'])(
    'cannot set %s, at login or later',
    async (setting) => {
      const [name, value] = setting.split('=');
      const refusal = { code: expect.stringMatching(/^(0A000|42704|55P02|22023)$/) };
      const login = { user: 'ann', password: passwordOf('ann'), options: `-c ${setting}` };
      await expect(node.connect('anns', login)).rejects.toMatchObject(refusal);
      const ann = await connect('ann', 'anns');
      await expect(ann.query('SELECT set_config($1, $2, false)', [name, value])).rejects.toMatchObject(refusal);
    },
  );
});

describe('a change of access', () => {
  test('an owner grants, and revoking ends sessions on both doors and rolls them back', async () => {
    await addUser('cat');
    const ann = await connect('ann', 'anns');
    await ann.query('CREATE TABLE shared (id int PRIMARY KEY)');
    await ann.query('GRANT ALL ON DATABASE anns TO cat');
    const cat = await connect('cat', 'anns');
    expect((await cat.query('SELECT name FROM sys.databases')).rows).toEqual([{ name: 'anns' }]);
    await expect(cat.query('GRANT ALL ON DATABASE anns TO bob')).rejects.toMatchObject(DENIED);
    const { session } = (await (await http('cat', '/v1/sessions', { database: 'anns' })).json()) as { session: string };
    await cat.query('BEGIN; INSERT INTO shared VALUES (1)');
    const { ending } = await sleep(cat);

    await ann.query('REVOKE ALL ON DATABASE anns FROM cat');
    expect(await ending).toMatchObject({ severity: 'FATAL', code: '57P01' });
    expect(await (await http('cat', '/v1/sql', { session, sql: 'SELECT 1' })).json()).toMatchObject({
      error: { code: '57P01' },
    });
    await expect(connect('cat', 'anns')).rejects.toMatchObject(DENIED);
    expect((await ann.query('INSERT INTO shared VALUES (1)')).rowCount).toBe(1);
  });

  test('a new password ends the other sessions and the remembered login, and is never recorded', async () => {
    await addUser('dan', 'dans');
    const [changer, other] = [await connect('dan', 'dans'), await connect('dan', 'dans')];
    const body = { database: 'dans', sql: '' };
    expect((await http('dan', '/v1/sql', body)).status).toBe(200);
    await changer.query("ALTER USER CURRENT_USER PASSWORD 'swordfish'");
    await expect(other.query('SELECT 1')).rejects.toThrow();
    expect((await http('dan', '/v1/sql', body)).status).toBe(401);
    expect((await http('dan', '/v1/sql', body, 'swordfish')).status).toBe(200);
    await admin.query('GRANT ALL ON DATABASE dans TO bob');
    expect((await changer.query('SELECT 1')).rowCount).toBe(1);
    const recorded = await admin.query('SELECT sql FROM sys.query_stats UNION ALL SELECT message FROM sys.events');
    expect(JSON.stringify(recorded.rows)).toContain('alter user dan PASSWORD');
    expect(JSON.stringify(recorded.rows) + node.output).not.toContain('swordfish');
  });

  test('a password may be given as its verifier', async () => {
    const verifier = await createVerifier('hashed');
    await admin.query(`CREATE USER eve SUPERUSER PASSWORD '${verifier}'`);
    await connect('eve', 'bobs', 'hashed');
    const slow = verifier.replace('4096', '2000000000');
    await expect(admin.query(`ALTER USER eve PASSWORD '${slow}'`)).rejects.toMatchObject({ code: '0A000' });
  });

  test.each([
    ['demoted', 'ALTER ROLE demoted NOSUPERUSER', '42501'],
    ['locked', 'ALTER ROLE locked NOLOGIN', '28000'],
    ['blanked', 'ALTER ROLE blanked PASSWORD NULL', '28P01'],
    ['dropped', 'DROP ROLE dropped', '28P01'],
  ])('an administrator who is %s is out at once', async (user, sql, code) => {
    await admin.query(`CREATE ROLE ${user} LOGIN SUPERUSER PASSWORD '${passwordOf(user)}'`);
    const { ending } = await sleep(await connect(user, 'system'));
    expect((await http(user, '/metrics')).status).toBe(200);
    await admin.query(sql);
    expect(await ending).toMatchObject({ code: '57P01' });
    await expect(connect(user, 'system')).rejects.toMatchObject({ code });
    expect(await (await http(user, '/metrics')).json()).toMatchObject({ error: { code } });
  });

  test('a database keeps its rows and sessions under a new name, and loses its old owner', async () => {
    await addUser('fay', 'fays');
    const fay = await connect('fay', 'fays');
    await fay.query('CREATE TABLE t (id int); INSERT INTO t VALUES (1)');
    await admin.query('ALTER DATABASE fays RENAME TO renamed');
    expect((await fay.query('SELECT current_database() AS name')).rows).toEqual([{ name: 'renamed' }]);
    await expect(node.connect('fays')).rejects.toMatchObject({ code: '3D000' });
    await admin.query('ALTER DATABASE renamed OWNER TO bob');
    await expect(fay.query('SELECT 1')).rejects.toThrow();
    expect((await (await connect('bob', 'renamed')).query('SELECT id FROM t')).rows).toEqual([{ id: 1 }]);
  });

  test.each([
    ['CREATE USER ann', '42710'],
    ['CREATE USER "a:b"', '42602'],
    ['CREATE USER x CREATEDB', '0A000'],
    ["CREATE USER x VALID UNTIL '2000-01-01'", '0A000'],
    ['CREATE USER x LOGIN NOLOGIN', '42601'],
    [`CREATE USER x PASSWORD '${'x'.repeat(LIMITS.passwordBytes + 1)}'`, '54000'],
    [`DROP USER ${'x, '.repeat(LIMITS.namesPerGrant)}x`, '54000'],
    ['ALTER USER ann RENAME TO anna', '0A000'],
    ['ALTER ROLE ALL SET statement_timeout = 5', '0A000'],
    ['DROP USER nobody', '42704'],
    ['DROP USER ann', '2BP01'],
    ['DROP USER admin', '55006'],
    ['ALTER USER admin NOSUPERUSER', '42501'],
    ['GRANT CREATE ON DATABASE anns TO bob', '0A000'],
    ['GRANT ALL ON DATABASE anns TO PUBLIC', '0A000'],
    ['GRANT SELECT ON t TO bob', '0A000'],
    ['GRANT ALL ON DATABASE anns, nowhere TO bob', '3D000'],
    ['GRANT ALL ON DATABASE postgres TO bob', '42809'],
    ['ALTER DATABASE system OWNER TO bob', '42809'],
    ['ALTER DATABASE anns RENAME TO postgres', '42P04'],
    ['CREATE USER x; SELECT 1', '25001'],
  ])('mistake %# is refused', async (sql, code) => {
    await expect(admin.query(sql)).rejects.toMatchObject({ code });
  });
});

test('guessing a password is slowed, for that user only', async () => {
  await addUser('gus', 'guss');
  const guesses = Array.from({ length: 3 * LIMITS.failedLoginsPerUser }, (_, i) =>
    http('gus', '/metrics', undefined, `${i}`),
  );
  const refused = (await Promise.all(guesses)).find(({ status }) => status === 429);
  expect(await refused?.json()).toMatchObject({ error: { reason: 'failed_logins', retryAfterMs: expect.any(Number) } });
  const guess = (): Promise<void> => expect(connect('gus', 'guss', 'guess')).rejects.toMatchObject({ code: '53300' });
  await vi.waitFor(guess, { timeout: 60_000 });
  await connect('ann', 'anns');
});

test('a pool that logs in all at once is not taken for guessing', async () => {
  await addUser('hal', 'hals');
  const requests = Array.from({ length: 3 * LIMITS.failedLoginsPerUser }, () =>
    http('hal', '/v1/sql', { database: 'hals', sql: '' }),
  );
  expect(new Set((await Promise.all(requests)).map(({ status }) => status))).toEqual(new Set([200]));
});

test('a page from another origin is refused', async () => {
  const from = async (origin: string): Promise<number> =>
    (await node.http('/v1/sql', { body: { sql: '' }, headers: { origin } })).status;
  expect([await from('http://other.example'), await from('null'), await from('http://127.0.0.1:1')]).toEqual([
    403, 403, 403,
  ]);
  expect(await from(`http://127.0.0.1:${node.httpPort}`)).toBe(200);
});

test('users, grants and names survive a crash', async () => {
  await addUser('ivy');
  await admin.query('CREATE DATABASE old');
  await admin.query('GRANT ALL ON DATABASE old TO ivy');
  await admin.query('ALTER DATABASE old RENAME TO fresh');
  await node.restart();
  expect((await (await connect('ivy', 'fresh')).query('SELECT name FROM sys.databases')).rows).toEqual([
    { name: 'fresh' },
  ]);
});
