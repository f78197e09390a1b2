// Scalar, EXISTS and ARRAY subqueries.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Subquery } from '../../sql/plan/expression.ts';
import { ArrayStack, type ArrayValue } from '../../sql/types/array-shape.ts';
import { approximateBytes, checkCompositeBytes, checkElementCount } from '../../sql/types/array-size.ts';
import type { Value } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { Reservation } from '../collections/reservation.ts';
import type { PureFrame } from '../frame.ts';
import { Correlation } from './correlation.ts';
import type { Layout, PausingEvaluator } from './evaluator.ts';
import type { Compiler } from './plan-compiler.ts';

const READERS: Record<Subquery['form'], (rows: Rows, memory: MemoryBudget) => Task<Value>> = {
  scalar: readScalar,
  exists: readExistence,
  array: readArray,
};

/** Starting a plan's generators costs about a microsecond. */
export const UNITS_PER_START = 10;

export function compileSubquery({ form, plan, type }: Subquery, layout: Layout, compiler: Compiler): PausingEvaluator {
  const correlation = new Correlation(plan, layout, compiler);
  const input = compiler.repeated().plan(plan);
  const read = form === 'array' && plan.columns[0].type === type ? readArrays : READERS[form];
  const compute = (frame: PureFrame, memory: MemoryBudget): Task<Value> => read(input(frame), memory);
  if (correlation.reusable) {
    return function* (_row, frame) {
      const kept = correlation.kept<Value>(frame);
      return kept === undefined ? yield* correlation.keep(frame, compute) : kept;
    };
  }
  return function* (row, frame) {
    if (sliceOver(UNITS_PER_START)) yield;
    correlation.bind(row, frame);
    const memory = new Reservation(frame.memory);
    try {
      return yield* compute(frame, memory);
    } finally {
      memory.releaseAll();
    }
  };
}

function* readScalar(rows: Rows, memory: MemoryBudget): Task<Value> {
  let value: Value | undefined;
  for (const batch of rows) {
    if (!Array.isArray(batch)) yield batch;
    else if (value === undefined && batch.length === 1) value = batch[0][0];
    else {
      const message = 'more than one row returned by a subquery used as an expression';
      throw new SqlError(SqlState.cardinalityViolation, message);
    }
  }
  memory.reserve(approximateBytes(value ?? null));
  return value ?? null;
}

function* readExistence(rows: Rows): Task<Value> {
  for (const batch of rows) {
    if (Array.isArray(batch)) return true;
    yield batch;
  }
  return false;
}

function* readArray(rows: Rows, memory: MemoryBudget): Task<Value> {
  const elements: Value[] = [];
  let totalBytes = 0;
  for (const batch of rows) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    const bytes = batch.reduce((sum, row) => sum + approximateBytes(row[0]), 0);
    totalBytes += bytes;
    checkCompositeBytes(totalBytes);
    checkElementCount(elements.length + batch.length);
    memory.reserve(bytes);
    for (const row of batch) elements.push(row[0]);
  }
  return elements;
}

/** `ARRAY(SELECT ...)` of arrays has one more dimension than they have. */
function* readArrays(rows: Rows, memory: MemoryBudget): Task<Value> {
  const stack = new ArrayStack();
  for (const array of (yield* readArray(rows, memory)) as (ArrayValue | null)[]) {
    stack.add(array);
    if (sliceOver(1 + ((array?.length ?? 0) >> 3))) yield;
  }
  return stack.finish();
}
