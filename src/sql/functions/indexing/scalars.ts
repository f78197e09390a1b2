// Whole values, and the elements of arrays, as the terms of an inverted index.

import { ByteWriter } from '../../../base/bytes.ts';
import { spend, UnpausedWork } from '../../../base/task.ts';
import type { Datum, Order, Type, Value } from '../../types/type.ts';
import { EVERY_ROW, hasAll, hasAny, hasTerm, type Inversion, type TermQuery } from '../operator-class.ts';

const KEPT_SCRATCH_BYTES = 64 * 1024;
/** Any one element narrows a search for an array that has them all. */
const MOST_REQUIRED_ELEMENTS = 32;
const MOST_ALTERNATIVE_ELEMENTS = 4096;
/** For an array without elements, which every array contains. No key is empty. */
const NO_ELEMENTS = '';

let scratch = new ByteWriter();

/** The text of the value's key, so equal just when the values are. With `mostBytes`, only its start. */
export function keyText(value: Datum, type: Type, encoding: 'latin1' | 'hex' = 'latin1', mostBytes?: number): string {
  (type.order as Order).writeKey(value, scratch.reset());
  spend(2 + (scratch.end >> 6));
  const text = scratch.bytes.toString(encoding, 0, Math.min(scratch.end, mostBytes ?? scratch.end));
  if (scratch.bytes.length > KEPT_SCRATCH_BYTES) scratch = new ByteWriter();
  return text;
}

export const scalarInversion: Inversion = {
  termsOf: (value: Datum, type) => [keyText(value, type)],
  operators: [{ symbol: '=', query: (value: Datum, _, type) => hasTerm(keyText(value, type)) }],
};

function* elementTerms(elements: readonly Value[], type: Type): Iterable<string> {
  if (elements.length === 0) yield NO_ELEMENTS;
  for (const element of elements) if (element !== null) yield keyText(element, type.element as Type);
}

function queryTerms(elements: readonly Value[], type: Type): string[] {
  const work = new UnpausedWork();
  return Array.from(elementTerms(elements, type), (term) => {
    work.add();
    return term;
  });
}

function withAll(elements: readonly Value[], type: Type): TermQuery {
  return hasAll(queryTerms(elements.slice(0, MOST_REQUIRED_ELEMENTS), type));
}

function withAny(elements: readonly Value[], type: Type, ...others: string[]): TermQuery {
  return elements.length > MOST_ALTERNATIVE_ELEMENTS ? EVERY_ROW : hasAny([...queryTerms(elements, type), ...others]);
}

export const arrayInversion: Inversion = {
  termsOf: elementTerms,
  operators: [
    { symbol: '@>', query: (part: Value[], _, type) => (part.length > 0 ? withAll(part, type) : EVERY_ROW) },
    { symbol: '=', query: (other: Value[], _, type) => withAll(other, type) },
    { symbol: '&&', query: (other: Value[], _, type) => withAny(other, type) },
    { symbol: '<@', query: (whole: Value[], _, type) => withAny(whole, type, NO_ELEMENTS) },
  ],
};
