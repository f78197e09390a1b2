// One transaction's schema and table locks.
// 1. A transaction that has changed the schema holds the schema lock, so its own version is the newest there is.
// 2. A writer holds `keyShare` on its tables and a command that redefines them holds `update`,
//    so rows are only ever written under their table's newest definition. Readers need no lock.
// 3. The session's temporary objects are laid over the schemas that `peek`, `load` and `current` give.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { attributesOf, memberOidsOf } from '../../sql/schema/declared-types.ts';
import type { Oid, SchemaObject, Sequence, Table } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { TemporaryObjects } from '../../sql/schema/temporary.ts';
import type { Reader, Transaction, Tree, View } from '../../storage/contract.ts';
import { decodeEntry, type SchemaCache, type SchemaVersion } from './cache.ts';
import { DeferredQueue, type DeferredState } from './deferred-queue.ts';
import { FIRST_SEQUENCE_COUNTER, keyOfOid, SCHEMA_TREE, WHOLE } from './layout.ts';
import type { SessionTemporaries } from './session-temporaries.ts';
import { locksForWriting } from './table-locks.ts';
import { type TemporaryState, TransactionTemporaries } from './transaction-temporaries.ts';

export interface SchemaMark {
  readonly own: SchemaVersion | undefined;
  readonly deferred: DeferredState;
  readonly temporary: TemporaryState | undefined;
}

/** A command that is changing the schema. */
export interface Editing {
  /** How many routines it runs within. */
  readonly routineDepth: number;
  /** The tables that it has locked. */
  readonly locks: Set<Oid>;
  /** `filling` is set once all that is left is to fill that new table. */
  readonly edit: { readonly filling: Oid | undefined };
  readonly outer: Editing | undefined;
}

export class TransactionSchema {
  readonly deferred: DeferredQueue;
  temporaries: TransactionTemporaries | undefined = undefined;
  editing: Editing | undefined = undefined;
  private own: SchemaVersion | undefined = undefined;
  /** The committed version last asked for, and its stamp. */
  private seen: SchemaVersion | undefined = undefined;
  private seenStamp = 0;
  /** Locked tables that are the same in a kept snapshot as in a newer schema. */
  private unchanged: Set<Table> | undefined = undefined;
  private freeCounters: Iterator<number, undefined> | undefined = undefined;

  constructor(
    private readonly cache: SchemaCache,
    readonly transaction: Transaction,
    private readonly session?: SessionTemporaries,
  ) {
    if (session?.store) this.temporaries = new TransactionTemporaries(session, session.store, transaction);
    this.deferred = new DeferredQueue(transaction);
  }

  /** The schema last asked for, or as the running command has changed it so far. */
  get current(): Schema {
    const { schema } = this.version;
    return this.temporaries?.peek(schema) ?? schema;
  }

  private get version(): SchemaVersion {
    return (this.own ?? this.seen) as SchemaVersion;
  }

  /** The schema of a view, or of `transaction.latest`, with the transaction's own changes. Undefined if it needs `load`. */
  peek(reader: Reader): Schema | undefined {
    const permanent = this.peekPermanent(reader);
    return this.temporaries && permanent ? this.temporaries.peek(permanent) : permanent;
  }

  private peekPermanent(reader: Reader): Schema | undefined {
    if (this.own) return this.own.schema;
    const stamp = reader.stamp(SCHEMA_TREE);
    if (this.seen && stamp === this.seenStamp) return this.seen.schema;
    const cached = this.cache.peek(stamp);
    return cached && this.see(cached, stamp);
  }

  *load(reader: Reader): Task<Schema> {
    const permanent = yield* this.loadPermanent(reader);
    return this.temporaries ? yield* this.temporaries.load(permanent) : permanent;
  }

  *loadPermanent(reader: Reader): Task<Schema> {
    return this.peekPermanent(reader) ?? this.see(yield* this.cache.load(reader), reader.stamp(SCHEMA_TREE));
  }

  private see(version: SchemaVersion, stamp: number): Schema {
    this.seen = version;
    this.seenStamp = stamp;
    return version.schema;
  }

  get isNewest(): boolean {
    return this.own !== undefined || this.seenStamp === this.transaction.latest.stamp(SCHEMA_TREE);
  }

  /**
   * Before running a plan that writes `tables` at the view whose schema was last asked for. True means go ahead.
   * Otherwise call `lockForWriting`, and then start again with a new view, its schema and a plan for that.
   */
  tryLockForWriting(tables: readonly Table[]): boolean {
    if (this.lockAllOrNone(tables, this.transaction.lockCount)) return false;
    return this.isNewest || tables.every((table) => this.unchanged?.has(table));
  }

  /**
   * Gives the lock that is in the way, if one is, and then keeps only `kept` locks. A writer that waited with some of
   * its tables locked would deadlock with a migration that goes from one of them to the next.
   */
  private lockAllOrNone(tables: readonly Table[], kept: number): Tree | undefined {
    const { current, transaction } = this;
    for (const table of tables) {
      for (const lock of locksForWriting(current, table)) {
        if (transaction.tryLock(lock, WHOLE, 'keyShare')) continue;
        transaction.unlockTo(kept);
        return lock;
      }
    }
    return undefined;
  }

  /** Throws 40001 if the transaction keeps its snapshot and one of the tables has been redefined since. */
  *lockForWriting(tables: readonly Table[], timeoutMs: number): Task {
    const { current, transaction } = this;
    const locks = tables.flatMap((table) => locksForWriting(current, table));
    const kept = transaction.lockCount;
    for (let busy = this.lockAllOrNone(tables, kept); busy; busy = this.lockAllOrNone(tables, kept))
      yield* transaction.lock(busy, WHOLE, 'keyShare', timeoutMs);
    if (transaction.isolation === 'read committed' || this.isNewest) return;
    const { schema: newest } = yield* this.cache.load(transaction.latest);
    for (const { id } of locks) if (!isTemporary(id)) yield* checkUnchanged(current, newest, id);
    this.unchanged ??= new Set();
    for (const table of tables) this.unchanged.add(table);
  }

  /** Takes the schema lock, and gives a copy of the newest schema that is the transaction's own from now on. */
  *beginChange(view: View, timeoutMs: number): Task<SchemaVersion> {
    const { transaction } = this;
    yield* transaction.lock(SCHEMA_TREE, WHOLE, 'update', timeoutMs);
    if (!this.own) {
      requireSnapshotIsNewest(transaction, view, SCHEMA_TREE);
      this.freeCounters = countersFreeIn(yield* this.loadPermanent(transaction.latest));
    }
    this.own = { header: this.version.header, schema: this.version.schema.fork() };
    return this.own;
  }

  /** For a command that changes only temporary objects, which needs no lock. */
  *beginTemporaryChange(view: View): Task<SchemaVersion> {
    const session = this.session as SessionTemporaries;
    this.temporaries ??= new TransactionTemporaries(session, session.open(), this.transaction);
    yield* this.loadPermanent(view);
    return this.version;
  }

  /** For a write by a routine that a command has called, as from a default or a check. */
  refuseIfBeingEdited(tables: readonly Table[]): void {
    const table = tables.find((one) =>
      locksForWriting(this.current, one).some(({ id }) => this.editing?.locks.has(id)),
    );
    if (table) throw new SqlError(SqlState.objectInUse, `cannot write "${table.name}" while it is being redefined`);
  }

  endChange(version: SchemaVersion): void {
    this.own = version;
    this.cache.offer(version);
  }

  /** A pair of counters that no sequence has, nor would have after any rollback. */
  takeSequenceCounter(): number {
    const counter = this.freeCounters?.next().value;
    if (counter !== undefined) return counter;
    const what = 'the number of sequences made or restarted in one transaction';
    throw overLimit(what, LIMITS.schemaObjects + 1, LIMITS.schemaObjects);
  }

  /** Sequences are outside snapshots, so this gives the newest definition. Undefined once it has been dropped. */
  newestSequence(sequence: Sequence): Sequence | undefined {
    if (this.isNewest || isTemporary(sequence.oid)) return sequence;
    const stored = this.transaction.latest.get(SCHEMA_TREE, keyOfOid(sequence.oid));
    return stored && decodeEntry<Sequence>(stored);
  }

  /** To be taken, and gone back to, along with the transaction's own marks for savepoints. */
  mark(): SchemaMark {
    return { own: this.own, deferred: this.deferred.state, temporary: this.temporaries?.state };
  }

  rollbackTo(mark: SchemaMark): void {
    this.own = mark.own;
    this.deferred.state = mark.deferred;
    this.unchanged = undefined;
    if (this.temporaries) this.temporaries.state = mark.temporary ?? { objects: new TemporaryObjects() };
  }
}

/** What a command makes of the newest state must also be true of a snapshot that the transaction goes on reading. */
export function requireSnapshotIsNewest(transaction: Transaction, view: View, tree: Tree): void {
  if (transaction.isolation === 'read committed') return;
  if (view.stamp(tree) !== transaction.latest.stamp(tree)) throw concurrentChange();
}

function concurrentChange(): SqlError {
  return new SqlError(SqlState.serializationFailure, 'could not serialize access due to concurrent schema change', {
    hint: 'The transaction might succeed if retried.',
  });
}

function* checkUnchanged(before: Schema, after: Schema, oid: Oid): Task {
  const locked = before.find(oid);
  // A view that takes writes by its triggers has no rows of its own to keep in step.
  for (const table of locked?.kind === 'table' ? familyOf(before, locked) : []) {
    if (surroundings(before, table) !== surroundings(after, table)) throw concurrentChange();
    if (sliceOver(10 * table.columns.length)) yield;
  }
}

/** What writing a table depends on, as text, since a decoded object differs from a new one in its absent fields. */
function surroundings(schema: Schema, table: Table): string {
  const oids = (objects: readonly SchemaObject[]): Oid[] => objects.map((object) => object.oid);
  const neighbours = [oids(schema.partitionsOf(table)), oids(schema.referencing(table))];
  // A label that an enum has gained changes nothing for a writer, which reads the others as before.
  const types = new Set(table.columns.map(({ type }) => type));
  const declarations = [];
  for (const oid of types) {
    const declaration = schema.declarationOf(oid);
    if (!declaration || 'labels' in declaration) continue;
    declarations.push(declaration.kind === 'type' ? declaration : attributesOf(declaration));
    for (const member of memberOidsOf(declaration)) types.add(member);
  }
  return JSON.stringify([
    schema.find(table.oid),
    schema.indexesOf(table),
    schema.triggersOf(table.oid),
    neighbours,
    declarations,
  ]);
}

/** Counters outlive rollbacks, so they are reused rather than deleted. That bounds how many a store holds. */
function* countersFreeIn(committed: Schema): Generator<number, undefined> {
  const taken = committed.maps.sequences;
  const afterAll = FIRST_SEQUENCE_COUNTER + 2 * taken.size;
  const first = taken.lastKey === afterAll - 2 ? afterAll : FIRST_SEQUENCE_COUNTER;
  for (let counter = first, given = 0; given < LIMITS.schemaObjects; counter += 2) {
    spend(1);
    if (taken.has(counter)) continue;
    given++;
    yield counter;
  }
}
