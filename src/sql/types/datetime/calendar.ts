// The Gregorian calendar, extended backwards. Days count from 2000-01-01, and year 0 is 1 BC.

export const US_PER_SECOND = 1_000_000;
export const US_PER_MINUTE = 60 * US_PER_SECOND;
export const US_PER_HOUR = 60 * US_PER_MINUTE;
export const US_PER_DAY = 24 * US_PER_HOUR;
export const SECONDS_PER_DAY = 86_400;
export const DAYS_PER_400_YEARS = 146_097;
export const UNIX_EPOCH_DAY = -10_957;
export const JULIAN_EPOCH_DAY = -2_451_545;

// biome-ignore format: a table
export const MONTH_NAMES = [
  'January', 'February', 'March', 'April', 'May', 'June',
  'July', 'August', 'September', 'October', 'November', 'December',
];
export const WEEKDAY_NAMES = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];

export interface CivilDate {
  readonly year: number;
  readonly month: number;
  readonly day: number;
}

export interface ClockTime {
  readonly hour: number;
  readonly minute: number;
  readonly second: number;
  readonly microsecond: number;
}

/** The remainder that is never negative. */
export function modulo(value: number, divisor: number): number {
  return value - Math.floor(value / divisor) * divisor;
}

// Both conversions count in years that start in March, which puts the leap day last.
const FIRST_OF_MARCH_2000 = 60;

function daysBeforeMarchYear(years: number): number {
  return years * 365 + Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
}

function daysBeforeMarchMonth(months: number): number {
  return Math.floor((153 * months + 2) / 5);
}

/** A month or day outside its range carries over. */
export function daysOf(year: number, month: number, day: number): number {
  const months = (year - 2000) * 12 + month - 3;
  const years = Math.floor(months / 12);
  return FIRST_OF_MARCH_2000 + daysBeforeMarchYear(years) + daysBeforeMarchMonth(months - years * 12) + day - 1;
}

export function civilOf(days: number): CivilDate {
  const sinceMarch = days - FIRST_OF_MARCH_2000;
  let years = Math.floor(((sinceMarch + 2) * 400) / DAYS_PER_400_YEARS);
  if (daysBeforeMarchYear(years) > sinceMarch) years--;
  const dayOfYear = sinceMarch - daysBeforeMarchYear(years);
  const months = Math.floor((5 * dayOfYear + 2) / 153);
  return {
    year: years + (months < 10 ? 2000 : 2001),
    month: months < 10 ? months + 3 : months - 9,
    day: dayOfYear - daysBeforeMarchMonth(months) + 1,
  };
}

export function daysInMonth(year: number, month: number): number {
  return daysOf(year, month + 1, 1) - daysOf(year, month, 1);
}

export function isValidDate(year: number, month: number, day: number): boolean {
  return month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= daysInMonth(year, month));
}

/** The year that one or two digits stand for. */
export function yearNear2020(digits: number): number {
  return digits + (digits < 70 ? 2000 : 1900);
}

export function dayOfYear(days: number): number {
  return days - daysOf(civilOf(days).year, 1, 0);
}

/** Sunday is 0. */
export function weekdayOf(days: number): number {
  return modulo(days + 6, 7);
}

export function mondayOf(days: number): number {
  return days - modulo(days + 5, 7);
}

/** An ISO week belongs to the year of its Thursday. */
export function isoWeekOf(days: number): { year: number; week: number } {
  const thursday = mondayOf(days) + 3;
  return { year: civilOf(thursday).year, week: Math.ceil(dayOfYear(thursday) / 7) };
}

export function isoYearStart(year: number): number {
  return mondayOf(daysOf(year, 1, 4));
}

export function clockOf(timeUs: number): ClockTime {
  const seconds = Math.floor(timeUs / US_PER_SECOND);
  return {
    hour: Math.floor(seconds / 3600),
    minute: Math.floor(seconds / 60) % 60,
    second: seconds % 60,
    microsecond: timeUs - seconds * US_PER_SECOND,
  };
}

/** Undefined if a field is out of range. A leap second and 24:00:00 are in range. */
export function timeOfClock(hour: number, minute: number, secondUs: number): number | undefined {
  const timeUs = hour * US_PER_HOUR + minute * US_PER_MINUTE + secondUs;
  const valid = Math.min(hour, minute, secondUs) >= 0 && minute < 60 && secondUs < 61 * US_PER_SECOND;
  return valid && timeUs <= US_PER_DAY ? timeUs : undefined;
}
