// The batches in which rows pass between operators.

import { type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';

/** Batches of rows, never empty, and pauses. */
export type Rows = Generator<Row[] | Pause, void, undefined>;

const MAX_ROWS = 256;
const MAX_BYTES = 128 * 1024;
const GROWTH = 8;

/** Gathers an operator's output. The first batch is one row, so that a consumer that wants few causes little work. */
export class Batch {
  private rows: Row[] = [];
  private bytes = 0;
  private capacity = 1;

  get hasRows(): boolean {
    return this.rows.length > 0;
  }

  /** True when it is time to `take`. `bytes` counts only values that were newly made for this row. */
  add(row: Row, bytes: number): boolean {
    this.bytes += bytes;
    return this.rows.push(row) >= this.capacity || this.bytes >= MAX_BYTES;
  }

  take(): Row[] {
    const { rows } = this;
    this.rows = [];
    this.bytes = 0;
    this.capacity = Math.min(this.capacity * GROWTH, MAX_ROWS);
    return rows;
  }

  /** Pauses, then hands on what there is: rows that come rarely may already be all that the consumer wants. */
  *pause(): Rows {
    yield;
    if (this.hasRows) yield this.take();
  }

  /** Hands on the rows before the one that failed, so that a consumer that stops there never sees the error. */
  *fail(error: unknown): Rows {
    if (this.hasRows) yield this.take();
    throw error;
  }
}

/** Visits every row, at a cost of `units` each. A visit that cannot finish without pausing returns the rest of its work. */
export function* consume(input: Rows, units: number, visit: (row: Row) => Task | undefined): Task {
  for (const batch of input) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    if (sliceOver()) yield;
    for (let i = 0; i < batch.length; i++) {
      const rest = visit(batch[i]);
      if (rest) yield* rest;
      if (sliceOver(units)) yield;
    }
  }
}

/** The units of `sliceOver` for encoding, decoding or hashing this many bytes. */
export function unitsOfBytes(bytes: number): number {
  return 1 + (bytes >> 7);
}
