// Real drivers, on the parts of the protocol that each one leans on.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import Cursor from 'pg-cursor';
import postgres from 'postgres';
import postgres3 from 'postgres3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ADMIN_PASSWORD, TestNode } from '../support/node.ts';
import { JDBC_JAR, PSQL_15, runProgram, testWith } from '../support/programs.ts';

const MOMENT = new Date('2024-02-29T12:34:56.789Z');
const BYTES = Buffer.from([0, 255, 92]);

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(() => node.stop());

describe('pg', () => {
  test('parameters get their types from the statement, and results keep theirs', async () => {
    const client = await node.createDatabase('pg_types');
    await client.query('CREATE TABLE t (id serial PRIMARY KEY, doc jsonb, at timestamptz, raw bytea, tags text[])');
    const row = { doc: { a: [1, null] }, at: MOMENT, raw: BYTES, tags: ['a "b"', null] };
    await client.query('INSERT INTO t (doc, at, raw, tags) VALUES ($1, $2, $3, $4)', Object.values(row));
    const found = await client.query('SELECT *, count(*) OVER () FROM t WHERE id = ANY($1) LIMIT $2', [[1, 5], 9]);
    expect(found.rows).toEqual([{ id: 1, ...row, count: '1' }]);
    await expect(client.query('INSERT INTO t (id) VALUES ($1)', [1])).rejects.toMatchObject({
      ...{ code: '23505', detail: 'Key (id)=(1) already exists.' },
      ...{ schema: 'public', table: 't', constraint: 't_pkey' },
    });
  });

  test('settings arrive at startup, in either form, and DISCARD ALL goes back to them', async () => {
    const options = '-c search_path=app,public --TimeZone=Asia/Tokyo -c label=two\\ words';
    const client = await node.connect('system', { statement_timeout: 60_000, options });
    await client.query("SET search_path = other; SET TIME ZONE 'UTC'; PREPARE p AS SELECT 1");
    await client.query('DISCARD ALL');
    const names = ['statement_timeout', 'search_path', 'timezone', 'label'];
    const { rows } = await client.query('SELECT current_setting(unnest($1::text[])) AS value', [names]);
    expect(rows.map(({ value }) => value)).toEqual(['1min', 'app,public', 'Asia/Tokyo', 'two words']);
    await expect(client.query('EXECUTE p')).rejects.toMatchObject({ code: '26000' });
  });

  test('pg-cursor reads the start of an endless result, and leaves the session usable', async () => {
    const client = await node.connect();
    const cursor = client.query(new Cursor('SELECT n::int FROM generate_series($1::int8, 1000000000000) n', [5]));
    expect(await cursor.read(2)).toEqual([{ n: 5 }, { n: 6 }]);
    expect(await cursor.read(1)).toEqual([{ n: 7 }]);
    await cursor.close();
    const failing = client.query(new Cursor('SELECT 1 / (3 - n) FROM generate_series(1, 5) n'));
    expect(await failing.read(2)).toHaveLength(2);
    await expect(failing.read(2)).rejects.toMatchObject({ code: '22012' });
    expect((await client.query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
  });
});

describe.each([
  [3, postgres3 as unknown as typeof postgres],
  [4, postgres],
])('postgres.js %i', (version, open) => {
  async function connect(name: string) {
    await node.query(`CREATE DATABASE ${name}_${version}`);
    const sql = open(node.url(`${name}_${version}`), { max: 1, target_session_attrs: 'read-write' });
    onTestFinished(() => sql.end());
    return sql;
  }

  test('values survive a pipeline of one cached statement', async () => {
    const sql = await connect('pipeline');
    await sql`CREATE TABLE t (id int PRIMARY KEY, ok bool, at timestamptz, raw bytea, list int[], doc jsonb)`;
    const rowOf = (id: number) => ({ id, ok: true, at: MOMENT, raw: BYTES, list: [id, -1], doc: { id } });
    const ids = [1, 2, 2, 3, 4];
    const outcomes = await Promise.all(
      ids.map((id) =>
        sql`INSERT INTO t ${sql(rowOf(id))} RETURNING *`.then(
          ([row]) => row,
          ({ code }) => code,
        ),
      ),
    );
    expect(outcomes).toEqual([rowOf(1), rowOf(2), '23505', rowOf(3), rowOf(4)]);
  });

  test('a statement is prepared again when DDL changes its result', async () => {
    const sql = await connect('again');
    await sql`CREATE TABLE t AS SELECT 1 AS id`;
    const read = async () => [...(await sql`SELECT * FROM t WHERE id = ${1}`)];
    expect([await read(), await read()]).toEqual([[{ id: 1 }], [{ id: 1 }]]);
    await sql`ALTER TABLE t ADD name text DEFAULT 'new'`;
    expect(await read()).toEqual([{ id: 1, name: 'new' }]);
  });

  test('savepoints, cursors and COPY', async () => {
    const sql = await connect('nested');
    await sql`CREATE TABLE t (id int PRIMARY KEY)`;
    await sql.begin(async (outer) => {
      await outer`INSERT INTO t VALUES (${1})`;
      const failing = outer.savepoint((inner) => inner`INSERT INTO t VALUES (${2}), (${1})`);
      await expect(failing).rejects.toMatchObject({ code: '23505' });
      await outer`INSERT INTO t VALUES (${3})`;
    });
    await pipeline(Readable.from(['4\n5', '0\n']), await sql`COPY t FROM STDIN`.writable());
    const batches = [];
    for await (const rows of sql`SELECT id FROM t ORDER BY id`.cursor(3)) batches.push(rows.map(({ id }) => id));
    expect(batches).toEqual([[1, 3, 4], [50]]);
    expect(await text(await sql`COPY t TO STDOUT`.readable())).toBe('1\n3\n4\n50\n');
  });
});

for (const [index, psql] of ['psql', PSQL_15].entries()) {
  testWith([psql], `${psql} copies a table to a file and back with \\copy`, async () => {
    const client = await node.createDatabase(`copy_${index}`);
    await client.query(`CREATE TABLE t (id int, name text); CREATE TABLE u (id int, name text);
      INSERT INTO t VALUES (1, E'é, "x"\\ny'), (2, ''), (3, NULL)`);
    const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const file = join(folder, 't.csv');
    const input = `\\copy t TO '${file}' csv header\n\\copy u FROM '${file}' WITH (FORMAT csv, HEADER)`;
    const outcome = await runProgram(psql, ['-X', node.url(`copy_${index}`)], { input });
    expect(outcome).toEqual({ exitCode: 0, stdout: 'COPY 3\nCOPY 3\n', stderr: '' });
    expect(await readFile(file, 'utf8')).toBe('id,name\n1,"é, ""x""\ny"\n2,""\n3,\n');
    expect((await client.query('TABLE u')).rows).toEqual((await client.query('TABLE t')).rows);
  });
}

testWith(['java', JDBC_JAR], 'pgjdbc: batches, keys, fetch size, binary transfer and metadata', async () => {
  await node.query("CREATE DATABASE jdbc strict_mode = 'DISALLOW_CROSS_JOIN;LIMITED_SORT'");
  const url = `jdbc:postgresql://127.0.0.1:${node.pgPort}/jdbc`;
  const source = fileURLToPath(new URL('Jdbc.java', import.meta.url));
  const { stdout, stderr } = await runProgram('java', ['-cp', JDBC_JAR, source, url, 'admin', ADMIN_PASSWORD]);
  expect(stderr).toBe('');
  // What the same program prints on PostgreSQL 18.
  expect(stdout).toBe(await readFile(new URL('Jdbc.txt', import.meta.url), 'utf8'));
});
