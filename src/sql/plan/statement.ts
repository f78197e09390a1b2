// What planning takes and gives.

import type { Node } from '@pgsql/types';
import type { CallFrame } from '../functions/routine.ts';
import type { RoutineInstance } from '../functions/stored.ts';
import type { CollationReference, Oid, Table } from '../schema/objects.ts';
import type { Actor } from '../schema/roles.ts';
import type { Schema } from '../schema/schema.ts';
import type { Type } from '../types/type.ts';
import type { Expression } from './expression.ts';
import type { Plan, SystemRelation } from './plan.ts';

/** A routine's argument or variable. `index` is its place among the parameters of a run. */
export interface Variable {
  readonly index: number;
  readonly type: Type;
  /** What stands for it in a body that is being inlined. */
  readonly value?: Expression;
}

/** What the statements of a routine can name besides columns. */
export interface Variables {
  /** What a name means when it is both a column and a variable. */
  readonly onConflict: 'error' | 'variable' | 'column';
  /** For the last statement of a function in SQL, each of whose rows is to be one value of this one's result. */
  readonly resultOf?: RoutineInstance;
  /** `$1` is number 1. */
  numbered(number: number): Variable | undefined;
  /**
   * The variable that a dotted name starts with, and how many of the parts name it. Any further part is a field.
   * It may throw for a variable that cannot be used yet, unless the name `isColumn` too.
   */
  named(parts: readonly string[], isColumn: boolean): { variable: Variable; length: number } | undefined;
}

/** What names mean. */
export interface NameEnvironment {
  readonly schema: Schema;
  /** Absent where no privilege is checked, as in a migration. */
  readonly actor?: Actor;
  /** False makes it an error to use a table whose policies apply. */
  readonly rowSecurity?: boolean;
  /** For an administrator, whose call of a built-in function must not reach a tenant's closer match. */
  readonly prefersBuiltins?: boolean;
  /** Names of namespaces, in order. */
  readonly searchPath: readonly string[];
  /** For reading literals and folding immutable calls. */
  readonly context: CallFrame;
  /** Only within a routine. */
  readonly variables?: Variables;
  systemRelation(schema: string, name: string): SystemRelation | undefined;
}

export interface PlanEnvironment extends NameEnvironment {
  /** As the client declared them; the binder infers the rest. Absent where parameters are not allowed. */
  readonly parameterTypes?: readonly (Type | undefined)[];
  /** The ordinal of the lexer's literal that starts at this byte of the statement, if there is one. */
  literalAt(location: number): number | undefined;
  rowCount(table: Table): number;
  /** For a cursor's query. */
  readonly tracksRows?: boolean;
  /** The plan will never run, so its constants are not computed. */
  readonly isOnlyChecked?: boolean;
  /** Whether whoever runs the plan will see to its `computed` parameters. */
  readonly computesAhead?: boolean;
}

/** Where, after the result's columns, a row has the key of the row of a table that it was made from. */
export interface RowKey {
  /** For a partition, the table at the top. */
  readonly table: Oid;
  readonly first: number;
  readonly isLocked: boolean;
}

export interface ResultColumn {
  readonly name: string;
  readonly type: Type;
  readonly typmod: number;
  /** Absent for that of its type. */
  readonly collation?: CollationReference;
  /** It comes from columns whose collations disagree. */
  readonly hasOpenCollation?: boolean;
  /** Where the column is a table's own. */
  readonly origin?: { readonly table: Oid; readonly attributeNumber: number };
}

/** A literal that the plan takes as a parameter: each run reads that literal's text as `type`. */
export interface LiftedLiteral {
  readonly ordinal: number;
  readonly type: Type;
}

/** A parameter whose value each run computes first, from the others. */
export interface ComputedParameter {
  readonly index: number;
  readonly value: Expression;
}

export interface ProcedureCall {
  readonly instance: RoutineInstance;
  /** For each parameter, the argument as it was written. Undefined where a default stands for it. */
  readonly argumentNodes: readonly (Node | undefined)[];
}

export interface StatementPlan {
  /** Only for CALL, whose plan gives one row with a value for each parameter. */
  readonly procedure?: ProcedureCall;
  readonly computed?: readonly ComputedParameter[];
  readonly command: 'SELECT' | 'INSERT' | 'UPDATE' | 'DELETE' | 'MERGE';
  /** Gives one row for each row returned or written. Its first columns are `columns`. */
  readonly plan: Plan;
  /** Absent for a write without RETURNING. */
  readonly columns?: readonly ResultColumn[];
  readonly rowKeys?: readonly RowKey[];
  readonly parameterTypes: readonly Type[];
  /**
   * The literals that became parameters, numbered after the client's. Every other literal is part of the plan, so the
   * plan serves only statements that have the same value there.
   */
  readonly lifted: readonly LiftedLiteral[];
  /** False if the plan holds a value that depends on the time or the session, such as `'today'`. */
  readonly reusable: boolean;
  /** True if it holds the oid of an object that a literal names, and so is fit only for the schema that it was made for. */
  readonly namesObjects: boolean;
  /** Tables that it writes or locks rows of. */
  readonly writes: readonly Table[];
  /** Tables that it reads, each with the row count that the optimiser assumed. */
  readonly reads: readonly { readonly table: Table; readonly rowCount: number }[];
  readonly readsSystem: boolean;
  /** Whether it reads rows that its reader may not see, so that no count of what it read may be shown. */
  readonly hidesRows: boolean;
  /** Whether it writes, or has any part that comes from a view, a policy, a routine or the like. */
  readonly hasStoredCode: boolean;
  readonly callsVolatileRoutines: boolean;
}
