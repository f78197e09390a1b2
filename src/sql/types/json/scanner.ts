// Checks that a text is JSON, in slices, and tells a listener what it finds.

import type { SqlError } from '../../../base/errors.ts';
import { sliceOver, type Task } from '../../../base/task.ts';
import { quoted } from '../value-errors.ts';
import { checkDepth, checkKeyLength } from './budget.ts';
import {
  BACKSLASH,
  COMMA,
  isContainerKind,
  JsonCursor,
  type JsonKind,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  TO_CLOSING,
} from './cursor.ts';
import { jsonSyntaxError } from './strings.ts';

const PLAIN_CHARACTERS = /[ !#-[\]-\uffff]{0,16384}/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const BARE_VALUE = /(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)(?![\w.])/y;
const ANY_TOKEN = /[\w.+-]+|"[^"]*"?|./suy;
const COLON = 0x3a;

/** Keys and scalars come as they were written. A method that has much to do returns a task for it. */
export interface JsonListener {
  open(kind: JsonKind): void;
  key(token: string): void;
  scalar(token: string, kind: JsonKind): Task | undefined;
  close(kind: JsonKind): Task | undefined;
}

class Scanner extends JsonCursor {
  /** From just inside a string to just after it: `while (scanner.passingString()) yield;`. */
  passingString(): boolean {
    for (;;) {
      this.skipMatch(PLAIN_CHARACTERS);
      const code = this.text.charCodeAt(this.at);
      if (code === QUOTE) break;
      if (Number.isNaN(code)) throw jsonSyntaxError('The input string ended unexpectedly.');
      if (code < 0x20)
        throw jsonSyntaxError(`Character with value 0x${code.toString(16).padStart(2, '0')} must be escaped.`);
      if (code === BACKSLASH && !this.skipMatch(ESCAPE))
        throw jsonSyntaxError(`Escape sequence "${this.text.slice(this.at, this.at + 2)}" is invalid.`);
      if (sliceOver()) return true;
    }
    this.at++;
    return false;
  }

  skipBare(): void {
    if (!this.skipMatch(BARE_VALUE)) throw this.expected('JSON value');
  }

  moreIn(container: JsonKind): boolean {
    const code = this.peek();
    const closing = (container === 'array' ? OPEN_ARRAY : OPEN_OBJECT) + TO_CLOSING;
    if (code !== COMMA && code !== closing) throw this.expected(`"," or "${String.fromCharCode(closing)}"`);
    return this.more();
  }

  /** Passes one character, and returns where it was. */
  take(code: number, what: string): number {
    if (this.peek() !== code) throw this.expected(what);
    return this.at++;
  }

  expected(what: string): SqlError {
    ANY_TOKEN.lastIndex = 0;
    const token = ANY_TOKEN.exec(this.text.slice(this.at, this.at + 200))?.[0];
    if (token === undefined) return jsonSyntaxError('The input string ended unexpectedly.');
    BARE_VALUE.lastIndex = 0;
    const isToken = /^["{}[\],:]/.test(token) || BARE_VALUE.test(token);
    return jsonSyntaxError(
      isToken ? `Expected ${what}, but found ${quoted(token)}.` : `Token ${quoted(token)} is invalid.`,
    );
  }
}

export function* scanJson(text: string, listener?: JsonListener): Task {
  const scanner = new Scanner(text);
  const open: JsonKind[] = [];
  do {
    if (sliceOver(listener ? 2 : 1)) yield;
    if (open.length > 0 && open[open.length - 1] === 'object') {
      const start = scanner.take(QUOTE, 'string');
      while (scanner.passingString()) yield;
      checkKeyLength(scanner.at - start - 2);
      listener?.key(text.slice(start, scanner.at));
      scanner.take(COLON, '":"');
    }
    const kind = scanner.kind();
    const start = scanner.at;
    let task: Task | undefined;
    if (isContainerKind(kind)) {
      checkDepth(open.length + 1);
      listener?.open(kind);
      if (scanner.enter()) {
        open.push(kind);
        continue;
      }
      task = listener?.close(kind);
    } else {
      if (kind !== 'string') scanner.skipBare();
      else for (scanner.at++; scanner.passingString(); ) yield;
      task = listener?.scalar(text.slice(start, scanner.at), kind);
    }
    if (task) yield* task;
    while (open.length > 0 && !scanner.moreIn(open[open.length - 1])) {
      const closed = open.pop() as JsonKind;
      task = listener?.close(closed);
      if (task) yield* task;
      if (sliceOver(0)) yield;
    }
  } while (open.length > 0);
  if (!Number.isNaN(scanner.peek())) throw scanner.expected('end of input');
}
