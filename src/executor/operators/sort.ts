import type { Expression } from '../../sql/plan/expression.ts';
import type { Sort } from '../../sql/plan/plan.ts';
import { collated } from '../../sql/types/collated.ts';
import type { Row } from '../../sql/types/type.ts';
import { consume, type Rows } from '../collections/batch.ts';
import { Sorter, type SortOrder } from '../collections/sorter.ts';
import { compileAll, compileRow } from '../expressions/compile.ts';
import { type Evaluator, layoutOf, NO_ROW, slotOf, unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { keyPart } from '../rows/key-codec.ts';
import { columnsCodec } from '../rows/row-codec.ts';

interface CompiledSort {
  readonly source: Operator;
  readonly order: SortOrder;
  readonly counts: readonly Evaluator[] | undefined;
  /** Gives the keys that are not columns. */
  readonly extend: ((row: Row, frame: PureFrame) => Row) | undefined;
  readonly width: number;
  readonly units: number;
}

/** A key that is not a column of the input rides at the end of its row while that is sorted. */
export function compileSort(sort: Sort, compiler: Compiler): Operator {
  const { input, keys, keep } = sort;
  const source = compiler.plan(input, sort);
  const layout = layoutOf(input.columns);
  const computed: Expression[] = [];
  const slots = keys.map(({ value }) => {
    const slot = slotOf(value, layout);
    return slot >= 0 ? slot : layout.length + computed.push(value) - 1;
  });
  const parts = keys.map((key) => keyPart(collated(key.value.type, key.sorting), key.descending, key.nullsFirst));
  const order: SortOrder = { codec: columnsCodec([...input.columns, ...computed]), parts, slots };
  const counts = keep && compileAll(keep, []);
  const units = unitsOf(computed);
  const extend = computed.length > 0 ? compileRow(compileAll(computed, layout)) : undefined;
  const compiled = { source, order, counts, extend, width: layout.length, units };
  return (frame) => sortedRows(frame, compiled);
}

function* sortedRows(frame: PureFrame, { source, order, counts, extend, width, units }: CompiledSort): Rows {
  const sorter = new Sorter(order, frame, counts && rowsWanted(counts, frame));
  try {
    yield* consume(source(frame), units, (row) => {
      if (extend) row.push(...extend(row, frame));
      return sorter.add(row) ? sorter.flush() : undefined;
    });
    for (const batch of sorter.sorted()) {
      if (extend && Array.isArray(batch)) for (const row of batch) row.length = width;
      yield batch;
    }
  } finally {
    sorter.close();
  }
}

function rowsWanted(counts: readonly Evaluator[], frame: PureFrame): number {
  let sum = 0;
  for (const count of counts) sum += Number(count(NO_ROW, frame) ?? Number.POSITIVE_INFINITY);
  return Math.max(sum, 1);
}
