// The item methods of a jsonpath that make one scalar of another.

import { SqlState } from '../../../base/errors.ts';
import type { PathMethod } from '../../types/json/path-tree.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Datum, Int8, Modifier, Type } from '../../types/type.ts';
import { quoted } from '../../types/value-errors.ts';
import { DATETIME_METHODS, readDatetime, type ZoneUse } from './path-datetimes.ts';
import { Container, type Item, PathError } from './path-items.ts';
import { isDataError } from './standard.ts';

const { bool, int4, int8, float8, numeric } = Types;

function notNumeric(message: string): PathError {
  return new PathError(SqlState.nonNumericSqlJsonItem, message);
}

function onlyFor({ name }: PathMethod, what: string): PathError {
  return notNumeric(`jsonpath item method .${name}() can only be applied to ${what}`);
}

/** The error of a `conversion` speaks of the item as the method's argument. */
function attempt<Result>(item: Item, { name }: PathMethod, type: Type, conversion: () => Result): Result {
  try {
    return conversion();
  } catch (error) {
    if (!isDataError(error)) throw error;
    throw notNumeric(
      `argument ${quoted(String(item))} of jsonpath item method .${name}() is invalid for type ${type.sqlName}`,
    );
  }
}

function requireFinite(number: Decimal, { name }: PathMethod): Decimal {
  if (number.isFinite) return number;
  throw notNumeric(`NaN or Infinity is not allowed for jsonpath item method .${name}()`);
}

function typmodOf({ name, args }: PathMethod): number {
  const numbers = args.map((arg) => arg.toNumber());
  const at = numbers.findIndex((number) => number >= 2 ** 31 || number < -(2 ** 31));
  if (at >= 0)
    throw notNumeric(
      `${at === 0 ? 'precision' : 'scale'} of jsonpath item method .${name}() is out of range for type integer`,
    );
  return (numeric.modifier as Modifier).encode(numbers);
}

function toNumber(item: string | Decimal, method: PathMethod, { context }: ZoneUse): Decimal {
  const { name, args } = method;
  const read = (type: Type, text = String(item)): Datum => attempt(item, method, type, () => type.parse(text, context));
  if (name === 'bigint' || name === 'integer') {
    const text = typeof item === 'string' ? item : item.round(0).toString();
    return Decimal.fromInteger(read(name === 'bigint' ? int8 : int4, text) as Int8);
  }
  if (name === 'double') {
    const number = read(float8) as number;
    return typeof item === 'string' ? requireFinite(Decimal.fromNumber(number), method) : item;
  }
  const number = requireFinite(typeof item === 'string' ? (read(numeric) as Decimal) : item, method);
  if (args.length === 0) return number;
  const typmod = typmodOf(method);
  return attempt(item, method, numeric, () => (numeric.modifier as Modifier).apply(number, typmod, true) as Decimal);
}

export function applyMethod(item: Item, method: PathMethod, use: ZoneUse): Item {
  const { name } = method;
  if (name === 'datetime' || name in DATETIME_METHODS) {
    if (typeof item === 'string') return readDatetime(item, method, use);
    const message = `jsonpath item method .${name}() can only be applied to a string`;
    throw new PathError(SqlState.invalidArgumentForSqlJsonDatetimeFunction, message);
  }
  switch (name) {
    case 'abs':
    case 'floor':
    case 'ceiling':
      if (!(item instanceof Decimal)) throw onlyFor(method, 'a numeric value');
      return name === 'abs' ? item.abs() : item.round(0, name);
    case 'string':
      if (item === null || item instanceof Container)
        throw onlyFor(method, 'a boolean, string, numeric, or datetime value');
      return String(item);
    case 'boolean':
      if (typeof item === 'boolean') return item;
      if (item instanceof Decimal)
        return attempt(item, method, bool, () => int4.parse(String(item), use.context) !== 0);
      if (typeof item !== 'string') throw onlyFor(method, 'a boolean, string, or numeric value');
      // The type would take spaces around a word, and the method does not.
      return attempt(item, method, bool, () => bool.parse(item === item.trim() ? item : '', use.context) as boolean);
    default:
      if (typeof item !== 'string' && !(item instanceof Decimal)) throw onlyFor(method, 'a string or numeric value');
      return toNumber(item, method, use);
  }
}
