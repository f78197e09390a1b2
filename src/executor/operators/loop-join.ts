import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { LoopJoin } from '../../sql/plan/plan.ts';
import { somePlan } from '../../sql/plan/walk.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import { Batch, consume, type Rows } from '../collections/batch.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import { Correlation } from '../expressions/correlation.ts';
import { layoutOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import { UNITS_PER_START } from '../expressions/subquery.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { columnsCodec } from '../rows/row-codec.ts';
import { Pairing } from './pairing.ts';

export function compileLoopJoin(join: LoopJoin, compiler: Compiler): Operator {
  const left = compiler.plan(join.left);
  const correlation = new Correlation(join.right, layoutOf(join.left.columns), compiler);
  const right = compileRight(join, correlation, compiler.repeated());
  const pairing = new Pairing(join);

  function* joinRow(row: Row, frame: PureFrame, output: Batch): Rows {
    let pair = pairing.pad(row);
    let matched = false;
    correlation.bind(row, frame);
    candidates: for (const batch of right(frame)) {
      if (!Array.isArray(batch)) yield batch;
      else {
        if (sliceOver()) yield* output.pause();
        correlation.bind(row, frame);
        for (const other of batch) {
          for (let slot = 0; slot < other.length; slot++) pair[pairing.leftWidth + slot] = other[slot];
          if (pairing.matches(pair, frame) ?? (yield* pairing.matchesInSteps(pair, frame))) {
            matched = true;
            if (!pairing.givesPairs) break candidates;
            if (output.add(pair, approximateBytes(other))) yield output.take();
            pair = pairing.pad(row);
          }
          if (sliceOver(pairing.units)) yield* output.pause();
          correlation.bind(row, frame);
        }
      }
    }
    const last = pairing.conclude(row, matched);
    if (last && output.add(last, 0)) yield output.take();
  }

  return function* (frame) {
    const output = new Batch();
    for (const batch of left(frame)) {
      if (!Array.isArray(batch)) {
        yield batch;
        continue;
      }
      for (const row of batch) {
        yield* joinRow(row, frame, output);
        if (sliceOver(UNITS_PER_START)) yield* output.pause();
      }
      if (output.hasRows) yield output.take();
    }
  };
}

function compileRight({ left, right: plan }: LoopJoin, correlation: Correlation, compiler: Compiler): Operator {
  const source = compiler.plan(plan);
  // As in `SELECT generate_series(...)`, whose rows are read once and so need not be kept.
  const isReadOnce = plan.kind === 'functionScan' && left.kind === 'values' && left.rows.length === 1;
  if (!correlation.reusable) return source;
  const isPerRow = somePlan(
    plan,
    (node) => node.kind === 'functionScan' && node.calls.some(({ callee }) => callee.routine.isPerRow),
  );
  if (isReadOnce || isPerRow) return source;
  const codec = columnsCodec(plan.columns);
  function* buffer(frame: PureFrame, memory: MemoryBudget): Task<RowBuffer> {
    const rows = new RowBuffer(codec, memory);
    yield* consume(source(frame), 1, (row) => void rows.add(row));
    return rows;
  }
  return function* (frame) {
    yield* (correlation.kept<RowBuffer>(frame) ?? (yield* correlation.keep(frame, buffer))).read();
  };
}
