// Files that are old, missing or damaged, and a placement that is older than the files.
import { cp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { Copies } from '../support/copies.ts';
import type { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';

const IDS = 'SELECT array_agg(id ORDER BY id) AS ids FROM t';

describeWith(['etcd'], 'old files', () => {
  let cluster: TestCluster;
  let [first, second]: TestNode[] = [];
  const ids = new Map<string, string>();
  beforeAll(async () => {
    cluster = await TestCluster.start(2);
    [first, second] = cluster.nodes;
  });
  afterAll(() => cluster?.stop());

  async function create(name: string, options = '') {
    await first.query(`CREATE DATABASE ${name} primary_node = '${first.id}' ${options}`);
    await first.query('CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (1)', name);
    const [{ database_id }] = await first.query(`SELECT database_id FROM sys.databases WHERE name = '${name}'`);
    ids.set(name, `${database_id}`);
  }

  const idsOf = async (node: TestNode, name: string) => (await node.query(IDS, name))[0].ids;
  const folderOf = (name: string) => join(first.dataDir, 'databases', ids.get(name), 'store');
  const save = (name: string, as: string) => cp(folderOf(name), join(first.dataDir, as, name), { recursive: true });

  async function putBack(name: string, from: string) {
    await rm(folderOf(name), { recursive: true });
    await cp(join(first.dataDir, from, name), folderOf(name), { recursive: true });
  }

  async function callEtcd(path: string, name: string, placement?: object) {
    const value = placement && btoa(JSON.stringify(placement));
    const body = JSON.stringify({ key: btoa(`/stint/placements/${ids.get(name)}`), value });
    return (await fetch(`${cluster.etcd.url}/v3/kv/${path}`, { method: 'POST', body })).json();
  }

  const placementOf = async (name: string) => JSON.parse(atob((await callEtcd('range', name)).kvs[0].value));
  const refusal = (words: string) => ({ code: '57P03', message: expect.stringContaining(words) });

  test('are not served while no replica answers, and nothing newer is overwritten', async () => {
    const options = { loose: "replication = 'async'", solo: 'replicas = 0', wiped: 'replicas = 0' };
    const names = [...Object.keys(options), 'strict', 'released'];
    for (const name of names) await create(name, options[name]);
    for (const name of names) await save(name, 'old');
    const earlier = await placementOf('strict');
    for (const name of names) await first.query('INSERT INTO t VALUES (2)', name);
    for (const name of Object.keys(options)) {
      await expect.poll(async () => (await placementOf(name)).lineage.floor.position, PATIENTLY).toBe(2);
    }
    await Promise.all([first.kill(), second.kill()]);
    // As if the nodes had died before etcd heard of the last commit, and as the release wrote placements.
    await callEtcd('put', 'strict', earlier);
    await callEtcd('put', 'released', { ...earlier, lineage: undefined, width: undefined });
    await save('solo', 'new');
    for (const name of names) await putBack(name, 'old');
    for (const folder of ['databases', 'opened'])
      await rm(join(first.dataDir, folder, ids.get('wiped')), { recursive: true });
    await first.restart();
    await cluster.untilServing(1, first);
    for (const name of Object.keys(options)) {
      await expect(first.query(IDS, name), name).rejects.toMatchObject(refusal('are not the latest'));
    }
    for (const name of ['strict', 'released']) {
      await expect(first.query(IDS, name), name).rejects.toMatchObject({
        ...refusal(`waiting to compare them with node ${second.id}`),
        hint: expect.stringContaining('PROMOTE NODE'),
      });
    }
    const promotion = `PROMOTE NODE '${first.id}' FOR DATABASE wiped ALLOW DATA LOSS`;
    await expect(first.query(promotion)).rejects.toMatchObject({ message: expect.stringContaining('has no copy') });

    await first.kill('SIGTERM');
    await putBack('solo', 'new');
    await Promise.all([first.restart(), second.restart()]);
    for (const name of ['strict', 'loose', 'solo', 'released']) {
      await expect.poll(() => idsOf(first, name), PATIENTLY).toEqual([1, 2]);
    }
  });

  test('a placement that has gone back serves nothing until an administrator has chosen', async () => {
    await create('rewound');
    const copies = new Copies(first, 'rewound');
    const earlier = await placementOf('rewound');
    await copies.moveTo(second);
    await first.kill('SIGTERM');
    await second.query('INSERT INTO t VALUES (2)', 'rewound');
    await second.kill('SIGTERM');
    await callEtcd('put', 'rewound', { ...earlier, inSync: [first.id] });
    await second.restart();
    await first.restart();
    await expect(first.query(IDS, 'rewound')).rejects.toMatchObject(
      refusal(`${second.id} has commits that etcd has no`),
    );
    await first.query(`PROMOTE NODE '${second.id}' FOR DATABASE rewound ALLOW DATA LOSS`);
    await copies.untilInSync(2, second);
    expect(await copies.readEach([first], IDS)).toEqual([[{ ids: [1, 2] }]]);
  });

  test('a primary that meets a damaged page gives way, and is rebuilt', async () => {
    await create('rotten', "replication = 'async'");
    const digest = "SELECT md5(string_agg(body, '' ORDER BY id)) FROM t";
    await first.query("INSERT INTO t SELECT n, repeat('sound' || n, 500) FROM generate_series(2, 1500) n", 'rotten');
    const sound = await first.query(digest, 'rotten');
    await first.kill('SIGTERM');
    const store = folderOf('rotten');
    for (const file of (await readdir(store)).filter((name) => name.endsWith('.ldb'))) {
      const text = await readFile(join(store, file), 'latin1');
      await writeFile(join(store, file), text.replaceAll('sound100sound', 'mould100mould'), 'latin1');
    }
    await first.restart();
    const copies = new Copies(second, 'rotten');
    await copies.untilInSync(2, first);
    await expect(first.query(digest, 'rotten')).rejects.toMatchObject({ code: 'XX001' });
    const rebuilds = "SELECT 1 FROM sys.events WHERE database = 'rotten' AND message LIKE 'rebuilding%'";
    await expect.poll(() => second.query(rebuilds), PATIENTLY).not.toEqual([]);
    await copies.untilInSync(2, first);
    expect(await first.query(digest, 'rotten')).toEqual(sound);
  });
});
