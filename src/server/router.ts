// Leads sessions to the executors of their databases, and carries out changes to the catalog.
// 1. While a database is being dropped nobody is seated in it, so its executor cannot open it again.
// 2. A drop is stored before any file is removed, and a tombstone stays until all are gone.
import { rm } from 'node:fs/promises';
import { SqlError, SqlState } from '../base/errors.ts';
import type { ClusterCatalog, UserRecord } from '../cluster/catalog.ts';
import { type Catalog, type DatabaseRecord, SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS } from '../executor/catalog.ts';
import { databaseDirectory } from '../executor/node.ts';
import type { OptionChanges } from '../governor/options.ts';
import { log } from './log.ts';
import { SessionIds } from './session-ids.ts';
import type { Executors } from './threads/executors.ts';
import type { NodeServices, Target } from './threads/protocol.ts';
import type { ExecutorThread } from './threads/thread.ts';

/** A session's place on the node. Its first call to the executor must be made in the tick in which it was taken. */
export interface Seat {
  readonly executor: ExecutorThread;
  readonly target: Target;
  leave(): void;
}

export class Router {
  private readonly sessionIds = new SessionIds();
  private readonly dropping = new Set<string>();

  constructor(
    private readonly catalog: ClusterCatalog,
    private readonly executors: Executors,
    private readonly dataDirectory: string,
  ) {}

  find(name: string): DatabaseRecord {
    const database = this.catalog.database(name === SYSTEM_DATABASE_ALIAS ? SYSTEM_DATABASE : name);
    if (!database) throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
    return database;
  }

  seat(user: UserRecord, databaseName: string, clientAddress: string, parameters: Record<string, string>): Seat {
    const database = this.find(databaseName);
    if (this.dropping.has(database.id)) {
      throw new SqlError(SqlState.objectInUse, `database "${databaseName}" is being dropped`);
    }
    const executor = this.executors.place(database);
    const sessionId = this.sessionIds.take();
    const login = { sessionId, userName: user.name, isAdministrator: user.isAdministrator, clientAddress, parameters };
    return { executor, target: { database, login }, leave: () => this.sessionIds.release(sessionId) };
  }

  services(): NodeServices {
    const { catalog, executors } = this;
    return {
      databases: async () => catalog.databases(),
      createDatabase: (...args) => catalog.createDatabase(...args),
      alterDatabase: (name, changes) => this.alterDatabase(name, changes),
      dropDatabase: (name, force) => this.dropDatabase(name, force),
      alterSystem: (changes) => this.alterSystem(changes),
      ask: (request) => Promise.all(executors.all().map((executor) => executor.call('answer', request))),
    };
  }

  /** Finishes the drops that a crash cut short. */
  async sweep(): Promise<void> {
    for (const id of this.catalog.tombstones()) await this.removeFiles(id);
  }

  private async alterDatabase(name: string, changes: OptionChanges): ReturnType<Catalog['alterDatabase']> {
    const database = await this.catalog.alterDatabase(name, changes);
    if (!database) return 'missing';
    await this.executors.ownerOf(database)?.call('update', database);
    log.info({ database: name, changes }, 'database altered');
    return 'done';
  }

  private async alterSystem(changes: OptionChanges): Promise<void> {
    await this.catalog.alterSystem(changes);
    await Promise.all(this.executors.all().map((executor) => executor.call('configure', this.catalog.settings)));
    log.info({ changes }, 'system altered');
  }

  private async dropDatabase(name: string, force: boolean): ReturnType<Catalog['dropDatabase']> {
    const database = this.catalog.database(name);
    if (!database) return 'missing';
    if (this.dropping.has(database.id)) return 'in use';
    this.dropping.add(database.id);
    try {
      if ((await this.executors.ownerOf(database)?.call('closeDatabase', database.id, force)) === false)
        return 'in use';
      await this.catalog.dropDatabase(database);
    } finally {
      this.dropping.delete(database.id);
    }
    this.executors.forget(database);
    log.info({ database: name }, 'database dropped');
    await this.removeFiles(database.id);
    return 'done';
  }

  private async removeFiles(databaseId: string): Promise<void> {
    try {
      await rm(databaseDirectory(this.dataDirectory, databaseId), { recursive: true, force: true });
      await this.catalog.clearTombstone(databaseId);
    } catch (error) {
      log.error({ err: error, databaseId }, 'the files of a dropped database stay until the next start');
    }
  }
}
