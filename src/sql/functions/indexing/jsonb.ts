// jsonb in an inverted index. Each scalar is a term, together with the keys that lead to it. Arrays add nothing to a path.

import type { Members } from '../../types/array-members.ts';
import { isContainerKind, JsonCursor } from '../../types/json/cursor.ts';
import { parsePath } from '../../types/json/path-parser.ts';
import type { PathLiteral, PathNode } from '../../types/json/path-tree.ts';
import { decodeString } from '../../types/json/strings.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { withoutScale } from '../json/containment.ts';
import {
  EVERY_ROW,
  hasAll,
  hasAny,
  hasTerm,
  type IndexedOperator,
  type Inversion,
  type TermQuery,
} from '../operator-class.ts';

const HASHED_CHARACTERS = 256;

/** A path is known by its hash, so a term is short however deep its value lies. */
function extendPath(path: number, key: string): number {
  let hash = Math.imul(path ^ key.length, 0x01000193) + 1;
  for (let i = Math.min(key.length, HASHED_CHARACTERS) - 1; i >= 0; i--)
    hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return hash ^ (hash >>> 15);
}

/** `scalar` is a quote and then a string, or else the text of another scalar. */
function termAt(path: number, scalar: string): string {
  const digit = (shift: number): number => 0x40 + ((path >>> shift) & 0x3f);
  return (
    String.fromCharCode(digit(0), digit(6), digit(12), digit(18)) + (scalar[0] === '"' ? scalar : withoutScale(scalar))
  );
}

/** Only `jsonb_ops` has these: for a key at the top, or a string that `?` takes for one. */
function keyTerm(key: string): string {
  return `?${key}`;
}

/** The caller pauses only between terms, so this one is given for every so many containers. No query asks for it. */
const FILLER = '[';
const CONTAINERS_PER_FILLER = 1024;

function* termsOf(value: string, withKeys: boolean): Generator<string> {
  const cursor = new JsonCursor(value);
  const open: { readonly path: number; readonly hasKeys: boolean }[] = [];
  let containers = 0;
  do {
    const parent = open.at(-1);
    const isTop = withKeys && open.length <= 1;
    let path = parent?.path ?? 0;
    if (parent?.hasKeys) {
      const key = cursor.key();
      path = extendPath(path, key);
      if (isTop) yield keyTerm(key);
    }
    const kind = cursor.kind();
    if (kind === 'string') {
      const string = decodeString(cursor.raw());
      yield termAt(path, `"${string}`);
      if (isTop && !parent?.hasKeys) yield keyTerm(string);
    } else if (!isContainerKind(kind)) yield termAt(path, cursor.raw());
    else {
      if (++containers % CONTAINERS_PER_FILLER === 0) yield FILLER;
      if (cursor.enter()) {
        open.push({ path, hasKeys: kind === 'object' });
        continue;
      }
    }
    while (open.length > 0 && !cursor.more()) open.pop();
  } while (open.length > 0);
}

/** A few terms narrow a search down as well as all would. */
const SOUGHT_TERMS = 64;

function containing(part: string): TermQuery {
  const terms: string[] = [];
  for (const term of termsOf(part, false)) if (term === FILLER || terms.push(term) === SOUGHT_TERMS) break;
  return hasAll(terms);
}

function literalTerm(path: number, value: PathLiteral): TermQuery {
  return hasTerm(termAt(path, typeof value === 'string' ? `"${value}` : String(value)));
}

/**
 * What a document must have if the node is to yield an item, which must be `literal` if that is given. `current` is the
 * path of `@`, where that is known.
 */
function yielding(node: PathNode, current: number | undefined, literal?: PathLiteral): TermQuery {
  const head = node.kind === 'chain' ? node.head : node;
  let path = head.kind === '$' ? 0 : head.kind === '@' ? current : undefined;
  const args: TermQuery[] = [];
  for (const step of node.kind === 'chain' ? node.steps : []) {
    if (step.kind === 'filter') args.push(holding(step.condition, path));
    else if (step.kind === 'key' && path !== undefined) path = extendPath(path, step.key);
    else if (step.kind !== 'elements' && step.kind !== 'subscripts') path = undefined;
  }
  if (literal !== undefined && path !== undefined) args.push(literalTerm(path, literal));
  return { kind: 'and', args };
}

/** What a document must have if the node is to be true. */
function holding(node: PathNode, current: number | undefined): TermQuery {
  if (node.kind === '&&' || node.kind === '||')
    return {
      kind: node.kind === '&&' ? 'and' : 'or',
      args: [holding(node.left, current), holding(node.right, current)],
    };
  if (node.kind === 'exists') return yielding(node.arg, current);
  if (node.kind !== '==') return EVERY_ROW;
  const [literal, other] = node.left.kind === 'literal' ? [node.left, node.right] : [node.right, node.left];
  return literal.kind === 'literal' ? yielding(other, current, literal.value) : EVERY_ROW;
}

/** Those that need only the terms of scalars, which both classes have. */
const PATH_OPERATORS: readonly IndexedOperator[] = [
  { symbol: '@>', query: containing },
  { symbol: '@?', argument: Types.jsonpath, query: (path: string) => yielding(parsePath(path).root, undefined) },
  { symbol: '@@', argument: Types.jsonpath, query: (path: string) => holding(parsePath(path).root, undefined) },
];

function keyTerms(keys: Members): string[] {
  return keys.filter((key) => typeof key === 'string').map(keyTerm);
}

export const jsonbPathInversion: Inversion = {
  termsOf: (value: string) => termsOf(value, false),
  operators: PATH_OPERATORS,
};

export const jsonbInversion: Inversion = {
  termsOf: (value: string) => termsOf(value, true),
  operators: [
    ...PATH_OPERATORS,
    { symbol: '?', argument: Types.text, query: (key: string) => hasTerm(keyTerm(key)) },
    { symbol: '?|', argument: arrayOf(Types.text), query: (keys: Members) => hasAny(keyTerms(keys)) },
    { symbol: '?&', argument: arrayOf(Types.text), query: (keys: Members) => hasAll(keyTerms(keys)) },
  ],
};
