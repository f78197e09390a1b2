// The declared casts among numbers, strings and booleans.

import { ByteWriter } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { FLOAT4_DIGITS, nearestFloat4, parseFloat4, parseFloat8, roundHalfEven } from '../../types/float.ts';
import { narrow } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import { charOfByte, formatChar, parseChar, trimPadding, truncateName } from '../../types/text.ts';
import type { Int8, Type, Value } from '../../types/type.ts';
import { outOfRange } from '../../types/value-errors.ts';
import type { Cast, CastContext, Library } from '../routine.ts';
import { checkOverflow, checkUnderflow } from './float.ts';
import { INTEGER_WIDTHS, type IntegerWidth } from './integer.ts';

const { bool, int2, int4, int8, oid, float4, float8, numeric, text, varchar, bpchar, name, char, bytea } = Types;

function cast(from: Type, to: Type, context: CastContext, convert?: Cast['convert']): Cast {
  return { from, to, context, convert };
}

function floatToInteger(value: number): Int8 {
  const rounded = roundHalfEven(value) + 0;
  if (Number.isSafeInteger(rounded)) return rounded;
  return Number.isFinite(rounded) ? BigInt(rounded) : 2n ** 64n;
}

function numericToInteger(value: Decimal, target: Type): Int8 {
  if (value.isFinite) return value.toInteger();
  throw new SqlError(
    SqlState.featureNotSupported,
    `cannot convert ${value.isNaN ? 'NaN' : 'infinity'} to ${target.sqlName}`,
  );
}

function numericToFloat8(value: Decimal): number {
  return typeof value.coefficient === 'number' && value.scale < 300 ? value.toNumber() : parseFloat8(value.toString());
}

function integerToBytes(value: Int8, type: Type): Buffer {
  const out = new ByteWriter(type.length);
  type.send(value, out);
  return out.bytes;
}

function bytesToInteger(bytes: Buffer, type: Type): Value {
  if (bytes.length > type.length) throw outOfRange(`${type.sqlName} out of range`);
  return narrow(BigInt.asIntN(8 * type.length, BigInt(`0x0${bytes.toString('hex')}`)));
}

function integerCasts({ type, check }: IntegerWidth): Cast[] {
  return [
    ...INTEGER_WIDTHS.filter((other) => other.type.length > type.length).flatMap(({ type: wider }) => [
      cast(type, wider, 'implicit'),
      cast(wider, type, 'assignment', (_, value: Int8) => check(value)),
    ]),
    cast(type, numeric, 'implicit', (_, value: Int8) => Decimal.fromInteger(value)),
    cast(type, float4, 'implicit', (_, value: Int8) =>
      typeof value === 'number' ? Math.fround(value) : nearestFloat4(String(value)),
    ),
    cast(type, float8, 'implicit', type === int8 ? (_, value: Int8) => Number(value) : undefined),
    cast(numeric, type, 'assignment', (_, value: Decimal) => check(numericToInteger(value, type))),
    ...[float4, float8].map((from) =>
      cast(from, type, 'assignment', (_, value: number) => check(floatToInteger(value))),
    ),
    cast(type, bytea, 'explicit', (_, value: Int8) => integerToBytes(value, type)),
    cast(bytea, type, 'explicit', (_, bytes: Buffer) => bytesToInteger(bytes, type)),
  ];
}

export const numberCasts = [
  ...INTEGER_WIDTHS.flatMap(integerCasts),
  cast(float4, float8, 'implicit'),
  cast(float8, float4, 'assignment', (_, value: number) =>
    checkUnderflow(checkOverflow(Math.fround(value), value), value),
  ),
  cast(float4, numeric, 'assignment', (_, value: number) => Decimal.fromNumber(value, FLOAT4_DIGITS)),
  cast(float8, numeric, 'assignment', (_, value: number) => Decimal.fromNumber(value)),
  cast(numeric, float4, 'implicit', (_, value: Decimal) => parseFloat4(value.toString())),
  cast(numeric, float8, 'implicit', (_, value: Decimal) => numericToFloat8(value)),
  ...[int2, int4].map((from) => cast(from, oid, 'implicit', (_, value: number) => value >>> 0)),
  cast(int8, oid, 'implicit', (_, value: Int8) => {
    if (value < 0 || value > 0xffffffff) throw outOfRange('OID out of range');
    return value;
  }),
  cast(oid, int4, 'assignment', (_, value: number) => value | 0),
  cast(oid, int8, 'assignment'),
  cast(int4, bool, 'explicit', (_, value: number) => value !== 0),
  cast(bool, int4, 'explicit', (_, value: boolean) => Number(value)),
];

const stringCasts = [
  cast(text, varchar, 'implicit'),
  cast(varchar, text, 'implicit'),
  ...[text, varchar].flatMap((type) => [
    cast(type, bpchar, 'implicit'),
    cast(bpchar, type, 'implicit', (_, value: string) => trimPadding(value)),
    cast(type, name, 'implicit', (_, value: string) => truncateName(value)),
  ]),
  cast(bpchar, name, 'implicit', (_, value: string) => trimPadding(truncateName(value))),
  ...[text, varchar, bpchar].flatMap((type) => [
    cast(name, type, type === text ? 'implicit' : 'assignment'),
    cast(char, type, type === text ? 'implicit' : 'assignment', (_, value: string) => formatChar(value)),
    cast(type, char, 'assignment', (_, value: string) => parseChar(value)),
    cast(bool, type, 'assignment', (_, value: boolean) => String(value)),
  ]),
  cast(char, int4, 'explicit', (_, value: string) => (value.charCodeAt(0) << 24) >> 24),
  cast(int4, char, 'explicit', (_, value: number) => {
    if (value < -128 || value > 127) throw outOfRange('"char" out of range');
    return charOfByte(value & 0xff);
  }),
];

export const conversions: Library = { casts: [...numberCasts, ...stringCasts] };
