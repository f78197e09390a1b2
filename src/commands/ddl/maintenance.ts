// Commands on tables that leave their definitions alone, and so need no lock on the schema.

import type { ConstraintsSetStmt, LockStmt, TruncateStmt, VacuumStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { constraintId } from '../../executor/schema/deferred-queue.ts';
import { topmostIndex } from '../../executor/schema/indexes.ts';
import { SCHEMA_TREE, WHOLE } from '../../executor/schema/layout.ts';
import { lockOf } from '../../executor/schema/table-locks.ts';
import { requireSnapshotIsNewest } from '../../executor/schema/transaction-schema.ts';
import { checkDeferred } from '../../executor/write/deferred.ts';
import { beginChange, endChange } from '../../executor/write/trigger-events.ts';
import { type RelationTriggers, triggersOf } from '../../executor/write/triggers.ts';
import { requireColumn, requireRelation, requireTable } from '../../sql/bind/command-names.ts';
import { bodiesOf, namesOf } from '../../sql/bind/command-syntax.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { familyOf, lineageOf } from '../../sql/schema/partitions.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { triggersOn } from '../../sql/schema/triggers.ts';
import type { LockMode } from '../../storage/contract.ts';
import type { CommandFrame } from '../frame.ts';
import { refuseIfChecksPending, refuseIfInUse, type SchemaEdit } from './edit.ts';
import { refuseInTransactionBlock } from './indexes.ts';
import { restartSequence, sequencesOwnedBy } from './sequences.ts';

/** PostgreSQL numbers its table locks from ACCESS SHARE, 1. Those from SHARE up keep writers out. */
const SHARE = 5;
/** It lets writers in, but not a second holder. */
const SHARE_UPDATE_EXCLUSIVE = 4;

/** ROW EXCLUSIVE, which a write takes. */
const ROW_EXCLUSIVE = 3;

/** Any one of them will do. */
function privilegesToLock(mode: number): number {
  const { SELECT, INSERT, UPDATE, DELETE, TRUNCATE, MAINTAIN } = Privilege;
  return UPDATE | DELETE | TRUNCATE | MAINTAIN | (mode <= ROW_EXCLUSIVE ? INSERT : 0) | (mode === 1 ? SELECT : 0);
}

function lockModeOf(mode: number): LockMode {
  if (mode >= SHARE) return 'update';
  return mode === SHARE_UPDATE_EXCLUSIVE ? 'noKeyUpdate' : 'keyShare';
}

/** Locks the tables that `find` gives, again if the schema has moved meanwhile. */
function* lockNewest(
  frame: CommandFrame,
  mode: LockMode,
  noWait: boolean,
  find: (names: NameEnvironment) => Task<Table[]>,
): Task<Table[]> {
  const { schemaAccess: access } = frame;
  for (;;) {
    const schema = yield* access.load(frame.transaction.latest);
    const tables = yield* find(frame.withSchema(schema).names);
    for (const table of tables) {
      if (sliceOver(10)) yield;
      if (frame.transaction.tryLock(lockOf(schema, table), WHOLE, mode)) continue;
      if (noWait) throw new SqlError(SqlState.lockNotAvailable, `could not obtain lock on relation "${table.name}"`);
      yield* frame.transaction.lock(lockOf(schema, table), WHOLE, mode, frame.lockTimeoutMs);
    }
    if (access.isNewest) return tables;
  }
}

export function* lockTables(frame: CommandFrame, { relations, mode = 0, nowait = false }: LockStmt): Task {
  if (!frame.inTransactionBlock) {
    throw new SqlError(SqlState.noActiveSqlTransaction, 'LOCK TABLE can only be used in transaction blocks');
  }
  yield* lockNewest(frame, lockModeOf(mode), nowait, function* find(names) {
    const tables: Table[] = [];
    for (const range of bodiesOf(relations, 'RangeVar')) {
      const table = requireTable(names, range);
      requirePrivilege(names, table, privilegesToLock(mode));
      tables.push(table);
      if (sliceOver(10)) yield;
    }
    return tables;
  });
}

/** `edit` is given for RESTART IDENTITY. */
export function* truncate(frame: CommandFrame, statement: TruncateStmt, edit?: SchemaEdit): Task {
  const tables = yield* lockNewest(frame, 'update', false, (names) => tablesToTruncate(frame, names, statement));
  const schema = frame.schemaAccess.current;
  const { transaction, view } = frame;
  requireSnapshotIsNewest(transaction, view, SCHEMA_TREE);
  const firing = frame.withSchema(schema);
  const triggered: RelationTriggers[] = [];
  for (const table of tables) {
    refuseIfInUse(frame, schema, table, 'TRUNCATE');
    const triggers = yield* triggersOf(firing.names, table);
    if (triggers) triggered.push(triggers);
    if (sliceOver(10)) yield;
  }
  if (triggered.length > 0) firing.writes = tables;
  for (const triggers of triggered) yield* beginChange(firing, triggers, { event: 'TRUNCATE' });
  for (const table of tables) {
    refuseIfChecksPending(frame, schema, table, 'TRUNCATE');
    for (const { storage } of [table, ...schema.indexesOf(table)]) if (storage) transaction.clear(storage);
    if (edit) for (const sequence of sequencesOwnedBy(schema, table)) restartSequence(edit, sequence);
    if (sliceOver(50)) yield;
  }
  for (const triggers of triggered) yield* endChange(firing, triggers, { event: 'TRUNCATE' });
}

function* tablesToTruncate(
  frame: CommandFrame,
  names: NameEnvironment,
  { relations, behavior }: TruncateStmt,
): Task<Table[]> {
  const { schema } = names;
  const tables = new Set<Table>();
  for (const range of bodiesOf(relations, 'RangeVar')) {
    const table = requireTable(names, range);
    requirePrivilege(names, table, Privilege.TRUNCATE);
    if (table.partitioning && !range.inh)
      throw new SqlError(SqlState.wrongObjectType, 'cannot truncate only a partitioned table');
    for (const member of familyOf(schema, table)) tables.add(member);
    if (sliceOver(10)) yield;
  }
  for (const table of tables) {
    for (const child of lineageOf(schema, table).flatMap((member) => schema.referencing(member))) {
      if (tables.has(child)) continue;
      if (behavior !== 'DROP_CASCADE') {
        throw new SqlError(
          SqlState.featureNotSupported,
          'cannot truncate a table referenced in a foreign key constraint',
          {
            detail: `Table "${child.name}" references "${table.name}".`,
            hint: `Truncate table "${child.name}" at the same time, or use TRUNCATE ... CASCADE.`,
          },
        );
      }
      requirePrivilege(names, child, Privilege.TRUNCATE);
      frame.notice({
        severity: 'NOTICE',
        code: SqlState.successfulCompletion,
        message: `truncate cascades to table "${child.name}"`,
      });
      for (const member of familyOf(schema, child)) tables.add(member);
    }
    if (sliceOver(10)) yield;
  }
  return [...tables];
}

/** Pages are freed as rows go and row counts are always current, so only the names are left to check. */
export function* vacuum(frame: CommandFrame, { rels, is_vacuumcmd }: VacuumStmt): Task {
  if (is_vacuumcmd) refuseInTransactionBlock({ frame }, 'VACUUM');
  for (const { relation: range, va_cols } of bodiesOf(rels, 'VacuumRelation')) {
    const relation = requireRelation(frame.names, range);
    if (relation.kind === 'table') for (const name of namesOf(va_cols)) requireColumn(relation, name);
    if (sliceOver(10)) yield;
  }
}

export function* setConstraints(frame: CommandFrame, { constraints, deferred = false }: ConstraintsSetStmt): Task {
  const { schema, searchPath } = frame.names;
  if (!frame.inTransactionBlock) {
    const message = 'SET CONSTRAINTS can only be used in transaction blocks';
    frame.notice({ severity: 'WARNING', code: SqlState.noActiveSqlTransaction, message });
  }
  const ids = new Set<string>();
  for (const { schemaname, relname } of bodiesOf(constraints, 'RangeVar')) {
    let exists = false;
    for (const table of schema.objects.values()) {
      if (sliceOver(3)) yield;
      if (
        table.kind !== 'table' ||
        (!(isTemporary(table.oid) && (schemaname ?? 'pg_temp') === 'pg_temp') &&
          !(schemaname ? [schemaname] : searchPath).includes(schema.get('namespace', table.namespace).name))
      )
        continue;
      const trigger = triggersOn(schema, table).find(({ name, constraint }) => constraint && name === relname);
      const key = trigger?.constraint
        ? { ...trigger.constraint, name: trigger.name }
        : table.foreignKeys.find(({ name }) => name === relname);
      if (!key && ![...table.checks, ...schema.indexesOf(table)].some(({ name }) => name === relname)) continue;
      exists = true;
      const index = schema.indexesOf(table).find(({ name, timing }) => timing && name === relname);
      const topmost = index && topmostIndex(index, schema);
      if (topmost) ids.add(constraintId(topmost.table, topmost));
      else if (key && key.timing !== 'immediate') ids.add(constraintId(trigger?.relation ?? table.oid, key));
      else if (deferred) throw new SqlError(SqlState.wrongObjectType, `constraint "${relname}" is not deferrable`);
    }
    if (!exists) throw new SqlError(SqlState.undefinedObject, `constraint "${relname}" does not exist`);
  }
  const named = constraints && [...ids];
  if (deferred) frame.deferred.setTiming(named, true);
  else yield* checkDeferred(frame, named);
}
