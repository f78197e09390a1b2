// MERGE: the source is joined to the target, and each row of the join takes the first action that applies to it.

import type { MergeStmt, MergeWhenClause } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { compare, conjunctsOf, connect, constant, extend, filter, join, reference, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Assignment, MergeAction, Plan, PlanColumn, RowCheck } from '../plan/plan.ts';
import { Privilege } from '../schema/privileges.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Guard } from './access.ts';
import { bodiesOf } from './command-syntax.ts';
import { withCommonTables } from './common-tables.ts';
import { withStarsExpanded } from './composites.ts';
import { Destination } from './destination.ts';
import { bindCondition, bindExpression } from './expressions.ts';
import { bindFrom } from './from.ts';
import { fullJoin } from './full-join.ts';
import { RowShaper } from './insert.ts';
import { resolveRelation } from './names.ts';
import type { Query } from './query.ts';
import { type Source, tableColumns } from './relations.ts';
import { bindReturning } from './returning.ts';
import type { Range, Scope } from './scope.ts';
import { bindAssignments } from './targets.ts';

type Command = NonNullable<MergeAction['command']>;

const COMMANDS: Readonly<Record<string, Command | undefined>> = {
  CMD_INSERT: 'INSERT',
  CMD_UPDATE: 'UPDATE',
  CMD_DELETE: 'DELETE',
};

function rowsOf({ matchKind }: MergeWhenClause): MergeAction['rows'] {
  if (matchKind === 'MERGE_WHEN_NOT_MATCHED_BY_SOURCE') return 'targetOnly';
  return matchKind === 'MERGE_WHEN_NOT_MATCHED_BY_TARGET' ? 'sourceOnly' : 'matched';
}

export function bindMerge(node: MergeStmt, outer: Scope): Query {
  if (node.withClause?.recursive)
    throw new SqlError(SqlState.syntaxError, 'WITH RECURSIVE is not supported for MERGE statement');
  return withCommonTables(node.withClause, outer, (scope) => bindBody(node, scope));
}

/** `merge_action()`, which the subqueries of RETURNING may call too. */
export function bindMergeAction(from: Scope): Expression {
  for (let scope: Scope | undefined = from; scope; scope = scope.parent)
    if (scope.level.mergeAction) return scope.level.mergeAction;
  throw new SqlError(SqlState.syntaxError, 'MERGE_ACTION() can only be used in the RETURNING list of a MERGE command');
}

function bindBody(node: MergeStmt, outer: Scope): Query {
  const { binding } = outer;
  const clauses = bodiesOf(node.mergeWhenClauses, 'MergeWhenClause');
  checkReachable(clauses);
  const named = resolveRelation(node.relation ?? {}, binding.env);
  if (named.kind !== 'view' && (named.kind !== 'table' || named.materialized))
    throw new SqlError(SqlState.featureNotSupported, `cannot execute MERGE on relation "${named.name}"`);
  const destinations = destinationsOf(node, clauses, outer);
  const [main = new Destination(node.relation ?? {}, 'DELETE', binding)] = destinations.values();
  const { table, guard } = main;
  const own = main.scan(outer);
  const source = bindFrom(node.sourceRelation ? [node.sourceRelation] : [], outer);
  const [before] = own.ranges;
  if (source.ranges.some(({ alias }) => alias === before.alias)) {
    throw new SqlError(SqlState.duplicateAlias, `name "${before.alias}" specified more than once`, {
      detail: 'The name is used both as MERGE target table and data source.',
    });
  }
  const scopes = {
    matched: outer.seeing([...source.ranges, before]),
    sourceOnly: outer.seeing(source.ranges),
    targetOnly: outer.seeing([before]),
  };
  const written = bindCondition(node.joinCondition, scopes.matched.within({ name: 'JOIN conditions' }), 'JOIN/ON');
  const on = binding.parameters.liftCondition(written);
  const current = (position: number): Expression => {
    guard.read(position);
    return reference(own.plan.columns[position]);
  };
  const actions = clauses.map((clause) => bindAction(clause, destinations, current, scopes[rowsOf(clause)]));
  if (actions.some(({ command }) => !command)) main.require(Privilege.SELECT);

  // The rows of a view have no key by which to tell that the join found one.
  const targets = main.relation.kind === 'view' ? marked(own, outer) : undefined;
  const sources = marked(source, outer);
  const hasTarget = targets?.presence ?? reference(own.plan.columns[table.key[0]]);
  const input = joinFor(actions, sources.plan, targets?.plan ?? own.plan, on, outer);
  const [shown, stored] = [tableColumns(table, outer), tableColumns(table, outer)];
  const action = binding.newColumn('merge_action', Types.text);
  guard.watch(shown).watch(stored);
  const rangeOver = (columns: readonly PlanColumn[]): Range => main.rangeOver(columns, main.alias, outer);
  const unless = (command: Command): Expression => ({
    kind: 'case',
    args: [is(action, command), constant(null, Types.bool), constant(true, Types.bool)],
    type: Types.bool,
  });
  const versions = {
    old: { ...before, presence: unless('INSERT'), nullable: true },
    new: { ...rangeOver(stored), presence: unless('DELETE'), nullable: true },
  };
  outer.level.mergeAction = reference(action);
  const returning = outer.seeing([...source.ranges, rangeOver(shown)]);
  const { outputs } = bindReturning(node.returningClause, input, versions, returning);

  guard.restrict('SELECT');
  const plan: Plan = {
    kind: 'merge',
    input,
    target: own.target,
    hasTarget,
    hasSource: sources.presence,
    visible: connect('and', conditionsOf(own.plan)),
    on,
    actions: actions.map((one) => ({ ...one, ...checksOf(one, guard, node.returningClause !== undefined) })),
    columns: [...input.columns, ...shown, ...stored, action],
  };
  const checked = main.checked(plan, stored, outer);
  if (checked.kind !== 'filter') return { input: plan, outputs };
  return { input: filter(plan, [connect('or', [is(action, 'DELETE'), checked.condition])]), outputs };
}

function is(action: PlanColumn, command: Command): Expression {
  return compare('=', reference(action), constant(command, Types.text));
}

function checkReachable(clauses: readonly MergeWhenClause[]): void {
  const settled = new Set<MergeAction['rows']>();
  for (const clause of clauses) {
    if (settled.has(rowsOf(clause)))
      throw new SqlError(SqlState.syntaxError, 'unreachable WHEN clause specified after unconditional WHEN clause');
    if (!clause.condition) settled.add(rowsOf(clause));
  }
}

/** Each command has privileges and triggers of its own, but all must end at the same table. */
function destinationsOf(node: MergeStmt, clauses: readonly MergeWhenClause[], scope: Scope): Map<Command, Destination> {
  const commands = new Set(clauses.flatMap(({ commandType = '' }) => COMMANDS[commandType] ?? []));
  const destinations = [...commands].map(
    (command) => [command, new Destination(node.relation ?? {}, command, scope.binding)] as const,
  );
  if (new Set(destinations.map(([, { table }]) => table.oid)).size <= 1) return new Map(destinations);
  throw new SqlError(SqlState.featureNotSupported, `cannot merge into view "${node.relation?.relname}"`, {
    detail: 'MERGE is not supported for views with INSTEAD OF triggers for some actions but not all.',
  });
}

function bindAction(
  clause: MergeWhenClause,
  destinations: ReadonlyMap<Command, Destination>,
  current: (position: number) => Expression,
  scope: Scope,
): MergeAction {
  const command = COMMANDS[clause.commandType ?? ''];
  const condition =
    clause.condition && bindCondition(clause.condition, scope.within({ name: 'MERGE WHEN conditions' }), 'WHEN');
  const destination = command && destinations.get(command);
  let assignments: readonly Assignment[] = [];
  if (destination && command === 'UPDATE')
    assignments = bindAssignments(clause.targetList, destination, current, scope);
  if (destination && command === 'INSERT') assignments = bindNewRow(clause, destination, scope);
  if (command) destination?.require(Privilege[command]);
  return { rows: rowsOf(clause), command, condition, assignments };
}

function bindNewRow(clause: MergeWhenClause, destination: Destination, outer: Scope): Assignment[] {
  const scope = outer.within({ name: 'VALUES' });
  const shaper = new RowShaper(destination, { cols: clause.targetList, override: clause.override }, scope);
  const items = withStarsExpanded(clause.values ?? [], scope);
  const given = items.map((item) => ('SetToDefault' in item ? undefined : bindExpression(item, scope)));
  const row = shaper.shape(given, items);
  destination.checkDefaults();
  return row.map((value, position) => ({ position, value }));
}

function marked({ plan }: Source, { binding }: Scope): { plan: Plan; presence: Expression } {
  const marker = binding.newColumn('found', Types.bool);
  return { plan: extend(plan, [marker], [constant(true, Types.bool)]), presence: reference(marker) };
}

function joinFor(actions: readonly MergeAction[], source: Plan, target: Plan, on: Expression, scope: Scope): Plan {
  const wants = (wanted: MergeAction['rows']): boolean => actions.some(({ rows }) => rows === wanted);
  const conditions = conjunctsOf(on);
  if (!wants('targetOnly')) return join(wants('sourceOnly') ? 'left' : 'inner', source, target, conditions);
  return wants('sourceOnly')
    ? fullJoin(source, target, conditions, scope.binding)
    : join('left', target, source, conditions);
}

/** What views and policies ask of the target's rows, innermost first. AND would go on past a NULL. */
function conditionsOf(plan: Plan): Expression[] {
  return plan.kind === 'filter' ? [...conditionsOf(plan.input), test('isTrue', plan.condition)] : [];
}

/** Unlike UPDATE and DELETE, MERGE fails on a row that it can see and may not change. */
function checksOf(
  { command }: MergeAction,
  guard: Guard,
  returns: boolean,
): Pick<MergeAction, 'check' | 'existingCheck'> {
  if (!command) return {};
  if (command === 'INSERT') return { check: guard.check(command, 'check', returns && guard.isRead) };
  const using = guard.check(command, 'using', false);
  const existingCheck: RowCheck | undefined = using && {
    ...using,
    tests: using.tests.map((one) => ({ ...one, message: one.message.replace('new row', 'target row') })),
  };
  return { existingCheck, check: command === 'UPDATE' ? guard.check(command) : undefined };
}
