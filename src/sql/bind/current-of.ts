// WHERE CURRENT OF. A cursor's query also gives, unseen, the key of each table's row, and the write looks that up.

import type { CurrentOfExpr, Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { CallFrame, ScalarRoutine } from '../functions/routine.ts';
import { constant, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Assignment, PlanColumn, Target } from '../plan/plan.ts';
import type { RowKey } from '../plan/statement.ts';
import { rootOf } from '../schema/partitions.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type, Value } from '../types/type.ts';
import type { Binding } from './binding.ts';
import type { Query } from './query.ts';
import type { Scope } from './scope.ts';
import { bindVariable } from './variables.ts';

/** Adds the keys after the query's own outputs. With FOR UPDATE, only those of the tables that it locks. */
export function withRowKeys(
  { lockingClause }: SelectStmt,
  { input, outputs }: Query,
  binding: Binding,
): { query: Query; rowKeys: RowKey[] } {
  const lists = lockingClause?.map((clause) => ('LockingClause' in clause ? clause.LockingClause.lockedRels : []));
  const isLocked = (alias: string | undefined): boolean =>
    !!lists?.some((list) => !list || list.some((item) => 'RangeVar' in item && item.RangeVar.relname === alias));
  const all = [...outputs];
  const rowKeys: RowKey[] = [];
  for (const { target, alias } of binding.topRanges) {
    if (!target || (lists && !isLocked(alias))) continue;
    const key = keyColumns(target, input.columns);
    if (key.length < target.table.key.length) continue;
    rowKeys.push({ table: rootOf(binding.env.schema, target.table).oid, first: all.length, isLocked: !!lists });
    all.push(...key.map((column) => ({ name: column.name, value: reference(column) })));
  }
  return { query: { input, outputs: all }, rowKeys };
}

function keyColumns({ table, row }: Target, columns: readonly PlanColumn[]): PlanColumn[] {
  return table.key.flatMap((position) => columns.find(({ id }) => id === row[position]) ?? []);
}

/** The conditions that find the row. */
export function bindCurrentOf(node: CurrentOfExpr, columns: readonly PlanColumn[], scope: Scope): Expression[] {
  const [{ target }] = scope.ranges;
  if (!target) throw new SqlError(SqlState.featureNotSupported, 'WHERE CURRENT OF on a view is not implemented');
  return keyColumns(target, columns).map((column, part) => {
    const key = callOnCursor(node, target, part, column.type, undefined, scope);
    return { kind: 'compare', operator: '=', args: [reference(column), key], type: Types.bool };
  });
}

/** Makes an UPDATE that sets the key tell the cursor, so that the next statement finds the row again. */
export function followedByCursor(
  where: Node | undefined,
  target: Target,
  assignments: readonly Assignment[],
  scope: Scope,
): readonly Assignment[] {
  if (!where || !('CurrentOfExpr' in where)) return assignments;
  return assignments.map(({ position, value }) => {
    const part = target.table.key.indexOf(position);
    return {
      position,
      value: part < 0 ? value : callOnCursor(where.CurrentOfExpr, target, part, value.type, value, scope),
    };
  });
}

/** Gives one value of the key of the cursor's row, after changing it if there is a `replacement`. */
function callOnCursor(
  { cursor_name: written = '' }: CurrentOfExpr,
  { table }: Target,
  part: number,
  type: Type,
  replacement: Expression | undefined,
  scope: Scope,
): Expression {
  const keyPart = { table: rootOf(scope.binding.env.schema, table).oid, tableName: table.name, part };
  const variable = bindVariable([written], scope.seeing([]));
  const name = variable?.type.name === 'refcursor' ? variable : constant(written, Types.text);
  const body = (context: CallFrame, cursor: Value, value?: Value): Value => {
    if (cursor === null) throw new SqlError(SqlState.nullValueNotAllowed, `cursor variable "${written}" is null`);
    return context.inSession().cursorKey(cursor as string, keyPart, value);
  };
  const args = replacement ? [name, replacement] : [name];
  const types = { args: args.map((arg) => arg.type), result: type };
  const traits = { volatility: replacement ? 'volatile' : 'stable', acceptsNull: true } as const;
  const routine: ScalarRoutine = { kind: 'scalar', name: 'current_of', ...types, ...traits, bind: () => body };
  return { kind: 'call', callee: { routine, types }, args, type };
}
