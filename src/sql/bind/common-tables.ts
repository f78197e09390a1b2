// WITH, recursive and data-modifying forms included.

import type { CommonTableExpr, SelectStmt, WithClause } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { reference } from '../plan/build.ts';
import type { Plan, PlanColumn, With } from '../plan/plan.ts';
import { requireOrder, sameType } from './coercion.ts';
import { nameParts } from './names.ts';
import { fromPlan, type Query, settleOutputs, toPlan } from './query.ts';
import { commonTablesOf, inReadingOrder, recursionError, recursiveQueryOf } from './recursion.ts';
import type { Level, Scope } from './scope.ts';
import { Traversal } from './search-cycle.ts';
import { bindSelect } from './select.ts';
import { alignQueries } from './set-operations.ts';
import { bindStatement } from './statement.ts';

export function withCommonTables(
  clause: WithClause | undefined,
  outer: Scope,
  bindBody: (scope: Scope) => Query,
): Query {
  const { scope, wrap } = bindCommonTables(clause, outer);
  return wrap(bindBody(scope));
}

/** Gives the scope in which to bind the body, and what to wrap the bound body in. */
export function bindCommonTables(
  clause: WithClause | undefined,
  outer: Scope,
): { scope: Scope; wrap(body: Query): Query } {
  if (!clause) return { scope: outer, wrap: (body) => body };
  const { recursive } = clause;
  const written = commonTablesOf(clause);
  const { binding } = outer;
  const definitions: With['definitions'][number][] = [];
  let scope = outer;
  for (const _ of written) binding.countRelation(0);
  for (const node of recursive ? inReadingOrder(written) : written) {
    const { ctename: name = '', ctequery = { SelectStmt: {} } } = node;
    if (definitions.some((other) => other.name === name)) {
      throw new SqlError(SqlState.duplicateAlias, `WITH query name "${name}" specified more than once`);
    }
    const writes = !('SelectStmt' in ctequery);
    if (writes && outer.level.depth > 0) {
      throw new SqlError(
        SqlState.featureNotSupported,
        'WITH clause containing a data-modifying statement must be at the top level',
      );
    }
    const recursion = recursive && recursiveQueryOf(node);
    if (!recursion && (node.search_clause || node.cycle_clause))
      throw new SqlError(SqlState.syntaxError, 'WITH query is not recursive', { location: node.location });
    const query = recursion ? bindRecursive(node, recursion, scope) : bindStatement(ctequery, scope.nested());
    const plan = toPlan(query, binding);
    binding.inherit(plan);
    const columns = renamed(plan.columns, node);
    const id = binding.newId();
    definitions.push({ id, name, plan, writes, materialised: node.ctematerialized === 'CTEMaterializeAlways' });
    scope = scope.defining(name, {
      id,
      reference() {
        if (!writes || columns.length > 0) return columns;
        throw new SqlError(SqlState.featureNotSupported, `WITH query "${name}" does not have a RETURNING clause`);
      },
    });
  }
  const wrap = (body: Query): Query => {
    // The outputs may read the definitions, so they are computed inside.
    const input = toPlan(body, binding);
    binding.inherit(input);
    return fromPlan({ kind: 'with', definitions, input, columns: input.columns });
  };
  return { scope, wrap };
}

function renamed(columns: readonly PlanColumn[], { ctename, aliascolnames }: CommonTableExpr): readonly PlanColumn[] {
  const names = nameParts(aliascolnames);
  if (names.length > columns.length) {
    throw new SqlError(
      SqlState.invalidColumnReference,
      `WITH query "${ctename}" has ${columns.length} columns available but ${names.length} columns specified`,
    );
  }
  return columns.map((column, i) => ({ ...column, name: names[i] ?? column.name }));
}

function bindRecursive(node: CommonTableExpr, select: SelectStmt, outer: Scope): Query {
  const { binding } = outer;
  const name = node.ctename ?? '';
  const { larg = {}, rarg = {} } = select;
  const id = binding.newId();
  return withCommonTables(select.withClause, outer.nested(), (scope) => {
    const first = settleOutputs(bindSelect(larg, scope.nested()), binding);
    const isTraversed = node.search_clause ?? node.cycle_clause;
    if (isTraversed && larg.larg) {
      const message = 'with a SEARCH or CYCLE clause, the left side of the UNION must be a SELECT';
      throw new SqlError(SqlState.featureNotSupported, message);
    }
    const traversal = isTraversed && new Traversal(node, renamed(toPlan(first, binding).columns, node), scope);
    const start = traversal?.start(first) ?? first;
    const left = toPlan(start, binding);
    const readers: Level[] = [];
    const read = ({ level }: Scope): readonly PlanColumn[] => {
      readers.push(level);
      return renamed(left.columns, node);
    };
    const stepScope = scope.defining(name, { id, reference: read, traversal }).nested();
    const [aligned, step] = alignQueries(
      start,
      traversal?.step(rarg, stepScope) ?? bindSelect(rarg, stepScope),
      'UNION',
      binding,
    );
    if (readers.some((level) => level.aggregates.length > 0)) {
      throw recursionError("aggregate functions are not allowed in a recursive query's recursive term");
    }
    checkStartTypes(name, left, aligned);
    const columns = left.columns.map((column) => binding.newColumn(column.name, column.type, [reference(column)]));
    if (!select.all) for (const column of columns) requireOrder(reference(column), 'equality', binding);
    return fromPlan({ kind: 'recursive', id, distinct: !select.all, left, right: toPlan(step, binding), columns });
  });
}

function checkStartTypes(name: string, start: Plan, aligned: Query): void {
  start.columns.forEach(({ type }, i) => {
    const overall = aligned.outputs[i].value.type;
    if (sameType(type, overall)) return;
    throw new SqlError(
      SqlState.datatypeMismatch,
      `recursive query "${name}" column ${i + 1} has type ${type.sqlName} in non-recursive term but type ${overall.sqlName} overall`,
      { hint: 'Cast the output of the non-recursive term to the correct type.' },
    );
  });
}
