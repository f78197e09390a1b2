// ALTER TABLE. As in PostgreSQL, its commands take effect by kind and not as written: see `stageOf`.

import type { AlterTableCmd, AlterTableStmt, Constraint } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { FINISHED, sliceOver, type Task } from '../../base/task.ts';
import { asKind, asStored, findColumn, relationToAlter, requireColumn } from '../../sql/bind/command-names.ts';

import { bodiesOf, bodyOf, tableOptions, wordsOf } from '../../sql/bind/command-syntax.ts';

import { columnsUsed } from '../../sql/plan/walk.ts';
import type { Relation, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { addColumn, alterIdentity, dropColumn, dropExpression, setDefault } from './alter-column.ts';
import { alterConstraint, dropConstraint, findConstraint, validateConstraint } from './alter-constraint.ts';
import { changeTypes, readTypeChange, setExpression, type TypeChange } from './alter-type.ts';
import { alterComposite, refuseIfTyped, setTypeOfTable } from './composite-types.ts';
import { addConstraints } from './constraints.ts';
import { residenceOf } from './create-table.ts';
import type { SchemaEdit } from './edit.ts';
import { refuseIfMaterialized } from './materialized-views.ts';
import { dropNotNull, setNotNull } from './not-null.ts';
import { changeOwner } from './owners.ts';
import { attachIndex, attachPartition, detachPartition } from './partitions.ts';
import { rowSecurityChange } from './policies.ts';
import { changeOptions, markClustered, setReplicaIdentity } from './reindex.ts';
import { rewriteTables } from './table-rows.ts';
import { FIRING_COMMANDS, setFiring } from './triggers.ts';
import { setLogged, tuneColumn, tuneIndexColumn } from './tuning.ts';
import { alterView } from './view-options.ts';

/** Commands for which ONLY makes sense on a table with partitions. */
const LOCAL = ['AT_ColumnDefault', 'AT_AttachPartition', 'AT_DetachPartition', 'AT_SetAccessMethod'];

/** Commands that change what a table and its partitions must have in common. */
const SHARED = [
  ...['AT_AddColumn', 'AT_DropColumn', 'AT_AlterColumnType', 'AT_AddConstraint', 'AT_AlterConstraint'],
  ...['AT_SetNotNull', 'AT_AddIdentity', 'AT_SetIdentity', 'AT_DropIdentity'],
];

/** These tune machinery of PostgreSQL's that Stint does not have, and change no answer. */
const TUNING = [
  ...['AT_SetStatistics', 'AT_SetStorage', 'AT_SetCompression', 'AT_SetOptions', 'AT_ResetOptions'],
  ...['AT_ClusterOn', 'AT_DropCluster', 'AT_ReplicaIdentity', 'AT_DropOids'],
];

function suitsOnly(schema: Schema, table: Table, { subtype, def, name = '' }: AlterTableCmd): boolean {
  if (subtype === 'AT_DropConstraint') {
    const kind = findConstraint(schema, table, name)?.kind;
    return kind !== 'check' && kind !== 'not null';
  }
  const constraint = bodyOf(def, 'Constraint')?.contype;
  return (
    constraint === 'CONSTR_PRIMARY' ||
    constraint === 'CONSTR_UNIQUE' ||
    constraint === 'CONSTR_EXCLUSION' ||
    LOCAL.includes(subtype ?? '') ||
    !!subtype?.endsWith('RowSecurity')
  );
}

/** `isValid` says that PostgreSQL would make the change, and leave the partitions as they are. */
export function refuseOnly(edit: SchemaEdit, table: Table, only: boolean, isValid = false): void {
  if (!only || edit.schema.partitionsOf(table).length === 0) return;
  if (isValid) throw unsupported('this change to ONLY a partitioned table, without its partitions');
  throw new SqlError(SqlState.invalidTableDefinition, `the partitions of "${table.name}" must be changed too`, {
    hint: 'Leave out ONLY.',
  });
}

export function* alterTable(edit: SchemaEdit, statement: AlterTableStmt): Task {
  if (statement.objtype === 'OBJECT_TYPE') return yield* alterComposite(edit, statement);
  const relation = relationToAlter(edit, statement.relation, statement.objtype, statement.missing_ok);
  if (!relation) return;
  const only = !statement.relation?.inh;
  const commands = bodiesOf(statement.cmds, 'AlterTableCmd');
  const changes: AlterTableCmd[] = [];
  const tunings: AlterTableCmd[] = [];
  for (const command of commands) {
    const { subtype = '' } = command;
    if (relation.kind === 'view' && subtype !== 'AT_ChangeOwner') alterView(edit, relation, command);
    else if (relation.kind === 'index' && subtype.endsWith('etRelOptions')) changeOptions(edit, relation, command);
    else if (subtype === 'AT_SetRelOptions' || subtype === 'AT_ResetRelOptions')
      changeTableOptions(edit, relation, command);
    else if (subtype === 'AT_AttachPartition' && statement.objtype === 'OBJECT_INDEX')
      attachIndex(edit, asKind(relation, 'index'), bodyOf(command.def, 'PartitionCmd') ?? {});
    else if (subtype === 'AT_SetTableSpace' && command.name === 'pg_default') continue;
    else if (subtype in FIRING_COMMANDS) yield* setFiring(edit, edit.table(asKind(relation, 'table')), command, only);
    else if (subtype === 'AT_SetLogged' || subtype === 'AT_SetUnLogged')
      setLogged(edit, relation, subtype === 'AT_SetLogged');
    else if (TUNING.includes(subtype)) tunings.push(command);
    else if (subtype !== 'AT_ChangeOwner') {
      if (relation.kind !== 'table') throw unsupported(`ALTER ${relation.kind.toUpperCase()} ... ${wordsOf(subtype)}`);
      refuseIfMaterialized(relation, command);
      refuseIfTyped(relation, subtype);
      refuseOnly(edit, relation, only && !suitsOnly(edit.schema, relation, command), !SHARED.includes(subtype));
      changes.push(command);
    }
    if (sliceOver(50)) yield;
  }
  if (relation.kind === 'table' && changes.length > 0) yield* applyAll(edit, relation, changes, only);
  for (const command of tunings) {
    yield* tune(edit, relation.kind === 'table' ? edit.table(relation) : relation, command, only);
    if (sliceOver(50)) yield;
  }
  for (const { subtype, newowner } of commands) {
    if (subtype === 'AT_ChangeOwner') yield* changeOwner(edit, edit.schema.find(relation.oid) as Relation, newowner);
    if (sliceOver(5)) yield;
  }
}

type Stage = 'drop' | 'type' | 'column' | 'expression' | 'not null' | 'constraint' | 'foreign key' | 'rest';

/** In this order, a new constraint sees the converted values, and a column or key can be dropped and added again. */
function stageOf({ subtype, def }: AlterTableCmd): Stage {
  if (subtype?.startsWith('AT_Drop') || (subtype === 'AT_ColumnDefault' && !def)) return 'drop';
  if (subtype === 'AT_AlterColumnType') return 'type';
  if (subtype === 'AT_AddColumn') return 'column';
  if (subtype === 'AT_SetExpression') return 'expression';
  if (subtype === 'AT_SetNotNull') return 'not null';
  if (subtype !== 'AT_AddConstraint') return 'rest';
  return bodyOf(def, 'Constraint')?.contype === 'CONSTR_FOREIGN' ? 'foreign key' : 'constraint';
}

export function* applyAll(edit: SchemaEdit, table: Table, commands: readonly AlterTableCmd[], only: boolean): Task {
  const inStage = (stage: Stage): AlterTableCmd[] => commands.filter((command) => stageOf(command) === stage);
  function* applyEach(some: readonly AlterTableCmd[]): Task {
    for (const command of some) {
      if (command.subtype === 'AT_AddOf' || command.subtype === 'AT_DropOf')
        setTypeOfTable(edit, edit.table(table), bodyOf(command.def, 'TypeName'));
      else yield* apply(edit, edit.table(table), command, only);
      if (sliceOver(50)) yield;
    }
  }
  yield* edit.lock(table);
  const retypings = inStage('type');
  const typeChanges: TypeChange[] = [];
  const converted = new Set<number>();
  for (const command of retypings) {
    const change = readTypeChange(edit, table, command);
    typeChanges.push(change);
    columnsUsed(change.conversion, converted);
    if (sliceOver(50)) yield;
  }
  for (const { position } of typeChanges) converted.delete(position);
  // Another column that a USING reads has to outlast the conversion.
  const isRead = ({ subtype, name }: AlterTableCmd): boolean =>
    subtype === 'AT_DropColumn' && converted.has(findColumn(table, name));
  yield* applyEach(inStage('drop').filter((command) => !isRead(command)));
  for (const { name } of retypings) requireColumn(edit.table(table), name);
  if (typeChanges.length > 0) yield* changeTypes(edit, edit.table(table), typeChanges);
  yield* applyEach(inStage('drop').filter(isRead));
  const ofColumns: Constraint[] = [];
  for (const command of inStage('column')) {
    ofColumns.push(...(yield* addColumn(edit, edit.table(table), command)));
    if (sliceOver(50)) yield;
  }
  yield* applyEach([...inStage('expression'), ...inStage('not null')]);
  const isForeign = ({ contype }: Constraint): boolean => contype === 'CONSTR_FOREIGN';
  yield* addConstraints(
    edit,
    table,
    ofColumns.filter((constraint) => !isForeign(constraint)),
  );
  yield* applyEach(inStage('constraint'));
  yield* addConstraints(edit, table, ofColumns.filter(isForeign));
  yield* applyEach([...inStage('foreign key'), ...inStage('rest')]);
}

function* tune(edit: SchemaEdit, relation: Relation, command: AlterTableCmd, only: boolean): Task {
  const { subtype, name, def } = command;
  if (subtype === 'AT_ReplicaIdentity') setReplicaIdentity(edit, asStored(relation), def);
  else if (subtype === 'AT_ClusterOn' || subtype === 'AT_DropCluster') markClustered(edit, asStored(relation), name);
  else if (subtype === 'AT_SetStatistics' && relation.kind === 'index') tuneIndexColumn(edit, relation, command);
  else if (name !== undefined) yield* tuneColumn(edit, asStored(relation), command, only);
}

function apply(edit: SchemaEdit, table: Table, command: AlterTableCmd, only: boolean): Task {
  const { subtype, name, def } = command;
  const security = rowSecurityChange(command);
  if (security) {
    edit.put({ ...table, ...security });
    return FINISHED;
  }
  switch (subtype) {
    case 'AT_DropColumn':
      return dropColumn(edit, table, command);
    case 'AT_ColumnDefault':
      return setDefault(edit, table, requireColumn(table, name), def, only);
    case 'AT_SetNotNull':
      return setNotNull(edit, table, requireColumn(table, name));
    case 'AT_DropNotNull':
      return dropNotNull(edit, table, requireColumn(table, name));
    case 'AT_SetExpression':
      return setExpression(edit, table, command);
    case 'AT_DropExpression':
      return dropExpression(edit, table, requireColumn(table, name), command.missing_ok ?? false);
    case 'AT_AddIdentity':
    case 'AT_SetIdentity':
    case 'AT_DropIdentity':
      return alterIdentity(edit, table, requireColumn(table, name), command);
    case 'AT_AddConstraint':
      return addConstraints(edit, table, [bodyOf(def, 'Constraint') ?? {}], only);
    case 'AT_DropConstraint':
      return dropConstraint(edit, table, command);
    case 'AT_ValidateConstraint':
      return validateConstraint(edit, table, name ?? '');
    case 'AT_AlterConstraint':
      return alterConstraint(edit, table, bodyOf(def, 'ATAlterConstraint') ?? {});
    case 'AT_AttachPartition':
      return attachPartition(edit, table, bodyOf(def, 'PartitionCmd') ?? {});
    case 'AT_DetachPartition':
      return detachPartition(edit, table, bodyOf(def, 'PartitionCmd') ?? {});
    case 'AT_SetAccessMethod':
      return setResidence(edit, table, name);
    default:
      throw unsupported(`ALTER TABLE ... ${wordsOf(subtype)}`);
  }
}

function* setResidence(edit: SchemaEdit, table: Table, accessMethod: string | undefined): Task {
  const residence = residenceOf(accessMethod, edit.frame.defaultResidence);
  if (residence === table.storage.residence) return;
  edit.put({ ...table, storage: { ...table.storage, residence } });
  yield* rewriteTables(edit, [table], (row) => row);
}

function changeTableOptions(edit: SchemaEdit, relation: Relation, { subtype, def }: AlterTableCmd): void {
  const given = tableOptions(bodyOf(def, 'List')?.items) ?? [];
  if (relation.kind !== 'table' || relation.partitioning) return;
  const nameOf = (option: string): string => option.split('=')[0];
  const named = new Set(given.map(nameOf));
  edit.changeTable(relation, ({ options: old = [] }) => {
    const options = [
      ...old.filter((option) => !named.has(nameOf(option))),
      ...(subtype === 'AT_SetRelOptions' ? given : []),
    ];
    return { options: options.length > 0 ? options : undefined };
  });
}
