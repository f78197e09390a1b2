// The parser's place among the tokens, the variables that can be named there, and cutting SQL out of the body.

import { SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { Token } from '../parse/scanner.ts';
import { type Heading, type Meaning, nameKey, type Sql, type Target, type Variable } from './syntax.ts';
import { isString, type Lexeme, stringValue } from './tokens.ts';

const RESERVED = new Set(
  'all begin by case declare else end for foreach from if in into loop not null or then to using when while'.split(' '),
);
/** How many scalars of one name are looked past for a record of that name. */
const MOST_HIDDEN = 4;
const SELECT = 'SELECT ';

interface Scope {
  readonly kind: 'routine' | 'block' | 'loop' | 'cursor';
  readonly label: string | undefined;
  readonly variables: Map<string, Variable>;
}

export class Reader {
  at = 0;
  readonly variables: Variable[] = [];
  readonly fragments: Sql[] = [];
  readonly shadowing: Variable[] = [];
  /** Innermost last. */
  readonly scopes: Scope[] = [];
  private depth = 0;

  constructor(
    readonly body: string,
    readonly tokens: readonly Lexeme[],
    readonly heading: Heading,
  ) {}

  peek(ahead = 0): Lexeme {
    return this.tokens[Math.min(this.at + ahead, this.tokens.length - 1)];
  }

  /** The next token as a keyword or symbol. */
  get key(): string {
    return this.peek().key;
  }

  accept(...keys: string[]): string | undefined {
    const { key } = this;
    if (!keys.includes(key)) return undefined;
    this.at++;
    return key;
  }

  expect(...keys: string[]): string {
    const key = this.accept(...keys);
    if (key === undefined) throw this.unexpected();
    return key;
  }

  get isAtName(): boolean {
    return this.peek().name !== undefined && !RESERVED.has(this.key);
  }

  name(): string {
    if (!this.isAtName) throw this.unexpected();
    return this.tokens[this.at++].name as string;
  }

  get isAtString(): boolean {
    return isString(this.peek(), this.body);
  }

  string(): string {
    if (!this.isAtString) throw this.unexpected();
    const { start } = this.tokens[this.at++];
    while (this.peek().kind === Token.Continuation) this.at++;
    return stringValue(this.body.slice(start, this.peek(-1).end));
  }

  /** Its `position` counts in the body. */
  error(message: string, token = this.peek(), code: SqlStateCode = SqlState.syntaxError, hint?: string): SqlError {
    return new SqlError(code, message, { position: token.start + 1, hint });
  }

  unexpected(problem = 'syntax error', token = this.peek()): SqlError {
    const text = this.body.slice(token.start, Math.min(token.end, token.start + LIMITS.syntaxErrorCharacters));
    return this.error(`${problem} ${token.kind === Token.End ? 'at end of input' : `at or near "${text}"`}`, token);
  }

  /** Bounds the depth of the parser, and of whatever walks its tree. */
  *nested<Result>(task: Task<Result>): Task<Result> {
    if (++this.depth > LIMITS.routineNesting) {
      const message = `the routine's statements are nested more than ${LIMITS.routineNesting} levels deep`;
      throw this.error(message, this.peek(), SqlState.statementTooComplex);
    }
    const result = yield* task;
    this.depth--;
    return result;
  }

  enter(kind: Scope['kind'], label: string | undefined): void {
    this.scopes.push({ kind, label, variables: new Map() });
  }

  leave(): void {
    this.scopes.pop();
  }

  declare(description: Omit<Variable, 'slot'>): Variable {
    const variable = { ...description, slot: this.variables.length };
    if (variable.type && this.meanings([variable.name]).length > 0) this.shadowing.push(variable);
    this.variables.push(variable);
    this.alias(variable.name, variable);
    return variable;
  }

  alias(name: string, variable: Variable): void {
    this.scopes[this.scopes.length - 1].variables.set(name, variable);
  }

  /** `a.b` is a field of the variable `a`, or the variable `b` of the block `a`. Only types can tell. */
  meanings([first, second]: readonly string[]): Meaning[] {
    const meanings: Meaning[] = [];
    spend(this.scopes.length >> 1);
    for (let i = this.scopes.length - 1; i >= 0; i--) {
      const { label, variables } = this.scopes[i];
      const plain = variables.get(first);
      if (plain && meanings.length < MOST_HIDDEN) meanings.push({ slot: plain.slot, length: 1 });
      if (plain && second === undefined) break;
      const qualified = label === first && variables.get(second);
      if (qualified) return [...meanings, { slot: qualified.slot, length: 2 }];
    }
    return meanings;
  }

  /** The first parts of the dotted name that starts at a token. */
  partsAt(index: number, most: number): string[] {
    const { tokens } = this;
    const parts: string[] = [];
    for (let at = index; parts.length < most && tokens[at].name !== undefined; at += 2) {
      parts.push(tokens[at].name as string);
      if (tokens[at + 1].key !== '.') break;
    }
    return parts;
  }

  /** The variable or field that the next tokens name, without taking them. */
  peekTarget(): (Target & { readonly tokenCount: number }) | undefined {
    const parts = this.isAtName ? this.partsAt(this.at, LIMITS.routineNesting) : [];
    const meaning = parts.length > 0 ? this.meanings(parts) : [];
    const chosen = meaning.find(({ length }) => length === 2) ?? meaning[0];
    if (!chosen) return undefined;
    const variable = this.variables[chosen.slot];
    return { variable, fields: parts.slice(chosen.length), tokenCount: 2 * parts.length - 1 };
  }

  target(): Target {
    const target = this.peekTarget();
    if (!target) throw this.unknownVariable();
    if (target.variable.isConstant) throw constantAssigned(target.variable, this.peek().start + 1);
    this.at += target.tokenCount;
    return target;
  }

  unknownVariable(): SqlError {
    if (!this.isAtName) return this.unexpected();
    return this.error(`"${this.partsAt(this.at, 3).join('.')}" is not a known variable`);
  }

  *targets(): Task<Target[]> {
    const targets = [this.target()];
    while (this.accept(',')) {
      if (targets.push(this.target()) > LIMITS.resultColumns)
        throw this.unexpected('too many INTO variables specified');
      if (sliceOver(5)) yield;
    }
    return targets;
  }

  /** Moves to the first of these keys that is outside all brackets, and gives the index at which it started. */
  *skipTo(keys: readonly string[], what = 'expression'): Task<number> {
    const first = this.at;
    for (let depth = 0; depth > 0 || !keys.includes(this.key); this.at++) {
      const { key, kind } = this.peek();
      if (key === '(' || key === '[') depth++;
      if ((key === ')' || key === ']') && --depth < 0) throw this.unexpected('mismatched parentheses');
      if (kind === Token.End || key === ';') {
        if (depth > 0) throw this.unexpected('mismatched parentheses');
        throw this.error(`missing "${keys[keys.length - 1].toUpperCase()}" at end of SQL ${what}`);
      }
      if (sliceOver()) yield;
    }
    if (this.at === first)
      throw this.unexpected(what === 'expression' ? 'missing expression' : 'missing SQL statement');
    return first;
  }

  /** It ends before one of the keys. */
  *expression(...keys: string[]): Task<Sql> {
    return yield* this.cut(yield* this.skipTo(keys), 'expression');
  }

  *expressionThrough(key: string): Task<Sql> {
    const sql = yield* this.expression(key);
    this.at++;
    return sql;
  }

  *statement(...keys: string[]): Task<Sql> {
    return yield* this.cut(yield* this.skipTo(keys, 'statement'), 'statement');
  }

  /** The SQL from the token at `first` to the last one taken. `rewrite` makes what is parsed of what is written. */
  *cut(first: number, form: Sql['form'], rewrite?: (text: string) => string, hidden?: Variable): Task<Sql> {
    const { start } = this.tokens[first];
    const written = this.body.slice(start, this.peek(-1).end);
    const shown = rewrite?.(written) ?? written;
    const names = new Map<string, readonly Meaning[]>();
    if (hidden) names.set(hidden.name, [{ slot: hidden.slot, length: 1 }]);
    for (let at = first; at < this.at; at++) {
      if (sliceOver(2)) yield;
      if (this.tokens[at].name === undefined || this.tokens[at - 1]?.key === '.') continue;
      const parts = this.partsAt(at, 2);
      for (const name of parts.length > 1 ? [parts, [parts[0]]] : [parts]) {
        const meanings = names.has(nameKey(name)) ? [] : this.meanings(name);
        if (meanings.length > 0) names.set(nameKey(name), meanings);
      }
    }
    const prefix = form === 'statement' ? '' : SELECT;
    const sql = { form, text: prefix + shown, shown, shift: -prefix.length, start, names };
    this.fragments.push(sql);
    return sql;
  }
}

export function constantAssigned({ name }: Variable, position?: number): SqlError {
  return new SqlError(SqlState.errorInAssignment, `variable "${name}" is declared CONSTANT`, { position });
}
