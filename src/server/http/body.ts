// Request bodies. They are parsed on the main thread, in one piece, so their cost is bounded first.
import { isUtf8 } from 'node:buffer';
import { LIMITS, overLimit } from '../../base/limits.ts';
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

export function parseBody(body: Buffer): unknown {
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
