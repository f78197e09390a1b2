// Turns the CPU clocks into bills, for one executor.
// 1. The thread's CPU since the last reading belongs to the work that just ran, with the poll and the read that
//    woke it. Anything longer between slices, such as a collection, is nobody's in particular.
// 2. That, and the CPU of all other threads, is shared out in proportion to each payer's likely part in it.
//    The executors publish their totals in one ledger, so each hands out only its own payers' fraction.
// 3. Nobody pays more than a few times their likely part. The rest is the node's overhead.
// 4. What the main thread has priced for itself is not shared out.
// 5. Sharing out happens at the end of a slice, never on a timer.

import type { Clock } from './clock.ts';

export interface Payer {
  /** Its likely part in the CPU that has yet to be shared out. Kept by the meter. */
  likelyUs: number;
  chargeShared(cpuUs: number, nowMs: number): void;
}

const LONGEST_WAKE_UP_US = 100;
const SHARING_PERIOD_MS = 100;
/** V8's helper threads collect and compile in rough proportion to the work done. */
export const HELPER_US_PER_US = 0.25;
const MOST_TIMES_LIKELY = 4;
/** Compiling and compacting come in lumps, so some of what one period cannot pay for is left to the next ones. */
const MOST_CARRIED_US = 50_000;
const LONGEST_CARRY_MS = 500;

// An executor's totals in the ledger. A line of its own keeps it out of the other cores' caches.
const DIRECT = 0;
const LIKELY = 1;
const SHARED = 2;
/** The main thread has the last line, in which it keeps this and `SHARED`. */
const PRICED = 3;
const LINE = 16;

export function createLedger(executors: number): SharedArrayBuffer {
  return new SharedArrayBuffer((executors + 1) * LINE * Float64Array.BYTES_PER_ELEMENT);
}

/** All the CPU that the node's databases have been charged. Any thread may ask. */
export function billedCpuUs(ledger: SharedArrayBuffer): number {
  const totals = new Float64Array(ledger);
  return sum(totals, DIRECT) + sum(totals, SHARED);
}

function sum(totals: Float64Array, field: number): number {
  let total = 0;
  for (let at = field; at < totals.length; at += LINE) total += totals[at];
  return total;
}

/** What a main thread, of this node or of one that relays, has spent for a database. */
export interface DoorBill {
  /** Spent on carrying statements and their results. It is charged at once, so later statements wait longer. */
  readonly workUs: number;
  /** Spent on what runs no statement, such as logins and errors. The door holds those clients until it is paid. */
  readonly overheadUs: number;
  /** Spent on carrying `cpu_debt` refusals. The executor paces those, so a retry runs as soon as the debt has ended. */
  readonly refusalUs?: number;
  /** CPU that shows on the bill, but is not taken from any allowance. */
  readonly freeUs: number;
  /** How many logins were refused because they had waited for too long. */
  readonly refusedLogins?: number;
}

/** The main thread's line of the ledger. */
export class DoorLedger {
  private readonly totals: Float64Array;

  constructor(ledger: SharedArrayBuffer) {
    this.totals = new Float64Array(ledger).subarray(-LINE);
  }

  /** For anybody: a database, a user or an address. */
  notePriced(cpuUs: number): void {
    this.totals[PRICED] += cpuUs;
  }

  noteBilled(cpuUs: number): void {
    this.totals[SHARED] += cpuUs;
  }
}

export class Meter {
  private readonly totals: Float64Array;
  private readonly line: number;
  private payers: Payer[] = [];
  private readUs: number;
  private sharedAtMs: number;
  private unownedUs = 0;
  private carriedUs = 0;
  private likelyUs = 0;

  constructor(
    private readonly clock: Clock,
    ledger: SharedArrayBuffer,
    executor: number,
  ) {
    this.totals = new Float64Array(ledger);
    this.line = executor * LINE;
    this.readUs = clock.threadCpuUs();
    this.sharedAtMs = clock.nowMs();
    this.shareOut(this.sharedAtMs);
  }

  /** The CPU that belongs to the payer, whose work has run for `elapsedMs` since the last reading. */
  read(payer: Payer, elapsedMs: number): number {
    const readUs = this.clock.threadCpuUs();
    const cpuUs = Math.max(0, Math.min(readUs - this.readUs, elapsedMs * 1000 + LONGEST_WAKE_UP_US));
    this.readUs = Math.max(this.readUs, readUs);
    return this.count(payer, cpuUs);
  }

  /** Takes the elapsed time for CPU, which spares a system call. The next reading must be for the same payer. */
  assume(payer: Payer, elapsedMs: number): number {
    this.readUs += elapsedMs * 1000;
    return this.count(payer, elapsedMs * 1000);
  }

  private count(payer: Payer, cpuUs: number): number {
    this.totals[this.line + DIRECT] += cpuUs;
    this.expect(payer, cpuUs * HELPER_US_PER_US);
    return cpuUs;
  }

  /** Notes that the payer has given other threads about this much to do. */
  expect(payer: Payer, likelyUs: number): void {
    if (likelyUs <= 0) return;
    if (payer.likelyUs === 0) this.payers.push(payer);
    payer.likelyUs += likelyUs;
    this.totals[this.line + LIKELY] += likelyUs;
  }

  shareOutIfDue(nowMs: number): void {
    if (nowMs - this.sharedAtMs >= SHARING_PERIOD_MS) this.shareOut(nowMs);
  }

  private shareOut(nowMs: number): void {
    const unownedUs = this.clock.processCpuUs() - sum(this.totals, DIRECT) - sum(this.totals, PRICED);
    const likelyUs = sum(this.totals, LIKELY);
    const ownLikelyUs = this.payers.reduce((total, payer) => total + payer.likelyUs, 0);
    const fraction = ownLikelyUs > 0 ? ownLikelyUs / Math.max(ownLikelyUs, likelyUs - this.likelyUs) : 0;
    const carriedUs = nowMs - this.sharedAtMs < LONGEST_CARRY_MS ? this.carriedUs : 0;
    const dueUs = carriedUs + Math.max(0, unownedUs - this.unownedUs) * fraction;
    const sharedUs = Math.min(dueUs, ownLikelyUs * MOST_TIMES_LIKELY);
    for (const payer of this.payers) {
      payer.chargeShared((sharedUs * payer.likelyUs) / ownLikelyUs, nowMs);
      payer.likelyUs = 0;
    }
    this.totals[this.line + SHARED] += sharedUs;
    this.carriedUs = Math.min(dueUs - sharedUs, MOST_CARRIED_US);
    this.payers = [];
    this.sharedAtMs = nowMs;
    // It can step back, when another executor bills a slice that was under way at the last reading.
    this.unownedUs = Math.max(this.unownedUs, unownedUs);
    this.likelyUs = likelyUs;
  }
}
