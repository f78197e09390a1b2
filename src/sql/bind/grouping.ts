// GROUP BY: restating a query's expressions over its groups, and refusing those that cannot be.

import type { Node, SelectStmt } from '@pgsql/types';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { extend, reference } from '../plan/build.ts';
import { sameExpression } from '../plan/equality.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Aggregate, AggregateCall, Plan, PlanColumn } from '../plan/plan.ts';
import { mapArguments, substitute } from '../plan/rewrite.ts';
import { freeColumns, usesAny } from '../plan/walk.ts';
import { isKind, resolveCall } from './calls.ts';
import { requireOrder } from './coercion.ts';
import { bindExpression, located } from './expressions.ts';
import { expandSets, type GroupingSet, overSets } from './grouping-sets.ts';
import { bareName, bindListItem } from './ordering.ts';
import { withRowInputs } from './query.ts';
import type { NamedValue, Scope } from './scope.ts';

export interface GroupBy {
  /** Each once. */
  readonly values: readonly Expression[];
  readonly sets: readonly GroupingSet[];
}

export function bindGroupBy(select: SelectStmt, outputs: readonly NamedValue[], outer: Scope): GroupBy {
  const scope = outer.within({ name: 'GROUP BY', sets: true });
  const { level, binding } = scope;
  const idsOf = (pending: readonly { column: PlanColumn }[]): Set<ColumnId> =>
    new Set(pending.map(({ column }) => column.id));
  const aggregates = idsOf([...level.aggregates, ...level.groupings]);
  const windows = idsOf(level.windows);
  const bindValue = (node: Node): Expression =>
    located(node, () => {
      // Unlike ORDER BY, a name here means an input column before it means an output.
      const name = bareName(node);
      const value =
        name && scope.findOwnColumn(name) ? bindExpression(node, scope) : bindListItem(node, outputs, scope);
      if (usesAny(value, aggregates))
        throw new SqlError(SqlState.groupingError, 'aggregate functions are not allowed in GROUP BY');
      if (usesAny(value, windows))
        throw new SqlError(SqlState.windowingError, 'window functions are not allowed in GROUP BY');
      return requireOrder(value, 'equality', binding);
    });
  const values: Expression[] = [];
  const placeOf = (node: Node): number => {
    const value = bindValue(node);
    binding.countNodes(values.length / 64);
    const place = values.findIndex((other) => sameExpression(other, value));
    return place < 0 ? values.push(value) - 1 : place;
  };
  return { values, sets: expandSets(select.groupClause ?? [], select.groupDistinct ?? false, placeOf, binding) };
}

/** A plain column keeps its id when grouped, so that subqueries which use it need no rewriting. */
export class Grouping {
  private readonly groups: { readonly value: Expression; readonly column: PlanColumn }[] = [];
  private readonly inputs: ReadonlyMap<ColumnId, PlanColumn>;
  private readonly grouped = new Set<ColumnId>();
  private readonly alwaysGrouped = new Set<ColumnId>();
  /** Columns that a grouped primary key determines, and which are therefore carried along. */
  private readonly dependent = new Set<PlanColumn>();
  private readonly restated = new Map<Expression, Expression>();

  constructor(
    private readonly input: Plan,
    private readonly groupBy: GroupBy,
    private readonly scope: Scope,
  ) {
    this.inputs = new Map(input.columns.map((column) => [column.id, column]));
    for (const [place, value] of groupBy.values.entries()) {
      const plain = value.kind === 'column' ? this.inputs.get(value.id) : undefined;
      if (plain) this.grouped.add(plain.id);
      if (plain && groupBy.sets.every((set) => set.includes(place))) this.alwaysGrouped.add(plain.id);
      this.groups.push({ value, column: plain ?? scope.binding.newColumn('?column?', value.type, [value]) });
    }
  }

  /** Gives the same object for the same object, since later steps match sort keys to outputs by identity. */
  readonly restate = (value: Expression): Expression => {
    const known = this.restated.get(value) ?? this.rewrite(value);
    this.restated.set(value, known);
    return known;
  };

  /** To be called once every expression has been restated. */
  plan(): Plan {
    const direct = this.scope.level.directArguments.map(({ value }) => this.restate(value));
    const aggregated = [...this.scope.level.aggregates, ...[...this.dependent].map(anyValue)];
    const columns = [...this.groups, ...aggregated].map(({ column }) => column);
    const groups = this.groups.map(({ value }) => value);
    const calls = aggregated.map(({ call }) => call);
    const { binding, level } = this.scope;
    const { sets } = this.groupBy;
    const whole: Aggregate = { kind: 'aggregate', input: this.input, groups, calls, columns };
    const groupings = level.groupings.map(({ column, args }) => ({
      column,
      places: args.map((arg) => this.placeOf(arg)),
    }));
    const plan = sets.length > 1 || groupings.length > 0 ? overSets(whole, sets, groupings, binding) : whole;
    const keys = new Map(plan.groups.map((key, i) => [plan.columns[i].id, key]));
    const input = extend(
      plan.input,
      level.directArguments.map(({ column }) => column),
      direct.map((value) => substitute(value, keys)),
    );
    return withRowInputs({ ...plan, input }, binding);
  }

  private placeOf(argument: Expression): number {
    const column = this.groupOf(argument);
    if (column) return this.groups.findIndex((group) => group.column === column);
    const message = 'arguments to GROUPING must be grouping expressions of the associated query level';
    throw new SqlError(SqlState.groupingError, message);
  }

  private groupOf(value: Expression): PlanColumn | undefined {
    this.scope.binding.countNodes(this.groups.length / 64);
    return this.groups.find((group) => sameExpression(group.value, value))?.column;
  }

  private rewrite(value: Expression): Expression {
    const group = this.groupOf(value);
    if (group) return reference(group);
    if (value.kind === 'column' && !this.isAvailable(value.id)) {
      throw new SqlError(
        SqlState.groupingError,
        `column "${this.label(value.id)}" must appear in the GROUP BY clause or be used in an aggregate function`,
      );
    }
    for (const id of 'plan' in value ? freeColumns(value.plan) : []) {
      if (this.isAvailable(id)) continue;
      throw new SqlError(SqlState.groupingError, `subquery uses ungrouped column "${this.label(id)}" from outer query`);
    }
    return mapArguments(value, (arg) => this.rewrite(arg));
  }

  private isAvailable(id: ColumnId): boolean {
    const column = this.inputs.get(id);
    if (!column || this.grouped.has(id)) return true;
    const { sources, trace, views } = this.scope.binding;
    const { key, origin } = sources[id] ?? {};
    if (!key?.every((part) => this.alwaysGrouped.has(part))) return false;
    if (origin && views.length === 0) trace?.groupedByKey.add(origin.table);
    this.dependent.add(column);
    return true;
  }

  private label(id: ColumnId): string | undefined {
    return this.scope.binding.sources[id]?.label ?? this.inputs.get(id)?.name;
  }
}

function anyValue(column: PlanColumn): { column: PlanColumn; call: AggregateCall } {
  const args = [reference(column)];
  const callee = resolveCall('any_value', args);
  invariant(isKind(callee, 'aggregate'), 'any_value is an aggregate');
  return { column, call: { callee, args, distinct: false, order: [] } };
}
