// Stored routines and triggers. Like the other objects, they are immutable plain data that name each other by oid.

import type { Owned } from './objects.ts';
import type { Oid, StoredExpression, StoredQuery, Use } from './tree.ts';

export interface RoutineParameter {
  readonly name?: string;
  /** `table` is a column of RETURNS TABLE. */
  readonly mode: 'in' | 'out' | 'inout' | 'variadic' | 'table';
  /** It may be a polymorphic type. That of a variadic parameter is an array. */
  readonly type: Oid;
  readonly default?: StoredExpression;
}

/** A statement of BEGIN ATOMIC. A write has no stored tree, so it is kept as text in which names have their schemas. */
export type AtomicStatement =
  | { readonly query: StoredQuery; readonly isReturn?: boolean }
  | { readonly text: string; readonly uses: readonly Use[] };

/** A stored routine by its oid, or a built-in function by its name. */
export type RoutineReference = Oid | string;

export interface AggregateDefinition {
  readonly transition: RoutineReference;
  readonly stateType: Oid;
  /** The text of the first state. Absent means NULL. */
  readonly initial?: string;
  readonly final?: RoutineReference;
  /** Whether the final function also takes a NULL for each of the aggregate's arguments. */
  readonly finalTakesArguments?: boolean;
  /** Kept only to be shown and dumped, since a stored aggregate is never computed in parts. */
  readonly combine?: RoutineReference;
}

export interface StoredRoutine extends Owned {
  readonly kind: 'routine';
  readonly oid: Oid;
  readonly namespace: Oid;
  readonly name: string;
  readonly comment?: string;
  readonly form: 'function' | 'procedure' | 'aggregate';
  readonly parameters: readonly RoutineParameter[];
  /** `record` for a function with several outputs and a procedure with any. */
  readonly result: Oid;
  readonly returnsSet: boolean;
  /** For a constructor, the range or multirange type that it was made with. */
  readonly partOf?: Oid;
  /** That of an aggregate or a constructor is `internal`. */
  readonly language: 'sql' | 'plpgsql' | 'internal' | 'c';
  readonly extension?: Oid;
  /** The body as it was written. Empty where there is `atomic` or `aggregate`. */
  readonly source: string;
  /** A body written as RETURN or BEGIN ATOMIC. */
  readonly atomic?: { readonly isReturn: boolean; readonly statements: readonly AtomicStatement[] };
  readonly aggregate?: AggregateDefinition;
  readonly volatility: 'immutable' | 'stable' | 'volatile';
  readonly strict: boolean;
  readonly securityDefiner: boolean;
  /** Its SET clauses, by the setting's name in lower case. */
  readonly settings: readonly (readonly [name: string, value: string])[];
  /** These four are kept only to be shown and dumped. */
  readonly leakproof: boolean;
  readonly parallel: 'safe' | 'restricted' | 'unsafe';
  readonly cost: number;
  readonly rows: number;
}

export type TriggerEvent = 'INSERT' | 'UPDATE' | 'DELETE' | 'TRUNCATE';

/** A row trigger of a partitioned table fires for its partitions too. */
export interface Trigger extends Owned {
  readonly kind: 'trigger';
  readonly oid: Oid;
  readonly name: string;
  readonly comment?: string;
  /** A table or a view. */
  readonly relation: Oid;
  readonly timing: 'BEFORE' | 'AFTER' | 'INSTEAD OF';
  readonly level: 'ROW' | 'STATEMENT';
  readonly events: readonly TriggerEvent[];
  /** The positions of UPDATE OF. */
  readonly columns?: readonly number[];
  /** Its columns have the source 1 for OLD and 2 for NEW. */
  readonly when?: StoredExpression;
  readonly routine: RoutineReference;
  readonly args: readonly string[];
  /** The names of REFERENCING. */
  readonly oldTable?: string;
  readonly newTable?: string;
  readonly constraint?: {
    readonly oid: Oid;
    readonly timing: 'immediate' | 'deferrable' | 'deferred';
    /** The table of FROM. */
    readonly from?: Oid;
  };
  readonly firing: Firing;
  /** The partitions in which ENABLE or DISABLE has said otherwise. */
  readonly firingIn?: readonly (readonly [partition: Oid, firing: Firing])[];
}

/** Under which `session_replication_role` a trigger fires. */
export type Firing = 'origin' | 'replica' | 'always' | 'disabled';

export function isInput({ mode }: RoutineParameter): boolean {
  return mode !== 'out' && mode !== 'table';
}

export function isOutput({ mode }: RoutineParameter): boolean {
  return mode !== 'in' && mode !== 'variadic';
}

/** The types that tell a routine from others of its name. */
export function inputTypesOf({ parameters }: Pick<StoredRoutine, 'parameters'>): Oid[] {
  return parameters.filter(isInput).map(({ type }) => type);
}
