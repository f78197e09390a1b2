// One node's copy of one database. It takes up a role on first use, and leaves it when the placement says so.
// 1. Placements reach it in the order of their versions, and it has seen the one that a hello names.
// 2. Every commit passes it, and none is logged or acknowledged unless it is a primary that serves.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { CopyProgress, DatabaseCopy } from '../../executor/replication.ts';
import type { LagThrottler } from '../../governor/lag-throttler.ts';
import type { CopyLog } from '../../storage/contract.ts';
import type { CopyHost, Incarnation, Message, Situation } from './contract.ts';
import { commitUnknown, noPrimary } from './errors.ts';
import { Primary } from './primary.ts';
import { Replica } from './replica.ts';
import { Bell } from './role.ts';

/** Closing trims the log, so the replicas get this long to take the rest of it. */
const LINGER_MS = 1000;

export class Copy implements DatabaseCopy {
  private situation: Situation | undefined = undefined;
  private role: Primary | Replica | undefined = undefined;
  private readonly bell: Bell;
  private isClosing = false;

  constructor(private readonly host: CopyHost) {
    this.bell = new Bell(host.clock);
  }

  get isBusy(): boolean {
    return this.role?.isBusy ?? false;
  }

  get isServing(): boolean {
    return this.role instanceof Primary && this.role.isServing;
  }

  get keptAfter(): number {
    return this.primary?.keptAfter ?? Number.POSITIVE_INFINITY;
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
    this.bell.ring();
  }

  receive(from: string, message: Message): void {
    if (message.kind === 'welcome' || message.kind === 'progress' || message.kind === 'lost') {
      this.primary?.receive(from, message);
      return;
    }
    const { situation, host } = this;
    if (message.kind === 'hello') {
      if (situation?.placement.epoch !== message.epoch || this.isClosing) return;
      if (this.role?.hasEnded !== false) this.role = new Replica(host, this.bell, situation, this.role);
    }
    if (this.role instanceof Replica) this.role.receive(message);
    else if (message.kind !== 'hello') host.send(from, { kind: 'lost', token: message.token });
  }

  *serve(isMidTransaction: boolean): Task {
    if (!(isMidTransaction && this.primary?.mayCommit)) yield* this.lead();
  }

  *mend(): Task {
    yield* (yield* this.lead()).mend();
  }

  *yieldTo(successor: Incarnation): Task {
    yield* (yield* this.lead()).yieldTo(successor);
  }

  admit(): number {
    const { primary } = this;
    if (primary?.mayCommit) return primary.situation.placement.epoch;
    throw noPrimary('this node has stopped being the primary');
  }

  logged(cost: number): void {
    const { primary } = this;
    const log = this.host.log as CopyLog;
    if (primary && primary.phase !== 'opening') primary.logged(log, cost);
    else {
      log.release(Number.POSITIVE_INFINITY, commitUnknown());
      this.bell.ring();
    }
  }

  progress(): CopyProgress[] {
    const { primary } = this;
    if (!primary || primary.phase === 'opening') return [];
    const { backlog, position, feeds } = primary;
    const nowMs = this.host.clock.nowMs();
    const own = { nodeId: this.host.nodeId, isRdonly: false, isOut: false, stored: position, applied: position };
    return [own, ...feeds.values()].map(({ nodeId, isRdonly, isOut, stored, applied }) => ({
      ...{ nodeId, isRdonly, stored, applied },
      isFollowing: !isOut && stored >= 0,
      lagMs: backlog.lagMs(applied, nowMs),
    }));
  }

  *close(): Task {
    const { clock } = this.host;
    this.isClosing = true;
    for (const untilMs = clock.nowMs() + LINGER_MS; this.primary?.isBusy && clock.nowMs() < untilMs; ) {
      yield this.bell.wait();
    }
    this.role?.end();
    while (this.isBusy) yield this.bell.wait();
  }

  private *lead(): Task<Primary> {
    const { host, bell } = this;
    const untilMs = host.clock.nowMs() + LIMITS.primaryWaitMs;
    const pause = (): ReturnType<Bell['wait']> => {
      if (host.clock.nowMs() >= untilMs) throw noPrimary('its primary is still starting');
      return bell.wait();
    };
    if (!this.situation) host.watch();
    while (!this.situation) yield pause();
    const primary = this.primary ?? this.takeOver(this.situation);
    if (primary.phase === 'serving') primary.review();
    while (!primary.isServing) {
      if (primary.refusal) throw primary.refusal;
      yield pause();
    }
    return primary;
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
    const primary = new Primary(host, this.bell, situation, this.role);
    this.role = primary;
    primary.start();
    return primary;
  }
}
