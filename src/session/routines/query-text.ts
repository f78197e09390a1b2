// A query that a built-in function is given as text.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Variables } from '../../sql/plan/statement.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import { ALL_ROWS, type Result, type RowSink } from '../protocol/result.ts';
import { nestedStatement, parseNested, placeInNested, startNested } from '../running/nested.ts';
import type { StatementFrame } from '../running/statement-frame.ts';

const NO_VARIABLES: Variables = { onConflict: 'error', numbered: () => undefined, named: () => undefined };

export function* runQueryText(
  frame: StatementFrame,
  text: string,
  use: (row: Row) => Task,
  check: (types: readonly Type[]) => void,
): Task {
  const parsed = yield* parseNested(frame.session, text);
  if (parsed.length !== 1) throw new SqlError(SqlState.invalidCursorDefinition, 'the text must be exactly one query');
  const statement = nestedStatement(parsed[0], NO_VARIABLES);
  const sink: RowSink = {
    *rows(batch): Task {
      for (const row of batch) yield* use(row);
    },
  };
  let result: Result | undefined;
  try {
    result = yield* startNested(frame, statement, [], true);
    const { columns = [] } = result;
    check(columns.map(({ type }) => type));
    yield* result.read(ALL_ROWS, sink, { columns, formats: [] });
  } catch (error) {
    throw placeInNested(error, statement.source);
  } finally {
    result?.close();
  }
}
