// DECLARE, FETCH, MOVE and CLOSE.

import type { ClosePortalStmt, DeclareCursorStmt, FetchStmt, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Value } from '../../sql/types/type.ts';
import { ALL_ROWS, Result } from '../protocol/result.ts';
import { moveCursor, openCursor } from '../running/cursors.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';
import { onlyInBlocks } from '../state/transaction.ts';
import type { Statement } from '../statements/statement.ts';

/** Bits of `DeclareCursorStmt.options`. */
const Option = { binary: 0x01, scroll: 0x02, noScroll: 0x04, insensitive: 0x08, asensitive: 0x10, hold: 0x20 } as const;

/** How the parser writes FETCH ALL. */
const FETCH_ALL = 2 ** 31 - 1;

const DIRECTIONS = {
  FETCH_FORWARD: 'forward',
  FETCH_BACKWARD: 'backward',
  FETCH_ABSOLUTE: 'absolute',
  FETCH_RELATIVE: 'relative',
} as const;

export function* declareCursor(
  frame: StatementFrame,
  outer: Statement,
  { portalname: name = '', options = 0, query = {} as Node }: DeclareCursorStmt,
  parameters: readonly Value[],
): Task<Result> {
  const has = (bit: number): boolean => (options & bit) !== 0;
  const invalid = (message: string): SqlError => new SqlError(SqlState.invalidCursorDefinition, message);
  if (has(Option.scroll) && has(Option.noScroll)) throw invalid('cannot specify both SCROLL and NO SCROLL');
  if (has(Option.insensitive) && has(Option.asensitive))
    throw invalid('cannot specify both ASENSITIVE and INSENSITIVE');
  if (has(Option.insensitive) && 'SelectStmt' in query && query.SelectStmt.lockingClause)
    throw invalid('DECLARE INSENSITIVE CURSOR ... FOR UPDATE is not valid');
  if ('SelectStmt' in query && query.SelectStmt.intoClause)
    throw new SqlError(SqlState.syntaxError, 'SELECT ... INTO is not allowed here');
  if (!frame.inTransactionBlock && !has(Option.hold))
    throw new SqlError(SqlState.noActiveSqlTransaction, onlyInBlocks('DECLARE CURSOR'));
  const scroll = has(Option.scroll) ? 'always' : has(Option.noScroll) ? 'never' : 'if asked';
  const chosen = { scroll, isHoldable: has(Option.hold), isBinary: has(Option.binary) } as const;
  yield* openCursor(frame, name, outer.inner(query), parameters, chosen);
  return new Result('DECLARE CURSOR');
}

export function fetchFromCursor(session: SessionState, fetch: FetchStmt): Task<Result> {
  const { portalname: name = '', direction = 'FETCH_FORWARD', ismove = false } = fetch;
  const count = Number(fetch.howMany ?? 0);
  return moveCursor(session, name, DIRECTIONS[direction], count >= FETCH_ALL ? ALL_ROWS : count, ismove);
}

export function closeCursor({ portals }: SessionState, { portalname }: ClosePortalStmt): Result {
  if (portalname === undefined) {
    portals.closeNamed();
    return new Result('CLOSE CURSOR ALL');
  }
  portals.closeCursor(portalname);
  return new Result('CLOSE CURSOR');
}
