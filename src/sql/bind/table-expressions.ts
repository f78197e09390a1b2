// Expressions over one row of a table: checks, defaults, generated columns, and index and partition keys.

import type { Node } from '@pgsql/types';
import { parseExpression } from '../parse/parser.ts';
import type { Expression } from '../plan/expression.ts';
import { substitute } from '../plan/rewrite.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import type { KeySource, Table } from '../schema/objects.ts';
import { Types } from '../types/catalog.ts';
import type { Type } from '../types/type.ts';
import { Binding } from './binding.ts';
import { coerceArgument, coerceToColumn, settleUnknown } from './coercion.ts';
import { bindExpression } from './expressions.ts';
import { rangeOverTable, tableColumns } from './relations.ts';
import { Scope } from './scope.ts';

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

/** In the result, a column's id is its position in the table. */
export function bindTableExpression(
  node: Node,
  table: Table,
  env: NameEnvironment,
  options: TableExpressionOptions,
): Expression {
  const { clause, type, typmod = -1, column = '?column?', allowColumns = true } = options;
  const binding = new Binding(env);
  const root = Scope.root(binding, { name: clause, noSubqueries: true, noColumns: !allowColumns });
  const range = rangeOverTable(table, tableColumns(table, root), { aliasname: table.name }, root);
  const value = bindExpression(node, root.seeing([range]));
  if (!type) return settleUnknown(value, binding);
  if (type === Types.bool && !options.column) return coerceArgument(value, type, clause, binding);
  return coerceToColumn(value, { name: column, type, typmod }, binding);
}

/** Stored text, over the given values of the table's columns. */
export function bindStored(text: string, table: Table, row: readonly Expression[], env: NameEnvironment): Expression {
  const bound = bindTableExpression(parseExpression(text), table, env, { clause: 'index expression' });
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
