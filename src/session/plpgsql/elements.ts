// Assigning to an element of an array, and appending one. Values are never changed once made, so each of these would copy
// the array, and filling one would take quadratic time. Instead a variable changes in place a copy that nothing else has seen.

import type { Sql } from '../../sql/plpgsql/syntax.ts';
import type { ArrayValue } from '../../sql/types/array-shape.ts';
import { approximateBytes, checkCompositeBytes, checkElementCount } from '../../sql/types/array-size.ts';
import type { Type, Value } from '../../sql/types/type.ts';
import type { Activation, Declared } from './activation.ts';
import type { Assembler, Label } from './assembler.ts';
import { INTEGER } from './conversions.ts';
import type { Fragment } from './fragment.ts';

/** Undefined unless it is an array of one dimension that starts at 1. */
function listIn(run: Activation, slot: number): ArrayValue | undefined {
  const array = run.values[slot] as ArrayValue | null;
  return array !== null && run.types[slot].element && !array.dimensions ? array : undefined;
}

function putElement(run: Activation, slot: number, array: ArrayValue, index: number, value: Value): void {
  const bytes = approximateBytes(value) - (index < array.length ? approximateBytes(array[index]) : 0);
  checkElementCount(index + 1);
  if (run.unshared?.[slot] !== array) {
    run.set(slot, array.slice());
    run.unshared ??= [];
    run.unshared[slot] = run.values[slot];
  }
  checkCompositeBytes(run.sizeOf(slot) + bytes);
  run.grow(slot, bytes);
  (run.values[slot] as Value[])[index] = value;
}

/** Adds a step that goes to `end` if it could do the whole of `a := array_append(a, x)` or `a := a || x`. */
export function compileAppend(slot: number, fragment: Fragment, end: Label, asm: Assembler): void {
  asm.add((run) => {
    const array = listIn(run, slot);
    const value = array && fragment.appendedAtOnce(run, slot);
    if (!array || value === undefined) return undefined;
    putElement(run, slot, array, array.length, value);
    return end.at;
  });
}

/** Adds steps for `a[index] := value` that go to `end`, unless the variable is no array. `assign` adds the general ones. */
export function compileElement(
  slot: number,
  index: Sql,
  value: Sql,
  end: Label,
  asm: Assembler,
  assign: (subscripts: Sql, value: Sql) => void,
): void {
  const other = { at: 0 };
  let element: Declared | undefined;
  const elementOf = (run: Activation): Declared => {
    const { type, typmod } = run.declared[slot];
    if (!element || element.type !== type.element || element.typmod !== typmod)
      element = { type: type.element as Type, typmod };
    return element;
  };
  asm.add((run) => (run.types[slot].element ? undefined : other.at));
  const indexSlot = asm.operand(index, INTEGER);
  const valueSlot = asm.newSlot();
  asm.compute(value, elementOf, (run, item) => {
    const array = listIn(run, slot);
    const position = (run.values[indexSlot] as number | null) ?? 0;
    if (!array || position < 1 || position > array.length + 1) return run.setTyped(valueSlot, item, run.lastType);
    putElement(run, slot, array, position - 1, item);
    return end.at;
  });
  const names = new Map([indexSlot, valueSlot].map((operand, i) => [`$${i + 2}`, [{ slot: operand, length: 1 }]]));
  assign({ ...index, text: 'SELECT ($1)[$2]', names }, { ...value, text: 'SELECT $3', names });
  asm.jump(end);
  asm.mark(other);
}
