// SQL values as the text of json, spaced as PostgreSQL spaces it, or of jsonb.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { type Members, unitsToFormat } from '../../types/array-members.ts';
import { listsStartingAt } from '../../types/array-shape.ts';
import { formatDate, formatTimestamp } from '../../types/datetime/output.ts';
import type { Timestamp } from '../../types/datetime/timestamp.ts';
import { formatTimestamptz } from '../../types/datetime/types.ts';
import { isObjectId } from '../../types/introspection.ts';
import { checkDepth } from '../../types/json/budget.ts';
import { canonicalNumber, toJsonb } from '../../types/json/canonical.ts';
import { checkNesting, fitsAtDepth } from '../../types/json/cursor.ts';
import { encodeInSteps, encodeKey, encodeString, PIECE_CHARACTERS } from '../../types/json/strings.ts';
import { compareKeys, JsonWriter } from '../../types/json/writer.ts';
import { shapeOfRow } from '../../types/record.ts';
import { Types } from '../../types/registry/builtin.ts';
import { baseOf, type Datum, type Field, type FormatContext, type Type, type Value } from '../../types/type.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import type { CallFrame } from '../routine.ts';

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

/** A record's fields in the order in which they are written, each with the text that comes before its value. */
type Labels = readonly (readonly [position: number, label: string])[];
const labelsByTarget = new Map([json, jsonb].map((target) => [target, new WeakMap<readonly Field[], Labels>()]));

function labelsOf(fields: readonly Field[], target: Type): Labels {
  const known = labelsByTarget.get(target);
  let labels = known?.get(fields);
  if (labels) return labels;
  spend(8 * fields.length);
  let positions = [...fields.keys()];
  if (target === jsonb) {
    positions.sort((a, b) => compareKeys(fields[a].name, fields[b].name));
    positions = positions.filter((at, i, all) => fields[at].name !== fields[all[i + 1]]?.name);
  }
  labels = positions.map((at) => [at, `${encodeKey(fields[at].name)}:${target === jsonb ? ' ' : ''}`]);
  known?.set(fields, labels);
  return labels;
}

/** Writes values as `target`. A `depth` is the number of containers that the value will be inside. */
export class Encoder {
  constructor(
    private readonly target: Type,
    private readonly context: CallFrame,
  ) {}

  /** Undefined for a value that may take long, which is left to `inSteps`. */
  atOnce(value: Value, own: Type, depth: number): string | undefined {
    if (value === null) return 'null';
    const type = baseOf(own);
    if (type === jsonb || type === json) {
      const isReady = (type === jsonb || this.target === json) && (depth === 0 || fitsAtDepth(value as string, depth));
      return isReady ? (value as string) : undefined;
    }
    if (type.element || type.fields || type.toJson || Buffer.isBuffer(value)) return undefined;
    if (typeof value === 'string' && value.length > PIECE_CHARACTERS) return undefined;
    spend(unitsToFormat(type));
    const text = textOf(value, type, this.context);
    if (type === bool) return text;
    if (!NUMBERS.has(type) || !FINITE.test(text)) return encodeString(text);
    return this.target === jsonb && (type === float4 || type === float8) ? canonicalNumber(text) : text;
  }

  *encode(value: Value, type: Type, depth: number, separator?: string): Task<string> {
    return this.atOnce(value, type, depth) ?? (yield* this.inSteps(value as Datum, type, depth, separator));
  }

  /** `separator` goes between the members of the outermost array or record. */
  *inSteps(value: Datum, own: Type, depth: number, separator?: string): Task<string> {
    const type = baseOf(own);
    const { target, context } = this;
    if (type.toJson) return yield* this.inSteps(type.toJson(value), json, depth);
    if (type === json || type === jsonb) {
      const text =
        type === json && target === jsonb ? yield* toJsonb(value as string, context.memory) : (value as string);
      if (depth > 0) yield* checkNesting(text, depth);
      return text;
    }
    const { element, fields } = (type === Types.record && shapeOfRow(value as Value[])) || type;
    if (!element && !fields) return yield* encodeInSteps(textOf(value, type, context));
    const members = value as Members;
    const comma = target === jsonb ? ', ' : ',';
    const out = new JsonWriter();
    const innerLists = element ? listsStartingAt(members, 0) : 0;
    const inner = depth + 1 + innerLists;
    checkDepth(inner);
    const labels = fields && labelsOf(fields, target);
    for (let i = 0; i < (labels ?? members).length; i++) {
      const at = labels ? labels[i][0] : i;
      const memberType = fields ? fields[at].type : (element as Type);
      const lists = innerLists && listsStartingAt(members, i);
      if (i > 0) out.raw(lists === innerLists ? (separator ?? comma) : comma);
      out.raw(labels ? labels[i][1] : '['.repeat(lists));
      out.raw(
        this.atOnce(members[at], memberType, inner) ?? (yield* this.inSteps(members[at] as Datum, memberType, inner)),
      );
      if (innerLists > 0) out.raw(']'.repeat(listsStartingAt(members, i + 1)));
      if (sliceOver(members[at] === null ? 1 : 0)) yield;
    }
    return fields ? out.finish('{', '}') : out.finish('[', ']');
  }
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

export function duplicateKey(key: string): SqlError {
  return new SqlError(SqlState.duplicateJsonObjectKeyValue, `duplicate JSON object key value: ${quoted(key)}`);
}

/** Whether values of the type give the same JSON in every session. */
export function isEncodedAlike(type: Type): boolean {
  const { category, element, fields, ranges } = baseOf(type);
  return !element && !fields && !ranges && !'DTE'.includes(category) && !isObjectId(baseOf(type));
}
