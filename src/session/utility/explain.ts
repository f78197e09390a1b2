// EXPLAIN and EXPLAIN ANALYZE.

import type { DefElem, ExplainStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Actual } from '../../executor/frame.ts';
import { explainPlan } from '../../sql/plan/explain.ts';
import { planAsObject } from '../../sql/plan/explain-json.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Value } from '../../sql/types/type.ts';
import { ALL_ROWS, listed, Result } from '../protocol/result.ts';
import { startQuery } from '../running/execution.ts';
import { computeParameters, currentPlan, parametersFor } from '../running/plans.ts';
import { type StatementFrame, withFrame } from '../running/statement-frame.ts';
import { strictVerdict } from '../running/strict-mode.ts';
import { boolean } from '../settings/values.ts';
import type { Statement } from '../statements/statement.ts';
import { resolveExecute } from './prepare.ts';

/** What EXPLAIN found, in either format. */
interface Explanation {
  readonly plan: Plan;
  readonly actuals?: ReadonlyMap<Plan, Actual>;
  readonly notes: readonly string[];
  /** In milliseconds, by their names. */
  readonly times?: Readonly<Record<string, number>>;
}

export function explainColumns({ options = [] }: ExplainStmt): ResultColumn[] {
  return [{ name: 'QUERY PLAN', type: readOptions(options).get('json') ? Types.json : Types.text, typmod: -1 }];
}

/** These only choose how much detail PostgreSQL shows of things that our plans show in one way. */
const DETAIL_OPTIONS = ['verbose', 'costs', 'timing', 'buffers', 'settings'];
const LACKED_OPTIONS = ['generic_plan', 'wal', 'memory', 'serialize'];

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
  let found: Explanation;
  if (!chosen.get('analyze')) found = yield* describePlan(frame, statement, parameters);
  else if ('CreateTableAsStmt' in written) {
    const described = yield* describePlan(frame, statement, parameters);
    const startedAtMs = performance.now();
    yield* runCommand(written);
    found = { ...described, times: { 'Execution Time': performance.now() - startedAtMs } };
  } else found = yield* analyze(frame, statement, parameters);
  if (chosen.get('summary') === false) found = { ...found, times: undefined };
  const texts = chosen.get('json') ? [asJson(found, frame)] : asLines(found);
  return new Result('EXPLAIN', explainColumns({ options }), listed(texts.map((text) => [text])));
}

function asLines({ plan, actuals, notes, times = {} }: Explanation): string[] {
  const summary = Object.entries(times).map(([name, ms]) => `${name}: ${ms.toFixed(3)} ms`);
  return [...explainPlan(plan, actuals), ...notes, ...summary];
}

function asJson({ plan, actuals, notes, times = {} }: Explanation, { schema }: StatementFrame): string {
  const summary = Object.fromEntries(Object.entries(times).map(([name, ms]) => [name, Number(ms.toFixed(3))]));
  const whole = { Plan: planAsObject(plan, schema, actuals), Notes: notes.length > 0 ? notes : undefined, ...summary };
  return JSON.stringify([whole], undefined, 2);
}

function* describePlan(parent: StatementFrame, statement: Statement, given: readonly Value[]): Task<Explanation> {
  const { session } = parent;
  const { planned } = yield* currentPlan(session, statement);
  function* describe(frame: StatementFrame): Task<Explanation> {
    frame.parameters = yield* parametersFor(frame, statement, planned, given);
    if (planned.computed) yield* computeParameters(frame, planned.computed);
    if (sliceOver()) yield;
    return { plan: planned.plan, notes: strictVerdict(session, planned, frame) };
  }
  return yield* withFrame(session, session.transactions.open().peekView(), describe, parent);
}

function* analyze(frame: StatementFrame, statement: Statement, parameters: readonly Value[]): Task<Explanation> {
  const actuals = new Map<Plan, Actual>();
  const startedAtMs = performance.now();
  const execution = yield* startQuery(frame.session, statement, parameters, frame, actuals);
  const plannedAtMs = performance.now();
  try {
    yield* execution.read(ALL_ROWS, frame.session.client, undefined);
  } finally {
    execution.close();
  }
  const times = { 'Planning Time': plannedAtMs - startedAtMs, 'Execution Time': performance.now() - plannedAtMs };
  const { plan, hidesRows } = execution.planned;
  return hidesRows ? { plan, notes: [], times } : { plan, actuals, notes: execution.parts?.describe() ?? [], times };
}

function readOptions(options: Node[]): Map<string, boolean> {
  const chosen = new Map<string, boolean>();
  for (const option of options) {
    const { defname: name = '', arg, location } = (option as { DefElem: DefElem }).DefElem;
    const text = textOf(arg);
    if (name === 'format') {
      if (text === 'xml' || text === 'yaml') throw unsupported(`EXPLAIN (FORMAT ${text.toUpperCase()})`, location);
      if (text !== 'text' && text !== 'json') {
        const message = `unrecognized value for EXPLAIN option "format": "${text}"`;
        throw new SqlError(SqlState.invalidParameterValue, message, { location });
      }
      chosen.set('json', text === 'json');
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
