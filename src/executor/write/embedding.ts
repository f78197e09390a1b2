import type { Target } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Layout } from '../expressions/evaluator.ts';
import { nullRow } from '../rows/row-codec.ts';

/** Where a table's row is among the input's columns. */
export class Embedding {
  private readonly slots: readonly number[];
  private readonly blank: Row;

  constructor(target: Target, layout: Layout) {
    this.slots = target.row.map((id) => layout.indexOf(id));
    this.blank = nullRow(this.slots.length);
  }

  read(input: Row): Row {
    const row = this.blank.slice();
    for (let position = 0; position < row.length; position++) row[position] = input[this.slots[position]];
    return row;
  }

  write(row: Row, input: Row): void {
    for (let position = 0; position < row.length; position++) input[this.slots[position]] = row[position];
  }
}
