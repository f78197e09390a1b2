// Pausable work. Everything that a tenant can cause is a Task, which the scheduler runs in slices.
// 1. A task yields nothing when its slice is over, or a Wait when it cannot go on.
// 2. A task is cancelled by throwing into it at a pause, so its `finally` blocks must not pause.
// 3. Only one task runs on a thread at a time, so the current slice is the thread's own state.
// 4. All work is counted on that slice, in units of about 100 ns. Work that can pause asks `sliceOver` when to. Work that
//    cannot is limited instead: `Work` bounds one call, `UnpausedWork` one value, and `checkRowWork` one row.

import { performance } from 'node:perf_hooks';
import { SqlError, SqlState } from './errors.ts';
import { LIMITS, overLimit } from './limits.ts';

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

const slice = { endsAtMs: Number.POSITIVE_INFINITY, isOver: false, unitsLeft: UNITS_PER_LOOK, deferredUnits: 0 };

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
function unitsSinceLook(): number {
  return slice.deferredUnits - slice.unitsLeft;
}

/**
 * Lets a task that must run on past its slice do a look's worth of work before it next yields. It would otherwise yield
 * at every step, through all its generators, which can cost many times the step. `endDeferral` must follow.
 */
function deferPause(): void {
  if (!slice.isOver) return;
  slice.deferredUnits += UNITS_PER_LOOK - slice.unitsLeft;
  slice.unitsLeft = UNITS_PER_LOOK;
}

function endDeferral(): void {
  slice.unitsLeft -= slice.deferredUnits;
  slice.deferredUnits = 0;
}

/** The limits on work that cannot pause are in steps. A step is one turn of a tight loop, about 5 ns. */
const STEPS_PER_UNIT = 16;

/** Limits one call of a function by the steps that the call itself reports. */
export class Work {
  private steps = 0;

  add(steps: number): void {
    this.steps += steps;
    if (this.steps > LIMITS.callSteps) {
      const hint = 'Use a shorter value or a simpler pattern.';
      throw overLimit('the number of steps in one function call', Math.ceil(this.steps), LIMITS.callSteps, hint);
    }
    spend(Math.floor(steps / STEPS_PER_UNIT));
  }
}

/** For a call that knows its work before it starts. */
export function chargeSteps(steps: number): void {
  new Work().add(steps);
}

/** Limits all that the thread spends from now on, such as on the members of one array. It must not outlast a pause. */
export class UnpausedWork {
  private readonly startUnits = unitsSinceLook();

  /** `subject` completes "the number of steps ..." in the error. Without it, the error speaks of an array or record. */
  constructor(private readonly subject?: string) {}

  get steps(): number {
    return (unitsSinceLook() - this.startUnits) * STEPS_PER_UNIT;
  }

  /** Call it before each member, with whatever the member costs but does not `spend` itself. */
  add(units = 0): void {
    if (this.steps > LIMITS.callSteps) {
      const { subject } = this;
      const hint = subject ? undefined : 'Work on its elements as rows, with unnest, or pass the array as a parameter.';
      const what = `the number of steps ${subject ?? 'on one array or record'}`;
      throw overLimit(what, Math.ceil(this.steps), LIMITS.callSteps, hint);
    }
    spend(units);
  }
}

/** Runs a task for a caller that cannot pause, as `UnpausedWork`. The task must not wait for anything. */
export function atOnce<Result>(task: Task<Result>, subject?: string): Result {
  const work = new UnpausedWork(subject);
  try {
    for (;;) {
      const step = task.next();
      if (step.done) return step.value;
      work.add();
      deferPause();
    }
  } finally {
    endDeferral();
  }
}

const ROW_UNITS = LIMITS.rowSteps / STEPS_PER_UNIT;
/** Calls on short values may still follow the longest call, so that its result can be cast or tested. */
const ROW_UNITS_FOR_SHORT = (LIMITS.rowSteps + LIMITS.callSteps) / STEPS_PER_UNIT;
/** A row that can be computed again with pauses gives up sooner, since its first try is wasted. */
const FIRST_TRY_UNITS = ROW_UNITS / 8;

let allowedRowUnits = ROW_UNITS;

export class TooMuchAtOnce extends SqlError {
  constructor() {
    super(SqlState.programLimitExceeded, `the calls on one row take more than the limit of ${LIMITS.rowSteps} steps`, {
      hint: 'Compute them in the select list of a subquery, which has no such limit.',
    });
  }
}

/** From a call that proved too long to make at once. Whoever can pause makes it `again`, with pauses. */
export class Unfinished extends TooMuchAtOnce {
  constructor(readonly again: () => Task<unknown>) {
    super();
  }
}

const UNITS_BEFORE_PAUSING = 2000;
let allowedCallUnits = Number.POSITIVE_INFINITY;

/** For a scalar function that is nearly always short. `start` must give the function's own result, and never wait. */
export function atOnceIfShort<Result>(start: () => Task<Result>): Result {
  const task = start();
  let step = task.next();
  const startUnits = unitsSinceLook();
  try {
    for (; !step.done; step = task.next()) {
      if (unitsSinceLook() - startUnits > Math.min(allowedRowUnits / 2, allowedCallUnits)) {
        task.return(undefined as never);
        throw new Unfinished(start);
      }
      deferPause();
    }
    return step.value;
  } finally {
    endDeferral();
  }
}

/** Whether the caller is known to make a call again with pauses if it throws `Unfinished`. */
export function mayRestart(): boolean {
  return allowedCallUnits < Number.POSITIVE_INFINITY || allowedRowUnits < ROW_UNITS;
}

/** For a row that is computed again with pauses if it throws `TooMuchAtOnce`, so that a long call gives up early. */
export function restartable<Row, Frame, Output, Result>(
  step: (row: Row, frame: Frame, output: Output) => Result,
  row: Row,
  frame: Frame,
  output: Output,
): Result {
  allowedCallUnits = FIRST_TRY_UNITS / 2;
  try {
    return step(row, frame, output);
  } finally {
    allowedCallUnits = Number.POSITIVE_INFINITY;
  }
}

/** Makes one call of such a function. */
export function* finishCall<Result>(call: () => Result): Task<Result> {
  let unfinished: Unfinished;
  allowedCallUnits = UNITS_BEFORE_PAUSING;
  try {
    return call();
  } catch (error) {
    if (!(error instanceof Unfinished)) throw error;
    unfinished = error;
  } finally {
    allowedCallUnits = Number.POSITIVE_INFINITY;
  }
  return (yield* unfinished.again()) as Result;
}

/** For a loop within an expression: gives up early if the row can be computed again with pauses. */
export function checkFirstTry(work: UnpausedWork): void {
  if (mayRestart() && work.steps > FIRST_TRY_UNITS * STEPS_PER_UNIT) throw new TooMuchAtOnce();
}

/** Limits all the calls on one row: each is within its own limit, but a row can make thousands. Ask before each call. */
export function checkRowWork<Arg>(a: Arg, b: Arg, areShort: (a: Arg, b: Arg) => boolean): void {
  if (unitsSinceLook() <= allowedRowUnits) return;
  if (unitsSinceLook() > ROW_UNITS_FOR_SHORT || !areShort(a, b)) throw new TooMuchAtOnce();
}

/** Gives undefined if `checkRowWork` stopped the row, which the caller then computes again with pauses. */
export function tryAtOnce<Row, Frame, Result>(
  evaluate: (row: Row, frame: Frame) => Result,
  row: Row,
  frame: Frame,
): Result | undefined {
  allowedRowUnits = FIRST_TRY_UNITS;
  try {
    return evaluate(row, frame);
  } catch (error) {
    if (error instanceof TooMuchAtOnce) return undefined;
    throw error;
  } finally {
    allowedRowUnits = ROW_UNITS;
  }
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
