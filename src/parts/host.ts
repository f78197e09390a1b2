// An executor's side of all parts: those that it runs for others, and the memory in which it lends its own pages.

import { LIMITS } from '../base/limits.ts';
import type { Database, DatabaseServices } from '../tenant/database.ts';
import { Helper, type HelperEnvironment } from './helper.ts';
import { ForeignDatabase, LentPagesEnvironment } from './lent-pages.ts';
import type { Assignment, PartCall, PartReply, PartRoutes, Progress, Start } from './protocol.ts';
import { isFitReplica, ReplicaEnvironment } from './replica.ts';
import { noUsage } from './usage.ts';
import { PartWorker } from './worker.ts';

const LOAD_WINDOW_MS = 100;
/** An executor has room while its own databases use less than this much of it. */
const BUSY_SHARE = 0.3;
/** What the main thread is likely to spend on a call from another node, and its answer. */
const LINK_CALL_US = 120;

function only(kind: Exclude<Progress['kind'], 'done'>): PartReply {
  return { progress: { kind }, usage: noUsage() };
}

interface PartServices extends Pick<DatabaseServices, 'scheduler' | 'logError'> {
  /** The executor's number, from 0. */
  readonly index: number;
  readonly databases: ReadonlyMap<string, Database>;
}

export class PartHost {
  /** For sys.queries. It includes those of this executor's own reads. */
  readonly workers = new Set<PartWorker>();
  /** All that it has spent for others. */
  private readonly helped = noUsage();
  private readonly helpers = new Map<string, Helper>();
  /** By the database's id. */
  private readonly foreignDatabases = new Map<string, ForeignDatabase>();
  private load: { atMs: number; ownUs: number; share: number };
  /** Shared memory is freed only once every thread has collected it, so it is reused and never dropped. */
  private readonly freeBuffers: SharedArrayBuffer[] = [];
  private buffers = 0;

  constructor(
    private readonly services: PartServices,
    readonly routes: PartRoutes,
  ) {
    const { clock } = services.scheduler;
    this.load = { atMs: clock.nowMs(), ownUs: clock.threadCpuUs(), share: 0 };
  }

  get executorIndex(): number {
    return this.services.index;
  }

  answer(databaseId: string, call: PartCall): PartReply | Promise<PartReply> {
    const replica = this.services.databases.get(databaseId);
    replica?.chargeRelay(LINK_CALL_US);
    if (call.kind === 'ask') {
      const isFit = call.epoch === undefined || isFitReplica(replica, call.epoch);
      return only(isFit && this.hasRoom() ? 'has room' : 'failed');
    }
    const helper =
      call.kind === 'start' && call.assignment
        ? this.addHelper(call, call.assignment)
        : this.helpers.get(call.helperId);
    if (!helper) return only('failed');
    if (call.kind === 'end') return helper.end();
    return call.kind === 'start' ? helper.start(call) : helper.resume(call.cpuUs);
  }

  /** Ends the parts that are reading this node's copy of the database, whose store is about to close. */
  stop(databaseId: string): void {
    for (const helper of this.helpers.values()) if (helper.worker.assignment.databaseId === databaseId) helper.end();
  }

  borrowBuffer(): SharedArrayBuffer | undefined {
    if (this.freeBuffers.length > 0 || this.buffers === LIMITS.partBuffers) return this.freeBuffers.pop();
    this.buffers++;
    return new SharedArrayBuffer(LIMITS.partPageBytes);
  }

  returnBuffer(buffer: SharedArrayBuffer): void {
    this.freeBuffers.push(buffer);
  }

  private hasRoom(): boolean {
    const { clock } = this.services.scheduler;
    const atMs = clock.nowMs();
    if (atMs - this.load.atMs >= LOAD_WINDOW_MS) {
      const ownUs = clock.threadCpuUs() - this.helped.cpuUs;
      this.load = { atMs, ownUs, share: (ownUs - this.load.ownUs) / 1000 / (atMs - this.load.atMs) };
    }
    return this.load.share < BUSY_SHARE && this.helpers.size < LIMITS.helpersPerExecutor;
  }

  private addHelper({ helperId, source }: Start, assignment: Assignment): Helper | undefined {
    if (this.helpers.size >= LIMITS.helpersPerExecutor) return undefined;
    const { databaseId } = assignment;
    const environment =
      source.kind === 'pages' ? this.lentPagesEnvironment(databaseId) : this.replicaEnvironment(databaseId);
    if (!environment) return undefined;
    const worker = new PartWorker(this.services.scheduler.clock, assignment);
    const helper = new Helper(this.services, this.helped, worker, environment, () => {
      this.helpers.delete(helperId);
      this.workers.delete(worker);
    });
    this.helpers.set(helperId, helper);
    this.workers.add(worker);
    return helper;
  }

  private replicaEnvironment(databaseId: string): HelperEnvironment | undefined {
    const database = this.services.databases.get(databaseId);
    return database && new ReplicaEnvironment(database);
  }

  private lentPagesEnvironment(databaseId: string): HelperEnvironment {
    const database = this.foreignDatabases.get(databaseId) ?? new ForeignDatabase(this.services.scheduler);
    this.foreignDatabases.set(databaseId, database);
    database.helpers++;
    return new LentPagesEnvironment(database, () => {
      if (--database.helpers === 0) this.foreignDatabases.delete(databaseId);
    });
  }
}
