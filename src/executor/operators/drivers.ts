// Which plans can run in parts. A plan can if cutting the tables that drive it into key ranges, running it over each,
// and joining the outputs in key order gives just the rows, in just the order, of running it whole.

import type { Plan, Scan } from '../../sql/plan/plan.ts';
import { somePlan } from '../../sql/plan/walk.ts';
import { wholeKeyOf } from './scan.ts';

/** The other side of a join runs again for every part, so it must cost no more than reading its pages. */
const SIDE_KINDS: readonly Plan['kind'][] = ['scan', 'values', 'filter', 'project', 'append'];

/** The scans to cut, in the order in which they run. Undefined if the plan cannot be cut. */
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
