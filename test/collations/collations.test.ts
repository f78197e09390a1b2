// Collations sort, compare, print, dump and restore as on a real PostgreSQL, and survive another release of ICU.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { Twins } from '../definitions/twins.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const STATEMENTS = readFileSync(new URL('statements.sql', import.meta.url), 'utf8')
  .trim()
  .split(';\n');
const WORDS = `SELECT n AS id, translate(substr(md5(n::text), 1, 1 + n % 9), '0123456', 'AÄéZ -ß') AS s FROM generate_series(1, 6000) n`;

describeWith(['initdb', 'psql'], 'collations', () => {
  let node: TestNode;
  let postgres: Server;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
    await node.query(
      "CREATE DATABASE shop TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE 'en_US.UTF-8'",
    );
  });
  afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

  test.each([
    ['plain', "TEMPLATE template0 LOCALE 'C'"],
    ['english', "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US' LOCALE 'C'"],
  ])('in a database that is %s', async (name, options) => {
    const twins = await new Twins(node, postgres.url, name).create(options);
    for (const sql of STATEMENTS) await twins.run(sql);
    await twins.run(
      'SELECT datlocprovider, datcollate, datctype, datlocale FROM pg_database WHERE datname = current_database()',
    );
    await twins.finish();
  });

  test('a sort that spills, and one that keeps its top rows, are in order', async () => {
    const twins = await new Twins(node, postgres.url, 'large').create();
    await node.query("ALTER DATABASE large SET work_memory = '256kB'");
    for (const rest of ['', 'LIMIT 700', 'DESC LIMIT 5']) {
      const sorted = `SELECT s FROM (${WORDS}) w ORDER BY s COLLATE "de-x-icu" ${rest}`;
      const [sum] = await twins.run(
        `SELECT sum(n * length(s) * ascii(s)) FROM (SELECT s, row_number() OVER () n FROM (${sorted}) o) p`,
      );
      expect(sum).toMatch(/\d{3}/);
    }
    await twins.finish();
  });

  test("the system's locales have ICU's order, and an index still serves equality and prefixes", async () => {
    const ask = async (sql) => (await node.query(sql, 'shop')).map((row) => Object.values(row)).join(' ');
    await node.query(`CREATE TABLE t (s text PRIMARY KEY); INSERT INTO t VALUES ('Zebra'), ('apple'), ('Éß')`, 'shop');
    expect(await ask('SELECT upper(s) FROM t ORDER BY s')).toBe('APPLE Éß ZEBRA');
    expect(await ask('SELECT s FROM t ORDER BY s COLLATE "C"')).toBe('Zebra apple Éß');
    for (const rest of ["WHERE s = 'a'", "WHERE s LIKE 'a%'", `WHERE s > 'a' COLLATE "C" ORDER BY s COLLATE "C"`]) {
      const plan = await ask(`EXPLAIN SELECT s FROM t ${rest}`);
      expect(plan).toContain('Primary Key Scan on t: (');
      expect(plan).not.toContain('Sort');
    }
    const less = (length) => ask(`SELECT repeat('x', ${length}) || 'a' < repeat('x', ${length}) || 'B'`);
    expect(await less(LIMITS.collatedCharacters - 1)).toBe('true');
    expect(await less(LIMITS.collatedCharacters)).toBe('false');
  });

  test.each([
    ["CREATE COLLATION c (provider = icu, locale = 'und-u-ks-level2', deterministic = false)", '0A000'],
    ["CREATE COLLATION c (provider = icu, locale = 'und-u-kr-grek')", '0A000'],
    ['CREATE TYPE r AS RANGE (subtype = text)', '0A000'],
    ['DO $$ DECLARE s text COLLATE "C"; BEGIN END $$', '0A000'],
    ["CREATE DATABASE d LOCALE 'xx_XX.UTF-8'", '22023'],
    ["CREATE DATABASE d ICU_LOCALE 'de'", '42P17'],
    ["ALTER DATABASE shop SET lc_collate = 'C'", '42704'],
  ])('%s is refused', async (sql, code) => {
    await expect(node.query(sql, 'shop')).rejects.toMatchObject({ code });
  });
});

test('indexes and partitions follow another release of ICU', async () => {
  const preload = fileURLToPath(new URL('../support/other-icu.cjs', import.meta.url));
  const node = await TestNode.start({ env: { NODE_OPTIONS: `--require "${preload}"` } });
  onTestFinished(() => node.stop());
  await node.query("CREATE DATABASE shop LOCALE 'de_DE.utf8'");
  await node.query(
    `CREATE TABLE t (s text PRIMARY KEY) PARTITION BY RANGE (s);
    CREATE TABLE early PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('p');
    CREATE TABLE late PARTITION OF t FOR VALUES FROM ('p') TO (MAXVALUE);
    CREATE INDEX ON t (lower(s));
    CREATE TABLE u (id int, s text);
    CREATE INDEX ON u (id) WHERE s < 'p';
    INSERT INTO t VALUES ('Öl'), ('Zaun');
    INSERT INTO u VALUES (1, 'Öl')`,
    'shop',
  );
  const state = () =>
    node.query(
      `SELECT (SELECT tableoid::regclass::text FROM t WHERE s = 'Öl') AS place, (SELECT s FROM t WHERE lower(s) = 'öl') AS lowered,
        (SELECT s FROM u WHERE id = 1 AND s < 'p') AS partial`,
      'shop',
    );
  expect(await state()).toEqual([{ place: 'late', lowered: null, partial: null }]);
  await node.restart('SIGKILL', {});
  expect(await state()).toEqual([{ place: 'early', lowered: 'Öl', partial: 'Öl' }]);
});
