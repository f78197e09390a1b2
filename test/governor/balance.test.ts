import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { chooseMover, findImbalance } from '../../src/governor/balance.ts';
import { TestNode } from '../support/node.ts';
import { ENDLESS, eventually, failure } from './observe.ts';

describe('the policy', () => {
  test.each([
    [[1, 0.1], { from: 0, to: 1 }],
    [[0.7, 0.2, 0.9], { from: 2, to: 1 }],
    [[0.7, 0], undefined],
    [[1, 0.7], undefined],
    [[1], undefined],
  ])('loads of %j', (loads, imbalance) => expect(findImbalance(loads)).toEqual(imbalance));

  test.each([
    ['evens the loads out best', [0.1, 0.4, 0.5], 0.2, '1'],
    ['leaves a database that is the whole load', [0.99, 0.01], 0, undefined],
    ['would only carry the crowding along', [0.5, 0.5], 0.55, undefined],
  ])('%s', (_, shares, toLoad, mover) => {
    const tenants = shares.map((share, id) => ({ id: String(id), share }));
    expect(chooseMover(tenants, 1, toLoad)).toBe(mover);
  });
});

describe('a node', () => {
  let node: TestNode;
  let admin: pg.Client;

  beforeAll(async () => {
    node = await TestNode.start({ flags: ['--executors', '2'] });
    admin = await node.connect();
  });
  afterAll(() => node.stop());

  const usageOf = (database: string, condition = 'true') =>
    eventually(admin, `SELECT * FROM sys.database_usage WHERE database = '${database}' AND ${condition}`);

  /** Where a database is put depends on which executor was last busy, so it can take a few to get one there. */
  async function createOn(executor: string): Promise<pg.Client> {
    for (let attempt = 0; ; attempt++) {
      const client = await node.createDatabase(`hog${attempt}`);
      if ((await usageOf(`hog${attempt}`)).executor === executor) return client;
    }
  }

  test('moves a busy database off a crowded executor, and its sessions notice nothing', async () => {
    const idle = await node.createDatabase('shop');
    const { executor } = await usageOf('shop');
    const hog = await createOn(executor);

    await idle.query('CREATE TABLE sales (id serial PRIMARY KEY, n int); INSERT INTO sales (n) VALUES (0)');
    await idle.query("SET TimeZone = 'Asia/Tokyo'; PREPARE twice (int) AS SELECT 2 * $1 AS n");
    let heard = 0;
    await idle.on('notification', () => heard++).query('LISTEN sold');
    const identify = { name: 'identify', text: 'SELECT pg_backend_pid() AS pid, $1::int8 + 1 AS n', values: [1] };
    const { rows: identity } = await idle.query(identify);
    const { session } = await (await node.http('/v1/sessions', { body: { database: 'shop' } })).json();
    const overHttp = async (body: object) => (await node.http('/v1/sql', { body })).json();
    await overHttp({ session, sql: "SET label = 'kept'" });

    let isOver = false;
    let sold = 0;
    const repeat = async (sell: () => Promise<unknown>): Promise<void> => {
      for (; !isOver; sold++) await sell();
    };
    const sale = "INSERT INTO sales (n) SELECT count(*) FROM generate_series(1, 20000) RETURNING pg_notify('sold', '')";
    const pool = await Promise.all([1, 2, 3].map(() => node.connect('shop')));
    const selling = Promise.all([
      ...pool.map((client) =>
        repeat(async () => {
          await client.query('BEGIN');
          await client.query({ name: 'sell', text: sale });
          await client.query('COMMIT');
        }),
      ),
      repeat(async () => expect(await overHttp({ database: 'shop', sql: sale })).toHaveProperty('results')),
    ]);
    // It is never between transactions, so it cannot be the one to go.
    const hogging = failure(hog, ENDLESS);
    const before = await usageOf('shop', 'transactions > 10');
    const after = await Promise.race([usageOf('shop', `executor <> ${executor}`), selling]);
    await usageOf('shop', `transactions > ${after?.transactions} + 10`);
    isOver = true;
    await selling;
    await admin.query('SELECT pg_cancel_backend(session_id) FROM sys.sessions WHERE database = $1', [hog.database]);
    expect(await hogging).toMatchObject({ code: '57014' });

    expect(Number(after?.cpu_us)).toBeGreaterThan(Number(before.cpu_us));
    expect((await idle.query(identify)).rows).toEqual(identity);
    expect(heard).toBe(sold);
    expect((await idle.query('EXECUTE twice (21)')).rows).toEqual([{ n: 42 }]);
    const state =
      "SELECT count(*)::int AS sales, lastval()::int AS last, current_setting('TimeZone') AS zone FROM sales";
    expect((await idle.query(state)).rows).toEqual([{ sales: sold + 1, last: 1, zone: 'Asia/Tokyo' }]);
    expect((await overHttp({ session, sql: 'SHOW label' })).results[0].rows).toEqual([['kept']]);
    await eventually(admin, "SELECT * FROM sys.events WHERE database = 'shop' AND reason = 'moved'");
    await eventually(admin, `SELECT * FROM sys.query_stats WHERE sql LIKE 'INSERT%count%' AND executions = ${sold}`);

    await idle.end();
    await usageOf('shop', 'sessions = 4');
    await admin.query('DROP DATABASE shop WITH (FORCE)');
    await expect(pool[0].query('SELECT 1')).rejects.toThrow();
  }, 120_000);
});
