// Evaluates a jsonpath. Items flow through its steps one at a time, and any step may pause.
// 1. A method that takes a sink returns true once the sink has asked it to stop.
// 2. The only lists are the operands of an operator and the places of an array's elements, and both are reserved.

import { SqlError, SqlState, type SqlStateCode } from '../../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { type ListMemory, MEMBER_BYTES } from '../../types/json/budget.ts';
import { countMembers, isContainerKind, JsonCursor } from '../../types/json/cursor.ts';
import type { JsonPath, PathArithmetic, PathNode, PathPredicate, PathStep } from '../../types/json/path-tree.ts';
import { decodeInSteps } from '../../types/json/strings.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { checkValueSize, quoted } from '../../types/value-errors.ts';
import type { CallFrame } from '../routine.ts';
import type { ZoneUse } from './path-datetimes.ts';
import { Container, type Item, isArray, isObject, itemOf, PathError, shortItemOf, typeNameOf } from './path-items.ts';
import { applyMethod } from './path-methods.ts';
import { calculate, matchesRegex, type Truth, testPair } from './path-operators.ts';

/** Returns true to stop. */
export type Sink = (item: Item) => boolean | undefined;

export interface PathInput extends ZoneUse {
  readonly context: CallFrame;
  readonly memory: ListMemory;
  /** Undefined for an unknown name. */
  variable(name: string): Task<Item | undefined>;
}

/** What the steps before a node have settled. */
interface Scope {
  readonly current: Item;
  /** The last index of the innermost array that is being subscripted. */
  readonly last: number;
  /** Whether a step that does not fit its item finds nothing, rather than failing. */
  readonly isLenient: boolean;
}

/** The steps that are still to come, and where their items go. */
interface Route {
  readonly steps: readonly PathStep[];
  readonly scope: Scope;
  readonly sink: Sink;
}

/** Each document of an evaluation has this many ids for its containers. */
export const IDS_PER_DOCUMENT = 10_000_000_000;
const OFFSET_BYTES = 16;
const NO_STEPS: readonly PathStep[] = [];

function misfit({ isLenient }: Scope, code: SqlStateCode, message: string): false {
  if (isLenient) return false;
  throw new PathError(code, message);
}

export function bytesOfItem(item: Item): number {
  // A container of the document is a slice of it. Any other may be a copy.
  const isCopy = item instanceof Container && item.id >= IDS_PER_DOCUMENT;
  return MEMBER_BYTES + (typeof item === 'string' ? item.length : isCopy ? item.text.length : 0);
}

export class PathEvaluator {
  private readonly isLax: boolean;
  /** Numbers the objects that `keyvalue` makes. */
  private documents = 1;

  constructor(
    private readonly path: JsonPath,
    private readonly root: Item,
    private readonly input: PathInput,
  ) {
    this.isLax = !path.isStrict;
  }

  run(sink: Sink): Task<boolean> {
    return this.evaluate(this.path.root, { steps: NO_STEPS, scope: this.topScope, sink });
  }

  exists(): Task<boolean> {
    return this.yieldsAny(this.path.root, this.topScope);
  }

  private get topScope(): Scope {
    return { current: this.root, last: -1, isLenient: this.isLax };
  }

  /** A strict path goes on to its end, in case that fails. */
  private *yieldsAny(node: PathNode, scope: Scope): Task<boolean> {
    let isFound = false;
    const sink = (): boolean => {
      isFound = true;
      return this.isLax;
    };
    if (node.kind !== 'sign' || !this.isLax) yield* this.evaluate(node, { steps: NO_STEPS, scope, sink });
    else isFound = (yield* this.operand(node.arg, scope)).some((item) => item instanceof Decimal);
    return isFound;
  }

  private *evaluate(node: PathNode, route: Route): Task<boolean> {
    const { scope } = route;
    let item: Item;
    switch (node.kind) {
      case 'chain':
        return yield* this.evaluate(node.head, { steps: node.steps, scope, sink: route.sink });
      case '$':
        item = this.root;
        break;
      case '@':
        item = scope.current;
        break;
      case 'last':
        item = Decimal.fromInteger(scope.last);
        break;
      case 'literal':
        item = node.value;
        break;
      case 'variable': {
        const value = yield* this.input.variable(node.name);
        if (value === undefined)
          throw new SqlError(SqlState.undefinedObject, `could not find jsonpath variable ${quoted(node.name)}`);
        item = value;
        break;
      }
      case 'sign':
        return yield* this.signed(node.sign, node.arg, route);
      case '+':
      case '-':
      case '*':
      case '/':
      case '%':
        item = yield* this.arithmetic(node.kind, node.left, node.right, scope);
        break;
      default:
        item = yield* this.test(node, scope);
    }
    return yield* this.follow(item, 0, route);
  }

  /** In lax mode an array among the items stands for its elements. The caller gives the list's memory back. */
  private *operand(node: PathNode, scope: Scope, unwraps = this.isLax): Task<Item[]> {
    if (node.kind === 'literal') return [node.value];
    const listed = (list: Item[]): Route => ({
      steps: NO_STEPS,
      scope,
      sink: (item) => {
        this.input.memory.add(bytesOfItem(item));
        list.push(item);
        return false;
      },
    });
    const items: Item[] = [];
    yield* this.evaluate(node, listed(items));
    if (!unwraps || (items.length === 1 && !isArray(items[0]))) return items;
    const elements: Item[] = [];
    const route = listed(elements);
    for (const item of items) yield* isArray(item) ? this.followMembers(item, 0, route) : this.follow(item, 0, route);
    return elements;
  }

  /** Gives back what was reserved for these, though not for any list that has grown meanwhile. */
  private drop(bytes: number): void {
    this.input.memory.usedBytes -= bytes;
  }

  private *signed(sign: '+' | '-', arg: PathNode, route: Route): Task<boolean> {
    const before = this.input.memory.usedBytes;
    const items = yield* this.operand(arg, route.scope);
    const bytes = this.input.memory.usedBytes - before;
    for (const item of items) {
      if (!(item instanceof Decimal))
        throw new PathError(
          SqlState.sqlJsonNumberNotFound,
          `operand of unary jsonpath operator ${sign} is not a numeric value`,
        );
      if (yield* this.follow(sign === '-' ? item.negate() : item, 0, route)) return true;
    }
    this.drop(bytes);
    return false;
  }

  private *arithmetic(symbol: PathArithmetic, left: PathNode, right: PathNode, scope: Scope): Task<Decimal> {
    const before = this.input.memory.usedBytes;
    const sides = [yield* this.operand(left, scope), yield* this.operand(right, scope)];
    this.input.memory.usedBytes = before;
    const [a, b] = sides.map((items, i) => {
      const [item] = items;
      if (item instanceof Decimal && items.length === 1) return item;
      const message = `${i === 0 ? 'left' : 'right'} operand of jsonpath operator ${symbol} is not a single numeric value`;
      throw new PathError(SqlState.singletonSqlJsonItemRequired, message);
    });
    if (sliceOver(8)) yield;
    return calculate(symbol, a, b);
  }

  private *test(node: PathPredicate, scope: Scope): Task<Truth> {
    switch (node.kind) {
      case '&&':
      case '||': {
        const decisive = node.kind === '||';
        const left = yield* this.test(node.left, scope);
        if (left === decisive) return left;
        const right = yield* this.test(node.right, scope);
        return right === !decisive ? left : right;
      }
      case '!': {
        const truth = yield* this.test(node.arg, scope);
        return truth === null ? null : !truth;
      }
      case 'is unknown':
        return (yield* this.test(node.arg, scope)) === null;
    }
    const before = this.input.memory.usedBytes;
    try {
      if (node.kind === 'exists') return yield* this.yieldsAny(node.arg, scope);
      const lefts = yield* this.operand('left' in node ? node.left : node.arg, scope);
      const rights =
        'right' in node ? yield* this.operand(node.right, scope, this.isLax && node.kind !== 'starts with') : [null];
      // One true pair decides in lax mode, and one unknown pair in strict mode.
      const decisive = this.isLax ? true : null;
      let truth: Truth = false;
      for (const left of lefts) {
        for (const right of rights) {
          const outcome =
            node.kind === 'like_regex' && typeof left === 'string'
              ? yield* matchesRegex(left, node.pattern, node.flags, this.input)
              : testPair(node, left, right, this.input);
          if (outcome === decisive) return outcome;
          if (outcome !== false) truth = outcome;
          if (sliceOver()) yield;
        }
      }
      return truth;
    } catch (error) {
      if (error instanceof PathError) return null;
      throw error;
    } finally {
      this.input.memory.usedBytes = before;
    }
  }

  /** Applies the steps from `at` on. */
  private *follow(item: Item, at: number, route: Route, unwraps = this.isLax): Task<boolean> {
    if (sliceOver(4)) yield;
    const { steps, scope } = route;
    if (at === steps.length) return route.sink(item) === true;
    const step = steps[at];
    const next = at + 1;
    switch (step.kind) {
      case 'elements':
        if (isArray(item)) return yield* this.followMembers(item, next, route);
        if (this.isLax) return yield* this.follow(item, next, route);
        return misfit(
          scope,
          SqlState.sqlJsonArrayNotFound,
          'jsonpath wildcard array accessor can only be applied to an array',
        );
      case 'subscripts':
        if (isArray(item) || this.isLax) return yield* this.followSubscripts(item, step.ranges, next, route);
        return misfit(scope, SqlState.sqlJsonArrayNotFound, 'jsonpath array accessor can only be applied to an array');
      case 'descendants':
        return yield* this.followDescendants(item, step, next, { ...route, scope: { ...scope, isLenient: true } });
      case 'method':
        if (step.name === 'type') return yield* this.follow(typeNameOf(item), next, route);
        if (step.name !== 'size') break;
        if (!isArray(item) && !this.isLax)
          return misfit(
            scope,
            SqlState.sqlJsonArrayNotFound,
            'jsonpath item method .size() can only be applied to an array',
          );
        return yield* this.follow(
          Decimal.fromInteger(isArray(item) ? yield* countMembers(new JsonCursor(item.text)) : 1),
          next,
          route,
        );
    }
    if (unwraps && isArray(item)) return yield* this.followMembers(item, at, route, false);
    switch (step.kind) {
      case 'key': {
        if (!isObject(item))
          return misfit(
            scope,
            SqlState.sqlJsonMemberNotFound,
            'jsonpath member accessor can only be applied to an object',
          );
        const member = yield* memberOf(item, step.key);
        if (member !== undefined) return yield* this.follow(member, next, route);
        return (
          !scope.isLenient &&
          misfit(scope, SqlState.sqlJsonMemberNotFound, `JSON object does not contain key ${quoted(step.key)}`)
        );
      }
      case 'members':
        if (isObject(item)) return yield* this.followMembers(item, next, route);
        return misfit(
          scope,
          SqlState.sqlJsonObjectNotFound,
          'jsonpath wildcard member accessor can only be applied to an object',
        );
      case 'filter': {
        const truth = yield* this.test(step.condition, { current: item, last: scope.last, isLenient: scope.isLenient });
        return truth === true && (yield* this.follow(item, next, route));
      }
      case 'method':
        if (step.name === 'keyvalue') return yield* this.followPairs(item, next, route);
        spend(4);
        return yield* this.follow(applyMethod(item, step, this.input), next, route);
    }
  }

  private *followMembers({ text, id }: Container, at: number, route: Route, unwraps = this.isLax): Task<boolean> {
    const cursor = new JsonCursor(text);
    for (let more = cursor.enter(); more; more = cursor.more()) {
      if (text[0] === '{') cursor.rawKey();
      while (cursor.passing()) yield;
      const item = shortItemOf(cursor.passed, id + cursor.start);
      if (yield* this.follow(item === undefined ? yield* decodeInSteps(cursor.passed) : item, at, route, unwraps))
        return true;
    }
    return false;
  }

  private *followPairs(item: Item, at: number, route: Route): Task<boolean> {
    if (!isObject(item))
      throw new PathError(
        SqlState.sqlJsonObjectNotFound,
        'jsonpath item method .keyvalue() can only be applied to an object',
      );
    const cursor = new JsonCursor(item.text);
    for (let more = cursor.enter(); more; more = cursor.more()) {
      const key = cursor.rawKey();
      while (cursor.passing()) yield;
      const pair = `{"id": ${item.id}, "key": ${key}, "value": ${cursor.passed}}`;
      checkValueSize(pair.length);
      // Reading the pair copies its text.
      const bytes = 2 * pair.length;
      this.input.memory.add(bytes);
      if (yield* this.follow(new Container(pair, IDS_PER_DOCUMENT * this.documents++), at, route)) return true;
      this.drop(bytes);
    }
    return false;
  }

  private *followSubscripts(
    item: Item,
    ranges: readonly (readonly [PathNode, PathNode?])[],
    at: number,
    route: Route,
  ): Task<boolean> {
    const array = isArray(item) ? item : undefined;
    const cursor = new JsonCursor(array?.text ?? '[]');
    const starts: number[] = [];
    for (let more = cursor.enter(); more; more = cursor.more()) {
      while (cursor.passing()) yield;
      this.input.memory.add(OFFSET_BYTES);
      starts.push(cursor.start);
    }
    const scope = { ...route.scope, last: array ? starts.length - 1 : 0 };
    for (const [low, high] of ranges) {
      const from = yield* this.subscript(low, scope);
      const to = high ? yield* this.subscript(high, scope) : from;
      if (from < 0 || from > to || to > scope.last)
        misfit(scope, SqlState.invalidSqlJsonSubscript, 'jsonpath array subscript is out of bounds');
      for (let i = Math.max(from, 0); i <= Math.min(to, scope.last); i++) {
        const end = i < scope.last ? starts[i + 1] - ', '.length : -1;
        const element = array ? yield* itemOf(array.text.slice(starts[i], end), array.id + starts[i]) : item;
        if (yield* this.follow(element, at, route)) return true;
      }
    }
    this.drop(OFFSET_BYTES * starts.length);
    return false;
  }

  private *subscript(node: PathNode, scope: Scope): Task<number> {
    const before = this.input.memory.usedBytes;
    const items = yield* this.operand(node, scope, false);
    this.input.memory.usedBytes = before;
    if (sliceOver(2)) yield;
    if (items.length !== 1 || !(items[0] instanceof Decimal))
      throw new PathError(SqlState.invalidSqlJsonSubscript, 'jsonpath array subscript is not a single numeric value');
    const index = items[0].round(0, 'truncate').toNumber();
    if (index >= -(2 ** 31) && index < 2 ** 31) return index;
    throw new PathError(SqlState.invalidSqlJsonSubscript, 'jsonpath array subscript is out of integer range');
  }

  /** Parents first. `{last}` alone stands for the scalars at any level. */
  private *followDescendants(
    item: Item,
    { from, to }: { from: number; to: number },
    at: number,
    route: Route,
  ): Task<boolean> {
    if (from === 0 && (yield* this.follow(item, at, route))) return true;
    if (!(item instanceof Container) || to === 0) return false;
    const { text, id } = item;
    const cursor = new JsonCursor(text);
    const hasKeys = cursor.enter() ? [text[0] === '{'] : [];
    while (hasKeys.length > 0) {
      const level = hasKeys.length;
      if (hasKeys[level - 1]) cursor.rawKey();
      const kind = cursor.kind();
      const start = cursor.at;
      const descends = isContainerKind(kind) && level < to;
      const isWanted = level >= from || (from === to && !Number.isFinite(from) && !isContainerKind(kind));
      if (isWanted || !descends) while (cursor.passing()) yield;
      else if (sliceOver()) yield;
      if (isWanted && (yield* this.follow(yield* itemOf(cursor.passed, id + start), at, route))) return true;
      if (descends) cursor.at = start;
      if (descends && cursor.enter()) hasKeys.push(kind === 'object');
      else while (hasKeys.length > 0 && !cursor.more()) hasKeys.pop();
    }
    return false;
  }
}

export function* memberOf({ text, id }: Container, key: string): Task<Item | undefined> {
  const cursor = new JsonCursor(text);
  for (let more = cursor.enter(); more; more = cursor.more()) {
    const isFound = cursor.key() === key;
    while (cursor.passing()) yield;
    if (!isFound) continue;
    const item = shortItemOf(cursor.passed, id + cursor.start);
    return item === undefined ? yield* decodeInSteps(cursor.passed) : item;
  }
  return undefined;
}
