// The FROM clause and its joins.

import type { JoinExpr, Node, RangeSubselect } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { conjunctsOf, constant, extend, join, oneRow, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { freeColumns, idsOf, overlaps } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import { unify } from './coercion.ts';
import { bindComparison } from './comparisons.ts';
import { bindCondition, describeSyntax, located } from './expressions.ts';
import { bindFunctions } from './from-functions.ts';
import { fullJoin } from './full-join.ts';
import { bindJsonTable } from './json-queries.ts';
import { jsonTableOf } from './json-syntax.ts';
import { bindLockedQuery, locksOn } from './locking.ts';
import { nameParts } from './names.ts';
import { bindRelation, derivedSource, type Source } from './relations.ts';
import type { NamedValue, Range, Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { resolvedIn } from './stored-terms.ts';
import { bindTableSample } from './table-sample.ts';

/** `first` is the table of an UPDATE or DELETE, which the items are joined to. */
export function bindFrom(nodes: readonly Node[], outer: Scope, first?: Source): Source {
  const scope = outer.within({ name: 'FROM' });
  let source = first;
  for (const node of nodes) {
    const item = bindItem(node, scope.seeing(source?.ranges ?? []));
    source = source ? { plan: join('inner', source.plan, item.plan), ranges: together(source, item, scope) } : item;
  }
  return source ?? { plan: oneRow(), ranges: [] };
}

function together(first: Source, second: Source, scope: Scope): Range[] {
  const { binding } = scope;
  const [left, right] = [first.ranges, second.ranges];
  binding.countJoin(first.plan.columns.length + second.plan.columns.length, left.length + right.length);
  // Two tables of one name can be told apart by their schemas.
  const clash = (one: Range, other: Range): boolean =>
    one.alias === other.alias && (one.rowType === other.rowType || !scope.relationOf(one) || !scope.relationOf(other));
  const twice = right.find((range) => range.alias !== undefined && left.some((other) => clash(range, other)));
  if (twice) throw new SqlError(SqlState.duplicateAlias, `table name "${twice.alias}" specified more than once`);
  return [...left, ...right];
}

/** The scope sees the items to the left, which only a lateral item may use. */
export function bindItem(node: Node, scope: Scope): Source {
  const source = located(node, () => {
    if ('RangeVar' in node) return bindRelation(node.RangeVar, scope);
    if ('JoinExpr' in node) return bindJoin(node.JoinExpr, scope);
    if ('RangeSubselect' in node) return bindSubselect(node.RangeSubselect, scope);
    if ('RangeFunction' in node) return bindFunctions(node.RangeFunction, scope);
    if ('RangeTableSample' in node) return bindTableSample(node.RangeTableSample, scope);
    if ('JsonTable' in node)
      return bindJsonTable(jsonTableOf(node.JsonTable, scope.binding.env), node.JsonTable.alias, scope);
    const resolved = resolvedIn<Source>(node);
    if (resolved) return resolved.bind(scope);
    throw unsupported(describeSyntax(node));
  });
  scope.binding.trace?.sources.set(node, source);
  return source;
}

function bindSubselect({ lateral, subquery, alias = {} }: RangeSubselect, scope: Scope): Source {
  const visible = lateral ? scope : scope.seeing([]);
  const locks = locksOn(alias, scope);
  if (locks.length > 0) return bindLockedQuery(subquery, undefined, locks, alias, visible, scope);
  const query = bindQuery(subquery, visible);
  const names = query.outputs.map((output) => output.name);
  return derivedSource(query, names, alias, scope);
}

function bindJoin(node: JoinExpr, scope: Scope): Source {
  const { jointype, larg = { List: {} }, rarg = { List: {} } } = node;
  const written = bindItem(larg, scope);
  const other = bindItem(rarg, scope.seeing([...scope.ranges, ...written.ranges]));
  const keepsLeft = jointype === 'JOIN_LEFT' || jointype === 'JOIN_FULL';
  const keepsRight = jointype === 'JOIN_RIGHT' || jointype === 'JOIN_FULL';
  if (keepsRight && overlaps(freeColumns(other.plan), idsOf(written.plan))) {
    throw new SqlError(SqlState.invalidColumnReference, 'invalid reference to FROM-clause entry', {
      detail: 'The combining JOIN type must be INNER or LEFT for a LATERAL reference.',
    });
  }
  const left = keepsRight ? nullable(written, scope) : written;
  const right = keepsLeft ? nullable(other, scope) : other;
  const sides = together(left, right, scope);
  const { conditions, merged, rest } = matchColumns(node, left, right, scope);
  if (node.quals) {
    const condition = bindCondition(node.quals, scope.seeing(sides).within({ name: 'JOIN conditions' }), 'JOIN/ON');
    conditions.push(...conjunctsOf(scope.binding.parameters.liftCondition(condition)));
  }
  const plan =
    jointype === 'JOIN_RIGHT'
      ? join('left', right.plan, left.plan, conditions)
      : keepsRight
        ? fullJoin(left.plan, right.plan, conditions, scope.binding)
        : join(keepsLeft ? 'left' : 'inner', left.plan, right.plan, conditions);
  const values = [...merged, ...rest];
  if (node.alias) {
    const renames = nameParts(node.alias.colnames);
    const named = values.map(({ name, value }, i) => ({ name: renames[i] ?? name, value }));
    return { plan, ranges: [{ alias: node.alias.aliasname, values: named, inner: sides, isJoin: true }] };
  }
  const inside = sides.filter(({ alias }) => alias !== undefined).map((range) => ({ ...range, qualifiedOnly: true }));
  if (node.join_using_alias)
    inside.push({ alias: node.join_using_alias.aliasname, values: merged, qualifiedOnly: true });
  return { plan, ranges: [...inside, { values }] };
}

/** Marks the side of an outer join that may have no row, and gives it a column by which to tell. */
function nullable({ plan, ranges }: Source, { binding }: Scope): Source {
  if (ranges.length > 1 || ranges[0].presence)
    return { plan, ranges: ranges.map((range) => ({ ...range, nullable: true })) };
  const marker = binding.newColumn('found', Types.bool);
  return {
    plan: extend(plan, [marker], [constant(true, Types.bool)]),
    ranges: [{ ...ranges[0], presence: reference(marker), nullable: true }],
  };
}

/** USING and NATURAL: the conditions, the columns that they merge, and the remaining columns. */
function matchColumns(
  { jointype, usingClause, isNatural }: JoinExpr,
  left: Source,
  right: Source,
  scope: Scope,
): { conditions: Expression[]; merged: NamedValue[]; rest: NamedValue[] } {
  const { binding } = scope;
  const offered = ({ ranges }: Source): NamedValue[] =>
    ranges.flatMap((range) => (range.qualifiedOnly ? [] : range.values));
  const [leftValues, rightValues] = [offered(left), offered(right)];
  if (isNatural) binding.countNodes((leftValues.length * rightValues.length) / 512);
  const shared = (): string[] =>
    leftValues.map(({ name }) => name).filter((name) => rightValues.some((value) => value.name === name));
  const names = isNatural ? shared() : nameParts(usingClause);
  const find = (values: NamedValue[], name: string, side: string): Expression => {
    const value = scope.pick([{ values }], name);
    if (value) return value;
    throw new SqlError(
      SqlState.undefinedColumn,
      `column "${name}" specified in USING clause does not exist in ${side} table`,
    );
  };
  const conditions: Expression[] = [];
  const merged = names.map((name) => {
    const pair = [find(leftValues, name, 'left'), find(rightValues, name, 'right')];
    const args = unify(pair, 'JOIN/USING', binding);
    conditions.push(bindComparison('=', pair[0], pair[1], binding));
    const either: Expression = { kind: 'coalesce', args, type: args[0].type };
    return { name, value: jointype === 'JOIN_FULL' ? either : args[jointype === 'JOIN_RIGHT' ? 1 : 0] };
  });
  return { conditions, merged, rest: [...leftValues, ...rightValues].filter(({ name }) => !names.includes(name)) };
}
