import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { LIMITS } from '../src/base/limits.ts';

const UNITS: Record<string, number> = { '': 1, kB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, ms: 1, s: 1000, min: 60_000 };

test('docs/limits.md has a row for every limit, with its value', () => {
  const page = readFileSync(new URL('../docs/limits.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `(\w+)` \| ([\d,.]+) ?(\w*) \|/gm)];
  const documented = rows.map(([, name, number, unit]) => [name, Number(number.replaceAll(',', '')) * UNITS[unit]]);
  expect(Object.fromEntries(documented)).toEqual(LIMITS);
});
