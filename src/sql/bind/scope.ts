// The names that an expression can see, and what may be written where it stands.

import type { FuncCall, LockingClause, WindowDef } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Resolved, SetRoutine } from '../functions/routine.ts';
import type { Expression } from '../plan/expression.ts';
import type { AggregateCall, PlanColumn, SortKey, Target, WindowCall } from '../plan/plan.ts';
import type { Named } from '../schema/objects.ts';
import type { Field } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { isInOtherSchema } from './names.ts';

export interface NamedValue {
  readonly name: string;
  readonly value: Expression;
  /** `*` leaves it out. */
  readonly isUnlisted?: boolean;
}

/** A FROM item as names see it. */
export interface Range {
  /** Absent for a join without an alias. */
  readonly alias?: string;
  readonly values: readonly NamedValue[];
  /** The names that a table's or view's whole row keeps, where the alias gives its columns others. */
  readonly fieldNames?: readonly string[];
  /** The oid of the type of a table's or view's whole row. */
  readonly rowType?: number;
  /** The tables inside a join are reached only through their aliases, since the join offers their columns. */
  readonly qualifiedOnly?: boolean;
  /** NULL just where an outer join found no row of it. */
  readonly presence?: Expression;
  /** Its `tableoid`, which `*` leaves out. Only tables have one. */
  readonly tableOid?: () => Expression;
  readonly ctid?: () => Expression;
  /** Only the rows that an INSERT returns have one. */
  readonly xmax?: () => Expression;
  readonly nullable?: boolean;
  readonly target?: Target;
  /** The items within a join that has an alias, or within a view or subquery that was merged so as to lock them. */
  readonly inner?: readonly Range[];
  readonly isJoin?: boolean;
  /** True of a function with one output, whose alias stands for that value and not for a row. */
  readonly scalar?: boolean;
}

export interface PendingWindow {
  readonly column: PlanColumn;
  readonly call: WindowCall;
  readonly partition: readonly Expression[];
  readonly order: readonly SortKey[];
}

export interface PendingSet {
  readonly columns: readonly PlanColumn[];
  readonly callee: Resolved<SetRoutine>;
  readonly args: readonly Expression[];
}

/** One SELECT. Its calls over many rows are gathered here, and stand in its expressions as columns. */
export class Level {
  readonly aggregates: { readonly column: PlanColumn; readonly call: AggregateCall }[] = [];
  readonly groupings: { readonly column: PlanColumn; readonly args: readonly Expression[] }[] = [];
  readonly directArguments: { readonly column: PlanColumn; readonly value: Expression }[] = [];
  readonly windows: PendingWindow[] = [];
  readonly sets: PendingSet[] = [];
  readonly namedWindows = new Map<string, WindowDef>();
  /** Its FOR UPDATE clauses, and those of the query that it is merged into. */
  readonly locks: LockingClause[] = [];
  ranges: readonly Range[] = [];
  /** Set while the RETURNING of a MERGE is bound. */
  mergeAction: Expression | undefined;

  constructor(readonly depth: number) {}
}

export interface Clause {
  /** As in "aggregate functions are not allowed in WHERE". */
  readonly name: string;
  readonly aggregates?: boolean;
  readonly windows?: boolean;
  readonly sets?: boolean;
  readonly noSubqueries?: boolean;
  readonly noColumns?: boolean;
  /** The call that is an item of FROM, with its column definition list. */
  readonly source?: { readonly call: FuncCall; readonly fields?: readonly Field[] };
}

/** A WITH query as names see it. Asking for its columns may refuse a reference that is not allowed. */
export interface CommonTable {
  readonly id: number;
  reference(from: Scope): readonly PlanColumn[];
  /** Within a query that has SEARCH or CYCLE, the columns that those add, and what is told of the query's own reader. */
  readonly traversal?: {
    readonly added: readonly string[];
    noteReader(columns: readonly PlanColumn[], at: Scope): void;
  };
}

export class Scope {
  private constructor(
    readonly binding: Binding,
    readonly parent: Scope | undefined,
    readonly level: Level,
    readonly ranges: readonly Range[],
    readonly clause: Clause,
    readonly commonTables: ReadonlyMap<string, CommonTable>,
  ) {}

  static root(binding: Binding, clause: Clause = { name: 'this place' }): Scope {
    return new Scope(binding, undefined, new Level(0), [], clause, new Map());
  }

  /** The scope of a query nested in this one. */
  nested(): Scope {
    return new Scope(this.binding, this, new Level(this.level.depth + 1), [], this.clause, this.commonTables);
  }

  seeing(ranges: readonly Range[]): Scope {
    return new Scope(this.binding, this.parent, this.level, ranges, this.clause, this.commonTables);
  }

  within(clause: Clause): Scope {
    return new Scope(this.binding, this.parent, this.level, this.ranges, clause, this.commonTables);
  }

  defining(name: string, table: CommonTable): Scope {
    const tables = new Map(this.commonTables).set(name, table);
    return new Scope(this.binding, this.parent, this.level, this.ranges, this.clause, tables);
  }

  /** Searches this query's FROM items alone. */
  findOwnColumn(name: string): Expression | undefined {
    const visible = this.ranges.filter((range) => !range.qualifiedOnly);
    return this.pick(visible, name);
  }

  findColumn(name: string): Expression | undefined {
    return this.findOwnColumn(name) ?? this.parent?.findColumn(name);
  }

  /** `namespace` is the schema that was written before the alias. */
  findRange(alias: string, namespace?: string): Range | undefined {
    const { schema } = this.binding.env;
    const [found, other] = this.ranges.filter(
      (range) => range.alias === alias && !isInOtherSchema(schema, this.relationOf(range), namespace),
    );
    if (other?.rowType !== undefined && found.rowType !== undefined && other.rowType !== found.rowType)
      throw new SqlError(SqlState.ambiguousAlias, `table reference "${alias}" is ambiguous`);
    return found ?? this.parent?.findRange(alias, namespace);
  }

  /** The table or view that a range offers under its own name. */
  relationOf({ alias, rowType }: Range): Named | undefined {
    const declared = rowType === undefined ? undefined : this.binding.env.schema.declarationOf(rowType);
    return declared?.name === alias ? declared : undefined;
  }

  requireRange(alias: string, namespace?: string): Range {
    const range = this.findRange(alias, namespace);
    if (range) return range;
    throw new SqlError(SqlState.undefinedTable, `missing FROM-clause entry for table "${alias}"`);
  }

  pick(ranges: readonly Range[], name: string): Expression | undefined {
    let found: Expression | undefined;
    for (const range of ranges) {
      for (const candidate of range.values) {
        if (candidate.name !== name) continue;
        if (found) throw new SqlError(SqlState.ambiguousColumn, `column reference "${name}" is ambiguous`);
        found = candidate.value;
      }
      // Wide tables make the search itself a cost.
      if (range.values.length > 64) this.binding.countNodes(range.values.length / 256);
    }
    if (found) this.binding.access.noteRead(found);
    return found ?? this.pickSystemColumn(ranges, name);
  }

  private pickSystemColumn(ranges: readonly Range[], name: string): Expression | undefined {
    if (name !== 'tableoid' && name !== 'ctid' && name !== 'xmax') return undefined;
    const field = name === 'tableoid' ? 'tableOid' : name;
    const tables = ranges.filter((range) => range[field]);
    if (tables.length > 1) throw new SqlError(SqlState.ambiguousColumn, `column reference "${name}" is ambiguous`);
    return tables[0]?.[field]?.();
  }

  /** What `*` or `alias.*` stands for. */
  expand(alias: string | undefined, namespace?: string): readonly NamedValue[] {
    if (alias === undefined && this.ranges.length === 0) {
      throw new SqlError(SqlState.syntaxError, 'SELECT * with no tables specified is not valid');
    }
    const ranges =
      alias === undefined ? this.ranges.filter((range) => !range.qualifiedOnly) : [this.requireRange(alias, namespace)];
    const values = ranges.flatMap((range) => range.values).filter(({ isUnlisted }) => !isUnlisted);
    this.binding.countNodes(values.length / 4);
    for (const { value } of values) this.binding.access.noteRead(value);
    return values;
  }
}
