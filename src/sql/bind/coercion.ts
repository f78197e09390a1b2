// Giving expressions the types that their places need.

import { SqlError, SqlState } from '../../base/errors.ts';
import { commonType, findCast } from '../functions/lookup/casts.ts';
import type { CastContext } from '../functions/routine.ts';
import { constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { isVector } from '../types/introspection.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { callNamed } from './calls.ts';
import { withCollation } from './collations.ts';
import { share } from './comparisons.ts';
import { fieldsOf } from './composites.ts';
import { asBase, checkDomains, intoDomain } from './domains.ts';

const LONG_JSON = 64 * 1024;

export function tryCoerce(
  value: Expression,
  type: Type,
  context: CastContext,
  binding: Binding,
  typmod = -1,
): Expression | undefined {
  if (value.kind === 'cast' && value.collation !== undefined) {
    const inner = tryCoerce(value.args[0], type, context, binding, typmod);
    return inner === value.args[0] ? value : inner && withCollation(inner, value.collation);
  }
  const converted = convert(value, type, context, binding, typmod);
  if (converted !== value && context !== 'explicit')
    binding.trace?.conversions.set(binding.trace.settledRows.get(value) ?? value, type);
  if (!converted || typmod < 0 || (converted === value && binding.typmodOf(value) === typmod)) return converted;
  return { kind: 'fit', typmod, explicit: context === 'explicit', args: [converted], type };
}

function convert(
  value: Expression,
  type: Type,
  context: CastContext,
  binding: Binding,
  typmod: number,
): Expression | undefined {
  if (sameType(value.type, type)) return value;
  if (value.type === Types.unknown && value.kind === 'parameter')
    return checkDomains(binding.parameters.infer(value, type), binding);
  if (type.domain) {
    const base = tryCoerce(value, type.domain.base, context, binding, type.domain.typmod);
    return base && intoDomain(base, type, binding);
  }
  if (value.type.domain) return convert(asBase(value), type, context, binding, typmod);
  if (value.type === Types.unknown && value.kind === 'constant') {
    // Binding cannot pause, so a long document is left for the run to read.
    if ((type === Types.json || type === Types.jsonb) && String(value.value).length > LONG_JSON && !binding.trace)
      return convert(constant(value.value, Types.text), type, 'explicit', binding, typmod);
    binding.checkSteps(String(value.value));
    return checkDomains(binding.parameters.read(value, type, typmod), binding);
  }
  if (type.declaredBy && value.type.fields && !value.type.declaredBy)
    return convertRecord(value, type, context, binding);
  const cast = findCast(value.type, type, context);
  if (cast?.takesTypmod) return callNamed(type.name, [value, constant(typmod, Types.int4)], binding);
  return cast && checkDomains({ kind: 'cast', cast, args: [value], type }, binding);
}

/** Gives an anonymous record a named type, field by field. */
function convertRecord(value: Expression, type: Type, context: CastContext, binding: Binding): Expression {
  const fields = type.fields ?? [];
  const refusal = (detail: string): SqlError =>
    new SqlError(SqlState.cannotCoerce, `cannot cast type record to ${type.sqlName}`, { detail });
  const convertFields = (values: readonly Expression[]): Expression => {
    if (values.length !== fields.length)
      throw refusal(`Input has too ${values.length < fields.length ? 'few' : 'many'} columns.`);
    binding.countNodes(values.length / 4);
    const args = values.map((field, i) => {
      const coerced = tryCoerce(field, fields[i].type, context, binding, fields[i].typmod);
      const traced = binding.trace?.settledRows.get(field) ?? field;
      binding.trace?.conversions.set(traced, fields[i].type);
      binding.trace?.fieldValues.set(traced, context === 'explicit' ? (fields[i].typmod ?? -1) : -1);
      if (coerced) return coerced;
      throw refusal(`Cannot cast type ${field.type.sqlName} to ${fields[i].type.sqlName} in column ${i + 1}.`);
    });
    return { kind: 'row', args, type };
  };
  if (value.kind === 'row') return convertFields(value.args.map((arg) => unsettle(arg, binding)));
  return share(value, binding, (row) => ({
    kind: 'case',
    args: [test('isNull', row), constant(null, type), convertFields(fieldsOf(row))],
    type,
  }));
}

function unsettle(value: Expression, binding: Binding): Expression {
  const original = binding.unsettled.get(value);
  return original && (original.kind !== 'parameter' || binding.parameters.retract(original)) ? original : value;
}

/** Each record has a Type of its own, so records are alike when their fields are. */
export function sameType(a: Type, b: Type): boolean {
  if (a === b) return true;
  if (a.element && b.element) return isVector(a) === isVector(b) && sameType(a.element, b.element);
  if (a.declaredBy || b.declaredBy || a.domain) return a.oid === b.oid;
  const others = b.fields;
  return (
    !!others && a.fields?.length === others.length && a.fields.every(({ type }, i) => sameType(type, others[i].type))
  );
}

export function coerce(value: Expression, type: Type, context: CastContext, binding: Binding, typmod = -1): Expression {
  const coerced = tryCoerce(value, type, context, binding, typmod);
  if (coerced) return coerced;
  throw new SqlError(SqlState.cannotCoerce, `cannot cast type ${value.type.sqlName} to ${type.sqlName}`);
}

/** For a clause that takes one type, such as WHERE or LIMIT. */
export function coerceArgument(value: Expression, type: Type, construct: string, binding: Binding): Expression {
  const coerced = tryCoerce(value, type, 'assignment', binding);
  if (coerced) return coerced;
  throw new SqlError(
    SqlState.datatypeMismatch,
    `argument of ${construct} must be type ${type.sqlName}, not type ${value.type.sqlName}`,
  );
}

export function coerceToColumn(
  value: Expression,
  column: { readonly name: string; readonly type: Type; readonly typmod: number },
  binding: Binding,
): Expression {
  const coerced = tryCoerce(value, column.type, 'assignment', binding, column.typmod);
  if (coerced) return coerced;
  throw new SqlError(
    SqlState.datatypeMismatch,
    `column "${column.name}" is of type ${column.type.sqlName} but expression is of type ${value.type.sqlName}`,
    { hint: 'You will need to rewrite or cast the expression.' },
  );
}

/** A literal or parameter that nothing gave a type is text. */
export function settleUnknown(value: Expression, binding: Binding): Expression {
  return value.type === Types.unknown ? coerce(value, Types.text, 'implicit', binding) : value;
}

/** Brings values to one type, as the branches of CASE or UNION need. */
export function unify(values: readonly Expression[], construct: string, binding: Binding): Expression[] {
  const types = [...new Set(values.map((value) => value.type))];
  const type =
    types[0] !== Types.unknown && types.every((one) => sameType(one, types[0]))
      ? types[0]
      : commonType(types, construct);
  return values.map((value) => {
    const coerced = tryCoerce(value, type, 'implicit', binding);
    if (coerced) return coerced;
    throw new SqlError(
      SqlState.cannotCoerce,
      `${construct} could not convert type ${value.type.sqlName} to ${type.sqlName}`,
    );
  });
}

/** For a value that is sorted, grouped or made distinct. */
export function requireOrder(value: Expression, need: 'ordering' | 'equality', binding: Binding): Expression {
  const settled = settleUnknown(value, binding);
  if (settled.type.order) return settled;
  throw new SqlError(
    SqlState.undefinedFunction,
    `could not identify an ${need} operator for type ${settled.type.sqlName}`,
  );
}
