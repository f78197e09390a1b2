// Catalogs and changes that are larger than etcd likes, and the copy that a node keeps.
import { execFileSync } from 'node:child_process';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { CuttableProxy } from '../../bench/servers/proxy.ts';
import { EtcdClient } from '../../src/cluster/etcd/client.ts';
import { emptyImage, readImage, update } from '../../src/cluster/etcd/image.ts';
import { ImageFile } from '../../src/cluster/etcd/image-file.ts';
import { Mirror } from '../../src/cluster/etcd/mirror.ts';
import { put, transaction } from '../../src/cluster/etcd/transaction.ts';
import { temporaryDirectory } from '../storage/harness.ts';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const names = (prefix: string, count: number) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

describeWith(['etcd'], "etcd's limits", () => {
  let cluster: TestCluster;
  let node: TestNode;
  let etcd: EtcdClient;
  beforeAll(async () => {
    cluster = await TestCluster.start(1);
    [node] = cluster.nodes;
    etcd = new EtcdClient({ urls: [cluster.etcd.url], tls: {} });
  });
  afterAll(async () => {
    etcd?.close();
    await cluster?.stop();
  });

  test('300 databases with 300 grantees each are granted, survive a restart, and reach a watch that is late', async () => {
    const [users, databases] = [names('u', 400), names('d', 300)];
    const admin = await node.connect();
    for (const user of users) await admin.query(`CREATE USER ${user}`);
    for (const database of databases) await admin.query(`CREATE DATABASE ${database}`);
    await admin.query("CREATE USER app PASSWORD 'secret'");
    await admin.query('GRANT ALL ON DATABASE d299, d299 TO app, app');

    const proxy = await CuttableProxy.start(cluster.etcd.port);
    const late = new Mirror(new EtcdClient({ urls: [`http://127.0.0.1:${proxy.port}`], tls: {} }), expect.unreachable);
    onTestFinished(() => {
      late.close();
      proxy.stop();
    });
    const catalog = late.table('catalog', ({ value }) => value);
    await late.open();
    proxy.isCut = () => true;
    const grant = (from: number, to: number) =>
      admin.query(`GRANT ALL ON DATABASE ${databases.slice(from, from + 100)} TO ${users.slice(to, to + 100)}`);
    for (const from of [0, 100, 200]) for (const to of [0, 100, 200]) await grant(from, to);
    await expect(grant(0, 300)).rejects.toMatchObject({ code: '54000', hint: expect.stringContaining('Nothing was') });
    proxy.isCut = () => false;
    proxy.mend();
    await vi.waitFor(() => late.catchUp(), 20_000);
    expect([...catalog.rows.values()].filter((entry) => entry.database?.granteeIds?.length >= 300)).toHaveLength(300);

    await node.restart('SIGTERM');
    const client = await node.connect('d299', { user: 'app', password: 'secret' });
    expect((await client.query('SELECT 1')).rowCount).toBe(1);
  });

  test('a crash between two writes would leave the folder with all of a revision', async () => {
    cluster.cut(node, 'etcd');
    for (const name of names('burst/', 20)) await etcd.call('kv/txn', transaction([], [put(name, '1')]));
    cluster.mend(node);
    const path = join(node.dataDir, 'cluster-state');
    await expect.poll(() => readFile(path, 'utf8'), PATIENTLY).toMatch(/burst\/19.*\n/);
    const texts = (await readFile(path, 'utf8')).split('\n').filter((text) => text.includes('burst/'));
    for (const { items, revision } of texts.map((text) => JSON.parse(text.replace(/^\d+/, '')))) {
      // The lines of a whole image, which a node writes after losing its lease, claim none.
      if (revision) expect(Math.max(...items.map(({ version }) => version))).toBe(revision);
    }
  });

  test('writers compact old revisions away, and keep the recent ones', async () => {
    const mirror = new Mirror(new EtcdClient({ urls: [cluster.etcd.url], tls: {} }), expect.unreachable);
    onTestFinished(() => mirror.close());
    mirror.keptRevisions = 10;
    await mirror.open();
    const start = mirror.revision;
    while (mirror.revision < start + 15) await mirror.transact([], []);
    const readAt = (revision: number) =>
      etcd.call('kv/range', { key: btoa('any'), revision }).then(() => 'kept', String);
    await expect.poll(() => readAt(start), PATIENTLY).toContain('compacted');
    expect(await readAt(mirror.revision - 10)).toBe('kept');
  });

  test('keys are read whole, in pages that fit the gateway and whose ranges are narrow', async () => {
    const small = names('small/é', 12_000);
    await etcd.call(
      'kv/txn',
      transaction(
        [],
        small.map((name) => put(name, '1')),
      ),
    );
    for (const name of names('large/', 6)) await etcd.call('kv/txn', transaction([], [put(name, 'x'.repeat(1e6))]));
    const calls = vi.spyOn(etcd, 'callAny');
    const { items } = await readImage(etcd);
    expect([...small, ...names('large/', 6)].filter((name) => !items.has(name))).toEqual([]);
    const walked = calls.mock.settledResults.reduce((sum, { value }) => sum + Number(value.count ?? 0), 0);
    expect(walked).toBeLessThan(20 * items.size);
  });
});

test("a folder's image survives a torn write, and is not believed if it is damaged", async () => {
  const folder = temporaryDirectory();
  const log = { warn: vi.fn() };
  const [file, path, image] = [new ImageFile(folder, log), join(folder, 'cluster-state'), emptyImage()];
  const item = (name: string, value?: string) => ({ name, value, created: 1, version: 1 });
  for (const changes of [names('a/', 500).map((name) => item(name, '"é"')), [item('a/1')], [item('b/1', '2')]]) {
    update(image, changes, image.revision + 1);
    file.note(changes);
    await file.save(image);
  }
  await appendFile(path, '123 {"items":[');
  expect(await new ImageFile(folder, log).read()).toEqual(image);
  await writeFile(path, (await readFile(path, 'utf8')).replace('a/7', 'a/8'));
  expect(await new ImageFile(folder, log).read()).toEqual(emptyImage());
  expect(log.warn).toHaveBeenCalledOnce();
});

test("a folder's image counts as behind while its write has stalled", async () => {
  const folder = temporaryDirectory();
  const [file, pipe] = [new ImageFile(folder, { warn: vi.fn() }), join(folder, 'cluster-state.new')];
  execFileSync('mkfifo', [pipe]);
  const saving = file.save(emptyImage());
  onTestFinished(async () => void (await Promise.all([readFile(pipe), saving])));
  await expect.poll(() => file.isBehind, PATIENTLY).toBe(true);
});
