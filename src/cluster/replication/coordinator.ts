// Replication on a node's main thread: it finds or promotes primaries, keeps the executors' copies informed, and repairs.
// 1. A database is promoted when it is used. One that is not waits until its primary's node counts as lost.
// 2. Only the primary's node changes the list of copies, one step at a time.
// 3. A copy that is in use hears of every change that concerns it. The others cost nothing.

import { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Member, Membership, Placement, Placements, Primaries, StoredPlacement } from '../contract.ts';
import type { Incarnation, Message, Situation, Timers } from './contract.ts';
import {
  changed,
  firstPlacement,
  hasPrimary,
  ledBy,
  nextRepair,
  type PlacementGoal,
  promotion,
  type Repair,
  successorOf,
  widthOf,
} from './placement.ts';
import { noPrimary, WAY_OUT } from './refusals.ts';
import { RepairQueue } from './repair-queue.ts';
import { TICK_MS } from './role.ts';
import { LiveTopology } from './topology.ts';

/** Handing over copies nothing, so many go at once. */
const HANDOVERS_AT_ONCE = 32;

/** The `Copy` of each database, wherever it runs. Calls for one database arrive in order, and bring it into use. */
export interface LocalCopies {
  observe(databaseId: string): void;
  receive(databaseId: string, from: string, message: Message): void;
  mend(databaseId: string): Promise<void>;
  yieldTo(databaseId: string, successor: Incarnation): Promise<void>;
  /** Closes it, and removes its files or, if they may hold commits that no other copy has, sets them aside. */
  discard(databaseId: string): Promise<void>;
}

export interface CoordinatorSetup {
  readonly membership: Membership;
  readonly placements: Placements;
  readonly copies: LocalCopies;
  readonly clock: Timers;
  /** Undefined for a database that does not exist, or is not replicated. */
  goalOf(databaseId: string): PlacementGoal | undefined;
  databaseIds(): Iterable<string>;
  /** Whether the node answers a call from this one. */
  reaches(nodeId: string): Promise<boolean>;
  report(databaseId: string, what: string, error?: unknown): void;
}

export class Coordinator implements Primaries {
  readonly topology: LiveTopology;
  private readonly repairs: RepairQueue;
  private readonly inUse = new Set<string>();
  /** The databases that may have files on this node. */
  private readonly held: Set<string>;
  private readonly discards = new Map<string, Promise<void>>();
  private readonly swaps = new Map<string, Promise<unknown>>();
  private heldLease = true;

  /** `stored` names the databases that have files on this node. */
  constructor(
    private readonly setup: CoordinatorSetup,
    stored: Iterable<string>,
  ) {
    const { membership, placements, clock, report } = setup;
    this.held = new Set(stored);
    this.topology = new LiveTopology(membership, placements, clock);
    const onFailure = (id: string, error: unknown): void => report(id, 'a repair failed, and will be repeated', error);
    this.repairs = new RepairQueue(clock, LIMITS.repairsAtOnce, (id) => this.startRepair(id), onFailure);
    placements.onChange((databaseId) => this.review(databaseId));
    membership.onChange(() => this.reviewNowAndWhenLost());
    membership.onDrop(() => this.reviewAll());
  }

  start(): void {
    this.reviewNowAndWhenLost();
    this.watchLease();
  }

  private get self(): Member {
    return this.setup.membership.self;
  }

  async primaryOf({ id }: { readonly id: string }): Promise<string> {
    const { membership, placements, goalOf } = this.setup;
    for (;;) {
      const [placement, goal] = [placements.get(id), goalOf(id)];
      if (!goal) throw noPrimary('it has been dropped');
      const isLed = placement !== undefined && hasPrimary(placement, this.topology);
      if (isLed && placement.primary !== this.self.id) return placement.primary;
      if (!membership.holdsLease()) throw noPrimary('this node has lost touch with etcd');
      if (isLed && placement.incarnation === this.self.incarnation) return placement.primary;
      if (isLed) throw noPrimary('this node is rejoining the cluster');
      const next = placement ? promotion(placement, goal, this.topology) : firstPlacement(goal, this.topology);
      if (!next && placement) throw noPrimary(`it is waiting for ${awaitedIn(placement)}`, WAY_OUT);
      if (!next) throw noPrimary('no node can hold it');
      await this.swap(id, placement, next).catch(() => Promise.reject(noPrimary('etcd does not answer')));
    }
  }

  async forget(databaseId: string, keepsFiles: boolean): Promise<void> {
    this.inUse.delete(databaseId);
    if (!keepsFiles) this.held.delete(databaseId);
    await this.discards.get(databaseId);
  }

  async handOver(): Promise<void> {
    const { placements, clock } = this.setup;
    const untilMs = clock.nowMs() + LIMITS.handOverMs;
    const led = [...placements.all()].filter(([, { primary }]) => primary === this.self.id).map(([id]) => id);
    // Sort the databases in use to the end, from which they are taken first. The rest lose nothing if time runs out.
    led.sort((a, b) => Number(this.inUse.has(a)) - Number(this.inUse.has(b)));
    const work = async (): Promise<void> => {
      for (let id = led.pop(); id !== undefined && clock.nowMs() < untilMs; id = led.pop()) {
        await this.handOverOne(id).catch((error) => this.setup.report(id, 'it could not be handed over', error));
      }
    };
    const timeout = new Promise<void>((resolve) => clock.after(LIMITS.handOverMs, resolve));
    await Promise.race([timeout, Promise.all(Array.from({ length: HANDOVERS_AT_ONCE }, work))]);
  }

  /** Undefined unless the copy is in use, or is being discarded. */
  situationOf(databaseId: string): Situation | undefined {
    const isWanted = this.inUse.has(databaseId) || this.discards.has(databaseId);
    const placement = isWanted ? this.setup.placements.get(databaseId) : undefined;
    if (!placement) return undefined;
    const members = placement.copies.flatMap((id) => this.topology.member(id) ?? []);
    return { placement, present: new Map(members.map(({ id, cell, incarnation }) => [id, { cell, incarnation }])) };
  }

  /** The width of the database's placement, or of the one that it is about to get. */
  widthOf(databaseId: string): number {
    const goal = this.setup.goalOf(databaseId);
    const placement = this.setup.placements.get(databaseId) ?? (goal && firstPlacement(goal, this.topology));
    return placement ? widthOf(placement) : 1;
  }

  /** Whether this node may have files of the database. */
  holds(databaseId: string): boolean {
    return this.held.has(databaseId) && !this.discards.has(databaseId);
  }

  /** For `CopyHost.watch`. */
  watch(databaseId: string): void {
    this.inUse.add(databaseId);
    this.held.add(databaseId);
    this.setup.copies.observe(databaseId);
  }

  async receive(databaseId: string, from: string, message: Message): Promise<void> {
    const { placements, copies } = this.setup;
    if (message.kind === 'hello' && (placements.get(databaseId)?.version ?? 0) < message.version) {
      await placements.catchUp();
    }
    if (!placements.get(databaseId)?.copies.includes(this.self.id) || this.discards.has(databaseId)) return;
    if (message.kind === 'hello') this.watch(databaseId);
    copies.receive(databaseId, from, message);
  }

  /** After a change to the database's record or placement. */
  review(databaseId: string): void {
    const { placements, copies } = this.setup;
    if (this.inUse.has(databaseId)) copies.observe(databaseId);
    // Discard files only when the placement retires this node by name. Merely being left out of it is not enough, since
    // an etcd that has been restored may not know of the only copy.
    const isUnwanted = placements.get(databaseId)?.retired.includes(this.self.id);
    if (isUnwanted && this.held.has(databaseId)) this.discard(databaseId);
    this.repairs.add(databaseId);
  }

  reviewAll(): void {
    for (const databaseId of this.setup.databaseIds()) this.review(databaseId);
  }

  private reviewNowAndWhenLost(): void {
    this.reviewAll();
    this.setup.clock.after(LIMITS.lostNodeMs + TICK_MS, () => this.reviewAll());
  }

  /** Nothing announces that a deadline has passed, and idle sessions must hear of it too. */
  private watchLease(): void {
    const { membership, clock } = this.setup;
    const heldLease = membership.holdsLease();
    const hasChanged = heldLease !== this.heldLease;
    this.heldLease = heldLease;
    if (hasChanged) this.reviewAll();
    clock.after(TICK_MS, () => this.watchLease());
  }

  private discard(databaseId: string): void {
    if (this.discards.has(databaseId)) return;
    this.inUse.delete(databaseId);
    this.held.delete(databaseId);
    const { copies, clock, report } = this.setup;
    // Start on the next tick, so that the discard is listed in `discards` before it runs.
    const discarding = Promise.resolve()
      .then(() => copies.discard(databaseId))
      .catch((error) => {
        report(databaseId, 'a copy that is no longer wanted could not be removed', error);
        this.held.add(databaseId);
        clock.after(LIMITS.lostNodeMs, () => this.review(databaseId));
      });
    this.discards.set(
      databaseId,
      discarding.finally(() => this.discards.delete(databaseId)),
    );
  }

  private startRepair(id: string): Promise<unknown> | undefined {
    const { membership, placements, goalOf } = this.setup;
    const [placement, goal, { self, topology }] = [placements.get(id), goalOf(id), this];
    if (!goal || self.state !== 'serving' || !membership.holdsLease()) return undefined;
    if (!placement) {
      const isMine = topology.members().every((other) => other.id >= self.id || other.state !== 'serving');
      const first = isMine && firstPlacement(goal, topology);
      return first ? this.swap(id, undefined, first) : undefined;
    }
    if (placement.primary === self.id) {
      const repair = nextRepair(placement, goal, topology);
      if (!repair) return undefined;
      return hasPrimary(placement, topology) ? this.repair(id, placement, repair) : this.primaryOf({ id });
    }
    const { appeal, inSync, rdonly } = placement;
    const isAsked = appeal && !appeal.replacement && inSync.includes(self.id) && !rdonly.includes(self.id);
    if (isAsked && hasPrimary(placement, topology)) return this.answerAppeal(id, placement, appeal.minCopies);
    const isHeir = topology.isLost(placement.primary) && placement.inSync.includes(self.id);
    return isHeir && promotion(placement, goal, topology) ? this.primaryOf({ id }) : undefined;
  }

  private async answerAppeal(id: string, placement: StoredPlacement, minCopies: number): Promise<void> {
    const { primary, copies, rdonly } = placement;
    const others = copies.filter((other) => ![primary, this.self.id, ...rdonly].includes(other));
    const [isHeard, ...answers] = await Promise.all([primary, ...others].map((other) => this.setup.reaches(other)));
    if (isHeard || 1 + answers.filter(Boolean).length < minCopies) return;
    await this.swap(id, placement, changed(placement, { appeal: { minCopies, replacement: this.self.id } }));
  }

  private async repair(id: string, placement: StoredPlacement, repair: Repair): Promise<unknown> {
    if (repair.kind === 'swap') return this.swap(id, placement, repair.next);
    if (repair.kind === 'move') {
      await this.move(id, placement, repair.successor);
      // A move that keeps failing must not keep the other copies out of sync.
      const { primary, copies = [], inSync = [] } = this.setup.placements.get(id) ?? {};
      if (primary !== this.self.id || copies.length === inSync.length) return undefined;
    }
    this.watch(id);
    return this.setup.copies.mend(id).catch(unlessRefused);
  }

  private async handOverOne(id: string): Promise<void> {
    const [placement, goal] = [this.setup.placements.get(id), this.setup.goalOf(id)];
    if (!goal || placement?.primary !== this.self.id) return;
    const successor = successorOf(placement, goal, this.topology);
    if (!successor) return;
    if (!hasPrimary(placement, this.topology)) await this.primaryOf({ id });
    await this.move(id, this.setup.placements.get(id) ?? placement, successor);
  }

  /**
   * Moves a primary. An unused `sync` database is moved by a swap alone, without being opened. That is safe because a
   * term that starts meanwhile must swap the same placement, and only one of the two can succeed.
   */
  private move(id: string, placement: StoredPlacement, successor: Member): Promise<unknown> {
    const isSettled = !this.inUse.has(id) && this.setup.goalOf(id)?.replication === 'sync';
    const isFit = placement.primary === this.self.id && placement.inSync.includes(successor.id);
    if (isSettled && isFit) return this.swap(id, placement, ledBy(placement, successor));
    this.watch(id);
    const moving = this.setup.copies.yieldTo(id, { id: successor.id, incarnation: successor.incarnation });
    return moving.catch(unlessRefused);
  }

  /** Replaces the placement in etcd. Callers that arrive while that is under way share the one swap. */
  private swap(id: string, before: StoredPlacement | undefined, next: Placement): Promise<unknown> {
    const running = this.swaps.get(id);
    if (running) return running;
    const swapping = this.setup.placements
      .swap(id, before?.version ?? 0, next)
      .then((isDone) => {
        if (isDone && before && next.epoch !== before.epoch) {
          this.setup.report(id, `node ${next.primary} is the primary in epoch ${next.epoch}`);
        }
      })
      .finally(() => this.swaps.delete(id));
    this.swaps.set(id, swapping);
    return swapping;
  }
}

function unlessRefused(error: unknown): void {
  if (!(error instanceof SqlError && error.fields.reason)) throw error;
}

function awaitedIn({ inSync, rdonly }: Placement): string {
  return `a node that has all its commits: ${inSync.filter((id) => !rdonly.includes(id)).join(' or ')}`;
}
