// Expressions over one row of a table: checks, defaults, generated columns, and index and partition keys.

import type { Node } from '@pgsql/types';
import { reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { substitute } from '../plan/rewrite.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import type { KeySource, Table } from '../schema/objects.ts';
import type { StoredExpression } from '../schema/tree.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { Binding } from './binding.ts';
import { coerceArgument, coerceToColumn, settleUnknown } from './coercion.ts';
import { rowOfRange } from './composites.ts';
import { bindExpression } from './expressions.ts';
import { rangeOverTable, tableColumns } from './relations.ts';
import { Scope } from './scope.ts';
import { termNode } from './stored-terms.ts';

export interface TableExpressionOptions {
  /** As in "cannot use subquery in check constraint". */
  readonly clause: string;
  /** The type, and the column if there is one, that the value is assigned to. */
  readonly type?: Type;
  readonly typmod?: number;
  readonly column?: string;
  /** Default: true. */
  readonly allowColumns?: boolean;
}

/** For an expression that is over no row, such as a parameter's default. */
export const NO_COLUMNS: Table = {
  ...{ kind: 'table', oid: 0, namespace: 0, name: '', storage: { id: 0, residence: 'memory' } },
  ...{ columns: [], key: [], checks: [], foreignKeys: [] },
};

/** In the result, a column's id is its position in the table. */
export function bindTableExpression(
  node: Node,
  table: Table,
  env: NameEnvironment,
  options: TableExpressionOptions,
  binding = new Binding(env),
): Expression {
  return bindOverRow(() => node, table, options, binding);
}

function bindOverRow(
  nodeOver: (row: readonly Expression[]) => Node,
  table: Table,
  options: TableExpressionOptions,
  binding: Binding,
): Expression {
  const { clause, type, typmod = -1, column = '?column?', allowColumns = true } = options;

  const root = Scope.root(binding, { name: clause, noSubqueries: true, noColumns: !allowColumns });
  const columns = tableColumns(table, root);
  const range = rangeOverTable(table, columns, { aliasname: table.name }, root);
  const value = bindExpression(nodeOver(columns.map(reference)), root.seeing([range]));
  if (!type) return settleUnknown(value, binding);
  if (type === Types.bool && !options.column) return coerceArgument(value, type, clause, binding);
  return coerceToColumn(value, { name: column, type, typmod }, binding);
}

/** `row` has the values of the table's columns. */
export function storedNode({ tree }: Pick<StoredExpression, 'tree'>, row: readonly Expression[]): Node {
  return termNode(tree, {
    column: ({ position }) => row[position],
    wholeRow: (_, scope) => rowOfRange(scope.ranges[0], scope),
    query() {
      throw new Error("a table's expression has no subqueries");
    },
  });
}

/** As `bindTableExpression`, for one that has been stored. */
export function bindStoredExpression(
  stored: Pick<StoredExpression, 'tree'>,
  table: Table,
  env: NameEnvironment,
  result: Pick<TableExpressionOptions, 'type' | 'typmod'> = {},
): Expression {
  return bindOverRow(
    (row) => storedNode(stored, row),
    table,
    { clause: 'stored expressions', ...result },
    new Binding(env),
  );
}

/** Over the given values of the table's columns. */
export function bindStored(
  stored: StoredExpression,
  table: Table,
  row: readonly Expression[],
  env: NameEnvironment,
): Expression {
  const bound = bindStoredExpression(stored, table, env);
  return substitute(bound, new Map(row.entries()));
}

export function bindKeySource(
  source: KeySource,
  table: Table,
  row: readonly Expression[],
  env: NameEnvironment,
): Expression {
  return 'column' in source ? row[source.column] : bindStored(source.expression, table, row, env);
}
