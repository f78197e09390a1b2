// The lag throttler on real nodes. A frozen replica is the plainest way to make lag.
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { describeWith } from '../support/programs.ts';

const CONFIG = 'target_replication_lag_sec:0.02 max_replication_lag_sec:0.05 initial_rate:100';
const SOON = { ...PATIENTLY, interval: 5 };

describeWith(['etcd'], 'the lag throttler', () => {
  let cluster: TestCluster;
  beforeAll(async () => {
    const flags = [
      '--enable-tx-throttler',
      '--tx-throttler-config',
      CONFIG,
      '--tx-throttler-healthcheck-cells',
      'near',
    ];
    const others = [
      ['--cell', 'near'],
      ['--cell', 'far'],
      ['--cell', 'near', '--role', 'rdonly'],
    ];
    cluster = await TestCluster.start([flags, ...others].map((each) => ({ flags: each })));
  });
  afterEach(() => {
    for (const node of cluster.nodes) node.thaw();
  });
  afterAll(() => cluster?.stop());

  const outcome = (client, sql) =>
    client.query(sql).then(
      ({ command }) => command,
      (error) => error,
    );

  /** With a copy on every node, all caught up. */
  async function open(name, options = '') {
    const [primary] = cluster.nodes;
    await cluster.untilServing(4, primary);
    const placed = `primary_node = '${primary.id}' replicas = 3 replication = 'async'`;
    const client = await primary.createDatabase(name, `${placed} ${options}`);
    await client.query('CREATE TABLE t (n int)');
    const level = `SELECT 1 FROM sys.replication WHERE database = '${name}' AND in_sync AND log_position = 1`;
    await expect.poll(() => primary.query(level), PATIENTLY).toHaveLength(4);
    return client;
  }

  test('warns of the fields that it does not need', () => {
    expect(cluster.nodes[0].output).toMatch(/warning: .*not needed.*: initial_rate/);
  });

  test('refuses new writers in the database that lags, and nothing else, until the replica is given up', async () => {
    const [primary, near] = cluster.nodes;
    const quiet = await open('quiet');
    const client = await open('busy');
    const early = await primary.connect('busy');
    await early.query('BEGIN');
    near.freeze();
    await expect.poll(() => outcome(client, 'INSERT INTO t VALUES (1)'), SOON).toHaveProperty('code');
    await client.query('SELECT pg_sleep(0.06)');
    const begin = await outcome(client, 'BEGIN');
    const ddl = await outcome(client, 'CREATE TABLE u ()');
    const select = await outcome(client, 'SELECT * FROM t');
    const readOnly = await outcome(client, 'BEGIN READ ONLY');
    const [late, admitted, neighbour, http] = await Promise.all([
      outcome(client, 'SET TRANSACTION READ WRITE; DELETE FROM t'),
      early.query('INSERT INTO t VALUES (2)').then(() => outcome(early, 'COMMIT')),
      outcome(quiet, 'INSERT INTO t VALUES (1)'),
      primary.http('/v1/sql', { body: { database: 'busy', sql: 'DELETE FROM t' } }),
    ]);
    const detail = expect.stringMatching(/reason=replication_lag.*retry_after_ms=\d+/);
    const refused = { code: '53000', message: expect.stringMatching(`^UNAVAILABLE.*${near.id}`), detail };
    expect([begin, ddl, late]).toMatchObject([refused, refused, refused]);
    expect([select, readOnly, admitted, neighbour]).toEqual(['SELECT', 'BEGIN', 'COMMIT', 'INSERT']);
    expect([http.status, http.headers.get('retry-after')]).toEqual([503, '1']);

    await client.query('ROLLBACK');
    await expect.poll(() => outcome(client, 'INSERT INTO t VALUES (3)'), PATIENTLY).toBe('INSERT');
  });

  test('only warns in a dry run', async () => {
    const client = await open('trial', 'dry_run = on');
    const notices = [];
    client.on('notice', ({ message }) => notices.push(message));
    cluster.nodes[1].freeze();
    while (notices.length === 0) await client.query('INSERT INTO t VALUES (1)');
    expect(notices[0]).toMatch(/^dry run: UNAVAILABLE/);
  });

  test('watches neither other cells nor rdonly copies', async () => {
    const client = await open('unwatched', 'dry_run = on');
    const [, near, ...unwatched] = cluster.nodes;
    const notices = [];
    client.on('notice', ({ message }) => notices.push(message));
    for (const node of unwatched) node.freeze();
    for (let i = 0; i < 4; i++) await client.query('INSERT INTO t SELECT 1 FROM pg_sleep(0.06)');
    // On a busy machine even the watched replica can be late.
    expect(notices.filter((message) => !message.includes(near.id))).toEqual([]);
  });
});
