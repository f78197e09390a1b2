// Short integers and decimals, straight from and to the bytes of their text.
// A reader gives undefined for any other spelling, which is left to the type's own `parse`.

import type { ByteWriter } from '../../../base/bytes.ts';
import { Decimal } from './decimal.ts';

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
/** Any number with this many digits is a safe integer. */
const SAFE_DIGITS = 15;
const BILLION_DIGITS = 9;
const POWERS_OF_TEN = Int32Array.from({ length: 10 }, (_, exponent) => 10 ** exponent);

/** The number that the bytes spell, or -1 if one of them is not a digit. */
export function readDigits(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit < 0 || digit > 9) return -1;
    value = value * 10 + digit;
  }
  return value;
}

export function readPlainInteger(bytes: Buffer, start: number, end: number, max: number): number | undefined {
  const first = start < end && bytes[start] === MINUS ? start + 1 : start;
  if (first === end || end - first > SAFE_DIGITS) return undefined;
  const magnitude = readDigits(bytes, first, end);
  if (magnitude < 0 || magnitude > max) return undefined;
  return first > start ? 0 - magnitude : magnitude;
}

export function readPlainDecimal(bytes: Buffer, start: number, end: number): Decimal | undefined {
  const first = start < end && bytes[start] === MINUS ? start + 1 : start;
  if (first === end || end - first > SAFE_DIGITS) return undefined;
  let magnitude = 0;
  let scale = 0;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit >= 0 && digit <= 9) magnitude = magnitude * 10 + digit;
    else if (bytes[at] === POINT && scale === 0 && at < end - 1) scale = end - 1 - at;
    else return undefined;
  }
  return new Decimal(first > start ? 0 - magnitude : magnitude, scale);
}

/** Writes an integer from 0 to 2^31 - 1, with zeros in front up to `width`. */
export function writeDigits(value: number, width: number, out: ByteWriter): void {
  let rest = value | 0;
  // 1233 / 4096 is log10(2), so the estimate is the number of digits or one fewer.
  const estimate = ((32 - Math.clz32(rest)) * 1233) >> 12;
  const length = Math.max(width, rest < POWERS_OF_TEN[estimate] ? estimate : estimate + 1);
  out.ensure(length);
  const { bytes, end } = out;
  let at = end + length;
  out.end = at;
  while (at - end >= 2) {
    const hundreds = (rest / 100) | 0;
    at -= 2;
    writePair(rest - Math.imul(hundreds, 100), bytes, at);
    rest = hundreds;
  }
  if (at > end) bytes[end] = ZERO + rest;
}

/** For a number from 0 to 99. */
export function writePair(value: number, bytes: Buffer, at: number): void {
  const tens = Math.imul(value, 103) >> 10;
  bytes[at] = ZERO + tens;
  bytes[at + 1] = ZERO + value - Math.imul(tens, 10);
}

function writeMagnitude(magnitude: number, width: number, out: ByteWriter): void {
  if (magnitude <= 0x7fffffff) {
    writeDigits(magnitude, width, out);
    return;
  }
  const billions = Math.floor(magnitude / 1e9);
  writeDigits(billions, width - BILLION_DIGITS, out);
  writeDigits(magnitude - billions * 1e9, BILLION_DIGITS, out);
}

/** For a safe integer. */
export function writePlainInteger(value: number, out: ByteWriter): void {
  if (value < 0) out.uint8(MINUS);
  writeMagnitude(Math.abs(value), 1, out);
}

/** False, with nothing written, for a value that is long or not finite. */
export function writePlainDecimal({ coefficient, scale }: Decimal, out: ByteWriter): boolean {
  if (typeof coefficient !== 'number' || !Number.isFinite(coefficient) || scale > SAFE_DIGITS) return false;
  if (coefficient < 0) out.uint8(MINUS);
  writeMagnitude(Math.abs(coefficient), scale + 1, out);
  if (scale === 0) return true;
  out.ensure(1);
  const { bytes } = out;
  const end = out.end++;
  for (let at = end; at > end - scale; at--) bytes[at] = bytes[at - 1];
  bytes[end - scale] = POINT;
  return true;
}
