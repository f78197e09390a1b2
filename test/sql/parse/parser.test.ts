import { beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../../src/base/limits.ts';
import { complete } from '../../../src/base/task.ts';
import { loadParser, parseExpression, parseQuery } from '../../../src/sql/parse/parser.ts';
import { fromPieces, toPieces } from '../../../src/sql/parse/pieces.ts';

beforeAll(loadParser);

function errorOf(sql: string): unknown {
  try {
    return parseQuery(sql);
  } catch (error) {
    return error;
  }
}

test.each([
  ['SELEC 1', '42601', 1],
  ["SELECT 'é😀' FROM FROM", '42601', 18],
  ['SELECT sum(1) OVER (ROWS UNBOUNDED FOLLOWING)', '42P20', 26],
  ['SELECT 1::float(0)', '22023', 17],
])('%s gives %s at %i', (sql, code, position) => {
  expect(errorOf(sql)).toMatchObject({ code, fields: { position } });
});

test('an error quotes only the start of a long token', () => {
  const { message } = errorOf(`SELECT '${'x'.repeat(100_000)}`) as Error;
  expect(message).toMatch(/^unterminated quoted string at or near "'x+\.\.\."$/);
  expect(message).toHaveLength(LIMITS.syntaxErrorCharacters + 4);
});

test('a tree too deep to build is refused, and the parser still works', () => {
  expect(errorOf(`SELECT 1${'+1'.repeat(100_000)}`)).toMatchObject({ code: '54001' });
  expect(parseExpression('7')).toMatchObject({ A_Const: { ival: { ival: 7 } } });
});

test.each([
  ['many rows', `INSERT INTO t VALUES ${"(1, 'é'), ".repeat(2000)}(2, '${'\n😀'.repeat(10_000)}')`],
  ['a deep tree', `SELECT 1${'+1'.repeat(300)}`],
])('%s crosses threads whole, in short pieces', async (_, sql) => {
  const tree = parseQuery(sql);
  const pieces = toPieces(tree);
  expect(JSON.stringify(await complete(fromPieces(pieces)))).toBe(JSON.stringify(tree));
  const lines = Buffer.from(pieces).toString().split('\n');
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(10_000);
});
