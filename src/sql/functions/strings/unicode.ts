// Unicode's normal forms, escapes and version.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';

const { bool, text } = Types;
const NOT_ASCII = /[^\0-\x7f]/;
/** With the two half-width sound marks, which decompose into combining ones. */
const MARKS = /[\p{M}\uff9e\uff9f]{8,}/gu;
/** One character can decompose into eighteen. */
const STEPS_PER_CHARACTER = 18;

function normalize(_: CallFrame, value: string, written = 'NFC'): string {
  const form = written.toUpperCase();
  if (!/^NFK?[CD]$/.test(form)) throw invalidParameter(`invalid normalization form: ${quoted(written)}`);
  spendOnText(value.length);
  if (!NOT_ASCII.test(value)) return value;
  const work = new Work();
  work.add(STEPS_PER_CHARACTER * value.length);
  // A run of combining marks is put in order by insertion.
  for (const [run] of value.matchAll(MARKS)) work.add(4 * run.length ** 2);
  return value.normalize(form);
}

function isNormalized(context: CallFrame, value: string, form?: string): boolean {
  return normalize(context, value, form) === value;
}

const ESCAPE = /\\(?:\\|u?([\da-fA-F]{4})|\+([\da-fA-F]{6})|U([\da-fA-F]{8}))?/g;
const LONE_SURROGATE = /\p{Cs}/u;

function unescapeUnicode(_: CallFrame, value: string): string {
  chargeSteps(STEPS_PER_CHARACTER * value.length);
  const result = value.replace(ESCAPE, (whole, short?: string, long?: string, longest?: string) => {
    if (whole === '\\\\') return '\\';
    if (whole === '\\') {
      const hint = 'Unicode escapes must be \\XXXX, \\+XXXXXX, \\uXXXX, or \\UXXXXXXXX.';
      throw new SqlError(SqlState.syntaxError, 'invalid Unicode escape', { hint });
    }
    const code = Number.parseInt(short ?? long ?? longest ?? '', 16);
    if (code > 0 && code <= 0x10ffff) return String.fromCodePoint(code);
    throw invalidParameter(`invalid Unicode code point: ${code.toString(16).toUpperCase().padStart(4, '0')}`);
  });
  if (LONE_SURROGATE.test(result)) throw new SqlError(SqlState.syntaxError, 'invalid Unicode surrogate pair');
  return result;
}

function isAssigned(_: CallFrame, value: string): boolean {
  chargeSteps(4 * value.length);
  return !/\p{Cn}/u.test(value);
}

export const unicodeFunctions: Library = {
  functions: [
    ...[[text], [text, text]].flatMap((args) => [
      scalar('normalize', args, text, normalize),
      scalar('is_normalized', args, bool, isNormalized),
    ]),
    scalar('unistr', [text], text, unescapeUnicode),
    scalar('unicode_assigned', [text], bool, isAssigned),
    ...['unicode_version', 'icu_unicode_version'].map((name) =>
      scalar(name, [], text, () => process.versions.unicode ?? null),
    ),
  ],
};
