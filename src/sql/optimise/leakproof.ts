// Which conditions may be tried on a row that the reader is not allowed to see.

import type { ColumnId, Expression } from '../plan/expression.ts';
import { canPause, isVolatile, usesAny } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';

const INTEGERS: readonly Type[] = [Types.int2, Types.int4, Types.int8];
const WIDER: readonly Type[] = [Types.numeric, Types.float4, Types.float8];

/** Whether no value of these columns can make it fail or have an effect. */
export function isLeakproof(value: Expression, columns: ReadonlySet<ColumnId>): boolean {
  if (!usesAny(value, columns)) return !canPause(value) && !isVolatile(value);
  return value.kind === 'column' || (cannotFail(value) && value.args.every((arg) => isLeakproof(arg, columns)));
}

function cannotFail(value: Expression): value is Extract<Expression, { args: unknown }> {
  switch (value.kind) {
    case 'and':
    case 'or':
    case 'not':
    case 'isNull':
    case 'isTrue':
    case 'isFalse':
    case 'coalesce':
    case 'case':
      return true;
    case 'compare':
      return isScalar(value.args[0].type);
    case 'quantified':
      return typeof value.operator === 'string' && isScalar(value.args[0].type);
    case 'cast': {
      const { convert, from, to } = value.cast;
      return !convert || (INTEGERS.includes(from) && WIDER.includes(to));
    }
    default:
      return false;
  }
}

/** Comparing arrays, records or documents has limits, which a long value would be seen to meet. */
function isScalar(type: Type): boolean {
  return !type.element && !type.fields && !type.ranges && type !== Types.record && type !== Types.jsonb;
}
