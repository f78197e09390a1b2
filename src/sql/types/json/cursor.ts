// A cursor over text that is known to be JSON. It checks nothing and builds nothing, and can pause inside a value.

import { invariant } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { checkDepth } from './budget.ts';
import { decodeString } from './strings.ts';

export type JsonKind = 'object' | 'array' | 'string' | 'number' | 'boolean' | 'null';

export const QUOTE = 0x22;
const PLUS = 0x2b;
export const COMMA = 0x2c;
export const BACKSLASH = 0x5c;
export const OPEN_ARRAY = 0x5b;
export const OPEN_OBJECT = 0x7b;
/** From either opening bracket to the one that closes it. */
export const TO_CLOSING = 2;
/** The one bit in which a square bracket differs from a curly one. */
const CURLY = 0x20;

const SPACES = /[ \t\r\n]*/y;
const BARE = /[\w.+-]*/y;
/** A step is one character outside a string. */
const STEPS_AT_ONCE = 4096;
const STEPS_PER_QUOTE = 4;

const SHORT_BARE = 24;

/** In valid JSON, only a comma, a closing bracket or a space ends a number or a word. */
function isInBare(code: number): boolean {
  return code > COMMA ? (code | CURLY) !== OPEN_OBJECT + TO_CLOSING : code === PLUS;
}

export function isContainerKind(kind: JsonKind): boolean {
  return kind === 'array' || kind === 'object';
}

export function kindOfCode(code: number): JsonKind {
  switch (code) {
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

/** For text with no space before it, as all jsonb is. */
export function kindOf(jsonb: string): JsonKind {
  return kindOfCode(jsonb.charCodeAt(0));
}

export class JsonCursor {
  /** Where the value that was passed last starts. */
  start = 0;
  /** The deepest nesting among the values that were passed. */
  deepest = 0;
  private depth = 0;
  private state: 'before' | 'inside' | 'in string' | 'after' = 'before';

  constructor(
    readonly text: string,
    public at = 0,
  ) {}

  /** The text of the value that was passed last. */
  get passed(): string {
    return this.text.slice(this.start, this.at);
  }

  /** The kind of the value that comes next. */
  kind(): JsonKind {
    return kindOfCode(this.peek());
  }

  /** Enters the array or object that comes next, and says whether it has a member. */
  enter(): boolean {
    const closing = this.peek() + TO_CLOSING;
    this.at++;
    if (this.peek() !== closing) return true;
    this.at++;
    return false;
  }

  /** After a member: says whether another follows, and otherwise leaves the container. */
  more(): boolean {
    const code = this.peek();
    this.at++;
    return code === COMMA;
  }

  /** Reads a key and its colon. */
  key(): string {
    return decodeString(this.rawKey());
  }

  rawKey(): string {
    const token = this.raw();
    this.more();
    return token;
  }

  /** Passes the next value without a pause, and returns its text. */
  raw(): string {
    this.skip();
    return this.passed;
  }

  skip(): void {
    do spend(this.advance());
    while (this.state !== 'after');
    this.state = 'before';
  }

  /** Moves to a key's value in the jsonb object that comes next, without a pause. `token` is the key as JSON. */
  seek(token: string): boolean {
    for (let more = this.enter(); more; more = this.more()) {
      this.skip();
      const isFound = this.at - this.start === token.length && this.text.startsWith(token, this.start);
      this.at += ': '.length;
      if (isFound) return true;
      this.skip();
    }
    return false;
  }

  /** Passes the next value: `while (cursor.passing()) yield;`. */
  passing(): boolean {
    while (this.state !== 'after') if (sliceOver(this.advance())) return true;
    this.state = 'before';
    return false;
  }

  /** The code of the next character that is not a space, or NaN at the end. */
  peek(): number {
    for (let passed = 0; ; passed++) {
      const code = this.text.charCodeAt(this.at);
      if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09) return code;
      if (passed < 16) this.at++;
      else this.skipMatch(SPACES);
    }
  }

  protected skipMatch(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    spend((pattern.lastIndex - this.at) >> 5);
    this.at = pattern.lastIndex;
    return true;
  }

  /** Goes some way through the next value, and returns the work that this took. */
  private advance(): number {
    if (this.state === 'before') {
      const code = this.peek();
      this.start = this.at;
      if (code !== QUOTE && (code | CURLY) !== OPEN_OBJECT) {
        // Nearly all are short, and a loop starts sooner than a pattern.
        const shortEnd = Math.min(this.at + SHORT_BARE, this.text.length);
        while (this.at < shortEnd && isInBare(this.text.charCodeAt(this.at))) this.at++;
        if (this.at === shortEnd) this.skipMatch(BARE);
        this.state = 'after';
        return 1;
      }
    }
    const { text } = this;
    let { at, depth } = this;
    let isInString = this.state === 'in string';
    let steps = 0;
    do {
      if (isInString) {
        const quote = text.indexOf('"', at);
        invariant(quote >= 0, 'a JSON string ends');
        let before = quote - 1;
        while (text.charCodeAt(before) === BACKSLASH) before--;
        steps += STEPS_PER_QUOTE + (quote - before) + ((quote - at) >> 5);
        isInString = (quote - before) % 2 === 0;
        at = quote + 1;
        continue;
      }
      const code = text.charCodeAt(at++);
      steps++;
      if (code === QUOTE) isInString = true;
      else if ((code | CURLY) === OPEN_OBJECT + TO_CLOSING) depth--;
      else if ((code | CURLY) === OPEN_OBJECT && ++depth > this.deepest) this.deepest = depth;
    } while ((depth > 0 || isInString) && steps < STEPS_AT_ONCE);
    invariant(at <= text.length, 'a JSON value ends');
    this.at = at;
    this.depth = depth;
    this.state = isInString ? 'in string' : depth > 0 ? 'inside' : 'after';
    return 1 + (steps >> 5);
  }
}

/** The cursor is before an array or object, and stays there. */
export function* countMembers({ text, at }: JsonCursor): Task<number> {
  const cursor = new JsonCursor(text, at);
  const hasKeys = cursor.kind() === 'object';
  let count = 0;
  for (let more = cursor.enter(); more; more = cursor.more(), count++) {
    if (hasKeys) cursor.rawKey();
    while (cursor.passing()) yield;
  }
  return count;
}

/** Whether the text is too short to pass the limit on nesting inside this many containers. */
export function fitsAtDepth(text: string, depth: number): boolean {
  return depth + text.length / 2 <= LIMITS.jsonDepth;
}

/** Before a value is put inside this many containers. */
export function* checkNesting(text: string, depth: number): Task {
  if (fitsAtDepth(text, depth)) return;
  const cursor = new JsonCursor(text);
  while (cursor.passing()) yield;
  checkDepth(depth + cursor.deepest);
}
