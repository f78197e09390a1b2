import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import { testWith } from '../support/programs.ts';

testWith(['etcd'], 'a backup goes through any node, and what is restored reaches the replica', async () => {
  const [cluster, folder] = await Promise.all([TestCluster.start(2), mkdtemp(join(tmpdir(), 'stint-test-'))]);
  onTestFinished(() => cluster.stop().then(() => rm(folder, { recursive: true })));
  const otherThan = async (database: string) => {
    const primary = await cluster.primaryOf(database);
    return cluster.nodes.filter((node) => node !== primary)[0];
  };
  const client = await cluster.nodes[0].createDatabase('shop', 'max_connections = 2');
  await client.query('CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) SELECT generate_series(1, 500)');
  const relay = await otherThan('shop');
  await relay.query('ALTER DATABASE shop SET max_connections = 1');
  const file = join(folder, 'backup');
  expect(await stint(relay, ['backup', '--all', '-q', '-o', file])).toMatchObject({ exitCode: 0, stderr: '' });
  expect(await stint(relay, ['restore', file, '-q', '--as', 'copy'])).toMatchObject({ exitCode: 0, stderr: '' });
  await relay.query('ALTER DATABASE copy RESET max_connections');

  const inSync = () => relay.query("SELECT FROM sys.replication WHERE database = 'copy' AND in_sync");
  await expect.poll(inSync, PATIENTLY).toHaveLength(2);
  const survivor = await otherThan('copy');
  expect((await stint(survivor, ['top'])).stdout).toMatch(/^2 databases.*\n\nNODE +DATABASE/);
  expect(await (await cluster.primaryOf('copy')).kill('SIGTERM')).toBe(0);
  const sql = 'INSERT INTO t (n) VALUES (0); SELECT sum(n)::int FROM t';
  expect(await survivor.query(sql, 'copy')).toEqual([{ sum: 125_250 }]);
});
