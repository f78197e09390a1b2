// What INSERT, UPDATE and DELETE share: the defaults of their table's columns, and SET lists.

import type { Node, ResTarget } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { nextIdentity } from '../functions/session.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Assignment } from '../plan/plan.ts';
import { hasEffects } from '../plan/walk.ts';
import type { Table } from '../schema/objects.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { coerceToColumn } from './coercion.ts';
import { withStarsExpanded } from './composites.ts';
import type { Destination } from './destination.ts';
import { checkDomains, domainsOf } from './domains.ts';
import { bindExpression, located } from './expressions.ts';
import { settleOutputs, toPlan } from './query.ts';
import { Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { assignPart, defaultOfPart } from './subscripts.ts';
import { storedNode } from './table-expressions.ts';

export function targetsOf(nodes: readonly Node[] | undefined): ResTarget[] {
  return (nodes ?? []).flatMap((node) => ('ResTarget' in node ? [node.ResTarget] : []));
}

export function assignTo(table: Table, position: number, value: Expression, binding: Binding): Expression {
  const { name, type, typmod } = table.columns[position];
  return coerceToColumn(value, { name, type: binding.env.schema.type(type), typmod }, binding);
}

/** NULL for hidden and generated columns, which the writer fills. */
export function bindDefault(table: Table, position: number, binding: Binding): Expression {
  const { default: own, sequence, type, generated } = table.columns[position];
  if (sequence) {
    const callee = { routine: nextIdentity, types: { args: [Types.regclass], result: Types.int8 } };
    const next: Expression = { kind: 'call', callee, args: [constant(sequence, Types.regclass)], type: Types.int8 };
    return assignTo(table, position, next, binding);
  }
  const { schema } = binding.env;
  const declared = schema.findType(type) ?? Types.unknown;
  const stored = own ?? (declared.domain && !generated ? domainsOf(schema, declared).at(-1)?.default : undefined);
  if (!stored) return generated ? constant(null, declared) : checkDomains(constant(null, declared), binding);
  const value = bindExpression(storedNode(stored, []), Scope.root(binding, { name: 'DEFAULT expression' }));
  return assignTo(table, position, value, binding);
}

export function generatedColumnError(table: Table, position: number, message: string, hint?: string): SqlError {
  const { name, generated } = table.columns[position];
  const detail = `Column "${name}" is ${generated ? 'a generated column' : 'an identity column defined as GENERATED ALWAYS'}.`;
  return new SqlError(SqlState.generatedAlways, message, { detail, hint: generated ? undefined : hint });
}

/** `current` gives a column's value before the update. */
export function bindAssignments(
  nodes: readonly Node[] | undefined,
  destination: Destination,
  current: (position: number) => Expression,
  outer: Scope,
): Assignment[] {
  const scope = outer.within({ name: 'UPDATE' });
  const { binding } = scope;
  const { table } = destination;
  const values = new Map<number, Expression>();
  // A domain's constraints hold for the whole, once all its parts have been assigned.
  const inParts = new Set<number>();
  const assign = (position: number, value: Expression): Expression =>
    binding.parameters.lift(assignTo(table, position, value, binding));
  for (const target of targetsOf(nodes)) {
    const own = destination.find(target);
    const position = destination.toTable(own);
    const { name, generated, identity } = table.columns[position];
    if (values.has(position) && !(target.indirection && inParts.has(position))) {
      throw new SqlError(SqlState.syntaxError, `multiple assignments to same column "${name}"`);
    }
    const value = bindSource(target.val, scope);
    if (value && (generated || identity === 'always')) {
      throw generatedColumnError(table, position, `column "${name}" can only be updated to DEFAULT`);
    }
    if (!value && target.indirection) throw defaultOfPart(target.indirection);
    if (value && target.indirection) {
      values.set(
        position,
        assignPart(name, values.get(position) ?? current(position), target.indirection, value, scope),
      );
      inParts.add(position);
    } else
      values.set(
        position,
        value ? located(target.val, () => assign(position, value)) : destination.updateDefault(own, position),
      );
  }
  for (const position of inParts) values.set(position, assign(position, values.get(position) as Expression));
  return [...values].map(([position, value]) => ({ position, value }));
}

/** Undefined for DEFAULT. */
function bindSource(node: Node | undefined, scope: Scope): Expression | undefined {
  if (node && 'SetToDefault' in node) return undefined;
  if (!node || !('MultiAssignRef' in node)) return bindExpression(node, scope);
  const { source, colno = 1, ncolumns } = node.MultiAssignRef;
  const checkWidth = (width: number | undefined): void => {
    if (width !== ncolumns)
      throw new SqlError(SqlState.syntaxError, 'number of columns does not match number of values');
  };
  if (source && 'RowExpr' in source) {
    const items = withStarsExpanded(source.RowExpr.args ?? [], scope);
    checkWidth(items.length);
    return bindSource(items[colno - 1], scope);
  }
  if (!source || !('SubLink' in source)) {
    throw new SqlError(
      SqlState.featureNotSupported,
      'source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression',
    );
  }
  // The subquery is bound once for each column, so no one copy of its literals may be lifted.
  const { binding } = scope;
  binding.parameters.stopLifting();
  const { input, outputs } = settleOutputs(bindQuery(source.SubLink.subselect, scope), binding);
  checkWidth(outputs.length);
  const plan = toPlan({ input, outputs: [outputs[colno - 1]] }, binding);
  if (hasEffects(plan)) throw unsupported('assigning several columns from a volatile subquery');
  return { kind: 'subquery', form: 'scalar', plan, args: [], type: plan.columns[0].type };
}
