// A jsonpath as a tree.

import type { Decimal } from '../numeric/decimal.ts';

export type PathLiteral = null | boolean | string | Decimal;
export type PathComparison = '==' | '!=' | '<' | '<=' | '>' | '>=';
export type PathArithmetic = '+' | '-' | '*' | '/' | '%';

/** The most integers that each method takes. `datetime` may take a template instead. */
// biome-ignore format: a table
export const METHOD_ARITIES = {
  abs: 0, bigint: 0, boolean: 0, ceiling: 0, date: 0, datetime: 0, decimal: 2, double: 0, floor: 0, integer: 0,
  keyvalue: 0, number: 0, size: 0, string: 0, time: 1, time_tz: 1, timestamp: 1, timestamp_tz: 1, type: 0,
} as const;

export interface PathMethod {
  readonly kind: 'method';
  readonly name: keyof typeof METHOD_ARITIES;
  readonly args: readonly Decimal[];
  readonly template?: string;
}

export type PathStep =
  | { readonly kind: 'key'; readonly key: string }
  | { readonly kind: 'members' | 'elements' }
  | { readonly kind: 'subscripts'; readonly ranges: readonly (readonly [from: PathNode, to?: PathNode])[] }
  /** `last` is Infinity. */
  | { readonly kind: 'descendants'; readonly from: number; readonly to: number }
  | { readonly kind: 'filter'; readonly condition: PathPredicate }
  | PathMethod;

interface Binary<Kind, Operand> {
  readonly kind: Kind;
  readonly left: Operand;
  readonly right: Operand;
}

export type PathPredicate =
  | { readonly kind: '&&' | '||'; readonly left: PathPredicate; readonly right: PathPredicate }
  | Binary<PathComparison | 'starts with', PathNode>
  | { readonly kind: '!' | 'is unknown'; readonly arg: PathPredicate }
  | { readonly kind: 'exists'; readonly arg: PathNode }
  | { readonly kind: 'like_regex'; readonly arg: PathNode; readonly pattern: string; readonly flags: string };

export type PathNode =
  | { readonly kind: '$' | '@' | 'last' }
  | { readonly kind: 'literal'; readonly value: PathLiteral }
  | { readonly kind: 'variable'; readonly name: string }
  /** Its head is never a chain. */
  | { readonly kind: 'chain'; readonly head: PathNode; readonly steps: readonly PathStep[] }
  | { readonly kind: 'sign'; readonly sign: '+' | '-'; readonly arg: PathNode }
  | { readonly kind: PathArithmetic; readonly left: PathNode; readonly right: PathNode }
  | PathPredicate;

export interface JsonPath {
  readonly isStrict: boolean;
  readonly root: PathNode;
}

/** How tightly each operator holds its operands. */
// biome-ignore format: a table
export const STRENGTHS: Readonly<Record<string, number | undefined>> = {
  '||': 0, '&&': 1, '==': 2, '!=': 2, '<': 2, '<=': 2, '>': 2, '>=': 2, 'starts with': 2,
  '+': 3, '-': 3, '*': 4, '/': 4, '%': 4, sign: 5,
};
export const COMPARING = 2;

export function isPredicate(node: PathNode): node is PathPredicate {
  const { kind } = node;
  return (
    (STRENGTHS[kind] ?? 3) <= COMPARING ||
    kind === '!' ||
    kind === 'is unknown' ||
    kind === 'exists' ||
    kind === 'like_regex'
  );
}
