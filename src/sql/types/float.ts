// A float4 is a number that `Math.fround` leaves alone, so both widths share an order.

import type { ByteWriter } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { trimSpace } from './string.ts';
import type { Order, Type } from './type.ts';
import { checkBinaryLength, invalidInput, outOfRange, quoted } from './value-errors.ts';

/** The decimal digits that each width always keeps. */
export const FLOAT4_DIGITS = 6;
export const FLOAT8_DIGITS = 15;

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const INFINITY = /^[+-]?inf(?:inity)?$/i;
const NOT_ZERO = /^[+-]?[0.]*[1-9]/;
const LONGEST_INPUT = 8192;

/** NaN or an infinity, as floats and numeric spell them. */
export function parseNonFinite(word: string): number | undefined {
  if (INFINITY.test(word)) return word[0] === '-' ? -Infinity : Infinity;
  return /^nan$/i.test(word) ? Number.NaN : undefined;
}

function parseFloating(text: string, sqlName: string, round: (word: string) => number): number {
  const word = trimSpace(text);
  if (word.length > LONGEST_INPUT || !DECIMAL.test(word)) {
    const special = parseNonFinite(word);
    if (special === undefined) throw invalidInput(sqlName, text);
    return special;
  }
  const value = round(word);
  if (Number.isFinite(value) && (value !== 0 || !NOT_ZERO.test(word))) return value;
  throw outOfRange(`${quoted(word)} is out of range for type ${sqlName}`);
}

/** Whether a decimal's magnitude is below, at or above a float8 that lies between two float4s. */
function compareWithMidpoint(word: string, midpoint: number): number {
  const [mantissa, power = '0'] = word.replace(/^[+-]/, '').toLowerCase().split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  const exponent = Number(power) - fraction.length;
  const tens = (count: number): bigint => 10n ** BigInt(Math.max(count, 0));
  // The smallest midpoint is 2 ** -150, so this makes whole numbers of them all.
  const written = (BigInt(whole + fraction) * tens(exponent)) << 150n;
  const exact = BigInt(midpoint * 2 ** 150) * tens(-exponent);
  spend(word.length);
  return written < exact ? -1 : Number(written > exact);
}

/** Rounding to a float8 first can land just midway between two float4s, and then only the digits tell which is nearer. */
export function nearestFloat4(word: string): number {
  const wide = Number(word);
  const magnitude = Math.abs(wide);
  const below = Math.fround(magnitude * (1 - 2 ** -40));
  const above = Math.fround(magnitude * (1 + 2 ** -40));
  if (below === above) return Math.fround(wide);
  const midpoint = (below + Math.min(above, 2 ** 128)) / 2;
  return Math.sign(wide) * [below, Math.fround(midpoint), above][compareWithMidpoint(word, midpoint) + 1];
}

export function parseFloat4(text: string): number {
  return parseFloating(text, 'real', nearestFloat4);
}

export function parseFloat8(text: string): number {
  return parseFloating(text, 'double precision', Number);
}

/** As `toExponential`, but an exact tie goes to the even digit, as in C. */
export function toSignificant(value: number, digits: number): string {
  const longer = value.toExponential(digits);
  const isTie =
    /[02468]\.?5e/.test(longer) && Number(longer) === value && /50{30}e/.test(value.toExponential(digits + 30));
  return isTie ? longer.replace(/\.?5e/, 'e') : value.toExponential(digits - 1);
}

/** Lays out `toExponential`'s text as C's `%g` does. */
function layOut(exponential: string, plainDigits: number): string {
  const [mantissa, power] = exponential.split('e');
  const exponent = Number(power);
  const sign = mantissa[0] === '-' ? '-' : '';
  const digits = mantissa.replace(/[-.]/g, '').replace(/0+$/, '');
  const withPoint = (at: number): string =>
    digits.length > at ? `${digits.slice(0, at)}.${digits.slice(at)}` : digits.padEnd(at, '0');
  if (exponent < -4 || exponent >= plainDigits) {
    return `${sign}${withPoint(1)}e${power[0]}${power.slice(1).padStart(2, '0')}`;
  }
  return sign + (exponent < 0 ? `0.${'0'.repeat(-exponent - 1)}${digits}` : withPoint(exponent + 1));
}

// PostgreSQL prints the fewest digits that read back as the value, but never a number midway between two floats.

function shortestFloat4(value: number): string {
  const isSubnormal = Math.abs(value) < 2 ** -126;
  for (let digits = isSubnormal ? 1 : FLOAT4_DIGITS; ; digits++) {
    const text = toSignificant(value, digits);
    const near = Number(text);
    const mirrored = 2 * near - value;
    if (nearestFloat4(text) !== value) continue;
    const isMidway =
      near !== value && Math.fround(mirrored) === mirrored && compareWithMidpoint(text, Math.abs(near)) === 0;
    if (!isMidway) return text;
  }
}

function isMidway(text: string, value: number): boolean {
  const [mantissa, power] = text.split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  const exact = BigInt(whole + fraction) * 10n ** BigInt(Number(power) - fraction.length);
  const mirrored = 2n * exact - BigInt(value);
  return mirrored !== exact && Number.isFinite(Number(mirrored)) && BigInt(Number(mirrored)) === mirrored;
}

function shortestFloat8(value: number): string {
  const shortest = value.toExponential();
  if (Math.abs(value) < 1e16 || !isMidway(shortest, value)) return shortest;
  const longer = value.toExponential(FLOAT8_DIGITS);
  return Number(longer) === value && !isMidway(longer, value) ? longer : value.toExponential(FLOAT8_DIGITS + 1);
}

function formatFloat(value: number, extraDigits: number, digits: number, shortest: (value: number) => string): string {
  if (value === 0) return Object.is(value, -0) ? '-0' : '0';
  if (!Number.isFinite(value)) return String(value);
  if (extraDigits > 0) return layOut(shortest(value), digits);
  const kept = Math.max(1, digits + extraDigits);
  return layOut(toSignificant(value, kept), kept);
}

/** NaN equals itself and follows everything else, and the two zeros are equal. */
export function compareFloats(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** Writes every NaN alike: the sign and payload of one depend on how it was computed. */
function writeFloat8(value: number, out: ByteWriter): void {
  if (Number.isNaN(value)) {
    out.int32(0x7ff80000);
    out.int32(0);
  } else out.float64(value);
}

function writeFloat4(value: number, out: ByteWriter): void {
  out.ensure(4);
  if (Number.isNaN(value)) out.int32(0x7fc00000);
  else out.end = out.bytes.writeFloatBE(value, out.end);
}

const floatOrder: Order<number> = {
  compare: compareFloats,
  writeKey(value, out) {
    const start = out.end;
    writeFloat8(value + 0, out);
    if (value < 0) for (let i = start; i < out.end; i++) out.bytes[i] ^= 0xff;
    else out.bytes[start] ^= 0x80;
  },
};

export const float4: Type<number> = {
  oid: 700,
  name: 'float4',
  sqlName: 'real',
  category: 'N',
  preferred: false,
  length: 4,
  order: floatOrder,
  parse: parseFloat4,
  format: (value, context) => formatFloat(value, context.extraFloatDigits, FLOAT4_DIGITS, shortestFloat4),
  receive(bytes) {
    checkBinaryLength(bytes, 4);
    return bytes.readFloatBE(0);
  },
  send: writeFloat4,
  write: writeFloat4,
  read(reader) {
    reader.at += 4;
    return reader.bytes.readFloatBE(reader.at - 4);
  },
  skip(reader) {
    reader.at += 4;
  },
};

export const float8: Type<number> = {
  oid: 701,
  name: 'float8',
  sqlName: 'double precision',
  category: 'N',
  preferred: true,
  length: 8,
  order: floatOrder,
  parse: parseFloat8,
  format(value, { extraFloatDigits }) {
    const magnitude = Math.abs(value);
    if (extraFloatDigits > 0 && magnitude >= 1e-4 && magnitude < 1e15) return String(value);
    return formatFloat(value, extraFloatDigits, FLOAT8_DIGITS, shortestFloat8);
  },
  receive(bytes) {
    checkBinaryLength(bytes, 8);
    return bytes.readDoubleBE(0);
  },
  send: writeFloat8,
  write: writeFloat8,
  read: (reader) => reader.float64(),
  skip(reader) {
    reader.at += 8;
  },
};

/** C's `rint`. */
export function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}
