// Which plans can run in parts. A plan can if cutting the tables that drive it into key ranges, running it over each,
// and joining the outputs in key order gives just the rows, in just the order, of running it whole.

import type { Operator } from '../executor/frame.ts';
import type { Actual } from '../executor/operators/measure.ts';
import { wholeKeyOf } from '../executor/operators/scan.ts';
import type { Aggregate, AggregateCall, Plan, Scan } from '../sql/plan/plan.ts';
import { childrenOf, freeColumns, hasEffects, somePlan, subqueriesOf } from '../sql/plan/walk.ts';
import type { Table } from '../sql/schema/objects.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { Tree } from '../storage/contract.ts';

export interface Shape {
  readonly plan: Plan;
  /** The node that reads `plan`. */
  readonly parent: Plan | undefined;
  /** The scans to cut, in the order in which they run. */
  readonly drivers: readonly Scan[];
  readonly schema: Schema;
  readonly actuals: Map<Plan, Actual> | undefined;
  /** Runs `plan` in this thread. */
  readonly whole: Operator;
}

/** What a part of a shape runs. */
export interface Fragment {
  /** The shape's plan, or its parent if that can be applied to each part first and to all their outputs afterwards. */
  readonly root: Plan;
  /** The other sides of its joins, which every part reads whole. */
  readonly sideTrees: readonly Tree[];
  readonly kinds: ReadonlySet<Plan['kind']>;
}

/** The other side of a join runs again for every part, so it must cost no more than reading its pages. */
const SIDE_KINDS: readonly Plan['kind'][] = ['scan', 'values', 'filter', 'project', 'append'];

export function driversOf(plan: Plan): Scan[] | undefined {
  switch (plan.kind) {
    case 'scan':
      return plan.reverse || plan.index?.storage || wholeKeyOf(plan) ? undefined : [plan];
    case 'filter':
    case 'project':
      return driversOf(plan.input);
    case 'hashJoin':
    case 'loopJoin': {
      const isCostly = ({ kind }: Plan): boolean =>
        !SIDE_KINDS.includes(kind) && !(kind === 'functionScan' && plan.kind === 'loopJoin');
      const drivers = plan.type === 'right' || plan.type === 'full' ? undefined : driversOf(plan.left);
      return drivers && !somePlan(plan.right, isCostly) ? drivers : undefined;
    }
    case 'append': {
      const lists = plan.inputs.map(driversOf);
      return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
    }
    default:
      return undefined;
  }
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

export function tablesOf(plan: Plan): Table[] {
  return nodesOf(plan).flatMap((node) => (node.kind === 'scan' ? [node.table] : []));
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
