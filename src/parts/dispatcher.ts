// Hands out the parts of one read to its senders, and keeps their outputs until the read takes them.
// 1. `sentParts` is in key order, and holds at most two for each sender, which bounds the outputs that wait.
// 2. A sender reserves its part's memory before it starts, and is started only while the database has plenty to spare.
// 3. A site that has failed is not used again for this read.

import { LIMITS } from '../base/limits.ts';
import { type Task, Wait } from '../base/task.ts';
import type { Ticket } from '../governor/admission.ts';
import type { WorkBudget } from '../governor/memory.ts';
import { fits } from '../governor/quotas.ts';
import type { View } from '../storage/contract.ts';
import { withPages } from '../storage/pages/miss.ts';
import type { SharedTree } from '../storage/sharing.ts';
import type { Backend, Usage } from '../tenant/backend.ts';
import type { Database } from '../tenant/database.ts';
import type { Cutter, Sizing } from './cutter.ts';
import type { PartHost } from './host.ts';
import type { Assignment, Output, Part, Site } from './protocol.ts';
import { Sender } from './sender.ts';
import { findSites, nameOf, type Place } from './sites.ts';
import type { PartCounts } from './usage.ts';

export interface SentPart {
  readonly part: Part;
  readonly leaves: number;
  readonly sender: Sender;
  /** `returned` if the read must run it itself. */
  outcome: Output | 'returned' | undefined;
}

export interface DispatcherSetup {
  readonly backend: Backend;
  readonly host: PartHost;
  readonly ticket: Ticket;
  readonly assignment: Assignment;
  readonly view: View;
  readonly cutter: Cutter;
  readonly sideTrees: readonly SharedTree[];
  readonly sizing: Sizing;
  readonly counts: PartCounts;
  /** `query_parts = 'always'` */
  readonly isForced: boolean;
}

/** Long enough to dwarf a round trip, and short enough for the sites to finish together. */
const PART_US = 6000;
/** A part pays if it spends at least this much for each row that it sends back. */
const PAYING_US_PER_ROW = 2;
const REVIEW_MS = 250;
/** A sender with nothing to do, as under a cursor that nobody reads, gives back its memory after this long. */
const IDLE_MS = 2000;
const SENDER_BYTES = LIMITS.partPageBytes + LIMITS.partWorkBytes + 2 * LIMITS.partOutputBytes;

const senderCounts = new WeakMap<Database, number>();

export class Dispatcher {
  readonly database: Database;
  readonly host: PartHost;
  readonly ticket: Ticket;
  readonly assignment: Assignment;
  readonly view: View;
  readonly driverTrees: readonly SharedTree[];
  readonly sideTrees: readonly SharedTree[];
  readonly isForced: boolean;
  readonly sentParts: SentPart[] = [];
  /** Whether it is worth going on with parts. */
  pays = true;
  private readonly senders = new Set<Sender>();
  private readonly memory: WorkBudget;
  private readonly failed = new Set<string>();
  private wanted = new Set<string>();
  private readonly waits = new Set<Wait>();
  private isReviewing = false;
  private reviewedAtMs = Number.NEGATIVE_INFINITY;
  private isClosed = false;

  constructor(private readonly setup: DispatcherSetup) {
    this.database = setup.backend.database;
    this.host = setup.host;
    this.ticket = setup.ticket;
    this.assignment = setup.assignment;
    this.view = setup.view;
    this.driverTrees = setup.cutter.trees;
    this.sideTrees = setup.sideTrees;
    this.isForced = setup.isForced;
    this.memory = this.database.memory.budget();
  }

  /** Whether the read should leave the next part to a sender. */
  get isAtWork(): boolean {
    return this.senders.size > 0 || (this.isForced && this.isReviewing);
  }

  /** Ends at the next change to the senders or their parts. */
  changed(): Wait {
    const wait = new Wait(this.database.governor.debtUs > 0 ? 'cpu' : 'call');
    this.waits.add(wait);
    return wait;
  }

  /** Every so often, looks for sites with room, and leaves those that have none. */
  review(): void {
    const nowMs = this.database.scheduler.clock.nowMs();
    if (this.isReviewing || !this.pays || nowMs - this.reviewedAtMs < REVIEW_MS) return;
    this.isReviewing = true;
    this.reviewedAtMs = nowMs;
    void findSites(this.host, this.database, this.isForced, this.failed).then((sites) => {
      this.isReviewing = false;
      if (!this.isClosed) this.assignSenders(sites);
      this.notify();
    });
  }

  /** The read has taken the first sent part's rows. */
  dropFirst(): void {
    this.sentParts.shift();
    this.notify();
  }

  /** Undefined when the sender should leave. */
  *nextPart(sender: Sender): Task<SentPart | undefined> {
    const { cutter, sizing, counts } = this.setup;
    const isNeeded = (): boolean => this.pays && !cutter.isDone && this.wanted.has(nameOf(sender.place));
    while (isNeeded() && this.sentParts.length >= 2 * this.senders.size)
      if (!(yield* this.waitForRoom())) return undefined;
    // Taking and listing are one step, so that no other sender's part comes between them.
    return yield* withPages(() => {
      if (!isNeeded()) return undefined;
      const { stretches, leaves } = cutter.take(sizing.leavesToSend(PART_US), this.isForced);
      const sent = { part: { number: ++counts.started, stretches }, leaves, sender, outcome: undefined };
      this.sentParts.push(sent);
      return sent;
    });
  }

  /** Without an output, the part was too large. */
  deliver(sent: SentPart, output: Output | undefined, cpuUs: number): void {
    const { sizing } = this.setup;
    sent.outcome = output ?? 'returned';
    if (output) sizing.learn(sent.leaves, cpuUs);
    else sizing.shrink(sent.leaves);
    if (!this.isForced) this.pays &&= output ? cpuUs >= output.rowCount * PAYING_US_PER_ROW : sent.leaves > 1;
    this.notify();
  }

  senderEnded(sender: Sender, hasFailed: boolean): void {
    this.senders.delete(sender);
    this.countSenders(-1);
    this.memory.release(SENDER_BYTES);
    if (hasFailed) this.failed.add(nameOf(sender.place));
    for (const sent of this.sentParts) if (sent.sender === sender) sent.outcome ??= 'returned';
    this.notify();
  }

  /** Work that was done for the statement outside its own job. */
  count(usage: Usage): void {
    if (!this.isClosed) this.setup.backend.addUsage(usage);
  }

  close(): void {
    this.isClosed = true;
    for (const sender of this.senders) sender.stop();
    this.memory.releaseAll();
  }

  /** A site gets two senders, so that it has one part to run while the other travels. */
  private assignSenders(sites: readonly Site[]): void {
    const here: Place[] = this.isForced || sites.length > 0 ? [{ kind: 'here' }] : [];
    const places = [...sites, ...here, ...sites].filter((place) => !this.failed.has(nameOf(place)));
    this.wanted = new Set(places.map(nameOf));
    const served = [...this.senders].map(({ place }) => nameOf(place));
    for (const place of places) {
      const at = served.indexOf(nameOf(place));
      if (at >= 0) served.splice(at, 1);
      else if (!this.addSender(place)) return;
    }
  }

  private addSender(place: Place): boolean {
    const { memory } = this.database;
    const isPlenty = fits(2 * (memory.usedBytes + SENDER_BYTES), memory.limitBytes);
    if (!isPlenty || (senderCounts.get(this.database) ?? 0) >= LIMITS.partsPerDatabase) return false;
    const buffer = place.kind === 'executor' ? this.host.borrowBuffer() : undefined;
    if (place.kind === 'executor' && !buffer) return false;
    this.memory.reserve(SENDER_BYTES);
    this.countSenders(1);
    this.senders.add(new Sender(this, place, buffer));
    return true;
  }

  private countSenders(senders: number): void {
    senderCounts.set(this.database, (senderCounts.get(this.database) ?? 0) + senders);
  }

  /** Waits for the next change. False if none came within `IDLE_MS`. */
  private *waitForRoom(): Task<boolean> {
    const wait = this.changed();
    const cancelTimer = this.database.scheduler.clock.after(IDLE_MS, () => wait.wake());
    try {
      yield wait;
      return !this.waits.delete(wait);
    } finally {
      cancelTimer();
    }
  }

  private notify(): void {
    for (const wait of this.waits) wait.wake();
    this.waits.clear();
  }
}
