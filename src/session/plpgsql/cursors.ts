// OPEN, FETCH, MOVE and CLOSE. A cursor's variable holds the name of one of the session's portals.

import { SqlError, SqlState } from '../../base/errors.ts';
import { constantAssigned } from '../../sql/plpgsql/reader.ts';
import type { Action, Fetch, Sql, Variable } from '../../sql/plpgsql/syntax.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { ALL_ROWS } from '../protocol/result.ts';
import { moveCursor, openCursor } from '../running/cursors.ts';
import { placeInNested } from '../running/nested.ts';
import type { SessionState } from '../state/state.ts';
import type { Activation } from './activation.ts';
import type { Assembler } from './assembler.ts';
import { Destination, RowDestination } from './assignments.ts';
import { INTEGER, rowTypeOf } from './conversions.ts';
import { compileQuery, lastingValues, onlyStatement } from './queries.ts';

const unnamedCounts = new WeakMap<SessionState, number>();

function unusedName(session: SessionState): string {
  for (let count = (unnamedCounts.get(session) ?? 0) + 1; ; count++) {
    const name = `<unnamed portal ${count}>`;
    unnamedCounts.set(session, count);
    if (!session.portals.find(name)) return name;
  }
}

export function checkIsCursor(run: Activation, { name, slot }: Variable): void {
  if (run.types[slot] === Types.refcursor) return;
  throw new SqlError(SqlState.datatypeMismatch, `variable "${name}" must be of type cursor or refcursor`);
}

export function portalNameOf(run: Activation, cursor: Variable): string {
  checkIsCursor(run, cursor);
  const name = run.values[cursor.slot];
  if (name === null) throw new SqlError(SqlState.nullValueNotAllowed, `cursor variable "${cursor.name}" is null`);
  // The empty name is that of the client's own portal.
  if (name === '') throw new SqlError(SqlState.invalidCursorName, 'invalid cursor name: must not be empty');
  return name as string;
}

export function compileOpen(
  { cursor, query, args, scroll }: Omit<Action & { kind: 'open' }, 'kind'>,
  asm: Assembler,
): void {
  cursor.cursor?.parameters.forEach((variable, i) => {
    const destination = new Destination({ variable, fields: [] }, asm);
    asm.compute(args[i] as Sql, destination.declared, destination.store);
  });
  const options = {
    scroll: scroll === undefined ? 'if asked' : scroll ? 'always' : 'never',
    isHoldable: false,
    isBinary: false,
  } as const;
  const prepare = compileQuery(query, asm, true);
  asm.add(function* (run) {
    const { session } = run;
    checkIsCursor(run, cursor);
    const isNamed = run.values[cursor.slot] !== null;
    if (!isNamed && cursor.isConstant) throw constantAssigned(cursor);
    const name = isNamed ? portalNameOf(run, cursor) : unusedName(session);
    if (session.portals.find(name)) throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already in use`);
    const prepared = yield* prepare(run);
    const statement = onlyStatement(prepared);
    try {
      yield* openCursor(run.frame, name, statement, lastingValues(run, prepared, query), options);
    } catch (error) {
      throw placeInNested(error, statement.source);
    }
    run.sqlContext = undefined;
    run.set(cursor.slot, name);
  });
}

export function compileFetch({ cursor, direction, count, targets }: Fetch, asm: Assembler): void {
  const countSlot = typeof count === 'number' ? undefined : asm.operand(count, INTEGER);
  const destination = targets && new RowDestination(targets, asm);
  asm.add(function* (run) {
    const name = portalNameOf(run, cursor);
    const distance = (countSlot === undefined ? count : run.values[countSlot]) as number | null;
    if (distance === null)
      throw new SqlError(SqlState.nullValueNotAllowed, 'relative or absolute cursor position is null');
    const result = yield* moveCursor(run.session, name, direction, distance, !destination);
    try {
      const [row] = destination ? yield* result.take(ALL_ROWS) : [];
      if (!destination) yield* result.read(ALL_ROWS, run.session.client, undefined);
      if (run.isStale) yield* run.refresh();
      const rest = destination?.assign(run, row, rowTypeOf(result.columns ?? []));
      if (rest) yield* rest;
      run.rowCount = result.rowCount ?? 0;
      run.found = run.rowCount > 0;
    } finally {
      result.close();
    }
  });
}

export function compileClose(cursor: Variable, asm: Assembler): void {
  asm.add((run) => run.session.portals.closeCursor(portalNameOf(run, cursor)));
}
