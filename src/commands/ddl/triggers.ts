// CREATE TRIGGER, and finding, renaming, enabling and disabling one.

import type { AlterTableCmd, CreateTrigStmt, RangeVar } from '@pgsql/types';
import { SqlError, SqlState, type SqlStateCode, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import {
  findColumn,
  findNamespace,
  lookUpRelation,
  missingColumn,
  missingNamespace,
  requireRelation,
} from '../../sql/bind/command-names.ts';
import { bodiesOf, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { builtinName, writtenName } from '../../sql/bind/names.ts';
import { routinesOnPath } from '../../sql/bind/routine-names.ts';
import { NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import { defineCondition } from '../../sql/define/define.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Relation, Table, View } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { type Firing, isInput, type RoutineReference, type Trigger } from '../../sql/schema/routines.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { nodesOf } from '../../sql/schema/tree-walk.ts';
import {
  firingOf,
  NEW_ROW,
  OLD_ROW,
  SUPPRESS_UPDATES,
  TRIGGER_BITS,
  triggersOn,
  UPDATE_VECTOR,
} from '../../sql/schema/triggers.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { SchemaEdit } from './edit.ts';
import { claimConstraintName } from './naming.ts';

type Shape = Pick<Trigger, 'timing' | 'level' | 'events'>;

function shapeOf({ timing = 0, row, events = 0 }: CreateTrigStmt): Shape {
  return {
    timing: timing & TRIGGER_BITS.BEFORE ? 'BEFORE' : timing & TRIGGER_BITS['INSTEAD OF'] ? 'INSTEAD OF' : 'AFTER',
    level: row ? 'ROW' : 'STATEMENT',
    events: (['INSERT', 'DELETE', 'UPDATE', 'TRUNCATE'] as const).filter((event) => events & TRIGGER_BITS[event]),
  };
}

function checkRelation(relation: Relation, { timing, level, events }: Shape, statement: CreateTrigStmt): Table | View {
  const refuse = (detail: string): SqlError =>
    new SqlError(SqlState.wrongObjectType, `"${relation.name}" is a ${relation.kind}`, { detail });
  if (relation.kind === 'view') {
    if (level === 'ROW' && timing !== 'INSTEAD OF')
      throw refuse('Views cannot have row-level BEFORE or AFTER triggers.');
    if (events.includes('TRUNCATE')) throw refuse('Views cannot have TRUNCATE triggers.');
  } else if (relation.kind !== 'table' || relation.materialized) {
    throw new SqlError(SqlState.wrongObjectType, `relation "${relation.name}" cannot have triggers`);
  } else if (timing === 'INSTEAD OF') throw refuse('Tables cannot have INSTEAD OF triggers.');
  const lacks = (message: string): SqlError => new SqlError(SqlState.featureNotSupported, message);
  if (level === 'ROW' && events.includes('TRUNCATE')) throw lacks('TRUNCATE FOR EACH ROW triggers are not supported');
  if (timing !== 'INSTEAD OF') return relation;
  if (level !== 'ROW') throw lacks('INSTEAD OF triggers must be FOR EACH ROW');
  if (statement.whenClause) throw lacks('INSTEAD OF triggers cannot have WHEN conditions');
  if (statement.columns) throw lacks('INSTEAD OF triggers cannot have column lists');
  return relation;
}

function readTransitions(
  relation: Table | View,
  shape: Shape,
  statement: CreateTrigStmt,
): Pick<Trigger, 'oldTable' | 'newTable'> {
  const names: { oldTable?: string; newTable?: string } = {};
  const { featureNotSupported: lacking, invalidObjectDefinition: invalid } = SqlState;
  const { timing, level, events } = shape;
  for (const { name = '', isNew, isTable } of bodiesOf(statement.transitionRels, 'TriggerTransition')) {
    if (relation.kind === 'view') {
      const detail = 'Triggers on views cannot have transition tables.';
      throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is a view`, { detail });
    }
    const [key, word, event] = isNew
      ? (['newTable', 'NEW', 'INSERT'] as const)
      : (['oldTable', 'OLD', 'DELETE'] as const);
    const rules: [isBroken: unknown, code: SqlStateCode, message: string][] = [
      [!isTable, lacking, 'ROW variable naming in the REFERENCING clause is not supported'],
      [
        level === 'ROW' && (relation.partitioning ?? relation.partitionOf),
        lacking,
        'ROW triggers with transition tables are not supported on partitions or partitioned tables',
      ],
      [timing !== 'AFTER', invalid, 'transition table name can only be specified for an AFTER trigger'],
      [events.includes('TRUNCATE'), lacking, 'TRUNCATE triggers with transition tables are not supported'],
      [events.length > 1, lacking, 'transition tables cannot be specified for triggers with more than one event'],
      [statement.columns, lacking, 'transition tables cannot be specified for triggers with column lists'],
      [
        events[0] !== event && events[0] !== 'UPDATE',
        invalid,
        `${word} TABLE can only be specified for ${isNew ? 'an' : 'a'} ${event} or UPDATE trigger`,
      ],
      [names[key], invalid, `${word} TABLE cannot be specified multiple times`],
      [Object.values(names).includes(name), invalid, 'OLD TABLE name and NEW TABLE name cannot be the same'],
    ];
    const broken = rules.find(([isBroken]) => isBroken);
    if (broken) throw new SqlError(broken[1], broken[2]);
    names[key] = name;
  }
  return names;
}

function checkCondition({ tree }: StoredExpression, table: Table, { timing, level, events }: Shape): void {
  const refuse = (message: string): SqlError => new SqlError(SqlState.invalidObjectDefinition, message);
  for (const node of nodesOf(tree)) {
    if (node.kind !== 'column' && node.kind !== 'wholeRow' && node.kind !== 'tableOid') continue;
    if (level === 'STATEMENT') throw refuse("statement trigger's WHEN condition cannot reference column values");
    if (node.source === OLD_ROW && events.includes('INSERT'))
      throw refuse("INSERT trigger's WHEN condition cannot reference OLD values");
    if (node.source !== NEW_ROW) continue;
    if (events.includes('DELETE')) throw refuse("DELETE trigger's WHEN condition cannot reference NEW values");
    if (timing !== 'BEFORE') continue;
    if (node.kind === 'tableOid')
      throw unsupported("a BEFORE trigger's WHEN condition that names NEW's system columns");
    if ((node.kind === 'column' ? [table.columns[node.position]] : table.columns).some(({ generated }) => generated))
      throw refuse("BEFORE trigger's WHEN condition cannot reference NEW generated columns");
  }
}

function triggerFunction(names: NameEnvironment, { funcname }: CreateTrigStmt): RoutineReference {
  if ([SUPPRESS_UPDATES, ...UPDATE_VECTOR].includes(builtinName(funcname))) return builtinName(funcname);
  const parts = namesOf(funcname);
  const routine = routinesOnPath(parts, names)
    .flat()
    .find(({ parameters }) => !parameters.some(isInput));
  if (!routine) throw new SqlError(SqlState.undefinedFunction, `function ${parts.join('.')}() does not exist`);
  requirePrivilege(names, routine, Privilege.EXECUTE);
  if (routine.result === Types.trigger.oid) return routine.oid;
  throw new SqlError(SqlState.invalidObjectDefinition, `function ${parts.join('.')} must return type trigger`);
}

function columnsOf(relation: Table | View, written: readonly string[]): number[] {
  return written.map((name, i) => {
    const position = findColumn(relation, name);
    if (position < 0) throw missingColumn(relation, name);
    if (written.indexOf(name) === i) return position;
    throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`);
  });
}

/** The relations for which a trigger fires. */
function reachOf(schema: Schema, relation: Table | View, { level }: Pick<Trigger, 'level'>): readonly (Table | View)[] {
  return relation.kind === 'table' && level === 'ROW' ? familyOf(schema, relation) : [relation];
}

function nameTaken(name: string, relation: Relation): SqlError {
  return new SqlError(SqlState.duplicateObject, `trigger "${name}" for relation "${relation.name}" already exists`);
}

/** Gives the triggers of that name, among the relations that the new one will reach. */
function* namesakes(
  schema: Schema,
  relation: Table | View,
  trigger: Pick<Trigger, 'name' | 'level'>,
): Task<Map<Trigger, Relation>> {
  const found = new Map<Trigger, Relation>();
  for (const member of reachOf(schema, relation, trigger)) {
    const other = triggersOn(schema, member).find(({ name }) => name === trigger.name);
    if (other && !found.has(other)) found.set(other, member);
    if (sliceOver(5)) yield;
  }
  return found;
}

export function* createTrigger(edit: SchemaEdit, statement: CreateTrigStmt): Task {
  const { names, schema } = edit;
  const { trigname: name = '', whenClause, constrrel, deferrable, initdeferred } = statement;
  const shape = shapeOf(statement);
  const relation = checkRelation(requireRelation(names, statement.relation), shape, statement);
  requirePrivilege(names, relation, Privilege.TRIGGER);
  edit.createIn(relation.namespace);
  if (relation.kind === 'table') yield* edit.lock(relation, 'trigger');
  const transitions = readTransitions(relation, shape, statement);
  const table = relation.kind === 'table' ? relation : NO_COLUMNS;
  const when = whenClause && defineCondition(whenClause, table, names);
  if (when) checkCondition(when, table, shape);
  const routine = triggerFunction(names, statement);
  let replaced: Trigger | undefined;
  for (const [other, holder] of yield* namesakes(schema, relation, { name, ...shape })) {
    if (!statement.replace || other.constraint || other.relation !== holder.oid) throw nameTaken(name, holder);
    if (holder === relation) replaced = other;
    else edit.remove(other);
  }
  const count = schema.triggersOf(relation.oid).length + 1;
  if (count > LIMITS.triggersPerRelation && !replaced)
    throw overLimit('the number of triggers on one relation', count, LIMITS.triggersPerRelation);
  if (statement.isconstraint) claimConstraintName(schema, relation as Table, name);
  const timing = initdeferred ? 'deferred' : deferrable ? 'deferrable' : 'immediate';
  edit.put<Trigger>({
    kind: 'trigger',
    oid: replaced?.oid ?? edit.newOid(),
    name,
    comment: replaced?.comment,
    relation: relation.oid,
    ...shape,
    ...transitions,
    columns: statement.columns && columnsOf(relation, namesOf(statement.columns)),
    when,
    routine,
    args: namesOf(statement.args),
    constraint: statement.isconstraint
      ? { oid: edit.newOid(), timing, from: constrrel && requireRelation(names, constrrel).oid }
      : undefined,
    firing: 'origin',
  });
}

function missingTrigger(name: string, relation: Relation): SqlError {
  return new SqlError(SqlState.undefinedObject, `trigger "${name}" for table "${relation.name}" does not exist`);
}

function triggerNamed(schema: Schema, relation: Relation, name: string): Trigger | undefined {
  if (relation.kind !== 'table' && relation.kind !== 'view') return undefined;
  return triggersOn(schema, relation).find((trigger) => trigger.name === name);
}

/** For DROP. The parts are those of the relation's name, and then the trigger's. Gives the error for a missing one. */
export function findTrigger(names: NameEnvironment, parts: readonly string[], ifExists: boolean): Trigger | SqlError {
  const range = rangeOf(parts.slice(0, -1));
  const name = parts[parts.length - 1];
  if (range.schemaname !== undefined && !findNamespace(names, range.schemaname))
    return missingNamespace(range.schemaname);
  const relation = lookUpRelation(names, range);
  if (!relation) return new SqlError(SqlState.undefinedTable, `relation "${writtenName(range)}" does not exist`);
  const trigger = triggerNamed(names.schema, relation, name);
  if (!trigger && !ifExists) return missingTrigger(name, relation);
  if (!trigger)
    return new SqlError(
      SqlState.undefinedObject,
      `trigger "${name}" for relation "${writtenName(range)}" does not exist`,
    );
  if (trigger.relation === relation.oid) return trigger;
  const owner = `trigger ${name} on table ${names.schema.get('table', trigger.relation).name}`;
  const message = `cannot drop trigger ${name} on table ${relation.name} because ${owner} requires it`;
  throw new SqlError(SqlState.dependentObjectsStillExist, message, { hint: `You can drop ${owner} instead.` });
}

export function requireOwnTrigger(
  { names, schema }: SchemaEdit,
  range: RangeVar | undefined,
  name: string,
  action: string,
): Trigger {
  const relation = requireRelation(names, range);
  const trigger = triggerNamed(schema, relation, name);
  if (!trigger) throw missingTrigger(name, relation);
  if (trigger.relation === relation.oid) return trigger;
  throw new SqlError(SqlState.featureNotSupported, `cannot ${action} trigger "${name}" on table "${relation.name}"`, {
    hint: `It belongs to the partitioned table "${schema.get('table', trigger.relation).name}".`,
  });
}

export function* renameTrigger(edit: SchemaEdit, range: RangeVar | undefined, from: string, name: string): Task {
  const trigger = requireOwnTrigger(edit, range, from, 'rename');
  const relation = edit.schema.find(trigger.relation) as Table | View;
  for (const [other, holder] of yield* namesakes(edit.schema, relation, { ...trigger, name }))
    if (other !== trigger) throw nameTaken(name, holder);
  edit.put({ ...trigger, name });
}

/** Before `table` becomes a partition of `parent`, whose row triggers it will have too. */
export function* checkTriggersToAttach(schema: Schema, parent: Table, table: Table): Task {
  const transitional = schema
    .triggersOf(table.oid)
    .find((one) => one.level === 'ROW' && (one.oldTable ?? one.newTable));
  if (transitional) {
    const message = `trigger "${transitional.name}" prevents table "${table.name}" from becoming a partition`;
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  for (const trigger of triggersOn(schema, parent).filter(({ level }) => level === 'ROW'))
    for (const [, holder] of yield* namesakes(schema, table, trigger)) throw nameTaken(trigger.name, holder);
}

export const FIRING_COMMANDS: Readonly<Record<string, Firing>> = {
  AT_EnableTrig: 'origin',
  AT_EnableTrigAll: 'origin',
  AT_EnableTrigUser: 'origin',
  AT_EnableAlwaysTrig: 'always',
  AT_EnableReplicaTrig: 'replica',
  AT_DisableTrig: 'disabled',
  AT_DisableTrigAll: 'disabled',
  AT_DisableTrigUser: 'disabled',
};

/** ENABLE and DISABLE TRIGGER. ALL includes the table's side of its foreign keys, which PostgreSQL enforces by triggers. */
export function* setFiring(
  edit: SchemaEdit,
  table: Table,
  { subtype = 'AT_EnableTrig', name }: AlterTableCmd,
  only: boolean,
): Task {
  const { schema } = edit;
  const firing = FIRING_COMMANDS[subtype];
  edit.ownership.require(table);
  yield* edit.lock(table);
  const members = only ? [table] : familyOf(schema, table);
  const chosen = triggersOn(schema, table).filter((trigger) => name === undefined || trigger.name === name);
  if (name !== undefined && chosen.length === 0) throw missingTrigger(name, table);
  for (const trigger of chosen) {
    const own = members.includes(schema.get('table', trigger.relation)) ? firing : trigger.firing;
    const changed = new Set(members.map(({ oid }) => oid));
    const firingIn = reachOf(schema, schema.get('table', trigger.relation), trigger)
      .map((member) => [member.oid, changed.has(member.oid) ? firing : firingOf(trigger, member)] as const)
      .filter(([, its]) => its !== own);
    edit.put({ ...trigger, firing: own, firingIn: firingIn.length > 0 ? firingIn : undefined });
    if (sliceOver(members.length)) yield;
  }
  for (const member of subtype.endsWith('All') ? members : []) {
    edit.changeTable(member, () => ({ skipsForeignKeys: firing === 'disabled' || undefined }));
    if (sliceOver(10)) yield;
  }
}
