// One node's copy of one database. It takes up a role on first use, and leaves it when the placement says so.
// 1. Placements reach it in the order of their versions, and before any primary's greeting that names them.
// 2. Every commit goes through this copy. It is logged only if the copy is the primary, and acknowledged only while
//    that primary serves.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { LagThrottler } from '../../governor/lag-throttler.ts';
import type { CopyLog, Mark } from '../../storage/contract.ts';
import { StoreFault } from '../../storage/disk/faults.ts';
import type { CopyProgress, DatabaseCopy } from '../../tenant/replication.ts';
import type { CopyHost, Incarnation, Message, Situation } from './contract.ts';
import { isSpent } from './lineage.ts';
import { Primary } from './primary.ts';
import { commitUnknown, noPrimary, tooFewCopies, Unproven } from './refusals.ts';
import { Replica } from './replica.ts';
import { ChangeSignal } from './role.ts';

/** Before the store closes, the replicas get this long to take the rest of its log. */
const LINGER_MS = 1000;

/** What a copy does about being named the primary. A `short` one lacks `min_copies`, and serves only reads. */
export type Service = 'serving' | 'short' | 'refusing';

export class Copy implements DatabaseCopy {
  private situation: Situation | undefined = undefined;
  private role: Primary | Replica | undefined = undefined;
  private readonly signal: ChangeSignal;
  private isClosing = false;

  constructor(private readonly host: CopyHost) {
    this.signal = new ChangeSignal(host.clock);
  }

  get isBusy(): boolean {
    return this.role?.isBusy ?? false;
  }

  get isServing(): boolean {
    return this.role instanceof Primary && this.role.isServing;
  }

  get keptAfter(): number {
    // A term that has ended still counts, so that the next one can send what the replicas lack.
    return this.role instanceof Primary ? this.role.keptAfter : Number.POSITIVE_INFINITY;
  }

  get epoch(): number | undefined {
    const isSound = this.role instanceof Replica ? this.role.isFollowing : this.isServing;
    return isSound ? this.situation?.placement.epoch : undefined;
  }

  get throttler(): LagThrottler | undefined {
    return this.primary?.throttler;
  }

  private get primary(): Primary | undefined {
    return this.role instanceof Primary && !this.role.hasEnded ? this.role : undefined;
  }

  observe(situation: Situation): void {
    this.situation = situation;
    if (this.role?.hasEnded === false) this.role.observe(situation);
    else if (this.role instanceof Primary && this.role.hasUnsent) this.resumeSending(this.role, situation);
    this.signal.notify();
  }

  receive(from: string, message: Message): void {
    if (message.kind === 'welcome' || message.kind === 'progress' || message.kind === 'lost') {
      this.primary?.receive(from, message);
      return;
    }
    const { situation, host } = this;
    if (message.kind === 'hello') {
      if (situation?.placement.epoch !== message.epoch || this.isClosing) return;
      if (this.role?.hasEnded !== false) this.role = new Replica(host, this.signal, situation, this.role);
    }
    if (this.role instanceof Replica) this.role.receive(message);
    else if (message.kind !== 'hello') host.send(from, { kind: 'lost', token: message.token });
  }

  *serve(isMidTransaction: boolean): Task {
    if (!(isMidTransaction && this.primary?.mayCommit)) yield* this.lead(true);
  }

  *mend(): Task {
    yield* (yield* this.lead()).mend();
  }

  *yieldTo(successor: Incarnation): Task {
    yield* (yield* this.lead()).handover.yieldTo(successor);
  }

  /** After `refusing` it serves nothing until it has changed the placement. Undefined if it is too early to say. */
  *examine(): Task<Service | undefined> {
    try {
      return (yield* this.lead(true)).isShort ? 'short' : 'serving';
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      if (error.fields.reason === 'no_primary' && !(error instanceof Unproven)) return undefined;
      this.primary?.end(error);
      return 'refusing';
    }
  }

  /** Where its log ends. Undefined if its files are damaged. */
  *tail(): Task<Mark | undefined> {
    try {
      return (this.host.log ?? (yield* this.host.openLog())).tail;
    } catch (error) {
      if (error instanceof StoreFault && error.code === SqlState.dataCorrupted) return undefined;
      throw error;
    }
  }

  /** Before the files of a copy that is no longer wanted are removed: saves them, if no other copy may have it all. */
  *retire(): Task {
    const isFollowing = this.role instanceof Replica && this.role.isFollowing;
    yield* this.close();
    if (isFollowing) return;
    const tail = yield* this.tail();
    if (!tail || !isSpent(this.situation?.placement.lineage, tail)) yield* this.host.displaceStore();
  }

  optionsChanged(): void {
    this.primary?.review();
  }

  noteFailure(error: SqlError): void {
    if (error instanceof StoreFault) this.primary?.handover.noteFault(error);
  }

  admit(): number {
    const { primary } = this;
    if (!(primary?.mayCommit || primary?.isPaused)) throw noPrimary('this node has stopped being the primary');
    if (primary.isShort) throw tooFewCopies(primary.liveCopies, primary.minCopies);
    return primary.proposer.term;
  }

  logged(cost: number): void {
    const { primary } = this;
    const log = this.host.log as CopyLog;
    if (primary && primary.phase !== 'opening') primary.logged(log, cost);
    else {
      log.release(Number.POSITIVE_INFINITY, commitUnknown());
      this.signal.notify();
    }
  }

  progress(): CopyProgress[] {
    const { primary } = this;
    if (!primary || primary.phase === 'opening') return [];
    const { backlog, position, feeds } = primary;
    const nowMs = this.host.clock.nowMs();
    const own = {
      nodeId: this.host.nodeId,
      isRdonly: false,
      isOut: false,
      isLagging: false,
      stored: position,
      applied: position,
    };
    return [own, ...feeds.values()].map(({ nodeId, isRdonly, isOut, isLagging, stored, applied }) => ({
      ...{ nodeId, isRdonly, stored, applied },
      isFollowing: !isOut && !isLagging && stored >= 0,
      lagMs: backlog.lagMs(applied, nowMs),
    }));
  }

  *close(): Task {
    const { clock } = this.host;
    this.isClosing = true;
    const lingersUntilMs = clock.nowMs() + LINGER_MS;
    while (this.primary?.isBusy && clock.nowMs() < lingersUntilMs) yield this.signal.wait();
    if (this.primary) yield* this.seal(this.primary);
    this.role?.end();
    while (this.isBusy) yield this.signal.wait();
  }

  /** An etcd that is silent must not hold up the closing. */
  private *seal(primary: Primary): Task {
    const { host, signal } = this;
    let isDone = false;
    function* sealing(): Task {
      yield* primary.seal();
      isDone = true;
      signal.notify();
    }
    host.spawn(sealing());
    for (const untilMs = host.clock.nowMs() + LINGER_MS; !isDone && host.clock.nowMs() < untilMs; ) yield signal.wait();
  }

  private *lead(needsLog = false): Task<Primary> {
    const { host, signal } = this;
    const untilMs = host.clock.nowMs() + LIMITS.primaryWaitMs;
    const pause = (): ReturnType<ChangeSignal['wait']> => {
      if (host.clock.nowMs() >= untilMs) throw noPrimary('its primary is still starting');
      return signal.wait();
    };
    if (!this.situation) host.watch();
    while (!this.situation) yield pause();
    const primary = this.primary ?? this.takeOver(this.situation);
    if (primary.phase === 'serving') primary.review();
    while (!primary.isServing || (needsLog && !host.log)) {
      if (primary.refusal) throw primary.refusal;
      if (primary.isServing) yield* primary.reopenLog();
      else yield pause();
    }
    return primary;
  }

  /** A lease that lapsed has ended the term. The replicas should not wait for a client to get the rest of its log. */
  private resumeSending(ended: Primary, situation: Situation): void {
    const { primary, incarnation } = situation.placement;
    if (primary !== this.host.nodeId || this.isClosing || !this.host.holdsLease(incarnation)) return;
    ended.hasUnsent = false;
    this.takeOver(situation);
  }

  private takeOver(situation: Situation): Primary {
    const { host } = this;
    const { primary: nodeId, incarnation } = situation.placement;
    const isNamed = nodeId === host.nodeId && !this.isClosing;
    if (!isNamed || !host.holdsLease(incarnation)) {
      const refusal = noPrimary(isNamed ? 'its node has lost touch with etcd' : 'this node is no longer the primary');
      host.evict(refusal);
      throw refusal;
    }
    const primary = new Primary(host, this.signal, situation, this.role);
    this.role = primary;
    primary.start();
    return primary;
  }
}
