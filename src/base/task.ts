// Pausable work. Everything that a tenant can cause is a Task, which the scheduler runs in slices.
// 1. A task yields nothing when its slice is over, or a Wait when it cannot go on.
// 2. A task is cancelled by throwing into it at a pause, so its `finally` blocks must not pause.
// 3. Only one task runs on a thread at a time, so the current slice is the thread's own state.

import { performance } from 'node:perf_hooks';

/** `cpu` and `io_rate` are for a database's allowances, `turn` for a busy executor, `call` for another thread or node. */
export type WaitReason =
  'cpu' | 'turn' | 'lock' | 'commit' | 'replication' | 'client' | 'io' | 'io_rate' | 'call' | 'sleep';

/** A one-shot signal. The task that yields it resumes after `wake`, even if that came first. */
export class Wait {
  woken = false;
  /** Set by the scheduler while a task is parked here. */
  onWake: (() => void) | undefined = undefined;

  constructor(
    readonly reason: WaitReason,
    /** For a lock, the owner of the transaction that holds it now. */
    readonly blockedBy?: () => number | undefined,
  ) {}

  wake(): void {
    if (this.woken) return;
    this.woken = true;
    this.onWake?.();
  }
}

export type Pause = Wait | undefined;
export type Task<Result = void> = Generator<Pause, Result, undefined>;

/** For a generator that gives its results and its pauses in one stream. */
export function isPause(item: unknown): item is Pause {
  return item === undefined || item instanceof Wait;
}

function* nothing(): Task {}

/** What a function gives when its work needed no pause and is already done. Making a generator costs 0.1 µs. */
export const FINISHED = nothing();

export function* pause(): Task {
  yield;
}

/** Work between looks at the clock, in the units of `sliceOver`: about 25 µs. */
const UNITS_PER_LOOK = 256;

const slice = { endsAtMs: Number.POSITIVE_INFINITY, isOver: false, unitsLeft: UNITS_PER_LOOK };

export function startSlice(endsAtMs: number): void {
  slice.endsAtMs = endsAtMs;
  slice.isOver = false;
  slice.unitsLeft = UNITS_PER_LOOK;
}

/**
 * Counts work done and says whether to pause: `if (sliceOver(n)) yield;`.
 * A unit is about 100 ns, such as one row through a simple operator or 100 bytes of text scanned.
 */
export function sliceOver(units = 1): boolean {
  slice.unitsLeft -= units;
  if (slice.unitsLeft > 0) return false;
  slice.isOver ||= performance.now() >= slice.endsAtMs;
  if (slice.isOver) return true;
  slice.unitsLeft = UNITS_PER_LOOK;
  return false;
}

/** Counts work done where no pause is possible, so that the next `sliceOver` looks at the clock. */
export function spend(units: number): void {
  slice.unitsLeft -= units;
}

/** The work done since a pause was last possible, give or take one look's worth. */
export function unitsSinceLook(): number {
  return -slice.unitsLeft;
}

/** Waits for a promise from inside a task. */
export function* awaited<Result>(promise: Promise<Result>, reason: WaitReason): Task<Result> {
  const wait = new Wait(reason);
  let outcome: { value: Result } | { error: unknown } = { error: new Error('resumed before the promise settled') };
  promise.then(
    (value) => {
      outcome = { value };
      wait.wake();
    },
    (error: unknown) => {
      outcome = { error };
      wait.wake();
    },
  );
  yield wait;
  if ('error' in outcome) throw outcome.error;
  return (outcome as { value: Result }).value;
}

/** Runs a task outside any scheduler, for work that no tenant causes. */
export async function complete<Result>(task: Task<Result>): Promise<Result> {
  for (;;) {
    startSlice(Number.POSITIVE_INFINITY);
    const step = task.next();
    if (step.done) return step.value;
    const wait = step.value;
    if (wait && !wait.woken) await new Promise<void>((resolve) => Object.assign(wait, { onWake: resolve }));
  }
}
