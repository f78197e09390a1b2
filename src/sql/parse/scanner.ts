// Finds where PostgreSQL's tokens start and end. It judges nothing: a malformed token is left for the parser to name.
// 1. No call of `next` looks at more than a bounded stretch of text; a longer token takes several calls.
// 2. Every character that is not part of a longer token is a `Symbol` of its own, operators included.

import { LIMITS, overLimit } from '../../base/limits.ts';

export const Token = {
  End: 0,
  /** No token yet: pause if the slice is over, then call again. */
  Again: 1,
  Comment: 2,
  Symbol: 3,
  Word: 4,
  QuotedName: 5,
  Parameter: 6,
  /** Decimal digits alone. */
  Integer: 7,
  /** With a point or an exponent. */
  Decimal: 8,
  /** In plain quotes. */
  String: 9,
  /** Any other way to write a constant: hex, underscores, a prefix, dollar quotes; or an unterminated token. */
  Constant: 10,
  /** A quoted piece that carries on the string before it. */
  Continuation: 11,
} as const;
export type Token = (typeof Token)[keyof typeof Token];

const STEP_CHARACTERS = 4096;

const code = (character: string): number => character.charCodeAt(0);
const [QUOTE, DOUBLE_QUOTE, DOLLAR, BACKSLASH] = [...`'"$\\`].map(code);
const [MINUS, PLUS, SLASH, STAR, POINT, AMPERSAND] = [...'-+/*.&'].map(code);
const [LOWER_B, LOWER_E, LOWER_U, LOWER_X] = [...'beux'].map(code);
const [LINE_FEED, CARRIAGE_RETURN] = [...'\n\r'].map(code);
const CASE_BIT = 0x20;

const isSpace = (c: number): boolean => c === 0x20 || (c >= 0x09 && c <= 0x0d);
const isDigit = (c: number): boolean => c >= 0x30 && c <= 0x39;
const isLetter = (c: number): boolean => ((c | CASE_BIT) >= 0x61 && (c | CASE_BIT) <= 0x7a) || c === 0x5f || c >= 0x80;

const OPERATOR_CHARACTERS = new Set([...'~!@#^&|`?+-*/%<>='].map(code));

type Inside = 'nothing' | 'quotes' | 'dollar quotes' | 'line comment' | 'block comment';

export class Scanner {
  start = 0;
  end = 0;
  private inside: Inside = 'nothing';
  /** What the open quotes will be once closed, and how to find their end. */
  private quoted: Token = Token.String;
  private quote = QUOTE;
  private backslashEscapes = false;
  private delimiter = '';
  private commentDepth = 0;
  private afterString = false;
  private rereadCharacters = 0;

  constructor(private readonly text: string) {}

  next(): Token {
    if (this.inside !== 'nothing') return this.resume();
    const { text } = this;
    let at = this.end;
    const stop = Math.min(text.length, at + STEP_CHARACTERS);
    while (at < stop && isSpace(text.charCodeAt(at))) at++;
    this.start = this.end = at;
    if (at === stop) return at === text.length ? Token.End : Token.Again;

    const first = text.charCodeAt(at);
    const second = this.peek(at + 1);
    if (first === MINUS && second === MINUS) return this.enter('line comment', at + 2);
    if (first === SLASH && second === STAR) return this.enter('block comment', at);
    const continues = this.afterString;
    this.afterString = false;
    if (isLetter(first)) return this.word(first | CASE_BIT, second);
    if (isDigit(first) || (first === POINT && isDigit(second))) return this.number();
    if (first === QUOTE && continues) return this.openQuotes(at, Token.Continuation, this.backslashEscapes);
    if (first === QUOTE) return this.openQuotes(at, Token.String, false);
    if (first === DOUBLE_QUOTE) return this.openQuotes(at, Token.QuotedName, false);
    if (first === DOLLAR) return this.dollar(second);
    if (OPERATOR_CHARACTERS.has(first)) this.countRereading(at + 1);
    return this.finish(at + 1, Token.Symbol);
  }

  /** From each operator or comment opening, the parser reads to the end of the run of such characters: quadratic. */
  private countRereading(from: number): void {
    for (let at = from; OPERATOR_CHARACTERS.has(this.peek(at)); at++) {
      if (++this.rereadCharacters <= LIMITS.operatorRunCost) continue;
      throw overLimit('the cost of runs of operator characters', this.rereadCharacters, LIMITS.operatorRunCost);
    }
  }

  /** Reading past the end would make V8 give up its fast code. */
  private peek(at: number): number {
    return at < this.text.length ? this.text.charCodeAt(at) : 0;
  }

  private finish(end: number, token: Token): Token {
    this.inside = 'nothing';
    this.end = end;
    return token;
  }

  private enter(inside: Inside, at: number): Token {
    this.inside = inside;
    this.end = at;
    return this.resume();
  }

  private resume(): Token {
    const stop = Math.min(this.text.length, this.end + STEP_CHARACTERS);
    const token = this.scanInside(stop);
    if (token !== Token.Again || this.end < this.text.length) return token;
    return this.finish(this.text.length, this.inside === 'line comment' ? Token.Comment : Token.Constant);
  }

  private scanInside(stop: number): Token {
    if (this.inside === 'quotes') return this.quotes(stop);
    if (this.inside === 'dollar quotes') return this.dollarQuotes(stop);
    return this.inside === 'line comment' ? this.lineComment(stop) : this.blockComment(stop);
  }

  private word(lowerFirst: number, second: number): Token {
    const { start } = this;
    if (second === QUOTE && (lowerFirst === LOWER_E || lowerFirst === LOWER_B || lowerFirst === LOWER_X)) {
      return this.openQuotes(start + 1, Token.Constant, lowerFirst === LOWER_E);
    }
    if (second === AMPERSAND && lowerFirst === LOWER_U && this.peek(start + 2) === QUOTE) {
      return this.openQuotes(start + 2, Token.Constant, false);
    }
    return this.finish(this.endOfWord(start + 1, true), Token.Word);
  }

  private endOfWord(from: number, takesDollars: boolean): number {
    let at = from;
    for (let c = this.peek(at); isLetter(c) || isDigit(c) || (takesDollars && c === DOLLAR); c = this.peek(at)) {
      if (++at - this.start > LIMITS.wordCharacters) throw this.tooLong(at);
    }
    return at;
  }

  private endOfDigits(from: number): number {
    let at = from;
    while (isDigit(this.peek(at))) if (++at - this.start > LIMITS.wordCharacters) throw this.tooLong(at);
    return at;
  }

  private tooLong(at: number): Error {
    return overLimit('the length of a name or number', at - this.start, LIMITS.wordCharacters);
  }

  private number(): Token {
    const endOfInteger = this.endOfDigits(this.start);
    let at = endOfInteger;
    if (this.peek(at) === POINT) at = this.endOfDigits(at + 1);
    if ((this.peek(at) | CASE_BIT) === LOWER_E) {
      const sign = this.peek(at + 1);
      const exponent = sign === PLUS || sign === MINUS ? at + 2 : at + 1;
      if (isDigit(this.peek(exponent))) at = this.endOfDigits(exponent);
    }
    if (isLetter(this.peek(at))) return this.finish(this.endOfWord(at, true), Token.Constant);
    return this.finish(at, at === endOfInteger ? Token.Integer : Token.Decimal);
  }

  private dollar(second: number): Token {
    const { start } = this;
    if (isDigit(second)) return this.finish(this.endOfDigits(start + 1), Token.Parameter);
    const endOfTag = this.endOfWord(start + 1, false);
    if (this.peek(endOfTag) !== DOLLAR) return this.finish(start + 1, Token.Symbol);
    this.delimiter = this.text.slice(start, endOfTag + 1);
    return this.enter('dollar quotes', endOfTag + 1);
  }

  private openQuotes(at: number, token: Token, backslashEscapes: boolean): Token {
    this.quote = this.text.charCodeAt(at);
    this.quoted = token;
    this.backslashEscapes = backslashEscapes;
    return this.enter('quotes', at + 1);
  }

  private quotes(stop: number): Token {
    const { text, quote, backslashEscapes } = this;
    let at = this.end;
    for (; at < stop; at++) {
      const c = text.charCodeAt(at);
      if (c === quote && this.peek(at + 1) !== quote) {
        this.afterString = quote === QUOTE;
        return this.finish(at + 1, this.quoted);
      }
      if (c === quote || (c === BACKSLASH && backslashEscapes)) at++;
    }
    this.end = at;
    return Token.Again;
  }

  private dollarQuotes(stop: number): Token {
    const { text, delimiter } = this;
    for (let at = this.end; at < stop; at++) {
      if (text.charCodeAt(at) === DOLLAR && text.startsWith(delimiter, at)) {
        return this.finish(at + delimiter.length, Token.Constant);
      }
    }
    this.end = stop;
    return Token.Again;
  }

  private lineComment(stop: number): Token {
    for (let at = this.end; at < stop; at++) {
      const c = this.text.charCodeAt(at);
      if (c === LINE_FEED || c === CARRIAGE_RETURN) return this.finish(at, Token.Comment);
    }
    this.end = stop;
    return Token.Again;
  }

  private blockComment(stop: number): Token {
    let at = this.end;
    for (; at < stop; at++) {
      const c = this.text.charCodeAt(at);
      if (c === SLASH && this.peek(at + 1) === STAR) {
        this.commentDepth++;
        this.countRereading(at + 2);
        at++;
      } else if (c === STAR && this.peek(at + 1) === SLASH) {
        if (--this.commentDepth === 0) return this.finish(at + 2, Token.Comment);
        at++;
      }
    }
    this.end = at;
    return Token.Again;
  }
}
