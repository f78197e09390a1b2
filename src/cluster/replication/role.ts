// What being a primary and being a replica have in common: tasks that wait for things to change.
// 1. A role touches the store only once the tasks of the role before it are over.
// 2. There is a timer only while a task waits, so an idle copy costs nothing.

import { Condition } from '../../base/condition.ts';
import type { Task, Wait } from '../../base/task.ts';
import type { CopyLog } from '../../storage/contract.ts';
import type { CopyHost, Situation, Timers } from './contract.ts';

/** The longest that a waiting task goes without a look at the time. */
export const TICK_MS = 250;

export class ChangeSignal {
  private readonly condition = new Condition();
  private isTicking = false;

  constructor(private readonly clock: Timers) {}

  /** Woken by the next `notify`, or after a tick. */
  wait(): Wait {
    const wait = this.condition.next('replication');
    if (this.isTicking) return wait;
    this.isTicking = true;
    this.clock.after(TICK_MS, () => {
      this.isTicking = false;
      this.notify();
    });
    return wait;
  }

  notify(): void {
    this.condition.notify();
  }
}

export abstract class Role {
  hasEnded = false;
  private tasks = 0;

  constructor(
    readonly host: CopyHost,
    readonly signal: ChangeSignal,
    public situation: Situation,
    private predecessor: Role | undefined,
  ) {}

  get isBusy(): boolean {
    return this.tasks > 0 || (this.predecessor?.isBusy ?? false);
  }

  abstract observe(situation: Situation): void;

  abstract end(): void;

  spawn(task: Task): void {
    this.tasks++;
    this.host.spawn(this.counted(task));
  }

  *openLog(): Task<CopyLog> {
    while (this.predecessor?.isBusy) yield this.signal.wait();
    this.predecessor = undefined;
    return this.host.log ?? (yield* this.host.openLog());
  }

  private *counted(task: Task): Task {
    try {
      yield* task;
    } finally {
      if (--this.tasks === 0) this.signal.notify();
    }
  }
}
