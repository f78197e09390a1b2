// A cursor over the text of a JSON value. It checks all that it passes, and builds nothing unasked.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { quoted } from '../value-errors.ts';
import { checkDepth, TokenBudget } from './budget.ts';

export type JsonKind = 'object' | 'array' | 'string' | 'number' | 'boolean' | 'null';

const STRING_STOP = /[^ !#-[\]-\uffff]/g;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const BARE_VALUE = /(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)(?![\w.])/y;
const SPACES = /[ \t\r\n]*/y;
const ANY_TOKEN = /[\w.+-]+|"[^"]*"?|./suy;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const OPEN_OBJECT = 0x7b;
/** From either opening bracket to the one that closes it. */
const TO_CLOSING = 2;

function syntaxError(detail: string): SqlError {
  return new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type json', { detail });
}

/** json may hold escapes that text cannot, so they are refused only here. */
export function decodeString(token: string): string {
  if (!token.includes('\\')) return token.slice(1, -1);
  const value: string = JSON.parse(token);
  if (!value.isWellFormed()) throw syntaxError('Unicode surrogates must come in pairs.');
  if (!value.includes('\0')) return value;
  throw new SqlError(SqlState.untranslatableCharacter, 'unsupported Unicode escape sequence', {
    detail: '\\u0000 cannot be converted to text.',
  });
}

export class JsonScanner {
  /** Going back to an earlier value is allowed, and its reading counts again. */
  at = 0;

  constructor(
    private readonly text: string,
    readonly budget = new TokenBudget(),
  ) {}

  /** The kind of the value that comes next. */
  kind(): JsonKind {
    switch (this.peek()) {
      case OPEN_OBJECT:
        return 'object';
      case OPEN_ARRAY:
        return 'array';
      case QUOTE:
        return 'string';
      case 0x74: // t
      case 0x66: // f
        return 'boolean';
      case 0x6e: // n
        return 'null';
      default:
        return 'number';
    }
  }

  /** Enters the array or object that comes next, and says whether it has a member. */
  enter(): boolean {
    const closing = this.peek() + TO_CLOSING;
    this.budget.count();
    this.at++;
    if (this.peek() !== closing) return true;
    this.at++;
    return false;
  }

  /** After a member: says whether another follows, and otherwise leaves the container. */
  more(container: JsonKind): boolean {
    const code = this.peek();
    const closing = (container === 'array' ? OPEN_ARRAY : OPEN_OBJECT) + TO_CLOSING;
    if (code !== COMMA && code !== closing) throw this.expected(`"," or "${String.fromCharCode(closing)}"`);
    this.at++;
    return code === COMMA;
  }

  /** Reads a key and its colon. */
  key(): string {
    return decodeString(this.rawKey());
  }

  rawKey(): string {
    this.expect(QUOTE, 'string');
    const token = this.raw();
    this.skipColon();
    return token;
  }

  string(): string {
    return decodeString(this.raw());
  }

  /** Passes the next value and returns its text. */
  raw(): string {
    this.peek();
    const start = this.at;
    this.skip();
    return this.text.slice(start, this.at);
  }

  skip(depth = 1): void {
    const kind = this.kind();
    if (kind === 'string') this.skipString();
    else if (kind === 'array' || kind === 'object') this.skipContainer(kind, depth);
    else if (!this.skipMatch(BARE_VALUE)) throw this.expected('JSON value');
  }

  expectEnd(): void {
    if (!Number.isNaN(this.peek())) throw this.expected('end of input');
  }

  private skipContainer(kind: JsonKind, depth: number): void {
    checkDepth(depth);
    for (let more = this.enter(); more; more = this.more(kind)) {
      if (kind === 'object') {
        this.expect(QUOTE, 'string');
        this.skipString();
        this.skipColon();
      }
      this.skip(depth + 1);
    }
  }

  private skipString(): void {
    for (this.at++; ; ) {
      STRING_STOP.lastIndex = this.at;
      if (!STRING_STOP.test(this.text)) throw syntaxError('The input string ended unexpectedly.');
      this.budget.count(STRING_STOP.lastIndex - this.at);
      this.at = STRING_STOP.lastIndex - 1;
      const code = this.text.charCodeAt(this.at);
      if (code === QUOTE) break;
      if (code !== BACKSLASH) {
        throw syntaxError(`Character with value 0x${code.toString(16).padStart(2, '0')} must be escaped.`);
      }
      ESCAPE.lastIndex = this.at;
      if (!ESCAPE.test(this.text))
        throw syntaxError(`Escape sequence "${this.text.slice(this.at, this.at + 2)}" is invalid.`);
      this.at = ESCAPE.lastIndex;
    }
    this.at++;
  }

  private skipColon(): void {
    this.expect(COLON, '":"');
    this.at++;
  }

  private skipMatch(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    this.budget.count(pattern.lastIndex - this.at);
    this.at = pattern.lastIndex;
    return true;
  }

  /** The code of the next character that is not a space, or NaN at the end. */
  private peek(): number {
    for (let passed = 0; ; passed++) {
      const code = this.text.charCodeAt(this.at);
      if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09) return code;
      if (passed < 16) this.at++;
      else this.skipMatch(SPACES);
    }
  }

  private expect(code: number, what: string): void {
    if (this.peek() !== code) throw this.expected(what);
  }

  private expected(what: string): SqlError {
    ANY_TOKEN.lastIndex = 0;
    const token = ANY_TOKEN.exec(this.text.slice(this.at, this.at + 200))?.[0];
    if (token === undefined) return syntaxError('The input string ended unexpectedly.');
    BARE_VALUE.lastIndex = 0;
    const isToken = /^["{}[\],:]/.test(token) || BARE_VALUE.test(token);
    return syntaxError(
      isToken ? `Expected ${what}, but found ${quoted(token)}.` : `Token ${quoted(token)} is invalid.`,
    );
  }
}
