// GROUPING SETS, ROLLUP, CUBE and GROUPING(). Each input row is repeated for every set, and one aggregate groups them by
// the set's number and by the values of that set, with NULL for the others.

import type { GroupingFunc, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { connect, constant, extend, loopJoin, reference, test } from '../plan/build.ts';
import { sameExpressions } from '../plan/equality.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { Aggregate, Plan, PlanColumn } from '../plan/plan.ts';
import { columnsUsed } from '../plan/walk.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { owningScope, refuseNested } from './calls.ts';
import { settleUnknown } from './coercion.ts';
import { bindExpression } from './expressions.ts';
import type { Scope } from './scope.ts';

/** Places among the query's grouped values, ascending. */
export type GroupingSet = readonly number[];

/** A call of GROUPING(), with the places of its arguments. */
export interface GroupingCall {
  readonly column: PlanColumn;
  readonly places: readonly number[];
}

/** Its result is an integer with a bit for each. */
const GROUPING_ARGUMENTS = 31;

function checkCount(sets: number): void {
  if (sets <= LIMITS.groupingSets) return;
  throw new SqlError(SqlState.statementTooComplex, `too many grouping sets present (maximum ${LIMITS.groupingSets})`);
}

/** `(a, b)` is two items, where `ROW(a, b)` is one. */
export function itemsIn(node: Node): Node[] {
  const isList = 'RowExpr' in node && node.RowExpr.row_format === 'COERCE_IMPLICIT_CAST';
  return isList ? (node.RowExpr.args ?? []).flatMap(itemsIn) : [node];
}

function join(a: GroupingSet, b: GroupingSet): GroupingSet {
  return a.length === 0 ? b : b.length === 0 ? a : a.concat(b);
}

function ascending(places: readonly number[]): GroupingSet {
  for (let i = 1; i < places.length; i++)
    if (places[i - 1] >= places[i]) return [...new Set(places)].sort((a, b) => a - b);
  return places;
}

/** The sets that a GROUP BY list stands for. A plain list is one set. */
export function expandSets(
  nodes: readonly Node[],
  isDistinct: boolean,
  placeOf: (item: Node) => number,
  binding: Binding,
): GroupingSet[] {
  const product = (factors: readonly GroupingSet[][]): GroupingSet[] =>
    factors.reduce(
      (sets, factor) => {
        checkCount(sets.length * factor.length);
        const joined: GroupingSet[] = [];
        for (const set of sets) for (const other of factor) joined.push(counted(join(set, other)));
        return joined;
      },
      [[]],
    );
  const counted = (set: GroupingSet): GroupingSet => {
    binding.countNodes((4 + set.length) / 32);
    return set;
  };
  const unit = (node: Node): GroupingSet => itemsIn(node).map(placeOf);
  const expand = (node: Node): GroupingSet[] => {
    if (!('GroupingSet' in node)) return [unit(node)];
    const { kind, content = [] } = node.GroupingSet;
    if (kind === 'GROUPING_SET_SETS') return content.flatMap(expand);
    const units = content.map(unit);
    if (kind !== 'GROUPING_SET_CUBE') {
      const prefixes: GroupingSet[] = [[]];
      for (const one of units) prefixes.push(counted(prefixes[prefixes.length - 1].concat(one)));
      return prefixes.reverse();
    }
    const most = Math.log2(LIMITS.groupingSets);
    if (units.length > most) throw new SqlError(SqlState.tooManyColumns, `CUBE is limited to ${most} elements`);
    return product(units.map((one) => [one, []]));
  };
  const sets = product(nodes.map(expand)).map(ascending);
  return isDistinct ? [...new Map(sets.map((set) => [set.join(), set])).values()] : sets;
}

export function bindGroupingCall({ args: nodes = [] }: GroupingFunc, scope: Scope): Expression {
  const { binding } = scope;
  if (nodes.length > GROUPING_ARGUMENTS)
    throw new SqlError(SqlState.tooManyArguments, `GROUPING must have fewer than ${GROUPING_ARGUMENTS + 1} arguments`);
  const args = nodes.map((node) => settleUnknown(bindExpression(node, scope), binding));
  const used = new Set<ColumnId>();
  for (const arg of args) columnsUsed(arg, used);
  const owner = owningScope(used, scope);
  refuseNested(used, owner);
  if (!owner.clause.aggregates)
    throw new SqlError(SqlState.groupingError, `grouping operations are not allowed in ${owner.clause.name}`);
  const { groupings } = owner.level;
  binding.countNodes(groupings.length / 32);
  let pending = groupings.find((other) => sameExpressions(other.args, args));
  if (!pending) {
    pending = { column: binding.newColumn('grouping', Types.int4), args };
    groupings.push(pending);
  }
  return reference(pending.column);
}

/** Turns an aggregate by all the grouped values into one by each set. It gives the `groupings` as well. */
export function overSets(
  { input, groups, calls, columns }: Aggregate,
  sets: readonly GroupingSet[],
  groupings: readonly GroupingCall[],
  binding: Binding,
): Aggregate {
  binding.countNodes((sets.length * (1 + groups.length + groupings.length)) / 64);
  const holders = groups.map((): number[] => []);
  for (let i = 0; i < sets.length; i++) for (const place of sets[i]) holders[place].push(i);
  const number = binding.newColumn('grouping set', Types.int4);
  const labels = [number, ...groupings.map(({ column }) => column)];
  const rows = sets.map((_, i) => [constant(i, Types.int4)]);
  for (const { places } of groupings) {
    const bits = new Int32Array(sets.length).fill(2 ** places.length - 1);
    for (const [at, place] of places.entries())
      for (const i of holders[place]) bits[i] ^= 1 << (places.length - 1 - at);
    for (let i = 0; i < rows.length; i++) rows[i].push(constant(bits[i], Types.int4));
  }
  // A volatile value must be the same in every set.
  const computed = groups.map(({ type }, place) => binding.newColumn(columns[place].name, type));
  const keys = computed.map((column, place): Expression => {
    const numbers = holders[place];
    if (numbers.length === sets.length) return reference(column);
    const args = [reference(number), constant(numbers, arrayOf(Types.int4))] as const;
    const isMember: Expression = { kind: 'quantified', quantifier: 'any', operator: '=', args, type: Types.bool };
    return { kind: 'case', args: [isMember, reference(column), constant(null, column.type)], type: column.type };
  });
  const found = binding.newColumn('found', Types.bool);
  const extended = extend(input, [...computed, found], [...groups, constant(true, Types.bool)]);
  let repeated: Plan = { ...loopJoin('inner', extended, { kind: 'values', rows, columns: labels }), incidental: true };
  // An empty set gives a row even for no input, so it gets one more, which no call takes in.
  const blanks = rows.filter((_, i) => sets[i].length === 0);
  if (blanks.length > 0) {
    const fresh = ({ name, type }: PlanColumn): PlanColumn => binding.newColumn(name, type);
    const own = labels.map(fresh);
    const padding: Plan = {
      kind: 'project',
      input: { kind: 'values', rows: blanks, columns: own },
      values: [...extended.columns.map(({ type }) => constant(null, type)), ...own.map(reference)],
      columns: repeated.columns.map(fresh),
    };
    repeated = { kind: 'append', inputs: [repeated, padding], columns: repeated.columns };
  }
  const isFound = test('isTrue', reference(found));
  return {
    kind: 'aggregate',
    input: repeated,
    groups: [...labels.map(reference), ...keys],
    calls: calls.map((call) => ({ ...call, filter: connect('and', [isFound, ...(call.filter ? [call.filter] : [])]) })),
    columns: [...labels, ...columns],
  };
}
