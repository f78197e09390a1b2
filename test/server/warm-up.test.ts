import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';

test("the executors' warm-up runs without an error, and leaves no file, bill or statistic", async () => {
  const node = await TestNode.start({ flags: ['--executors', '2'], env: { STINT_WARM_UP: undefined } });
  onTestFinished(() => node.stop());
  expect(node.output).not.toMatch(/"level":"(warn|error)"/);
  expect(readdirSync(node.dataDir).filter((name) => name.startsWith('warm-up'))).toEqual([]);
  expect(await node.query('SELECT sql FROM sys.query_stats')).toEqual([]);
  expect(await node.query('SELECT database FROM sys.database_usage')).toEqual([{ database: 'system' }]);
});
