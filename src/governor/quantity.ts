// Numbers with units, as administrators write them and as messages show them.

import { SqlError, SqlState } from '../base/errors.ts';

export type Unit = 'count' | 'bytes' | 'ms' | 'switch';

const MULTIPLES: Record<Exclude<Unit, 'switch'>, Record<string, number>> = {
  count: {},
  bytes: { B: 1, kB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, TB: 2 ** 40 },
  ms: { us: 0.001, ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 },
};
const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?) *([a-z]*)$/;
const LONGEST_QUANTITY = 64;

/** A whole number in the base unit. `name` is for the error. */
export function parseQuantity(name: string, text: string, unit: Unit): number {
  const written = text.length > LONGEST_QUANTITY ? '' : text.trim().toLowerCase();
  if (unit === 'switch') {
    if (['on', 'true', 'yes', '1'].includes(written)) return 1;
    if (['off', 'false', 'no', '0'].includes(written)) return 0;
    throw invalid(name, text, 'Write on or off.');
  }
  const [, digits, suffix] = QUANTITY.exec(written) ?? [];
  const multiples = Object.entries(MULTIPLES[unit]);
  const multiple = suffix === '' ? 1 : multiples.find(([symbol]) => symbol.toLowerCase() === suffix)?.[1];
  const value = Number(digits) * (multiple ?? Number.NaN);
  if (unit === 'count' && !Number.isInteger(value)) throw invalid(name, text, 'Write a whole number, without a unit.');
  if (Number.isNaN(value)) {
    throw invalid(name, text, `Write a number and one of the units ${multiples.map(([symbol]) => symbol).join(', ')}.`);
  }
  // Never round a small value to zero, because zero means no limit.
  return Math.round(value) || Math.sign(value) + 0;
}

function invalid(name: string, text: string, hint: string): SqlError {
  const message = `invalid value for option "${name}": "${text.slice(0, LONGEST_QUANTITY)}"`;
  return new SqlError(SqlState.invalidParameterValue, message, { hint });
}

export function formatBytes(bytes: number): string {
  const [symbol, multiple] = Object.entries(MULTIPLES.bytes).findLast(([, size]) => size <= bytes) ?? ['B', 1];
  return `${Number((bytes / multiple).toFixed(2))} ${symbol}`;
}
