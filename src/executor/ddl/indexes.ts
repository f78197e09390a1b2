// Defining indexes, on their own or for PRIMARY KEY and UNIQUE.

import type { IndexElem, IndexStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { parseExpression } from '../../sql/parse/parser.ts';
import type { Index, IndexPart, KeySource, Table } from '../../sql/schema/objects.ts';
import { familyOf, typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { Types } from '../../sql/types/catalog.ts';
import { checkColumnCount, droppedColumn, ROWID } from './columns.ts';
import type { SchemaEdit } from './edit.ts';
import { requireColumns, requireTable } from './lookup.ts';
import { chooseRelationName, claimConstraintName, claimRelationName } from './naming.ts';
import { requireImmutable, storeExpression } from './stored-text.ts';
import { bodiesOf, bodyOf, checkCollation, checkStorageOptions, checkTablespace, namesOf } from './syntax.ts';
import { buildIndex, rewriteTables, storageFor } from './table-rows.ts';

export type IndexDefinition = Pick<
  Index,
  'parts' | 'unique' | 'nullsNotDistinct' | 'constraint' | 'predicate' | 'included'
>;

/** Under the C collation these order text as the default operator classes do. */
const PATTERN_CLASSES = ['text_pattern_ops', 'varchar_pattern_ops', 'bpchar_pattern_ops'];

export function* createIndex(edit: SchemaEdit, statement: IndexStmt): Task {
  const { idxname, relation, accessMethod, whereClause } = statement;
  const table = requireTable(edit.names, relation);
  if (accessMethod !== 'btree') throw unsupported(`indexes USING ${accessMethod}`);
  if (statement.concurrent) refuseInTransactionBlock(edit, 'CREATE INDEX CONCURRENTLY');
  checkTablespace(statement.tableSpace);
  checkStorageOptions(statement.options);
  if (idxname && !claimRelationName(edit, { namespace: table.namespace, name: idxname }, statement.if_not_exists))
    return;
  const elements = bodiesOf(statement.indexParams, 'IndexElem');
  const included = bodiesOf(statement.indexIncludingParams, 'IndexElem').map(({ name }) => name ?? '');
  checkIndexWidth(elements.length + included.length);
  const parts: IndexPart[] = [];
  for (const element of elements) {
    const descending = element.ordering === 'SORTBY_DESC';
    const nullsFirst =
      element.nulls_ordering === 'SORTBY_NULLS_FIRST' || (descending && element.nulls_ordering !== 'SORTBY_NULLS_LAST');
    parts.push({ ...keySourceOf(edit, table, element, 'index'), descending, nullsFirst });
    checkExpressionsSize(parts);
    if (sliceOver()) yield;
  }
  const predicate =
    whereClause && storeExpression(whereClause, table, edit.names, { clause: 'index predicates', type: Types.bool });
  if (predicate) requireImmutable(predicate, 'functions in index predicate must be marked IMMUTABLE');
  yield* edit.lock(table);
  const definition = {
    parts,
    unique: statement.unique ?? false,
    nullsNotDistinct: statement.nulls_not_distinct ?? false,
    predicate: predicate?.text,
    included: included.length > 0 ? requireColumns(table, included) : undefined,
  };
  if (!nameStandIn(edit, table, idxname, definition))
    yield* addIndex(edit, table, idxname, definition, { only: !relation?.inh });
}

export function refuseInTransactionBlock({ context }: Pick<SchemaEdit, 'context'>, command: string): void {
  if (!context.inTransactionBlock) return;
  throw new SqlError(SqlState.activeSqlTransaction, `${command} cannot run inside a transaction block`);
}

/** They are parsed together, without a pause, whenever the index is planned or described. */
function checkExpressionsSize(parts: readonly IndexPart[]): void {
  const sizeBytes = parts.reduce(
    (sum, part) => sum + ('expression' in part ? Buffer.byteLength(part.expression) : 0),
    0,
  );
  if (sizeBytes <= LIMITS.storedExpressionBytes) return;
  throw overLimit("the size in bytes of an index's expressions", sizeBytes, LIMITS.storedExpressionBytes);
}

export function checkIndexWidth(count: number): void {
  if (count <= LIMITS.indexColumns) return;
  throw new SqlError(SqlState.tooManyColumns, `cannot use more than ${LIMITS.indexColumns} columns in an index`);
}

/** One part of an index or of a partition key. */
export function keySourceOf(
  edit: SchemaEdit,
  table: Table,
  element: IndexElem,
  use: 'index' | 'partition key',
): KeySource {
  checkCollation(element.collation);
  const operatorClass = namesOf(element.opclass).at(-1);
  if (operatorClass && !PATTERN_CLASSES.includes(operatorClass))
    throw unsupported(`the operator class "${operatorClass}"`);
  if (!element.expr) {
    return { column: requireColumns(table, [element.name ?? ''], use === 'index' ? '' : ' named in partition key')[0] };
  }
  const stored = storeExpression(element.expr, table, edit.names, { clause: `${use} expressions` });
  requireImmutable(stored, `functions in ${use} expression must be marked IMMUTABLE`);
  const { text, bound } = stored;
  if (bound.kind === 'column' && 'ColumnRef' in element.expr) return { column: bound.id };
  if (!edit.schema.findType(bound.type.oid) || bound.type.category === 'P')
    throw unsupported(`a record in ${use} expressions`);
  return { expression: text, type: (bound.type === Types.unknown ? Types.text : bound.type).oid };
}

export function checkOrdered(schema: Schema, table: Table, sources: readonly KeySource[]): void {
  const type = sources.map((source) => typeOfSource(schema, table, source)).find(({ order }) => !order);
  if (!type) return;
  throw new SqlError(
    SqlState.undefinedObject,
    `data type ${type.sqlName} has no default operator class for access method "btree"`,
  );
}

/**
 * Adds the index to a locked table and to its partitions, and fills it. Under ONLY, PostgreSQL leaves the index
 * invalid until each partition's is made and attached. No index is ever invalid here, so the partitions get stand-ins.
 */
export function* addIndex(
  edit: SchemaEdit,
  table: Table,
  name: string | undefined,
  definition: IndexDefinition,
  { parent, only }: { parent?: Index; only?: boolean } = {},
): Task {
  const isStandIn = parent && only;
  const given = isStandIn ? chooseRelationName(edit.schema, table, [parent.name], 'part') : name;
  const index = declareIndex(edit, edit.table(table), given, definition, parent);
  if (isStandIn) edit.put({ ...index, awaits: 'name' });
  if (index.storage) yield* buildIndex(edit, index, index.storage);
  for (const partition of edit.schema.partitionsOf(table)) yield* inheritIndex(edit, partition, index, only);
}

/** Lets an index that the partition already has stand for its parent's, or else adds one. */
export function* inheritIndex(edit: SchemaEdit, partition: Table, parent: Index, only = false): Task {
  const definition = definitionOf(parent);
  const own = edit.schema
    .indexesOf(partition)
    .find((index) => (index.parent ?? parent.oid) === parent.oid && isDefinedAs(index, definition));
  if (own) edit.put({ ...own, parent: parent.oid, awaits: only ? 'attachment' : undefined });
  else yield* addIndex(edit, partition, undefined, definition, { parent, only });
  if (sliceOver(100)) yield;
}

/** True if the table has a stand-in with this definition, which has now become the index that was asked for. */
export function nameStandIn(
  edit: SchemaEdit,
  table: Table,
  given: string | undefined,
  definition: IndexDefinition,
): boolean {
  const { schema } = edit;
  const standIn = schema.indexesOf(table).find((index) => index.awaits === 'name' && isDefinedAs(index, definition));
  if (standIn) edit.put({ ...standIn, name: claimIndexName(edit, table, given, definition), awaits: 'attachment' });
  return standIn !== undefined;
}

export function isDefinedAs(index: Index, definition: IndexDefinition): boolean {
  return JSON.stringify(definitionOf(index)) === JSON.stringify(definitionOf(definition));
}

export function definitionOf({
  parts,
  unique,
  nullsNotDistinct,
  constraint,
  predicate,
  included,
}: IndexDefinition): IndexDefinition {
  return { parts, unique, nullsNotDistinct, constraint, predicate, included };
}

function declareIndex(
  edit: SchemaEdit,
  table: Table,
  given: string | undefined,
  definition: IndexDefinition,
  parent?: Index,
): Index {
  const { schema } = edit;
  const siblings = schema.indexesOf(table);
  if (siblings.length >= LIMITS.indexesPerTable) {
    throw overLimit(`the number of indexes of "${table.name}"`, siblings.length + 1, LIMITS.indexesPerTable);
  }
  if (definition.constraint === 'primary') refuseSecondPrimaryKey(schema, table);
  checkOrdered(schema, table, definition.parts);
  if (definition.unique) checkCoversPartitionKey(table, definition);
  const place = { namespace: table.namespace, name: claimIndexName(edit, table, given, definition) };
  const storage = storageFor(edit, table, definition);
  return edit.put({
    kind: 'index',
    oid: edit.newOid(),
    ...place,
    table: table.oid,
    ...definition,
    storage,
    parent: parent?.oid,
  });
}

function claimIndexName(
  edit: SchemaEdit,
  table: Table,
  given: string | undefined,
  definition: IndexDefinition,
): string {
  const name = given ?? generatedName(edit.schema, table, definition);
  claimRelationName(edit, { namespace: table.namespace, name });
  if (definition.constraint) claimConstraintName(edit.schema, table, name);
  return name;
}

export function refuseSecondPrimaryKey(schema: Schema, table: Table): void {
  if (!schema.indexesOf(table).some((index) => index.constraint === 'primary')) return;
  throw new SqlError(
    SqlState.invalidTableDefinition,
    `multiple primary keys for table "${table.name}" are not allowed`,
  );
}

/** Each partition enforces uniqueness by itself, which is enough only if equal keys always share one. */
function checkCoversPartitionKey(table: Table, { parts, constraint }: IndexDefinition): void {
  const kind = constraint === 'primary' ? 'PRIMARY KEY' : 'UNIQUE';
  for (const source of table.partitioning?.key ?? []) {
    if (!('column' in source)) {
      throw new SqlError(SqlState.featureNotSupported, `unsupported ${kind} constraint with partition key definition`, {
        detail: `${kind} constraints cannot be used when partition keys include expressions.`,
      });
    }
    if (parts.some((part) => 'column' in part && part.column === source.column)) continue;
    const column = table.columns[source.column].name;
    throw new SqlError(
      SqlState.featureNotSupported,
      'unique constraint on partitioned table must include all partitioning columns',
      {
        detail: `${kind} constraint on table "${table.name}" lacks column "${column}" which is part of the partition key.`,
      },
    );
  }
}

function generatedName(schema: Schema, table: Table, { parts, included = [], constraint }: IndexDefinition): string {
  if (constraint === 'primary') return chooseRelationName(schema, table, [], 'pkey');
  const words: string[] = [];
  for (const part of [...parts, ...included.map((column) => ({ column }))]) {
    const word = 'column' in part ? table.columns[part.column].name : wordFor(parseExpression(part.expression));
    let distinct = word;
    for (let attempt = 1; words.includes(distinct); attempt++) distinct = `${word}${attempt}`;
    words.push(distinct);
  }
  return chooseRelationName(schema, table, words, constraint ? 'key' : 'idx');
}

function wordFor(node: Node | undefined): string {
  if (node && 'TypeCast' in node) return wordFor(node.TypeCast.arg);
  if (node && 'CoalesceExpr' in node) return 'coalesce';
  if (node && 'CaseExpr' in node) return 'case';
  return namesOf(bodyOf(node, 'FuncCall')?.funcname ?? bodyOf(node, 'ColumnRef')?.fields).at(-1) ?? 'expr';
}

/**
 * Orders a table and its partitions by other columns, or by a new rowid if none are given.
 * `declare` runs before the rows move, to add the index that then answers for duplicates.
 */
export function* changeKey(edit: SchemaEdit, table: Table, key: readonly number[] | undefined, declare?: Task): Task {
  const originals = familyOf(edit.schema, edit.table(table));
  if (!key) checkColumnCount(originals[0].columns.length + 1);
  for (const member of originals) {
    const kept = member.columns.map((column) => (column.hidden === 'rowid' ? droppedColumn(column) : column));
    edit.put({ ...member, columns: key ? kept : [...kept, ROWID], key: key ?? [kept.length] });
    if (sliceOver(kept.length)) yield;
  }
  if (declare) yield* declare;
  yield* rewriteTables(edit, originals, (row) => row);
}
