// Dates and times as text, in the ISO DateStyle and the postgres IntervalStyle.

import { civilOf, clockOf } from './calendar.ts';
import { type Interval, intervalClock, intervalInfinity } from './interval.ts';
import { dateInfinity, dayOf, type Timestamp, timeOf, timestampInfinity } from './timestamp.ts';

const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, '0'));

export function two(value: number): string {
  return value < 100 ? TWO_DIGITS[value] : String(value);
}

function formatInfinity(sign: number): string {
  return sign > 0 ? 'infinity' : '-infinity';
}

export function formatFraction(microsecond: number): string {
  if (microsecond === 0) return '';
  let length = 6;
  for (let rest = microsecond; rest % 10 === 0; rest /= 10) length--;
  return `.${String(1_000_000 + microsecond).slice(1, 1 + length)}`;
}

/** `suffix` goes between the day and the era. */
function formatDay(days: number, suffix: string): string {
  const { year, month, day } = civilOf(days);
  const digits = year >= 1000 ? year : String(year > 0 ? year : 1 - year).padStart(4, '0');
  return `${digits}-${two(month)}-${two(day)}${suffix}${year > 0 ? '' : ' BC'}`;
}

export function formatDate(days: number): string {
  const sign = dateInfinity(days);
  return sign === 0 ? formatDay(days, '') : formatInfinity(sign);
}

export function formatTime(timeUs: number): string {
  const { hour, minute, second, microsecond } = clockOf(timeUs);
  return `${two(hour)}:${two(minute)}:${two(second)}${formatFraction(microsecond)}`;
}

export function formatOffset(offset: number, alwaysMinutes = false): string {
  const seconds = Math.abs(offset);
  let text = (offset < 0 ? '-' : '+') + two(Math.floor(seconds / 3600));
  if (alwaysMinutes || seconds % 3600 !== 0) text += `:${two(Math.floor(seconds / 60) % 60)}`;
  return seconds % 60 === 0 ? text : `${text}:${two(seconds % 60)}`;
}

export function formatTimestamp(local: Timestamp, offset = '', separator = ' '): string {
  const sign = timestampInfinity(local);
  return sign === 0 ? formatDay(dayOf(local), separator + formatTime(timeOf(local)) + offset) : formatInfinity(sign);
}

export function formatInterval(value: Interval): string {
  const sign = intervalInfinity(value);
  if (sign !== 0) return formatInfinity(sign);
  const parts: string[] = [];
  // A positive part shows its sign only after a negative one.
  let plus = '';
  const addPart = (count: number, unit: string): void => {
    if (count === 0) return;
    parts.push(`${count > 0 ? plus : ''}${count} ${unit}${count === 1 ? '' : 's'}`);
    plus = count < 0 ? '+' : '';
  };
  addPart(Math.trunc(value.months / 12), 'year');
  addPart(value.months % 12, 'mon');
  addPart(value.days, 'day');
  if (value.us !== 0 || parts.length === 0) {
    const [hour, minute, second, microsecond] = Object.values(intervalClock(value)).map(Math.abs);
    parts.push(`${value.us < 0 ? '-' : plus}${two(hour)}:${two(minute)}:${two(second)}${formatFraction(microsecond)}`);
  }
  return parts.join(' ');
}
