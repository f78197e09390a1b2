// Comparisons. They are not routines: two values compare through the Order of a type that both can take.

import { SqlError, SqlState } from '../../base/errors.ts';
import { findCast } from '../functions/lookup/casts.ts';
import { compare, connect, reference } from '../plan/build.ts';
import type { Compare, Comparison, Expression } from '../plan/expression.ts';
import { isCopyable } from '../plan/walk.ts';
import { arrayOf } from '../types/array.ts';
import { recordOf, Types } from '../types/registry/builtin.ts';
import { baseOf, type Field, type Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { coerce, sameType, settleUnknown } from './coercion.ts';
import { comparedOperands } from './collations.ts';

const COMPARISONS: readonly string[] = ['=', '<>', '<', '<=', '>', '>='];

/** Copies of small expressions keep indexes usable; the bound keeps nested copies from doubling without end. */
const COPIED_NODES = 12;

export function isComparison(symbol: string): symbol is Comparison {
  return COMPARISONS.includes(symbol);
}

/** The types that the two sides take in order to be compared, as PostgreSQL's operators would have it. */
export function comparedTypes(left: Type, right: Type, operator: Compare['operator']): [Type, Type] {
  const types = findComparedTypes(baseOf(left), baseOf(right));
  if (types?.[0].order) return types;
  const [some, others] = [baseOf(left).fields, baseOf(right).fields];
  if (some && others && !types) throw dissimilar(some, others);
  throw new SqlError(
    SqlState.undefinedFunction,
    `operator does not exist: ${left.sqlName} ${operator === 'same' ? '=' : operator} ${right.sqlName}`,
    { hint: 'No operator matches the given name and argument types. You might need to add explicit type casts.' },
  );
}

function dissimilar(some: readonly Field[], others: readonly Field[]): SqlError {
  const at = some.findIndex(({ type }, i) => i < others.length && !sameType(type, others[i].type));
  return new SqlError(
    SqlState.datatypeMismatch,
    at < 0
      ? 'cannot compare record types with different numbers of columns'
      : `cannot compare dissimilar column types ${some[at].type.sqlName} and ${others[at].type.sqlName} at record column ${at + 1}`,
  );
}

function findComparedTypes(left: Type, right: Type): [Type, Type] | undefined {
  const guess = (other: Type): Type => (other === Types.unknown || other === Types.varchar ? Types.text : other);
  if (left === Types.unknown) return [guess(right), right === Types.unknown ? Types.text : right];
  if (right === Types.unknown) return [left, guess(left)];
  if (sameType(left, right) || (left.order && left.order === right.order)) return [left, right];
  if (left.element || right.element) return undefined;
  if (left.declaredBy && right.declaredBy) return findComparedTypes(left, recordOf(right.fields ?? []));
  const isFloat = (type: Type): boolean => type.order === Types.float8.order;
  if (left.category === 'N' && right.category === 'N' && (isFloat(left) || isFloat(right))) {
    return [isFloat(left) ? left : Types.float8, isFloat(right) ? right : Types.float8];
  }
  if (left.category === 'S' && right.category === 'S') {
    const common = [Types.varchar, Types.bpchar].every((type) => type === left || type === right)
      ? Types.bpchar
      : Types.text;
    return [common, common];
  }
  if ([left, right].includes(Types.char) && (left.category === 'S' || right.category === 'S'))
    return [Types.text, Types.text];
  if (findCast(left, right, 'implicit')) return [right, right];
  return findCast(right, left, 'implicit') && [left, left];
}

export function bindComparison(
  operator: Compare['operator'],
  left: Expression,
  right: Expression,
  binding: Binding,
): Expression {
  const isNamed = (baseOf(left.type).declaredBy ?? baseOf(right.type).declaredBy) !== undefined;
  if (left.kind === 'row' && right.kind === 'row' && !isNamed)
    return compareRows(operator, left.args, right.args, binding);
  const [leftType, rightType] = comparedTypes(left.type, right.type, operator);
  const side = (value: Expression, type: Type): Expression => {
    // A record that is only compared need not meet the lengths and constraints of the other's fields.
    const cast = baseOf(value.type).fields && value.type !== type && isNamed && findCast(value.type, type, 'implicit');
    return asVarchar(cast ? { kind: 'cast', cast, args: [value], type } : coerce(value, type, 'implicit', binding));
  };
  return compare(
    operator,
    ...comparedOperands(operator, [side(left, leftType), side(right, rightType)] as const, binding),
  );
}

/**
 * Takes off a cast from varchar to text, or from a domain to its base type, which changes no comparison. Definitions are stored and printed with that cast,
 * and without it they match the conditions of queries.
 */
export function asVarchar(value: Expression): Expression {
  const isText = (type: Type): boolean => (type.element ?? type) === Types.text;
  if (value.kind === 'cast' && value.cast.from.domain?.base === value.type) return value.args[0];
  if (value.kind === 'cast' && isText(value.type)) {
    return value.cast.from === (value.type.element ? arrayOf(Types.varchar) : Types.varchar)
      ? asVarchar(value.args[0])
      : value;
  }
  if (
    value.kind !== 'array' ||
    !isText(value.type) ||
    value.args.length === 0 ||
    !value.args.every((arg) => asVarchar(arg).type === Types.varchar)
  )
    return value;
  return { kind: 'array', args: value.args.map(asVarchar), type: arrayOf(Types.varchar) };
}

function compareRows(
  operator: Compare['operator'],
  left: readonly Expression[],
  right: readonly Expression[],
  binding: Binding,
): Expression {
  if (left.length !== right.length) {
    throw new SqlError(SqlState.syntaxError, 'unequal number of entries in row expressions');
  }
  if (operator === '=' || operator === '<>' || operator === 'same' || left.length <= 1) {
    const pairs = left.map((value, i) => bindComparison(operator, value, right[i], binding));
    return connect(operator === '<>' ? 'or' : 'and', pairs);
  }
  // `a >= x AND (a > x OR rest)` gives an index a bound on the leading column.
  const [loose, strict] = operator.startsWith('<') ? (['<=', '<'] as const) : (['>=', '>'] as const);
  const rest = compareRows(operator, left.slice(1), right.slice(1), binding);
  return share(left[0], binding, (a) =>
    share(right[0], binding, (b) =>
      connect('and', [
        bindComparison(loose, a, b, binding),
        connect('or', [bindComparison(strict, a, b, binding), rest]),
      ]),
    ),
  );
}

/** Builds an expression that mentions `value` several times, yet has its effects once. */
export function share(value: Expression, binding: Binding, build: (shared: Expression) => Expression): Expression {
  if (isCopyable(value, COPIED_NODES)) {
    binding.parameters.pin(value);
    return build(value);
  }
  if (value.kind === 'row') return shareFields(value.args, [], binding, (args) => build({ ...value, args }));
  const settled = settleUnknown(value, binding);
  const column = binding.newColumn('value', settled.type, [settled]);
  const body = build(reference(column));
  return { kind: 'let', id: column.id, args: [settled, body], type: body.type };
}

/** A row stays a row, so that it still compares field by field. */
function shareFields(
  fields: readonly Expression[],
  shared: readonly Expression[],
  binding: Binding,
  build: (shared: readonly Expression[]) => Expression,
): Expression {
  if (shared.length === fields.length) return build(shared);
  return share(fields[shared.length], binding, (field) => shareFields(fields, [...shared, field], binding, build));
}
