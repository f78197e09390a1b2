// Who may start a transaction in one database, and when.
// 1. Transactions start in order of arrival, and only while there is no debt.
// 2. Starting prepays the likely cost, so that many cheap BEGINs cannot enter on one small balance.
//    What is not used is refunded, and a transaction left idle holds nothing back from the others.
// 3. Once the wait would pass `maxWaitMs` the database is blocked, until both debt and queue are gone.

import { Wait } from '../base/task.ts';
import type { CpuAccount } from './account.ts';

/** A block (BEGIN ... COMMIT) and a lone statement differ so much in cost that each has its own estimate. */
export type TransactionKind = 'block' | 'statement';
export type AdmissionState = 'normal' | 'slowed' | 'blocked';

const FIRST_ESTIMATE_US = 1000;
/** This many transactions running, each over twice the estimate, are a change of workload and not chance. */
const PROOF_OF_DEARER = 3;
/** A run of cheap transactions must not open the door to a crowd of dear ones, which would all be paced, holding locks. */
const LEAST_PREPAYMENT_US = { block: 2000, statement: 200 };

/** One transaction's passage through admission. */
export class Ticket {
  state: 'queued' | 'admitted' | 'refused' | 'finished' = 'queued';
  /** Only if it had to queue, here or at the turnstile. Woken when it leaves that queue. */
  turn: Wait | undefined = undefined;
  prepaidUs = 0;
  usedUs = 0;
  /** Kept by the turnstile. */
  isShortBlock = false;

  constructor(readonly kind: TransactionKind) {}
}

export class Admission {
  /** 0 means no limit. */
  maxWaitMs = 0;
  private blocked = false;
  private readonly queue = new Set<Ticket>();
  private readonly queuedOf = { block: 0, statement: 0 };
  private readonly estimateUs = { block: FIRST_ESTIMATE_US, statement: FIRST_ESTIMATE_US };
  private readonly dearInARow = { block: 0, statement: 0 };

  constructor(private readonly account: CpuAccount) {}

  get queued(): number {
    return this.queue.size;
  }

  /** How long a transaction that arrived now would wait. */
  waitMs(nowMs: number): number {
    const { queuedOf, estimateUs } = this;
    const queuedUs = queuedOf.block * estimateUs.block + queuedOf.statement * estimateUs.statement;
    return this.account.msToEarn(this.account.debtUs(nowMs) + queuedUs);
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
    if (state === 'normal') {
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

  /** For a dry run: admits whatever the state. */
  waveThrough(kind: TransactionKind): Ticket {
    return Object.assign(new Ticket(kind), { state: 'admitted' });
  }

  waveQueueThrough(): void {
    for (const ticket of this.queue) {
      this.dequeue(ticket);
      ticket.state = 'admitted';
    }
  }

  /** For a dry run: forgets debt that could never have been run up, so that the warnings end soon after the load. */
  capDebt(nowMs: number): void {
    const { account } = this;
    const excessUs = account.debtUs(nowMs) - account.burstUs - (account.rate * this.maxWaitMs) / 1000;
    if (excessUs > 0) account.charge(-excessUs, nowMs);
  }

  /** Admits as many from the head of the queue as the balance covers, and says whether there were any. */
  release(nowMs: number): boolean {
    const before = this.queue.size;
    for (const ticket of this.queue) {
      if (this.account.balanceUs(nowMs) < 0) break;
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

  private isTooLong(nowMs: number): boolean {
    return this.maxWaitMs > 0 && this.waitMs(nowMs) > this.maxWaitMs;
  }

  private admit(ticket: Ticket, nowMs: number): void {
    ticket.state = 'admitted';
    if (this.account.rate === 0) return;
    const likelyUs = Math.max(this.estimateUs[ticket.kind], LEAST_PREPAYMENT_US[ticket.kind]);
    ticket.prepaidUs = Math.min(likelyUs, this.account.burstUs);
    this.account.charge(ticket.prepaidUs, nowMs);
  }

  private dequeue(ticket: Ticket, wake = true): void {
    this.queue.delete(ticket);
    this.queuedOf[ticket.kind]--;
    if (wake) ticket.turn?.wake();
  }

  /** Too high an estimate refuses clients and too low a one only paces them, so it falls fast but needs proof to rise fast. */
  private learn(kind: TransactionKind, costUs: number): void {
    const estimateUs = this.estimateUs[kind];
    this.dearInARow[kind] = costUs > estimateUs * 2 ? this.dearInARow[kind] + 1 : 0;
    const weight = costUs < estimateUs / 4 || this.dearInARow[kind] >= PROOF_OF_DEARER ? 1 / 2 : 1 / 16;
    this.estimateUs[kind] = Math.max(1, estimateUs + (Math.min(costUs, estimateUs * 4) - estimateUs) * weight);
  }
}
