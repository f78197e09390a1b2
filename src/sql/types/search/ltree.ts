// ltree, lquery and ltxtquery. Each is held as its text, in the form in which it is printed.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { chargeSteps, spend } from '../../../base/task.ts';
import { badBinary } from '../array-members.ts';
import { extensionType } from '../extension-types.ts';
import { compareText, countCharacters, decodeUtf8, writeTextKey } from '../string.ts';
import type { Order, Type } from '../type.ts';
import { packedType, syntaxError, tooLarge } from './packing.ts';

export const MOST_LABELS = 65_535;
const LABEL_CHARACTERS = 1000;
const FLAGS = /[@*%]*/y;
const LABEL = /[\p{Alphabetic}\p{Nd}_-]+/uy;

/** A label with the flags that follow it in a query. */
export interface LabelPattern {
  readonly label: string;
  readonly ignoresCase: boolean;
  readonly isPrefix: boolean;
  readonly isByWords: boolean;
}

/** No `choices` is `*`. */
export interface Level {
  readonly choices: readonly LabelPattern[];
  readonly isNegated: boolean;
  readonly count?: readonly [least: number, most: number];
}

export type LabelQuery =
  | LabelPattern
  | { readonly operator: '!'; readonly right: LabelQuery }
  | { readonly operator: '&' | '|'; readonly left: LabelQuery; readonly right: LabelQuery };

class Reader {
  at = 0;

  constructor(
    readonly input: string,
    private readonly typeName: string,
    stepsPerCharacter: number,
  ) {
    chargeSteps(stepsPerCharacter * input.length);
  }

  get isAtEnd(): boolean {
    return this.at >= this.input.length;
  }

  accept(character: string): boolean {
    if (this.input[this.at] !== character) return false;
    this.at++;
    return true;
  }

  match(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const start = this.at;
    if (pattern.test(this.input)) this.at = pattern.lastIndex;
    return this.input.slice(start, this.at);
  }

  label(): string {
    const label = this.match(LABEL);
    if (label === '') throw this.unexpected();
    if (label.length <= LABEL_CHARACTERS || countCharacters(label) <= LABEL_CHARACTERS) return label;
    throw new SqlError(SqlState.nameTooLong, 'label string is too long', {
      detail: `Label length is ${countCharacters(label)}, must be at most ${LABEL_CHARACTERS}, at character ${this.at + 1}.`,
    });
  }

  pattern(): LabelPattern {
    const label = this.label();
    const flags = this.match(FLAGS);
    return { label, ignoresCase: flags.includes('@'), isPrefix: flags.includes('*'), isByWords: flags.includes('%') };
  }

  unexpected(): SqlError {
    const message = `${this.typeName} syntax error`;
    if (this.isAtEnd) return syntaxError(message, 'Unexpected end of input.');
    return syntaxError(`${message} at character ${countCharacters(this.input.slice(0, this.at)) + 1}`);
  }

  /** Reads the whole input as items with dots between them. */
  dotted<Item>(noun: string, read: () => Item): Item[] {
    const items = [read()];
    while (this.accept('.')) items.push(read());
    if (!this.isAtEnd) throw this.unexpected();
    if (items.length <= MOST_LABELS) return items;
    throw tooLarge(`number of ${noun} (${items.length}) exceeds the maximum allowed (${MOST_LABELS})`);
  }
}

export function labelsOf(path: string): string[] {
  chargeSteps(path.length);
  return path === '' ? [] : path.split('.');
}

function parsePath(input: string): string {
  const reader = new Reader(input, 'ltree', 12);
  if (input !== '') reader.dotted('ltree labels', () => reader.label());
  return input;
}

function readCount(reader: Reader): Level['count'] {
  if (!reader.accept('{')) return undefined;
  const bound = (which: string): number | undefined => {
    const digits = reader.match(/\d*/y);
    if (Number(digits) <= MOST_LABELS) return digits === '' ? undefined : Number(digits);
    throw tooLarge(
      'lquery syntax error',
      `${which} limit (${Number(digits)}) exceeds the maximum allowed (${MOST_LABELS}).`,
    );
  };
  const least = bound('Low');
  const most = reader.accept(',') ? (bound('High') ?? MOST_LABELS) : least;
  if (most === undefined || !reader.accept('}')) throw reader.unexpected();
  if ((least ?? 0) <= most) return [least ?? 0, most];
  throw syntaxError('lquery syntax error', `Low limit (${least}) is greater than high limit (${most}).`);
}

const ANY_LABELS: Level = { choices: [], isNegated: false, count: [0, MOST_LABELS] };

export function parseLevels(input: string): Level[] {
  const reader = new Reader(input, 'lquery', 20);
  return reader.dotted('lquery items', () => {
    if (reader.accept('*')) {
      const count = readCount(reader);
      return count ? { ...ANY_LABELS, count } : ANY_LABELS;
    }
    const isNegated = reader.accept('!');
    const choices = [reader.pattern()];
    while (reader.accept('|')) choices.push(reader.pattern());
    return { choices, isNegated, count: readCount(reader) };
  });
}

function formatPattern({ label, isByWords, ignoresCase, isPrefix }: LabelPattern): string {
  return `${label}${isByWords ? '%' : ''}${ignoresCase ? '@' : ''}${isPrefix ? '*' : ''}`;
}

function formatLevel({ choices, isNegated, count }: Level): string {
  spend(3 + choices.length);
  const head = (isNegated ? '!' : '') + (choices.map(formatPattern).join('|') || '*');
  if (!count) return head;
  const [least, most] = count;
  if (least === most) return `${head}{${least}}`;
  if (least === 0 && most === MOST_LABELS && choices.length === 0) return head;
  return `${head}{${least || ''},${most === MOST_LABELS ? '' : most}}`;
}

export function parseLabelQuery(input: string): LabelQuery {
  const reader = new Reader(input, 'ltxtquery', 20);
  let nodes = 0;
  const accept = (symbol: string): boolean => {
    reader.match(/\s*/y);
    return reader.accept(symbol);
  };
  const operand = (): LabelQuery => {
    if (++nodes > LIMITS.searchQueryNodes) throw overLimit('the size of an ltxtquery', nodes, LIMITS.searchQueryNodes);
    if (accept('!')) return { operator: '!', right: operand() };
    if (!accept('(')) return reader.pattern();
    const inner = either();
    if (!accept(')')) throw reader.unexpected();
    return inner;
  };
  const chain = (operator: '&' | '|', read: () => LabelQuery): LabelQuery => {
    let left = read();
    while (accept(operator)) left = { operator, left, right: read() };
    return left;
  };
  const either = (): LabelQuery => chain('|', () => chain('&', operand));
  const query = either();
  if (!reader.isAtEnd) throw reader.unexpected();
  return query;
}

function formatLabelQuery(query: LabelQuery, isOutermost = false): string {
  if ('label' in query) return formatPattern(query);
  if (query.operator === '!')
    return 'label' in query.right ? `!${formatPattern(query.right)}` : `!( ${formatLabelQuery(query.right, true)} )`;
  const text = `${formatLabelQuery(query.left)} ${query.operator} ${formatLabelQuery(query.right)}`;
  return query.operator === '|' && !isOutermost ? `( ${text} )` : text;
}

const BINARY_VERSION = 1;

function heldAsText(oid: number, name: string, parse: (input: string) => string, order?: Order<string>): Type<string> {
  return extensionType<string>({
    ...packedType(oid, name),
    order,
    parse,
    format: (value) => value,
    receive(bytes) {
      if (bytes[0] !== BINARY_VERSION) throw badBinary(`unsupported ${name} version number ${bytes[0] ?? 0}`);
      return parse(decodeUtf8(bytes.subarray(1)));
    },
    send(value, out) {
      out.uint8(BINARY_VERSION);
      out.utf8(value);
    },
  });
}

/** A dot must sort before every character of a label, and a hyphen comes before it. */
function sortable(path: string): string {
  return path.includes('-') ? path.replaceAll('-', '/') : path;
}

export const ltreeType = heldAsText(15_020, 'ltree', parsePath, {
  compare: (a, b) => compareText(sortable(a), sortable(b)),
  writeKey: (value, out) => writeTextKey(sortable(value), out),
});
export const lqueryType = heldAsText(15_022, 'lquery', (input) => parseLevels(input).map(formatLevel).join('.'));
export const ltxtqueryType = heldAsText(15_024, 'ltxtquery', (input) => formatLabelQuery(parseLabelQuery(input), true));
