import { type Task, Wait } from './task.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits inside a task, which can be cancelled meanwhile. */
export function* sleep(durationMs: number): Task {
  const endsAtMs = performance.now() + durationMs;
  while (performance.now() < endsAtMs) {
    const wait = new Wait('sleep');
    const timer = setTimeout(() => wait.wake(), Math.min(Math.ceil(endsAtMs - performance.now()), LONGEST_TIMER_MS));
    try {
      yield wait;
    } finally {
      clearTimeout(timer);
    }
  }
}
