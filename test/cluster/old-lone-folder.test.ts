// A copy of a lone node's folder, from before it joined, is put back.
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';

testWith(
  ['etcd'],
  'a folder from before the join brings back no dropped user or database, and no old rows',
  async () => {
    const [cluster, node] = await Promise.all([TestCluster.start(0), TestNode.start()]);
    const old = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(async () => {
      await Promise.all([node.stop(), cluster.stop(), rm(old, { recursive: true })]);
    });
    await node.query("CREATE USER boss SUPERUSER PASSWORD 'secret'");
    for (const name of ['gone', 'shop']) await node.query(`CREATE DATABASE ${name}`);
    await node.query('CREATE TABLE t AS SELECT 1 AS id', 'shop');
    await node.kill('SIGTERM');
    await cp(node.dataDir, old, { recursive: true });
    await cluster.add({}, node);
    for (const sql of ['DROP USER boss', 'DROP DATABASE gone']) await node.query(sql);
    await node.query('INSERT INTO t VALUES (2)', 'shop');
    await node.kill('SIGTERM');
    await rm(node.dataDir, { recursive: true });
    await cp(old, node.dataDir, { recursive: true });

    await expect(cluster.restart(node)).rejects.toThrow('the cluster has dropped or never had database "gone"');
    await node.restart('SIGKILL', {});
    await node.query('DROP DATABASE gone');
    await cluster.restart(node);
    expect(await node.query('SELECT name FROM sys.users')).toEqual([{ name: 'admin' }]);
    await expect(node.query('SELECT id FROM t', 'shop')).rejects.toThrow('are not the latest');
  },
);
