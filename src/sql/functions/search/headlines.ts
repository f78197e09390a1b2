// ts_headline: excerpts of a document with the query's words marked.

import { chargeSteps, sliceOver, type Task } from '../../../base/task.ts';
import type { TokenType } from '../../schema/text-search.ts';
import { decodeString } from '../../types/json/strings.ts';
import { Types } from '../../types/registry/builtin.ts';
import { syntaxError } from '../../types/search/packing.ts';
import { operandsOf, type Query } from '../../types/search/query-tree.ts';
import { LAST_POSITION } from '../../types/search/tsvector.ts';
import { NEUTRAL_FORMAT } from '../../types/type.ts';
import { checkValueSize, invalidParameter, quoted } from '../../types/value-errors.ts';
import type { CallFrame } from '../routine.ts';
import type { Lexicon } from './dictionaries.ts';
import { partsOfJson } from './documents.ts';
import { excerptsOf, type Hit, Trait } from './excerpts.ts';
import { type Token, tokensOf } from './parser.ts';

const DEFAULTS = {
  ...{ minwords: 15, maxwords: 35, shortword: 3, maxfragments: 0, highlightall: false },
  ...{ startsel: '<b>', stopsel: '</b>', fragmentdelimiter: ' ... ' },
};

export type HeadlineOptions = typeof DEFAULTS;

export function headlineOptions(text = ''): HeadlineOptions {
  chargeSteps(20 * text.length);
  const options: Record<string, string | number | boolean> = { ...DEFAULTS };
  const option =
    /[\s,]*(?:$|(?:"([^"]*)"|([^\s=,"][^\s=]*))\s*=\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^\s"'][^\s,]*)))/y;
  for (;;) {
    const found = option.exec(text);
    if (!found) throw syntaxError(`invalid parameter list format: ${quoted(text)}`);
    const written = found[1] ?? found[2];
    if (written === undefined) break;
    const name = written.toLowerCase();
    const value = found[3]?.replaceAll('""', '"') ?? found[4]?.replaceAll("''", "'") ?? found[5];
    if (!Object.hasOwn(DEFAULTS, name)) throw invalidParameter(`unrecognized headline parameter: ${quoted(written)}`);
    if (typeof options[name] === 'number') options[name] = Types.int4.parse(value, NEUTRAL_FORMAT) as number;
    else options[name] = name === 'highlightall' ? /^(1|on|t|true|y|yes)$/i.test(value) : value;
  }
  const { minwords, maxwords, shortword, maxfragments, highlightall } = options as HeadlineOptions;
  if (highlightall) return options as HeadlineOptions;
  if (minwords >= maxwords) throw invalidParameter('MinWords must be less than MaxWords');
  if (minwords <= 0) throw invalidParameter('MinWords must be positive');
  if (shortword < 0) throw invalidParameter('ShortWord must be >= 0');
  if (maxfragments < 0) throw invalidParameter('MaxFragments must be >= 0');
  return options as HeadlineOptions;
}

/** Their parts follow them, and are shown in their place. */
const WHOLES = new Set<TokenType>(['url', 'numhword', 'asciihword', 'hword']);
const NOT_WORDS = new Set<TokenType>([...WHOLES, 'blank', 'tag']);
const POOR_ENDS = new Set<TokenType>([...NOT_WORDS, 'sfloat', 'version', 'float', 'int', 'uint', 'protocol', 'entity']);

const UNSEEN: Token = { type: 'blank', text: '' };

const BYTES_PER_TOKEN = 120;
const RESERVED_TOKENS = 512;

export function* headline(
  frame: CallFrame,
  lexicon: Lexicon,
  document: string,
  query: Query | undefined,
  options: HeadlineOptions,
): Task<string> {
  const all = operandsOf(query);
  const tokens: Token[] = [];
  const traits: number[] = [];
  const hits: Hit[] = [];
  let position = 0;
  let reservedBytes = 0;
  const reserve = (bytes: number): void => {
    frame.memory.reserve(bytes);
    reservedBytes += bytes;
  };
  const add = (token: Token, trait: number): void => {
    traits.push(trait);
    if (tokens.push(token) % RESERVED_TOKENS === 0) reserve(RESERVED_TOKENS * BYTES_PER_TOKEN);
  };
  try {
    for (const token of tokensOf(document)) {
      const lexeme = lexicon.lexemeOf(token);
      if (lexeme !== undefined) position = Math.min(position + 1, LAST_POSITION);
      const operands = lexeme
        ? all.filter((each) => (each.isPrefix ? lexeme.startsWith(each.lexeme) : lexeme === each.lexeme))
        : [];
      const isPoorEnd = POOR_ENDS.has(token.type) || Buffer.byteLength(token.text) <= options.shortword;
      const plain = (NOT_WORDS.has(token.type) ? 0 : Trait.word) | (isPoorEnd ? Trait.poorEnd : 0);
      if (operands.length > 0) reserve(operands.length * BYTES_PER_TOKEN);
      for (const [at, operand] of operands.entries()) hits.push({ token: tokens.length + at, position, operand });
      add(token, operands.length > 0 ? (plain & Trait.word) | Trait.hit : plain);
      // As in PostgreSQL, a word counts towards the lengths once for each operand that it matches.
      for (let again = 1; again < operands.length; again++) add(UNSEEN, plain);
      if (sliceOver(3 + operands.length + (all.length >> 3))) yield;
    }
    const isWhole = options.highlightall && options.maxfragments === 0;
    const excerpts = isWhole
      ? [{ first: 0, last: tokens.length - 1 }]
      : yield* excerptsOf({ traits, hits }, query, options);
    let shown = '';
    for (const [place, { first, last }] of excerpts.entries()) {
      if (place > 0 && excerpts[place - 1].last + 1 < first) shown += options.fragmentdelimiter;
      for (let at = first; at <= last; at++) {
        const { type, text } = tokens[at];
        if (type === 'tag' && !options.highlightall) shown += ' ';
        else if (!WHOLES.has(type)) shown += traits[at] & Trait.hit ? options.startsel + text + options.stopsel : text;
        checkValueSize(shown.length);
        if (sliceOver()) yield;
      }
    }
    return shown;
  } finally {
    frame.memory.release(reservedBytes);
  }
}

/** The document with each of its strings changed, and no white space. */
export function* changeStrings(json: string, change: (text: string) => Task<string>): Task<string> {
  let changed = '';
  for (const { kind, written } of partsOfJson(json)) {
    changed += kind === 'string' ? JSON.stringify(yield* change(decodeString(written))) : written;
    checkValueSize(changed.length);
    if (sliceOver(3)) yield;
  }
  return changed;
}
