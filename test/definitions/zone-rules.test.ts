// Keys that were computed under one release of the time zone rules, on a node that has another.
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';

const preload = fileURLToPath(new URL('../support/other-zone-rules.cjs', import.meta.url));
const OTHER_RULES = { env: { NODE_OPTIONS: `--require "${preload}"` } };
const LOCAL = "(at AT TIME ZONE 'Asia/Tokyo')";

test('indexes, partitions and checks follow the rules, and no row is lost', async () => {
  const node = await TestNode.start(OTHER_RULES);
  onTestFinished(() => node.stop());
  const client = await node.createDatabase('shop');
  await client.query(`
    CREATE TABLE sales (id int, at timestamptz, note text) PARTITION BY RANGE (${LOCAL});
    CREATE TABLE earlier PARTITION OF sales FOR VALUES FROM (MINVALUE) TO ('2024-01-02');
    CREATE TABLE later PARTITION OF sales FOR VALUES FROM ('2024-01-02') TO (MAXVALUE);
    CREATE INDEX ON sales (id);
    CREATE INDEX ON sales (${LOCAL});
    INSERT INTO sales SELECT n, timestamptz '2024-01-01' + n * interval '1 min', repeat('x', 200)
      FROM generate_series(0, 1439) n;
    CREATE TABLE bounded (at timestamptz) PARTITION BY LIST ((${LOCAL}::date));
    CREATE TABLE one_day PARTITION OF bounded FOR VALUES IN ('2024-01-01');
    INSERT INTO bounded VALUES ('2024-01-01 20:00');
    CREATE TABLE visits (at timestamptz CONSTRAINT by_day CHECK (extract(hour FROM ${LOCAL}) <> 5));
    CREATE UNIQUE INDEX daily ON visits (date_trunc('day', at, 'Asia/Tokyo'));
    CREATE INDEX fragile ON visits ((1 / (extract(hour FROM ${LOCAL}) - 5)));
    INSERT INTO visits VALUES ('2024-01-01 20:00'), ('2024-01-02 01:00')`);
  const counts = () =>
    node.query(
      `SELECT (SELECT count(*)::int FROM sales) AS sales, (SELECT count(*)::int FROM later) AS later,
        (SELECT id FROM sales WHERE ${LOCAL} = '2024-01-01 23:00') AS found`,
      'shop',
    );
  expect(await counts()).toEqual([{ sales: 1440, later: 0, found: 1380 }]);

  await node.restart('SIGKILL', {});
  expect(await counts()).toEqual([{ sales: 1440, later: 540, found: 840 }]);
  expect(await node.query('CHECK DATABASE', 'shop')).toMatchObject([{ object: 'public.one_day' }]);
  expect(
    await node.query(
      `SELECT indexrelid::regclass::text AS name, indisunique, convalidated, (SELECT count(*)::int FROM bounded) AS kept
        FROM pg_index, pg_constraint WHERE indrelid = 'visits'::regclass AND conname = 'by_day'`,
      'shop',
    ),
  ).toEqual([{ name: 'daily', indisunique: false, convalidated: false, kept: 1 }]);
  expect(node.output.match(/changed a definition/g)).toHaveLength(4);

  await node.restart('SIGKILL', OTHER_RULES);
  expect(await counts()).toEqual([{ sales: 1440, later: 0, found: 1380 }]);
  expect(await node.query('CHECK DATABASE', 'shop')).toEqual([]);
});
