// What the cluster knows of its databases, users and settings.
// 1. Reads are answered from memory, and see every change whose promise has resolved.
// 2. A change is durable when its promise resolves. Records are replaced, never modified.
import type { Catalog, DatabaseRecord } from '../executor/catalog.ts';
import type { OptionChanges, StoredOptions } from '../governor/options.ts';

export const ADMIN_USER = 'admin';

export interface UserRecord {
  readonly name: string;
  readonly isAdministrator: boolean;
  readonly canLogIn: boolean;
  /** As made by `createVerifier`, or null for a user without a password. */
  readonly verifier: string | null;
}

/** Records to add or replace, and users to remove, all or none. */
export interface CatalogEdit {
  readonly databases?: readonly DatabaseRecord[];
  readonly users?: readonly UserRecord[];
  readonly droppedUsers?: readonly UserRecord[];
}

export interface ClusterCatalog {
  readonly nodeId: string;
  /** What ALTER SYSTEM has set. */
  readonly settings: StoredOptions;
  user(name: string): UserRecord | undefined;
  users(): UserRecord[];
  databaseById(id: string): DatabaseRecord | undefined;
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
  /** `decide` reads this catalog, which does not change before its edit is stored. It may throw a SqlError. */
  edit(decide: () => CatalogEdit): Promise<CatalogEdit>;
  close(): Promise<void>;
}
