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
import { DAYS_PER_MONTH, type Interval, infiniteInterval, intervalOf, negateInterval } from './interval.ts';
import { fieldsOfTypmod } from './interval-modifier.ts';
import { UNITS, type Unit } from './units.ts';

const TOKEN = /[+-]?\s*\d+:[\d:.]*|[+-]?\s*\d+-\d+|[+-]?\s*(?:\d+\.?\d*|\.\d+)|[+-]?[a-z]+|[^\s@,]/g;
const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(\.\d*)?$/;
const UNSIGNED = /^[\d.]/;
const CLOCK = /^([+-]?)(\d+):(\d+)(?::(\d+))?(\.\d*)?$/;
const YEARS_AND_MONTHS = /^([+-]?)(\d+)-(\d+)$/;
const ISO_DESIGNATED = /^P(?=.)((?:-?[\d.]+[YMWD])*)(?:T((?:-?[\d.]+[HMS])*))?$/;
const ISO_ALTERNATIVE = /^P(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d(?:\.\d+)?))?$/;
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
    return ago ? negateInterval(this.total()) : this.total();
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
    const positions = ISO_ALTERNATIVE.exec(this.text);
    if (positions) {
      for (const [i, unit] of ISO_POSITIONS.entries()) this.add(positions[i + 1] ?? '0', unit);
      return true;
    }
    const designated = ISO_DESIGNATED.exec(this.text);
    if (!designated) return false;
    for (const [i, units] of [ISO_DATE_UNITS, ISO_TIME_UNITS].entries()) {
      for (const [, count, letter] of (designated[i + 1] ?? '').matchAll(/([^A-Z]+)(.)/g))
        this.add(count, units[letter]);
    }
    return true;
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
    return intervalOf(Number(years * 12n + months), Number(days), narrow(us));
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
