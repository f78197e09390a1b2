import { ByteWriter, type Span } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, spend } from '../../base/task.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { RowCodec } from '../rows/row-codec.ts';
import { Arena } from './arena.ts';
import { Batch, type Rows, unitsOfBytes } from './batch.ts';
import { IntList } from './int-list.ts';

const scratch = new ByteWriter();

/** A list of rows in their stored form. It `spend`s what each access costs. */
export class RowBuffer {
  private readonly arena: Arena;
  private readonly addresses: IntList;

  constructor(
    private readonly codec: RowCodec,
    memory: MemoryBudget,
  ) {
    this.arena = new Arena(memory);
    this.addresses = new IntList(memory);
  }

  get length(): number {
    return this.addresses.length;
  }

  add(row: readonly Value[]): void {
    this.codec.encode(row, scratch.reset());
    this.addresses.push(this.arena.add(scratch, 0));
    spend(unitsOfBytes(scratch.end));
  }

  /** Valid until the next call. */
  stored(index: number): Span {
    const record = this.arena.open(this.addresses.at(index));
    spend(unitsOfBytes(record.end - record.start));
    return record;
  }

  /** A new row each time. */
  get(index: number): Row {
    return this.codec.decode(this.stored(index));
  }

  /** For a caller that pauses between rows by itself. */
  *values(): Generator<Row> {
    for (let index = 0; index < this.length; index++) yield this.get(index);
  }

  /** The rows at `from <= index < to`. */
  *read(from = 0, to = this.length): Rows {
    const batch = new Batch();
    for (let index = from; index < to; index++) {
      const stored = this.stored(index);
      if (batch.add(this.codec.decode(stored), stored.end - stored.start)) yield batch.take();
      if (sliceOver()) yield;
    }
    if (batch.hasRows) yield batch.take();
  }
}
