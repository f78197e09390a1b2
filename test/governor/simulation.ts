// An executor in virtual time. Work is `burn`, which moves both the clock and the thread's CPU.

import { SqlError } from '../../src/base/errors.ts';
import { type Task, Wait } from '../../src/base/task.ts';
import type { Clock } from '../../src/governor/clock.ts';
import { Governor } from '../../src/governor/governor.ts';
import type { Job } from '../../src/governor/job.ts';
import { createLedger, Meter } from '../../src/governor/meter.ts';
import { resolveOptions, type StoredOptions } from '../../src/governor/options.ts';
import { Scheduler } from '../../src/governor/scheduler.ts';

export class VirtualClock implements Clock {
  timeMs = 0;
  threadUs = 0;
  otherThreadsUs = 0;
  readonly timers = new Set<{ atMs: number; action: () => void }>();
  private deferred: (() => void)[] = [];

  nowMs = (): number => this.timeMs;
  threadCpuUs = (): number => this.threadUs;
  processCpuUs = (): number => this.threadUs + this.otherThreadsUs;

  after(delayMs: number, action: () => void): () => void {
    const timer = { atMs: this.timeMs + delayMs, action };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  defer(action: () => void): void {
    this.deferred.push(action);
  }

  burn(cpuUs: number): void {
    this.threadUs += cpuUs;
    this.timeMs += cpuUs / 1000;
  }

  /** Turns the event loop. */
  advance(durationMs: number): void {
    const endMs = this.timeMs + durationMs;
    while (this.timeMs < endMs) {
      for (const timer of [...this.timers]) if (timer.atMs <= this.timeMs && this.timers.delete(timer)) timer.action();
      for (const action of this.deferred.splice(0)) action();
      if (this.deferred.length > 0) continue;
      this.timeMs = Math.max(this.timeMs, Math.min(endMs, ...[...this.timers].map(({ atMs }) => atMs)));
    }
  }
}

export interface Clients {
  commits: number;
  readonly refusals: SqlError[];
  stopped: boolean;
}

export class Simulation {
  readonly clock = new VirtualClock();
  readonly scheduler = new Scheduler(this.clock, new Meter(this.clock, createLedger(1), 0));

  database(options: StoredOptions = {}): Governor {
    const governor = new Governor(this.scheduler);
    governor.configure(resolveOptions(options, {}));
    return governor;
  }

  start(governor: Governor, task: Task<unknown>): Job {
    return governor.spawn(task, (error) => {
      if (error !== undefined && !(error instanceof SqlError)) throw error;
    });
  }

  *work(cpuUs: number): Task {
    for (let leftUs = cpuUs; leftUs > 0; leftUs -= 200) {
      this.clock.burn(Math.min(leftUs, 200));
      if (leftUs > 200) yield;
    }
  }

  roundTrip(delayMs = 0.1): Wait {
    const wait = new Wait('client');
    this.clock.after(delayMs, () => wait.wake());
    return wait;
  }

  *transaction(governor: Governor, statements: number, eachUs: number): Task {
    const job = this.scheduler.current;
    const ticket = governor.request(statements > 1 ? 'block' : 'statement');
    yield* governor.admit(job, ticket);
    try {
      for (let statement = 0; statement < statements; statement++) {
        if (statement > 0) yield this.roundTrip();
        if (statement > 0 && governor.proceed(job, ticket)) yield;
        yield* this.work(eachUs);
        job.standing = 'between';
      }
    } finally {
      governor.finish(ticket);
    }
  }

  /** Each sends its next transaction as soon as the last has ended or been refused. */
  clients(governor: Governor, count: number, statements: number, eachUs: number): Clients {
    const clients: Clients = { commits: 0, refusals: [], stopped: false };
    for (let client = 0; client < count; client++)
      this.start(governor, this.loop(governor, clients, statements, eachUs));
    return clients;
  }

  private *loop(governor: Governor, clients: Clients, statements: number, eachUs: number): Task {
    while (!clients.stopped) {
      try {
        yield* this.transaction(governor, statements, eachUs);
        clients.commits++;
      } catch (error) {
        this.clock.burn(50);
        clients.refusals.push(error as SqlError);
      }
      yield this.roundTrip();
    }
  }
}
