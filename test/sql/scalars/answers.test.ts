// Each line of cases/*.txt is an expression and PostgreSQL 18's answer: a type and a value, or an error.

import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { evaluate } from './evaluate.ts';

const folder = new URL('./cases/', import.meta.url);

describe.each(readdirSync(folder))('%s', (file) => {
  const lines = readFileSync(new URL(file, folder), 'utf8').trimEnd().split('\n');
  test.each(lines.map((line) => line.split(' => ')))('%s', async (sql, answer) => {
    expect(await evaluate(sql)).toBe(JSON.parse(answer));
  });
});
