// Hash aggregation. A call with DISTINCT or ORDER BY sorts its arguments by group and folds them at the end.

import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { DerivedFrame } from '../../sql/functions/derived-frame.ts';
import type { Accumulator, CallFrame } from '../../sql/functions/routine.ts';
import type { Aggregate, AggregateCall } from '../../sql/plan/plan.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import { collated } from '../../sql/types/collated.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row } from '../../sql/types/type.ts';
import { Batch, consume, type Rows } from '../collections/batch.ts';
import { KeyTable } from '../collections/key-table.ts';
import { Reservation } from '../collections/reservation.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import { compareRows } from '../collections/sort-rows.ts';
import { Sorter, type SortOrder } from '../collections/sorter.ts';
import { compileAll, compileExpression, compileRow } from '../expressions/compile.ts';
import { type Evaluator, type Layout, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { compileFold, type Fold, slotReaders, type Transition } from '../expressions/fold.ts';
import { compileRowKey } from '../expressions/key.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { keyPart } from '../rows/key-codec.ts';
import { columnsCodec } from '../rows/row-codec.ts';

interface CompiledAggregate {
  readonly aggregate: Aggregate;
  readonly source: Operator;
  readonly calls: readonly CompiledCall[];
  readonly startGrouping: (frame: PureFrame, memory: MemoryBudget) => Grouping;
  readonly units: number;
  readonly repeats: boolean;
}

interface CompiledCall {
  readonly accumulator: Accumulator;
  /** Over a row of the input or, with `sorting`, over one that it made. */
  readonly fold: Fold;
  readonly sorting: Sorting | undefined;
}

/** What is sorted is the group's number, the ORDER BY values, then the arguments. */
interface Sorting {
  readonly order: SortOrder;
  readonly distinct: boolean;
  readonly filter: Evaluator | undefined;
  readonly rowOf: (row: Row, frame: PureFrame) => Row;
}

/** Numbers the groups of one run from 0, in order of appearance. */
interface Grouping {
  groupOf(row: Row): number;
  groupWith(values: Row): number;
  valuesOf(group: number): Row;
}

/** Takes a part's row of group values and saved states. A running aggregate keeps one in `Frame.kept`, by its node. */
export type StateMerger = (row: Row) => undefined;

const ONE_GROUP: Grouping = { groupOf: () => 0, groupWith: () => 0, valuesOf: () => [] };
const PAGE_BITS = 8;
/** A slot and a small object. */
const STATE_BYTES = 64;

export function compileAggregate(aggregate: Aggregate, compiler: Compiler): Operator {
  const { input, groups, calls } = aggregate;
  const source = compiler.plan(input, aggregate);
  const layout = layoutOf(input.columns);
  const compiled = calls.map((call) => compileCall(call, layout));
  const startGrouping = compileGrouping(groups, layout);
  const units = unitsOf([...groups, ...calls.flatMap((call) => [call.filter, ...call.args])]);
  const whole = { aggregate, source, calls: compiled, startGrouping, units, repeats: compiler.repeats };
  return (frame) => aggregateRows(frame, whole);
}

function* aggregateRows(
  frame: PureFrame,
  { aggregate, source, calls, startGrouping, units, repeats }: CompiledAggregate,
): Rows {
  const { groups } = aggregate;
  const memory = new Reservation(frame.memory);
  // Accumulators reserve and never release, so states that are thrown away need a budget of their own.
  const context = repeats ? new DerivedFrame(memory, frame) : frame;
  const states = new GroupStates(calls, frame, context, memory);
  try {
    const grouping = startGrouping(frame, memory);
    if (groups.length === 0) states.addGroup();
    const merge: StateMerger = (row) => states.merge(grouping.groupWith(row.splice(0, groups.length)), row);
    if (!repeats) frame.kept.set(aggregate, merge);
    yield* consume(source(frame), units, (row) => states.add(grouping.groupOf(row), row));
    yield* states.finish(grouping, units);
  } finally {
    if (!repeats) frame.kept.delete(aggregate);
    states.close();
    memory.releaseAll();
  }
}

function compileGrouping(
  groups: Aggregate['groups'],
  layout: Layout,
): (frame: PureFrame, memory: MemoryBudget) => Grouping {
  if (groups.length === 0) return () => ONE_GROUP;
  const evaluate = compileRow(compileAll(groups, layout));
  const keyOf = compileRowKey(groups);
  const codec = columnsCodec(groups);
  return (frame, memory) => {
    const keys = new KeyTable(memory);
    const firstValues = new RowBuffer(codec, memory);
    const groupWith = (values: Row): number => {
      const group = keys.arena.tag(keys.intern(keyOf(values)));
      if (group === firstValues.length) firstValues.add(values);
      return group;
    };
    return {
      groupOf: (row) => groupWith(evaluate(row, frame)),
      groupWith,
      valuesOf: (group) => firstValues.get(group),
    };
  };
}

function compileCall({ callee, args, distinct, sortings, filter, order }: AggregateCall, layout: Layout): CompiledCall {
  const accumulator = callee.routine.bind(callee.types);
  const add = accumulator.add.bind(accumulator) as Transition;
  const acceptsNull = callee.routine.acceptsNull ?? false;
  const passes = filter && compileExpression(filter, layout);
  if (!distinct && order.length === 0) {
    return { accumulator, fold: compileFold(add, acceptsNull, compileAll(args, layout), passes), sorting: undefined };
  }
  const values = [{ kind: 'constant', type: Types.int4, value: 0 } as const, ...order.map((key) => key.value), ...args];
  const parts = [
    keyPart(Types.int4),
    ...order.map((key) => keyPart(collated(key.value.type, key.sorting), key.descending, key.nullsFirst)),
    ...(distinct ? args.map((arg, i) => keyPart(collated(arg.type, sortings?.[i] ?? undefined))) : []),
  ];
  return {
    accumulator,
    fold: compileFold(add, acceptsNull, slotReaders(1 + order.length, args.length)),
    sorting: {
      order: { codec: columnsCodec(values), parts, slots: [...parts.keys()] },
      distinct,
      filter: passes,
      rowOf: compileRow(compileAll(values, layout)),
    },
  };
}

/** The state of every call for every group, in pages so that growing never copies much. */
class GroupStates {
  private readonly pages: unknown[][] = [];
  private readonly sorters: (Sorter | undefined)[];
  private readonly callsRoutines: boolean;
  private groupCount = 0;

  constructor(
    private readonly calls: readonly CompiledCall[],
    private readonly frame: PureFrame,
    private readonly context: CallFrame,
    private readonly memory: MemoryBudget,
  ) {
    this.callsRoutines = calls.some(({ accumulator }) => accumulator.inSteps);
    this.sorters = calls.map(({ sorting }) => sorting && new Sorter(sorting.order, frame));
  }

  addGroup(): void {
    this.memory.reserve(this.calls.length * STATE_BYTES);
    if (this.groupCount >>> PAGE_BITS === this.pages.length) this.pages.push([]);
    const page = this.pages[this.groupCount++ >>> PAGE_BITS];
    for (const { accumulator } of this.calls) page.push(accumulator.start());
  }

  add(group: number, row: Row): Task | undefined {
    const { calls, frame, context } = this;
    if (group === this.groupCount) this.addGroup();
    const page = this.pages[group >>> PAGE_BITS];
    const first = this.firstSlot(group);
    let sortersFull = false;
    for (let i = 0; i < calls.length; i++) {
      const { fold, sorting } = calls[i];
      if (sorting === undefined) {
        page[first + i] = fold(page[first + i], context, row, frame);
      } else if (!sorting.filter || sorting.filter(row, frame) === true) {
        const sorted = sorting.rowOf(row, frame);
        sorted[0] = group;
        if (this.sorters[i]?.add(sorted)) sortersFull = true;
      }
    }
    if (this.callsRoutines) return this.settle(page, first, sortersFull);
    return sortersFull ? this.flushSorters() : undefined;
  }

  merge(group: number, saved: Row): undefined {
    if (group === this.groupCount) this.addGroup();
    const page = this.pages[group >>> PAGE_BITS];
    const first = this.firstSlot(group);
    for (let i = 0; i < saved.length; i++) {
      if (saved[i] === null) continue;
      page[first + i] = this.calls[i].accumulator.partial?.merge(page[first + i], this.context, saved[i] as never);
    }
  }

  *finish(grouping: Grouping, units: number): Rows {
    const { calls, context } = this;
    for (let i = 0; i < calls.length; i++) if (calls[i].sorting) yield* this.foldSorted(i);
    const batch = new Batch();
    for (let group = 0; group < this.groupCount; group++) {
      const row = grouping.valuesOf(group);
      const page = this.pages[group >>> PAGE_BITS];
      const first = this.firstSlot(group);
      for (let i = 0; i < calls.length; i++) {
        const { accumulator } = calls[i];
        const state = page[first + i];
        row.push(
          accumulator.inSteps ? yield* accumulator.inSteps.finish(state, context) : accumulator.finish(state, context),
        );
      }
      if (batch.add(row, approximateBytes(row))) yield batch.take();
      if (sliceOver(units)) yield;
    }
    if (batch.hasRows) yield batch.take();
  }

  close(): void {
    for (const sorter of this.sorters) sorter?.close();
  }

  private firstSlot(group: number): number {
    return (group & ((1 << PAGE_BITS) - 1)) * this.calls.length;
  }

  private *settle(page: readonly unknown[], first: number, sortersFull: boolean): Task {
    for (const [i, { accumulator }] of this.calls.entries())
      if (accumulator.inSteps) yield* accumulator.inSteps.settle(page[first + i], this.context);
    if (sortersFull) yield* this.flushSorters();
  }

  private *flushSorters(): Task {
    for (const sorter of this.sorters) if (sorter) yield* sorter.flush();
  }

  private *foldSorted(call: number): Task {
    const { accumulator, fold, sorting } = this.calls[call];
    const { order, distinct } = sorting as Sorting;
    const sorter = this.sorters[call] as Sorter;
    let previous: Row | undefined;
    yield* consume(sorter.sorted(), 1, (row) => {
      if (distinct && previous && compareRows(order, previous, row) === 0) return undefined;
      previous = row;
      const group = row[0] as number;
      const page = this.pages[group >>> PAGE_BITS];
      const slot = this.firstSlot(group) + call;
      page[slot] = fold(page[slot], this.context, row, this.frame);
      return accumulator.inSteps?.settle(page[slot], this.context);
    });
  }
}
