import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteWriter } from '../../src/base/bytes.ts';
import { readPlain, writePlain } from '../../src/commands/copy/plain-values.ts';
import { US_PER_DAY } from '../../src/sql/types/datetime/calendar.ts';
import { Decimal } from '../../src/sql/types/numeric/decimal.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';
import type { Datum } from '../../src/sql/types/type.ts';
import { DEFAULT_STYLES } from '../../src/sql/types/type.ts';

const CONTEXT = { timeZone: 'UTC', extraFloatDigits: 1, styles: DEFAULT_STYLES, transactionStartUs: 0 };
const RUNS = { seed: 1, numRuns: 2000 };

const nearPower = fc
  .tuple(fc.constantFrom(2 ** 15, 2 ** 31, 1, 1e3, 1e9, 1e10, 1e15), fc.integer({ min: -2, max: 1 }), fc.boolean())
  .map(([power, offset, isNegative]) => (isNegative ? 0 - (power + offset) : power + offset));
const integer = fc.oneof(nearPower, fc.integer(), fc.maxSafeInteger());
const coefficient = fc.oneof(integer, fc.bigInt({ min: 2n ** 53n, max: 2n ** 70n }));
const decimal = fc.oneof(
  { weight: 20, arbitrary: fc.tuple(coefficient, fc.nat(18)).map(([digits, scale]) => new Decimal(digits, scale)) },
  fc.constantFrom(Decimal.NAN, new Decimal(Number.NEGATIVE_INFINITY, 0)),
);
const nearMidnight = fc
  .tuple(fc.integer({ min: -104_000, max: 104_000 }), fc.constantFrom(-1e6, -1, 0, 1, 500_000, 61e6))
  .map(([days, offsetUs]) => days * US_PER_DAY + offsetUs);

const CASES: [form: 'int2' | 'int4' | 'int8' | 'numeric' | 'date' | 'timestamp', values: fc.Arbitrary<Datum>][] = [
  ['int2', integer],
  ['int4', integer],
  ['int8', coefficient],
  ['numeric', decimal],
  ['date', fc.oneof(fc.integer({ min: -800_000, max: 3_000_000 }), fc.constant(0x7fffffff))],
  ['timestamp', fc.oneof(fc.maxSafeInteger(), nearMidnight, fc.bigInt({ min: 2n ** 53n, max: 2n ** 58n }))],
];

test.each(CASES)('a plain %s is written as its type formats it', (form, values) => {
  let written = 0;
  const property = fc.property(values, (value) => {
    const out = new ByteWriter(1);
    const isPlain = writePlain(form, value, out);
    if (isPlain) written++;
    expect(out.bytes.toString('utf8', 0, out.end)).toBe(isPlain ? Types[form].format(value, CONTEXT) : '');
  });
  fc.assert(property, RUNS);
  expect(written).toBeGreaterThan(200);
});

test.each(CASES)('a plain %s is read as its type parses it, misspelt or not', (form, values) => {
  let read = 0;
  const typo = fc.tuple(fc.nat(30), fc.nat(1), fc.constantFrom('', ...'012369-.: T/e_'));
  const property = fc.property(values, fc.array(typo, { maxLength: 2 }), (value, typos) => {
    const characters = [...Types[form].format(value, CONTEXT)];
    for (const [at, removed, added] of typos) characters.splice(at % (characters.length + 1), removed, added);
    const text = characters.join('');
    const plain = readPlain(form, Buffer.from(`1${text}1`), 1, 1 + text.length);
    if (plain === undefined) return;
    read++;
    expect(plain).toEqual(Types[form].parse(text, CONTEXT));
  });
  fc.assert(property, RUNS);
  expect(read).toBeGreaterThan(100);
});

test('a decimal counts its digits as its text does', () => {
  const property = fc.property(coefficient, fc.integer({ min: 1, max: 22 }), (digits, count) => {
    const value = new Decimal(digits, 0);
    expect(value.hasAtMostDigits(count)).toBe(value.digits().length <= count);
  });
  fc.assert(property, RUNS);
});
