// INSERT. Its rows may run to hundreds of thousands of literals, so binding them is a task.

import type { InsertStmt, Node, ResTarget, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { constant, oneRow, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan, PlanColumn } from '../plan/plan.ts';
import type { Table } from '../schema/objects.ts';
import { Privilege } from '../schema/privileges.ts';
import { bindCommonTables } from './common-tables.ts';
import { withStarsExpanded } from './composites.ts';
import { bindOnConflict, withChecks } from './conflicts.ts';
import { Destination } from './destination.ts';
import { bindExpression, located } from './expressions.ts';
import { LIFTED_ITEMS } from './literals.ts';
import { listItems } from './names.ts';
import type { Query } from './query.ts';
import { tableColumns } from './relations.ts';
import { absentRow, bindReturning, withXmax } from './returning.ts';
import type { Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { checkRowLength } from './set-operations.ts';
import { planSets } from './sets.ts';
import { assignPart, defaultOfPart } from './subscripts.ts';
import { assignTo, generatedColumnError, targetsOf } from './targets.ts';

export function* bindInsert(node: InsertStmt, outer: Scope): Task<Query> {
  const { scope, wrap } = bindCommonTables(node.withClause, outer);
  const { relation = {}, selectStmt } = node;
  const destination = new Destination(relation, 'INSERT', scope.binding);
  const { table, alias, guard } = destination;
  const shaper = new RowShaper(destination, node, scope);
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
  destination.checkDefaults();
  destination.require(Privilege.INSERT);
  const onConflict = node.onConflictClause && bindOnConflict(node.onConflictClause, destination, scope);
  const columns = tableColumns(table, scope);
  const written = destination.rangeOver(columns, alias, scope);
  const replaced = onConflict?.update && node.returningClause ? tableColumns(table, scope) : undefined;
  const old = replaced
    ? { ...destination.rangeOver(replaced, alias, scope), presence: reference(replaced[table.key[0]]), nullable: true }
    : absentRow(written);
  const plan: Plan = { kind: 'insert', input, table, onConflict, columns: [...columns, ...(replaced ?? [])] };
  guard.watch(columns).watch(replaced ?? []);
  const returned = withXmax(written, old);
  const { outputs } = bindReturning(node.returningClause, plan, { old, new: returned }, scope.seeing([returned]));
  const guarded = { ...plan, onConflict: withChecks(onConflict, guard), check: guard.check('INSERT') };
  return wrap({ input: destination.checked(guarded, columns, scope), outputs });
}

function isPlainValues({ valuesLists, sortClause, limitCount, limitOffset, withClause }: SelectStmt): boolean {
  return !!valuesLists && !sortClause && !limitCount && !limitOffset && !withClause;
}

function* bindRows(lists: readonly Node[], shaper: RowShaper, outer: Scope): Task<Expression[][]> {
  const { binding } = outer;
  const scope = outer.within({ name: 'VALUES', sets: lists.length === 1 });
  let width: number | undefined;
  if (lists.length > LIFTED_ITEMS) binding.parameters.stopLifting();
  const rows: Expression[][] = [];
  for (const list of lists) {
    const bindRow = (): Expression[] => {
      const items = withStarsExpanded(listItems(list), scope);
      width ??= items.length;
      checkRowLength(items, width);
      return shaper.shape(
        items.map((item) => ('SetToDefault' in item ? undefined : bindExpression(item, scope))),
        items,
      );
    };
    rows.push(outer.level.depth === 0 ? binding.separately(bindRow) : bindRow());
    if (sliceOver()) yield;
  }
  return rows;
}

/** Turns the values that an INSERT gives into whole rows of its table. */
export class RowShaper {
  readonly columns: readonly PlanColumn[];
  private readonly table: Table;
  /** The columns that the statement may give values for, among those of the relation that it names. */
  private readonly listed: readonly number[];
  /** Those that it does, in the table. */
  private positions: readonly number[] = [];
  private readonly targets: readonly ResTarget[];
  private readonly defaults: Expression[] = [];

  constructor(
    private readonly destination: Destination,
    private readonly node: Pick<InsertStmt, 'cols' | 'override'>,
    private readonly scope: Scope,
  ) {
    this.table = destination.table;
    this.columns = tableColumns(this.table, scope);
    this.targets = targetsOf(node.cols);
    this.listed = node.cols ? namedPositions(this.targets, destination) : destination.listedColumns;
  }

  /** An undefined value stands for DEFAULT. */
  shape(given: readonly (Expression | undefined)[], nodes: readonly Node[] = []): Expression[] {
    const { table, listed, scope } = this;
    if (given.length > listed.length) {
      throw new SqlError(SqlState.syntaxError, 'INSERT has more expressions than target columns');
    }
    if (this.node.cols && given.length < listed.length) {
      throw new SqlError(SqlState.syntaxError, 'INSERT has more target columns than expressions');
    }
    if (given.length > this.positions.length) this.positions = this.toTable(listed.slice(0, given.length));
    const { positions } = this;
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

  private toTable(listed: readonly number[]): number[] {
    const positions = listed.map((own) => this.destination.toTable(own));
    if (new Set(positions).size === new Set(listed).size) return positions;
    const repeated = positions.find((position, i) => positions.indexOf(position) < i) as number;
    throw new SqlError(
      SqlState.syntaxError,
      `multiple assignments to same column "${this.table.columns[repeated].name}"`,
    );
  }

  private defaultOf(position: number): Expression {
    this.defaults[position] ??= this.destination.insertDefault(position);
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

function namedPositions(targets: readonly ResTarget[], destination: Destination): number[] {
  const positions: number[] = [];
  /** A column may be named again only if each time names a part of it. */
  const isWhole = new Map<number, boolean>();
  for (const target of targets) {
    const { name, indirection, location } = target;
    const position = destination.find(target);
    if (isWhole.has(position) && (isWhole.get(position) || !indirection))
      throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`, { location });
    isWhole.set(position, !indirection);
    positions.push(position);
  }
  return positions;
}
