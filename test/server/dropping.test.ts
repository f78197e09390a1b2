// DROP DATABASE while the database is in use.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(() => node.stop());

const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: 60_000 });
const entering = (database: string) =>
  node.query('SELECT 1', database).then(
    () => 'let in',
    ({ message }) => message,
  );
const drops = () => node.query("SELECT 1 FROM sys.queries WHERE sql LIKE 'DROP %'");

test('it keeps newcomers out, and goes ahead when the last session leaves', async () => {
  const user = await node.createDatabase('leaving');
  const dropping = node.query('DROP DATABASE leaving');
  await eventually(() => entering('leaving')).toContain('is being dropped');
  await user.end();
  await dropping;
  expect(await entering('leaving')).toContain('does not exist');
});

test('a timeout ends the wait, and the database stays', async () => {
  const user = await node.createDatabase('timed');
  const admin = await node.connect();
  await admin.query('SET statement_timeout = 100');
  await expect(admin.query('DROP DATABASE timed')).rejects.toMatchObject({ code: '57014' });
  await user.end();
  expect(await entering('timed')).toBe('let in');
});

test('so does a client that hangs up', async () => {
  const user = await node.createDatabase('abandoned');
  const request = new AbortController();
  node.http('/v1/sql', { body: { sql: 'DROP DATABASE abandoned' }, signal: request.signal }).catch(() => {});
  await eventually(drops).toHaveLength(1);
  request.abort();
  await eventually(drops).toHaveLength(0);
  await user.end();
  expect(await entering('abandoned')).toBe('let in');
});
