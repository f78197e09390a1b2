// FOR UPDATE and its weaker forms.

import type { Alias, LockingClause, Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { LockRows, Plan } from '../plan/plan.ts';
import { someExpression } from '../plan/walk.ts';
import { Privilege } from '../schema/privileges.ts';
import { bodiesOf, bodyOf } from './command-syntax.ts';
import { Precomputed, settleOutputs, toPlan } from './query.ts';
import { derivedSource, rangeOver, type Source } from './relations.ts';
import type { Range, Scope } from './scope.ts';
import { bindSelect } from './select.ts';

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
  refuseObstacle(clause, node, scope);
  return lockedRanges(clause, written, scope)
    .flatMap(tablesIn)
    .flatMap(({ target, nullable }) => {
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

function tablesIn(range: Range): Range[] {
  return range.inner?.flatMap(tablesIn).map((item) => (range.nullable ? { ...item, nullable: true } : item)) ?? [range];
}

/** The clauses that lock the rows of a FROM item, as they apply to all that is within it. */
export function locksOn({ aliasname }: Alias, { level }: Scope): LockingClause[] {
  const names = ({ lockedRels }: LockingClause): boolean =>
    !lockedRels || bodiesOf(lockedRels, 'RangeVar').some(({ relname }) => relname === aliasname);
  return level.locks.filter(names).map((clause) => ({ ...clause, lockedRels: undefined }));
}

/**
 * A view or subquery whose rows are to be locked. It is merged into the query that locks them, so that only the rows
 * which pass that query's WHERE and LIMIT are locked. One that has a LIMIT or WITH of its own locks for itself.
 */
export function bindLockedQuery(
  node: Node | undefined,
  ownNames: readonly (string | null)[] | undefined,
  locks: readonly LockingClause[],
  alias: Alias,
  visible: Scope,
  scope: Scope,
): Source {
  const { binding } = scope;
  const select = bodyOf(node, 'SelectStmt') ?? {};
  const isMerged =
    !select.limitCount && !select.limitOffset && !select.withClause && !select.valuesLists && !binding.trace;
  const inner = visible.nested();
  if (isMerged) inner.level.locks.push(...locks);
  const added =
    isMerged || select.valuesLists || binding.trace ? [] : locks.map((clause) => ({ LockingClause: clause }));
  const query = settleOutputs(
    bindSelect(
      added.length > 0 ? { ...select, lockingClause: [...(select.lockingClause ?? []), ...added] } : select,
      inner,
    ),
    binding,
  );
  const names = ownNames ?? query.outputs.map(({ name }) => name);
  if (!isMerged) return derivedSource(query, names, alias, scope);
  refuseObstacle(locks[0], select, inner);
  const computed = new Precomputed(binding);
  const range = rangeOver(toPlan(query, binding).columns, names, alias, scope);
  const values = range.values.map(({ name }, i) => {
    const { value } = query.outputs[i];
    const own = computed.take(value);
    binding.parameters.pin(own);
    return {
      name,
      // Each mention copies the expression.
      get value() {
        someExpression(own, () => {
          binding.countNodes(1);
          return false;
        });
        return own;
      },
    };
  });
  return { plan: computed.over(query.input), ranges: [{ ...range, values, inner: inner.level.ranges }] };
}

function refuseObstacle({ strength = 'LCS_FORUPDATE' }: LockingClause, node: SelectStmt, scope: Scope): void {
  const obstacle = findObstacle(node, scope);
  if (obstacle)
    throw new SqlError(SqlState.featureNotSupported, `${STRENGTHS[strength][1]} is not allowed with ${obstacle}`);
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
    if (range?.isJoin) throw new SqlError(SqlState.featureNotSupported, `${written} cannot be applied to a join`);
    if (range) return range;
    throw new SqlError(SqlState.undefinedTable, `relation "${name}" in ${written} clause not found in FROM clause`);
  });
}
