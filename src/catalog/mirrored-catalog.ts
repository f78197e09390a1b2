// The catalog in memory, and what each change to it comes to. A subclass stores the entries.

import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../base/errors.ts';
import { applyChanges, type ClusterOptions, type OptionChanges, type StoredOptions } from '../governor/options.ts';
import type {
  Authorize,
  CatalogChange,
  CatalogEdit,
  ClusterCatalog,
  Entry,
  ReadyFiles,
  UserRecord,
} from './contract.ts';
import type { Creation, DatabaseRecord } from './databases.ts';
import { type DroppedDatabase, duplicateDatabase, undropped } from './recovery.ts';
import { decideTier, requireTier, type TierChange } from './tiers.ts';

/** What to store, all or none, and what to tell the caller then. */
export interface Decision<Result> {
  readonly put?: readonly Entry[];
  readonly remove?: readonly Entry[];
  /** Of the database that is put. In a cluster it is placed on this node. */
  readonly files?: ReadyFiles;
  readonly result: Result;
}

export function keyOf(entry: Entry): string {
  if (entry.kind === 'login') return `login/${entry.user.id}`;
  if (entry.kind === 'database') return `database/${entry.database.id}`;
  if (entry.kind === 'dropped') return `dropped/${entry.database.id}`;
  return entry.kind === 'tombstone' ? `tombstone/${entry.id}` : entry.kind;
}

export function newSecret(): Entry {
  return { kind: 'secret', secret: randomBytes(32).toString('base64') };
}

export function userEntries(users: readonly UserRecord[] = []): Entry[] {
  return users.map((user) => ({ kind: 'login', user }));
}

export function databaseEntries(databases: readonly DatabaseRecord[] = []): Entry[] {
  return databases.map((database) => ({ kind: 'database', database }));
}

export abstract class MirroredCatalog implements ClusterCatalog {
  abstract readonly nodeId: string;
  settings: ClusterOptions = {};
  secret = '';
  protected readonly entries = new Map<string, Entry>();
  private readonly usersByName = new Map<string, UserRecord>();
  private readonly records = new Map<string, DatabaseRecord>();
  private readonly recordsById = new Map<string, DatabaseRecord>();
  private readonly purged = new Set<string>();
  private readonly droppedById = new Map<string, Entry & { kind: 'dropped' }>();
  private readonly listeners: Parameters<ClusterCatalog['onChange']>[0][] = [];
  private readonly effects = new Set<Promise<unknown>>();
  /** Runs this node's changes one at a time. */
  protected readonly inTurn = pLimit(1);

  user(name: string): UserRecord | undefined {
    return this.usersByName.get(name);
  }

  userById(id: string): UserRecord | undefined {
    const entry = this.entries.get(`login/${id}`);
    return entry?.kind === 'login' ? entry.user : undefined;
  }

  users(): UserRecord[] {
    return [...this.usersByName.values()];
  }

  databaseById(id: string): DatabaseRecord | undefined {
    return this.recordsById.get(id);
  }

  database(name: string): DatabaseRecord | undefined {
    return this.records.get(name);
  }

  databases(): DatabaseRecord[] {
    return [...this.records.values()];
  }

  tombstones(): string[] {
    return [...this.purged];
  }

  dropped(): DroppedDatabase[] {
    return [...this.droppedById.values()];
  }

  onChange(listener: (change: CatalogChange) => Promise<void> | void): void {
    this.listeners.push(listener);
  }

  createDatabase(
    name: string,
    owner: string,
    options: StoredOptions,
    authorize: Authorize,
    files?: ReadyFiles,
  ): Promise<Creation> {
    return this.change(() => {
      authorize();
      if (this.records.has(name)) return { result: 'duplicate' };
      const ownerId = this.user(owner)?.id;
      if (ownerId === undefined) return { result: 'no such owner' };
      requireTier(this.settings, options.tier);
      const database = { id: files?.id ?? uuid(), name, owner, ownerId, options, createdAtMs: Date.now() };
      return { put: databaseEntries([database]), files, result: 'done' };
    });
  }

  alterDatabase(name: string, changes: OptionChanges, authorize: Authorize): Promise<DatabaseRecord | undefined> {
    return this.change(() => {
      authorize();
      requireTier(this.settings, changes.tier);
      const old = this.records.get(name);
      const database = old && { ...old, options: applyChanges(old.options, changes) };
      return { put: databaseEntries(database && [database]), result: database };
    });
  }

  dropDatabase(database: DatabaseRecord, authorize: Authorize, keptMs = 0): Promise<void> {
    return this.change(() => {
      authorize();
      // A node that was behind may have known it by a name that has since passed to another database.
      const current = this.databaseById(database.id);
      if (!current) return { result: undefined };
      const { id, name } = current;
      if (name !== database.name) {
        throw new SqlError(SqlState.invalidCatalogName, `database "${database.name}" has been renamed to "${name}"`);
      }
      const droppedAtMs = Date.now();
      const kept: Entry = { kind: 'dropped', database: current, droppedAtMs, expiresAtMs: droppedAtMs + keptMs };
      const put = [keptMs > 0 ? kept : ({ kind: 'tombstone', id } as const)];
      return { put, remove: databaseEntries([current]), result: undefined };
    });
  }

  undropDatabase(
    wanted: DroppedDatabase,
    newName: string | undefined,
    authorize: () => UserRecord,
  ): Promise<DatabaseRecord> {
    return this.change(() => {
      const [heir, name] = [authorize(), newName ?? wanted.database.name];
      const entry = this.droppedById.get(wanted.database.id);
      if (entry?.droppedAtMs !== wanted.droppedAtMs) {
        throw new SqlError(SqlState.invalidCatalogName, `there is no dropped database "${wanted.database.name}"`);
      }
      if (this.records.has(name)) throw duplicateDatabase(name, 'Give it another name, with UNDROP DATABASE ... AS.');
      requireTier(this.settings, entry.database.options.tier);
      const database = { ...undropped(this, entry.database, heir), name };
      return { put: databaseEntries([database]), remove: [entry], result: database };
    });
  }

  purgeDatabases(ids: readonly string[], authorize: Authorize): Promise<void> {
    return this.change(() => {
      authorize();
      const remove = ids.flatMap((id) => this.droppedById.get(id) ?? []);
      return { put: remove.map(({ database: { id } }) => ({ kind: 'tombstone', id })), remove, result: undefined };
    });
  }

  clearTombstones(ids: readonly string[]): Promise<void> {
    return this.change(() => ({ remove: ids.map((id) => ({ kind: 'tombstone', id })), result: undefined }));
  }

  edit(decide: () => CatalogEdit): Promise<CatalogEdit> {
    return this.change(() => {
      const edit = decide();
      const put = [...databaseEntries(edit.databases), ...userEntries(edit.users)];
      return { put, remove: userEntries(edit.droppedUsers), result: edit };
    });
  }

  alterSystem(changes: OptionChanges, authorize: Authorize): Promise<void> {
    return this.change(() => {
      authorize();
      requireTier(this.settings, changes.tier);
      return { put: [{ kind: 'settings', options: applyChanges(this.settings, changes) }], result: undefined };
    });
  }

  changeTier(change: TierChange, authorize: Authorize): Promise<boolean> {
    return this.change(() => {
      authorize();
      const options = decideTier(this, change);
      return { put: options ? [{ kind: 'settings', options }] : [], result: options !== undefined };
    });
  }

  /** Waits for the changes under way. */
  async close(): Promise<void> {
    await this.inTurn(() => {});
  }

  /** Stores what `decide` gives, if the catalog has not changed since it was called. It may be called again. */
  protected abstract change<Result>(decide: () => Decision<Result>): Promise<Result>;

  /** Takes in what has been stored. */
  protected absorb(put: readonly Entry[], removed: readonly Entry[]): void {
    const added = put.filter((entry) => !this.entries.has(keyOf(entry)));
    const replaced = put.filter((entry) => this.entries.has(keyOf(entry)));
    // All are forgotten first, since one database may be taking another's name.
    for (const entry of [...removed, ...replaced]) this.forget(keyOf(entry));
    for (const entry of put) this.remember(entry);
    const effect = Promise.all(this.listeners.map((listener) => listener({ added, replaced, removed })));
    this.effects.add(effect);
    void effect.then(() => this.effects.delete(effect));
  }

  /** Settles when the listeners have dealt with all that has been absorbed. */
  protected async inForce(): Promise<void> {
    await Promise.all(this.effects);
  }

  private remember(entry: Entry): void {
    this.entries.set(keyOf(entry), entry);
    if (entry.kind === 'settings') this.settings = entry.options;
    if (entry.kind === 'secret') this.secret = entry.secret;
    if (entry.kind === 'login') this.usersByName.set(entry.user.name, entry.user);
    if (entry.kind === 'tombstone') this.purged.add(entry.id);
    if (entry.kind === 'dropped') this.droppedById.set(entry.database.id, entry);
    if (entry.kind !== 'database') return;
    this.records.set(entry.database.name, entry.database);
    this.recordsById.set(entry.database.id, entry.database);
  }

  private forget(key: string): void {
    const entry = this.entries.get(key);
    this.entries.delete(key);
    if (entry?.kind === 'settings') this.settings = {};
    if (entry?.kind === 'login') this.usersByName.delete(entry.user.name);
    if (entry?.kind === 'tombstone') this.purged.delete(entry.id);
    if (entry?.kind === 'dropped') this.droppedById.delete(entry.database.id);
    if (entry?.kind !== 'database') return;
    this.records.delete(entry.database.name);
    this.recordsById.delete(entry.database.id);
  }
}
