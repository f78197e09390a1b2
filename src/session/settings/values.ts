// The kinds of value that settings take. A reader checks a text and gives the form that SHOW prints.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { canonicalTimeZone } from '../../sql/types/datetime/zones.ts';
import { truncateName } from '../../sql/types/text.ts';

export type ValueReader = (text: string, name: string) => string;

const LARGEST_INT4 = 2 ** 31 - 1;
const UNIT_MS = new Map(Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1, us: 0.001 }));
const QUANTITY = /^([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:e[-+]?\d{1,3})?)\s*([a-zA-Z]*)$/;

function invalid(name: string, text: string, fields: { hint?: string; detail?: string } = {}): SqlError {
  return new SqlError(SqlState.invalidParameterValue, `invalid value for parameter "${name}": "${text}"`, fields);
}

function outOfRange(value: string, name: string, low: string, high: string): SqlError {
  const message = `${value} is outside the valid range for parameter "${name}" (${low} .. ${high})`;
  return new SqlError(SqlState.invalidParameterValue, message);
}

export const anyText: ValueReader = (text) => text;

export const shortText: ValueReader = (text) => truncateName(text);

export const boolean: ValueReader = (text, name) => {
  if (/^(t|tr|tru|true|y|ye|yes|on|1)$/i.test(text)) return 'on';
  if (/^(f|fa|fal|fals|false|n|no|of|off|0)$/i.test(text)) return 'off';
  throw new SqlError(SqlState.invalidParameterValue, `parameter "${name}" requires a Boolean value`);
};

export function oneOf(...choices: string[]): ValueReader {
  return (text, name) => {
    if (choices.includes(text.toLowerCase())) return text.toLowerCase();
    throw invalid(name, text, { hint: `Available values: ${choices.join(', ')}.` });
  };
}

export function integer(low: number, high: number): ValueReader {
  return (text, name) => {
    const match = QUANTITY.exec(text.trim());
    if (match?.[2] !== '') throw invalid(name, text);
    const value = Math.round(Number(match[1]));
    if (value < low || value > high) throw outOfRange(`${value}`, name, `${low}`, `${high}`);
    return `${value}`;
  };
}

/** NaN unless the text is a time. Without a unit it is in milliseconds. */
export function millisecondsOf(text: string): number {
  if (text === '0') return 0;
  const match = QUANTITY.exec(text.trim());
  return match ? Math.round(Number(match[1]) * (UNIT_MS.get(match[2] || 'ms') ?? Number.NaN)) : Number.NaN;
}

export const duration: ValueReader = (text, name) => {
  const ms = millisecondsOf(text);
  if (Number.isNaN(ms)) {
    throw invalid(name, text, { hint: 'Valid units for this parameter are "us", "ms", "s", "min", "h", and "d".' });
  }
  if (ms > LARGEST_INT4) throw invalid(name, text, { hint: 'Value exceeds integer range.' });
  if (ms < 0) throw outOfRange(`${ms} ms`, name, '0 ms', `${LARGEST_INT4} ms`);
  const [unit, unitMs] = [...UNIT_MS].find(([, size]) => ms % size === 0) ?? ['ms', 1];
  return ms === 0 ? '0' : `${ms / unitMs}${unit}`;
};

/** For a setting of which Stint has only some of PostgreSQL's behaviours. */
export function only(read: ValueReader, ...supported: string[]): ValueReader {
  return (text, name) => {
    const value = read(text, name);
    if (!supported.includes(value)) throw unsupported(`${name} = '${text}'`);
    return value;
  };
}

export const timeZone: ValueReader = (text, name) => {
  const zone = canonicalTimeZone(text);
  if (zone === undefined) throw invalid(name, text);
  return zone;
};

/** SQL_ASCII asks for no conversion, which is what every client gets. */
export const encoding: ValueReader = (text, name) => {
  if (/^(utf[-_]?8|unicode)$/i.test(text)) return 'UTF8';
  if (/^sql[-_]?ascii$/i.test(text)) return 'SQL_ASCII';
  throw unsupported(`${name} = '${text}'; use UTF8`);
};

export const dateStyle: ValueReader = (text, name) => {
  for (const word of namesIn(text, name)) {
    if (/^(iso|mdy|us|noneuro(pean)?|default)$/.test(word)) continue;
    if (/^(sql|postgres|german|dmy|ymd|euro(pean)?)$/.test(word)) throw unsupported(`${name} = '${text}'`);
    throw invalid(name, text, { detail: `Unrecognized key word: "${word}".` });
  }
  return 'ISO, MDY';
};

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
