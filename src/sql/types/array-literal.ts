// The text form of an array: `{1,"a b",NULL}`.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { unitsToFormat } from './array-members.ts';
import { checkCompositeBytes, checkElementCount } from './array-size.ts';
import { MOST_SPACES, spendOnText } from './string.ts';
import type { FormatContext, Type, Value } from './type.ts';
import { quoted } from './value-errors.ts';

const BOUNDS = /^[ \t-\r]*\[(?:([+-]?\d+):)?([+-]?\d+)\][ \t-\r]*(\[|=)/;
const NEEDS_QUOTES = /[{},"\\ \t-\r]|^$|^null$/i;
const SPACES = /[ \t-\r]*/y;
const QUOTED_STOP = /["\\]/g;
const BARE_STOP = /[{},"\\]/g;

export function multidimensional(): SqlError {
  return unsupported('arrays of more than one dimension');
}

export function otherLowerBound(): SqlError {
  return unsupported('arrays whose lower bound is not 1');
}

function isSpace(code: number): boolean {
  return code === 0x20 || (code >= 0x09 && code <= 0x0d);
}

class LiteralReader {
  private at = 0;
  private escapes = 0;

  constructor(private readonly text: string) {}

  *elements(): Task<(string | null)[]> {
    const declaredLength = this.bounds();
    if (this.peek() !== '{') throw this.malformed('Array value must start with "{" or dimension information.');
    this.at++;
    if (this.peek() === '{') throw multidimensional();
    const elements: (string | null)[] = [];
    if (this.peek() === '}') this.at++;
    else {
      do {
        const start = this.at;
        checkElementCount(elements.push(this.element()));
        if (sliceOver(1 + ((this.at - start) >> 5))) yield;
      } while (this.separator());
    }
    if (this.peek() !== undefined) throw this.malformed('Junk after closing right brace.');
    if (declaredLength !== undefined && declaredLength !== elements.length) {
      throw this.malformed('Specified array dimensions do not match array contents.');
    }
    return elements;
  }

  private bounds(): number | undefined {
    const match = BOUNDS.exec(this.text.slice(0, MOST_SPACES));
    if (!match) return undefined;
    if (match[3] === '[') throw multidimensional();
    if (Number(match[1] ?? 1) !== 1) throw otherLowerBound();
    this.at = match[0].length;
    return Number(match[2]);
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

export function* parseArray(text: string, element: Type, context: FormatContext): Task<Value[]> {
  const values: Value[] = yield* new LiteralReader(text).elements();
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== null) values[i] = element.parse(values[i] as string, context);
    if (sliceOver()) yield;
  }
  return values;
}

export function* formatArray(values: readonly Value[], element: Type, context: FormatContext): Task<string> {
  const quoter = new Quoter(NEEDS_QUOTES, '\\$&');
  const units = unitsToFormat(element);
  const texts: string[] = [];
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    texts.push(value === null ? 'NULL' : quoter.quote(element.format(value, context)));
    if (sliceOver(units)) yield;
  }
  return `{${texts.join(',')}}`;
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

function checkEscapeCount(count: number): void {
  if (count > LIMITS.escapesPerValue) {
    throw overLimit('the number of escaped characters in a value', count, LIMITS.escapesPerValue);
  }
}
