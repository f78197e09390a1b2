// Row security: a table's policies, and to whom they apply.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Oid, Owned, Table } from './objects.ts';
import { lineageOf } from './partitions.ts';
import { hasPrivilege, owns, Privilege, type Rights } from './privileges.ts';
import type { SelectTree, StoredQuery, Term } from './tree.ts';

export type PolicyCommand = 'SELECT' | 'INSERT' | 'UPDATE' | 'DELETE';

export interface Policy extends Owned {
  readonly kind: 'policy';
  readonly oid: Oid;
  readonly name: string;
  readonly comment?: string;
  readonly table: Oid;
  readonly command: PolicyCommand | 'ALL';
  readonly permissive: boolean;
  readonly roles: readonly Oid[];
  /** Each is stored as `SELECT FROM table WHERE condition`, since a condition may have subqueries. */
  readonly using?: StoredQuery;
  readonly check?: StoredQuery;
}

export function conditionOf({ tree }: StoredQuery): { source: number; term: Term } {
  const { from, where } = tree as SelectTree;
  return { source: from[0].id, term: where as Term };
}

export function isRowSecurityActive(rights: Rights, table: Table): boolean {
  const { actor } = rights;
  if (!table.rowSecurity || !actor || actor.bypassesRowSecurity) return false;
  return table.forcesRowSecurity === true || !owns(rights, table);
}

/** Whether the role could count the table's rows by reading them, and so may be shown figures about them. */
export function seesEveryRow(rights: Rights, table: Table): boolean {
  const lineage = lineageOf(rights.schema, table);
  if (lineage.some((member) => isRowSecurityActive(rights, member) && !owns(rights, member))) return false;
  return owns(rights, table) || lineage.some((member) => hasPrivilege(rights, member, Privilege.SELECT));
}

/** For `row_security = off`, by which a dump makes sure that it gets every row. */
export function rowsWouldBeHidden(rights: Rights, table: Table): SqlError {
  const message = `query would be affected by row-level security policy for table "${table.name}"`;
  const hint = owns(rights, table)
    ? "To disable the policy for the table's owner, use ALTER TABLE NO FORCE ROW LEVEL SECURITY."
    : undefined;
  return new SqlError(SqlState.insufficientPrivilege, message, { hint });
}
