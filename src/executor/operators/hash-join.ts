import type { Span } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { HashJoin } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import { NOWHERE } from '../collections/arena.ts';
import { Batch, consume, type Rows, unitsOfBytes } from '../collections/batch.ts';
import { IntList } from '../collections/int-list.ts';
import { Reservation } from '../collections/reservation.ts';
import { RowTable } from '../collections/row-table.ts';
import { Correlation } from '../expressions/correlation.ts';
import { layoutOf, NO_ROW, unitsOf } from '../expressions/evaluator.ts';
import { compileStrictKey } from '../expressions/key.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { columnsCodec, type RowDecoder } from '../rows/row-codec.ts';
import { Pairing } from './pairing.ts';

interface Built {
  readonly table: RowTable;
  /** Every row, for a join that also gives the right rows that matched nothing. */
  readonly addresses: IntList | undefined;
}

type Builder = (frame: PureFrame, memory: MemoryBudget) => Task<Built>;

interface Prober {
  readonly pairing: Pairing;
  readonly keyOf: (row: Row, frame: PureFrame) => Span | undefined;
  /** Fills the right side of a pair. */
  readonly decode: RowDecoder;
  readonly units: number;
}

export function compileHashJoin(join: HashJoin, compiler: Compiler): Operator {
  const { type } = join;
  const left = compiler.plan(join.left);
  const keepsRight = type === 'right' || type === 'full';
  const build = compileBuilder(join, keepsRight, compiler);
  const prober = compileProber(join);
  return function* (frame) {
    const memory = new Reservation(frame.memory);
    try {
      const output = new Batch();
      // Built at the first left row, so that an empty left side costs nothing.
      let built: Built | undefined;
      for (const batch of left(frame)) {
        if (!Array.isArray(batch)) {
          yield batch;
          continue;
        }
        built ??= yield* build(frame, memory);
        if (sliceOver()) yield;
        if (!built.table.hasKeys && (type === 'inner' || type === 'semi')) return;
        yield* probe(prober, built, batch, frame, output);
      }
      if (keepsRight) yield* unmatched(prober, built ?? (yield* build(frame, memory)), output);
    } finally {
      memory.releaseAll();
    }
  };
}

function compileBuilder({ right, rightKeys }: HashJoin, keepsRight: boolean, compiler: Compiler): Builder {
  const source = compiler.plan(right);
  const keyOf = compileStrictKey(rightKeys, layoutOf(right.columns));
  const codec = columnsCodec(right.columns);
  const units = unitsOf(rightKeys);
  function* build(frame: PureFrame, memory: MemoryBudget): Task<Built> {
    const table = new RowTable(codec, memory);
    const addresses = keepsRight ? new IntList(memory) : undefined;
    yield* consume(source(frame), units, (row) => {
      const key = keyOf(row, frame);
      if (addresses) addresses.push(table.add(key, row));
      else if (key) table.add(key, row);
    });
    return { table, addresses };
  }
  if (!compiler.repeats || keepsRight) return build;
  // In a recursive query or a correlated subquery, the same table often serves every time.
  const correlation = new Correlation({ kind: 'project', input: right, values: rightKeys, columns: [] }, [], compiler);
  if (!correlation.reusable) return build;
  return function* (frame) {
    return correlation.kept<Built>(frame) ?? (yield* correlation.keep(frame, build));
  };
}

function compileProber(join: HashJoin): Prober {
  const { left, right, leftKeys } = join;
  const positions = [...right.columns.keys()];
  const slots = positions.map((position) => left.columns.length + position);
  return {
    pairing: new Pairing(join),
    keyOf: compileStrictKey(leftKeys, layoutOf(left.columns)),
    decode: columnsCodec(right.columns).decoder(positions, slots),
    units: unitsOf(leftKeys),
  };
}

function* probe(prober: Prober, { table, addresses }: Built, batch: Row[], frame: PureFrame, output: Batch): Rows {
  const { pairing, keyOf, decode, units } = prober;
  for (let i = 0; i < batch.length; i++) {
    const row = batch[i];
    const key = keyOf(row, frame);
    const last = key ? table.last(key) : NOWHERE;
    let matched = false;
    let pair: Row | undefined;
    for (let address = last, more = last !== NOWHERE; more; more = address !== last) {
      address = table.next(address);
      const stored = table.stored(address);
      const bytes = stored.end - stored.start;
      pair = decode(stored, pair ?? pairing.pad(row));
      if (pairing.matches(pair, frame) ?? (yield* pairing.matchesInSteps(pair, frame))) {
        matched = true;
        if (!pairing.givesPairs) break;
        if (addresses) table.mark(address);
        if (output.add(pair, bytes)) yield output.take();
        pair = undefined;
      }
      if (sliceOver(pairing.units + unitsOfBytes(bytes))) yield* output.pause();
    }
    const conclusion = pairing.conclude(row, matched);
    if (conclusion && output.add(conclusion, 0)) yield output.take();
    if (sliceOver(units)) yield;
  }
  if (output.hasRows) yield output.take();
}

function* unmatched({ pairing, decode }: Prober, { table, addresses }: Built, output: Batch): Rows {
  for (let i = 0; addresses && i < addresses.length; i++) {
    if (sliceOver(pairing.units)) yield;
    if (table.isMarked(addresses.at(i))) continue;
    const stored = table.stored(addresses.at(i));
    if (output.add(decode(stored, pairing.pad(NO_ROW)), stored.end - stored.start)) yield output.take();
  }
  if (output.hasRows) yield output.take();
}
