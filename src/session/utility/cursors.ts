// DECLARE, FETCH, MOVE and CLOSE, for cursors that go forward and end with their transaction.

import type { ClosePortalStmt, DeclareCursorStmt, FetchStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Value } from '../../sql/types/type.ts';
import type { ResultShape } from '../protocol/contract.ts';
import { ALL_ROWS, Result, type RowSink } from '../protocol/result.ts';
import { startQuery } from '../running/execution.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import { PORTAL_BYTES } from '../state/portals.ts';
import { bytesToKeep } from '../state/prepared.ts';
import type { SessionState } from '../state/state.ts';
import { onlyInBlocks } from '../state/transaction.ts';
import type { Statement } from '../statements/statement.ts';

/** Bits of `DeclareCursorStmt.options`. */
const REFUSED_OPTIONS = [
  [0x01, 'BINARY cursors'],
  [0x02, 'SCROLL cursors'],
  [0x20, 'cursors WITH HOLD'],
] as const;

/** How the parser writes FETCH ALL. */
const FETCH_ALL = 2 ** 31 - 1;

export function* declareCursor(
  frame: StatementFrame,
  outer: Statement,
  { portalname: name = '', options = 0, query }: DeclareCursorStmt,
  parameters: readonly Value[],
): Task<Result> {
  const { session } = frame;
  const { portals } = session;
  const statement = outer.inner(query as Node);
  for (const [bit, feature] of REFUSED_OPTIONS) if (options & bit) throw unsupported(feature);
  if (statement.template.kind !== 'query') throw unsupported('a cursor for SELECT INTO');
  if (!frame.inTransactionBlock) throw new SqlError(SqlState.noActiveSqlTransaction, onlyInBlocks('DECLARE CURSOR'));
  const result = yield* startQuery(session, statement, parameters, frame);
  try {
    // A locking or writing query would have to run when it is declared, or else see later writes.
    if (result.planned.plan.kind === 'with' && result.planned.writes.length > 0) {
      throw unsupported('a cursor whose WITH writes or locks rows');
    }
    const shape = { columns: result.columns ?? [], formats: [] };
    const reservedBytes = PORTAL_BYTES + bytesToKeep(name, statement);
    portals.add(name, { statement, parameters, shape, result, serial: portals.nextSerial++, reservedBytes });
  } catch (error) {
    result.close();
    throw error;
  }
  return new Result('DECLARE CURSOR');
}

export function* fetchFromCursor(session: SessionState, fetch: FetchStmt): Task<Result> {
  const { portalname: name = '', direction, ismove = false } = fetch;
  const count = Number(fetch.howMany ?? 0);
  const portal = session.portals.get(name, 'cursor');
  const { statement } = portal;
  if (direction !== 'FETCH_FORWARD' || count <= 0) throw unsupported('moving a cursor any way but forward');
  if (statement?.template.kind !== 'query' || !portal.shape) throw unsupported('FETCH from anything but a query');
  const cursor =
    portal.result ?? session.portals.attach(portal, yield* startQuery(session, statement, portal.parameters));
  return new Fetch(cursor, count === FETCH_ALL ? ALL_ROWS : count, ismove, () => session.portals.close(name));
}

class Fetch extends Result {
  constructor(
    private readonly cursor: Result,
    private left: number,
    isMove: boolean,
    private readonly closeCursor: () => void,
  ) {
    super(isMove ? 'MOVE' : 'FETCH', isMove ? undefined : cursor.columns);
  }

  override *read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    try {
      yield* this.cursor.read(Math.min(limit, this.left), sink, shape);
    } catch (error) {
      this.closeCursor();
      throw error;
    }
    this.rowCount = this.cursor.rowCount ?? 0;
    this.left -= this.rowCount;
    this.isFinished = this.rowCount < limit;
  }
}

export function closeCursor({ portals }: SessionState, { portalname }: ClosePortalStmt): Result {
  if (portalname === undefined) {
    portals.closeNamed();
    return new Result('CLOSE CURSOR ALL');
  }
  portals.get(portalname, 'cursor');
  portals.close(portalname);
  return new Result('CLOSE CURSOR');
}
