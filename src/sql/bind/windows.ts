// Window calls and their frames.

import type { FuncCall, Node, WindowDef } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { offsetTypeOf } from '../functions/lookup/range-frames.ts';
import type { Resolved } from '../functions/routine.ts';
import { reference } from '../plan/build.ts';
import { sameExpressions, sameSortKeys } from '../plan/equality.ts';
import type { Expression } from '../plan/expression.ts';
import type { Frame, FrameEdge, Plan, SortKey } from '../plan/plan.ts';
import { mapSortKeys, mapWindowCall, type Rewrite } from '../plan/rewrite.ts';
import { columnsUsed, usesAny } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { bindFilter, isKind } from './calls.ts';
import { coerceArgument, requireOrder, tryCoerce } from './coercion.ts';
import { collatedCall } from './collations.ts';
import { bindExpression } from './expressions.ts';
import { ascending, sortKey } from './ordering.ts';
import { Precomputed, withRowInputs } from './query.ts';
import type { PendingWindow, Scope } from './scope.ts';
import { returnsSet } from './sets.ts';

/** The parser's `frameOptions`. Each flag for a frame's end is twice that for its start. */
const FRAME = {
  written: 0x1,
  rows: 0x4,
  groups: 0x8,
  unbounded: 0x20 | 0x80,
  current: 0x200,
  preceding: 0x800,
  excludeCurrent: 0x8000,
  excludeGroup: 0x10000,
  excludeTies: 0x20000,
};

function windowError(message: string): SqlError {
  return new SqlError(SqlState.windowingError, message);
}

export function declareWindows(nodes: readonly Node[] | undefined, scope: Scope): void {
  for (const node of nodes ?? []) {
    if (!('WindowDef' in node)) continue;
    const { name = '' } = node.WindowDef;
    if (scope.level.namedWindows.has(name)) throw windowError(`window "${name}" is already defined`);
    scope.level.namedWindows.set(name, inherit(node.WindowDef, scope));
  }
}

function namedWindow(name: string, { level }: Scope): WindowDef {
  const window = level.namedWindows.get(name);
  if (window) return window;
  throw new SqlError(SqlState.undefinedObject, `window "${name}" does not exist`);
}

function inherit(window: WindowDef, scope: Scope): WindowDef {
  const { refname } = window;
  if (!refname) return window;
  const base = namedWindow(refname, scope);
  if (window.partitionClause) throw windowError(`cannot override PARTITION BY clause of window "${refname}"`);
  if (window.orderClause && base.orderClause)
    throw windowError(`cannot override ORDER BY clause of window "${refname}"`);
  if ((base.frameOptions ?? 0) & FRAME.written)
    throw windowError(`cannot copy window "${refname}" because it has a frame clause`);
  return { ...window, partitionClause: base.partitionClause, orderClause: window.orderClause ?? base.orderClause };
}

export function bindWindowCall(node: FuncCall, callee: Resolved, args: Expression[], scope: Scope): Expression {
  const { binding, level, clause } = scope;
  const { name } = callee.routine;
  if (!isKind(callee, 'aggregate', 'window')) {
    throw new SqlError(
      SqlState.wrongObjectType,
      `OVER specified, but ${name} is not a window function nor an aggregate function`,
    );
  }
  if (!clause.windows) throw windowError(`window functions are not allowed in ${clause.name}`);
  const refused = (node.agg_distinct && 'DISTINCT') || (node.agg_order && 'aggregate ORDER BY');
  if (refused) throw new SqlError(SqlState.featureNotSupported, `${refused} is not implemented for window functions`);
  if (node.agg_filter && callee.routine.kind === 'window') {
    throw new SqlError(SqlState.featureNotSupported, 'FILTER is not implemented for non-aggregate window functions');
  }
  const windowIds = new Set(level.windows.map(({ column }) => column.id));
  if (args.some((arg) => usesAny(arg, windowIds))) throw windowError('window function calls cannot be nested');
  if (args.some((arg) => returnsSet(arg, scope)))
    throw new SqlError(
      SqlState.featureNotSupported,
      'window function calls cannot contain set-returning function calls',
    );

  const window = node.over?.name ? namedWindow(node.over.name, scope) : inherit(node.over ?? {}, scope);
  const inner = scope.within({ name: 'window definitions', aggregates: true, sets: true });
  const partition = (window.partitionClause ?? []).map((item) =>
    requireOrder(bindExpression(item, inner), 'equality', binding),
  );
  const order = (window.orderClause ?? []).map((item) =>
    sortKey(item, (value) => bindExpression(value, inner), binding),
  );
  const call = {
    callee: collatedCall(callee, args, binding),
    args,
    filter: bindFilter(node, inner),
    frame: bindFrame(window, order, scope),
  };
  const column = binding.newColumn(name, callee.types.result, args);
  binding.countNodes(level.windows.length / 16);
  level.windows.push({ column, call, partition, order });
  return reference(column);
}

function bindFrame(
  { frameOptions = 0, startOffset, endOffset }: WindowDef,
  order: readonly SortKey[],
  scope: Scope,
): Frame {
  const has = (flag: number): boolean => (frameOptions & flag) !== 0;
  const mode = has(FRAME.rows) ? 'rows' : has(FRAME.groups) ? 'groups' : 'range';
  if (mode === 'groups' && order.length === 0) throw windowError('GROUPS mode requires an ORDER BY clause');
  const edge = (shift: number, node: Node | undefined): FrameEdge => {
    if (has(FRAME.unbounded << shift)) return { kind: 'unbounded' };
    if (has(FRAME.current << shift)) return { kind: 'current' };
    const name = mode.toUpperCase();
    const offset = bindExpression(node, scope.within({ name: `window ${name}`, noSubqueries: true }));
    if ([...columnsUsed(offset)].some((id) => scope.binding.sources[id]?.level === scope.level)) {
      throw new SqlError(SqlState.invalidColumnReference, `argument of ${name} must not contain variables`);
    }
    const kind = has(FRAME.preceding << shift) ? 'preceding' : 'following';
    if (mode === 'range') return { kind, offset: rangeOffset(offset, order, scope) };
    return { kind, offset: coerceArgument(offset, Types.int8, name, scope.binding) };
  };
  const exclude = has(FRAME.excludeCurrent)
    ? 'current'
    : has(FRAME.excludeGroup)
      ? 'group'
      : has(FRAME.excludeTies)
        ? 'ties'
        : 'none';
  return { mode, start: edge(0, startOffset), end: edge(1, endOffset), exclude };
}

function rangeOffset(written: Expression, order: readonly SortKey[], { binding }: Scope): Expression {
  if (order.length !== 1)
    throw windowError('RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column');
  const { type } = order[0].value;
  const offsetType = offsetTypeOf(type);
  const offset = offsetType && tryCoerce(written, offsetType, 'implicit', binding);
  if (offset) return offset;
  const types = `column type ${type.sqlName}${offsetType ? ` and offset type ${written.type.sqlName}` : ''}`;
  throw new SqlError(
    SqlState.featureNotSupported,
    `RANGE with offset PRECEDING/FOLLOWING is not supported for ${types}`,
  );
}

export function restateWindow(
  { column, call, partition, order }: PendingWindow,
  restate: Rewrite<Expression>,
): PendingWindow {
  return {
    column,
    call: mapWindowCall(call, restate),
    partition: partition.map(restate),
    order: mapSortKeys(order, restate),
  };
}

/** One sort and one window node for each distinct window. */
export function planWindows(input: Plan, windows: readonly PendingWindow[], binding: Binding): Plan {
  const groups: PendingWindow[][] = [];
  for (const pending of windows) {
    const group = groups.find(
      ([first]) => sameExpressions(first.partition, pending.partition) && sameSortKeys(first.order, pending.order),
    );
    if (group) group.push(pending);
    else groups.push([pending]);
  }
  return groups.reduce((below, group) => {
    const computed = new Precomputed(binding);
    const partition = group[0].partition.map(computed.take);
    const order = mapSortKeys(group[0].order, computed.take);
    const keys = [...partition.map((value) => ascending(value, binding)), ...order];
    const keyed = computed.over(below);
    const sorted: Plan =
      keys.length > 0
        ? { kind: 'sort', input: keyed, keys, incidental: order.length === 0, columns: keyed.columns }
        : keyed;
    const calls = group.map((pending) => pending.call);
    const columns = [...sorted.columns, ...group.map((pending) => pending.column)];
    return withRowInputs({ kind: 'window', input: sorted, partition, order, calls, columns }, binding);
  }, input);
}
