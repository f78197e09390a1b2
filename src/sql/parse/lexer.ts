// Splits a request into statements, and gives each the key under which its plans are cached.
// 1. Statements with equal keys have the same tokens, apart from the values of their `literals`.
// 2. Literals in the same place under one key have the same type, with or without a minus sign before them.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { AtomicBlocks } from './atomic-blocks.ts';
import { Scanner, Token } from './scanner.ts';

export interface Source {
  /** From its first token to its semicolon. */
  readonly text: string;
  /** The whole request, and where `text` starts in it. */
  readonly request: string;
  readonly offset: number;
  readonly tokenCount: number;
  /** The text without comments and plain literals. Absent, with no `literals`, if it is not to be cached. */
  readonly key: string | undefined;
  /** The values that the key leaves out, numbers without their sign, and where each starts in `text`. */
  readonly literals: readonly string[];
  readonly literalStarts: readonly number[];
}

/** Units of work in one call of the scanner that ends in `Again`. */
export const UNITS_PER_STEP = 100;

// A statement cannot hold NUL, so these never meet text that looks like them.
const INT4 = '\0i';
const INT8 = '\0l';
const NUMERIC = '\0n';
const STRING = '\0s';

const [SEMICOLON, OPEN, CLOSE, OPEN_BRACKET, CLOSE_BRACKET] = [...';()[]'].map((symbol) => symbol.charCodeAt(0));

/** Undoubling quotes cannot be paused, so a longer string that has any stays in the key. */
const UNDOUBLE_CHARACTERS = 4096;

export function* lex(request: string): Task<Source[]> {
  checkRequest(request);
  const scanner = new Scanner(request);
  const sources: Source[] = [];
  let open: SourceBuilder | undefined;
  let tokenCount = 0;
  for (let token = scanner.next(); token !== Token.End; token = scanner.next()) {
    const { start, end } = scanner;
    if (sliceOver(token === Token.Again ? UNITS_PER_STEP : 1 + (((end - start) & 0xfff) >> 5))) yield;
    if (token === Token.Again) continue;
    if (++tokenCount > LIMITS.statementTokens) {
      throw overLimit('the number of tokens in a request', tokenCount, LIMITS.statementTokens, 'Send it in parts.');
    }
    if (token === Token.Comment) {
      open?.comment(start, end);
    } else if (token === Token.Symbol && request.charCodeAt(start) === SEMICOLON && !open?.isNested) {
      if (open) sources.push(open.finish(end));
      open = undefined;
    } else {
      open ??= new SourceBuilder(request, start);
      open.add(token, start, end);
    }
  }
  if (open) sources.push(open.finish(request.length));
  return sources;
}

function checkRequest(request: string): void {
  // A character takes at most three bytes, so most requests need no counting.
  const bytes = request.length * 3 > LIMITS.statementBytes ? Buffer.byteLength(request) : 0;
  if (bytes > LIMITS.statementBytes) {
    throw overLimit('the size of a request in bytes', bytes, LIMITS.statementBytes, 'Send it in parts, or use COPY.');
  }
  if (request.includes('\0')) {
    throw new SqlError(SqlState.characterNotInRepertoire, 'invalid byte sequence for encoding "UTF8": 0x00');
  }
}

const CASE_BIT = 0x20;
const LOWER_C = 0x63;

class SourceBuilder implements Source {
  text = '';
  tokenCount = 0;
  key: string | undefined = '';
  readonly literals: string[] = [];
  readonly literalStarts: number[] = [];
  private depth = 0;
  /** Only for a statement that starts with CREATE. */
  private blocks: AtomicBlocks | undefined = undefined;
  /** The key accounts for the request up to here. */
  private copied: number;
  private endOfLastToken: number;

  constructor(
    readonly request: string,
    readonly offset: number,
  ) {
    this.copied = this.endOfLastToken = offset;
  }

  /** Whether a semicolon here is part of the statement. */
  get isNested(): boolean {
    return this.depth > 0 || this.blocks?.isOpen === true;
  }

  add(token: Token, start: number, end: number): void {
    if (this.blocks && this.depth === 0) this.blocks.follow(token, this.request, start, end);
    else if (this.tokenCount === 0 && (this.request.charCodeAt(start) | CASE_BIT) === LOWER_C)
      this.blocks = this.request.slice(start, end).toLowerCase() === 'create' ? new AtomicBlocks() : undefined;
    this.tokenCount++;
    this.endOfLastToken = end;
    if (token === Token.Symbol) this.nest(this.request.charCodeAt(start));
    else if (token === Token.Word || this.key === undefined) return;
    else if (token === Token.Continuation) this.dropKey();
    else if (token === Token.String) this.liftString(start, end);
    else if (token === Token.Decimal) this.lift(start, end, NUMERIC, this.request.slice(start, end));
    else if (token === Token.Integer) this.liftInteger(start, end);
  }

  comment(start: number, end: number): void {
    this.replace(start, end, ' ');
  }

  finish(end: number): Source {
    this.text = this.request.slice(this.offset, end);
    if (this.copied < this.endOfLastToken) this.replace(this.endOfLastToken, this.endOfLastToken, '');
    return this;
  }

  private nest(symbol: number): void {
    if (symbol === CLOSE || symbol === CLOSE_BRACKET) this.depth = Math.max(0, this.depth - 1);
    if ((symbol === OPEN || symbol === OPEN_BRACKET) && ++this.depth > LIMITS.nestingDepth) {
      const message = `the statement is nested more than ${LIMITS.nestingDepth} levels deep`;
      throw new SqlError(SqlState.statementTooComplex, message);
    }
  }

  private liftString(start: number, end: number): void {
    const body = this.request.slice(start + 1, end - 1);
    if (!body.includes("'")) this.lift(start, end, STRING, body);
    else if (body.length <= UNDOUBLE_CHARACTERS) this.lift(start, end, STRING, body.replaceAll("''", "'"));
  }

  private liftInteger(start: number, end: number): void {
    const digits = this.request.slice(start, end);
    const marker = digits.length < 10 ? INT4 : markerOfLongInteger(digits);
    if (marker) this.lift(start, end, marker, digits);
  }

  private lift(start: number, end: number, marker: string, value: string): void {
    this.literals.push(value);
    this.literalStarts.push(start - this.offset);
    this.replace(start, end, marker);
  }

  private replace(start: number, end: number, replacement: string): void {
    if (this.key === undefined) return;
    this.key += this.request.slice(this.copied, start) + replacement;
    this.copied = end;
    if (this.key.length > LIMITS.planKeyCharacters) this.dropKey();
  }

  private dropKey(): void {
    this.key = undefined;
    this.literals.length = this.literalStarts.length = 0;
  }
}

/** Undefined where a minus sign or leading zeros could change the type. */
function markerOfLongInteger(digits: string): string | undefined {
  if (digits.startsWith('0')) return undefined;
  if (digits.length > 19) return NUMERIC;
  const value = BigInt(digits);
  if (value === 2n ** 31n || value === 2n ** 63n) return undefined;
  if (value < 2n ** 31n) return INT4;
  return value < 2n ** 63n ? INT8 : NUMERIC;
}
