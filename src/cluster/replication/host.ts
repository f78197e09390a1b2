// Gives a copy's state machines their database, on its executor.

import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { SqlError } from '../../base/errors.ts';
import type { Lease } from '../../base/lease.ts';
import { awaited, type Task } from '../../base/task.ts';
import type { ThrottlerSettings } from '../../governor/lag-throttler.ts';
import type { CopyLog, Seed } from '../../storage/contract.ts';
import { ifMissing, syncFolders } from '../../storage/disk/folders.ts';
import { openSeed } from '../../storage/store/open.ts';
import { terminated } from '../../tenant/backend.ts';
import type { Database } from '../../tenant/database.ts';
import { displacedDirectory } from '../../tenant/node.ts';
import { minCopiesOf } from '../../tenant/replication.ts';
import type { Placement } from '../contract.ts';
import { bytesOf, type CopyHost, type Message, type Timers } from './contract.ts';
import { commitUnknown } from './refusals.ts';

/** What the main thread is likely to spend on a message, each way, and on each of its bytes. */
const MESSAGE_US = 60;
const MESSAGE_BYTE_US = 0.005;

/** The node's main thread. */
export interface MainThread {
  send(databaseId: string, nodeId: string, message: Message): void;
  watch(databaseId: string): void;
  propose(databaseId: string, version: number, next: Placement): Promise<void>;
  takeFloorTurn(): number;
  report(databaseId: string, what: string, error?: unknown): void;
}

export function chargeMessage(database: Database, message: Message): void {
  const bytes = message.kind === 'chunks' || message.kind === 'snapshot' ? bytesOf(message) : 0;
  database.chargeRelay(MESSAGE_US + bytes * MESSAGE_BYTE_US);
}

export class DatabaseHost implements CopyHost {
  readonly nodeId: string;
  readonly clock: Timers;

  constructor(
    private readonly database: Database,
    private readonly lease: Lease,
    private readonly mainThread: MainThread,
  ) {
    this.nodeId = database.node.id;
    this.clock = database.scheduler.clock;
  }

  get isSync(): boolean {
    return this.database.options.replication === 'sync';
  }

  get throttling(): ThrottlerSettings | undefined {
    return this.database.node.throttling;
  }

  get log(): CopyLog | undefined {
    return this.database.store?.log;
  }

  get hasTransactions(): boolean {
    return (this.database.store?.openTransactions ?? 0) > 0;
  }

  private get seedDirectory(): string {
    return join(this.database.directory, 'seed');
  }

  minCopies(width: number): number {
    return minCopiesOf(this.database.options, width);
  }

  *openLog(): Task<CopyLog> {
    return (yield* awaited(this.database.handle.open(), 'io')).log;
  }

  closeLog(): Task {
    return awaited(this.closeStore(), 'io');
  }

  *openSeed(): Task<Seed> {
    const { database, seedDirectory } = this;
    yield* awaited(mkdir(database.directory, { recursive: true }), 'io');
    yield* this.discardSeed();
    const chargeWrite = (bytes: number): void => database.chargeWrite(bytes);
    return yield* awaited(openSeed(seedDirectory, chargeWrite), 'io');
  }

  discardSeed(): Task {
    return awaited(rm(this.seedDirectory, { recursive: true, force: true }), 'io');
  }

  installSeed(): Task {
    return awaited(this.replaceStore(), 'io');
  }

  displaceStore(): Task {
    return awaited(this.setStoreAside(), 'io');
  }

  spawn(task: Task): void {
    this.database.runInBackground(task);
  }

  holdsLease(incarnation: number, graceMs?: number): boolean {
    return this.lease.isHeld(incarnation, graceMs);
  }

  uniqueId(): string {
    return randomUUID();
  }

  send(nodeId: string, message: Message): void {
    chargeMessage(this.database, message);
    this.mainThread.send(this.database.record.id, nodeId, message);
  }

  watch(): void {
    this.mainThread.watch(this.database.record.id);
  }

  propose(version: number, next: Placement): Task {
    return awaited(this.mainThread.propose(this.database.record.id, version, next), 'io');
  }

  takeFloorTurn(): number {
    return this.mainThread.takeFloorTurn();
  }

  /** A client whose commit may have gone through must not hear that nothing was done. */
  evict(refusal: SqlError): void {
    for (const backend of [...this.database.backends]) {
      backend.session.terminate(backend.mayHaveCommitted ? commitUnknown() : refusal);
    }
    // The next primary may use again the version numbers of changes to the schema that were rolled back here.
    this.database.handle.schemas = this.database.handle.newSchemas();
  }

  report(what: string, error?: unknown): void {
    this.database.events.add({ reason: 'replication', message: what });
    this.mainThread.report(this.database.record.id, what, error);
  }

  private async closeStore(): Promise<void> {
    const { database } = this;
    this.evict(terminated());
    await database.store?.transactionEnded.until(() => {
      // Another part may have begun meanwhile.
      database.handle.stopParts();
      return !this.hasTransactions;
    });
    await database.handle.close();
  }

  private async setStoreAside(): Promise<void> {
    const { directory, record, node } = this.database;
    const { dataDirectory } = node;
    const [store, shelf] = [join(directory, 'store'), displacedDirectory(dataDirectory, record.id)];
    await this.closeStore();
    if (!(await readdir(store).catch(ifMissing))?.length) return;
    const target = join(shelf, new Date().toISOString().replaceAll(':', ''));
    await mkdir(shelf, { recursive: true });
    await rename(store, target);
    await syncFolders(shelf, dataDirectory);
    const place = `${relative(dataDirectory, target)} on node ${this.nodeId}`;
    this.report(`a copy that may have commits which the primary lacks has been kept in ${place}`);
  }

  /** A crash between the renames leaves no store, which is a damaged copy that is not in sync. */
  private async replaceStore(): Promise<void> {
    const { directory } = this.database;
    const [store, old] = [join(directory, 'store'), join(directory, 'old')];
    await this.closeStore();
    await rm(old, { recursive: true, force: true });
    await rename(store, old).catch(ifMissing);
    await rename(this.seedDirectory, store);
    await syncFolders(directory, directory);
    await rm(old, { recursive: true, force: true });
  }
}
