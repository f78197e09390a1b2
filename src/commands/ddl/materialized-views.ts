// Materialized views. Each is a table that keeps its query, and that only REFRESH writes.

import type { AlterTableCmd, CreateTableAsStmt, Node, RefreshMatViewStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { requireRelation } from '../../sql/bind/command-names.ts';
import { checkTablespace, namesOf, tableOptions, wordsOf } from '../../sql/bind/command-syntax.ts';
import { statementOf } from '../../sql/bind/stored-queries.ts';
import { defineQuery } from '../../sql/define/define.ts';
import { planStatement } from '../../sql/planner.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { ownerOf, Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import type { StoredQuery } from '../../sql/schema/tree.ts';
import { resultColumns } from './columns.ts';
import { addTable, fillTable, residenceOf } from './create-table.ts';
import type { SchemaEdit } from './edit.ts';
import { claimRelationName, placeOf } from './naming.ts';

/** Gives the command's tag if it has rows to count. */
export function* createMaterializedView(edit: SchemaEdit, statement: CreateTableAsStmt): Task<string | undefined> {
  const { into = {} } = statement;
  if (into.rel?.relpersistence === 'u')
    throw new SqlError(SqlState.featureNotSupported, 'materialized views cannot be unlogged');
  const place = placeOf(edit, into.rel);
  checkTablespace(into.tableSpaceName);
  const options = tableOptions(into.options);
  const { stored: query, columns } = defineQuery(statement.query as Node, edit.names);
  if (!claimRelationName(edit, place, statement.if_not_exists)) return undefined;
  const residence = residenceOf(into.accessMethod, edit.frame.defaultResidence);
  const table = addTable(edit, place, resultColumns(columns, namesOf(into.colNames)), undefined, residence);
  const view = edit.put({ ...table, options, materialized: { query, isPopulated: !into.skipData } });
  return into.skipData ? undefined : `SELECT ${yield* fill(edit, view, query)}`;
}

function fill({ frame, schema }: SchemaEdit, view: Table, query: StoredQuery): Task<number> {
  return frame.asStoredCode(ownerOf(schema, view)).runNested(
    ({ names }) => planStatement(statementOf(query), names),
    (planned, nested) => {
      nested.enforceStrictMode(planned);
      return fillTable(view, planned, nested);
    },
  );
}

/** Readers never wait, so CONCURRENTLY only asks what PostgreSQL asks of it. */
export function* refreshMaterializedView(
  edit: SchemaEdit,
  { relation, concurrent, skipData }: RefreshMatViewStmt,
): Task {
  const view = requireRelation(edit.names, relation);
  if (view.kind !== 'table' || !view.materialized) {
    const code = view.kind === 'table' ? SqlState.featureNotSupported : SqlState.wrongObjectType;
    throw new SqlError(code, `"${view.name}" is not a ${view.kind === 'table' ? '' : 'table or '}materialized view`);
  }
  requirePrivilege(edit.names, view, Privilege.MAINTAIN);
  edit.ownership.waive(view);
  if (concurrent) checkConcurrent(edit, view, skipData ?? false);
  yield* edit.lock(view);
  for (const { storage } of [view, ...edit.schema.indexesOf(view)]) if (storage) edit.transaction.clear(storage);
  const { query, isPopulated } = view.materialized;
  // Left as it is, the definition keeps the plans that read it.
  const current =
    isPopulated === !skipData ? view : edit.put({ ...view, materialized: { query, isPopulated: !skipData } });
  if (!skipData) yield* fill(edit, current, query);
}

function checkConcurrent({ schema }: SchemaEdit, view: Table, skipData: boolean): void {
  if (!view.materialized?.isPopulated) {
    throw new SqlError(
      SqlState.featureNotSupported,
      'CONCURRENTLY cannot be used when the materialized view is not populated',
    );
  }
  if (skipData)
    throw new SqlError(SqlState.syntaxError, 'REFRESH options CONCURRENTLY and WITH NO DATA cannot be used together');
  const hasKey = schema
    .indexesOf(view)
    .some(({ unique, predicate, parts }) => unique && !predicate && parts.every((part) => 'column' in part));
  if (hasKey) return;
  const name = `${quoteName(schema.get('namespace', view.namespace).name)}.${quoteName(view.name)}`;
  throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot refresh materialized view "${name}" concurrently`, {
    hint: 'Create a unique index with no WHERE clause on one or more columns of the materialized view.',
  });
}

export function refuseIfMaterialized({ materialized, name }: Table, { subtype }: AlterTableCmd): void {
  if (!materialized || subtype === 'AT_SetAccessMethod') return;
  throw new SqlError(
    SqlState.wrongObjectType,
    `ALTER action ${wordsOf(subtype)} cannot be performed on relation "${name}"`,
    {
      detail: 'This operation is not supported for materialized views.',
    },
  );
}
