// FULL JOIN. Its operator cannot pause in a condition, so one that can is made of a left join and an anti join.

import { constant, join, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { canPause } from '../plan/walk.ts';
import type { Binding } from './binding.ts';

export function fullJoin(left: Plan, right: Plan, conditions: readonly Expression[], binding: Binding): Plan {
  const whole = join('full', left, right, conditions);
  if (!conditions.some(canPause)) return whole;
  const { columns } = whole;
  // Each side is kept, so that both joins see the same rows.
  const definitions = [left, right].map((plan, i) => ({
    id: binding.newId(),
    name: i === 0 ? 'left side' : 'right side',
    plan,
    writes: false,
    materialised: true,
  }));
  const read = (side: number): Plan => {
    const { id, name, plan } = definitions[side];
    return { kind: 'cteScan', id, name, columns: plan.columns };
  };
  const unmatched: Plan = {
    kind: 'project',
    input: join('anti', read(1), read(0), conditions),
    values: [...left.columns.map(({ type }) => constant(null, type)), ...right.columns.map(reference)],
    columns: columns.map(({ name, type }) => binding.newColumn(name, type)),
  };
  const input: Plan = { kind: 'append', inputs: [join('left', read(0), read(1), conditions), unmatched], columns };
  return { kind: 'with', definitions, input, columns };
}
