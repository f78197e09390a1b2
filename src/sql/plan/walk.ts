// Questions about expressions and plans. Trees are immutable, so the costlier answers are remembered.

import type { Volatility } from '../functions/routine.ts';
import type { ColumnId, Expression } from './expression.ts';
import type { Plan } from './plan.ts';
import { mapExpressions } from './rewrite.ts';

export function childrenOf(plan: Plan): readonly Plan[] {
  if (plan.kind === 'with') return [...plan.definitions.map((definition) => definition.plan), plan.input];
  if ('input' in plan) return [plan.input];
  if ('left' in plan) return [plan.left, plan.right];
  return plan.kind === 'append' ? plan.inputs : [];
}

/** The node's own expressions, not its children's. */
export function expressionsOf(plan: Plan): Expression[] {
  const found: Expression[] = [];
  mapExpressions(plan, (expression) => {
    found.push(expression);
    return expression;
  });
  return found;
}

/** The plans of the subqueries in the node's own expressions. */
export function subqueriesOf(plan: Plan): Plan[] {
  const found = new Set<Plan>();
  for (const root of expressionsOf(plan)) someExpression(root, (part) => 'plan' in part && !found.add(part.plan));
  return [...found];
}

export function argumentsOf(expression: Expression): readonly Expression[] {
  return 'args' in expression ? expression.args : [];
}

export function countNodes(expressions: readonly (Expression | undefined)[]): number {
  let count = expressions.length;
  for (const expression of expressions) if (expression && 'args' in expression) count += countNodes(expression.args);
  return count;
}

/** Does not look inside the plans of subqueries. */
export function someExpression(expression: Expression, test: (part: Expression) => boolean): boolean {
  return test(expression) || ('args' in expression && expression.args.some((arg) => someExpression(arg, test)));
}

/** Looks inside the plans of subqueries too. */
export function somePlan(plan: Plan, test: (node: Plan) => boolean): boolean {
  return (
    test(plan) ||
    childrenOf(plan).some((child) => somePlan(child, test)) ||
    expressionsOf(plan).some((root) => someExpression(root, (part) => 'plan' in part && somePlan(part.plan, test)))
  );
}

export function canPause(expression: Expression): boolean {
  return someExpression(expression, (part) => 'plan' in part || routineOf(part)?.kind === 'pausing');
}

/** Whether it has a call that needs a pause if its arguments are long. */
export function mayBeLong(expression: Expression): boolean {
  return someExpression(expression, (part) => (part.kind === 'cast' ? part.cast : routineOf(part))?.mayBeLong === true);
}

export function callsStored(expression: Expression): boolean {
  return expression.kind === 'call' && expression.callee.routine.stored !== undefined;
}

/** Whether something in it other than a stored routine may wait, and not merely pause to share the thread. */
export function canWait(expression: Expression): boolean {
  return someExpression(
    expression,
    (part) =>
      ('plan' in part || routineOf(part)?.kind === 'pausing') &&
      ownVolatility(part) !== 'immutable' &&
      !routineOf(part)?.neverWaits &&
      !callsStored(part),
  );
}

function routineOf(
  expression: Expression,
): { kind: string; volatility?: Volatility; mayBeLong?: boolean; neverWaits?: boolean } | undefined {
  if (expression.kind === 'call') return expression.callee.routine;
  if (expression.kind === 'quantified' && typeof expression.operator !== 'string') return expression.operator.routine;
  return undefined;
}

function ownVolatility(expression: Expression): Volatility {
  if ('plan' in expression) return hasEffects(expression.plan) ? 'volatile' : 'stable';
  if (expression.kind === 'cast') return expression.cast.volatility ?? 'immutable';
  return routineOf(expression)?.volatility ?? 'immutable';
}

export function isVolatile(expression: Expression): boolean {
  return someExpression(expression, (part) => ownVolatility(part) === 'volatile');
}

export function volatilityOf(expression: Expression): Volatility {
  if (isVolatile(expression)) return 'volatile';
  return someExpression(expression, (part) => ownVolatility(part) === 'stable') ? 'stable' : 'immutable';
}

const effects = new WeakMap<Plan, boolean>();

/** Whether running the plan twice, or for fewer rows, could be noticed. */
export function hasEffects(plan: Plan): boolean {
  let answer = effects.get(plan);
  if (answer === undefined) {
    answer =
      isWrite(plan) ||
      (plan.kind === 'functionScan' && plan.calls.some((call) => call.callee.routine.volatility === 'volatile')) ||
      expressionsOf(plan).some(isVolatile) ||
      childrenOf(plan).some(hasEffects);
    effects.set(plan, answer);
  }
  return answer;
}

function isWrite({ kind }: Plan): boolean {
  return kind === 'insert' || kind === 'update' || kind === 'delete' || kind === 'merge' || kind === 'lockRows';
}

/** Includes those that its subqueries take from outside. */
export function columnsUsed(expression: Expression, into = new Set<ColumnId>()): Set<ColumnId> {
  if (expression.kind === 'column') return into.add(expression.id);
  for (const arg of argumentsOf(expression)) columnsUsed(arg, into);
  if (expression.kind === 'let') into.delete(expression.id);
  if ('plan' in expression) for (const id of freeColumns(expression.plan)) into.add(id);
  return into;
}

const free = new WeakMap<Plan, ReadonlySet<ColumnId>>();

/** The columns that a plan takes from an enclosing query or join. */
export function freeColumns(plan: Plan): ReadonlySet<ColumnId> {
  const known = free.get(plan);
  if (known) return known;
  const used = new Set<ColumnId>();
  for (const expression of expressionsOf(plan)) columnsUsed(expression, used);
  const children = childrenOf(plan);
  if (used.size > 0) for (const child of children) for (const column of child.columns) used.delete(column.id);
  for (const child of children) for (const id of freeColumns(child)) used.add(id);
  if (used.size > 0 && 'left' in plan) for (const column of plan.left.columns) used.delete(column.id);
  const update = plan.kind === 'insert' ? plan.onConflict?.update : undefined;
  if (update) for (const id of [...update.existing, ...update.excluded]) used.delete(id);
  const ofActions = plan.kind === 'merge' ? plan.actions.flatMap((one) => [one.existingCheck, one.check]) : [];
  for (const check of ['check' in plan ? plan.check : undefined, update?.existingCheck, update?.check, ...ofActions])
    if (check) for (const id of check.row) used.delete(id);
  free.set(plan, used);
  return used;
}

const idSets = new WeakMap<Plan['columns'], ReadonlySet<ColumnId>>();

export function idsOf({ columns }: Plan): ReadonlySet<ColumnId> {
  const ids = idSets.get(columns) ?? new Set(columns.map((column) => column.id));
  idSets.set(columns, ids);
  return ids;
}

export function overlaps(some: ReadonlySet<ColumnId>, others: ReadonlySet<ColumnId>): boolean {
  for (const id of some) if (others.has(id)) return true;
  return false;
}

export function usesAny(expression: Expression, ids: ReadonlySet<ColumnId>): boolean {
  return someExpression(expression, (part) =>
    part.kind === 'column' ? ids.has(part.id) : 'plan' in part && overlaps(freeColumns(part.plan), ids),
  );
}

/** Whether copying the expression, which evaluates it twice, is both harmless and cheap. */
export function isCopyable(expression: Expression, maxNodes: number): boolean {
  let nodes = 0;
  return !someExpression(expression, () => ++nodes > maxNodes) && !canPause(expression) && !isVolatile(expression);
}
