// jsonb in an inverted index. Each scalar is a term, together with the keys that lead to it. Arrays add nothing to a path.

import type { Members } from '../../types/array-members.ts';
import { isContainer, type Json, JsonNumber, JsonObject, treeOf } from '../../types/json/tree.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { keysIn, withoutScale } from '../json/containment.ts';
import { hasAll, hasAny, hasTerm, type IndexedOperator, type Inversion } from '../operator-class.ts';

type Scalar = Exclude<Json, Json[] | JsonObject>;

const HASHED_CHARACTERS = 256;

/** A path is known by its hash, so a term is short however deep its value lies. */
function extendPath(path: number, key: string): number {
  let hash = Math.imul(path ^ key.length, 0x01000193) + 1;
  for (let i = Math.min(key.length, HASHED_CHARACTERS) - 1; i >= 0; i--)
    hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return hash ^ (hash >>> 15);
}

function termAt(path: number, value: Scalar): string {
  const digit = (shift: number): number => 0x40 + ((path >>> shift) & 0x3f);
  const place = String.fromCharCode(digit(0), digit(6), digit(12), digit(18));
  if (typeof value === 'string') return `${place}"${value}`;
  return place + (value instanceof JsonNumber ? withoutScale(value) : value);
}

/** The term of every document that has this scalar under these keys. */
export function pathTerm(keys: readonly string[], value: Scalar): string {
  return termAt(keys.reduce(extendPath, 0), value);
}

/** Only `jsonb_ops` has these: for a key at the top, or a string that `?` takes for one. */
export function keyTerm(key: string): string {
  return `?${key}`;
}

function addScalars(value: Json, path: number, terms: string[]): string[] {
  if (!isContainer(value)) terms.push(termAt(path, value));
  else if (Array.isArray(value)) for (const element of value) addScalars(element, path, terms);
  else for (const [key, member] of value.entries) addScalars(member, extendPath(path, key), terms);
  return terms;
}

function keyTerms(tree: Json): string[] {
  const keys = tree instanceof JsonObject ? tree.entries.map(([key]) => key) : Array.isArray(tree) ? tree : [tree];
  return keys.filter((key) => typeof key === 'string').map(keyTerm);
}

const contains: IndexedOperator = { symbol: '@>', query: (part: string) => hasAll(addScalars(treeOf(part), 0, [])) };

/** Those that need only the terms of `pathTerm`, which both classes have. */
const PATH_OPERATORS: readonly IndexedOperator[] = [contains];

export const jsonbPathInversion: Inversion = {
  termsOf: (value: string) => addScalars(treeOf(value), 0, []),
  operators: PATH_OPERATORS,
};

export const jsonbInversion: Inversion = {
  termsOf(value: string) {
    const tree = treeOf(value);
    return addScalars(tree, 0, keyTerms(tree));
  },
  operators: [
    ...PATH_OPERATORS,
    { symbol: '?', argument: Types.text, query: (key: string) => hasTerm(keyTerm(key)) },
    { symbol: '?|', argument: arrayOf(Types.text), query: (keys: Members) => hasAny(keysIn(keys).map(keyTerm)) },
    { symbol: '?&', argument: arrayOf(Types.text), query: (keys: Members) => hasAll(keysIn(keys).map(keyTerm)) },
  ],
};
