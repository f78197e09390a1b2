// SQL values as the text of json, spaced as PostgreSQL spaces it. jsonb is made by normalising that text.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, UnpausedWork } from '../../../base/task.ts';
import { type Members, unitsToFormat } from '../../types/array-members.ts';
import { listsStartingAt } from '../../types/array-shape.ts';
import { formatDate, formatTimestamp } from '../../types/datetime/output.ts';
import type { Timestamp } from '../../types/datetime/timestamp.ts';
import { formatTimestamptz } from '../../types/datetime/types.ts';
import { isObjectId } from '../../types/introspection.ts';
import { parseJsonb } from '../../types/json/canonical.ts';
import type { JsonWriter } from '../../types/json/writer.ts';
import { shapeOfRow } from '../../types/record.ts';
import { Types } from '../../types/registry/builtin.ts';
import { baseOf, type Datum, type FormatContext, type Type, type Value } from '../../types/type.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';

const { bool, int2, int4, int8, float4, float8, numeric, timestamp, timestamptz, json, jsonb } = Types;
const NUMBERS = new Set([int2, int4, int8, float4, float8, numeric]);
/** NaN and the infinities are written as strings. */
const FINITE = /^-?\d/;

function textOf(value: Datum, type: Type, context: FormatContext): string {
  if (type === bool) return String(value);
  // JSON's dates are ISO 8601's in every DateStyle.
  if (type === Types.date) return formatDate(value as number);
  if (type === timestamp) return formatTimestamp(value as Timestamp, '', 'T');
  return type === timestamptz ? formatTimestamptz(value as Timestamp, context, true) : type.format(value, context);
}

/** `separator` goes between the members of the outermost array or record. */
export function encode(value: Value, type: Type, out: JsonWriter, context: FormatContext, separator = ','): JsonWriter {
  if (value === null) return out.raw('null');
  if (type.domain) return encode(value, type.domain.base, out, context, separator);
  if (type.toJson) return out.raw(type.toJson(value));
  const { element, fields } = (type === Types.record && shapeOfRow(value as Value[])) || type;
  if (!element && !fields) {
    spend(unitsToFormat(type) - 1);
    const text = textOf(value, type, context);
    const isBare = type === bool || type === json || type === jsonb || (NUMBERS.has(type) && FINITE.test(text));
    return isBare ? out.raw(text) : out.string(text);
  }
  out.raw(fields ? '{' : '[');
  // The budget of tokens is enough for members that are cheap to print.
  const isCostly = !!element && (!!element.fields || unitsToFormat(element) > 1);
  const work = new UnpausedWork();
  const innerDepth = listsStartingAt(value as Members, 0);
  (value as Members).forEach((member, i) => {
    if (isCostly) work.add();
    const lists = listsStartingAt(value as Members, i);
    if (i > 0) out.punctuation(lists === innerDepth ? separator : ',');
    for (let list = 0; list < lists; list++) out.raw('[');
    if (fields) out.string(fields[i].name).punctuation(':');
    encode(member, fields ? fields[i].type : (element as Type), out, context);
    if (innerDepth > 0) out.punctuation(']'.repeat(listsStartingAt(value as Members, i + 1)));
  });
  return out.punctuation(fields ? '}' : ']');
}

/** The key of an object of type `target`. */
export function keyOf(value: Value, type: Type, target: Type, context: FormatContext): string {
  if (value === null) {
    const code = target === json ? SqlState.nullValueNotAllowed : SqlState.invalidParameterValue;
    throw new SqlError(code, 'null value not allowed for object key');
  }
  if (type.domain) return keyOf(value, type.domain.base, target, context);
  if (type.element || type.fields || type === json || type === jsonb) {
    throw invalidParameter('key value must be scalar, not array, composite, or json');
  }
  return textOf(value, type, context);
}

export function finishAs(target: Type, out: JsonWriter): string {
  return target === jsonb ? parseJsonb(out.finish()) : out.finish();
}

export function duplicateKey(key: string): SqlError {
  return new SqlError(SqlState.duplicateJsonObjectKeyValue, `duplicate JSON object key value: ${quoted(key)}`);
}

/** Whether values of the type give the same JSON in every session. */
export function isEncodedAlike(type: Type): boolean {
  const { category, element, fields, ranges } = baseOf(type);
  return !element && !fields && !ranges && !'DTE'.includes(category) && !isObjectId(baseOf(type));
}
