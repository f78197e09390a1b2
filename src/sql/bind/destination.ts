// What an INSERT, UPDATE or DELETE writes to: a table, named directly or reached through simple views.
// 1. The plan only ever has the table's rows. A view's columns are expressions over them, and its WHERE is a filter.
// 2. Each view is checked with the rights of the one above it, and the table with those of the lowest.

import type { Alias, RangeVar, ResTarget } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { conjunctsOf, constant, filter, reference, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, PlanColumn, Target } from '../plan/plan.ts';
import { nounOf, type Table, type View, visiblePositions } from '../schema/objects.ts';
import type { Term } from '../schema/tree.ts';
import { hasInsteadTrigger, standInFor } from '../schema/triggers.ts';
import { Types } from '../types/registry/builtin.ts';
import { barrier, type Guard } from './access.ts';
import type { Binding } from './binding.ts';
import { checkOptionFailure } from './check-option.ts';
import { coerceArgument, settleUnknown } from './coercion.ts';
import { checkDomains } from './domains.ts';
import { bindExpression } from './expressions.ts';
import { resolveRelation } from './names.ts';
import { toPlan } from './query.ts';
import { bindTable, expandView, rangeOverTable, type Source } from './relations.ts';
import { type Range, Scope } from './scope.ts';
import { StoredQueryNodes } from './stored-queries.ts';
import { storedNode } from './table-expressions.ts';
import { assignTo, bindDefault } from './targets.ts';
import { asSimpleView, columnBelow, hasUpdatableColumn, NO_UPDATABLE_COLUMN, type SimpleView } from './updatable.ts';

type Command = 'INSERT' | 'UPDATE' | 'DELETE';

const VERBS = {
  INSERT: ['insert into', 'inserting into'],
  UPDATE: ['update', 'updating'],
  DELETE: ['delete from', 'deleting from'],
};

interface Layer extends SimpleView {
  readonly guard: Guard;
}

/** One relation's view of a row of the table. */
interface RowView {
  readonly range: Range;
  valueAt(position: number): Expression;
}

export class Destination {
  /** As the statement names it. */
  readonly relation: Table | View;
  readonly table: Table;
  /** The table's. */
  readonly guard: Guard;
  readonly alias: Alias;
  /** The view for which `table` stands in, if INSTEAD OF triggers take the rows. */
  private readonly triggered: View | undefined;
  /** From the top down. */
  private readonly layers: Layer[] = [];
  /** For each layer and then the table, the columns that have been named since `require` was last called. */
  private named: number[][] = [];

  constructor(
    private readonly node: RangeVar,
    private readonly command: Command,
    private readonly binding: Binding,
  ) {
    const { access, env } = binding;
    const named = resolveRelation(node, env);
    if (named.kind !== 'view' && (named.kind !== 'table' || named.materialized))
      throw new SqlError(SqlState.wrongObjectType, `cannot change ${nounOf(named)} "${named.name}"`);
    let relation: Table | View = named;
    let guard = access.guard(relation);
    while (relation.kind === 'view' && !hasInsteadTrigger(env.schema, relation, command)) {
      binding.countRelation(relation.columns.length);
      const simple = this.requireSimple(relation);
      this.layers.push({ ...simple, guard });
      guard = access.within(relation, () => access.guard(simple.below));
      relation = simple.below;
    }
    this.relation = named;
    this.triggered = relation.kind === 'view' ? relation : undefined;
    this.table = relation.kind === 'view' ? standInFor(relation) : relation;
    this.guard = guard;
    this.alias = node.alias ?? { aliasname: named.name };
    binding.writes.add(this.table);
  }

  private requireSimple(view: View): SimpleView {
    const { command } = this;
    const simple = asSimpleView(view, this.binding.env);
    if (typeof simple !== 'string' && (command === 'DELETE' || hasUpdatableColumn(simple))) return simple;
    const [verb, gerund] = VERBS[command];
    throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot ${verb} view "${view.name}"`, {
      detail: typeof simple === 'string' ? simple : NO_UPDATABLE_COLUMN,
      hint: `To enable ${gerund} the view, provide an INSTEAD OF ${command} trigger.`,
    });
  }

  /** The columns that an INSERT without a list gives values for, among those of `relation`. */
  get listedColumns(): number[] {
    return this.relation.kind === 'table' ? visiblePositions(this.relation) : [...this.relation.columns.keys()];
  }

  /** Among the columns of `relation`. */
  find({ name, location }: ResTarget): number {
    const { relation } = this;
    const position = relation.columns.findIndex(
      (column) => column.name === name && !('hidden' in column && column.hidden),
    );
    if (position >= 0) return position;
    const message = `column "${name}" of relation "${relation.name}" does not exist`;
    throw new SqlError(SqlState.undefinedColumn, message, { location });
  }

  /** From a column of `relation` that is given a value to the table's column that takes it. */
  toTable(own: number): number {
    let position = own;
    const note = (depth: number): void => {
      this.named[depth] ??= [];
      this.named[depth].push(position);
    };
    for (const [depth, layer] of this.layers.entries()) {
      note(depth);
      const below = columnBelow(layer, position);
      if (typeof below === 'string') {
        const { name, columns } = layer.view;
        const message = `cannot ${VERBS[this.command][0]} column "${columns[position].name}" of view "${name}"`;
        throw new SqlError(SqlState.featureNotSupported, message, { detail: below });
      }
      position = below;
    }
    note(this.layers.length);
    return position;
  }

  /** On the columns that have gone through `toTable` since the last call. */
  require(privilege: number): void {
    for (const [depth, { guard }] of [...this.layers, this].entries()) guard.require(privilege, this.named[depth]);
    this.named = [];
  }

  /** A default is a value given too, so only a column that can be written may have one. */
  checkDefaults(): void {
    for (const [position, column] of this.layers[0]?.view.columns.entries() ?? [])
      if (column.default) this.toTable(position);
  }

  /** What an INSERT gives the table's column: the default of the highest view that has one for it, or else its own. */
  insertDefault(position: number): Expression {
    let reaching = new Set([position]);
    let stored: View['columns'][number]['default'];
    for (const layer of this.layers.toReversed()) {
      const { columns } = layer.view;
      this.binding.countNodes(columns.length / 64);
      const own = [...columns.keys()].filter((at) => reaching.has(columnBelow(layer, at) as number));
      stored = own.map((at) => columns[at].default).find(Boolean) ?? stored;
      reaching = new Set(own);
    }
    return stored ? this.assigned(position, stored) : bindDefault(this.table, position, this.binding);
  }

  /** For SET column = DEFAULT, which through a view does not reach the table's default. */
  updateDefault(own: number, position: number): Expression {
    const { relation, table, binding } = this;
    if (relation.kind === 'table' || table.columns[position].generated) return bindDefault(table, position, binding);
    const { default: stored, type } = relation.columns[own];
    return stored
      ? this.assigned(position, stored)
      : checkDomains(constant(null, binding.env.schema.type(type)), binding);
  }

  private assigned(position: number, stored: { readonly tree: Term }): Expression {
    const value = bindExpression(storedNode(stored, []), Scope.root(this.binding, { name: 'DEFAULT expression' }));
    return assignTo(this.table, position, value, this.binding);
  }

  /** The rows that an UPDATE or DELETE can reach. The plan's columns are the table's. */
  scan(scope: Scope): Source & { readonly target: Target } {
    const lowest = this.layers.at(-1);
    const withPartitions = lowest ? !lowest.source.only : (this.node.inh ?? false);
    const alias = lowest ? { aliasname: this.table.name } : this.alias;
    const source = this.triggered
      ? this.scanView(this.triggered, alias, scope)
      : bindTable(this.table, alias, withPartitions, scope, this.guard);
    if (!lowest) return source;
    let { plan } = source;
    const views = this.viewsOf(source.ranges[0], plan.columns, this.alias);
    for (const [depth, layer] of [...this.layers.entries()].reverse()) {
      const condition = this.conditionOf(layer, views[depth + 1]);
      if (condition) plan = filter(plan, conjunctsOf(condition));
      if (layer.view.securityBarrier) plan = barrier(plan, this.binding);
    }
    return { ...source, plan, ranges: [views[0].range] };
  }

  private scanView(view: View, alias: Alias, scope: Scope): Source & { readonly target: Target } {
    const { plan: input, ranges } = expandView(view, { aliasname: view.name }, scope);
    const plan = toPlan({ input, outputs: ranges[0].values }, this.binding);
    const target = { table: this.table, row: plan.columns.map(({ id }) => id) };
    this.guard.watch(plan.columns);
    return { plan, ranges: [rangeOverTable(this.table, plan.columns, alias, scope)], target };
  }

  /** Offers a row of the table as one of `relation`. */
  rangeOver(columns: readonly PlanColumn[], alias: Alias, scope: Scope): Range {
    return this.viewsOf(rangeOverTable(this.table, columns, alias, scope), columns, alias)[0].range;
  }

  /** Fails for a row that was written, and that a view WITH CHECK OPTION does not show. */
  checked(written: Plan, columns: readonly PlanColumn[], scope: Scope): Plan {
    const { layers, table, binding } = this;
    if (!layers.some(({ view }) => view.checkOption)) return written;
    const alias = { aliasname: table.name };
    const views = this.viewsOf(rangeOverTable(table, columns, alias, scope), columns, alias);
    const cascadesFrom = layers.findIndex(({ view }) => view.checkOption === 'cascaded');
    const args: Expression[] = [];
    for (const [depth, layer] of [...layers.entries()].reverse()) {
      const isChecked = layer.view.checkOption || (cascadesFrom >= 0 && depth > cascadesFrom);
      const condition = isChecked && this.conditionOf(layer, views[depth + 1]);
      if (condition)
        args.push(test('not', test('isTrue', condition)), checkOptionFailure(layer.view, table, columns, binding));
    }
    if (args.length === 0) return written;
    return filter(written, [{ kind: 'case', args: [...args, constant(true, Types.bool)], type: Types.bool }]);
  }

  /** For each layer and then the table. A view's column is bound afresh for each mention, as if written there. */
  private viewsOf(own: Range, columns: readonly PlanColumn[], alias: Alias): RowView[] {
    const views: RowView[] = [{ range: own, valueAt: (position) => reference(columns[position]) }];
    for (const layer of this.layers.toReversed()) {
      const [below] = views;
      const valueAt = (position: number): Expression => {
        layer.guard.read(position);
        return settleUnknown(this.bindOver(layer, below, layer.tree.outputs[position].value), this.binding);
      };
      const values = layer.view.columns.map(({ name }, position) => ({
        name,
        get value() {
          return valueAt(position);
        },
      }));
      views.unshift({ range: { alias: alias.aliasname, values, rowType: layer.view.rowType }, valueAt });
    }
    return views;
  }

  private conditionOf(layer: Layer, below: RowView): Expression | undefined {
    const { where } = layer.tree;
    return where && coerceArgument(this.bindOver(layer, below, where), Types.bool, 'WHERE', this.binding);
  }

  private bindOver({ view, source }: Layer, { range, valueAt }: RowView, term: Term): Expression {
    this.binding.countNodes(3);
    const root = Scope.root(this.binding);
    const node = new StoredQueryNodes(root).termOver(term, source.id, range, valueAt);
    return this.binding.access.within(view, () => bindExpression(node, root.seeing([range])));
  }
}
