// One screen of `stint top`, from two readings.

import { formatBytes } from '../../governor/quantity.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import { counted } from '../terminal/progress.ts';
import { Columns, cutTo, printable } from '../terminal/table.ts';
import type { Reading, RunningQuery, Usage } from './reading.ts';

interface Load extends Usage {
  readonly cpus: number;
  readonly transactionsPerS: number;
}

/** A heading that starts with `>` is that of a column of numbers. */
type Layout<Item> = Record<string, (item: Item) => string | number>;

const NAME_WIDTH = 24;
/** The summary, and a blank line and a heading for each table. */
const FIXED_LINES = 5;

const nameOf = ({ database }: { database: string }): string => cutTo(NAME_WIDTH, database);
const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)}s`;
const size = (pages: number): string =>
  formatBytes(pages * PAGE_BYTES).replace(/\.\d+/, (decimals) => decimals.slice(0, 2));

const DATABASES: Layout<Load> = {
  DATABASE: nameOf,
  STATE: (load) => load.state,
  '>CPU': (load) => load.cpus.toFixed(3),
  '>LIMIT': (load) => (load.cpu_rate > 0 ? (load.cpu_rate / 1e6).toFixed(3) : '-'),
  '>DEBT': (load) => `${Math.round(load.debt_us / 1000)}ms`,
  '>TX/S': (load) => Math.round(load.transactionsPerS),
  '>QUEUED': (load) => load.queued,
  '>REFUSED': (load) => load.rejected,
  '>CONNS': (load) => load.sessions,
  '>DISK': (load) => size(load.disk_pages),
  '>MEMORY': (load) => size(load.memory_pages),
};

const QUERIES: Layout<RunningQuery> = {
  QUERY: (query) => query.query_id,
  DATABASE: nameOf,
  '>TIME': (query) => seconds(query.duration_ms),
  '>CPU': (query) => seconds(query.cpu_us / 1000),
  STATE: (query) => query.state,
  SQL: (query) => query.sql.replace(/\s+/g, ' '),
};

function tabulate<Item>(layout: Layout<Item>, items: readonly Item[]): string[] {
  const headings = Object.keys(layout);
  const columns = new Columns(headings.map((heading) => heading.startsWith('>')));
  const rows = [
    headings.map((heading) => heading.replace('>', '')),
    ...items.map((item) => Object.values(layout).map((cell) => printable(String(cell(item))))),
  ];
  for (const row of rows) columns.fit(row);
  return rows.map((row) => columns.line(row, '  '));
}

/** Busiest first. */
function loadsOf(before: Reading, now: Reading): Load[] {
  const keyOf = ({ node_id, database }: Usage): string => `${node_id} ${database}`;
  const earlier = new Map(before.usage.map((usage) => [keyOf(usage), usage]));
  const loads = now.usage.map((usage) => {
    const perSecond = (total: 'cpu_us' | 'transactions'): number =>
      (1000 * Math.max(0, usage[total] - (earlier.get(keyOf(usage)) ?? usage)[total])) / (now.atMs - before.atMs);
    return { ...usage, cpus: perSecond('cpu_us') / 1e6, transactionsPerS: perSecond('transactions') };
  });
  return loads.sort((a, b) => b.cpus - a.cpus || b.cpu_us - a.cpu_us || (a.database < b.database ? -1 : 1));
}

export function frameOf(before: Reading, now: Reading, screen: { columns: number; rows: number }): string[] {
  const loads = loadsOf(before, now);
  const count = (kept: readonly Load[]): number => new Set(kept.map(({ database }) => database)).size;
  const inState = (state: string): string => `${count(loads.filter((load) => load.state === state))} ${state}`;
  const cpus = loads.reduce((sum, load) => sum + load.cpus, 0).toFixed(2);
  const summary = `${counted(count(loads), 'database')}: ${inState('slowed')}, ${inState('blocked')}, using ${cpus} CPU`;
  // Limits hold on each node, so a cluster gets a row for each copy.
  const isCluster = loads.some(({ node_id }) => node_id !== loads[0].node_id);
  const layout = isCluster ? { NODE: ({ node_id }: Load) => node_id.slice(0, 8), ...DATABASES } : DATABASES;
  const room = Math.max(0, screen.rows - FIXED_LINES);
  const shown = loads.slice(0, Math.max(Math.ceil(room / 2), room - Math.min(room, now.queries.length)));
  const queries = now.queries.slice(0, room - shown.length);
  const lines = [summary, '', ...tabulate(layout, shown), '', ...tabulate(QUERIES, queries)];
  return lines.slice(0, screen.rows).map((line) => cutTo(screen.columns - 1, line));
}
