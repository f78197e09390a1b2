// Virtual time and chance, and processes that can be frozen or killed between any two events.

import { Random } from '../../../bench/history/random.ts';
import type { Task } from '../../../src/base/task.ts';

interface Event {
  readonly atMs: number;
  readonly action: () => void;
}

export class World {
  nowMs = 0;
  readonly random: Random;
  readonly trace: string[] = [];
  /** The latest first. */
  private readonly events: Event[] = [];
  /** Set by an event that may have settled a promise. */
  mustSettle = false;

  constructor(seed: number) {
    this.random = new Random(seed);
  }

  note(text: string): void {
    this.trace.push(`${this.nowMs} ${text}`);
  }

  after(delayMs: number, action: () => void): void {
    const { events } = this;
    const event = { atMs: this.nowMs + delayMs, action };
    let at = events.length;
    for (; at > 0 && events[at - 1].atMs <= event.atMs; at--) events[at] = events[at - 1];
    events[at] = event;
  }

  /** Mostly short, and now and then long. */
  delay(): number {
    const roll = this.random.below(1000);
    return roll < 985 ? roll % 4 : this.random.below(roll < 998 ? 100 : 1500);
  }

  async run(durationMs: number, isDone = () => false): Promise<void> {
    const { events } = this;
    const endMs = this.nowMs + durationMs;
    while (events.length > 0 && events[events.length - 1].atMs <= endMs) {
      const { atMs, action } = events.pop() as Event;
      this.nowMs = atMs;
      action();
      if (!this.mustSettle) continue;
      await new Promise(process.nextTick);
      this.mustSettle = false;
      if (isDone()) return;
    }
    this.nowMs = endMs;
  }
}

/** Delays what it carries, and keeps the order. */
export class Pipe {
  private lastAtMs = 0;

  constructor(private readonly world: World) {}

  carry(action: () => void): void {
    const { world } = this;
    this.lastAtMs = Math.max(this.lastAtMs, world.nowMs + world.delay());
    world.after(this.lastAtMs - world.nowMs, action);
  }
}

export class Thread {
  isDead = false;
  private backlog: (() => void)[] | undefined;

  constructor(
    private readonly world: World,
    private readonly hasPromises: boolean,
  ) {}

  nowMs = (): number => this.world.nowMs;

  after = (delayMs: number, action: () => void): (() => void) => {
    let isWanted = true;
    this.world.after(delayMs, () => this.run(() => isWanted && action()));
    return () => {
      isWanted = false;
    };
  };

  run(action: () => void): void {
    if (this.isDead) return;
    if (this.backlog) return void this.backlog.push(action);
    this.world.mustSettle ||= this.hasPromises;
    action();
  }

  freeze(): void {
    this.backlog ??= [];
  }

  thaw(): void {
    const { backlog = [] } = this;
    this.backlog = undefined;
    for (const action of backlog) this.run(action);
  }

  spawn(task: Task<unknown>): void {
    const step = (): void => {
      const { done, value: wait } = task.next();
      if (done) return;
      if (wait && !wait.woken) wait.onWake = () => this.after(0, step);
      else this.after(0, step);
    };
    this.after(0, step);
  }
}
