// Request bodies. They are parsed in one piece, so their cost is bounded first.

import { isUtf8 } from 'node:buffer';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { HttpParameter } from '../threads/protocol.ts';
import { badRequest } from './error-responses.ts';
import { isMarked, markLongNumbers, unmarked } from './long-numbers.ts';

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

function arrayLiteral(items: readonly unknown[]): string {
  const texts = items.map((item) => {
    if (item === null) return 'NULL';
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
      ? { json, literal: arrayLiteral(value), isNested: value.some(Array.isArray) }
      : { json };
  } catch (error) {
    throw error instanceof RangeError ? badRequest('a parameter is nested too deeply') : error;
  }
}

/** Its `params`, if it has a list of them, become HttpParameters. */
export function parseBody(bytes: Buffer): unknown {
  const body = parseJson(bytes) as { params?: unknown } | null | undefined;
  if (!Array.isArray(body?.params)) return body;
  if (body.params.length > LIMITS.parameters)
    throw overLimit('the number of parameters', body.params.length, LIMITS.parameters);
  const marked = markLongNumbers(bytes.toString(), isTrusted);
  body.params = (marked ? JSON.parse(marked).params : body.params).map(toParameter);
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
