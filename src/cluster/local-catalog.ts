// A lone node's catalog: a level store, mirrored in memory.
// 1. Holding the store open is what locks the data folder.
// 2. Changes run one at a time, and each is one synced batch.
// 3. After a failed write level loses later ones silently, so the store is reopened before the next.
import { join } from 'node:path';
import { type BatchOperation, Level } from 'level';
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../base/errors.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../executor/catalog.ts';
import { applyChanges, type OptionChanges, type StoredOptions } from '../governor/options.ts';
import { ADMIN_USER, type CatalogEdit, type ClusterCatalog, type UserRecord } from './catalog.ts';
import { createVerifier } from './verifier.ts';

const FORMAT_VERSION = 1;

/** Stored as JSON. Only `format` is sure to keep its meaning in later versions. */
type Entry =
  | { kind: 'node'; format: number; id: string }
  | { kind: 'settings'; options: StoredOptions }
  | { kind: 'user'; user: UserRecord }
  | { kind: 'database'; database: DatabaseRecord }
  | { kind: 'tombstone'; id: string };

type Store = Level<string, Entry>;

function keyOf(entry: Entry): string {
  if (entry.kind === 'user') return `user/${entry.user.name}`;
  if (entry.kind === 'database') return `database/${entry.database.id}`;
  return entry.kind === 'tombstone' ? `tombstone/${entry.id}` : entry.kind;
}

function explainOpening(error: unknown, dataDirectory: string): Error {
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (cause.code === 'LEVEL_LOCKED') return new Error(`the data folder ${dataDirectory} is in use by another node`);
  return new Error(`cannot open the data folder ${dataDirectory}: ${cause.message}`);
}

export class LocalCatalog implements ClusterCatalog {
  nodeId = '';
  settings: StoredOptions = {};
  private readonly usersByName = new Map<string, UserRecord>();
  private readonly records = new Map<string, DatabaseRecord>();
  private readonly recordsById = new Map<string, DatabaseRecord>();
  private readonly dropped = new Set<string>();
  private lastChange: Promise<unknown> = Promise.resolve();
  private mustReopen = false;

  private constructor(private readonly store: Store) {}

  /** `firstPassword` is asked for the administrator's password if the folder is new. */
  static async open(dataDirectory: string, firstPassword: () => Promise<string>): Promise<LocalCatalog> {
    const store: Store = new Level(join(dataDirectory, 'catalog'), { valueEncoding: 'json' });
    const catalog = new LocalCatalog(store);
    try {
      await store.open();
      await catalog.load();
      if (catalog.nodeId === '') await catalog.initialise(await firstPassword());
      return catalog;
    } catch (error) {
      await store.close();
      throw explainOpening(error, dataDirectory);
    }
  }

  user(name: string): UserRecord | undefined {
    return this.usersByName.get(name);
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
    return [...this.dropped];
  }

  createDatabase(name: string, owner: string, options: StoredOptions): ReturnType<ClusterCatalog['createDatabase']> {
    return this.change(async () => {
      if (this.records.has(name)) return 'duplicate';
      if (!this.usersByName.has(owner)) return 'no such owner';
      await this.write([{ kind: 'database', database: { id: uuid(), name, owner, options } }]);
      return 'done';
    });
  }

  alterDatabase(name: string, changes: OptionChanges): Promise<DatabaseRecord | undefined> {
    return this.change(async () => {
      const old = this.records.get(name);
      const database = old && { ...old, options: applyChanges(old.options, changes) };
      if (database) await this.write([{ kind: 'database', database }]);
      return database;
    });
  }

  dropDatabase(database: DatabaseRecord): Promise<void> {
    return this.change(() => this.write([{ kind: 'tombstone', id: database.id }], [{ kind: 'database', database }]));
  }

  clearTombstone(id: string): Promise<void> {
    return this.change(() => this.write([], [{ kind: 'tombstone', id }]));
  }

  edit(decide: () => CatalogEdit): Promise<CatalogEdit> {
    return this.change(async () => {
      const edit = decide();
      const userEntries = (users: readonly UserRecord[] = []): Entry[] => users.map((user) => ({ kind: 'user', user }));
      const databases = (edit.databases ?? []).map((database): Entry => ({ kind: 'database', database }));
      await this.write([...databases, ...userEntries(edit.users)], userEntries(edit.droppedUsers));
      return edit;
    });
  }

  alterSystem(changes: OptionChanges): Promise<void> {
    return this.change(() => this.write([{ kind: 'settings', options: applyChanges(this.settings, changes) }]));
  }

  async close(): Promise<void> {
    await this.lastChange;
    await this.store.close();
  }

  private async initialise(password: string): Promise<void> {
    const verifier = await createVerifier(password);
    await this.write([
      { kind: 'node', format: FORMAT_VERSION, id: uuid() },
      { kind: 'user', user: { name: ADMIN_USER, isAdministrator: true, canLogIn: true, verifier } },
      { kind: 'database', database: { id: uuid(), name: SYSTEM_DATABASE, owner: ADMIN_USER, options: {} } },
    ]);
  }

  private async load(): Promise<void> {
    const node = await this.store.get<string, { format: number } | undefined>('node', {});
    if (node && node.format !== FORMAT_VERSION) {
      throw new Error(`it has format ${node.format}, and this version of Stint reads format ${FORMAT_VERSION}`);
    }
    const entries = await this.store.values().all();
    for (const map of [this.usersByName, this.records, this.recordsById]) map.clear();
    for (const entry of entries) this.remember(entry);
  }

  private remember(entry: Entry): void {
    this.forget(entry);
    if (entry.kind === 'node') this.nodeId = entry.id;
    else if (entry.kind === 'settings') this.settings = entry.options;
    else if (entry.kind === 'user') this.usersByName.set(entry.user.name, entry.user);
    else if (entry.kind === 'tombstone') this.dropped.add(entry.id);
    else {
      this.records.set(entry.database.name, entry.database);
      this.recordsById.set(entry.database.id, entry.database);
    }
  }

  private forget(entry: Entry): void {
    if (entry.kind === 'user') this.usersByName.delete(entry.user.name);
    if (entry.kind === 'tombstone') this.dropped.delete(entry.id);
    // By id, since its name may be changing.
    const known = entry.kind === 'database' ? this.recordsById.get(entry.database.id) : undefined;
    if (!known) return;
    this.records.delete(known.name);
    this.recordsById.delete(known.id);
  }

  private change<Result>(action: () => Promise<Result>): Promise<Result> {
    const result = this.lastChange.then(async () => {
      try {
        if (this.mustReopen) await this.reopen();
        return await action();
      } catch (error) {
        if (error instanceof SqlError) throw error;
        this.mustReopen = true;
        throw new SqlError(SqlState.ioError, `could not write the catalog: ${(error as Error).message}`);
      }
    });
    this.lastChange = result.catch(() => {});
    return result;
  }

  private async reopen(): Promise<void> {
    await this.store.close();
    await this.store.open();
    await this.load();
    this.mustReopen = false;
  }

  private async write(entries: readonly Entry[], removed: readonly Entry[] = []): Promise<void> {
    const batch = entries.map(
      (value): BatchOperation<Store, string, Entry> => ({ type: 'put', key: keyOf(value), value }),
    );
    for (const entry of removed) batch.push({ type: 'del', key: keyOf(entry) });
    await this.store.batch(batch, { sync: true });
    for (const entry of removed) this.forget(entry);
    for (const entry of entries) this.remember(entry);
  }
}
