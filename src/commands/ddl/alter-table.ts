// ALTER TABLE. As in PostgreSQL, its commands take effect by kind and not as written: see `stageOf`.

import type { AlterTableCmd, AlterTableStmt, Constraint } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { FINISHED, sliceOver, type Task } from '../../base/task.ts';
import { asKind, asStored, findColumn, relationToAlter, requireColumn } from '../../sql/bind/command-names.ts';

import { bodiesOf, bodyOf, tableOptions, wordsOf } from '../../sql/bind/command-syntax.ts';

import { columnsUsed } from '../../sql/plan/walk.ts';
import type { Check, ForeignKey, Index, Relation, Table } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { addColumn, alterIdentity, dropColumn, dropExpression, dropNotNull, setDefault } from './alter-column.ts';
import { changeTypes, readTypeChange, setExpression, type TypeChange } from './alter-type.ts';
import { alterComposite, refuseIfTyped, setTypeOfTable } from './composite-types.ts';
import { addConstraints, setNotNull, validateCheck } from './constraints.ts';
import { residenceOf } from './create-table.ts';
import { whole } from './dependencies.ts';
import { drop } from './drop.ts';
import type { SchemaEdit } from './edit.ts';
import { timingOf, validateForeignKey } from './foreign-keys.ts';
import { refuseIfMaterialized } from './materialized-views.ts';
import { changeOwner } from './owners.ts';
import { attachIndex, attachPartition, detachPartition } from './partitions.ts';
import { rowSecurityChange } from './policies.ts';
import { changeOptions, markClustered, setReplicaIdentity } from './reindex.ts';
import { rewriteTables } from './table-rows.ts';
import { FIRING_COMMANDS, setFiring } from './triggers.ts';
import { setLogged, tuneColumn, tuneIndexColumn } from './tuning.ts';
import { alterView } from './view-options.ts';

export type FoundConstraint =
  | { readonly kind: 'check'; readonly check: Check }
  | { readonly kind: 'foreign key'; readonly key: ForeignKey }
  | { readonly kind: 'key'; readonly index: Index }
  | { readonly kind: 'not null'; readonly position: number };

/** Commands for which ONLY makes sense on a table with partitions. */
const LOCAL = ['AT_ColumnDefault', 'AT_AttachPartition', 'AT_DetachPartition', 'AT_SetAccessMethod'];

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

export function refuseOnly(edit: SchemaEdit, table: Table, only: boolean): void {
  if (!only || edit.schema.partitionsOf(table).length === 0) return;
  throw unsupported('this change to ONLY a partitioned table, without its partitions');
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
      refuseOnly(edit, relation, only && !suitsOnly(edit.schema, relation, command));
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
    case 'AT_AlterConstraint':
      return alterConstraint(edit, table, command);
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

function findConstraint(schema: Schema, table: Table, name: string): FoundConstraint | undefined {
  const check = table.checks.find((candidate) => candidate.name === name);
  if (check) return { kind: 'check', check };
  const key = table.foreignKeys.find((candidate) => candidate.name === name);
  if (key) return { kind: 'foreign key', key };
  const index = schema.indexesOf(table).find((candidate) => candidate.constraint && candidate.name === name);
  if (index) return { kind: 'key', index };
  const position = table.columns.findIndex(({ notNull }) => notNull?.name === name);
  return position < 0 ? undefined : { kind: 'not null', position };
}

function missingConstraint(table: Table, name: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `constraint "${name}" of relation "${table.name}" does not exist`);
}

export function requireConstraint(schema: Schema, table: Table, name: string): FoundConstraint {
  const found = findConstraint(schema, table, name);
  if (!found) throw missingConstraint(table, name);
  return found;
}

function* dropConstraint(edit: SchemaEdit, table: Table, { name = '', missing_ok, behavior }: AlterTableCmd): Task {
  const [found, ...above] = lineageOf(edit.schema, table).map((member) => findConstraint(edit.schema, member, name));
  if (found ? found.kind === 'key' && found.index.parent : above.some((other) => other && other.kind !== 'key')) {
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `cannot drop inherited constraint "${name}" of relation "${table.name}"`,
    );
  }
  if (!found) {
    if (!missing_ok) throw missingConstraint(table, name);
    edit.notice(`${missingConstraint(table, name).message}, skipping`);
  } else if (found.kind === 'not null') {
    yield* dropNotNull(edit, table, found.position);
  } else {
    yield* drop(
      edit,
      [found.kind === 'key' ? whole(found.index) : { kind: 'constraint', object: table, name }],
      behavior === 'DROP_CASCADE',
    );
  }
}

/** Changes a check or foreign key of the table, whichever has the name. */
export function changeConstraint(
  edit: SchemaEdit,
  table: Table,
  name: string,
  change: Partial<Check & ForeignKey>,
): void {
  edit.changeTable(table, ({ checks, foreignKeys }) => ({
    checks: checks.map((check) => (check.name === name ? { ...check, ...change } : check)),
    foreignKeys: foreignKeys.map((key) => (key.name === name ? { ...key, ...change } : key)),
  }));
}

function* alterConstraint(edit: SchemaEdit, table: Table, command: AlterTableCmd): Task {
  const change = bodyOf(command.def, 'ATAlterConstraint');
  const name = change?.conname ?? command.name ?? '';
  const found = requireConstraint(edit.schema, table, name);
  if (change?.alterEnforceability || change?.alterInheritability)
    throw unsupported('changing whether a constraint is enforced or inherited');
  if (found.kind === 'foreign key') {
    yield* edit.lock(edit.schema.get('table', found.key.parent));
    if (!change && found.key.unchecked) yield* validateForeignKey(edit, table, found.key);
  } else if (change || found.kind === 'key') {
    const wanted = change ? 'a foreign key' : 'a foreign key, check, or not-null';
    throw new SqlError(
      SqlState.wrongObjectType,
      `constraint "${name}" of relation "${table.name}" is not ${wanted} constraint`,
    );
  } else if (found.kind === 'check' && found.check.unchecked) {
    yield* validateCheck(edit, table, found.check);
  }
  changeConstraint(edit, table, name, change ? { timing: timingOf(change) } : { unchecked: undefined });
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
