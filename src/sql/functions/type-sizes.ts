// The lengths and precisions that information_schema reports for a type, and its functions that give them.

import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { inSession, type Routine, type SessionCallFrame, scalar } from './routine.ts';

const BINARY_DIGITS = new Map([
  [Types.int2, 16],
  [Types.int4, 32],
  [Types.int8, 64],
  [Types.float4, 24],
  [Types.float8, 53],
]);
/** What PostgreSQL reports for text without a declared length. */
const LONGEST_TEXT_BYTES = 2 ** 30;

/** By the names of information_schema's columns. */
export function sizesOf(type: Type, typmod: number): Readonly<Record<string, number | string | null | undefined>> {
  const described = (typmod >= 0 && type.modifier?.describe(typmod)) || '';
  const [first, second] = (described.match(/-?\d+/g) ?? []).map(Number);
  const digits = BINARY_DIGITS.get(type);
  if (digits) return { numeric_precision: digits, numeric_precision_radix: 2, numeric_scale: digits % 16 ? null : 0 };
  if (type === Types.numeric) return { numeric_precision: first, numeric_precision_radix: 10, numeric_scale: second };
  if (type === Types.interval)
    return { datetime_precision: first ?? 6, interval_type: /^interval (.+)/.exec(described)?.[1].toUpperCase() };
  if (type.category === 'D') return { datetime_precision: type === Types.date ? 0 : (first ?? 6) };
  if (type.category === 'V') return { character_maximum_length: first };
  if (type.category !== 'S' || type === Types.name) return {};
  return { character_maximum_length: first, character_octet_length: first ? 4 * first : LONGEST_TEXT_BYTES };
}

const COLUMNS_BY_FUNCTION = {
  char_max_length: 'character_maximum_length',
  char_octet_length: 'character_octet_length',
  numeric_precision: 'numeric_precision',
  numeric_precision_radix: 'numeric_precision_radix',
  numeric_scale: 'numeric_scale',
  datetime_precision: 'datetime_precision',
  interval_type: 'interval_type',
};

export const typeSizeFunctions: readonly Routine[] = Object.entries(COLUMNS_BY_FUNCTION).map(([name, column]) =>
  scalar(
    `information_schema._pg_${name}`,
    [Types.oid, Types.int4],
    column === 'interval_type' ? Types.text : Types.int4,
    inSession(({ schema }: SessionCallFrame, oid: number, typmod: number) => {
      const type = schema.findType(oid);
      return (type && !type.domain ? sizesOf(type, typmod)[column] : null) ?? null;
    }),
    { volatility: 'stable' },
  ),
);
