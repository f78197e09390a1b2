// The cluster's databases and settings, as an executor needs them. Everything here is plain data.

import type { OptionChanges, StoredOptions } from '../governor/options.ts';
import type { DatabaseDefaults } from './defaults.ts';
import type { RecoveryCatalog } from './recovery.ts';
import type { TierChange } from './tiers.ts';
import type { TokenRecord } from './tokens.ts';
import type { AccessCatalog } from './users.ts';

/** The administrator's database: it holds no tables and is never throttled. It has a record like any other. */
export const SYSTEM_DATABASE = 'system';
/** Another name for it, which clients try by default. */
export const SYSTEM_DATABASE_ALIAS = 'postgres';
/** An administrator who logs in with this set to `on` is let past `max_connections`, so a tenant cannot stop a backup. */
export const RESERVED_CONNECTION = 'stint.reserved_connection';

export interface DatabaseRecord {
  /** A UUID, which is how everything but SQL knows a database. */
  readonly id: string;
  readonly name: string;
  /** The name of the user `ownerId`, for showing. It gives no right. */
  readonly owner: string;
  readonly ownerId: string;
  /** The users who have every right in it besides its owner and the administrators. */
  readonly granteeIds?: readonly string[];
  /** Those who may only enter, and then have what the database itself grants them. */
  readonly entrantIds?: readonly string[];
  readonly options: StoredOptions;
  readonly tokens?: readonly TokenRecord[];
  /** Unix ms. Absent if it was made by the first release. */
  readonly createdAtMs?: number;
  readonly defaults?: readonly DatabaseDefaults[];
}

export type Creation = 'done' | 'duplicate' | 'no such owner';

/**
 * A change has been stored, and given to the executors that it concerns (`Executor.update`, `Executor.configure`),
 * by the time its promise resolves. Options are merged with `applyChanges`.
 * `sessionId` is the session that asks. Its user's right is judged against the catalog on which the change is decided.
 */
export interface Catalog extends AccessCatalog, RecoveryCatalog {
  database(name: string): Promise<DatabaseRecord | undefined>;
  /** Those that the session's user may use. */
  databases(sessionId: number): Promise<DatabaseRecord[]>;
  createDatabase(sessionId: number, name: string, owner: string, options: StoredOptions): Promise<Creation>;
  alterDatabase(sessionId: number, name: string, changes: OptionChanges): Promise<'done' | 'missing'>;
  /** Takes the record away, and then calls `Executor.close` on its owner. The files stay for its `history_retention`. */
  dropDatabase(sessionId: number, name: string, mode: DropMode): Promise<'done' | 'missing' | 'in use'>;
  alterSystem(sessionId: number, changes: OptionChanges): Promise<void>;
  /** False if the change's condition left things as they were. */
  changeTier(sessionId: number, change: TierChange): Promise<boolean>;
  /** Forgets a node that is down for good. */
  dropNode(sessionId: number, nodeId: string): Promise<void>;
  /** Nothing if the rates fit this node, or if it has already said that they do not. */
  newOvercommitment(): Promise<Overcommitment | undefined>;
}

export interface Overcommitment {
  /** The sum of `cpu_rate` over the databases of this node. */
  readonly promisedRate: number;
  readonly capacityRate: number;
}

/**
 * No request to drop a database waits for its sessions, so that the statement which does wait can be cancelled.
 * `force` ends them. `if idle` finds the database in use instead, and keeps newcomers out until the next request.
 * `give up` lets them in again, and drops nothing.
 */
export type DropMode = 'force' | 'if idle' | 'give up';
