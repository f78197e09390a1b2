// LIKE. A pattern is cut at each %, and each piece takes its first place after the last, so nothing is ever undone.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { atOnceIfShort, chargeSteps, sliceOver, type Task, Work } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { countCharacters, isHighSurrogate } from '../../types/string.ts';
import type { Type } from '../../types/type.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { lower } from '../strings/case.ts';
import { find, hasAt } from '../strings/search.ts';

const { text, bpchar, bytea, bool } = Types;
const STEPS_PER_PATTERN_CHARACTER = 32;
const STEPS_AT_ONCE = 200_000;

/** Literal runs, with one _ between each and the next. */
type Piece = string[];

function compile(pattern: string): Piece[] {
  chargeSteps(STEPS_PER_PATTERN_CHARACTER * pattern.length);
  const pieces: Piece[] = [['']];
  for (let at = 0; at < pattern.length; at++) {
    const piece = pieces[pieces.length - 1];
    if (pattern[at] === '%') pieces.push(['']);
    else if (pattern[at] === '_') piece.push('');
    else if (pattern[at] !== '\\' || ++at < pattern.length) piece[piece.length - 1] += pattern[at];
    else throw new SqlError(SqlState.invalidEscapeSequence, 'LIKE pattern must not end with escape character');
  }
  return pieces;
}

function nextCharacter(value: string, at: number): number {
  return at + (isHighSurrogate(value.charCodeAt(at)) ? 2 : 1);
}

/** Where the piece ends if it starts here, or -1. */
function matchAt(value: string, piece: Piece, start: number): number {
  let at = start;
  for (let index = 0; index < piece.length; index++) {
    if (index > 0) at = nextCharacter(value, at);
    if (at > value.length || !hasAt(value, piece[index], at)) return -1;
    at += piece[index].length;
  }
  return at;
}

function attemptStepsOf(piece: Piece): number {
  return piece.reduce((steps, run) => steps + 4 + Math.min(run.length, 64) + (run.length >> 3), 0);
}

/** Where the piece's first match ends, of those that start from here and before `until`, or -1. */
function matchFirst(value: string, piece: Piece, from: number, until: number, work: Work): number {
  const attemptSteps = attemptStepsOf(piece);
  const searched = value.slice(0, until + piece[0].length);
  for (let start = from; start <= until; start = nextCharacter(value, start)) {
    start = find(searched, piece[0], start, work);
    if (start < 0) break;
    work.add(attemptSteps);
    const end = matchAt(value, piece, start);
    if (end >= 0) return end;
  }
  return -1;
}

/** Where the piece would have to start to reach the end. */
function startOfLast(value: string, piece: Piece): number {
  let at = value.length;
  for (let index = piece.length - 1; index > 0; index--) {
    at -= piece[index].length;
    at -= isHighSurrogate(value.charCodeAt(at - 2)) ? 2 : 1;
  }
  return at - piece[0].length;
}

function matches(value: string, pieces: readonly Piece[]): boolean {
  let at = matchAt(value, pieces[0], 0);
  if (at < 0 || pieces.length === 1) return at === value.length;
  const work = new Work();
  const last = pieces.length - 1;
  for (let index = 1; index < last && at >= 0; index++) at = matchFirst(value, pieces[index], at, value.length, work);
  return at >= 0 && endsWith(value, pieces[last], at);
}

function endsWith(value: string, piece: Piece, from: number): boolean {
  const start = startOfLast(value, piece);
  return start >= from && matchAt(value, piece, start) >= 0;
}

/** The index, or the next if it would cut a character in two. */
function wholeUpTo(value: string, index: number): number {
  return Math.min(value.length, isHighSurrogate(value.charCodeAt(index - 1)) ? index + 1 : index);
}

/** As `matches`, a stretch of the text at a time. */
function* matchesInSteps(
  written: string,
  pieces: readonly Piece[],
  fold: ((text: string) => string) | undefined,
  isNegated: boolean,
): Task<boolean> {
  let value = written;
  if (fold) {
    const parts: string[] = [];
    for (let at = 0; at < written.length; ) {
      const end = wholeUpTo(written, at + STEPS_AT_ONCE / 16);
      parts.push(fold(written.slice(at, end)));
      at = end;
      if (sliceOver()) yield;
    }
    value = parts.join('');
  }
  let at = matchAt(value, pieces[0], 0);
  if (at < 0 || pieces.length === 1) return (at === value.length) !== isNegated;
  for (const piece of pieces.slice(1, -1)) {
    const stretch = Math.ceil(STEPS_AT_ONCE / (16 + attemptStepsOf(piece)));
    let from = at;
    for (at = -1; at < 0; ) {
      const until = wholeUpTo(value, from + stretch);
      at = matchFirst(value, piece, from, until, new Work());
      if (at < 0 && until === value.length) return isNegated;
      from = until;
      if (sliceOver()) yield;
    }
  }
  return endsWith(value, pieces[pieces.length - 1], at) !== isNegated;
}

/** A call site keeps its last pattern if it is this short. Plans are cached, and their memory is not reserved. */
const KEPT_PATTERN_CHARACTERS = 256;

function likeOperator(symbol: string, subject: Type): ScalarRoutine {
  const isNegated = symbol.startsWith('!');
  const ignoresCase = symbol.endsWith('*');
  const bind: ScalarRoutine['bind'] = ({ casing }) => {
    const fold = ignoresCase ? (part: string) => lower(part, casing) : undefined;
    let kept = { pattern: '', pieces: [['']] };
    return (_, value: string, pattern: string) => {
      let { pieces } = kept;
      if (pattern !== kept.pattern) {
        pieces = compile(fold ? fold(pattern) : pattern);
        if (pattern.length <= KEPT_PATTERN_CHARACTERS) kept = { pattern, pieces };
      }
      if (value.length * (32 + 4 * pattern.length) > STEPS_AT_ONCE)
        return atOnceIfShort(() => matchesInSteps(value, pieces, fold, isNegated));
      return matches(fold ? fold(value) : value, pieces) !== isNegated;
    };
  };
  return {
    kind: 'scalar',
    name: symbol,
    args: [subject, text],
    result: bool,
    mayBeLong: true,
    collates: ignoresCase ? 'case' : undefined,
    bind,
  };
}

/** Each byte stands for one character. */
function asText(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
}

function byteaOperator(symbol: string): ScalarRoutine {
  const onText = likeOperator(symbol, text);
  const bind: ScalarRoutine['bind'] = (types) => {
    const body = onText.bind(types);
    return (frame, ...args: Uint8Array[]) => body(frame, ...(args.map(asText) as never[]));
  };
  return { ...onText, args: [bytea, bytea], bind };
}

export function checkEscape(escapeCharacter: string): void {
  if (countCharacters(escapeCharacter) <= 1) return;
  const hint = 'Escape string must be empty or one character.';
  throw new SqlError(SqlState.invalidEscapeSequence, 'invalid escape string', { hint });
}

/** Rewrites a pattern with another escape character, or none, to use the backslash. */
function likeEscape(_: CallFrame, pattern: string, escapeCharacter: string): string {
  checkEscape(escapeCharacter);
  chargeSteps(STEPS_PER_PATTERN_CHARACTER * pattern.length);
  let result = '';
  let isEscaped = false;
  for (const character of pattern) {
    const escapes: boolean = !isEscaped && character === escapeCharacter;
    if (escapes) result += '\\';
    else result += character === '\\' && !isEscaped ? '\\\\' : character;
    isEscaped = escapes;
  }
  return result;
}

export const likePatterns: Library = {
  operators: [
    ...['~~', '!~~', '~~*', '!~~*'].flatMap((symbol) => [text, bpchar].map((type) => likeOperator(symbol, type))),
    ...['~~', '!~~'].map(byteaOperator),
  ],
  functions: [
    scalar('like_escape', [text, text], text, likeEscape),
    scalar('like_escape', [bytea, bytea], bytea, (frame, pattern: Uint8Array, escapeByte: Uint8Array) =>
      Buffer.from(likeEscape(frame, asText(pattern), asText(escapeByte)), 'latin1'),
    ),
  ],
};
