// What the cluster knows of its databases, users and settings.
// 1. Reads are answered from memory, and see every change whose promise has resolved.
// 2. A change is durable, and every node's listeners have settled, when its promise resolves.
// 3. Records are replaced, never modified.

import type { ClusterOptions, OptionChanges, StoredOptions } from '../governor/options.ts';
import type { Creation, DatabaseRecord } from './databases.ts';
import type { StoredSettings } from './defaults.ts';
import type { DroppedDatabase } from './recovery.ts';
import type { TierChange } from './tiers.ts';
import type { TokenRecord } from './tokens.ts';

export const ADMIN_USER = 'admin';
/** Of the entries, whether a data folder or etcd holds them. */
export const FORMAT_VERSION = 2;

export interface UserRecord {
  /** A UUID, by which rights and sessions know the user. A new user of an old name has another. */
  readonly id: string;
  readonly name: string;
  readonly isAdministrator: boolean;
  readonly canLogIn: boolean;
  /** As made by `createVerifier`, or null for a user without a password. */
  readonly verifier: string | null;
  /** The last few, newest first. They let nobody in, and tell a client that is out of date from one that guesses. */
  readonly formerVerifiers?: readonly string[];
  /** The password from before a rotation, which still lets the user in. */
  readonly retainedVerifier?: string;
  readonly settings?: StoredSettings;
  /** Never stored: it is set only in the record of a login by token. See logins.ts. */
  readonly token?: Pick<TokenRecord, 'digest' | 'isReadOnly' | 'expiresAtUnixMs'> & {
    readonly databaseId: string;
    readonly databaseName: string;
  };
}

/** Records to add or replace, and users to remove, all or none. */
export interface CatalogEdit {
  readonly databases?: readonly DatabaseRecord[];
  readonly users?: readonly UserRecord[];
  readonly droppedUsers?: readonly UserRecord[];
}

/** One stored item, as JSON. */
export type Entry =
  | { readonly kind: 'settings'; readonly options: ClusterOptions }
  | { readonly kind: 'secret'; readonly secret: string }
  | { readonly kind: 'login'; readonly user: UserRecord }
  | { readonly kind: 'database'; readonly database: DatabaseRecord }
  | ({ readonly kind: 'dropped' } & DroppedDatabase)
  | { readonly kind: 'tombstone'; readonly id: string };

/** A store that this node has made for a new database, and its last commit. */
export interface ReadyFiles {
  readonly id: string;
  readonly tail: { readonly epoch: number; readonly position: number };
}

export interface CatalogChange {
  readonly added: readonly Entry[];
  /** In their new form. */
  readonly replaced: readonly Entry[];
  readonly removed: readonly Entry[];
}

/**
 * Throws unless whoever asked for a change may make it. It is called on the catalog that the change is decided on,
 * which may be newer than the one that let their session in.
 */
export type Authorize = () => unknown;

export interface ClusterCatalog {
  readonly nodeId: string;
  /** What ALTER SYSTEM has set. */
  readonly settings: ClusterOptions;
  /** Random, lasting and the same on every node. No client ever sees it. */
  readonly secret: string;
  user(name: string): UserRecord | undefined;
  userById(id: string): UserRecord | undefined;
  users(): UserRecord[];
  databaseById(id: string): DatabaseRecord | undefined;
  database(name: string): DatabaseRecord | undefined;
  databases(): DatabaseRecord[];
  /** The dropped databases whose files are kept, some of which may have expired. */
  dropped(): DroppedDatabase[];
  /** Ids of purged databases whose files may still be on this node. */
  tombstones(): string[];
  /** Hears of changes made through any node, once they can be read. It must not reject. */
  onChange(listener: (change: CatalogChange) => Promise<void> | void): void;

  createDatabase(
    name: string,
    owner: string,
    options: StoredOptions,
    authorize: Authorize,
    files?: ReadyFiles,
  ): Promise<Creation>;
  /** Gives the new record, or nothing if there is no such database. */
  alterDatabase(name: string, changes: OptionChanges, authorize: Authorize): Promise<DatabaseRecord | undefined>;
  /** Keeps it as dropped for that long, or else leaves a tombstone in the record's place. */
  dropDatabase(record: DatabaseRecord, authorize: Authorize, keptMs?: number): Promise<void>;
  /** Gives the new record. `authorize` gives the user who takes it if its owner is gone. */
  undropDatabase(
    dropped: DroppedDatabase,
    name: string | undefined,
    authorize: () => UserRecord,
  ): Promise<DatabaseRecord>;
  /** Leaves tombstones in the place of those that are still dropped. */
  purgeDatabases(ids: readonly string[], authorize: Authorize): Promise<void>;
  /** This node's files are gone. The tombstones stay if another node's may not be. */
  clearTombstones(databaseIds: readonly string[]): Promise<void>;
  alterSystem(changes: OptionChanges, authorize: Authorize): Promise<void>;
  /** False if the change's condition left things as they were. */
  changeTier(change: TierChange, authorize: Authorize): Promise<boolean>;
  /** `decide` reads this catalog, which does not change before its edit is stored. It may throw a SqlError. */
  edit(decide: () => CatalogEdit): Promise<CatalogEdit>;
  close(): Promise<void>;
}
