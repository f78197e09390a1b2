import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { judge } from '../../bench/conformance/answers.ts';
import { readRecords } from '../../bench/conformance/records.ts';
import { runProgram, testWith } from '../support/programs.ts';

const COMMAND = fileURLToPath(new URL('../../dist/bench/conformance/main.js', import.meta.url));
const FOLDER = resolve(process.env.STINT_TEST_DATA ?? 'test-data', 'sqllogictest');

for (const file of ['select1', 'index-between-1000', 'random-aggregates', 'random-expr', 'random-groupby']) {
  testWith(['initdb', FOLDER], `a sample of sqllogictest's ${file} agrees with PostgreSQL`, async () => {
    const { exitCode, stdout, stderr } = await runProgram(process.execPath, [
      COMMAND,
      `${FOLDER}/${file}.test`,
      '--every',
      '20',
    ]);
    expect(exitCode, stdout + stderr).toBe(0);
    expect(Number(/^answered: (\d+)$/m.exec(stdout)?.[1])).toBeGreaterThan(40);
  });
}

test('records meant for other engines are passed over, whatever the line ends', () => {
  const file = [
    'hash-threshold 8',
    '',
    'onlyif mysql # note',
    'statement ok',
    'A',
    '',
    'skipif mysql',
    'query I rowsort',
    'B',
    ' C',
    '----',
    '1',
    '',
    'query I',
    'D',
    '',
    'halt',
    '',
    'statement ok',
    'E',
  ];
  expect(readRecords(file.join('\r\n'))).toEqual([
    { line: 8, kind: 'query', sql: 'B\n C', ordered: false },
    { line: 14, kind: 'query', sql: 'D', ordered: true },
  ]);
  expect(() => readRecords('SELECT 1')).toThrow('line 1');
});

test('an answer is wrong if its values, types or required order differ', () => {
  const answer = (type: number, ...values: string[]) => ({
    kind: 'rows' as const,
    columns: [`a:${type}`],
    rowCount: 2,
    rows: values.map((value) => [value]),
  });
  expect(judge(answer(23, '1', '2'), answer(23, '2', '1'), false)).toBe('agreed');
  expect(judge(answer(23, '1', '2'), answer(23, '2', '1'), true)).toBe('wrong');
  expect(judge(answer(23, '1', '2'), answer(20, '1', '2'), false)).toBe('wrong');
  expect(judge(answer(23, '1', '2'), answer(23, '1', '3'), false)).toBe('wrong');
});
