// ORDER BY, DISTINCT, FOR UPDATE and LIMIT: what happens to a query's rows once they are made.

import type { Node, SelectStmt, SortBy } from '@pgsql/types';
import { invariant, SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { constant } from '../plan/build.ts';
import { sameExpression } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, SortKey } from '../plan/plan.ts';
import { mapSortKeys, type Rewrite } from '../plan/rewrite.ts';
import { columnsUsed } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { coerceArgument, requireOrder } from './coercion.ts';
import { sortingOf } from './collations.ts';
import { bindExpression, located } from './expressions.ts';
import { lockRows } from './locking.ts';
import { builtinName, nameParts } from './names.ts';
import { Precomputed, type Query, withStartInputs } from './query.ts';
import type { NamedValue, Scope } from './scope.ts';

export interface Ordering {
  readonly sort: readonly SortKey[];
  /** `rows` for plain DISTINCT, or the expressions of DISTINCT ON. */
  readonly distinct?: 'rows' | readonly Expression[];
}

export function sortKey(item: Node, bind: (node: Node | undefined) => Expression, binding: Binding): SortKey {
  invariant('SortBy' in item, 'a sort clause holds SortBy nodes');
  const { node } = item.SortBy;
  const direction = directionOf(item.SortBy);
  return located(node, () => ({ ...ascending(requireOrder(bind(node), 'ordering', binding), binding), ...direction }));
}

export function ascending(value: Expression, binding: Binding): SortKey {
  return { value, descending: false, nullsFirst: false, sorting: sortingOf(value, binding) };
}

export function directionOf({ sortby_dir, sortby_nulls, useOp }: SortBy): Pick<SortKey, 'descending' | 'nullsFirst'> {
  const using = useOp && builtinName(useOp);
  if (using && using !== '<' && using !== '>') throw unsupported(`ORDER BY ... USING ${using}`);
  const descending = sortby_dir === 'SORTBY_DESC' || using === '>';
  const nullsFirst = sortby_nulls === 'SORTBY_NULLS_DEFAULT' ? descending : sortby_nulls === 'SORTBY_NULLS_FIRST';
  return { descending, nullsFirst };
}

export function bareName(node: Node | undefined): string | undefined {
  return node && 'ColumnRef' in node && node.ColumnRef.fields?.length === 1
    ? nameParts(node.ColumnRef.fields)[0]
    : undefined;
}

/** An output by its name or position, or else an expression, which is an output's own if one is written alike. */
export function bindListItem(node: Node | undefined, outputs: readonly NamedValue[], scope: Scope): Expression {
  const clause = scope.clause.name;
  const name = bareName(node);
  const [named, ...others] = outputs.filter((output) => output.name === name);
  if (others.some((other) => !sameExpression(other.value, named.value))) {
    throw new SqlError(SqlState.ambiguousColumn, `${clause} "${name}" is ambiguous`);
  }
  if (named) return named.value;
  if (node && 'A_Const' in node) {
    if (!node.A_Const.ival) throw new SqlError(SqlState.syntaxError, `non-integer constant in ${clause}`);
    const position = node.A_Const.ival.ival ?? 0;
    if (position >= 1 && position <= outputs.length) return outputs[position - 1].value;
    throw new SqlError(SqlState.invalidColumnReference, `${clause} position ${position} is not in select list`);
  }
  const value = bindExpression(node, scope);
  scope.binding.countNodes(outputs.length / 64);
  return outputs.find((output) => sameExpression(output.value, value))?.value ?? value;
}

export function bindOrdering(node: SelectStmt, outputs: readonly NamedValue[], scope: Scope): Ordering {
  const { binding } = scope;
  const item = (name: string) => (value: Node | undefined) =>
    bindListItem(value, outputs, scope.within({ ...scope.clause, name }));
  const sort = (node.sortClause ?? []).map((key) => sortKey(key, item('ORDER BY'), binding));
  if (!node.distinctClause) return { sort };
  const isAmong = (values: readonly Expression[], value: Expression): boolean =>
    values.some((other) => sameExpression(other, value));
  if (Object.keys(node.distinctClause[0]).length === 0) {
    const values = outputs.map((output) => output.value);
    if (sort.every((key) => isAmong(values, key.value))) return { sort, distinct: 'rows' };
    throw new SqlError(
      SqlState.invalidColumnReference,
      'for SELECT DISTINCT, ORDER BY expressions must appear in select list',
    );
  }
  const distinct = node.distinctClause.map((written) => {
    const value = requireOrder(item('DISTINCT ON')(written), 'equality', binding);
    // Being the sort key's own object, a volatile one is computed once for both.
    return sort.find((key) => sameExpression(key.value, value))?.value ?? value;
  });
  const firstOther = sort.findIndex((key) => !isAmong(distinct, key.value));
  const leading = (firstOther < 0 ? sort : sort.slice(0, firstOther)).map((key) => key.value);
  const unsorted = distinct.filter((value) => !isAmong(leading, value));
  if (firstOther >= 0 && unsorted.length > 0) {
    throw new SqlError(
      SqlState.invalidColumnReference,
      'SELECT DISTINCT ON expressions must match initial ORDER BY expressions',
    );
  }
  // Applications count on DISTINCT ON giving its rows in order, as PostgreSQL's does.
  return { sort: [...sort, ...unsorted.map((value) => ascending(value, binding))], distinct };
}

/**
 * Outputs that no step here needs are left for last, so that they are computed only for the rows returned.
 * `expand` makes the rows that LIMIT counts out of those that DISTINCT kept.
 */
export function finishQuery(
  node: SelectStmt,
  query: Query,
  ordering: Ordering,
  scope: Scope,
  expand: Rewrite<Plan> = (plan) => plan,
): Query {
  const { binding } = scope;
  const computed = new Precomputed(binding);
  const sort = mapSortKeys(ordering.sort, computed.take);
  const keyed = ordering.distinct === 'rows' ? query.outputs.map((output) => output.value) : ordering.distinct;
  const keys = keyed?.map((value) => requireOrder(computed.take(value), 'equality', binding));
  const outputs = query.outputs.map(({ name, value }) => ({ name, value: computed.recall(value) }));

  const start = new Precomputed(binding);
  const count = node.limitCount && start.take(bindLimit(node.limitCount, 'LIMIT', scope));
  const offset = node.limitOffset && start.take(bindLimit(node.limitOffset, 'OFFSET', scope));
  const ties = node.limitOption === 'LIMIT_OPTION_WITH_TIES' ? sort.map((key) => key.value) : undefined;

  let plan = computed.over(query.input);
  const { columns } = plan;
  if (keys && ordering.distinct === 'rows') plan = { kind: 'distinct', input: plan, keys, columns };
  if (sort.length > 0) plan = { kind: 'sort', input: plan, keys: sort, incidental: !node.sortClause, columns };
  if (keys && ordering.distinct !== 'rows') plan = { kind: 'distinct', input: plan, keys, columns };
  plan = expand(lockRows(node, plan, scope));
  if (!count && !offset) return { input: plan, outputs };
  const limited: Plan = {
    kind: 'limit',
    input: plan,
    count: count ?? constant(null, Types.int8),
    offset,
    ties,
    columns: plan.columns,
  };
  return { input: withStartInputs(limited, start), outputs };
}

function bindLimit(node: Node, name: string, scope: Scope): Expression {
  const { binding, level } = scope;
  const value = located(node, () =>
    coerceArgument(bindExpression(node, scope.within({ name })), Types.int8, name, binding),
  );
  if ([...columnsUsed(value)].some((id) => binding.sources[id]?.level === level)) {
    throw new SqlError(SqlState.invalidColumnReference, `argument of ${name} must not contain variables`);
  }
  return name === 'OFFSET' ? binding.parameters.lift(value) : value;
}
