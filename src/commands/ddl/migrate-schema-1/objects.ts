// The objects of format 1, which held expressions and queries as SQL text and partition bounds as text under UTC.

import type * as now from '../../../sql/schema/objects.ts';

export interface OldColumn extends Omit<now.Column, 'notNull' | 'default' | 'generated'> {
  readonly notNull: boolean;
  /** Without one, the constraint was named after the table and the column as they were called at the time of asking. */
  readonly notNullName?: string;
  readonly default?: string;
  readonly generated?: string;
}

export type OldSource = { readonly column: number } | { readonly expression: string; readonly type: now.Oid };

export interface OldTable extends Omit<now.Table, 'columns' | 'checks' | 'foreignKeys' | 'partitioning'> {
  /** A `sequence` also stood for a default that is a plain call of `nextval`. */
  readonly columns: readonly OldColumn[];
  readonly checks: readonly (Omit<now.Check, 'oid' | 'expression'> & { readonly expression: string })[];
  readonly foreignKeys: readonly Omit<now.ForeignKey, 'oid'>[];
  readonly partitioning?: { readonly strategy: now.Partitioning['strategy']; readonly key: readonly OldSource[] };
}

export interface OldIndex extends Omit<now.Index, 'parts' | 'predicate'> {
  readonly parts: readonly (OldSource & { readonly descending: boolean; readonly nullsFirst: boolean })[];
  readonly predicate?: string;
}

/** What a name in a view's text meant when the view was made. */
export interface OldReference {
  /** `schema.name` or `name`. */
  readonly written: string;
  readonly relation: now.Oid;
  /** The relation's column names then, by position; null for a hidden column. */
  readonly columns: readonly (string | null)[];
}

export interface OldView extends Omit<now.View, 'query'> {
  readonly query: string;
  readonly references: readonly OldReference[];
}

export interface OldEnum extends Omit<now.EnumType, 'kind' | 'form'> {
  readonly kind: 'enum';
}

export type OldObject = now.Namespace | now.Sequence | OldTable | OldIndex | OldView | OldEnum;
