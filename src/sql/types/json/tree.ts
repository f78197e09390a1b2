// A jsonb value as a tree, for the work that its text does not serve: normalising, comparing and changing it.

import { Decimal } from '../numeric/decimal.ts';
import { compareText } from '../string.ts';
import { checkDepth, TokenBudget } from './budget.ts';
import { JsonScanner } from './scanner.ts';

export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;
export type JsonEntry = readonly [key: string, value: Json];

export class JsonNumber {
  /** `text` is the number as numeric prints it. */
  constructor(readonly text: string) {}
}

/** Shorter keys come first, by their length in bytes. */
function compareKeys(a: string, b: string): number {
  return Buffer.byteLength(a) - Buffer.byteLength(b) || compareText(a, b);
}

/** Of entries with the same key, the last wins. */
export function inKeyOrder<Entry extends readonly [string, unknown]>(
  entries: readonly Entry[],
  budget = new TokenBudget(),
): readonly Entry[] {
  if (entries.length < 2) return entries;
  const keyBytes = entries.map((entry) => Buffer.byteLength(entry[0]));
  const places = keyBytes.map((_, place) => place);
  places.sort((a, b) => {
    budget.countComparison(keyBytes[a] === keyBytes[b] ? keyBytes[a] : 0);
    if (keyBytes[a] !== keyBytes[b]) return keyBytes[a] - keyBytes[b];
    const left = entries[a][0];
    const right = entries[b][0];
    // Where either is ASCII, JavaScript's quicker order is the right one.
    if (left.length !== keyBytes[a]) return compareText(left, right);
    return left < right ? -1 : Number(left > right);
  });
  return places.map((place) => entries[place]).filter((entry, i, sorted) => entry[0] !== sorted[i + 1]?.[0]);
}

export class JsonObject {
  /** The entries are in jsonb's order, and no key repeats. */
  constructor(readonly entries: readonly JsonEntry[]) {}

  static from(entries: readonly JsonEntry[]): JsonObject {
    return new JsonObject(inKeyOrder(entries));
  }

  get(key: string): Json | undefined {
    const entry = this.entries[this.placeOf(key)];
    return entry?.[0] === key ? entry[1] : undefined;
  }

  with(key: string, value: Json): JsonObject {
    const place = this.placeOf(key);
    return new JsonObject(this.entries.toSpliced(place, this.entries[place]?.[0] === key ? 1 : 0, [key, value]));
  }

  /** Where the key is, or would go. */
  private placeOf(key: string): number {
    let low = 0;
    for (let high = this.entries.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (compareKeys(key, this.entries[middle][0]) <= 0) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

export function isContainer(value: Json): value is Json[] | JsonObject {
  return Array.isArray(value) || value instanceof JsonObject;
}

/** Already as numeric prints it: short, without an exponent, and not a negative zero. */
const PLAIN_NUMBER = /^(?!-[0.]+$)[-\d.]{1,100}$/;

export function readNumber(scanner: JsonScanner): string {
  const written = scanner.raw();
  if (PLAIN_NUMBER.test(written)) return written;
  const text = Decimal.parse(written).toString();
  // Converting a digit costs about as much as reading a token.
  scanner.budget.count((written.length + text.length) << 7);
  return text;
}

function readValue(scanner: JsonScanner, depth: number): Json {
  const kind = scanner.kind();
  if (kind === 'string') return scanner.string();
  if (kind === 'number') return new JsonNumber(scanner.raw());
  if (kind === 'boolean') return scanner.raw() === 'true';
  if (kind === 'null') {
    scanner.skip();
    return null;
  }
  checkDepth(depth);
  if (kind === 'array') {
    const elements: Json[] = [];
    for (let more = scanner.enter(); more; more = scanner.more(kind)) elements.push(readValue(scanner, depth + 1));
    return elements;
  }
  const entries: JsonEntry[] = [];
  for (let more = scanner.enter(); more; more = scanner.more(kind)) {
    entries.push([scanner.key(), readValue(scanner, depth + 1)]);
  }
  // A list that has been pushed to keeps room for 16 more, which the collector would copy.
  return new JsonObject(entries.slice());
}

/** From a jsonb value, whose keys and numbers are canonical already. The values of one call share a budget. */
export function treeOf(jsonb: string, budget?: TokenBudget): Json {
  return readValue(new JsonScanner(jsonb, budget), 1);
}

export function treesOf(a: string, b: string): [Json, Json] {
  const budget = new TokenBudget();
  return [treeOf(a, budget), treeOf(b, budget)];
}
