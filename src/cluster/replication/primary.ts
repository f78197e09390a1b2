// One term of a copy as the primary.
//
//   opening -> gathering -> serving <-> finishing -> yielding      Any of them may end.
//
// 1. It serves and acknowledges only while it holds the lease that the placement names. When that lapses it waits a
//    little, since an election in etcd delays renewals but ends no lease, and then ends.
// 2. With `sync`, a commit is released once every copy that might be listed as in sync has stored it. So it waits for
//    a copy before it proposes to list it, and until it has seen a placement without it.
// 3. A copy that has every released commit stays listed while `min_copies` needs it. Commits are refused meanwhile.
// 4. While opening it proves its files. While gathering it waits until the listed copies have its whole log, so that
//    a failover takes back no row that was read.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { LagThrottler, type ReplicaState } from '../../governor/lag-throttler.ts';
import type { CopyLog, Mark } from '../../storage/contract.ts';
import { StoreFault } from '../../storage/disk/faults.ts';
import { Backlog } from './backlog.ts';
import type { ReplicaMessage, Situation } from './contract.ts';
import { Feed } from './feed.ts';
import { Handover } from './handover.ts';
import { lastTermOf, ORIGIN } from './lineage.ts';
import { widthOf } from './placement.ts';
import { judge, rivalry, TailQuery } from './proof.ts';
import { Proposer } from './proposer.ts';
import { commitUnknown, copiesLost, noPrimary, Unproven } from './refusals.ts';
import { Role } from './role.ts';

export class Primary extends Role {
  /** A handover starts no transaction while `finishing`, and no commit while `yielding`. */
  phase: 'opening' | 'gathering' | 'serving' | 'finishing' | 'yielding' = 'opening';
  /** Why the term ended. */
  refusal: SqlError | undefined = undefined;
  /** Whether it ended with commits that a listed copy may lack. */
  hasUnsent = false;
  readonly backlog = new Backlog();
  readonly throttler = this.host.throttling && new LagThrottler(this.host.throttling);
  readonly feeds = new Map<string, Feed>();
  readonly proposer = new Proposer(this);
  readonly handover = new Handover(this);
  /** The position of the last commit that is synced here, and that of the last one that readers may see. */
  position = 0;
  released = 0;
  /** Whether there are commits that were logged before it came to lack `min_copies`. */
  isAwaitingCopies = false;
  private readonly term = this.situation.placement;
  private readonly tailQuery = new TailQuery(this);
  private startTail = ORIGIN;
  private isAwaitingLease = false;

  get isServing(): boolean {
    return this.phase === 'serving' && this.mayCommit;
  }

  get mayCommit(): boolean {
    const { phase } = this;
    return (
      (phase === 'serving' || phase === 'finishing') && !this.hasEnded && this.host.holdsLease(this.term.incarnation)
    );
  }

  /** Its lease has lapsed, but may yet be renewed. A commit may be logged meanwhile, though none is released. */
  get isPaused(): boolean {
    const { host, term } = this;
    const isInGrace = !host.holdsLease(term.incarnation) && host.holdsLease(term.incarnation, LIMITS.leaseGraceMs);
    return isInGrace && this.phase === 'serving' && !this.hasEnded;
  }

  get keptAfter(): number {
    let position = Number.POSITIVE_INFINITY;
    for (const feed of this.feeds.values()) position = Math.min(position, feed.keptAfter);
    return position;
  }

  get minCopies(): number {
    return this.host.isSync ? this.host.minCopies(widthOf(this.situation.placement)) : 1;
  }

  /** How many copies could store a commit now, this one included. */
  get liveCopies(): number {
    return this.countCopies((feed) => feed.isLive);
  }

  get isShort(): boolean {
    return this.liveCopies < this.minCopies;
  }

  /** Whether it may be this node that is cut off, so that the other copies would do better without it. */
  get isIsolated(): boolean {
    return this.countCopies((feed) => feed.isSilent && feed.isListed && feed.isPresent) > 1 && this.isShort;
  }

  /** Whether every listed copy has its whole log, or has been given up on. */
  get isGathered(): boolean {
    const isBehind = (feed: Feed): boolean => feed.isStandby && feed.deservesListing && feed.stored < this.position;
    return this.phase === 'gathering' && this.countCopies(isBehind) === 1;
  }

  /** Whether a commit waits for a change to the placement. */
  get awaitsEtcd(): boolean {
    if (this.released >= this.position) return false;
    const isInTheWay = (feed: Feed): boolean => !feed.deservesListing && feed.mayBeListed;
    return !this.proposer.mayAcknowledge || (this.host.isSync && this.countCopies(isInTheWay) > 1);
  }

  start(): void {
    this.spawn(this.open());
    this.observe(this.situation);
  }

  observe(situation: Situation): void {
    const { placement } = situation;
    const before = this.situation.placement;
    this.situation = situation;
    const isDeposed = placement.epoch !== this.term.epoch || placement.primary !== this.host.nodeId;
    if (isDeposed) this.end(noPrimary('this node is no longer the primary'));
    else if (placement.lineage?.rival) this.end(new Unproven(rivalry(placement.lineage.rival.nodeId)));
    // A handover that has been proposed may take effect for as long as the version stays the same.
    if (!this.hasEnded && placement.version !== before.version) this.handover.observe();
    if (this.hasEnded) return;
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
    if (this.phase === 'opening') this.tailQuery.receive(from, message);
    else this.feeds.get(from)?.receive(message);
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
    if (this.hasEnded) return;
    if (!this.host.holdsLease(this.term.incarnation)) {
      this.pauseOrEnd();
      return;
    }
    const { proposer } = this;
    if (this.phase === 'gathering' && proposer.isClaimed && this.storedByAll() >= this.position) this.phase = 'serving';
    if (this.released < this.position) this.release();
    let applied = this.position;
    for (const feed of this.feeds.values()) {
      applied = Math.min(applied, feed.applied);
      if (feed.isOut && this.phase !== 'opening' && this.needs(feed)) feed.retry();
    }
    this.backlog.forgetUpTo(applied);
    if (this.throttler) this.informThrottler(this.throttler);
    proposer.review();
    this.signal.notify();
  }

  end(refusal = noPrimary('its node is closing it')): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.refusal = refusal;
    this.hasUnsent =
      this.proposer.isClaimed && (this.storedByAll() < this.position || this.host.log?.isQuiet === false);
    this.proposer.stop();
    for (const feed of this.feeds.values()) feed.giveUp();
    this.host.log?.release(Number.POSITIVE_INFINITY, commitUnknown());
    this.host.evict(refusal);
    this.spawn(this.awaitQuiet());
    this.signal.notify();
  }

  /** An idle store is closed during a term, and its files may have been lost or replaced since. */
  *reopenLog(): Task<CopyLog> {
    let cause = 'its files were replaced';
    try {
      const log = yield* this.openLog();
      if (log.tail.position >= this.position) return log;
    } catch (error) {
      if (!(error instanceof StoreFault)) throw error;
      cause = error.message;
    }
    this.end(noPrimary(cause));
    throw this.refusal;
  }

  /** The position that a listed copy has, going by etcd's record at the start of the term. */
  positionOwedBy(nodeId: string): number {
    const { lineage } = this.term;
    const hasWrittenAll = lineage?.writer === nodeId && lastTermOf(lineage) === this.startTail.epoch;
    return hasWrittenAll ? this.startTail.position : (lineage?.floor.position ?? 0);
  }

  storedByAll(): number {
    let position = this.position;
    for (const feed of this.feeds.values()) {
      const isAwaited = !feed.isRdonly && (feed.mayBeListed || feed.joinsAt !== undefined);
      if (isAwaited) position = Math.min(position, feed.stored);
    }
    return position;
  }

  feedsToList(): Feed[] {
    return [...this.feeds.values()].filter((feed) => feed.deservesListing || this.needs(feed));
  }

  isListRight(): boolean {
    for (const feed of this.feeds.values()) {
      if (feed.isListed !== (feed.deservesListing || this.needs(feed))) return false;
    }
    return true;
  }

  /** Stops serving for good, since this copy and the one on that node have different histories. */
  meetRival(nodeId: string, tail: Mark): void {
    this.host.report(rivalry(nodeId));
    this.phase = this.phase === 'opening' ? 'opening' : 'yielding';
    this.proposer.exit = { kind: 'rival', nodeId, tail };
    this.review();
  }

  /** Brings the copies that are out of sync back in, or gives up on them again. */
  *mend(): Task {
    const feeds = [...this.feeds.values()].filter((feed) => !feed.isListed);
    for (const feed of feeds) feed.mend();
    while (feeds.some((feed) => !feed.isOut && !feed.isListed)) yield this.signal.wait();
  }

  /** Before it is closed: records that the log ends here, which spares the next term from proving so. */
  *seal(): Task {
    if (this.phase !== 'serving' || this.host.log?.isQuiet === false) return;
    this.phase = 'yielding';
    yield* this.proposer.seal();
  }

  /** Counts this copy, and the others that could be promoted and pass the test. */
  private countCopies(test: (feed: Feed) => boolean): number {
    let count = 1;
    for (const feed of this.feeds.values()) if (!feed.isRdonly && test(feed)) count++;
    return count;
  }

  /** Whether a copy that is out of touch stays listed, and so can be promoted if this one is lost as well. */
  private needs(feed: Feed): boolean {
    if (!feed.isStandby || feed.deservesListing || feed.stored < this.released) return false;
    return this.countCopies((other) => other.deservesListing) < this.minCopies;
  }

  private release(): void {
    const isBacked = this.countCopies((feed) => feed.isListed) >= this.minCopies;
    if (isBacked && this.proposer.mayAcknowledge) {
      this.released = Math.max(this.released, this.host.isSync ? this.storedByAll() : this.position);
      this.host.log?.release(this.released);
    }
    if (this.released >= this.position || this.isAwaitingCopies || !this.isShort) return;
    this.isAwaitingCopies = true;
    this.spawn(this.awaitCopies());
  }

  /** Commits that were logged before the copies were lost can be neither acknowledged nor taken back. */
  private *awaitCopies(): Task {
    const { host, signal } = this;
    const untilMs = host.clock.nowMs() + LIMITS.neededCopyMs;
    // This task also keeps the store open, which must hide those commits until the copies have them.
    for (let awaited = this.position; !this.hasEnded && this.released < awaited; yield signal.wait()) {
      if (!this.isShort) continue;
      awaited = this.position;
      if (host.clock.nowMs() >= untilMs) host.log?.abandon(copiesLost());
    }
    this.isAwaitingCopies = false;
    this.review();
  }

  private pauseOrEnd(): void {
    const mayWait = this.phase === 'serving' && this.host.holdsLease(this.term.incarnation, LIMITS.leaseGraceMs);
    if (!mayWait) this.end(noPrimary('its node has lost touch with etcd'));
    else if (!this.isAwaitingLease) {
      this.isAwaitingLease = true;
      this.spawn(this.awaitLease());
    }
  }

  private *awaitLease(): Task {
    while (this.isPaused) yield this.signal.wait();
    this.isAwaitingLease = false;
    this.review();
  }

  /** A copy that has been given up on is left out, so a dead replica holds up writes only until then. */
  private informThrottler(throttler: LagThrottler): void {
    const { backlog, position, situation } = this;
    const nowMs = this.host.clock.nowMs();
    const replicas: ReplicaState[] = [];
    for (const { nodeId, isRdonly, isOut, isLagging, applied } of this.feeds.values()) {
      const cell = situation.present.get(nodeId)?.cell;
      if (isRdonly || isOut || isLagging || applied < 0 || cell === undefined) continue;
      const lagMs = applied < position ? backlog.lagMs(applied, nowMs) : undefined;
      replicas.push({ nodeId, cell, appliedCost: backlog.costUpTo(applied), lagMs });
    }
    throttler.observe(backlog.cost, replicas, nowMs);
  }

  private *open(): Task {
    let log: CopyLog;
    try {
      log = yield* this.openLog();
      while (!this.hasEnded && log.unappliedBytes > 0) yield* log.applySome();
      if (this.hasEnded) return;
      log.stopFollowing();
    } catch (error) {
      if (error instanceof StoreFault) yield* this.prove(undefined, error);
      this.end(SqlError.from(error));
      return yield* this.host.closeLog();
    }
    yield* this.prove(log);
  }

  /** Compares this copy's log with the others'. The primary then goes on to its gathering phase, or ends its term. */
  private *prove(log: CopyLog | undefined, fault?: StoreFault): Task {
    const { host, tailQuery, proposer } = this;
    yield* tailQuery.run();
    if (this.hasEnded) return;
    const verdict = judge(this.situation, log, tailQuery.tails);
    if (verdict.kind === 'serve') return this.gather(log as CopyLog, verdict.isLossless);
    if (verdict.kind === 'refuse') return this.end(fault ?? new Unproven(verdict.cause));
    if (verdict.kind === 'rival') this.meetRival(verdict.nodeId, verdict.tail);
    else {
      const cause = fault?.message ?? 'that copy has commits that this one lacks';
      host.report(`the primary gives way to node ${verdict.replacement}: ${cause}`, fault);
      proposer.exit = { ...verdict, isDamaged: fault?.code === SqlState.dataCorrupted };
      this.review();
    }
    while (!this.hasEnded) yield this.signal.wait();
  }

  private gather(log: CopyLog, isLossless: boolean): void {
    const { lineage } = this.situation.placement;
    if (lineage && !lineage.isSync && !log.holds(lineage.reach)) {
      const lost = `the commits after ${log.tail.position}, up to ${lineage.reach.position} at least`;
      this.host.report(`the failover has left ${lost}, on node ${lineage.writer} alone`);
    }
    this.startTail = log.tail;
    this.released = log.tail.position;
    this.proposer.begin(log.tail, isLossless);
    this.phase = 'gathering';
    for (const feed of this.feeds.values()) {
      if (feed.isStandby && !this.tailQuery.tails.has(feed.nodeId)) feed.giveUp('it does not answer');
    }
    this.logged(log, 0);
  }

  private *awaitQuiet(): Task {
    while (this.host.log?.isQuiet === false) yield this.signal.wait();
  }
}
