// The tree in which expressions and queries are stored. It is part of the stored format: kinds and fields may be added,
// but none may change its meaning.
// 1. Objects are oids, columns are positions, and constants are typed values, so no setting or rename changes a tree.
// 2. Built-in functions, operators and system relations have no oids, and go by names that users cannot change.
// 3. It keeps the shape of the SQL, so that it can be printed. Plans are made from it and are never stored.

import type { JsonForm, JsonTableForm } from './json-forms.ts';

export type Oid = number;

/** Numbers a FROM item within one definition. */
export type SourceId = number;

/** A value as a row would store it, in hex. */
export type StoredValue = string;

export interface ConstantTerm {
  readonly kind: 'constant';
  readonly type: Oid;
  readonly value: StoredValue | null;
}

/** Without a `source`, it is a column of the table that the expression belongs to. */
export interface ColumnTerm {
  readonly kind: 'column';
  readonly source?: SourceId;
  /** Among a relation's columns, a join's USING columns, or the `columns` of any other source. */
  readonly position: number;
  /** The join whose alias hides the source from this place. */
  readonly via?: SourceId;
}

export interface TableOidTerm {
  readonly kind: 'tableOid';
  readonly source: SourceId;
}

/** It has whatever columns the source has when it is used. */
export interface WholeRowTerm {
  readonly kind: 'wholeRow';
  readonly source?: SourceId;
  /** Only for a join, whose row keeps the fields that it had. */
  readonly fields?: readonly { readonly name: string; readonly value: Term }[];
}

/** One of the query's own outputs, in ORDER BY, GROUP BY or DISTINCT ON. */
export interface OutputTerm {
  readonly kind: 'output';
  readonly position: number;
}

/** Written or implied. Conversions that PostgreSQL would not show, such as that of a default, are left out. */
export interface CastTerm {
  readonly kind: 'cast';
  readonly from: Oid;
  readonly type: Oid;
  readonly typmod: number;
  readonly args: readonly [Term];
}

export interface CollateTerm {
  readonly kind: 'collate';
  readonly collation: string | Oid;
  readonly args: readonly [Term];
}

/** With a `quantifier`, its second argument is an array. */
export interface OperatorTerm {
  readonly kind: 'operator';
  readonly symbol: string;
  /** Absent for a built-in operator. */
  readonly extension?: Oid;
  readonly quantifier?: 'any' | 'all';
  readonly args: readonly Term[];
}

export interface CallTerm {
  readonly kind: 'call';
  readonly name: string;
  /** For a stored routine, whose `name` may have changed since. */
  readonly routine?: Oid;
  readonly args: readonly Term[];
  /** The names of the last arguments, where they were given by name. */
  readonly argumentNames?: readonly string[];
  /** `keywords` is for the calls that SQL spells in its own way, such as EXTRACT and AT TIME ZONE. */
  readonly syntax?: 'star' | 'keywords' | 'within group' | 'variadic';
  readonly distinct?: boolean;
  readonly order?: readonly SortTerm[];
  readonly filter?: Term;
  /** A string is the name of one of the query's windows. */
  readonly window?: string | WindowTerm;
}

/** An argument of the routine whose body this is. `$1` is number 1. */
export interface ParameterTerm {
  readonly kind: 'parameter';
  readonly number: number;
}

/** CURRENT_DATE and its kin, in lower case. */
export interface KeywordTerm {
  readonly kind: 'keyword';
  readonly name: string;
  readonly precision?: number;
}

/** `distinct` is IS DISTINCT FROM. */
export interface CombinationTerm {
  readonly kind:
    | 'and'
    | 'or'
    | 'not'
    | 'distinct'
    | 'nullif'
    | 'coalesce'
    | 'greatest'
    | 'least'
    | 'array'
    | 'row'
    | 'grouping';
  readonly args: readonly Term[];
  /** For a row that is given a named type: the position of each field, since the type may gain and lose others. */
  readonly fieldsOf?: { readonly type: Oid; readonly positions: readonly number[] };
}

export interface TestTerm {
  readonly kind: 'test';
  readonly is: `${'' | 'not '}${'null' | 'true' | 'false' | 'unknown'}`;
  readonly args: readonly [Term];
}

export interface CaseTerm {
  readonly kind: 'case';
  readonly subject?: Term;
  readonly arms: readonly { readonly when: Term; readonly result: Term }[];
  readonly otherwise: Term;
}

/** A plain subscript has only `upper`. */
export interface SubscriptTerm {
  readonly kind: 'subscript';
  readonly args: readonly [Term];
  readonly isSlice: boolean;
  /** Written straight after another subscript, as a path into jsonb is. */
  readonly isChained?: boolean;
  readonly lower?: Term;
  readonly upper?: Term;
}

/** A field of a relation's row is one of its columns, and so follows a rename. */
export interface FieldTerm {
  readonly kind: 'field';
  readonly args: readonly [Term];
  readonly field: string | { readonly relation: Oid; readonly position: number };
}

/** For `any` and `all` the `args` are compared with its rows by `symbol`, and for `row` with its one row. */
export interface SubqueryTerm {
  readonly kind: 'subquery';
  readonly form: 'scalar' | 'exists' | 'array' | 'any' | 'all' | 'row';
  readonly symbol?: string;
  readonly args: readonly Term[];
  readonly query: QueryTree;
}

export interface JsonTerm extends Pick<CallTerm, 'args' | 'order' | 'filter' | 'window'> {
  readonly kind: 'json';
  readonly form: JsonForm;
}

export type Term =
  | JsonTerm
  | ConstantTerm
  | ColumnTerm
  | TableOidTerm
  | WholeRowTerm
  | OutputTerm
  | CastTerm
  | CollateTerm
  | OperatorTerm
  | CallTerm
  | ParameterTerm
  | KeywordTerm
  | CombinationTerm
  | TestTerm
  | CaseTerm
  | SubscriptTerm
  | FieldTerm
  | SubqueryTerm;

export interface SortTerm {
  readonly value: Term;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface FrameBound {
  readonly edge: 'unbounded preceding' | 'preceding' | 'current row' | 'following' | 'unbounded following';
  readonly offset?: Term;
}

export interface WindowTerm {
  /** The named window that it adds to. */
  readonly base?: string;
  readonly partition: readonly Term[];
  readonly order: readonly SortTerm[];
  readonly frame?: {
    readonly mode: 'rows' | 'range' | 'groups';
    readonly start: FrameBound;
    readonly end?: FrameBound;
    readonly exclude?: 'current row' | 'group' | 'ties';
  };
}

/** A name that the query gives to a column. It does not make the query depend on that column. */
export interface ColumnAlias {
  readonly kind: 'alias';
  readonly source?: SourceId;
  readonly position: number;
  /** Absent where a join with an alias lists a column that keeps its own. */
  readonly name?: string;
}

interface Aliased {
  readonly id: SourceId;
  readonly alias?: string;
}

/** A source whose columns never change. */
interface Derived extends Aliased {
  readonly columns: readonly string[];
  /** Whether the query gave these names itself, after the alias. */
  readonly renamed?: boolean;
}

/** A table, view or sequence. */
export interface RelationSource extends Aliased {
  readonly kind: 'relation';
  readonly relation: Oid;
  readonly only?: boolean;
  readonly sample?: { readonly method: string; readonly percentage: Term; readonly seed?: Term };
  readonly aliases?: readonly ColumnAlias[];
}

export interface SystemSource extends Derived {
  readonly kind: 'system';
  readonly schema: string;
  readonly name: string;
  /** Its own names for `columns`, by which they are found, since a later version may add others among them. */
  readonly fields: readonly string[];
}

/** The innermost WITH query of that name. */
export interface CommonSource extends Derived {
  readonly kind: 'common';
  readonly name: string;
}

export interface QuerySource extends Derived {
  readonly kind: 'derived';
  readonly lateral?: boolean;
  readonly query: QueryTree;
}

export interface FunctionSource extends Derived {
  readonly kind: 'function';
  readonly lateral?: boolean;
  readonly calls: readonly Term[];
  readonly ordinality?: boolean;
  /** Where its columns are the fields of a named type. It goes by their order, so none of them may be dropped. */
  readonly fields?: readonly Use[];
  /** From a column definition list. */
  readonly types?: readonly { readonly type: Oid; readonly typmod: number }[];
}

export interface JsonTableSource extends Derived {
  readonly kind: 'jsonTable';
  readonly lateral?: boolean;
  readonly form: JsonTableForm;
  readonly args: readonly Term[];
}

export interface JoinSource extends Aliased {
  readonly kind: 'join';
  readonly type: 'inner' | 'left' | 'right' | 'full';
  readonly left: SourceTree;
  readonly right: SourceTree;
  /** NATURAL is stored as the columns that it matched. `same` is the side that a merged column simply repeats. */
  readonly using: readonly {
    readonly name: string;
    readonly left: ColumnTerm;
    readonly right: ColumnTerm;
    readonly same?: 'left' | 'right';
  }[];
  /** From `USING (...) AS name`. */
  readonly usingAlias?: string;
  readonly on?: Term;
  readonly aliases?: readonly ColumnAlias[];
}

export type SourceTree =
  RelationSource | SystemSource | CommonSource | QuerySource | FunctionSource | JsonTableSource | JoinSource;

export interface CommonQuery {
  readonly name: string;
  readonly columns?: readonly string[];
  /** Absent unless MATERIALIZED or NOT MATERIALIZED was written. */
  readonly materialised?: boolean;
  readonly search?: { readonly isBreadthFirst: boolean; readonly by: readonly string[]; readonly column: string };
  /** `marks` are the values of `column` for a row that closes a cycle, and for any other. */
  readonly cycle?: {
    readonly by: readonly string[];
    readonly column: string;
    readonly marks: readonly Term[];
    readonly path: string;
  };
  readonly query: QueryTree;
}

/** The clauses that any kind of query may have. */
export interface QueryClauses {
  readonly with?: { readonly recursive: boolean; readonly queries: readonly CommonQuery[] };
  readonly order?: readonly SortTerm[];
  readonly offset?: Term;
  readonly limit?: Term;
  readonly withTies?: boolean;
}

export interface RowLock {
  readonly source: SourceId;
  readonly strength: 'key share' | 'share' | 'no key update' | 'update';
  readonly whenLocked?: 'nowait' | 'skip locked';
}

/** A `list` is values in parentheses, and may be empty. */
export interface GroupingSetTerm {
  readonly kind: 'groupingSet';
  readonly form: 'list' | 'rollup' | 'cube' | 'sets';
  readonly items: readonly GroupItem[];
}

export type GroupItem = Term | GroupingSetTerm;

/** `*` is stored as the columns that it stood for. */
export interface SelectTree extends QueryClauses {
  readonly kind: 'select';
  /** Empty for plain DISTINCT. */
  readonly distinct?: readonly Term[];
  readonly outputs: readonly { readonly name: string; readonly value: Term }[];
  readonly from: readonly SourceTree[];
  readonly where?: Term;
  readonly groups?: readonly GroupItem[];
  /** GROUP BY DISTINCT. */
  readonly hasDistinctSets?: boolean;
  readonly having?: Term;
  readonly windows?: readonly (WindowTerm & { readonly name: string })[];
  readonly locks?: readonly RowLock[];
}

export interface ValuesTree extends QueryClauses {
  readonly kind: 'values';
  readonly rows: readonly (readonly Term[])[];
}

export interface SetOperationTree extends QueryClauses {
  readonly kind: 'union' | 'intersect' | 'except';
  readonly all: boolean;
  readonly left: QueryTree;
  readonly right: QueryTree;
}

export type QueryTree = SelectTree | ValuesTree | SetOperationTree;

/** An edge to an object that must stay for as long as the definition does, or to one column of it. */
export interface Use {
  readonly object: Oid;
  readonly position?: number;
}

/** An expression over one row of a table. The table goes unnamed, so that it holds for the partitions too. */
export interface StoredExpression {
  readonly tree: Term;
  /** Positions of the columns that it reads by name. */
  readonly columns: readonly number[];
  readonly uses: readonly Use[];
  /** It orders text or changes its case under a collation other than C. */
  readonly dependsOnIcu?: boolean;
}

export interface StoredQuery {
  readonly tree: QueryTree;
  readonly uses: readonly Use[];
}
