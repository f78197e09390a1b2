// fuzzystrmatch: the distance between two strings, and codes for how a name sounds.

import { doubleMetaphone } from 'double-metaphone';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { countCharacters } from '../../types/string.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, scalar } from '../routine.ts';
import { upper } from '../strings/case.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';
import { metaphone } from './metaphone.ts';

const { text, int4 } = Types;
const LONGEST = 255;

function levenshtein(_: CallFrame, source: string, target: string, insert = 1, remove = 1, replace = 1): number {
  if (source === '' || target === '') return (countCharacters(target) * insert + countCharacters(source) * remove) | 0;
  if (Math.max(countCharacters(source), countCharacters(target)) > LONGEST)
    throw invalidParameter(`levenshtein argument exceeds maximum length of ${LONGEST} characters`);
  const [from, to] = [source, target].map((value) => Array.from(value, (each) => each.codePointAt(0)));
  chargeSteps(2 * from.length * to.length);
  const costs = Int32Array.from({ length: to.length + 1 }, (_, count) => count * insert);
  for (const character of from) {
    let diagonal = costs[0];
    costs[0] += remove;
    for (let at = 1; at <= to.length; at++) {
      const replaced = diagonal + (character === to[at - 1] ? 0 : replace);
      diagonal = costs[at];
      costs[at] = Math.min(replaced, diagonal + remove, costs[at - 1] + insert);
    }
  }
  return costs[to.length];
}

/** Past the bound, any greater number is a right answer. */
function boundedLevenshtein(frame: CallFrame, source: string, target: string, ...numbers: number[]): number {
  const bound = numbers.at(-1) as number;
  const distance = levenshtein(frame, source, target, ...numbers.slice(0, -1));
  return bound < 0 || source === '' || target === '' ? distance : Math.min(distance, bound + 1);
}

const SOUNDS = ['BFPV', 'CGJKQSXZ', 'DT', 'L', 'MN', 'R'];

function soundex(_: CallFrame, name: string): string {
  chargeSteps(10 * name.length);
  const letters = upper(name).replace(/^[^A-Z]+/, '');
  const digitAt = (at: number): number => SOUNDS.findIndex((group) => group.includes(letters[at])) + 1;
  let code = letters.slice(0, 1);
  for (let at = 1; at < letters.length && code.length < 4; at++) {
    if (digitAt(at) > 0 && digitAt(at) !== digitAt(at - 1)) code += digitAt(at);
  }
  return code === '' ? '' : code.padEnd(4, '0');
}

function difference(frame: CallFrame, a: string, b: string): number {
  const [some, others] = [soundex(frame, a), soundex(frame, b)];
  return [0, 1, 2, 3].filter((at) => some[at] === others[at]).length;
}

function limitedMetaphone(_: CallFrame, word: string, length: number): string {
  if (word === '') return '';
  if (Buffer.byteLength(word) > LONGEST)
    throw invalidParameter(`argument exceeds the maximum length of ${LONGEST} bytes`);
  if (length > LONGEST) throw invalidParameter(`output exceeds the maximum length of ${LONGEST} bytes`);
  if (length <= 0) throw new SqlError(SqlState.zeroLengthCharacterString, 'output cannot be empty string');
  chargeSteps(100 * word.length);
  return metaphone(upper(word), length);
}

export const fuzzystrmatch: ExtensionDefinition = {
  name: 'fuzzystrmatch',
  versions: versionsUpTo(2).slice(1),
  comment: 'determine similarities and distance between strings',
  functions: [
    ...[[], [int4, int4, int4]].flatMap((costs) => [
      scalar('levenshtein', [text, text, ...costs], int4, levenshtein),
      scalar('levenshtein_less_equal', [text, text, ...costs, int4], int4, boundedLevenshtein),
    ]),
    ...['soundex', 'text_soundex'].map((name) => scalar(name, [text], text, soundex)),
    scalar('difference', [text, text], int4, difference),
    scalar('metaphone', [text, int4], text, limitedMetaphone),
    ...['dmetaphone', 'dmetaphone_alt'].map((name, which) =>
      scalar(name, [text], text, (_, word: string) => {
        chargeSteps(200 + 100 * word.length);
        return doubleMetaphone(word)[which].slice(0, 4);
      }),
    ),
  ],
};
