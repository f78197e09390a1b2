// From the text of a jsonpath to its tree.

import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { Decimal } from '../numeric/decimal.ts';
import { invalidInput, outOfRange, quoted } from '../value-errors.ts';
import { type PathToken, pathSyntaxError, tokensOf } from './path-lexer.ts';
import { checkPathLength } from './path-printer.ts';
import {
  COMPARING,
  isPredicate,
  type JsonPath,
  METHOD_ARITIES,
  type PathMethod,
  type PathNode,
  type PathPredicate,
  type PathStep,
  STRENGTHS,
} from './path-tree.ts';

const REGEX_FLAGS = ['i', 's', 'm', 'x', 'q'];
const CONSTANTS = new Map([
  ['null', null],
  ['true', true],
  ['false', false],
]);

class PathParser {
  private at = 0;
  private brackets = 0;
  private filters = 0;
  private subscripts = 0;
  private digits = 0;

  constructor(private readonly tokens: readonly PathToken[]) {}

  path(): JsonPath {
    const isStrict = this.takes('strict');
    if (!isStrict) this.takes('lax');
    const root = this.operation(0);
    this.require(this.next.kind === 'end');
    checkHeight(root, 0);
    return { isStrict, root };
  }

  private get next(): PathToken {
    return this.tokens[this.at];
  }

  /** Passes a symbol or keyword if it comes next. */
  private takes(wanted: string): boolean {
    const { kind, text } = this.next;
    const isThere = kind === 'symbol' ? text === wanted : kind === 'word' && text.toLowerCase() === wanted;
    if (isThere) this.at++;
    return isThere;
  }

  private require(condition: unknown): asserts condition {
    if (!condition) throw pathSyntaxError('syntax error', this.next.kind === 'end' ? undefined : this.next.text);
  }

  private expect(wanted: string): void {
    this.require(this.takes(wanted));
  }

  private token(...kinds: PathToken['kind'][]): string {
    this.require(kinds.includes(this.next.kind));
    return this.tokens[this.at++].text;
  }

  private asPredicate(node: PathNode): PathPredicate {
    this.require(isPredicate(node));
    return node;
  }

  private asValue(node: PathNode): PathNode {
    this.require(!isPredicate(node));
    return node;
  }

  private value(): PathNode {
    return this.asValue(this.operation(COMPARING + 1));
  }

  /** With the operators of at least this strength. */
  private operation(least: number): PathNode {
    checkPathDepth(++this.brackets / 4);
    let left = this.operand();
    for (;;) {
      const { kind, text } = this.next;
      const strength = kind === 'symbol' ? STRENGTHS[text] : undefined;
      if (strength !== undefined && strength >= least) {
        this.at++;
        const sides = [left, this.operation(strength + 1)].map((side) =>
          strength < COMPARING ? this.asPredicate(side) : this.asValue(side),
        );
        left = { kind: text, left: sides[0], right: sides[1] } as PathNode;
      } else if (least <= COMPARING && this.takes('starts')) {
        this.expect('with');
        this.require(this.next.kind === 'string' || this.next.kind === 'variable');
        left = { kind: 'starts with', left: this.asValue(left), right: this.primary() };
      } else if (least <= COMPARING && this.takes('like_regex')) left = this.regex(this.asValue(left));
      else break;
    }
    this.brackets--;
    return left;
  }

  private regex(arg: PathNode): PathNode {
    const pattern = this.token('string');
    const written = this.takes('flag') ? this.token('string') : '';
    const unknown = [...written].find((flag) => !REGEX_FLAGS.includes(flag));
    if (unknown) {
      const detail = `Unrecognized flag character "${unknown}" in LIKE_REGEX predicate.`;
      throw new SqlError(SqlState.syntaxError, 'invalid input syntax for type jsonpath', { detail });
    }
    if (written.includes('x') && !written.includes('q'))
      throw new SqlError(
        SqlState.featureNotSupported,
        'XQuery "x" flag (expanded regular expressions) is not implemented',
      );
    return { kind: 'like_regex', arg, pattern, flags: REGEX_FLAGS.filter((flag) => written.includes(flag)).join('') };
  }

  private operand(): PathNode {
    const sign = (['+', '-'] as const).find((symbol) => this.takes(symbol));
    if (sign) {
      const arg = this.asValue(this.operation(STRENGTHS.sign as number));
      if (arg.kind !== 'literal' || !(arg.value instanceof Decimal)) return { kind: 'sign', sign, arg };
      return sign === '+' ? arg : { kind: 'literal', value: arg.value.negate() };
    }
    if (this.takes('!'))
      return { kind: '!', arg: this.takes('exists') ? this.exists() : this.asPredicate(this.bracketed()) };
    if (this.takes('exists')) return this.exists();
    if (this.next.kind !== 'symbol' || this.next.text !== '(') return this.chain(this.primary());
    const inner = this.bracketed();
    if (!isPredicate(inner) || !this.takes('is')) return this.chain(inner);
    this.expect('unknown');
    return { kind: 'is unknown', arg: inner };
  }

  private bracketed(): PathNode {
    this.expect('(');
    const inner = this.operation(0);
    this.expect(')');
    return inner;
  }

  private exists(): PathPredicate {
    return { kind: 'exists', arg: this.asValue(this.bracketed()) };
  }

  private primary(): PathNode {
    if (this.takes('$')) return { kind: '$' };
    if (this.takes('@')) {
      if (this.filters > 0) return { kind: '@' };
      throw new SqlError(SqlState.syntaxError, '@ is not allowed in root expressions');
    }
    if (this.takes('last')) {
      if (this.subscripts > 0) return { kind: 'last' };
      throw new SqlError(SqlState.syntaxError, 'LAST is allowed only in array subscripts');
    }
    const { kind, text } = this.next;
    const constant = kind === 'word' ? CONSTANTS.get(text) : undefined;
    this.token('string', 'variable', 'integer', 'number', constant === undefined ? 'string' : 'word');
    if (kind === 'variable') return { kind, name: text };
    return {
      kind: 'literal',
      value: constant !== undefined ? constant : kind === 'string' ? text : this.number(text),
    };
  }

  /** An exponent makes a number far longer than it was written. */
  private number(written: string): Decimal {
    const number = Decimal.parse(written);
    this.digits += number.toString().length;
    checkPathLength(this.digits);
    return number;
  }

  private chain(head: PathNode): PathNode {
    const steps = head.kind === 'chain' ? [...head.steps] : [];
    for (let step = this.step(); step; step = this.step()) checkPathDepth(steps.push(step));
    return steps.length === 0 ? head : { kind: 'chain', head: head.kind === 'chain' ? head.head : head, steps };
  }

  private step(): PathStep | undefined {
    if (this.takes('[')) return this.subscript();
    if (this.takes('?')) {
      this.filters++;
      const condition = this.asPredicate(this.bracketed());
      this.filters--;
      return { kind: 'filter', condition };
    }
    if (!this.takes('.')) return undefined;
    if (this.takes('*')) return { kind: 'members' };
    if (this.takes('**')) return this.descendants();
    const isWord = this.next.kind === 'word';
    const key = this.token('word', 'string');
    const name = key.toLowerCase();
    return isWord && Object.hasOwn(METHOD_ARITIES, name) && this.takes('(')
      ? this.method(name as PathMethod['name'])
      : { kind: 'key', key };
  }

  private subscript(): PathStep {
    const ranges: [PathNode, PathNode?][] = [];
    const isWild = this.takes('*');
    this.subscripts++;
    while (!isWild && (ranges.length === 0 || this.takes(',')))
      ranges.push([this.value(), this.takes('to') ? this.value() : undefined]);
    this.subscripts--;
    this.expect(']');
    return isWild ? { kind: 'elements' } : { kind: 'subscripts', ranges };
  }

  private descendants(): PathStep {
    if (!this.takes('{')) return { kind: 'descendants', from: 0, to: Number.POSITIVE_INFINITY };
    const level = (): number => {
      if (this.takes('last')) return Number.POSITIVE_INFINITY;
      const written = this.token('integer');
      const number = Decimal.parse(written).toNumber();
      if (number < 2 ** 31) return number;
      throw outOfRange(`value ${quoted(written)} is out of range for type integer`);
    };
    const from = level();
    const to = this.takes('to') ? level() : from;
    this.expect('}');
    return { kind: 'descendants', from, to };
  }

  private method(name: PathMethod['name']): PathMethod {
    const template = name === 'datetime' && this.next.kind === 'string' ? this.token('string') : undefined;
    const args: Decimal[] = [];
    while (!this.takes(')')) {
      this.require(args.length < METHOD_ARITIES[name] && (args.length === 0 || this.takes(',')));
      const isNegative = name === 'decimal' && !this.takes('+') && this.takes('-');
      const number = Decimal.parse(this.token('integer'));
      args.push(isNegative ? number.negate() : number);
    }
    return { kind: 'method', name, args, template };
  }
}

function checkPathDepth(depth: number): void {
  if (depth <= LIMITS.jsonpathDepth) return;
  throw new SqlError(
    SqlState.statementTooComplex,
    `the jsonpath is nested deeper than the limit of ${LIMITS.jsonpathDepth}`,
  );
}

/** Printing and evaluating recurse through operators, and evaluating through each step of a chain as well. */
function checkHeight(node: PathNode | undefined, depth: number): void {
  if (!node) return;
  checkPathDepth(depth);
  if (node.kind === 'literal') return;
  if ('left' in node) for (const side of [node.left, node.right]) checkHeight(side, depth + 1);
  if ('arg' in node) checkHeight(node.arg, depth + 1);
  if (node.kind !== 'chain') return;
  checkHeight(node.head, depth + 1);
  for (const [i, step] of node.steps.entries()) {
    checkPathDepth(depth + i + 1);
    if (step.kind === 'filter') checkHeight(step.condition, depth + i + 1);
    if (step.kind === 'subscripts')
      for (const range of step.ranges) for (const bound of range) checkHeight(bound, depth + i + 1);
  }
}

const cache = new LRUCache<string, JsonPath>({
  maxSize: 4 * LIMITS.jsonpathCharacters,
  sizeCalculation: (_, text) => 64 + text.length,
});

export function parsePath(text: string): JsonPath {
  checkPathLength(text.length);
  let path = cache.get(text);
  if (path) return path;
  // A slice of a long text would keep all of that text alive in the cache.
  const own = Buffer.from(text).toString();
  const tokens = tokensOf(own);
  if (tokens.length === 1) throw invalidInput('jsonpath', text);
  path = new PathParser(tokens).path();
  cache.set(own, path);
  return path;
}
