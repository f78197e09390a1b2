// The notifications of one database, between their commit and their listeners. All its sessions are on one executor.
// 1. Commits form one list. Each listener that has something to read holds a place in it, and a commit is freed once
//    no place is at or before it. So a notification is stored once, however many listen.
// 2. The list is bounded. When it is too long, the listeners that are furthest behind are ended: none misses a
//    notification and carries on.
// 3. A listener is woken by background work, and then reads in its own session's task.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS, overLimit } from '../base/limits.ts';
import { sliceOver, spend, type Task } from '../base/task.ts';
import type { WorkBudget } from '../governor/memory.ts';

/** The list takes at most this share of `work_memory`. */
const MEMORY_SHARE = 1 / 4;

export interface Notification {
  readonly channel: string;
  readonly payload: string;
  readonly senderId: number;
}

export interface Commit {
  readonly notifications: readonly Notification[];
  readonly bytes: number;
  readonly memory: WorkBudget;
  /** Those whose place it is. */
  readonly readers: Set<Listener>;
  next: Commit | undefined;
}

export interface Listener {
  /** The oldest commit that it has yet to read all of. */
  place: Commit | undefined;
  wake(): void;
  terminate(error: SqlError): void;
}

interface NotificationHost {
  readonly options: { readonly work_memory: number };
  runInBackground(task: Task): void;
}

export class Notifications {
  newest: Commit | undefined = undefined;
  /** While sessions are still arriving from another executor, everything is kept for them. */
  private isAwaitingListeners = false;
  private oldest: Commit | undefined = undefined;
  private bytes = 0;
  private subscriptions = 0;
  private readonly listeners = new Map<string, Set<Listener>>();
  private readonly toWake = new Set<Listener>();

  constructor(private readonly host: NotificationHost) {}

  get capacityBytes(): number {
    return Math.min(
      LIMITS.notificationBytes,
      MEMORY_SHARE * (this.host.options.work_memory || Number.POSITIVE_INFINITY),
    );
  }

  /** From 0 to 1. */
  get usage(): number {
    return Math.min(1, this.bytes / this.capacityBytes);
  }

  /** Counts subscriptions, made or yet to be committed. A commit visits them without a pause, so they are limited. */
  countSubscriptions(change: number): void {
    const count = this.subscriptions + change;
    if (change > 0 && count > LIMITS.subscriptions)
      throw overLimit("the number of channels that a database's sessions listen to", count, LIMITS.subscriptions);
    this.subscriptions = count;
  }

  subscribe(listener: Listener, channel: string): void {
    this.listeners.set(channel, (this.listeners.get(channel) ?? new Set()).add(listener));
  }

  unsubscribe(listener: Listener, channel: string): void {
    const listeners = this.listeners.get(channel);
    if (listeners?.delete(listener) && listeners.size === 0) this.listeners.delete(channel);
  }

  /** Takes over the memory. It cannot fail, since the transaction has committed. */
  publish(notifications: readonly Notification[], channels: Iterable<string>, bytes: number, memory: WorkBudget): void {
    const commit: Commit = { notifications, bytes, memory, readers: new Set(), next: undefined };
    if (this.newest) this.newest.next = commit;
    this.newest = commit;
    this.oldest ??= commit;
    this.bytes += bytes;
    for (const channel of channels) {
      const listeners = this.listeners.get(channel);
      spend(1 + (listeners?.size ?? 0));
      for (const listener of listeners ?? []) if (!listener.place) this.start(listener, commit);
    }
    this.trim();
    while (this.bytes > this.capacityBytes && this.oldest && this.oldest !== commit && !this.isAwaitingListeners) {
      for (const listener of [...this.oldest.readers]) {
        this.moveOn(listener, undefined);
        listener.terminate(tooFarBehind());
      }
    }
  }

  moveOn(listener: Listener, place: Commit | undefined): void {
    listener.place?.readers.delete(listener);
    listener.place = place;
    place?.readers.add(listener);
    this.trim();
  }

  awaitListeners(isAwaiting: boolean): void {
    this.isAwaitingListeners = isAwaiting;
    this.trim();
  }

  /** Gives a listener that has just arrived what was sent while it was on its way. */
  catchUp(listener: Listener): void {
    if (this.oldest) this.start(listener, this.oldest);
  }

  private start(listener: Listener, commit: Commit): void {
    listener.place = commit;
    commit.readers.add(listener);
    if (this.toWake.size === 0) this.host.runInBackground(this.wakeAll());
    this.toWake.add(listener);
  }

  private *wakeAll(): Task {
    for (const listener of this.toWake) {
      if (sliceOver(50)) yield;
      listener.wake();
      this.toWake.delete(listener);
    }
  }

  private trim(): void {
    while (this.oldest?.readers.size === 0 && !this.isAwaitingListeners) {
      spend(1);
      this.bytes -= this.oldest.bytes;
      this.oldest.memory.releaseAll();
      this.oldest = this.oldest.next;
    }
    if (!this.oldest) this.newest = undefined;
  }
}

function tooFarBehind(): SqlError {
  const message = 'terminating connection because it has left too many notifications unread';
  return new SqlError(SqlState.programLimitExceeded, message, {
    hint: 'A session receives notifications only between transactions, and only while its client reads.',
  });
}
