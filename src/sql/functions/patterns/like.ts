// LIKE. A pattern is cut at each %, and each piece takes its first place after the last, so nothing is ever undone.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { countCharacters, isHighSurrogate } from '../../types/string.ts';
import type { Type } from '../../types/type.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { lower } from '../strings/case.ts';
import { find, hasAt } from '../strings/search.ts';

const { text, bpchar, bool } = Types;
const STEPS_PER_PATTERN_CHARACTER = 32;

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

/** Where the piece's first match from here on ends, or -1. */
function matchFirst(value: string, piece: Piece, from: number, work: Work): number {
  const attemptSteps = piece.reduce((steps, run) => steps + 4 + Math.min(run.length, 64) + (run.length >> 3), 0);
  for (let start = from; start <= value.length; start = nextCharacter(value, start)) {
    start = find(value, piece[0], start, work);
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
  for (let index = 1; index < last && at >= 0; index++) at = matchFirst(value, pieces[index], at, work);
  const start = startOfLast(value, pieces[last]);
  return at >= 0 && start >= at && matchAt(value, pieces[last], start) >= 0;
}

/** A call site keeps its last pattern if it is this short. Plans are cached, and their memory is not reserved. */
const KEPT_PATTERN_CHARACTERS = 256;

function likeOperator(symbol: string, subject: Type): ScalarRoutine {
  const isNegated = symbol.startsWith('!');
  const ignoresCase = symbol.endsWith('*');
  const bind: ScalarRoutine['bind'] = () => {
    let kept = { pattern: '', pieces: [['']] };
    return (_, value: string, pattern: string) => {
      let { pieces } = kept;
      if (pattern !== kept.pattern) {
        pieces = compile(ignoresCase ? lower(pattern) : pattern);
        if (pattern.length <= KEPT_PATTERN_CHARACTERS) kept = { pattern, pieces };
      }
      return matches(ignoresCase ? lower(value) : value, pieces) !== isNegated;
    };
  };
  return { kind: 'scalar', name: symbol, args: [subject, text], result: bool, bind };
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
  operators: ['~~', '!~~', '~~*', '!~~*'].flatMap((symbol) => [text, bpchar].map((type) => likeOperator(symbol, type))),
  functions: [scalar('like_escape', [text, text], text, likeEscape)],
};
