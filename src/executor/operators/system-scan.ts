// Reading a relation of pg_catalog, information_schema or `sys`.

import { SqlError } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Lookup, SystemScan } from '../../sql/plan/plan.ts';
import { canPause, idsOf, isVolatile, usesAny } from '../../sql/plan/walk.ts';
import type { Value } from '../../sql/types/type.ts';
import { compileExpression } from '../expressions/compile.ts';
import { layoutOf } from '../expressions/evaluator.ts';
import type { Operator, PureFrame, Sought } from '../frame.ts';

/** No name is longer, so the rest of a pattern's literal start adds nothing. */
const PATTERN_START = 256;

/** The `condition` of a filter above it only spares work, and must still be applied to the rows. */
export function compileSystemScan(scan: SystemScan, condition?: Expression): Operator {
  const { relation, positions, lookup, isStored } = scan;
  const seek = lookup && compileLookup(lookup);
  const tests = new Map<string, ReturnType<typeof compileColumnTest>>();
  const testOf = (name: string, frame: PureFrame): ((value: Value) => boolean) | undefined => {
    if (!tests.has(name)) tests.set(name, condition && compileColumnTest(scan, name, condition));
    const test = tests.get(name);
    return test && ((value) => test(value, frame));
  };
  return (frame) =>
    (isStored ? frame.inSession().asStoredCode() : frame.inSession()).systemRows(relation, {
      positions,
      sought: seek?.(frame),
      testOf: (name) => testOf(name, frame),
    });
}

function compileLookup({ column, form, args }: Lookup): (frame: PureFrame) => Sought | undefined {
  const evaluators = args.map((arg) => compileExpression(arg, layoutOf([])));
  return (frame) => {
    const values = evaluators.flatMap((evaluate) => evaluate([], frame)) as Value[];
    spend(values.length);
    if (form === 'values' || values[0] === null) return { column, values };
    const { start, isWhole } = (form === 'like' ? startOfLike : startOfRegex)(values[0] as string);
    if (isWhole) return { column, values: [start] };
    return start ? { column, prefix: start } : undefined;
  };
}

interface LiteralStart {
  readonly start: string;
  /** The pattern matches nothing but `start`. */
  readonly isWhole: boolean;
}

function startOfLike(pattern: string): LiteralStart {
  const [written] = /^(?:[^%_\\]|\\.)*/s.exec(pattern.slice(0, PATTERN_START)) as RegExpExecArray;
  return { start: written.replace(/\\(.)/gs, '$1'), isWhole: written === pattern };
}

/** Knows only `^word`, `^word$` and `^(word)$`, with `.*` after the word or not. */
function startOfRegex(pattern: string): LiteralStart {
  const parts = /^\^(?:\((\w+)(\.\*)?\)|(\w+)(\.\*)?)(\$)?$/.exec(pattern.length > PATTERN_START ? '' : pattern);
  if (!parts) return { start: '', isWhole: false };
  return { start: parts[1] ?? parts[3], isWhole: !!parts[5] && !(parts[2] ?? parts[4]) };
}

/** A `sys` view reads only the nodes, times and databases that the condition can accept. */
function compileColumnTest(
  scan: SystemScan,
  columnName: string,
  condition: Expression,
): ((value: Value, frame: PureFrame) => boolean) | undefined {
  const column = scan.columns.find(({ name }) => name === columnName);
  if (!column) return undefined;
  const others = new Set([...idsOf(scan)].filter((id) => id !== column.id));
  const tests = (condition.kind === 'and' ? condition.args : [condition])
    .filter((term) => !usesAny(term, others) && !isVolatile(term) && !canPause(term))
    .map((term) => compileExpression(term, layoutOf([column])));
  if (tests.length === 0) return undefined;
  return (value, frame) => {
    try {
      return tests.every((test) => test([value], frame) === true);
    } catch (error) {
      // Read the rows anyway. The filter raises the same error if one of its rows reaches this condition.
      if (error instanceof SqlError) return true;
      throw error;
    }
  };
}
