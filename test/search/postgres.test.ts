// Text search and the extensions for searching answer, print, dump and restore as on a real PostgreSQL.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { Twins } from '../definitions/twins.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

let state = 18;
function random(below) {
  state = (state * 48_271) % 2_147_483_647;
  return state % below;
}

const pick = (items) => items[random(items.length)];
const some = (most, make, separator = '') => Array.from({ length: 1 + random(most) }, make).join(separator);

function query(words, depth = 3) {
  if (depth === 0 || random(4) === 0) return pick(words);
  const operator = pick(['!', '&', '|', '<->', '<2>', '<0>']);
  return operator === '!'
    ? `!${query(words, depth - 1)}`
    : `(${query(words, depth - 1)} ${operator} ${query(words, depth - 1)})`;
}

const vector = () =>
  some(7, () => pick(['a', 'b', 'c', 'ab']) + (random(12) ? `:${1 + random(8)}${pick(['', 'A', 'B'])}` : ''), ' ');
const PIECES = 'a com 1 23 e . . - - / @ _ : + é ~ < > & ; :// ? " <b> ..'.split(' ').concat(' ');

/** An expression over `a`, `b` and `c`, and what makes those. */
const GENERATED = {
  "(SELECT string_agg(tokid || ':' || token, '|') FROM ts_parse('default', a))": () => [some(8, () => pick(PIECES))],
  '(a::tsvector @@ b::tsquery, ts_rank(a::tsvector, b::tsquery, c::int), ts_rank_cd(a::tsvector, b::tsquery, c::int))':
    () => [vector(), query(['a:*', 'b:A', 'c', 'ab']), random(64)],
  '(a::tsvector < b::tsvector, a::tsvector || b::tsvector)': () => [vector(), vector()],
  '(a::tsquery < b::tsquery, ts_rewrite(a::tsquery, b::tsquery, c::tsquery))': () => [
    query(['a', 'b', 'c'], 2),
    query(['a', 'b', 'c'], 1),
    query(['x', 'y', 'z'], 2),
  ],
  "to_tsquery('english', a)": () => [query(['the', 'cats', "'a dog the x'"])],
  "websearch_to_tsquery('english', a)": () => [
    some(8, () => pick(['cat', 'the', ' ', ' or ', '-', '"', ':', '(', "'"])),
  ],
  "ts_headline('english', a, b::tsquery, c)": () => [
    some(25, () => pick(['cat', 'dog', 'fish', 'the', 'long', 'words', '12', 'x-y', '<i>', 'end.']), ' '),
    pick(['cat', 'cat & dog', 'cat <-> dog | fish', 'fish & !dog']),
    `MinWords=${1 + random(3)}, MaxWords=${4 + random(4)}, MaxFragments=${random(3)}`,
  ],
};

describeWith(['initdb', 'psql'], 'search', () => {
  let node: TestNode;
  let postgres: Server;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
  });
  afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

  test.each(['extensions', 'text-search'])('the statements of %s.sql agree', async (name) => {
    const twins = await new Twins(node, postgres.url, name.replace('-', '_')).create();
    const text = readFileSync(new URL(`${name}.sql`, import.meta.url), 'utf8');
    for (const sql of text.trim().split(';\n')) await twins.run(sql);
    await twins.finish();
  });

  test('generated documents and queries give the same answers', async () => {
    const ours = await node.createDatabase('generated');
    const theirs = new pg.Client(postgres.url);
    await theirs.connect();
    for (const [expression, make] of Object.entries(GENERATED)) {
      const inputs = Array.from({ length: 400 }, make);
      const columns = [0, 1, 2].map((at) => inputs.map((input) => String(input[at] ?? '')));
      const sql = `SELECT a, b, c, (${expression})::text FROM unnest($1::text[], $2::text[], $3::text[]) AS t (a, b, c)`;
      expect((await ours.query(sql, columns)).rows, expression).toEqual((await theirs.query(sql, columns)).rows);
    }
    await theirs.end();
  });

  test('an index finds what a scan does', async () => {
    const client = await node.createDatabase('indexed');
    const text = () => some(4, () => pick(['cat', 'Cats', 'scatter', 'Émile', 'a_b', '50%', 'dog']), ' ');
    const path = () => some(4, () => pick(['a', 'A', 'ab', 'a-b', 'b_c']), '.');
    const pairs = () => some(2, () => `${pick(['a', 'b', 'ab'])}=>${pick(['1', 'b', 'NULL'])}`, ',');
    await client.query(`CREATE EXTENSION pg_trgm; CREATE EXTENSION ltree; CREATE EXTENSION hstore;
      CREATE TABLE t (id int, v tsvector, s text, p ltree, h hstore);
      INSERT INTO t VALUES ${Array.from({ length: 600 }, (_, id) => `(${id}, '${vector()}', '${text()}', '${path()}', '${pairs()}')`)};
      CREATE INDEX ON t USING gin (v, s gin_trgm_ops, h); CREATE INDEX ON t USING gist (p)`);
    const conditions = [
      () => `v @@ '${query(['a:*', 'b:A', 'c', 'ab'])}'`,
      ...['LIKE', 'ILIKE'].map(
        (symbol) => () => `s ${symbol} '${some(3, () => pick(['%', '_', 'cat', 'mile', ' ', '\\%', '%']))}%'`,
      ),
      ...['~', '~*'].map(
        (symbol) => () => `s ${symbol} '${some(3, () => pick(['cat', 's?', '(dog|ter)', '.', ' ', '(cat)*']))}'`,
      ),
      ...['%', '%>', '%>>', '='].map((symbol) => () => `s ${symbol} '${text()}'`),
      ...['@>', '<@', '='].map((symbol) => () => `p ${symbol} '${path()}'`),
      () => `p ~ '${some(3, () => pick(['*', 'a@', 'a*', '!a', 'c%', 'ab|A{,2}']), '.')}'`,
      () => `p @ '${pick(['a & !ab', 'a-* | c%', 'A@ & b_c'])}'`,
      () => `h @> '${pairs()}'`,
      () => `h ${pick(['?|', '?&'])} '{a,ab}'`,
    ];
    const ids = async (condition) =>
      (await client.query(`SELECT array_agg(id ORDER BY id) FROM t WHERE ${condition}`)).rows;
    for (const make of conditions) {
      expect(JSON.stringify((await client.query(`EXPLAIN SELECT * FROM t WHERE ${make()}`)).rows), make()).toContain(
        'Index Scan',
      );
      for (const condition of Array.from({ length: 6 }, make))
        expect(await ids(condition), condition).toEqual(await ids(`CASE WHEN ${condition} THEN 1 END = 1`));
    }
  });

  test('a long document is stored, indexed and found, and too large a query is refused', async () => {
    const client = await node.createDatabase('long');
    await client.query(`CREATE TABLE t (body text, words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED);
      CREATE INDEX ON t USING gin (to_tsvector('simple', body))`);
    await client.query('INSERT INTO t VALUES ($1)', [`${'Cats chase dogs. '.repeat(30_000)}Émile`]);
    const { rows } = await client.query("SELECT strip(words) FROM t WHERE to_tsvector('simple', body) @@ 'émile'");
    expect(rows).toEqual([{ strip: "'cat' 'chase' 'dog' 'émile'" }]);
    const nodes = (count) => client.query('SELECT numnode($1)', [`${'!'.repeat(count - 1)}a`]);
    expect((await nodes(LIMITS.searchQueryNodes)).rows).toEqual([{ numnode: LIMITS.searchQueryNodes }]);
    await expect(nodes(LIMITS.searchQueryNodes + 1)).rejects.toMatchObject({ code: '54000' });
  });
});
