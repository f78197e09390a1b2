// Letter case, which in the C collation only ASCII letters have.

import { chargeSteps } from '../../../base/task.ts';
import { spendOnText } from '../../types/string.ts';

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

export function lower(text: string): string {
  spendOnText(text.length);
  return NOT_ASCII.test(text) ? recase(text, () => false) : text.toLowerCase();
}

export function upper(text: string): string {
  spendOnText(text.length);
  return NOT_ASCII.test(text) ? recase(text, () => true) : text.toUpperCase();
}

export function initcap(text: string): string {
  return recase(text, (previous) => !isLetter(previous) && (previous < 0x30 || previous > 0x39));
}
