import { expect, onTestFinished, test } from 'vitest';
import { startS3 } from '../../bench/servers/s3.ts';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';
import { untilArchived } from './support.ts';

const NAMES = ['shop', 'blog', 'wiki'];

testWith(['weed'], "a node's folder is deleted under load, and a new node gets everything back from S3", async () => {
  const s3 = await startS3();
  onTestFinished(s3.stop);
  const [lost, fresh] = await Promise.all([TestNode.start(s3), TestNode.start()]);
  onTestFinished(async () => void (await Promise.all([lost.stop(), fresh.stop()])));
  await lost.query("CREATE USER app PASSWORD 'secret'");
  await lost.query('ALTER SYSTEM SET max_connections = 77');
  await lost.query('CREATE DATABASE unused');
  const clients = await Promise.all(
    NAMES.map((name) =>
      lost.createDatabase(name, "OWNER app cpu_rate = 900000 locale_provider = icu icu_locale = 'sv'"),
    ),
  );
  const [{ token }] = await lost.query('CREATE TOKEN web FOR app ON DATABASE shop');
  const acknowledgedAtMs: number[][] = NAMES.map(() => []);
  const load = clients.map(async (client, index) => {
    await client.query('CREATE TABLE t (n integer PRIMARY KEY, id serial, pad text); CREATE INDEX ON t (pad)');
    for (let n = 1; ; n++) {
      await client.query('INSERT INTO t (n, pad) SELECT $1::int, md5($1::text) FROM pg_sleep(0.01)', [n]);
      acknowledgedAtMs[index].push(Date.now());
    }
  });
  const ended = Promise.allSettled(load);
  await expect.poll(() => acknowledgedAtMs.every(({ length }) => length > 20), { timeout: 60_000 }).toBe(true);
  const promised = acknowledgedAtMs.map(({ length }) => length);
  await untilArchived(lost);
  await lost.stop();
  const lostAtMs = Date.now();
  await ended;

  const outcome = await stint(fresh, ['restore', ...s3.flags], s3);
  expect(outcome.stderr).toContain('Restored 4 databases and 1 user.');
  expect(outcome.stderr).not.toMatch(/warning/i);
  for (const [index, name] of NAMES.entries()) {
    const app = await fresh.connect(name, { user: 'app', password: 'secret' });
    const [row] = (await app.query("SELECT count(*)::int, max(n), nextval('t_id_seq') > max(id) AS new FROM t")).rows;
    expect(row).toEqual({ count: row.max, max: row.max, new: true });
    expect(row.max).toBeGreaterThanOrEqual(promised[index]);
    expect(lostAtMs - (acknowledgedAtMs[index][row.max] ?? lostAtMs)).toBeLessThan(10_000);
    expect((await app.query("SELECT 'z' < 'ä' AS swedish, 'a' < 'B' AS icu")).rows).toEqual([
      { swedish: true, icu: true },
    ]);
  }
  const options = await fresh.query(
    "SELECT cpu_rate::int, max_connections::int FROM sys.databases WHERE name = 'shop'",
  );
  expect(options).toEqual([{ cpu_rate: 900_000, max_connections: 77 }]);
  const headers = { authorization: `Bearer ${token}` };
  expect((await fresh.http('/v1/sql', { body: { sql: 'SELECT n FROM t LIMIT 1' }, headers })).status).toBe(200);

  const refused = await stint(fresh, ['restore', ...s3.flags], { env: { ...s3.env, AWS_SECRET_ACCESS_KEY: 'wrong' } });
  expect(refused.stderr).toContain('the bucket "archive" cannot be used: SignatureDoesNotMatch');
});

test.each([
  [{ STINT_ARCHIVE_KEY: '' }, 'needs STINT_ARCHIVE_KEY'],
  [{ STINT_ARCHIVE_KEY: 'short' }, 'at least 16 characters'],
  [{ AWS_SECRET_ACCESS_KEY: '' }, 'needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY'],
])('with %o an archive in S3 is refused', async (lack, message) => {
  const { openArchive } = await import('../../src/archive/location.ts');
  const env = { STINT_ARCHIVE_KEY: 'k'.repeat(32), AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret', ...lack };
  await expect(openArchive('s3://bucket', 'http://127.0.0.1:1', env)).rejects.toThrow(message);
});
