// EXPLAIN and EXPLAIN ANALYZE.

import type { DefElem, ExplainStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Actual } from '../../executor/frame.ts';
import { explainPlan } from '../../sql/plan/explain.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import type { Value } from '../../sql/types/type.ts';
import { ALL_ROWS, listed, Result, textColumns } from '../protocol/result.ts';
import { startQuery } from '../running/execution.ts';
import { computeParameters, currentPlan, parametersFor } from '../running/plans.ts';
import { type StatementFrame, withFrame } from '../running/statement-frame.ts';
import { strictVerdict } from '../running/strict-mode.ts';
import { boolean } from '../settings/values.ts';
import type { Statement } from '../statements/statement.ts';
import { resolveExecute } from './prepare.ts';

export const EXPLAIN_COLUMNS = textColumns('QUERY PLAN');

/** These only choose how much detail PostgreSQL shows of things that our plans show in one way. */
const DETAIL_OPTIONS = ['verbose', 'costs', 'timing', 'buffers'];
const LACKED_OPTIONS = ['settings', 'generic_plan', 'wal', 'memory', 'serialize'];

export function* explain(
  frame: StatementFrame,
  outer: Statement,
  { query, options = [] }: ExplainStmt,
  given: readonly Value[],
  runCommand: (tree: Node) => Task<Result>,
): Task<Result> {
  const chosen = readOptions(options);
  const written = query as Node;
  const wrapper =
    'CreateTableAsStmt' in written
      ? written.CreateTableAsStmt
      : 'DeclareCursorStmt' in written
        ? written.DeclareCursorStmt
        : undefined;
  const tree = wrapper?.query ?? written;
  const { statement, parameters } =
    'ExecuteStmt' in tree
      ? yield* resolveExecute(frame, outer, tree.ExecuteStmt)
      : { statement: outer.inner(tree), parameters: given };
  if (statement.template.kind !== 'query') throw unsupported('EXPLAIN of this statement');
  if (chosen.get('analyze') && 'CreateTableAsStmt' in written) {
    const lines = yield* describePlan(frame, statement, parameters);
    const startedAtMs = performance.now();
    yield* runCommand(written);
    if (chosen.get('summary') ?? true) lines.push(`Execution Time: ${(performance.now() - startedAtMs).toFixed(3)} ms`);
    return resultOf(lines);
  }
  const lines = chosen.get('analyze')
    ? yield* analyze(frame, statement, parameters, chosen.get('summary') ?? true)
    : yield* describePlan(frame, statement, parameters);
  return resultOf(lines);
}

function resultOf(lines: readonly string[]): Result {
  return new Result('EXPLAIN', EXPLAIN_COLUMNS, listed(lines.map((line) => [line])));
}

function* describePlan(parent: StatementFrame, statement: Statement, given: readonly Value[]): Task<string[]> {
  const { session } = parent;
  const { planned } = yield* currentPlan(session, statement);
  function* describe(frame: StatementFrame): Task<string[]> {
    frame.parameters = yield* parametersFor(frame, statement, planned, given);
    if (planned.computed) yield* computeParameters(frame, planned.computed);
    if (sliceOver()) yield;
    return [...explainPlan(planned.plan), ...strictVerdict(session, planned, frame)];
  }
  return yield* withFrame(session, session.transactions.open().peekView(), describe, parent);
}

function* analyze(
  frame: StatementFrame,
  statement: Statement,
  parameters: readonly Value[],
  withSummary: boolean,
): Task<string[]> {
  const actuals = new Map<Plan, Actual>();
  const startedAtMs = performance.now();
  const execution = yield* startQuery(frame.session, statement, parameters, frame, actuals);
  const plannedAtMs = performance.now();
  try {
    yield* execution.read(ALL_ROWS, frame.session.client, undefined);
  } finally {
    execution.close();
  }
  const summary = [
    `Planning Time: ${(plannedAtMs - startedAtMs).toFixed(3)} ms`,
    `Execution Time: ${(performance.now() - plannedAtMs).toFixed(3)} ms`,
  ];
  return [
    ...explainPlan(execution.planned.plan, execution.planned.hidesRows ? undefined : actuals),
    ...(execution.planned.hidesRows ? [] : (execution.parts?.describe() ?? [])),
    ...(withSummary ? summary : []),
  ];
}

function readOptions(options: Node[]): Map<string, boolean> {
  const chosen = new Map<string, boolean>();
  for (const option of options) {
    const { defname: name = '', arg, location } = (option as { DefElem: DefElem }).DefElem;
    const text = textOf(arg);
    if (name === 'format') {
      if (text !== 'text') throw unsupported(`EXPLAIN (FORMAT ${text.toUpperCase()})`, location);
    } else if (name === 'analyze' || name === 'summary' || DETAIL_OPTIONS.includes(name)) {
      chosen.set(name, boolean(text, name) === 'on');
    } else if (!LACKED_OPTIONS.includes(name)) {
      throw new SqlError(SqlState.syntaxError, `unrecognized EXPLAIN option "${name}"`, { location });
    } else if (boolean(text, name) === 'on') {
      throw unsupported(`EXPLAIN (${name.toUpperCase()})`, location);
    }
  }
  return chosen;
}

function textOf(arg: Node | undefined): string {
  if (!arg) return 'on';
  if ('Integer' in arg) return `${arg.Integer.ival ?? 0}`;
  return 'String' in arg ? (arg.String.sval ?? '') : '';
}
