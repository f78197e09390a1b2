import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import type { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';
import { untilArchived } from './support.ts';

testWith(['etcd'], 'after a change of primary, the archive restores moments on both sides of it', async () => {
  const archive = await mkdtemp(join(tmpdir(), 'stint-archive-'));
  const flags = ['--archive', archive];
  const cluster = await TestCluster.start([{ flags }, { flags }]);
  onTestFinished(() => cluster.stop().then(() => rm(archive, { recursive: true })));
  await cluster.nodes[0].query('CREATE DATABASE shop');
  const first = await cluster.primaryOf('shop');
  const second = cluster.nodes.find((node) => node !== first) as TestNode;
  await first.query('CREATE TABLE t AS SELECT 1 AS n', 'shop');
  const inSync = "SELECT 1 FROM sys.replication WHERE database = 'shop' AND in_sync";
  await vi.waitFor(async () => expect(await first.query(inSync)).toHaveLength(2), PATIENTLY);
  const moment = new Date().toISOString();
  await first.query('INSERT INTO t SELECT 2 FROM pg_sleep(0.01)', 'shop');
  await untilArchived(first);
  await first.kill('SIGTERM');
  await vi.waitFor(() => second.query('INSERT INTO t VALUES (3)', 'shop'), PATIENTLY);
  await untilArchived(second);
  const restored = async (name: string, ...more: string[]) => {
    const outcome = await stint(second, ['restore', ...flags, 'shop', '-q', '--as', name, ...more]);
    expect(outcome).toMatchObject({ exitCode: 0, stderr: '' });
    return (await second.query('SELECT array_agg(n ORDER BY n) AS all FROM t', name))[0].all;
  };
  expect(await Promise.all([restored('latest'), restored('earlier', '--as-of', moment)])).toEqual([[1, 2, 3], [1]]);
});
