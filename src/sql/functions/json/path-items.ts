// What a jsonpath works on. An array or object stays a slice of its document's text, so no tree is ever built.

import { SqlError, type SqlStateCode } from '../../../base/errors.ts';
import { spend, type Task } from '../../../base/task.ts';
import { US_PER_SECOND } from '../../types/datetime/calendar.ts';
import { formatDate, formatOffset, formatTime, formatTimestamp } from '../../types/datetime/output.ts';
import { type Timestamp, timestampInfinity } from '../../types/datetime/timestamp.ts';
import type { Timetz } from '../../types/datetime/timetz.ts';
import { addExact } from '../../types/int8.ts';
import { kindOf } from '../../types/json/cursor.ts';
import type { PathLiteral } from '../../types/json/path-tree.ts';
import {
  decodeInSteps,
  decodeString,
  encodeInSteps,
  encodeString,
  PIECE_CHARACTERS,
} from '../../types/json/strings.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Datum, Type } from '../../types/type.ts';

export class Container {
  /** `id` tells it from every other container of one evaluation. */
  constructor(
    readonly text: string,
    readonly id: number,
  ) {}
}

export class Datetime {
  /** `offset` is the one, in seconds east of UTC, with which a timestamptz is written. */
  constructor(
    readonly type: Type,
    readonly value: Datum,
    readonly offset = 0,
  ) {}

  toString(): string {
    const { type, value, offset } = this;
    if (type === Types.date) return formatDate(value as number);
    if (type === Types.time) return formatTime(value as number);
    if (type === Types.timetz)
      return formatTime((value as Timetz).timeUs) + formatOffset((value as Timetz).offset, true);
    if (type === Types.timestamp || timestampInfinity(value as Timestamp))
      return formatTimestamp(value as Timestamp, '', 'T');
    return formatTimestamp(addExact(value as Timestamp, offset * US_PER_SECOND), formatOffset(offset, true), 'T');
  }
}

export type Item = PathLiteral | Container | Datetime;

/** An error that a filter takes for unknown, and that `silent` and ON ERROR hide. */
export class PathError extends SqlError {
  constructor(code: SqlStateCode, message: string, hint?: string) {
    super(code, message, { hint });
    spend(20);
  }
}

export function isArray(item: Item): item is Container & { readonly text: `[${string}` } {
  return item instanceof Container && item.text[0] === '[';
}

export function isObject(item: Item): item is Container & { readonly text: `{${string}` } {
  return item instanceof Container && item.text[0] === '{';
}

/** Undefined for a long string, which is left to `decodeInSteps`. */
export function shortItemOf(jsonb: string, id: number): Item | undefined {
  switch (kindOf(jsonb)) {
    case 'string':
      return jsonb.length > PIECE_CHARACTERS ? undefined : decodeString(jsonb);
    case 'number':
      spend(2 + (jsonb.length >> 2));
      return Decimal.parse(jsonb);
    case 'boolean':
      return jsonb === 'true';
    case 'null':
      return null;
    default:
      return new Container(jsonb, id);
  }
}

export function* itemOf(jsonb: string, id: number): Task<Item> {
  const item = shortItemOf(jsonb, id);
  return item === undefined ? yield* decodeInSteps(jsonb) : item;
}

export function* jsonbOfItem(item: Item): Task<string> {
  spend(2);
  if (item instanceof Container) return item.text;
  if (item instanceof Datetime) return `"${item}"`;
  if (typeof item !== 'string') return String(item);
  return item.length > PIECE_CHARACTERS ? yield* encodeInSteps(item) : encodeString(item);
}

export function typeNameOf(item: Item): string {
  if (item instanceof Container) return kindOf(item.text);
  if (item instanceof Datetime) return item.type.sqlName;
  return item === null ? 'null' : item instanceof Decimal ? 'number' : typeof item;
}
