// Whole statements, at the top or inside WITH.

import type { Node } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import type { StatementPlan } from '../plan/statement.ts';
import { describeSyntax } from './expressions.ts';
import type { StoredStatement } from './function-bodies.ts';
import { bindInsert } from './insert.ts';
import { bindMerge } from './merge.ts';
import type { Query } from './query.ts';
import type { Scope } from './scope.ts';
import { bindSelect } from './select.ts';
import { StoredQueryNodes } from './stored-queries.ts';
import { bindDelete, bindUpdate } from './update.ts';

export function commandOf(node: Node): StatementPlan['command'] {
  if ('InsertStmt' in node) return 'INSERT';
  if ('UpdateStmt' in node) return 'UPDATE';
  if ('MergeStmt' in node) return 'MERGE';
  return 'DeleteStmt' in node ? 'DELETE' : 'SELECT';
}

/** Binds without pausing, so even an INSERT's rows count against the statement's allowance of nodes. */
export function bindStatement(node: Node, scope: Scope): Query {
  if ('SelectStmt' in node) {
    const { storedTree } = (node as StoredStatement).SelectStmt;
    return storedTree
      ? bindStatement(new StoredQueryNodes(scope).query(storedTree), scope)
      : bindSelect(node.SelectStmt, scope);
  }
  if ('UpdateStmt' in node) return bindUpdate(node.UpdateStmt, scope);
  if ('DeleteStmt' in node) return bindDelete(node.DeleteStmt, scope);
  if ('MergeStmt' in node) return bindMerge(node.MergeStmt, scope);
  if (!('InsertStmt' in node)) throw unsupported(describeSyntax(node));
  const task = bindInsert(node.InsertStmt, scope);
  for (;;) {
    const step = task.next();
    if (step.done) return step.value;
  }
}
