// Functions that measure, cut and rearrange text. Positions count characters from one.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { checkInt4 } from '../../types/integer.ts';
import { Types } from '../../types/registry/builtin.ts';
import { compareText, countCharacters, isHighSurrogate, skipCharacters, spendOnText } from '../../types/string.ts';
import { trimPadding } from '../../types/text.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { concatenate, repeat, TextBuilder } from './builder.ts';
import { casefold, initcap, lower, upper } from './case.ts';
import { find, hasAt, replaceAll, split } from './search.ts';

const { text, bpchar, int4, bool } = Types;

/** For loops that make a string of each character. */
const STEPS_PER_CHARACTER = 16;

function negativeLength(): SqlError {
  return new SqlError(SqlState.substringError, 'negative substring length not allowed');
}

/** The characters to pass over, and then to keep, for `substring(... FROM start FOR length)`. */
export function substringRange(start: number, length: number): [skipped: number, kept: number] {
  if (length < 0) throw negativeLength();
  return [Math.max(start - 1, 0), Math.max(length + Math.min(start - 1, 0), 0)];
}

function substring(value: string, start: number, length = Infinity): string {
  const [skipped, kept] = substringRange(start, length);
  const from = skipCharacters(value, skipped);
  return value.slice(from, skipCharacters(value, kept, from));
}

/** The index after `count` characters, or before the last `-count`. */
function cutAt(value: string, count: number): number {
  return skipCharacters(value, count >= 0 ? count : Math.max(countCharacters(value) + count, 0));
}

function overlay(_: CallFrame, value: string, insert: string, start: number, length = countCharacters(insert)): string {
  if (start <= 0) throw negativeLength();
  return concatenate(concatenate(substring(value, 1, start - 1), insert), substring(value, checkInt4(start + length)));
}

function position(_: CallFrame, value: string, needle: string): number {
  const at = find(value, needle, 0, new Work());
  return at < 0 ? 0 : countCharacters(value.slice(0, at)) + 1;
}

/** Takes any of the characters off the chosen ends. */
export function trim(value: string, characters: string, side: 'btrim' | 'ltrim' | 'rtrim'): string {
  const work = new Work();
  const isTrimmed = (from: number, to: number): boolean => {
    work.add(STEPS_PER_CHARACTER + (characters.length >> 2));
    return characters.includes(value.slice(from, to));
  };
  let start = 0;
  let end = value.length;
  while (side !== 'rtrim' && start < end) {
    const next = start + (isHighSurrogate(value.charCodeAt(start)) ? 2 : 1);
    if (!isTrimmed(start, next)) break;
    start = next;
  }
  while (side !== 'ltrim' && start < end) {
    const previous = end - (isHighSurrogate(value.charCodeAt(end - 2)) ? 2 : 1);
    if (!isTrimmed(previous, end)) break;
    end = previous;
  }
  return value.slice(start, end);
}

export const TRIM_SIDES = ['btrim', 'ltrim', 'rtrim'] as const;

export function pad(value: string, length: number, fill: string, side: 'lpad' | 'rpad'): string {
  const missing = length - countCharacters(value);
  if (missing <= 0 || fill === '') return substring(value, 1, Math.max(length, 0));
  const fillLength = countCharacters(fill);
  const padding = repeat(fill, Math.floor(missing / fillLength)) + substring(fill, 1, missing % fillLength);
  return side === 'lpad' ? concatenate(padding, value) : concatenate(value, padding);
}

function splitPart(_: CallFrame, value: string, delimiter: string, field: number): string {
  if (field === 0) throw invalidParameter('field position must not be zero');
  return (field < 0 ? split(value, delimiter).at(field) : split(value, delimiter, field)[field - 1]) ?? '';
}

function translate(_: CallFrame, value: string, from: string, to: string): string {
  chargeSteps(STEPS_PER_CHARACTER * (value.length + 4 * from.length + to.length));
  const targets = [...to];
  const replacements = new Map([...from].map((character, at) => [character, targets[at] ?? ''] as const).reverse());
  const result = new TextBuilder();
  for (const character of value) result.add(replacements.get(character) ?? character);
  return result.finish();
}

function reverse(value: string): string {
  chargeSteps(STEPS_PER_CHARACTER * value.length);
  return [...value].reverse().join('');
}

function character(code: number): string {
  if (code < 0) throw invalidParameter('character number must be positive');
  const refuse = (message: string): never => {
    throw new SqlError(SqlState.programLimitExceeded, message);
  };
  if (code === 0) refuse('null character not permitted');
  if (code > 0x10ffff) refuse(`requested character too large for encoding: ${code}`);
  if (code >= 0xd800 && code <= 0xdfff) refuse(`requested character not valid for encoding: ${code}`);
  return String.fromCodePoint(code);
}

function octetLength(value: string): number {
  spendOnText(value.length);
  return Buffer.byteLength(value);
}

const lengths: ScalarRoutine[] = [
  ...['length', 'char_length', 'character_length'].flatMap((name) => [
    scalar(name, [text], int4, (_, value: string) => countCharacters(value)),
    scalar(name, [bpchar], int4, (_, value: string) => countCharacters(trimPadding(value))),
  ]),
  ...[text, bpchar].map((type) => scalar('octet_length', [type], int4, (_, value: string) => octetLength(value))),
  scalar('bit_length', [text], int4, (_, value: string) => 8 * octetLength(value)),
];

const cuts: ScalarRoutine[] = [
  ...['substring', 'substr'].flatMap((name) => [
    scalar(name, [text, int4], text, (_, value: string, start: number) => substring(value, start)),
    scalar(name, [text, int4, int4], text, (_, value: string, start: number, n: number) => substring(value, start, n)),
  ]),
  scalar('left', [text, int4], text, (_, value: string, count: number) => value.slice(0, cutAt(value, count))),
  scalar('right', [text, int4], text, (_, value: string, count: number) =>
    count === 0 ? '' : value.slice(cutAt(value, -count)),
  ),
  ...TRIM_SIDES.flatMap((side) =>
    [[text], [text, text]].map((args) =>
      scalar(side, args, text, (_, value: string, characters: string = ' ') => trim(value, characters, side)),
    ),
  ),
  scalar('split_part', [text, text, int4], text, splitPart),
];

const startsWith = (_: CallFrame, value: string, prefix: string): boolean => hasAt(value, prefix, 0);

export const textFunctions: Library = {
  operators: [
    scalar('||', [text, text], text, (_, a: string, b: string) => concatenate(a, b)),
    scalar('^@', [text, text], bool, startsWith),
    // Those of text_pattern_ops, which compare by code point under any collation.
    scalar('~<~', [text, text], bool, (_, a: string, b: string) => compareText(a, b) < 0),
    scalar('~<=~', [text, text], bool, (_, a: string, b: string) => compareText(a, b) <= 0),
    scalar('~>=~', [text, text], bool, (_, a: string, b: string) => compareText(a, b) >= 0),
    scalar('~>~', [text, text], bool, (_, a: string, b: string) => compareText(a, b) > 0),
  ],
  functions: [
    ...lengths,
    ...cuts,
    scalar('reverse', [text], text, (_, value: string) => reverse(value)),
    ...Object.entries({ lower, upper, casefold, initcap }).map(
      ([name, change]): ScalarRoutine => ({
        ...{ kind: 'scalar', name, args: [text], result: text, collates: 'case' },
        bind:
          ({ casing }) =>
          (_, value: string) =>
            change(value, casing),
      }),
    ),
    ...(['lpad', 'rpad'] as const).flatMap((side) =>
      [[], [text]].map((rest) =>
        scalar(side, [text, int4, ...rest], text, (_, value: string, length: number, fill: string = ' ') =>
          pad(value, length, fill, side),
        ),
      ),
    ),
    ...['position', 'strpos'].map((name) => scalar(name, [text, text], int4, position)),
    scalar('starts_with', [text, text], bool, startsWith),
    scalar('overlay', [text, text, int4], text, overlay),
    scalar('overlay', [text, text, int4, int4], text, overlay),
    scalar('repeat', [text, int4], text, (_, value: string, times: number) => repeat(value, times)),
    scalar('replace', [text, text, text], text, (_, value: string, from: string, to: string) =>
      replaceAll(value, from, to),
    ),
    scalar('translate', [text, text, text], text, translate),
    scalar('ascii', [text], int4, (_, value: string) => value.codePointAt(0) ?? 0),
    scalar('chr', [int4], text, (_, code: number) => character(code)),
  ],
};
