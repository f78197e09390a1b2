// Whether one jsonb value contains another, or has a key. Equal strings have equal texts, so the texts are compared.

import { sliceOver, spend, type Task } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { ListMemory } from '../../types/json/budget.ts';
import { isContainerKind, JsonCursor, kindOf } from '../../types/json/cursor.ts';
import { jsonbOrder } from '../../types/json/order.ts';
import { encodeInSteps, encodeString, PIECE_CHARACTERS } from '../../types/json/strings.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { keepingLast, stepwise, withShortcut } from '../stepwise.ts';

const { bool, text, jsonb } = Types;
const textArray = arrayOf(text);

/** Equal numbers differ only in the zeros that end their fractions. */
export function withoutScale(digits: string): string {
  if (!digits.includes('.')) return digits;
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  spend(digits.length >> 5);
  return digits.slice(0, digits[end - 1] === '.' ? end - 1 : end);
}

/** Undefined where the answer depends on their members. */
function includesPlainly(whole: string, part: string): boolean | undefined {
  if (whole === part) return true;
  const kind = kindOf(part);
  if (kind !== kindOf(whole)) return false;
  return isContainerKind(kind) ? undefined : kind === 'number' && withoutScale(whole) === withoutScale(part);
}

/** Both are objects, or both arrays. */
function* includesMembers(whole: string, part: string): Task<boolean> {
  const [have, wanted] = [new JsonCursor(whole), new JsonCursor(part)];
  const isObject = kindOf(part) === 'object';
  let hasMore = have.enter();
  for (let more = wanted.enter(); more; more = wanted.more()) {
    const key = isObject ? wanted.rawKey() : undefined;
    while (wanted.passing()) yield;
    const value = wanted.passed;
    // The search of an array goes on from the last match and wraps around, so elements in like order take one pass.
    for (let isFound = false, stopAt = -1; !isFound; ) {
      if (!hasMore && !isObject) {
        have.at = 0;
        hasMore = have.enter();
      }
      if (!hasMore || have.at === stopAt) return false;
      if (stopAt < 0) stopAt = have.at;
      const isCandidate = !isObject || have.rawKey() === key;
      while (have.passing()) yield;
      if (isCandidate) isFound = includesPlainly(have.passed, value) ?? (yield* includesMembers(have.passed, value));
      if (isObject && isCandidate && !isFound) return false;
      hasMore = have.more();
    }
  }
  return true;
}

/** Only at the top does an array contain a bare scalar. */
function* contains(_: CallFrame, whole: string, part: string): Task<boolean> {
  const wanted = kindOf(whole) === 'array' && !isContainerKind(kindOf(part)) ? `[${part}]` : part;
  return includesPlainly(whole, wanted) ?? (yield* includesMembers(whole, wanted));
}

/** A scalar, with its key if it has one. */
const LEAF = /("(?:[^"\\]|\\.)*": )?(?:("(?:[^"\\]|\\.)*")|([-\w.]+)|[[{])/g;
const FRAGMENT_CHARACTERS = 64;
const FRAGMENTS = 4;
const FRAGMENT_SOURCE_CHARACTERS = 1024;

/** Pieces of text that every value has which contains `part`. */
function fragmentsOf(part: string): string[] {
  spend(4 + (part.length >> 1));
  const leaves = Array.from(
    part.matchAll(LEAF),
    ([, key = '', string, bare = '']) => key + (string ?? withoutScale(bare)),
  );
  // Quotes are so common that a search is quicker without the first.
  const fragments = leaves.map((leaf) => leaf.slice(leaf[0] === '"' ? 1 : 0, FRAGMENT_CHARACTERS));
  return fragments.sort((a, b) => b.length - a.length).slice(0, FRAGMENTS);
}

/** Most rows lack some fragment of what is sought, which a native search finds out sooner than a cursor. */
function quickContainment(): (whole: string, part: string) => boolean | undefined {
  const fragmentsFor = keepingLast(fragmentsOf);
  return (whole, part) => {
    if (whole.length > PIECE_CHARACTERS || part.length > FRAGMENT_SOURCE_CHARACTERS) return undefined;
    spend(whole.length >> 7);
    for (const fragment of fragmentsFor(part)) if (!whole.includes(fragment)) return false;
    return undefined;
  };
}

function quickKeyTest(): (value: string, key: string) => boolean | undefined {
  const tokenOf = keepingLast(encodeString);
  return (value, key) =>
    value.length + key.length > PIECE_CHARACTERS || kindOf(value) !== 'object'
      ? undefined
      : new JsonCursor(value).seek(tokenOf(key));
}

/** The keys as JSON strings. */
export function* tokensOfKeys(keys: Members, memory: ListMemory): Task<Set<string>> {
  const tokens = new Set<string>();
  for (const key of keys) {
    if (typeof key !== 'string') continue;
    memory.add();
    tokens.add(key.length > PIECE_CHARACTERS ? yield* encodeInSteps(key) : encodeString(key));
    if (sliceOver(2)) yield;
  }
  return tokens;
}

/** A key is one of an object, a string in an array, or the string that the value is. */
function* hasKeys(context: CallFrame, value: string, keys: Members, needsAll: boolean): Task<boolean> {
  const memory = new ListMemory(context.memory);
  try {
    const missing = yield* tokensOfKeys(keys, memory);
    if (missing.size === 0) return needsAll;
    const kind = kindOf(value);
    if (!isContainerKind(kind)) return missing.delete(value) && (!needsAll || missing.size === 0);
    const cursor = new JsonCursor(value);
    for (let more = cursor.enter(); more; more = cursor.more()) {
      const key = kind === 'object' ? cursor.rawKey() : undefined;
      if (key === undefined) while (cursor.passing()) yield;
      if (missing.delete(key ?? cursor.passed) && (!needsAll || missing.size === 0)) return true;
      if (key !== undefined) while (cursor.passing()) yield;
    }
    return false;
  } finally {
    memory.release();
  }
}

/** Drivers that take `?` for a parameter call these by name. */
const bySymbol = {
  '@>': withShortcut(stepwise('jsonb_contains', [jsonb, jsonb], bool, contains), quickContainment),
  '<@': withShortcut(
    stepwise('jsonb_contained', [jsonb, jsonb], bool, (context, part: string, whole: string) =>
      contains(context, whole, part),
    ),
    () => {
      const quick = quickContainment();
      return (part: string, whole: string) => quick(whole, part);
    },
  ),
  '?': withShortcut(
    stepwise('jsonb_exists', [jsonb, text], bool, (context, value: string, key: string) =>
      hasKeys(context, value, [key], false),
    ),
    quickKeyTest,
  ),
  '?|': stepwise('jsonb_exists_any', [jsonb, textArray], bool, (context, value: string, keys: Members) =>
    hasKeys(context, value, keys, false),
  ),
  '?&': stepwise('jsonb_exists_all', [jsonb, textArray], bool, (context, value: string, keys: Members) =>
    hasKeys(context, value, keys, true),
  ),
};

const order = (a: string, b: string): number => Math.sign(jsonbOrder.compare(a, b));
const SIGNS = { eq: [0], ne: [-1, 1], lt: [-1], le: [-1, 0], gt: [1], ge: [0, 1] };
const comparisons = [
  scalar('jsonb_cmp', [jsonb, jsonb], Types.int4, (_, a: string, b: string) => order(a, b)),
  ...Object.entries(SIGNS).map(([word, signs]) =>
    scalar(`jsonb_${word}`, [jsonb, jsonb], bool, (_, a: string, b: string) => signs.includes(order(a, b))),
  ),
];

export const jsonContainment: Library = {
  functions: [...Object.values(bySymbol), ...comparisons],
  operators: Object.entries(bySymbol).map(([name, routine]) => ({ ...routine, name })),
};
