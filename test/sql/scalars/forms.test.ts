// The text, binary, stored and key forms of the scalar types.

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ByteReader, ByteWriter, copyOf, spanOf } from '../../../src/base/bytes.ts';
import { narrow } from '../../../src/sql/types/int8.ts';
import { Decimal } from '../../../src/sql/types/numeric/decimal.ts';
import { Types } from '../../../src/sql/types/registry/builtin.ts';
import type { Datum, Modifier, Order } from '../../../src/sql/types/type.ts';
import { context } from './evaluate.ts';

fc.configureGlobal({ seed: 18, numRuns: 500 });

function bytesOf(write: (value: Datum, out: ByteWriter) => void, value: Datum): Buffer {
  const out = new ByteWriter(1);
  write(value, out);
  return copyOf(out);
}

/** Integers on either side of each power of two, where the forms change length. */
const edgeIntegers = fc
  .tuple(fc.bigInt(0n, 63n), fc.bigInt(-2n, 1n), fc.constantFrom(1n, -1n))
  .map(([bits, offset, sign]) => BigInt.asIntN(64, sign * 2n ** bits + offset));
const strings = fc.string({
  unit: fc.constantFrom('a', 'b', ' ', '\x01', 'é', '\uffff', '😀'),
  maxLength: 80,
  size: 'max',
});
const decimals = fc.oneof(
  fc
    .tuple(fc.oneof(edgeIntegers, fc.bigInt(), fc.bigInt(-200n, 200n)), fc.nat(9))
    .map(([digits, scale]) => new Decimal(narrow(digits), scale)),
  fc.constantFrom('NaN', 'Infinity', '-Infinity', '0', '0.00', '1', '1.0', '10', '-1', '-1.01').map(Decimal.parse),
);

const VALUES: [keyof typeof Types, fc.Arbitrary<Datum>][] = [
  ['bool', fc.boolean()],
  ['int2', fc.integer({ min: -32768, max: 32767 })],
  ['int4', fc.integer()],
  ['int8', fc.oneof(edgeIntegers, fc.bigInt(-300n, 300n)).map(narrow)],
  ['oid', fc.integer({ min: 0, max: 2 ** 32 - 1 })],
  ['float4', fc.float()],
  ['float8', fc.double()],
  ['numeric', decimals],
  [
    'text',
    fc.oneof(
      strings,
      strings.map((tail) => 'a'.repeat(3000) + tail),
    ),
  ],
  ['bpchar', fc.oneof(strings, fc.constantFrom('', ' ', 'a', 'a ', 'a\x01', 'a'.padEnd(600)))],
  ['char', fc.nat(255).map((byte) => Types.char.receive(Buffer.of(byte)))],
  ['bytea', fc.array(fc.constantFrom(0, 1, 2, 0x5c, 255)).map((bytes) => Buffer.from(bytes))],
  ['uuid', fc.uuid()],
];

describe.each(VALUES)('%s', (name, values) => {
  const type = Types[name];
  const { compare, writeKey } = type.order as Order;

  test('comes back from its text, binary and stored forms', () => {
    fc.assert(
      fc.property(values, (value) => {
        expect(type.parse(type.format(value, context), context)).toEqual(value);
        expect(type.receive(bytesOf(type.send, value))).toEqual(value);
        const stored = bytesOf(type.write, value);
        const reader = new ByteReader().open(spanOf(Buffer.concat([stored, stored])));
        type.skip(reader);
        expect(type.read(reader)).toEqual(value);
        expect(reader.at).toBe(reader.end);
      }),
    );
  });

  test('has keys that sort as it does, whatever follows them', () => {
    fc.assert(
      fc.property(values, values, (a, b) => {
        const [first, second] = [bytesOf(writeKey, a), bytesOf(writeKey, b)];
        const shared = Math.min(first.length, second.length);
        expect(Buffer.compare(first, second)).toBe(Math.sign(compare(a, b)));
        expect(first.compare(second, 0, shared, 0, shared)).toBe(Math.sign(compare(a, b)));
      }),
    );
  });
});

// Data on disk depends on the stored and key forms, and clients on the binary one.
test.each([
  ['int4', '0', '18', '18', '00000000'],
  ['int4', '1000000', 'fa0f4240', 'fa0f4240', '000f4240'],
  ['int8', '-17', '07ef', '07ef', 'ffffffffffffffef'],
  ['float8', '-0', '8000000000000000', '8000000000000000', '8000000000000000'],
  ['float4', '-1', 'bf800000', '400fffffffffffff', 'bf800000'],
  ['numeric', '12.50', '04f904e2', '041a0d3300', '0002000000000002000c1388'],
  ['numeric', 'NaN', '01064e614e', '06', '00000000c0000000'],
  ['text', 'é', '05c3a9', 'c3a900', 'c3a9'],
  ['bpchar', 'a ', '046120', '6100', '6120'],
  ['bytea', '\\x0002', '020002', '01010200', '0002'],
] as const)('%s %s is stored as %s, keyed as %s and sent as %s', (name, text, ...expected) => {
  const type = Types[name];
  const forms = [type.write, (type.order as Order).writeKey, type.send];
  expect(forms.map((form) => bytesOf(form, type.parse(text, context)).toString('hex'))).toEqual(expected);
});

test.each([
  ['text', '6100', '22021'],
  ['text', 'c328', '22021'],
  ['text', 'eda080', '22021'],
  ['int4', '0001', '08P01'],
  ['int4', '0000000001', '22P03'],
  ['numeric', '0001', '08P01'],
  ['numeric', '00010000000000002710', '22P03'],
  ['numeric', '0000000012340000', '22P03'],
  ['numeric', '00017fff000000000001', '22003'],
] as const)('binary %s %s is refused with %s', (name, hex, code) => {
  expect(() => Types[name].receive(Buffer.from(hex, 'hex'))).toThrow(expect.objectContaining({ code }));
});

test.each(['a\0', '\ud800'])('the string %j is not text', (input) => {
  expect(() => Types.text.parse(input, context)).toThrow(expect.objectContaining({ code: '22021' }));
});

test('an assignment to varchar(n) cuts only spaces', () => {
  const { apply, encode } = Types.varchar.modifier as Modifier;
  expect(apply('a😀  ', encode([2]), false)).toBe('a😀');
  expect(() => apply('a😀 b', encode([2]), false)).toThrow('value too long for type character varying(2)');
});

test('extra_float_digits below one rounds floats', () => {
  expect(Types.float8.format(0.1 + 0.2, { ...context, extraFloatDigits: 0 })).toBe('0.3');
  expect(Types.float4.format(Math.fround(1234.567), { ...context, extraFloatDigits: -3 })).toBe('1.23e+03');
});
