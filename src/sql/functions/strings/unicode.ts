// Unicode normal forms.

import { Work } from '../../../base/task.ts';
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

export const unicodeFunctions: Library = {
  functions: [[text], [text, text]].flatMap((args) => [
    scalar('normalize', args, text, normalize),
    scalar('is_normalized', args, bool, isNormalized),
  ]),
};
