// Brings a database's schema to this node's format, time zone rules and ICU before its first statement runs.
// 1. Only a primary does so, by ordinary commits, which its replicas receive like any others.
// 2. The schema changes in the last of them. After a crash before that one, the migration starts again.
// 3. It is a job of the node's, so it leaves the database no debt, and no statement's timeout can keep it from finishing.

import { awaited, type Task } from '../base/task.ts';
import { type Header, SCHEMA_FORMAT, type SchemaCache, storedHeader } from '../executor/schema/cache.ts';
import { ICU_VERSION } from '../sql/schema/locales.ts';
import { ZONE_DATA_VERSION } from '../sql/types/datetime/zones.ts';
import type { Store, Transaction } from '../storage/contract.ts';
import type { Database, DatabaseServices } from './database.ts';

/** Loads the code that rewrites a schema, and gives its work. `transaction` reads the rows and writes the schema. */
export type MigrateSchema = (
  database: Database,
  store: Store,
  schemas: SchemaCache,
  transaction: Transaction,
) => Promise<Task>;

const NO_SESSION = 0;

function headerOf(store: Store): Header | undefined {
  const transaction = store.begin('read committed', NO_SESSION);
  try {
    return storedHeader(transaction.latest);
  } finally {
    transaction.rollback();
  }
}

export function awaitsMigration(store: Store): boolean {
  return (headerOf(store)?.format ?? SCHEMA_FORMAT) < SCHEMA_FORMAT;
}

function isOutdated({ format, zoneRules = ZONE_DATA_VERSION, icu = ICU_VERSION }: Header): boolean {
  return (
    format < SCHEMA_FORMAT || (format === SCHEMA_FORMAT && (zoneRules !== ZONE_DATA_VERSION || icu !== ICU_VERSION))
  );
}

export class SchemaMigration {
  running: Promise<void> | undefined = undefined;
  /** The cache of the opening in which the schema was found to need nothing. */
  private settledFor: object | undefined = undefined;
  private restoredInto: object | undefined = undefined;

  constructor(
    private readonly database: Database,
    private readonly services: Pick<DatabaseServices, 'migrateSchema' | 'perform'>,
  ) {}

  get isSettled(): boolean {
    return this.settledFor === this.database.schemas;
  }

  /** A backup may bring an outdated schema into a database that has been found empty. */
  expectRestore(): void {
    this.restoredInto = this.database.schemas;
    this.settledFor = undefined;
  }

  *settle(store: Store): Task {
    const { schemas } = this.database;
    const header = headerOf(store);
    if (header && isOutdated(header)) {
      this.running ??= this.run(store).finally(() => {
        this.running = undefined;
      });
      yield* awaited(this.running, 'io');
    } else if (header || this.restoredInto !== schemas) {
      this.settledFor = schemas;
    }
  }

  private async run(store: Store): Promise<void> {
    const { database } = this;
    const { schemas } = database;
    // Open from the start, it keeps the store from being closed as idle.
    const transaction = store.begin('read committed', NO_SESSION);
    try {
      const commits = await this.services.migrateSchema(database, store, schemas, transaction);
      database.transactionMemory.limitBytes = 0;
      await this.services.perform(commits);
    } finally {
      transaction.rollback();
      database.configure(database.record);
    }
  }
}
