// Buffers one partition at a time, then gives its rows with the calls' values after them.

import { sliceOver, type Task } from '../../../base/task.ts';
import type { AggregateRoutine } from '../../../sql/functions/routine.ts';
import type { SortKey, Window, WindowCall } from '../../../sql/plan/plan.ts';
import { approximateBytes } from '../../../sql/types/array-size.ts';
import type { Value } from '../../../sql/types/type.ts';
import { Batch, type Rows } from '../../collections/batch.ts';
import { Reservation } from '../../collections/reservation.ts';
import { compileChange } from '../../expressions/change.ts';
import { compileAll, compileRow } from '../../expressions/compile.ts';
import { layoutOf, unitsOf } from '../../expressions/evaluator.ts';
import { compileFold, slotReaders, type Transition } from '../../expressions/fold.ts';
import type { Compiler } from '../../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../../frame.ts';
import { columnsCodec } from '../../rows/row-codec.ts';
import { type FrameAccumulator, MovingAggregate } from './moving-aggregate.ts';
import { Operands, Partition, type Place } from './partition.ts';
import { windowFunction } from './ranking.ts';
import { compileFrame } from './window-frame.ts';

/** A call within one partition. */
type Computer =
  | { readonly pauses: false; readonly compute: (place: Place) => Value }
  | { readonly pauses: true; readonly compute: (place: Place) => Task<Value> };

/** A call within one run. */
type OpenCall = (partition: Partition) => Computer;

const UNITS_PER_CALL = 2;

export function compileWindow({ input, partition: keys, order, calls }: Window, compiler: Compiler): Operator {
  const source = compiler.plan(input);
  const layout = layoutOf(input.columns);
  const operands = new Operands();
  const compiled = calls.map((call) => compileCall(call, order, operands));
  const evaluateOperands = compileRow(compileAll(operands.expressions, layout));
  const codec = columnsCodec([...operands.expressions, ...input.columns]);
  const sortValues = order.map((key) => key.value);
  const watchPartitions = compileChange(keys, layout);
  const watchPeers = compileChange(sortValues, layout);
  const units = unitsOf([...keys, ...sortValues, ...operands.expressions]);
  return function* (frame) {
    const rowMemory = new Reservation(frame.memory);
    const stateMemory = new Reservation(frame.memory);
    try {
      const open = compiled.map((start) => start(frame, stateMemory));
      const [startsPartition, startsGroup] = [watchPartitions(frame), watchPeers(frame)];
      const output = new Batch();
      let partition: Partition | undefined;
      for (const batch of source(frame)) {
        if (!Array.isArray(batch)) {
          yield batch;
          continue;
        }
        for (const row of batch) {
          if (startsPartition(row) || !partition) {
            if (partition) yield* emit(partition, open, operands.expressions.length, output);
            rowMemory.releaseAll();
            partition = new Partition(codec, rowMemory);
          }
          partition.add(evaluateOperands(row, frame).concat(row), startsGroup(row) || partition.rows.length === 0);
          if (sliceOver(units)) yield* output.pause();
        }
      }
      if (partition) yield* emit(partition, open, operands.expressions.length, output);
      if (output.hasRows) yield output.take();
    } finally {
      rowMemory.releaseAll();
      stateMemory.releaseAll();
    }
  };
}

function* emit(partition: Partition, calls: readonly OpenCall[], operandCount: number, output: Batch): Rows {
  const computers = calls.map((call) => call(partition));
  for (let index = 0, group = 0; index < partition.rows.length; index++) {
    if (index === partition.groupStart(group + 1)) group++;
    const place: Place = { index, group, row: partition.rows.get(index) };
    const row = place.row.slice(operandCount);
    for (const { pauses, compute } of computers) {
      row.push(pauses ? yield* compute(place) : compute(place));
      if (sliceOver(UNITS_PER_CALL)) yield;
    }
    if (output.add(row, approximateBytes(row))) yield output.take();
  }
}

function compileCall(
  call: WindowCall,
  order: readonly SortKey[],
  operands: Operands,
): (frame: PureFrame, memory: Reservation) => OpenCall {
  const { routine } = call.callee;
  const own = call.filter ? [...call.args, call.filter] : call.args;
  const read = operands.reader(operands.add(own), own.length);
  const frameFor = compileFrame(call.frame, order, operands);
  if (routine.kind === 'window') {
    const compute = windowFunction(routine.name);
    return (frame) => {
      const frameOf = frameFor(frame);
      return (partition) => {
        const around = { partition, frameOf, argsAt: (index: number) => read(partition, index) };
        return { pauses: false, compute: (place) => compute(place, around) };
      };
    };
  }
  const accumulator = compileAccumulator(routine, call);
  return (frame, memory) => {
    const frameOf = frameFor(frame);
    const aggregate = new MovingAggregate(accumulator, frame, memory);
    return (partition) => {
      const operandsAt = (index: number): Value[] => read(partition, index);
      aggregate.reset();
      return { pauses: true, compute: (place) => aggregate.over(frameOf(partition, place), operandsAt) };
    };
  };
}

function compileAccumulator(routine: AggregateRoutine, { callee, args, filter }: WindowCall): FrameAccumulator {
  const accumulator = routine.bind(callee.types);
  const readers = slotReaders(0, args.length);
  const passes = filter && slotReaders(args.length, 1)[0];
  const foldOf = (method: typeof accumulator.add): FrameAccumulator['add'] =>
    compileFold(method.bind(accumulator) as Transition, routine.acceptsNull ?? false, readers, passes);
  return { accumulator, add: foldOf(accumulator.add), remove: accumulator.remove && foldOf(accumulator.remove) };
}
