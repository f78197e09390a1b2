// What the binder and the operators rely on, beyond the answers of single calls.

import { performance } from 'node:perf_hooks';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Wait } from '../../../src/base/task.ts';
import { commonType, findCast } from '../../../src/sql/functions/lookup/casts.ts';
import { resolveFunction } from '../../../src/sql/functions/lookup/resolve.ts';
import type { Accumulator, AggregateRoutine, PausingRoutine } from '../../../src/sql/functions/routine.ts';
import { Decimal } from '../../../src/sql/types/numeric/decimal.ts';
import { arrayOf, recordOf, Types } from '../../../src/sql/types/registry/builtin.ts';
import type { Datum, Type } from '../../../src/sql/types/type.ts';
import { context, evaluate } from './evaluate.ts';

const { int2, int4, int8, float4, float8, numeric, text, varchar, bool, unknown } = Types;

describe('types of expressions', () => {
  test.each([
    [[unknown, unknown], text],
    [[int2, unknown, int8], int8],
    [[int4, numeric], numeric],
    [[numeric, float4], float4],
    [[varchar, text], varchar],
    [[arrayOf(int4), arrayOf(int8)], arrayOf(int8)],
  ])('common type %#', (types, expected) => {
    expect(commonType(types, 'UNION')).toBe(expected);
  });

  test('records unite field by field', () => {
    const rowOf = (...types: Type[]): Type => recordOf(types.map((type) => ({ name: 'f', type })));
    expect(commonType([rowOf(int4, numeric), rowOf(int8, int2)], 'UNION').fields?.map(({ type }) => type)).toEqual([
      int8,
      numeric,
    ]);
  });

  test('different categories have no common type', () => {
    expect(() => commonType([int4, text], 'CASE')).toThrow('CASE types integer and text cannot be matched');
  });

  test.each([
    [int4, int8, 'implicit'],
    [float8, int4, 'assignment'],
    [int4, text, 'assignment'],
    [text, int4, 'explicit'],
    [arrayOf(int8), arrayOf(int4), 'assignment'],
    [bool, int8, undefined],
  ])('weakest context of cast %#', (from, to, expected) => {
    const contexts = ['implicit', 'assignment', 'explicit'] as const;
    expect(contexts.find((where) => findCast(from, to, where))).toBe(expected);
  });

  test('polymorphic arguments are brought to one type', () => {
    expect(resolveFunction('lag', [int4, unknown, numeric]).types).toEqual({
      args: [numeric, int4, numeric],
      result: numeric,
    });
    expect(() => resolveFunction('lag', [int4, int4, text])).toThrow('does not exist');
  });

  test('pg_typeof names the type, even of NULL', async () => {
    expect(await evaluate('pg_typeof(NULL::int8)')).toBe('regtype bigint');
    expect(await evaluate(`pg_typeof('a')`)).toBe('regtype unknown');
  });
});

function accumulatorOf(name: string, ...args: Type[]): Accumulator {
  const { routine, types } = resolveFunction(name, args);
  return (routine as AggregateRoutine).bind(types);
}

describe('aggregates', () => {
  const integers = fc.oneof(fc.maxSafeInteger(), fc.nat(3), fc.bigInt(2n ** 60n, 2n ** 62n));
  const decimals = fc.constantFrom('1', '2.5', '-0.25', '7.00', 'NaN').map(Decimal.parse);

  test.each<[string, Type, fc.Arbitrary<Datum>]>([
    ['count', int8, integers],
    ['sum', int8, integers],
    ['avg', int8, integers],
    ['max', int8, integers],
    ['sum', numeric, decimals],
    ['min', numeric, decimals],
  ])('%s without its oldest row is as if it never had it (%#)', (name, type, values) => {
    const accumulator = accumulatorOf(name, type);
    const over = (rows: Datum[]): unknown =>
      rows.reduce((state: unknown, row) => accumulator.add(state, context, row as never), accumulator.start());
    const property = fc.property(fc.array(values, { minLength: 1 }), (rows) => {
      const state = accumulator.remove?.(over(rows), context, rows[0] as never);
      fc.pre(state !== undefined);
      expect(accumulator.finish(state, context)).toEqual(accumulator.finish(over(rows.slice(1)), context));
    });
    fc.assert(property, { seed: 18 });
  });

  test.each([
    ['string_agg', [text, text]],
    ['max', [text]],
  ])('%s reserves what it keeps', (name, args) => {
    let reservedBytes = 0;
    const memory = {
      ...context.memory,
      reserve(bytes: number): void {
        reservedBytes += bytes;
      },
    };
    const accumulator = accumulatorOf(name, ...args);
    accumulator.add(accumulator.start(), { ...context, memory }, ...(['a'.repeat(10_000), ','] as never[]));
    expect(reservedBytes).toBeGreaterThan(10_000);
  });
});

test('pg_sleep waits, and leaves no timer when it is cancelled', () => {
  vi.useFakeTimers();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => Date.now());
  onTestFinished(() => clock.mockRestore());
  onTestFinished(() => void vi.useRealTimers());
  const { routine, types } = resolveFunction('pg_sleep', [int4]);
  const sleep = (routine as PausingRoutine).bind(types);

  const finished = sleep(context, 2 as never);
  const wait = finished.next().value as Wait;
  vi.advanceTimersByTime(1999);
  expect(wait.woken).toBe(false);
  vi.advanceTimersByTime(1);
  expect(wait.woken).toBe(true);
  expect(finished.next().done).toBe(true);

  const cancelled = sleep(context, Infinity as never);
  cancelled.next();
  expect(() => cancelled.throw(new Error('cancelled'))).toThrow('cancelled');
  expect(vi.getTimerCount()).toBe(0);
});
