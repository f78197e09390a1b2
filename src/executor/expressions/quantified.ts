// `value operator ANY (array)` and ALL.

import { ByteWriter } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend } from '../../base/task.ts';
import type { Expression, Quantified } from '../../sql/plan/expression.ts';
import { isVolatile, someExpression } from '../../sql/plan/walk.ts';
import type { Datum, Order, Row, Value } from '../../sql/types/type.ts';
import { NOWHERE } from '../collections/arena.ts';
import { unitsOfBytes } from '../collections/batch.ts';
import { KeyTable } from '../collections/key-table.ts';
import type { PureFrame } from '../frame.ts';
import { orderOf } from '../rows/key-codec.ts';
import { type Comparer, comparerFor } from './comparison.ts';
import type { Callee, Evaluator } from './evaluator.ts';
import { beforeCall } from './long-calls.ts';

type Elements = readonly Value[];

/** Up to this many elements, a search is quicker than a hash. */
const SHORT_LENGTH = 16;
const ELEMENTS_PER_UNIT = 8;
/** Hashing this share of an array costs about as much as searching all of it. */
const HASHED_SHARE = 1 / 16;

const scratch = new ByteWriter();

export function compileQuantified(expression: Quantified, [operand, array]: readonly Evaluator[]): Evaluator {
  const { operator, args } = expression;
  const decisive = expression.quantifier === 'any';
  const fixed = isFixed(args[1]);
  if (fixed && operator === (decisive ? '=' : '<>')) return compileMembership(expression, operand, array);
  const elementsOf = fixed ? oncePerRun(array) : array;
  const test = elementTest(expression);
  return (row, frame) => {
    const value = operand(row, frame);
    const elements = elementsOf(row, frame) as Elements | null;
    if (elements === null) return null;
    beforeCall(elements);
    spend(Math.floor(elements.length / ELEMENTS_PER_UNIT));
    let result: boolean | null = !decisive;
    for (const element of elements) {
      const outcome = test(frame, value, element);
      if (outcome === decisive) return decisive;
      if (outcome === null) result = null;
    }
    return result;
  };
}

function elementTest({ operator, args }: Quantified): Callee<Value> {
  if (typeof operator === 'string') {
    const holds = comparerFor(operator, args[0].type);
    return (_context, a, b) => (a === null || b === null ? null : holds(a, b));
  }
  const { routine, types } = operator;
  invariant(routine.kind === 'scalar', 'a pausing operator stands only where a pause is possible');
  const body = routine.bind(types) as Callee<Value>;
  return (context, a, b) => {
    beforeCall(a, b);
    return !routine.acceptsNull && (a === null || b === null) ? null : body(context, a, b);
  };
}

/** Whether it has one value for a whole run. */
function isFixed(expression: Expression): boolean {
  return !isVolatile(expression) && !someExpression(expression, (node) => node.kind === 'column');
}

function oncePerRun<Result>(evaluate: (row: Row, frame: PureFrame) => Result): (row: Row, frame: PureFrame) => Result {
  return (row, frame) => {
    let result = frame.kept.get(evaluate) as Result | undefined;
    if (result === undefined) {
      result = evaluate(row, frame);
      frame.kept.set(evaluate, result);
    }
    return result;
  };
}

/** IN and NOT IN. */
function compileMembership({ quantifier, args }: Quantified, operand: Evaluator, array: Evaluator): Evaluator {
  const order = orderOf(args[0].type);
  const equal = comparerFor('=', args[0].type);
  const setOf = oncePerRun((row, frame) => {
    const elements = array(row, frame) as Elements | null;
    return elements && new ElementSet(elements, order, equal, frame.memory);
  });
  const whenFound = quantifier === 'any';
  return (row, frame) => {
    const value = operand(row, frame);
    beforeCall(value);
    const found = setOf(row, frame)?.has(value) ?? null;
    return found === null ? null : found === whenFound;
  };
}

/** An array that is hashed a piece at each lookup, so that no one lookup takes long and a few never pay for it all. */
class ElementSet {
  private readonly hasNull: boolean;
  private table: KeyTable | undefined = undefined;
  private hashedLength = 0;

  constructor(
    private readonly elements: Elements,
    private readonly order: Order,
    private readonly equal: Comparer,
    private readonly memory: MemoryBudget,
  ) {
    spend(Math.floor(elements.length / ELEMENTS_PER_UNIT));
    this.hasNull = elements.includes(null);
  }

  has(value: Value): boolean | null {
    const { elements } = this;
    if (value === null) return elements.length > 0 ? null : false;
    if (this.hashedLength < elements.length) beforeCall(elements);
    if (elements.length > SHORT_LENGTH && this.hashMore().find(this.keyOf(value)) !== NOWHERE) return true;
    spend(Math.floor((elements.length - this.hashedLength) / ELEMENTS_PER_UNIT));
    for (let i = this.hashedLength; i < elements.length; i++) {
      const element = elements[i];
      if (element !== null && this.equal(value, element)) return true;
    }
    return this.hasNull ? null : false;
  }

  private hashMore(): KeyTable {
    const { elements } = this;
    this.table ??= new KeyTable(this.memory);
    const end = Math.min(elements.length, this.hashedLength + Math.ceil(elements.length * HASHED_SHARE));
    for (; this.hashedLength < end; this.hashedLength++) {
      const element = elements[this.hashedLength];
      if (element !== null) this.table.add(this.keyOf(element));
    }
    return this.table;
  }

  private keyOf(value: Datum): ByteWriter {
    this.order.writeKey(value, scratch.reset());
    spend(unitsOfBytes(scratch.end));
    return scratch;
  }
}
