// The kinds of value that settings take. A reader checks a text and gives the form that SHOW prints.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { canonicalTimeZone } from '../../sql/types/datetime/zones.ts';
import { findEncoding } from '../../sql/types/encodings.ts';
import { roundHalfEven } from '../../sql/types/float.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { truncateName } from '../../sql/types/text.ts';
import { DEFAULT_STYLES, NEUTRAL_FORMAT, type Styles } from '../../sql/types/type.ts';

/** What pg_settings says of the values that a setting takes. Without a type they are strings. */
interface Domain {
  readonly type?: 'bool' | 'enum' | 'integer' | 'real';
  readonly unit?: string;
  readonly low?: string;
  readonly high?: string;
  readonly choices?: readonly string[];
  /** A checked value as a number of `unit`. */
  readonly inUnits?: (value: string) => string;
}

/** `current` is the value that is being replaced. */
export type ValueReader = ((text: string, name: string, current?: string) => string) & Domain;

export const LARGEST_INT4 = 2 ** 31 - 1;
/** Largest first. */
const TIME_UNITS = new Map(Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1, us: 0.001 }));
const MEMORY_UNITS = new Map(Object.entries({ TB: 2 ** 40, GB: 2 ** 30, MB: 2 ** 20, kB: 1024, B: 1 }));
const PAGE_BYTES = 8192;
const QUANTITY =
  /^([-+]?(?:0x[\da-fA-F]{1,8}|(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,3})?))\s*([a-zA-Z]*)$/;

function within(domain: Domain, read: ValueReader): ValueReader {
  return Object.assign(read, domain);
}

function invalid(name: string, text: string, fields: { hint?: string; detail?: string } = {}): SqlError {
  return new SqlError(SqlState.invalidParameterValue, `invalid value for parameter "${name}": "${text}"`, fields);
}

function outOfRange(value: string, name: string, low: string, high: string): SqlError {
  const message = `${value} is outside the valid range for parameter "${name}" (${low} .. ${high})`;
  return new SqlError(SqlState.invalidParameterValue, message);
}

export const anyText: ValueReader = (text) => text;

export const shortText: ValueReader = (text) => truncateName(text);

function truthOf(text: string): string | undefined {
  if (/^(t|tr|tru|true|y|ye|yes|on|1)$/i.test(text)) return 'on';
  return /^(f|fa|fal|fals|false|n|no|of|off|0)$/i.test(text) ? 'off' : undefined;
}

export const boolean = within({ type: 'bool' }, (text, name) => {
  const value = truthOf(text);
  if (value) return value;
  throw new SqlError(SqlState.invalidParameterValue, `parameter "${name}" requires a Boolean value`);
});

export function oneOf(...choices: string[]): ValueReader {
  return within({ type: 'enum', choices }, (text, name) => {
    const word = text.toLowerCase();
    const value = choices.find((choice) => choice === word || choice === (word === 'debug' ? 'debug2' : truthOf(word)));
    if (value) return value;
    throw invalid(name, text, { hint: `Available values: ${choices.join(', ')}.` });
  });
}

/** The units in which a quantity may be written, each as a multiple of the one in which it is kept. */
function scalesOf(unit: string | undefined): ReadonlyMap<string, number> {
  if (unit === undefined) return new Map();
  const units = TIME_UNITS.has(unit) ? TIME_UNITS : MEMORY_UNITS;
  return new Map([...units].map(([name, size]) => [name, size / (units.get(unit) ?? PAGE_BYTES)]));
}

/** NaN unless the text is a number with one of these units, or with none. */
function amountOf(text: string, scales: ReadonlyMap<string, number>): number {
  const match = QUANTITY.exec(text.trim());
  return match ? Number(match[1]) * (match[2] === '' ? 1 : (scales.get(match[2]) ?? Number.NaN)) : Number.NaN;
}

function quantity(type: 'integer' | 'real', low: number, high: number, unit: string | undefined): ValueReader {
  const scales = scalesOf(unit);
  const written = (value: number): string =>
    type === 'integer' ? `${value}` : Types.float8.format(value, { ...NEUTRAL_FORMAT, extraFloatDigits: -9 });
  const inUnits = (value: string): string => written(amountOf(value, scales));
  const named = (value: number): string => written(value) + (unit ? ` ${unit}` : '');
  return within({ type, unit, low: written(low), high: written(high), inUnits }, (text, name) => {
    const amount = amountOf(text, scales);
    if (Number.isNaN(amount)) {
      const names = [...scales.keys()].reverse().map((known) => `"${known}"`);
      const hint = `Valid units for this parameter are ${names.slice(0, -1).join(', ')}, and ${names.at(-1)}.`;
      throw invalid(name, text, unit && QUANTITY.test(text.trim()) ? { hint } : {});
    }
    const value = type === 'integer' ? roundHalfEven(amount) : amount;
    if (type === 'integer' && Math.abs(value) > LARGEST_INT4)
      throw invalid(name, text, { hint: 'Value exceeds integer range.' });
    if (value < low || value > high) throw outOfRange(named(value), name, named(low), named(high));
    const largest = value > 0 ? [...scales].find(([, size]) => Number.isInteger(value / size)) : undefined;
    return largest ? `${written(value / largest[1])}${largest[0]}` : written(value);
  });
}

export function integer(low: number, high = LARGEST_INT4, unit?: 'B' | 'kB' | '8kB' | 'MB' | 'ms' | 's'): ValueReader {
  return quantity('integer', low, high, unit);
}

export function real(low: number, high = Number.MAX_VALUE, unit?: 'ms'): ValueReader {
  return quantity('real', low, high, unit);
}

export const duration = integer(0, LARGEST_INT4, 'ms');

/** For a value that `duration` gave. */
export function millisecondsOf(value: string): number {
  return value === '0' ? 0 : amountOf(value, TIME_UNITS);
}

/** For a setting of which Stint has only some of PostgreSQL's behaviours. */
export function only(read: ValueReader, ...supported: string[]): ValueReader {
  return within(read, (text, name, current) => {
    const value = read(text, name, current);
    if (!supported.includes(value)) throw unsupported(`${name} = '${text}'`);
    return value;
  });
}

export const timeZone: ValueReader = (text, name) => {
  const zone = canonicalTimeZone(text);
  if (zone === undefined) throw invalid(name, text);
  return zone;
};

export const encoding: ValueReader = (text, name) => {
  const found = findEncoding(text);
  if (!found) throw invalid(name, text);
  if (!found.codec) throw unsupported(`the encoding ${found.name}`);
  return found.name;
};

/** Every session's locale is C, which these name. */
export const locale: ValueReader = (text, name) => {
  if (/^(|C|POSIX|C\.utf-?8)$/i.test(text)) return text;
  throw unsupported(`${name} = '${text}'`);
};

const DATE_STYLES: Readonly<Record<string, Styles['date']>> = {
  iso: 'ISO',
  sql: 'SQL',
  postgres: 'Postgres',
  german: 'German',
};

function dateOrderOf(word: string): Styles['dateOrder'] {
  if (word === 'ymd') return 'YMD';
  if (word === 'dmy' || word.startsWith('euro')) return 'DMY';
  return word === 'mdy' || word === 'us' || word.startsWith('noneuro') ? 'MDY' : undefined;
}

/** The value has no order until one is chosen, so that COPY can tell. */
export const dateStyle: ValueReader = (text, name, current = 'ISO') => {
  const styles = new Set<string>();
  const orders = new Set<string>();
  const words = namesIn(text, name).map((word) => word.toLowerCase());
  for (const word of words) {
    const order = dateOrderOf(word);
    if (order) orders.add(order);
    else if (Object.hasOwn(DATE_STYLES, word)) styles.add(DATE_STYLES[word]);
    else if (word !== 'default') throw invalid(name, text, { detail: `Unrecognized key word: "${word}".` });
  }
  if (styles.size > 1 || orders.size > 1)
    throw invalid(name, text, { detail: 'Conflicting "DateStyle" specifications.' });
  const before = words.includes('default') ? ['ISO'] : current.split(', ');
  const [style = before[0]] = styles;
  const [order = styles.has('German') ? 'DMY' : before[1]] = orders;
  return order ? `${style}, ${order}` : style;
};

export function stylesOf(dates: string, interval: string, bytea: string): Styles {
  if (dates === 'ISO' && interval === 'postgres' && bytea === 'hex') return DEFAULT_STYLES;
  const [date, dateOrder] = dates.split(', ');
  return { date, dateOrder, interval, bytea } as Styles;
}

export const nameList: ValueReader = (text, name) => {
  namesIn(text, name);
  return text;
};

/** A list of names with commas between them, each in double quotes or else folded to lower case. */
export function namesIn(text: string, name: string): string[] {
  const item = /\s*(?:"([^"]*(?:""[^"]*)*)"|([^\s,"]+))\s*(,|$)/y;
  const names: string[] = [];
  if (text.trim() === '') return names;
  for (let match = item.exec(text); match; match = item.exec(text)) {
    const [, quoted, bare, separator] = match;
    names.push(truncateName(quoted?.replaceAll('""', '"') ?? bare.replace(/[A-Z]+/g, (word) => word.toLowerCase())));
    if (names.length > LIMITS.searchPathSchemas) {
      throw overLimit(`the number of names in ${name}`, names.length, LIMITS.searchPathSchemas);
    }
    if (separator === '') return names;
  }
  throw invalid(name, text, { detail: 'List syntax is invalid.' });
}
