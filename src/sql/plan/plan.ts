// Plans: the binder builds one, the optimiser's rules rewrite it, and the executor compiles it to operators.
// 1. `columns` lists a node's output, in the order of its rows.
// 2. An expression that can pause (a subquery or a pausing call) stands only in `filter`, `project`,
//    `values` and the write nodes. Everywhere else expressions run straight through.

import type { AggregateRoutine, Resolved, SetRoutine, WindowRoutine } from '../functions/routine.ts';
import type { Index, Table } from '../schema/objects.ts';
import type { Field, Sorting, Type } from '../types/type.ts';
import type { ColumnId, Expression } from './expression.ts';

export interface PlanColumn {
  readonly id: ColumnId;
  /** For EXPLAIN. */
  readonly name: string;
  readonly type: Type;
}

interface Producer {
  readonly columns: readonly PlanColumn[];
}

interface Unary extends Producer {
  readonly input: Plan;
}

export interface SortKey {
  readonly value: Expression;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
  /** Absent for the order of the value's type, which is the only one that an index can give. */
  readonly sorting?: Sorting;
}

export type KeyMatch =
  | { readonly kind: 'value'; readonly value: Expression }
  | { readonly kind: 'any'; readonly array: Expression }
  | { readonly kind: 'null' };

export interface KeyBound {
  readonly value: Expression;
  readonly inclusive: boolean;
}

/**
 * Keys whose leading parts match `equal`, and whose next part is within the bounds, in terms of values
 * whatever the part's direction. A bound excludes NULLs, and a value or bound that is NULL matches nothing.
 * The expressions are evaluated when the scan starts, and have the Order of their part.
 */
export interface KeyRange {
  readonly equal: readonly KeyMatch[];
  readonly low?: KeyBound;
  readonly high?: KeyBound;
}

/** `match` applies one of the operators of the inversion of the index's part at `place` to one of the search's `args`. */
export type TermCondition =
  | { readonly kind: 'and' | 'or'; readonly args: readonly TermCondition[] }
  | {
      readonly kind: 'match';
      readonly place: number;
      readonly operator: number;
      readonly symbol: string;
      readonly argument: number;
      /** The argument is an array, any of whose elements will do. */
      readonly isAny?: boolean;
    };

/** The `args` are evaluated when the scan starts. They may pause, but have no subquery. */
export interface TermSearch {
  readonly condition: TermCondition;
  readonly args: readonly Expression[];
}

/** Rows of one table in the order of its key or of `index`. Only the optimiser sees one of a partitioned table. */
export interface Scan extends Producer {
  readonly kind: 'scan';
  readonly table: Table;
  readonly alias: string;
  /** For each of `columns`, its position in the table, ascending. */
  readonly positions: readonly number[];
  readonly index?: Index;
  /** Their union, which may overlap; absent for everything. */
  readonly ranges?: readonly KeyRange[];
  /** For an inverted `index`. It gives rows in the order of the table's key, and may give others than were asked for. */
  readonly search?: TermSearch;
  readonly reverse: boolean;
}

/** A relation whose rows the node makes on request, such as a view in `sys`. */
export interface SystemRelation {
  readonly schema: string;
  readonly name: string;
  readonly fields: readonly Field[];
  /** Only for a table of pg_catalog, whose first column is never NULL. */
  readonly tableOid?: number;
  /** A guess, for the optimiser. */
  readonly rowCount?: number;
  /** The columns by which it can be read, each with a guess at how many values it has. */
  readonly keys?: ReadonlyMap<string, number>;
}

/** The rows that have one of some values in a column, where an array stands for its elements, or that match one pattern. */
export interface Lookup {
  readonly column: string;
  readonly form: 'values' | 'like' | 'regex';
  readonly args: readonly Expression[];
}

export interface SystemScan extends Producer {
  readonly kind: 'systemScan';
  /** A view or a policy reads it, so it shows no more than it would to a routine. */
  readonly isStored?: boolean;
  readonly relation: SystemRelation;
  /** For each of `columns`, its position among the relation's fields. */
  readonly positions: readonly number[];
  /** The scan may give other rows too. */
  readonly lookup?: Lookup;
}

export interface Values extends Producer {
  readonly kind: 'values';
  readonly rows: readonly (readonly Expression[])[];
}

/** The outputs of set-returning calls side by side, the shorter padded with NULLs, then the ordinal if asked for. */
export interface FunctionScan extends Producer {
  readonly kind: 'functionScan';
  readonly calls: readonly { readonly callee: Resolved<SetRoutine>; readonly args: readonly Expression[] }[];
  readonly ordinality: boolean;
}

export interface Filter extends Unary {
  readonly kind: 'filter';
  /** Only leakproof conditions may sink past it. It has no condition of its own, and the optimiser removes it last. */
  readonly isBarrier?: boolean;
  readonly condition: Expression;
}

export interface Project extends Unary {
  readonly kind: 'project';
  readonly values: readonly Expression[];
}

/** `semi` and `anti` give the left columns alone; the others give the left, then the right. */
export type JoinType = 'inner' | 'left' | 'full' | 'semi' | 'anti';

interface Binary extends Producer {
  readonly left: Plan;
  readonly right: Plan;
}

/**
 * Runs `right` for each left row, whose columns it may use: a lateral join, or an index join.
 * A `right` that uses none is run once and kept. It keeps the left's order, and is never `full`.
 */
export interface LoopJoin extends Binary {
  readonly kind: 'loopJoin';
  /** It repeats each row for the grouping sets, so strict mode does not take it for a cross join. */
  readonly incidental?: boolean;
  readonly type: JoinType;
  readonly condition?: Expression;
}

/**
 * Builds a table of `right` and probes it with `left`. NULL keys match nothing; with no keys, all rows meet.
 * Unless it is `right` or `full`, it keeps the left's order.
 */
export interface HashJoin extends Binary {
  readonly kind: 'hashJoin';
  readonly type: JoinType | 'right';
  readonly leftKeys: readonly Expression[];
  readonly rightKeys: readonly Expression[];
  readonly condition?: Expression;
}

/** A join as written, whose `right` may use columns of `left`. The optimiser replaces every one. */
export interface Join extends Binary {
  readonly kind: 'join';
  readonly type: JoinType;
  readonly conditions: readonly Expression[];
}

export interface AggregateCall {
  readonly callee: Resolved<AggregateRoutine>;
  readonly args: readonly Expression[];
  readonly distinct: boolean;
  /** For each argument of a call with DISTINCT, which sorts them. */
  readonly sortings?: readonly (Sorting | null)[];
  readonly filter?: Expression;
  readonly order: readonly SortKey[];
}

/** Gives the groups, then the calls. With no groups there is exactly one row. */
export interface Aggregate extends Unary {
  readonly kind: 'aggregate';
  readonly groups: readonly Expression[];
  readonly calls: readonly AggregateCall[];
}

/** Keeps the first row for each value of the keys, in the input's order. NULLs are equal. */
export interface Distinct extends Unary {
  readonly kind: 'distinct';
  readonly keys: readonly Expression[];
}

export type FrameEdge =
  | { readonly kind: 'unbounded' | 'current' }
  /** The offset is the same for every row. It is an int8, or in `range` mode a distance between sort values. */
  | { readonly kind: 'preceding' | 'following'; readonly offset: Expression };

export interface Frame {
  readonly mode: 'rows' | 'range' | 'groups';
  readonly start: FrameEdge;
  readonly end: FrameEdge;
  readonly exclude: 'none' | 'current' | 'group' | 'ties';
}

export interface WindowCall {
  readonly callee: Resolved<AggregateRoutine | WindowRoutine>;
  readonly args: readonly Expression[];
  readonly filter?: Expression;
  readonly frame: Frame;
}

/** Gives the input's columns, then the calls. The input is already sorted by `partition`, then `order`. */
export interface Window extends Unary {
  readonly kind: 'window';
  readonly partition: readonly Expression[];
  readonly order: readonly SortKey[];
  readonly calls: readonly WindowCall[];
}

/** A stable sort. `keep` holds int8s whose sum is all the rows that will be read; a NULL among them means all. */
export interface Sort extends Unary {
  readonly kind: 'sort';
  readonly keys: readonly SortKey[];
  readonly keep?: readonly Expression[];
  /** No ORDER BY needs it, or an index could have given its order, so strict mode lets it be. */
  readonly incidental?: boolean;
}

export interface Limit extends Unary {
  readonly kind: 'limit';
  readonly count?: Expression;
  readonly offset?: Expression;
  /** WITH TIES: further rows that equal the last one in these. */
  readonly ties?: readonly Expression[];
}

/** The rows of each input in turn, matched to `columns` by place. */
export interface Append extends Producer {
  readonly kind: 'append';
  readonly inputs: readonly Plan[];
  /** For strict mode: these are the partitions of a table whose key no condition limits. */
  readonly unlimited?: { readonly table: string; readonly key: string };
  /** Input `i` reads `partitions[i]` of `table`, and is skipped unless that can hold a partition key in `ranges`. */
  readonly pruning?: {
    readonly table: Table;
    readonly partitions: readonly Table[];
    readonly ranges: readonly KeyRange[];
  };
}

export interface SetOperation extends Binary {
  readonly kind: 'setOperation';
  readonly operation: 'intersect' | 'except';
  readonly all: boolean;
}

/**
 * Runs `input`, in which `cteScan`s read the definitions; a definition may read those before it.
 * Each is run once, only as far as it is read, except that one that `writes` is always run to its end.
 */
export interface With extends Unary {
  readonly kind: 'with';
  readonly definitions: readonly {
    readonly id: number;
    readonly name: string;
    readonly plan: Plan;
    readonly writes: boolean;
    /** Written with MATERIALIZED, so never merged into the query that reads it. */
    readonly materialised: boolean;
  }[];
}

/** Reads a definition of an enclosing `with`, or the last round of an enclosing `recursive`, by place. */
export interface CteScan extends Producer {
  readonly kind: 'cteScan';
  readonly id: number;
  readonly name: string;
}

/** Gives `left`, then `right` over the previous round until a round is empty. */
export interface Recursive extends Binary {
  readonly kind: 'recursive';
  readonly id: number;
  readonly distinct: boolean;
}

/** A table whose whole row, hidden columns too, is among the input's columns. */
export interface Target {
  readonly table: Table;
  /** By position in the table. */
  readonly row: readonly ColumnId[];
}

/**
 * Locks the targets' rows and passes the input's row on; a target whose key is NULL came from an outer join.
 * A row that changed after the snapshot is read again, and dropped unless `recheck` is still true of it.
 */
export interface LockRows extends Unary {
  readonly kind: 'lockRows';
  readonly targets: readonly (Target & {
    readonly strength: 'keyShare' | 'share' | 'noKeyUpdate' | 'update';
    readonly whenLocked: 'wait' | 'error' | 'skip';
  })[];
  readonly recheck?: Expression;
}

export interface Assignment {
  readonly position: number;
  readonly value: Expression;
}

/** What row security asks of a row, whose columns are `row`. The first test that is not true raises its message. */
export interface RowCheck {
  readonly row: readonly ColumnId[];
  readonly tests: readonly { readonly condition: Expression; readonly message: string }[];
}

export interface OnConflict {
  /** The unique indexes of the insert's table that count as a conflict; absent for all of them. */
  readonly arbiters?: readonly Index[];
  /** For each of them, what must hold of the statement's parameters for it to count. */
  readonly arbiterConditions?: readonly (Expression | undefined)[];
  /** Absent for DO NOTHING. Its expressions see the `existing` row and the `excluded` one, each by position. */
  readonly update?: {
    readonly existing: readonly ColumnId[];
    readonly excluded: readonly ColumnId[];
    readonly existingCheck?: RowCheck;
    readonly check?: RowCheck;
    readonly assignments: readonly Assignment[];
    readonly condition?: Expression;
  };
}

/**
 * The input has one column for each of the table's, defaults included, with NULL for hidden and generated ones.
 * Gives each row as it was written and, if it has columns for that, then the row that it replaced or NULLs.
 */
export interface Insert extends Unary {
  readonly kind: 'insert';
  readonly table: Table;
  readonly onConflict?: OnConflict;
  readonly check?: RowCheck;
}

/** Locks and rechecks as `lockRows` does, changes each row once, and gives the input's row, then the new table row. */
export interface Update extends Unary {
  readonly kind: 'update';
  readonly check?: RowCheck;
  readonly target: Target;
  readonly recheck?: Expression;
  readonly assignments: readonly Assignment[];
}

/** Locks and rechecks as `lockRows` does, and gives the input's row for each row deleted. */
export interface Delete extends Unary {
  readonly kind: 'delete';
  readonly target: Target;
  readonly recheck?: Expression;
}

export interface MergeAction {
  readonly rows: 'matched' | 'sourceOnly' | 'targetOnly';
  /** Absent for DO NOTHING. */
  readonly command?: 'INSERT' | 'UPDATE' | 'DELETE';
  readonly condition?: Expression;
  /** An INSERT has one for each of the table's columns. */
  readonly assignments: readonly Assignment[];
  readonly existingCheck?: RowCheck;
  readonly check?: RowCheck;
}

/**
 * The input is the join of source and target. For each row written it gives the input's row, the table's row as it was
 * stored or deleted, the same but NULL after a delete, and the command's name.
 */
export interface Merge extends Unary {
  readonly kind: 'merge';
  readonly target: Target;
  /** NULL where the join found no row on that side. */
  readonly hasTarget: Expression;
  readonly hasSource: Expression;
  /** For a row that has changed since the snapshot: whether the statement can still reach it, and whether it matches. */
  readonly visible: Expression;
  readonly on: Expression;
  readonly actions: readonly MergeAction[];
}

export type Plan =
  | Scan
  | SystemScan
  | Values
  | FunctionScan
  | Filter
  | Project
  | Join
  | LoopJoin
  | HashJoin
  | Aggregate
  | Distinct
  | Window
  | Sort
  | Limit
  | Append
  | SetOperation
  | With
  | CteScan
  | Recursive
  | LockRows
  | Insert
  | Update
  | Delete
  | Merge;
