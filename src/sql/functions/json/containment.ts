// Whether one jsonb value contains another, or has a key.

import { spend, Work } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { isContainer, type Json, JsonNumber, JsonObject, treeOf, treesOf } from '../../types/json/tree.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';

const { bool, text, jsonb } = Types;
const textArray = arrayOf(text);
const STEPS_PER_VISIT = 3;
export const STEPS_PER_LOOKUP = 16;

/** Equal numbers differ only in the zeros that end their fractions. */
export function withoutScale({ text: digits }: JsonNumber): string {
  if (!digits.includes('.')) return digits;
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, digits[end - 1] === '.' ? end - 1 : end);
}

function includes(whole: Json | undefined, part: Json, work: Work): boolean {
  work.add(STEPS_PER_VISIT + (typeof part === 'string' ? part.length >> 4 : 0));
  if (part instanceof JsonObject) {
    return (
      whole instanceof JsonObject &&
      part.entries.every(([key, value]) => includes(lookUp(whole, key, work), value, work))
    );
  }
  if (Array.isArray(part)) {
    return Array.isArray(whole) && part.every((wanted) => whole.some((element) => includes(element, wanted, work)));
  }
  if (!(part instanceof JsonNumber && whole instanceof JsonNumber)) return whole === part;
  work.add((whole.text.length + part.text.length) >> 1);
  return withoutScale(whole) === withoutScale(part);
}

export function lookUp(object: JsonObject, key: string, work: Work): Json | undefined {
  work.add((STEPS_PER_LOOKUP + (key.length >> 3)) * Math.log2(object.entries.length + 1));
  return object.get(key);
}

/** The engine's own parser is several times quicker, but cannot be stopped, and rounds a number of over 15 digits. */
const NATIVE_CHARACTERS = 4096;
const LONG_NUMBER = /[\d.]{16}/;

type Parsed = null | boolean | number | string | Parsed[] | { readonly [key: string]: Parsed };

function includesParsed(whole: Parsed, part: Parsed, work: Work): boolean {
  work.add(STEPS_PER_VISIT);
  if (typeof part !== 'object' || part === null || typeof whole !== 'object' || whole === null) return whole === part;
  if (Array.isArray(part))
    return (
      Array.isArray(whole) && part.every((wanted) => whole.some((element) => includesParsed(element, wanted, work)))
    );
  if (Array.isArray(whole)) return false;
  return Object.keys(part).every((key) => Object.hasOwn(whole, key) && includesParsed(whole[key], part[key], work));
}

/** The part is usually the same for row after row. */
let lastPart: { readonly text: string; readonly value: Parsed } = { text: 'null', value: null };

/** Undefined if the engine's parser does not suit the two. */
function containsNatively(whole: string, part: string): boolean | undefined {
  if (whole.length + part.length > NATIVE_CHARACTERS || LONG_NUMBER.test(whole)) return undefined;
  if (part !== lastPart.text) {
    if (LONG_NUMBER.test(part)) return undefined;
    lastPart = { text: part, value: JSON.parse(part) };
  }
  spend(4 + ((whole.length + part.length) >> 3));
  const outer: Parsed = JSON.parse(whole);
  const inner = lastPart.value;
  const isScalar = typeof inner !== 'object' || inner === null;
  return includesParsed(outer, Array.isArray(outer) && isScalar ? [inner] : inner, new Work());
}

/** Only at the top does an array contain a bare scalar. */
function contains(_: CallFrame, whole: string, part: string): boolean {
  const answer = containsNatively(whole, part);
  if (answer !== undefined) return answer;
  const [outer, inner] = treesOf(whole, part);
  return includes(outer, Array.isArray(outer) && !isContainer(inner) ? [inner] : inner, new Work());
}

function containedIn(context: CallFrame, part: string, whole: string): boolean {
  return contains(context, whole, part);
}

/** Tests for a key of an object, a string in an array, or the string that the value is. */
function keyTest(value: string): (key: string) => boolean {
  const tree = treeOf(value);
  const work = new Work();
  if (tree instanceof JsonObject) return (key) => lookUp(tree, key, work) !== undefined;
  return (key) => includes(Array.isArray(tree) ? tree : [tree], [key], work);
}

export function keysIn(keys: Members): string[] {
  spend(keys.length >> 3);
  return keys.filter((key) => typeof key === 'string');
}

/** Drivers that take `?` for a parameter call these by name. */
const bySymbol = {
  '@>': scalar('jsonb_contains', [jsonb, jsonb], bool, contains),
  '<@': scalar('jsonb_contained', [jsonb, jsonb], bool, containedIn),
  '?': scalar('jsonb_exists', [jsonb, text], bool, (_, value: string, key: string) => keyTest(value)(key)),
  '?|': scalar('jsonb_exists_any', [jsonb, textArray], bool, (_, value: string, keys: Members) =>
    keysIn(keys).some(keyTest(value)),
  ),
  '?&': scalar('jsonb_exists_all', [jsonb, textArray], bool, (_, value: string, keys: Members) =>
    keysIn(keys).every(keyTest(value)),
  ),
};

export const jsonContainment: Library = {
  functions: Object.values(bySymbol),
  operators: Object.entries(bySymbol).map(([name, routine]) => ({ ...routine, name })),
};
