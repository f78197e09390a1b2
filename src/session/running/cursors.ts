// Opening cursors and moving them, for SQL's statements and for routines.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { Spool } from '../../executor/collections/spool.ts';
import { columnsCodec } from '../../executor/rows/row-codec.ts';
import type { Value } from '../../sql/types/type.ts';
import type { ResultShape } from '../protocol/contract.ts';
import { ALL_ROWS, Result, type RowSink } from '../protocol/result.ts';
import { Cursor, type CursorOptions } from '../state/cursor.ts';
import { PORTAL_BYTES, type Portal } from '../state/portals.ts';
import { bytesToKeep } from '../state/prepared.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';
import { Execution, startQuery } from './execution.ts';
import type { StatementFrame } from './statement-frame.ts';

export type Direction = 'forward' | 'backward' | 'absolute' | 'relative';

const FORWARD_ONLY: CursorOptions = { scroll: 'never', isHoldable: false, isBinary: false };
const BINARY = [1];

/** `statement` must be used for nothing but cursors, since its plans also give the keys for WHERE CURRENT OF. */
export function* openCursor(
  frame: StatementFrame,
  name: string,
  statement: Statement,
  parameters: readonly Value[],
  options: CursorOptions,
): Task {
  const { session } = frame;
  const { portals } = session;
  if (statement.template.kind !== 'query') throw unsupported('a cursor for anything but a query');
  statement.tracksRows = true;
  const execution = yield* startQuery(session, statement, parameters, frame);
  try {
    const { plan, writes } = execution.planned;
    // A locking or writing query would have to run when it is declared, or else see later writes.
    if (plan.kind === 'with' && writes.length > 0) throw unsupported('a cursor whose WITH writes or locks rows');
    const obstacle = options.isHoldable ? 'CURSOR WITH HOLD' : options.scroll === 'always' && 'SCROLL CURSOR';
    if (writes.length > 0 && obstacle)
      throw new SqlError(SqlState.featureNotSupported, `DECLARE ${obstacle} ... FOR UPDATE is not supported`);
    const result = cursorOver(session, name, execution, writes.length > 0 ? { ...options, scroll: 'never' } : options);
    const shape = { columns: result.columns ?? [], formats: options.isBinary ? BINARY : [] };
    const reservedBytes = PORTAL_BYTES + bytesToKeep(name, statement);
    const createdUs = session.activity.statementStartUs;
    portals.add(name, { statement, parameters, shape, result, serial: portals.nextSerial++, reservedBytes, createdUs });
  } catch (error) {
    execution.close();
    throw error;
  }
}

function cursorOver(session: SessionState, name: string, result: Result, options: CursorOptions): Cursor {
  const { memory, temp } = session.database;
  const execution = result instanceof Execution ? result : undefined;
  if (execution) execution.keepsFrame = options.scroll === 'if asked' && !options.isHoldable;
  const query = {
    result,
    rowKeys: execution?.planned.rowKeys,
    newSpool: () => new Spool(columnsCodec((execution as Execution).storedColumns), memory.budget(), temp),
    restart: () => (execution as Execution).restart(),
  };
  return new Cursor(name, query, options);
}

/** A portal that the protocol has bound becomes a cursor when SQL first names it. */
function* cursorOf(session: SessionState, name: string, portal: Portal): Task<Cursor> {
  const { statement, result } = portal;
  if (result instanceof Cursor) return result;
  if (!statement || !portal.shape || (!result && statement.template.kind !== 'query'))
    throw unsupported('FETCH from anything but a query');
  const started = result ?? session.portals.attach(portal, yield* startQuery(session, statement, portal.parameters));
  const cursor = cursorOver(session, name, started, FORWARD_ONLY);
  portal.result = cursor;
  return cursor;
}

/** FETCH, or with `isMove` MOVE. `count` may be ALL_ROWS. The cursor gets to its last place as the result is read. */
export function* moveCursor(
  session: SessionState,
  name: string,
  direction: Direction,
  count: number,
  isMove: boolean,
): Task<Result> {
  const portal = session.portals.get(name, 'cursor');
  const cursor = yield* cursorOf(session, name, portal);
  if (count === 0 && direction !== 'absolute' && (isMove || !cursor.isOnRow))
    return new Fetch(cursor, 0, isMove, Number(cursor.isOnRow));
  return new Fetch(cursor, yield* approach(cursor, direction, count), isMove);
}

/** Makes the moves whose rows are not wanted, and gives the one that is left. */
function* approach(cursor: Cursor, direction: Direction, count: number): Task<number> {
  if (direction === 'absolute' && count < 0) {
    yield* cursor.move(ALL_ROWS);
    yield* cursor.move(count + 1);
    return -1;
  }
  if (direction === 'absolute') {
    if (count > 1) yield* cursor.move(count - 1 - cursor.position);
    else if (cursor.position > 0) yield* cursor.move(-ALL_ROWS);
    return Math.sign(count);
  }
  if (count === 0) {
    yield* cursor.move(-1);
    return 1;
  }
  if (direction !== 'relative') return direction === 'forward' ? count : -count;
  yield* cursor.move(count - Math.sign(count));
  return Math.sign(count);
}

class Fetch extends Result {
  /** `left` is negative for rows behind the cursor. `counted` are those that the tag has without a move. */
  constructor(
    private readonly cursor: Cursor,
    private left: number,
    isMove: boolean,
    private readonly counted = 0,
  ) {
    super(isMove ? 'MOVE' : 'FETCH', isMove ? undefined : cursor.columns);
    if (cursor.options.isBinary) this.formats = BINARY;
  }

  override *read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    const step = this.left < 0 ? -1 : 1;
    const wanted = step * Math.min(limit, Math.abs(this.left));
    const count = yield* this.cursor.move(wanted, this.columns && shape && ((rows) => sink.rows(rows, shape)));
    this.left = count < Math.abs(wanted) ? 0 : this.left - step * count;
    this.rowCount = count + this.counted;
    this.isFinished = count < limit;
  }
}
