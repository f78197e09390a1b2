// Dropping objects and their parts, along with what depends on them.

import type { DropStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import {
  findNamespace,
  lookUpRelation,
  lookUpType,
  missingNamespace,
  missingType,
  withArticle,
} from '../../sql/bind/command-names.ts';
import { dottedName, rangeOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { findRoutine, routineWord } from '../../sql/bind/routine-names.ts';
import type { Index, SchemaObject, Table } from '../../sql/schema/objects.ts';
import { isRelation } from '../../sql/schema/objects.ts';
import { builtinTypeByOid, Types } from '../../sql/types/registry/builtin.ts';
import { droppedColumn } from './columns.ts';
import { type Droppable, dependentsOf, describe, idOf, whole } from './dependencies.ts';
import type { SchemaEdit } from './edit.ts';
import { changeKey, refuseInTransactionBlock } from './indexes.ts';
import { isIdentity } from './sequences.ts';
import { ordersTable, rewriteTables } from './table-rows.ts';

const LISTED_DEPENDENTS = 100;

/** Something that goes, and what it uses if it goes only for that reason. */
interface Doomed {
  readonly item: Droppable;
  cause: Droppable | undefined;
}

export function* dropObjects(
  edit: SchemaEdit,
  { objects = [], removeType, behavior, missing_ok, concurrent }: DropStmt,
): Task {
  if (concurrent) refuseInTransactionBlock(edit, 'DROP INDEX CONCURRENTLY');
  const found: SchemaObject[] = [];
  for (const name of objects) {
    const result = findToDrop(edit, wordsOf(removeType).toLowerCase(), name);
    if (!(result instanceof SqlError)) found.push(result);
    else if (missing_ok && result.code !== SqlState.wrongObjectType) edit.notice(`${result.message}, skipping`);
    else throw result;
    if (sliceOver(20)) yield;
  }
  for (const object of found) refuseIfRequired(edit, object);
  yield* drop(edit, found.map(whole), behavior === 'DROP_CASCADE');
}

/** Gives the error for one that does not exist, which IF EXISTS turns into a notice. */
function findToDrop({ names }: SchemaEdit, kind: string, name: Node): SchemaObject | SqlError {
  const word = routineWord(`OBJECT_${kind.toUpperCase()}`);
  if (word && 'ObjectWithArgs' in name) {
    const routine = findRoutine(name.ObjectWithArgs, word, names);
    if (routine instanceof SqlError || word !== 'function' || routine.form !== 'aggregate') return routine;
    throw new SqlError(SqlState.wrongObjectType, `"${routine.name}" is an aggregate function`, {
      hint: 'Use DROP AGGREGATE to drop aggregate functions.',
    });
  }
  const range = rangeOf(dottedName(name));
  const { schemaname, relname = '' } = range;
  if (kind === 'schema') return findNamespace(names, relname) ?? missingNamespace(relname);
  if (!['type', 'table', 'view', 'index', 'sequence'].includes(kind)) throw unsupported(`DROP ${kind.toUpperCase()}`);
  if (schemaname !== undefined && !findNamespace(names, schemaname)) return missingNamespace(schemaname);
  if (kind === 'type') return lookUpType(names, range) ?? missingType(range);
  const relation = lookUpRelation(names, range);
  if (!relation) {
    return new SqlError(
      kind === 'index' ? SqlState.undefinedObject : SqlState.undefinedTable,
      `${kind} "${relname}" does not exist`,
    );
  }
  if (relation.kind === kind) return relation;
  throw new SqlError(SqlState.wrongObjectType, `"${relname}" is not ${withArticle(kind)}`, {
    hint: `Use DROP ${relation.kind.toUpperCase()} to remove ${withArticle(relation.kind)}.`,
  });
}

function refuseIfRequired({ schema, names }: SchemaEdit, object: SchemaObject): void {
  let owner: Droppable | undefined;
  if (object.kind === 'index' && (object.parent || object.constraint)) {
    owner = whole(object.parent ? schema.get('index', object.parent) : object);
  } else if (object.kind === 'sequence' && object.ownedBy && isIdentity(schema, object)) {
    owner = { kind: 'column', object: schema.get('table', object.ownedBy.table), position: object.ownedBy.column };
  }
  if (!owner) return;
  const described = describe(owner, names);
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot drop ${object.kind} ${object.name} because ${described} requires it`,
    {
      hint: `You can drop ${described} instead.`,
    },
  );
}

export function* drop(edit: SchemaEdit, named: readonly Droppable[], cascade: boolean): Task {
  for (const { object } of named) edit.ownership.requireToDrop(object);
  const doomed = yield* closureOf(edit, named);
  for (const { item } of doomed) edit.ownership.waive(item.object);
  const cascaded = doomed.filter(({ cause }) => cause);
  if (cascaded.length > 0) report(edit, named, cascaded, cascade);
  yield* removeAll(
    edit,
    doomed.map(({ item }) => item),
  );
}

function* closureOf({ schema }: SchemaEdit, named: readonly Droppable[]): Task<Doomed[]> {
  const doomed = new Map<string, Doomed>(named.map((item) => [idOf(item), { item, cause: undefined }]));
  for (const { item: dropped } of doomed.values()) {
    for (const { item, automatic } of yield* dependentsOf(schema, dropped)) {
      const entry = doomed.get(idOf(item)) ?? { item, cause: dropped };
      if (automatic) entry.cause = undefined;
      doomed.set(idOf(item), entry);
      if (sliceOver(5)) yield;
    }
  }
  const goesWith = (item: Droppable): boolean =>
    item.kind !== 'object' &&
    (doomed.has(idOf(whole(item.object))) ||
      (item.kind === 'default' && doomed.has(idOf({ ...item, kind: 'column' }))));
  return [...doomed.values()].filter(({ item }) => !goesWith(item));
}

function report(edit: SchemaEdit, named: readonly Droppable[], cascaded: readonly Doomed[], cascade: boolean): void {
  const { names } = edit;
  const lines = cascaded
    .slice(0, LISTED_DEPENDENTS)
    .map(({ item, cause }) =>
      cascade
        ? `drop cascades to ${describe(item, names)}`
        : `${describe(item, names)} depends on ${describe(cause ?? item, names)}`,
    );
  if (cascaded.length > lines.length) lines.push(`and ${cascaded.length - lines.length} other objects`);
  if (!cascade) {
    const message =
      named.length === 1
        ? `cannot drop ${describe(named[0], names)} because other objects depend on it`
        : 'cannot drop desired object(s) because other objects depend on them';
    throw new SqlError(SqlState.dependentObjectsStillExist, message, {
      detail: lines.join('\n'),
      hint: 'Use DROP ... CASCADE to drop the dependent objects too.',
    });
  }
  if (lines.length === 1) edit.notice(lines[0]);
  else
    edit.notice(`drop cascades to ${cascaded.length} other objects`, SqlState.successfulCompletion, lines.join('\n'));
}

function* removeAll(edit: SchemaEdit, items: readonly Droppable[]): Task {
  const { schema } = edit;
  const objects = items.flatMap((item) => (item.kind === 'object' ? item.object : []));
  for (const { object } of items) {
    if (object.kind === 'table') yield* edit.lock(object);
    if (object.kind === 'index') yield* edit.lock(schema.get('table', object.table));
    if (sliceOver(10)) yield;
  }
  // Types and schemas go last, since the rows of a table that stays may have to be read once more.

  for (const relation of objects.filter(isRelation)) {
    if ('storage' in relation && relation.storage) edit.transaction.clear(relation.storage);
    edit.remove(relation);
    if (sliceOver(20)) yield;
  }
  for (const item of items) {
    if (item.kind === 'constraint') removeConstraint(edit, item.object, item.name);
    if (item.kind === 'default')
      yield* edit.changeColumn(
        item.object,
        item.position,
        { default: undefined, sequence: undefined, identity: undefined },
        true,
      );
    if (sliceOver()) yield;
  }
  for (const object of objects) if (object.kind === 'index') yield* releaseKey(edit, object);
  for (const item of items) if (item.kind === 'column') yield* removeColumn(edit, item.object, item.position);
  for (const object of objects) if (!isRelation(object)) edit.remove(object);
}

function removeConstraint(edit: SchemaEdit, table: Table, name: string): void {
  edit.changeTable(table, ({ checks, foreignKeys }) => ({
    checks: checks.filter((check) => check.name !== name),
    foreignKeys: foreignKeys.filter((key) => key.name !== name),
  }));
}

/** A table that has lost its primary key may hold equal rows, so it needs a rowid. */
function* releaseKey(edit: SchemaEdit, index: Index): Task {
  const table = edit.schema.find(index.table);
  if (table?.kind === 'table' && !table.partitionOf && ordersTable(table, index))
    yield* changeKey(edit, table, undefined);
}

/** Old rows keep the value, unless its type is one that could be dropped and so could not be passed over. */
function* removeColumn(edit: SchemaEdit, table: Table, position: number): Task {
  const original = edit.table(table);
  const column = original.columns[position];
  const isBuiltin = builtinTypeByOid(column.type) !== undefined;
  const dropped = droppedColumn(isBuiltin ? column : { ...column, type: Types.bool.oid });
  edit.put({ ...original, columns: original.columns.with(position, dropped) });
  if (!isBuiltin) yield* rewriteTables(edit, [original], (row) => row);
  if (sliceOver()) yield;
}
