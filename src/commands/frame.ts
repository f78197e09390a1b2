// What a session gives, and calls, to see the schema, change it, lock tables and copy rows.
//
//   once per database      new SchemaCache()                                      ./cache.ts
//   once per transaction   new TransactionSchema(cache, transaction)              ./access.ts
//   once per session       new SessionSequences(host)                             ../write/sequences.ts
//   a statement            isCommand(node), runCommand(node, context): Task<tag>  ./command.ts
//   COPY                   runCopy(statement, context, client): Task<rows>        ../copy/copy.ts

import type { Notice } from '../base/errors.ts';
import type { Run } from '../executor/frame.ts';
import type { TransactionSchema } from '../executor/schema/transaction-schema.ts';
import type { PlanEnvironment } from '../sql/plan/statement.ts';
import type { PlannedStatement } from '../sql/planner.ts';
import type { Residence } from '../storage/contract.ts';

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
