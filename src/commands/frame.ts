// What a command is given of the session that runs it.

import type { Notice } from '../base/errors.ts';
import type { Task } from '../base/task.ts';
import type { Frame, Writing } from '../executor/frame.ts';
import type { TransactionSchema } from '../executor/schema/transaction-schema.ts';
import type { PlannedStatement } from '../sql/planner.ts';
import type { Table } from '../sql/schema/objects.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { TemporaryObjects } from '../sql/schema/temporary.ts';
import type { Residence } from '../storage/contract.ts';
import type { Caller } from '../tenant/caller.ts';

/** A command takes its own locks, and makes its own checks for read-only transactions and transaction blocks. */
export interface CommandFrame extends Frame, Caller {
  /** With the id of its user, if it is a user of the cluster. */
  readonly currentUser: { readonly name: string; readonly userId?: string };
  readonly schemaAccess: TransactionSchema;
  readonly statementText: string;
  readonly inTransactionBlock: boolean;
  /** The `system` database holds no objects. */
  readonly isSystemDatabase: boolean;
  /** From `default_table_access_method`. */
  readonly defaultResidence: Residence;
  /** Throws unless the transaction may write. Any may, if `tables` are given and are all temporary. */
  admitWrite(action: string, tables?: readonly Table[]): void;
  /** What the database's other sessions have committed. */
  othersTemporaries(): Iterable<TemporaryObjects>;
  notice(notice: Notice): void;
  /** To be called before running a query that the user wrote. */
  enforceStrictMode(planned: PlannedStatement): void;
  /** The same statement, with the same view and memory, after it has waited for or made a newer schema. */
  withSchema(schema: Schema): CommandFrame;
  asStoredCode(definer?: number): CommandFrame;
  runNested<Prepared extends Writing, Outcome>(
    prepare: (frame: CommandFrame) => Task<Prepared>,
    work: (prepared: Prepared, frame: CommandFrame) => Task<Outcome>,
  ): Task<Outcome>;
}
