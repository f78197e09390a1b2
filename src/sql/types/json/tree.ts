// A jsonb value as a tree, for the work that its text does not serve: normalising, comparing and changing it.

import { Decimal } from '../numeric/decimal.ts';
import { compareText } from '../string.ts';
import { checkDepth } from './budget.ts';
import { JsonScanner } from './scanner.ts';

export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;
export type JsonEntry = readonly [key: string, value: Json];

export class JsonNumber {
  /** As numeric prints it. */
  constructor(readonly text: string) {}
}

/** Shorter keys come first, by their length in bytes. */
function compareKeys(a: string, b: string): number {
  return Buffer.byteLength(a) - Buffer.byteLength(b) || compareText(a, b);
}

/** Of entries with the same key, the last wins. */
export function inKeyOrder<Entry extends readonly [string, unknown]>(entries: readonly Entry[]): Entry[] {
  const sorted = entries
    .map((entry) => ({ entry, keyBytes: Buffer.byteLength(entry[0]) }))
    .sort((a, b) => a.keyBytes - b.keyBytes || compareText(a.entry[0], b.entry[0]))
    .map(({ entry }) => entry);
  return sorted.filter(([key], i) => key !== sorted[i + 1]?.[0]);
}

export class JsonObject {
  /** The entries are in jsonb's order, and no key repeats. */
  constructor(readonly entries: readonly JsonEntry[]) {}

  static from(entries: readonly JsonEntry[]): JsonObject {
    return new JsonObject(inKeyOrder(entries));
  }

  get(key: string): Json | undefined {
    for (let low = 0, high = this.entries.length; low < high; ) {
      const middle = (low + high) >> 1;
      const sign = compareKeys(key, this.entries[middle][0]);
      if (sign === 0) return this.entries[middle][1];
      if (sign < 0) high = middle;
      else low = middle + 1;
    }
    return undefined;
  }
}

export function isContainer(value: Json): value is Json[] | JsonObject {
  return Array.isArray(value) || value instanceof JsonObject;
}

/** Already as numeric prints it: short, without an exponent, and not a negative zero. */
const PLAIN_NUMBER = /^(?!-[0.]+$)[-\d.]{1,100}$/;

function readNumber(scanner: JsonScanner): JsonNumber {
  const written = scanner.raw();
  if (PLAIN_NUMBER.test(written)) return new JsonNumber(written);
  const text = Decimal.parse(written).toString();
  // Converting a digit costs about as much as reading a token.
  scanner.budget.count((written.length + text.length) << 7);
  return new JsonNumber(text);
}

function readValue(scanner: JsonScanner, isCanonical: boolean, depth: number): Json {
  const kind = scanner.kind();
  if (kind === 'string') return scanner.string();
  if (kind === 'number') return readNumber(scanner);
  if (kind === 'boolean') return scanner.raw() === 'true';
  if (kind === 'null') {
    scanner.skip();
    return null;
  }
  checkDepth(depth);
  if (kind === 'array') {
    const elements: Json[] = [];
    for (let more = scanner.enter(); more; more = scanner.more(kind)) {
      elements.push(readValue(scanner, isCanonical, depth + 1));
    }
    return elements;
  }
  const entries: JsonEntry[] = [];
  for (let more = scanner.enter(); more; more = scanner.more(kind)) {
    entries.push([scanner.key(), readValue(scanner, isCanonical, depth + 1)]);
  }
  return isCanonical ? new JsonObject(entries) : JsonObject.from(entries);
}

/** From any text. */
export function parseJson(text: string): Json {
  const scanner = new JsonScanner(text);
  const value = readValue(scanner, false, 1);
  scanner.expectEnd();
  return value;
}

/** From a jsonb value, whose keys are in order already. */
export function treeOf(jsonb: string): Json {
  return readValue(new JsonScanner(jsonb), true, 1);
}
