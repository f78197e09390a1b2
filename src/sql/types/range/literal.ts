// The text form of ranges and multiranges: `[1,5)`, `(,"a b"]`, `empty` and `{[1,2),[4,5)}`.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { sliceOver, type Task, UnpausedWork } from '../../../base/task.ts';
import { Quoter } from '../array-literal.ts';
import { unitsToFormat } from '../array-members.ts';
import type { FormatContext, Type } from '../type.ts';
import { quoted } from '../value-errors.ts';
import { AFTER, BEFORE, type Cut, type Spans } from './spans.ts';

/** Null for a bound that is left out. */
export type WrittenRange = readonly [lower: string | null, upper: string | null, brackets: string];

const NEEDS_QUOTES = /[()[\],"\\ \t-\r]|^$/;
const SPACES = /[ \t-\r]*/y;
const EMPTY_WORD = /empty/iy;
const BARE = /[^,)\]"\\]*/y;
const QUOTED = /[^"\\]*/y;

export class RangeReader {
  private at = 0;
  /** The caller may pause between ranges. */
  private work = new UnpausedWork();

  constructor(
    private readonly text: string,
    private readonly noun: 'range' | 'multirange',
  ) {}

  /** Gives undefined for a range that is written as empty. */
  *ranges(): Iterable<WrittenRange | undefined> {
    if (this.noun === 'range') {
      const range = this.range();
      if (this.peek() !== undefined)
        throw this.malformed(`Junk after ${range ? 'right parenthesis or bracket' : '"empty" key word'}.`);
      yield range;
      return;
    }
    if (this.take() !== '{') throw this.malformed('Missing left brace.');
    for (let next = this.peek() === '}' ? this.take() : ','; next !== '}'; next = this.take()) {
      if (next !== ',')
        throw this.malformed(next ? 'Expected comma or end of multirange.' : 'Unexpected end of input.');
      yield this.range();
      this.work = new UnpausedWork();
    }
    if (this.peek() !== undefined) throw this.malformed('Junk after closing right brace.');
  }

  private range(): WrittenRange | undefined {
    const open = this.peek();
    if (this.match(EMPTY_WORD)) return undefined;
    if (open !== '[' && open !== '(') {
      throw this.malformed(this.noun === 'range' ? 'Missing left parenthesis or bracket.' : 'Expected range start.');
    }
    this.at++;
    const lower = this.bound();
    if (this.text[this.at++] !== ',') throw this.malformed('Missing comma after lower bound.');
    const upper = this.bound();
    const close = this.text[this.at++];
    if (close === ',') throw this.malformed('Too many commas.');
    return [lower, upper, open + close];
  }

  /** Stops at a comma or a closing bracket. Quotes may open and close anywhere within a bound. */
  private bound(): string | null {
    const start = this.at;
    let value = '';
    for (let isQuoted = false; ; this.at++) {
      value += this.match(isQuoted ? QUOTED : BARE);
      const next = this.text[this.at];
      if (next === undefined) throw this.malformed('Unexpected end of input.');
      if (next === '\\' || (next === '"' && isQuoted && this.text[this.at + 1] === '"'))
        value += this.text.charAt(++this.at);
      else if (next === '"') isQuoted = !isQuoted;
      else return this.at === start ? null : value;
      this.work.add(4);
    }
  }

  private match(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0] ?? '';
    this.at += found.length;
    this.work.add(2 + (found.length >> 7));
    return found;
  }

  /** The next character that is not a space. */
  private peek(): string | undefined {
    this.match(SPACES);
    return this.text[this.at];
  }

  private take(): string | undefined {
    const next = this.peek();
    this.at++;
    return next;
  }

  private malformed(detail: string): SqlError {
    return new SqlError(SqlState.invalidTextRepresentation, `malformed ${this.noun} literal: ${quoted(this.text)}`, {
      detail,
    });
  }
}

export function isIncluded([value, side]: Cut, end: 'lower' | 'upper'): boolean {
  return value !== null && side === (end === 'lower' ? BEFORE : AFTER);
}

/** With commas between them. */
export function* formatSpans(spans: Spans, subtype: Type, context: FormatContext): Task<string> {
  const quoter = new Quoter(NEEDS_QUOTES, '$&$&');
  const textOf = ([value]: Cut): string => (value === null ? '' : quoter.quote(subtype.format(value, context)));
  const texts: string[] = [];
  for (const [lower, upper] of spans) {
    texts.push(
      `${isIncluded(lower, 'lower') ? '[' : '('}${textOf(lower)},${textOf(upper)}${isIncluded(upper, 'upper') ? ']' : ')'}`,
    );
    if (sliceOver(2 + 2 * unitsToFormat(subtype))) yield;
  }
  return texts.join(',');
}
