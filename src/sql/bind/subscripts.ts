// Subscripts of arrays and jsonb, and assigning to a part of a value.

import type { A_Indices, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { OMITTED_BOUND } from '../functions/arrays/subscripts.ts';
import { hstoreAssignment, hstoreSubscript } from '../functions/extensions/hstore.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { checkDimensionCount } from '../types/array-shape.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { hstoreType } from '../types/search/hstore.ts';
import type { Type } from '../types/type.ts';
import { callNamed, callOf } from './calls.ts';
import { coerce, settleUnknown, tryCoerce } from './coercion.ts';
import { bindField, fieldsOf } from './composites.ts';
import { asBase } from './domains.ts';
import { bindExpression } from './expressions.ts';
import { nameParts } from './names.ts';
import type { Scope } from './scope.ts';

/** The subscripts at the start of `steps`. They go together, one for each dimension. */
export function leadingSubscripts(steps: readonly Node[]): A_Indices[] {
  const end = steps.findIndex((step) => !('A_Indices' in step));
  return steps.slice(0, end < 0 ? undefined : end).flatMap((step) => ('A_Indices' in step ? [step.A_Indices] : []));
}

function mismatch(message: string, hint?: string): SqlError {
  return new SqlError(SqlState.datatypeMismatch, message, { hint });
}

/** A subscript of jsonb is a step of a path: a key or an index, as text. */
function bindJsonStep({ is_slice, uidx }: A_Indices, scope: Scope): Expression {
  if (is_slice) throw mismatch('jsonb subscript does not support slices');
  const step = asBase(settleUnknown(bindExpression(uidx, scope), scope.binding));
  if (step.type.category === 'S' || step.type === Types.int4 || step.type === Types.int2) {
    return coerce(step, Types.text, 'assignment', scope.binding);
  }
  throw mismatch(`subscript type ${step.type.sqlName} is not supported`);
}

function bindHstoreKey(indices: readonly A_Indices[], scope: Scope): Expression {
  if (indices.length !== 1 || indices[0].is_slice)
    throw new SqlError(SqlState.featureNotSupported, 'hstore allows only one subscript');
  const key = tryCoerce(bindExpression(indices[0].uidx, scope), Types.text, 'assignment', scope.binding);
  if (key) return key;
  throw mismatch('hstore subscript must have type text');
}

/** If any subscript is a slice then all are, and `[n]` means `[1:n]`. A slice gives two arguments. */
function bindIndices(
  type: Type,
  indices: readonly A_Indices[],
  scope: Scope,
): { isSlice: boolean; args: Expression[] } {
  if (!type.element) throw mismatch(`cannot subscript type ${type.sqlName} because it does not support subscripting`);
  checkDimensionCount(indices.length);
  const index = (node: Node | undefined): Expression => {
    if (!node) return constant(OMITTED_BOUND, Types.int8);
    const bound = tryCoerce(bindExpression(node, scope), Types.int4, 'assignment', scope.binding);
    if (!bound) throw mismatch('array subscript must have type integer');
    return bound;
  };
  const isSlice = indices.some(({ is_slice }) => is_slice);
  const args = indices.flatMap(({ is_slice, lidx, uidx }) =>
    isSlice ? [is_slice ? index(lidx) : constant(1, Types.int4), index(uidx)] : [index(uidx)],
  );
  return { isSlice, args };
}

export function bindSubscripts(given: Expression, indices: readonly A_Indices[], scope: Scope): Expression {
  const value = asBase(given);
  const { binding } = scope;
  if (value.type === Types.jsonb) {
    return indices.reduce(
      (outer, step) => callNamed('jsonb_extract_path', [outer, bindJsonStep(step, scope)], binding),
      value,
    );
  }
  if (value.type === hstoreType) {
    const types = { args: [hstoreType, Types.text], result: Types.text };
    return callOf({ routine: hstoreSubscript, types }, [value, bindHstoreKey(indices, scope)], binding);
  }
  const array = value.type === Types.name ? callNamed('name_characters', [value], binding) : value;
  const { isSlice, args } = bindIndices(array.type, indices, scope);
  return callNamed(isSlice ? 'array_slice' : 'array_subscript', [array, ...args], binding);
}

/** `whole` with `value` in the part that `steps` lead to, such as `[1:2]` or `[1].name`. `name` is for errors.
 * A domain comes back as its base type, to be checked once all its parts have been assigned. */
export function assignPart(
  name: string,
  given: Expression,
  steps: readonly Node[],
  value: Expression,
  scope: Scope,
): Expression {
  const whole = asBase(given);
  const { binding } = scope;
  const indices = leadingSubscripts(steps);
  const rest = steps.slice(Math.max(indices.length, 1));
  const partName = indices.length > 0 ? name : nameParts([steps[0]])[0];
  const replacing = (old: Expression, subject: string, typmod = -1): Expression => {
    const part = rest.length > 0 ? assignPart(partName, old, rest, value, scope) : value;
    const coerced = tryCoerce(part, old.type, 'assignment', binding, typmod);
    if (coerced) return coerced;
    throw mismatch(
      `${subject} type ${old.type.sqlName} but expression is of type ${part.type.sqlName}`,
      'You will need to rewrite or cast the expression.',
    );
  };
  if (indices.length === 0) {
    const [field] = nameParts([steps[0]]);
    const { fields } = whole.type;
    if (!fields) {
      throw mismatch(
        `cannot assign to field "${field}" of column "${name}" because its type ${whole.type.sqlName} is not a composite type`,
      );
    }
    const declared = fields.find((candidate) => candidate.name === field);
    if (!declared) {
      const message = `cannot assign to field "${field}" of column "${name}" because there is no such column in data type ${given.type.sqlName}`;
      throw new SqlError(SqlState.undefinedColumn, message);
    }
    binding.countNodes(fields.length / 4);
    const part = replacing(bindField(whole, field), `subfield "${field}" is of`, declared.typmod);
    return {
      kind: 'row',
      args: fieldsOf(whole).map((old, i) => (fields[i].name === field ? part : old)),
      type: whole.type,
    };
  }
  const subject = `subscripted assignment to "${name}" requires`;
  if (whole.type === Types.jsonb) {
    const path = indices.map((step) => bindJsonStep(step, scope));
    const part = replacing(constant(null, Types.jsonb), subject);
    return callNamed('jsonb_assign', [whole, { kind: 'array', args: path, type: arrayOf(Types.text) }, part], binding);
  }
  if (whole.type === hstoreType) {
    const types = { args: [hstoreType, Types.text, Types.text], result: hstoreType };
    const args = [whole, bindHstoreKey(indices, scope), replacing(constant(null, Types.text), subject)];
    return callOf({ routine: hstoreAssignment, types }, args, binding);
  }
  const { isSlice, args } = bindIndices(whole.type, indices, scope);
  const part = replacing(callNamed(isSlice ? 'array_slice' : 'array_subscript', [whole, ...args], binding), subject);
  return callNamed(isSlice ? 'array_assign_slice' : 'array_assign', [whole, part, ...args], binding);
}

export function defaultOfPart([step]: readonly Node[]): SqlError {
  const part = 'A_Indices' in step ? 'an array element' : 'a subfield';
  return new SqlError(SqlState.featureNotSupported, `cannot set ${part} to DEFAULT`);
}
