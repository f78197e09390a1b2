import fc from 'fast-check';
import { parseSync } from 'libpg-query';
import { beforeAll, describe, expect, test } from 'vitest';
import { SqlError } from '../../../src/base/errors.ts';
import { LIMITS } from '../../../src/base/limits.ts';
import { complete, startSlice } from '../../../src/base/task.ts';
import { parseExtension } from '../../../src/sql/parse/extensions.ts';
import { lex, type Source } from '../../../src/sql/parse/lexer.ts';
import { literalText, locateLiterals, placeInRequest } from '../../../src/sql/parse/literals.ts';
import { normalForm } from '../../../src/sql/parse/normal-form.ts';
import { loadParser, parseQuery } from '../../../src/sql/parse/parser.ts';

beforeAll(loadParser);

const only = async (sql: string): Promise<Source> => (await complete(lex(sql)))[0];
const formOf = async (sql: string): Promise<string> => (await complete(normalForm(sql))).text;

const awkward = fc.string({ unit: fc.constantFrom(...`;'"\\$-/*\n é😀a`), maxLength: 6 });
const without = (pattern: RegExp): fc.Arbitrary<string> => awkward.map((text) => text.replace(pattern, ''));
const value = fc.oneof(
  awkward.map((text) => `'${text.replaceAll("'", "''")}'`),
  awkward.map((text) => `e'${text.replace(/['\\]/g, '\\$&')}'`),
  awkward.map((text) => `E'a'\n'${text.replace(/['\\]/g, '\\$&')}'`),
  awkward.map((text) => `$tag$${text}$tag$`),
  awkward.map((text) => `"x${text.replaceAll('"', '""')}"`),
  without(/['\\]/g).map((text) => `U&'${text}'`),
  fc.bigInt({ min: -(2n ** 65n), max: 2n ** 65n }).map(String),
  fc.constantFrom('1.5', '-.5e-3', '7.', '0x1F', '1_000', "b'01'", "N'a'", 'a$b$', '$1', '- 3', '-(4)', 'x-1', '-0'),
);
const gap = fc.oneof(
  fc.constant(' '),
  without(/\n/g).map((text) => ` --${text}\n`),
  without(/[/*]/g).map((text) => `/*${text}/*;*/*/`),
);
const select = fc
  .array(fc.tuple(gap, value), { minLength: 1, maxLength: 4 })
  .map((items) => `SELECT ${items.map((item) => item.join('')).join(',')}`);

interface Constant {
  location: number;
  ival?: { ival?: number };
  fval?: { fval: string };
  sval?: { sval?: string };
}

function constantsIn(node: unknown): Constant[] {
  if (typeof node !== 'object' || node === null) return [];
  return 'A_Const' in node ? [node.A_Const as Constant] : Object.values(node).flatMap(constantsIn);
}

describe('against the parser', () => {
  test('a request splits into the same statements', () => {
    const shape = (tree: unknown): string => JSON.stringify(tree, (key, field) => (key === 'location' ? 0 : field));
    const property = fc.asyncProperty(fc.array(select, { minLength: 1, maxLength: 3 }), gap, async (parts, between) => {
      const request = parts.join(`;${between}`);
      const trees = (await complete(lex(request))).map(({ text }) => shape(parseQuery(text)));
      expect(trees).toEqual(parseSync(request).stmts?.map(({ stmt }) => shape(stmt)));
    });
    return fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('a literal that is found at the place of a constant has its value', async () => {
    let found = 0;
    const property = fc.asyncProperty(select, async (sql) => {
      const source = await only(sql);
      const ordinals = await complete(locateLiterals(source));
      for (const { location, ival, fval, sval } of constantsIn(parseQuery(source.text))) {
        const ordinal = ordinals.get(location);
        if (ordinal === undefined) continue;
        found++;
        const text = literalText(source, ordinal);
        if (ival) expect(Number(text) + 0).toBe(ival.ival ?? 0);
        else expect(text).toBe(fval?.fval ?? sval?.sval ?? '');
      }
    });
    await fc.assert(property, { seed: 2, numRuns: 500 });
    expect(found).toBeGreaterThan(100);
  });
});

describe('keys', () => {
  test.each([
    ["SELECT 1, 'a', -2.5", "SELECT 2147483647, 'it''s', -1e9;"],
    ['SELECT /* trace 1 */ 5000000000', '-- hello\nSELECT /* trace 2 */ 9223372036854775807'],
  ])('%s shares one with %s', async (a, b) => {
    expect((await only(a)).key).toBe((await only(b)).key ?? 'none');
  });

  test('literals of different types or signs never share one', async () => {
    const literals = ['1', '-1', '2147483648', '2147483649', '9223372036854775808', '1.0', "'1'", "E'1'", "E'2'", '$1'];
    const keys = await Promise.all(literals.map(async (literal) => (await only(`SELECT ${literal}`)).key));
    expect(new Set(keys).size).toBe(literals.length);
  });

  test('a long statement has none', async () => {
    expect(await only(`SELECT 1, ${'a,'.repeat(LIMITS.planKeyCharacters)} 2`)).toMatchObject({
      key: undefined,
      literals: [],
    });
  });
});

describe('limits', () => {
  test.each([
    ['bytes', `SELECT '${'é'.repeat(LIMITS.statementBytes / 2)}'`, '54000'],
    ['tokens', ';'.repeat(LIMITS.statementTokens + 1), '54000'],
    ['depth', '('.repeat(LIMITS.nestingDepth + 1), '54001'],
    ['a name', 'a'.repeat(LIMITS.wordCharacters + 1), '54000'],
    ['a number', '1'.repeat(LIMITS.wordCharacters + 1), '54000'],
    ['NUL', "SELECT '\0i'", '22021'],
  ])('%s', async (_, sql, code) => {
    await expect(complete(lex(sql))).rejects.toMatchObject({ code });
  });

  test.each([
    ["'", "''"],
    ["E'", '\\\\'],
    ['$a$', '$$'],
    ['/*', '/* '],
    ['--', '--'],
    ['"', '""'],
    ['', '  '],
  ])('a long token that starts with %s is read in slices', (start, filler) => {
    startSlice(0);
    expect([...lex(start + filler.repeat(100_000))].length).toBeGreaterThan(20);
  });
});

describe('normal forms', () => {
  test.each([
    [
      "SELECT a,  /* x */ -1, b - 2 FROM t WHERE s = E'x' AND n = $1;",
      'SELECT a, ?, b - ? FROM t WHERE s = ? AND n = $1',
    ],
    ['SELECT count(*) FROM t WHERE id IN (1, -2, NULL)', 'SELECT count(*) FROM t WHERE id IN (...)'],
    ['SELECT ARRAY[$1,$2]', 'SELECT ARRAY[...]'],
    ["INSERT INTO t (a, b) VALUES (1, 'a'), (2, DEFAULT),(3, $$c$$)", 'INSERT INTO t (a, b) VALUES (...)'],
    ['INSERT INTO t VALUES (1, now()), (2, now())', 'INSERT INTO t VALUES (?, now())'],
    ["CREATE USER u PASSWORD 'sec'\n'ret'", 'CREATE USER u PASSWORD ?'],
    ['alter /* */ role u password "secret"', 'alter role u PASSWORD ?'],
  ])('%s', async (sql, form) => {
    expect(await formOf(sql)).toBe(form);
  });

  test('a list of any length has one form, and any form is short', async () => {
    expect(await formOf(`SELECT 1 IN (${'7,'.repeat(10_000)}7) AS x`)).toBe('SELECT ? IN (...) AS x');
    expect(await formOf(`SELECT ${'a,'.repeat(10_000)}a`)).toHaveLength(LIMITS.normalFormCharacters);
  });
});

describe('extensions', () => {
  const nodeId = 'b3c0624a-122c-46ea-9d65-67b56df00001';

  test.each([`KILL QUERY '${nodeId}' 341`, `kill /* it */ query ${nodeId}\n341;`, `KILL QUERY '${nodeId}_341'`])(
    '%s',
    async (sql) => {
      expect(parseExtension(await only(sql))).toEqual({ KillQuery: { nodeId, queryNumber: 341 } });
    },
  );

  test.each(['KILL', 'KILL QUERY 341', `KILL QUERY '${nodeId}'`])('%s is a syntax error', async (sql) => {
    const source = await only(sql);
    expect(() => parseExtension(source)).toThrow('KILL QUERY needs the id of a query');
  });
});

test('an error is placed by characters in the whole request', async () => {
  const [, source] = await complete(lex("SELECT '😀'; SELECT 'é😀', x"));
  const place = (fields: object): unknown => placeInRequest(new SqlError('42703', 'no x', fields), source).fields;
  expect(place({ location: Buffer.byteLength("SELECT 'é😀', ") })).toEqual({ position: 26 });
  expect(place({ position: 14 })).toEqual({ position: 26 });
  expect(place({ location: -1 })).toEqual({});
  expect(place({ position: LIMITS.longTextCharacters })).toEqual({});
});
