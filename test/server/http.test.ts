import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { ADMIN_PASSWORD, basicLogin, type HttpOptions, TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const PATIENCE = { timeout: 60_000 };
const NDJSON = { accept: 'application/x-ndjson' };
const CSV = { accept: 'text/csv' };

interface Answer {
  status: number;
  results: { rows: unknown[][] }[];
  notices: unknown[];
  error: { code: string; message: string; retryAfterMs: number };
  session: string;
}

let node: TestNode;

function post(body: object, options: HttpOptions = {}): Promise<Response> {
  return node.http('/v1/sql', { body: { database: 'shop', ...body }, ...options });
}

async function read(pending: Promise<Response>): Promise<Answer> {
  const response = await pending;
  return { ...((await response.json()) as Answer), status: response.status };
}

async function rowsOf(body: object): Promise<unknown[][] | undefined> {
  const { results, error } = await read(post(body));
  expect(error).toBeUndefined();
  return results.at(-1)?.rows;
}

async function openSession(): Promise<string> {
  return (await read(node.http('/v1/sessions', { body: { database: 'shop' } }))).session;
}

async function untilRunning(label: string, count: number): Promise<void> {
  const sql = `SELECT count(*)::int4 AS n FROM sys.queries WHERE label = '${label}'`;
  await vi.waitFor(async () => expect(await node.query(sql)).toEqual([{ n: count }]), PATIENCE);
}

beforeAll(async () => {
  node = await TestNode.start({ flags: ['--executors', '2'] });
  await node.createDatabase('shop');
});
afterAll(() => node.stop());

describe('login', () => {
  test('/health needs none', async () => {
    expect((await node.http('/health', { headers: { authorization: '' } })).status).toBe(200);
  });

  test.each(['/metrics', '/openapi.json', '/nowhere'])(
    '%s needs the right password, however often it was given',
    async (path) => {
      await rowsOf({ sql: 'SELECT 1' });
      for (const authorization of ['', 'Basic ?', basicLogin('admin', 'wrong'), basicLogin('nobody', '')]) {
        const response = await node.http(path, { headers: { authorization } });
        expect(response.headers.get('www-authenticate')).toContain('Basic');
        expect(await read(Promise.resolve(response))).toMatchObject({ status: 401, error: { code: '28P01' } });
      }
    },
  );
});

describe('results', () => {
  test('each statement has one, and notices come beside them', async () => {
    const queryId = expect.stringMatching(/^[0-9a-f-]{36}_\d+$/);
    expect(await read(post({ sql: 'DROP TABLE IF EXISTS absent; SELECT 1 AS id' }))).toEqual({
      status: 200,
      results: [
        { queryId, command: 'DROP TABLE', columns: [], rows: [], rowCount: null },
        { queryId, command: 'SELECT', columns: [{ name: 'id', type: 'int4' }], rows: [[1]], rowCount: 1 },
      ],
      notices: [{ severity: 'NOTICE', code: '00000', message: 'table "absent" does not exist, skipping' }],
    });
    expect(await read(post({ sql: '' }))).toEqual({ status: 200, results: [], notices: [] });
  });

  test('the database is system unless named', async () => {
    expect(await rowsOf({ sql: 'SELECT current_database()', database: undefined })).toEqual([['system']]);
  });

  test.each([
    ['NULL', null],
    ['true', true],
    ['1::int8', '1'],
    ['1.50', '1.50'],
    ['1e100::float8', 1e100],
    ['0.1::float4', 0.1],
    ["'-Infinity'::float8", '-Infinity'],
    ["'NaN'::float4", 'NaN'],
    [`E'"é\\n'`, '"é\n'],
    [`E'{"a":\\n[1]}'::json`, { a: [1] }],
    [`'{"a": null}'::jsonb`, { a: null }],
    ['ARRAY[1, NULL]::int8[]', ['1', null]],
    ["'2024-02-29'::date", '2024-02-29'],
  ])('%s is encoded as JSON', async (expression, value) => {
    expect(await rowsOf({ sql: `SELECT ${expression}` })).toEqual([[value]]);
  });

  test('parameters are read by their types', async () => {
    const params = [1, true, null, "it's", ['a"\\', null, 'NULL'], [1, { a: 2 }], '9007199254740993'];
    const sql = 'SELECT $1::int4, $2::bool, $3::text, $4::text, $5::text[], $6::jsonb, $7::int8';
    expect(await rowsOf({ sql, params })).toEqual([params]);
  });

  test('arrays inside an array are dimensions, unless its elements are JSON', async () => {
    const grid = [
      [1, null],
      [3, 4],
    ];
    const sql = "SELECT $1::int4[], array_ndims($1), $2::jsonb[], array_ndims($2), '[0:0][2:3]={{a,b}}'::text[]";
    expect(await rowsOf({ sql, params: [grid, grid] })).toEqual([[grid, 2, grid, 1, [['a', 'b']]]]);
  });

  test('a long array keeps its dimensions too', async () => {
    const grid = Array.from({ length: 3 }, () => Array(20_000).fill(7));
    expect(await rowsOf({ sql: "SELECT array_fill(7, '{3,20000}')" })).toEqual([[grid]]);
  });

  test('punctuation inside a string does not count as values', async () => {
    const params = ['",[{\\'.repeat(LIMITS.httpBodyValues)];
    expect(await rowsOf({ sql: 'SELECT $1::text', params })).toEqual([params]);
  });

  test('a request is one transaction, and may not leave one open', async () => {
    await rowsOf({ sql: 'CREATE TABLE whole (id int)' });
    const insert = 'INSERT INTO whole VALUES (1)';
    expect(await read(post({ sql: `${insert}; SELECT 1 / 0` }))).toMatchObject({ error: { code: '22012' } });
    expect(await read(post({ sql: `BEGIN; ${insert}` }))).toMatchObject({ error: { code: '25001' } });
    expect(await rowsOf({ sql: 'SELECT * FROM whole' })).toEqual([]);
  });

  test('a request starts with its own settings, whatever the one before it set', async () => {
    const sql = `SELECT current_setting('TimeZone'), current_setting('label'), current_setting('my.own', true)`;
    await rowsOf({ sql: `SET TimeZone = 'Asia/Tokyo'; SET label = 'set'; SET my.own = 'x'` });
    expect(await rowsOf({ sql })).toEqual([['UTC', '', null]]);
    for (const label of ['a', 'a', 'b']) expect(await rowsOf({ sql, label })).toEqual([['UTC', label, null]]);
    expect(await rowsOf({ sql: `RESET label; ${sql}` })).toEqual([['UTC', '', null]]);
  });

  test.each(['é', '😀', 'x'.repeat(2000)])(
    'a result may start as short ASCII and go on otherwise: %#',
    async (text) => {
      expect(await rowsOf({ sql: `SELECT 'a', $1::text, 'b'`, params: [text] })).toEqual([['a', text, 'b']]);
    },
  );

  test('notices past the limit are dropped', async () => {
    const { notices } = await read(post({ sql: 'DROP TABLE IF EXISTS absent;'.repeat(LIMITS.httpNotices + 1) }));
    expect(notices).toHaveLength(LIMITS.httpNotices);
    const raise = `RAISE NOTICE '%', repeat('x', ${LIMITS.httpNoticeCharacters / 2});`;
    expect((await read(post({ sql: `DO $$ BEGIN ${raise.repeat(3)} END $$` }))).notices).toHaveLength(2);
  });

  test('JSON is held in work memory, and a stream is not', async () => {
    await node.createDatabase('tight', "work_memory = '2MB'");
    const body = (count: number): object => ({
      database: 'tight',
      sql: `SELECT repeat('x', 999) AS x FROM generate_series(1, ${count})`,
    });
    expect(await read(post(body(5000)))).toMatchObject({
      status: 507,
      error: { code: '53200', reason: 'work_memory' },
    });
    for (let i = 0; i < 3; i++) expect(await rowsOf(body(1000))).toHaveLength(1000);
    expect(await (await post(body(5000), { headers: CSV })).text()).toHaveLength(2 + 5000 * 1000);
  });
});

describe('streams', () => {
  const failing = { sql: "SELECT repeat('x', 100), 1 / (5000 - n) FROM generate_series(1, 5000) AS n" };
  const linesOf = async (response: Response): Promise<unknown[]> =>
    (await response.text())
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));

  test('NDJSON has columns, rows and a summary', async () => {
    expect(await linesOf(await post({ sql: 'SELECT generate_series(1, 2) AS n' }, { headers: NDJSON }))).toEqual([
      { columns: [{ name: 'n', type: 'int4' }] },
      [1],
      [2],
      { queryId: expect.any(String), command: 'SELECT', rowCount: 2 },
    ]);
  });

  test('CSV tells NULL from the empty string', async () => {
    const response = await post({ sql: `SELECT NULL AS "a,b", '' AS c, 'say "hi"' AS d, 1 AS e` }, { headers: CSV });
    expect(response.headers.get('content-type')).toBe('text/csv; charset=utf-8');
    expect(await response.text()).toBe('"a,b",c,d,e\n,"","say ""hi""",1\n');
  });

  test('an early error has its status; a late one ends NDJSON and cuts CSV short', async () => {
    expect(await read(post({ sql: 'SELECT 1 / 0' }, { headers: CSV }))).toMatchObject({ status: 400 });
    const lines = await linesOf(await post(failing, { headers: NDJSON }));
    expect(lines.at(-1)).toEqual({ error: { code: '22012', message: 'division by zero' } });
    await expect((await post(failing, { headers: CSV })).text()).rejects.toThrow('terminated');
  });

  test('a stream waits for its reader, and ends when the reader leaves', async () => {
    const sql = "SELECT repeat('x', 1000) FROM generate_series(1, 1000000000)";
    const response = await post({ sql, label: 'unread' }, { headers: NDJSON });
    const state = "SELECT waiting_for, cpu_us FROM sys.queries WHERE label = 'unread'";
    await vi.waitFor(async () => {
      const before = await node.query(state);
      await node.query('SELECT pg_sleep(0.05)');
      expect(await node.query(state)).toEqual([{ ...before[0], waiting_for: 'client' }]);
    }, PATIENCE);
    await response.body?.cancel();
    await untilRunning('unread', 0);
  });
});

describe('sessions', () => {
  test('one holds a transaction and settings until it is closed', async () => {
    await rowsOf({ sql: 'CREATE TABLE kept (id int PRIMARY KEY)' });
    const session = await openSession();
    await rowsOf({ session, sql: 'BEGIN', application: 'billing' });
    await rowsOf({ session, sql: 'INSERT INTO kept VALUES ($1)', params: [1] });
    expect(await rowsOf({ session, sql: "SELECT id, current_setting('application_name') FROM kept" })).toEqual([
      [1, 'billing'],
    ]);
    expect(await read(post({ session, sql: 'SELECT 1', database: 'system' }))).toMatchObject({ status: 400 });
    expect((await node.http(`/v1/sessions/${session}`, { method: 'DELETE' })).status).toBe(204);
    expect(await rowsOf({ sql: 'INSERT INTO kept VALUES (1) RETURNING id' })).toEqual([[1]]);
    expect(await read(post({ session, sql: 'COMMIT' }))).toMatchObject({ status: 404, error: { code: '08003' } });
  });

  test('one runs a request at a time, and survives a hang-up', async () => {
    const session = await openSession();
    const controller = new AbortController();
    const sleeping = post({ session, sql: 'SELECT pg_sleep(1000)', label: 'asleep' }, { signal: controller.signal });
    await untilRunning('asleep', 1);
    expect(await read(post({ session, sql: 'SELECT 1' }))).toMatchObject({ status: 409, error: { code: '55006' } });
    controller.abort();
    await expect(sleeping).rejects.toThrow('aborted');
    await vi.waitFor(async () => expect(await rowsOf({ session, sql: 'SELECT 1' })).toEqual([[1]]), PATIENCE);
  });

  test('closing one ends its running request', async () => {
    const session = await openSession();
    const sleeping = read(post({ session, sql: 'SELECT pg_sleep(1000)', label: 'doomed' }));
    await untilRunning('doomed', 1);
    await node.http(`/v1/sessions/${session}`, { method: 'DELETE' });
    expect(await sleeping).toMatchObject({ error: { message: 'the session was closed' } });
  });
});

describe('errors', () => {
  const withParameter = (json: string): string => `{"sql": "SELECT $1::text", "params": [${json}]}`;

  test.each([
    ['bad JSON', '{"sql": ', 400, '08P01', 'not valid JSON'],
    ['no body', '', 400, '08P01', 'the body must be object'],
    ['no SQL', {}, 400, '08P01', '"sql" is required'],
    ['an unknown field', { sql: '', databse: 'shop' }, 400, '08P01', 'unknown field "databse"'],
    ['a field of the wrong type', { sql: 1 }, 400, '08P01', '"sql" must be string'],
    ['bad SQL', { sql: 'SELEC 1' }, 400, '42601', 'syntax error at or near "SELEC"'],
    ['an unknown database', { sql: '', database: 'nowhere' }, 404, '3D000', '"nowhere" does not exist'],
    ['a zero character', { sql: 'SELECT 1\0' }, 400, '22021', '0x00'],
    ['too many parameters', withParameter('1, 2'), 400, '08P01', '2 parameters'],
    ['an inexact integer', withParameter('9007199254740993'), 400, '22003', 'too large'],
    ['deep nesting', withParameter('['.repeat(50_000) + ']'.repeat(50_000)), 400, '08P01', 'nested too deeply'],
    ['too many values', withParameter(`[${'0,'.repeat(LIMITS.httpBodyValues)}0]`), 400, '54000', 'values'],
    ['COPY', { sql: 'COPY (SELECT 1) TO STDOUT' }, 400, '0A000', 'COPY on this route'],
  ])('%s is named', async (_name, body, status, code, words) => {
    const error = { code, message: expect.stringContaining(words) };
    expect(await read(node.http('/v1/sql', { body }))).toMatchObject({ status, error });
  });

  test('a body that is not declared as JSON, and an unknown route, are named', async () => {
    const headers = { 'content-type': 'text/plain' };
    expect(await read(post({ sql: '' }, { headers }))).toMatchObject({ status: 415, error: { code: '08P01' } });
    expect(await read(node.http('/v2/sql'))).toMatchObject({ status: 404, error: { code: '08P01' } });
  });

  test('a body past the limit is refused before it is sent', async () => {
    const headers = {
      authorization: basicLogin('admin', ADMIN_PASSWORD),
      'content-type': 'application/json',
      'content-length': LIMITS.requestBytes + 1,
    };
    const sent = request({ host: '127.0.0.1', port: node.httpPort, path: '/v1/sql', method: 'POST', headers });
    sent.flushHeaders();
    const [response] = await once(sent, 'response');
    expect([response.statusCode, await json(response)]).toMatchObject([413, { error: { code: '54000' } }]);
  });

  test('a database in debt is refused with a time to retry, on both doors', async () => {
    const client = await node.createDatabase('poor');
    await node.query("ALTER DATABASE poor WITH cpu_rate = 100 max_queue_wait = '1ms'");
    const body = { database: 'poor', sql: 'SELECT count(*) FROM generate_series(1, 20000)' };
    let response = await post(body);
    while (response.status === 200) response = await post(body);
    const { status, error } = await read(Promise.resolve(response));
    expect({ status, ...error }).toMatchObject({ status: 429, code: '53400', reason: 'cpu_debt' });
    expect(response.headers.get('retry-after')).toBe(String(Math.ceil(error.retryAfterMs / 1000)));
    const detail = expect.stringMatching(/^reason=cpu_debt retry_after_ms=\d+$/);
    await expect(client.query('SELECT 1')).rejects.toMatchObject({ code: '53400', detail });
  });
});

describe('documents', () => {
  test('/openapi.json describes every route', async () => {
    const { paths } = (await (await node.http('/openapi.json')).json()) as { paths: object };
    const routes = [
      '/health',
      '/metrics',
      '/openapi.json',
      '/ready',
      '/sql',
      '/v1/copy',
      '/v1/me',
      '/v1/sessions',
      '/v1/sessions/{id}',
      '/v1/sql',
    ];
    expect(Object.keys(paths).sort()).toEqual(routes);
    expect(paths).toHaveProperty(
      ['/v1/sql', 'post', 'requestBody', 'content', 'application/json', 'schema', 'required'],
      ['sql'],
    );
  });

  test('/metrics counts the work of a database', async () => {
    await node.createDatabase('counted');
    for (let i = 0; i < 3; i++) await rowsOf({ database: 'counted', sql: 'SELECT 1' });
    const text = await (await node.http('/metrics')).text();
    expect(text).toContain('stint_database_transactions_total{database="counted"} 3\n');
    expect(text).toContain('stint_database_statement_duration_seconds_count{database="counted"} 3\n');
    expect(Number(/cpu_seconds_total{database="counted"} (\S+)/.exec(text)?.[1])).toBeGreaterThan(0);
  });

  testWith(['promtool'], 'promtool accepts /metrics', async () => {
    await node.query('CREATE DATABASE "odd ""name"" \\ é"');
    await node.connect('odd "name" \\ é');
    const input = await (await node.http('/metrics')).text();
    expect(await runProgram('promtool', ['check', 'metrics'], { input })).toEqual({
      exitCode: 0,
      stdout: '',
      stderr: '',
    });
  });
});
