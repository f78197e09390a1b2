// The notations of to_char that are not a row of digits: Roman, scientific and ordinal.

import { SqlError, SqlState } from '../../../base/errors.ts';
import type { Decimal } from '../../types/numeric/decimal.ts';

/** Of the longest Roman numeral, and so of the room that one is given. */
export const ROMAN_WIDTH = 15;
const LARGEST_ROMAN = 3999;
const NUMERALS = Object.entries({
  M: 1000,
  CM: 900,
  D: 500,
  CD: 400,
  C: 100,
  XC: 90,
  L: 50,
  XL: 40,
  X: 10,
  IX: 9,
  V: 5,
  IV: 4,
  I: 1,
});

export function toRoman(value: number): string {
  if (!(value >= 1 && value <= LARGEST_ROMAN)) return '#'.repeat(ROMAN_WIDTH);
  let left = value;
  return NUMERALS.map(([letters, worth]) => {
    const count = Math.floor(left / worth);
    left %= worth;
    return letters.repeat(count);
  }).join('');
}

/** Reads the numeral at the start of the text, after any spaces. */
export function fromRoman(text: string): number {
  const written = /^\s*([ivxlcdm]{0,15})/i.exec(text)?.[1].toUpperCase() ?? '';
  let [value, at] = [0, 0];
  for (const [letters, worth] of NUMERALS) for (; written.startsWith(letters, at); at += letters.length) value += worth;
  if (toRoman(value) === written) return value;
  throw new SqlError(SqlState.invalidTextRepresentation, 'invalid Roman numeral');
}

export function ordinalSuffix(digits: string): string {
  return (digits.at(-2) !== '1' && ['th', 'st', 'nd', 'rd'][Number(digits.at(-1))]) || 'th';
}

/** With `decimals` digits after the point, and a space in place of a plus. */
export function toScientific(value: Decimal | number, decimals: number): string {
  if (typeof value === 'number') {
    const [digits, exponent] = Math.abs(value).toExponential(Math.min(decimals, 100)).split('e');
    return joined(value < 0, digits + '0'.repeat(Math.max(0, decimals - 100)), Number(exponent));
  }
  const digits = value.digits();
  const exponent = value.sign === 0 ? 0 : digits.length - value.scale - 1;
  const kept = (BigInt(digits.slice(0, decimals + 2).padEnd(decimals + 2, '0')) + 5n) / 10n;
  const text = String(kept).padStart(decimals + 1, '0');
  return joined(value.sign < 0, decimals > 0 ? `${text.slice(0, -decimals)}.${text.slice(-decimals)}` : text, exponent);
}

function joined(isNegative: boolean, digits: string, exponent: number): string {
  return `${isNegative ? '-' : ' '}${digits}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
}
