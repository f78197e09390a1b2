// Has the executors send each written database's log to the packer, and a base when one is due.
// 1. A database has at most one job for its log and one for a base, so a long base does not hold its log back.
// 2. A database is behind from its first write until a job finds nothing to send and all that was sent is written.

import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { v4 as uuid } from 'uuid';
import { newLineKey } from '../../archive/encryption.ts';
import { type Base, type Line, needsBase, type Tail } from '../../archive/lines.ts';
import type { Packer } from '../../archive/packer.ts';
import { LIMITS } from '../../base/limits.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { ifMissing } from '../../storage/disk/folders.ts';
import { namesIn } from '../../storage/history/files.ts';
import type { Moment } from '../../storage/past.ts';
import { databaseDirectory } from '../../tenant/node.ts';
import { log } from '../reporting/log.ts';
import type { ServiceParts } from '../services/parts.ts';
import { onExecutor } from '../services/recovery.ts';
import type { ExecutorThread } from '../threads/thread.ts';
import type { Holding, Inventory } from './inventory.ts';

interface Backlog {
  /** Its commits before this time are in the archive. */
  sinceMs: number;
  /** Counts the reports of writes. */
  touches: number;
  /** Only its files' times say that it may be behind, so its store need not be opened. */
  isDoubtful: boolean;
  isSending: boolean;
  isBasing: boolean;
  retryAtMs: number;
  failures: number;
}

/** A file's time may lag the clock by this much. */
const FILE_TIME_SLACK_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

export class Collector {
  readonly behind = new Map<string, Backlog>();
  private readonly logJobs = pLimit(LIMITS.archiveLogJobs);
  private readonly baseJobs = pLimit(LIMITS.archiveBaseJobs);
  private threads: readonly ExecutorThread[];

  /** `askedAtMs`: all writes before that time have been reported. */
  constructor(
    private readonly parts: ServiceParts,
    private readonly inventory: Inventory,
    private readonly packer: Packer,
    private askedAtMs: number,
    private readonly isPaused: () => boolean,
  ) {
    this.threads = [...parts.executors.all()];
    this.doubtAll();
  }

  get completeAtMs(): number {
    let earliestMs = this.askedAtMs;
    for (const { sinceMs } of this.behind.values()) earliestMs = Math.min(earliestMs, sinceMs);
    return earliestMs;
  }

  touch(id: string, isDoubtful = false): void {
    const fresh = { sinceMs: this.askedAtMs, touches: 0, isSending: false, isBasing: false, retryAtMs: 0, failures: 0 };
    const backlog = this.behind.get(id) ?? { ...fresh, isDoubtful };
    backlog.touches++;
    backlog.isDoubtful &&= isDoubtful;
    this.behind.set(id, backlog);
  }

  /** Gives the jobs for logs that it has started. */
  async collect(): Promise<Promise<void>[]> {
    const [threads, nowMs] = [[...this.parts.executors.all()], Date.now()];
    // An executor that died has taken its list with it.
    if (threads.some((thread, index) => thread !== this.threads[index])) this.doubtAll();
    this.threads = threads;
    const take = async (thread: ExecutorThread): Promise<void> => {
      for (const id of await thread.call('takeWritten')) this.touch(id);
    };
    const answers = await Promise.allSettled(threads.map(take));
    if (answers.every(({ status }) => status === 'fulfilled')) this.askedAtMs = nowMs;
    const due = [...this.behind].filter(([, { isSending, retryAtMs }]) => !isSending && retryAtMs <= nowMs);
    return due.map(async ([id, backlog]) => {
      backlog.isSending = true;
      await this.logJobs(() => this.sendLog(id, backlog)).catch((error: Error) => this.postpone(id, backlog, error));
      backlog.isSending = false;
    });
  }

  private doubtAll(): void {
    for (const { id } of this.parts.catalog.databases()) this.touch(id, true);
  }

  private postpone(id: string, backlog: Backlog, { message }: Error): void {
    if (this.isPaused()) return;
    backlog.retryAtMs = Date.now() + Math.min(LONGEST_RETRY_MS, 500 * 2 ** backlog.failures++);
    const database = this.parts.catalog.databaseById(id)?.name;
    if (database) log.warn({ database, reason: message }, 'a database could not be archived, and will be tried again');
  }

  /** Undefined unless this node is to archive it. */
  private async recordOf(id: string): Promise<DatabaseRecord | undefined> {
    const { catalog, cluster, node } = this.parts;
    const record = catalog.databaseById(id);
    if (!record || record.name === SYSTEM_DATABASE) return undefined;
    if (!cluster) return record;
    if (cluster.placements.get(id)?.primary !== node.id) return undefined;
    return (await cluster.primaries?.primaryOf(record)) === node.id ? record : undefined;
  }

  private async sendLog(id: string, backlog: Backlog): Promise<void> {
    if (this.isPaused()) return;
    const { touches, isDoubtful } = backlog;
    const startedAtMs = Date.now();
    const settle = (): void => {
      if (backlog.touches === touches && !backlog.isBasing) this.behind.delete(id);
    };
    const record = await this.recordOf(id);
    if (!record) return settle();
    const holding = this.inventory.holdingOf(id);
    if (isDoubtful && (await this.isUnchanged(record, holding))) return settle();
    if (holding.isUnused) [holding.isUnused, this.inventory.isChanged] = [false, true];
    const wasWritten = holding.sent?.position === holding.lines.at(-1)?.tail.position;
    const { line, isSettled, epoch } = await this.continueLine(record, holding);
    if (!backlog.isBasing && needsBase(line, this.inventory.retentionOf(record), startedAtMs))
      void this.startBase(record, backlog, holding, line);
    if (line.bases.length === 0) return;
    if (!backlog.isBasing) backlog.failures = 0;
    this.packer.afterWriting(() => {
      backlog.sinceMs = startedAtMs;
      if (line.tail.epoch !== epoch) [line.tail, this.inventory.isChanged] = [{ ...line.tail, epoch }, true];
    });
    if (!isSettled || !wasWritten) return;
    line.checkedAtMs = startedAtMs;
    settle();
  }

  private async continueLine(
    record: DatabaseRecord,
    holding: Holding,
  ): Promise<{ line: Line; isSettled: boolean; epoch: number }> {
    const [last, newLineId] = [holding.lines.at(-1), uuid()];
    const line = last && !last.isBroken ? { id: last.id, key: last.key, tail: holding.sent as Tail } : undefined;
    const order = { line, safePosition: last?.tail.position ?? 0, newLineId };
    const outcome = await onExecutor(this.parts, record, (executor, now) => executor.call('archiveLog', now, order));
    if (outcome.kind === 'sent') return { ...outcome, line: last as Line };
    const [{ tail }, startedAtMs] = [outcome, Date.now()];
    const empty = { logPacks: [], logBytes: 0, checkedAtMs: 0 };
    const fresh: Line = { id: newLineId, key: newLineKey(), startedAtMs, bases: [], tail, ...empty };
    if (tail.position === 0)
      fresh.bases.push(this.newBase(fresh, { position: 0, timeMs: (last ? startedAtMs : record.createdAtMs) ?? 0 }));
    this.inventory.addLine(holding, fresh);
    return this.continueLine(record, holding);
  }

  private newBase({ logBytes }: Line, moment: Moment): Base {
    const logFromPack = this.packer.lastPack;
    return { ...moment, id: uuid(), takenAtMs: Date.now(), logFromPack, logBytes, packs: [], parts: 0, bytes: 0 };
  }

  private async startBase(record: DatabaseRecord, backlog: Backlog, holding: Holding, line: Line): Promise<void> {
    const send = async (): Promise<() => void> => {
      if (this.isPaused()) throw new Error('the archive is away');
      const base = this.newBase(line, line.tail);
      holding.base = base;
      const moment = await onExecutor(this.parts, record, (executor, now) =>
        executor.call('archiveBase', now, { id: line.id, key: line.key }, base.id),
      );
      return () => {
        // A line that replaces another may have gone back, and the other tells how the database was until then.
        const timeMs = Math.max(moment.timeMs, line === holding.lines[0] ? 0 : line.startedAtMs);
        line.bases.push({ ...base, ...moment, timeMs });
        this.inventory.isChanged = true;
      };
    };
    backlog.isBasing = true;
    const publish = await this.baseJobs(send).catch((error: Error) => this.postpone(record.id, backlog, error));
    this.packer.afterWriting(() => {
      publish?.();
      [holding.base, backlog.isBasing] = [undefined, false];
    });
  }

  /** Every commit writes to one of level's logs, so their times tell without opening the store. */
  private async isUnchanged(record: DatabaseRecord, holding: Holding): Promise<boolean> {
    const folder = join(databaseDirectory(this.parts.node.dataDirectory, record.id), 'store');
    const [names, line] = [await namesIn(folder), holding.lines.at(-1)];
    if (!line) {
      if (names.length > 0 || this.parts.cluster) return false;
      this.inventory.isChanged ||= !holding.isUnused;
      holding.isUnused = true;
      return true;
    }
    if (line.isBroken || needsBase(line, this.inventory.retentionOf(record), Date.now())) return false;
    const logs = names.filter((name) => name.endsWith('.log'));
    const files = await Promise.all(logs.map((name) => stat(join(folder, name)).catch(ifMissing)));
    return files.length > 0 && files.every((file) => file && file.mtimeMs < line.checkedAtMs - FILE_TIME_SLACK_MS);
  }
}
