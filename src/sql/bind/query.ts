// A bound query, and the steps that several clauses share in building its plan.

import { constant, extend, loopJoin, oneRow, reference, select } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { AggregateCall, Plan, PlanColumn, Project, WindowCall } from '../plan/plan.ts';
import { mapExpressions, mapSortKeys, withInput } from '../plan/rewrite.ts';
import type { ResultColumn } from '../plan/statement.ts';
import { canPause, isVolatile, mayBeLong } from '../plan/walk.ts';
import type { Binding } from './binding.ts';
import { settleUnknown } from './coercion.ts';
import { declaredCollation } from './collations.ts';
import type { NamedValue } from './scope.ts';

/** The outputs are not yet computed, so that INSERT and UNION can still give bare literals their types. */
export interface Query {
  readonly input: Plan;
  readonly outputs: readonly NamedValue[];
}

export function settleOutputs({ input, outputs }: Query, binding: Binding): Query {
  return { input, outputs: outputs.map(({ name, value }) => ({ name, value: settleUnknown(value, binding) })) };
}

export function toPlan(query: Query, binding: Binding): Project {
  const { input, outputs } = settleOutputs(query, binding);
  const columns = outputs.map(({ name, value }) => binding.newOutput(name, value.type, [value]));
  return { kind: 'project', input, values: outputs.map((output) => output.value), columns };
}

export function resultColumns({ outputs }: Query, binding: Binding): ResultColumn[] {
  return outputs.map(({ name, value }) => ({
    name,
    type: value.type,
    typmod: binding.typmodOf(value),
    origin: binding.originOf(value),
    ...declaredCollation(value, binding),
  }));
}

export function fromPlan(plan: Plan): Query {
  return { input: plan, outputs: plan.columns.map((column) => ({ name: column.name, value: reference(column) })) };
}

function needsPauses(value: Expression): boolean {
  return canPause(value) || mayBeLong(value);
}

/** Gathers expressions that must be computed once, by a node of their own, and stands columns in for them. */
export class Precomputed {
  private readonly columns = new Map<Expression, PlanColumn>();

  constructor(private readonly binding: Binding) {}

  /** Takes the expression if it can pause or could give another value the second time. */
  readonly take = (value: Expression): Expression => {
    if (!this.columns.has(value) && (needsPauses(value) || isVolatile(value))) {
      this.columns.set(value, this.binding.newColumn('?column?', value.type, [value]));
    }
    return this.recall(value);
  };

  recall(value: Expression): Expression {
    const column = this.columns.get(value);
    return column ? reference(column) : value;
  }

  over(input: Plan): Plan {
    return extend(input, [...this.columns.values()], [...this.columns.keys()]);
  }

  get isEmpty(): boolean {
    return this.columns.size === 0;
  }
}

/** For a node that evaluates its expressions on each input row, and cannot pause in them. */
export function withRowInputs(node: Extract<Plan, { kind: 'aggregate' | 'window' }>, binding: Binding): Plan {
  const filters = new Precomputed(binding);
  const computed = new Precomputed(binding);
  const calls = node.calls.map((call) => withCallInputs(call, filters, computed));
  const prepared = { ...node, calls } as typeof node;
  const rewritten = mapExpressions(prepared, (value) => (needsPauses(value) ? computed.take(value) : value));
  return withInput(rewritten, computed.over(filters.over(node.input)));
}

/** Computes ahead the arguments that can pause, or that are volatile and also sort keys, but only where FILTER holds. */
function withCallInputs<Call extends AggregateCall | WindowCall>(
  call: Call,
  filters: Precomputed,
  computed: Precomputed,
): Call {
  const order = 'order' in call ? call.order : [];
  const keys = order.map((key) => key.value);
  const early = [...call.args, ...keys].filter(
    (value) => needsPauses(value) || (call.args.includes(value) && keys.includes(value) && isVolatile(value)),
  );
  if (early.length === 0) return call;
  const filter = call.filter && filters.take(call.filter);
  const guarded = (value: Expression): Expression =>
    filter ? { kind: 'case', args: [filter, value, constant(null, value.type)], type: value.type } : value;
  const taken = new Map([...new Set(early)].map((value) => [value, computed.take(guarded(value))]));
  const recall = (value: Expression): Expression => taken.get(value) ?? value;
  return {
    ...call,
    filter,
    args: call.args.map(recall),
    ...('order' in call && { order: mapSortKeys(order, recall) }),
  };
}

/** For a node that evaluates its expressions as it starts, and cannot pause in them. */
export function withStartInputs(node: Plan, computed: Precomputed): Plan {
  return computed.isEmpty ? node : select(loopJoin('inner', computed.over(oneRow()), node), node.columns);
}
