// How PL/pgSQL converts a value for a variable: by an assignment cast, or else through its text, and a row field by field.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Binding } from '../../sql/bind/binding.ts';
import { coerce, sameType, tryCoerce } from '../../sql/bind/coercion.ts';
import { share } from '../../sql/bind/comparisons.ts';
import { fieldsOf } from '../../sql/bind/composites.ts';
import type { CallFrame } from '../../sql/functions/routine.ts';
import { constant, test } from '../../sql/plan/build.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { shapeOfRow } from '../../sql/types/record.ts';
import { recordOf, Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Datum, type Field, type Type, type Value } from '../../sql/types/type.ts';
import type { Declared } from './activation.ts';

export const BOOLEAN: Declared = { type: Types.bool };
export const INTEGER: Declared = { type: Types.int4 };
export const TEXT: Declared = { type: Types.text };

export function convertForVariable(value: Expression, { type, typmod = -1 }: Declared, binding: Binding): Expression {
  const base = baseOf(type);
  const from = baseOf(value.type);
  // Its fields are known only when it has been computed, and it is converted then.
  if (from === Types.record && base.fields) return value;
  if (type === Types.record) {
    if (from.fields) return value;
    return throughFunction(
      value.type === Types.unknown ? coerce(value, Types.text, 'implicit', binding) : value,
      type,
      () => {
        throw new SqlError(SqlState.datatypeMismatch, 'cannot assign non-composite value to a record variable');
      },
    );
  }
  if (from.fields && base.fields && from !== base)
    return coerce(
      convertRow(from === value.type ? value : coerce(value, from, 'implicit', binding), base, binding),
      type,
      'assignment',
      binding,
    );
  const cast = tryCoerce(value, type, 'assignment', binding, typmod);
  if (cast) return cast;
  const text = throughFunction(value, Types.text, (frame, datum) => from.format(datum, frame));
  const parsed = coerce(text, base, 'explicit', binding);
  return coerce(parsed, type, 'assignment', binding, typmod);
}

function throughFunction(value: Expression, to: Type, convert: (frame: CallFrame, datum: Datum) => Value): Expression {
  const cast = { from: value.type, to, context: 'assignment', volatility: 'stable', convert } as const;
  return { kind: 'cast', cast, args: [value], type: to };
}

/** Fields go by position. Missing ones are NULL, and extra ones are dropped. */
function convertRow(value: Expression, type: Type, binding: Binding): Expression {
  const convert = (row: Expression): Expression => {
    const given = fieldsOf(row);
    const args = (type.fields ?? []).map((field, i) =>
      convertForVariable(given[i] ?? constant(null, Types.unknown), field, binding),
    );
    return { kind: 'row', args, type };
  };
  if (value.kind === 'row') return convert(value);
  return share(value, binding, (row) => ({
    kind: 'case',
    args: [test('isNull', row), constant(null, type), convert(row)],
    type,
  }));
}

/** Whether a plan for one type serves the other. Anonymous records are made afresh, so their fields are compared. */
export function sameShape(a: Type, b: Type): boolean {
  if (a === b) return true;
  if (a.oid !== b.oid || a === Types.record || b === Types.record) return false;
  if (a.element && b.element) return sameShape(a.element, b.element);
  const others = b.fields;
  if (!others || a.oid !== Types.record.oid || a.fields?.length !== others.length) return false;
  return a.fields.every(({ name, type }, i) => name === others[i].name && sameShape(type, others[i].type));
}

/** The type of a value, which for the result of a function that returns `record` only the value itself knows. */
export function adoptShape(value: Value, type: Type): Type {
  return type === Types.record && value !== null ? (shapeOfRow(value as Value[]) ?? type) : type;
}

const rowTypes = new WeakMap<readonly ResultColumn[], Type>();

export function rowTypeOf(columns: readonly ResultColumn[]): Type {
  let type = rowTypes.get(columns);
  if (type) return type;
  type = recordOf(columns.map(({ name, type }) => ({ name, type })));
  rowTypes.set(columns, type);
  return type;
}

/** What a routine returns must have just the fields that were promised. */
export function checkStructure(given: readonly Field[], expected: readonly Field[], message: string): void {
  const mismatch = (detail: string): SqlError => new SqlError(SqlState.datatypeMismatch, message, { detail });
  for (let i = 0; i < given.length && i < expected.length; i++) {
    const [{ type }, { type: wanted, name }] = [given[i], expected[i]];
    if (type.oid === wanted.oid && (type.oid !== Types.record.oid || wanted === Types.record || sameType(type, wanted)))
      continue;
    throw mismatch(
      `Returned type ${type.sqlName} does not match expected type ${wanted.sqlName} in column "${name}" (position ${i + 1}).`,
    );
  }
  if (given.length !== expected.length)
    throw mismatch(
      `Number of returned columns (${given.length}) does not match expected column count (${expected.length}).`,
    );
}
