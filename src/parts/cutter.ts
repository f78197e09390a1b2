// Cuts the key ranges of a read into parts, in the order in which it would read them.

import { type Span, spanOf } from '../base/bytes.ts';
import type { MemoryBudget } from '../base/memory.ts';
import { spend, type Task } from '../base/task.ts';
import { compileRanges } from '../executor/expressions/ranges.ts';
import type { PureFrame, Shape } from '../executor/frame.ts';
import { type Bounds, compileIntervals, type IntervalFinder } from '../executor/operators/scan.ts';
import type { Plan, Scan } from '../sql/plan/plan.ts';
import { childrenOf } from '../sql/plan/walk.ts';
import { partitionsWithin } from '../sql/schema/partitions.ts';
import type { SharedTree } from '../storage/sharing.ts';
import type { Stretch } from './protocol.ts';

/** Some of a read, and about how many leaves that is. */
export interface Piece {
  readonly stretches: readonly Stretch[];
  readonly leaves: number;
}

interface Range extends Bounds {
  readonly driver: number;
}

const MOST_STRETCHES = 32;
const UNITS_PER_CUT = 20;

const textOf = (key: Span | undefined): string | undefined => key?.bytes.toString('latin1', key.start, key.end);
const keyOf = (text: string | undefined): Span | undefined =>
  text === undefined ? undefined : spanOf(Buffer.from(text, 'latin1'));

export function boundsOf({ low, high }: Stretch): Bounds {
  return { low: keyOf(low), high: keyOf(high) };
}

/** Makes the scans read only these stretches in this frame. */
export function confine(frame: PureFrame, drivers: readonly Scan[], stretches: readonly Stretch[]): void {
  const ranges = stretches.map((stretch) => ({ driver: stretch.driver, ...boundsOf(stretch) }));
  confineToRanges(frame, drivers, ranges);
}

function confineToRanges(frame: PureFrame, drivers: readonly Scan[], ranges: readonly Range[]): void {
  const lists = drivers.map((): Bounds[] => []);
  for (const range of ranges) lists[range.driver].push(range);
  for (let i = 0; i < drivers.length; i++) frame.kept.set(drivers[i], lists[i]);
  spend(drivers.length + ranges.length);
}

const finders = new WeakMap<Scan, IntervalFinder>();

export class Cutter {
  /** What is left, from `next` on. */
  private readonly ranges: Range[] = [];
  private next = 0;

  /** `trees` are those of the shape's drivers. */
  constructor(
    private readonly shape: Shape,
    readonly trees: readonly SharedTree[],
  ) {}

  get isDone(): boolean {
    return this.next === this.ranges.length;
  }

  get rangesLeft(): number {
    return this.ranges.length - this.next;
  }

  *findRanges(frame: PureFrame, memory: MemoryBudget): Task {
    const { drivers, schema, plan } = this.shape;
    const wanted = drivers.length > 1 ? new Set(this.unpruned(plan, frame)) : undefined;
    for (const [driver, scan] of drivers.entries()) {
      if (this.trees[driver].pages === 0 || wanted?.has(scan) === false) continue;
      const find = finders.get(scan) ?? compileIntervals(scan, schema);
      finders.set(scan, find);
      for (const { low, high } of yield* find(frame, memory)) this.ranges.push({ driver, low, high });
    }
  }

  /** Whether what is left is one range of at most so many leaves. */
  isWithin(leaves: number): boolean {
    const range = this.ranges[this.next];
    return this.rangesLeft === 1 && !this.trees[range.driver].cut(range.low, range.high, leaves).end;
  }

  /** Unless `isFine`, a table of one leaf is not cut. After a PageMiss nothing has been taken. */
  take(most: number, isFine: boolean): Piece {
    const { ranges } = this;
    const stretches: Stretch[] = [];
    let leaves = 0;
    let { next } = this;
    let rest: Range | undefined;
    while (next < ranges.length && leaves < most && stretches.length < MOST_STRETCHES) {
      const { driver, low, high }: Range = rest ?? ranges[next];
      const tree = this.trees[driver];
      const cut = tree.pages > 1 || isFine ? tree.cut(low, high, most - leaves) : { end: undefined, leaves: 1 };
      stretches.push({ driver, low: textOf(low), high: textOf(cut.end ?? high) });
      leaves += cut.leaves;
      rest = cut.end && { driver, low: cut.end, high };
      if (!rest) next++;
      spend(UNITS_PER_CUT);
    }
    this.next = next;
    if (rest) ranges[next] = rest;
    return { stretches, leaves };
  }

  /** Takes all that is left, for this frame to read. */
  confineToRest(frame: PureFrame): void {
    confineToRanges(frame, this.shape.drivers, this.ranges.splice(this.next));
  }

  private unpruned(plan: Plan, frame: PureFrame): Plan[] {
    if (plan.kind === 'scan') return [plan];
    const pruning = plan.kind === 'append' ? plan.pruning : undefined;
    const wanted = pruning && partitionsWithin(this.shape.schema, pruning.table, compileRanges(pruning.ranges)(frame));
    const inputs = 'left' in plan ? [plan.left] : childrenOf(plan);
    return inputs.flatMap((input, i) =>
      !wanted || wanted.has(pruning.partitions[i]) ? this.unpruned(input, frame) : [],
    );
  }
}

const GROWTH = 4;

/** How many leaves the next part should have, judged by what the last ones cost. */
export class Sizing {
  private leafUs = 0;
  private lastLeaves = 0;

  constructor(
    private readonly first: number,
    private readonly least: number,
    /** For a part that is sent somewhere. */
    private mostSent: number,
  ) {}

  /** Enough for about this much CPU. */
  leavesFor(cpuUs: number): number {
    const leaves = this.lastLeaves === 0 ? this.first : Math.min(cpuUs / this.leafUs, this.lastLeaves * GROWTH);
    return Math.max(this.least, Math.floor(leaves));
  }

  leavesToSend(cpuUs: number): number {
    return Math.min(this.leavesFor(cpuUs), this.mostSent);
  }

  learn(leaves: number, cpuUs: number): void {
    this.leafUs = cpuUs / leaves;
    this.lastLeaves = Math.max(this.lastLeaves, leaves);
  }

  /** A part of so many leaves did not fit in its memory. */
  shrink(leaves: number): void {
    this.mostSent = Math.max(1, Math.min(this.mostSent, Math.floor(leaves / GROWTH)));
  }
}
