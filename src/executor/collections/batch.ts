import type { Row } from '../../sql/types/type.ts';
import type { Rows } from '../frame.ts';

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
