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
import { ADMIN_USER, type ClusterCatalog, type UserRecord } from './catalog.ts';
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
  private readonly users = new Map<string, UserRecord>();
  private readonly records = new Map<string, DatabaseRecord>();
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
    return this.users.get(name);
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
      if (!this.users.has(owner)) return 'no such owner';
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
    return this.change(async () => {
      await this.write([{ kind: 'tombstone', id: database.id }], { kind: 'database', database });
      this.records.delete(database.name);
    });
  }

  clearTombstone(id: string): Promise<void> {
    return this.change(async () => {
      await this.write([], { kind: 'tombstone', id });
      this.dropped.delete(id);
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
    await this.write([
      { kind: 'node', format: FORMAT_VERSION, id: uuid() },
      { kind: 'user', user: { name: ADMIN_USER, isAdministrator: true, verifier: await createVerifier(password) } },
      { kind: 'database', database: { id: uuid(), name: SYSTEM_DATABASE, owner: ADMIN_USER, options: {} } },
    ]);
  }

  private async load(): Promise<void> {
    const node = await this.store.get<string, { format: number } | undefined>('node', {});
    if (node && node.format !== FORMAT_VERSION) {
      throw new Error(`it has format ${node.format}, and this version of Stint reads format ${FORMAT_VERSION}`);
    }
    const entries = await this.store.values().all();
    this.records.clear();
    for (const entry of entries) this.remember(entry);
  }

  private remember(entry: Entry): void {
    if (entry.kind === 'node') this.nodeId = entry.id;
    else if (entry.kind === 'settings') this.settings = entry.options;
    else if (entry.kind === 'user') this.users.set(entry.user.name, entry.user);
    else if (entry.kind === 'database') this.records.set(entry.database.name, entry.database);
    else this.dropped.add(entry.id);
  }

  private change<Result>(action: () => Promise<Result>): Promise<Result> {
    const result = this.lastChange.then(async () => {
      try {
        if (this.mustReopen) await this.reopen();
        return await action();
      } catch (error) {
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

  private async write(entries: readonly Entry[], removed?: Entry): Promise<void> {
    const batch = entries.map(
      (value): BatchOperation<Store, string, Entry> => ({ type: 'put', key: keyOf(value), value }),
    );
    if (removed) batch.push({ type: 'del', key: keyOf(removed) });
    await this.store.batch(batch, { sync: true });
    for (const entry of entries) this.remember(entry);
  }
}
