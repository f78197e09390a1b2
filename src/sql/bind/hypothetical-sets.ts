// `rank(x) WITHIN GROUP (ORDER BY y)` and its kin. Each follows from counting the rows that would sort before `x`.

import type { FuncCall, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { compare, constant, reference, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { SortKey } from '../plan/plan.ts';
import { columnsUsed } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import { coerce, unify } from './coercion.ts';
import { inOrder } from './collations.ts';
import { rowOf } from './composites.ts';
import { bindExpression } from './expressions.ts';
import { sortKey } from './ordering.ts';
import type { Scope } from './scope.ts';
import { nameNodes, operation, valueNode } from './stored-terms.ts';

const { bool, int8, float8 } = Types;

export function isHypothetical(name: string): boolean {
  return ['rank', 'dense_rank', 'percent_rank', 'cume_dist'].includes(name);
}

/** An argument before WITHIN GROUP has one value for a group, which `Grouping` computes if it depends on the group. */
export function directArgument(value: Expression, { binding, level, clause }: Scope): Expression {
  const isOwn = [...columnsUsed(value)].some((id) => binding.sources[id]?.level === level);
  if (!isOwn || !clause.aggregates) return value;
  const column = binding.newColumn('?column?', value.type, [value]);
  binding.sources[column.id] = { level, typmod: -1 };
  level.directArguments.push({ column, value });
  return reference(column);
}

/** Whether a row sorts before the hypothetical one. */
function precedes(keys: readonly SortKey[], direct: readonly Expression[], whenEqual: boolean): Expression {
  const args = keys.flatMap(({ value, descending, nullsFirst, sorting }, i): Expression[] => {
    const byNulls = test('isNull', nullsFirst ? value : direct[i]);
    const isBefore: Expression = {
      kind: 'coalesce',
      args: [compare(descending ? '>' : '<', inOrder(value, sorting), inOrder(direct[i], sorting)), byNulls],
      type: bool,
    };
    return [test('not', compare('same', value, direct[i])), isBefore];
  });
  return { kind: 'case', args: [...args, constant(whenEqual, bool)], type: bool };
}

export function bindHypothetical(
  node: FuncCall,
  name: string,
  written: readonly Expression[],
  scope: Scope,
): Expression {
  const { binding } = scope;
  if (node.over)
    throw new SqlError(SqlState.featureNotSupported, `OVER is not supported for ordered-set aggregate ${name}`);
  const sorted = (node.agg_order ?? []).map((item) => sortKey(item, (value) => bindExpression(value, scope), binding));
  if (sorted.length !== written.length) {
    const message = `function ${name} takes as many hypothetical arguments as ordering columns`;
    throw new SqlError(SqlState.undefinedFunction, message);
  }
  const pairs = sorted.map(({ value }, i) => unify([value, written[i]], 'WITHIN GROUP', binding));
  const keys = sorted.map((key, i) => ({ ...key, value: pairs[i][0] }));
  const direct = pairs.map((pair) => directArgument(pair[1], scope));
  const row = rowOf(keys.map(({ value }, i) => ({ name: `f${i + 1}`, value })));
  const count = (condition: Expression): Expression => {
    const args: Node[] = [valueNode(() => condition), ...(node.agg_filter ? [node.agg_filter] : [])];
    const call: FuncCall = {
      funcname: nameNodes(['pg_catalog', 'count']),
      args: [valueNode(() => row)],
      agg_distinct: name === 'dense_rank',
      agg_filter: { BoolExpr: { boolop: 'AND_EXPR', args } },
    };
    return bindExpression({ FuncCall: call }, scope);
  };
  const one = constant(1, int8);
  const apply = (symbol: string, a: Expression, b: Expression): Expression =>
    bindExpression(operation(symbol, a, b), scope);
  const share = (part: Expression, whole: Expression): Expression =>
    apply('/', coerce(part, float8, 'explicit', binding), whole);
  const before = count(precedes(keys, direct, name === 'cume_dist'));
  if (name === 'rank' || name === 'dense_rank') return apply('+', before, one);
  const all = count(constant(true, bool));
  return name === 'cume_dist'
    ? share(apply('+', before, one), apply('+', all, one))
    : share(before, { kind: 'greatest', args: [all, one], type: int8 });
}
