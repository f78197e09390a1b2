// WITH: its definitions, the scans that read them, and recursion.
// 1. While a `with` or a round of a `recursive` runs, `Frame.kept` holds its rows under the compiler's key for its id.
// 2. That object is new whenever the rows may differ, which is how a kept subquery knows that it is stale.

import { sliceOver, type Task } from '../../base/task.ts';
import type { CteScan, Recursive, With } from '../../sql/plan/plan.ts';
import { consume, type Rows } from '../collections/batch.ts';
import { KeyTable } from '../collections/key-table.ts';
import { Reservation } from '../collections/reservation.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import { compileRowKey } from '../expressions/key.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import { UNITS_PER_START } from '../expressions/subquery.ts';
import type { Operator, PureFrame } from '../frame.ts';
import { columnsCodec, type RowCodec } from '../rows/row-codec.ts';
import { type Step, transform } from './stream.ts';

/** The rows read so far, and the source of the rest. */
class CteRows {
  readonly buffer: RowBuffer;
  private readonly memory: Reservation;

  constructor(
    codec: RowCodec,
    frame: PureFrame,
    readonly source?: Rows,
  ) {
    this.memory = new Reservation(frame.memory);
    this.buffer = new RowBuffer(codec, this.memory);
  }

  /** Buffers one more batch. False if there is none. */
  *readMore(): Task<boolean> {
    for (let next = this.source?.next(); next && !next.done; next = this.source?.next()) {
      if (!Array.isArray(next.value)) {
        yield next.value;
        continue;
      }
      for (const row of next.value) this.buffer.add(row);
      return true;
    }
    return false;
  }

  close(): void {
    this.source?.return();
    this.memory.releaseAll();
  }
}

export function compileWith({ input, definitions }: With, compiler: Compiler): Operator {
  const compiled = definitions.map(({ id, plan }) => ({
    key: compiler.cteKey(id),
    source: compiler.plan(plan),
    codec: columnsCodec(plan.columns),
  }));
  const body = compiler.plan(input);
  return function* (frame) {
    const opened = compiled.map(({ key, source, codec }) => {
      const rows = new CteRows(codec, frame, source(frame));
      frame.kept.set(key, rows);
      return rows;
    });
    try {
      yield* body(frame);
      // Last first, as in PostgreSQL. Nothing that is still to run can then read the rows, so they are not kept.
      for (let i = opened.length - 1; i >= 0; i--) {
        if (definitions[i].writes) yield* consume(opened[i].source as Rows, 1, () => undefined);
      }
    } finally {
      for (const rows of opened) rows.close();
    }
  };
}

export function compileCteScan({ id }: CteScan, compiler: Compiler): Operator {
  const key = compiler.cteKey(id);
  return function* (frame) {
    const rows = frame.kept.get(key) as CteRows;
    for (let done = 0; done < rows.buffer.length || (yield* rows.readMore()); ) {
      const from = done;
      done = rows.buffer.length;
      yield* rows.buffer.read(from, done);
    }
  };
}

export function compileRecursive({ id, left, right, columns, distinct }: Recursive, compiler: Compiler): Operator {
  const key = compiler.cteKey(id);
  const firstRound = compiler.plan(left);
  const nextRound = compiler.repeated().plan(right);
  const codec = columnsCodec(columns);
  const keyOf = distinct ? compileRowKey(columns) : undefined;
  return function* (frame) {
    const memory = new Reservation(frame.memory);
    let previous: CteRows | undefined;
    let current = new CteRows(codec, frame);
    try {
      const seen = keyOf && new KeyTable(memory);
      const record: Step = (row, _run, output) => {
        if (seen && !seen.add(keyOf(row))) return false;
        current.buffer.add(row);
        return output.add(row, 0);
      };
      yield* transform(firstRound(frame), frame, 1, record);
      while (current.buffer.length > 0) {
        previous?.close();
        previous = current;
        current = new CteRows(codec, frame);
        frame.kept.set(key, previous);
        yield* transform(nextRound(frame), frame, 1, record);
        if (sliceOver(UNITS_PER_START)) yield;
      }
    } finally {
      previous?.close();
      current.close();
      memory.releaseAll();
    }
  };
}
