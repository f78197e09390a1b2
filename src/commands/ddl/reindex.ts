// REINDEX and CLUSTER, and the marks and options of an index that ALTER can change.

import type { AlterTableCmd, ClusterStmt, Node, ReindexStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { isKey } from '../../executor/schema/indexes.ts';
import {
  asKind,
  asStored,
  isSystemNamespace,
  requireRelation,
  resolveNamespace,
} from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, checkTablespace, optionFlag, optionsOf, optionText } from '../../sql/bind/command-syntax.ts';
import { expressionsIn, positionsIn } from '../../sql/schema/edges.ts';
import { type Index, isNeverNull, type Table } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { storageOptions } from './access-methods.ts';
import type { SchemaEdit } from './edit.ts';
import { refuseInTransactionBlock } from './indexes.ts';
import { buildIndex, storageFor } from './table-rows.ts';

function knownOptions(
  command: string,
  nodes: readonly Node[] | undefined,
  known: readonly string[],
): ReturnType<typeof optionsOf> {
  const options = optionsOf(nodes);
  const unknown = [...options.keys()].find((name) => !known.includes(name));
  if (unknown === undefined) return options;
  throw new SqlError(SqlState.syntaxError, `unrecognized ${command} option "${unknown}"`);
}

export function* reindex(
  edit: SchemaEdit,
  { kind = 'REINDEX_OBJECT_INDEX', relation, name, params }: ReindexStmt,
): Task {
  const { schema, names, frame } = edit;
  const options = knownOptions('REINDEX', params, ['concurrently', 'verbose', 'tablespace']);
  const tablespace = options.get('tablespace');
  checkTablespace(tablespace && optionText(tablespace));
  if (optionFlag(options.get('concurrently'))) refuseInTransactionBlock(edit, 'REINDEX CONCURRENTLY');
  const scope = kind.replace('REINDEX_OBJECT_', '');
  if (scope === 'INDEX' || scope === 'TABLE') {
    const found = requireRelation(names, relation);
    const index = scope === 'INDEX' ? asKind(found, 'index') : undefined;
    const table = index ? schema.get('table', index.table) : asStored(found);
    requirePrivilege(names, table, Privilege.MAINTAIN);
    if (table.partitioning) refuseInTransactionBlock(edit, `REINDEX ${scope}`);
    else if (schema.indexesOf(table).length === 0) edit.notice(`table "${table.name}" has no indexes to reindex`);
    const serves = (one: Index): boolean =>
      !index || one.oid === index.oid || (one.parent !== undefined && serves(schema.get('index', one.parent)));
    for (const member of familyOf(schema, table)) yield* rebuild(edit, member, serves);
    return;
  }
  refuseInTransactionBlock(edit, `REINDEX ${scope}`);
  if (scope !== 'SCHEMA' && name !== undefined && name !== frame.databaseName)
    throw new SqlError(SqlState.featureNotSupported, 'can only reindex the currently open database');
  // The catalogs are computed, and have no indexes.
  if (scope === 'SYSTEM' || (scope === 'SCHEMA' && isSystemNamespace(name ?? ''))) return;
  const namespace = scope === 'SCHEMA' ? resolveNamespace(names, name ?? '') : undefined;
  if (namespace) edit.ownership.require(namespace);
  else if (!frame.actor.ownsDatabase && !frame.actor.isSuperuser)
    throw new SqlError(SqlState.insufficientPrivilege, `must be owner of database ${frame.databaseName}`);
  const tables: Table[] = [];
  for (const object of schema.objects.values()) {
    const isWithin =
      object.kind === 'table' && (namespace ? object.namespace === namespace.oid : !isTemporary(object.oid));
    if (isWithin) tables.push(object);
    if (sliceOver()) yield;
  }
  for (const table of tables) yield* rebuild(edit, table, () => true);
}

/** A primary key that orders its table has no entries of its own to rebuild. */
function* rebuild(edit: SchemaEdit, table: Table, isWanted: (index: Index) => boolean): Task {
  yield* edit.lock(table);
  for (const old of edit.schema.indexesOf(table).filter(isWanted)) {
    if (!old.storage) continue;
    const storage = storageFor(edit, table, old) ?? old.storage;
    edit.transaction.clear(old.storage);
    edit.ownership.waive(old);
    yield* buildIndex(edit, edit.put({ ...old, storage }), storage);
  }
  if (sliceOver(50)) yield;
}

/** Rows always lie in the order of the table's key, so this only records the index. */
export function cluster(edit: SchemaEdit, { relation, indexname, params }: ClusterStmt): void {
  knownOptions('CLUSTER', params, ['verbose']);
  const table = relation && asStored(requireRelation(edit.names, relation));
  if (!table || table.partitioning) refuseInTransactionBlock(edit, 'CLUSTER');
  if (!table) return;
  requirePrivilege(edit.names, table, Privilege.MAINTAIN);
  const indexes = edit.schema.indexesOf(table);
  if (indexname === undefined && !indexes.some(({ isClustered }) => isClustered))
    throw new SqlError(SqlState.undefinedObject, `there is no previously clustered index for table "${table.name}"`);
  if (indexname === undefined) return;
  if (table.partitioning) return void requireClusterable(edit, table, indexname);
  for (const index of indexes) edit.ownership.waive(index);
  markClustered(edit, table, indexname);
}

function requireIndexOf({ schema }: SchemaEdit, table: Table, name: string): Index {
  const index = schema.relation(table.namespace, name);
  if (!index) throw new SqlError(SqlState.undefinedObject, `index "${name}" for table "${table.name}" does not exist`);
  if (index.kind !== 'index' || index.table !== table.oid)
    throw new SqlError(SqlState.wrongObjectType, `"${name}" is not an index for table "${table.name}"`);
  return index;
}

function requireClusterable(edit: SchemaEdit, table: Table, name: string): Index {
  const index = requireIndexOf(edit, table, name);
  if (index.method && index.method !== 'gist') {
    const message = `cannot cluster on index "${name}" because access method does not support clustering`;
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  if (index.predicate) throw new SqlError(SqlState.featureNotSupported, `cannot cluster on partial index "${name}"`);
  return index;
}

/** Without a name, for SET WITHOUT CLUSTER. */
export function markClustered(edit: SchemaEdit, table: Table, name: string | undefined): void {
  const chosen = name === undefined ? undefined : requireClusterable(edit, table, name);
  if (table.partitioning)
    throw new SqlError(SqlState.featureNotSupported, 'cannot mark index clustered in partitioned table');
  for (const index of edit.schema.indexesOf(table)) {
    if (!!index.isClustered !== (index === chosen)) edit.put({ ...index, isClustered: index === chosen || undefined });
  }
}

const REPLICA_IDENTITIES: Readonly<Record<string, Table['replicaIdentity']>> = { f: 'full', n: 'nothing', i: 'index' };

export function setReplicaIdentity(edit: SchemaEdit, table: Table, def: Node | undefined): void {
  const { identity_type = 'd', name } = bodyOf(def, 'ReplicaIdentityStmt') ?? {};
  const chosen = name === undefined ? undefined : requireIndexOf(edit, table, name);
  if (chosen && !isKey(chosen))
    throw new SqlError(SqlState.wrongObjectType, `cannot use non-unique index "${name}" as replica identity`);
  if (chosen?.timing || chosen?.predicate || expressionsIn(chosen?.parts ?? []).length > 0) {
    const message = `cannot use non-immediate, partial or expression index "${name}" as replica identity`;
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const nullable = positionsIn(chosen?.parts ?? []).find((position) => !isNeverNull(table.columns[position]));
  if (nullable !== undefined) {
    const message = `index "${name}" cannot be used as replica identity because column "${table.columns[nullable].name}" is nullable`;
    throw new SqlError(SqlState.wrongObjectType, message);
  }
  for (const index of edit.schema.indexesOf(table)) {
    if (index.isReplicaIdentity || index === chosen)
      edit.put({ ...index, isReplicaIdentity: index === chosen || undefined });
  }
  edit.put({ ...table, replicaIdentity: REPLICA_IDENTITIES[identity_type] });
}

/** ALTER INDEX ... SET and RESET. */
export function changeOptions(edit: SchemaEdit, { oid }: Index, { subtype, def }: AlterTableCmd): void {
  const index = edit.schema.get('index', oid);
  const nodes = bodyOf(def, 'List')?.items;
  const named = new Set(bodiesOf(nodes, 'DefElem').map(({ defname }) => defname));
  const kept = (index.options ?? []).filter((option) => !named.has(option.split('=')[0]));
  const options = [
    ...kept,
    ...((subtype === 'AT_SetRelOptions' && storageOptions(index.method ?? 'btree', nodes)) || []),
  ];
  edit.put({ ...index, options: options.length > 0 ? options : undefined });
}
