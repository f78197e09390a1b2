// The couriers of one read, and the parts that they have taken.
// 1. `errands` is in key order, and holds at most two for each courier, which bounds the outputs that wait.
// 2. Every courier has set aside its part's memory, and only while the database has plenty to spare.
// 3. A site that has failed is not used again for this read.

import { LIMITS } from '../base/limits.ts';
import { type Task, Wait } from '../base/task.ts';
import type { Ticket } from '../governor/admission.ts';
import type { WorkBudget } from '../governor/memory.ts';
import { fits } from '../governor/quotas.ts';
import type { View } from '../storage/contract.ts';
import { withPages } from '../storage/pages/miss.ts';
import type { SharedTree } from '../storage/sharing.ts';
import type { Backend } from '../tenant/backend.ts';
import type { Database } from '../tenant/database.ts';
import type { Cutter } from './cutter.ts';
import type { Assignment, Output, Part, Site, Usage } from './protocol.ts';
import type { PartCounts } from './report.ts';
import { Courier, type Place } from './sender.ts';
import { findSites, nameOf } from './sites.ts';
import type { Sizing } from './sizing.ts';

export interface Errand {
  readonly part: Part;
  readonly leaves: number;
  readonly courier: Courier;
  /** `returned` if the read must run it itself. */
  outcome: Output | 'returned' | undefined;
}

export interface CrewSetup {
  readonly backend: Backend;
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
/** A courier with nothing to do, as under a cursor that nobody reads, gives back its memory after this long. */
const IDLE_MS = 2000;
const COURIER_BYTES = LIMITS.partPageBytes + LIMITS.partWorkBytes + 2 * LIMITS.partOutputBytes;

const courierCounts = new WeakMap<Database, number>();

export class Crew {
  readonly database: Database;
  readonly ticket: Ticket;
  readonly assignment: Assignment;
  readonly view: View;
  readonly driverTrees: readonly SharedTree[];
  readonly sideTrees: readonly SharedTree[];
  readonly isForced: boolean;
  readonly errands: Errand[] = [];
  /** Whether it is worth going on with parts. */
  pays = true;
  private readonly couriers = new Set<Courier>();
  private readonly memory: WorkBudget;
  private readonly failed = new Set<string>();
  private wanted = new Set<string>();
  private readonly waits = new Set<Wait>();
  private isReviewing = false;
  private reviewedAtMs = Number.NEGATIVE_INFINITY;
  private isClosed = false;

  constructor(private readonly setup: CrewSetup) {
    this.database = setup.backend.database;
    this.ticket = setup.ticket;
    this.assignment = setup.assignment;
    this.view = setup.view;
    this.driverTrees = setup.cutter.trees;
    this.sideTrees = setup.sideTrees;
    this.isForced = setup.isForced;
    this.memory = this.database.memory.budget();
  }

  /** Whether the read should leave the next part to a courier. */
  get isAtWork(): boolean {
    return this.couriers.size > 0 || (this.isForced && this.isReviewing);
  }

  /** Ends at the next change to the couriers or their errands. */
  changed(): Wait {
    const wait = new Wait(this.database.governor.debtUs > 0 ? 'cpu' : 'call');
    this.waits.add(wait);
    return wait;
  }

  /** Every so often, looks for sites with room, and leaves those that have none. */
  review(): void {
    const nowMs = this.database.executor.scheduler.clock.nowMs();
    if (this.isReviewing || !this.pays || nowMs - this.reviewedAtMs < REVIEW_MS) return;
    this.isReviewing = true;
    this.reviewedAtMs = nowMs;
    void findSites(this.database, this.isForced, this.failed).then((sites) => {
      this.isReviewing = false;
      if (!this.isClosed) this.staff(sites);
      this.notify();
    });
  }

  /** The read has taken the first errand's rows. */
  dropFirst(): void {
    this.errands.shift();
    this.notify();
  }

  /** Undefined when the courier should leave. */
  *nextErrand(courier: Courier): Task<Errand | undefined> {
    const { cutter, sizing, counts } = this.setup;
    const isNeeded = (): boolean => this.pays && !cutter.isDone && this.wanted.has(nameOf(courier.place));
    while (isNeeded() && this.errands.length >= 2 * this.couriers.size) if (!(yield* this.rest())) return undefined;
    // Taking and listing are one step, so that no other courier's part comes between them.
    return yield* withPages(() => {
      if (!isNeeded()) return undefined;
      const { stretches, leaves } = cutter.take(sizing.leavesToSend(PART_US), this.isForced);
      const errand = { part: { number: ++counts.started, stretches }, leaves, courier, outcome: undefined };
      this.errands.push(errand);
      return errand;
    });
  }

  /** Without an output, the part was too large. */
  deliver(errand: Errand, output: Output | undefined, cpuUs: number): void {
    const { sizing } = this.setup;
    errand.outcome = output ?? 'returned';
    if (output) sizing.learn(errand.leaves, cpuUs);
    else sizing.shrink(errand.leaves);
    if (!this.isForced) this.pays &&= output ? cpuUs >= output.rowCount * PAYING_US_PER_ROW : errand.leaves > 1;
    this.notify();
  }

  left(courier: Courier, hasFailed: boolean): void {
    this.couriers.delete(courier);
    this.enrol(-1);
    this.memory.release(COURIER_BYTES);
    if (hasFailed) this.failed.add(nameOf(courier.place));
    for (const errand of this.errands) if (errand.courier === courier) errand.outcome ??= 'returned';
    this.notify();
  }

  /** Work that was done for the statement outside its own job. */
  count(usage: Usage): void {
    if (!this.isClosed) this.setup.backend.addUsage(usage);
  }

  close(): void {
    this.isClosed = true;
    for (const courier of this.couriers) courier.stop();
    this.memory.releaseAll();
  }

  /** A site gets two couriers, so that it has one part to run while the other travels. */
  private staff(sites: readonly Site[]): void {
    const here: Place[] = this.isForced || sites.length > 0 ? [{ kind: 'here' }] : [];
    const places = [...sites, ...here, ...sites].filter((place) => !this.failed.has(nameOf(place)));
    this.wanted = new Set(places.map(nameOf));
    const staffed = [...this.couriers].map(({ place }) => nameOf(place));
    for (const place of places) {
      const at = staffed.indexOf(nameOf(place));
      if (at >= 0) staffed.splice(at, 1);
      else if (!this.hire(place)) return;
    }
  }

  private hire(place: Place): boolean {
    const { memory, executor } = this.database;
    const isPlenty = fits(2 * (memory.usedBytes + COURIER_BYTES), memory.limitBytes);
    if (!isPlenty || (courierCounts.get(this.database) ?? 0) >= LIMITS.partsPerDatabase) return false;
    const buffer = place.kind === 'executor' ? executor.parts.borrowBuffer() : undefined;
    if (place.kind === 'executor' && !buffer) return false;
    this.memory.reserve(COURIER_BYTES);
    this.enrol(1);
    this.couriers.add(new Courier(this, place, buffer));
    return true;
  }

  private enrol(couriers: number): void {
    courierCounts.set(this.database, (courierCounts.get(this.database) ?? 0) + couriers);
  }

  /** False if nothing changed for too long. */
  private *rest(): Task<boolean> {
    const wait = this.changed();
    const cancelTimer = this.database.executor.scheduler.clock.after(IDLE_MS, () => wait.wake());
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
