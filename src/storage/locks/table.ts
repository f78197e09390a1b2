// One store's locks, and the transactions that wait for them.
// 1. A request waits for conflicting holders and for conflicting requests ahead of it. One from a locker that
//    already holds the lock goes first and waits only for holders, as those in the queue may be waiting for it.
// 2. A lock with a queue has a holder.
// 3. Only a new wait can close a cycle, so that is when deadlocks are looked for, and the newcomer is the victim.
// 4. An owner may have several lockers. While one of them waits, none of them frees anything.

import type { Span } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task, Wait } from '../../base/task.ts';
import type { LockMode, TreeId } from '../contract.ts';
import { CONFLICTS, Holds, type Locker, MODES } from './holds.ts';

const RELEASE_UNITS = 2;

interface Request {
  readonly locker: Locker;
  readonly lock: number;
  readonly tree: TreeId;
  /** Whether its key is not the empty one, by which a whole table is locked. */
  readonly hasKey: boolean;
  readonly sinceUnixMs: number;
  readonly mode: number;
  /** The modes in which the locker already holds the lock. */
  readonly ownModes: number;
  /** Whether it waits only for holders, and not for the requests ahead of it. */
  passesQueue: boolean;
  readonly wait: Wait;
}

/** An owner's hold on a lock, or its wait for one. */
export interface Claim {
  readonly owner: number;
  readonly mode: LockMode;
  readonly waitingSinceUnixMs?: number;
}

const MODE_NAMES = Object.keys(MODES) as LockMode[];

export class LockTable {
  private readonly holds = new Holds();
  private readonly queues = new Map<number, Request[]>();
  private readonly waiting = new Map<Locker, Request>();
  private readonly waitingOwners = new Map<number, Request>();

  get isEmpty(): boolean {
    return this.holds.isEmpty;
  }

  get hasWaiters(): boolean {
    return this.waiting.size > 0;
  }

  tryLock(locker: Locker, tree: TreeId, key: Span, mode: LockMode): boolean {
    return this.tryGrant(locker, this.holds.lockFor(tree, key), MODES[mode]);
  }

  *lock(locker: Locker, tree: TreeId, key: Span, mode: LockMode, timeoutMs: number): Task {
    const lock = this.holds.lockFor(tree, key);
    if (this.tryGrant(locker, lock, MODES[mode])) return;
    const request = this.enqueue(locker, lock, MODES[mode], tree, key.end > key.start);
    const timer = timeoutMs > 0 ? setTimeout(() => request.wait.wake(), timeoutMs) : undefined;
    try {
      this.resolveCycles(request);
      yield request.wait;
      if (this.waiting.has(locker)) throw lockTimeout();
    } finally {
      clearTimeout(timer);
      this.withdraw(locker);
    }
  }

  claimsOn(tree: TreeId, key: Span): Claim[] {
    const lock = this.holds.lockFor(tree, key, false);
    return lock === 0 ? [] : this.claimsOnLock(lock);
  }

  /** The locks of single keys that are being waited for. Nothing records the trees of the others. */
  *contestedKeys(): Iterable<{ readonly lock: number; readonly tree: TreeId; readonly claims: Claim[] }> {
    for (const [lock, [{ tree, hasKey }]] of this.queues)
      if (hasKey) yield { lock, tree, claims: this.claimsOnLock(lock) };
  }

  awaitedBy(owner: number): Pick<Request, 'tree' | 'hasKey'> | undefined {
    return this.waitingOwners.get(owner);
  }

  /** Those who hold what the owner waits for, or who are ahead of it in a mode that conflicts. */
  blockersOf(owner: number): number[] {
    const request = this.waitingOwners.get(owner);
    if (!request) return [];
    const queue = this.queues.get(request.lock) as Request[];
    const conflicts = CONFLICTS[request.mode];
    const ahead = request.passesQueue
      ? []
      : queue.slice(0, queue.indexOf(request)).filter(({ mode }) => conflicts & (1 << mode));
    const lockers = [...this.holds.holders(request.lock, conflicts), ...ahead.map(({ locker }) => locker)];
    spend(queue.length + lockers.length);
    return [...new Set(lockers.map((locker) => locker.owner))].filter((other) => other !== owner);
  }

  /** Gives up the locker's wait, if it has one. */
  withdraw(locker: Locker): void {
    const request = this.waiting.get(locker);
    if (!request) return;
    this.dequeue(request);
    this.serveQueue(request.lock);
  }

  releaseNewest(locker: Locker): void {
    const lock = this.holds.pop(locker);
    if (this.queues.size > 0) this.serveQueue(lock);
    this.holds.forgetIfFree(lock);
  }

  /** For a locker that holds one lock, in this mode or a stronger one: leaves it with just this mode. */
  weaken(locker: Locker, mode: LockMode): void {
    const lock = this.holds.pop(locker);
    while (locker.holds > 0) this.holds.pop(locker);
    this.holds.push(lock, locker, MODES[mode]);
    this.serveQueue(lock);
  }

  /** Frees the locker's newest locks until it holds only `kept`. */
  *releaseTo(locker: Locker, kept: number): Task {
    while (locker.holds > kept) {
      this.releaseNewest(locker);
      if (sliceOver(RELEASE_UNITS)) yield;
    }
  }

  private claimsOnLock(lock: number): Claim[] {
    const claims: Claim[] = MODE_NAMES.flatMap((mode) =>
      this.holds.holders(lock, 1 << MODES[mode]).map(({ owner }) => ({ owner, mode })),
    );
    for (const { locker, mode, sinceUnixMs } of this.queues.get(lock) ?? []) {
      claims.push({ owner: locker.owner, mode: MODE_NAMES[mode], waitingSinceUnixMs: sinceUnixMs });
    }
    spend(claims.length);
    return claims;
  }

  private tryGrant(locker: Locker, lock: number, mode: number): boolean {
    if (this.holds.isFree(lock)) {
      this.holds.push(lock, locker, mode);
      return true;
    }
    const ownModes = this.holds.modesOf(lock, locker);
    if (ownModes >> mode !== 0) return true;
    if (this.holds.conflicts(lock, mode, ownModes)) return false;
    const queue = ownModes === 0 && this.queues.size > 0 ? this.queues.get(lock) : undefined;
    if (queue?.some((ahead) => CONFLICTS[mode] & (1 << ahead.mode))) return false;
    this.holds.push(lock, locker, mode);
    return true;
  }

  private enqueue(locker: Locker, lock: number, mode: number, tree: TreeId, hasKey: boolean): Request {
    const wait = new Wait('lock', () => this.blockerOf(locker)?.owner);
    const ownModes = this.holds.modesOf(lock, locker);
    const request = {
      locker,
      lock,
      tree,
      hasKey,
      sinceUnixMs: Date.now(),
      mode,
      ownModes,
      passesQueue: ownModes !== 0,
      wait,
    };
    const queue = this.queues.get(lock) ?? [];
    const place = request.passesQueue ? queue.findIndex((other) => !other.passesQueue) : -1;
    queue.splice(place < 0 ? queue.length : place, 0, request);
    this.queues.set(lock, queue);
    this.waiting.set(locker, request);
    this.waitingOwners.set(locker.owner, request);
    return request;
  }

  private dequeue(request: Request): void {
    const queue = this.queues.get(request.lock) as Request[];
    queue.splice(queue.indexOf(request), 1);
    if (queue.length === 0) this.queues.delete(request.lock);
    this.waiting.delete(request.locker);
    this.waitingOwners.delete(request.locker.owner);
  }

  private grant(request: Request): void {
    this.dequeue(request);
    this.holds.push(request.lock, request.locker, request.mode);
    request.wait.wake();
  }

  private serveQueue(lock: number): void {
    const queue = this.queues.get(lock);
    if (!queue) return;
    spend(queue.length >> 3);
    let modesAhead = 0;
    for (const request of queue.slice()) {
      const mustQueue = !request.passesQueue && (CONFLICTS[request.mode] & modesAhead) !== 0;
      if (mustQueue || this.holds.conflicts(lock, request.mode, request.ownModes)) modesAhead |= 1 << request.mode;
      else this.grant(request);
    }
  }

  private blockerOf(locker: Locker): Locker | undefined {
    const request = this.waiting.get(locker);
    return request && this.blockers(request, locker)[0];
  }

  /**
   * The holders that a request waits for, directly or through the requests ahead of it. Of those requests, which
   * wait for nothing else, only that of `origin` can matter to a cycle.
   */
  private blockers(request: Request, origin: Locker): Locker[] {
    const queue = this.queues.get(request.lock) as Request[];
    let modes = CONFLICTS[request.mode];
    let modesAhead = request.passesQueue ? 0 : modes;
    for (let at = queue.indexOf(request) - 1; at >= 0; at--) {
      const ahead = queue[at];
      if ((modesAhead & (1 << ahead.mode)) === 0) continue;
      if (ahead.locker === origin) return [origin];
      modes |= CONFLICTS[ahead.mode];
      if (!ahead.passesQueue) modesAhead |= CONFLICTS[ahead.mode];
    }
    const holders = this.holds.holders(request.lock, modes);
    spend((queue.length + holders.length) >> 3);
    return holders.filter((holder) => holder !== request.locker);
  }

  /** The request that must end before the holder frees anything. */
  private delaying(holder: Locker): Request | undefined {
    return holder.hasEnded ? undefined : this.waitingOwners.get(holder.owner);
  }

  /** The requests of a cycle through `origin`, if there is one. */
  private findCycle(origin: Request): Request[] | undefined {
    const reachedFrom = new Map<Request, Request | undefined>([[origin, undefined]]);
    for (const request of reachedFrom.keys()) {
      for (const blocker of this.blockers(request, origin.locker)) {
        const next = this.delaying(blocker);
        if (next === origin) {
          const cycle: Request[] = [];
          for (let at: Request | undefined = request; at; at = reachedFrom.get(at)) cycle.unshift(at);
          return cycle;
        }
        if (next && !reachedFrom.has(next)) reachedFrom.set(next, request);
      }
    }
    return undefined;
  }

  /** As in PostgreSQL, a cycle that is due only to the order of a queue is broken by letting a request pass. */
  private resolveCycles(request: Request): void {
    while (this.waiting.has(request.locker)) {
      const cycle = this.findCycle(request);
      if (!cycle) return;
      const passer = cycle.find(({ lock, mode }, at) => {
        const next = cycle[(at + 1) % cycle.length];
        return !this.holds.holders(lock, CONFLICTS[mode]).some((holder) => this.delaying(holder) === next);
      });
      if (!passer) throw deadlock(cycle.map((member) => member.locker.owner));
      passer.passesQueue = true;
      this.serveQueue(passer.lock);
    }
  }
}

function lockTimeout(): SqlError {
  return new SqlError(SqlState.lockNotAvailable, 'canceling statement due to lock timeout');
}

function deadlock(owners: number[]): SqlError {
  const waits = owners.map((owner, at) => `Session ${owner} waits for session ${owners[(at + 1) % owners.length]}.`);
  return new SqlError(SqlState.deadlockDetected, 'deadlock detected', { detail: waits.join('\n') });
}
