// Copies of databases on real nodes: where they go, how they are filled, and what a commit waits for.
import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const IDS = 'SELECT id FROM t ORDER BY id';

describeWith(['etcd'], 'replication', () => {
  let cluster: TestCluster;
  let east: TestNode;
  let alsoEast: TestNode;
  let west: TestNode;
  let rdonly: TestNode;
  beforeAll(async () => {
    const flags = ['--cell east', '--cell east', '--cell west', '--cell north --role rdonly'];
    cluster = await TestCluster.start(flags.map((each) => ({ flags: each.split(' ') })));
    [east, alsoEast, west, rdonly] = cluster.nodes;
  });
  afterAll(() => cluster?.stop());

  async function create(name: string, options: string, primary = east) {
    const client = await primary.createDatabase(name, `primary_node = '${primary.id}' ${options}`);
    await client.query('CREATE TABLE t (id int PRIMARY KEY, body text)');
    return { client, copies: new Copies(east, name) };
  }

  const eventsOf = async (name: string) =>
    JSON.stringify(await east.query(`SELECT message FROM sys.events WHERE database = '${name}'`));

  test('primaries are spread by load, and by default their replicas are all ones that could lead', async () => {
    for (let at = 0; at < 6; at++) await east.createDatabase(`spread${at}`);
    const pairs = await east.query(`
      SELECT p.node_id, count(*) = 2 AND bool_or(p.cell <> r.cell) AS is_apart
      FROM sys.replication p JOIN sys.replication r USING (database)
      WHERE p.role = 'primary' AND r.role = 'replica' AND r.in_sync GROUP BY database, p.node_id`);
    expect(pairs.map(({ node_id }) => node_id).sort()).toEqual(
      [east, alsoEast, west].flatMap(({ id }) => [id, id]).sort(),
    );
    expect(pairs.every(({ is_apart }) => is_apart)).toBe(true);
  });

  test('an rdonly copy follows, and is neither promoted nor waited for', async () => {
    const { client, copies } = await create('reports', 'replicas = 2');
    const warned = once(client, 'notice');
    await client.query(`ALTER DATABASE reports SET primary_node = '${rdonly.id}'`);
    expect(await warned).toMatchObject([{ message: expect.stringMatching(/no effect .* is rdonly/) }]);
    await client.query('INSERT INTO t VALUES (1)');
    const level = { in_sync: true, epoch: '1', log_position: '2', lag_ms: 0 };
    await expect
      .poll(() => copies.list(), PATIENTLY)
      .toMatchObject([
        { role: 'primary', node_id: east.id, ...level },
        { role: 'rdonly', node_id: rdonly.id, cell: 'north', ...level },
        { role: 'replica', node_id: west.id, ...level },
      ]);
    await rdonly.kill();
    await client.query('INSERT INTO t VALUES (2)');
    // A commit that waited would have ended only once the copy was reported as out of sync.
    const events = await client.query(
      `SELECT 1 FROM sys.events WHERE reason = 'replication' AND node_id = '${east.id}'`,
    );
    expect(events.rows).toEqual([]);
  });

  test('applying is charged to the database on the node of its replica, and its tables are listed once', async () => {
    const { client } = await create('billed', 'replicas = 1');
    const billUs = async () => {
      const sql = `SELECT cpu_us FROM sys.database_usage WHERE database = 'billed' AND node_id = '${west.id}'`;
      return Number((await east.query(sql))[0].cpu_us);
    };
    const beforeUs = await billUs();
    await client.query("INSERT INTO t SELECT n, 'row ' || n FROM generate_series(1, 50000) n");
    await expect.poll(billUs, PATIENTLY).toBeGreaterThan(beforeUs + 5000);
    const tables = await east.query("SELECT row_count FROM sys.tables WHERE database = 'billed' AND kind = 'table'");
    expect(tables).toEqual([{ row_count: '50000' }]);
  });

  test('a new copy is made from a snapshot once the log is trimmed, and one that is not wanted is removed', async () => {
    const { client, copies } = await create('grown', 'replicas = 0 history_retention = 0');
    await client.query('CREATE TABLE hot (id serial PRIMARY KEY) USING memory; INSERT INTO hot DEFAULT VALUES');
    await client.query('INSERT INTO t SELECT n, repeat(md5(n::text), 1000) FROM generate_series(1, 100) n');
    for (let round = 0; round < 14; round++) await client.query(`UPDATE t SET body = body || '${round}'`);
    await east.query('ALTER DATABASE grown SET replicas = 1');
    for (let id = 101; !(await copies.list())[1]?.in_sync; id++) await client.query(`INSERT INTO t VALUES (${id})`);
    expect(await eventsOf('grown')).toContain('from a snapshot');
    const digest = "SELECT count(*), md5(string_agg(body, '' ORDER BY id)) FROM t";
    const [original, copy] = await copies.readEach([east, west], digest);
    expect(copy).toEqual(original);
    expect(await west.query('CHECK DATABASE', 'grown')).toEqual([]);
    expect(await west.query('INSERT INTO hot DEFAULT VALUES RETURNING id > 1 AS is_new', 'grown')).toEqual([
      { is_new: true },
    ]);

    await east.query('ALTER DATABASE grown SET replicas = 0');
    await copies.untilInSync(1, west);
    const [{ database_id }] = await east.query("SELECT database_id FROM sys.databases WHERE name = 'grown'");
    await expect.poll(() => readdir(join(east.dataDir, 'databases')), PATIENTLY).not.toContain(database_id);
  });

  test('with sync, a commit is hidden and waits for a silent replica until that is struck off', async () => {
    const { client, copies } = await create('strict', 'replicas = 1');
    const [reader, observer] = [await east.connect('strict'), await east.connect()];
    west.freeze();
    try {
      const commit = client.query('INSERT INTO t VALUES (1)');
      const waits = `SELECT state, waiting_for FROM sys.queries WHERE database = 'strict' AND node_id = '${east.id}'`;
      await expect
        .poll(async () => (await observer.query(waits)).rows, PATIENTLY)
        .toEqual([{ state: 'waiting', waiting_for: 'replication' }]);
      expect((await reader.query(IDS)).rows).toEqual([]);
      await commit;
      expect(await copies.list()).toMatchObject([{ in_sync: true }, { in_sync: false }]);
    } finally {
      west.thaw();
    }
    await copies.untilInSync(2);
    expect(await copies.readEach([west], IDS)).toEqual([[{ id: 1 }]]);
    const waited =
      "SELECT wait_lag_ms > 1000 AS is_long FROM sys.query_stats WHERE database = 'strict' AND sql ILIKE 'INSERT%'";
    expect(await east.query(waited)).toEqual([{ is_long: true }]);
  });

  test('with async, a failover loses what was not sent, and the old primary sets that aside before it is rebuilt', async () => {
    const { client, copies } = await create('loose', "replicas = 1 replication = 'ASYNC'", alsoEast);
    await client.query('INSERT INTO t VALUES (1)');
    await expect.poll(async () => (await copies.list())[1].log_position, PATIENTLY).toBe('2');
    cluster.cut(alsoEast, 'peers');
    cluster.cut(alsoEast, 'etcd');
    try {
      await client.query('INSERT INTO t VALUES (2)');
      await west.query('INSERT INTO t VALUES (3)', 'loose');
    } finally {
      cluster.mend(alsoEast);
    }
    await copies.untilInSync(2, alsoEast);
    expect(await alsoEast.query(IDS, 'loose')).toEqual([{ id: 1 }, { id: 3 }]);
    expect(await eventsOf('loose')).toMatch(/has been kept in displaced/);
    expect(await readdir(join(alsoEast.dataDir, 'displaced'))).toHaveLength(1);
  });

  test('a session relayed by a node that can no longer call the primary gives up its locks', async () => {
    const { client } = await create('locked', 'replicas = 0', alsoEast);
    await (await west.connect('locked')).query('BEGIN; INSERT INTO t VALUES (1)');
    cluster.cut(alsoEast, 'callers');
    try {
      expect(await client.query('INSERT INTO t VALUES (1)')).toMatchObject({ rowCount: 1 });
    } finally {
      cluster.mend(alsoEast);
    }
  });

  test.each([
    ['replicas = 17', /replicas/],
    ["replication = 'semi'", /invalid value for option "replication"/],
    ["primary_node = 'west'", /invalid value for option "primary_node"/],
  ])('%s is refused', async (option, message) => {
    await expect(east.query(`CREATE DATABASE bad ${option}`)).rejects.toMatchObject({
      code: '22023',
      message: expect.stringMatching(message),
    });
  });

  test('the copy on a node that stays away is replaced', async () => {
    const copies = new Copies(east, 'reports');
    const holders = async () => (await copies.list()).map(({ node_id, in_sync }) => in_sync && node_id).sort();
    await expect.poll(holders, PATIENTLY).toEqual([east.id, alsoEast.id, west.id].sort());
    expect(await copies.readEach([alsoEast], IDS)).toEqual([[{ id: 1 }, { id: 2 }]]);
  });
});
