import { tmpdir } from 'node:os';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ByteWriter, compareSpans, copyOf, type Span, spanOf } from '../../src/base/bytes.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { complete } from '../../src/base/task.ts';
import { compareRows, sortRows } from '../../src/executor/collections/sort-rows.ts';
import { type Interval, keyIntervals } from '../../src/executor/operators/intervals.ts';
import { type KeyPart, keyPart, prefixEnd, writeKey } from '../../src/executor/rows/key-codec.ts';
import { nullRow, RowCodec } from '../../src/executor/rows/row-codec.ts';
import type { ValueRange } from '../../src/sql/schema/partitions.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';
import type { Row } from '../../src/sql/types/type.ts';
import { Budget, SEEDED, tempSpace } from './harness.ts';

function encode(codec: RowCodec, row: Row): Span {
  const out = new ByteWriter();
  codec.encode(row, out);
  return out;
}

function keyOf(parts: readonly KeyPart[], row: Row): Span {
  const out = new ByteWriter();
  writeKey(parts, [...row.keys()], row, out);
  return out;
}

describe('stored rows', () => {
  const types = Array.from({ length: 11 }, (_, i) => (i % 2 ? Types.text : Types.int4));
  const codec = new RowCodec(types);
  const anyRow = fc.tuple(...types.map((type) => fc.option<Row[0]>(type === Types.text ? fc.string() : fc.integer())));

  test('have a fixed format', () => {
    const stored = encode(new RowCodec([Types.bool, Types.text, Types.text]), [true, null, 'hi']);
    expect(copyOf(stored).toString('hex')).toBe('030201046869');
  });

  test('give back any chosen columns', () => {
    const property = fc.property(anyRow, fc.subarray([...types.keys()]), (row, positions) => {
      const stored = encode(codec, row);
      expect(codec.decode(stored)).toEqual(row);
      expect(codec.decoder(positions)(stored, nullRow(positions.length))).toEqual(positions.map((at) => row[at]));
    });
    fc.assert(property, SEEDED);
  });

  test('take the missing value of a column that was added later', () => {
    const old = encode(new RowCodec([Types.int4]), [1]);
    expect(new RowCodec([Types.int4, Types.text, Types.text], [9, 'x']).decode(old)).toEqual([1, 'x', null]);
  });
});

describe('keys', () => {
  test('sort as their rows do, in every direction', () => {
    const anyRow = fc.tuple(
      fc.option(fc.stringMatching(/^[ab]{0,2}$/)),
      fc.option(fc.integer({ min: -300, max: 300 })),
    );
    const flags = fc.tuple(fc.boolean(), fc.boolean());
    const property = fc.property(anyRow, anyRow, flags, flags, (a, b, first, second) => {
      const parts = [keyPart(Types.text, ...first), keyPart(Types.int4, ...second)];
      const expected = compareRows({ parts, slots: [0, 1] }, a, b);
      expect(Math.sign(compareSpans(keyOf(parts, a), keyOf(parts, b)))).toBe(Math.sign(expected));
    });
    fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });

  const texts = fc.string({ unit: fc.constantFrom(...'\t !a~\x7f\xe9\uffff😀'), maxLength: 8 });
  const integers = fc.oneof(fc.nat(3), fc.maxSafeInteger(), fc.constantFrom(2 ** 42 - 1, -(2 ** 42), 2n ** 62n));
  test.each([
    ['text', texts],
    ['bpchar', texts],
    ['int8', integers],
  ] as const)('rows sorted by abbreviations of %s are as a stable sort by comparing leaves them', (type, values) => {
    const rows = fc.array(fc.tuple(fc.option<Row[0]>(values), fc.nat(1), fc.nat()), { maxLength: 200, size: 'max' });
    const property = fc.property(rows, fc.boolean(), fc.boolean(), (given, descending, nullsFirst) => {
      const order = { parts: [keyPart(Types[type], descending, nullsFirst), keyPart(Types.int4)], slots: [0, 1] };
      expect(sortRows(order, [...given])).toEqual(given.toSorted((a, b) => compareRows(order, a, b)));
    });
    fc.assert(property, { ...SEEDED, numRuns: 40 });
  });

  test('a descending part with NULLs last puts 2 before 1 before NULL', () => {
    const parts = [keyPart(Types.int4, true, false)];
    const sorted = [[null], [1], [2]].sort((a, b) => compareSpans(keyOf(parts, a), keyOf(parts, b)));
    expect(sorted).toEqual([[2], [1], [null]]);
  });

  test('a prefix ends by carrying past bytes that cannot grow', () => {
    expect(prefixEnd(spanOf(Buffer.from([1, 255, 255])))).toEqual(Buffer.from([2]));
    expect(prefixEnd(spanOf(Buffer.from([255])))).toBeUndefined();
  });
});

describe('key intervals', () => {
  const intervalsOf = (parts: KeyPart[], ranges: ValueRange[]): Promise<Interval[]> => {
    const memory = new Budget();
    return complete(keyIntervals(parts, ranges, { memory, temp: tempSpace(tmpdir()) }, memory));
  };
  const holds = ({ low, high }: Interval, key: Span): boolean =>
    compareSpans(low, key) <= 0 && (!high || compareSpans(key, high) < 0);
  const numbers = [-256, -1, 0, 1, 255, 256];
  const values = [null, ...numbers];

  function matches({ equal, low, high }: ValueRange, row: (number | null)[]): boolean {
    if (!equal.every((allowed, i) => allowed.includes(row[i]))) return false;
    const next = row[equal.length];
    if (next === null) return !low && !high;
    const above = !low || next > Number(low.value) || (low.inclusive && next === low.value);
    return above && (!high || next < Number(high.value) || (high.inclusive && next === high.value));
  }

  test('hold each matching key exactly once, in order, and no other', async () => {
    const bound = fc.option(fc.record({ value: fc.constantFrom(...numbers), inclusive: fc.boolean() }), {
      nil: undefined,
    });
    const list = fc.array(fc.constantFrom(...values), { maxLength: 3 });
    const range = fc.oneof(
      fc.record({ equal: fc.array(list, { maxLength: 1 }), low: bound, high: bound }),
      fc.record({ equal: fc.tuple(list, list) }),
    );
    const part = fc
      .record({ descending: fc.boolean(), nulls: fc.constantFrom<KeyPart['nulls']>('first', 'last', 'none') })
      .map((shape): KeyPart => ({ ...keyPart(Types.int4), ...shape }));
    const property = fc.asyncProperty(
      fc.tuple(part, part),
      fc.array(range, { maxLength: 3 }),
      async (parts, ranges) => {
        const intervals = await intervalsOf(parts, ranges);
        expect(intervals).toEqual(intervals.toSorted((a, b) => compareSpans(a.low, b.low)));
        for (const row of values.flatMap((a) => values.map((b) => [a, b]))) {
          if (row.some((value, i) => value === null && parts[i].nulls === 'none')) continue;
          const found = intervals.filter((interval) => holds(interval, keyOf(parts, row)));
          expect(found.length).toBe(ranges.some((one) => matches(one, row)) ? 1 : 0);
        }
      },
    );
    await fc.assert(property, { ...SEEDED, numRuns: 500 });
  });

  test('fall back to a shorter prefix when lists multiply past the limit', async () => {
    const evens = Array.from({ length: Math.ceil(Math.sqrt(LIMITS.keyIntervals + 1)) }, (_, i) => 2 * i);
    const parts = [keyPart(Types.int4), keyPart(Types.int4)];
    const intervals = await intervalsOf(parts, [{ equal: [evens, evens] }]);
    expect(intervals).toHaveLength(evens.length);
    expect(holds(intervals[1], keyOf(parts, [2, 1]))).toBe(true);
  });
});
