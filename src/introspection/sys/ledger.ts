// The view of the ledger. It reads only the days and databases that the statement's filter can accept.

import { SqlState } from '../../base/errors.ts';
import { awaited, type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { DayTotals } from '../../monitor/ledger.ts';
import { UNIX_EPOCH_DAY } from '../../sql/types/datetime/calendar.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LedgerRequest } from '../../tenant/billing.ts';
import type { Caller } from '../../tenant/caller.ts';
import { type Reading, type RowStream, relation, type SystemView } from './view.ts';

const ROWS_PER_REQUEST = 500;
/** With more databases than this, reading all of a day costs less than finding each. */
const MOST_SOUGHT = 1000;
/** What the main thread is likely to spend on a request, and on each character of its answer. */
const REQUEST_US = 200;
const CHARACTER_US = 0.02;
const UNITS_PER_ROW = 10;

function dateOf(day: number): number {
  return day + UNIX_EPOCH_DAY;
}

function* read<Item>({ backend, cluster }: Caller, request: LedgerRequest): Task<{ items: Item[]; next?: string }> {
  const { rows, next } = yield* awaited(cluster.billing.readLedger(backend.login.sessionId, request), 'call');
  backend.database.chargeRelay(REQUEST_US + rows.length * CHARACTER_US);
  return { items: JSON.parse(rows), next };
}

/** Undefined if an administrator wants all, or most. */
function* wantedIds(
  { caller, testOf }: Reading,
  readable: readonly string[] | undefined,
): Task<readonly string[] | undefined> {
  const { confinement } = caller;
  const [isId, isName] = [testOf?.('database_id'), testOf?.('database')];
  if (confinement) return confinement.sessionId === undefined ? [confinement.databaseId] : [];
  if (readable || !(isId || isName)) return readable;
  const ids = new Set<string>();
  let after: string | undefined;
  do {
    const { items, next } = yield* read<[string, string]>(caller, { kind: 'names', after });
    for (const [id, name] of items) {
      if (isId?.(id) !== false && isName?.(name) !== false) ids.add(id);
      if (sliceOver(UNITS_PER_ROW)) yield;
    }
    if (ids.size > MOST_SOUGHT) return undefined;
    after = next;
  } while (after);
  return [...ids];
}

function* rowsFor(caller: Caller, request: LedgerRequest): Generator<Row | Pause, string | undefined> {
  const { items, next } = yield* read<DayTotals>(caller, request);
  for (const totals of items) {
    totals[0] = dateOf(totals[0]);
    yield totals;
  }
  return next;
}

export const usageDaily: SystemView = {
  ...relation('usage_daily', {
    day: 'date',
    database_id: 'text',
    database: 'text',
    tier: 'text',
    cpu_us: 'int8',
    byte_hours: 'int8',
    bytes_out: 'int8',
    transactions: 'int8',
  }),
  *assemble(reading: Reading): RowStream {
    const { caller, testOf } = reading;
    const { backend, cluster } = caller;
    const outline = yield* awaited(cluster.billing.outlineLedger(backend.login.sessionId), 'call');
    for (const nodeId of outline.silentNodeIds) {
      const message = `node ${nodeId} did not answer, so sys.usage_daily may lack its latest usage`;
      backend.session.client.notice({ severity: 'WARNING', code: SqlState.warning, message });
    }
    const isDay = testOf?.('day');
    const ids = yield* wantedIds(reading, outline.databaseIds);
    const sought: [number, string][] = [];
    for (const day of outline.days) {
      if (sliceOver(UNITS_PER_ROW)) yield;
      if (isDay?.(dateOf(day)) === false) continue;
      for (const id of ids ?? []) {
        if (sought.push([day, id]) === ROWS_PER_REQUEST)
          yield* rowsFor(caller, { kind: 'rows', rows: sought.splice(0) });
      }
      if (ids) continue;
      let after: string | undefined;
      do after = yield* rowsFor(caller, { kind: 'day', day, after });
      while (after);
    }
    if (sought.length > 0) yield* rowsFor(caller, { kind: 'rows', rows: sought });
  },
};
