// Definitions of format 1, sound and broken, in a killed cluster and in a backup. killed-1/made.sql says what they are.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ask } from '../../bench/conformance/answers.ts';
import { startPostgres } from '../../bench/servers/postgres.ts';
import { blocksOf } from '../../src/cli/backup/contents.ts';
import { EtcdClient, encode } from '../../src/cluster/etcd/client.ts';
import { portraitOf, reload } from '../definitions/twins.ts';
import { CLUSTER_SECRET, PATIENTLY, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';

const OLD = join(import.meta.dirname, 'killed-1');
const BACKUP = join(OLD, 'both.stint');

/** What 0.1.0 answered, and then what it had got wrong. */
const ANSWERS = {
  'SELECT * FROM people': '1|Ann|new|1|ANN|101|; 2|Bo|new|2|BO|102|',
  'SELECT * FROM activity': 'Ann|1; Bo|1',
  'SELECT * FROM app.busy': 'Ann|open; Bo|open',
  'SELECT * FROM named': '1|Ann|1; 2|Bo|1',
  'SELECT * FROM paired, over_paired': '1|2|3|2',
  'SELECT * FROM clock': 't|t',
  'SELECT person FROM events_open': '1',
  "SELECT obj_description('app.busy'::regclass)": 'kept',
  "SELECT conname FROM pg_constraint WHERE conrelid = 'events_open'::regclass":
    'events_at_not_null; events_person_check; events_person_fkey',
  "INSERT INTO people (called) VALUES ('ANN')": 'ERROR 23505',
  "INSERT INTO people (called) VALUES ('')": 'ERROR 23514',
  'INSERT INTO pointer (n) VALUES (1)': 'ERROR 42P01',
  'DROP SEQUENCE app.tickets': 'ERROR 2BP01',
  'ALTER TABLE app.others DROP y': 'ERROR 2BP01',

  'SELECT * FROM second': '2',
  "SELECT id FROM loans WHERE due = '2024-03-03' AND made >= '2024-01-01' AND due >= '2024-01-01'": '1',
  "SELECT count(*), bool_or(indisunique) FROM seats, pg_index WHERE indexrelid = 'seats_once'::regclass": '2|f',
  "SELECT convalidated FROM pg_constraint WHERE conname = 'is_early'": 'f',
  "SELECT viewname FROM pg_views WHERE definition LIKE '%could not be upgraded%'": 'keyless; orphan',
  'SELECT * FROM over_orphan': 'ERROR 22P02',
  'CHECK DATABASE': '',
};

async function answersOf(node: TestNode, database = 'shop') {
  const client = await node.connect(database);
  const answers = {};
  for (const sql of Object.keys(ANSWERS)) {
    const answer = await ask(client, sql);
    answers[sql] =
      answer.kind === 'error'
        ? `ERROR ${answer.code}`
        : answer.rows
            .map((row) => row.join('|'))
            .sort()
            .join('; ');
  }
  return answers;
}

async function startNode(options?) {
  const node = await TestNode.start(options);
  onTestFinished(() => node.stop());
  return node;
}

testWith(
  ['etcd'],
  'a killed cluster of three nodes opens whole, and its replicas take over with the new schema',
  async () => {
    const cluster = await TestCluster.start(0);
    onTestFinished(() => cluster.stop());
    const etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
    for (const [key, value] of Object.entries(JSON.parse(readFileSync(join(OLD, 'etcd.json'), 'utf8')))) {
      await etcd.call('kv/put', { key: encode(key), value: encode(JSON.stringify(value)) });
    }
    etcd.close();
    const options = {
      flags: ['--etcd', cluster.etcd.url, '--cluster-port', '0'],
      env: { STINT_CLUSTER_SECRET: CLUSTER_SECRET },
    };
    cluster.nodes.push(
      ...(await Promise.all(['a', 'b', 'c'].map((name) => TestNode.start({ copyOf: join(OLD, name), ...options })))),
    );
    const primary = await vi.waitFor(() => cluster.primaryOf('shop'), PATIENTLY);
    expect(await answersOf(primary)).toEqual(ANSWERS);
    expect(await primary.query('SELECT key FROM lefts', 'shop')).toEqual([{ key: 1 }, { key: 9 }]);
    expect(primary.output.match(/changed a definition/g)).toHaveLength(4);

    await expect
      .poll(() => primary.query('SELECT FROM sys.replication WHERE in_sync', 'shop'), PATIENTLY)
      .toHaveLength(3);
    await primary.kill();
    const other = cluster.nodes.find((node) => node !== primary) as TestNode;
    const successor = await vi.waitFor(() => cluster.primaryOf('shop', other), PATIENTLY);
    expect(await answersOf(successor)).toEqual(ANSWERS);
    expect(successor.output).not.toMatch(/changed a definition|summarising/);
  },
);

testWith(['initdb', 'psql'], 'a backup restores, and then has a dump that loads into both servers', async () => {
  const [node, postgres] = await Promise.all([startNode(), startPostgres({ fsync: 'off' })]);
  onTestFinished(() => postgres.stop());
  expect(await stint(node, ['restore', BACKUP, 'shop'])).toMatchObject({ exitCode: 0 });
  expect(await answersOf(node)).toEqual(ANSWERS);
  const { rows } = await portraitOf(node.url('shop'));
  for (const url of await reload(node.url('shop'), [node.url(), postgres.url], 'again')) {
    expect((await portraitOf(url)).rows).toEqual(rows);
  }
});

test('a migration of many commits survives being killed along the way, whatever the quotas', async () => {
  const node = await startNode();
  const client = await node.createDatabase('large');
  let database: string | undefined;
  // Without the CHECK DATABASE that `stint restore` ends with, the schema stays in format 1.
  for await (const block of blocksOf(BACKUP)) {
    if (block.kind === 'database') database = block.description.name;
    else if (database === 'large') await pipeline([block.records], client.query(copyFrom('RESTORE DATABASE')));
  }
  const [{ database_id }] = await node.query<{ database_id: string }>(
    "SELECT database_id FROM sys.databases WHERE name = 'large'",
  );
  for (const option of ["max_transaction_size = '64kB'", "disk_quota = '1MB'", "io_rate = '1MB'"]) {
    await node.query(`ALTER DATABASE large SET ${option}`);
  }
  const store = join(node.dataDir, 'databases', database_id, 'store');
  const logBytes = () =>
    readdirSync(store)
      .filter((name) => name.endsWith('.log'))
      .reduce((sum, name) => sum + (statSync(join(store, name), { throwIfNoEntry: false })?.size ?? 0), 0);
  await node.restart('SIGTERM');
  for (const bytes of [100_000, 600_000]) {
    let outcome: unknown;
    const asked = node
      .query('SELECT 1', 'large')
      .catch((error) => error)
      .then((result) => (outcome = result));
    await vi.waitUntil(() => outcome ?? logBytes() < bytes, { ...PATIENTLY, interval: 1 });
    await vi.waitUntil(() => outcome ?? logBytes() >= bytes, { ...PATIENTLY, interval: 1 });
    await node.restart('SIGKILL');
    expect(await asked).toMatchObject({ message: expect.stringMatching(/terminated|ECONNRESET/) });
  }
  await node.query('ALTER DATABASE large RESET io_rate');
  expect(await node.query("SELECT id FROM t WHERE lpad(id::text, 2000) = lpad('1999', 2000)", 'large')).toEqual([
    { id: 1999 },
  ]);
  expect(await node.query('CHECK DATABASE', 'large')).toEqual([]);
});
