// Who may start a transaction in one database, and when.
// 1. Transactions start in order of arrival, while there is no debt or as part of a burst.
// 2. Starting prepays the likely cost, so that many cheap BEGINs cannot enter on one small balance.
//    What is not used is refunded, and a transaction left idle holds nothing back from the others.
// 3. Once the wait would pass `maxWaitMs` the database is blocked, until both debt and queue are gone.
// 4. A queue saves up, and a burst then spends the savings and as much again on credit. Each gap leaves the
//    processor's caches cold, which costs some 8 ms to make good, so even pacing would buy half as much work.

import { Wait } from '../base/task.ts';
import type { CpuAccount } from './account.ts';

/** A block (BEGIN ... COMMIT) and a lone statement differ so much in cost that each has its own estimate. */
export type TransactionKind = 'block' | 'statement';
export type AdmissionState = 'normal' | 'slowed' | 'blocked';

const FIRST_ESTIMATE_US = 1000;
/** This many transactions in a row that each cost over twice the estimate show a change of workload, and not chance. */
const PROOF_OF_DEARER = 3;
/**
 * Without a least prepayment, a run of cheap transactions would let in a crowd of costly ones, which would all be paced
 * while they hold locks.
 */
const LEAST_PREPAYMENT_US = { block: 2000, statement: 200 };
/**
 * The part of `cpu_burst` that a queue saves for. The margin lets the account keep earning when a timer fires late, and
 * ends a burst before it would be paced.
 */
const USABLE_BURST = 0.9;
/** However short the queue, it saves for this long. */
const LEAST_SAVING_MS = 25;
/** Clients that have been served come back during the burst, so it saves for this many turns of the queue. */
const TURNS_PER_BURST = 3;
/** Saving for later turns, and credit, make clients wait longer. Each is at most what the rate earns in this time. */
const LONGEST_EXTRA_MS = 500;
/** Each is also at most this part of `max_queue_wait`, so that bursts do not get the database blocked. */
const EXTRA_PER_WAIT = 1 / 8;
/** Transactions that take longer are waiting for their clients, and gain nothing from running together. */
const LONGEST_BURST_MS = 150;

/** One transaction's passage through admission. */
export class Ticket {
  state: 'queued' | 'admitted' | 'refused' | 'finished' = 'queued';
  /** Only if it had to queue, here or at the queue of transaction blocks. Woken when it leaves that queue. */
  turn: Wait | undefined = undefined;
  prepaidUs = 0;
  usedUs = 0;
  /** Kept by the queue of transaction blocks. */
  isShortBlock = false;

  constructor(readonly kind: TransactionKind) {}
}

export class Admission {
  /** 0 means no limit. */
  maxWaitMs = 0;
  private blocked = false;
  private creditUs = 0;
  private burstEndsAtMs = 0;
  private readonly queue = new Set<Ticket>();
  private readonly queuedOf = { block: 0, statement: 0 };
  private readonly estimateUs = { block: FIRST_ESTIMATE_US, statement: FIRST_ESTIMATE_US };
  private readonly dearInARow = { block: 0, statement: 0 };

  constructor(private readonly account: CpuAccount) {}

  get queued(): number {
    return this.queue.size;
  }

  /** What the queue is likely to cost. */
  private get queuedUs(): number {
    const { queuedOf, estimateUs } = this;
    return queuedOf.block * estimateUs.block + queuedOf.statement * estimateUs.statement;
  }

  /** Whether one more in the queue would change what it saves for. */
  get isQueueShort(): boolean {
    return this.queuedUs <= this.account.burstUs;
  }

  /** How long until the queue has saved enough for a burst. */
  savingMs(nowMs: number): number {
    const { account, queuedUs } = this;
    const turnsUs = Math.min(queuedUs * TURNS_PER_BURST, this.mostExtraUs);
    const wantedUs = Math.max(queuedUs, turnsUs, account.earnedUs(LEAST_SAVING_MS));
    return account.msToEarn(Math.min(wantedUs, account.burstUs * USABLE_BURST) - account.balanceUs(nowMs));
  }

  beginBurst(nowMs: number): void {
    const { account } = this;
    this.creditUs = Math.min(account.balanceUs(nowMs), account.burstUs * USABLE_BURST, this.mostExtraUs);
    this.burstEndsAtMs = nowMs + LONGEST_BURST_MS;
  }

  /** How long a transaction that arrived now would wait. */
  waitMs(nowMs: number): number {
    return this.account.msToEarn(this.queuedUs - this.account.balanceUs(nowMs));
  }

  state(nowMs: number): AdmissionState {
    if (this.queue.size === 0 && this.account.balanceUs(nowMs) >= 0) {
      this.blocked = false;
      return 'normal';
    }
    return this.blocked || this.isTooLong(nowMs) ? 'blocked' : 'slowed';
  }

  request(kind: TransactionKind, nowMs: number): Ticket {
    const ticket = new Ticket(kind);
    const state = this.state(nowMs);
    if (state === 'normal' || (state === 'slowed' && this.queue.size === 0 && this.canAfford(ticket, nowMs))) {
      this.admit(ticket, nowMs);
    } else if (state === 'blocked') {
      this.blocked = true;
      ticket.state = 'refused';
    } else {
      ticket.turn = new Wait('cpu');
      this.queue.add(ticket);
      this.queuedOf[kind]++;
    }
    return ticket;
  }

  /** For a dry run, or on borrowed CPU: admits whatever the state, with nothing prepaid. */
  admitFree(kind: TransactionKind): Ticket {
    return Object.assign(new Ticket(kind), { state: 'admitted' });
  }

  /** Admits the head of the queue as `admitFree` does. False if the queue is empty. */
  admitNextFree(): boolean {
    const [ticket] = this.queue;
    if (!ticket) return false;
    this.dequeue(ticket);
    ticket.state = 'admitted';
    return true;
  }

  admitAllFree(): void {
    while (this.admitNextFree());
  }

  /** For a dry run: forgets debt that could never have been run up, so that the warnings end soon after the load. */
  capDebt(nowMs: number): void {
    const { account } = this;
    const excessUs = account.debtUs(nowMs) - account.burstUs - (account.rate * this.maxWaitMs) / 1000;
    if (excessUs > 0) account.charge(-excessUs, nowMs);
  }

  /** Admits as many from the head of the queue as it can afford, and says whether there were any. */
  release(nowMs: number): boolean {
    const before = this.queue.size;
    for (const ticket of this.queue) {
      if (!this.canAfford(ticket, nowMs)) break;
      this.dequeue(ticket);
      this.admit(ticket, nowMs);
    }
    return this.queue.size < before;
  }

  /** Judges the queue afresh after a change of limits: those who would now wait too long are refused. */
  reconsider(nowMs: number): void {
    this.blocked = false;
    for (const ticket of [...this.queue].reverse()) {
      this.dequeue(ticket, false);
      if (!this.isTooLong(nowMs)) {
        this.queue.add(ticket);
        this.queuedOf[ticket.kind]++;
        return;
      }
      this.blocked = true;
      ticket.state = 'refused';
      ticket.turn?.wake();
    }
  }

  /** Charges work done under a ticket, from its prepayment first. */
  charge(ticket: Ticket, cpuUs: number, nowMs: number): void {
    const coveredUs = Math.min(ticket.prepaidUs, cpuUs);
    ticket.prepaidUs -= coveredUs;
    ticket.usedUs += cpuUs;
    this.account.charge(cpuUs - coveredUs, nowMs);
  }

  /** Ends a ticket in any state. `unbilledUs` is its work in the current slice, which is charged later. */
  finish(ticket: Ticket, unbilledUs: number, nowMs: number): void {
    if (ticket.state === 'queued') this.dequeue(ticket);
    if (ticket.state === 'admitted' && this.account.rate > 0) {
      this.account.charge(-ticket.prepaidUs, nowMs);
      this.learn(ticket.kind, ticket.usedUs + unbilledUs);
    }
    ticket.prepaidUs = 0;
    ticket.state = 'finished';
  }

  private get mostExtraUs(): number {
    return this.account.earnedUs(Math.min(LONGEST_EXTRA_MS, this.maxWaitMs * EXTRA_PER_WAIT || LONGEST_EXTRA_MS));
  }

  private canAfford(ticket: Ticket, nowMs: number): boolean {
    const balanceUs = this.account.balanceUs(nowMs);
    return balanceUs >= 0 || (nowMs < this.burstEndsAtMs && balanceUs + this.creditUs >= this.prepaymentUs(ticket));
  }

  private prepaymentUs({ kind }: Ticket): number {
    return Math.min(Math.max(this.estimateUs[kind], LEAST_PREPAYMENT_US[kind]), this.account.burstUs);
  }

  private isTooLong(nowMs: number): boolean {
    return this.maxWaitMs > 0 && this.waitMs(nowMs) > this.maxWaitMs;
  }

  private admit(ticket: Ticket, nowMs: number): void {
    ticket.state = 'admitted';
    if (this.account.rate === 0) return;
    ticket.prepaidUs = this.prepaymentUs(ticket);
    this.account.charge(ticket.prepaidUs, nowMs);
  }

  private dequeue(ticket: Ticket, wake = true): void {
    this.queue.delete(ticket);
    this.queuedOf[ticket.kind]--;
    if (wake) ticket.turn?.wake();
  }

  /**
   * Updates the estimate of a transaction's cost. One that is too high refuses clients, while one that is too low only
   * paces them. So it falls fast, and rises fast only after several costly transactions in a row.
   */
  private learn(kind: TransactionKind, costUs: number): void {
    const estimateUs = this.estimateUs[kind];
    this.dearInARow[kind] = costUs > estimateUs * 2 ? this.dearInARow[kind] + 1 : 0;
    const weight = costUs < estimateUs / 4 || this.dearInARow[kind] >= PROOF_OF_DEARER ? 1 / 2 : 1 / 16;
    this.estimateUs[kind] = Math.max(1, estimateUs + (Math.min(costUs, estimateUs * 4) - estimateUs) * weight);
  }
}
