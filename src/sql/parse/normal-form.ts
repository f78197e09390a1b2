// The form under which statistics group statements: no comments, constants or list lengths, and so no passwords.

import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { UNITS_PER_STEP } from './lexer.ts';
import { Scanner, Token } from './scanner.ts';

const LIST_FILLER = /^ ?([?,]|\$\d+|null|true|false|default)$/i;
const BEFORE_SIGN = /^ ?([-+*/%<>=(,[]|select|between|and|or|when|then|else)$/i;
const ABOUT_USERS = /^(create|alter|restore) (user|role|group)\b/i;

/** Longer groups are not compared with their neighbours, which bounds the work at each bracket. */
const COMPARED_PIECES = 256;

export interface NormalForm {
  readonly text: string;
  /** If so, the statement's own text must not be shown. */
  readonly mayHoldPassword: boolean;
}

interface Group {
  /** Where its opening bracket is among the pieces. */
  readonly start: number;
  onlyConstants: boolean;
}

/** `IN (1, 2, 3)` becomes `IN (...)`, and a run of like rows of VALUES becomes its first. */
export function* normalForm(text: string): Task<NormalForm> {
  const scanner = new Scanner(text);
  const form = new Form();
  let previousEnd = 0;
  for (let token = scanner.next(); token !== Token.End && !form.isFull; token = scanner.next()) {
    if (sliceOver(token === Token.Again ? UNITS_PER_STEP : 3)) yield;
    if (token === Token.Again || token === Token.Comment || token === Token.Continuation) continue;
    const { start, end } = scanner;
    const word = token >= Token.Integer ? '?' : text.slice(start, Math.min(end, start + LIMITS.normalFormCharacters));
    if (word !== ';') form.add(word, start > previousEnd ? ' ' : '');
    previousEnd = end;
  }
  return describedAs(form.toString());
}

export function describedAs(text: string): NormalForm {
  return { text, mayHoldPassword: ABOUT_USERS.test(text) };
}

class Form {
  /** Tokens, each with the space before it if it had any. */
  private readonly pieces: string[] = [];
  private readonly groups: Group[] = [];

  get isFull(): boolean {
    return this.pieces.length > LIMITS.normalFormCharacters && !this.groups.at(-1)?.onlyConstants;
  }

  add(word: string, space: string): void {
    const { pieces, groups } = this;
    if (word === '?' && this.endsWithSign()) {
      pieces[pieces.length - 1] = pieces[pieces.length - 1].replace('-', '?');
      return;
    }
    if (word === ')' || word === ']') {
      this.close(word);
      return;
    }
    const group = groups.at(-1);
    if (group && word !== '-' && !LIST_FILLER.test(word)) group.onlyConstants = false;
    if (word === '(' || word === '[') groups.push({ start: pieces.length, onlyConstants: true });
    pieces.push(space + word);
  }

  toString(): string {
    const text = this.pieces.slice(0, LIMITS.normalFormCharacters).join('').trimStart();
    // A password that was left unquoted by mistake is a password still.
    const safe = ABOUT_USERS.test(text) ? text.replace(/\bpassword\b.*/is, 'PASSWORD ?') : text;
    return Buffer.from(safe.slice(0, LIMITS.normalFormCharacters)).toString();
  }

  private endsWithSign(): boolean {
    return this.pieces.at(-1)?.trimStart() === '-' && BEFORE_SIGN.test(this.pieces.at(-2) ?? '');
  }

  private close(bracket: string): void {
    const { pieces } = this;
    const group = this.groups.pop();
    if (group?.onlyConstants && pieces.length > group.start + 1) {
      pieces.length = group.start + 1;
      pieces.push('...');
    }
    pieces.push(bracket);
    if (group && this.repeatsPrevious(group.start)) pieces.length = group.start - 1;
  }

  private repeatsPrevious(start: number): boolean {
    const { pieces } = this;
    const length = pieces.length - start;
    if (length > COMPARED_PIECES || start <= length || pieces[start - 1].trimStart() !== ',') return false;
    for (let at = start; at < pieces.length; at++) {
      if (pieces[at].trimStart() !== pieces[at - length - 1].trimStart()) return false;
    }
    return true;
  }
}
