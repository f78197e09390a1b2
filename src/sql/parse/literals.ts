// Ties the parser's constants to the lexer's literals, and places in a statement to places in its request.
// The parser folds a minus sign into the number after it, so a literal has two ordinals: even as written, odd negated.

import { SqlError } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Source } from './lexer.ts';

export function literalIndex(ordinal: number): number {
  return ordinal >> 1;
}

export function literalText(source: Source, ordinal: number): string {
  const text = source.literals[literalIndex(ordinal)];
  return ordinal & 1 ? `-${text}` : text;
}

/** Ordinals by the byte offset that the parser gives their constants. */
export function* locateLiterals({ text, literalStarts }: Source): Task<Map<number, number>> {
  const ordinals = new Map<number, number>();
  let location = 0;
  let counted = 0;
  for (const [index, start] of literalStarts.entries()) {
    location += Buffer.byteLength(text.slice(counted, start));
    if (sliceOver(2 + ((start - counted) >> 7))) yield;
    counted = start;
    ordinals.set(location, 2 * index);
    if (text[start - 1] === '-' && text[start] !== "'") ordinals.set(location - 1, 2 * index + 1);
  }
  return ordinals;
}

/** The error with its `position` counted in the request, given one in the statement or a `location`. */
export function placeInRequest(error: SqlError, { text, request, offset }: Source): SqlError {
  const { location, position, ...fields } = error.fields;
  if (position === undefined && location === undefined) return error;
  const inText = location === undefined ? position : positionOfByte(text, location);
  if (inText === undefined) return new SqlError(error.code, error.message, fields);
  return new SqlError(error.code, error.message, { ...fields, position: characterCount(request, offset) + inText });
}

function positionOfByte(text: string, location: number): number | undefined {
  if (location < 0) return undefined;
  const before = Buffer.from(text.slice(0, location)).toString('utf8', 0, location);
  return characterCount(before, before.length) + 1;
}

/** PostgreSQL counts a surrogate pair as one character. */
function characterCount(text: string, end: number): number {
  const first = text.search(/[\udc00-\udfff]/);
  let count = end;
  for (let at = first; at >= 0 && at < end; at++) if ((text.charCodeAt(at) & 0xfc00) === 0xdc00) count--;
  return count;
}
