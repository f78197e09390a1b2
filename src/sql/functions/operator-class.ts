// An operator class says how an access method indexes a type. Most that are not B-trees are inversions: they break a
// value into terms, and say which terms a row must have if an operator is to be true of it.
// 1. Every row that an index finds is tested again, so a query may find too much. It must never find too little.
// 2. Terms are stored, so the terms of a value never change, and depend on no setting.

import type { Type } from '../types/type.ts';
import type { CallFrame } from './routine.ts';

export type AccessMethod = 'btree' | 'hash' | 'gin' | 'gist' | 'spgist' | 'brin';

export type TermQuery =
  | { readonly kind: 'term'; readonly term: string }
  | { readonly kind: 'prefix'; readonly prefix: string }
  /** Any term from `low` to `high`, both included. These two are short and ASCII. */
  | { readonly kind: 'between'; readonly low: string; readonly high: string }
  | { readonly kind: 'and' | 'or'; readonly args: readonly TermQuery[] };

/** For an argument that no term narrows down. The table is scanned, unless another condition has terms. */
export const EVERY_ROW: TermQuery = { kind: 'and', args: [] };
export const NO_ROWS: TermQuery = { kind: 'or', args: [] };

export function hasTerm(term: string): TermQuery {
  return { kind: 'term', term };
}

export function hasAll(terms: Iterable<string>): TermQuery {
  return { kind: 'and', args: Array.from(new Set(terms), hasTerm) };
}

export function hasAny(terms: Iterable<string>): TermQuery {
  return { kind: 'or', args: Array.from(new Set(terms), hasTerm) };
}

/** `indexed <symbol> argument`. The optimiser turns `argument <commutator> indexed` round, and handles ANY. */
export interface IndexedOperator {
  readonly symbol: string;
  /** Absent for the indexed type itself. A function is given both types. */
  readonly argument?: Type | ((argument: Type, indexed: Type) => boolean);
  /** Called as a scan starts, never with NULL. `type` is the indexed type. */
  query(argument: never, frame: CallFrame, type: Type): TermQuery;
}

export interface Inversion {
  /** Any strings, of any length, and perhaps repeated. The caller may pause between two. Never given NULL. */
  termsOf(value: never, type: Type): Iterable<string>;
  readonly operators: readonly IndexedOperator[];
}

export interface OperatorClass {
  readonly name: string;
  readonly method: AccessMethod;
  readonly type: Type | 'anyarray' | 'anyrange' | 'anymultirange' | 'anyenum' | 'record';
  readonly isDefault?: boolean;
  /** Without one, a class serves no condition, unless it is a scalar one. */
  readonly inversion?: Inversion;
  /** It serves the type's own comparisons, as all B-tree and hash classes do. */
  readonly isScalar?: boolean;
  /** The least and greatest value of each option, such as `siglen`. They are kept only to be shown and dumped. */
  readonly options?: Readonly<Record<string, readonly [least: number, most: number]>>;
}
