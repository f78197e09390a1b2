// The operators and functions of regular expressions and SIMILAR TO.

import { chargeSteps, isPause, type Pause, sliceOver, type Task } from '../../../base/task.ts';
import { checkElementCount, checkedArray } from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { countCharacters, skipCharacters } from '../../types/string.ts';
import type { Row, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import {
  type Body,
  type CallFrame,
  type CallTypes,
  type Library,
  type PausingRoutine,
  pausing,
  type ScalarRoutine,
  type SetRoutine,
  scalar,
  shortOrPausing,
} from '../routine.ts';
import { TextBuilder } from '../strings/builder.ts';
import { UNICODE_MARK } from './classes.ts';
import type { Extent } from './groups.ts';
import { compileRegex, type Match, type Regex } from './regex.ts';
import { similarToRegex } from './similar.ts';

const { text, bpchar, bool, int4 } = Types;
const textArray = arrayOf(text);

function textOf(value: string, extent: Extent | undefined): string | null {
  return extent ? value.slice(...extent) : null;
}

/** The groups of a match, or the whole of it if the pattern has none. */
function captures(value: string, match: Match): readonly Value[] {
  return checkedArray(match.slice(match.length > 1 ? 1 : 0).map((extent) => textOf(value, extent)));
}

function compileSingle(caller: string, pattern: string, flags: string): Regex {
  const regex = compileRegex(pattern, flags);
  if (flags.includes('g')) throw invalidParameter(`${caller}() does not support the "global" option`);
  return regex;
}

function atLeast(least: number, parameter: string, value: number): number {
  if (value < least) throw invalidParameter(`invalid value for parameter "${parameter}": ${value}`);
  return value;
}

/** The index of a one-based position, which is past the end if the position is. */
function indexOfStart(value: string, start: number): number {
  const skipped = atLeast(1, 'start', start) - 1;
  return skipped > countCharacters(value) ? value.length + 1 : skipCharacters(value, skipped);
}

function* substring({ memory }: CallFrame, value: string, pattern: string): Task<Value> {
  const match = yield* compileRegex(pattern, '').first(value, memory);
  return match ? textOf(value, match[match.length > 1 ? 1 : 0]) : null;
}

function* regexpMatch({ memory }: CallFrame, value: string, pattern: string, flags = ''): Task<Value> {
  const match = yield* compileSingle('regexp_match', pattern, flags).first(value, memory);
  return match ? captures(value, match) : null;
}

function* regexpMatches({ memory }: CallFrame, value: string, pattern: string, flags = ''): Iterable<Row | Pause> {
  for (const match of compileRegex(pattern, flags).matches(value, 0, memory, true)) {
    yield isPause(match) ? match : [captures(value, match)];
    if (!isPause(match) && !flags.includes('g')) return;
  }
}

function* negated(test: Task<boolean>): Task<boolean> {
  return !(yield* test);
}

const STEPS_PER_REPLACEMENT_CHARACTER = 16;

/** Replaces the match with this number, or every match for zero. */
function* replace(
  { memory }: CallFrame,
  value: string,
  regex: Regex,
  replacement: string,
  from: number,
  wanted: number,
): Task<string> {
  chargeSteps(STEPS_PER_REPLACEMENT_CHARACTER * replacement.length);
  // Text and escapes alternate.
  const template = replacement.split(/\\([1-9&\\])/);
  const result = new TextBuilder();
  let copied = 0;
  let seen = 0;
  for (const match of regex.matches(value, from, memory, /\\[1-9]/.test(replacement))) {
    if (isPause(match) || sliceOver(2 * template.length)) yield;
    if (isPause(match) || ++seen < wanted) continue;
    result.add(value.slice(copied, match[0][0]));
    for (const [index, part] of template.entries()) {
      const isGroup = index % 2 === 1 && part !== '\\';
      result.add(isGroup ? (textOf(value, match[part === '&' ? 0 : Number(part)]) ?? '') : part);
    }
    copied = match[0][1];
    if (wanted > 0) break;
  }
  result.add(value.slice(copied));
  return result.finish();
}

function regexpReplace(
  frame: CallFrame,
  value: string,
  pattern: string,
  replacement: string,
  flags = '',
): Task<string> {
  return replace(frame, value, compileRegex(pattern, flags), replacement, 0, flags.includes('g') ? 0 : 1);
}

function regexpReplaceFrom(
  frame: CallFrame,
  ...[value, pattern, replacement, start, n = 1, flags = '']: [string, string, string, number, number?, string?]
): Task<string> {
  return replace(
    frame,
    value,
    compileRegex(pattern, flags),
    replacement,
    indexOfStart(value, start),
    atLeast(0, 'n', n),
  );
}

function* regexpCount({ memory }: CallFrame, value: string, pattern: string, start = 1, flags = ''): Task<number> {
  let count = 0;
  for (const match of compileSingle('regexp_count', pattern, flags).matches(
    value,
    indexOfStart(value, start),
    memory,
    false,
  )) {
    if (isPause(match)) yield;
    else count++;
  }
  return count;
}

function* nthExtent(
  { memory }: CallFrame,
  regex: Regex,
  value: string,
  start: number,
  n: number,
  group: number,
): Task<Extent | undefined> {
  let left = atLeast(1, 'n', n);
  const index = atLeast(0, 'subexpr', group) === 1 && regex.groupCount === 0 ? 0 : group;
  for (const match of regex.matches(value, indexOfStart(value, start), memory, index > 0)) {
    if (isPause(match)) yield;
    else if (--left === 0) return match[index];
  }
  return undefined;
}

function* regexpSubstr(
  frame: CallFrame,
  value: string,
  pattern: string,
  start = 1,
  n = 1,
  flags = '',
  group = 0,
): Task<Value> {
  return textOf(value, yield* nthExtent(frame, compileSingle('regexp_substr', pattern, flags), value, start, n, group));
}

function* regexpInstr(
  frame: CallFrame,
  value: string,
  pattern: string,
  ...[start = 1, n = 1, end = 0, flags = '', group = 0]: [number?, number?, number?, string?, number?]
): Task<number> {
  if (end !== 0 && end !== 1) throw invalidParameter(`invalid value for parameter "endoption": ${end}`);
  const extent = yield* nthExtent(frame, compileSingle('regexp_instr', pattern, flags), value, start, n, group);
  return extent ? countCharacters(value.slice(0, extent[end])) + 1 : 0;
}

/** An empty match at either end of the text, or right after another match, splits nothing. */
function* split({ memory }: CallFrame, value: string, regex: Regex): Iterable<[string] | Pause> {
  let from = 0;
  for (const match of regex.matches(value, 0, memory, false)) {
    if (isPause(match)) {
      yield match;
      continue;
    }
    const [[start, end]] = match;
    if (start === value.length || end === from) continue;
    yield [value.slice(from, start)];
    from = end;
  }
  yield [value.slice(from)];
}

function* splitToArray(frame: CallFrame, value: string, pattern: string, flags = ''): Task<Value> {
  const parts: string[] = [];
  for (const part of split(frame, value, compileSingle('regexp_split_to_array', pattern, flags))) {
    if (isPause(part)) yield;
    else checkElementCount(parts.push(part[0]));
  }
  return parts;
}

function splitToTable(frame: CallFrame, value: string, pattern: string, flags = ''): Iterable<Row | Pause> {
  return split(frame, value, compileSingle('regexp_split_to_table', pattern, flags));
}

/** The argument lists of a function that takes a text, a pattern, and then any leading part of `optional`. */
function signatures(...optional: Type[]): Type[][] {
  return Array.from({ length: optional.length + 1 }, (_, count) => [text, text, ...optional.slice(0, count)]);
}

function setOf(name: string, result: Type, body: Body<Iterable<Row | Pause>>): SetRoutine[] {
  return signatures(text).map((args) => ({ kind: 'set', name, args, result, bind: () => body }));
}

/** For a routine whose second argument is a pattern. */
function collating<R extends ScalarRoutine | PausingRoutine | SetRoutine>(routine: R): R {
  if (routine.name === 'similar_to_escape') return routine;
  const bind = (types: CallTypes): Body<unknown> => {
    const body = routine.bind(types);
    if (!types.casing) return body;
    return (frame, value, pattern: string, ...rest) => body(frame, value, (UNICODE_MARK + pattern) as never, ...rest);
  };
  return { ...routine, collates: 'case', bind };
}

export const regexPatterns: Library = {
  operators: ['~', '!~', '~*', '!~*']
    .flatMap((symbol) => {
      const flags = symbol.endsWith('*') ? 'i' : '';
      const isNegated = symbol.startsWith('!');
      const body = ({ memory }: CallFrame, value: string, pattern: string): Task<boolean> => {
        const test = compileRegex(pattern, flags).finds(value, memory);
        return isNegated ? negated(test) : test;
      };
      return [text, bpchar].map((subject) => shortOrPausing(symbol, [subject, text], bool, body));
    })
    .map(collating),
  functions: [
    ...[[text], [text, text]].map((args) =>
      scalar('similar_to_escape', args, text, (_, pattern: string, escapeCharacter?: string) =>
        similarToRegex(pattern, escapeCharacter),
      ),
    ),
    shortOrPausing('substring', [text, text], text, substring),
    shortOrPausing(
      'substring',
      [text, text, text],
      text,
      (context, value: string, pattern: string, escapeCharacter: string) =>
        substring(
          context,
          value,
          pattern.startsWith(UNICODE_MARK)
            ? UNICODE_MARK + similarToRegex(pattern.slice(1), escapeCharacter)
            : similarToRegex(pattern, escapeCharacter),
        ),
    ),
    ...signatures(text).flatMap((args) => [
      shortOrPausing('regexp_like', args, bool, ({ memory }, value: string, pattern: string, flags: string = '') =>
        compileSingle('regexp_like', pattern, flags).finds(value, memory),
      ),
      shortOrPausing('regexp_match', args, textArray, regexpMatch),
      pausing('regexp_replace', [text, ...args], text, regexpReplace),
      pausing('regexp_split_to_array', args, textArray, splitToArray),
    ]),
    ...signatures(text, int4, int4, text)
      .slice(2)
      .map((args) => pausing('regexp_replace', args, text, regexpReplaceFrom)),
    ...signatures(int4, text).map((args) => pausing('regexp_count', args, int4, regexpCount)),
    ...signatures(int4, int4, text, int4).map((args) => pausing('regexp_substr', args, text, regexpSubstr)),
    ...signatures(int4, int4, int4, text, int4).map((args) => pausing('regexp_instr', args, int4, regexpInstr)),
    ...setOf('regexp_matches', textArray, regexpMatches),
    ...setOf('regexp_split_to_table', text, splitToTable),
  ].map(collating),
};
