// One command's changes to the schema.
// 1. `schema` is a private copy that changes in place, so an object read before a `put` may be out of date.
// 2. A table is locked before its definition or its rows are changed.
// 3. Nothing is stored until `save`. A command that fails is undone by its transaction's rollback.

import { spanOf } from '../../base/bytes.ts';
import { type Notice, SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { FIRST_TEMPORARY_ID, isTemporary } from '../../base/temporary.ts';
import { type Header, SCHEMA_FORMAT, type SchemaVersion } from '../../executor/schema/cache.ts';
import {
  FIRST_USER_OID,
  HEADER_OID,
  keyOfOid,
  OID_COUNTER,
  PUBLIC_OID,
  SCHEMA_TREE,
  VERSION_COUNTER,
  WHOLE,
} from '../../executor/schema/layout.ts';
import { lockOf, locksForWriting } from '../../executor/schema/table-locks.ts';
import type { TransactionTemporaries } from '../../executor/schema/transaction-temporaries.ts';
import type { PlanEnvironment } from '../../sql/plan/statement.ts';
import { ICU_VERSION } from '../../sql/schema/locales.ts';
import type { Column, Oid, SchemaObject, Storage, Table } from '../../sql/schema/objects.ts';
import { familyOf, rootOf } from '../../sql/schema/partitions.ts';
import { type Schema, TEMPORARY_NAMESPACE } from '../../sql/schema/schema.ts';
import { dependsOnIcu, dependsOnZoneRules } from '../../sql/schema/zone-rules.ts';
import { ZONE_DATA_VERSION } from '../../sql/types/datetime/zones.ts';
import type { Residence, Transaction } from '../../storage/contract.ts';
import type { CommandFrame } from '../frame.ts';
import { Ownership } from './ownership.ts';
import { creatingRole } from './role-names.ts';
import { containerOf, OtherPersistence, refuseTemporaryNeeds, temporaryNamespace } from './temporary.ts';

export class SchemaEdit {
  readonly schema: Schema;
  readonly names: PlanEnvironment;
  readonly frame: CommandFrame;
  readonly transaction: Transaction;
  readonly ownership: Ownership;
  /** Each object that has been put, as it was before the command. */
  readonly originals = new Map<Oid, SchemaObject | undefined>();
  private readonly header: Header;
  /** The same as `schema`, unless the session has temporary objects. */
  private readonly permanent: Schema;
  /** A temporary command may yet be run again, so its notices wait for its end. */
  readonly heldNotices: Notice[] = [];
  /** Whether it says CASCADE, and so may take temporary objects of other sessions with it. */
  cascades = false;
  filling: Oid | undefined = undefined;
  private readonly changed = new Set<Oid>();

  constructor(
    command: CommandFrame,
    { header, schema: permanent }: SchemaVersion,
    schema: Schema,
    readonly isTemporary: boolean,
  ) {
    this.header = header;
    this.permanent = permanent;
    this.schema = schema;
    this.frame = command.withSchema(schema);
    this.names = this.frame.names;
    this.ownership = new Ownership(this.names, () => creatingRole(this), command.isStoredCode);
    this.transaction = command.transaction;
    if (header.version === 0 && !isTemporary) this.changed.add(PUBLIC_OID);
  }

  private get temporaries(): TransactionTemporaries {
    return this.frame.schemaAccess.temporaries as TransactionTemporaries;
  }

  /** To be called with the namespace of an object that is about to be created. */
  createIn(namespace: Oid): void {
    if (isTemporary(namespace) !== this.isTemporary) throw new OtherPersistence();
    if (!this.isTemporary || this.schema.find(TEMPORARY_NAMESPACE)) return;
    this.schema.put(temporaryNamespace(this.temporaries.session.namespaceName));
    this.changed.add(TEMPORARY_NAMESPACE);
  }

  newOid(): Oid {
    if (this.isTemporary) return this.temporaries.session.newOid();
    const oid = nextCount(this.transaction, OID_COUNTER, FIRST_USER_OID);
    if (oid >= FIRST_TEMPORARY_ID)
      throw overLimit('the number of objects ever made in the database', oid, FIRST_TEMPORARY_ID - 1);
    return oid;
  }

  newRowType(): { rowType: Oid; arrayOid: Oid } {
    return { rowType: this.newOid(), arrayOid: this.newOid() };
  }

  /** For a table or index in this namespace. Temporary pages are never resident. */
  newStorage(residence: Residence, namespace: Oid): Storage {
    if (isTemporary(namespace)) return { id: this.temporaries.session.newOid(), residence: 'disk' };
    this.requirePermanent();
    return { id: this.newOid(), residence };
  }

  /** A pair of counters for a sequence in this namespace. */
  newCounter(namespace: Oid): number {
    if (isTemporary(namespace)) {
      this.temporaries.session.newOid();
      return this.temporaries.session.newOid() - 1;
    }
    this.requirePermanent();
    return this.frame.schemaAccess.takeSequenceCounter();
  }

  requirePermanent(): void {
    if (this.isTemporary) throw new OtherPersistence();
  }

  /** A new object gets its owner and default privileges here. Changing an old one takes its owner's rights. */
  put<Kind extends SchemaObject>(given: Kind): Kind {
    const container = containerOf(given);
    if (!isTemporary(container)) this.requirePermanent();
    if (isTemporary(container) !== isTemporary(given.oid)) throw new OtherPersistence();
    const object = this.ownership.admit(given);
    const count = this.schema.objects.size + 1;
    if (count > LIMITS.schemaObjects && !this.schema.objects.has(object.oid)) {
      throw overLimit('the number of objects in the database', count, LIMITS.schemaObjects);
    }
    spend(20);
    if (!this.originals.has(object.oid)) this.originals.set(object.oid, this.schema.find(object.oid));
    this.schema.put(object);
    this.changed.add(object.oid);
    return object;
  }

  remove(object: SchemaObject): void {
    const { oid } = object;
    this.ownership.require(object);
    if (!isTemporary(oid)) this.requirePermanent();
    this.schema.remove(oid);
    this.changed.add(oid);
  }

  /** The table as it is now. */
  table({ oid }: { readonly oid: Oid }): Table {
    return this.schema.get('table', oid);
  }

  changeTable(table: Table, change: (current: Table) => Partial<Table>): Table {
    const current = this.table(table);
    return this.put({ ...current, ...change(current) });
  }

  /** Changes a column in the table and, unless `only`, in its partitions. */
  *changeColumn(table: Table, position: number, change: Partial<Column>, only = false): Task {
    for (const member of only ? [table] : familyOf(this.schema, table)) {
      this.changeTable(member, ({ columns }) => ({
        columns: columns.with(position, { ...columns[position], ...change }),
      }));
      if (sliceOver()) yield;
    }
  }

  /** Waits for the table's writers to finish, and keeps new ones out. Changing a trigger or dropping a foreign key leaves deferred events valid. */
  *lock(table: Table, changed: 'table' | 'trigger' | 'foreign key' = 'table'): Task {
    if (!isTemporary(table.oid)) this.requirePermanent();
    yield* this.transaction.lock(lockOf(this.schema, table), WHOLE, 'update', this.frame.lockTimeoutMs);
    if (changed === 'trigger') return;
    refuseIfInUse(this.frame, this.schema, table, 'change');
    if (changed === 'table') refuseIfChecksPending(this.frame, this.schema, table, 'change');
    this.frame.schemaAccess.editing?.locks.add(lockOf(this.schema, table).id);
  }

  notice(message: string, code: SqlStateCode = SqlState.successfulCompletion, detail?: string): void {
    const notice: Notice = { severity: 'NOTICE', code, message, detail };
    if (this.isTemporary) this.heldNotices.push(notice);
    else this.frame.notice(notice);
  }

  /** Ends the changes early, so that the routines of the query that fills the new table may make their own. */
  *saveBeforeFilling({ oid }: Table): Task {
    yield* this.save();
    this.filling = oid;
  }

  *save(): Task {
    if (this.filling !== undefined) return;
    if (!this.isTemporary) yield* this.store();
    if (this.schema !== this.permanent) yield* this.temporaries.endChange(this.changed, this.schema, this.permanent);
  }

  private *store(): Task {
    const { transaction } = this;
    let { sizeBytes, zoneRules, icu } = this.header;
    for (const oid of this.changed) {
      if (isTemporary(oid)) continue;
      const key = keyOfOid(oid);
      const old = transaction.latest.get(SCHEMA_TREE, key);
      const oldBytes = old ? old.end - old.start : 0;
      const object = this.schema.find(oid);
      if (this.schema !== this.permanent) {
        if (object) refuseTemporaryNeeds(this.schema, object);
        if (object) this.permanent.put(object);
        else this.permanent.remove(oid);
      }
      if (!object) transaction.delete(SCHEMA_TREE, key);
      const bytes = object ? putEntry(transaction, oid, object) : 0;
      if (bytes > LIMITS.definitionBytes && bytes > oldBytes)
        throw overLimit('the size of a definition in bytes', bytes, LIMITS.definitionBytes);
      sizeBytes += bytes - oldBytes;
      if (!zoneRules && object && dependsOnZoneRules(object)) zoneRules = ZONE_DATA_VERSION;
      if (!icu && object && dependsOnIcu(this.schema, object)) icu = ICU_VERSION;
      if (sliceOver(50)) yield;
    }
    if (sizeBytes > LIMITS.schemaBytes && sizeBytes > this.header.sizeBytes) {
      throw overLimit("the size in bytes of the database's definitions", sizeBytes, LIMITS.schemaBytes);
    }
    const header = {
      format: SCHEMA_FORMAT,
      version: nextCount(transaction, VERSION_COUNTER, 1),
      sizeBytes,
      zoneRules,
      icu,
    };
    putEntry(transaction, HEADER_OID, header);
    this.frame.schemaAccess.endChange({ header, schema: this.permanent });
  }
}

export function nextCount(transaction: Transaction, counter: number, first: number): number {
  const value = Number(transaction.readCounter(counter) ?? first - 1) + 1;
  transaction.writeCounter(counter, value);
  return value;
}

/** Gives its size in bytes. */
export function putEntry(transaction: Transaction, oid: Oid, entry: SchemaObject | Header): number {
  const bytes = Buffer.from(JSON.stringify(entry));
  spend(bytes.length >> 4);
  transaction.put(SCHEMA_TREE, keyOfOid(oid), spanOf(bytes));
  return bytes.length;
}

/** A statement that has called a routine goes on writing its tables as they were. */
export function refuseIfInUse(frame: CommandFrame, schema: Schema, table: Table, action: string): void {
  const { id } = lockOf(schema, table);
  for (let outer = frame.parent; outer; outer = outer.parent) {
    const { writes, names } = outer;
    spend(1 + writes.length);
    if (!writes.some((written) => locksForWriting(names.schema, written).some((lock) => lock.id === id))) continue;
    const message = `cannot ${action} "${table.name}" because it is being used by active queries in this session`;
    throw new SqlError(SqlState.objectInUse, message);
  }
}

/** A deferred check is kept in terms of the table that was written, as that was then. */
export function refuseIfChecksPending(frame: CommandFrame, schema: Schema, table: Table, action: string): void {
  const root = rootOf(schema, table).oid;
  for (const oid of frame.schemaAccess.deferred.state.tables) {
    if (rootOf(schema, schema.get('table', oid)).oid !== root) continue;
    throw new SqlError(SqlState.objectInUse, `cannot ${action} "${table.name}" because it has pending trigger events`, {
      hint: 'Run SET CONSTRAINTS ALL IMMEDIATE first.',
    });
  }
}
