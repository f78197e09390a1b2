// The fragment of a plan that each part runs.

import type { Shape } from '../executor/frame.ts';
import type { Aggregate, AggregateCall, Plan } from '../sql/plan/plan.ts';
import { childrenOf, freeColumns, hasEffects, somePlan, subqueriesOf } from '../sql/plan/walk.ts';
import type { Tree } from '../storage/contract.ts';

/** What a part of a shape runs. */
export interface Fragment {
  /** The shape's plan, or its parent if that can be applied to each part first and to all their outputs afterwards. */
  readonly root: Plan;
  /** The other sides of its joins, which every part reads whole. */
  readonly sideTrees: readonly Tree[];
  readonly kinds: ReadonlySet<Plan['kind']>;
}

const fragments = new WeakMap<Shape, Fragment | undefined>();

/** Undefined if the plan depends on more than its tables and parameters. */
export function fragmentOf(shape: Shape): Fragment | undefined {
  if (!fragments.has(shape)) fragments.set(shape, findFragment(shape));
  return fragments.get(shape);
}

function findFragment({ plan, parent, drivers }: Shape): Fragment | undefined {
  const root = [parent && reduces(parent) ? parent : plan, plan].find(standsAlone);
  if (!root) return undefined;
  const nodes = nodesOf(root);
  const driving = new Set<Plan>(drivers);
  const sides = nodes.flatMap((node) => (node.kind === 'scan' && !driving.has(node) ? [node] : []));
  const sideTrees = sides.flatMap(({ table, index }) => [table.storage, ...(index?.storage ? [index.storage] : [])]);
  return { root, sideTrees, kinds: new Set(nodes.map(({ kind }) => kind)) };
}

function standsAlone(plan: Plan): boolean {
  return !hasEffects(plan) && freeColumns(plan).size === 0 && !somePlan(plan, (node) => subqueriesOf(node).length > 0);
}

function reduces(plan: Plan): boolean {
  if (plan.kind === 'aggregate') return plan.calls.every(merges);
  return plan.kind === 'distinct' || (plan.kind === 'sort' && plan.keep !== undefined);
}

function merges({ callee, distinct, order }: AggregateCall): boolean {
  return !distinct && order.length === 0 && callee.routine.bind(callee.types).partial !== undefined;
}

/** Parents first. */
export function nodesOf(plan: Plan): Plan[] {
  return [plan, ...childrenOf(plan).flatMap(nodesOf)];
}

/** What a part runs for a fragment's root: an aggregate gives its states in place of its results. */
export function partialOf(root: Plan): Plan {
  return root.kind === 'aggregate' ? savingStates(root) : root;
}

function savingStates(aggregate: Aggregate): Aggregate {
  const columns = [...aggregate.columns];
  const calls = aggregate.calls.map((call, i) => {
    const { routine, types } = call.callee;
    const accumulator = routine.bind(types);
    const { type, save } = accumulator.partial as NonNullable<typeof accumulator.partial>;
    const slot = aggregate.groups.length + i;
    columns[slot] = { ...columns[slot], type };
    return { ...call, callee: { types, routine: { ...routine, bind: () => ({ ...accumulator, finish: save }) } } };
  });
  return { ...aggregate, calls, columns };
}
