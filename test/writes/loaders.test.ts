// Real programs that create, load and write tables.
import { afterAll, beforeAll, expect } from 'vitest';
import { TestNode } from '../support/node.ts';
import { CHINOOK, runProgram, testWith } from '../support/programs.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});

afterAll(() => node.stop());

async function run(program: string, database: string, args: readonly string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await runProgram(program, args, { env: node.libpqEnv(database) });
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

testWith(['pgbench'], "pgbench's balances agree after 8 clients have run in each query mode", async () => {
  await node.query('CREATE DATABASE bank');
  await run('pgbench', 'bank', ['--initialize', '--partitions=4', '--foreign-keys']);
  for (const mode of ['simple', 'extended', 'prepared']) {
    const report = await run('pgbench', 'bank', [
      '--no-vacuum',
      '--client=8',
      '--transactions=10',
      `--protocol=${mode}`,
    ]);
    expect(report).toContain('actually processed: 80/80');
  }
  const [{ history, entries, ...balances }] = await node.query(
    `SELECT sum(delta) AS history, count(*) AS entries,
       (SELECT sum(abalance) FROM pgbench_accounts) AS accounts,
       (SELECT sum(tbalance) FROM pgbench_tellers) AS tellers,
       (SELECT sum(bbalance) FROM pgbench_branches) AS branches
     FROM pgbench_history`,
    'bank',
  );
  expect(entries).toBe('240');
  expect(balances).toEqual({ accounts: history, tellers: history, branches: history });
  expect(await node.query('SELECT count(*) FROM pgbench_accounts_4', 'bank')).toEqual([{ count: '25000' }]);
});

testWith(['psql', CHINOOK], 'psql loads the Chinook sample unchanged', async () => {
  await run('psql', 'system', ['--no-psqlrc', '--set=ON_ERROR_STOP=1', `--file=${CHINOOK}`]);
  const totals = `SELECT count(*), sum(l.unit_price * quantity), count(DISTINCT album_id) AS albums, max(invoice_date)::text
    FROM invoice_line l JOIN track USING (track_id) JOIN invoice USING (invoice_id)`;
  expect(await node.query(totals, 'chinook')).toEqual([
    { count: '2240', sum: '2328.60', albums: '304', max: '2025-12-22 00:00:00' },
  ]);
  await expect(node.query('DELETE FROM artist', 'chinook')).rejects.toMatchObject({ code: '23503' });
});
