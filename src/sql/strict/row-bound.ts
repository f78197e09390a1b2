// The most rows that a plan can give, as far as its shape and its parameters prove.

import type { Expression } from '../plan/expression.ts';
import type { FunctionScan, Limit, Plan, Scan } from '../plan/plan.ts';
import { canPause, columnsUsed, isVolatile } from '../plan/walk.ts';
import type { Value } from '../types/type.ts';

/** Computes an expression that uses no column, cannot pause and is not volatile, with the run's parameters. */
export type Evaluate = (expression: Expression) => Value;

export function isKnownAtStart(expression: Expression): boolean {
  return columnsUsed(expression).size === 0 && !canPause(expression) && !isVolatile(expression);
}

export class RowBounds {
  private readonly known = new Map<Plan, number>();

  constructor(
    private readonly evaluate: Evaluate,
    private readonly definitions: ReadonlyMap<number, Plan>,
  ) {}

  of(plan: Plan): number {
    const rows = this.known.get(plan) ?? this.find(plan);
    this.known.set(plan, rows);
    return rows;
  }

  /** LIMIT + OFFSET. */
  readBy({ count, offset }: Limit): number {
    return this.number(count, Number.POSITIVE_INFINITY) + this.number(offset, 0);
  }

  private number(expression: Expression | undefined, absent: number): number {
    if (!expression) return absent;
    return isKnownAtStart(expression) ? Number(this.evaluate(expression) ?? absent) : Number.POSITIVE_INFINITY;
  }

  private find(plan: Plan): number {
    switch (plan.kind) {
      // Reads of system views are exempt, which counting each as one row achieves.
      case 'systemScan':
        return 1;
      case 'scan':
        return this.ofScan(plan);
      case 'values':
        return plan.rows.length;
      case 'functionScan':
        return Math.max(...plan.calls.map((call) => this.ofCall(call)));
      case 'aggregate':
        return plan.groups.length === 0 ? 1 : this.of(plan.input);
      case 'limit':
        return Math.min(this.of(plan.input), this.number(plan.ties ? undefined : plan.count, Number.POSITIVE_INFINITY));
      case 'append':
        return plan.inputs.reduce((sum, input) => sum + this.of(input), 0);
      case 'setOperation':
        return this.of(plan.left);
      case 'recursive':
        return Number.POSITIVE_INFINITY;
      case 'cteScan': {
        const definition = this.definitions.get(plan.id);
        return definition ? this.of(definition) : Number.POSITIVE_INFINITY;
      }
      case 'join':
      case 'loopJoin':
      case 'hashJoin': {
        const left = Math.max(1, this.of(plan.left));
        return plan.type === 'semi' || plan.type === 'anti' ? left : left * Math.max(1, this.of(plan.right));
      }
      default:
        return this.of(plan.input);
    }
  }

  private ofScan({ table, index, ranges }: Scan): number {
    const keyParts = index ? index.parts.length : table.key.length;
    if (!ranges || (index && !index.unique)) return Number.POSITIVE_INFINITY;
    let total = 0;
    for (const { equal } of ranges) {
      let keys = equal.length === keyParts ? 1 : Number.POSITIVE_INFINITY;
      for (const match of equal) {
        if (match.kind !== 'value')
          keys *= match.kind === 'any' ? this.lengthOf(match.array) : Number.POSITIVE_INFINITY;
      }
      total += keys;
    }
    return total;
  }

  private lengthOf(array: Expression): number {
    return isKnownAtStart(array)
      ? Math.max(1, (this.evaluate(array) as Value[] | null)?.length ?? 0)
      : Number.POSITIVE_INFINITY;
  }

  private ofCall({ callee, args }: FunctionScan['calls'][number]): number {
    const { name } = callee.routine;
    if (name === 'unnest') return this.lengthOf(args[0]);
    if (
      name !== 'generate_series' ||
      !args.every((arg) => arg.type.name.startsWith('int') && arg.type.category === 'N' && isKnownAtStart(arg))
    ) {
      return Number.POSITIVE_INFINITY;
    }
    const [first, last, step = 1] = args.map((arg) => Number(this.evaluate(arg)));
    return Math.max(0, Math.floor((last - first) / (step || 1)) + 1);
  }
}
