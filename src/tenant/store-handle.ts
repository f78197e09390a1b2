// A database's store, which is open only while it is in use.
// 1. It is never open twice: an opening waits for the closing before it.
// 2. `current` is set only between the two, so whoever finds it set may begin a transaction.

import { mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Task } from '../base/task.ts';
import { SchemaCache } from '../executor/schema/cache.ts';
import { localeOfDatabase } from '../sql/schema/locales.ts';
import type { PageUsage, Store } from '../storage/contract.ts';
import { corrupted, diskError } from '../storage/disk/faults.ts';
import { ifMissing, syncFolders } from '../storage/disk/folders.ts';
import { LockTable } from '../storage/locks/table.ts';
import type { PageCache } from '../storage/pages/cache.ts';
import { openStore } from '../storage/store/open.ts';
import type { Database } from './database.ts';
import { openedMarker } from './node.ts';
import { awaitsMigration } from './schema-migration.ts';
import type { StorePool } from './store-pool.ts';
import { type Summary, summaryOf, writeSummary } from './summary.ts';

/** What all the stores of an executor share. */
export interface StoreServices {
  readonly cache: PageCache;
  readonly stores: StorePool;
  /** Runs a task at the executor's own expense. */
  perform<Result>(task: Task<Result>): Promise<Result>;
  /** Ends the parts that are reading this node's copy of the database for another node. */
  stopParts(databaseId: string): void;
}

export class StoreHandle {
  current: Store | undefined = undefined;
  /** Replaced with the store, whose stamps mean nothing to the next one. */
  schemas = this.newSchemas();
  /** Outlasts the store while a session holds an advisory lock. */
  locks = new LockTable();
  /** By the monotonic clock. */
  usedAtMs = 0;
  private opening: Promise<Store> | undefined = undefined;
  private closing: Promise<void> = Promise.resolve();
  private readonly summarising = pLimit(1);
  private pagesAtClose: PageUsage = { memoryPages: 0, diskPages: 0, cachePages: 0 };

  constructor(
    private readonly database: Database,
    private readonly services: StoreServices,
  ) {}

  /** Whether it is open, and no session would notice it close. */
  get isIdle(): boolean {
    if (this.current?.openTransactions !== 0 || this.database.copy?.isBusy) return false;
    for (const { query, session } of this.database.backends) if (query || session.status !== 'idle') return false;
    return true;
  }

  get isOpening(): boolean {
    return this.opening !== undefined && !this.current;
  }

  newSchemas(): SchemaCache {
    return new SchemaCache(() => localeOfDatabase(this.database.record.options));
  }

  pages(): PageUsage {
    return this.current?.usage() ?? this.pagesAtClose;
  }

  open(): Promise<Store> {
    this.opening ??= this.create();
    return this.opening;
  }

  /** Takes the store away before returning, if it is open. A failure is logged: the store's log has every commit. */
  async close(): Promise<void> {
    if (!this.current) await this.opening?.catch(() => undefined);
    const { current: store, schemas } = this;
    if (store) {
      this.stopParts();
      this.database.archiving.closing(store);
      this.pagesAtClose = { ...store.usage(), cachePages: 0 };
      this.current = this.opening = undefined;
      this.schemas = this.newSchemas();
      if (this.locks.isEmpty) this.locks = new LockTable();
      this.closing = this.finish(store, schemas);
    }
    await this.closing;
  }

  stopParts(): void {
    this.services.stopParts(this.database.record.id);
  }

  /** Stores what the views show of the database while it is closed. */
  async summarise(): Promise<void> {
    const { current, schemas } = this;
    if (current) await this.summarising(async () => this.save(current, await this.describe(current, schemas)));
  }

  private async describe(store: Store, schemas: SchemaCache): Promise<Summary | undefined> {
    if (awaitsMigration(store)) return undefined;
    return this.services.perform(summaryOf(store, schemas)).catch(this.logged('summarising'));
  }

  private async save(store: Store, sizes: Summary | undefined): Promise<void> {
    const { directory } = this.database;
    const summary = sizes && { ...sizes, history: store.past.state };
    if (summary) await this.services.perform(writeSummary(directory, summary)).catch(this.logged('summarising'));
  }

  private async create(): Promise<Store> {
    const { stores } = this.services;
    await this.closing;
    try {
      await stores.enter(this);
      this.current = await this.openFiles();
      this.database.archiving.opened(this.current);
      void stores.loaded(this);
      return this.current;
    } catch (error) {
      this.opening = undefined;
      stores.leave(this);
      throw error;
    }
  }

  private async openFiles(): Promise<Store> {
    const { database } = this;
    const { node } = database;
    const [files, marker] = [join(database.directory, 'store'), openedMarker(node.dataDirectory, database.record.id)];
    const isMarked = await prepareFolder(files, marker, node.dataDirectory).catch((error: unknown) => {
      throw diskError('open', error);
    });
    const store = await openStore(files, this.services.cache, database, this.locks);
    // The administrator must be able to log in even if this store has vanished.
    if (isMarked || database.isSystem) return store;
    const marking = mkdir(dirname(marker), { recursive: true }).then(() => writeFile(marker, ''));
    await marking.catch(this.logged('marking'));
    return store;
  }

  private async finish(store: Store, schemas: SchemaCache): Promise<void> {
    await this.database.migration.running?.catch(() => undefined);
    const summary = await this.summarising(() => this.describe(store, schemas));
    await this.database.governor.perform(store.close()).catch(this.logged('closing'));
    // The summary is saved after closing, since the store's last checkpoint changes the size of its files.
    await this.summarising(() => this.save(store, summary));
    this.services.stores.leave(this);
  }

  private logged(doing: string): (error: unknown) => undefined {
    const { logError, record } = this.database;
    return (error) => void logError(error, `${doing} database ${record.id} failed`);
  }
}

/** Returns whether the database has had a store here. One that has vanished is not taken for a new one. */
async function prepareFolder(files: string, marker: string, dataDirectory: string): Promise<boolean> {
  await mkdir(files, { recursive: true });
  const isMarked = (await stat(marker).catch(ifMissing)) !== undefined;
  if (!isMarked) await syncFolders(dirname(files), dataDirectory);
  else if (!(await readdir(files)).includes('CURRENT')) throw corrupted('its files are missing');
  return isMarked;
}
