// Aggregates that count, pick or join their inputs.

import { ByteWriter, copyOf } from '../../../base/bytes.ts';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { collated } from '../../types/collated.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import type { Datum, Order, Type, Value } from '../../types/type.ts';
import { checkValueSize } from '../../types/value-errors.ts';
import { BITWISE, INTEGER_WIDTHS } from '../math/integer.ts';
import { type Accumulator, type AggregateRoutine, aggregate, type Formal, type Library } from '../routine.ts';
import { BIT_COMBINATIONS } from '../strings/bits.ts';

const { bool, int8, text, bytea } = Types;

const count: Accumulator<number> = {
  start: () => 0,
  add: (rows) => rows + 1,
  remove: (rows) => rows - 1,
  finish: (rows) => rows,
  partial: { type: int8, save: (rows) => rows, merge: (rows, _, more: number) => rows + more },
};

/** An aggregate whose state is its result so far. */
export function fold<T extends Datum>(combine: (state: T, value: T) => T): Accumulator<T | null> {
  return {
    start: () => null,
    add: (state, _, value: T) => (state === null ? value : combine(state, value)),
    finish: (state) => state,
  };
}

/** For a state that is also a value of the input's type, and can be added as one. */
function associative<State extends Value>(type: Type, accumulator: Accumulator<State>): Accumulator<State> {
  return { ...accumulator, partial: { type, save: (state) => state, merge: accumulator.add } };
}

/** A kept value this small counts as part of its group's own overhead. */
const UNRESERVED_BYTES = 128;

function sizeOf(value: Datum, type: Type): number {
  if (typeof value === 'string') return 2 * value.length;
  const stored = new ByteWriter();
  type.write(value, stored);
  return stored.end + (Array.isArray(value) ? 16 * value.length : 0);
}

/** Keeps one of its inputs: the first, and then each that `replaces` the one kept. */
function pick(type: Type, replaces: (value: Datum, kept: Datum) => boolean): Accumulator<Value> {
  const excessBytes = (value: Value): number =>
    value === null ? 0 : Math.max(sizeOf(value, type) - UNRESERVED_BYTES, 0);
  return associative<Value>(type, {
    start: () => null,
    add(kept, { memory }, value: Datum) {
      if (kept !== null && !replaces(value, kept)) return kept;
      if (type.length < 0) {
        memory.reserve(excessBytes(value));
        memory.release(excessBytes(kept));
      }
      return value;
    },
    finish: (kept) => kept,
  });
}

function extreme(name: string, direction: number, formal: Formal): AggregateRoutine {
  const bind: AggregateRoutine['bind'] = ({ result, sorting }): Accumulator<Value> => {
    const { compare } = orderOf(collated(result, sorting));
    // Equal values can look different, as 1.0 and 1.00 do. Of those, PostgreSQL's numeric keeps the later.
    const replaces = (value: Datum, kept: Datum): boolean => direction * compare(value, kept) >= 0;
    return {
      ...pick(result, replaces),
      remove: (kept, _, value: Datum) => (replaces(value, kept as Datum) ? undefined : kept),
    };
  };
  return { kind: 'aggregate', name, args: [formal], result: formal, collates: 'order', bind };
}

export function orderOf(type: Type): Order {
  if (type.order) return type.order;
  throw new SqlError(SqlState.undefinedFunction, `could not identify a comparison function for type ${type.sqlName}`);
}

/** The other string types reach min and max as text. */
const ORDERED: readonly Formal[] = [
  ...Object.values(Types).filter(
    (type) =>
      type.order &&
      !type.ranges &&
      ![Types.varchar, Types.name, Types.char, Types.cidr, Types.unknown, Types.record].includes(type),
  ),
  'anyarray',
  'anyenum',
  'anyrecord',
];

interface Joined {
  out: ByteWriter | null;
  reservedBytes: number;
}

function stringAgg<T extends string | Buffer>(type: Type, finish: (out: ByteWriter) => T): AggregateRoutine {
  const accumulator: Accumulator<Joined> = {
    start: () => ({ out: null, reservedBytes: 0 }),
    add(state, { memory }, value: T | null, delimiter: T | null) {
      if (value === null) return state;
      const parts = state.out && delimiter !== null ? [delimiter, value] : [value];
      const size = parts.reduce((sum, part) => sum + Buffer.byteLength(part), state.out?.end ?? 0);
      checkValueSize(size);
      // The buffer doubles as it grows, and the result is a copy of it.
      if (3 * size > state.reservedBytes) {
        memory.reserve(4 * size - state.reservedBytes);
        state.reservedBytes = 4 * size;
      }
      state.out ??= new ByteWriter();
      spendOnText(size - state.out.end);
      for (const part of parts) type.send(part, state.out);
      return state;
    },
    finish({ out }) {
      spendOnText(out?.end ?? 0);
      return out && finish(out);
    },
  };
  return { ...aggregate('string_agg', [type, type], type, accumulator), acceptsNull: true };
}

export const generalAggregates: Library = {
  functions: [
    aggregate('count', [], int8, count),
    aggregate('count', ['any'], int8, count),
    aggregate('regr_count', [Types.float8, Types.float8], int8, count),
    ...ORDERED.flatMap((formal) => [extreme('min', -1, formal), extreme('max', 1, formal)]),
    {
      kind: 'aggregate',
      name: 'any_value',
      args: ['anyelement'],
      result: 'anyelement',
      bind: ({ result }) => pick(result, () => false),
    },
    ...['bool_and', 'every'].map((name) =>
      aggregate(
        name,
        [bool],
        bool,
        associative(
          bool,
          fold<boolean>((a, b) => a && b),
        ),
      ),
    ),
    aggregate(
      'bool_or',
      [bool],
      bool,
      associative(
        bool,
        fold<boolean>((a, b) => a || b),
      ),
    ),
    ...INTEGER_WIDTHS.flatMap(({ type }) =>
      Object.entries(BITWISE).map(([name, combine]) =>
        aggregate(`bit_${name}`, [type], type, associative(type, fold(combine))),
      ),
    ),
    ...BIT_COMBINATIONS.map(([, name, combine]) => aggregate(name, [Types.bit], Types.bit, fold(combine))),
    stringAgg(text, (out) => out.bytes.toString('utf8', 0, out.end)),
    stringAgg(bytea, copyOf),
  ],
};
