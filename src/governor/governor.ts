// The CPU of one database: its allowances, its admission queue and its paced jobs.
// 1. Admitted work runs on, so that it frees its locks, until the debt passes `cpu_burst`. Then it is paced.
// 2. Three small side allowances keep a database in debt answering: a spare one for `sys`; an advance for reading
//    requests, KILL and error reports; and one for overhead, so that retries and logins neither add debt nor run free.
// 3. With `cpu_borrow`, a slice that no other database wants is billed, but is neither paced nor taken from an allowance.
// 4. There is a timer only while somebody waits.

import { SqlError, SqlState } from '../base/errors.ts';
import { FINISHED, type Task, Wait } from '../base/task.ts';
import { CpuAccount } from './account.ts';
import { Admission, type AdmissionState, type Ticket, type TransactionKind } from './admission.ts';
import { Demand, type DemandState } from './demand.ts';
import type { Job, JobEnd } from './job.ts';
import { Lane, type Owner } from './lane.ts';
import type { DoorBill } from './meter.ts';
import type { Options } from './options.ts';
import type { Scheduler } from './scheduler.ts';
import { SideAllowance } from './side-allowance.ts';

export interface GovernorObserver {
  charged(): void;
  /** Heard when a transaction arrives to find a new state. */
  entered(state: AdmissionState): void;
  /** In a dry run, the transaction that is arriving would have been slowed or refused. */
  spared(refusal: () => SqlError): void;
}

/** Plain data, for moving to another thread. */
export interface GovernorHandoff {
  readonly totals: Pick<Governor, 'cpuUs' | 'throttledMs' | 'rejected' | 'transactions'>;
  readonly spentUs: number;
  readonly demand: DemandState | undefined;
  readonly longestSliceUs: number;
}

const LEAST_SPARE_RATE = 10_000;
const SPARE_BURST_US = 100_000;
const LEAST_SIDE_RATE = 4000;
const SIDE_BURST_US = 50_000;
/** Each wake-up of a side allowance lets this much gather. Only a flood waits for one, so it need not be prompt. */
const SIDE_GATHERING_MS = 250;
/** An open transaction may take this many of the advance's bursts, so that it can end while a flood waits. */
const TRANSACTION_ADVANCE = 1.5;
/** The least part of a door's bill that is worth a slice. */
const LEAST_PAYMENT_US = 1000;
/** Work costs nearly twice as much on a thread that has just slept, so each wake-up lets this much allowance gather first. */
const GATHERING_MS = 50;
/** A database that runs at its rate is in and out of debt all the time. It is normal again after this long out. */
const CALM_MS = 1000;
/**
 * After a pause a database finds the processor's caches filled by its neighbours, and its code no longer optimised: a
 * point read then takes 600 to 800 µs. That is not its doing, so the bill has it but the account is let off this much.
 */
const WAKING_US = 500;
const ASLEEP_MS = 250;

export class Governor implements Owner {
  weight = 1;
  likelyUs = 0;
  /** The bill: everything charged, to any allowance. */
  cpuUs = 0;
  /** Summed over all that waited for admission or were paced. */
  throttledMs = 0;
  /** Refusals of every kind. Kept by the database. */
  rejected = 0;
  transactions = 0;
  readonly demand = new Demand();
  private readonly lane = new Lane(this);
  private readonly main = new CpuAccount();
  private readonly spare: SideAllowance;
  private readonly advance: SideAllowance;
  private readonly overhead: SideAllowance;
  private readonly sides: readonly SideAllowance[];
  private readonly admission = new Admission(this.main);
  private readonly paced = new Map<Job, { wait: Wait; sinceMs: number }>();
  private timer: { atMs: number; cancel(): void } | undefined = undefined;
  private isDryRun = false;
  private mayBorrow = false;
  /** Whether the latest slice was on borrowed CPU. */
  private isBorrowing = false;
  /** Halved each time that the CPU of other threads is shared out. */
  private readonly recentUs = { all: 0, borrowed: 0 };
  private wasQueuesTurn = false;
  private reported: AdmissionState = 'normal';
  private heldBackAtMs = 0;
  /** When a transaction last arrived or ended. */
  private activeAtMs = 0;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly observer?: GovernorObserver,
  ) {
    this.spare = new SideAllowance(scheduler.clock, LEAST_SPARE_RATE, SPARE_BURST_US);
    this.advance = new SideAllowance(scheduler.clock, LEAST_SIDE_RATE, SIDE_BURST_US);
    this.overhead = new SideAllowance(scheduler.clock, LEAST_SIDE_RATE, SIDE_BURST_US);
    this.sides = [this.advance, this.spare, this.overhead];
  }

  get queued(): number {
    return this.admission.queued;
  }

  get state(): AdmissionState {
    return this.admission.state(this.scheduler.clock.nowMs());
  }

  get debtUs(): number {
    return this.main.debtUs(this.scheduler.clock.nowMs());
  }

  get longestSliceUs(): number {
    return this.lane.longestSliceUs;
  }

  configure({ cpu_rate, cpu_burst, cpu_weight, cpu_borrow, max_queue_wait, dry_run }: Options): void {
    const nowMs = this.scheduler.clock.nowMs();
    const isSame = cpu_rate === this.main.rate && max_queue_wait === this.admission.maxWaitMs;
    // Work in a dry run was never held back, so its debt is not real.
    if (this.isDryRun !== (dry_run !== 0)) this.main.configure(0, cpu_burst, nowMs);
    this.isDryRun = dry_run !== 0;
    this.mayBorrow = cpu_borrow !== 0 && cpu_rate > 0;
    this.isBorrowing = false;
    this.weight = cpu_weight;
    this.main.configure(cpu_rate, cpu_burst, nowMs);
    for (const side of this.sides) side.configure(cpu_rate, nowMs);
    this.admission.maxWaitMs = max_queue_wait;
    if (this.isDryRun) this.admission.admitAllFree();
    else if (!isSame) this.admission.reconsider(nowMs);
    this.wasQueuesTurn = false;
    this.release();
  }

  handoff(): GovernorHandoff {
    const { cpuUs, throttledMs, rejected, transactions, longestSliceUs, main } = this;
    const spentUs = main.burstUs - main.balanceUs(this.scheduler.clock.nowMs());
    return {
      totals: { cpuUs, throttledMs, rejected, transactions },
      spentUs,
      longestSliceUs,
      demand: this.demand.state,
    };
  }

  /** For a new governor, so that a move neither forgives debt nor refills the burst. */
  adopt({ totals, spentUs, longestSliceUs, demand }: GovernorHandoff): void {
    this.demand.state = demand;
    Object.assign(this, totals);
    this.lane.longestSliceUs = longestSliceUs;
    this.main.charge(spentUs, this.scheduler.clock.nowMs());
  }

  spawn(task: Task<unknown>, onEnd: JobEnd): Job {
    return this.scheduler.spawn(this.lane, task, onEnd);
  }

  /** Pays for another governor's running job from here on. */
  takeOver(job: Job): void {
    job.lane = this.lane;
    job.account = this.main;
  }

  /** Runs upkeep, which is charged and sliced but never paced or cancelled. */
  perform<Result>(task: Task<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      function* resolving(): Task {
        resolve(yield* task);
      }
      this.spawn(resolving(), (error) => error === undefined || reject(error)).shield();
    });
  }

  /** Announces a new transaction. `admit` must follow. */
  request(kind: TransactionKind): Ticket {
    const nowMs = this.scheduler.clock.nowMs();
    if (nowMs - this.activeAtMs >= ASLEEP_MS) this.wakeUp(nowMs);
    this.activeAtMs = nowMs;
    this.demand.add(0, 1, nowMs);
    if (this.isBorrowing && this.admission.queued === 0) return this.admission.admitFree(kind);
    const state = this.admission.state(nowMs);
    this.report(state, nowMs);
    if (this.isDryRun && state !== 'normal') this.observer?.spared(() => this.describeDebt(state, nowMs));
    return this.isDryRun ? this.admission.admitFree(kind) : this.admission.request(kind, nowMs);
  }

  /** Waits for its turn, or throws the `cpu_debt` refusal. `finish` must follow success. */
  admit(job: Job, ticket: Ticket): Task {
    if (ticket.state !== 'admitted' || ticket.kind === 'block') return this.admitInTurn(job, ticket);
    this.transactions++;
    this.enter(job, ticket);
    return FINISHED;
  }

  private *admitInTurn(job: Job, ticket: Ticket): Task {
    if (ticket.turn) yield* this.queue(job, ticket, ticket.turn);
    if (ticket.state === 'refused') throw this.refuse(job, this.scheduler.clock.nowMs());
    const entry = ticket.kind === 'block' ? this.scheduler.beginBlock(this.lane, ticket) : undefined;
    if (entry) yield* this.waitFor(entry, ticket);
    this.transactions++;
    this.enter(job, ticket);
  }

  /** Starts a later statement of an admitted transaction. True if the job must pause first, to be paced. */
  proceed(job: Job, ticket: Ticket): boolean {
    this.enter(job, ticket);
    return (
      this.main.rate > 0 &&
      !this.isDryRun &&
      !this.isBorrowing &&
      this.main.balanceUs(this.scheduler.clock.nowMs()) < this.floorUs(job)
    );
  }

  /** Starts a statement that reads only `sys`. True if the job must pause first. */
  proceedOnSpare(job: Job): boolean {
    const mustWait = this.spare.waitMs(this.scheduler.clock.nowMs()) > 0;
    job.standing = 'system';
    job.goesFirst = false;
    // Keep the present account while the statement must wait, so that reading it is paid for even if it is cancelled
    // meanwhile.
    if (!mustWait) job.account = this.spare.account;
    return mustWait;
  }

  /** Settles once the bill's overhead has been paid. */
  pay({ workUs, overheadUs, refusalUs = 0, freeUs }: DoorBill): Promise<void> {
    const nowMs = this.scheduler.clock.nowMs();
    if (workUs > 0) this.chargeShared(workUs, nowMs);
    this.overhead.account.charge(refusalUs, nowMs);
    this.observer?.charged();
    this.cpuUs += overheadUs + refusalUs + freeUs;
    return new Promise((resolve) => {
      if (overheadUs > 0) this.spawn(this.payOverhead(overheadUs), () => resolve()).standing = 'overhead';
      else resolve();
    });
  }

  finish(ticket: Ticket): void {
    const nowMs = this.scheduler.clock.nowMs();
    this.activeAtMs = nowMs;
    if (ticket.kind === 'block') this.scheduler.endBlock(this.lane, ticket);
    this.admission.finish(ticket, this.main.rate > 0 ? this.scheduler.unbilledUs(nowMs) : 0, nowMs);
    // What this transaction prepaid and did not use may pay for the next. Admit it now, while the thread is awake.
    if (this.admission.queued > 0 && this.paced.size === 0) this.admission.release(nowMs);
    this.awaitQueuesTurn(nowMs);
  }

  pace(job: Job, nowMs: number): Wait | undefined {
    const side = this.sideFor(job, nowMs);
    job.account = side?.account ?? this.main;
    if (this.paced.size > 0) this.stopPacing(job, nowMs);
    this.isBorrowing = this.mayBorrow && this.scheduler.isUnwanted(this.lane);
    const isFree = this.main.rate === 0 || this.isDryRun || this.isBorrowing || job.isShielded || job.isDoomed;
    const wait = isFree ? undefined : side ? this.paceOnSide(job, side, nowMs) : this.paceOnMain(job, nowMs);
    if (job.wait?.reason === 'cpu') {
      for (const each of this.sides) if (!wait || each !== side) this.throttledMs += each.leave(job, nowMs);
    }
    if (this.isBorrowing) this.resumeOne();
    if (wait && this.mayBorrow) this.scheduler.awaitIdleness(this.lane);
    return wait;
  }

  borrow(): boolean {
    const hasResumed = this.mayBorrow && this.resumeOne();
    if (hasResumed) this.scheduler.awaitIdleness(this.lane);
    return hasResumed;
  }

  charge(job: Job, cpuUs: number, nowMs: number): void {
    this.observer?.charged();
    this.cpuUs += cpuUs;
    this.recentUs.all += cpuUs;
    if (job.standing !== 'system') this.demand.add(cpuUs, 0, nowMs);
    if (this.isBorrowing) {
      this.recentUs.borrowed += cpuUs;
      this.lane.borrowedUs += cpuUs / this.weight;
      if (job.ticket) job.ticket.usedUs += cpuUs;
      return;
    }
    const account = job.isShielded ? this.main : (job.account ?? this.main);
    if (account === this.main && job.ticket) this.admission.charge(job.ticket, cpuUs, nowMs);
    else if (account === this.main) account.charge(cpuUs, nowMs);
    else for (const side of this.sides) if (side.account === account) this.chargeSlice(side, cpuUs, nowMs);
    if (this.isDryRun) this.admission.capDebt(nowMs);
  }

  /** Takes CPU that another executor is about to use out of the account, but not yet onto the bill. Negative undoes it. */
  setAside(cpuUs: number): void {
    this.main.charge(cpuUs, this.scheduler.clock.nowMs());
  }

  /** The CPU of other threads is taken from the allowances in the proportions in which recent slices were. */
  chargeShared(cpuUs: number, nowMs: number): void {
    const { recentUs } = this;
    const usPerUs = recentUs.all > 0 ? cpuUs / recentUs.all : 0;
    this.observer?.charged();
    this.cpuUs += cpuUs;
    this.demand.add(cpuUs, 0, nowMs);
    let owedUs = cpuUs - recentUs.borrowed * usPerUs;
    for (const side of this.sides) {
      this.chargeSide(side, side.recentUs * usPerUs, nowMs);
      owedUs -= side.recentUs * usPerUs;
      side.recentUs /= 2;
    }
    this.main.charge(owedUs, nowMs);
    if (this.isDryRun) this.admission.capDebt(nowMs);
    recentUs.all /= 2;
    recentUs.borrowed /= 2;
  }

  private chargeSlice(side: SideAllowance, cpuUs: number, nowMs: number): void {
    side.recentUs += cpuUs;
    this.chargeSide(side, cpuUs, nowMs);
  }

  /**
   * What the `advance` allowance pays for is also added to the debt. That is waived during a flood or a block, when it
   * would keep the debt from ever ending.
   */
  private chargeSide(side: SideAllowance, cpuUs: number, nowMs: number): void {
    const isOwed = side === this.advance && !this.isFlooded(nowMs) && this.admission.state(nowMs) !== 'blocked';
    side.account.charge(cpuUs, nowMs);
    if (isOwed) this.main.charge(cpuUs, nowMs);
  }

  /** Pays in steps. From `cpu_rate` it takes only what has been saved, so that overhead makes no debt. */
  private *payOverhead(cpuUs: number): Task {
    for (let leftUs = cpuUs; this.main.rate > 0 && !this.isDryRun && !this.isBorrowing; yield) {
      const nowMs = this.scheduler.clock.nowMs();
      const account = this.scheduler.current.account ?? this.main;
      const roomUs = account.balanceUs(nowMs) + (account === this.main ? 0 : account.burstUs);
      const paidUs = Math.min(leftUs, Math.max(roomUs, LEAST_PAYMENT_US));
      account.charge(paidUs, nowMs);
      leftUs -= paidUs;
      if (leftUs <= 0) return;
      // At the back again, a bill would wait for every retry once for each of its instalments.
      this.scheduler.current.goesFirst = true;
    }
  }

  private paceOnMain(job: Job, nowMs: number): Wait | undefined {
    const { main } = this;
    const shortUs = this.floorUs(job) - main.balanceUs(nowMs);
    if (shortUs <= 0) return undefined;
    const wait = new Wait('cpu');
    this.paced.set(job, { wait, sinceMs: nowMs });
    this.releaseAfter(main, shortUs, nowMs);
    return wait;
  }

  private paceOnSide(job: Job, side: SideAllowance, nowMs: number): Wait | undefined {
    const { main } = this;
    const sideMs = side.waitMs(nowMs);
    if (sideMs === 0 && !side.hasOthersBefore(job)) return undefined;
    const isEnding = side === this.advance && this.isInShortTransaction(job);
    if (isEnding && side.account.debtUs(nowMs) < side.account.burstUs * TRANSACTION_ADVANCE) return undefined;
    // `cpu_rate` may be able to pay for the job before the side allowance can, so wake it at whichever time is sooner.
    // While transactions are queued that needs no timer, since the end of the queue wakes the job.
    const mayChange = side !== this.spare && this.admission.queued === 0;
    const savingMs = Math.min(SIDE_GATHERING_MS, main.msToEarn(main.burstUs / 2));
    const mainMs = mayChange ? main.msToEarn(main.debtUs(nowMs)) + savingMs : Number.POSITIVE_INFINITY;
    return side.hold(job, Math.max(1, Math.min(sideMs + SIDE_GATHERING_MS, mainMs)), nowMs);
  }

  /** Work that has begun holds locks, so it goes before the queue. False if nothing is held back. */
  private resumeOne(): boolean {
    if (this.paced.size === 0) return this.admission.admitNextFree() || this.sides.some((side) => side.wakeFirst());
    const [{ wait }] = this.paced.values();
    wait.wake();
    return true;
  }

  /** Forgives the cost of cold caches after a pause, unless the pause was the database being held back. */
  private wakeUp(nowMs: number): void {
    const isHeldBack = this.admission.queued > 0 || this.paced.size > 0 || this.admission.state(nowMs) === 'blocked';
    if (!isHeldBack) this.main.charge(-WAKING_US, nowMs);
  }

  private report(state: AdmissionState, nowMs: number): void {
    if (state !== 'normal') this.heldBackAtMs = nowMs;
    if (state === this.reported) return;
    if (state === 'normal' && this.reported === 'slowed' && nowMs - this.heldBackAtMs < CALM_MS) return;
    this.reported = state;
    this.observer?.entered(state);
  }

  private enter(job: Job, ticket: Ticket): void {
    job.standing = 'admitted';
    job.account = this.main;
    job.ticket = ticket;
  }

  private *queue(job: Job, ticket: Ticket, turn: Wait): Task {
    const { clock } = this.scheduler;
    const sinceMs = clock.nowMs();
    job.standing = 'between';
    job.account = this.main;
    // Once the queue can use a whole burst, further arrivals must not put its turn off.
    if (!this.timer || this.admission.isQueueShort) this.awaitQueuesTurn(sinceMs);
    if (this.mayBorrow) this.scheduler.awaitIdleness(this.lane);
    try {
      yield* this.waitFor(turn, ticket);
    } finally {
      this.throttledMs += clock.nowMs() - sinceMs;
    }
  }

  private *waitFor(wait: Wait, ticket: Ticket): Task {
    try {
      yield wait;
    } catch (error) {
      this.finish(ticket);
      throw error;
    }
  }

  private refuse(job: Job, nowMs: number): SqlError {
    job.standing = 'refused';
    job.account = this.overhead.account;
    return this.describeDebt('blocked', nowMs);
  }

  private describeDebt(state: AdmissionState, nowMs: number): SqlError {
    const retryAfterMs = Math.max(1, Math.ceil(this.admission.waitMs(nowMs)));
    const message =
      `database is over its cpu_rate of ${this.main.rate} microseconds a second: it owes ` +
      `${Math.ceil(this.main.debtUs(nowMs))} microseconds and has ${this.queued} transactions queued` +
      (state === 'blocked' ? `, and the wait has passed its max_queue_wait of ${this.admission.maxWaitMs} ms` : '');
    const hint = `Retry in ${retryAfterMs} ms, send less work, or ask an administrator to raise cpu_rate.`;
    return new SqlError(SqlState.configurationLimitExceeded, message, { reason: 'cpu_debt', retryAfterMs, hint });
  }

  /** The side allowance that pays for the job, or undefined if `cpu_rate` does. */
  private sideFor(job: Job, nowMs: number): SideAllowance | undefined {
    if (job.standing === 'admitted' || this.main.rate === 0 || this.isDryRun) return undefined;
    if (job.standing === 'system' && !job.isDoomed) return this.spare;
    const state = this.admission.state(nowMs);
    if (job.standing === 'overhead') return state === 'normal' ? undefined : this.overhead;
    if (job.standing === 'refused' && state === 'blocked') return this.overhead;
    if (this.main.isOverdrawn(nowMs)) return this.advance;
    // Requests that need no admission would keep the debt from ever being paid, and so the queue from ever moving.
    return state !== 'normal' && this.isFlooded(nowMs) && !this.isInShortTransaction(job) ? this.advance : undefined;
  }

  /** Whether reading requests has used up all that the advance had saved. */
  private isFlooded(nowMs: number): boolean {
    return this.advance.account.balanceUs(nowMs) < 0;
  }

  private isInShortTransaction({ ticket }: Job): boolean {
    return ticket?.state === 'admitted' && ticket.usedUs <= this.main.burstUs;
  }

  /** The balance below which the job is paced. */
  private floorUs(job: Job): number {
    return this.yieldsToQueue(job) ? 0 : -this.main.burstUs;
  }

  /** A long transaction would keep the debt from ever being paid, and so the queue from ever moving. */
  private yieldsToQueue(job: Job): boolean {
    return this.admission.queued > 0 && job.standing === 'admitted' && (job.ticket?.usedUs ?? 0) > this.main.burstUs;
  }

  private stopPacing(job: Job, nowMs: number): void {
    this.throttledMs += nowMs - (this.paced.get(job)?.sinceMs ?? nowMs);
    this.paced.delete(job);
  }

  private awaitQueuesTurn(nowMs: number): void {
    const { main, admission } = this;
    if (admission.queued === 0) {
      // The rate may now have room for what waited behind the queue.
      if (main.rate > 0) for (const side of this.sides) side.wakeFirst();
      return;
    }
    // Saving up for a burst is pointless while jobs are paced, since they would spend the savings first.
    if (this.paced.size > 0) this.releaseAfter(main, main.debtUs(nowMs), nowMs);
    else this.setTimer(Math.max(1, admission.savingMs(nowMs)), nowMs);
  }

  private releaseAfter(account: CpuAccount, shortUs: number, nowMs: number): void {
    // Gathering for longer than the burst can hold would waste allowance.
    const gatheringMs = Math.max(1, Math.min(GATHERING_MS, account.msToEarn(account.burstUs / 2)));
    const delayMs = account.msToEarn(shortUs) + gatheringMs;
    if (!this.timer || this.timer.atMs > nowMs + delayMs + gatheringMs) this.setTimer(delayMs, nowMs);
  }

  private setTimer(delayMs: number, nowMs: number): void {
    this.timer?.cancel();
    this.timer = { atMs: nowMs + delayMs, cancel: this.scheduler.clock.after(delayMs, this.release) };
  }

  /** Paced jobs all try again, in order. The queue takes turns with the long ones among them. */
  private readonly release = (): void => {
    const nowMs = this.scheduler.clock.nowMs();
    this.timer?.cancel();
    this.timer = undefined;
    let isContested = false;
    for (const [job, { wait }] of this.paced) {
      isContested ||= this.yieldsToQueue(job);
      wait.wake();
    }
    if (this.main.balanceUs(nowMs) >= 0) {
      if (this.paced.size === 0 && this.admission.queued > 0) this.admission.beginBurst(nowMs);
      this.wasQueuesTurn = !(isContested && this.wasQueuesTurn) && this.admission.release(nowMs);
    }
    this.awaitQueuesTurn(nowMs);
  };
}
