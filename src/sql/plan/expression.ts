// Bound expressions: typed, with every name resolved and every cast explicit.

import type { Cast, PausingRoutine, Resolved, ScalarRoutine } from '../functions/routine.ts';
import type { CollationReference } from '../schema/objects.ts';
import type { Type, Value } from '../types/type.ts';
import type { Plan } from './plan.ts';

/** Unique within a statement. In an expression bound against one table, it is the column's position. */
export type ColumnId = number;

export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=';

interface Typed {
  readonly type: Type;
}

export interface Constant extends Typed {
  readonly kind: 'constant';
  readonly value: Value;
}

/** A slot of the run's parameters: `$1` is 0, and lifted literals follow the client's parameters. */
export interface Parameter extends Typed {
  readonly kind: 'parameter';
  readonly index: number;
}

/** A column that the operator's input does not have comes from an enclosing query or join. */
export interface ColumnReference extends Typed {
  readonly kind: 'column';
  readonly id: ColumnId;
}

export interface Call extends Typed {
  readonly kind: 'call';
  readonly callee: Resolved<ScalarRoutine | PausingRoutine>;
  readonly args: readonly Expression[];
}

export interface Conversion extends Typed {
  readonly kind: 'cast';
  readonly cast: Cast;
  /** Only for COLLATE, which converts nothing. */
  readonly collation?: CollationReference;
  readonly args: readonly [Expression];
}

/** Fits a value, or each element of an array, to a length or precision. */
export interface Fit extends Typed {
  readonly kind: 'fit';
  readonly typmod: number;
  readonly explicit: boolean;
  readonly args: readonly [Expression];
}

/** Both sides have the same Order. `same` is IS NOT DISTINCT FROM. */
export interface Compare extends Typed {
  readonly kind: 'compare';
  readonly operator: Comparison | 'same';
  readonly args: readonly [Expression, Expression];
}

/** `value operator ANY (array)` or ALL. IN with a list of constants or parameters is one too. */
export interface Quantified extends Typed {
  readonly kind: 'quantified';
  readonly quantifier: 'any' | 'all';
  readonly operator: Comparison | Resolved<ScalarRoutine | PausingRoutine>;
  readonly args: readonly [value: Expression, array: Expression];
}

/** `and`, `or` and `coalesce` stop early. `array` and `row` build a value. `greatest` and `least` skip NULLs. */
export interface Combination extends Typed {
  readonly kind: 'and' | 'or' | 'coalesce' | 'array' | 'row' | 'greatest' | 'least';
  readonly args: readonly Expression[];
}

/** `isTrue` and `isFalse` are never NULL. `isNull` looks at the value itself, not into a record. */
export interface Test extends Typed {
  readonly kind: 'not' | 'isNull' | 'isTrue' | 'isFalse';
  readonly args: readonly [Expression];
}

/** Condition, result, condition, result, ..., and last the ELSE. */
export interface Case extends Typed {
  readonly kind: 'case';
  readonly args: readonly Expression[];
}

/** Evaluates `value` once and gives `body` its result as the column `id`. */
export interface Let extends Typed {
  readonly kind: 'let';
  readonly id: ColumnId;
  /** The value is an array. The body is evaluated for each element, only for its errors, and the result is true. */
  readonly each?: boolean;
  readonly args: readonly [value: Expression, body: Expression];
}

/** `scalar`, `exists` and `array` are what SQL calls them; the value is the plan's first column. */
export interface Subquery extends Typed {
  readonly kind: 'subquery';
  readonly form: 'scalar' | 'exists' | 'array';
  readonly plan: Plan;
  readonly args: readonly [];
}

/**
 * `(args) operator ANY (plan)`, where the plan's columns pair up with `args`, each pair with one Order.
 * Several columns compare as rows do. ALL is written as the negation of an ANY.
 */
export interface AnySubquery extends Typed {
  readonly kind: 'anySubquery';
  readonly operator: Comparison;
  readonly plan: Plan;
  readonly args: readonly Expression[];
}

export type Expression =
  | Constant
  | Parameter
  | ColumnReference
  | Call
  | Conversion
  | Fit
  | Compare
  | Quantified
  | Combination
  | Test
  | Case
  | Let
  | Subquery
  | AnySubquery;
