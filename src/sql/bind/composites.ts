// Arrays and rows: building them and reaching into them.

import type { A_ArrayExpr, A_Indirection, Node, RowExpr } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { type ScalarRoutine, scalar } from '../functions/routine.ts';
import { constant, directCall, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { type ArrayValue, dimensionsOf } from '../types/array-shape.ts';
import { isStackable } from '../types/introspection.ts';
import { arrayOf, recordOf, Types } from '../types/registry/builtin.ts';
import type { Field, Row, Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { callNamed } from './calls.ts';
import { coerce, settleUnknown, unify } from './coercion.ts';
import { withDeclaredCollation } from './collations.ts';
import { asBase } from './domains.ts';
import { bindExpression } from './expressions.ts';
import { bindListed } from './literals.ts';
import { nameParts } from './names.ts';
import type { NamedValue, Range, Scope } from './scope.ts';
import { resolvedNode } from './stored-terms.ts';
import { bindSubscripts, leadingSubscripts } from './subscripts.ts';
import { bindVariable } from './variables.ts';

/** `element` is given where the constructor is cast at once, which is how an empty one gets its type. */
export function bindArray({ elements = [] }: A_ArrayExpr, scope: Scope, element?: Type): Expression {
  const { binding } = scope;
  binding.countNodes(1);
  const items = elements.map((node) =>
    element && 'A_ArrayExpr' in node
      ? binding.traced(node, bindArray(node.A_ArrayExpr, scope, element))
      : settleRow(bindListed(node, elements.length, scope), binding),
  );
  if (!element?.element && items.some((item) => isStackable(item.type))) {
    const arrays = element
      ? items.map((item) => coerce(item, arrayOf(element), 'explicit', binding))
      : unify(items, 'ARRAY', binding);
    return callNamed('array_stack', arrays, binding);
  }
  if (element) {
    return {
      kind: 'array',
      args: items.map((item) => coerce(item, element, 'explicit', binding)),
      type: arrayOf(element),
    };
  }
  if (items.length === 0) {
    throw new SqlError(SqlState.indeterminateDatatype, 'cannot determine type of empty array', {
      hint: 'Explicitly cast to the desired type, for example ARRAY[]::integer[].',
    });
  }
  const args = unify(items, 'ARRAY', binding);
  return { kind: 'array', args, type: arrayOf(args[0].type) };
}

const checkedVector = scalar('vector of array', ['any', Types.text], 'any', (_, values: ArrayValue, name: string) => {
  if (values.includes(null) || dimensionsOf(values).length > 1)
    throw new SqlError(SqlState.datatypeMismatch, `array is not a valid ${name}`);
  return values;
});

/** No array can be cast to `oidvector` or `int2vector`, but an ARRAY constructor can make one. */
export function asVector(array: Expression, type: Type): Expression {
  return directCall(checkedVector, [array, constant(type.name, Types.text)], type);
}

export function rowOf(fields: readonly NamedValue[]): Expression {
  const type = recordOf(fields.map(({ name, value }) => ({ name, type: value.type })));
  return { kind: 'row', args: fields.map((field) => field.value), type };
}

function anonymousRow(values: readonly Expression[]): Expression {
  return rowOf(values.map((value, i) => ({ name: `f${i + 1}`, value })));
}

export function bindRow({ args = [] }: RowExpr, scope: Scope): Expression {
  return anonymousRow(
    args.flatMap((node) => expandStar(node, scope)?.map((field) => field.value) ?? bindExpression(node, scope)),
  );
}

export function settleRow(value: Expression, binding: Binding): Expression {
  if (value.kind !== 'row' || !value.args.some((arg) => arg.type === Types.unknown)) return value;
  const settle = (arg: Expression): Expression => {
    const settled = settleUnknown(arg, binding);
    if (settled !== arg) binding.unsettled.set(settled, arg);
    return settled;
  };
  const row = anonymousRow(value.args.map(settle));
  binding.trace?.settledRows.set(row, value);
  return row;
}

/** The values that `*`, `alias.*` or `(row).*` stands for, if the node is one of these. */
export function expandStar(node: Node | undefined, scope: Scope): readonly NamedValue[] | undefined {
  const endsInStar = (parts: Node[] | undefined): parts is Node[] => !!parts && 'A_Star' in parts[parts.length - 1];
  if (node && 'ColumnRef' in node && endsInStar(node.ColumnRef.fields)) {
    const parts = nameParts(node.ColumnRef.fields);
    const record = parts.length > 1 && bindVariable(parts, scope);
    if (!record) return scope.expand(parts.at(-2), parts.at(-3));
    return fieldsOf(record).map((value, i) => ({ name: asBase(record).type.fields?.[i].name as string, value }));
  }
  if (!node || !('A_Indirection' in node) || !endsInStar(node.A_Indirection.indirection)) return undefined;
  const { arg, indirection } = node.A_Indirection;
  const row = asBase(bindIndirection({ arg, indirection: indirection.slice(0, -1) }, scope));
  const { fields } = row.type;
  if (!fields) throw new SqlError(SqlState.wrongObjectType, `type ${row.type.sqlName} is not composite`);
  return fieldsOf(row).map((value, i) => ({ name: fields[i].name, value }));
}

/** For a row of VALUES, where `row.*` stands for the row's fields. */
export function withStarsExpanded(items: readonly Node[], scope: Scope): readonly Node[] {
  if (!items.some((item) => 'ColumnRef' in item || 'A_Indirection' in item)) return items;
  return items.flatMap(
    (item) => expandStar(item, scope)?.map(({ value }) => resolvedNode({ bind: () => value })) ?? item,
  );
}

export function rowOfRange(range: Range, { binding }: Scope): Expression {
  const { values, fieldNames, presence, nullable, scalar: isScalar } = range;
  if (isScalar) return values[0].value;
  binding.countNodes(values.length / 4);
  const row: Expression = range.rowType
    ? { kind: 'row', args: values.map(({ value }) => value), type: binding.env.schema.type(range.rowType) }
    : rowOf(fieldNames ? values.map(({ value }, i) => ({ name: fieldNames[i], value })) : values);
  if (!nullable || !presence) return row;
  return { kind: 'case', args: [test('isNull', presence), constant(null, row.type), row], type: row.type };
}

/** One routine for each field, so that two selections of it are alike, as GROUP BY and indexes need. */
const selectors = new WeakMap<Field, ScalarRoutine>();

function selectField(row: Expression, index: number): Expression {
  if (row.kind === 'row') return row.args[index];
  const field = (row.type.fields as readonly Field[])[index];
  const { name, type, typmod } = field;
  const routine = selectors.get(field) ?? {
    ...scalar(`field ${name}`, ['anyrecord'], type, (_context, record: Row) => record[index]),
    typmod,
  };
  selectors.set(field, routine);
  const callee = { routine, types: { args: [row.type], result: type } };
  return withDeclaredCollation({ kind: 'call', callee, args: [row], type }, field.collation);
}

export function fieldsOf(value: Expression): readonly Expression[] {
  const row = asBase(value);
  return row.kind === 'row' ? row.args : (row.type.fields ?? []).map((_, index) => selectField(row, index));
}

/** Directly after `(alias)`, the fields of a whole row go by the names that the alias gives its columns. */
function bindContainer(node: Node | undefined, scope: Scope): Expression {
  const value = bindExpression(node, scope);
  if (!node || !('ColumnRef' in node) || value.kind === 'column' || !value.type.fields) return value;
  const { fields = [] } = node.ColumnRef;
  const parts = nameParts(fields).slice(0, 'A_Star' in fields[fields.length - 1] ? -1 : undefined);
  const range = scope.findRange(parts.at(-1) as string, parts.at(-2));
  if (!range?.fieldNames) return value;
  const row = rowOfRange({ ...range, fieldNames: undefined, rowType: undefined }, scope);
  scope.binding.trace?.values.set(node, row);
  return row;
}

export function bindIndirection({ arg, indirection = [] }: A_Indirection, scope: Scope): Expression {
  let value = bindContainer(arg, scope);
  for (let at = 0; at < indirection.length; ) {
    const indices = leadingSubscripts(indirection.slice(at));
    value =
      indices.length > 0 ? bindSubscripts(value, indices, scope) : bindField(value, nameParts([indirection[at]])[0]);
    at += Math.max(indices.length, 1);
  }
  return value;
}

export function bindField(value: Expression, name: string): Expression {
  const row = asBase(value);
  if (!row.type.fields) {
    throw new SqlError(
      SqlState.wrongObjectType,
      `column notation .${name} applied to type ${value.type.sqlName}, which is not a composite type`,
    );
  }
  const index = row.type.fields.findIndex((field) => field.name === name);
  if (index >= 0) return selectField(row, index);
  throw new SqlError(
    SqlState.undefinedColumn,
    row.type.declaredBy
      ? `column "${name}" not found in data type ${row.type.sqlName}`
      : `could not identify column "${name}" in record data type`,
  );
}
