// Compiles an expression that can pause to generators. Only the nodes above a subquery or a pausing call become
// generators; each branch without one stays an ordinary closure.

import { finishCall, sliceOver, type Task, tryAtOnce } from '../../base/task.ts';
import {
  type Cast,
  type PausingRoutine,
  type Resolved,
  type ScalarRoutine,
  scalar,
} from '../../sql/functions/routine.ts';
import type { Expression, Let } from '../../sql/plan/expression.ts';
import { canPause } from '../../sql/plan/walk.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';
import { compileAnySubquery } from './any-subquery.ts';
import { compileExpression, layoutWithout } from './compile.ts';
import {
  type Callee,
  type CompiledExpression,
  type Evaluator,
  type Layout,
  type PausingEvaluator,
  unitsOf,
} from './evaluator.ts';
import { growRow, UNRESERVED_ROW_BYTES } from './footprint.ts';
import { countLongOperations, needsSteps } from './long-calls.ts';
import type { Compiler } from './plan-compiler.ts';
import { compileSubquery } from './subquery.ts';

type Args = readonly CompiledExpression[];
type Parent = Extract<Expression, { args: unknown }>;

export function compileEither(expression: Expression, layout: Layout, compiler: Compiler): CompiledExpression {
  return 'args' in expression && canPause(expression)
    ? { pauses: true, evaluate: compilePausing(expression, layout, compiler) }
    : { pauses: false, evaluate: compileExpression(expression, layout) };
}

/** For a stored expression, which may call routines. Only a subquery needs the compiler of a plan. */
export function compileWithoutSubqueries(expression: Expression, layout: Layout): CompiledExpression {
  return compileStepwise(expression, layout, undefined as never);
}

/** For a caller that can pause anyway. Costly calls that prove too many to make at once are made again in steps. */
export function compileStepwise(expression: Expression, layout: Layout, compiler: Compiler): CompiledExpression {
  if (needsSteps([expression]))
    return { pauses: true, evaluate: compilePausing(expression as Parent, layout, compiler) };
  const compiled = compileEither(expression, layout, compiler);
  if (compiled.pauses || countLongOperations(expression) === 0) return compiled;
  let inSteps: PausingEvaluator | undefined;
  function* evaluate(row: Row, frame: PureFrame): Task<Value> {
    if (sliceOver()) yield;
    const value = tryAtOnce(compiled.evaluate as Evaluator, row, frame);
    if (value !== undefined) return value;
    yield;
    inSteps ??= compilePausing(expression as Parent, layout, compiler);
    return yield* inSteps(row, frame);
  }
  return { pauses: true, evaluate };
}

function compilePausing(expression: Parent, layout: Layout, compiler: Compiler): PausingEvaluator {
  if (expression.kind === 'subquery') return compileSubquery(expression, layout, compiler);
  if (expression.kind === 'let') return compileLet(expression, layout, compiler);
  const args = expression.args.map((arg) => compileStepwise(arg, layout, compiler));
  switch (expression.kind) {
    case 'and':
    case 'or':
      return compileConnective(args, expression.kind === 'or');
    case 'coalesce':
      return compileCoalesce(args);
    case 'case':
      return compileCase(args);
    case 'anySubquery':
      return compileAnySubquery(expression, compilePausingRow(args), layout, compiler);
    case 'call':
      if (isPausing(expression.callee)) return compileCall(expression.callee, args);
      break;
    case 'cast': {
      const { convert, mayBeLong } = expression.cast;
      if (convert && mayBeLong) return compileCall(asCall(convert), args);
      break;
    }
    case 'quantified': {
      const { operator, quantifier } = expression;
      if (typeof operator === 'object' && isPausing(operator)) {
        return compileQuantified(operator, args, quantifier === 'any');
      }
    }
  }
  return compileEager(expression, args);
}

function isPausing({ routine }: Resolved<PausingRoutine | ScalarRoutine>): boolean {
  return routine.kind === 'pausing' || routine.mayBeLong === true;
}

function asCall(convert: NonNullable<Cast['convert']>): Resolved<ScalarRoutine> {
  return { routine: scalar('cast', ['any'], 'any', convert), types: { args: [], result: Types.unknown } };
}

function bindPausing({ routine, types }: Resolved<PausingRoutine | ScalarRoutine>): Callee<Task<Value>> {
  if (routine.kind === 'pausing') return routine.bind(types) as Callee<Task<Value>>;
  const body = routine.bind(types) as Callee<Value>;
  return (frame, ...values) => finishCall(() => body(frame, ...values));
}

/** Long values are reserved while they wait for the later ones. */
export function compilePausingRow(args: Args): (row: Row, frame: PureFrame) => Task<Row> {
  const blank = nullRow(args.length);
  return function* (row, frame) {
    const values = blank.slice();
    let reservedBytes = 0;
    try {
      for (let i = 0, bytes = 0; i < args.length; i++) {
        const arg = args[i];
        if (bytes - reservedBytes > UNRESERVED_ROW_BYTES) {
          frame.memory.reserve(bytes - reservedBytes);
          reservedBytes = bytes;
        }
        values[i] = arg.pauses ? yield* arg.evaluate(row, frame) : arg.evaluate(row, frame);
        bytes = growRow(bytes, values[i]);
        if (sliceOver()) yield;
      }
      return values;
    } finally {
      if (reservedBytes > 0) frame.memory.release(reservedBytes);
    }
  };
}

/** A node that always needs all its arguments is the ordinary closure, run over a row of their values. */
function compileEager(expression: Parent, args: Args): PausingEvaluator {
  const columns = expression.args.map(({ type }, id): Expression => ({ kind: 'column', id, type }));
  const apply = compileExpression({ ...expression, args: columns } as Expression, [...columns.keys()]);
  const evaluateArgs = compilePausingRow(args);
  return function* (row, frame) {
    return apply(yield* evaluateArgs(row, frame), frame);
  };
}

function compileCall(callee: Resolved<PausingRoutine | ScalarRoutine>, args: Args): PausingEvaluator {
  const { routine } = callee;
  const body = bindPausing(callee);
  const evaluateArgs = compilePausingRow(args);
  return function* (row, frame) {
    const values = yield* evaluateArgs(row, frame);
    return !routine.acceptsNull && values.includes(null) ? null : yield* body(frame, ...values);
  };
}

function compileQuantified(
  operator: Resolved<PausingRoutine | ScalarRoutine>,
  args: Args,
  decisive: boolean,
): PausingEvaluator {
  const body = bindPausing(operator);
  const strict = !operator.routine.acceptsNull;
  const evaluateArgs = compilePausingRow(args);
  return function* (row, frame) {
    const [value, elements] = yield* evaluateArgs(row, frame);
    if (elements === null) return null;
    let result: boolean | null = !decisive;
    for (const element of elements as Value[]) {
      const outcome = strict && (value === null || element === null) ? null : yield* body(frame, value, element);
      if (outcome === decisive) return decisive;
      if (outcome === null) result = null;
      if (sliceOver()) yield;
    }
    return result;
  };
}

function compileLet({ id, args, each }: Let, layout: Layout, compiler: Compiler): PausingEvaluator {
  const value = compileStepwise(args[0], layout, compiler);
  const body = compileStepwise(args[1], layoutWithout(id, layout), compiler);
  const units = unitsOf([args[1]]);
  return function* (row, frame) {
    const shadowed = frame.outer[id];
    const whole = value.pauses ? yield* value.evaluate(row, frame) : value.evaluate(row, frame);
    let result: Value = true;
    for (const member of each ? ((whole as Value[] | null) ?? []) : [whole]) {
      frame.outer[id] = member;
      result = body.pauses ? yield* body.evaluate(row, frame) : body.evaluate(row, frame);
      if (each && sliceOver(units)) yield;
    }
    frame.outer[id] = shadowed;
    return result;
  };
}

function compileConnective(args: Args, decisive: boolean): PausingEvaluator {
  return function* (row, frame) {
    let result: boolean | null = !decisive;
    for (const arg of args) {
      const value = arg.pauses ? yield* arg.evaluate(row, frame) : arg.evaluate(row, frame);
      if (value === decisive) return decisive;
      if (value === null) result = null;
    }
    return result;
  };
}

function compileCoalesce(args: Args): PausingEvaluator {
  return function* (row, frame) {
    for (const arg of args) {
      const value = arg.pauses ? yield* arg.evaluate(row, frame) : arg.evaluate(row, frame);
      if (value !== null) return value;
    }
    return null;
  };
}

function compileCase(args: Args): PausingEvaluator {
  const otherwise = args.length - 1;
  return function* (row, frame) {
    let chosen = args[otherwise];
    for (let i = 0; i < otherwise; i += 2) {
      const condition = args[i];
      if ((condition.pauses ? yield* condition.evaluate(row, frame) : condition.evaluate(row, frame)) !== true)
        continue;
      chosen = args[i + 1];
      break;
    }
    return chosen.pauses ? yield* chosen.evaluate(row, frame) : chosen.evaluate(row, frame);
  };
}
