// What both joins do with a left row and its candidates from the right.

import type { HashJoin, LoopJoin } from '../../sql/plan/plan.ts';
import type { Row } from '../../sql/types/type.ts';
import { compileExpression } from '../expressions/compile.ts';
import { type Evaluator, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import type { PureFrame } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';

export class Pairing {
  /** False for `semi` and `anti`, which need only the first match. */
  readonly givesPairs: boolean;
  readonly leftWidth: number;
  readonly units: number;
  private readonly type: HashJoin['type'];
  private readonly condition: Evaluator | undefined;
  private readonly blank: Row;

  constructor({ type, left, right, condition }: HashJoin | LoopJoin) {
    const layout = layoutOf([...left.columns, ...right.columns]);
    this.type = type;
    this.givesPairs = type !== 'semi' && type !== 'anti';
    this.leftWidth = left.columns.length;
    this.units = unitsOf([condition]) + (layout.length >> 5);
    this.condition = condition && compileExpression(condition, layout);
    this.blank = nullRow(layout.length);
  }

  /** A new pair of `left`, which may be empty, and NULLs. */
  pad(left: Row): Row {
    const pair = this.blank.slice();
    for (let slot = 0; slot < left.length; slot++) pair[slot] = left[slot];
    return pair;
  }

  matches(pair: Row, frame: PureFrame): boolean {
    return this.condition === undefined || this.condition(pair, frame) === true;
  }

  /** What a left row gives besides its pairs, once its candidates have been tried. */
  conclude(left: Row, matched: boolean): Row | undefined {
    if (matched) return this.type === 'semi' ? left : undefined;
    if (this.type === 'anti') return left;
    return this.type === 'left' || this.type === 'full' ? this.pad(left) : undefined;
  }
}
