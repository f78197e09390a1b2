// What a session gives, and calls, to see the schema, change it, lock tables and copy rows.
//
//   once per database      new SchemaCache()                                      ./cache.ts
//   once per transaction   new TransactionSchema(cache, transaction)              ./access.ts
//   once per session       new SessionSequences(host)                             ../write/sequences.ts
//   a statement            isCommand(node), runCommand(node, context): Task<tag>  ./command.ts
//   COPY                   runCopy(statement, context, client): Task<rows>        ../copy/copy.ts

import type { Notice } from '../base/errors.ts';
import type { Task } from '../base/task.ts';
import type { Run } from '../executor/frame.ts';
import type { TransactionSchema } from '../executor/schema/transaction-schema.ts';
import type { ReferenceEvent } from '../executor/write/reference.ts';
import type { PlanEnvironment } from '../sql/plan/statement.ts';
import type { PlannedStatement } from '../sql/planner.ts';
import type { Sequence, Table } from '../sql/schema/objects.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { Reader, Residence, Transaction } from '../storage/contract.ts';

/** One transaction's dealings with the schema. It needs no closing. */
export interface SchemaAccess {
  readonly transaction: Transaction;
  /** The schema of a view, or of `transaction.latest`, with the transaction's own changes: `peek(r) ?? yield* load(r)`. */
  peek(reader: Reader): Schema | undefined;
  load(reader: Reader): Task<Schema>;

  /**
   * Before running a plan that writes `tables` at the view whose schema was last asked for. True means go ahead.
   * Otherwise call `lockForWriting`, and then start again with a new view, its schema and a plan for that.
   */
  tryLockForWriting(tables: readonly Table[]): boolean;
  /** Throws 40001 if the transaction keeps its snapshot and one of the tables has been redefined since. */
  lockForWriting(tables: readonly Table[], timeoutMs: number): Task;

  /** To be taken, and gone back to, along with the transaction's own marks for savepoints. */
  mark(): SchemaMark;
  rollbackTo(mark: SchemaMark): void;

  /** The value of `Run.deferred`. Before committing: `if (deferred.pending) yield* deferred.check(run)`. */
  readonly deferred: DeferredChecks;

  /** The schema last asked for, or as the running command has changed it so far. */
  readonly current: Schema;
  /** Sequences are outside snapshots, so this gives the newest definition. Undefined once it has been dropped. */
  newestSequence(sequence: Sequence): Sequence | undefined;
}

export type SchemaMark = object;

/** Foreign-key checks that wait for the commit. */
export interface DeferredChecks {
  readonly pending: boolean;
  check(run: Run): Task;
  /** Keeps the event for later if its key is deferred just now. */
  postpone(event: ReferenceEvent): boolean;
}

/** The session as its sequences see it, read at each call. */
export interface SequenceHost {
  readonly schemaAccess: SchemaAccess;
  readonly readOnly: boolean;
}

/** A command takes its own locks, and makes its own checks for read-only transactions and transaction blocks. */
export interface CommandContext {
  readonly schemaAccess: TransactionSchema;
  /** Made as for any statement, and its `afterStatement` is run afterwards as for any. */
  readonly run: Run;
  readonly environment: PlanEnvironment;
  /** Throws unless the transaction may write. */
  admitWrite(action: string): void;
  readonly inTransactionBlock: boolean;
  /** The `system` database holds no objects. */
  readonly isSystemDatabase: boolean;
  /** From `default_table_access_method`. */
  readonly defaultResidence: Residence;
  notice(notice: Notice): void;
  /** To be called before running a query that the user wrote. */
  enforceStrictMode(planned: PlannedStatement, run: Run): void;
}
