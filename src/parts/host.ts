// An executor's side of all parts: those that it runs for others, and the memory in which it lends its own pages.

import { invariant } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { sliceOver, type Task } from '../base/task.ts';
import type { Executor } from '../server/threads/executor.ts';
import type { View } from '../storage/contract.ts';
import { ExcerptView } from '../storage/tree/excerpt.ts';
import { type Ground, Helper } from './helper.ts';
import { Guest } from './lent-pages.ts';
import type { Assignment, PartCall, PartReply, PartRoutes, Progress, Source, Start } from './protocol.ts';
import { isFitReplica, ReplicaGround } from './replica.ts';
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

export class PartHost {
  /** For sys.queries. It includes those of this executor's own reads. */
  readonly workers = new Set<PartWorker>();
  /** All the CPU that it has spent for others. */
  helpedUs = 0;
  private readonly helpers = new Map<string, Helper>();
  /** By the database's id. */
  private readonly guests = new Map<string, Guest>();
  private load: { atMs: number; ownUs: number; share: number };
  /** Shared memory is freed only once every thread has collected it, so it is reused and never dropped. */
  private readonly freeBuffers: SharedArrayBuffer[] = [];
  private buffers = 0;

  constructor(
    private readonly executor: Executor,
    readonly routes: PartRoutes,
  ) {
    const { clock } = executor.scheduler;
    this.load = { atMs: clock.nowMs(), ownUs: clock.threadCpuUs(), share: 0 };
  }

  answer(databaseId: string, call: PartCall): PartReply | Promise<PartReply> {
    const replica = this.executor.databases.get(databaseId);
    replica?.chargeRelay(LINK_CALL_US);
    if (call.kind === 'ask') {
      const isFit = call.epoch === undefined || isFitReplica(replica, call.epoch);
      return only(isFit && this.hasRoom() ? 'has room' : 'failed');
    }
    const helper =
      call.kind === 'start' && call.assignment ? this.engage(call, call.assignment) : this.helpers.get(call.helperId);
    if (!helper) return only('failed');
    if (call.kind === 'end') return helper.end();
    return call.kind === 'start' ? helper.start(call) : helper.resume(call.cpuUs);
  }

  /** Ends the parts that are reading this node's copy of the database, whose store is about to close. */
  evict(databaseId: string): void {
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
    const { clock } = this.executor.scheduler;
    const atMs = clock.nowMs();
    if (atMs - this.load.atMs >= LOAD_WINDOW_MS) {
      const ownUs = clock.threadCpuUs() - this.helpedUs;
      this.load = { atMs, ownUs, share: (ownUs - this.load.ownUs) / 1000 / (atMs - this.load.atMs) };
    }
    return this.load.share < BUSY_SHARE && this.helpers.size < LIMITS.helpersPerExecutor;
  }

  private engage({ helperId, source }: Start, assignment: Assignment): Helper | undefined {
    if (this.helpers.size >= LIMITS.helpersPerExecutor) return undefined;
    const { databaseId } = assignment;
    const ground = source.kind === 'pages' ? this.guestGround(databaseId) : this.replicaGround(databaseId);
    if (!ground) return undefined;
    const worker = new PartWorker(this.executor, assignment);
    const helper = new Helper(this.executor, worker, ground, () => {
      this.helpers.delete(helperId);
      this.workers.delete(worker);
    });
    this.helpers.set(helperId, helper);
    this.workers.add(worker);
    return helper;
  }

  private replicaGround(databaseId: string): Ground | undefined {
    const database = this.executor.databases.get(databaseId);
    return database && new ReplicaGround(database);
  }

  private guestGround(databaseId: string): Ground {
    const guest = this.guests.get(databaseId) ?? new Guest(this.executor.scheduler);
    this.guests.set(databaseId, guest);
    guest.helpers++;
    return {
      io: undefined,
      spawn: (task, onEnd) => guest.spawn(task, onEnd),
      *open(source: Source): Task<View> {
        invariant(source.kind === 'pages', 'a guest brings its pages');
        guest.weight = source.weight;
        const view = new ExcerptView(source.excerpt);
        if (sliceOver(source.excerpt.ids.size)) yield;
        return view;
      },
      takeSharedUs: () => guest.takeSharedUs(),
      release: () => {
        if (--guest.helpers === 0) this.guests.delete(databaseId);
      },
    };
  }
}
