// Undoing: copies of a database from now or from its past, rewinding it, and bringing a dropped one back.

import { SqlError, SqlState } from '../base/errors.ts';
import type { StoredOptions } from '../governor/options.ts';
import type { ClusterCatalog, UserRecord } from './contract.ts';
import type { DatabaseRecord } from './databases.ts';

/** A database whose files are still kept. */
export interface DroppedDatabase {
  readonly database: DatabaseRecord;
  readonly droppedAtMs: number;
  readonly expiresAtMs: number;
}

export interface NewDatabase {
  readonly name: string;
  readonly owner: string;
  readonly options: StoredOptions;
}

/** Times are Unix ms. A dropped `database` is given by its name or its id. */
export type Recovery = { readonly database: string } & (
  | ({ readonly kind: 'branch'; readonly atMs?: number } & NewDatabase)
  | { readonly kind: 'rewind'; readonly atMs: number }
  | { readonly kind: 'undrop'; readonly name?: string }
  | { readonly kind: 'purge' }
);

export interface Recovered {
  /** Of the database that has been made, rewound or brought back. */
  readonly name: string;
  /** After a rewind, the time to which another would undo it. */
  readonly undoMs?: number;
  readonly warning?: string;
}

export interface RecoveryCatalog {
  /** It needs an administrator. It cannot be cancelled. */
  recover(sessionId: number, request: Recovery): Promise<Recovered>;
  /** All for an administrator. Others see those that they owned. */
  droppedDatabases(sessionId: number): Promise<DroppedDatabase[]>;
  /** Deletes history, and then dropped databases if it may, until the node's disk has this many bytes free or none is left. */
  makeRoom(bytes: number, mayPurge: boolean): Promise<void>;
}

/** Those that can still be brought back, the last to be dropped first. */
export function keptDropped(catalog: ClusterCatalog): DroppedDatabase[] {
  const nowMs = Date.now();
  const kept = catalog.dropped().filter(({ expiresAtMs }) => expiresAtMs > nowMs);
  return kept.sort((a, b) => b.droppedAtMs - a.droppedAtMs);
}

export function findDropped(catalog: ClusterCatalog, nameOrId: string): DroppedDatabase[] {
  const found = keptDropped(catalog).filter(({ database }) => [database.name, database.id].includes(nameOrId));
  if (found.length > 0) return found;
  const hint = catalog.database(nameOrId)
    ? 'A database of that name exists, and has not been dropped.'
    : 'sys.dropped_databases lists those that are still kept.';
  throw new SqlError(SqlState.invalidCatalogName, `there is no dropped database "${nameOrId}"`, { hint });
}

/** The record without the users who have been dropped since. The heir takes it if its owner is one of them. */
export function undropped(catalog: ClusterCatalog, record: DatabaseRecord, heir: UserRecord): DatabaseRecord {
  const exists = (id: string): boolean => catalog.userById(id) !== undefined;
  const { id: ownerId, name: owner } = catalog.userById(record.ownerId) ?? heir;
  // A backup of the database may have been restored meanwhile, with its tokens.
  const inUse = new Set(catalog.databases().flatMap(({ tokens = [] }) => tokens.map(({ digest }) => digest)));
  return {
    ...{ ...record, owner, ownerId },
    granteeIds: record.granteeIds?.filter(exists),
    entrantIds: record.entrantIds?.filter(exists),
    tokens: record.tokens?.filter(({ userId, digest }) => exists(userId) && !inUse.has(digest)),
    defaults: record.defaults?.filter(({ user }) => !user || exists(user.id)),
  };
}

export function duplicateDatabase(name: string, hint?: string): SqlError {
  return new SqlError(SqlState.duplicateDatabase, `database "${name}" already exists`, { hint });
}

export function noSuchOwner(owner: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `role "${owner}" does not exist`);
}
