// Between a JSON string, with its quotes and escapes, and the text that it stands for.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { isHighSurrogate } from '../string.ts';
import { checkValueSize } from '../value-errors.ts';
import { checkKeyLength } from './budget.ts';

/** A longer string is converted in pieces. */
export const PIECE_CHARACTERS = 16 * 1024;
const LONGEST_ESCAPE = '\\u0000'.length;
const NEEDS_ESCAPE = /[^ !#-[\]-\uffff]/;

export function jsonSyntaxError(detail: string): SqlError {
  return new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type json', { detail });
}

/** json may hold escapes that text cannot, so they are refused only here. */
export function checkedText(value: string): string {
  if (!value.isWellFormed()) throw jsonSyntaxError('Unicode surrogates must come in pairs.');
  if (!value.includes('\0')) return value;
  throw new SqlError(SqlState.untranslatableCharacter, 'unsupported Unicode escape sequence', {
    detail: '\\u0000 cannot be converted to text.',
  });
}

export function decodeString(token: string): string {
  if (!token.includes('\\')) return token.slice(1, -1);
  spend(2 + (token.length >> 4));
  return checkedText(JSON.parse(token));
}

export function encodeString(value: string): string {
  spend(value.length >> 5);
  return NEEDS_ESCAPE.test(value) ? JSON.stringify(value) : `"${value}"`;
}

export function encodeKey(key: string): string {
  checkKeyLength(key.length);
  const token = encodeString(key);
  checkKeyLength(token.length - 2);
  return token;
}

/** The end of a piece that starts at `start`, which is never inside an escape. */
function pieceEnd(token: string, start: number): number {
  const end = start + PIECE_CHARACTERS;
  if (end >= token.length - 1) return token.length - 1;
  const near = token.slice(end - LONGEST_ESCAPE, end).lastIndexOf('\\');
  if (near < 0) return end;
  const last = end - LONGEST_ESCAPE + near;
  let first = last;
  while (first > start && token[first - 1] === '\\') first--;
  return (last - first) % 2 === 0 ? last : last + 1;
}

export function* decodeInSteps(token: string): Task<string> {
  if (token.length <= PIECE_CHARACTERS || !token.includes('\\')) return decodeString(token);
  let value = '';
  for (let start = 1, end: number; start < token.length - 1; start = end) {
    end = pieceEnd(token, start);
    value += JSON.parse(`"${token.slice(start, end)}"`);
    if (sliceOver(PIECE_CHARACTERS >> 4)) yield;
  }
  return checkedText(value);
}

export function* encodeInSteps(value: string): Task<string> {
  let token = '"';
  for (let start = 0, end: number; start < value.length; start = end) {
    end = start + PIECE_CHARACTERS;
    if (isHighSurrogate(value.charCodeAt(end - 1))) end++;
    token += encodeString(value.slice(start, end)).slice(1, -1);
    checkValueSize(token.length);
    if (sliceOver()) yield;
  }
  return `${token}"`;
}
