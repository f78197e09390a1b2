// `to_char` of timestamps and intervals.

import { SqlError, SqlState } from '../../../base/errors.ts';
import {
  type CivilDate,
  type ClockTime,
  civilOf,
  clockOf,
  dayOfYear,
  isoWeekOf,
  isoYearStart,
  JULIAN_EPOCH_DAY,
  MONTH_NAMES,
  modulo,
  WEEKDAY_NAMES,
  weekdayOf,
} from '../../types/datetime/calendar.ts';
import { DAYS_PER_MONTH, type Interval, intervalClock, intervalInfinity } from '../../types/datetime/interval.ts';
import { formatOffset } from '../../types/datetime/output.ts';
import { dayOf, type Timestamp, timeOf, timestampInfinity } from '../../types/datetime/timestamp.ts';
import { intervalType, timestampType, timestamptzType } from '../../types/datetime/types.ts';
import { fixedZone, secondsOf, sessionZone, toLocal, type Zone } from '../../types/datetime/zones.ts';
import { text } from '../../types/text.ts';
import { type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';
import { periodOf } from './extract.ts';
import { type Keyword, type PatternField, parsePattern, ROMAN_MONTHS } from './pattern.ts';

/** What is being printed. An interval has no place on the calendar. */
interface Subject {
  readonly date: CivilDate;
  readonly clock: ClockTime;
  readonly place?: { readonly days: number; readonly instant: number; readonly zone: Zone };
}

/** A number is padded with zeros to the width, and a name with spaces. */
type Printer = readonly [width: number, print: (subject: Subject) => number | string];

const NO_ZONE = fixedZone(0, '');

function placeOf({ place }: Subject): NonNullable<Subject['place']> {
  if (place) return place;
  throw new SqlError(SqlState.invalidDatetimeFormat, 'invalid format specification for an interval value', {
    hint: 'Intervals are not tied to specific calendar dates.',
  });
}

function onCalendar(width: number, print: (days: number) => number | string): Printer {
  return [width, (subject) => print(placeOf(subject).days)];
}

function ofOffset(print: (offset: number) => string): Printer {
  return [0, (subject) => print(placeOf(subject).zone.offsetAt(placeOf(subject).instant))];
}

function yearInEra(year: number): number {
  return year > 0 ? year : 1 - year;
}

function yearOf({ date, place }: Subject): number {
  return place ? yearInEra(date.year) : date.year;
}

function ordinalDay({ date, place }: Subject): number {
  return place ? dayOfYear(place.days) : (date.year * 12 + date.month) * DAYS_PER_MONTH + date.day;
}

/** An interval's months count back from December when they are negative. */
function romanMonth({ date: { year, month } }: Subject): string {
  if (month !== 0) return ROMAN_MONTHS[modulo(month > 0 ? month - 1 : month, 12)];
  return year === 0 ? '' : ROMAN_MONTHS[year > 0 ? 11 : 0];
}

const year = (digits: number): Printer => [digits, (subject) => yearOf(subject) % 10 ** digits];
const isoYear = (digits: number): Printer =>
  onCalendar(digits, (days) => yearInEra(isoWeekOf(days).year) % 10 ** digits);
const era = (bc: string, ad: string): Printer => onCalendar(0, (days) => (civilOf(days).year > 0 ? ad : bc));
const meridiem = (am: string, pm: string): Printer => [0, ({ clock }) => (clock.hour % 24 >= 12 ? pm : am)];
const fraction = (digits: number): Printer => [
  0,
  ({ clock }) => String(Math.trunc(clock.microsecond / 10 ** (6 - digits))).padStart(digits, '0'),
];
const hour12: Printer = [2, ({ clock }) => clock.hour % 12 || 12];
const secondOfDay: Printer = [0, ({ clock }) => clock.hour * 3600 + clock.minute * 60 + clock.second];

const PRINTERS: Readonly<Record<Keyword, Printer>> = {
  AD: era('BC', 'AD'),
  BC: era('BC', 'AD'),
  'A.D.': era('B.C.', 'A.D.'),
  'B.C.': era('B.C.', 'A.D.'),
  CC: [2, ({ date, place }) => (place ? periodOf(date.year, 100) : Math.trunc(date.year / 100))],
  'Y,YYY': [0, (subject) => `${Math.trunc(yearOf(subject) / 1000)},${String(yearOf(subject) % 1000).padStart(3, '0')}`],
  YYYY: [4, yearOf],
  YYY: year(3),
  YY: year(2),
  Y: year(1),
  IYYY: onCalendar(4, (days) => yearInEra(isoWeekOf(days).year)),
  IYY: isoYear(3),
  IY: isoYear(2),
  I: isoYear(1),
  Q: [0, ({ date }) => (date.month === 0 ? '' : Math.trunc((date.month - 1) / 3) + 1)],
  MONTH: onCalendar(9, (days) => MONTH_NAMES[civilOf(days).month - 1]),
  MON: onCalendar(0, (days) => MONTH_NAMES[civilOf(days).month - 1].slice(0, 3)),
  MM: [2, ({ date }) => date.month],
  RM: [4, romanMonth],
  WW: [2, (subject) => Math.trunc((ordinalDay(subject) - 1) / 7) + 1],
  W: [0, ({ date }) => Math.trunc((date.day - 1) / 7) + 1],
  IW: onCalendar(2, (days) => isoWeekOf(days).week),
  DAY: onCalendar(9, (days) => WEEKDAY_NAMES[weekdayOf(days)]),
  DY: onCalendar(0, (days) => WEEKDAY_NAMES[weekdayOf(days)].slice(0, 3)),
  DDD: [3, ordinalDay],
  IDDD: onCalendar(3, (days) => days - isoYearStart(isoWeekOf(days).year) + 1),
  DD: [2, ({ date }) => date.day],
  D: onCalendar(0, (days) => weekdayOf(days) + 1),
  ID: onCalendar(0, (days) => weekdayOf(days) || 7),
  J: onCalendar(0, (days) => days - JULIAN_EPOCH_DAY),
  AM: meridiem('AM', 'PM'),
  PM: meridiem('AM', 'PM'),
  'A.M.': meridiem('A.M.', 'P.M.'),
  'P.M.': meridiem('A.M.', 'P.M.'),
  HH: hour12,
  HH12: hour12,
  HH24: [2, ({ clock }) => clock.hour],
  MI: [2, ({ clock }) => clock.minute],
  SS: [2, ({ clock }) => clock.second],
  SSSS: secondOfDay,
  SSSSS: secondOfDay,
  MS: fraction(3),
  US: fraction(6),
  FF1: fraction(1),
  FF2: fraction(2),
  FF3: fraction(3),
  FF4: fraction(4),
  FF5: fraction(5),
  FF6: fraction(6),
  TZ: [0, (subject) => placeOf(subject).zone.abbreviationAt(placeOf(subject).instant)],
  TZH: ofOffset((offset) => formatOffset(offset).slice(0, 3)),
  TZM: ofOffset((offset) => formatOffset(offset, true).slice(4, 6)),
  OF: ofOffset((offset) => formatOffset(offset).slice(0, 6)),
  FX: [0, () => ''],
};

function ordinalSuffix(value: number): string {
  const lastTwo = Math.abs(value) % 100;
  return (lastTwo >= 11 && lastTwo <= 13 ? undefined : ['th', 'st', 'nd', 'rd'][lastTwo % 10]) ?? 'th';
}

function printField({ keyword, spelling, bare, ordinal }: PatternField, subject: Subject): string {
  const [width, print] = PRINTERS[keyword];
  const value = print(subject);
  if (typeof value === 'string') {
    const name = bare || value === '' ? value : value.padEnd(width);
    if (spelling === keyword) return keyword === 'TZ' ? name : name.toUpperCase();
    return spelling[0] === keyword[0] ? name : name.toLowerCase();
  }
  const digits = (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(bare ? 0 : width, '0');
  if (ordinal === undefined) return digits;
  return digits + (ordinal === 'TH' ? ordinalSuffix(value).toUpperCase() : ordinalSuffix(value));
}

function render(pattern: string, subject: Subject): string | null {
  if (pattern === '') return null;
  return parsePattern(pattern)
    .map((item) => (typeof item === 'string' ? item : printField(item, subject)))
    .join('');
}

function timestampToChar(value: Timestamp, pattern: string, zone: Zone): string | null {
  if (timestampInfinity(value) !== 0) return null;
  const local = toLocal(value, zone);
  const days = dayOf(local);
  const place = { days, instant: secondsOf(value), zone };
  return render(pattern, { date: civilOf(days), clock: clockOf(timeOf(local)), place });
}

function intervalToChar(_: CallFrame, value: Interval, pattern: string): string | null {
  if (intervalInfinity(value) !== 0) return null;
  const date = { year: Math.trunc(value.months / 12), month: value.months % 12, day: value.days };
  return render(pattern, { date, clock: intervalClock(value) });
}

export const toCharFunctions: readonly Routine[] = [
  scalar(
    'to_char',
    [timestampType, text],
    text,
    (_, value: Timestamp, pattern: string) => timestampToChar(value, pattern, NO_ZONE),
    STABLE,
  ),
  scalar(
    'to_char',
    [timestamptzType, text],
    text,
    (context, value: Timestamp, pattern: string) => timestampToChar(value, pattern, sessionZone(context)),
    STABLE,
  ),
  scalar('to_char', [intervalType, text], text, intervalToChar, STABLE),
];
