import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { STINT } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const RULES = fileURLToPath(new URL('../../deploy/alerts.yml', import.meta.url));
const RULE_TESTS = fileURLToPath(new URL('alerts.test.yml', import.meta.url));

testWith(['promtool'], 'promtool accepts the alert rules, and each fires only when it should', async () => {
  expect(await runProgram('promtool', ['check', 'rules', RULES])).toMatchObject({ exitCode: 0 });
  expect(await runProgram('promtool', ['test', 'rules', RULE_TESTS])).toMatchObject({ exitCode: 0, stderr: '' });
});

testWith(['etcd'], 'a node gives every metric that the alert rules name', async () => {
  const archive = await mkdtemp(join(tmpdir(), 'stint-archive-'));
  const cluster = await TestCluster.start([{ flags: ['--archive', archive] }]);
  const [node] = cluster.nodes;
  try {
    const client = await node.createDatabase('shop', "disk_quota = '80kB'");
    await expect(client.query('CREATE TABLE t AS SELECT generate_series(1, 99999)')).rejects.toThrow('disk_quota');
    const metrics = await (await node.http('/metrics')).text();
    const names = (await readFile(RULES, 'utf8')).match(/\b(stint|process)_\w+/g) ?? [];
    expect(names.length).toBeGreaterThan(5);
    for (const name of names) expect(metrics).toMatch(new RegExp(`^${name}[{ ]`, 'm'));
    expect(metrics.match(/^stint_database_quota_pages.*/gm)).toEqual([
      'stint_database_quota_pages{database="shop",kind="disk"} 10',
    ]);
  } finally {
    await cluster.stop();
    await rm(archive, { recursive: true });
  }
});

test('the demo caps the noisy tenant and kills its query', async () => {
  const { exitCode, stdout } = await runProgram(process.execPath, [STINT, 'demo', '--seconds', '1']);
  expect(stdout).toMatch(/cpu_rate = 100000;\n +noisy .* CPU[\s\S]*KILL QUERY .*\n +"noisy" gets error 57014/);
  expect(exitCode).toBe(0);
});
