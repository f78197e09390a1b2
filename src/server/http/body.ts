// Request bodies. They are parsed in one piece, so their cost is bounded first.

import { isUtf8 } from 'node:buffer';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { HttpParameter } from '../threads/protocol.ts';
import { badRequest } from './errors.ts';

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

function checkExact(_key: string, value: unknown): unknown {
  if (typeof value !== 'number') return value;
  const size = Math.abs(value);
  if (size <= Number.MAX_SAFE_INTEGER || (size >= EXPONENT_FROM && Number.isFinite(size))) return value;
  throw new SqlError(SqlState.numericValueOutOfRange, `a parameter near ${value} is too large for a JSON number`, {
    hint: 'Send it as a string.',
  });
}

function arrayLiteral(items: readonly unknown[]): string {
  const texts = items.map((item) => {
    if (item === null) return 'NULL';
    return `"${(typeof item === 'string' ? item : JSON.stringify(item)).replace(/["\\]/g, '\\$&')}"`;
  });
  return `{${texts.join(',')}}`;
}

/** Only the executor knows a parameter's type, and converting a long one there could not pause. */
function toParameter(value: unknown): HttpParameter {
  if (value === null || typeof value === 'string') return value;
  if (Number.isSafeInteger(value)) return value as number;
  try {
    const json = JSON.stringify(value, checkExact);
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
  body.params = body.params.map(toParameter);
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
