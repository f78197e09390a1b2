// `to_date` and `to_timestamp`: reading text by a pattern.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import {
  daysOf,
  isoYearStart,
  isValidDate,
  JULIAN_EPOCH_DAY,
  MONTH_NAMES,
  timeOfClock,
  US_PER_DAY,
  US_PER_SECOND,
  WEEKDAY_NAMES,
  yearNear2020,
} from '../../types/datetime/calendar.ts';
import { fieldOverflow, type Moment, parseOffset } from '../../types/datetime/input.ts';
import {
  checkDate,
  datetimeOverflow,
  roundMicroseconds,
  type Timestamp,
  timestampOf,
} from '../../types/datetime/timestamp.ts';
import { dateType, timestamptzType } from '../../types/datetime/types.ts';
import { findAbbreviation, fixedZone, sessionZone, toUtc, type Zone } from '../../types/datetime/zones.ts';
import { text } from '../../types/text.ts';
import { quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Routine, scalar } from '../routine.ts';
import { STABLE } from './arithmetic.ts';
import { type Keyword, type PatternField, type PatternItem, parsePattern, ROMAN_MONTHS } from './pattern.ts';

// biome-ignore format: a table
type Slot =
  | 'century' | 'year' | 'isoYear' | 'era' | 'quarter' | 'month' | 'isoWeek' | 'weekOfYear' | 'weekOfMonth'
  | 'julian' | 'dayOfYear' | 'isoDayOfYear' | 'day' | 'weekday' | 'isoWeekday'
  | 'meridiem' | 'hour' | 'hour12' | 'minute' | 'second' | 'secondOfDay' | 'fraction' | 'offset';

/** The slot that a keyword fills, and its usual number of digits or else its words, which count from 1. */
// biome-ignore format: a table
const READERS: Readonly<Partial<Record<Keyword, readonly [Slot, number | readonly string[]]>>> = {
  CC: ['century', 2], 'Y,YYY': ['year', 5], YYYY: ['year', 4], YYY: ['year', 3], YY: ['year', 2], Y: ['year', 1],
  IYYY: ['isoYear', 4], IYY: ['isoYear', 3], IY: ['isoYear', 2], I: ['isoYear', 1],
  AD: ['era', ['AD', 'BC']], BC: ['era', ['AD', 'BC']],
  'A.D.': ['era', ['A.D.', 'B.C.']], 'B.C.': ['era', ['A.D.', 'B.C.']],
  Q: ['quarter', 1], MM: ['month', 2], RM: ['month', ROMAN_MONTHS],
  MONTH: ['month', MONTH_NAMES], MON: ['month', MONTH_NAMES.map((name) => name.slice(0, 3))],
  IW: ['isoWeek', 2], WW: ['weekOfYear', 2], W: ['weekOfMonth', 1],
  J: ['julian', 1], DDD: ['dayOfYear', 3], IDDD: ['isoDayOfYear', 3], DD: ['day', 2],
  D: ['weekday', 1], ID: ['isoWeekday', 1],
  DAY: ['weekday', WEEKDAY_NAMES], DY: ['weekday', WEEKDAY_NAMES.map((name) => name.slice(0, 3))],
  AM: ['meridiem', ['AM', 'PM']], PM: ['meridiem', ['AM', 'PM']],
  'A.M.': ['meridiem', ['A.M.', 'P.M.']], 'P.M.': ['meridiem', ['A.M.', 'P.M.']],
  HH24: ['hour', 2], HH12: ['hour12', 2], HH: ['hour12', 2], MI: ['minute', 2], SS: ['second', 2],
  SSSS: ['secondOfDay', 4], SSSSS: ['secondOfDay', 5], MS: ['fraction', 3], US: ['fraction', 6],
  FF1: ['fraction', 1], FF2: ['fraction', 2], FF3: ['fraction', 3],
  FF4: ['fraction', 4], FF5: ['fraction', 5], FF6: ['fraction', 6],
};

const ZONE_KEYWORDS: readonly Keyword[] = ['TZ', 'TZH', 'OF'];
const SECOND_WORD = 2;
const SEPARATOR = /^[ -/:-@[-`{-~]/;

function badFormat(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.invalidDatetimeFormat, message, { detail });
}

function startsWithDigit(item: PatternItem | undefined): boolean {
  if (item === undefined) return false;
  return typeof item === 'string' ? /^\d/.test(item) : typeof READERS[item.keyword]?.[1] === 'number';
}

/** Three digits or fewer stand for the year nearest to 2020 that ends in them. */
function completeYear(value: number): number {
  if (value < 100) return yearNear2020(value);
  if (value < 520) return value + 2000;
  return value < 1000 ? value + 1000 : value;
}

class PatternReader {
  private readonly slots: Partial<Record<Slot, number>> = {};
  private rest: string;
  private precision = 6;
  private offsetSign = 1;
  private zone: Zone | undefined;
  private hasShortYear = false;
  /** How many more characters have been passed over since the last field than the pattern has had since then. */
  private surplus = 0;
  /** After FX, each character of the pattern stands for exactly one of the input. */
  private isExact = false;

  constructor(
    private readonly input: string,
    private readonly context: CallFrame,
  ) {
    if (input.length > LIMITS.datetimePatternCharacters) {
      throw overLimit('the length of a date', input.length, LIMITS.datetimePatternCharacters);
    }
    this.rest = input;
  }

  read(items: readonly PatternItem[]): Moment {
    this.isExact = typeof items[0] === 'object' && items[0].keyword === 'FX';
    this.skipSpaces();
    for (const [i, item] of items.entries()) {
      if (this.rest === '') break;
      if (typeof item === 'string') this.skipLiteral(item);
      else this.readField(item, items[i + 1]);
    }
    return this.moment();
  }

  /** As the SQL standard reads: the input has all that the pattern has, and no more. */
  readExactly(items: readonly PatternItem[]): Moment {
    this.isExact = true;
    for (const [i, item] of items.entries()) {
      if (this.rest === '') throw badFormat('input string is too short for datetime format');
      if (typeof item !== 'string') {
        if (ZONE_KEYWORDS.includes(item.keyword)) this.take(/^ /);
        this.readField(item, items[i + 1]);
      } else if (this.rest.startsWith(item)) this.rest = this.rest.slice(item.length);
      else throw badFormat(`unmatched format ${SEPARATOR.test(item) ? 'separator' : 'character'} ${quoted(item)}`);
    }
    if (this.rest.trim() !== '') throw badFormat('trailing characters remain in input string after datetime format');
    return this.moment();
  }

  private moment(): Moment {
    const { offset } = this.slots;
    return { days: this.days(), timeUs: this.timeUs(), zone: offset === undefined ? this.zone : fixedZone(offset) };
  }

  /** A separator matches any one separator, or none. Other text stands for as many characters of any kind. */
  private skipLiteral(literal: string): void {
    if (!this.isExact && literal.length === 1 && SEPARATOR.test(literal)) {
      if (SEPARATOR.test(this.rest)) this.rest = this.rest.slice(1);
      else this.surplus--;
      return;
    }
    const passed = Math.min(Math.max(this.surplus, 0), literal.length);
    this.surplus -= passed;
    this.rest = this.rest.slice(literal.length - passed);
  }

  private skipSpaces(): void {
    if (!this.isExact) this.surplus += this.take(/^\s+/).length;
  }

  /** A minus that was passed as a separator is an offset's sign, if the pattern had no place for it. */
  private get isAfterSign(): boolean {
    return this.surplus > 0 && this.input.at(-this.rest.length - 1) === '-';
  }

  private take(pattern: RegExp): string {
    const taken = pattern.exec(this.rest)?.[0] ?? '';
    this.rest = this.rest.slice(taken.length);
    return taken;
  }

  private readField(field: PatternField, next: PatternItem | undefined): void {
    const { keyword } = field;
    this.skipSpaces();
    const reader = READERS[keyword];
    if (keyword === 'FX') this.isExact = true;
    else if (keyword === 'Y,YYY') this.readThousands(field);
    else if (keyword === 'TZM') this.readOffsetMinutes(field);
    else if (keyword === 'TZ' || keyword === 'TZH' || keyword === 'OF') this.readOffset(field);
    else if (!reader) throw unsupported(`${keyword} in the pattern of to_date or to_timestamp`);
    else if (typeof reader[1] === 'number') {
      this.readNumber(field, reader[0], reader[1], !field.bare && !field.ordinal && startsWithDigit(next));
    } else this.readWord(field, reader[0], reader[1]);
    if (field.ordinal) this.rest = this.rest.slice(2);
    this.surplus = 0;
    this.skipSpaces();
  }

  private readNumber(field: PatternField, slot: Slot, width: number, isFixedWidth: boolean): void {
    this.take(/^\s+/);
    const seen = this.rest.slice(0, width);
    const digits = this.take(isFixedWidth ? new RegExp(`^\\d{${width}}`) : /^[+-]?\d+/);
    if (digits === '')
      throw this.invalid(field, seen, isFixedWidth ? `Field requires ${width} digits.` : 'Value must be an integer.');
    if (Math.abs(Number(digits)) > 0x7fffffff) throw fieldOverflow(this.input);
    if (slot === 'year' || slot === 'isoYear') this.hasShortYear = width < 4;
    if (slot !== 'fraction') {
      this.set(field, slot, Number(digits));
      return;
    }
    if (field.keyword.startsWith('FF')) this.precision = width;
    this.set(field, slot, Number(digits) * 10 ** (6 - Math.min(digits.length, field.keyword === 'MS' ? 3 : 6)));
  }

  private readThousands(field: PatternField): void {
    const [thousands, units] = this.take(/^[+-]?\d+,\d{1,3}/)
      .split(',')
      .map(Number);
    if (units === undefined) throw badFormat(`invalid value ${quoted(this.rest)} for "Y,YYY"`);
    if (Math.abs(thousands * 1000 + units) > 0x7fffffff)
      throw datetimeOverflow('value for "Y,YYY" in source string is out of range');
    this.hasShortYear = false;
    this.set(field, 'year', thousands * 1000 + units);
  }

  /** Letters may follow an abbreviation, so it is the longest that the input starts with. */
  private takeAbbreviation(): string {
    const letters = /^[a-z]{0,10}/i.exec(this.rest)?.[0] ?? '';
    let name = letters;
    while (name !== '' && !findAbbreviation(name, this.context)) name = name.slice(0, -1);
    this.rest = this.rest.slice(name.length);
    return name || letters;
  }

  private readWord(field: PatternField, slot: Slot, words: readonly string[]): void {
    const upper = this.rest.slice(0, 16).toUpperCase();
    // The last match is the longest, as VIII is beside V.
    const index = words.findLastIndex((word) => upper.startsWith(word.toUpperCase()));
    if (index < 0) {
      throw this.invalid(
        field,
        this.take(/^\S*/),
        'The given value did not match any of the allowed values for this field.',
      );
    }
    this.rest = this.rest.slice(words[index].length);
    this.set(field, slot, index + 1);
  }

  private readOffset(field: PatternField): void {
    const sign = this.isAfterSign ? '-' : '+';
    const name = field.keyword === 'TZ' ? this.takeAbbreviation() : '';
    const digits = name ? '' : this.take(field.keyword === 'TZH' ? /^[+-]?\d\d?/ : /^[+-]?\d\d?(?::\d\d)?/);
    if (field.keyword !== 'TZH' && /^[^:]+$/.test(digits) && this.take(/^:/))
      throw this.invalid(field, this.rest.slice(0, 2), 'Value must be an integer.');
    const signed = /^\d/.test(digits) ? sign + digits : digits;
    const zone = name ? findAbbreviation(name, this.context) : parseOffset(signed, this.input);
    if (!zone) throw this.invalid(field, name || this.rest.slice(0, 2), 'Value must be a time zone.');
    this.offsetSign = signed[0] === '-' ? -1 : 1;
    if (name) this.zone = zone;
    else this.set(field, 'offset', zone.offsetAt(0));
  }

  private readOffsetMinutes(field: PatternField): void {
    const digits = this.take(/^[0-5]?\d/);
    if (digits === '') throw this.invalid(field, this.rest.slice(0, 2), 'Value must be an integer.');
    this.slots.offset = (this.slots.offset ?? 0) + this.offsetSign * Number(digits) * 60;
  }

  private set({ spelling }: PatternField, slot: Slot, value: number): void {
    if ((this.slots[slot] ?? value) !== value) {
      throw badFormat(`conflicting values for "${spelling}" field in formatting string`);
    }
    this.slots[slot] = value;
  }

  /** Counted with a year 0, which is also what a pattern without a year gives. */
  private year(): number {
    const { century, era, isoYear, year = isoYear } = this.slots;
    let written = year ?? 0;
    if (century && (year === undefined || this.hasShortYear))
      written = (century - 1) * 100 + ((year ?? 1) % 100 || 100);
    else if (this.hasShortYear) written = completeYear(written);
    if (era === SECOND_WORD) written = -written;
    return written < 0 ? written + 1 : written;
  }

  private days(): number {
    const { slots } = this;
    const year = this.year();
    if (slots.julian) return slots.julian + JULIAN_EPOCH_DAY;
    if ((slots.isoYear ?? slots.isoWeek ?? slots.isoDayOfYear ?? slots.isoWeekday) !== undefined)
      return this.isoDays(year);
    const dayOfYear = slots.weekOfYear ? slots.weekOfYear * 7 - 6 : slots.dayOfYear;
    if (dayOfYear && !(slots.month && slots.day)) {
      if (dayOfYear < 1 || daysOf(year, 1, dayOfYear) >= daysOf(year + 1, 1, 1)) throw fieldOverflow(this.input);
      return daysOf(year, 1, dayOfYear);
    }
    const month = slots.month || 1;
    const day = slots.weekOfMonth ? slots.weekOfMonth * 7 - 6 : slots.day || 1;
    if (!isValidDate(year, month, day)) throw fieldOverflow(this.input);
    return daysOf(year, month, day);
  }

  private isoDays(year: number): number {
    const { slots } = this;
    if ((slots.year ?? slots.month ?? slots.day ?? slots.dayOfYear ?? slots.weekOfYear) !== undefined) {
      throw badFormat('invalid combination of date conventions');
    }
    if (slots.isoDayOfYear) return isoYearStart(year) + slots.isoDayOfYear - 1;
    if (!slots.isoWeek) return daysOf(year, 1, 1);
    const weekday = slots.isoWeekday ?? (slots.weekday === undefined ? 1 : slots.weekday - 1 || 7);
    return isoYearStart(year) + (slots.isoWeek - 1) * 7 + weekday - 1;
  }

  private timeUs(): number {
    const { meridiem, hour12, minute = 0, second = 0, fraction = 0, secondOfDay = 0 } = this.slots;
    let hour = hour12 ?? this.slots.hour ?? 0;
    if (hour12 !== undefined || meridiem !== undefined) {
      if (hour < 1 || hour > 12) throw badFormat(`hour "${hour}" is invalid for the 12-hour clock`);
      hour = (hour % 12) + (meridiem === SECOND_WORD ? 12 : 0);
    }
    const clockUs = timeOfClock(hour, minute, second * US_PER_SECOND + fraction);
    const timeUs = clockUs === undefined ? -1 : clockUs + secondOfDay * US_PER_SECOND;
    if (timeUs < 0 || timeUs >= US_PER_DAY || second > 59 || fraction >= US_PER_SECOND) throw fieldOverflow(this.input);
    return Number(roundMicroseconds(timeUs, this.precision));
  }

  private invalid({ spelling }: PatternField, seen: string, detail: string): SqlError {
    return badFormat(`invalid value ${quoted(seen)} for "${spelling}"`, detail);
  }
}

export function readExactly(input: string, items: readonly PatternItem[], context: CallFrame): Moment {
  return new PatternReader(input, context).readExactly(items);
}

function toDate(context: CallFrame, input: string, pattern: string): number {
  return checkDate(new PatternReader(input, context).read(parsePattern(pattern)).days);
}

function toTimestamp(context: CallFrame, input: string, pattern: string): Timestamp {
  const { days, timeUs, zone } = new PatternReader(input, context).read(parsePattern(pattern));
  return toUtc(timestampOf(days, timeUs), zone ?? sessionZone(context));
}

export const fromCharFunctions: readonly Routine[] = [
  scalar('to_date', [text, text], dateType, toDate, STABLE),
  scalar('to_timestamp', [text, text], timestamptzType, toTimestamp, STABLE),
];
