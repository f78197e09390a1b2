import fc from 'fast-check';
import type pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';
import { copy } from './copy-client.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('copying');
});

afterAll(() => node.stop());

beforeEach(async () => {
  await client.query(
    "DROP TABLE IF EXISTS t CASCADE; CREATE TABLE t (id int PRIMARY KEY, a text, b varchar(5) DEFAULT 'd')",
  );
});

async function rows(): Promise<unknown[][]> {
  return (await client.query({ text: 'SELECT * FROM t ORDER BY id', rowMode: 'array' })).rows;
}

function byteByByte(data: string): Buffer[] {
  return [...Buffer.from(data)].map((byte) => Buffer.of(byte));
}

const X_AND_Y = [
  [1, 'x', 'y'],
  [2, 'z', null],
];

test.each<[string, string, string, unknown[][]]>([
  [
    'escapes',
    '',
    '1\ta\\tb\\\\\\101\\x42\\q\\\tc\t\\\\N\n2\t\\N\t\n',
    [
      [1, 'a\tb\\ABq\tc', '\\N'],
      [2, null, ''],
    ],
  ],
  ['the end marker', '', '1\tx\ty\n2\tz\t\\N\n\\.\nignored', X_AND_Y],
  ['CRLF', '', '1\tx\ty\r\n2\tz\t\\N\r\n\\.\r\n', X_AND_Y],
  ['lone carriage returns', '(FORMAT csv)', '1,x,y\r2,z,\r', X_AND_Y],
  ['no last line break', 'CSV', '1,x,y\n2,z,', X_AND_Y],
  ["an older psql's end marker", 'CSV', '1,x,y\n2,z,\n\\.\n', X_AND_Y],
  ['a byte-order mark', '(FORMAT csv, HEADER match)', '\ufeff"id",a,b\r\n1,x,y\r\n2,z,\r\n', X_AND_Y],
  ['a header', "WITH DELIMITER ';' NULL 'nil' CSV HEADER", 'any;thing\n1;x;y\n2;z;nil\n', X_AND_Y],
  [
    'quotes',
    'CSV',
    '1,"é,""\r\n😀",""\n2,a"b,c"d,\n',
    [
      [1, 'é,"\r\n😀', ''],
      [2, 'ab,cd', null],
    ],
  ],
  ['another quote and escape', "(FORMAT csv, QUOTE '''', ESCAPE '\\')", "1,'a\\'\\\\\\b',\\\n", [[1, "a'\\\\b", '\\']]],
  ['FORCE options', '(FORMAT csv, FORCE_NOT_NULL (a), FORCE_NULL (b))', '1,,""\n', [[1, '', null]]],
  ['a default marker', "(DEFAULT '\\D', FREEZE, ENCODING 'UTF8')", '1\t\\\\D\t\\D\n', [[1, '\\D', 'd']]],
  ['a filter', 'CSV WHERE id < 3', '1,x,y\n3,,\n2,z,\n', X_AND_Y],
])('reads %s, wherever the stream is cut', async (_name, options, data, expected) => {
  for (const chunks of [[data], byteByByte(data)]) {
    await client.query('BEGIN');
    try {
      expect((await copy(client, `COPY t FROM STDIN ${options}`, chunks)).tag).toBe(`COPY ${expected.length}`);
      expect(await rows()).toEqual(expected);
    } finally {
      await client.query('ROLLBACK');
    }
  }
});

test('columns that are left out take their defaults', async () => {
  await client.query('ALTER TABLE t ADD n serial, ADD twice int GENERATED ALWAYS AS (id * 2) STORED');
  await copy(client, 'COPY t (a, id) FROM STDIN', ['x\t7\ny\t8\n']);
  expect(await rows()).toEqual([
    [7, 'x', 'd', 1, 14],
    [8, 'y', 'd', 2, 16],
  ]);
  expect((await copy(client, 'COPY t TO STDOUT')).output).toBe('7\tx\td\t1\n8\ty\td\t2\n');
});

test('in CSV a line like the end marker is data when more follows', async () => {
  await client.query('ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY');
  await copy(client, 'COPY t (a) FROM STDIN CSV', ['\\.\n', 'x\n']);
  expect((await copy(client, 'COPY t (a) TO STDOUT CSV')).output).toBe('"\\."\nx\n');
});

test.each<[string, string | Buffer, string, string, RegExp?]>([
  ['CSV', '1,"x\ny",z\nbad,x,y\n', '22P02', 'line 3, column id: "bad"'],
  ['CSV', '1,x,toolong\n', '22001', 'line 1, column b: "toolong"'],
  ['CSV', '1,x,y\n1,x,y\n', '23505', 'line 2: "1,x,y"'],
  ['CSV', '1,x,y\n2,x,y,z\n', '22P04', 'line 2: "2,x,y,z"', /4 fields, where 3/],
  ['CSV', '1,x,y\n\n', '22P04', 'line 2: ""', /empty/],
  ['CSV', '1,x,y\n2,"x,y\n', '22P04', 'line 2: "2,"x,y\n"'],
  ['CSV', '1,x,y\n2,x\r,y\n', '22P04', 'line 2: "2,x"', /carriage return/],
  ['CSV', '1;x;y\n', '22P04', 'line 1: "1;x;y"', /DELIMITER ';'/],
  ['CSV', 'ID,a,b\n', '22P02', 'line 1, column id: "ID"', /HEADER/],
  ['CSV', Buffer.from('1,x,y\n2,é,y\n', 'latin1'), '22021', 'line 2', /UTF-8/],
  ['(FORMAT csv, HEADER match)', 'id,b,a\n', '22P04', 'line 1: "id,b,a"'],
  ['', '1,x,y\n', '22P04', 'line 1: "1,x,y"', /FORMAT csv/],
  ['', '1\tx\\0\ty\n', '22021', 'line 1'],
  ['', '1\tx\ty\\.\n', '22P04', 'line 1: "1\tx\ty\\."'],
])('COPY %s names the bad line of %j and loads nothing', async (options, data, code, place, hint) => {
  const error: pg.DatabaseError = await copy(client, `COPY t FROM STDIN ${options}`, [data]).catch((thrown) => thrown);
  expect([error.code, error.where]).toEqual([code, `COPY t, ${place}`]);
  if (hint) expect(error.hint).toMatch(hint);
  expect(await rows()).toEqual([]);
});

test.each([
  ['CSV', 'a,b\nx,y\n', /first line names the columns/],
  ['CSV HEADER', 'B,A\nx,y\n', /another order/],
  ['CSV HEADER', 'a,b\nx,y\n,\n,\n', /line 3 has only empty fields/],
])('COPY %s loads %j as PostgreSQL does, but warns once', async (options, data, warning) => {
  await client.query('ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY');
  const warnings: unknown[] = [];
  client.on('notice', ({ message }) => warnings.push(message));
  await copy(client, `COPY t (a, b) FROM STDIN ${options}`, [data]);
  client.removeAllListeners('notice');
  expect(warnings).toEqual([expect.stringMatching(warning)]);
  expect((await rows()).map((row) => row.slice(1))).toContainEqual(['x', 'y']);
});

test('foreign keys are checked once all rows are in', async () => {
  await client.query('ALTER TABLE t ADD parent int REFERENCES t');
  expect((await copy(client, 'COPY t (id, parent) FROM STDIN', ['1\t2\n2\t1\n'])).tag).toBe('COPY 2');
  await expect(copy(client, 'COPY t (id, parent) FROM STDIN', ['3\t4\n'])).rejects.toMatchObject({ code: '23503' });
});

test('a line past the limit is refused before it ends', async () => {
  const data = ['1,"', ...Array(32).fill('x'.repeat(LIMITS.copyLineBytes / 32))];
  const refusal = { code: '54000', hint: 'A quote may have been left open.' };
  await expect(copy(client, 'COPY t FROM STDIN CSV', data)).rejects.toMatchObject(refusal);
});

test.each([
  ["COPY t FROM 'rows.csv'", '42501'],
  ["COPY t TO PROGRAM 'cat'", '42501'],
  ['COPY t FROM STDIN (FORMAT binary)', '22P04'],
  ["COPY t FROM STDIN (ENCODING 'euc_tw')", '0A000'],
  ['COPY t FROM STDIN (REJECT_LIMIT 1)', '22023'],
  ["COPY t FROM STDIN (QUOTE '!')", '0A000'],
  ["COPY t FROM STDIN (DELIMITER 'é')", '0A000'],
  ["COPY t FROM STDIN (DELIMITER 'n')", '22023'],
  ['COPY t FROM STDIN (FORMAT csv, FORCE_QUOTE *)', '0A000'],
  ['COPY t FROM STDIN (HEADER, HEADER)', '42601'],
  ['COPY t (id, id) FROM STDIN', '42701'],
  ['COPY t (id) FROM STDIN (FORMAT csv, FORCE_NULL (a))', '42P10'],
  ['COPY (DELETE FROM t) TO STDOUT', '0A000'],
])('%s is refused with %s', async (sql, code) => {
  await expect(copy(client, sql)).rejects.toMatchObject({ code });
});

test('writes text and CSV', async () => {
  await client.query(`INSERT INTO t VALUES (1, E'a\\t"b",\\\\\\n', ''), (2, NULL, 'x')`);
  const outputOf = async (sql: string): Promise<string> => (await copy(client, sql)).output;
  expect(await outputOf('COPY t TO STDOUT')).toBe('1\ta\\t"b",\\\\\\n\t\n2\t\\N\tx\n');
  expect(await outputOf('COPY t TO STDOUT CSV HEADER')).toBe('id,a,b\n1,"a\t""b"",\\\n",""\n2,,x\n');
  expect(await outputOf('COPY t (b, id) TO STDOUT (FORMAT csv, FORCE_QUOTE (id))')).toBe('"","1"\nx,"2"\n');
  expect(await copy(client, 'COPY (DELETE FROM t WHERE id = 2 RETURNING id + 1) TO STDOUT')).toEqual({
    tag: 'COPY 1',
    output: '3\n',
  });
});

test('whatever is written is read back the same', async () => {
  const text = fc.option(fc.string({ unit: fc.constantFrom(...'aN.,|\t\r\n\\"\'é😀'), maxLength: 5 }));
  const formats = ['', "(DELIMITER '|', NULL '-')", 'CSV', "(FORMAT csv, QUOTE '''', ESCAPE '\\', NULL 'N', HEADER)"];
  const property = fc.asyncProperty(
    fc.array(text, { minLength: 50, maxLength: 50 }),
    fc.constantFrom(...formats),
    async (values, options) => {
      await client.query('TRUNCATE t');
      const tuples = values.map((_, i) => `(${i + 1}, $${i + 1}::text, $${i + 1})`);
      await client.query(`INSERT INTO t VALUES ${tuples.join(', ')}`, values);
      const { output } = await copy(client, `COPY t TO STDOUT ${options}`);
      await client.query('TRUNCATE t');
      await copy(client, `COPY t FROM STDIN ${options}`, [output]);
      expect(await rows()).toEqual(values.map((value, i) => [i + 1, value, value]));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 12 });
});

test.each(['', 'CSV', "(DELIMITER ':', NULL '777')", "(FORMAT csv, DELIMITER '.', QUOTE '1', NULL '0')"])(
  'short rows are copied with options %j as they are beside an array, which has no short cuts',
  async (options) => {
    await client.query(`
      DROP TABLE t;
      CREATE TABLE t (id int PRIMARY KEY, n numeric(12, 3), at timestamp(2), d date, f float8, a text, list int[]);
      INSERT INTO t SELECT i, nullif(i % 9, 4) * 1.37 - 5, '1999-12-30'::timestamp + i * interval '7654.321 s',
        '2024-02-01'::date + i, i / 8.0,
        CASE WHEN i = 150 THEN repeat('x,', 2000) ELSE substr(E'a.b:é"1,\\\\\\t0', i % 13, i % 4) END
      FROM generate_series(0, 199) i`);
    const expected = await rows();
    const columns = 'id, n, at, d, f, a';
    const short = (await copy(client, `COPY t (${columns}) TO STDOUT ${options}`)).output;
    const general = (await copy(client, `COPY t (${columns}, list) TO STDOUT ${options}`)).output;
    expect(short).toBe(general.replace(/(\t\\N|,|:777|\.0)$/gm, ''));
    expect((await copy(client, `COPY (SELECT ${columns} FROM t WHERE id >= 0) TO STDOUT ${options}`)).output).toBe(
      short,
    );
    for (const [list, data] of [
      [columns, short],
      [`${columns}, list`, general],
    ]) {
      await client.query('TRUNCATE t');
      await copy(client, `COPY t (${list}) FROM STDIN ${options}`, [data]);
      expect(await rows()).toEqual(expected);
    }
  },
);

test('a table is written as a query of it is, with added and dropped columns and uncommitted changes', async () => {
  await client.query(`
    INSERT INTO t SELECT i, repeat('é', i % 7 * 2), nullif(i % 3, 0) FROM generate_series(1, 3000) i;
    ALTER TABLE t ADD gone numeric DEFAULT 1.5, ADD later bigint DEFAULT 9007199254740993, ADD flag bool;
    UPDATE t SET flag = true, later = -id WHERE id % 2 = 0;
    UPDATE t SET a = repeat('long', 20000) WHERE id = 2990;
    ALTER TABLE t DROP gone`);
  await client.query('BEGIN; DELETE FROM t WHERE id BETWEEN 100 AND 2900; INSERT INTO t VALUES (0)');
  try {
    for (const columns of ['id, a, b, later, flag', 'a', 'b, flag', 'later, id']) {
      const expected = await copy(client, `COPY (SELECT ${columns} FROM t WHERE id >= 0) TO STDOUT CSV`);
      expect(expected.tag).toBe('COPY 200');
      expect(await copy(client, `COPY t (${columns}) TO STDOUT CSV`)).toEqual(expected);
    }
  } finally {
    await client.query('ROLLBACK');
  }
});

test('a plain number that does not fit its column is named as it was written', async () => {
  await client.query('ALTER TABLE t ADD n numeric(3, 1)');
  await expect(copy(client, 'COPY t (id, n) FROM STDIN CSV', ['1,1\n2,099.95\n'])).rejects.toMatchObject({
    code: '22003',
    where: 'COPY t, line 2, column n: "099.95"',
  });
});

test('a line waits for a key that another transaction is inserting', async () => {
  const other = await node.connect('copying');
  await other.query('BEGIN; INSERT INTO t VALUES (2)');
  const copied = copy(client, 'COPY t (id) FROM STDIN', ['1\n2\n3\n']);
  await expect.poll(() => node.query("SELECT 1 FROM sys.queries WHERE waiting_for = 'lock'")).toHaveLength(1);
  await other.query('ROLLBACK');
  expect((await copied).tag).toBe('COPY 3');
  expect((await rows()).map(([id]) => id)).toEqual([1, 2, 3]);
});
