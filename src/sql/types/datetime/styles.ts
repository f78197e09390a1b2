// Dates, timestamps and intervals as text, in the styles other than the default.

import type { Styles } from '../type.ts';
import { civilOf, MONTH_NAMES, WEEKDAY_NAMES, weekdayOf } from './calendar.ts';
import { type Interval, intervalClock, intervalInfinity } from './interval.ts';
import { formatDate, formatFraction, formatInterval, formatTime, formatTimestamp, two } from './output.ts';
import { dateInfinity, dayOf, type Timestamp, timeOf, timestampInfinity } from './timestamp.ts';

const SEPARATORS = { ISO: '-', SQL: '/', Postgres: '-', German: '.' };

function yearDigits(year: number): string {
  return String(year > 0 ? year : 1 - year).padStart(4, '0');
}

function numericDay(days: number, { date, dateOrder }: Styles): string {
  const { year, month, day } = civilOf(days);
  const [first, second] = date === 'German' || dateOrder === 'DMY' ? [day, month] : [month, day];
  return [two(first), two(second), yearDigits(year)].join(SEPARATORS[date]);
}

function eraOf(days: number): string {
  return civilOf(days).year > 0 ? '' : ' BC';
}

export function styledDate(days: number, styles: Styles): string {
  return styles.date === 'ISO' || dateInfinity(days) !== 0 ? formatDate(days) : numericDay(days, styles) + eraOf(days);
}

/** `zone` is an abbreviation, which the ISO style never has. */
export function styledTimestamp(local: Timestamp, styles: Styles, zone?: string): string {
  if (styles.date === 'ISO' || timestampInfinity(local) !== 0) return formatTimestamp(local);
  const days = dayOf(local);
  const time = formatTime(timeOf(local));
  const end = (zone === undefined ? '' : ` ${zone}`) + eraOf(days);
  if (styles.date !== 'Postgres') return `${numericDay(days, styles)} ${time}${end}`;
  const { year, month, day } = civilOf(days);
  const name = MONTH_NAMES[month - 1].slice(0, 3);
  const monthAndDay = styles.dateOrder === 'DMY' ? `${two(day)} ${name}` : `${name} ${two(day)}`;
  return `${WEEKDAY_NAMES[weekdayOf(days)].slice(0, 3)} ${monthAndDay} ${time} ${yearDigits(year)}${end}`;
}

/** Years, months, days, hours, minutes, and microseconds within the minute, each with its own sign. */
type IntervalFields = readonly [number, number, number, number, number, number];

function fieldsOf(value: Interval): IntervalFields {
  const { hour, minute, second, microsecond } = intervalClock(value);
  return [Math.trunc(value.months / 12), value.months % 12, value.days, hour, minute, second * 1e6 + microsecond];
}

function seconds(us: number, digits = 1): string {
  const magnitude = Math.abs(us);
  return String(Math.floor(magnitude / 1e6)).padStart(digits, '0') + formatFraction(magnitude % 1e6);
}

function iso8601([years, months, days, hours, minutes, us]: IntervalFields): string {
  const part = (count: number, letter: string): string => (count === 0 ? '' : `${count}${letter}`);
  const date = part(years, 'Y') + part(months, 'M') + part(days, 'D');
  const time = part(hours, 'H') + part(minutes, 'M') + (us === 0 ? '' : `${us < 0 ? '-' : ''}${seconds(us)}S`);
  return date === '' && time === '' ? 'PT0S' : `P${date}${time && `T${time}`}`;
}

/** The first part is written as positive, with "ago" to reverse them all. */
function verbose(fields: IntervalFields): string {
  const sign = Math.sign(fields.find((count) => count !== 0) ?? 0);
  if (sign === 0) return '@ 0';
  const parts = ['year', 'mon', 'day', 'hour', 'min'].flatMap((unit, at) => {
    const count = fields[at] * sign;
    return count === 0 ? [] : `${count} ${unit}${count === 1 ? '' : 's'}`;
  });
  const us = fields[5] * sign;
  if (us !== 0) parts.push(`${us < 0 ? '-' : ''}${seconds(us)} sec${Math.abs(us) === 1e6 ? '' : 's'}`);
  return `@ ${parts.join(' ')}${sign < 0 ? ' ago' : ''}`;
}

/** The standard has one sign, and either months or days. Any other interval shows all its parts, each with a sign. */
function sqlStandard(fields: IntervalFields): string {
  const [years, months, days, hours, minutes, us] = fields.map(Math.abs);
  const isNegative = (from: number, to: number): boolean => fields.slice(from, to).some((count) => count < 0);
  const hasMonths = years + months > 0;
  const hasDays = days + hours + minutes + us > 0;
  const clock = `${hours}:${two(minutes)}:${seconds(us, 2)}`;
  if ((hasMonths && hasDays) || (isNegative(0, 6) && fields.some((count) => count > 0))) {
    const sign = (from: number, to: number): string => (isNegative(from, to) ? '-' : '+');
    return `${sign(0, 2)}${years}-${months} ${sign(2, 3)}${days} ${sign(3, 6)}${clock}`;
  }
  if (!hasMonths && !hasDays) return '0';
  const sign = isNegative(0, 6) ? '-' : '';
  if (hasMonths) return `${sign}${years}-${months}`;
  return days === 0 ? sign + clock : `${sign}${days} ${clock}`;
}

const INTERVAL_WRITERS = { iso_8601: iso8601, postgres_verbose: verbose, sql_standard: sqlStandard };

export function styledInterval(value: Interval, { interval }: Styles): string {
  if (interval === 'postgres' || intervalInfinity(value) !== 0) return formatInterval(value);
  return INTERVAL_WRITERS[interval](fieldsOf(value));
}
