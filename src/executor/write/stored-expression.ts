// The expressions in a table's definition, from their stored trees to functions of a row.

import { runAtOnce } from '../../base/descent.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { bindStoredExpression } from '../../sql/bind/table-expressions.ts';
import { DerivedFrame } from '../../sql/functions/derived-frame.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { callsStored, columnsUsed, mayBeLong, someExpression } from '../../sql/plan/walk.ts';
import type { Index, KeySource, Table } from '../../sql/schema/objects.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import { DEFAULT_STYLES, type Styles } from '../../sql/types/type.ts';
import { compileExpression } from '../expressions/compile.ts';
import { type Evaluator, type PausingEvaluator, unitsOf } from '../expressions/evaluator.ts';
import { compileWithoutSubqueries } from '../expressions/pausing.ts';
import type { Frame, PureFrame } from '../frame.ts';

export interface RowFunction {
  readonly evaluate: Evaluator;
  /** Only where it calls a stored routine or a function that pauses, which `evaluate` lets neither wait, write nor take long. */
  readonly inSteps?: PausingEvaluator;
  readonly callsRoutines?: boolean;
  /** The columns that it reads. */
  readonly positions: readonly number[];
  readonly units: number;
}

export function rowFunctionOf(expression: Expression, table: Table): RowFunction {
  const layout = table.columns.map((_, position) => position);
  const callsRoutines = someExpression(expression, callsStored);
  const stepwise =
    callsRoutines ||
    mayBeLong(expression) ||
    someExpression(expression, (part) => part.kind === 'call' && part.callee.routine.kind === 'pausing')
      ? compileWithoutSubqueries(expression, layout)
      : undefined;
  return {
    evaluate: compileExpression(expression, layout),
    inSteps: stepwise?.pauses ? stepwise.evaluate : undefined,
    callsRoutines,
    positions: [...columnsUsed(expression)],
    units: unitsOf([expression]),
  };
}

export function* evaluateInSteps({ evaluate, inSteps }: RowFunction, row: Row, frame: PureFrame): Task<Value> {
  return inSteps ? yield* inSteps(row, frame) : evaluate(row, frame);
}

export function* compileStored(
  stored: StoredExpression,
  table: Table,
  names: NameEnvironment,
  type: Type = Types.bool,
  typmod = -1,
): Task<RowFunction> {
  if (sliceOver(100 + table.columns.length)) yield;
  return rowFunctionOf(bindStoredExpression(stored, table, names, { type, typmod }), table);
}

/**
 * For what decides where a row is kept. An immutable function may still read a setting, as the text of a float or an
 * abbreviated time zone does, and a session with another setting would then not find the row's entry to remove it.
 */
export function sameInEverySession({ evaluate, ...rest }: RowFunction): RowFunction {
  const { inSteps } = rest;
  if (!inSteps || !rest.callsRoutines) {
    return {
      ...rest,
      evaluate: (row, frame) => evaluate(row, withDefaultFormats(frame)),
      inSteps: inSteps && ((row, frame) => inSteps(row, withDefaultFormats(frame))),
    };
  }
  return {
    ...rest,
    evaluate: (row, frame) => {
      const known = recentValues(frame, inSteps).find((recent) => hasInputs(recent, rest.positions, row));
      return known ? known.value : runAtOnce(computeKey(inSteps, row, frame), 'a function', 'an index');
    },
    inSteps: function* (row, frame) {
      const recents = recentValues(frame, inSteps);
      const known = recents.find((recent) => hasInputs(recent, rest.positions, row)) ?? {
        inputs: rest.positions.map((position) => row[position]),
        value: yield* computeKey(inSteps, row, frame),
      };
      if (recents[0] !== known) recents.splice(0, 2, known, ...recents.slice(0, 1));
      return known.value;
    },
  };
}

function computeKey(inSteps: PausingEvaluator, row: Row, frame: PureFrame): Task<Value> {
  const session = frame.inSession();
  return session.routines.computeKey(session, inSteps(row, frame), withDefaultFormats(frame) !== frame);
}

interface RecentValue {
  readonly inputs: readonly Value[];
  readonly value: Value;
}

/** Storing a row cannot pause, so it finds here what was computed in steps for the row's old and new versions. */
function recentValues({ kept }: PureFrame, inSteps: PausingEvaluator): RecentValue[] {
  if (!kept.has(inSteps)) kept.set(inSteps, []);
  return kept.get(inSteps) as RecentValue[];
}

function hasInputs({ inputs }: RecentValue, positions: readonly number[], row: Row): boolean {
  return positions.every((position, i) => Object.is(row[position], inputs[i]));
}

function withDefaultFormats(frame: PureFrame): PureFrame {
  const { timeZone, extraFloatDigits, styles, kept } = frame;
  if (timeZone === 'UTC' && extraFloatDigits > 0 && styles === DEFAULT_STYLES) return frame;
  if (!kept.has(DefaultFormatFrame)) kept.set(DefaultFormatFrame, new DefaultFormatFrame(frame));
  return kept.get(DefaultFormatFrame) as DefaultFormatFrame;
}

/** A statement's frame, as if its session had changed no setting. */
class DefaultFormatFrame extends DerivedFrame<PureFrame> implements PureFrame {
  readonly parameters = this.frame.parameters;
  readonly outer = this.frame.outer;
  readonly kept = this.frame.kept;
  readonly view = this.frame.view;
  readonly temp = this.frame.temp;

  constructor(frame: PureFrame) {
    super(frame.memory, frame);
  }

  override get timeZone(): string {
    return 'UTC';
  }

  override get extraFloatDigits(): number {
    return 1;
  }

  override get styles(): Styles {
    return DEFAULT_STYLES;
  }

  split(): undefined {}

  override inSession(): Frame {
    return this.frame.inSession();
  }
}

export function* compilePredicate(
  { predicate }: Index,
  table: Table,
  names: NameEnvironment,
): Task<RowFunction | undefined> {
  return predicate && sameInEverySession(yield* compileStored(predicate, table, names));
}

export function* compileSources(
  sources: readonly KeySource[],
  table: Table,
  names: NameEnvironment,
): Task<RowFunction[]> {
  const compiled: RowFunction[] = [];
  for (const source of sources) {
    if ('column' in source)
      compiled.push({ evaluate: (row) => row[source.column], positions: [source.column], units: 1 });
    else
      compiled.push(
        sameInEverySession(yield* compileStored(source.expression, table, names, names.schema.type(source.type))),
      );
  }
  return compiled;
}
