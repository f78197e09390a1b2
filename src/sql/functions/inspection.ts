// Functions that describe values.

import { quoteName } from '../schema/identifiers.ts';
import { Decimal } from '../types/numeric/decimal.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Int8, Value } from '../types/type.ts';
import { type Formal, type Library, type ScalarRoutine, scalar } from './routine.ts';

const { int4, int8, numeric, text, unknown } = Types;
const SIZE_UNITS = ['kB', 'MB', 'GB', 'TB', 'PB'];
/** A size stays in a unit until it is ten of the next. */
const UNIT_LIMIT = Decimal.fromInteger(10 * 1024);

function prettySize(sizeBytes: Decimal): string {
  let [size, unit] = [sizeBytes, 'bytes'];
  for (const [index, larger] of SIZE_UNITS.entries()) {
    if (size.abs().compare(UNIT_LIMIT) < 0) break;
    [size, unit] = [sizeBytes.divide(Decimal.fromInteger(1024 ** (index + 1)), 0), larger];
  }
  return `${size} ${unit}`;
}

function typeOf(formal: Formal): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = (types) => () => types.args[0].oid;
  return { kind: 'scalar', name: 'pg_typeof', args: [formal], result: Types.regtype, acceptsNull: true, bind };
}

const collationFor: ScalarRoutine = {
  ...{ kind: 'scalar', name: 'pg_collation_for', args: ['any'], result: text },
  ...{ acceptsNull: true, volatility: 'stable', collates: 'name' },
  bind:
    ({ collationName }) =>
    () =>
      collationName?.map(quoteName).join('.') ?? null,
};

function countWhere(name: string, counts: (value: Value) => boolean): ScalarRoutine {
  const traits = { variadic: true, acceptsNull: true };
  return scalar(name, ['any'], int4, (_, ...values: Value[]) => values.filter(counts).length, traits);
}

export const inspectionFunctions: Library = {
  functions: [
    typeOf('any'),
    typeOf(unknown),
    collationFor,
    countWhere('num_nulls', (value) => value === null),
    countWhere('num_nonnulls', (value) => value !== null),
    scalar('pg_size_pretty', [int8], text, (_, size: Int8) => prettySize(Decimal.fromInteger(size))),
    scalar('pg_size_pretty', [numeric], text, (_, size: Decimal) => prettySize(size)),
  ],
};
