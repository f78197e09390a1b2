import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});

afterAll(() => node.stop());

async function listen(database: string, sql = 'LISTEN c') {
  const client = await node.connect(database);
  const heard: string[] = [];
  client.on('notification', ({ channel, payload }) => heard.push(`${channel}:${payload}`));
  await client.query(sql);
  return { client, heard };
}

const queueUsage = async (client: pg.Client) =>
  (await client.query('SELECT pg_notification_queue_usage() AS usage')).rows[0].usage;

test('an idle session hears what was committed in its database, once each and in order', async () => {
  const sender = await node.createDatabase('shop');
  const stranger = await node.createDatabase('other');
  const { heard } = await listen('shop');
  await stranger.query("NOTIFY c, 'of another database'");
  await sender.query("BEGIN; NOTIFY c, 'rolled back'; ROLLBACK");
  await sender.query(`BEGIN; NOTIFY c, 'one'; NOTIFY d; SAVEPOINT s; NOTIFY c, 'two'; NOTIFY c, 'undone'; ROLLBACK TO s;
    SELECT pg_notify('c', 'one'), pg_notify('c', 'two'); COMMIT`);
  await node.http('/v1/sql', { body: { database: 'shop', sql: "NOTIFY c, 'by HTTP'" } });
  await expect.poll(() => heard).toEqual(['c:one', 'c:two', 'c:by HTTP']);
  expect(await queueUsage(sender)).toBe(0);
});

test('a session in a transaction hears when that ends, and LISTEN takes effect at a commit', async () => {
  const sender = await node.createDatabase('waiting');
  const { client, heard } = await listen('waiting');
  await client.query('BEGIN; LISTEN d');
  await sender.query('NOTIFY c');
  await client.query('SELECT 1');
  expect(heard).toEqual([]);
  expect(await queueUsage(sender)).toBeGreaterThan(0);
  await client.query('ROLLBACK');
  expect(heard).toEqual(['c:']);
  expect((await client.query('SELECT pg_listening_channels() AS c')).rows).toEqual([{ c: 'c' }]);
  await client.query('DISCARD ALL');
  await client.query('NOTIFY c; NOTIFY d');
  expect(heard).toEqual(['c:']);
});

test('notificationBytes: a listener that falls too far behind is ended, and the others miss nothing', async () => {
  const sender = await node.createDatabase('bounded', "work_memory = '4MB'");
  const [stuck, reading] = [await listen('bounded'), await listen('bounded')];
  const ended = new Promise((resolve) => stuck.client.on('error', resolve));
  await stuck.client.query('BEGIN');
  const burst = (count: number) => `SELECT pg_notify('c', repeat('x', 5000) || n) FROM generate_series(1, ${count}) n`;
  for (let sent = 20; sent <= 200; sent += 20) {
    await sender.query(burst(20));
    await expect.poll(() => reading.heard.length, { interval: 5 }).toBe(sent);
  }
  expect(await ended).toMatchObject({ code: '54000', severity: 'FATAL' });
  expect(await queueUsage(sender)).toBe(0);
  await expect(sender.query(burst(200))).rejects.toMatchObject({ code: '54000' });
});

test('subscriptions is a limit, and a session that leaves gives its own back', async () => {
  const other = await node.createDatabase('channels');
  const all = Array.from({ length: LIMITS.subscriptions }, (_, i) => `LISTEN c${i}`);
  const { client } = await listen('channels', all.join(';'));
  await expect(other.query('LISTEN c')).rejects.toMatchObject({ code: '54000' });
  await client.end();
  await expect.poll(() => other.query('LISTEN c').then(Boolean, () => false)).toBe(true);
});

test('LISTEN is refused over HTTP, which could not deliver', async () => {
  const response = await node.http('/v1/sql', { body: { database: 'system', sql: 'LISTEN c' } });
  expect(await response.text()).toContain('LISTEN over HTTP');
});
