// Dates and timestamps of the years 1000 to 9999, straight from and to the bytes of their ISO text.
// A reader gives undefined for any other spelling and for a field out of range, which are left to the type's `parse`.

import type { ByteWriter } from '../../../base/bytes.ts';
import { readDigits, writeDigits, writePair } from '../numeric/plain.ts';
import { civilOf, daysOf, isValidDate, US_PER_DAY, US_PER_SECOND } from './calendar.ts';
import { type Timestamp, timestampOf } from './timestamp.ts';

const SPACE = 0x20;
const DASH = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const COLON = 0x3a;
const LETTER_T = 0x54;

const DATE_BYTES = 'yyyy-mm-dd'.length;
const CLOCK_BYTES = ' hh:mm:ss'.length;
const FRACTION_DIGITS = 6;
/** By the number of decimals. */
const US_PER_LAST_DIGIT = [1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
const FIRST_DAY = daysOf(1000, 1, 1);
const LAST_DAY = daysOf(9999, 12, 31);

/** Negative unless both are digits. */
function readPair(bytes: Buffer, at: number): number {
  const tens = bytes[at] - ZERO;
  const ones = bytes[at + 1] - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -10_000;
}

export function readPlainDate(bytes: Buffer, start: number, end: number): number | undefined {
  if (end - start !== DATE_BYTES || bytes[start + 4] !== DASH || bytes[start + 7] !== DASH) return undefined;
  const year = readPair(bytes, start) * 100 + readPair(bytes, start + 2);
  const month = readPair(bytes, start + 5);
  const day = readPair(bytes, start + 8);
  return year >= 1000 && isValidDate(year, month, day) ? daysOf(year, month, day) : undefined;
}

/** In microseconds, or negative. */
function readFraction(bytes: Buffer, start: number, end: number): number {
  if (start === end) return 0;
  const digits = end - start - 1;
  if (bytes[start] !== POINT || digits < 1 || digits > FRACTION_DIGITS) return -1;
  return readDigits(bytes, start + 1, end) * US_PER_LAST_DIGIT[digits];
}

export function readPlainTimestamp(bytes: Buffer, start: number, end: number): Timestamp | undefined {
  const at = start + DATE_BYTES;
  if (end < at + CLOCK_BYTES || (bytes[at] !== SPACE && bytes[at] !== LETTER_T)) return undefined;
  if (bytes[at + 3] !== COLON || bytes[at + 6] !== COLON) return undefined;
  const days = readPlainDate(bytes, start, at);
  const hour = readPair(bytes, at + 1);
  const minute = readPair(bytes, at + 4);
  const second = readPair(bytes, at + 7);
  const fractionUs = readFraction(bytes, at + CLOCK_BYTES, end);
  if (days === undefined || (hour | minute | second | fractionUs) < 0) return undefined;
  if (hour > 23 || minute > 59 || second > 59) return undefined;
  return timestampOf(days, (hour * 3600 + minute * 60 + second) * US_PER_SECOND + fractionUs);
}

/** False, with nothing written, for a date in another year. */
export function writePlainDate(days: number, out: ByteWriter): boolean {
  if (days < FIRST_DAY || days > LAST_DAY) return false;
  const { year, month, day } = civilOf(days);
  const century = (year / 100) | 0;
  out.ensure(DATE_BYTES);
  const { bytes, end } = out;
  writePair(century, bytes, end);
  writePair(year - century * 100, bytes, end + 2);
  bytes[end + 4] = bytes[end + 7] = DASH;
  writePair(month, bytes, end + 5);
  writePair(day, bytes, end + 8);
  out.end += DATE_BYTES;
  return true;
}

/** For a timestamp that is held as a number, whose year always has four digits. */
export function writePlainTimestamp(value: number, out: ByteWriter): void {
  const days = Math.floor(value / US_PER_DAY);
  const timeUs = value - days * US_PER_DAY;
  const seconds = (timeUs / US_PER_SECOND) | 0;
  const minutes = (seconds / 60) | 0;
  const hour = (minutes / 60) | 0;
  writePlainDate(days | 0, out);
  out.ensure(CLOCK_BYTES);
  const { bytes, end } = out;
  bytes[end] = SPACE;
  bytes[end + 3] = bytes[end + 6] = COLON;
  writePair(hour, bytes, end + 1);
  writePair(minutes - hour * 60, bytes, end + 4);
  writePair(seconds - minutes * 60, bytes, end + 7);
  out.end += CLOCK_BYTES;
  const fractionUs = timeUs - seconds * US_PER_SECOND;
  if (fractionUs === 0) return;
  out.uint8(POINT);
  writeDigits(fractionUs, FRACTION_DIGITS, out);
  while (out.bytes[out.end - 1] === ZERO) out.end--;
}
