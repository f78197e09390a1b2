// The classes of characters in regular expressions, and their other cases: ASCII's in the C collation, or else Unicode's.

import { spend } from '../../../base/task.ts';
import { complement, type Range } from './tree.ts';

/** The first and last character of each range, as in the C locale. */
const ASCII_CLASSES = new Map(
  Object.entries({
    alnum: '09AZaz',
    alpha: 'AZaz',
    ascii: '\0\x7f',
    blank: '\t\t  ',
    cntrl: '\0\x1f\x7f\x7f',
    digit: '09',
    graph: '!~',
    lower: 'az',
    print: ' ~',
    punct: '!/:@[`{~',
    space: '\t\r  ',
    upper: 'AZ',
    word: '09AZ__az',
    xdigit: '09AFaf',
  }).map(([name, ends]) => [
    name,
    Array.from({ length: ends.length / 2 }, (_, i): Range => [ends.charCodeAt(2 * i), ends.charCodeAt(2 * i + 1)]),
  ]),
);

/** A pattern that starts with this, which no text can, has Unicode's letters. */
export const UNICODE_MARK = '\0';

const UNICODE_CLASSES = new Map(
  Object.entries({
    alnum: /[\p{Alphabetic}\d]+/gu,
    alpha: /\p{Alphabetic}+/gu,
    lower: /\p{Lowercase}+/gu,
    upper: /\p{Uppercase}+/gu,
    word: /[\p{Alphabetic}\d_]+/gu,
    space: /\p{White_Space}+/gu,
    punct: /[\p{P}\p{S}]+/gu,
  }),
);
/** The later planes hold no letters, and after the first two there are only ideographs. */
const PLANES: readonly Range[] = [
  [1, 0xd7ff],
  [0xe000, 0x1ffff],
];
const IDEOGRAPHS: Range = [0x20000, 0x3ffff];
const CONTROLS: readonly Range[] = [
  [0, 0x1f],
  [0x7f, 0x9f],
];
const BLOCK = 4096;

function rangesMatching(runs: RegExp): readonly Range[] {
  const ranges: Range[] = '\u{20000}'.match(runs) ? [IDEOGRAPHS] : [];
  for (const [first, last] of PLANES) {
    for (let from = first; from <= last; from += BLOCK) {
      const codes = new Uint32Array(Math.min(BLOCK, last + 1 - from)).map((_, i) => from + i);
      for (const [run] of String.fromCodePoint(...codes).matchAll(runs)) {
        const end = run.codePointAt(run.length - 2) ?? 0;
        ranges.push([run.codePointAt(0) as number, end > 0xffff ? end : run.charCodeAt(run.length - 1)]);
      }
      spend(BLOCK >> 4);
    }
  }
  return complement(complement(ranges));
}

/** Each is found once for a thread, when it is first needed. */
const found = new Map<RegExp, readonly Range[]>();

function known(runs: RegExp): readonly Range[] {
  const ranges = found.get(runs) ?? rangesMatching(runs);
  found.set(runs, ranges);
  return ranges;
}

export function classNamed(name: string, isUnicode: boolean): readonly Range[] | undefined {
  if (!isUnicode) return ASCII_CLASSES.get(name);
  if (name === 'cntrl') return CONTROLS;
  if (name === 'print') return complement(CONTROLS);
  if (name === 'graph') return complement([...CONTROLS, ...(classNamed('space', true) ?? [])]);
  const runs = UNICODE_CLASSES.get(name);
  return runs ? known(runs) : ASCII_CLASSES.get(name);
}

const CASED = /\p{Changes_When_Casemapped}+/gu;

/** Finding them all takes 100 ms, which one pattern would otherwise spend without a pause. */
export function findUnicodeClasses(): void {
  for (const runs of [...UNICODE_CLASSES.values(), CASED]) known(runs);
}

/** The upper and lower cases of the characters from `first` to `last`, where those are one character too. */
export function otherCases(first: number, last: number): Range[] {
  const others: Range[] = [];
  for (const [from, to] of first === last ? [[first, last]] : known(CASED)) {
    for (let code = Math.max(from, first); code <= Math.min(to, last); code++) {
      const letter = String.fromCodePoint(code);
      for (const other of [letter.toLowerCase(), letter.toUpperCase()]) {
        const point = other.codePointAt(0) as number;
        if (other.length === letter.length && (point < first || point > last)) others.push([point, point]);
      }
      spend(1);
    }
  }
  return others;
}
