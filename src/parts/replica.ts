// Where a replica's parts find their rows: its own copy, at its own account's expense.
// 1. A part runs only over trees that are known to be just as they are in the owner's snapshot.
// 2. The view is kept from part to part, so that later commits do not take that snapshot away.

import { invariant } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { awaited, spend, type Task } from '../base/task.ts';
import type { Job, JobEnd } from '../governor/job.ts';
import type { WorkBudget } from '../governor/memory.ts';
import type { IoCounters, Store, Transaction, View } from '../storage/contract.ts';
import { type Era, isInEra } from '../storage/sharing.ts';
import type { Database } from '../tenant/database.ts';
import type { HelperEnvironment } from './helper.ts';
import { type Source, Unsuitable } from './protocol.ts';

/** How long a part waits for its replica to apply the commits that it must see. */
const CATCH_UP_MS = 100;
/** It takes no locks, so nobody is told whose it is. */
const NO_OWNER = 0;

/** Whether a part would run at once, instead of waiting out a debt. */
export function isFitReplica(database: Database | undefined, epoch: number): boolean {
  return database?.copy?.epoch === epoch && database.governor.debtUs < database.options.cpu_burst;
}

export class ReplicaEnvironment implements HelperEnvironment {
  private readonly memory: WorkBudget;
  private transaction: Transaction | undefined = undefined;
  private view: View | undefined = undefined;

  constructor(private readonly database: Database) {
    this.memory = database.memory.budget();
  }

  get io(): Readonly<IoCounters> | undefined {
    return this.database.store?.io;
  }

  spawn(task: Task<unknown>, onEnd: JobEnd): Job {
    return this.database.spawn(task, onEnd);
  }

  *open(source: Source): Task<View> {
    invariant(source.kind === 'snapshot', 'a replica has its own pages');
    const { epoch, eras } = source;
    const isRight = (view: View): boolean => eras.every((era) => isInEra(view, era));
    spend(eras.length);
    if (this.view && isRight(this.view)) return this.view;
    this.release();
    this.memory.reserve(LIMITS.partWorkBytes + 2 * LIMITS.partOutputBytes);
    this.transaction = (yield* this.catchUp(epoch, eras)).begin('read committed', NO_OWNER);
    this.view = this.transaction.openView();
    if (!isRight(this.view)) throw new Unsuitable('the replica lacks the snapshot');
    return this.view;
  }

  /** None, since a replica's share of other threads' CPU is charged to its own account. */
  takeSharedUs(): number {
    return 0;
  }

  release(): void {
    this.transaction?.rollback();
    this.transaction = this.view = undefined;
    this.memory.releaseAll();
  }

  /** Gives the store once it has applied the last change to any of the trees, or has had time to. */
  private *catchUp(epoch: number, eras: readonly Era[]): Task<Store> {
    const { database } = this;
    const { clock } = database.scheduler;
    const position = Math.max(...eras.map(({ since }) => since));
    database.handle.usedAtMs = clock.nowMs();
    for (const untilMs = clock.nowMs() + CATCH_UP_MS; database.copy?.epoch === epoch; ) {
      const { store } = database;
      if (!store) yield* awaited(database.handle.open(), 'io');
      else if (store.log.published >= position || clock.nowMs() >= untilMs) return store;
      else {
        const cancel = clock.after(untilMs - clock.nowMs(), () => database.replicaProgress.notify());
        yield database.replicaProgress.next('replication');
        cancel();
      }
    }
    throw new Unsuitable('the copy does not follow that primary');
  }
}
