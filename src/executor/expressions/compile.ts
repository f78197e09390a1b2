// Compiles an expression that cannot pause to a tree of closures.

import { invariant } from '../../base/errors.ts';
import { checkFirstTry, spend, UnpausedWork } from '../../base/task.ts';
import type { Call, ColumnId, Conversion, Expression, Fit, Let, Test } from '../../sql/plan/expression.ts';
import { mapElements } from '../../sql/types/array-shape.ts';
import { checkedArray } from '../../sql/types/array-size.ts';
import type { Datum, Order, Row, Value } from '../../sql/types/type.ts';
import type { PureFrame } from '../frame.ts';
import { orderOf } from '../rows/key-codec.ts';
import { nullRow } from '../rows/row-codec.ts';
import { compileArithmetic } from './arithmetic.ts';
import { compileComparison } from './comparison.ts';
import { type Callee, type Evaluator, type Layout, unitsOf } from './evaluator.ts';
import { Footprint, growRow } from './footprint.ts';
import { beforeCall, withoutPauses } from './long-calls.ts';
import { compileQuantified } from './quantified.ts';

export function compileExpression(expression: Expression, layout: Layout): Evaluator {
  const footprint = Footprint.of(expression);
  const evaluate = compilePart(expression, layout, footprint);
  return footprint?.whole(evaluate) ?? evaluate;
}

function compilePart(expression: Expression, layout: Layout, footprint: Footprint | undefined): Evaluator {
  const evaluate = compileNode(expression, layout, footprint);
  return footprint && 'args' in expression ? footprint.part(evaluate) : evaluate;
}

function compileNode(expression: Expression, layout: Layout, footprint: Footprint | undefined): Evaluator {
  switch (expression.kind) {
    case 'constant': {
      const { value } = expression;
      return () => value;
    }
    case 'parameter': {
      const { index } = expression;
      return (_row, frame) => frame.parameters[index];
    }
    case 'column':
      return compileColumn(expression.id, layout);
    case 'let':
      return compileLet(expression, layout, footprint);
    case 'subquery':
    case 'anySubquery':
      invariant(false, 'a subquery stands only where a pause is possible');
  }
  const args = expression.args.map((arg) => compilePart(arg, layout, footprint));
  switch (expression.kind) {
    case 'call':
      return compileArithmetic(expression, args, layout) ?? compileCall(expression, args);
    case 'cast':
      return compileCast(expression, args[0]);
    case 'fit':
      return compileFit(expression, args[0]);
    case 'compare':
      return compileComparison(expression, args, layout);
    case 'quantified':
      return compileQuantified(expression, args);
    case 'and':
    case 'or':
      return compileConnective(args, expression.kind === 'or');
    case 'coalesce':
      return compileCoalesce(args);
    case 'array':
    case 'row': {
      const evaluate = compileRow(args);
      return (row, frame) => checkedArray(evaluate(row, frame));
    }
    case 'greatest':
    case 'least':
      return compileExtreme(args, orderOf(expression.args[0].type), expression.kind === 'greatest' ? 1 : -1);
    case 'case':
      return compileCase(args);
    default:
      return compileTest(expression.kind, args[0]);
  }
}

export function compileAll(expressions: readonly Expression[], layout: Layout): Evaluator[] {
  return expressions.map((expression) => compileExpression(expression, layout));
}

/** Gives a new row of the evaluators' values. */
export function compileRow(values: readonly Evaluator[]): (row: Row, frame: PureFrame) => Row {
  const blank = nullRow(values.length);
  return (row, frame) => {
    const result = blank.slice();
    for (let i = 0, bytes = 0; i < values.length; i++) {
      result[i] = values[i](row, frame);
      if (typeof result[i] !== 'number') bytes = growRow(bytes, result[i]);
    }
    return result;
  };
}

/** The layout in which the body of a `let` finds its column in `Frame.outer`. */
export function layoutWithout(id: ColumnId, layout: Layout): Layout {
  return layout.includes(id) ? layout.map((other) => (other === id ? Number.NaN : other)) : layout;
}

function compileColumn(id: ColumnId, layout: Layout): Evaluator {
  const slot = layout.indexOf(id);
  return slot >= 0 ? (row) => row[slot] : (_row, frame) => frame.outer[id];
}

function compileLet({ id, args, each }: Let, layout: Layout, footprint: Footprint | undefined): Evaluator {
  const value = compilePart(args[0], layout, footprint);
  const body = compilePart(args[1], layoutWithout(id, layout), footprint);
  const units = each ? unitsOf([args[1]]) : 0;
  return (row, frame) => {
    // A table's stored expressions number their columns apart from the statement that runs them.
    const shadowed = frame.outer[id];
    const whole = value(row, frame);
    try {
      frame.outer[id] = whole;
      if (!each) return body(row, frame);
      const work = new UnpausedWork();
      for (const element of (whole as Value[] | null) ?? []) {
        spend(units);
        checkFirstTry(work);
        beforeCall(element);
        frame.outer[id] = element;
        body(row, frame);
      }
      return true;
    } finally {
      // After too much work at once, the expression around this one is computed again in steps.
      frame.outer[id] = shadowed;
    }
  };
}

function compileCall({ callee: { routine, types } }: Call, args: readonly Evaluator[]): Evaluator {
  const body = routine.kind === 'scalar' ? (routine.bind(types) as Callee<Value>) : withoutPauses(routine, types);
  const strict = !routine.acceptsNull;
  const [first, second, third] = args;
  switch (args.length) {
    case 1:
      return (row, frame) => {
        const a = first(row, frame);
        beforeCall(a);
        return strict && a === null ? null : body(frame, a);
      };
    case 2:
      return (row, frame) => {
        const a = first(row, frame);
        const b = second(row, frame);
        beforeCall(a, b);
        return strict && (a === null || b === null) ? null : body(frame, a, b);
      };
    case 3:
      return (row, frame) => {
        const a = first(row, frame);
        const b = second(row, frame);
        const c = third(row, frame);
        beforeCall(a, b);
        return strict && (a === null || b === null || c === null) ? null : body(frame, a, b, c);
      };
  }
  const evaluateArgs = compileRow(args);
  return (row, frame) => {
    const values = evaluateArgs(row, frame);
    beforeCall(values);
    return strict && values.includes(null) ? null : body(frame, ...values);
  };
}

function compileCast({ cast }: Conversion, source: Evaluator): Evaluator {
  const convert = cast.convert as Callee<Value> | undefined;
  if (!convert) return source;
  return (row, frame) => {
    const value = source(row, frame);
    beforeCall(value);
    return value === null ? null : convert(frame, value);
  };
}

function compileFit({ type, typmod, explicit }: Fit, source: Evaluator): Evaluator {
  const { modifier } = type.element ?? type;
  invariant(modifier, `type ${type.name} has a modifier`);
  const fit = (value: Value): Value => (value === null ? null : modifier.apply(value, typmod, explicit));
  return (row, frame) => {
    const value = source(row, frame);
    beforeCall(value);
    if (!type.element || value === null) return fit(value);
    spend((value as Value[]).length);
    return mapElements(value as Value[], fit);
  };
}

/** `decisive` ends it early: true for OR, false for AND. */
function compileConnective(args: readonly Evaluator[], decisive: boolean): Evaluator {
  return (row, frame) => {
    let result: boolean | null = !decisive;
    for (let i = 0; i < args.length; i++) {
      const value = args[i](row, frame);
      if (value === decisive) return decisive;
      if (value === null) result = null;
    }
    return result;
  };
}

function compileCoalesce(args: readonly Evaluator[]): Evaluator {
  return (row, frame) => {
    let value: Value = null;
    for (let i = 0; value === null && i < args.length; i++) value = args[i](row, frame);
    return value;
  };
}

function compileExtreme(args: readonly Evaluator[], order: Order, sign: 1 | -1): Evaluator {
  return (row, frame) => {
    let best: Datum | null = null;
    for (const arg of args) {
      const value = arg(row, frame);
      beforeCall(value);
      if (value !== null && (best === null || order.compare(value, best) * sign > 0)) best = value;
    }
    return best;
  };
}

function compileCase(args: readonly Evaluator[]): Evaluator {
  const otherwise = args.length - 1;
  return (row, frame) => {
    for (let i = 0; i < otherwise; i += 2) if (args[i](row, frame) === true) return args[i + 1](row, frame);
    return args[otherwise](row, frame);
  };
}

function compileTest(kind: Test['kind'], operand: Evaluator): Evaluator {
  if (kind === 'not') {
    return (row, frame) => {
      const value = operand(row, frame);
      return value === null ? null : !value;
    };
  }
  const wanted = kind === 'isNull' ? null : kind === 'isTrue';
  return (row, frame) => operand(row, frame) === wanted;
}
