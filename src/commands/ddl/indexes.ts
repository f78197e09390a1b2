// Defining indexes, on their own or for PRIMARY KEY and UNIQUE.

import type { IndexElem, IndexStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { nameOfSource } from '../../executor/schema/indexes.ts';
import { resolveCollation } from '../../sql/bind/collation-names.ts';
import { asStored, requireColumns, requireRelation } from '../../sql/bind/command-names.ts';
import { bodiesOf, checkTablespace, namesOf } from '../../sql/bind/command-syntax.ts';
import type { AccessMethod } from '../../sql/functions/operator-class.ts';
import { impliedCollation, requireCollatable } from '../../sql/schema/collations.ts';
import { expressionsIn } from '../../sql/schema/edges.ts';
import type { Index, IndexPart, KeySource, Table } from '../../sql/schema/objects.ts';
import { familyOf, typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { moveColumns, NODE_BYTES, sizeOfTree } from '../../sql/schema/tree-walk.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { accessMethodNamed, checkClasses, chooseClass, requireAbility, storageOptions } from './access-methods.ts';
import { checkColumnCount, droppedColumn, ROWID } from './columns.ts';
import type { SchemaEdit } from './edit.ts';
import { requireImmutable, storeExpression } from './expressions.ts';
import { chooseRelationName, claimConstraintName, claimRelationName } from './naming.ts';
import { buildIndex, rewriteTables, storageFor } from './table-rows.ts';

export type IndexDefinition = Pick<
  Index,
  'parts' | 'method' | 'unique' | 'nullsNotDistinct' | 'constraint' | 'timing' | 'predicate' | 'included' | 'options'
>;

export function* createIndex(edit: SchemaEdit, statement: IndexStmt): Task {
  const { idxname, relation, accessMethod, whereClause } = statement;
  const table = asStored(requireRelation(edit.names, relation));
  edit.ownership.require(table);
  const method = accessMethodNamed(accessMethod);
  if (statement.unique) requireAbility(method, 'unique indexes');
  if (statement.concurrent) refuseInTransactionBlock(edit, 'CREATE INDEX CONCURRENTLY');
  if (statement.concurrent && table.partitioning)
    throw new SqlError(
      SqlState.featureNotSupported,
      `cannot create index on partitioned table "${table.name}" concurrently`,
    );
  checkTablespace(statement.tableSpace);
  const options = storageOptions(method, statement.options);
  if (idxname && !claimRelationName(edit, { namespace: table.namespace, name: idxname }, statement.if_not_exists))
    return;
  const elements = bodiesOf(statement.indexParams, 'IndexElem');
  const included = bodiesOf(statement.indexIncludingParams, 'IndexElem').map(includedName);
  const parts = yield* partsOf(edit, table, method, elements, included.length);
  const predicate = whereClause && predicateOf(edit, table, whereClause);
  yield* edit.lock(table);
  const definition = {
    parts,
    method: method === 'btree' ? undefined : method,
    options,
    unique: statement.unique ?? false,
    nullsNotDistinct: statement.nulls_not_distinct ?? false,
    predicate,
    included: included.length > 0 ? requireColumns(table, included) : undefined,
  };
  if (!nameStandIn(edit, table, idxname, definition))
    yield* addIndex(edit, table, idxname, definition, { only: !relation?.inh });
}

function includedName({ name, opclass, collation, ordering, nulls_ordering }: IndexElem): string {
  if (name === undefined)
    throw new SqlError(SqlState.featureNotSupported, 'expressions are not supported in included columns');
  if (!opclass && !collation && ordering === 'SORTBY_DEFAULT' && nulls_ordering === 'SORTBY_NULLS_DEFAULT') return name;
  const message = 'including column does not support a collation, an operator class or an order';
  throw new SqlError(SqlState.invalidObjectDefinition, message);
}

export function* partsOf(
  edit: SchemaEdit,
  table: Table,
  method: AccessMethod,
  elements: readonly IndexElem[],
  includedCount: number,
): Task<IndexPart[]> {
  checkIndexWidth(elements.length + includedCount);
  if (includedCount > 0) requireAbility(method, 'included columns');
  if (elements.length > 1) requireAbility(method, 'multicolumn indexes');
  const parts: IndexPart[] = [];
  for (const element of elements) {
    const { ordering = 'SORTBY_DEFAULT', nulls_ordering: nulls = 'SORTBY_NULLS_DEFAULT' } = element;
    const source = keySourceOf(edit, table, element, 'index', method);
    if (ordering !== 'SORTBY_DEFAULT') requireAbility(method, 'ASC/DESC options');
    if (nulls !== 'SORTBY_NULLS_DEFAULT') requireAbility(method, 'NULLS FIRST/LAST options');
    const descending = ordering === 'SORTBY_DESC';
    const nullsFirst = nulls === 'SORTBY_NULLS_FIRST' || (descending && nulls !== 'SORTBY_NULLS_LAST');
    parts.push({ ...source, descending, nullsFirst });
    checkExpressionsSize(parts);
    if (sliceOver(50)) yield;
  }
  return parts;
}

export function refuseInTransactionBlock({ frame }: Pick<SchemaEdit, 'frame'>, command: string): void {
  if (!frame.inTransactionBlock) return;
  throw new SqlError(SqlState.activeSqlTransaction, `${command} cannot run inside a transaction block`);
}

export function predicateOf({ names }: SchemaEdit, table: Table, node: Node): StoredExpression {
  const predicate = storeExpression(node, table, names, { clause: 'index predicates', type: Types.bool });
  requireImmutable(predicate, 'functions in index predicate must be marked IMMUTABLE');
  return predicate.stored;
}

/** They are bound together, without a pause, whenever the index is planned or described. */
export function checkExpressionsSize(parts: readonly KeySource[]): void {
  const sizeBytes = expressionsIn(parts).reduce((sum, { tree }) => sum + sizeOfTree(tree) * NODE_BYTES, 0);
  if (sizeBytes <= LIMITS.storedExpressionBytes) return;
  throw overLimit("the size in bytes of an index's expressions", sizeBytes, LIMITS.storedExpressionBytes);
}

/** For a table whose columns are in other places. */
export function moveSource<Source extends KeySource>(source: Source, move: (position: number) => number): Source {
  return 'column' in source
    ? { ...source, column: move(source.column) }
    : { ...source, expression: moveColumns(source.expression, move) };
}

export function moveIndex(index: Index, move: (position: number) => number): Index {
  const { parts, predicate, included } = index;
  return {
    ...index,
    parts: parts.map((part) => moveSource(part, move)),
    predicate: predicate && moveColumns(predicate, move),
    included: included?.map(move),
  };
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
  method: AccessMethod = 'btree',
): KeySource {
  const source = valueSourceOf(edit, table, element, use);
  return { ...source, ...chooseClass(edit.names, method, typeOfSource(edit.schema, table, source), element) };
}

/** Without its operator class. */
export function valueSourceOf(
  edit: SchemaEdit,
  table: Table,
  element: IndexElem,
  use: 'index' | 'partition key' | 'statistics',
): KeySource {
  const written = element.collation && resolveCollation(edit.names, namesOf(element.collation));
  const under = (source: KeySource, collation = written): KeySource => {
    if (collation === undefined) return source;
    requireCollatable(typeOfSource(edit.schema, table, source));
    return collation === (impliedCollation(edit.schema, table, source) ?? 'default')
      ? source
      : { ...source, collation };
  };
  if (!element.expr) {
    const [column] = requireColumns(
      table,
      [element.name ?? ''],
      use === 'partition key' ? ' named in partition key' : '',
    );
    return under({ column });
  }
  const defined = storeExpression(element.expr, table, edit.names, { clause: `${use} expressions` });
  if (use !== 'statistics') requireImmutable(defined, `functions in ${use} expression must be marked IMMUTABLE`);
  const { stored, bound } = defined;
  const [tree, inner] = stored.tree.kind === 'collate' ? [stored.tree.args[0], stored.tree.collation] : [stored.tree];
  if (tree.kind === 'column') return under({ column: tree.position }, written ?? inner);
  if (!edit.schema.findType(bound.type.oid) || bound.type.category === 'P')
    throw unsupported(`a record in ${use} expressions`);
  return under(
    { expression: { ...stored, tree }, type: bound.type.oid, derivedCollation: inner ? undefined : defined.collation },
    written ?? inner,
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
  const signature = (one: IndexDefinition): string => JSON.stringify({ ...definitionOf(one), options: undefined });
  return signature(index) === signature(definition);
}

export function definitionOf(index: IndexDefinition): IndexDefinition {
  const { parts, method, unique, nullsNotDistinct, constraint, timing, predicate, included, options } = index;
  return { parts, method, unique, nullsNotDistinct, constraint, timing, predicate, included, options };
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
  checkClasses(schema, table, definition.parts, definition.method);
  if (definition.unique || definition.constraint) checkCoversPartitionKey(table, definition);
  const place = { namespace: table.namespace, name: claimIndexName(edit, table, given, definition) };
  const storage = storageFor(edit, table, definition);
  return edit.put({
    kind: 'index',
    oid: edit.newOid(),
    ...place,
    table: table.oid,
    ...definition,
    constraintOid: definition.constraint && edit.newOid(),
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
  const kind = constraint === 'primary' ? 'PRIMARY KEY' : constraint === 'exclusion' ? 'EXCLUDE' : 'UNIQUE';
  for (const source of table.partitioning?.key ?? []) {
    if (!('column' in source)) {
      throw new SqlError(SqlState.featureNotSupported, `unsupported ${kind} constraint with partition key definition`, {
        detail: `${kind} constraints cannot be used when partition keys include expressions.`,
      });
    }
    if (parts.some((part) => 'column' in part && part.column === source.column && (part.operator ?? '=') === '='))
      continue;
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
    const word = nameOfSource(part, table);
    let distinct = word;
    for (let attempt = 1; words.includes(distinct); attempt++) distinct = `${word}${attempt}`;
    words.push(distinct);
  }
  return chooseRelationName(schema, table, words, constraint === 'exclusion' ? 'excl' : constraint ? 'key' : 'idx');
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
