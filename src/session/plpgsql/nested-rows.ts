// Running a statement for an activation, which is up to date with the session afterwards.

import { FINISHED, type Task } from '../../base/task.ts';
import type { Sql } from '../../sql/plpgsql/syntax.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import { ALL_ROWS, type Result, type RowSink } from '../protocol/result.ts';
import { placeInNested, startNested } from '../running/nested.ts';
import type { Statement } from '../statements/statement.ts';
import type { Activation } from './activation.ts';
import { placeInFragment } from './fragment.ts';

const NO_FORMATS: readonly number[] = [];
const NO_ROWS: Row[] = [];

/** Keeps the first rows that it is given. */
class FirstRows implements RowSink {
  kept = NO_ROWS;

  constructor(private readonly most: number) {}

  rows(batch: readonly Row[]): Task {
    if (this.kept.length < this.most) this.kept = this.kept.concat(batch.slice(0, this.most - this.kept.length));
    return FINISHED;
  }
}

export interface Outcome {
  readonly rows: readonly Row[];
  /** It is closed. */
  readonly result: Result;
}

/** A SELECT stops after `most` rows, unless that is 0 or it `runsToEnd`. Any other statement runs to its end. */
export function* firstRows(
  run: Activation,
  statement: Statement,
  values: readonly Value[],
  most: number,
  sql?: Sql,
  runsToEnd = false,
): Task<Outcome> {
  const { frame } = run;
  const sink = new FirstRows(most);
  const outerSql = show(run, statement);
  let result: Result | undefined;
  try {
    result = yield* startNested(frame, statement, values, run.code.isReadOnly);
    const { columns, command } = result;
    const shape = most > 0 && columns ? { columns, formats: NO_FORMATS } : undefined;
    yield* result.read(most > 0 && command === 'SELECT' && !runsToEnd ? most : ALL_ROWS, sink, shape);
  } catch (error) {
    const placed = placeInNested(error, statement.source);
    throw sql ? placeInFragment(placed, sql) : placed;
  } finally {
    result?.close();
    frame.backend.showNested(outerSql);
  }
  run.sqlContext = undefined;
  if (run.isStale) yield* run.refresh();
  return { rows: sink.kept, result };
}

/** Tells the monitor, and gives what that showed before. A definer's statements may hold what its caller must not see. */
export function show({ frame }: Activation, statement: Statement): string | undefined {
  return frame.backend.showNested(frame.definer === undefined ? statement.source.text : undefined);
}
