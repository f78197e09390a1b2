// One command's changes to the schema.
// 1. `schema` is a private copy that changes in place, so an object read before a `put` may be out of date.
// 2. A table is locked before its definition or its rows are changed.
// 3. Nothing is stored until `save`. A command that fails is undone by its transaction's rollback.

import { spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { type Header, SCHEMA_FORMAT, type SchemaVersion } from '../../executor/schema/cache.ts';
import {
  FIRST_USER_OID,
  HEADER_OID,
  keyOfOid,
  LAST_OID,
  OID_COUNTER,
  PUBLIC_OID,
  SCHEMA_TREE,
  VERSION_COUNTER,
  WHOLE,
} from '../../executor/schema/layout.ts';
import { lockOf } from '../../executor/schema/table-locks.ts';
import type { PlanEnvironment } from '../../sql/plan/statement.ts';
import type { Column, Oid, SchemaObject, Storage, Table } from '../../sql/schema/objects.ts';
import { familyOf, rootOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { dependsOnZoneRules } from '../../sql/schema/zone-rules.ts';
import { ZONE_DATA_VERSION } from '../../sql/types/datetime/zones.ts';
import type { Residence, Transaction } from '../../storage/contract.ts';
import type { CommandFrame } from '../frame.ts';
import { Ownership } from './ownership.ts';

export class SchemaEdit {
  readonly schema: Schema;
  readonly names: PlanEnvironment;
  readonly frame: CommandFrame;
  readonly transaction: Transaction;
  readonly ownership: Ownership;
  /** Each object that has been put, as it was before the command. */
  readonly originals = new Map<Oid, SchemaObject | undefined>();
  private readonly header: Header;
  private readonly changed = new Set<Oid>();

  constructor(command: CommandFrame, { header, schema }: SchemaVersion) {
    this.header = header;
    this.schema = schema;
    this.frame = command.withSchema(schema);
    this.names = this.frame.names;
    this.ownership = new Ownership(this.names);
    this.transaction = command.transaction;
    if (header.version === 0) this.changed.add(PUBLIC_OID);
  }

  newOid(): Oid {
    const oid = nextCount(this.transaction, OID_COUNTER, FIRST_USER_OID);
    if (oid > LAST_OID) throw overLimit('the number of objects ever made in the database', oid, LAST_OID);
    return oid;
  }

  newRowType(): { rowType: Oid; arrayOid: Oid } {
    return { rowType: this.newOid(), arrayOid: this.newOid() };
  }

  newStorage(residence: Residence): Storage {
    return { id: this.newOid(), residence };
  }

  /** A new object gets its owner and default privileges here. Changing an old one takes its owner's rights. */
  put<Kind extends SchemaObject>(given: Kind): Kind {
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

  /** Waits for the table's writers to finish, and keeps new ones out. */
  *lock(table: Table): Task {
    yield* this.transaction.lock(lockOf(this.schema, table), WHOLE, 'update', this.frame.lockTimeoutMs);
    refuseIfChecksPending(this.frame, this.schema, table, 'change');
  }

  notice(message: string, code: SqlStateCode = SqlState.successfulCompletion, detail?: string): void {
    this.frame.notice({ severity: 'NOTICE', code, message, detail });
  }

  *save(): Task {
    const { transaction } = this;
    let { sizeBytes, zoneRules } = this.header;
    for (const oid of this.changed) {
      const key = keyOfOid(oid);
      const old = transaction.latest.get(SCHEMA_TREE, key);
      const oldBytes = old ? old.end - old.start : 0;
      const object = this.schema.find(oid);
      if (!object) transaction.delete(SCHEMA_TREE, key);
      const bytes = object ? putEntry(transaction, oid, object) : 0;
      if (bytes > LIMITS.definitionBytes && bytes > oldBytes)
        throw overLimit('the size of a definition in bytes', bytes, LIMITS.definitionBytes);
      sizeBytes += bytes - oldBytes;
      if (!zoneRules && object && dependsOnZoneRules(object)) zoneRules = ZONE_DATA_VERSION;
      if (sliceOver(50)) yield;
    }
    if (sizeBytes > LIMITS.schemaBytes && sizeBytes > this.header.sizeBytes) {
      throw overLimit("the size in bytes of the database's definitions", sizeBytes, LIMITS.schemaBytes);
    }
    const header = { format: SCHEMA_FORMAT, version: nextCount(transaction, VERSION_COUNTER, 1), sizeBytes, zoneRules };
    putEntry(transaction, HEADER_OID, header);
    this.frame.schemaAccess.endChange({ header, schema: this.schema });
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

/** A deferred check is kept in terms of its tables as they were. */
export function refuseIfChecksPending(frame: CommandFrame, schema: Schema, table: Table, action: string): void {
  const root = rootOf(schema, table).oid;
  for (const oid of frame.schemaAccess.deferred.state.tables) {
    if (rootOf(schema, schema.get('table', oid)).oid !== root) continue;
    throw new SqlError(SqlState.objectInUse, `cannot ${action} "${table.name}" because it has pending trigger events`, {
      hint: 'Run SET CONSTRAINTS ALL IMMEDIATE first.',
    });
  }
}
