// The programs that hosts put beside PostgreSQL, each logged in as a database's ordinary owner.
import { chmod, mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { freePort } from '../../bench/servers/ports.ts';
import { NOBODY } from '../../bench/servers/postgres.ts';
import { launch } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';
import { copy } from '../writes/copy-client.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  await node.query("CREATE USER app PASSWORD 'pw'");
  await node.query('CREATE DATABASE shop OWNER app');
  await (await node.connect('shop', { user: 'app', password: 'pw' })).query('CREATE TABLE t (id int PRIMARY KEY)');
});
afterAll(() => node.stop());

/** With one connection to the node, which its clients must therefore share. Gives a way to connect. */
async function startPgBouncer(mode: string) {
  const [directory, port] = await Promise.all([mkdtemp(join(tmpdir(), 'stint-test-')), freePort()]);
  await chmod(directory, 0o755);
  await writeFile(join(directory, 'users'), '"app" "pw"\n');
  const lines = ['[databases]', `shop = host=127.0.0.1 port=${node.pgPort}`, '[pgbouncer]', 'listen_addr = 127.0.0.1'];
  lines.push(`listen_port = ${port}`, 'unix_socket_dir =', 'auth_type = scram-sha-256', 'auth_file = users');
  await writeFile(join(directory, 'ini'), [...lines, `pool_mode = ${mode}`, 'default_pool_size = 1', ''].join('\n'));
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const signals = { stopSignal: 'SIGTERM', abortSignal: 'SIGKILL' } as const;
  const { stop } = await launch('pgbouncer', ['ini'], {
    ...user,
    ...signals,
    cwd: directory,
    directory,
    ready: /process up/,
  });
  onTestFinished(stop);
  return async () => {
    const client = new pg.Client({ host: '127.0.0.1', port, database: 'shop', user: 'app', password: 'pw' });
    await client.on('error', () => {}).connect();
    return client;
  };
}

const value = async (client: pg.Client, text: string, values?: unknown[], name?: string) =>
  (await client.query({ text, values, name, rowMode: 'array' })).rows[0][0];

testWith(['pgbouncer'], 'PgBouncer pools sessions, and each begins clean', async () => {
  const connect = await startPgBouncer('session');
  const first = await connect();
  const pid = await value(first, 'SELECT pg_backend_pid()');
  expect([
    await value(first, 'SELECT $1::int + 1', [1], 'p'),
    await value(first, 'SELECT $1::int + 1', [2], 'p'),
  ]).toEqual([2, 3]);
  await first.query("SET work_mem = '1GB'; CREATE TEMP TABLE mine (); SELECT pg_advisory_lock(1); LISTEN news");
  await first.end();
  const second = await connect();
  expect(await value(second, 'SELECT pg_backend_pid()', [], 'p')).toBe(pid);
  const left =
    "SELECT concat_ws(' ', current_setting('work_mem'), to_regclass('mine'), (SELECT count(*) FROM pg_locks))";
  expect(await value(second, left)).toBe('4MB 0');
  await second.end();
});

testWith(
  ['pgbouncer'],
  'PgBouncer pools transactions, carries settings between them, and passes on a cancel',
  async () => {
    const connect = await startPgBouncer('transaction');
    const [a, b] = [await connect(), await connect()];
    await a.query("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'");
    const noon = 'SELECT ($1::timestamptz)::text';
    expect(await value(b, noon, ['2024-03-04 12:00Z'])).toBe('2024-03-04 12:00:00+00');
    expect(await value(a, noon, ['2024-03-04 12:00Z'])).toBe('04/03/2024 21:00:00 JST');
    await a.query('BEGIN; PREPARE add AS INSERT INTO t VALUES ($1); EXECUTE add(1); DEALLOCATE add');
    const counted = value(b, 'SELECT count(*)::int FROM t WHERE id > $1', [0]);
    await copy(a, 'COPY t FROM STDIN', ['2\n']);
    await a.query('COMMIT');
    expect(await counted).toBe(2);
    const sleeping = new pg.Query('SELECT pg_sleep(100)');
    const failure = new Promise((resolve) => a.query(sleeping).on('error', resolve));
    await vi.waitFor(
      async () => expect(await node.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).toHaveLength(1),
      30_000,
    );
    (new pg.Client({ host: a.host, port: a.port }) as unknown as { cancel(...args: unknown[]): void }).cancel(
      a,
      sleeping,
    );
    expect(await failure).toMatchObject({ code: '57014' });
    await Promise.all([a.end(), b.end()]);
  },
);

testWith(
  ['prometheus-postgres-exporter'],
  'the exporter scrapes without an error, and sees only its own database',
  async () => {
    await node.query('CREATE DATABASE stranger');
    const address = `127.0.0.1:${await freePort()}`;
    // Debian 12's release asks pg_stat_bgwriter for columns that PostgreSQL 17 removed.
    const { stop } = await launch(
      'prometheus-postgres-exporter',
      [`--web.listen-address=${address}`, '--no-collector.bgwriter'],
      {
        env: {
          PATH: process.env.PATH,
          DATA_SOURCE_NAME: `postgresql://app:pw@127.0.0.1:${node.pgPort}/shop?sslmode=disable`,
        },
        ...{ ready: /Listening on/, stopSignal: 'SIGTERM', abortSignal: 'SIGKILL' },
      },
    );
    onTestFinished(stop);
    const metrics = await (await fetch(`http://${address}/metrics`)).text();
    const wanted = [
      /^pg_up 1$/m,
      /^pg_exporter_last_scrape_error 0$/m,
      /^pg_scrape_collector_success\{collector="database"\} 1$/m,
      /^pg_database_size_bytes\{datname="shop".*\} [1-9]/m,
      /^pg_stat_database_xact_commit\{.*datname="shop".*\} [1-9]/m,
      /^pg_stat_activity_count\{datname="shop".*state="active".*\} [1-9]/m,
      /^pg_locks_count\{datname="shop"/m,
      /^pg_settings_max_connections\{.*\} 1000$/m,
    ];
    expect(wanted.filter((line) => !line.test(metrics))).toEqual([]);
    expect(metrics).not.toContain('stranger');
  },
);
