// tsvector. A value is one string, so that a lexeme is found by a native search with nothing unpacked.
// Each lexeme, in order, is two NULs, its text, a NUL and a colon, and three characters for each of its places.

import type { ByteWriter } from '../../../base/bytes.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { badBinary } from '../array-members.ts';
import { checkText, compareText, writeTextKey } from '../string.ts';
import type { Type } from '../type.ts';
import { quoted } from '../value-errors.ts';
import { BinaryInput, isSpace, orderByKey, packedType, syntaxError, tooLarge } from './packing.ts';

/** A position and a weight, as in the binary form: the weight is the top two of sixteen bits, from D to A. */
export type Place = number;

export interface Entry {
  readonly lexeme: string;
  readonly places: readonly Place[];
}

export const LAST_POSITION = 16_383;
export const MOST_PLACES = 256;
export const LEXEME_BYTES = 2046;
export const VECTOR_BYTES = 1_048_575;
export const WEIGHTS = 'DCBA';

export const positionOf = (place: Place): number => place & LAST_POSITION;
export const weightOf = (place: Place): number => place >> 14;
export const placeOf = (position: number, weight: number): Place => (weight << 14) | Math.min(position, LAST_POSITION);

const MARK = '\0\0';
const DIGIT_ZERO = 0x30;
const STEPS_PER_ENTRY = 25;

export function packEntry({ lexeme, places }: Entry): string {
  let packed = `${MARK}${lexeme}\0:`;
  for (const place of places)
    packed += String.fromCharCode(
      DIGIT_ZERO + (place >> 12),
      DIGIT_ZERO + ((place >> 6) & 63),
      DIGIT_ZERO + (place & 63),
    );
  return packed;
}

/** As PostgreSQL counts it, for its limit and its order. */
export function storedBytes(before: number, { lexeme, places }: Entry): number {
  const bytes = before + Buffer.byteLength(lexeme);
  return places.length === 0 ? bytes : bytes + (bytes & 1) + 2 + 2 * places.length;
}

export function checkVectorBytes(bytes: number): void {
  if (bytes > VECTOR_BYTES)
    throw tooLarge(`string is too long for tsvector (${bytes} bytes, max ${VECTOR_BYTES} bytes)`);
}

/** The entries are in order, and so are their places. */
export function packSorted(entries: readonly Entry[]): string {
  chargeSteps(entries.reduce((steps, { places }) => steps + STEPS_PER_ENTRY + 4 * places.length, 0));
  checkVectorBytes(entries.reduce(storedBytes, 0));
  return entries.map(packEntry).join('');
}

/** Merges the entries of one lexeme. A position that is given twice takes the greater weight. */
export function packEntries(entries: readonly Entry[]): string {
  chargeSteps(2 * STEPS_PER_ENTRY * entries.length);
  const merged = new Map<string, Place[]>();
  for (const { lexeme, places } of entries) {
    const all = merged.get(lexeme) ?? [];
    for (const place of places) all.push(place);
    merged.set(lexeme, all);
  }
  const distinct = (places: Place[]): Place[] =>
    places
      .sort((a, b) => positionOf(a) - positionOf(b) || b - a)
      .filter((place, at) => at === 0 || positionOf(place) !== positionOf(places[at - 1]))
      .slice(0, MOST_PLACES);
  return packSorted(
    [...merged.keys()].sort(compareText).map((lexeme) => ({ lexeme, places: distinct(merged.get(lexeme) as Place[]) })),
  );
}

/** Those whose lexeme starts with `prefix`, which may end in a NUL to ask for just that lexeme. */
export function* entriesWith(vector: string, prefix: string): Generator<Entry> {
  const sought = MARK + prefix;
  for (let at = vector.indexOf(sought); at >= 0 && vector.startsWith(sought, at); ) {
    const end = vector.indexOf('\0', at + MARK.length);
    const lexeme = vector.slice(at + MARK.length, end);
    const places: Place[] = [];
    const digit = (offset: number): number => vector.charCodeAt(at + offset) - DIGIT_ZERO;
    for (at = end + 2; at < vector.length && vector.charCodeAt(at) !== 0; at += 3)
      places.push((digit(0) << 12) | (digit(1) << 6) | digit(2));
    yield { lexeme, places };
  }
}

export function hasEntryWith(vector: string, prefix: string): boolean {
  return vector.includes(MARK + prefix);
}

export function entriesOf(vector: string): Entry[] {
  chargeSteps(2 * vector.length);
  return [...entriesWith(vector, '')];
}

/** Reads the words of the text of a tsvector or tsquery, which are quoted and escaped alike. */
export class WordReader {
  at = 0;
  readonly work = new Work();

  constructor(
    readonly input: string,
    private readonly typeName: string,
  ) {
    this.work.add(input.length);
    checkText(input);
  }

  /** The next character that is not white space. */
  peek(): string | undefined {
    while (isSpace(this.input[this.at])) this.at++;
    return this.input[this.at];
  }

  match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.input);
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  error(problem = 'syntax error'): Error {
    return syntaxError(`${problem} in ${this.typeName}: ${quoted(this.input)}`);
  }

  /** Without quotes, it ends at white space or at one of `stops` after its first character. */
  word(stops: string): string {
    const { input } = this;
    const isQuoted = input[this.at] === "'";
    if (isQuoted) this.at++;
    let word = '';
    for (; this.at < input.length; word += input[this.at++]) {
      const character = input[this.at];
      this.work.add(3);
      if (character === '\\') {
        if (++this.at >= input.length) throw syntaxError(`there is no escaped character: ${quoted(input)}`);
      } else if (!isQuoted) {
        if (isSpace(character) || (word !== '' && stops.includes(character))) return word;
      } else if (character === "'" && input[++this.at] !== "'") {
        if (word === '') throw this.error();
        return word;
      }
    }
    if (isQuoted) throw this.error();
    return word;
  }
}

function readPlaces(reader: WordReader): Place[] {
  const places: Place[] = [];
  do {
    const [, digits, letter] = reader.match(/(\d+)[dD]*([a-cA-C*]?)\d*/y) ?? [];
    if (digits === undefined) throw reader.error();
    if (Number(digits) === 0) throw reader.error('wrong position info');
    reader.work.add(20);
    places.push(placeOf(Number(digits), letter === '*' ? 3 : WEIGHTS.indexOf(letter.toUpperCase())));
  } while (reader.match(/,/y));
  if (reader.at < reader.input.length && !isSpace(reader.input[reader.at])) throw reader.error();
  return places;
}

function parse(input: string): string {
  const reader = new WordReader(input, 'tsvector');
  const entries: Entry[] = [];
  while (reader.peek() !== undefined) {
    const lexeme = reader.word(':');
    const bytes = Buffer.byteLength(lexeme);
    if (bytes > LEXEME_BYTES) throw tooLarge(`word is too long (${bytes} bytes, max ${LEXEME_BYTES} bytes)`);
    entries.push({ lexeme, places: reader.match(/:/y) ? readPlaces(reader) : [] });
  }
  return packEntries(entries);
}

export function quoteLexeme(lexeme: string): string {
  return `'${lexeme.replace(/['\\]/g, '$&$&')}'`;
}

function formatEntry({ lexeme, places }: Entry): string {
  const written = places.map((place) => positionOf(place) + (weightOf(place) > 0 ? WEIGHTS[weightOf(place)] : ''));
  return quoteLexeme(lexeme) + (places.length > 0 ? `:${written.join()}` : '');
}

function receive(bytes: Buffer): string {
  const input = new BinaryInput(bytes);
  const count = input.int32();
  if (count < 0) throw badBinary('invalid size of tsvector');
  chargeSteps(2 * bytes.length);
  const entries: Entry[] = [];
  while (entries.length < count) {
    const lexeme = input.terminatedText();
    const length = input.uint(2);
    if (lexeme === '' || Buffer.byteLength(lexeme) > LEXEME_BYTES)
      throw badBinary('invalid tsvector: bad length of lexeme');
    if (length > MOST_PLACES) throw badBinary('unexpected number of tsvector positions');
    const places = Array.from({ length }, () => input.uint(2));
    if (places.some((place, at) => positionOf(place) <= positionOf(places[at - 1] ?? 0)))
      throw badBinary('position information is misordered');
    entries.push({ lexeme, places });
  }
  return input.finish(packEntries(entries));
}

export function writeUint16(value: number, out: ByteWriter): void {
  out.int16((value << 16) >> 16);
}

function writeKey(vector: string, out: ByteWriter): void {
  const entries = entriesOf(vector);
  out.int32(entries.reduce(storedBytes, 4 * entries.length));
  out.int32(entries.length);
  for (const { lexeme, places } of entries) {
    out.uint8(Number(places.length === 0));
    writeTextKey(lexeme, out);
    writeUint16(~places.length, out);
    for (const place of places) writeUint16(~((positionOf(place) << 2) | weightOf(place)), out);
  }
}

export const tsvector: Type<string> = {
  ...packedType(3614, 'tsvector'),
  order: orderByKey(writeKey),
  parse,
  format: (vector) => entriesOf(vector).map(formatEntry).join(' '),
  receive,
  send(vector, out) {
    const entries = entriesOf(vector);
    out.int32(entries.length);
    for (const { lexeme, places } of entries) {
      writeTextKey(lexeme, out);
      for (const number of [places.length, ...places]) writeUint16(number, out);
    }
  },
};
