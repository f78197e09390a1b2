// Dates and times from text, in the many spellings that PostgreSQL takes.
// The context is read only for input that depends on it, so that a caller can tell which input does.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { roundHalfEven } from '../float.ts';
import type { FormatContext } from '../type.ts';
import { quoted } from '../value-errors.ts';
import {
  civilOf,
  daysOf,
  isValidDate,
  JULIAN_EPOCH_DAY,
  MONTH_NAMES,
  SECONDS_PER_DAY,
  timeOfClock,
  UNIX_EPOCH_DAY,
  US_PER_DAY,
  US_PER_MINUTE,
  US_PER_SECOND,
  WEEKDAY_NAMES,
  yearNear2020,
} from './calendar.ts';
import { datetimeOverflow, dayOf, timeOf } from './timestamp.ts';
import {
  findZoneOrAbbreviation,
  fixedZone,
  secondsOf,
  sessionZone,
  toLocal,
  UTC,
  unknownZone,
  type Zone,
} from './zones.ts';

/** What the text said. `days` is infinite for the infinities, and otherwise not yet checked against a range. */
export interface Moment {
  readonly days: number;
  readonly timeUs: number;
  readonly zone: Zone | undefined;
}

const PLAIN_ISO = /^(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d):(\d\d(?:\.\d{1,6})?)(Z|\+00|\+00:00)?)?$/;
const TOKEN = new RegExp(
  [
    /(?<clock>\d+:[\d:.]*)/,
    /(?<date>\d+(?<mark>[-/.])(?:\d+|[a-z]+)\k<mark>\d+|[a-z]{3,9}(?<again>[-/.])\d+\k<again>\d+)/,
    /(?<number>\d+(?:\.\d*)?)/,
    /(?<offset>[+-]\s*\d[\d:]*)/,
    /(?<zone>[a-z]+[/_-][a-z][\w/+-]*|[a-z]{3,}[+-]\d[\d:]*|[a-z]{3}\d[a-z]{3})/,
    /(?<word>[+-]?[a-z]+)/,
    /[^\s,()"'/.]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
const CLOCK = /^(\d+):(\d+)(?::(\d+))?(\.\d*)?$/;
const OFFSET = /^([+-])\s*(?:(\d+):(\d*)(?::(\d*))?|(\d{1,2})|(\d+)(\d\d))$/;
const ORDER_HINT = 'Perhaps you need a different "DateStyle" setting.';
const MAX_OFFSET_HOURS = 15;

function spellingsOf(names: readonly string[]): [string, number][] {
  return names.flatMap((name, i) =>
    [name, name.slice(0, 3)].map((word): [string, number] => [word.toLowerCase(), i + 1]),
  );
}

const MONTHS = new Map([...spellingsOf(MONTH_NAMES), ['sept', 9]]);
const IGNORED = new Set([
  ...spellingsOf(WEEKDAY_NAMES).map(([word]) => word),
  'tues',
  'weds',
  'thur',
  'thurs',
  'at',
  'on',
]);
const DAYS_FROM_TODAY = new Map(Object.entries({ yesterday: -1, today: 0, tomorrow: 1 }));
const SPECIAL_DAYS = new Map(
  Object.entries({ epoch: UNIX_EPOCH_DAY, infinity: Infinity, '+infinity': Infinity, '-infinity': -Infinity }),
);

export function badDatetime(typeName: string, text: string): SqlError {
  return new SqlError(SqlState.invalidDatetimeFormat, `invalid input syntax for type ${typeName}: ${quoted(text)}`);
}

export function fieldOverflow(text: string): SqlError {
  return datetimeOverflow(`date/time field value out of range: ${quoted(text)}`);
}

/** Undefined if the text is not an offset such as `+05:30`, `-0800` or `+1`. */
export function parseOffset(token: string, input: string): Zone | undefined {
  const match = OFFSET.exec(token);
  if (!match) return undefined;
  const hours = Number(match[2] ?? match[5] ?? match[6]);
  const minutes = Number(match[3] ?? match[7] ?? 0);
  const seconds = Number(match[4] ?? 0);
  if (hours > MAX_OFFSET_HOURS || minutes > 59 || seconds > 59) {
    const message = `time zone displacement out of range: ${quoted(input)}`;
    throw new SqlError(SqlState.invalidTimeZoneDisplacementValue, message);
  }
  return fixedZone((match[1] === '-' ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds));
}

interface Fields {
  year?: number;
  month?: number;
  day?: number;
  clock?: readonly [hour: number, minute: number, secondUs: number];
  zone?: Zone;
  era?: string;
  meridiem?: string;
}

class MomentReader {
  private readonly fields: Fields = {};
  private hasMonthName = false;
  private hasShortYear = false;
  private isOrderGuessed = false;
  /** `T` announces a time and `J` a Julian day. */
  private prefix: string | undefined;

  constructor(
    private readonly text: string,
    private readonly typeName: string,
    private readonly context: FormatContext,
  ) {}

  read(): Moment {
    if (this.text.length > LIMITS.datetimeCharacters) throw this.invalid();
    spend(20 + this.text.length);
    const lowered = this.text.toLowerCase();
    const special = this.wantsTime ? undefined : SPECIAL_DAYS.get(lowered.trim());
    if (special !== undefined) return { days: special, timeUs: 0, zone: UTC };
    for (const { groups = {} } of lowered.matchAll(TOKEN)) this.readToken(groups);
    if (this.prefix || (this.wantsTime && !this.fields.clock)) throw this.invalid();
    const timeUs = this.timeUs();
    const days = this.wantsTime && this.fields.month === undefined ? Number.NaN : this.days();
    return { days, timeUs, zone: this.fields.zone };
  }

  private get wantsTime(): boolean {
    return this.typeName === 'time' || this.typeName === 'time with time zone';
  }

  private readToken({ clock, date, number, offset, zone, word }: Partial<Record<string, string>>): void {
    const { prefix } = this;
    this.prefix = undefined;
    if (number && prefix === 'j') this.readJulian(number);
    else if (number) this.readNumber(number, prefix === 't' || this.wantsTime);
    else if (clock) this.readClock(clock);
    else if (prefix) throw this.invalid();
    else if (date) this.readDate(date);
    else if (offset) this.set('zone', parseOffset(offset, this.text));
    else if (zone) this.readZone(zone);
    else if (word) this.readWord(word);
    else throw this.invalid();
  }

  private readJulian(token: string): void {
    const [digits, fraction] = token.split('.');
    if (Number(digits) > 0x7fffffff) throw fieldOverflow(this.text);
    this.setDays(Number(digits) + JULIAN_EPOCH_DAY);
    if (fraction !== undefined) this.setTime(Math.trunc(Number(`0.${fraction}`) * US_PER_DAY));
  }

  private readClock(token: string): void {
    const match = CLOCK.exec(token);
    if (!match) throw this.invalid();
    const [, first, second, third, fraction] = match;
    if (third === undefined && fraction) this.setClock('0', first, second, fraction);
    else this.setClock(first, second, third, fraction);
  }

  private readDate(token: string): void {
    const parts = token.split(/[-/.]/);
    for (const part of parts) if (part >= 'a') this.setMonthName(MONTHS.get(part));
    for (const part of parts) if (part < 'a') this.readDatePart(part);
  }

  private readNumber(token: string, isTime: boolean): void {
    const { year, month, day } = this.fields;
    const [digits, fraction] = token.split('.');
    if (isTime || (year !== undefined && month !== undefined && day !== undefined)) {
      if (digits.length !== 6 && digits.length !== 4) throw this.invalid();
      this.setClock(digits.slice(0, 2), digits.slice(2, 4), digits.slice(4), `.${fraction ?? ''}`);
    } else if (fraction !== undefined) {
      if (fraction.length !== 3) throw this.invalid();
      this.readDatePart(digits);
      this.readDatePart(fraction);
    } else if (digits.length >= 6 && (month === undefined || !this.fields.clock)) {
      this.setYear(digits.slice(0, -4));
      this.set('month', Number(digits.slice(-4, -2)));
      this.set('day', Number(digits.slice(-2)));
    } else this.readDatePart(digits);
  }

  /** A number of three digits or more that comes early is the year; otherwise DateStyle gives the order. */
  private readDatePart(digits: string): void {
    const { year, month, day } = this.fields;
    const value = Number(digits);
    if (year === undefined) {
      const isFirst = day === undefined && (month === undefined || this.hasMonthName);
      const order = isFirst && digits.length < 3 ? this.context.styles.dateOrder : undefined;
      this.isOrderGuessed ||= isFirst && digits.length < 3 && order === undefined;
      if (isFirst ? digits.length >= 3 || order === 'YMD' : month !== undefined && day !== undefined)
        this.setYear(digits);
      else this.set(month === undefined && order !== 'DMY' ? 'month' : 'day', value);
    } else if (month === undefined && digits.length === 3 && value >= 1 && value <= 366) {
      this.fields.year = undefined;
      this.setDays(daysOf(year, 1, value));
    } else if (this.hasMonthName && this.hasShortYear && digits.length >= 3) {
      // In `08-Jan-1999` with the year first, the 08 was taken for the year.
      this.set('day', year);
      this.fields.year = undefined;
      this.setYear(digits);
    } else this.set(month === undefined ? 'month' : 'day', value);
  }

  private readZone(name: string): void {
    const zone = findZoneOrAbbreviation(name, this.context);
    if (!zone) throw this.fields.day === undefined && !this.fields.clock ? this.invalid() : unknownZone(name);
    this.set('zone', zone);
  }

  private readWord(word: string): void {
    const fromToday = DAYS_FROM_TODAY.get(word);
    if (MONTHS.has(word)) this.setMonthName(MONTHS.get(word));
    else if (word === 't') this.prefix = word;
    else if (word === 'j' || word === 'jd' || word === 'julian') this.prefix = 'j';
    else if (word === 'am' || word === 'pm') this.set('meridiem', word);
    else if (word === 'ad' || word === 'bc') this.set('era', word);
    else if (word === 'dst') this.addSummerHour();
    else if (word === 'allballs') this.setUtcMidnight();
    else if (word === 'now') this.setNow();
    else if (fromToday !== undefined) {
      this.setDays(dayOf(toLocal(this.context.transactionStartUs, sessionZone(this.context))) + fromToday);
    } else if (!IGNORED.has(word)) this.set('zone', findZoneOrAbbreviation(word, this.context));
  }

  /** `MET DST` is an hour ahead of `MET`. */
  private addSummerHour(): void {
    const { zone } = this.fields;
    if (!zone?.isFixed) throw this.invalid();
    this.fields.zone = { ...fixedZone(zone.offsetAt(0) + 3600), isFixed: false };
  }

  private setUtcMidnight(): void {
    this.setTime(0);
    this.set('zone', UTC);
  }

  private setNow(): void {
    const now = this.context.transactionStartUs;
    const zone = fixedZone(sessionZone(this.context).offsetAt(secondsOf(now)));
    const local = toLocal(now, zone);
    this.setDays(dayOf(local));
    this.setTime(timeOf(local));
    this.set('zone', zone);
  }

  private setTime(timeUs: number): void {
    const minutes = Math.floor(timeUs / US_PER_MINUTE);
    this.set('clock', [Math.floor(minutes / 60), minutes % 60, timeUs % US_PER_MINUTE]);
  }

  private setMonthName(month: number | undefined): void {
    const { fields } = this;
    // In `8 Jan 1999`, the 8 was taken for the month.
    if (fields.month !== undefined && !this.hasMonthName) {
      this.set('day', fields.month);
      fields.month = undefined;
    }
    this.set('month', month);
    this.hasMonthName = true;
  }

  private setYear(digits: string): void {
    this.set('year', Number(digits));
    this.hasShortYear = digits.length <= 2;
  }

  private setDays(days: number): void {
    const { year, month, day } = civilOf(days);
    if (year <= 0) this.set('era', 'bc');
    this.set('year', year > 0 ? year : 1 - year);
    this.set('month', month);
    this.set('day', day);
  }

  private setClock(hour: string, minute: string, second = '', fraction = ''): void {
    const secondUs = Number(second) * US_PER_SECOND + roundHalfEven(Number(`0${fraction}`) * US_PER_SECOND);
    this.set('clock', [Number(hour), Number(minute), secondUs]);
  }

  /** Refuses a field that is given twice, or that could not be understood. */
  private set<Name extends keyof Fields>(name: Name, value: Fields[Name]): void {
    if (value === undefined || this.fields[name] !== undefined) throw this.invalid();
    this.fields[name] = value;
  }

  private timeUs(): number {
    const { clock: [hour, minute, secondUs] = [0, 0, 0], meridiem } = this.fields;
    const timeUs = timeOfClock(meridiem ? (hour % 12) + (meridiem === 'pm' ? 12 : 0) : hour, minute, secondUs);
    if (timeUs === undefined || (meridiem && hour > 12)) throw fieldOverflow(this.text);
    return timeUs;
  }

  private days(): number {
    const { year: written, month = 1, day = 1, era } = this.fields;
    let year = written ?? 2000;
    if (this.hasShortYear && era !== 'bc') year = yearNear2020(year);
    if (year === 0 || year > 0x7fffffff) throw fieldOverflow(this.text);
    if (era === 'bc') year = 1 - year;
    if (!isValidDate(year, month, day)) {
      const error = fieldOverflow(this.text);
      if (!isValidDate(2000, 1, day) || !isValidDate(2000, month, 1)) error.fields.hint = ORDER_HINT;
      throw error;
    }
    if (written === undefined || this.fields.day === undefined) throw this.invalid();
    if (this.isOrderGuessed && !this.hasMonthName) this.context.styles.noteGuess?.(this.text, month, day);
    return daysOf(year, month, day);
  }

  private invalid(): SqlError {
    return badDatetime(this.typeName, this.text);
  }
}

/** The form that drivers and dumps send. Undefined for anything else, including what is out of range. */
function parsePlainIso(text: string): Moment | undefined {
  const match = PLAIN_ISO.exec(text);
  if (!match) return undefined;
  const year = Number(match[1]);
  const month = Number(match[2]);
  const day = Number(match[3]);
  const timeUs = match[4]
    ? timeOfClock(Number(match[4]), Number(match[5]), Math.round(Number(match[6]) * US_PER_SECOND))
    : 0;
  if (timeUs === undefined || year === 0 || !isValidDate(year, month, day)) return undefined;
  spend(3);
  return { days: daysOf(year, month, day), timeUs, zone: match[7] ? UTC : undefined };
}

/** `typeName` is for messages. */
export function parseMoment(text: string, typeName: string, context: FormatContext): Moment {
  return parsePlainIso(text) ?? new MomentReader(text, typeName, context).read();
}

/** Instants in a winter, a summer and the far past, between which any zone with rules or a history differs. */
const PROBES = [0, 180 * SECONDS_PER_DAY, -100_000 * SECONDS_PER_DAY];

/** The date may be left out, unless it takes one to know the offset of the zone that is named. */
export function parseTimeOfDay(
  text: string,
  typeName: 'time' | 'time with time zone',
  context: FormatContext,
): Omit<Moment, 'days'> & { readonly days?: number } {
  const { days, timeUs, zone } = new MomentReader(text, typeName, context).read();
  if (!Number.isNaN(days)) return { days, timeUs, zone };
  if (zone && !zone.region && PROBES.some((instant) => zone.offsetAt(instant) !== zone.offsetAt(0)))
    throw badDatetime(typeName, text);
  return { timeUs, zone };
}
