// What a primary writes into its database's placement: its claim to the term, the copies in sync, and its progress.
// 1. A proposal may take effect at any time until the placement's version changes, so one that binds the primary is
//    repeated until then. A term serves only after its claim, which voids the proposals of any earlier term.
// 2. A lineage without witnesses is sealed: it says that the log ends exactly at its floor. So no commit is acknowledged
//    while the lineage in etcd is sealed or might be, nor before it names the copies that have the commit as witnesses.
// 3. Progress alone is written at a limited pace, and no commit waits for it.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { Mark } from '../../storage/contract.ts';
import type { Lineage, Placement, StoredPlacement } from '../contract.ts';
import type { Incarnation } from './contract.ts';
import type { Feed } from './feed.ts';
import { lastTermOf, ORIGIN, termNumber, termsWith } from './lineage.ts';
import { changed, ledBy } from './placement.ts';
import type { Primary } from './primary.ts';
import { noPrimary } from './refusals.ts';
import { TICK_MS } from './role.ts';

const NO_VERSION = -1;

/** How a primary means to end its term. */
export type Exit =
  /** To a copy that has every commit. */
  | { readonly kind: 'hand over'; readonly successor: Incarnation; readonly isDamaged: boolean }
  | { readonly kind: 'give way'; readonly replacement: string; readonly isUnfit: boolean; readonly isDamaged: boolean }
  | { readonly kind: 'rival'; readonly nodeId: string; readonly tail: Mark };

export class Proposer {
  exit: Exit | undefined = undefined;
  /** The number that its commits carry. */
  term = Number.NaN;
  /** Where the log ended when the term began. */
  private start = ORIGIN;
  private isLossless = false;
  /** The versions that the latest binding proposal, and the latest to seal, would replace. */
  private boundAt = NO_VERSION;
  private sealedAt = NO_VERSION;
  private isProposing = false;
  private isProgressDue = false;
  private progressAtMs = Number.NEGATIVE_INFINITY;
  private isTimerUrgent = false;
  private cancelTimer: (() => void) | undefined = undefined;

  constructor(private readonly primary: Primary) {}

  get isClaimed(): boolean {
    return lastTermOf(this.placement.lineage) === this.term;
  }

  get mayAcknowledge(): boolean {
    const { lineage, version } = this.placement;
    if (!lineage?.witnesses || this.sealedAt === version || !this.isClaimed) return false;
    for (const { isStandby, lease, nodeId } of this.primary.feeds.values()) {
      if (isStandby && lease !== undefined && lineage.witnesses[nodeId] !== lease) return false;
    }
    return true;
  }

  private get placement(): StoredPlacement {
    return this.primary.situation.placement;
  }

  begin(start: Mark, isLossless: boolean): void {
    this.start = start;
    this.isLossless = isLossless;
    this.term = termNumber(this.placement, start, this.primary.host.uniqueId());
  }

  review(): void {
    if (!this.isProgressDue && !this.isTimerUrgent && this.hasProgress()) this.awaitTurn();
    if (this.isProposing || !(this.isProgressDue || this.mustPropose())) return;
    this.isProposing = true;
    this.primary.host.spawn(this.propose());
  }

  stop(): void {
    this.cancelTimer?.();
  }

  /** For a primary that logs no more. If it fails, the next term merely has more to prove. */
  *seal(): Task {
    const { primary } = this;
    for (let version = NO_VERSION; version !== this.placement.version && !primary.hasEnded; ) {
      if (!this.isClaimed || !this.placement.lineage?.witnesses || this.exit) return;
      ({ version } = this.placement);
      yield* primary.host.propose(version, this.record(primary.feedsToList(), true));
    }
  }

  private awaitTurn(): void {
    const { host } = this.primary;
    // Recording the log's position can wait while a `sync` replica has every commit, since comparing with it reveals
    // old files.
    const isUrgent = !host.isSync || this.primary.liveCopies === 1 || this.shouldSeal();
    if (this.cancelTimer && !isUrgent) return;
    this.cancelTimer?.();
    this.isTimerUrgent = isUrgent;
    const intervalMs = isUrgent ? LIMITS.floorIntervalMs : LIMITS.backedFloorIntervalMs;
    this.cancelTimer = host.clock.after(Math.max(0, this.progressAtMs + intervalMs - host.clock.nowMs()), () => {
      this.isTimerUrgent = true;
      this.cancelTimer = host.clock.after(host.takeFloorTurn(), () => {
        this.cancelTimer = undefined;
        this.isTimerUrgent = false;
        this.progressAtMs = host.clock.nowMs();
        this.isProgressDue = this.hasProgress();
        this.primary.review();
      });
    });
  }

  private hasProgress(): boolean {
    const { lineage } = this.placement;
    if (!lineage || !this.isClaimed) return false;
    const { primary } = this;
    if (primary.position > lineage.reach.position || primary.storedByAll() > lineage.floor.position) return true;
    return lineage.witnesses !== undefined && this.shouldSeal();
  }

  /** A copy whose node has left could not otherwise tell, on its return, that its files are still the latest. */
  private shouldSeal(): boolean {
    const { feeds, position, released, situation } = this.primary;
    if (released < position) return false;
    for (const { isStandby, lease, nodeId } of feeds.values()) {
      if (isStandby && (lease === undefined || lease !== situation.present.get(nodeId)?.incarnation)) return true;
    }
    return false;
  }

  private mustPropose(): boolean {
    const { primary } = this;
    const { version, lineage, appeal } = this.placement;
    if (this.exit) return true;
    if (!this.isClaimed) return primary.isGathered;
    if (this.boundAt === version || !primary.isListRight()) return true;
    if (primary.isIsolated !== (appeal !== undefined)) return true;
    if (lineage?.witnesses && lineage.isSync && !primary.host.isSync) return true;
    return (primary.released < primary.position || this.hasNewWitness()) && !this.mayAcknowledge;
  }

  private hasNewWitness(): boolean {
    return this.placement.lineage?.witnesses !== undefined && this.sealedAt !== this.placement.version;
  }

  private *propose(): Task {
    const { primary } = this;
    const { host, signal } = primary;
    let sinceMs = host.clock.nowMs();
    while (!primary.hasEnded && (this.isProgressDue || this.mustPropose())) {
      const { version } = this.placement;
      if (version !== this.boundAt) sinceMs = host.clock.nowMs();
      // An etcd that is out of space still renews leases.
      const isOverdue = host.clock.nowMs() - sinceMs >= LIMITS.primaryWaitMs;
      if (isOverdue && primary.awaitsEtcd) return primary.end(noPrimary('etcd takes no changes'));
      if (this.mustPropose()) this.boundAt = version;
      this.isProgressDue = false;
      yield* host.propose(version, this.proposal());
      const untilMs = host.clock.nowMs() + TICK_MS;
      while (this.placement.version === version && host.clock.nowMs() < untilMs) yield signal.wait();
    }
    this.isProposing = false;
    primary.review();
  }

  private proposal(): Placement {
    const { exit, placement, primary } = this;
    if (!exit) {
      const isSealed = placement.lineage?.witnesses === undefined && primary.released >= primary.position;
      return this.record(primary.feedsToList(), !this.isClaimed || isSealed || this.shouldSeal());
    }
    if (exit.kind === 'rival') {
      const rival = { nodeId: exit.nodeId, tail: exit.tail };
      return changed(placement, { lineage: { ...(placement.lineage as Lineage), rival } });
    }
    if (exit.kind === 'give way') {
      // No lease has this number, so the replacement is promoted on first use.
      const next = ledBy(placement, { id: exit.replacement, incarnation: 0 });
      return exit.isUnfit ? this.withoutSelf(next, exit.isDamaged) : next;
    }
    // List only the copies that have every commit, since the successor may stay unused for long and send the others
    // nothing. Repair brings those back later.
    const level = [...primary.feeds.values()].filter((feed) => feed.isListed && feed.stored >= primary.position);
    const next = ledBy(this.record(level, true), exit.successor);
    return exit.isDamaged ? this.withoutSelf(next, true) : next;
  }

  private withoutSelf(next: Placement, isDamaged: boolean): Placement {
    const { nodeId } = this.primary.host;
    const { inSync, lineage } = next;
    const marked = lineage && isDamaged ? { ...lineage, damaged: [...(lineage.damaged ?? []), nodeId] } : lineage;
    return changed(next, { inSync: inSync.filter((id) => id !== nodeId), lineage: marked });
  }

  /** The placement with these copies in sync, and with the term as it stands. */
  private record(listed: readonly Feed[], isSealed: boolean): Placement {
    const { placement, primary, start, term } = this;
    const { host, position, released } = primary;
    const { lineage: before, version, epoch, incarnation, copies } = placement;
    for (const feed of listed) feed.proposedAt = version;
    if (isSealed && before?.witnesses) this.sealedAt = this.boundAt = version;
    const inSync = [host.nodeId, ...listed.map((feed) => feed.nodeId)];
    const standbys = listed.filter((feed) => !feed.isRdonly);
    const joining = [...primary.feeds.values()].filter((feed) => !feed.isRdonly && feed.joinsAt !== undefined);
    const stored = Math.min(position, ...[...standbys, ...joining].map((feed) => feed.stored));
    const markAt = (at: number): Mark => (at > start.position ? { epoch: term, position: at } : start);
    const leases = standbys.flatMap(({ nodeId, lease }) => (lease === undefined ? [] : [[nodeId, lease]]));
    const damaged = before?.damaged?.filter((id) => copies.includes(id) && !inSync.includes(id));
    const isClaimed = this.isClaimed && before !== undefined;
    const lineage: Lineage = {
      floor: isClaimed && stored <= before.floor.position ? before.floor : markAt(stored),
      writer: host.nodeId,
      epoch,
      reach: markAt(position),
      isSync: host.isSync && standbys.every((feed) => feed.stored >= released),
      witnesses: isSealed ? undefined : Object.fromEntries([[host.nodeId, incarnation], ...leases]),
      terms: isClaimed ? before.terms : termsWith(before, term, start, this.isLossless && host.isSync),
      damaged: damaged?.length ? damaged : undefined,
    };
    const appeal = primary.isIsolated ? { minCopies: primary.minCopies } : undefined;
    return changed(placement, { inSync, lineage, appeal });
  }
}
