// The advisory locks of one session. They are in the same table as row locks, so one search finds a deadlock of both.
// 1. Each key has a locker of its own, since keys are freed in any order.
// 2. Outside `take`, the table holds a key in the strongest mode that the session or its transaction has a claim to.

import type { Span } from '../../base/bytes.ts';
import { type Notice, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend, type Task } from '../../base/task.ts';
import { ADVISORY_TREE_ID } from '../../executor/schema/table-locks.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import type { AdvisoryAccess, AdvisoryLock, AdvisoryScope } from '../../sql/functions/advisory.ts';
import type { LockMode } from '../../storage/contract.ts';
import { Locker } from '../../storage/locks/holds.ts';
import type { LockTable } from '../../storage/locks/table.ts';
import type { StoreHandle } from '../../tenant/store-handle.ts';
import type { Settings } from '../settings/settings.ts';

const KEY_BYTES = 512;
const KEY_UNITS = 5;

type Mode = AdvisoryLock['mode'];

const TABLE_MODES: Record<Mode, LockMode> = { shared: 'share', exclusive: 'update' };
const MODE_NAMES: Record<Mode, string> = { shared: 'ShareLock', exclusive: 'ExclusiveLock' };

interface Held {
  readonly key: string;
  readonly locker: Locker;
  /** A session unlocks as often as it has locked. A transaction's count is 0 or 1. */
  readonly claims: Record<AdvisoryScope, Record<Mode, number>>;
}

export class AdvisoryLocks implements AdvisoryAccess {
  private readonly held = new Map<string, Held>();
  /** Oldest first, which is how savepoints free those taken since. */
  private readonly ofTransaction: { readonly held: Held; readonly mode: Mode }[] = [];

  constructor(
    private readonly handle: StoreHandle,
    private readonly sessionId: number,
    private readonly settings: Settings,
    private readonly memory: WorkBudget,
    private readonly notice: (notice: Notice) => void,
  ) {}

  get isEmpty(): boolean {
    return this.held.size === 0;
  }

  /** Those that it holds or waits for. */
  keys(): string[] {
    return [...this.held.keys()];
  }

  private get table(): LockTable {
    return this.handle.locks;
  }

  *take({ key, mode }: AdvisoryLock, scope: AdvisoryScope, waits: boolean): Task<boolean> {
    const held = this.held.get(key) ?? this.add(key);
    const name: Span = { bytes: Buffer.from(key), start: 0, end: key.length };
    const { lockTimeoutMs } = this.settings.effective;
    try {
      if (waits) yield* this.table.lock(held.locker, ADVISORY_TREE_ID, name, TABLE_MODES[mode], lockTimeoutMs);
      else if (!this.table.tryLock(held.locker, ADVISORY_TREE_ID, name, TABLE_MODES[mode])) return false;
      if (scope === 'session') held.claims.session[mode]++;
      else if (held.claims.transaction[mode] === 0) {
        held.claims.transaction[mode] = 1;
        this.ofTransaction.push({ held, mode });
      }
      return true;
    } finally {
      // A cancellation can come after the lock has been granted.
      this.settle(held);
    }
  }

  unlock({ key, mode }: AdvisoryLock): boolean {
    const held = this.held.get(key);
    if (!held || held.claims.session[mode] === 0) {
      const message = `you don't own a lock of type ${MODE_NAMES[mode]}`;
      this.notice({ severity: 'WARNING', code: SqlState.warning, message });
      return false;
    }
    held.claims.session[mode]--;
    this.settle(held);
    return true;
  }

  unlockAll(): void {
    for (const held of this.held.values()) {
      held.claims.session = { shared: 0, exclusive: 0 };
      this.settle(held);
    }
  }

  mark(): number {
    return this.ofTransaction.length;
  }

  /** Frees what the transaction has taken since the mark. */
  rollbackTo(mark: number): void {
    if (this.ofTransaction.length === mark) return;
    for (const { held, mode } of this.ofTransaction.splice(mark)) {
      held.claims.transaction[mode] = 0;
      this.settle(held);
    }
  }

  private add(key: string): Held {
    if (this.held.size >= LIMITS.advisoryLocks) {
      throw overLimit("the number of a session's advisory locks", this.held.size + 1, LIMITS.advisoryLocks);
    }
    this.memory.reserve(KEY_BYTES);
    const claims = { session: { shared: 0, exclusive: 0 }, transaction: { shared: 0, exclusive: 0 } };
    const held = { key, locker: new Locker(this.sessionId), claims };
    this.held.set(key, held);
    return held;
  }

  private settle({ key, locker, claims: { session, transaction } }: Held): void {
    spend(KEY_UNITS);
    if (session.exclusive + transaction.exclusive > 0) return;
    if (session.shared + transaction.shared > 0) {
      this.table.weaken(locker, TABLE_MODES.shared);
      return;
    }
    while (locker.holds > 0) this.table.releaseNewest(locker);
    this.held.delete(key);
    this.memory.release(KEY_BYTES);
  }
}
