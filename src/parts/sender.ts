// The owner's job that keeps one site supplied with the parts of a read.
// 1. It runs at the database's expense and is paced with the statement, so no part is paid for out of a deep debt.
// 2. CPU for another executor leaves the account before it is used, and what is not used comes back.
// 3. However it ends, the part in hand goes back to the read, and the helper is told to stop.

import { randomUUID } from 'node:crypto';
import { SqlError, SqlState } from '../base/errors.ts';
import { awaited, type Task } from '../base/task.ts';
import type { Job } from '../governor/job.ts';
import { Excerpt } from '../storage/sharing.ts';
import { boundsOf } from './cutter.ts';
import type { Dispatcher } from './dispatcher.ts';
import {
  type Part,
  type PartCall,
  type PartReply,
  type Progress,
  SILENT_MS,
  type Site,
  type Source,
  Unsuitable,
} from './protocol.ts';
import type { Place } from './sites.ts';
import { addUsage, UsageWatcher } from './usage.ts';
import { PartWorker, reportBug } from './worker.ts';

const TURN_US = 10_000;
/** What the main thread is likely to spend on passing on a call and its answer, and on each byte of rows. */
const RELAY_US = 60;
const RELAYED_BYTE_US = 0.002;

export class Sender {
  private readonly job: Job;
  private readonly helperId = randomUUID();
  private worker: PartWorker | undefined = undefined;
  private hasHelper = false;
  private isStopped = false;
  /** The CPU that the current part has used where it runs. */
  private partUs = 0;

  /** Takes over the buffer, which only another executor needs. */
  constructor(
    private readonly dispatcher: Dispatcher,
    readonly place: Place,
    private readonly buffer: SharedArrayBuffer | undefined,
  ) {
    const { database } = dispatcher;
    this.job = database.spawn(this.work(), (error) => {
      reportBug(database, error);
      const hasFailed = error !== undefined && !this.isStopped;
      this.stop();
      dispatcher.senderEnded(this, hasFailed);
    });
    this.job.watcher = new UsageWatcher(this.job, database.store, (usage) => {
      if (this.worker) addUsage(this.worker.usage, usage);
      dispatcher.count(usage);
    });
    database.governor.proceed(this.job, dispatcher.ticket);
  }

  /** After this it never touches the read's snapshot again. */
  stop(): void {
    if (this.isStopped) return;
    this.isStopped = true;
    const { place, buffer, worker, helperId } = this;
    const { host } = this.dispatcher;
    if (this.job.state !== 'done') this.job.cancel(new SqlError(SqlState.queryCanceled, 'the read has ended'));
    if (worker) host.workers.delete(worker);
    const giveBack = (): void => buffer && host.returnBuffer(buffer);
    if (place.kind !== 'here' && this.hasHelper) this.send(place, { kind: 'end', helperId }).then(giveBack, giveBack);
    else giveBack();
  }

  private *work(): Task {
    const { dispatcher, place } = this;
    for (let sent = yield* dispatcher.nextPart(this); sent; sent = yield* dispatcher.nextPart(this)) {
      this.partUs = 0;
      const progress = place.kind === 'here' ? yield* this.runHere(sent.part) : yield* this.runAt(place, sent.part);
      if (progress.kind !== 'done' && progress.kind !== 'too large')
        throw new Unsuitable(`the part is ${progress.kind}`);
      dispatcher.deliver(sent, progress.kind === 'done' ? progress.output : undefined, this.partUs);
      // End the slice after each part, since the scheduler checks the database's debt only between slices.
      yield;
    }
  }

  private *runHere(part: Part): Task<Progress> {
    const { database, host, assignment, view } = this.dispatcher;
    const { scheduler } = database;
    const usedUs = (): number => scheduler.unbilledUs(scheduler.clock.nowMs()) + this.job.cpuUs;
    const beforeUs = usedUs();
    this.worker ??= new PartWorker(scheduler.clock, assignment);
    this.worker.begin(part, this.job);
    host.workers.add(this.worker);
    const progress = yield* this.worker.run(part, view);
    this.worker.job = undefined;
    this.partUs = usedUs() - beforeUs;
    return progress;
  }

  private *runAt(site: Site, part: Part): Task<Progress> {
    const { helperId, dispatcher } = this;
    const source = site.kind === 'replica' ? this.snapshotOf(part) : yield* this.copyPages(part);
    if (!source) return { kind: 'too large' };
    const assignment = this.hasHelper ? undefined : dispatcher.assignment;
    this.hasHelper = true;
    let progress = yield* this.call(site, { kind: 'start', helperId, assignment, part, source, cpuUs: TURN_US });
    while (progress.kind === 'unfinished' || (progress.kind === 'starved' && dispatcher.isForced)) {
      progress = yield* this.call(site, { kind: 'resume', helperId, cpuUs: TURN_US });
    }
    return progress;
  }

  private snapshotOf({ stretches }: Part): Source {
    const { driverTrees, sideTrees, database } = this.dispatcher;
    const epoch = database.copy?.epoch;
    if (epoch === undefined) throw new Unsuitable('this node has stopped being the primary');
    const trees = [...sideTrees, ...stretches.map(({ driver }) => driverTrees[driver])];
    return { kind: 'snapshot', epoch, eras: trees.map(({ era }) => era) };
  }

  /** Copies the pages that the part reads. Undefined if they do not fit in the buffer. */
  private *copyPages({ stretches }: Part): Task<Source | undefined> {
    const { driverTrees, sideTrees, database } = this.dispatcher;
    const excerpt = new Excerpt(this.buffer as SharedArrayBuffer);
    for (const tree of sideTrees) if (!(yield* tree.copy(undefined, undefined, excerpt))) return undefined;
    for (const stretch of stretches) {
      const { low, high } = boundsOf(stretch);
      if (!(yield* driverTrees[stretch.driver].copy(low, high, excerpt))) return undefined;
    }
    return { kind: 'pages', excerpt, weight: database.governor.weight };
  }

  private *call(site: Site, call: PartCall): Task<Progress> {
    const { clock } = this.dispatcher.database.scheduler;
    const cancelTimer = clock.after(SILENT_MS, () => this.job.cancel(new Unsuitable('the helper is silent')));
    // The answer cancels the timer, not this job: it may be paced for longer than `SILENT_MS` before it resumes.
    const { progress, usage } = yield* awaited(this.send(site, call).finally(cancelTimer), 'call');
    this.partUs += usage.cpuUs;
    return progress;
  }

  /** Settles the bill even if the job has ended by then. A replica charges its own account. */
  private async send(site: Site, call: PartCall): Promise<PartReply> {
    const { database, host } = this.dispatcher;
    const { governor, scheduler } = database;
    const prepaidUs = site.kind === 'executor' && 'cpuUs' in call ? call.cpuUs : 0;
    governor.setAside(prepaidUs);
    database.chargeRelay(RELAY_US);
    const reply = await host.routes
      .callPart(
        site,
        database.record.id,
        call,
        call.kind === 'end' ? undefined : this.dispatcher.assignment.facts.sessionId,
      )
      .finally(() => governor.setAside(-prepaidUs));
    if (site.kind === 'executor') governor.charge(this.job, reply.usage.cpuUs, scheduler.clock.nowMs());
    if (reply.progress.kind === 'done') database.chargeRelay(reply.progress.output.rows.length * RELAYED_BYTE_US);
    this.dispatcher.count(reply.usage);
    return reply;
  }
}
