// Estimates of the memory that statements and plans hold.

import { LIMITS } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import type { Source } from '../../sql/parse/lexer.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import { expressionsOf, someExpression, somePlan } from '../../sql/plan/walk.ts';

/** A token's share of a tree and its plan. */
const TOKEN_BYTES = 300;
const OPERATOR_BYTES = 1024;
const EXPRESSION_BYTES = 200;
const COLUMN_BYTES = 100;
const MEMBER_BYTES = 24;

export function estimateBytes({ tokenCount, text }: Pick<Source, 'tokenCount' | 'text'>): number {
  return tokenCount * TOKEN_BYTES + 2 * text.length;
}

/** Views, `*` and folded constants can make a plan far larger than its text suggests. */
export function sizeOfPlan(plan: Plan, source: Source): number {
  // Walking the plan cannot pause, so a very long text is sized by its tokens, which outweigh any view that it expands.
  if (source.tokenCount > LIMITS.planNodes) return estimateBytes(source);
  let bytes = 0;
  // One constant may stand in many places.
  const counted = new Set<unknown>();
  const count = (expression: Expression): boolean => {
    bytes += EXPRESSION_BYTES;
    if (expression.kind === 'constant' && !counted.has(expression)) bytes += sizeOfValue(expression.value);
    if (expression.kind === 'constant') counted.add(expression);
    spend(1);
    return false;
  };
  somePlan(plan, (node) => {
    bytes += OPERATOR_BYTES + COLUMN_BYTES * node.columns.length;
    return expressionsOf(node).some((root) => someExpression(root, count));
  });
  return Math.max(bytes, estimateBytes(source));
}

function sizeOfValue(value: unknown): number {
  spend(1);
  if (typeof value === 'string' || value instanceof Uint8Array) return 2 * value.length;
  if (typeof value !== 'object' || value === null) return 0;
  const parts: unknown[] = Array.isArray(value) ? value : Object.values(value);
  return parts.reduce((sum: number, part) => sum + MEMBER_BYTES + sizeOfValue(part), 0);
}
