// CREATE TYPE ... AS (...), changes to its attributes, and the tables that are OF one.

import type {
  AlterTableCmd,
  AlterTableStmt,
  ColumnDef,
  CompositeTypeStmt,
  RangeVar,
  RenameStmt,
  TypeName,
} from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { findColumn, lookUpRelation, lookUpType, requireColumns } from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { resolveTypeName, writtenName } from '../../sql/bind/names.ts';
import { attributesOf } from '../../sql/schema/declared-types.ts';
import type { Attribute, CompositeType, Table } from '../../sql/schema/objects.ts';
import { applyAll } from './alter-table.ts';
import { refuseIfUsed } from './alter-type.ts';
import { checkColumnCount, checkColumnNames, plainColumn } from './columns.ts';
import { usersOf } from './dependencies.ts';
import { restateDomainCheck } from './domains.ts';
import { drop } from './drop.ts';
import type { SchemaEdit } from './edit.ts';
import { claimRelationName, claimTypeName, placeOf } from './naming.ts';

export function* createComposite(edit: SchemaEdit, { typevar, coldeflist }: CompositeTypeStmt): Task {
  const place = placeOf(edit, typevar);
  claimTypeName(edit, place);
  claimRelationName(edit, place);
  const definitions = bodiesOf(coldeflist, 'ColumnDef');
  checkColumnNames(definitions.map(({ colname = '' }) => ({ name: colname })));
  const columns: Attribute[] = [];
  for (const definition of definitions) {
    columns.push(plainColumn(edit, definition, false));
    if (sliceOver(20)) yield;
  }
  const oids = { oid: edit.newOid(), arrayOid: edit.newOid(), classOid: edit.newOid() };
  edit.put({ kind: 'type', form: 'composite', ...oids, ...place, columns });
}

/** PostgreSQL looks for it among the relations, and its errors say so. */
function requireComposite({ names }: SchemaEdit, range: RangeVar = {}): CompositeType {
  const type = lookUpType(names, range);
  if (type?.form === 'composite') return type;
  if (!lookUpRelation(names, range))
    throw new SqlError(SqlState.undefinedTable, `relation "${writtenName(range)}" does not exist`);
  throw new SqlError(SqlState.wrongObjectType, `"${range.relname}" is not a composite type`);
}

/** The tables that are OF the type, which a change reaches only with CASCADE. */
function typedTables({ schema }: SchemaEdit, type: CompositeType, behavior: AlterTableCmd['behavior']): Table[] {
  const tables = schema
    .dependentsOn(type.oid)
    .flatMap((user) => (user.kind === 'table' && user.ofType === type.oid ? user : []));
  if (tables.length === 0 || behavior === 'DROP_CASCADE') return tables;
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot alter type "${type.name}" because it is the type of a typed table`,
    { hint: 'Use ALTER ... CASCADE to alter the typed tables too.' },
  );
}

function claimAttributeName(type: CompositeType, name: string | undefined): void {
  if (findColumn(type, name) < 0) return;
  throw new SqlError(SqlState.duplicateColumn, `column "${name}" of relation "${type.name}" already exists`);
}

export function changeAttribute(
  edit: SchemaEdit,
  { oid }: CompositeType,
  position: number,
  change: Partial<Attribute>,
): void {
  const type = edit.schema.find(oid) as CompositeType;
  edit.put({ ...type, columns: type.columns.with(position, { ...type.columns[position], ...change }) });
}

export function* alterComposite(edit: SchemaEdit, { relation, cmds }: AlterTableStmt): Task {
  const { oid } = requireComposite(edit, relation);
  const commands = bodiesOf(cmds, 'AlterTableCmd');
  const isDrop = ({ subtype }: AlterTableCmd): boolean => subtype === 'AT_DropColumn';
  for (const command of [...commands.filter(isDrop), ...commands.filter((other) => !isDrop(other))]) {
    const type = edit.schema.find(oid) as CompositeType;
    edit.ownership.require(type);
    const tables = typedTables(edit, type, command.behavior);
    yield* alterAttribute(edit, type, command);
    for (const table of tables) yield* applyAll(edit, edit.table(table), [command], false);
    if (sliceOver(50)) yield;
  }
}

function* alterAttribute(edit: SchemaEdit, type: CompositeType, command: AlterTableCmd): Task {
  const { subtype, name, missing_ok, behavior } = command;
  const definition = bodyOf(command.def, 'ColumnDef') as ColumnDef;
  if (subtype === 'AT_AddColumn') {
    claimAttributeName(type, definition.colname);
    checkColumnCount(type.columns.length + 1);
    edit.put({ ...type, columns: [...type.columns, plainColumn(edit, definition, false)] });
    return;
  }
  const position = findColumn(type, name);
  if (position < 0) {
    const message = `column "${name}" of relation "${type.name}" does not exist`;
    if (!missing_ok) throw new SqlError(SqlState.undefinedColumn, message);
    edit.notice(`${message}, skipping`);
  } else if (subtype === 'AT_DropColumn') {
    yield* drop(edit, [{ kind: 'column', object: type, position }], behavior === 'DROP_CASCADE');
  } else if (subtype === 'AT_AlterColumnType') {
    yield* refuseIfUsed(edit, [type], position);
    changeAttribute(edit, type, position, plainColumn(edit, { ...definition, colname: name }, false));
    for (const { item } of yield* usersOf(edit.schema, type.oid, position)) {
      if (item.kind === 'constraint' && item.object.kind === 'type') restateDomainCheck(edit, item.object, item.name);
    }
  } else throw unsupported(`ALTER TYPE ... ${wordsOf(subtype)}`);
}

export function* renameAttribute(
  edit: SchemaEdit,
  { relation, subname = '', newname: name, behavior }: RenameStmt,
): Task {
  const type = requireComposite(edit, relation);
  const tables = typedTables(edit, type, behavior);
  const [position] = requireColumns(type, [subname]);
  claimAttributeName(type, name);
  changeAttribute(edit, type, position, { name });
  for (const table of tables) {
    yield* edit.lock(table);
    yield* edit.changeColumn(table, findColumn(table, subname), { name });
  }
}

/** For CREATE TABLE ... OF and ALTER TABLE ... OF. */
export function typeOfTable({ names, schema }: SchemaEdit, typeName: TypeName): CompositeType {
  const { type } = resolveTypeName(typeName, names);
  const declaration = type.declaredBy ? schema.declarationOf(type.oid) : undefined;
  if (declaration?.kind === 'type' && declaration.form === 'composite') return declaration;
  throw declaration
    ? new SqlError(SqlState.wrongObjectType, `type ${type.sqlName} is the row type of another table`, {
        detail: 'A typed table must use a stand-alone composite type created with CREATE TYPE.',
      })
    : new SqlError(SqlState.wrongObjectType, `type ${type.sqlName} is not a composite type`);
}

/** ALTER TABLE ... OF, and NOT OF. */
export function setTypeOfTable(edit: SchemaEdit, table: Table, typeName: TypeName | undefined): void {
  if (!typeName && !table.ofType) throw new SqlError(SqlState.wrongObjectType, `"${table.name}" is not a typed table`);
  if (table.partitionOf) throw new SqlError(SqlState.wrongObjectType, 'typed tables cannot inherit');
  const type = typeName && typeOfTable(edit, typeName);
  const problem = type && differenceFrom(attributesOf(type) ?? [], table);
  if (problem) throw new SqlError(SqlState.datatypeMismatch, problem);
  edit.put({ ...table, ofType: type?.oid });
}

function differenceFrom(wanted: readonly Attribute[], table: Table): string | undefined {
  const columns = attributesOf(table) ?? [];
  for (const [i, { name, type, typmod, collation }] of wanted.entries()) {
    const column = columns[i];
    if (!column) return `table is missing column "${name}"`;
    if (column.name !== name) return `table has column "${column.name}" where type requires "${name}"`;
    if (column.type !== type || column.typmod !== typmod || column.collation !== collation)
      return `table "${table.name}" has different type for column "${name}"`;
  }
  return columns.length > wanted.length ? `table has extra column "${columns[wanted.length].name}"` : undefined;
}

const TYPED_TABLE_REFUSALS: Partial<Record<string, string>> = {
  AT_AddColumn: 'add column to',
  AT_DropColumn: 'drop column from',
  AT_AlterColumnType: 'alter column type of',
  rename: 'rename column of',
};

export function refuseIfTyped({ ofType }: Table, change: string): void {
  const action = ofType && TYPED_TABLE_REFUSALS[change];
  if (action) throw new SqlError(SqlState.wrongObjectType, `cannot ${action} typed table`);
}
