import { toJsonb } from '../../types/json/canonical.ts';
import { kindOf } from '../../types/json/cursor.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { numberCasts } from '../math/conversions.ts';
import type { CallFrame, Cast, Library } from '../routine.ts';
import { inStepsIfLong } from '../stepwise.ts';

const { bool, numeric, json, jsonb } = Types;

function fromScalar(to: Type, read: (context: CallFrame, text: string) => Value): Cast {
  const convert = (context: CallFrame, value: string): Value => {
    const kind = kindOf(value);
    if (kind === 'null') return null;
    if (kind === (to === bool ? 'boolean' : 'number')) return read(context, value);
    throw invalidParameter(`cannot cast jsonb ${kind === 'number' ? 'numeric' : kind} to type ${to.sqlName}`);
  };
  return { from: jsonb, to, context: 'explicit', convert };
}

export const jsonCasts: Library = {
  casts: [
    {
      ...{ from: json, to: jsonb, context: 'assignment' },
      mayBeLong: true,
      convert: inStepsIfLong(({ memory }, value: string) => toJsonb(value, memory)),
    },
    { from: jsonb, to: json, context: 'assignment' },
    fromScalar(bool, (_, text) => text === 'true'),
    fromScalar(numeric, (_, text) => Decimal.parse(text)),
    ...numberCasts.flatMap(({ from, to, convert }) =>
      from === numeric && convert
        ? fromScalar(to, (context, text) => convert(context, Decimal.parse(text) as never))
        : [],
    ),
  ],
};
