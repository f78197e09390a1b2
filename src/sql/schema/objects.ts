// The objects of one database. They are immutable plain data, stored as JSON, and name each other by oid.
// An oid is unique in its database. Expressions and queries are the trees of tree.ts.

import type { Locale } from './locales.ts';
import type { Policy } from './policies.ts';
import type { RoutineReference, StoredRoutine, Trigger } from './routines.ts';
import type { SearchObject } from './text-search.ts';
import type { Oid, StoredExpression, StoredQuery, StoredValue } from './tree.ts';

export type { Oid };

/** One entry of an access control list. The numbers are sets of `Privilege`. */
export interface Grant {
  readonly grantee: Oid;
  readonly grantor: Oid;
  readonly privileges: number;
  /** Those held WITH GRANT OPTION. */
  readonly grantable: number;
}

/** `SchemaEdit.put` fills these in for a new object, and privileges.ts reads them. */
export interface Owned {
  /** Absent for the database's owner. */
  readonly owner?: Oid;
  /** Absent until the first GRANT or REVOKE. */
  readonly acl?: readonly Grant[];
  /** A relation's, by position. */
  readonly columnAcls?: Readonly<Record<number, readonly Grant[] | undefined>>;
}

/** It is never stored, and nothing depends on it. Only an extension can put objects in it. */
export const CATALOG_NAMESPACE: Namespace = { kind: 'namespace', oid: 11, name: 'pg_catalog' };

export interface Namespace extends Owned {
  readonly kind: 'namespace';
  readonly oid: Oid;
  readonly name: string;
  readonly comment?: string;
}

export interface Named extends Owned {
  readonly oid: Oid;
  readonly namespace: Oid;
  readonly name: string;
  readonly comment?: string;
}

export interface NamedConstraint {
  readonly oid: Oid;
  readonly name: string;
}

/** A built-in one goes by its name. */
export type CollationReference = string | Oid;

export interface Collation extends Named {
  readonly kind: 'collation';
  readonly locale: Locale;
}

/** Kept only to be shown and dumped. Each option is `name=value`. */
export interface ColumnTuning {
  readonly statistics?: number;
  readonly storage?: 'plain' | 'main' | 'external' | 'extended';
  readonly compression?: 'pglz' | 'lz4';
  readonly options?: readonly string[];
}

export interface Column {
  readonly name: string;
  readonly type: Oid;
  readonly typmod: number;
  /** Absent for that of its type. */
  readonly collation?: CollationReference;
  /** A partition that has it from its parent has the parent's oid too. */
  readonly notNull?: NotNull;
  /** A dropped column keeps its place in stored rows. A `rowid` column keys a table that has no primary key. */
  readonly hidden?: 'dropped' | 'rowid' | 'dropped rowid';
  readonly default?: StoredExpression;
  /** The expression of GENERATED ALWAYS AS. */
  readonly generated?: StoredExpression;
  /** How a generated column was declared. It is stored either way. */
  readonly isVirtual?: boolean;
  readonly tuning?: ColumnTuning;
  readonly identity?: 'always' | 'by default';
  /** Gives the values of an identity column. */
  readonly sequence?: Oid;
  /** For rows stored before the column was added. Absent means NULL. */
  readonly missing?: StoredValue;
  readonly comment?: string;
}

export function isNeverNull({ notNull }: Column): boolean {
  return notNull !== undefined && !notNull.unchecked;
}

/** The tree that holds a table's rows or an index's entries. */
export interface Storage {
  readonly id: number;
  readonly residence: 'disk' | 'memory';
}

interface RowConstraint extends NamedConstraint {
  /** NOT VALID: the rows from before it was added have not been checked. */
  readonly unchecked?: boolean;
  readonly comment?: string;
}

export interface NotNull extends RowConstraint {
  /** Kept to be shown and dumped. A partitioned table cannot have it. */
  readonly noInherit?: boolean;
}

export interface Check extends RowConstraint, Pick<NotNull, 'noInherit'> {
  readonly expression: StoredExpression;
  /** NOT ENFORCED: no row is checked, so it is `unchecked` too. */
  readonly unenforced?: boolean;
}

export type ReferentialAction = 'no action' | 'restrict' | 'cascade' | 'set null' | 'set default';

export interface ForeignKey extends RowConstraint, Pick<Check, 'unenforced'> {
  readonly columns: readonly number[];
  readonly parent: Oid;
  readonly parentColumns: readonly number[];
  readonly matchFull: boolean;
  readonly onUpdate: ReferentialAction;
  readonly onDelete: ReferentialAction;
  /** The columns of ON DELETE SET NULL or SET DEFAULT, where it names some. */
  readonly resetOnDelete?: readonly number[];
  readonly timing: 'immediate' | 'deferrable' | 'deferred';
}

/** A column, by its position in `Table.columns`, or an expression over the table's columns. */
export type KeySource = (
  | { readonly column: number }
  | { readonly expression: StoredExpression; readonly type: Oid; readonly derivedCollation?: CollationReference }
) & {
  /** It orders the bounds of range partitions. An index's keys are the same under every collation. */
  readonly collation?: CollationReference;
  readonly operatorClass?: string;
  /** The extension that has the operator class. */
  readonly extension?: Oid;
  /** The operator class's options, each as `name=value`. */
  readonly classOptions?: readonly string[];
};

export interface Partitioning {
  readonly strategy: 'range' | 'list' | 'hash';
  readonly key: readonly KeySource[];
}

export type RangeEdge = 'minvalue' | 'maxvalue' | { readonly value: StoredValue };

export type PartitionBound =
  | { readonly kind: 'default' }
  | { readonly kind: 'range'; readonly from: readonly RangeEdge[]; readonly to: readonly RangeEdge[] }
  | { readonly kind: 'list'; readonly values: readonly (StoredValue | null)[] }
  | { readonly kind: 'hash'; readonly modulus: number; readonly remainder: number };

/** The oids of a relation's row type and of the array of that. The system's views have neither. */
interface RowTyped {
  readonly rowType?: Oid;
  readonly arrayOid?: Oid;
}

/** A row has a value for every entry of `columns`, so its key and its partition both follow from the row. */
export interface Table extends Named, RowTyped {
  readonly kind: 'table';
  /** A partition has the same columns, in the same places, and the same key as its parent. */
  readonly columns: readonly Column[];
  /**
   * Positions in the order that users see, for a table whose columns were moved when it was attached as a partition.
   * Those that it omits come last.
   */
  readonly declaredOrder?: readonly number[];
  /** Positions of the columns that order its tree: the primary key, or the `rowid` column. */
  readonly key: readonly number[];
  /** Stays empty if the table is partitioned. */
  readonly storage: Storage;
  /** The table's own checks. The checks and foreign keys of the tables that it is a partition of hold for it too. */
  readonly checks: readonly Check[];
  readonly foreignKeys: readonly ForeignKey[];
  /** After DISABLE TRIGGER ALL, writes to it neither check foreign keys nor set off their actions. */
  readonly skipsForeignKeys?: boolean;
  /** Kept only to be shown and dumped. */
  readonly replicaIdentity?: 'full' | 'nothing' | 'index';
  /** Its storage parameters, as `name=value`, which are kept for the same purpose. */
  readonly options?: readonly string[];
  readonly rowSecurity?: boolean;
  /** Its policies then hold for its owner too. */
  readonly forcesRowSecurity?: boolean;
  /** The composite type of CREATE TABLE ... OF. */
  readonly ofType?: Oid;
  /** Makes it a materialized view, which only REFRESH writes. */
  readonly materialized?: { readonly query: StoredQuery; readonly isPopulated: boolean };
  /** Only a temporary table has one. */
  readonly onCommit?: 'delete rows' | 'drop';
  /** Kept only to be shown and dumped. */
  readonly isUnlogged?: boolean;
  readonly partitioning?: Partitioning;
  readonly partitionOf?: { readonly parent: Oid; readonly bound: PartitionBound };
}

export type IndexPart = KeySource & {
  readonly tuning?: Pick<ColumnTuning, 'statistics'>;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
  /** Only in an exclusion constraint, or a key WITHOUT OVERLAPS: two rows conflict if this holds in every part. */
  readonly operator?: string;
};

/** In a B-tree, an entry's key is its parts followed by the row's key, and its value is the row's key. */
export interface Index extends Named {
  readonly kind: 'index';
  readonly table: Oid;
  readonly parts: readonly IndexPart[];
  /** Absent for a B-tree. `layoutOfIndex` says how the others are stored. */
  readonly method?: 'hash' | 'gin' | 'gist' | 'spgist' | 'brin';
  /** No two entries ever have the same parts. That is false of a deferrable key, and of one WITHOUT OVERLAPS. */
  readonly unique: boolean;
  readonly nullsNotDistinct: boolean;
  readonly constraint?: 'primary' | 'unique' | 'exclusion';
  readonly timing?: 'deferrable' | 'deferred';
  /** These three are kept only to be shown and dumped. Each option is `name=value`. */
  readonly options?: readonly string[];
  readonly isClustered?: boolean;
  readonly isReplicaIdentity?: boolean;
  readonly constraintOid?: Oid;
  readonly constraintComment?: string;
  readonly predicate?: StoredExpression;
  /** The columns of INCLUDE. Scans always visit the table, so entries do not hold them. */
  readonly included?: readonly number[];
  /** Absent for a primary key that orders the table's own tree, and for an index of a partitioned table. */
  readonly storage?: Storage;
  /** The index of the partitioned table that this one serves. */
  readonly parent?: Oid;
  /** Where the parent was made with ONLY: what this one has yet to be given. It works in full meanwhile. */
  readonly awaits?: 'name' | 'attachment';
}

/** Its name is among those of its namespace's other statistics objects only. */
export interface Statistics extends Named {
  readonly kind: 'statistics';
  readonly table: Oid;
  /** Columns in their order, and then expressions. */
  readonly sources: readonly KeySource[];
  readonly kinds: readonly string[];
  readonly target?: number;
}

export interface View extends Named, RowTyped {
  readonly kind: 'view';
  readonly securityBarrier?: boolean;
  /** It reads with the rights of the current role, and not with its owner's. */
  readonly securityInvoker?: boolean;
  readonly query: StoredQuery;
  readonly checkOption?: 'local' | 'cascaded';
  readonly columns: readonly Pick<Column, 'name' | 'type' | 'typmod' | 'collation' | 'comment' | 'default'>[];
}

/** Numbers are decimal text, because JSON has no 64-bit integers. */
export interface Sequence extends Named {
  readonly kind: 'sequence';
  readonly type: Oid;
  readonly start: string;
  readonly increment: string;
  readonly min: string;
  readonly max: string;
  readonly cycle: boolean;
  /** Kept only to be shown and dumped. Absent for 1. */
  readonly cache?: string;
  readonly isUnlogged?: boolean;
  /**
   * The store's counter that holds the last value given. While there is none, the counter after it holds the first.
   * RESTART takes a new pair, so that it can be rolled back.
   */
  readonly counter: number;
  readonly ownedBy?: { readonly table: Oid; readonly column: number };
}

interface DeclaredType extends Named {
  readonly kind: 'type';
  readonly arrayOid: Oid;
}

export interface EnumType extends DeclaredType {
  readonly form: 'enum';
  /** In order. `rank` is what is stored: it survives a rename, and a label added between two gets a fraction. */
  readonly labels: readonly { readonly label: string; readonly rank: number }[];
}

export type Attribute = Pick<Column, 'name' | 'type' | 'typmod' | 'collation' | 'hidden' | 'comment'>;

export interface CompositeType extends DeclaredType {
  readonly form: 'composite';
  /** Its entry in `pg_class`, to which `pg_attribute` gives its columns. */
  readonly classOid: Oid;
  readonly columns: readonly Attribute[];
}

export interface DomainType extends DeclaredType {
  readonly form: 'domain';
  readonly base: Oid;
  readonly typmod: number;
  readonly collation?: CollationReference;
  readonly notNull?: NamedConstraint & { readonly comment?: string };
  readonly default?: StoredExpression;
  /** VALUE is the column at position 0. */
  readonly checks: readonly Check[];
}

export interface RangeType extends DeclaredType {
  readonly form: 'range';
  readonly subtype: Oid;
  /** The two types are made together, so this repeats what the other's object says. */
  readonly multirange: { readonly oid: Oid; readonly arrayOid: Oid; readonly name: string };
  /** These two are kept only to be shown and dumped. */
  readonly collation?: CollationReference;
  readonly difference?: RoutineReference;
}

export interface MultirangeType extends DeclaredType {
  readonly form: 'multirange';
  /** Its range type. */
  readonly partOf: Oid;
}

/** Its oid is the one that the extension gives it. */
export interface ExtensionType extends DeclaredType {
  readonly form: 'base';
  readonly extension: Oid;
}

/** Its name is unique in the database. Its namespace is that of its types, functions and operators. */
export interface Extension extends Named {
  readonly kind: 'extension';
  readonly version: string;
  readonly requires: readonly Oid[];
}

export interface Membership {
  readonly role: Oid;
  readonly grantor: Oid;
  readonly admin: boolean;
  readonly inherit: boolean;
  readonly set: boolean;
}

/** It is in no namespace, so that is 0. The `acl` of the owner's role is the database's. */
export interface Role extends Named {
  readonly kind: 'role';
  /** Only the owner's role has it. */
  readonly databaseComment?: string;
  /** For one that stands for a user of the cluster. */
  readonly userId?: string;
  readonly noInherit?: boolean;
  readonly createsRoles?: boolean;
  readonly bypassesRowSecurity?: boolean;
  readonly memberOf: readonly Membership[];
  /** ALTER ROLE ... SET, for a role that cannot log in. Only a program that reads the catalogs, as PostgREST does, acts on them. */
  readonly settings?: readonly (readonly [name: string, value: string])[];
  /** ALTER DEFAULT PRIVILEGES. Those of the namespace 0 replace the built-in ones, and the others add to them. */
  readonly defaults?: readonly DefaultPrivileges[];
}

export interface DefaultPrivileges {
  readonly oid: Oid;
  readonly namespace: Oid;
  readonly on: 'table' | 'sequence' | 'function' | 'type' | 'schema';
  readonly acl: readonly Grant[];
}

export type Relation = Table | Index | View | Sequence;
/** Told apart by `form`. */
export type UserType = ExtensionType | EnumType | CompositeType | DomainType | RangeType | MultirangeType;
/** What gives a database one of its own types, and the array of that. */
export type TypeDeclaration = UserType | Table | View;
export type SchemaObject =
  | Collation
  | SearchObject
  | Statistics
  | Extension
  | Role
  | Policy
  | Namespace
  | Relation
  | UserType
  | StoredRoutine
  | Trigger;

export function isRelation(object: SchemaObject | undefined): object is Relation {
  const kind = object?.kind;
  return kind === 'table' || kind === 'index' || kind === 'view' || kind === 'sequence';
}

/** What commands and messages call it. */
export function nounOf(object: SchemaObject): string {
  if (object.kind === 'statistics') return 'statistics object';
  return object.kind === 'table' && object.materialized ? 'materialized view' : object.kind;
}

/** The query of a view or a materialized view. */
export function queryOf(object: SchemaObject): StoredQuery | undefined {
  if (object.kind === 'view') return object.query;
  return object.kind === 'table' ? object.materialized?.query : undefined;
}

/** Every position, hidden ones too, in the order that `*`, INSERT and COPY give the columns. */
export function declaredPositions({ columns, declaredOrder }: Table): number[] {
  return declaredOrder ? [...new Set([...declaredOrder, ...columns.keys()])] : [...columns.keys()];
}

export function visiblePositions(table: Table): number[] {
  return declaredPositions(table).filter((position) => !table.columns[position].hidden);
}

/** `attnum` by position. PostgreSQL has no rowid column, so one has the number 0 and leaves no gap. */
export function attributeNumbers(table: Table): number[] {
  const numbers = table.columns.map(() => 0);
  let last = 0;
  for (const position of declaredPositions(table)) {
    const { hidden } = table.columns[position];
    if (hidden !== 'rowid' && hidden !== 'dropped rowid') numbers[position] = ++last;
  }
  return numbers;
}
