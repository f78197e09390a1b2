// What scripts cannot show: the extended protocol, limits, long statements and the ends of sessions.
import { once } from 'node:events';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';
import { bind, errorFields, execute, message, parse, query, RawClient, SYNC } from '../support/raw-client.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('app');
});

afterAll(() => node.stop());

const raw = (): Promise<RawClient> => RawClient.logIn(node.pgPort, 'app');
const run = (sql: string): Buffer[] => [parse('', sql), bind('', ''), execute('')];
const repeat = (count: number, sql: (i: number) => string): string =>
  Array.from({ length: count }, (_, i) => sql(i)).join('');

async function scalar(sql: string, values?: unknown[], on = client): Promise<unknown> {
  return (await on.query({ text: sql, values, rowMode: 'array' })).rows[0][0];
}

describe('the extended protocol', () => {
  test('everything before Sync is one transaction', async () => {
    await client.query('CREATE TABLE batch (id int PRIMARY KEY)');
    const insert = run('INSERT INTO batch VALUES (1)');
    expect(await (await raw()).ask(...insert, ...insert, SYNC)).toEqual([
      ...['1', '2', 'C INSERT 0 1'],
      ...['1', '2', 'ERROR 23505', 'Z I'],
    ]);
    expect(await scalar('SELECT count(*)::int FROM batch')).toBe(0);
  });

  test('a portal lasts across Syncs in a transaction, and ends with it', async () => {
    const wire = await raw();
    const open = [parse('', 'SELECT generate_series(1, 4)'), bind('p', '')];
    await wire.ask(query('BEGIN'));
    expect(await wire.ask(...open, execute('p', 2), SYNC)).toEqual(['1', '2', 'D 1', 'D 2', 's', 'Z T']);
    expect(await wire.ask(execute('p', 2), SYNC)).toEqual(['D 3', 'D 4', 's', 'Z T']);
    expect(await wire.ask(execute('p', 2), SYNC)).toEqual(['C SELECT 0', 'Z T']);
    expect(await wire.ask(bind('p', ''), SYNC)).toEqual(['ERROR 42P03', 'Z E']);
    expect(await wire.ask(...run('ROLLBACK'), execute('p'), SYNC)).toEqual([
      '1',
      '2',
      'C ROLLBACK',
      'ERROR 34000',
      'Z I',
    ]);
  });

  test('a write is whole even if its rows are not all read, and runs once', async () => {
    await client.query('CREATE TABLE partial (id int)');
    const wire = await raw();
    const insert = 'INSERT INTO partial SELECT generate_series(1, 5000)';
    const returning = [parse('', `${insert} RETURNING id`), bind('', ''), execute('', 1), SYNC];
    expect(await wire.ask(...returning)).toEqual(['1', '2', 'D 1', 's', 'Z I']);
    expect((await wire.ask(...run(insert), execute(''), SYNC)).slice(2)).toEqual([
      'C INSERT 0 5000',
      'ERROR 55000',
      'Z I',
    ]);
    expect(await scalar('SELECT count(*)::int FROM partial')).toBe(5000);
  });

  test('a deferred check fails at Sync', async () => {
    await client.query(
      'CREATE TABLE up (id int PRIMARY KEY); CREATE TABLE down (id int REFERENCES up INITIALLY DEFERRED)',
    );
    const answer = await (await raw()).ask(...run('INSERT INTO down VALUES (1)'), SYNC);
    expect(answer).toEqual(['1', '2', 'C INSERT 0 1', 'ERROR 23503', 'Z I']);
  });

  test('a statement is one command, takes its number of parameters, and keeps its name', async () => {
    const wire = await raw();
    expect(await wire.ask(parse('', 'SELECT 1; SELECT 2'), SYNC)).toEqual(['ERROR 42601', 'Z I']);
    expect(await wire.ask(parse('s', 'SELECT $1::int'), bind('', 's'), SYNC)).toEqual(['1', 'ERROR 08P01', 'Z I']);
    expect(await wire.ask(parse('s', 'SELECT 1'), SYNC)).toEqual(['ERROR 42P05', 'Z I']);
    expect(await wire.ask(message('C', 'Ss'), bind('', 's'), SYNC)).toEqual(['3', 'ERROR 26000', 'Z I']);
  });

  test('a prepared statement is planned again after DDL, but may not change its result', async () => {
    await client.query("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE shaped (m mood, n int)");
    const put = (values: unknown[]): Promise<unknown> =>
      client
        .query({ name: 'put', text: 'INSERT INTO shaped VALUES ($1, $2) RETURNING *', values })
        .then(({ rows }) => rows);
    expect(await put(['sad', 1])).toEqual([{ m: 'sad', n: 1 }]);
    await client.query("ALTER TYPE mood ADD VALUE 'glad'");
    expect(await put(['glad', 2])).toEqual([{ m: 'glad', n: 2 }]);
    await client.query('ALTER TABLE shaped ADD extra int');
    await expect(put(['sad', 3])).rejects.toMatchObject({ code: '0A000', routine: 'RevalidateCachedQuery' });
  });

  test('parameters keep the types that the client was told', async () => {
    await client.query('CREATE TABLE widened (n int)');
    const put = (n: number): Promise<unknown> =>
      client.query({ name: 'widen', text: 'INSERT INTO widened VALUES ($1)', values: [n] });
    await put(1);
    await client.query('ALTER TABLE widened ALTER n TYPE numeric');
    await put(2);
    expect(await scalar('SELECT sum(n)::int FROM widened')).toBe(3);
  });

  test('EXPLAIN and SHOW can be prepared', async () => {
    expect(await scalar('EXPLAIN SELECT $1 + 1', [1])).toBeTypeOf('string');
    expect(await (await raw()).ask(...run('SHOW TimeZone'), SYNC)).toEqual(['1', '2', 'D UTC', 'C SHOW', 'Z I']);
  });
});

describe('errors', () => {
  test.each([
    ["SELECT 'é😀'; SELECT 1 FROM FROM", 28],
    ["SELECT 'é😀'; /* é */ SELECT 'é', nothing", 34],
  ])('%s points at character %i', async (sql, position) => {
    await expect(client.query(sql)).rejects.toMatchObject({ position: String(position) });
  });

  test('a bad literal is pointed at when its plan comes from the cache', async () => {
    await client.query("CREATE TABLE placed (id int); SELECT * FROM placed WHERE id = '1'");
    await expect(client.query("SELECT * FROM placed WHERE id = 'x'")).rejects.toMatchObject({ position: '33' });
  });

  test.each([1900, 4000, 100_000])('a sum of %i terms is answered or refused as too deep', async (terms) => {
    const outcome = await scalar(`SELECT 0${'+1'.repeat(terms)}`).catch(({ code }) => code);
    expect([terms, '54001']).toContain(outcome);
    expect(await scalar(`SELECT length('${'x'.repeat(LIMITS.inlineParseBytes)}') + ${terms}::int`)).toBe(4096 + terms);
  });
});

describe('long statements', () => {
  test('they are parsed on the other thread, where errors keep their places', async () => {
    await client.query('CREATE TABLE bulk (id int PRIMARY KEY, s text)');
    const insert = `INSERT INTO bulk VALUES ${repeat(3000, (i) => `(${i}, '${'é'.repeat(80)}'),`)}`;
    await expect(client.query(`${insert};`)).rejects.toMatchObject({ code: '42601', position: `${insert.length + 1}` });
    expect((await client.query(`${insert} (-1, NULL)`)).rowCount).toBe(3001);
    expect(await scalar('SELECT sum(length(s))::int FROM bulk')).toBe(3000 * 80);
  });

  test('their trees count as work memory', async () => {
    const small = await node.createDatabase('small', "work_memory = '1MB'");
    await expect(small.query(`SELECT 1 IN (${'1,'.repeat(20_000)}1)`)).rejects.toMatchObject({ code: '53200' });
    expect(await scalar(`SELECT 1 IN (${'1,'.repeat(1000)}1)`, [], small)).toBe(true);
  });
});

test('a cached plan is made again when its table has grown', async () => {
  await client.query(`CREATE TABLE grown (id int PRIMARY KEY); CREATE TABLE fixed (id int PRIMARY KEY);
    INSERT INTO fixed SELECT generate_series(1, 300)`);
  await client.query('PREPARE joined AS SELECT count(*) FROM grown JOIN fixed USING (id)');
  const plan = async (): Promise<string> => JSON.stringify((await client.query('EXPLAIN EXECUTE joined')).rows);
  const before = await plan();
  await client.query('INSERT INTO grown SELECT generate_series(1, 20000)');
  await expect.poll(plan).not.toBe(before);
});

describe('limits', () => {
  test.each([
    ['prepared statements', repeat(LIMITS.preparedStatements + 1, (i) => `PREPARE p${i} AS SELECT;`)],
    ['cursors', `BEGIN;${repeat(LIMITS.portals + 1, (i) => `DECLARE c${i} CURSOR FOR SELECT;`)}`],
    ['savepoints', `BEGIN;${'SAVEPOINT s;'.repeat(LIMITS.savepoints + 1)}`],
    ['advisory locks', `SELECT pg_advisory_xact_lock(n) FROM generate_series(0, ${LIMITS.advisoryLocks}) n`],
    ['changed settings', repeat(LIMITS.changedSettings + 1, (i) => `SET app.x${i} = 1;`)],
    ["session's settings", repeat(2, (i) => `SET app.x${i} = '${'x'.repeat(LIMITS.settingCharacters / 2)}';`)],
    ['search_path', `SELECT set_config('search_path', '${'a,'.repeat(LIMITS.searchPathSchemas)}a', false)`],
  ])('%s', async (what, sql) => {
    const own = await node.connect('app');
    await expect(own.query(sql)).rejects.toMatchObject({ code: '54000', message: expect.stringContaining(what) });
    await own.end();
  });

  test('a session that closes gives back all its memory', async () => {
    const own = await node.createDatabase('tidy');
    const used = async (): Promise<number> =>
      Number(await scalar("SELECT work_memory_bytes FROM sys.database_usage WHERE database = 'tidy'"));
    await own.query(`PREPARE p AS SELECT 1; SELECT pg_advisory_lock(1); BEGIN; SAVEPOINT s;
      DECLARE c CURSOR FOR SELECT x FROM generate_series(1, 10000) x ORDER BY -x; FETCH c`);
    expect(await used()).toBeGreaterThan(10_000);
    await own.end();
    await expect.poll(used).toBe(0);
  });
});

describe('settings', () => {
  test('those given at login are what RESET goes back to', async () => {
    const options = '-c search_path=a,\\ b --lock-timeout=2s -cTimeZone=asia/tokyo';
    const own = await node.connect('app', { options, application_name: 'first' });
    await own.query("SET application_name = 'second'; SET lock_timeout = 0; RESET ALL");
    const names = ['search_path', 'lock_timeout', 'timezone', 'application_name'];
    const values = await scalar(`SELECT ARRAY[${names.map((name) => `current_setting('${name}')`)}]`, [], own);
    expect(values).toEqual(['a, b', '2s', 'Asia/Tokyo', 'first']);
  });

  test('the client hears of a reported one when it changes, and when that is undone', async () => {
    const wire = await raw();
    expect(await wire.ask(query("BEGIN; SET application_name = 'x'; SET label = 'y'"))).toContain('S');
    expect(await wire.ask(query("SET application_name = 'x'"))).toEqual(['C SET', 'Z T']);
    expect(await wire.ask(query('ROLLBACK'))).toEqual(['C ROLLBACK', 'S', 'Z I']);
  });

  test('client_min_messages hides notices', async () => {
    const wire = await raw();
    expect(await wire.ask(query('SET client_min_messages = error; COMMIT'))).toEqual(['C SET', 'C COMMIT', 'Z I']);
  });

  test('SET STATISTICS tells what each statement used', async () => {
    const wire = await raw();
    await wire.ask(query('CREATE TABLE counted AS SELECT 1 AS n; SET STATISTICS ON'));
    wire.send(query('SELECT * FROM counted'));
    const notices = (await wire.untilReady()).filter(({ type }) => type === 'N').map((notice) => errorFields(notice).M);
    expect(notices).toEqual([expect.stringMatching(/^statistics: time_ms=[\d.]+ cpu_us=[1-9].* logical_reads=[1-9]/)]);
    expect(await wire.ask(query('set statistics off'))).toEqual(['C SET', 'Z I']);
  });

  test.each([
    ['idle_in_transaction_session_timeout', 'BEGIN; INSERT INTO held VALUES (1)', '25P03'],
    ['transaction_timeout', 'BEGIN; INSERT INTO held VALUES (1); SELECT pg_sleep(100)', '25P04'],
    ['idle_session_timeout', 'SELECT 1', '57P05'],
  ])('%s ends the session, and frees its locks', async (name, sql, code) => {
    await client.query('CREATE TABLE IF NOT EXISTS held (id int PRIMARY KEY)');
    const own = await node.connect('app');
    const ended = once(own, 'error').then(([error]) => error);
    const error = await own.query(`SET ${name} = 20; ${sql}`).then(
      () => ended,
      (failure) => failure,
    );
    expect(error).toMatchObject({ code, severity: 'FATAL' });
    await client.query('INSERT INTO held VALUES (1); DELETE FROM held');
  });
});

test('no password reaches the statistics', async () => {
  await client.query("CREATE USER nobody PASSWORD 'hunter2' nonsense").catch(() => {});
  await client.query('ALTER USER nobody PASSWORD hunter2').catch(() => {});
  const { rows } = await client.query("SELECT sql FROM sys.query_stats WHERE sql LIKE '%nobody PASS%' ORDER BY 1");
  expect(rows).toEqual([{ sql: 'ALTER USER nobody PASSWORD ?' }, { sql: 'CREATE USER nobody PASSWORD ?' }]);
});

test('a blocked database still takes settings, sys queries and the end of a transaction', async () => {
  const own = await node.createDatabase('owing');
  const other = await node.connect('owing');
  await own.query('CREATE TABLE t (id int)');
  await own.query('BEGIN; INSERT INTO t VALUES (1)');
  await node.query("ALTER DATABASE owing WITH cpu_rate = 1 max_queue_wait = '1ms'");
  await other.query("SET statement_timeout = '300ms'");
  const burn = 'SELECT count(*) FROM generate_series(1, 1000000000)';
  await expect.poll(() => other.query(burn).catch(({ code }) => code), { timeout: 60_000 }).toBe('53400');
  await other.query('RESET statement_timeout');
  await expect(other.query('BEGIN')).rejects.toMatchObject({ code: '53400' });
  await expect(other.query('SELECT * FROM sys.nodes, t')).rejects.toMatchObject({ code: '53400' });
  expect(await scalar('SELECT state FROM sys.database_usage WHERE database = $1', ['owing'], other)).toBe('blocked');
  expect((await own.query('COMMIT')).command).toBe('COMMIT');
});

test('max_idle_in_transaction reaches a session that is already idle, whatever it has set', async () => {
  const [own, outside] = [await node.createDatabase('idling'), await node.connect('idling')];
  const ended = once(own, 'error');
  await own.query("SET idle_in_transaction_session_timeout = '1h'; BEGIN");
  await node.query("ALTER DATABASE idling SET max_idle_in_transaction = '10ms'");
  expect((await ended)[0]).toMatchObject({ code: '25P03', hint: expect.stringContaining('max_idle_in_transaction') });
  expect(await scalar('SELECT 1', [], outside)).toBe(1);
});

describe('strict mode', () => {
  const SORT = 'SELECT n FROM t ORDER BY n';
  let strict: pg.Client;

  beforeAll(async () => {
    strict = await node.createDatabase('strict');
    await strict.query(`CREATE TABLE t (n int); ${SORT}; PREPARE sorted AS ${SORT}`);
    await node.query("ALTER DATABASE strict WITH strict_mode = 'LIMITED_SORT' strict_sort_limit = 10");
  });

  test.each([
    SORT,
    'EXECUTE sorted',
    `EXPLAIN ANALYZE ${SORT}`,
    `CREATE TABLE u AS ${SORT}`,
    `COPY (${SORT}) TO STDOUT`,
    `SELECT 1; DECLARE c CURSOR FOR ${SORT}`,
  ])('refuses %s', async (sql) => {
    await expect(strict.query(sql)).rejects.toMatchObject({ code: '54000', detail: 'reason=LIMITED_SORT' });
  });

  test('judges each run of one plan by its own values', async () => {
    const outcomes = [];
    for (const count of [10, 11, 10]) {
      for (const sent of [
        { text: `${SORT} LIMIT ${count}` },
        { name: 'top', text: `${SORT} LIMIT $1`, values: [count] },
      ]) {
        outcomes.push(
          await strict.query(sent).then(
            () => 'ran',
            ({ code }) => code,
          ),
        );
      }
    }
    expect(outcomes).toEqual(['ran', 'ran', '54000', '54000', 'ran', 'ran']);
  });

  test('EXPLAIN gives the verdict, and sys is exempt', async () => {
    const verdict = async (sql: string): Promise<string> =>
      (await strict.query(`EXPLAIN ${sql}`)).rows.at(-1)['QUERY PLAN'];
    expect(await verdict(SORT)).toMatch(/^Strict mode error: ORDER BY/);
    expect(await verdict(`${SORT} LIMIT 3`)).toBe('Strict mode: allowed');
    expect(await verdict('SELECT * FROM sys.query_stats ORDER BY executions')).toBe('Strict mode: allowed');
  });

  test('a dry run warns and records', async () => {
    const dry = await node.createDatabase('dry', "strict_mode = 'MANDATORY_WRITE_FILTER' dry_run = true");
    const warned = once(dry, 'notice');
    await dry.query('CREATE TABLE t AS SELECT 1 AS n');
    expect((await dry.query('DELETE FROM t')).rowCount).toBe(1);
    expect((await warned)[0]).toMatchObject({
      severity: 'WARNING',
      message: expect.stringContaining('Strict mode error'),
    });
    expect(await scalar("SELECT count(*)::int FROM sys.events WHERE reason = 'MANDATORY_WRITE_FILTER'")).toBe(1);
  });
});

test('EXPLAIN (FORMAT JSON) has the shape and the type that PostgreSQL gives it', async () => {
  const client = await node.createDatabase('explained');
  await client.query('CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)');
  const sql = 'EXPLAIN (ANALYZE, FORMAT JSON, SETTINGS) SELECT n FROM t WHERE id > $1 AND n < 3 ORDER BY n';
  const scan = { 'Node Type': 'Index Scan', 'Parent Relationship': 'Outer', 'Index Name': 't_pkey', 'Actual Rows': 1 };
  expect((await client.query(sql, [1])).rows[0]['QUERY PLAN']).toMatchObject([
    {
      Plan: {
        'Node Type': 'Sort',
        Plans: [{ ...scan, 'Relation Name': 't', Filter: expect.stringContaining('t.n <') }],
      },
      'Execution Time': expect.any(Number),
    },
  ]);
  await expect(client.query('EXPLAIN (FORMAT nonsense) SELECT 1')).rejects.toMatchObject({ code: '22023' });
});
