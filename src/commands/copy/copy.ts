// COPY FROM STDIN and COPY TO STDOUT.

import type { CopyStmt, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { rowFunctionOf } from '../../executor/write/stored-expression.ts';
import { targetOf, type WriteTarget } from '../../executor/write/target.ts';
import { beginChange, endChange } from '../../executor/write/trigger-events.ts';
import { requireColumn } from '../../sql/bind/command-names.ts';
import { bodyOf, namesOf } from '../../sql/bind/command-syntax.ts';
import { resolveRelation } from '../../sql/bind/names.ts';
import type { PlanEnvironment } from '../../sql/plan/statement.ts';
import { columnsUsed } from '../../sql/plan/walk.ts';
import { type PlannedStatement, planStatement } from '../../sql/planner.ts';
import { nounOf, type Table, visiblePositions } from '../../sql/schema/objects.ts';
import { isRowSecurityActive, rowsWouldBeHidden } from '../../sql/schema/policies.ts';
import { hasColumnPrivilege, Privilege, permissionDenied, requirePrivilege } from '../../sql/schema/privileges.ts';
import { hasInsteadTrigger, standInFor } from '../../sql/schema/triggers.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { checkColumnNames } from '../ddl/columns.ts';
import { rowExpression } from '../ddl/expressions.ts';
import type { CommandFrame } from '../frame.ts';
import { loadBinary, unloadBinary } from './binary.ts';
import type { CopyClient } from './client.ts';
import { readLayout } from './layout.ts';
import { Loader } from './loader.ts';
import { type CopyOptions, readOptions } from './options.ts';
import type { Load } from './row-parser.ts';
import { compileDefaults, compileDomainChecks } from './row-parser.ts';
import { unload } from './unload.ts';

/** Gives the number of rows copied. */
export function* runCopy(statement: CopyStmt, frame: CommandFrame, client: CopyClient): Task<number> {
  if (statement.filename !== undefined) {
    const what = statement.is_program ? 'an external program' : 'a file';
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied to COPY to or from ${what} on the server`, {
      hint: "Use STDIN or STDOUT, or psql's \\copy command, which reads and writes files on your own machine.",
    });
  }
  const options = readOptions(
    statement.options,
    statement.is_from ? 'FROM' : 'TO',
    frame.getSetting('client_encoding') as string,
  );
  if (statement.is_from) {
    frame.admitWrite('COPY FROM', [tableOf(statement, frame.names)]);
    function* prepare({ names }: Frame): Task<{ target: WriteTarget; writes: Table[] }> {
      const table = tableOf(statement, names);
      requireLoading(names, table, positionsOf(statement, table));
      return { target: yield* targetOf(names, table), writes: [table] };
    }
    return yield* frame.runNested(prepare, ({ target }, nested) => load(statement, target, options, nested, client));
  }
  const rowCount = yield* frame.runNested(
    (nested) => planSource(statement, nested),
    (planned, nested) => {
      // A whole table is what was asked for by name, and dumps need it.
      if (statement.query) nested.enforceStrictMode(planned);
      return (options.isBinary ? unloadBinary : unload)(planned, nested, options, client);
    },
  );
  client.endCopyOut();
  return rowCount;
}

function requireLoading(names: PlanEnvironment, table: Table, positions: readonly number[]): void {
  if (positions.length === 0) requirePrivilege(names, table, Privilege.INSERT);
  if (!positions.every((position) => hasColumnPrivilege(names, table, position, Privilege.INSERT)))
    throw permissionDenied(table);
  if (!isRowSecurityActive(names, table)) return;
  if (!names.rowSecurity) throw rowsWouldBeHidden(names, table);
  throw new SqlError(SqlState.featureNotSupported, 'COPY FROM not supported with row-level security', {
    hint: 'Use INSERT statements instead.',
  });
}

function tableOf({ relation: range = {}, is_from }: CopyStmt, names: PlanEnvironment): Table {
  const relation = resolveRelation(range, names);
  if (is_from && relation.kind === 'view' && hasInsteadTrigger(names.schema, relation, 'INSERT'))
    return standInFor(relation);
  if (relation.kind === 'table' && !(is_from && relation.materialized)) return relation;
  throw new SqlError(
    SqlState.wrongObjectType,
    `cannot copy ${is_from ? 'to' : 'from'} ${nounOf(relation)} "${relation.name}"`,
    {
      hint: is_from ? undefined : 'Try the COPY (SELECT ...) TO variant.',
    },
  );
}

function positionsOf({ attlist }: CopyStmt, table: Table): number[] {
  const isGenerated = (position: number): boolean => table.columns[position].generated !== undefined;
  if (!attlist) return visiblePositions(table).filter((position) => !isGenerated(position));
  const names = namesOf(attlist);
  checkColumnNames(names.map((name) => ({ name })));
  const positions = names.map((name) => requireColumn(table, name));
  const generated = positions.findIndex(isGenerated);
  if (generated < 0) return positions;
  throw new SqlError(SqlState.invalidColumnReference, `column "${names[generated]}" is a generated column`, {
    detail: 'Generated columns cannot be used in COPY.',
  });
}

function* load(
  statement: CopyStmt,
  target: WriteTarget,
  stated: CopyOptions,
  frame: CommandFrame,
  client: CopyClient,
): Task<number> {
  const { table } = target;
  const listed = positionsOf(statement, table);
  const columns = listed.map((position) => table.columns[position].name);
  const { options, places, head } = yield* readLayout(statement, columns, stated, client);
  const positions = places.map((place) => listed[place]);
  const defaulted = visiblePositions(table).filter(
    (position) => options.defaultText !== undefined || !positions.includes(position),
  );
  const defaults = yield* compileDefaults(table, defaulted, frame);
  const { whereClause } = statement;
  const condition =
    whereClause &&
    rowExpression(whereClause, table, frame.names, { clause: 'COPY FROM WHERE conditions', type: Types.bool });
  if (condition && [...columnsUsed(condition)].some((position) => table.columns[position]?.generated)) {
    const message = 'generated columns are not supported in COPY FROM WHERE conditions';
    throw new SqlError(SqlState.invalidColumnReference, message);
  }
  const filter = condition && rowFunctionOf(condition, table);
  const domainChecks = yield* compileDomainChecks(table, positions, frame);
  const plan = { target, positions, defaults, domainChecks, filter, options };
  const { triggers } = target;
  if (triggers) yield* beginChange(frame, triggers, { event: 'INSERT' });
  const rowCount = yield* options.isBinary ? loadBinary(plan, frame, client) : loadText(plan, frame, client, head);
  if (triggers) yield* endChange(frame, triggers, { event: 'INSERT' });
  return rowCount;
}

/** `head` is what has already been read of the input. */
function* loadText(plan: Load, frame: CommandFrame, client: CopyClient, head: Buffer | undefined): Task<number> {
  const loader = new Loader(plan, frame);
  if (head) yield* loader.take(head);
  else client.startCopyIn(plan.positions.length);
  for (let hasMore = true; hasMore; ) {
    const chunk = yield* client.readCopyData();
    yield* loader.take(chunk);
    hasMore = chunk !== undefined;
  }
  loader.finish();
  return loader.rowCount;
}

function* planSource(statement: CopyStmt, frame: CommandFrame): Task<PlannedStatement> {
  const { names } = frame;
  const query = statement.query ?? selectAll(statement, tableOf(statement, names));
  if (bodyOf(query, 'SelectStmt')?.intoClause)
    throw new SqlError(SqlState.featureNotSupported, 'COPY (SELECT INTO) is not supported');
  const planned = yield* planStatement(query, names);
  if (!planned.columns) throw new SqlError(SqlState.featureNotSupported, 'COPY query must have a RETURNING clause');
  if (planned.writes.length > 0) frame.admitWrite(planned.command, planned.writes);
  return planned;
}

function selectAll(statement: CopyStmt, table: Table): Node {
  const targetList = positionsOf(statement, table).map((position) => ({
    ResTarget: { val: { ColumnRef: { fields: [{ String: { sval: table.columns[position].name } }] } } },
  }));
  const fromClause = [{ RangeVar: { ...statement.relation, inh: true } }];
  return { SelectStmt: { targetList, fromClause, op: 'SETOP_NONE', limitOption: 'LIMIT_OPTION_DEFAULT' } };
}
