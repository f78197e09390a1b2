// A database's routines, triggers, roles and the like keep working through a restart, a backup and a failover.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { stint } from '../support/command.ts';
import { describeWith } from '../support/programs.ts';
import { copy } from '../writes/copy-client.ts';

const DEFINITIONS = `CREATE ROLE reader;
  CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.001); RETURN 2 * n; END';
  CREATE DOMAIN small AS int CHECK (twice(VALUE) < 200);
  CREATE TABLE t (id small PRIMARY KEY, who name, tags text[], span int4range, EXCLUDE USING gist (span WITH &&));
  CREATE INDEX ON t USING gin (tags); CREATE UNIQUE INDEX ON t (twice(id));
  CREATE TABLE log (event text, id int);
  CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.id = 13 THEN RETURN NULL; END IF; NEW.span := coalesce(NEW.span, int4range(NEW.id, NEW.id + 1)); RETURN NEW; END $$;
  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO log SELECT TG_OP, id FROM added; RETURN NULL; END $$;
  CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill();
  CREATE TRIGGER note AFTER INSERT ON t REFERENCING NEW TABLE added EXECUTE FUNCTION note();
  CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, finalfunc = twice);
  CREATE PROCEDURE add(first int, last int) LANGUAGE plpgsql AS $$ BEGIN
    FOR i IN first..last LOOP
      INSERT INTO t VALUES (i, 'reader', ARRAY['n' || i]);
      IF i % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
    END LOOP; END $$;
  GRANT SELECT (id, tags) ON t TO reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON t USING (who = current_user);
  CREATE MATERIALIZED VIEW sums AS SELECT total(id) FROM t`;

const rows = async (client, text) => (await client.query({ text, rowMode: 'array' })).rows.flat();

async function expectAllToWork(client) {
  expect(await rows(client, 'SELECT id FROM log ORDER BY 1')).toEqual([1, 2, 4, 6]);
  expect(await rows(client, 'TABLE sums')).toEqual([6]);
  expect(
    await rows(client, "SELECT id FROM t WHERE tags @> '{n4}' UNION ALL SELECT id FROM t WHERE twice(id) = 12"),
  ).toEqual([4, 6]);
  await expect(client.query('INSERT INTO t VALUES (100)')).rejects.toMatchObject({ code: '23514' });
  await expect(client.query("INSERT INTO t (id, span) VALUES (9, '[4,5)')")).rejects.toMatchObject({ code: '23P01' });
  await client.query('BEGIN; INSERT INTO t VALUES (7); REFRESH MATERIALIZED VIEW sums');
  expect(await rows(client, 'SELECT *, (SELECT max(id) FROM log) FROM sums')).toEqual([40, 7]);
  await client.query('SET LOCAL ROLE reader');
  expect(await rows(client, 'SELECT id FROM t')).toEqual([4, 6]);
  await expect(client.query('SELECT who FROM t')).rejects.toMatchObject({ code: '42501' });
  await client.query('ROLLBACK');
}

describeWith(['etcd'], 'stored code', () => {
  let cluster: TestCluster;
  const inSync = () => cluster.nodes[0].query("SELECT FROM sys.replication WHERE database = 'shop' AND in_sync");

  beforeAll(async () => {
    cluster = await TestCluster.start(2);
    const client = await cluster.nodes[0].createDatabase('shop');
    await vi.waitFor(async () => expect(await inSync()).toHaveLength(2), PATIENTLY);
    await client.query(DEFINITIONS);
    await copy(client, 'COPY t (id) FROM STDIN', ['1\n13\n2\n']);
    await client.query('REFRESH MATERIALIZED VIEW sums');
    await client.query('CALL add(3, 6)');
    await client.end();
  });
  afterAll(() => cluster.stop());

  test('is judged by strict mode, and ends with its connection', async () => {
    const [door] = cluster.nodes;
    const client = await door.createDatabase('strict');
    await client.query('CREATE TABLE t (id int PRIMARY KEY, n int)');
    await door.query("ALTER DATABASE strict SET strict_mode = 'DISALLOW_CROSS_JOIN'");
    for (const statement of [
      'PERFORM FROM t a, t b',
      "EXECUTE 'DELETE FROM t USING t b'",
      'FOR r IN SELECT FROM t a, t b LOOP END LOOP',
    ])
      await expect(client.query(`DO $$ DECLARE r record; BEGIN ${statement}; END $$`)).rejects.toThrow(
        /DISALLOW_CROSS_JOIN/,
      );
    const running = () => door.query("SELECT FROM sys.queries WHERE database = 'strict'");
    client.on('error', () => {});
    client
      .query('DO $$ BEGIN LOOP BEGIN PERFORM 1; EXCEPTION WHEN OTHERS THEN END; COMMIT; END LOOP; END $$')
      .catch(() => {});
    await expect.poll(running, PATIENTLY).toHaveLength(1);
    client.connection.stream.destroy();
    await expect.poll(running, PATIENTLY).toHaveLength(0);
  });

  test('comes through a backup, a failover and a restart', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const [door] = cluster.nodes;
    const file = join(folder, 'backup');
    expect(await stint(door, ['backup', 'shop', '-q', '-o', file])).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await stint(door, ['restore', file, '-q', '--as', 'copy'])).toMatchObject({ exitCode: 0, stderr: '' });
    const restored = await door.connect('copy');
    await expectAllToWork(restored);
    await restored.end();
    const primary = await cluster.primaryOf('shop');
    expect(await primary.kill('SIGTERM')).toBe(0);
    const [survivor] = cluster.nodes.filter((node) => node !== primary);
    const moved = await survivor.connect('shop');
    await expectAllToWork(moved);
    await moved.end();
    await cluster.restart(survivor);
    await expect.poll(() => survivor.query('SELECT 1', 'shop'), PATIENTLY).toHaveLength(1);
    await expectAllToWork(await survivor.connect('shop'));
    expect(await stint(survivor, ['check', 'shop'])).toMatchObject({ exitCode: 0 });
  });
});
