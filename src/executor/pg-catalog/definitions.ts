// Definitions turned back into SQL, as PostgreSQL's pg_get_* functions write them.

import { spend } from '../../base/task.ts';
import { parseExpression } from '../../sql/parse/parser.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { isPrintable, looksLikeCall, printExpression } from '../../sql/plan/print.ts';
import { bindTableExpression } from '../../sql/planner.ts';
import { qualifiedName, quoteLiteral, quoteName } from '../../sql/schema/identifiers.ts';
import type { Column, ForeignKey, Index, KeySource, Oid, RangeEdge, Table } from '../../sql/schema/objects.ts';
import { BOUND_FORMAT, typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { Types } from '../../sql/types/catalog.ts';
import type { Type } from '../../sql/types/type.ts';
import { bodyOf } from '../ddl/syntax.ts';
import type { SessionCatalog } from './catalog.ts';
import type { Constraint } from './constraints.ts';
import { fullName, shortestName } from './names.ts';

/** What a `pg_node_tree` holds, as JSON: stored expressions of a table, or without any, its partition bound. */
interface Tree {
  readonly table: Oid;
  readonly expressions?: readonly string[];
  /** For a quoted literal that stands alone. */
  readonly type?: Oid;
}

export function treeOf(table: Table, expressions?: readonly string[], type?: Oid): string | null {
  return expressions?.length === 0 ? null : JSON.stringify({ table: table.oid, expressions, type } satisfies Tree);
}

/** The stored text of a default or a generation expression. An identity column has neither. */
export function valueSourceOf(column: Column, schema: Schema): string | undefined {
  if (column.sequence === undefined || column.identity) return column.default ?? column.generated;
  return `nextval(${quoteLiteral(qualifiedName(schema, schema.get('sequence', column.sequence)))})`;
}

export function expressionsIn(sources: readonly KeySource[]): string[] {
  return sources.flatMap((source) => ('expression' in source ? source.expression : []));
}

function columnList(table: Table, positions: readonly number[]): string {
  return `(${positions.map((position) => quoteName(table.columns[position].name)).join(', ')})`;
}

function joinWords(...words: readonly (string | false | undefined)[]): string {
  return words.filter(Boolean).join(' ');
}

export class Definitions {
  constructor(
    private readonly catalog: SessionCatalog,
    private readonly pretty: boolean,
  ) {}

  tree({ table: oid, expressions, type }: Tree): string | null {
    const table = this.catalog.schema.objects.get(oid);
    if (table?.kind !== 'table') return null;
    return expressions?.map((text) => this.expression(text, table, type)).join(', ') ?? this.bound(table);
  }

  expression(text: string, table: Table, literalType?: Oid): string {
    return this.print(this.bind(text, table, literalType), text, table);
  }

  index(index: Index): string {
    const { catalog } = this;
    const table = catalog.table(index.table);
    const parts = index.parts.map(({ descending, nullsFirst, ...source }) =>
      joinWords(
        this.source(source, table),
        descending && 'DESC',
        nullsFirst !== descending && `NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`,
      ),
    );
    return joinWords(
      index.unique ? 'CREATE UNIQUE INDEX' : 'CREATE INDEX',
      quoteName(index.name),
      table.partitioning ? 'ON ONLY' : 'ON',
      (this.pretty ? shortestName : fullName)(catalog, table),
      `USING btree (${parts.join(', ')})`,
      this.included(index),
      index.nullsNotDistinct && 'NULLS NOT DISTINCT',
      index.predicate && `WHERE ${this.expression(index.predicate, table)}`,
    );
  }

  indexColumn(index: Index, number: number): string {
    const source = [...index.parts, ...(index.included ?? []).map((column) => ({ column }))][number - 1];
    return source ? this.source(source, this.catalog.table(index.table)) : '';
  }

  constraint({ table, columns, index, check, foreignKey }: Constraint): string {
    if (foreignKey) return this.foreignKey(foreignKey, table);
    if (check) return joinWords(`CHECK (${this.expression(check.expression, table)})`, check.unchecked && 'NOT VALID');
    if (!index) return `NOT NULL ${quoteName(table.columns[columns[0]].name)}`;
    const kind = index.constraint === 'primary' ? 'PRIMARY KEY' : 'UNIQUE';
    const nulls = index.nullsNotDistinct && 'NULLS NOT DISTINCT';
    return joinWords(kind, nulls, columnList(table, columns), this.included(index));
  }

  partitionKey(table: Table): string | null {
    if (!table.partitioning) return null;
    const { strategy, key } = table.partitioning;
    return `${strategy.toUpperCase()} (${key.map((source) => this.source(source, table)).join(', ')})`;
  }

  private included({ included, table }: Index): string | undefined {
    return included?.length ? `INCLUDE ${columnList(this.catalog.table(table), included)}` : undefined;
  }

  private foreignKey(key: ForeignKey, table: Table): string {
    const parent = this.catalog.table(key.parent);
    return joinWords(
      `FOREIGN KEY ${columnList(table, key.columns)}`,
      `REFERENCES ${shortestName(this.catalog, parent)}${columnList(parent, key.parentColumns)}`,
      key.matchFull && 'MATCH FULL',
      key.onUpdate !== 'no action' && `ON UPDATE ${key.onUpdate.toUpperCase()}`,
      key.onDelete !== 'no action' && `ON DELETE ${key.onDelete.toUpperCase()}`,
      key.resetOnDelete && columnList(table, key.resetOnDelete),
      key.timing !== 'immediate' && 'DEFERRABLE',
      key.timing === 'deferred' && 'INITIALLY DEFERRED',
      key.unchecked && 'NOT VALID',
    );
  }

  private bound({ partitionOf }: Table): string | null {
    if (!partitionOf) return null;
    const { bound } = partitionOf;
    if (bound.kind === 'default') return 'DEFAULT';
    if (bound.kind === 'hash') return `FOR VALUES WITH (modulus ${bound.modulus}, remainder ${bound.remainder})`;
    const parent = this.catalog.table(partitionOf.parent);
    const types = (parent.partitioning?.key ?? []).map((source) => typeOfSource(this.catalog.schema, parent, source));
    if (bound.kind === 'list') {
      const values = bound.values.map((value) => (value === null ? 'NULL' : this.boundValue(value, types[0])));
      return `FOR VALUES IN (${values.join(', ')})`;
    }
    const edge = (edges: readonly RangeEdge[]): string =>
      edges
        .map((at, i) => (typeof at === 'string' ? at.toUpperCase() : this.boundValue(at.value, types[i])))
        .join(', ');
    return `FOR VALUES FROM (${edge(bound.from)}) TO (${edge(bound.to)})`;
  }

  private boundValue(stored: string, type: Type): string {
    spend(10);
    const value = type.parse(stored, BOUND_FORMAT);
    if (type === Types.bool) return String(value);
    const text = type.format(value, this.catalog.session);
    const isBare = type === Types.int4 ? /^\d/.test(text) : type === Types.numeric && /^\d+\./.test(text);
    return isBare ? text : quoteLiteral(text);
  }

  private source(source: KeySource, table: Table): string {
    if ('column' in source) return quoteName(table.columns[source.column].name);
    const bound = this.bind(source.expression, table);
    const text = this.print(bound, source.expression, table);
    return looksLikeCall(bound) ? text : `(${text})`;
  }

  private bind(text: string, table: Table, literalType?: Oid): Expression {
    const { schema, names } = this.catalog;
    spend(500 + 5 * text.length);
    const node = parseExpression(text);
    const type = literalType && bodyOf(node, 'A_Const')?.sval ? schema.type(literalType) : undefined;
    return bindTableExpression(node, table, names, { clause: 'stored expressions', type });
  }

  private print(bound: Expression, text: string, table: Table): string {
    if (!isPrintable(bound)) return `(${text})`;
    const { catalog, pretty } = this;
    return printExpression(bound, {
      columnNames: table.columns.map(({ name }) => name),
      pretty,
      format: catalog.session,
      typeName: (type, typmod) => catalog.formatType(type.oid, typmod),
    });
  }
}
