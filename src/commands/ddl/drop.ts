// Dropping objects and their parts, along with what depends on them.

import type { DropStmt, Node, RangeVar } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import {
  findNamespace,
  lookUpComposite,
  lookUpRelation,
  lookUpType,
  missingNamespace,
  missingType,
  RELATION_NOUNS,
  withArticle,
} from '../../sql/bind/command-names.ts';
import { dottedName, rangeOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { findRelation } from '../../sql/bind/names.ts';
import { findRoutine, routineWord } from '../../sql/bind/routine-names.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { declaresType } from '../../sql/schema/declared-types.ts';
import type { Index, SchemaObject, Table, View } from '../../sql/schema/objects.ts';
import { type CompositeType, type DomainType, isRelation, nounOf, type Oid } from '../../sql/schema/objects.ts';
import { storedRoles } from '../../sql/schema/roles.ts';
import { builtinTypeByOid, Types } from '../../sql/types/registry/builtin.ts';
import { absentObject } from './absent-objects.ts';
import { findOwnCollation } from './collations.ts';
import { droppedColumn } from './columns.ts';
import { changeAttribute } from './composite-types.ts';
import { type Droppable, dependentsOf, describe, idOf, refuseIfPartitionKey, whole, widened } from './dependencies.ts';
import { dropDomainConstraint } from './domains.ts';
import type { SchemaEdit } from './edit.ts';
import { extensionOf, findExtension } from './extensions.ts';
import { changeKey, refuseInTransactionBlock } from './indexes.ts';
import { findPolicy } from './policies.ts';
import { isIdentity } from './sequences.ts';
import { findStatistics } from './statistics.ts';
import { ordersTable, rewriteTables } from './table-rows.ts';
import { findOwnSearchObject, searchKindOf } from './text-search.ts';
import { findTrigger } from './triggers.ts';
import { setViewDefault } from './view-options.ts';

const LISTED_DEPENDENTS = 100;

/** Something that goes, and what it uses if it goes only for that reason. */
interface Doomed {
  readonly item: Droppable;
  cause: Droppable | undefined;
  readonly type?: Oid;
}

export function* dropObjects(
  edit: SchemaEdit,
  { objects = [], removeType, behavior, missing_ok, concurrent }: DropStmt,
): Task {
  if (concurrent) refuseInTransactionBlock(edit, 'DROP INDEX CONCURRENTLY');
  if (concurrent && (objects.length > 1 || behavior === 'DROP_CASCADE'))
    throw new SqlError(SqlState.featureNotSupported, 'DROP INDEX CONCURRENTLY takes one index, without CASCADE');
  const found: SchemaObject[] = [];
  for (const name of objects) {
    const result =
      removeType === 'OBJECT_TRIGGER'
        ? findTrigger(edit.names, dottedName(name), !!missing_ok)
        : findToDrop(edit, wordsOf(removeType).toLowerCase(), name);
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
  if (kind === 'collation') return findOwnCollation(names, name);
  if (kind === 'statistics') return findStatistics(names, dottedName(name));
  if (kind === 'extension') return findExtension(names, dottedName(name)[0]);
  const searchKind = searchKindOf(kind);
  if (searchKind) return findOwnSearchObject(names, searchKind, dottedName(name));
  const absent = absentObject(names, kind, name);
  if (absent) return absent;
  const word = routineWord(`OBJECT_${kind.toUpperCase()}`);
  if (word && 'ObjectWithArgs' in name) {
    const routine = findRoutine(name.ObjectWithArgs, word, names);
    if (routine instanceof SqlError || word !== 'function' || routine.form !== 'aggregate') return routine;
    throw new SqlError(SqlState.wrongObjectType, `"${routine.name}" is an aggregate function`, {
      hint: 'Use DROP AGGREGATE to drop aggregate functions.',
    });
  }
  if (kind === 'policy') {
    const parts = dottedName(name);
    const table = rangeOf(parts.slice(0, -1));
    if (lookUpRelation(names, table)) return findPolicy(names, table, parts.at(-1) as string);
    return new SqlError(SqlState.undefinedTable, `relation "${parts.slice(0, -1).join('.')}" does not exist`);
  }
  const range = rangeOf(dottedName(name));
  const { schemaname, relname = '' } = range;
  if (kind === 'schema') return findNamespace(names, relname) ?? missingNamespace(relname);
  if (!['type', 'domain', ...RELATION_NOUNS].includes(kind)) throw unsupported(`DROP ${kind.toUpperCase()}`);
  if (schemaname !== undefined && !findNamespace(names, schemaname)) return missingNamespace(schemaname);
  if (kind === 'type' || kind === 'domain') return typeToDrop(names, kind, range);
  if (lookUpComposite(names, range))
    throw new SqlError(SqlState.wrongObjectType, `"${relname}" is not ${withArticle(kind)}`, {
      hint: 'Use DROP TYPE to remove a type.',
    });
  const relation = lookUpRelation(names, range);
  if (!relation) {
    return new SqlError(
      kind === 'index' ? SqlState.undefinedObject : SqlState.undefinedTable,
      `${kind} "${relname}" does not exist`,
    );
  }
  if (nounOf(relation) === kind) return relation;
  throw new SqlError(SqlState.wrongObjectType, `"${relname}" is not ${withArticle(kind)}`, {
    hint: `Use DROP ${nounOf(relation).toUpperCase()} to remove ${withArticle(nounOf(relation))}.`,
  });
}

function typeToDrop(names: NameEnvironment, kind: 'type' | 'domain', range: RangeVar): SchemaObject | SqlError {
  const found = lookUpType(names, range) ?? findRelation(range, names);
  if (!declaresType(found)) return missingType(range);
  if (kind === 'domain' && !('base' in found))
    throw new SqlError(SqlState.wrongObjectType, `"${found.name}" is not a domain`);
  if (found.kind === 'type') return found;
  const owner = describe(whole(found), names);
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot drop type ${found.name} because ${owner} requires it`,
    {
      hint: `You can drop ${owner} instead.`,
    },
  );
}

function refuseIfRequired({ schema, names }: SchemaEdit, object: SchemaObject): void {
  let owner: Droppable | undefined;
  if (object.kind === 'index' && (object.parent || object.constraint)) {
    owner = whole(object.parent ? schema.get('index', object.parent) : object);
  } else if (object.kind === 'sequence' && object.ownedBy && isIdentity(schema, object)) {
    owner = { kind: 'column', object: schema.get('table', object.ownedBy.table), position: object.ownedBy.column };
  } else if ('partOf' in object && object.partOf) owner = whole(schema.get('type', object.partOf));
  const extension = extensionOf(object);
  if (extension) owner = whole(schema.get('extension', extension));
  if (!owner) return;
  const described = describe(owner, names);
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot drop ${object.kind === 'routine' ? describe(whole(object), names) : `${object.kind} ${object.name}`} because ${described} requires it`,
    {
      hint: `You can drop ${described} instead.`,
    },
  );
}

export function* drop(edit: SchemaEdit, named: readonly Droppable[], cascade: boolean): Task {
  for (const { object } of named) edit.ownership.requireToDrop(object);
  edit.cascades ||= cascade;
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
  for (const item of named) {
    if (item.kind === 'column' && item.object.kind === 'table')
      refuseIfPartitionKey(schema, item.object, item.position, 'drop');
  }
  const doomed = new Map<string, Doomed>(named.map((item) => [idOf(item), { item, cause: undefined }]));
  for (const { item: dropped } of doomed.values()) {
    for (const { item: part, automatic, type } of yield* dependentsOf(schema, dropped)) {
      const item = widened(part);
      const entry = doomed.get(idOf(item)) ?? { item, cause: dropped, type };
      if (automatic) entry.cause = undefined;
      doomed.set(idOf(item), entry);
      if (sliceOver(5)) yield;
    }
  }
  const goesWith = (item: Droppable): boolean =>
    item.kind !== 'object' &&
    (doomed.has(idOf(whole(item.object))) ||
      (item.kind === 'default' &&
        item.object.kind === 'table' &&
        doomed.has(idOf({ kind: 'column', object: item.object, position: item.position }))));
  return [...doomed.values()].filter(({ item }) => !goesWith(item));
}

function report(edit: SchemaEdit, named: readonly Droppable[], cascaded: readonly Doomed[], cascade: boolean): void {
  const { names } = edit;
  const lines = cascaded
    .slice(0, LISTED_DEPENDENTS)
    .map(({ item, cause, type }) =>
      cascade
        ? `drop cascades to ${describe(item, names)}`
        : `${describe(item, names)} depends on ${type ? `type ${names.schema.type(type).sqlName}` : describe(cause ?? item, names)}`,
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
  for (const item of items) {
    const { object } = item;
    const isKey =
      item.kind === 'constraint' &&
      object.kind === 'table' &&
      object.foreignKeys.some(({ name }) => name === item.name);
    if (object.kind === 'table') yield* edit.lock(object, isKey ? 'foreign key' : 'table');
    if (object.kind === 'index') yield* edit.lock(schema.get('table', object.table));
    const watched = object.kind === 'trigger' ? schema.find(object.relation) : undefined;
    if (watched?.kind === 'table') yield* edit.lock(watched, 'trigger');
    if (sliceOver(10)) yield;
  }
  // Types, the relations that have row types, and schemas go last, since the rows of a table that stays may have to be read once more.

  for (const relation of objects.filter(isRelation)) {
    if ('storage' in relation && relation.storage) edit.transaction.clear(relation.storage);
    if (!declaresType(relation)) edit.remove(relation);
    if (sliceOver(20)) yield;
  }
  for (const item of items) {
    if (item.kind === 'constraint') removeConstraint(edit, item.object, item.name);
    if (item.kind === 'default') yield* removeDefault(edit, item.object, item.position);
    if (sliceOver()) yield;
  }
  const gone = new Set(objects.map(({ oid }) => oid));
  for (const object of objects) if (object.kind === 'index' && !gone.has(object.table)) yield* releaseKey(edit, object);
  for (const item of items) if (item.kind === 'column') yield* removeColumn(edit, item.object, item.position);
  for (const object of objects) {
    if (!isRelation(object) || declaresType(object)) edit.remove(object);
    if (sliceOver(20)) yield;
  }
  if (objects.some(({ kind }) => kind === 'namespace')) yield* dropDefaultPrivileges(edit);
}

function* removeDefault(edit: SchemaEdit, relation: Table | View, position: number): Task {
  if (relation.kind === 'view') setViewDefault(edit, relation, position, undefined);
  else
    yield* edit.changeColumn(
      relation,
      position,
      { default: undefined, sequence: undefined, identity: undefined },
      true,
    );
}

/** Those of schemas that are gone. */
function* dropDefaultPrivileges(edit: SchemaEdit): Task {
  for (const role of storedRoles(edit.schema)) {
    const defaults = role.defaults?.filter(({ namespace }) => namespace === 0 || edit.schema.find(namespace));
    if (defaults?.length !== role.defaults?.length) edit.put({ ...role, defaults });
    if (sliceOver()) yield;
  }
}

function removeConstraint(edit: SchemaEdit, table: Table | DomainType, name: string): void {
  if (table.kind === 'type') dropDomainConstraint(edit, table, name);
  else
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
function* removeColumn(edit: SchemaEdit, table: Table | CompositeType, position: number): Task {
  if (table.kind === 'type')
    return changeAttribute(edit, table, position, {
      name: '',
      type: Types.bool.oid,
      typmod: -1,
      hidden: 'dropped',
      comment: undefined,
    });
  const original = edit.table(table);
  const column = original.columns[position];
  const isBuiltin = builtinTypeByOid(column.type) !== undefined;
  const dropped = droppedColumn(isBuiltin ? column : { ...column, type: Types.bool.oid });
  const { [position]: _, ...columnAcls } = original.columnAcls ?? {};
  edit.put({
    ...original,
    columns: original.columns.with(position, dropped),
    columnAcls: original.columnAcls && columnAcls,
  });
  if (!isBuiltin) yield* rewriteTables(edit, [original], (row) => row);
  if (sliceOver()) yield;
}
