// What both joins do with a left row and its candidates from the right.

import { type Task, tryAtOnce } from '../../base/task.ts';
import type { HashJoin, LoopJoin } from '../../sql/plan/plan.ts';
import { isVolatile, mayBeLong } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import { compileExpression } from '../expressions/compile.ts';
import { type CompiledExpression, type Evaluator, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { compileWithoutSubqueries } from '../expressions/pausing.ts';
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
  /** Only for a condition that may prove too much to compute at once. */
  private readonly compileInSteps: (() => CompiledExpression) | undefined;
  private inSteps: CompiledExpression | undefined;

  constructor({ type, left, right, condition }: HashJoin | LoopJoin) {
    const layout = layoutOf([...left.columns, ...right.columns]);
    this.type = type;
    this.givesPairs = type !== 'semi' && type !== 'anti';
    this.leftWidth = left.columns.length;
    this.units = unitsOf([condition]) + (layout.length >> 5);
    this.condition = condition && compileExpression(condition, layout);
    this.blank = nullRow(layout.length);
    if (condition && mayBeLong(condition) && !isVolatile(condition))
      this.compileInSteps = () => compileWithoutSubqueries(condition, layout);
  }

  /** A new pair of `left`, which may be empty, and NULLs. */
  pad(left: Row): Row {
    const pair = this.blank.slice();
    for (let slot = 0; slot < left.length; slot++) pair[slot] = left[slot];
    return pair;
  }

  /** Undefined if it takes too long, which leaves the pair to `matchesInSteps`. */
  matches(pair: Row, frame: PureFrame): boolean | undefined {
    if (this.condition === undefined) return true;
    if (this.compileInSteps === undefined) return this.condition(pair, frame) === true;
    const outcome = tryAtOnce(this.condition, pair, frame);
    return outcome === undefined ? undefined : outcome === true;
  }

  *matchesInSteps(pair: Row, frame: PureFrame): Task<boolean> {
    this.inSteps ??= this.compileInSteps?.() as CompiledExpression;
    const { inSteps } = this;
    return (inSteps.pauses ? yield* inSteps.evaluate(pair, frame) : inSteps.evaluate(pair, frame)) === true;
  }

  /** What a left row gives besides its pairs, once its candidates have been tried. */
  conclude(left: Row, matched: boolean): Row | undefined {
    if (matched) return this.type === 'semi' ? left : undefined;
    if (this.type === 'anti') return left;
    return this.type === 'left' || this.type === 'full' ? this.pad(left) : undefined;
  }
}
