// hstore. A value is one string: each key, then `N` for NULL or `V` and its value, all ended by NULs.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { badBinary } from '../array-members.ts';
import { extensionType } from '../extension-types.ts';
import { compareKeys } from '../json/writer.ts';
import { checkText, compareText, writeTextKey } from '../string.ts';
import { checkValueSize, quoted } from '../value-errors.ts';
import { BinaryInput, isSpace, packedType, syntaxError } from './packing.ts';

export type Pair = readonly [key: string, value: string | null];

const STEPS_PER_COMPARISON = 8;
const STEPS_PER_PAIR = 120;

/** Of two pairs with one key, the first is kept. */
export function packPairs(pairs: readonly Pair[]): string {
  chargeSteps(STEPS_PER_PAIR * pairs.length);
  const work = new Work();
  const compare = ([a]: Pair, [b]: Pair): number => {
    work.add(STEPS_PER_COMPARISON + ((a.length + b.length) >> 2));
    return compareKeys(a, b);
  };
  const kept = pairs.toSorted(compare).filter(([key], i, sorted) => key !== sorted[i - 1]?.[0]);
  checkValueSize(kept.reduce((size, [key, value]) => size + key.length + (value?.length ?? 0) + 3, 0));
  return kept.map(([key, value]) => (value === null ? `${key}\0N\0` : `${key}\0V${value}\0`)).join('');
}

export function pairsOf(packed: string): Pair[] {
  const work = new Work();
  const pairs: Pair[] = [];
  for (let at = 0; at < packed.length; ) {
    const middle = packed.indexOf('\0', at);
    const end = packed.indexOf('\0', middle + 1);
    work.add(16 + ((end - at) >> 5));
    pairs.push([packed.slice(at, middle), packed[middle + 1] === 'N' ? null : packed.slice(middle + 2, end)]);
    at = end + 1;
  }
  return pairs;
}

function parse(input: string): string {
  const work = new Work();
  const pairs: Pair[] = [];
  let at = 0;
  const unexpected = (): SqlError =>
    at >= input.length
      ? syntaxError('syntax error in hstore: unexpected end of string')
      : syntaxError(
          `syntax error in hstore, near ${quoted(String.fromCodePoint(input.codePointAt(at) as number))} at position ${Buffer.byteLength(input.slice(0, at))}`,
        );
  const skipSpace = (): void => {
    for (; isSpace(input[at]); at++) work.add(1);
  };
  const expect = (character: string): void => {
    if (input[at] !== character) throw unexpected();
    at++;
  };
  const word = (stop: string): string => {
    if (at >= input.length || (input[at] === '=' && stop === '=')) throw unexpected();
    const isQuoted = input[at] === '"';
    if (isQuoted) at++;
    const first = at;
    let text = '';
    let start = at;
    for (; at < input.length; at++) {
      const character = input[at];
      if (isQuoted ? character === '"' : at > first && (character === stop || isSpace(character))) break;
      if (character !== '\\') continue;
      work.add(10);
      text += input.slice(start, at++);
      if (at >= input.length) throw unexpected();
      start = at;
    }
    work.add(20 + ((at - first) >> 1));
    text += input.slice(start, at);
    if (isQuoted) expect('"');
    return text;
  };
  checkText(input);
  for (skipSpace(); at < input.length; skipSpace()) {
    const key = word('=');
    skipSpace();
    expect('=');
    expect('>');
    skipSpace();
    const isQuoted = input[at] === '"';
    const value = word(',');
    pairs.push([key, !isQuoted && /^null$/i.test(value) ? null : value]);
    skipSpace();
    if (at < input.length) expect(',');
  }
  return packPairs(pairs);
}

function joinPairs(packed: string, write: (key: string, value: string | null) => string): string {
  chargeSteps(packed.length >> 1);
  const pairs = pairsOf(packed);
  chargeSteps(STEPS_PER_PAIR * pairs.length);
  return pairs.map(([key, value]) => write(key, value)).join(', ');
}

function format(packed: string): string {
  const work = new Work();
  const escaped = (character: string): string => {
    work.add(10);
    return `\\${character}`;
  };
  const quote = (text: string): string => `"${/["\\]/.test(text) ? text.replace(/["\\]/g, escaped) : text}"`;
  return joinPairs(packed, (key, value) => `${quote(key)}=>${value === null ? 'NULL' : quote(value)}`);
}

export function hstoreJson(packed: string, jsonOf: (value: string) => string = JSON.stringify): string {
  return `{${joinPairs(packed, (key, value) => `${JSON.stringify(key)}: ${value === null ? 'null' : jsonOf(value)}`)}}`;
}

export function nullKey(): SqlError {
  return new SqlError(SqlState.nullValueNotAllowed, 'null value not allowed for hstore key');
}

export const hstoreType = extensionType<string>({
  ...packedType(15_010, 'hstore'),
  parse,
  format,
  toJson: (value) => hstoreJson(value),
  order: {
    compare: compareText,
    writeKey(value, out) {
      for (const [key, text] of pairsOf(value)) writeTextKey(`+${key}\0${text === null ? 'N' : `V${text}`}`, out);
      out.uint8(0);
    },
  },
  receive(bytes) {
    const input = new BinaryInput(bytes);
    const count = input.int32();
    if (count < 0) throw badBinary('invalid number of pairs in hstore');
    chargeSteps(STEPS_PER_PAIR * count);
    const pairs: Pair[] = [];
    const read = (): string | null => {
      const length = input.int32();
      return length < 0 ? null : input.text(length);
    };
    while (pairs.length < count) {
      const key = read();
      if (key === null) throw nullKey();
      pairs.push([key, read()]);
    }
    return input.finish(packPairs(pairs));
  },
  send(value, out) {
    const pairs = pairsOf(value);
    out.int32(pairs.length);
    for (const text of pairs.flat()) {
      out.int32(text === null ? -1 : Buffer.byteLength(text));
      out.utf8(text ?? '');
    }
  },
});
