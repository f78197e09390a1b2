// What a tenant's own code costs beside PostgreSQL, and whether the governor holds it as it holds a query.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { cpuUs } from '../figures/usage.ts';
import { withProbe } from '../load/probe.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';
import { type Targets, withPair } from '../servers/target.ts';

interface RoutineSettings extends Targets {
  readonly seconds: number;
  readonly only?: string;
}

const ACCOUNTS = 10_000;
const DEFINITIONS = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint NOT NULL, owner text);
  INSERT INTO accounts SELECT n, 0, 'owner ' || n FROM generate_series(1, ${ACCOUNTS}) n;
  CREATE TABLE audit (id bigserial PRIMARY KEY, account integer, action text, before bigint, after bigint, at timestamptz);
  CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    IF NEW.balance IS DISTINCT FROM OLD.balance THEN
      INSERT INTO audit (account, action, before, after, at) VALUES (NEW.id, TG_OP, OLD.balance, NEW.balance, now());
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER audited AFTER UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION record_change();
  CREATE FUNCTION checksum(count integer) RETURNS bigint LANGUAGE plpgsql AS $$
  DECLARE total bigint := 0;
  BEGIN
    FOR i IN 1..count LOOP
      IF i % 3 = 0 THEN total := total + i; ELSE total := (total * 3 + 1) % 1000003; END IF;
    END LOOP;
    RETURN total;
  END $$;
  CREATE FUNCTION fibonacci(n integer) RETURNS integer LANGUAGE plpgsql AS $$
  BEGIN
    IF n < 2 THEN RETURN n; END IF;
    RETURN fibonacci(n - 1) + fibonacci(n - 2);
  END $$`;

const block = (declarations: string, body: string): string => `DO $$ DECLARE ${declarations} BEGIN ${body} END $$`;

/** Each is sent until the time is up. One with a parameter is prepared, and gets the id of an account. */
const WORK: Record<string, string> = {
  loop: 'SELECT checksum(1000000)',
  'audited update of one row': 'UPDATE accounts SET balance = balance + 1 WHERE id = $1',
  'audited update of all rows': 'UPDATE accounts SET balance = balance + 1',
  'reads in a loop': block(
    'b bigint;',
    `FOR i IN 1..30000 LOOP SELECT balance INTO b FROM accounts WHERE id = i % ${ACCOUNTS}; END LOOP;`,
  ),
  'loop over rows': block(
    'r record; n bigint := 0;',
    'FOR i IN 1..20 LOOP FOR r IN SELECT * FROM accounts LOOP n := n + r.id; END LOOP; END LOOP;',
  ),
  'caught errors': block(
    'n integer;',
    'FOR i IN 1..20000 LOOP BEGIN n := 1 / (i % 2); EXCEPTION WHEN division_by_zero THEN NULL; END; END LOOP;',
  ),
  'array filling': block(
    "a integer[] := '{}'; b integer[] := '{}';",
    'FOR i IN 1..20000 LOOP a[i] := i; b := array_append(b, a[i]); END LOOP;',
  ),
  recursion: 'SELECT fibonacci(22)',
};

const ENDLESS_TRIGGER = `
  CREATE TABLE t AS SELECT n FROM generate_series(1, 2000) n;
  CREATE FUNCTION spin() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    LOOP
      BEGIN
        FOR i IN REVERSE 20..0 LOOP NEW.n := 1000 / i; END LOOP;
      EXCEPTION WHEN query_canceled OR OTHERS THEN NULL;
      END;
    END LOOP;
  END $$;
  CREATE TRIGGER spinning BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION spin()`;
const ENDLESS = {
  'cross join': 'SELECT count(*) FROM t a, t b, t c, t d WHERE a.n + b.n + c.n + d.n > 0',
  'endless trigger': 'INSERT INTO t VALUES (0)',
};
const RATE = 100_000;
const KILLS = 9;
const WARM_UP_MS = 1500;
const CANCELLED = '57014';

export async function run(settings: RoutineSettings): Promise<Report> {
  const wanted = (name: string): boolean => (settings.only ?? '').split(',').some((start) => name.startsWith(start));
  const names = Object.keys(WORK).filter(wanted);
  const rows: Figures[] = [];
  if (names.length > 0) {
    await withPair(settings, 1, async (...databases) => {
      const clients = await Promise.all(databases.map((database) => database.connect()));
      for (const client of clients) await client.query(DEFINITIONS);
      for (const name of names) {
        progress(name);
        const stint_cpu_us = await cpuOfEach(databases[0].server, clients[0], WORK[name], settings.seconds);
        const postgres_cpu_us = await cpuOfEach(databases[1].server, clients[1], WORK[name], settings.seconds);
        rows.push({ work: name, stint_cpu_us, postgres_cpu_us, ratio: ratio(stint_cpu_us, postgres_cpu_us) });
      }
    });
  }
  if (!wanted('endless')) return { rows };
  const summary = await withServer(startStint([], ['--executors', '1']), (node) => govern(node, settings));
  if (rows.length > 0) return { rows, summary };
  return { rows: Object.entries(summary).map(([figure, value]) => ({ figure, value })) };
}

/** All the server's processes and threads count, after a warm-up as long as the measurement. */
async function cpuOfEach({ pid }: Server, client: pg.Client, text: string, seconds: number): Promise<number | null> {
  let id = 0;
  const repeat = async (): Promise<number> => {
    let count = 0;
    for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; count++)
      await client.query(text.includes('$1') ? { name: 'work', text, values: [1 + ((id++ * 7919) % ACCOUNTS)] } : text);
    return count;
  };
  await repeat();
  const before = cpuUs(pid);
  const count = await repeat();
  return before === null ? null : ((cpuUs(pid) as number) - before) / count;
}

async function govern(server: Server, { seconds }: RoutineSettings): Promise<Figures> {
  const figures: Figures = {};
  for (const [name, sql] of Object.entries(ENDLESS)) {
    progress(name);
    const key = name.replace(' ', '_');
    await withDatabase(server, async (busy) => {
      const client = await busy.connect();
      await client.query(ENDLESS_TRIGGER);
      await withDatabase(server, (quiet) =>
        withProbe(quiet, 'reads', (lap) =>
          untilKilled(busy, client, sql, async () => {
            await sleep(WARM_UP_MS);
            await lap();
            await sleep(seconds * 1000);
            figures[`neighbour_p99_ms_beside_${key}`] = (await lap()).p99_ms;
          }),
        ),
      );
      const killsMs: number[] = [];
      while (killsMs.length < KILLS) killsMs.push(await untilKilled(busy, client, sql, () => sleep(50)));
      figures[`median_kill_ms_of_${key}`] = median(killsMs);
      figures[`worst_kill_ms_of_${key}`] = Math.max(...killsMs);
      await busy.setOption('cpu_rate', RATE);
      await untilKilled(busy, client, sql, async () => {
        await sleep(WARM_UP_MS);
        const [startUs, startMs] = [await busy.billUs(), performance.now()];
        await sleep(2 * seconds * 1000);
        const billedUs = (await busy.billUs()) - startUs;
        figures[`bill_over_rate_of_${key}`] = billedUs / ((RATE * (performance.now() - startMs)) / 1000);
      });
    });
  }
  return figures;
}

/** Gives the time from sending KILL until the client has its error. */
async function untilKilled(
  busy: Database,
  client: pg.Client,
  sql: string,
  meanwhile: () => Promise<unknown>,
): Promise<number> {
  const ended = client.query(sql).then(
    () => ({ code: 'no error', atMs: 0 }),
    ({ code }: pg.DatabaseError) => ({ code, atMs: performance.now() }),
  );
  await meanwhile();
  const { rows } = await busy.admin.query('SELECT query_id FROM sys.queries WHERE database = $1', [busy.name]);
  const startMs = performance.now();
  if (rows.length > 0) await busy.admin.query(`KILL QUERY '${rows[0].query_id}'`);
  const { code, atMs } = await ended;
  if (code !== CANCELLED) throw new Error(`an endless statement ended with ${code}: ${sql}`);
  return atMs - startMs;
}
