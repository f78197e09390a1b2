// What tunes machinery of PostgreSQL's that Stint does not have. It changes no answer, and is kept only to be shown and
// dumped, so that a tool which compares schemas finds what it defined.

import type { AlterTableCmd, ColumnDef, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { requireColumn } from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, optionText } from '../../sql/bind/command-syntax.ts';
import type { ColumnTuning, Index, Relation, Table } from '../../sql/schema/objects.ts';
import type { Type } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { SchemaEdit } from './edit.ts';
import { sequencesOwnedBy } from './sequences.ts';

const HIGHEST_TARGET = 10_000;
const LONGEST_VALUE = 64;

/** The options after SET or RESET. */
function changedOptions(old: readonly string[] = [], nodes: Node[] | undefined, isSet: boolean): string[] | undefined {
  const given = bodiesOf(nodes, 'DefElem');
  const names = new Set(given.map(({ defname }) => defname));
  const added = (isSet ? given : []).map((option) => {
    const value = optionText(option) ?? 'true';
    if (value.length > LONGEST_VALUE || !/^[\w.+-]+$/.test(value))
      throw invalidParameter(`invalid value for option "${option.defname}"`);
    return `${option.defname}=${value}`;
  });
  const options = [...old.filter((option) => !names.has(option.split('=')[0])), ...added];
  return options.length > 0 ? options : undefined;
}

export function setLogged(edit: SchemaEdit, { oid, name }: Relation, isLogged: boolean): void {
  if (isTemporary(oid)) {
    const message = `cannot change logged status of table "${name}" because it is temporary`;
    throw new SqlError(SqlState.invalidTableDefinition, message);
  }
  const relation = edit.schema.find(oid);
  if (relation?.kind !== 'table' && relation?.kind !== 'sequence') return;
  for (const each of [relation, ...(relation.kind === 'table' ? sequencesOwnedBy(edit.schema, relation) : [])])
    edit.put({ ...each, isUnlogged: !isLogged || undefined });
}

function requireVariableLength(type: Type, what: string): void {
  if (type.length >= 0) throw new SqlError(SqlState.featureNotSupported, `column data type ${type.sqlName} ${what}`);
}

function storageOf(written: string, type: Type): ColumnTuning {
  const name = written.toLowerCase();
  if (name === 'default') return { storage: undefined };
  if (name !== 'plain' && name !== 'main' && name !== 'external' && name !== 'extended')
    throw invalidParameter(`invalid storage type "${written}"`);
  if (name !== 'plain') requireVariableLength(type, 'can only have storage PLAIN');
  return { storage: name };
}

function compressionOf(name: string, type: Type): ColumnTuning {
  if (name === 'default') return { compression: undefined };
  requireVariableLength(type, 'does not support compression');
  if (name === 'pglz' || name === 'lz4') return { compression: name };
  throw invalidParameter(`invalid compression method "${name}"`);
}

export function columnTuningOf({ storage_name, compression }: ColumnDef, type: Type): ColumnTuning | undefined {
  if (!storage_name && !compression) return undefined;
  return { ...storageOf(storage_name ?? 'default', type), ...compressionOf(compression ?? 'default', type) };
}

function changeOf({ subtype, def }: AlterTableCmd, old: ColumnTuning | undefined, type: Type): ColumnTuning {
  const word = bodyOf(def, 'String')?.sval ?? '';
  if (subtype === 'AT_SetStorage') return storageOf(word, type);
  if (subtype === 'AT_SetCompression') return compressionOf(word, type);
  if (subtype === 'AT_SetStatistics') {
    const target = def ? (bodyOf(def, 'Integer')?.ival ?? 0) : -1;
    if (target < -1) throw invalidParameter(`statistics target ${target} is too low`);
    return { statistics: target < 0 ? undefined : Math.min(target, HIGHEST_TARGET) };
  }
  const nodes = bodyOf(def, 'List')?.items;
  const unknown = bodiesOf(nodes, 'DefElem').find(({ defname = '' }) => !/^n_distinct(_inherited)?$/.test(defname));
  if (unknown) throw invalidParameter(`unrecognized parameter "${unknown.defname}"`);
  return { options: changedOptions(old?.options, nodes, subtype === 'AT_SetOptions') };
}

/** ALTER COLUMN ... SET STATISTICS, STORAGE, COMPRESSION and options. Only the first two reach partitions. */
export function* tuneColumn(edit: SchemaEdit, table: Table, command: AlterTableCmd, only: boolean): Task {
  const position = requireColumn(table, command.name);
  const { tuning, type } = table.columns[position];
  const change = changeOf(command, tuning, edit.schema.type(type));
  const isInherited = !only && ('statistics' in change || 'storage' in change);
  yield* edit.changeColumn(table, position, { tuning: { ...tuning, ...change } }, !isInherited);
}

export function tuneIndexColumn(edit: SchemaEdit, { oid }: Index, command: AlterTableCmd): void {
  const index = edit.schema.get('index', oid);
  const { num = 0 } = command;
  const part = index.parts[num - 1];
  if (!part)
    throw new SqlError(SqlState.undefinedColumn, `column number ${num} of relation "${index.name}" does not exist`);
  if ('column' in part) {
    const message = `cannot alter statistics on non-expression column ${num} of index "${index.name}"`;
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const tuning = changeOf(command, undefined, edit.schema.type(part.type));
  edit.put({ ...index, parts: index.parts.with(num - 1, { ...part, tuning }) });
}
