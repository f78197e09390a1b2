// Ties the parser's constants to the lexer's literals, and places in a statement to places in its request.
// The parser folds a minus sign into the number after it, so a literal has two ordinals: even as written, odd negated.

import { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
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
  const place = location ?? (position as number);
  // Give no position in a very long text, since counting its characters cannot be paused.
  if (place < 0 || offset + place > LIMITS.longTextCharacters) return new SqlError(error.code, error.message, fields);
  const inText = location === undefined ? place : positionOfByte(text, location);
  const before = characterCount(request.slice(0, offset));
  return new SqlError(error.code, error.message, { ...fields, position: before + inText });
}

function positionOfByte(text: string, location: number): number {
  return characterCount(Buffer.from(text.slice(0, location)).toString('utf8', 0, location)) + 1;
}

/** PostgreSQL counts a surrogate pair as one character. */
function characterCount(text: string): number {
  let count = text.length;
  for (let at = 0; at < text.length; at++) if ((text.charCodeAt(at) & 0xfc00) === 0xdc00) count--;
  return count;
}
