// Indexes and the constraints that they enforce behave, print, dump and restore as on a real PostgreSQL.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { Twins } from '../definitions/twins.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

function randomFrom(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
}

describeWith(['initdb', 'psql'], 'indexes', () => {
  let node: TestNode;
  let postgres: Server;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
  });
  afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

  test('access methods, exclusion constraints and statistics are defined and enforced', async () => {
    const twins = await new Twins(node, postgres.url, 'defined').create();
    for (const name of ['definitions', 'exclusions', 'statistics']) {
      const text = readFileSync(new URL(`${name}.sql`, import.meta.url), 'utf8');
      for (const sql of text.trim().split(';\n')) await twins.run(sql);
    }
    await twins.finish();
  });

  test('a search finds what a scan does, before and after writes and rebuilds', async () => {
    const client = await node.createDatabase('searched');
    const random = randomFrom(7);
    const some = (item) => Array.from({ length: random(4) }, item);
    const scalar = () => [1, 1.5, 'a', 'b', '1', true, null, `${'long'.repeat(20)}${random(2)}`][random(8)];
    const json = (depth = 2) =>
      [
        scalar,
        () => some(() => json(depth - 1)),
        () => Object.fromEntries(some(() => ['abc'[random(3)], json(depth - 1)])),
      ][depth > 0 ? random(3) : 0]();
    const values = {
      doc: () => `'${JSON.stringify(json())}'::jsonb`,
      nums: () => `'{${some(() => [0, 1, 2, 256, -1, 'NULL'][random(6)])}}'::int[]`,
      span: (low = random(600) - 300) =>
        `int4range(${random(9) ? low : null}, ${random(9) ? low + random(2 ** random(9)) : null}, '[${')]'[random(2)]}')`,
      word: () => `'${'x'.repeat(random(3) * 30)}${random(9)}'`,
    };
    const row = () => Object.values(values).map((value) => (random(20) ? value() : 'NULL'));
    const conditions = [
      ...['@>'].map((symbol) => () => `doc ${symbol} ${values.doc()}`),
      ...['?|', '?&'].map((symbol) => () => `doc ${symbol} '{${some(() => 'abc1'[random(4)])}}'`),
      ...['@>', '<@', '&&', '='].flatMap((symbol) => [
        () => `nums ${symbol} ${values.nums()}`,
        () => `${values.span()} ${symbol} span`,
      ]),
      () => `span @> ${random(600) - 300}`,
      () => `word IN (${values.word()}, ${values.word()})`,
      () => `(doc ? 'a' OR nums && ${values.nums()})`,
    ];
    await client.query(`CREATE TABLE t (id int PRIMARY KEY, doc jsonb, nums int[], span int4range, word text) PARTITION BY HASH (id);
      CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
      CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
      INSERT INTO t VALUES ${Array.from({ length: 800 }, (_, id) => `(${id}, ${row()})`)};
      CREATE INDEX ON t USING gin (doc, nums); CREATE INDEX ON t USING gist (span); CREATE INDEX ON t USING hash (word)`);
    const ids = async (condition) =>
      (await client.query(`SELECT array_agg(id ORDER BY id) FROM t WHERE ${condition}`)).rows;
    for (let round = 0; round < 4; round++) {
      await client.query(`BEGIN; DELETE FROM t WHERE id % 31 = ${round};
        UPDATE t SET (doc, nums, span, word) = (${row()}) WHERE id % 17 = ${round};
        UPDATE t SET id = id + ${2001 * 2 ** round} WHERE id % 23 = ${round} AND id < 1500;
        INSERT INTO t VALUES (${round}, ${row()}) ON CONFLICT (id) DO UPDATE SET nums = excluded.nums`);
      if (round % 2) await client.query('COMMIT');
      for (const make of conditions) {
        const condition = make();
        const plan = JSON.stringify((await client.query(`EXPLAIN SELECT * FROM t WHERE ${condition}`)).rows);
        expect(plan, condition).toContain('Index Scan');
        for (const each of [condition, `${condition} AND ${conditions[random(conditions.length)]()}`])
          expect(await ids(each), each).toEqual(await ids(`CASE WHEN ${each} THEN 1 END = 1`));
      }
      if (round % 2 === 0) await client.query('COMMIT');
      if (round === 1) await client.query('REINDEX TABLE t');
    }
    expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
  });

  test('values and searches with more terms than the limits are still answered', async () => {
    const client = await node.createDatabase('many');
    const upTo = (count) => Array.from({ length: count }, (_, i) => i);
    await client.query('CREATE TABLE t (id int, a int[]); CREATE INDEX ON t USING gin (a)');
    await client.query("INSERT INTO t VALUES (1, $1), (2, '{7}'), (3, '{-1}')", [upTo(LIMITS.indexedTerms + 1)]);
    const found = async (list) =>
      (await client.query('SELECT id FROM t WHERE a && $1 ORDER BY id', [list])).rows.map(({ id }) => id);
    expect(await found([7])).toEqual([1, 2]);
    expect(await found([-1])).toEqual([3]);
    await client.query("UPDATE t SET a = '{8}' WHERE id = 1");
    expect(await found(upTo(LIMITS.searchedTerms + 1))).toEqual([1, 2]);
    expect((await client.query('CHECK DATABASE')).rows).toEqual([]);
  });

  test('a load that single entries would make too large rebuilds the index, and is searched meanwhile', async () => {
    const client = await node.createDatabase('loaded');
    await (await node.connect()).query("ALTER DATABASE loaded SET max_transaction_size = '32MB'");
    await client.query(`CREATE TABLE t (id int, a int[], seen bigint); CREATE INDEX ON t USING gin (a);
      CREATE FUNCTION seen(n int) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE a @> ARRAY[-n]); END';
      INSERT INTO t SELECT n, '{${Array.from({ length: 500 }, (_, i) => i)}}'::int[] || -n, CASE n WHEN 1500 THEN seen(900) END
      FROM generate_series(1, 1500) n`);
    const { rows } = await client.query("SELECT id, seen FROM t WHERE a @> '{-1500,7}'");
    expect(rows).toEqual([{ id: 1500, seen: '1' }]);
  });

  test('concurrent writers never leave two rows that overlap', async () => {
    const first = await node.createDatabase('raced');
    await first.query('CREATE TABLE t (during int4range, EXCLUDE USING gist (during WITH &&))');
    const write = async (seed) => {
      const client = await node.connect('raced');
      const random = randomFrom(seed);
      for (let i = 0; i < 40; i++) {
        const lows = Array.from({ length: 6 }, () => random(3000));
        const sql = `INSERT INTO t SELECT int4range(n, n + 9) FROM unnest('{${lows}}'::int[]) n ON CONFLICT DO NOTHING`;
        await client.query(sql).catch(({ code }) => expect(code).toBe('40P01'));
      }
    };
    await Promise.all([1, 2, 3, 4, 5, 6].map(write));
    const { rows } =
      await first.query(`SELECT count(*)::int AS kept, count(*) FILTER (WHERE during && previous)::int AS clashes
      FROM (SELECT during, lag(during) OVER (ORDER BY during) AS previous FROM t) s`);
    expect(rows[0].kept).toBeGreaterThan(200);
    expect(rows[0].clashes).toBe(0);
  });
});
