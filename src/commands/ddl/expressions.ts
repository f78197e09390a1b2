// The expressions that commands put into a table's definition.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { bindTableExpression, type TableExpressionOptions } from '../../sql/bind/table-expressions.ts';
import { type DefinedExpression, defineExpression } from '../../sql/define/define.ts';
import { parseExpression } from '../../sql/parse/parser.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { canWait, volatilityOf } from '../../sql/plan/walk.ts';
import { printExpression } from '../../sql/print/terms.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';

function refuseWaiting(bound: Expression, { clause }: TableExpressionOptions): void {
  if (canWait(bound)) throw unsupported(`functions that can wait in ${clause}`);
}

/** For one that is used only by the command itself. */
export function rowExpression(
  node: Node,
  table: Table,
  names: NameEnvironment,
  options: TableExpressionOptions,
): Expression {
  const bound = bindTableExpression(node, table, names, options);
  refuseWaiting(bound, options);
  return bound;
}

export function storeExpression(
  node: Node,
  table: Table,
  names: NameEnvironment,
  options: TableExpressionOptions,
): DefinedExpression {
  const defined = defineExpression(node, table, names, options);
  refuseWaiting(defined.bound, options);
  return defined;
}

/** As if it were written again. When a column changes its type, PostgreSQL too chooses the operators afresh in this way. */
export function restated({ tree }: StoredExpression, table: Table, env: NameEnvironment): Node {
  const format = { ...NEUTRAL_FORMAT, catalog: env.context.catalog };
  return parseExpression(printExpression(tree, table, { env, pretty: false, format }));
}

export function requireImmutable({ bound }: DefinedExpression, message: string): void {
  if (volatilityOf(bound) !== 'immutable') throw new SqlError(SqlState.invalidObjectDefinition, message);
}
