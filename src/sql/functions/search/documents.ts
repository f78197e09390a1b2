// to_tsvector, of a text or of the parts of a JSON document.

import { sliceOver, type Task } from '../../../base/task.ts';
import type { Oid } from '../../schema/objects.ts';
import { parseJsonb } from '../../types/json/canonical.ts';
import { decodeString } from '../../types/json/strings.ts';
import { checkVectorBytes, LAST_POSITION, MOST_PLACES, packEntry, storedBytes } from '../../types/search/tsvector.ts';
import { compareText } from '../../types/string.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import type { CallFrame } from '../routine.ts';
import { Lexicon, STOP_WORD } from './dictionaries.ts';
import { tokensOf } from './parser.ts';

const BYTES_PER_LEXEME = 200;
const RESERVED_LEXEMES = 256;
const SORTED_AT_ONCE = 2048;

export function* sorted(words: string[]): Task<string[]> {
  if (sliceOver(Math.min(words.length, SORTED_AT_ONCE) * 3)) yield;
  if (words.length <= SORTED_AT_ONCE) return words.sort(compareText);
  const some = yield* sorted(words.slice(0, words.length >> 1));
  const others = yield* sorted(words.slice(words.length >> 1));
  for (let i = 0, j = 0; i + j < words.length; ) {
    const at = i + j;
    words[at] =
      j === others.length || (i < some.length && compareText(some[i], others[j]) < 0) ? some[i++] : others[j++];
    if (sliceOver()) yield;
  }
  return words;
}

/** With `leavesGaps`, a position is left empty after each text, so that no phrase spans two. */
export function* vectorOf(
  frame: CallFrame,
  configuration: Oid,
  texts: Iterable<string>,
  leavesGaps = false,
): Task<string> {
  const lexicon = new Lexicon(frame, configuration);
  const found = new Map<string, number[]>();
  let [position, leastBytes, reservedBytes] = [0, 0, 0];
  try {
    for (const text of texts) {
      let hasLexemes = false;
      for (const token of tokensOf(text)) {
        if (sliceOver(2)) yield;
        const lexeme = lexicon.lexemeOf(token);
        if (lexeme === undefined) continue;
        position = Math.min(position + 1, LAST_POSITION);
        if (lexeme === STOP_WORD) continue;
        hasLexemes = true;
        const places = found.get(lexeme);
        if (places) {
          if (places.length < MOST_PLACES - 1 && places.at(-1) !== position) places.push(position);
          continue;
        }
        leastBytes += lexeme.length + 4;
        checkVectorBytes(leastBytes);
        if (found.set(lexeme, [position]).size % RESERVED_LEXEMES > 0) continue;
        frame.memory.reserve(RESERVED_LEXEMES * BYTES_PER_LEXEME);
        reservedBytes += RESERVED_LEXEMES * BYTES_PER_LEXEME;
      }
      if (leavesGaps && hasLexemes) position++;
      if (sliceOver(3)) yield;
    }
    const packed: string[] = [];
    let bytes = 0;
    for (const lexeme of yield* sorted([...found.keys()])) {
      const entry = { lexeme, places: found.get(lexeme) as number[] };
      bytes = storedBytes(bytes, entry);
      packed.push(packEntry(entry));
      if (sliceOver(2 + (entry.places.length >> 2))) yield;
    }
    checkVectorBytes(bytes);
    return packed.join('');
  } finally {
    frame.memory.release(reservedBytes);
  }
}

const JSON_PARTS = ['string', 'numeric', 'boolean', 'key'] as const;

export interface JsonPart {
  readonly kind: (typeof JSON_PARTS)[number] | 'other';
  readonly written: string;
}

/** The tokens of a valid document, without its white space. */
export function* partsOfJson(json: string): Generator<JsonPart> {
  const token = /\s*(?:("[^"\\]*(?:\\.[^"\\]*)*")(?=(\s*:)?)|([-\d][-+.\deE]*)|(true|false)|(null|\S))/y;
  for (let found = token.exec(json); found; found = token.exec(json)) {
    const [, text, colon, number, truth, other] = found;
    if (text) yield { kind: colon ? 'key' : 'string', written: text };
    else yield { kind: number ? 'numeric' : truth ? 'boolean' : 'other', written: number ?? truth ?? other };
  }
}

export function* textsOfJson(json: string, kinds: readonly string[]): Generator<string> {
  for (const { kind, written } of partsOfJson(json)) {
    if (!kinds.includes(kind)) yield '';
    else yield written[0] === '"' ? decodeString(written) : written;
  }
}

/** The kinds that the last argument of jsonb_to_tsvector names. */
export function kindsIn(filter: string): string[] {
  const given: unknown = JSON.parse(parseJsonb(filter));
  if (given !== null && typeof given === 'object' && !Array.isArray(given))
    throw invalidParameter('wrong flag type, only arrays and scalars are allowed');
  const kinds = (Array.isArray(given) ? given : [given]).flatMap((flag: unknown) => {
    if (typeof flag !== 'string') throw invalidParameter('flag array element is not a string');
    const named = JSON_PARTS.filter((kind) => [kind, 'all'].includes(flag.toLowerCase()));
    if (named.length === 0) throw invalidParameter(`wrong flag in flag array: "${flag}"`);
    return named;
  });
  return [...new Set(kinds)];
}
