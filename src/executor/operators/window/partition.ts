// The rows of one window partition. Each is stored with the values that the calls need of it in front,
// so that those are computed once and can be read without decoding the rest.

import type { MemoryBudget } from '../../../base/memory.ts';
import type { Expression } from '../../../sql/plan/expression.ts';
import type { Row, Value } from '../../../sql/types/type.ts';
import { IntList } from '../../collections/int-list.ts';
import { RowBuffer } from '../../collections/row-buffer.ts';
import { columnsCodec, nullRow, type RowCodec } from '../../rows/row-codec.ts';

/** The row that a call is computed for. */
export interface Place {
  readonly index: number;
  /** The number of its group of peers. */
  readonly group: number;
  /** Its operands, then the input's columns. */
  readonly row: Row;
}

export class Partition {
  readonly rows: RowBuffer;
  private readonly groupStarts: IntList;

  constructor(codec: RowCodec, memory: MemoryBudget) {
    this.rows = new RowBuffer(codec, memory);
    this.groupStarts = new IntList(memory);
  }

  add(row: Row, startsGroup: boolean): void {
    if (startsGroup) this.groupStarts.push(this.rows.length);
    this.rows.add(row);
  }

  /** The first row of a group, which may be one before or beyond the partition. */
  groupStart(group: number): number {
    return group < this.groupStarts.length ? this.groupStarts.at(Math.max(group, 0)) : this.rows.length;
  }
}

/** Collects the expressions that are stored in front of each row. */
export class Operands {
  readonly expressions: Expression[] = [];

  /** The slot of the first of them. */
  add(expressions: readonly Expression[]): number {
    return this.expressions.push(...expressions) - expressions.length;
  }

  /** Reads `count` operands of any row, from the slot `first`. */
  reader(first: number, count: number): (partition: Partition, index: number) => Value[] {
    const positions = Array.from({ length: count }, (_, i) => first + i);
    const decode = columnsCodec(this.expressions).decoder(positions);
    const blank = nullRow(count);
    return (partition, index) => decode(partition.rows.stored(index), blank.slice());
  }
}
