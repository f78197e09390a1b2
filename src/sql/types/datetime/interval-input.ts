// Intervals from text: PostgreSQL's `1 day 2 hours ago`, SQL's `1-2 3 4:05:06`, and ISO 8601's `P1DT2H`.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { roundHalfEven } from '../float.ts';
import { narrow } from '../int8.ts';
import type { FormatContext } from '../type.ts';
import { quoted } from '../value-errors.ts';
import { US_PER_DAY, US_PER_HOUR, US_PER_MINUTE, US_PER_SECOND } from './calendar.ts';
import { badDatetime } from './input.ts';
import { DAYS_PER_MONTH, type Interval, infiniteInterval, intervalInfinity, intervalOf } from './interval.ts';
import { fieldsOfTypmod } from './interval-modifier.ts';
import { UNITS, type Unit } from './units.ts';

const TOKEN = /[+-]?\s*\d+:[\d:.]*|[+-]?\s*\d+-\d+|[+-]?\s*(?:\d+\.?\d*|\.\d+)|[+-]?[a-z]+|[^\s@,]/g;
const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(\.\d*)?$/;
const UNSIGNED = /^[\d.]/;
const CLOCK = /^([+-]?)(\d+):(\d+)(?::(\d+))?(\.\d*)?$/;
const YEARS_AND_MONTHS = /^([+-]?)(\d+)-(\d+)$/;
const ISO = /^P(?=.)([^T]*)(?:T(.*))?$/;
const ISO_NUMBER = String.raw`-?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?`;
const ISO_DESIGNATED = new RegExp(`(${ISO_NUMBER})([A-Z])`, 'gy');
/** The fields of a date or of a time by their places, of which the later ones may be left out. */
const ISO_PLACES = ['-', ':'].map(
  (mark) => new RegExp(`^(${ISO_NUMBER})(?:${mark}(${ISO_NUMBER})(?:${mark}(${ISO_NUMBER}))?)?$`),
);
const ISO_PACKED = [/^(\d{4})(\d\d)(\d\d(?:\.\d*)?)$/, /^(\d\d)(\d\d)(\d\d(?:\.\d*)?)$/];
const ISO_DATE_UNITS: Readonly<Record<string, Unit>> = { Y: 'year', M: 'month', W: 'week', D: 'day' };
const ISO_TIME_UNITS: Readonly<Record<string, Unit>> = { H: 'hour', M: 'minute', S: 'second' };
const ISO_POSITIONS: readonly Unit[] = ['year', 'month', 'day', 'hour', 'minute', 'second'];

type Part = 'years' | 'months' | 'days' | 'us';

const UNIT_SIZES: Readonly<Record<Unit, readonly [Part, number] | undefined>> = {
  microsecond: ['us', 1],
  millisecond: ['us', 1000],
  second: ['us', US_PER_SECOND],
  minute: ['us', US_PER_MINUTE],
  hour: ['us', US_PER_HOUR],
  day: ['days', 1],
  week: ['days', 7],
  month: ['months', 1],
  quarter: undefined,
  year: ['years', 1],
  decade: ['years', 10],
  century: ['years', 100],
  millennium: ['years', 1000],
};

class IntervalReader {
  private readonly parts: Record<Part, bigint> = { years: 0n, months: 0n, days: 0n, us: 0n };
  private readonly seen = new Set<Unit>();

  constructor(
    private readonly text: string,
    private readonly context: FormatContext,
  ) {}

  read(typmod: number): Interval {
    if (this.text.length > LIMITS.datetimeCharacters) throw this.invalid();
    spend(20 + this.text.length);
    if (this.readIso()) return this.total();
    const tokens = (this.text.toLowerCase().match(TOKEN) ?? []).map((token) => token.replace(/\s+/, ''));
    if (/^[+-]?infinity$/.test(tokens.join(' '))) return infiniteInterval(tokens[0][0] === '-' ? -1 : 1);
    if (this.hasOneSign(tokens)) this.spreadSign(tokens);
    const ago = tokens.at(-1) === 'ago';
    this.readTokens(ago ? tokens.slice(0, -1) : tokens, fieldsOfTypmod(typmod));
    const total = this.total();
    if (!ago) return total;
    for (const part of Object.keys(this.parts) as Part[]) this.parts[part] *= -1n;
    return this.total();
  }

  /** In the standard's style, a minus before the first field is that of them all, unless another has a sign. */
  private hasOneSign([first = '', ...rest]: string[]): boolean {
    if (first[0] !== '-' || rest.some((token) => /^[+-]/.test(token))) return false;
    return rest.some((token) => UNSIGNED.test(token)) && this.context.styles.interval === 'sql_standard';
  }

  private spreadSign(tokens: string[]): void {
    for (const [at, token] of tokens.entries()) if (UNSIGNED.test(token)) tokens[at] = `-${token}`;
  }

  private readIso(): boolean {
    const halves = ISO.exec(this.text)?.slice(1);
    if (!halves) return false;
    for (const [half, units] of [ISO_DATE_UNITS, ISO_TIME_UNITS].entries()) {
      const text = halves[half] ?? '';
      const places = ISO_PACKED[half].exec(text) ?? ISO_PLACES[half].exec(text);
      const designated = [...text.matchAll(ISO_DESIGNATED)];
      if (places)
        for (const [i, count] of places.slice(1).entries()) this.addIso(count ?? '0', ISO_POSITIONS[3 * half + i]);
      else if (designated.map(([field]) => field).join('') !== text) throw this.invalid();
      else for (const [, count, letter] of designated) this.addIso(count, units[letter]);
    }
    return true;
  }

  private addIso(count: string, unit: Unit | undefined): void {
    if (!unit) throw this.invalid();
    if (Math.abs(Number(count)) > 1e15) throw this.overflow();
    this.add(/e/i.test(count) ? Number(count).toFixed(20) : count, unit);
  }

  /** From the right, since what follows a number says what it counts. */
  private readTokens(tokens: string[], fields: readonly Unit[]): void {
    if (tokens.length === 0) throw this.invalid();
    let implied: Unit = fields.at(-1) ?? 'second';
    for (let token = tokens.pop(); token !== undefined; token = tokens.pop()) {
      const named = UNITS.get(token);
      const count = named ? (tokens.pop() ?? '') : token;
      const unit: Unit = named ?? implied;
      if (count.includes(':')) {
        this.addClock(count, fields.join() === 'minute,second');
        implied = 'day';
      } else if (YEARS_AND_MONTHS.test(count)) {
        this.addYearsAndMonths(count);
        implied = 'month';
      } else {
        this.claim(unit);
        if (unit === 'second' && /\.\d*[1-9]/.test(count)) this.claim('millisecond', 'microsecond');
        this.add(count, unit);
        implied = unit === 'hour' ? 'day' : unit;
      }
    }
  }

  private addClock(token: string, startsAtMinutes: boolean): void {
    const match = CLOCK.exec(token);
    if (!match) throw this.invalid();
    const [, sign, first, second, third, fraction = ''] = match;
    const lacksHours = third === undefined && (startsAtMinutes || fraction !== '');
    const [hours, minutes, seconds] = lacksHours ? ['0', first, second] : [first, second, third ?? '0'];
    if (Number(minutes) > 59 || Number(seconds) > 60) throw this.overflow();
    this.claim('hour', 'minute', 'second', 'millisecond', 'microsecond');
    this.add(sign + hours, 'hour');
    this.add(sign + minutes, 'minute');
    this.add(sign + seconds + fraction, 'second');
  }

  private addYearsAndMonths(token: string): void {
    const [, sign, years, months] = YEARS_AND_MONTHS.exec(token) as RegExpExecArray;
    if (Number(months) > 11) throw this.overflow();
    this.claim('month');
    this.add(sign + years, 'year');
    this.add(sign + months, 'month');
  }

  private claim(...units: Unit[]): void {
    for (const unit of units) {
      if (this.seen.has(unit)) throw this.invalid();
      this.seen.add(unit);
    }
  }

  private add(count: string, unit: Unit): void {
    const match = NUMBER.exec(count);
    const size = UNIT_SIZES[unit];
    if (!match || !size) throw this.invalid();
    const [, sign, whole, fraction = ''] = match;
    const [part, factor] = size;
    this.parts[part] += BigInt(`${sign}0${whole}`) * BigInt(factor);
    this.addFraction(Number(`${sign}0${fraction}`) * factor, part);
  }

  /** What does not fit a part goes to the next smaller, except that years stop at months. */
  private addFraction(amount: number, part: Part): void {
    const whole = Math.trunc(amount);
    if (part === 'years') this.parts.months += BigInt(roundHalfEven(amount * 12));
    else if (part === 'months') this.addFraction(amount * DAYS_PER_MONTH, 'days');
    else if (part === 'us') this.parts.us += BigInt(whole + roundHalfEven(amount - whole));
    else {
      this.parts.days += BigInt(whole);
      this.addFraction((amount - whole) * US_PER_DAY, 'us');
    }
  }

  private total(): Interval {
    const { years, months, days, us } = this.parts;
    const fits = [years, months, days].every((part) => BigInt.asIntN(32, part) === part);
    if (!fits || BigInt.asIntN(64, us) !== us) throw this.overflow();
    const value = { months: Number(years * 12n + months), days: Number(days), us: narrow(us) };
    return intervalInfinity(value) === 0 ? intervalOf(value.months, value.days, value.us) : value;
  }

  private invalid(): SqlError {
    return badDatetime('interval', this.text);
  }

  private overflow(): SqlError {
    return new SqlError(SqlState.intervalFieldOverflow, `interval field value out of range: ${quoted(this.text)}`);
  }
}

/** The modifier says what a bare number counts, as in `INTERVAL '3' DAY`. */
export function parseInterval(text: string, context: FormatContext, typmod = -1): Interval {
  return new IntervalReader(text, context).read(typmod);
}
