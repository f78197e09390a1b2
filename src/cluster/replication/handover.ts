// How a primary that serves passes its database on: when asked to, when its store fails, and when it is cut off.
// 1. When asked to or at a fault, the successor first gets every commit, so nothing is lost even with `async`.
// 2. If there is no fit successor, the primary serves on.

import { SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { StoreFault } from '../../storage/disk/faults.ts';
import type { Incarnation } from './contract.ts';
import type { Primary } from './primary.ts';
import { noPrimary } from './refusals.ts';

/** A successor further behind than this would keep clients waiting while it applies. */
const HANDOVER_LAG_MS = 500;
const HANDOVER_PATIENCE_MS = 2000;
/** How long a primary whose store keeps failing waits between two searches for a successor. */
const FAULT_REST_MS = 1000;

export class Handover {
  private faultRestsUntilMs = 0;

  constructor(private readonly primary: Primary) {}

  /** After a change to the placement, which may have answered an appeal or taken the successor away. */
  observe(): void {
    const { primary } = this;
    const { exit } = primary.proposer;
    const { appeal, inSync } = primary.situation.placement;
    if (exit?.kind === 'give way' && !inSync.includes(exit.replacement))
      primary.end(noPrimary('its copies are changing'));
    else if (exit?.kind === 'hand over' && !this.mayLead(exit.successor)) this.resume();
    else if (appeal?.replacement) this.giveWayTo(appeal.replacement);
  }

  /** The store has failed a read or a write. */
  noteFault(fault: StoreFault): void {
    const { primary } = this;
    if (!primary.isServing || primary.host.clock.nowMs() < this.faultRestsUntilMs) return;
    this.faultRestsUntilMs = Number.POSITIVE_INFINITY;
    primary.spawn(this.escape(fault));
  }

  *yieldTo(successor: Incarnation, fault?: StoreFault): Task {
    const { primary } = this;
    const { host, signal, backlog, proposer } = primary;
    const feed = primary.feeds.get(successor.id);
    if (!feed) return;
    const isFit = (): boolean => feed.isLive && !primary.isAwaitingCopies && proposer.exit === undefined;
    const untilMs = host.clock.nowMs() + HANDOVER_PATIENCE_MS;
    const isUnready = (): boolean =>
      feed.hasRoom === undefined || backlog.lagMs(feed.applied, host.clock.nowMs()) > HANDOVER_LAG_MS;
    if (isFit() && (fault || !feed.hasRoom)) feed.askForRoom();
    while (isFit() && host.clock.nowMs() < untilMs && isUnready()) yield signal.wait();
    // A successor without room would only hand the database back.
    const isNoWorse = feed.hasRoom || (feed.hasRoom === false && !fault && host.log?.hasRoom === false);
    if (!isFit() || !isNoWorse || !primary.isServing) return;
    if (fault) host.report(`the primary gives way to node ${successor.id}: ${fault.message}`, fault);
    primary.phase = 'finishing';
    const holdEndsAtMs = host.clock.nowMs() + LIMITS.handOverHoldMs;
    while (isFit() && host.hasTransactions && host.clock.nowMs() < holdEndsAtMs) yield signal.wait();
    primary.phase = 'yielding';
    while (isFit() && (host.log?.isQuiet === false || feed.stored < primary.position)) yield signal.wait();
    if (isFit()) proposer.exit = { kind: 'hand over', successor, isDamaged: fault?.code === SqlState.dataCorrupted };
    else if (!proposer.exit) this.resume();
    primary.review();
    while (proposer.exit && !primary.hasEnded) yield signal.wait();
  }

  private mayLead({ id, incarnation }: Incarnation): boolean {
    const { feeds, situation } = this.primary;
    return feeds.get(id)?.isLive === true && situation.present.get(id)?.incarnation === incarnation;
  }

  private resume(): void {
    this.primary.proposer.exit = undefined;
    this.primary.phase = 'serving';
  }

  /** The replacement is listed, so it has every acknowledged commit though it cannot be reached. */
  private giveWayTo(replacement: string): void {
    const { primary } = this;
    if (primary.phase !== 'serving' || !primary.isIsolated || !primary.feeds.get(replacement)?.isStandby) return;
    primary.host.report(`the primary gives way to node ${replacement}, which reaches the copies that this one cannot`);
    primary.phase = 'yielding';
    primary.proposer.exit = { kind: 'give way', replacement, isUnfit: false, isDamaged: false };
  }

  private *escape(fault: StoreFault): Task {
    const { primary } = this;
    for (const id of [...primary.feeds.keys()]) {
      const incarnation = primary.situation.present.get(id)?.incarnation;
      if (incarnation !== undefined) yield* this.yieldTo({ id, incarnation }, fault);
    }
    this.faultRestsUntilMs = primary.host.clock.nowMs() + FAULT_REST_MS;
  }
}
