// Guesses at rows and cost. There are no column statistics: only row counts, keys and the shape of conditions.

import { bare } from '../plan/equality.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { KeyRange, Plan, SortKey } from '../plan/plan.ts';

/** In units of one row read by a sequential scan. */
export const COST = { start: 2, seek: 8, indexedRow: 6, hashBuild: 3, hashProbe: 1.5, sortedRow: 5, topRow: 1.5 };

/** Low for a bound, since a needless index scan costs a few times more and a needless table scan thousands. */
const SELECTIVITY = { bound: 0.1, isNull: 0.05, other: 0.33 };
const DISTINCT_VALUES = 200;
const LIST_ITEMS = 10;

export interface Costed {
  readonly plan: Plan;
  readonly rows: number;
  readonly cost: number;
  /** The part of `cost` that is spent before the first row. */
  readonly startup: number;
  /** Whether the rows come in the order that was wanted. */
  readonly ordered?: boolean;
  /** Whether it gives that order from as few rows as any way would read, and a LIMIT wants only a few of them. */
  readonly suitsLimit?: boolean;
}

/** What the consumer would like, which a plan is free to ignore. */
export interface Wanted {
  readonly order?: readonly SortKey[];
  /** The share of the rows that will be read. */
  readonly fraction: number;
  /** How many rows a LIMIT will take. */
  readonly limit?: number;
}

export const ALL_ROWS: Wanted = { fraction: 1 };

export function costFor({ cost, startup }: Costed, { fraction }: Wanted): number {
  return startup + (cost - startup) * fraction;
}

export function cheapest(candidates: readonly Costed[], wanted: Wanted): Costed {
  return candidates.reduce((best, other) => (costFor(other, wanted) < costFor(best, wanted) ? other : best));
}

export class Estimator {
  private readonly distinct = new Map<ColumnId, number>();

  learn(id: ColumnId, distinctValues: number): void {
    this.distinct.set(id, distinctValues);
  }

  /** For a column of a table that is not a key. */
  learnPlain(id: ColumnId, rowCount: number): void {
    this.learn(id, this.plainValues(rowCount));
  }

  plainValues(rowCount: number): number {
    return Math.min(rowCount, Math.max(DISTINCT_VALUES, Math.sqrt(rowCount)));
  }

  distinctValues(value: Expression): number {
    if (value.type.category === 'B') return 2;
    const inner = bare(value);
    return (inner.kind === 'column' ? this.distinct.get(inner.id) : undefined) ?? DISTINCT_VALUES;
  }

  groups(keys: readonly Expression[], rows: number): number {
    return Math.min(
      rows,
      keys.reduce((product, key) => product * this.distinctValues(key), 1),
    );
  }

  rowsAfter(rows: number, conditions: readonly Expression[]): number {
    return Math.max(1, rows * this.selectivityOfAll(conditions));
  }

  /** The share of a table that lies in the ranges of a key with these parts. */
  shareOf(ranges: readonly KeyRange[], parts: readonly Expression[]): number {
    let total = 0;
    for (const { equal, low, high } of ranges) {
      let share = (low ? SELECTIVITY.bound : 1) * (high ? SELECTIVITY.bound : 1);
      equal.forEach((match, i) => {
        share *=
          match.kind === 'null'
            ? SELECTIVITY.isNull
            : Math.min(1, (match.kind === 'any' ? itemsIn(match.array) : 1) / this.distinctValues(parts[i]));
      });
      total += share;
    }
    return Math.min(1, total);
  }

  private selectivityOfAll(conditions: readonly Expression[]): number {
    return conditions.reduce((product, condition) => product * this.selectivity(condition), 1);
  }

  private selectivity(condition: Expression): number {
    switch (condition.kind) {
      case 'and':
        return this.selectivityOfAll(condition.args);
      case 'or':
        return Math.min(
          1,
          condition.args.reduce((sum, arg) => sum + this.selectivity(arg), 0),
        );
      case 'not':
        return Math.max(SELECTIVITY.other, 1 - this.selectivity(condition.args[0]));
      case 'isNull':
        return SELECTIVITY.isNull;
      case 'quantified':
        if (condition.operator !== '=') return 1 - SELECTIVITY.other;
        return Math.min(1, itemsIn(condition.args[1]) / this.distinctValues(condition.args[0]));
      case 'compare': {
        if (condition.operator === '<>') return 1;
        if (condition.operator !== '=' && condition.operator !== 'same') return SELECTIVITY.bound;
        const varying = condition.args.filter(({ kind }) => kind !== 'constant' && kind !== 'parameter');
        return 1 / Math.max(1, ...varying.map((side) => this.distinctValues(side)));
      }
      default:
        return SELECTIVITY.other;
    }
  }
}

export function itemsIn(array: Expression): number {
  if (array.kind === 'array') return array.args.length;
  return array.kind === 'constant' && Array.isArray(array.value) ? array.value.length : LIST_ITEMS;
}
