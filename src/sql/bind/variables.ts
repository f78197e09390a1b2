// A routine's arguments and variables, as its statements name them. Each is a parameter of the plan.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Expression } from '../plan/expression.ts';
import type { Variable } from '../plan/statement.ts';
import { someExpression } from '../plan/walk.ts';
import { baseOf } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { bindField } from './composites.ts';
import { checkDomains } from './domains.ts';
import type { Scope } from './scope.ts';

function parameterOf({ index, type, value }: Variable, binding: Binding): Expression {
  if (!value) return { kind: 'parameter', index, type };
  // Each mention copies the expression.
  someExpression(value, () => {
    binding.countNodes(1);
    return false;
  });
  return value;
}

export function bindNumbered(number: number, binding: Binding): Expression {
  const { variables } = binding.env;
  if (!variables) return checkDomains(binding.parameters.reference(number), binding);
  const variable = variables.numbered(number);
  if (variable) return parameterOf(variable, binding);
  throw new SqlError(SqlState.undefinedParameter, `there is no parameter $${number}`);
}

/** What a dotted name means, if that is a variable or a field of one. Its last part may be `*`. */
export function bindVariable(parts: readonly string[], scope: Scope): Expression | undefined {
  const { variables } = scope.binding.env;
  if (!variables) return undefined;
  const isStar = parts.at(-1) === '*';
  const isColumn = isStar ? !!scope.findRange(parts.at(-2) ?? '', parts.at(-3)) : namesColumn(parts, scope);
  if (isColumn && variables.onConflict === 'column') return undefined;
  const names = isStar ? parts.slice(0, -1) : parts;
  const found = variables.named(names, isColumn);
  if (!found) return undefined;
  const { variable, length } = found;
  const { fields } = baseOf(variable.type);
  if (names.length > length + (isStar ? 0 : 1) || ((isStar || names.length > length) && !fields)) return undefined;
  const field = names.at(length);
  if (field !== undefined && !fields?.some(({ name }) => name === field)) {
    if (isColumn) return undefined;
    if (variables.onConflict !== 'column') throw noSuchField(names[length - 1], field);
  }
  if (isColumn && variables.onConflict === 'error') {
    throw new SqlError(SqlState.ambiguousColumn, `column reference "${parts.join('.')}" is ambiguous`, {
      detail: 'It could refer to either a PL/pgSQL variable or a table column.',
    });
  }
  const whole = parameterOf(variable, scope.binding);
  return field === undefined ? whole : bindField(whole, field);
}

export function noSuchField(record: string, field: string): SqlError {
  return new SqlError(SqlState.undefinedColumn, `record "${record}" has no field "${field}"`);
}

function namesColumn(parts: readonly string[], scope: Scope): boolean {
  const name = parts[parts.length - 1];
  if (parts.length === 1) return !!(scope.findColumn(name) ?? scope.findRange(name));
  const range = scope.findRange(parts[parts.length - 2], parts.at(-3));
  return !!range && !!scope.pick([range], name);
}
