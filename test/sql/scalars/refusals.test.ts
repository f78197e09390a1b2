import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../src/base/limits.ts';
import { compileRegex } from '../../../src/sql/functions/patterns/regex.ts';
import { evaluate } from './evaluate.ts';

const { valueBytes, callSteps, regexSize, regexDepth, regexLookarounds, numericWholeDigits, numericScale } = LIMITS;
const { arrayElements, jsonTokens, jsonKeyCharacters, jsonpathCharacters } = LIMITS;
const zeros = (count: number): string => `array_fill(0, '{${count}}')`;
const counting = `array_positions(${zeros(arrayElements)}, 0)`;

describe('limits', () => {
  test.each([
    [`length(repeat('a', ${valueBytes}))`, `repeat('a', ${valueBytes + 1})`],
    [`length(repeat('é', ${valueBytes / 2}))`, `repeat('é', ${valueBytes / 2}) || 'a'`],
    [`length(lpad('a', ${valueBytes}))`, `lpad('a', 2147483647)`],
    [
      `length(replace('aa', 'a', repeat('b', ${valueBytes / 2})))`,
      `replace('aaa', 'a', repeat('b', ${valueBytes / 2}))`,
    ],
    [`length(format('%1000s', 1))`, `format('%2000000000s', 1)`],
    [`strpos(repeat('a', ${callSteps - 100}), 'bc')`, `strpos(repeat('a', ${callSteps}) || 'bc', 'bc')`],
    [`'a' ~ repeat('a', ${regexSize})`, `'a' ~ repeat('a', ${regexSize + 1})`],
    [`'a' ~ '(a{30}){30}'`, `'a' ~ '(a{200}){200}'`],
    [
      `'a' ~ (repeat('(', ${regexDepth}) || repeat(')', ${regexDepth}))`,
      `'a' ~ (repeat('(', ${regexDepth + 1}) || repeat(')', ${regexDepth + 1}))`,
    ],
    [`'a' ~ repeat('(?=a)', ${regexLookarounds})`, `'a' ~ repeat('(?=a)', ${regexLookarounds + 1})`],
    [`cardinality(${zeros(arrayElements)})`, `${zeros(arrayElements)} || 0`],
    [`cardinality(array_fill(repeat('a', 1000), '{1000}'))`, `array_fill(repeat('a', 1000), '{20000}')`],
    [`cardinality(string_to_array('a,b', ','))`, `string_to_array(repeat(',', ${arrayElements}), ',')`],
    [`${zeros(arrayElements)} @> '{1}'`, `${counting} @> ${counting}`],
    [`jsonb_cmp(to_jsonb(${zeros(jsonTokens - 1)}), '[]')`, `jsonb_cmp(to_jsonb(${zeros(jsonTokens)}), '[]')`],
    [
      `jsonb_build_object(repeat('k', ${jsonKeyCharacters}), 1) ? 'k'`,
      `json_build_object(repeat('k', ${jsonKeyCharacters + 1}), 1)`,
    ],
    [
      `'1'::jsonb @? (repeat(' ', ${jsonpathCharacters - 1}) || '$')::jsonpath`,
      `(repeat(' ', ${jsonpathCharacters}) || '$')::jsonpath`,
    ],
    [`jsonb_array_length(jsonb_assign('[]', '{1000}', '1'))`, `jsonb_assign('[]', '{2000000000}', '1')`],
    [`length(normalize('a' || repeat(chr(769), 100)))`, `normalize('a' || repeat(chr(769), 10000))`],
    ['exp(3000.0)', `exp(${LIMITS.numericWorkingDigits * 2.5}.0)`],
  ])('%s is answered, and %s is refused', async (within, past) => {
    expect(await evaluate(within)).toMatch(/^(int4|bool|numeric) /);
    expect(await evaluate(past)).toMatch(/^54000 .* over the limit of/);
  });

  test.each([
    [`9e${numericWholeDigits - 1}`, `9e${numericWholeDigits - 1} * 2`],
    [`1e-${numericScale}`, `1e-${numericScale + 1}`],
    ['factorial(1000)', 'factorial(2000000000)'],
    ['round(1.0, -2000000000)', 'round(1.0, 2000000000)'],
    ['0.5 ^ 1e100', '1.5 ^ 1e100'],
  ])('%s fits in a numeric, and %s does not', async (within, past) => {
    expect(await evaluate(within)).toMatch(/^numeric \d/);
    expect(await evaluate(past)).toBe('22003 value overflows numeric format');
  });

  test('the cache of regular expressions drops the least recently used', () => {
    const [used, unused] = [compileRegex('used', ''), compileRegex('unused', '')];
    for (let i = 0; i < LIMITS.cachedRegexes; i++) {
      compileRegex(`other${i}`, '');
      expect(compileRegex('used', '')).toBe(used);
    }
    expect(compileRegex('unused', '')).not.toBe(unused);
  });
});

test.each([`'a' ~ '[[.comma.]]'`])('%s is valid PostgreSQL that Stint lacks', async (sql) => {
  expect(await evaluate(sql)).toMatch(/^0A000 Stint does not support/);
});

test.each([
  `repeat('1', ${LIMITS.bitStringBits + 1})::varbit`,
  `repeat('1', ${LIMITS.bitStringBits})::varbit || '1'::varbit`,
  `array_fill(0, '{1000,${LIMITS.arrayElements / 1000 + 1}}')`,
])('%s is too large', async (sql) => {
  expect(await evaluate(sql)).toMatch(/^54000 the (length of a bit string|number of array elements)/);
});
