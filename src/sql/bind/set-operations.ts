// UNION, INTERSECT, EXCEPT and VALUES: queries whose columns take their types from several sources.

import type { Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import type { Binding } from './binding.ts';
import { requireOrder, unify } from './coercion.ts';
import { requireSettled } from './collations.ts';
import { settleRow } from './composites.ts';
import { bindListed } from './literals.ts';
import { listItems } from './names.ts';
import { fromPlan, type Query, toPlan } from './query.ts';
import type { Scope } from './scope.ts';
import { bindSelect } from './select.ts';

export function bindSetOperation(
  { op = 'SETOP_UNION', all = false, larg = {}, rarg = {} }: SelectStmt,
  scope: Scope,
): Query {
  const { binding } = scope;
  const name = op.replace('SETOP_', '');
  const [left, right] = alignQueries(bindSelect(larg, scope.nested()), bindSelect(rarg, scope.nested()), name, binding);
  const columns = left.outputs.map(({ name, value }, i) =>
    binding.newOutput(name, value.type, [value, right.outputs[i].value]),
  );
  if (name !== 'UNION' || !all) for (const { id } of columns) requireSettled(binding.collations.get(id), binding);
  for (const [i, { id }] of columns.entries()) {
    binding.sources[id] = { typmod: binding.sharedTypmod([left.outputs[i].value, right.outputs[i].value]) };
  }
  const keys =
    name === 'UNION' && all ? [] : columns.map((column) => requireOrder(reference(column), 'equality', binding));
  if (name !== 'UNION') {
    const operation = name === 'EXCEPT' ? 'except' : 'intersect';
    return fromPlan({
      kind: 'setOperation',
      operation,
      all,
      left: toPlan(left, binding),
      right: toPlan(right, binding),
      columns,
    });
  }
  const inputs = [...unionInputs(left, all, binding), ...unionInputs(right, all, binding)];
  const append: Plan = { kind: 'append', inputs, columns };
  return fromPlan(all ? append : { kind: 'distinct', input: append, keys, columns });
}

/** Gives two queries the same column types. */
export function alignQueries(left: Query, right: Query, construct: string, binding: Binding): [Query, Query] {
  if (left.outputs.length !== right.outputs.length) {
    throw new SqlError(SqlState.syntaxError, `each ${construct} query must have the same number of columns`);
  }
  const pairs = left.outputs.map(({ value }, i) => unify([value, right.outputs[i].value], construct, binding));
  const side = ({ input, outputs }: Query, index: number): Query => ({
    input,
    outputs: outputs.map(({ name }, i) => ({ name, value: pairs[i][index] })),
  });
  return [side(left, 0), side(right, 1)];
}

/** A chain of unions becomes one append, so that a long chain is not a deep plan. */
function unionInputs(query: Query, all: boolean, binding: Binding): readonly Plan[] {
  const { input, outputs } = query;
  const isWhole = (plan: Plan): boolean =>
    plan.columns.length === outputs.length &&
    outputs.every(({ value }, i) => value.kind === 'column' && value.id === plan.columns[i].id);
  const inner = !all && input.kind === 'distinct' && input.keys.length === outputs.length ? input.input : input;
  return inner.kind === 'append' && isWhole(inner) ? inner.inputs : [toPlan(query, binding)];
}

export function checkRowLength(items: readonly Node[], expected: number): void {
  if (items.length !== expected) throw new SqlError(SqlState.syntaxError, 'VALUES lists must all be the same length');
}

export function bindValues(lists: readonly Node[], outer: Scope): Query {
  const { binding } = outer;
  const scope = outer.within({ name: 'VALUES' });
  const cells: Expression[][] = listItems(lists[0]).map(() => []);
  for (const list of lists) {
    const items = listItems(list);
    checkRowLength(items, cells.length);
    items.forEach((item, i) => {
      cells[i].push(settleRow(bindListed(item, lists.length, scope), binding));
    });
  }
  const typed = cells.map((values) => unify(values, 'VALUES', binding));
  const rows = lists.map((_, row) => typed.map((values) => values[row]));
  const columns = typed.map((values, i) => binding.newOutput(`column${i + 1}`, values[0].type, values));
  return fromPlan({ kind: 'values', rows, columns });
}
