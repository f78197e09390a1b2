// Cuts lines of SQL into statements, with the node's own scanner.

import { AtomicBlocks } from '../../sql/parse/atomic-blocks.ts';
import { Scanner, Token } from '../../sql/parse/scanner.ts';

export interface Statement {
  readonly text: string;
  /** Where it starts, from 1. */
  readonly line: number;
  /** What comes before it on that line. */
  readonly lead: string;
  /** Which way it sends rows through the client, if it is a COPY. */
  readonly copies: 'in' | 'out' | undefined;
}

const COPY = /^copy (?:.* )?(from|to) (?:stdin|stdout)\b/;
/** No COPY has more words outside brackets before its STDIN or STDOUT. */
const TELLING_WORDS = 8;

export class Splitter {
  /** Whole lines that have been scanned, from the first that is still needed, whose number is `line`. */
  private scanned = '';
  private line = 1;
  private unscanned = '';
  /** Where in `scanned` the open statement starts. */
  private start: number | undefined = undefined;
  private depth = 0;
  private words: string[] = [];
  private blocks = new AtomicBlocks();

  /** Whether a statement or a comment has been begun and not ended. */
  get isOpen(): boolean {
    return this.start !== undefined || this.unscanned !== '';
  }

  /** Takes a line with its line feed, and gives the statements that it completes. */
  add(line: string, lineNumber: number): Statement[] {
    if (!this.isOpen) [this.scanned, this.line] = ['', lineNumber];
    const mayWait = this.start !== undefined && !line.includes(';');
    this.unscanned += line;
    return mayWait ? [] : this.scan(false);
  }

  /** A last statement needs no semicolon. An unterminated token is left for the node to name. */
  finish(): Statement[] {
    const statements = this.scan(true);
    return this.start === undefined ? statements : [...statements, this.take(this.scanned.trimEnd().length)];
  }

  private scan(isLast: boolean): Statement[] {
    const text = this.unscanned;
    const scanner = new Scanner(text);
    const statements: Statement[] = [];
    let done = 0;
    const advance = (to: number): void => {
      this.scanned += text.slice(done, to);
      done = to;
    };
    for (let token = scanner.next(); token !== Token.End; token = scanner.next()) {
      if (token === Token.Again || token === Token.Comment) continue;
      const { start, end } = scanner;
      // Only a quote or a comment that is still open takes in the last line feed.
      if (end === text.length && !isLast) {
        advance(start);
        this.unscanned = text.slice(start);
        return statements;
      }
      if (token !== Token.Symbol || text[start] !== ';' || this.depth > 0 || this.blocks.isOpen) {
        this.start ??= this.scanned.length + start - done;
        this.note(token, text, start, end);
      } else if (this.start !== undefined) {
        advance(end);
        statements.push(this.take(this.scanned.length));
      }
    }
    advance(text.length);
    this.unscanned = '';
    return statements;
  }

  private note(token: Token, text: string, start: number, end: number): void {
    if (this.words[0] === 'create' && this.depth === 0) this.blocks.follow(token, text, start, end);
    if (token === Token.Symbol && text[start] === '(') this.depth++;
    else if (token === Token.Symbol && text[start] === ')') this.depth = Math.max(0, this.depth - 1);
    else if (token === Token.Word && this.depth === 0 && this.words.length < TELLING_WORDS) {
      this.words.push(text.slice(start, end).toLowerCase());
    }
  }

  private take(end: number): Statement {
    const { scanned, start = 0 } = this;
    const before = scanned.slice(0, start).split('\n');
    const direction = COPY.exec(this.words.join(' '))?.[1];
    const copies = direction === undefined ? undefined : direction === 'from' ? 'in' : 'out';
    const line = this.line + before.length - 1;
    const statement = { text: scanned.slice(start, end), line, lead: before[before.length - 1], copies } as const;
    const lines = scanned.split('\n');
    [this.scanned, this.line] = [lines[lines.length - 1], this.line + lines.length - 1];
    [this.start, this.depth, this.words, this.blocks] = [undefined, 0, [], new AtomicBlocks()];
    return statement;
  }
}
