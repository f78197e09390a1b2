// What befalls real stores, disks and etcd, which the simulation does not model.
import { cp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import { mayMount, onSmallDisk } from '../support/disk.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const IDS = 'SELECT id FROM t ORDER BY id';

describeWith(['etcd'], 'mishaps', () => {
  let cluster: TestCluster;
  let first: TestNode;
  let second: TestNode;
  beforeAll(async () => {
    cluster = await TestCluster.start([{}, mayMount ? { launcher: onSmallDisk } : {}]);
    [first, second] = cluster.nodes;
  });
  afterAll(() => cluster?.stop());

  async function create(name: string) {
    const client = await first.createDatabase(name, `primary_node = '${first.id}'`);
    await client.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
    return { client, copies: new Copies(second, name), folder: await folderOf(name) };
  }

  /** On the first node. */
  async function folderOf(name: string) {
    const [{ database_id }] = await first.query(`SELECT database_id FROM sys.databases WHERE name = '${name}'`);
    return join(first.dataDir, 'databases', `${database_id}`);
  }

  test('a definition that was rolled back does not return with its primary', async () => {
    const { client, copies } = await create('migrated');
    await client.query('BEGIN; CREATE TABLE abandoned (id int); ROLLBACK');
    await copies.readEach([second], 'CREATE TABLE kept (id int)');
    const tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1";
    expect(await copies.readEach([first], tables)).toEqual([[{ tablename: 'kept' }, { tablename: 't' }]]);
  });

  test('a primary whose files are old, gone or damaged is rebuilt from its replica', async () => {
    const names = ['old', 'gone', 'damaged'];
    const [old, gone, damaged] = await Promise.all(names.map(create));
    await cp(join(old.folder, 'store'), `${first.dataDir}/saved/store`, { recursive: true });
    for (const { client } of [old, gone, damaged]) await client.query('INSERT INTO t VALUES (2)');
    // So that it cannot take over, however long the restart takes.
    cluster.cut(second, 'etcd');
    await first.kill();
    for (const { folder } of [old, gone]) await rm(folder, { recursive: true });
    await cp(`${first.dataDir}/saved`, old.folder, { recursive: true });
    await writeFile(join(damaged.folder, 'store', 'CURRENT'), 'nonsense');
    await first.restart();
    await cluster.untilServing(1, first);
    await expect(first.query(IDS, 'gone')).rejects.toMatchObject({ code: 'XX001' });
    cluster.mend(second);
    await cluster.untilServing(2, second);
    await cluster.untilServing(2, first);
    for (const name of names) {
      await expect.poll(() => first.query(IDS, name), PATIENTLY).toEqual([{ id: 1 }, { id: 2 }]);
      await new Copies(second, name).untilInSync(2, first);
      expect(await first.query(IDS, name)).toEqual([{ id: 1 }, { id: 2 }]);
    }
  });

  test.runIf(mayMount)('a replica whose disk is full is struck off, and returns once there is room', async () => {
    const { client, copies } = await create('cramped');
    const filler = `/proc/${second.pid}/root${second.dataDir}/filler`;
    await writeFile(filler, Buffer.alloc(34 * 2 ** 20));
    await client.query('INSERT INTO t VALUES (2)');
    expect(await copies.list()).toMatchObject([{ in_sync: true }, { in_sync: false }]);
    const events = await client.query("SELECT 1 FROM sys.events WHERE message LIKE '%out of sync%disk is full'");
    expect(events.rows).not.toEqual([]);
    await rm(filler);
    await copies.untilInSync(2);
    expect(await copies.readEach([second], IDS)).toEqual([[{ id: 1 }, { id: 2 }]]);
  });

  test.runIf(mayMount)('a primary whose disk is full gives way, and stays away until there is room', async () => {
    const { copies } = await create('squeezed');
    await copies.moveTo(second);
    const filler = `/proc/${second.pid}/root${second.dataDir}/filler`;
    await writeFile(filler, Buffer.alloc(20 * 2 ** 20));
    await expect(first.query('INSERT INTO t VALUES (2)', 'squeezed')).rejects.toMatchObject({ code: '53100' });
    await copies.untilInSync(2, first);
    await first.query('INSERT INTO t VALUES (2)', 'squeezed');
    await rm(filler);
    await copies.untilInSync(2, second);
    expect(await second.query(IDS, 'squeezed')).toEqual([{ id: 1 }, { id: 2 }]);
  });

  test('a commit does not wait for ever on an etcd that renews leases but takes no writes', async () => {
    const { client } = await create('stuck');
    const alarm = (action: string) =>
      fetch(`${cluster.etcd.url}/v3/maintenance/alarm`, {
        method: 'POST',
        body: JSON.stringify({ action, alarm: 'NOSPACE' }),
      });
    await alarm('ACTIVATE');
    cluster.cut(second, 'peers');
    try {
      await expect(client.query('INSERT INTO t VALUES (2)')).rejects.toMatchObject({ code: '08007' });
    } finally {
      cluster.mend(second);
      await alarm('DEACTIVATE');
    }
    await first.query('INSERT INTO t VALUES (3)', 'stuck');
  });
});
