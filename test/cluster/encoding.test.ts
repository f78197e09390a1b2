// The encoding of messages between nodes.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SqlError, SqlState } from '../../src/base/errors.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { decode, Encoded } from '../../src/cluster/links/encoding.ts';
import { runs } from '../support/fuzz.ts';

function encode(value: unknown): Buffer {
  const encoded = new Encoded(value);
  const bytes = Buffer.alloc(encoded.length);
  encoded.writeTo(bytes, 0);
  return bytes;
}

test('the bytes of a message are fixed: a change here needs a new MESSAGE_VERSION', () => {
  const text = '[[1,2],7,{"a":3,"b":-1,"c":4},["BigInt","5"],["at",5],[6,7,8],"buffer",0,2]';
  const bytes = Buffer.concat([Buffer.of(0, 0, 0, text.length), Buffer.from(text), Buffer.of(1, 255)]);
  const value = [7, { a: 5n, b: undefined, c: Buffer.of(1, 255) }];
  expect(encode(value).toString('latin1')).toBe(bytes.toString('latin1'));
  expect(decode(bytes)).toStrictEqual(value);
});

test('awkward values come back exactly', () => {
  const texts = ['', '\ud800', 'a\udfffb', '\ufeff', '\0', '</script>\u2028', '😀'];
  const values = [
    ...[undefined, null, Number.NaN, -0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, 2 ** 53, 5n, -(2n ** 80n)],
    ...texts.flatMap((text) => [text, text.repeat(1000), { [text]: text }]),
    ...[Buffer.alloc(0), Buffer.from('pooled'), new Uint8Array([1, 2, 3]).subarray(1), Float64Array.of(-0, Number.NaN)],
    ...[new Map([[{ a: undefined }, new Set([1n, 'a'])]]), ['at', 0], JSON.parse('{"__proto__": "a"}')],
    { error: new SqlError(SqlState.diskFull, 'full', { hint: undefined, retryAfterMs: 1 }).toData() },
  ];
  const longLists = values.map((value) => [...new Array(1000).fill('a'), value, { value }]);
  for (const value of [...values, values, ...longLists]) expect(decode(encode(value))).toStrictEqual(value);
});

test('any plain data comes back exactly', () => {
  const unit = fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code));
  const text = fc.string({ unit, maxLength: 400, size: 'max' });
  const values = [text, fc.double(), fc.bigInt(), fc.uint8Array(), fc.constantFrom(undefined, null, true)];
  const anything = fc.anything({ key: fc.string({ unit }), values, withMap: true, withSet: true, maxDepth: 4 });
  const property = fc.property(anything, (value) => void expect(decode(encode(value))).toStrictEqual(value));
  fc.assert(property, runs(300));
});

test('the longest plan and the most parameters come back', () => {
  const nodes = '{"é":['.repeat(LIMITS.partPlanCharacters).slice(0, LIMITS.partPlanCharacters);
  const params = Array.from({ length: 65_535 }, (_, index) => (index % 2 ? index : { json: `[${index}]` }));
  expect(decode(encode({ nodes, params }))).toEqual({ nodes, params });
});

test('a byte array takes its own size, and is read without a copy', () => {
  const bytes = encode({ rows: new Uint8Array(2 ** 21).subarray(2 ** 20) });
  expect(bytes.length).toBeLessThan(2 ** 20 + 100);
  expect((decode(bytes) as { rows: Uint8Array }).rows.buffer).toBe(bytes.buffer);
  expect(() => decode(bytes.subarray(0, -1))).toThrow('cut short');
});

test('what is not plain data is refused, not flattened', () => {
  for (const value of [new Error('a'), () => {}]) expect(() => encode({ value })).toThrow('Cannot stringify');
});
