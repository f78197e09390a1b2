import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TestNode } from '../support/node.ts';

type Case = string | [sql: string, ...parameters: unknown[]];

const VERDICTS: Record<string, { refused: Case[]; allowed: Case[] }> = {
  MANDATORY_PARTITION_CONSTRAINT: {
    refused: [
      'SELECT * FROM parted',
      'SELECT * FROM parted LIMIT 1',
      'SELECT * FROM parted WHERE p IS NOT NULL',
      'SELECT * FROM parted WHERE p <> 1',
      'SELECT * FROM parted WHERE p = 1 OR true',
      'SELECT * FROM parted WHERE p = 1 OR x = 2',
      'SELECT * FROM parted WHERE p = x',
      'SELECT * FROM parted WHERE p = (random() * 3)::int',
      'SELECT * FROM parted WHERE abs(p) = 1',
      'SELECT x FROM parted WHERE p = 1 UNION SELECT x FROM parted',
      'SELECT * FROM parted a JOIN parted b ON a.x = b.x WHERE a.p = 1',
      'SELECT * FROM parted a LEFT JOIN plain ON plain.id = a.x AND a.p = 1',
      'SELECT (SELECT max(x) FROM parted)',
      'UPDATE parted SET x = 1 WHERE x = 2',
      'DELETE FROM parted WHERE x = 2',
      'INSERT INTO plain SELECT p, x FROM parted',
      'SELECT * FROM hashed WHERE p > 1',
      'EXPLAIN ANALYZE SELECT * FROM parted',
    ],
    allowed: [
      'SELECT * FROM parted WHERE p = 1',
      ['SELECT * FROM parted WHERE p = $1', 1],
      'SELECT * FROM parted WHERE p IN (1, 2)',
      'SELECT * FROM daily WHERE p > current_date - 7',
      'SELECT * FROM parted WHERE p = 1 OR (p > 15 AND x = 1)',
      'SELECT * FROM whole WHERE p = 1',
      'WITH w AS (SELECT * FROM parted) SELECT * FROM w WHERE p = 1',
      'SELECT * FROM parted a JOIN parted b ON a.p = b.p WHERE a.p = 1',
      'SELECT * FROM parted a LEFT JOIN parted b ON a.p = b.p WHERE a.p < 5',
      'SELECT * FROM parted WHERE p = (SELECT min(id) FROM plain)',
      'SELECT * FROM parted WHERE false',
      'SELECT * FROM parted_low',
      'SELECT * FROM hashed WHERE p = 1',
      'INSERT INTO parted VALUES (1, 1)',
      'EXPLAIN SELECT * FROM parted',
    ],
  },
  DISALLOW_CROSS_JOIN: {
    refused: [
      'SELECT * FROM plain a CROSS JOIN plain b',
      'SELECT * FROM plain a, plain b WHERE a.x = 1',
      'SELECT * FROM plain a JOIN plain b ON true',
      'SELECT * FROM plain a LEFT JOIN plain b ON 1 = 1',
      'SELECT * FROM plain a LEFT JOIN plain b ON a.x = 1',
      'SELECT * FROM plain, generate_series(1, 10)',
      'SELECT * FROM plain a, plain b, plain c WHERE a.x = b.x',
      ['SELECT * FROM plain a, (SELECT * FROM plain LIMIT $1) b', 2],
    ],
    allowed: [
      'SELECT * FROM plain a, plain b WHERE a.x = b.x',
      'SELECT * FROM plain a CROSS JOIN plain b WHERE a.x < b.x',
      'SELECT * FROM plain a, plain b, plain c WHERE a.x = c.x AND b.x = c.id',
      'SELECT * FROM plain, (SELECT max(x) FROM plain) m',
      'SELECT * FROM plain a, plain b WHERE b.id = 1',
      ['SELECT * FROM plain a, (SELECT * FROM plain LIMIT $1) b', 1],
      'SELECT * FROM plain t CROSS JOIN unnest(t.list)',
      'SELECT * FROM sys.databases, sys.nodes',
    ],
  },
  LIMITED_SORT: {
    refused: [
      'SELECT * FROM plain ORDER BY x',
      'SELECT * FROM plain ORDER BY x LIMIT ALL',
      'SELECT * FROM plain ORDER BY x LIMIT 600 OFFSET 401',
      ['SELECT * FROM plain ORDER BY x LIMIT $1', 1001],
      ['SELECT * FROM plain ORDER BY x LIMIT $1', null],
      'SELECT count(*) FROM (SELECT * FROM plain ORDER BY x) s LIMIT 1',
      'SELECT rank() OVER (ORDER BY x) FROM plain',
    ],
    allowed: [
      'SELECT * FROM plain ORDER BY x LIMIT 600 OFFSET 400',
      ['SELECT * FROM plain ORDER BY x LIMIT $1', 5],
      'SELECT * FROM plain ORDER BY x LIMIT 5 FOR UPDATE',
      'SELECT * FROM plain ORDER BY id DESC',
      'SELECT * FROM plain ORDER BY indexed',
      'SELECT * FROM plain WHERE id IN (1, 2, 3) ORDER BY x',
      'SELECT * FROM (SELECT * FROM plain LIMIT 10) s ORDER BY x',
      'SELECT * FROM generate_series(1, 10) i ORDER BY i DESC',
      'SELECT * FROM sys.databases ORDER BY name',
      'SELECT n FROM pg_constraint, unnest(conkey) n ORDER BY n',
    ],
  },
  MANDATORY_WRITE_FILTER: {
    refused: [
      'UPDATE plain SET x = 1',
      'DELETE FROM plain',
      'DELETE FROM parted',
      'DELETE FROM plain WHERE 1 = 1',
      'UPDATE plain SET x = 1 WHERE id = 1 OR true',
      ['DELETE FROM plain WHERE $1 OR id = 1', true],
      'WITH gone AS (DELETE FROM plain) SELECT 1',
      'MERGE INTO plain USING (SELECT 1) s ON true WHEN MATCHED THEN DELETE',
      'MERGE INTO plain USING (SELECT 1) s ON false WHEN NOT MATCHED BY SOURCE THEN UPDATE SET x = 1',
      [
        'MERGE INTO plain USING (SELECT 1) s ON true WHEN MATCHED AND $1 THEN DO NOTHING WHEN MATCHED THEN DELETE',
        false,
      ],
    ],
    allowed: [
      'UPDATE plain SET x = 1 WHERE x = 2',
      ['DELETE FROM plain WHERE $1 OR id = 1', false],
      'DELETE FROM plain WHERE false',
      'DELETE FROM parted WHERE p = 1',
      'DELETE FROM plain USING parted WHERE plain.x = parted.x',
      'TRUNCATE plain',
      'MERGE INTO plain USING (SELECT 1 n) s ON id = n WHEN MATCHED THEN DELETE',
      'MERGE INTO plain USING (SELECT 1) s ON true WHEN MATCHED AND x = 2 THEN DELETE',
      'MERGE INTO plain USING (SELECT 1) s ON true WHEN MATCHED THEN DO NOTHING',
    ],
  },
};

const SCHEMA = `
  CREATE TABLE plain (id int PRIMARY KEY, x int, indexed int UNIQUE, list int[]);
  CREATE TABLE parted (p int, x int) PARTITION BY RANGE (p);
  CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
  CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (10) TO (20);
  CREATE TABLE daily (p date) PARTITION BY RANGE (p);
  CREATE TABLE daily_old PARTITION OF daily FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
  CREATE TABLE daily_new PARTITION OF daily DEFAULT;
  CREATE TABLE hashed (p int) PARTITION BY HASH (p);
  CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  CREATE VIEW whole AS SELECT * FROM parted`;

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('shop', 'strict_sort_limit = 1000');
  await client.query(SCHEMA);
});

afterAll(() => node.stop());

function run(item: Case): Promise<pg.QueryResult> {
  const [sql, ...parameters] = [item].flat();
  return client.query(sql as string, parameters);
}

describe.each(Object.entries(VERDICTS))('%s', (restriction, { refused, allowed }) => {
  beforeAll(() => node.query(`ALTER DATABASE shop SET strict_mode = '${restriction.toLowerCase()}'`));

  test.for(refused.map((item) => [item]))('refuses %j', async ([item]) => {
    await expect(run(item)).rejects.toMatchObject({
      code: '54000',
      message: expect.stringMatching(/^Strict mode error/),
      detail: `reason=${restriction}`,
      hint: expect.any(String),
    });
  });

  test.for(allowed.map((item) => [item]))('allows %j', async ([item]) => {
    await expect(run(item)).resolves.toHaveProperty('command');
  });
});

test('a plan that is already cached is judged by the restrictions in force now', async () => {
  const statement = { name: 'everything', text: 'SELECT * FROM parted' };
  await node.query('ALTER DATABASE shop RESET strict_mode');
  await client.query(statement);
  await node.query("ALTER SYSTEM SET strict_mode = 'LIMITED_SORT;MANDATORY_PARTITION_CONSTRAINT'");
  await expect(client.query(statement)).rejects.toThrow('partition key of table "parted"');
  const { rows } = await client.query('EXPLAIN SELECT * FROM parted');
  expect(JSON.stringify(rows)).toContain('MANDATORY_PARTITION_CONSTRAINT');

  await node.query('ALTER DATABASE shop SET dry_run = true');
  await client.query(statement);
  const events = await node.query(
    "SELECT message FROM sys.events WHERE reason = 'MANDATORY_PARTITION_CONSTRAINT' ORDER BY occurred_at DESC LIMIT 1",
  );
  expect(events[0].message).toMatch(/dry.run/i);
});

test('an unknown restriction is refused with the valid ones', async () => {
  await expect(node.query("ALTER DATABASE shop SET strict_mode = 'NO_JOINS'")).rejects.toThrow(
    /NO_JOINS.*DISALLOW_CROSS_JOIN/,
  );
});
