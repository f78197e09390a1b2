// CREATE TABLE, from a list of columns, as a partition, or from a query.

import type { ColumnDef, Constraint, CreateStmt, IntoClause, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import { insertRow } from '../../executor/write/changes.ts';
import { targetOf } from '../../executor/write/target.ts';
import { requireColumns, requireTable } from '../../sql/bind/command-names.ts';
import { bodiesOf, checkTablespace, namesOf, tableOptions } from '../../sql/bind/command-syntax.ts';
import { type PlannedStatement, planStatement } from '../../sql/planner.ts';
import type { Column, Table } from '../../sql/schema/objects.ts';
import type { Residence } from '../../storage/contract.ts';
import type { CommandFrame } from '../frame.ts';
import { checkClasses } from './access-methods.ts';
import {
  checkColumnCount,
  checkColumnNames,
  constraintsOf,
  defineValue,
  plainColumn,
  ROWID,
  resultColumns,
} from './columns.ts';
import { typeOfTable } from './composite-types.ts';
import { addConstraints, keyColumnsOf } from './constraints.ts';
import type { SchemaEdit } from './edit.ts';
import { finishLike, likeColumns, NOT_YET_READ } from './like.ts';
import { claimRelationName, claimTypeName, type Place, placeOf } from './naming.ts';
import { partitioningOf, readBound, readPartitioning } from './partition-bounds.ts';
import { inheritIndexes, joinParent } from './partitions.ts';
import { checkPartitionPersistence, onCommitOf } from './temporary.ts';

/** The bits of LIKE's INCLUDING options. */
export function residenceOf(accessMethod: string | undefined, otherwise: Residence): Residence {
  if (accessMethod === undefined) return otherwise;
  if (accessMethod === 'memory') return 'memory';
  if (accessMethod === 'disk' || accessMethod === 'heap') return 'disk';
  throw new SqlError(SqlState.undefinedObject, `access method "${accessMethod}" does not exist`, {
    hint: 'A table is stored USING disk or USING memory.',
  });
}

export function addTable(
  edit: SchemaEdit,
  place: Place,
  columns: readonly Column[],
  key: readonly number[] | undefined,
  residence: Residence,
): Table {
  claimTypeName(edit, place);
  const storage = edit.newStorage(residence, place.namespace);
  const layout = key ? { columns, key } : { columns: [...columns, ROWID], key: [columns.length] };
  return edit.put({
    kind: 'table',
    oid: storage.id,
    ...place,
    ...edit.newRowType(),
    ...layout,
    storage,
    checks: [],
    foreignKeys: [],
  });
}

export function* createTable(edit: SchemaEdit, statement: CreateStmt): Task {
  const place = placeOf(edit, statement.relation);
  if (statement.inhRelations && !statement.partbound) throw unsupported('INHERITS');
  const onCommit = onCommitOf(place.namespace, statement.oncommit);
  checkTablespace(statement.tablespacename);
  const options = tableOptions(statement.options);
  if (!claimRelationName(edit, place, statement.if_not_exists)) return;
  const elements = statement.tableElts ?? [];
  const definitions = bodiesOf(elements, 'ColumnDef');
  checkColumnNames(definitions.map(({ colname = '' }) => ({ name: colname })));
  const constraints = elements.flatMap((element) => {
    if ('ColumnDef' in element) return constraintsOf(element.ColumnDef, place.name);
    // The table is empty, so NOT VALID has nothing to skip.
    return 'Constraint' in element ? { ...element.Constraint, skip_validation: undefined } : [];
  });
  const parent = statement.partbound && requireTable(edit.names, bodiesOf(statement.inhRelations, 'RangeVar')[0]);
  if (parent) edit.ownership.require(parent);
  const table = parent
    ? yield* startPartition(edit, place, parent, statement)
    : yield* startTable(edit, place, statement, constraints);
  const isUnlogged = statement.relation?.relpersistence === 'u' || undefined;
  if (onCommit || options || isUnlogged)
    edit.changeTable(table, () => ({ onCommit, isUnlogged, options: statement.partspec ? undefined : options }));
  yield* defineValues(edit, table, definitions);
  const { partspec } = statement;
  if (partspec) edit.changeTable(table, (current) => ({ partitioning: readPartitioning(edit, current, partspec) }));
  if (parent) yield* inheritIndexes(edit, parent, table);
  for (const like of bodiesOf(elements, 'TableLikeClause')) yield* finishLike(edit, table, like);
  yield* addConstraints(edit, table, constraints);
}

function* defineValues(edit: SchemaEdit, table: Table, definitions: readonly ColumnDef[]): Task {
  const positions = requireColumns(
    table,
    definitions.map(({ colname = '' }) => colname),
  );
  for (const [i, definition] of definitions.entries()) checkOwnValue(edit.table(table), positions[i], definition);
  // Marked first, so that an expression which uses one is refused whichever comes first.
  for (const [i, { constraints }] of definitions.entries()) {
    const isGenerated = bodiesOf(constraints, 'Constraint').some(({ contype }) => contype === 'CONSTR_GENERATED');
    if (isGenerated) yield* edit.changeColumn(table, positions[i], { generated: NOT_YET_READ });
  }
  for (const [i, definition] of definitions.entries()) yield* defineValue(edit, table, positions[i], definition);
}

/** The columns of a partition or a typed table are defined elsewhere, and take only defaults and constraints. */
function checkOwnValue({ partitionOf, ofType, columns }: Table, position: number, { constraints }: ColumnDef): void {
  if (!partitionOf && !ofType) return;
  const { name, generated } = columns[position];
  for (const { contype } of bodiesOf(constraints, 'Constraint')) {
    if (contype === 'CONSTR_IDENTITY' || (contype === 'CONSTR_GENERATED' && ofType))
      throw unsupported(`an identity or generated column of its own in a ${ofType ? 'typed table' : 'partition'}`);
    if (contype === (generated ? 'CONSTR_DEFAULT' : 'CONSTR_GENERATED')) {
      const message = `column "${name}" of a partition must be generated just if its parent's is`;
      throw new SqlError(SqlState.invalidColumnDefinition, message);
    }
  }
}

function* startTable(
  edit: SchemaEdit,
  place: Place,
  statement: CreateStmt,
  constraints: readonly Constraint[],
): Task<Table> {
  const type = statement.ofTypename && typeOfTable(edit, statement.ofTypename);
  const columns: Column[] = (type?.columns ?? []).flatMap((column) =>
    column.hidden ? [] : { ...column, comment: undefined },
  );
  for (const element of statement.tableElts ?? []) {
    if ('ColumnDef' in element && !type) columns.push(plainColumn(edit, element.ColumnDef));
    if ('TableLikeClause' in element) columns.push(...likeColumns(edit, element.TableLikeClause));
    checkColumnCount(columns.length);
    if (sliceOver(20)) yield;
  }
  checkColumnNames(columns);
  const primary = constraints.find(({ contype }) => contype === 'CONSTR_PRIMARY');
  if (constraints.some(({ indexname }) => indexname)) throw unsupported('an existing index in CREATE TABLE');
  // A key that may be broken for a while, or that repeats in other periods, cannot order the table.
  const isOrdering = primary && !primary.deferrable && !primary.initdeferred && !primary.without_overlaps;
  const key = !isOrdering ? undefined : keyColumnsOf({ columns }, primary);
  const table = addTable(edit, place, columns, key, residenceOf(statement.accessMethod, edit.frame.defaultResidence));
  checkClasses(
    edit.schema,
    table,
    table.key.map((column) => ({ column })),
  );
  return type ? edit.put({ ...table, ofType: type.oid }) : table;
}

function* startPartition(edit: SchemaEdit, place: Place, parent: Table, statement: CreateStmt): Task<Table> {
  partitioningOf(parent);
  checkPartitionPersistence('create', place.namespace, parent);
  yield* edit.lock(parent);
  const bound = yield* readBound(edit, parent, place.name, statement.partbound ?? {});
  const columns = parent.columns.map((column) => ({ ...column, missing: undefined, comment: undefined }));
  const table = addTable(
    edit,
    place,
    columns,
    parent.key,
    residenceOf(statement.accessMethod, parent.storage.residence),
  );
  edit.put({ ...table, declaredOrder: parent.declaredOrder });
  yield* joinParent(edit, parent, table, bound);
  return edit.table(table);
}

/** Gives the command's tag. */
export function* createTableAs(edit: SchemaEdit, query: Node, into: IntoClause, ifNotExists: boolean): Task<string> {
  const place = placeOf(edit, into.rel);
  const onCommit = onCommitOf(place.namespace, into.onCommit);
  checkTablespace(into.tableSpaceName);
  const options = tableOptions(into.options);
  if (!claimRelationName(edit, place, ifNotExists)) return 'CREATE TABLE AS';
  function* create(planned: PlannedStatement, frame: CommandFrame): Task<string> {
    if (!into.skipData) frame.enforceStrictMode(planned);
    const columns = resultColumns(planned.columns ?? [], namesOf(into.colNames));
    const residence = residenceOf(into.accessMethod, edit.frame.defaultResidence);
    const isUnlogged = into.rel?.relpersistence === 'u' || undefined;
    const table = edit.put({ ...addTable(edit, place, columns, undefined, residence), onCommit, isUnlogged, options });
    yield* edit.saveBeforeFilling(table);
    return into.skipData ? 'CREATE TABLE AS' : `SELECT ${yield* fillTable(table, planned, frame)}`;
  }
  return yield* edit.frame.runNested(({ names }) => planStatement(query, names), create);
}

export function* fillTable(table: Table, { plan }: PlannedStatement, frame: Frame): Task<number> {
  const target = yield* targetOf(frame.names, table);
  let count = 0;
  for (const batch of compilePlan(plan, frame.names.schema)(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    for (const row of batch) {
      yield* insertRow(frame, target, row);
      if (sliceOver(target.units)) yield;
    }
    count += batch.length;
  }
  return count;
}
