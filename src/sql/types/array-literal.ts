// The text form of an array: `{1,"a b",NULL}`, `{{1,2},{3,4}}` or `[0:1]={1,2}`.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { unitsToFormat } from './array-members.ts';
import {
  type ArrayValue,
  checkDimensionCount,
  checkedSize,
  type Dimension,
  describeDimensions,
  listsStartingAt,
  MAX_SUBSCRIPT,
  shaped,
} from './array-shape.ts';
import { checkCompositeBytes, checkElementCount } from './array-size.ts';
import { MOST_SPACES, spendOnText } from './string.ts';
import type { FormatContext, Type, Value } from './type.ts';
import { quoted } from './value-errors.ts';

const BOUND = /[+-]?\d{1,1000}/y;
const NEEDS_QUOTES = /[{},"\\ \t-\r]|^$|^null$/i;
const SPACES = /[ \t-\r]*/y;
const QUOTED_STOP = /["\\]/g;
const BARE_STOP = /[{},"\\]/g;

function isSpace(code: number): boolean {
  return code === 0x20 || (code >= 0x09 && code <= 0x0d);
}

class LiteralReader {
  private at = 0;
  private escapes = 0;

  constructor(private readonly text: string) {}

  /** The length of the lists at each depth, once one of them has ended. */
  private readonly lengths: number[] = [];
  private elementDepth: number | undefined;
  readonly elements: Value[] = [];

  /** Fills `elements` with their texts. */
  *read(): Task<Dimension[]> {
    const declared = this.bounds();
    if (declared.length > 0) this.expect('=', 'Missing "=" after array dimensions.');
    this.expect(
      '{',
      declared.length > 0
        ? 'Array contents must start with "{".'
        : 'Array value must start with "{" or dimension information.',
    );
    yield* this.list(0);
    if (this.peek() !== undefined) throw this.malformed('Junk after closing right brace.');
    const { lengths } = this;
    if (declared.length === 0) return lengths.map((length) => ({ lower: 1, length }));
    if (declared.length !== lengths.length || declared.some(({ length }, i) => length !== lengths[i])) {
      throw this.malformed('Specified array dimensions do not match array contents.');
    }
    checkedSize(declared);
    return declared;
  }

  /** Starts after the opening brace. */
  private *list(depth: number): Task {
    checkDimensionCount(depth + 1);
    let length = 0;
    if (this.peek() === '}') this.at++;
    else {
      do {
        const start = this.at;
        if (this.peek() === '{') {
          if (depth === this.elementDepth) throw this.ragged();
          this.at++;
          spend(6);
          yield* this.list(depth + 1);
        } else {
          checkElementCount(this.elements.push(this.element()));
          this.elementDepth ??= Math.max(depth, this.lengths.length - 1);
          if (depth !== this.elementDepth) throw this.ragged();
        }
        checkElementCount(++length);
        if (sliceOver(1 + ((this.at - start) >> 5))) yield;
      } while (this.separator());
    }
    this.lengths[depth] ??= length;
    if (this.lengths[depth] !== length) throw this.ragged();
  }

  private ragged(): SqlError {
    return this.malformed('Multidimensional arrays must have sub-arrays with matching dimensions.');
  }

  private expect(character: string, detail: string): void {
    if (this.peek() !== character) throw this.malformed(detail);
    this.at++;
  }

  private bounds(): Dimension[] {
    const dimensions: Dimension[] = [];
    while (this.peek() === '[') {
      checkDimensionCount(dimensions.length + 1);
      const first = this.bound('"[" must introduce explicitly-specified array dimensions.');
      const [lower, upper] =
        this.text[this.at] === ':' ? [first, this.bound('Missing array dimension value.')] : [1, first];
      if (this.text[this.at++] !== ']') throw this.malformed('Missing "]" after array dimensions.');
      if (upper < lower)
        throw new SqlError(SqlState.arraySubscriptError, 'upper bound cannot be less than lower bound');
      if (upper === MAX_SUBSCRIPT)
        throw new SqlError(SqlState.programLimitExceeded, `array upper bound is too large: ${upper}`);
      if (upper - lower >= MAX_SUBSCRIPT) checkElementCount(upper - lower + 1);
      dimensions.push({ lower, length: upper - lower + 1 });
    }
    return dimensions;
  }

  /** Reads the number after the current character. */
  private bound(detail: string): number {
    BOUND.lastIndex = this.at + 1;
    const match = BOUND.exec(this.text);
    if (!match) throw this.malformed(detail);
    this.at = BOUND.lastIndex;
    const bound = Number(match[0]);
    if (bound !== (bound | 0)) throw new SqlError(SqlState.programLimitExceeded, 'array bound is out of integer range');
    return bound | 0;
  }

  /** The next character that is not a space. */
  private peek(): string | undefined {
    if (isSpace(this.text.charCodeAt(this.at))) {
      SPACES.lastIndex = this.at;
      SPACES.test(this.text);
      spendOnText(4 * (SPACES.lastIndex - this.at));
      this.at = SPACES.lastIndex;
    }
    return this.text[this.at];
  }

  private separator(): boolean {
    const next = this.peek();
    if (next !== ',' && next !== '}') throw this.unexpected(next, 'Incorrectly quoted array element.');
    this.at++;
    return next === ',';
  }

  private element(): string | null {
    const first = this.peek();
    if (first === undefined || first === ',' || first === '{' || first === '}') throw this.unexpected(first);
    if (first !== '"') return this.bare();
    this.at++;
    let value = this.until(QUOTED_STOP);
    while (this.text[this.at] === '\\') value += this.escaped() + this.until(QUOTED_STOP);
    this.at++;
    return value;
  }

  private bare(): string | null {
    let escapedPart = '';
    let tail = this.until(BARE_STOP);
    while (this.text[this.at] === '\\') {
      escapedPart += tail + this.escaped();
      tail = this.until(BARE_STOP);
    }
    if (this.text[this.at] === '{') throw this.unexpected('{');
    let end = tail.length;
    while (isSpace(tail.charCodeAt(end - 1)))
      if (tail.length - --end > MOST_SPACES) throw this.malformed('Too much white space.');
    const value = escapedPart + tail.slice(0, end);
    return escapedPart === '' && end === 4 && value.toUpperCase() === 'NULL' ? null : value;
  }

  private until(stop: RegExp): string {
    const start = this.at;
    stop.lastIndex = start;
    if (!stop.test(this.text)) throw this.unexpected(undefined);
    this.at = stop.lastIndex - 1;
    return this.text.slice(start, this.at);
  }

  private escaped(): string {
    checkEscapeCount(++this.escapes);
    this.at += 2;
    return this.text.charAt(this.at - 1);
  }

  private unexpected(character: string | undefined, detail = `Unexpected "${character}" character.`): SqlError {
    return this.malformed(character === undefined ? 'Unexpected end of input.' : detail);
  }

  private malformed(detail: string): SqlError {
    return new SqlError(SqlState.invalidTextRepresentation, `malformed array literal: ${quoted(this.text)}`, {
      detail,
    });
  }
}

export function* parseArray(text: string, element: Type, context: FormatContext): Task<ArrayValue> {
  const reader = new LiteralReader(text);
  const dimensions = yield* reader.read();
  const values = reader.elements;
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== null) values[i] = element.parse(values[i] as string, context);
    if (sliceOver()) yield;
  }
  return shaped(values, dimensions);
}

export function* formatArray(values: ArrayValue, element: Type, context: FormatContext): Task<string> {
  const quoter = new Quoter(NEEDS_QUOTES, '\\$&');
  const units = unitsToFormat(element);
  const texts: string[] = [];
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    texts.push(value === null ? 'NULL' : quoter.quote(element.format(value, context)));
    if (sliceOver(units)) yield;
  }
  const { dimensions } = values;
  if (!dimensions || values.length === 0) return `{${texts.join(',')}}`;
  for (let i = 0; i < texts.length; i++) {
    texts[i] = '{'.repeat(listsStartingAt(values, i)) + texts[i] + '}'.repeat(listsStartingAt(values, i + 1));
    if (sliceOver()) yield;
  }
  const bounds = dimensions.some(({ lower }) => lower !== 1) ? `${describeDimensions(dimensions)}=` : '';
  return `${bounds}{${texts.join(',')}}`;
}

/** Quotes the members of one array or record, and bounds their sum: each level of nesting doubles the escapes. */
export class Quoter {
  private bytes = 0;
  private escapes = 0;

  constructor(
    private readonly needsQuotes: RegExp,
    private readonly replacement: string,
  ) {}

  quote(text: string): string {
    spend(1 + (text.length >> 5));
    this.bytes += text.length + 1;
    checkCompositeBytes(this.bytes);
    if (!this.needsQuotes.test(text)) return text;
    const before = this.escapes;
    QUOTED_STOP.lastIndex = 0;
    while (QUOTED_STOP.test(text)) checkEscapeCount(++this.escapes);
    spend(2 * (this.escapes - before));
    return `"${this.escapes === before ? text : text.replace(QUOTED_STOP, this.replacement)}"`;
  }
}

export function checkEscapeCount(count: number): void {
  if (count > LIMITS.escapesPerValue) {
    throw overLimit('the number of escaped characters in a value', count, LIMITS.escapesPerValue);
  }
}
