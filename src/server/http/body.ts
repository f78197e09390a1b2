// Request bodies. They are parsed in one piece, so their cost is bounded first.

import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { MOST_DIMENSIONS } from '../../sql/types/array-shape.ts';
import type { HttpParameter } from '../threads/protocol.ts';
import { badRequest } from './error-responses.ts';

const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = Buffer.from('"\\,[{');

/** Every value but the outermost follows a comma or an opening bracket. */
function countValues(json: Buffer): number {
  let count = 1;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) inString = !inString;
    else if (byte === BACKSLASH) at++;
    else if (!inString && (byte === COMMA || byte === BRACKET || byte === BRACE)) count++;
  }
  return count;
}

/** From here up a number prints with an exponent, and so does not pass for an exact integer. */
const EXPONENT_FROM = 1e21;

/** An integer past 2^53 has most likely been rounded by the client already. */
function isTrusted(value: number): boolean {
  const size = Math.abs(value);
  return size <= Number.MAX_SAFE_INTEGER || (size >= EXPONENT_FROM && Number.isFinite(size));
}

function checkExact(_key: string, value: unknown): unknown {
  if (typeof value !== 'number' || isTrusted(value)) return value;
  throw new SqlError(SqlState.numericValueOutOfRange, `a parameter near ${value} is too large for a JSON number`, {
    hint: 'Send it as a string.',
  });
}

function isText(value: unknown): value is string {
  return typeof value === 'string' && !isMarked(value);
}

/** Arrays inside it become dimensions down to `depth`, and JSON text below that. */
function arrayLiteral(items: readonly unknown[], depth = 0): string {
  const texts = items.map((item) => {
    if (item === null) return 'NULL';
    if (depth > 0 && Array.isArray(item)) return arrayLiteral(item, depth - 1);
    return `"${(isText(item) ? item : unmarked(JSON.stringify(item))).replace(/["\\]/g, '\\$&')}"`;
  });
  return `{${texts.join(',')}}`;
}

/** Only the executor knows a parameter's type, and converting a long one there could not pause. */
function toParameter(value: unknown): HttpParameter {
  if (value === null || isText(value)) return value;
  if (Number.isSafeInteger(value)) return value as number;
  try {
    const json = unmarked(JSON.stringify(value, checkExact));
    return Array.isArray(value)
      ? {
          json,
          literal: arrayLiteral(value),
          nestedLiteral: value.some(Array.isArray) ? arrayLiteral(value, MOST_DIMENSIONS) : undefined,
        }
      : { json };
  } catch (error) {
    throw error instanceof RangeError ? badRequest('a parameter is nested too deeply') : error;
  }
}

type Query = { params?: unknown; queries?: unknown } | null | undefined;

/** The body itself, and the members of a batch. */
function queriesIn(body: Query): { params: unknown[] }[] {
  const queries: Query[] = Array.isArray(body?.queries) ? [body, ...body.queries] : [body];
  return queries.filter((query): query is { params: unknown[] } => Array.isArray(query?.params));
}

/** Each list of `params` in it becomes HttpParameters. */
export function parseBody(bytes: Buffer): unknown {
  const body = parseJson(bytes) as Query;
  const queries = queriesIn(body);
  if (queries.length === 0) return body;
  const marked = markLongNumbers(bytes.toString(), isTrusted);
  for (const [index, { params }] of (marked ? queriesIn(JSON.parse(marked)) : queries).entries()) {
    if (params.length > LIMITS.parameters)
      throw overLimit('the number of parameters', params.length, LIMITS.parameters);
    queries[index].params = params.map(toParameter);
  }
  return body;
}

function parseJson(body: Buffer): unknown {
  if (body.length === 0) return undefined;
  if (!isUtf8(body)) throw badRequest('the body is not valid UTF-8');
  const count = body.length > LIMITS.httpBodyValues ? countValues(body) : 0;
  if (count > LIMITS.httpBodyValues) {
    throw overLimit('the number of values in the body', count, LIMITS.httpBodyValues, 'Send large JSON as a string.');
  }
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    throw badRequest(`the body is not valid JSON: ${(error as Error).message}`);
  }
}

// Keeps the digits of JSON numbers that a double cannot hold. JSON.parse gives no access to them, so they pass through
// it as strings that start with a mark.

/** Random, so that no client can put it in a body. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]*)"`, 'g');
const MAY_BE_LONG = /\d[\d.]{15}|[eE]-0*\d{3}/;
const NUMBER = /-?([\d.]+)(?:[eE][-+]?\d+)?/y;
const EXACT_DIGITS = 15;
const SMALLEST_EXACT = 1e-307;

function losesDigits(text: string, mantissa: string): boolean {
  const value = Number(text);
  if (String(value) === text) return false;
  const digits = mantissa.replace('.', '');
  const first = digits.search(/[1-9]/);
  return first >= 0 && (/[1-9]/.test(digits.slice(first + EXACT_DIGITS)) || Math.abs(value) < SMALLEST_EXACT);
}

/** Nothing if the JSON, which must be valid, has no such number. Only those that `isKept` accepts count. */
function markLongNumbers(json: string, isKept: (value: number) => boolean): string | undefined {
  if (!MAY_BE_LONG.test(json)) return undefined;
  const pieces: string[] = [];
  let [copied, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (character === '\\') at++;
    else if (!inString && (character === '-' || (character >= '0' && character <= '9'))) {
      NUMBER.lastIndex = at;
      const [text, mantissa] = NUMBER.exec(json) as RegExpExecArray;
      if (losesDigits(text, mantissa) && isKept(Number(text))) {
        pieces.push(json.slice(copied, at), `"${MARK}${text}"`);
        copied = at + text.length;
      }
      at += text.length - 1;
    }
  }
  return pieces.length === 0 ? undefined : pieces.join('') + json.slice(copied);
}

function isMarked(value: string): boolean {
  return value.startsWith(MARK);
}

function unmarked(json: string): string {
  return json.replace(MARKED, '$1');
}
