// Letter case. Without a `Casing`, as in the C collation, only ASCII letters have one.

import { chargeSteps } from '../../../base/task.ts';
import { spendOnText } from '../../types/string.ts';
import type { Casing } from '../../types/type.ts';

const NOT_ASCII = /[^\0-\x7f]/;
const CASE_BIT = 0x20;

function isLetter(byte: number): boolean {
  return (byte | CASE_BIT) >= 0x61 && (byte | CASE_BIT) <= 0x7a;
}

function recase(text: string, isUpperAfter: (previous: number) => boolean): string {
  chargeSteps(2 * text.length);
  const bytes = Buffer.from(text);
  for (let at = 0, previous = 0; at < bytes.length; previous = bytes[at++]) {
    if (isLetter(bytes[at])) bytes[at] = isUpperAfter(previous) ? bytes[at] & ~CASE_BIT : bytes[at] | CASE_BIT;
  }
  return bytes.toString();
}

const STEPS_PER_LETTER = 16;
/** ICU's words go on past an apostrophe, a full stop between letters, or an underscore. */
const ICU_WORD = /[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}_]|(?<=\p{L})['’.](?=\p{L})){0,10000}/gu;
const PLAIN_WORD = /[\p{Alphabetic}\p{Nd}]{1,10000}/gu;

function isPlain(text: string, casing: Casing | undefined): boolean {
  spendOnText(text.length);
  return !casing?.language && !NOT_ASCII.test(text);
}

export function lower(text: string, casing?: Casing): string {
  if (isPlain(text, casing)) return text.toLowerCase();
  if (!casing) return recase(text, () => false);
  chargeSteps(2 * text.length);
  const { isFull, language } = casing;
  const letters = isFull ? text : text.replaceAll('İ', 'i').replaceAll('Σ', 'σ');
  return language ? letters.toLocaleLowerCase(language) : letters.toLowerCase();
}

export function upper(text: string, casing?: Casing): string {
  if (isPlain(text, casing)) return text.toUpperCase();
  if (!casing) return recase(text, () => true);
  chargeSteps(2 * text.length);
  const { isFull, language } = casing;
  const change = (part: string): string => (language ? part.toLocaleUpperCase(language) : part.toUpperCase());
  const whole = change(text);
  if (isFull || whole.length === text.length) return whole;
  chargeSteps(STEPS_PER_LETTER * text.length);
  return Array.from(text, (letter) => (change(letter).length === letter.length ? change(letter) : letter)).join('');
}

/** The form in which texts that differ only in case are equal. */
export function casefold(text: string, casing?: Casing): string {
  if (!casing?.isFull) return lower(text, casing);
  const full = { isFull: true };
  const fold = (part: string): string => lower(upper(lower(part, full), full), full).replaceAll('ς', 'σ');
  return text.includes('ı') ? text.replace(/[^ı]+/g, fold) : fold(text);
}

export function initcap(text: string, casing?: Casing): string {
  if (!casing) return recase(text, (previous) => !isLetter(previous) && (previous < 0x30 || previous > 0x39));
  chargeSteps(STEPS_PER_LETTER * text.length);
  return text.replace(casing.hasIcuWords ? ICU_WORD : PLAIN_WORD, (word) => {
    const [first] = word;
    const [capital, ...more] = upper(first, casing);
    return capital + lower(more.join('') + word.slice(first.length), casing);
  });
}
