// Every type's samples keep their text, their binary form and their order: beside PostgreSQL, and through a backup and
// a replica.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { withDatabase } from '../../bench/servers/database.ts';
import { startPostgres } from '../../bench/servers/postgres.ts';
import { withServer } from '../../bench/servers/server.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import { describeWith, testWith } from '../support/programs.ts';
import {
  ALL_TYPES,
  arraySamples,
  EXTENSIONS_WITH_TYPES,
  hasArray,
  RECORD_SAMPLES,
  TYPE_SAMPLES,
} from '../support/type-samples.ts';
import { copy } from '../writes/copy-client.ts';

/** Only the catalogs make values of these. */
const WITHOUT_INPUT = ['pg_node_tree', 'aclitem'];
/** PostgreSQL compares these only for equality, or by its own stored bytes. */
const UNSORTED = ['hstore', 'xid'];

const DECLARATIONS = `${EXTENSIONS_WITH_TYPES.map(({ name }) => `CREATE EXTENSION "${name}";`).join('')}
  CREATE TYPE mood AS ENUM ('sad', 'ok');
  CREATE DOMAIN word AS varchar(5) CHECK (VALUE <> 'x');
  CREATE TYPE words AS RANGE (subtype = word);
  CREATE TYPE moods AS RANGE (subtype = mood);
  CREATE TYPE entry AS (name text, cells int[], span numrange);
  CREATE DOMAIN numbers AS int[];
  CREATE TYPE pair AS (gone uuid, n numeric, s text); ALTER TYPE pair DROP ATTRIBUTE gone;`;
/** Arrays of these are left out, since their binary form has the oid of the type. */
const DECLARED = Object.entries({
  mood: ['ok', 'sad'],
  word: ['é', 'a b'],
  words: ['["",é]', '("a b","c\\"")', 'empty'],
  words_multirange: ['{[d,e),[a,b]}', '{}'],
  entry: ['(a,"[0:1]={1,2}","[1,2]")', '(,,)'],
  pair: RECORD_SAMPLES,
  numbers: ['{}', '{1,NULL}', '[0:0]={1}'],
  moods: ['[sad,ok)', '(sad,)'],
}).map(([type, texts]) => ({ table: `of_${type}`, type, texts, isSorted: true }));

const BUILT_IN = Object.entries(TYPE_SAMPLES).flatMap(([name, texts]) => {
  const type = ALL_TYPES[name];
  const isSorted = !!type.order && !UNSORTED.includes(name);
  const plain = { table: `of_${name}`, type: `"${name}"`, texts, isSorted };
  const arrays = {
    table: `of_${name}_array`,
    type: `"${name}"[]`,
    texts: ['{}', ...texts.flatMap(arraySamples)],
    isSorted,
  };
  // The binary form of an array has its element's oid, which for an extension's type is each server's own.
  return hasArray(type) && name in Types ? [plain, arrays] : [plain];
});

const TABLES = [...BUILT_IN, ...DECLARED];

async function load(client: pg.Client): Promise<void> {
  const statements = TABLES.map(({ table, type, texts, isSorted }) => {
    const rows = texts.map((text, i) => `(${i}, ${pg.escapeLiteral(text)})`);
    return `CREATE TABLE ${table} (n int PRIMARY KEY, v ${type}); INSERT INTO ${table} VALUES ${rows}, (-1, NULL);
      ${isSorted ? `CREATE INDEX ON ${table} (v, n);` : ''}`;
  });
  await client.query(DECLARATIONS + statements.join(''));
}

/** Each table's rows in the order of their values, as text and in binary. */
async function contents(client: pg.Client): Promise<Record<string, { text: string; binary: string }>> {
  await client.query("SET TimeZone = 'Europe/Berlin'");
  const tables = {};
  for (const { table, isSorted } of TABLES) {
    const source = `COPY (SELECT * FROM ${table} ORDER BY ${isSorted ? 'v, n' : 'n'}) TO STDOUT`;
    const text = await copy(client, source);
    tables[table] = { text: text.output, binary: (await copy(client, `${source} (FORMAT binary)`, [], 'hex')).output };
  }
  return tables;
}

test('every type that a table can have has samples', () => {
  const storable = Object.keys(ALL_TYPES).filter(
    (name) => !'PX'.includes(ALL_TYPES[name].category) && !WITHOUT_INPUT.includes(name),
  );
  expect(storable.filter((name) => !TYPE_SAMPLES[name]?.length)).toEqual([]);
});

describeWith(['etcd'], 'the samples', () => {
  let cluster: TestCluster;
  let client: pg.Client;
  let loaded: Awaited<ReturnType<typeof contents>>;

  beforeAll(async () => {
    cluster = await TestCluster.start(2);
    client = await cluster.nodes[0].createDatabase('samples');
    await load(client);
    loaded = await contents(client);
  });
  afterAll(() => cluster.stop());

  testWith(['initdb'], 'are written and sorted as PostgreSQL does', () =>
    withServer(startPostgres({ fsync: 'off' }), (server) =>
      withDatabase(server, async (database) => {
        const reference = await database.connect();
        await load(reference);
        expect(loaded).toEqual(await contents(reference));
      }),
    ),
  );

  test.each(['text', 'binary'] as const)('are read back from their %s form', async (format) => {
    await client.query(`BEGIN; TRUNCATE ${TABLES.map(({ table }) => table)}`);
    onTestFinished(async () => void (await client.query('ROLLBACK')));
    for (const { table } of TABLES) {
      const data = Buffer.from(loaded[table][format], format === 'text' ? 'utf8' : 'hex');
      await copy(client, `COPY ${table} FROM STDIN (FORMAT ${format})`, [data]);
    }
    expect(await contents(client)).toEqual(loaded);
  });

  test("have the text in a range's binary form in the client's encoding", async () => {
    await client.query("BEGIN; SET LOCAL client_encoding = 'LATIN1'");
    onTestFinished(async () => void (await client.query('ROLLBACK')));
    const sql = 'COPY (SELECT multirange(v) FROM of_words WHERE n = 0) TO STDOUT (FORMAT binary)';
    expect((await copy(client, sql, [], 'hex')).output).toMatch(/0000000a060000000000000001e9ffff$/);
  });

  test('compare as their index keys sort', async () => {
    for (const { table } of TABLES.filter(({ isSorted }) => isSorted)) {
      const { rows } = await client.query(
        `WITH ranked AS (SELECT v, row_number() OVER (ORDER BY v) AS place FROM ${table} WHERE v IS NOT NULL)
         SELECT a.v::text FROM ranked a, ranked b WHERE a.place < b.place AND a.v > b.v`,
      );
      expect(rows, table).toEqual([]);
    }
  });

  test('come through a backup, and then through the replica of what was restored', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const [door] = cluster.nodes;
    const file = join(folder, 'backup');
    expect(await stint(door, ['backup', 'samples', '-q', '-o', file])).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await stint(door, ['restore', file, '-q', '--as', 'copy'])).toMatchObject({ exitCode: 0, stderr: '' });
    const inSync = () => door.query("SELECT FROM sys.replication WHERE database = 'copy' AND in_sync");
    await expect.poll(inSync, PATIENTLY).toHaveLength(2);
    const primary = await cluster.primaryOf('copy');
    await client.end();
    expect(await primary.kill('SIGTERM')).toBe(0);
    const [survivor] = cluster.nodes.filter((node) => node !== primary);
    expect(await contents(await survivor.connect('copy'))).toEqual(loaded);
  });
});
