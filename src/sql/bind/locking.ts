// FOR UPDATE and its weaker forms.

import type { LockingClause, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { LockRows, Plan } from '../plan/plan.ts';
import { Privilege } from '../schema/privileges.ts';
import type { Range, Scope } from './scope.ts';

type Lock = LockRows['targets'][number];

const STRENGTHS = {
  LCS_NONE: ['keyShare', 'FOR KEY SHARE'],
  LCS_FORKEYSHARE: ['keyShare', 'FOR KEY SHARE'],
  LCS_FORSHARE: ['share', 'FOR SHARE'],
  LCS_FORNOKEYUPDATE: ['noKeyUpdate', 'FOR NO KEY UPDATE'],
  LCS_FORUPDATE: ['update', 'FOR UPDATE'],
} as const;

const WAITING = { LockWaitBlock: 'wait', LockWaitSkip: 'skip', LockWaitError: 'error' } as const;

export function lockRows(node: SelectStmt, input: Plan, scope: Scope): Plan {
  const clauses = (node.lockingClause ?? []).flatMap((item) => ('LockingClause' in item ? [item.LockingClause] : []));
  const targets = clauses.flatMap((clause) => bindLocks(clause, node, scope));
  return targets.length > 0 ? { kind: 'lockRows', input, targets, columns: input.columns } : input;
}

function bindLocks(clause: LockingClause, node: SelectStmt, scope: Scope): Lock[] {
  const [strength, written] = STRENGTHS[clause.strength ?? 'LCS_FORUPDATE'];
  const obstacle = findObstacle(node, scope);
  if (obstacle) throw new SqlError(SqlState.featureNotSupported, `${written} is not allowed with ${obstacle}`);
  return lockedRanges(clause, written, scope).flatMap(({ alias, target, nullable, derived }) => {
    if (derived) throw unsupported(`${written} of the view or subquery "${alias}"`);
    if (!target) return [];
    if (target.table.materialized)
      throw new SqlError(SqlState.wrongObjectType, `cannot lock rows in materialized view "${target.table.name}"`);
    if (nullable) {
      throw new SqlError(
        SqlState.featureNotSupported,
        `${written} cannot be applied to the nullable side of an outer join`,
      );
    }
    scope.binding.writes.add(target.table);
    scope.binding.access.guards.get(target)?.require(Privilege.UPDATE).restrict('UPDATE');
    return [{ ...target, strength, whenLocked: WAITING[clause.waitPolicy ?? 'LockWaitBlock'] }];
  });
}

function findObstacle(node: SelectStmt, { level }: Scope): string | undefined {
  if (node.larg) return 'UNION/INTERSECT/EXCEPT';
  if (node.distinctClause) return 'DISTINCT clause';
  if (node.groupClause) return 'GROUP BY clause';
  if (node.havingClause) return 'HAVING clause';
  if (level.aggregates.length > 0) return 'aggregate functions';
  if (level.windows.length > 0) return 'window functions';
  return level.sets.length > 0 ? 'set-returning functions in the target list' : undefined;
}

function lockedRanges({ lockedRels }: LockingClause, written: string, { ranges }: Scope): readonly Range[] {
  if (!lockedRels) return ranges;
  return lockedRels.map((node) => {
    const name = 'RangeVar' in node ? node.RangeVar.relname : undefined;
    const range = ranges.find(({ alias }) => alias === name);
    if (range) return range;
    throw new SqlError(SqlState.undefinedTable, `relation "${name}" in ${written} clause not found in FROM clause`);
  });
}
