// What the cluster knows of its databases, users and settings.
// 1. Reads are answered from memory, and see every change whose promise has resolved.
// 2. A change is durable when its promise resolves. Records are replaced, never modified.
import type { Catalog, DatabaseRecord } from '../executor/catalog.ts';
import type { OptionChanges, StoredOptions } from '../governor/options.ts';

export const ADMIN_USER = 'admin';

export interface UserRecord {
  readonly name: string;
  readonly isAdministrator: boolean;
  /** As made by `createVerifier`. */
  readonly verifier: string;
}

export interface ClusterCatalog {
  readonly nodeId: string;
  /** What ALTER SYSTEM has set. */
  readonly settings: StoredOptions;
  user(name: string): UserRecord | undefined;
  database(name: string): DatabaseRecord | undefined;
  databases(): DatabaseRecord[];
  /** Ids of dropped databases whose files may still be on this node. */
  tombstones(): string[];

  createDatabase: Catalog['createDatabase'];
  /** Gives the new record, or nothing if there is no such database. */
  alterDatabase(name: string, changes: OptionChanges): Promise<DatabaseRecord | undefined>;
  /** Leaves a tombstone in the record's place. */
  dropDatabase(record: DatabaseRecord): Promise<void>;
  clearTombstone(databaseId: string): Promise<void>;
  alterSystem(changes: OptionChanges): Promise<void>;
  close(): Promise<void>;
}
