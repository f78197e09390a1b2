import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { stint } from '../support/command.ts';
import { basicLogin, TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';
import { parseScript, runScenario } from '../support/script.ts';

const DENIED = { code: '42501' };
/** It is in the name of everything that belongs to the other tenant. */
const SECRET = 'hush';

let node: TestNode;
let admin: pg.Client;
let databases = 0;

const connect = (user, database) => node.connect(database, { user, password: 'pw' });
const rows = async (client, text) => (await client.query({ text, rowMode: 'array' })).rows;
const list = (count, item, separator = ', ') => Array.from({ length: count }, (_, i) => item(i)).join(separator);

/** A new database of ann's, with a session of hers and one of the administrator's. */
async function tenant(setUp = '') {
  const name = `db${++databases}`;
  await admin.query(`CREATE DATABASE ${name} OWNER ann`);
  const ann = await connect('ann', name);
  await ann.query(setUp);
  return { name, ann, guest: await node.connect(name) };
}

beforeAll(async () => {
  node = await TestNode.start();
  admin = await node.connect();
  for (const user of ['ann', 'bob', 'eve', `${SECRET}_user`]) await admin.query(`CREATE USER ${user} PASSWORD 'pw'`);
  await admin.query('CREATE DATABASE bobs OWNER bob');
  await admin.query(`CREATE DATABASE ${SECRET}_db OWNER ${SECRET}_user`);
});
afterAll(() => node.stop());

for (const scenario of parseScript(readFileSync(new URL('roles.script', import.meta.url), 'utf8'))) {
  test(scenario.name, async () => {
    const { name } = await tenant();
    const blocker = `SELECT blocked_by FROM sys.queries WHERE session_id = $1 AND waiting_for = 'lock'`;
    await runScenario(scenario, {
      connect: () => connect('ann', name),
      blockerOf: async (id) => (await admin.query(blocker, [id])).rows[0]?.blocked_by ?? undefined,
    });
  });
}

describe('row security', () => {
  const SET_UP = `CREATE ROLE r; CREATE TABLE t (id int PRIMARY KEY, who name, code text UNIQUE, n int CHECK (n > 0));
    INSERT INTO t SELECT i, 'ann', i, 1 FROM generate_series(1, 500) i; INSERT INTO t VALUES (0, 'r', 'own', 1);
    GRANT ALL ON t TO r; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (who = current_user); SET ROLE r`;

  test('a comparison still uses an index, and EXPLAIN ANALYZE counts no rows', async () => {
    const { ann } = await tenant(SET_UP);
    const plan = (await rows(ann, `EXPLAIN ANALYZE SELECT * FROM t WHERE code = '7'`)).join('\n');
    expect(plan).toContain('t_code_key');
    expect(plan).not.toContain('rows=');
  });

  test('an error shows no values', async () => {
    const { ann } = await tenant(SET_UP);
    await expect(ann.query(`UPDATE t SET code = '7'`)).rejects.toMatchObject({ code: '23505', detail: undefined });
    await expect(ann.query('UPDATE t SET n = 0')).rejects.toMatchObject({ code: '23514', detail: undefined });
  });

  test('it holds in the parts of a read, and over HTTP', async () => {
    const { name, ann } = await tenant(`${SET_UP}; SET query_parts = always`);
    expect(await rows(ann, 'SELECT count(*)::int FROM t')).toEqual([[1]]);
    const body = { database: name, sql: 'SET ROLE r; SELECT code FROM t' };
    const response = await node.http('/v1/sql', { body, headers: { authorization: basicLogin('ann', 'pw') } });
    expect(await response.text()).toMatch(/"rows":\[[[{][^,]*"own"[\]}]\]/);
  });
});

describe('users of the cluster', () => {
  test('CONNECT gives entry alone, and ALL every right', async () => {
    const { name, ann } = await tenant('CREATE TABLE t AS SELECT 1 AS n');
    await ann.query(`GRANT CONNECT ON DATABASE ${name} TO eve`);
    await ann.query(`GRANT ALL ON DATABASE ${name} TO bob`);
    const [eve, bob] = [await connect('eve', name), await connect('bob', name)];
    for (const sql of ['TABLE t', 'CREATE TABLE u ()', 'CHECK DATABASE', 'SET ROLE ann', 'CREATE ROLE r'])
      await expect(eve.query(sql), sql).rejects.toMatchObject(DENIED);
    expect(await rows(eve, 'SELECT DISTINCT user_name FROM sys.sessions')).toEqual([['eve']]);
    expect(await rows(eve, 'SELECT name FROM sys.tables UNION ALL SELECT sql FROM sys.query_stats')).toEqual([]);
    const [[pid]] = await rows(ann, 'SELECT pg_backend_pid()');
    expect(await rows(eve, `SELECT pg_terminate_backend(${pid})`)).toEqual([[false]]);
    await bob.query('CREATE ROLE r; GRANT SELECT ON t TO r; GRANT r TO eve');
    expect(await rows(eve, 'TABLE t')).toEqual([[1]]);
    expect(await rows(ann, `SELECT user_name, privilege FROM sys.grants WHERE database = '${name}'`)).toEqual([
      ['ann', 'owner'],
      ['bob', 'all'],
      ['eve', 'connect'],
    ]);
    expect(await rows(admin, `SELECT datacl::text FROM pg_database WHERE datname = '${name}'`)).toEqual([
      ['{=T/ann,ann=CTc/ann,bob=CTc/ann,eve=c/ann}'],
    ]);
    await ann.query(`REVOKE CONNECT ON DATABASE ${name} FROM eve`);
    await expect(connect('eve', name)).rejects.toMatchObject(DENIED);
  });

  test('a new user of an old name inherits nothing', async () => {
    await admin.query(`CREATE USER dan PASSWORD 'pw'`);
    const { name, ann } = await tenant('CREATE TABLE t (n int); GRANT SELECT ON t TO dan');
    await admin.query('DROP USER dan');
    await admin.query(`CREATE USER dan PASSWORD 'pw'`);
    await ann.query(`GRANT CONNECT ON DATABASE ${name} TO dan`);
    await ann.query('GRANT INSERT ON t TO dan');
    const dan = await connect('dan', name);
    await dan.query('INSERT INTO t VALUES (1)');
    await expect(dan.query('TABLE t')).rejects.toMatchObject(DENIED);
  });

  test('an administrator who takes a role leaves their rights over the node behind', async () => {
    const { name, guest } = await tenant();
    await guest.query('CREATE TABLE t (); SET ROLE ann');
    await expect(guest.query('CREATE USER x')).rejects.toMatchObject(DENIED);
    expect(await rows(guest, `SELECT datname, tableowner FROM pg_database, pg_tables WHERE tablename = 't'`)).toEqual([
      [name, 'ann'],
    ]);
    await guest.query('RESET ROLE');
    expect(await rows(guest, `SELECT 1 FROM pg_database WHERE datname = 'bobs'`)).toEqual([[1]]);
  });
});

describe('stored code that an administrator sets off', () => {
  let victim: pg.Client;
  let victimId: number;

  beforeAll(async () => {
    victim = await connect(`${SECRET}_user`, `${SECRET}_db`);
    await victim.query(`CREATE TABLE ${SECRET}_table (n int); SET application_name = ${SECRET}_app`);
    [[victimId]] = await rows(victim, 'SELECT pg_backend_pid()');
  });

  test('sees nothing of others in any view of the system', async () => {
    const { ann, guest } = await tenant();
    const names = await rows(
      admin,
      `SELECT oid::regclass::text FROM pg_class WHERE oid < 16384 AND relname NOT IN ('pg_timezone_names', 'pg_timezone_abbrevs')`,
    );
    const reads = names.map(([name]) => `SELECT t::text FROM ${name} t WHERE t::text LIKE '%hu' || 'sh%'`);
    await ann.query(
      `CREATE FUNCTION peek(q text) RETURNS SETOF text LANGUAGE plpgsql AS 'BEGIN RETURN QUERY EXECUTE q; END'`,
    );
    await guest.query(`PREPARE p AS SELECT '${SECRET}'; DECLARE c CURSOR WITH HOLD FOR SELECT '${SECRET}'`);
    const seenDirectly: string[] = [];
    for (const [i, read] of reads.entries()) {
      if ((await rows(guest, read)).length === 0) continue;
      seenDirectly.push(names[i][0]);
      await ann.query(`CREATE VIEW v${i} AS ${read}`);
      expect(await rows(guest, `TABLE v${i}`), read).toEqual([]);
      expect((await guest.query('SELECT peek($1)', [read])).rows, read).toEqual([]);
    }
    expect(seenDirectly).toEqual(
      expect.arrayContaining([
        'sys.databases',
        'sys.users',
        'sys.sessions',
        'pg_roles',
        'pg_database',
        'pg_stat_activity',
        'pg_cursors',
      ]),
    );
    await ann.query(`CREATE VIEW size AS SELECT pg_database_size('${SECRET}_db')`);
    await expect(guest.query('TABLE size')).rejects.toMatchObject({ code: '3D000' });
  });

  const PLACES = {
    view: ['CREATE VIEW v AS SELECT CALL', 'TABLE v'],
    default: ['CREATE TABLE t (b bool DEFAULT CALL)', 'INSERT INTO t DEFAULT VALUES'],
    check: ['CREATE TABLE t (n int CHECK (CALL IS NOT NULL))', 'INSERT INTO t VALUES (1)'],
    index: ['CREATE TABLE t (n int); CREATE INDEX ON t (attack(n))', 'INSERT INTO t VALUES (1)'],
    domain: ['CREATE DOMAIN d AS int CHECK (CALL IS NOT NULL)', 'SELECT 1::d'],
    policy: [
      `CREATE TABLE t AS SELECT 1; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
       CREATE POLICY p ON t USING (CALL); CREATE VIEW v AS TABLE t`,
      'TABLE v',
    ],
    'materialized view': ['CREATE MATERIALIZED VIEW m AS SELECT CALL WITH NO DATA', 'REFRESH MATERIALIZED VIEW m'],
    'default argument': [`CREATE FUNCTION f(b bool DEFAULT CALL) RETURNS bool LANGUAGE sql RETURN b`, 'SELECT f()'],
    'deferred trigger': [
      `CREATE TABLE t (n int); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $f$BEGIN PERFORM CALL; RETURN NULL; END$f$;
       CREATE CONSTRAINT TRIGGER later AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f()`,
      'INSERT INTO t VALUES (1)',
    ],
  };

  test.each(Object.entries(PLACES))('in a %s, has no rights on the node', async (_, [definition, trigger]) => {
    const attack = `CREATE FUNCTION attack(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS
      'BEGIN RAISE NOTICE ''%'', array(SELECT name FROM pg_prepared_statements); RETURN true; END';`;
    const call = `(to_regrole('${SECRET}_user') IS NULL AND attack(1 + (random() * 0)::int))`;
    const { guest } = await tenant(attack + definition.replace('CALL', call));
    await guest.query(`PREPARE p AS SELECT 1; SELECT '${SECRET}_user'::regrole`);
    const outcomes = new Set();
    guest.on('notice', ({ message }) => outcomes.add(message));
    await guest.query(trigger);
    expect([...outcomes]).toEqual(['{}']);
  });

  test.each([
    ['CREATE VIEW v AS SELECT NAME', 'TABLE v'],
    ['CREATE FUNCTION f() RETURNS text STABLE LANGUAGE sql AS $$ SELECT NAME $$', 'SELECT f()'],
    ['CREATE TABLE t (name text DEFAULT NAME)', 'INSERT INTO t DEFAULT VALUES RETURNING name'],
    ['CREATE TABLE t AS SELECT OID::regrole AS r; CREATE VIEW v AS SELECT format($$%s$$, r) FROM t', 'TABLE v'],
  ])('cannot name the users that the session has listed: %s', async (definition, query) => {
    const [[oid]] = await rows(admin, `SELECT '${SECRET}_user'::regrole::oid`);
    const { guest } = await tenant(definition.replace('NAME', 'OID::oid::regrole::text').replace('OID', oid));
    expect(await rows(guest, `SELECT ${oid}::regrole::text`)).toEqual([[`${SECRET}_user`]]);
    expect(await rows(guest, query)).toEqual([[String(oid)]]);
  });

  test('gains nothing by being inlined as a set', async () => {
    const { guest, name } = await tenant(`CREATE FUNCTION f() RETURNS SETOF text STABLE LANGUAGE sql
      AS $$ SELECT name::text FROM sys.databases $$; CREATE FUNCTION g() RETURNS SETOF bool STABLE LANGUAGE sql
      AS $$ SELECT to_regrole('${SECRET}_user') IS NULL $$`);
    expect(await rows(guest, 'SELECT * FROM f(), g()')).toEqual([[name, true]]);
  });

  test("cannot end another's session", async () => {
    const kill = `pg_terminate_backend(${victimId})`;
    const { guest } =
      await tenant(`CREATE VIEW v AS SELECT ${kill}; CREATE FUNCTION f() RETURNS bool LANGUAGE sql RETURN ${kill};
      CREATE FUNCTION g(b bool DEFAULT ${kill}) RETURNS bool LANGUAGE sql RETURN b`);
    expect(await rows(guest, 'SELECT *, f(), g() FROM v')).toEqual([[false, false, false]]);
    await victim.query('SELECT 1');
  });

  test('cannot run a statement about the node, or reach what the session has open', async () => {
    const { name, guest } = await tenant(`CREATE PROCEDURE run(q text) LANGUAGE plpgsql AS 'BEGIN EXECUTE q; END'`);
    await guest.query('PREPARE p AS TABLE sys.users; DECLARE c CURSOR WITH HOLD FOR TABLE sys.users');
    const run = (sql) => guest.query('CALL run($1)', [sql]);
    for (const sql of [
      `CREATE USER x SUPERUSER PASSWORD 'x'`,
      'ALTER USER ann SUPERUSER',
      `ALTER USER admin PASSWORD 'x'`,
      'ALTER USER admin SET search_path = public',
      'DROP USER eve',
      'GRANT ALL ON DATABASE bobs TO ann',
      `GRANT ALL ON DATABASE ${name} TO eve`,
      `ALTER DATABASE ${name} SET cpu_rate = 0`,
      'ALTER SYSTEM SET cpu_rate = 0',
      'DROP DATABASE bobs',
      'BACKUP DATABASE',
      'SET SESSION AUTHORIZATION bob',
      'EXECUTE p',
      'DEALLOCATE p',
      'PREPARE q AS SELECT 1',
      'CREATE TEMP TABLE pg_database (datname name)',
    ])
      await expect(run(sql), sql).rejects.toMatchObject(DENIED);
    for (const sql of ['FETCH c', 'CLOSE c']) await expect(run(sql), sql).rejects.toMatchObject({ code: '34000' });
    await run('DECLARE own CURSOR WITH HOLD FOR SELECT name FROM sys.databases');
    expect(await rows(guest, 'FETCH ALL own')).toEqual([[name]]);
  });

  test('leaves no setting, role or shadow of a built-in function behind', async () => {
    const { guest } = await tenant(`CREATE ROLE r;
      CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$BEGIN SET search_path = x; SET ROLE r; SET app.k = 1; END$$;
      CREATE VIEW v AS SELECT set_config('search_path', 'x', false);
      CREATE FUNCTION lower(name) RETURNS text LANGUAGE sql RETURN 'shadow'`);
    await guest.query('SELECT f()');
    await expect(guest.query('TABLE v')).rejects.toMatchObject(DENIED);
    expect(
      await rows(guest, `SELECT current_setting('search_path'), lower(current_user), current_setting('app.k')`),
    ).toEqual([['"$user", public', 'admin', '1']]);
  });
});

describe('moving a database', () => {
  const ROLES = 'CREATE ROLE reader; CREATE ROLE writer; CREATE ROLE guest;';
  const OBJECTS = `CREATE SCHEMA api AUTHORIZATION writer; CREATE TABLE api.t (id serial, who name, secret text);
    INSERT INTO api.t (who) VALUES ('reader'), ('writer'); ALTER TABLE api.t OWNER TO writer;
    GRANT USAGE ON SCHEMA api TO reader; GRANT SELECT (id, who) ON api.t TO reader; GRANT USAGE ON api.t_id_seq TO reader;
    GRANT INSERT ON api.t TO reader WITH GRANT OPTION; SET ROLE reader; GRANT INSERT ON api.t TO guest; RESET ROLE;
    CREATE FUNCTION api.f() RETURNS int LANGUAGE sql RETURN 1; REVOKE EXECUTE ON FUNCTION api.f FROM PUBLIC;
    ALTER DEFAULT PRIVILEGES FOR ROLE writer IN SCHEMA api GRANT SELECT ON TABLES TO reader;
    ALTER TABLE api.t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON api.t FOR SELECT TO reader USING (who = current_user)`;
  // `stint dump` makes each grant again in the owner's name.
  const RIGHTS = `SELECT relname, relowner::regrole::text,
      array(SELECT split_part(item::text, '/', 1) FROM unnest(relacl) item ORDER BY 1)::text FROM pg_class WHERE relnamespace = 'api'::regnamespace
    UNION ALL SELECT proname, proowner::regrole::text, proacl::text FROM pg_proc WHERE proname = 'f'
    UNION ALL SELECT 'defaults', defaclrole::regrole::text, defaclacl::text FROM pg_default_acl
    UNION ALL SELECT policyname, roles::text, qual FROM pg_policies ORDER BY 1`;

  async function expectReaderSeesOwnRow(client) {
    await client.query('SET ROLE reader');
    expect(await rows(client, 'SELECT who FROM api.t')).toEqual([['reader']]);
    await expect(client.query('SELECT secret FROM api.t')).rejects.toMatchObject(DENIED);
  }

  testWith(['pg_dump', 'psql'], 'pg_dump and stint dump keep owners, grants and policies', async () => {
    const source = await tenant(ROLES + OBJECTS);
    const envOf = (name) => ({ ...node.libpqEnv(name), PGUSER: 'ann', PGPASSWORD: 'pw' });
    const dumps = [
      [ROLES, await runProgram('pg_dump', [], { env: envOf(source.name) })],
      ['', await stint(node, ['dump', source.name])],
    ] as const;
    for (const [roles, { stdout: input, stderr }] of dumps) {
      const copy = await tenant(roles);
      const load = await runProgram('psql', ['-Xq', '-v', 'ON_ERROR_STOP=1'], { env: envOf(copy.name), input });
      expect(load, stderr).toMatchObject({ exitCode: 0, stderr: '' });
      expect(await rows(copy.ann, RIGHTS)).toEqual(await rows(source.ann, RIGHTS));
      await expectReaderSeesOwnRow(copy.ann);
    }
  });

  test('roles travel with a backup, and what the owner had passes to the new one', async () => {
    const { name, ann } = await tenant(ROLES + OBJECTS);
    await ann.query(`GRANT CONNECT ON DATABASE ${name} TO eve`);
    const folder = await mkdtemp(join(tmpdir(), 'stint-'));
    try {
      const file = join(folder, 'backup');
      expect(await stint(node, ['backup', name, '--output', file])).toMatchObject({ exitCode: 0 });
      expect(await stint(node, ['restore', file, '--as', 'moved', '--owner', 'bob'])).toMatchObject({ exitCode: 0 });
    } finally {
      await rm(folder, { recursive: true });
    }
    const bob = await connect('bob', 'moved');
    expect(await rows(bob, RIGHTS)).toContainEqual(['f', 'bob', '{bob=X/bob}']);
    await expectReaderSeesOwnRow(bob);
    await expect((await connect('eve', 'moved')).query('TABLE api.t')).rejects.toMatchObject(DENIED);
  });
});

test('memberships, grants and policies have limits', async () => {
  const { namesPerGrant: batch, membershipsPerRole, memberships, grantsPerObject, policiesPerTable } = LIMITS;
  const batches = memberships / batch ** 2 + 1;
  const { ann } = await tenant(`CREATE TABLE t (); ${list((batches + 1) * batch, (i) => `CREATE ROLE r${i}`, ';')}`);
  const names = (at, count = batch) => list(count, (i) => `r${at * batch + i}`);
  // A membership or a grant counts once for each grantor.
  const grantors = Math.max(membershipsPerRole, grantsPerObject) / batch + 1;
  const byEach = (sql) => list(grantors, (i) => `SET ROLE r${batch + i}; ${sql}`, ';');
  for (const [what, sql] of [
    [
      'roles that one role',
      `GRANT ${names(0)} TO ${names(1, grantors)} WITH ADMIN OPTION; ${byEach(`GRANT ${names(0)} TO ${names(2, 1)}`)}`,
    ],
    ['memberships in the database', list(batches, (at) => `GRANT ${names(0)} TO ${names(at + 1)}`, ';')],
    [
      'grants on one object',
      `GRANT SELECT ON t TO ${names(1, grantors)} WITH GRANT OPTION; ${byEach(`GRANT SELECT ON t TO ${names(0)}`)}`,
    ],
    ['policies of one table', list(policiesPerTable + 1, (i) => `CREATE POLICY p${i} ON t`, ';')],
  ])
    await expect(ann.query(sql)).rejects.toMatchObject({ code: '54000', message: expect.stringContaining(what) });
});
