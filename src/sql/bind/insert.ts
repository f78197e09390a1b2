// INSERT. Its rows may run to hundreds of thousands of literals, so binding them is a task.

import type { InsertStmt, Node, ResTarget, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { constant, oneRow, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, PlanColumn } from '../plan/plan.ts';
import { type Table, visiblePositions } from '../schema/objects.ts';
import { Privilege } from '../schema/privileges.ts';
import { bindCommonTables } from './common-tables.ts';
import { bindOnConflict, withChecks } from './conflicts.ts';
import { bindExpression, located } from './expressions.ts';
import { LIFTED_ITEMS } from './literals.ts';
import { listItems } from './names.ts';
import type { Query } from './query.ts';
import { rangeOverTable, tableColumns } from './relations.ts';
import { absentRow, bindReturning } from './returning.ts';
import type { Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { checkRowLength } from './set-operations.ts';
import { planSets } from './sets.ts';
import { assignPart, defaultOfPart } from './subscripts.ts';
import { assignTo, bindDefault, generatedColumnError, positionOf, resolveTarget, targetsOf } from './targets.ts';

export function* bindInsert(node: InsertStmt, outer: Scope): Task<Query> {
  const { scope, wrap } = bindCommonTables(node.withClause, outer);
  const { relation = {}, selectStmt } = node;
  const table = resolveTarget(relation, scope.binding);
  const shaper = new RowShaper(table, node, scope);
  const select = selectStmt && 'SelectStmt' in selectStmt ? selectStmt.SelectStmt : undefined;
  let input: Plan;
  if (select && !isPlainValues(select)) {
    const query = bindQuery(selectStmt, scope);
    const values = shaper.shape(query.outputs.map((output) => output.value));
    input = { kind: 'project', input: query.input, values, columns: shaper.columns };
  } else {
    const rows = select?.valuesLists ? yield* bindRows(select.valuesLists, shaper, scope) : [shaper.shape([])];
    const { sets } = scope.level;
    input =
      sets.length > 0
        ? { kind: 'project', input: planSets(oneRow(), sets, scope.binding), values: rows[0], columns: shaper.columns }
        : { kind: 'values', rows, columns: shaper.columns };
  }
  const alias = relation.alias ?? { aliasname: table.name };
  const guard = scope.binding.access.guard(table).require(Privilege.INSERT, shaper.given);
  const onConflict = node.onConflictClause && bindOnConflict(node.onConflictClause, table, alias, scope, guard);
  const columns = tableColumns(table, scope);
  const written = rangeOverTable(table, columns, alias, scope);
  const replaced = onConflict?.update && node.returningClause ? tableColumns(table, scope) : undefined;
  const old = replaced
    ? { ...rangeOverTable(table, replaced, alias, scope), presence: reference(replaced[table.key[0]]), nullable: true }
    : absentRow(written);
  const plan: Plan = { kind: 'insert', input, table, onConflict, columns: [...columns, ...(replaced ?? [])] };
  guard.watch(columns).watch(replaced ?? []);
  const { outputs } = bindReturning(node.returningClause, plan, { old, new: written }, scope.seeing([written]));
  return wrap({ input: { ...plan, onConflict: withChecks(onConflict, guard), check: guard.check('INSERT') }, outputs });
}

function isPlainValues({ valuesLists, sortClause, limitCount, limitOffset, withClause }: SelectStmt): boolean {
  return !!valuesLists && !sortClause && !limitCount && !limitOffset && !withClause;
}

function* bindRows(lists: readonly Node[], shaper: RowShaper, outer: Scope): Task<Expression[][]> {
  const { binding } = outer;
  const scope = outer.within({ name: 'VALUES', sets: lists.length === 1 });
  const width = listItems(lists[0]).length;
  if (lists.length > LIFTED_ITEMS) binding.parameters.stopLifting();
  const rows: Expression[][] = [];
  for (const list of lists) {
    const items = listItems(list);
    checkRowLength(items, width);
    const bind = (item: Node): Expression | undefined =>
      'SetToDefault' in item ? undefined : bindExpression(item, scope);
    const bindRow = (): Expression[] => shaper.shape(items.map(bind), items);
    rows.push(outer.level.depth === 0 ? binding.separately(bindRow) : bindRow());
    if (sliceOver()) yield;
  }
  return rows;
}

/** Turns the values that an INSERT gives into whole rows of its table. */
class RowShaper {
  readonly columns: readonly PlanColumn[];
  /** The columns that the statement gives values for. */
  given: readonly number[] = [];
  private readonly positions: readonly number[];
  private readonly targets: readonly ResTarget[];
  private readonly defaults: Expression[] = [];

  constructor(
    private readonly table: Table,
    private readonly node: InsertStmt,
    private readonly scope: Scope,
  ) {
    this.columns = tableColumns(table, scope);
    this.targets = targetsOf(node.cols);
    this.positions = node.cols ? namedPositions(this.targets, table) : visiblePositions(table);
  }

  /** An undefined value stands for DEFAULT. */
  shape(given: readonly (Expression | undefined)[], nodes: readonly Node[] = []): Expression[] {
    const { table, positions, scope } = this;
    if (given.length > positions.length) {
      throw new SqlError(SqlState.syntaxError, 'INSERT has more expressions than target columns');
    }
    if (this.node.cols && given.length < positions.length) {
      throw new SqlError(SqlState.syntaxError, 'INSERT has more target columns than expressions');
    }
    if (given.length > this.given.length) this.given = positions.slice(0, given.length);
    const row: (Expression | undefined)[] = [];
    given.forEach((value, i) => {
      const steps = this.targets[i]?.indirection;
      if (steps && !value) throw defaultOfPart(steps);
      if (!value || !this.accepts(positions[i])) return;
      if (steps) {
        const whole = row[positions[i]] ?? constant(null, this.columns[positions[i]].type);
        row[positions[i]] = assignPart(table.columns[positions[i]].name, whole, steps, value, scope);
        return;
      }
      const assigned = located(nodes[i], () => assignTo(table, positions[i], value, scope.binding));
      // The outputs of a SELECT may also stand in its GROUP BY or ORDER BY.
      row[positions[i]] = nodes[i] ? scope.binding.parameters.lift(assigned) : assigned;
    });
    for (const position of new Set(positions.filter((_, i) => this.targets[i]?.indirection)))
      row[position] &&= assignTo(table, position, row[position], scope.binding);
    scope.binding.countNodes(table.columns.length / 8);
    return table.columns.map((_, position) => row[position] ?? this.defaultOf(position));
  }

  private defaultOf(position: number): Expression {
    this.defaults[position] ??= bindDefault(this.table, position, this.scope.binding);
    return this.defaults[position];
  }

  private accepts(position: number): boolean {
    const { name, generated, identity } = this.table.columns[position];
    const { override } = this.node;
    if (identity && override === 'OVERRIDING_USER_VALUE') return false;
    if (!generated && (identity !== 'always' || override === 'OVERRIDING_SYSTEM_VALUE')) return true;
    const message = `cannot insert a non-DEFAULT value into column "${name}"`;
    throw generatedColumnError(this.table, position, message, 'Use OVERRIDING SYSTEM VALUE to override.');
  }
}

function namedPositions(targets: readonly ResTarget[], table: Table): number[] {
  const positions: number[] = [];
  /** A column may be named again only if each time names a part of it. */
  const isWhole = new Map<number, boolean>();
  for (const target of targets) {
    const { name, indirection, location } = target;
    const position = positionOf(target, table);
    if (isWhole.has(position) && (isWhole.get(position) || !indirection))
      throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`, { location });
    isWhole.set(position, !indirection);
    positions.push(position);
  }
  return positions;
}
