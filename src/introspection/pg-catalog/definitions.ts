// Definitions turned back into SQL, as PostgreSQL's pg_get_* functions write them.

import { spend } from '../../base/task.ts';
import { isKey } from '../../executor/schema/indexes.ts';
import { collationName } from '../../sql/bind/collation-names.ts';
import { memberName } from '../../sql/bind/extension-names.ts';
import { bindStoredExpression, NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import { looksLikeCall, standsBare } from '../../sql/print/precedence.ts';
import { literalOf, printExpression } from '../../sql/print/terms.ts';
import { impliedCollation } from '../../sql/schema/collations.ts';
import { tableOfValue } from '../../sql/schema/declared-types.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type {
  Check,
  Column,
  ForeignKey,
  Index,
  KeySource,
  Oid,
  RangeEdge,
  SchemaObject,
  Table,
} from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { StoredExpression, StoredValue, Term } from '../../sql/schema/tree.ts';
import { readValue, storedExpression } from '../../sql/schema/tree-walk.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import type { Constraint } from './constraints.ts';
import { fullName, shortestName } from './names.ts';
import type { CatalogReader } from './reader.ts';

/** What a `pg_node_tree` holds, as JSON: stored expressions of a table, or without any, its partition bound. */
interface Tree {
  readonly table: Oid;
  readonly terms?: readonly Term[];
  /** For a default or a generated value: the type that it is assigned to. */
  readonly target?: Pick<Column, 'type' | 'typmod'>;
}

export function treeOf(
  table: Pick<Table, 'oid'>,
  expressions?: readonly StoredExpression[],
  target?: Tree['target'],
): string | null {
  if (expressions?.length === 0) return null;
  const text = JSON.stringify({ table: table.oid, terms: expressions?.map(({ tree }) => tree), target } satisfies Tree);
  spend(text.length >> 4);
  return text;
}

/** The table over which the object's expressions are printed. Those of a view are defaults, which read no column. */
export function tableFor(object: SchemaObject | undefined): Table | undefined {
  if (object?.kind === 'view') return tableOfValue({ ...object, base: Types.bool.oid, typmod: -1 });
  if (object?.kind === 'type' && object.form === 'domain') return tableOfValue(object);
  return object?.kind === 'table' ? object : undefined;
}

function columnList(table: Table, positions: readonly number[]): string {
  return `(${positions.map((position) => quoteName(table.columns[position].name)).join(', ')})`;
}

/** A value stands bare only if it could be a name. */
function optionList(options: readonly string[]): string {
  const texts = options.map((option) => {
    const [name, value] = option.split('=');
    return `${name}=${quoteName(value) === value ? value : `'${value}'`}`;
  });
  return `(${texts.join(', ')})`;
}

function joinWords(...words: readonly (string | false | undefined)[]): string {
  return words.filter(Boolean).join(' ');
}

function stateOf({ noInherit, unenforced, unchecked }: Partial<Check> = {}): string {
  return joinWords(noInherit && 'NO INHERIT', unenforced ? 'NOT ENFORCED' : unchecked && 'NOT VALID');
}

export class Definitions {
  constructor(
    private readonly catalog: CatalogReader,
    private readonly pretty: boolean,
  ) {}

  tree({ table: oid, terms, target }: Tree): string | null {
    const table = oid === NO_COLUMNS.oid ? NO_COLUMNS : tableFor(this.catalog.schema.find(oid));
    if (!table) return null;
    if (!terms) return this.bound(table);
    if (!terms.every((term) => this.isIntact(term, table))) return null;
    const text = terms.map((tree) => this.expression({ tree }, table)).join(', ');
    return target && this.pretty && this.hidesCast(terms[0], table, target) ? `(${text})` : text;
  }

  /** A value of `pg_node_tree` can be kept in a table until what it names is gone. */
  private isIntact(tree: Term, table: Table): boolean {
    const { schema } = this.catalog;
    const { columns, uses } = storedExpression(tree, () => false);
    const hasColumns = columns.every((position) => table.columns[position] && !table.columns[position].hidden);
    return hasColumns && uses.every(({ object }) => schema.find(object) ?? schema.findType(object));
  }

  /** PostgreSQL does not show the cast to a column's type, but it does show the parentheses that the cast would need. */
  private hidesCast(tree: Term, table: Table, { type, typmod }: NonNullable<Tree['target']>): boolean {
    if (standsBare(tree, undefined)) return false;
    return typmod >= 0 || bindStoredExpression({ tree }, table, this.catalog.names).type.oid !== type;
  }

  expression({ tree }: Pick<StoredExpression, 'tree'>, table: Table): string {
    return printExpression(tree, table, { env: this.catalog.names, pretty: this.pretty });
  }

  /** For one that names no column, such as a parameter's default. */
  standalone(expression: Pick<StoredExpression, 'tree'>): string {
    return this.expression(expression, NO_COLUMNS);
  }

  index(index: Index): string {
    const { catalog } = this;
    const table = catalog.table(index.table);
    return joinWords(
      isKey(index) ? 'CREATE UNIQUE INDEX' : 'CREATE INDEX',
      quoteName(index.name),
      table.partitioning ? 'ON ONLY' : 'ON',
      (this.pretty ? shortestName : fullName)(catalog, table),
      this.indexKey(index, table),
      this.included(index),
      index.nullsNotDistinct && 'NULLS NOT DISTINCT',
      index.options && `WITH ${optionList(index.options)}`,
      index.predicate && `WHERE ${this.expression(index.predicate, table)}`,
    );
  }

  private indexKey({ parts, method }: Index, table: Table, withOperators = false): string {
    const texts = parts.map(({ descending, nullsFirst, operator, ...source }) =>
      joinWords(
        this.keyPart(source, table),
        descending && 'DESC',
        nullsFirst !== descending && `NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`,
        withOperators && `WITH ${operator}`,
      ),
    );
    return `USING ${method ?? 'btree'} (${texts.join(', ')})`;
  }

  indexColumn(index: Index, number: number): string {
    const source = [...index.parts, ...(index.included ?? []).map((column) => ({ column }))][number - 1];
    return source ? this.source(source, this.catalog.table(index.table)) : '';
  }

  constraint({ table, columns, index, check, foreignKey, notNull }: Constraint): string {
    if (foreignKey) return this.foreignKey(foreignKey, table);
    if (check) return joinWords(`CHECK (${this.expression(check.expression, table)})`, stateOf(check));
    if (!index) return joinWords(`NOT NULL ${quoteName(table.columns[columns[0]].name)}`, stateOf(notNull));
    const timing = joinWords(index.timing && 'DEFERRABLE', index.timing === 'deferred' && 'INITIALLY DEFERRED');
    if (index.constraint === 'exclusion') {
      return joinWords(
        `EXCLUDE ${this.indexKey(index, table, true)}`,
        this.included(index),
        index.options && `WITH ${optionList(index.options)}`,
        index.predicate && `WHERE (${this.expression(index.predicate, table)})`,
        timing,
      );
    }
    const key = columnList(table, columns).replace(/\)$/, index.method ? ' WITHOUT OVERLAPS)' : ')');
    const kind = index.constraint === 'primary' ? 'PRIMARY KEY' : 'UNIQUE';
    const nulls = index.nullsNotDistinct && 'NULLS NOT DISTINCT';
    return joinWords(kind, nulls, key, this.included(index), timing);
  }

  partitionKey(table: Table): string | null {
    if (!table.partitioning) return null;
    const { strategy, key } = table.partitioning;
    return `${strategy.toUpperCase()} (${key.map((source) => this.keyPart(source, table)).join(', ')})`;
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
      stateOf(key),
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

  private boundValue(stored: StoredValue, type: Type): string {
    spend(10);
    return literalOf(readValue(stored, type), type, this.catalog.frame).text;
  }

  private keyPart(source: KeySource, table: Table): string {
    const { operatorClass: name, extension } = source;
    const operatorClass = name && extension ? memberName(extension, name, this.catalog.names) : name;
    const { schema, names } = this.catalog;
    const collation = source.collation === impliedCollation(schema, table, source) ? undefined : source.collation;
    return joinWords(
      this.source(source, table),
      collation ? `COLLATE ${collationName(names, collation).map(quoteName).join('.')}` : undefined,
      operatorClass,
      source.classOptions && optionList(source.classOptions),
    );
  }

  source(source: KeySource, table: Table): string {
    if ('column' in source) return quoteName(table.columns[source.column].name);
    const text = this.expression(source.expression, table);
    return looksLikeCall(source.expression.tree) ? text : `(${text})`;
  }
}
