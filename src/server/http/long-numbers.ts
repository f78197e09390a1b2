// Keeps the digits of JSON numbers that a double cannot hold. JSON.parse gives no access to them, so they pass through
// it as strings that start with a mark.
import { randomUUID } from 'node:crypto';

/** Random, so that no client can put it in a body. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]*)"`, 'g');
const MAY_BE_LONG = /\d[\d.]{15}|[eE]-0*\d{3}/;
const NUMBER = /-?([\d.]+)(?:[eE][-+]?\d+)?/y;
const EXACT_DIGITS = 15;
const SMALLEST_EXACT = 1e-307;

function losesDigits(text: string, mantissa: string): boolean {
  const value = Number(text);
  if (String(value) === text) return false;
  const digits = mantissa.replace('.', '');
  const first = digits.search(/[1-9]/);
  return first >= 0 && (/[1-9]/.test(digits.slice(first + EXACT_DIGITS)) || Math.abs(value) < SMALLEST_EXACT);
}

/** Nothing if the JSON, which must be valid, has no such number. Only those that `isKept` accepts count. */
export function markLongNumbers(json: string, isKept: (value: number) => boolean): string | undefined {
  if (!MAY_BE_LONG.test(json)) return undefined;
  const pieces: string[] = [];
  let [copied, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (character === '\\') at++;
    else if (!inString && (character === '-' || (character >= '0' && character <= '9'))) {
      NUMBER.lastIndex = at;
      const [text, mantissa] = NUMBER.exec(json) as RegExpExecArray;
      if (losesDigits(text, mantissa) && isKept(Number(text))) {
        pieces.push(json.slice(copied, at), `"${MARK}${text}"`);
        copied = at + text.length;
      }
      at += text.length - 1;
    }
  }
  return pieces.length === 0 ? undefined : pieces.join('') + json.slice(copied);
}

export function isMarked(value: string): boolean {
  return value.startsWith(MARK);
}

export function unmarked(json: string): string {
  return json.replace(MARKED, '$1');
}
