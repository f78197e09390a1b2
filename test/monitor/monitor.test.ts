import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { complete } from '../../src/base/task.ts';
import { EventLog } from '../../src/monitor/events.ts';
import { UsageHistory, type UsageLine } from '../../src/monitor/history.ts';
import { openQueryCounter, QueryNumbers } from '../../src/monitor/numbers.ts';
import { Query } from '../../src/monitor/query.ts';
import { StatementStatistics } from '../../src/monitor/statistics.ts';
import { Measure, Sum, spread, timeQuantileMs } from '../../src/monitor/tally.ts';

const OPTIONS = { stats_window: 1000, stats_max_statements: 10, io_statistics: 1 };

function taking(timeMs: number): Query {
  return Object.assign(new Query(1, '', 0), { timeMs });
}

function temporaryDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'stint-monitor-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

test('statistics give the least, most, mean and p99 over all steps of the window', () => {
  const statistics = new StatementStatistics(OPTIONS, { statements: 0 });
  for (let run = 1; run <= 1000; run++)
    statistics.record('a', taking(run / 10), run % 10 ? 'success' : 'failure', 2, run / 2);
  for (let run = 0; run < 5; run++) statistics.record('a', taking(5000), 'cancellation', 0, 900);
  const [[, tally]] = statistics.read(900);
  expect([Sum.executions, Sum.failures, Sum.cancellations, Sum.rows].map((at) => tally[at])).toEqual([
    1005, 100, 5, 2000,
  ]);
  expect(spread(tally, Measure.timeMs, 1005)).toEqual([0.1, 5000, expect.closeTo(75_050 / 1005)]);
  expect(timeQuantileMs(tally, 0.99)).toBeGreaterThan(99.5 / 1.42);
  expect(timeQuantileMs(tally, 0.99)).toBeLessThan(99.5 * 1.42);
});

test('executions slide out of the window', () => {
  const statistics = new StatementStatistics(OPTIONS, { statements: 0 });
  for (const nowMs of [0, 500, 900]) statistics.record('a', taking(1), 'success', 0, nowMs);
  const executionsAt = (nowMs: number): number[] =>
    [...statistics.read(nowMs)].map(([, tally]) => tally[Sum.executions]);
  expect([999, 1000, 1500, 1900].map(executionsAt)).toEqual([[3], [2], [1], []]);
});

test('a stream of distinct statements is bounded, counted, and spares a statement in use', () => {
  const statistics = new StatementStatistics(OPTIONS, { statements: 0 });
  for (let run = 0; run < 1000; run++) {
    statistics.record('hot', taking(1), 'success', 0, 0);
    statistics.record(`cold ${run} ${'x'.repeat(5000)}`, taking(1), 'success', 0, 0);
  }
  const kept = new Map(statistics.read(0));
  expect([kept.size, statistics.evictions, kept.get('hot')?.[Sum.executions]]).toEqual([10, 991, 1000]);
  expect(Math.max(...[...kept.keys()].map((sql) => sql.length))).toBe(LIMITS.monitoredSqlChars);
});

test('in a full executor a database keeps a few statements, and expired ones make room', async () => {
  const room = { statements: LIMITS.statisticsPerExecutor };
  const statistics = new StatementStatistics({ ...OPTIONS, stats_max_statements: 1000 }, room);
  for (let run = 0; run < 100; run++) statistics.record(`cold ${run}`, taking(1), 'success', 0, 0);
  expect([...statistics.read(0)]).toHaveLength(10);
  await complete(statistics.expire(1000));
  expect(room.statements).toBe(LIMITS.statisticsPerExecutor);
});

test('a flood of events is bounded, and keeps the event that explains it', () => {
  const log = new EventLog();
  log.add({ reason: 'blocked', message: '' });
  for (let event = 0; event < 1000; event++) log.add({ reason: 'cpu_debt', message: String(event) });
  const events = log.read();
  expect([events.length, events[0].reason, events.at(-1)?.message]).toEqual([
    LIMITS.eventsPerDatabase,
    'blocked',
    '999',
  ]);
});

test('query numbers grow across executors and restarts, however many were used', async () => {
  const directory = temporaryDirectory();
  const counter = openQueryCounter(directory);
  const [first, second] = [new QueryNumbers(counter), new QueryNumbers(counter)];
  expect([first.next(), second.next(), first.next()]).toEqual([1, 2, 3]);
  new BigInt64Array(counter.shared)[0] = 99_999_999n;
  const last = Math.max(first.next(), second.next(), first.next(), second.next());
  await expect.poll(() => Number(readFileSync(counter.path, 'utf8'))).toBeGreaterThan(last);
  expect(new QueryNumbers(openQueryCounter(directory)).next()).toBeGreaterThan(last);
});

test('usage history passes over a torn line, and forgets old days', async () => {
  const directory = temporaryDirectory();
  const history = new UsageHistory(directory);
  const lineOn = (day: number): UsageLine => [day * 86_400_000, 'id', day, 0, 1, 0, 0];
  const lastDay = LIMITS.usageHistoryDays + 1;
  for (const day of [0, 1]) await history.append([lineOn(day)], lineOn(day)[0]);
  appendFileSync(join(directory, 'usage', readdirSync(join(directory, 'usage'))[1]), '\n[8640');
  for (const day of [1, lastDay]) await history.append([lineOn(day)], lineOn(day)[0]);
  const lines: UsageLine[] = [];
  for await (const batch of history.read()) lines.push(...batch.lines);
  expect(lines).toEqual([1, 1, lastDay].map(lineOn));
});
