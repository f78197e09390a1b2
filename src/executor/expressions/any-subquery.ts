// `(values) operator ANY (subquery)`: true if some row compares true, else NULL if some row compares NULL.

import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { AnySubquery } from '../../sql/plan/expression.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import { NOWHERE } from '../collections/arena.ts';
import { consume, type Rows } from '../collections/batch.ts';
import { KeyTable } from '../collections/key-table.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { orderOf } from '../rows/key-codec.ts';
import { RowCodec } from '../rows/row-codec.ts';
import { comparerFor } from './comparison.ts';
import { Correlation } from './correlation.ts';
import type { Layout, PausingEvaluator } from './evaluator.ts';
import { compileRowKey } from './key.ts';
import type { Compiler } from './plan-compiler.ts';
import { UNITS_PER_START } from './subquery.ts';

type Outcome = boolean | null;
type RowComparer = (values: Row, row: Row) => Outcome;
/** What is kept of a subquery that runs once: enough to answer for any values. */
type Summary = (values: Row) => Task<Outcome>;
type Summariser = (frame: PureFrame, memory: MemoryBudget) => Task<Summary>;

export function compileAnySubquery(
  expression: AnySubquery,
  evaluateArgs: (row: Row, frame: PureFrame) => Task<Row>,
  layout: Layout,
  compiler: Compiler,
): PausingEvaluator {
  const { operator, plan, args } = expression;
  const correlation = new Correlation(plan, layout, compiler);
  const input = compiler.repeated().plan(plan);
  const compare = compileRowComparison(expression);
  if (!correlation.reusable) {
    return function* (row, frame) {
      const values = yield* evaluateArgs(row, frame);
      if (sliceOver(UNITS_PER_START)) yield;
      correlation.bind(row, frame);
      return yield* search(input(frame), values, compare, true);
    };
  }
  const summarise = (operator === '=' ? summariseByHash : args.length > 1 ? keepRows : summariseByExtremes)(
    expression,
    input,
    compare,
  );
  return function* (row, frame) {
    const summary = correlation.kept<Summary>(frame) ?? (yield* correlation.keep(frame, summarise));
    return yield* summary(yield* evaluateArgs(row, frame));
  };
}

function compileRowComparison({ operator, args }: AnySubquery): RowComparer {
  const equal = args.map(({ type }) => comparerFor('=', type));
  const holds = args.map(({ type }) => comparerFor(operator, type));
  const isOrdering = operator !== '=' && operator !== '<>';
  return (values, row) => {
    let hasNull = false;
    for (let i = 0; i < args.length; i++) {
      const value = values[i];
      const other = row[i];
      if (value === null || other === null) {
        // A later field can still show that the rows differ, but not which comes first.
        if (isOrdering) return null;
        hasNull = true;
      } else if (!equal[i](value, other)) return isOrdering ? holds[i](value, other) : operator === '<>';
    }
    return hasNull ? null : operator.endsWith('=');
  };
}

/** Stops at the first row that compares as `best`, the best outcome that is still possible. */
function* search(rows: Rows, values: Row, compare: RowComparer, best: true | null): Task<Outcome> {
  let result: Outcome = false;
  for (const batch of rows) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    for (const row of batch) {
      const outcome = compare(values, row);
      if (outcome === best) return best;
      if (outcome === null) result = null;
    }
    if (sliceOver(batch.length)) yield;
  }
  return result;
}

function summariseByHash({ args, plan }: AnySubquery, input: Operator, compare: RowComparer): Summariser {
  const codec = new RowCodec(args.map((_, slot) => plan.columns[slot].type));
  const keyOf = compileRowKey(args);
  return function* (frame, memory) {
    const keys = new KeyTable(memory);
    const withNulls = new RowBuffer(codec, memory);
    // These matter only to values with a NULL, and for a single column one such row says as much as all.
    const withoutNulls = new RowBuffer(codec, memory);
    yield* consume(input(frame), 1, (row) => {
      if (!keys.add(keyOf(row))) return;
      if (args.some((_, slot) => row[slot] === null)) withNulls.add(row);
      else if (args.length > 1 || withoutNulls.length === 0) withoutNulls.add(row);
    });
    return function* (values) {
      if (values.includes(null)) {
        if ((yield* search(withoutNulls.read(), values, compare, null)) === null) return null;
      } else if (keys.find(keyOf(values)) !== NOWHERE) return true;
      return withNulls.length > 0 && (yield* search(withNulls.read(), values, compare, null));
    };
  };
}

function keepRows({ args, plan }: AnySubquery, input: Operator, compare: RowComparer): Summariser {
  const codec = new RowCodec(args.map((_, slot) => plan.columns[slot].type));
  return function* (frame, memory) {
    const rows = new RowBuffer(codec, memory);
    yield* consume(input(frame), 1, (row) => void rows.add(row));
    return (values) => search(rows.read(), values, compare, true);
  };
}

/** For any operator but `=`, if it holds of some value then it holds of the least or of the greatest. */
function summariseByExtremes({ args }: AnySubquery, input: Operator, compare: RowComparer): Summariser {
  const order = orderOf(args[0].type);
  return function* (frame, memory) {
    let least: Value = null;
    let greatest: Value = null;
    let hasNull = false;
    yield* consume(input(frame), 1, ([value]) => {
      hasNull ||= value === null;
      if (value !== null && (least === null || order.compare(value, least) < 0)) least = value;
      if (value !== null && (greatest === null || order.compare(value, greatest) > 0)) greatest = value;
    });
    memory.reserve(approximateBytes([least, greatest]));
    const witnesses: Row[] = [...(least === null ? [] : [[least], [greatest]]), ...(hasNull ? [[null]] : [])];
    return (values) => search(rowsOf(witnesses), values, compare, true);
  };
}

function* rowsOf(rows: Row[]): Rows {
  if (rows.length > 0) yield rows;
}
