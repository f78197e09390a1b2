// One term of a copy as the primary.
// 1. It serves and acknowledges only while it holds the lease that the placement names, and ends when it does not.
// 2. With `sync`, a commit is released once every copy that might be listed as in sync has stored it. So it waits for
//    a copy before it proposes to list it, and until it has seen a placement without it.
// 3. A proposal may take effect at any time until the placement's version changes, so it is repeated until then.
//    A term starts with one, which voids those of any earlier term.
// 4. It serves nothing until the listed copies have its whole log, so a failover takes back no row that was read.
// 5. Its own files may be old or damaged. If it finds so before it serves, it gives way to a listed copy.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { LagThrottler, type ReplicaState } from '../../governor/lag-throttler.ts';
import type { CopyLog } from '../../storage/contract.ts';
import type { Placement } from '../contract.ts';
import { Backlog } from './backlog.ts';
import type { Incarnation, ReplicaMessage, Situation } from './contract.ts';
import { commitUnknown, noPrimary } from './errors.ts';
import { Feed } from './feed.ts';
import { changed, ledBy } from './placement.ts';
import { Role, TICK_MS } from './role.ts';

/** A successor further behind than this would keep clients waiting while it applies. */
const HANDOVER_LAG_MS = 500;
const HANDOVER_PATIENCE_MS = 2000;

export class Primary extends Role {
  /** A handover starts no transaction while `finishing`, and no commit while `yielding`. */
  phase: 'opening' | 'gathering' | 'serving' | 'finishing' | 'yielding' = 'opening';
  /** Why it ended. */
  refusal: SqlError | undefined = undefined;
  readonly backlog = new Backlog();
  readonly throttler = this.host.throttling && new LagThrottler(this.host.throttling);
  readonly feeds = new Map<string, Feed>();
  /** Of the last commit that is synced here. */
  position = 0;
  private readonly term = this.situation.placement;
  /** The version that the latest proposal would replace. */
  private proposedAt = this.term.version;
  private isProposing = false;
  private successor: Incarnation | undefined = undefined;
  private isDamaged = false;

  get isServing(): boolean {
    return this.phase === 'serving' && this.mayCommit;
  }

  get mayCommit(): boolean {
    const { phase } = this;
    return (
      (phase === 'serving' || phase === 'finishing') && !this.hasEnded && this.host.holdsLease(this.term.incarnation)
    );
  }

  get keptAfter(): number {
    let position = Number.POSITIVE_INFINITY;
    for (const feed of this.feeds.values()) position = Math.min(position, feed.keptAfter);
    return position;
  }

  /** The copy to give way to. */
  private get heir(): Feed | undefined {
    if (this.phase !== 'opening' && this.phase !== 'gathering') return undefined;
    const isBetter = (feed: Feed): boolean => feed.isAhead || (this.isDamaged && feed.isPresent);
    return [...this.feeds.values()].find((feed) => feed.isListed && !feed.isRdonly && isBetter(feed));
  }

  /** Whether a commit waits for etcd to strike a copy off. */
  private get awaitsEtcd(): boolean {
    const isInTheWay = (feed: Feed): boolean => feed.isOut && feed.mayBeListed && feed.stored < this.position;
    return this.host.isSync && [...this.feeds.values()].some((feed) => !feed.isRdonly && isInTheWay(feed));
  }

  start(): void {
    this.spawn(this.open());
    this.observe(this.situation);
  }

  observe(situation: Situation): void {
    const { placement } = situation;
    const before = this.situation.placement;
    this.situation = situation;
    if (placement.epoch !== this.term.epoch) this.end(noPrimary('this node is no longer the primary'));
    if (this.hasEnded) return;
    if (this.successor && placement.version !== before.version) this.resume();
    for (const feed of this.feeds.values()) {
      const { nodeId, isRdonly } = feed;
      const isKept = placement.copies.includes(nodeId) && placement.rdonly.includes(nodeId) === isRdonly;
      if (!isKept) this.feeds.delete(nodeId);
      if (feed.isListed) feed.joinsAt = undefined;
      if (!isKept || (before.inSync.includes(nodeId) && !feed.isListed)) feed.giveUp();
    }
    for (const nodeId of placement.copies) {
      if (nodeId === this.host.nodeId || this.feeds.has(nodeId)) continue;
      this.feeds.set(nodeId, new Feed(this, nodeId, placement.rdonly.includes(nodeId)));
    }
    this.review();
  }

  receive(from: string, message: ReplicaMessage): void {
    this.feeds.get(from)?.receive(message);
    this.review();
  }

  logged(log: CopyLog, cost: number): void {
    this.position = log.tail.position;
    this.backlog.add(this.position, cost, this.host.clock.nowMs());
    for (const feed of this.feeds.values()) feed.wake();
    this.review();
  }

  /** Draws the consequences of whatever has changed. */
  review(): void {
    if (!this.host.holdsLease(this.term.incarnation)) this.end(noPrimary('its node has lost touch with etcd'));
    if (this.hasEnded) return;
    const isClaimed = this.situation.placement.version > this.term.version;
    if (this.phase === 'gathering' && isClaimed && this.storedByAll() >= this.position) this.phase = 'serving';
    if (this.phase !== 'opening' && this.phase !== 'gathering') {
      this.host.log?.release(this.host.isSync ? this.storedByAll() : this.position);
    }
    let applied = this.position;
    for (const feed of this.feeds.values()) applied = Math.min(applied, feed.applied);
    this.backlog.forgetUpTo(applied);
    if (this.throttler) this.informThrottler(this.throttler);
    if (!this.isProposing && this.hasProposal()) {
      this.isProposing = true;
      this.host.spawn(this.propose());
    }
    this.bell.ring();
  }

  end(refusal = noPrimary('its node is closing it')): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.refusal = refusal;
    for (const feed of this.feeds.values()) feed.giveUp();
    this.host.log?.release(Number.POSITIVE_INFINITY, commitUnknown());
    this.host.evict(refusal);
    this.spawn(this.awaitQuiet());
    this.bell.ring();
  }

  /** Brings the copies that are out of sync back in, or gives up on them again. */
  *mend(): Task {
    const feeds = [...this.feeds.values()].filter((feed) => !feed.isListed);
    for (const feed of feeds) feed.mend();
    while (feeds.some((feed) => !feed.isOut && !feed.isListed)) yield this.bell.wait();
  }

  /** Hands over to a copy that has every commit. If it cannot, it serves on. */
  *yieldTo(successor: Incarnation): Task {
    const { host, bell, backlog } = this;
    const feed = this.feeds.get(successor.id);
    const isFit = (): boolean => feed !== undefined && !feed.isOut && feed.isListed && !feed.isRdonly;
    const untilMs = host.clock.nowMs() + HANDOVER_PATIENCE_MS;
    const isBehind = (nowMs: number): boolean => backlog.lagMs(feed?.applied ?? 0, nowMs) > HANDOVER_LAG_MS;
    while (isFit() && host.clock.nowMs() < untilMs && isBehind(host.clock.nowMs())) yield bell.wait();
    if (!feed || !isFit() || !this.isServing) return;
    this.phase = 'finishing';
    const holdEndsAtMs = host.clock.nowMs() + LIMITS.handOverHoldMs;
    while (isFit() && host.hasTransactions && host.clock.nowMs() < holdEndsAtMs) yield bell.wait();
    this.phase = 'yielding';
    while (isFit() && (host.log?.isQuiet === false || feed.stored < this.position)) yield bell.wait();
    if (isFit()) this.successor = successor;
    else this.resume();
    this.review();
    while (this.successor && !this.hasEnded) yield bell.wait();
  }

  /** A copy that has been given up on is left out, so a dead replica holds up writes only until then. */
  private informThrottler(throttler: LagThrottler): void {
    const { backlog, position, situation } = this;
    const nowMs = this.host.clock.nowMs();
    const replicas: ReplicaState[] = [];
    for (const { nodeId, isRdonly, isOut, applied } of this.feeds.values()) {
      const cell = situation.present.get(nodeId);
      if (isRdonly || isOut || applied < 0 || cell === undefined) continue;
      const lagMs = applied < position ? backlog.lagMs(applied, nowMs) : undefined;
      replicas.push({ nodeId, cell, appliedCost: backlog.costUpTo(applied), lagMs });
    }
    throttler.observe(backlog.cost, replicas, nowMs);
  }

  private resume(): void {
    this.successor = undefined;
    this.phase = 'serving';
  }

  private *open(): Task {
    try {
      const log = yield* this.openLog();
      while (!this.hasEnded && log.unappliedBytes > 0) yield* log.applySome();
      if (this.hasEnded) return;
      log.stopFollowing();
      this.phase = 'gathering';
      this.logged(log, 0);
    } catch (error) {
      const failure = SqlError.from(error);
      // With `async`, the damaged store may hold commits that no other has.
      this.isDamaged = failure.code === SqlState.dataCorrupted && this.host.isSync;
      if (this.heir) this.host.report('the primary is damaged, and gives way to a replica', error);
      for (this.review(); this.heir && !this.hasEnded; ) yield this.bell.wait();
      this.end(failure);
      yield* this.host.closeLog();
    }
  }

  private *awaitQuiet(): Task {
    while (this.host.log?.isQuiet === false) yield this.bell.wait();
  }

  private storedByAll(): number {
    let position = this.position;
    for (const feed of this.feeds.values()) {
      const isAwaited = !feed.isRdonly && (feed.mayBeListed || feed.joinsAt !== undefined);
      if (isAwaited) position = Math.min(position, feed.stored);
    }
    return position;
  }

  private hasProposal(): boolean {
    if (this.successor || this.heir || this.proposedAt === this.situation.placement.version) return true;
    for (const feed of this.feeds.values()) if (feed.deservesListing !== feed.isListed) return true;
    return false;
  }

  private *propose(): Task {
    const { host } = this;
    let sinceMs = host.clock.nowMs();
    while (!this.hasEnded && this.hasProposal()) {
      const { version } = this.situation.placement;
      if (version !== this.proposedAt) sinceMs = host.clock.nowMs();
      // An etcd that is out of space still renews leases.
      const isOverdue = host.clock.nowMs() - sinceMs >= LIMITS.primaryWaitMs;
      if (isOverdue && this.awaitsEtcd) return this.end(noPrimary('etcd takes no changes'));
      this.proposedAt = version;
      yield* host.propose(version, this.proposal());
      const untilMs = host.clock.nowMs() + TICK_MS;
      while (this.situation.placement.version === version && host.clock.nowMs() < untilMs) yield this.bell.wait();
    }
    this.isProposing = false;
  }

  private proposal(): Placement {
    const { successor, heir, position, situation } = this;
    if (heir) {
      const inSync = situation.placement.inSync.filter((id) => id !== this.host.nodeId);
      // No lease has this number, so the heir is promoted on first use.
      return ledBy({ ...situation.placement, inSync }, { id: heir.nodeId, incarnation: 0 });
    }
    // A successor may stay unused, and so send nothing, for long. Repair brings back those that are behind.
    const isKept = (feed: Feed): boolean =>
      successor ? feed.isListed && feed.stored >= position : feed.deservesListing;
    const listed = [...this.feeds.values()].filter(isKept);
    for (const feed of listed) feed.proposedAt = situation.placement.version;
    const next = changed(situation.placement, { inSync: [this.host.nodeId, ...listed.map((feed) => feed.nodeId)] });
    return successor ? ledBy(next, successor) : next;
  }
}
