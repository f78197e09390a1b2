// One schema on Stint and on a real PostgreSQL, as the catalog and psql describe it.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, expect } from 'vitest';
import { ask, describeAnswer } from '../../bench/conformance/answers.ts';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { PSQL_15, runProgram, testWith } from '../support/programs.ts';

const read = (name: string) => readFileSync(new URL(name, import.meta.url), 'utf8');

let node: TestNode | undefined;
let postgres: Server | undefined;
let started: Promise<string[]> | undefined;

async function withClient<Result>(url: string, use: (client: pg.Client) => Promise<Result>) {
  const client = new pg.Client(url);
  await client.connect();
  return use(client).finally(() => client.end());
}

/** The URLs of the same database and user on both servers. */
async function start() {
  [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
  // Strict mode must not get in the way of tools.
  await node.query("ALTER SYSTEM SET strict_mode = 'DISALLOW_CROSS_JOIN;LIMITED_SORT'");
  return Promise.all(
    [node.url(), postgres.url].map(async (adminUrl) => {
      await withClient(adminUrl, async (admin) => {
        await admin.query("CREATE USER app PASSWORD 'secret'");
        await admin.query('CREATE DATABASE shop OWNER app');
      });
      const url = `postgres://app:secret@${new URL(adminUrl).host}/shop`;
      await withClient(url, (client) => client.query(read('schema.sql') + read('../clients/programs.sql')));
      return url;
    }),
  );
}

async function onBoth<Result>(action: (url: string) => Promise<Result>) {
  started ??= start();
  return Promise.all((await started).map(action));
}

afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

testWith(['initdb'], 'queries of the catalog get the same answers', async () => {
  const [ours, theirs] = await onBoth((url) =>
    withClient(url, async (client) => {
      const lines: string[] = [];
      for (const sql of read('questions.sql').trim().split('\n')) {
        const answer = await ask(client, sql);
        lines.push(
          sql,
          ...(answer.kind === 'rows' ? answer.rows.toSorted() : [describeAnswer(answer, false).slice(0, 11)]),
        );
      }
      return lines.join('\n');
    }),
  );
  expect(ours).toBe(theirs);
});

testWith(['initdb'], "each relation of the catalog has PostgreSQL's columns, with their types", async () => {
  const sql = `SELECT c.oid::regclass::text AS relation, attname || ' ' || format_type(coalesce(nullif(typbasetype, 0), t.oid), NULL) AS line
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    WHERE relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema') AND attnum > 0
      AND relname <> 'pg_stat_statements' ORDER BY attnum`;
  const [ours, theirs] = await onBoth((url) => withClient(url, async (client) => (await client.query(sql)).rows));
  const relations = new Set(ours.map(({ relation }) => relation));
  const lines = (rows: typeof ours) =>
    rows
      .filter(({ relation }) => relations.has(relation))
      .map(({ relation, line }) => `${relation}.${line}`)
      // No value is ever of these types in Stint, so their columns have others.
      .map((line) =>
        line
          .replace(/ (anyarray|pg_statistic\[\])$/, ' text[]')
          .replace(/ pg_(ndistinct|dependencies|mcv_list)$/, ' text'),
      )
      .sort();
  expect(relations.size).toBeGreaterThan(90);
  // psql 15 reads the one column that PostgreSQL 18 has renamed.
  expect(lines(ours)).toEqual([...lines(theirs), 'pg_database.daticulocale text'].sort());
});

testWith(['initdb', 'psql'], 'names, dependencies, the standard views and commands on them agree', async () => {
  const input = `BEGIN;\n\\set ON_ERROR_ROLLBACK on\n\\set VERBOSITY sqlstate\n${read('details.sql')}ROLLBACK;`;
  await onBoth(async () => {});
  await node?.query("ALTER DATABASE shop SET strict_mode = 'NONE'");
  const [ours, theirs] = await onBoth((url) => runProgram('psql', ['-XAa', url], { input }));
  await node?.query('ALTER DATABASE shop RESET strict_mode');
  expect(ours).toEqual(theirs);
  expect(ours.stdout).toContain('logs_late|logs_early');
});

const DESCRIBED =
  'people billing.invoices events events_old shards_low names people_lower people_id_seq billing.numbers';
const COMMANDS = [
  ...['\\d', '\\dt', '\\dt billing.*', '\\di', '\\dv', '\\ds', '\\dn billing', '\\dT', '\\dT billing.*', '\\dP'],
  ...DESCRIBED.split(' ').map((name) => `\\d ${name}`),
  ...['people', 'events', 'shards'].map((name) => `\\d+ ${name}`),
];

testWith(['initdb', 'psql'], 'psql describes routines, types and privileges as it does on PostgreSQL', async () => {
  const commands = `d+ rooms; d+ visits; d+ logs_early; d+ logs_late; d+ big_rooms; d+ z_totals; d+ place; d pairs; da code.*;
    df+ code.*; dft; dD+; dD code.*; dT+ code.*; dd; ddp; dp; dm; dn; dx; dX; sf sizes; sf+ room_count; sv big_rooms`;
  const input = commands.replace(/(^|;)\s*/g, '\n\\');
  const [ours, theirs] = await onBoth((url) => runProgram('psql', ['-X', url], { input }));
  expect(ours).toEqual(theirs);
  expect(ours.stdout).toContain('Partition constraint: ((day IS NOT NULL) AND (day < 10))');
});

testWith(['initdb', 'psql'], "every one of psql's listings runs", async () => {
  const listings =
    `d da dA dAc dAf dAo dAp db dc dconfig dC dd dD ddp dE des det deu dew df dF dFd dFp dFt dg di dl dL dm dn do
    dO dp dP drds drg dRp dRs ds dt dT du dv dx dX dy l z`.split(/\s+/);
  const [url] = await onBoth(async (either) => either);
  const input = listings
    .flatMap((name) => [
      `\\${name}`,
      `\\${name}${/^(dA|dF|dP|l)$/.test(name) ? '' : 'S'}${name === 'z' ? '' : '+'} *o*`,
    ])
    .join('\n');
  const { stdout, stderr } = await runProgram('psql', ['-X', url], { input });
  expect(stderr.split('\n').filter((line) => line !== '' && !line.startsWith('Did not find'))).toEqual([]);
  expect(stdout).toContain('List of casts');
});

testWith(['initdb'], 'a read by key gives the rows that a whole read does', async () => {
  const [url] = await onBoth(async (either) => either);
  await withClient(url, async (client) => {
    const keyed = `SELECT attrelid::regclass::text AS relation, attname AS key FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
      WHERE relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema') AND relname !~ '^pg_stat'
        AND atttypid IN ('oid'::regtype, 'name'::regtype)`;
    let checked = 0;
    for (const { relation, key } of (await client.query(keyed)).rows) {
      const values = ['ASC', 'DESC']
        .map((way) => `ARRAY(SELECT DISTINCT k FROM whole ORDER BY 1 ${way} LIMIT 8)`)
        .join(' || ');
      const byKey = `SELECT count(*) FROM ${relation} r WHERE r.${key} = v`;
      const { rows: plan } = await client.query(`EXPLAIN SELECT FROM ${relation} WHERE ${key} = '1'`);
      if (!JSON.stringify(plan).includes(` by ${key}`)) continue;
      const { rows } = await client.query(`WITH whole AS MATERIALIZED (SELECT ${key} AS k FROM ${relation})
        SELECT v FROM unnest(${values}) v WHERE (${byKey}) <> (SELECT count(*) FROM whole WHERE k = v)`);
      expect.soft(rows, `${relation}.${key}`).toEqual([]);
      checked++;
    }
    expect(checked).toBeGreaterThan(100);
  });
});

for (const psql of ['psql', PSQL_15]) {
  testWith(['initdb', psql], `${psql} describes relations as it does on PostgreSQL`, async () => {
    const [ours, theirs] = await onBoth((url) => runProgram(psql, ['-X', url], { input: COMMANDS.join('\n') }));
    expect(ours.stderr).toBe('');
    expect(ours.stdout).toBe(theirs.stdout);
    expect(ours.stdout).toContain('"invoices_person_fkey" FOREIGN KEY (person) REFERENCES people(id)');
  });

  testWith(['initdb', psql], `${psql} lists only the databases and users that the reader may know of`, async () => {
    const [url] = await onBoth(async (either) => either);
    const listed = async (asUrl: string) => {
      const { stdout, stderr } = await runProgram(psql, ['-XAt', asUrl], { input: '\\l\n\\du\n\\df nothing_*' });
      return (
        stderr ||
        stdout
          .trim()
          .split('\n')
          .map((line) => line.split('|', 2).join(' ').trim())
      );
    };
    expect(await listed(url)).toEqual(['shop app', 'app Create role']);
    expect(await listed((node as TestNode).url())).toEqual([
      'shop app',
      'system admin',
      'admin Superuser, Create role, Create DB, Bypass RLS',
      'app',
    ]);
  });
}
