// The shape of WITH RECURSIVE, read from its text: which queries name which, and from where.

import type { CommonTableExpr, JoinExpr, RangeVar, SelectStmt, WithClause } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';

/** The name of a relation. `obstacle` is a surrounding construct over which a recursion would not be sound. */
interface Reference {
  readonly name: string;
  readonly obstacle: string | undefined;
}

export function commonTablesOf(clause: WithClause | undefined): CommonTableExpr[] {
  return (clause?.ctes ?? []).flatMap((item) => ('CommonTableExpr' in item ? [item.CommonTableExpr] : []));
}

function obstacleIn(node: SelectStmt & JoinExpr, field: string): string | undefined {
  const { op, all, jointype } = node;
  if (field === 'SubLink') return 'a subquery';
  if (field !== 'larg' && field !== 'rarg') return undefined;
  if (op === 'SETOP_INTERSECT') return all ? 'INTERSECT' : undefined;
  if (op === 'SETOP_EXCEPT') return all || field === 'rarg' ? 'EXCEPT' : undefined;
  return jointype === 'JOIN_FULL' || jointype === (field === 'larg' ? 'JOIN_RIGHT' : 'JOIN_LEFT')
    ? 'an outer join'
    : undefined;
}

/** Leaves out the names that a WITH inside the tree defines. */
function referencesIn(root: unknown): Reference[] {
  const found: Reference[] = [];
  function visit(tree: unknown, hidden: readonly unknown[], obstacle: string | undefined): void {
    if (typeof tree !== 'object' || tree === null) return;
    spend(1);
    if ('relname' in tree) {
      const { relname: name = '', schemaname } = tree as RangeVar;
      if (schemaname === undefined && !hidden.includes(name)) found.push({ name, obstacle });
      return;
    }
    const { withClause } = tree as SelectStmt;
    const tables = commonTablesOf(withClause);
    const names = tables.map((table) => table.ctename);
    for (const [i, { ctequery }] of tables.entries())
      visit(ctequery, [...hidden, ...(withClause?.recursive ? names : names.slice(0, i))], obstacle);
    const inner = names.length > 0 ? [...hidden, ...names] : hidden;
    for (const [field, child] of Object.entries(tree)) {
      if (field !== 'withClause' && field !== 'lockingClause') visit(child, inner, obstacleIn(tree, field) ?? obstacle);
    }
  }
  visit(root, [], undefined);
  return found;
}

/** Under RECURSIVE a query may read one that is written after it, so each is put after those that it reads. */
export function inReadingOrder(tables: readonly CommonTableExpr[]): CommonTableExpr[] {
  const byName = new Map(tables.map((table) => [table.ctename, table]));
  const ordered = new Set<CommonTableExpr>();
  const started = new Set<CommonTableExpr>();
  function place(table: CommonTableExpr): void {
    if (ordered.has(table)) return;
    if (started.has(table)) throw unsupported('mutual recursion between WITH items', table.location);
    started.add(table);
    for (const { name } of referencesIn(table.ctequery)) {
      const read = byName.get(name);
      if (read && read !== table) place(read);
    }
    ordered.add(table);
  }
  for (const table of tables) place(table);
  return [...ordered];
}

export function recursionError(message: string): SqlError {
  return new SqlError(SqlState.invalidRecursion, message);
}

/** The query of a table that reads itself, once its form has been checked. Undefined for any other table. */
export function recursiveQueryOf({ ctename: name, ctequery }: CommonTableExpr): SelectStmt | undefined {
  const ownIn = (tree: unknown): Reference[] => referencesIn(tree).filter((reference) => reference.name === name);
  if (!ctequery || ownIn(ctequery).length === 0) return undefined;
  if (!('SelectStmt' in ctequery))
    throw recursionError(`recursive query "${name}" must not contain data-modifying statements`);
  const select = ctequery.SelectStmt;
  if (select.op !== 'SETOP_UNION')
    throw recursionError(
      `recursive query "${name}" does not have the form non-recursive-term UNION [ALL] recursive-term`,
    );
  if (select.sortClause || select.limitCount || select.limitOffset || select.lockingClause)
    throw unsupported('ORDER BY, LIMIT, OFFSET or FOR UPDATE in a recursive query');
  const misplaced = (where: string): SqlError =>
    recursionError(`recursive reference to query "${name}" must not appear ${where}`);
  if (ownIn({ withClause: select.withClause }).length > 0) throw misplaced('within a subquery');
  if (ownIn(select.larg).length > 0) throw misplaced('within its non-recursive term');
  const [{ obstacle }, again] = ownIn(select.rarg);
  if (obstacle) throw misplaced(`within ${obstacle}`);
  if (again) throw misplaced('more than once');
  return select;
}
