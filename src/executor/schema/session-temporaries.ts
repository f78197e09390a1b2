// What a session keeps of its temporary objects between transactions: their definitions, and the store of their rows.
// 1. It has a store only while it has objects, or a transaction that is making some.
// 2. No number is used twice, so whatever the session remembers by oid can never mean a newer object.

import { overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { FIRST_TEMPORARY_ID, LAST_TEMPORARY_ID } from '../../base/temporary.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import type { TemporaryObjects } from '../../sql/schema/temporary.ts';
import type { TemporaryStore } from '../../storage/contract.ts';

/** The first number is the namespace's oid. */
export const TEMPORARY_ROWID_COUNTER = FIRST_TEMPORARY_ID + 1;

export class SessionTemporaries {
  /** As last committed. Undefined while there are none. */
  objects: TemporaryObjects | undefined = undefined;
  store: TemporaryStore | undefined = undefined;
  lastOid: Oid = TEMPORARY_ROWID_COUNTER;
  private reservedBytes = 0;
  /** `lastOid` when the counters of dropped sequences were last freed. */
  private sweptAt = 0;

  constructor(
    readonly namespaceName: string,
    private readonly memory: MemoryBudget,
    private readonly openStore: () => TemporaryStore,
  ) {}

  open(): TemporaryStore {
    this.store ??= this.openStore();
    return this.store;
  }

  newOid(): Oid {
    if (this.lastOid < LAST_TEMPORARY_ID) return ++this.lastOid;
    const most = LAST_TEMPORARY_ID - FIRST_TEMPORARY_ID;
    throw overLimit('the number of temporary objects ever made in the session', most + 1, most, 'Connect again.');
  }

  /** What is reserved only grows within a transaction, since savepoints keep its earlier versions. */
  reserve({ sizeBytes }: TemporaryObjects): void {
    if (sizeBytes <= this.reservedBytes) return;
    this.memory.reserve(sizeBytes - this.reservedBytes);
    this.reservedBytes = sizeBytes;
  }

  /** After each transaction, frees what the objects no longer need. */
  settle(): void {
    const { store, objects } = this;
    if (!store) return;
    const spareBytes = Math.max(0, this.reservedBytes - (objects?.sizeBytes ?? 0));
    this.memory.release(spareBytes);
    this.reservedBytes -= spareBytes;
    if (!objects) {
      this.store = undefined;
      store.close();
      return;
    }
    store.settle();
    // A sweep reads every object, so it waits until as many numbers have been given out.
    if (this.lastOid - this.sweptAt < objects.count) return;
    this.sweptAt = this.lastOid;
    const counters = new Set([TEMPORARY_ROWID_COUNTER]);
    for (const each of objects.objects())
      if (each.kind === 'sequence') counters.add(each.counter).add(each.counter + 1);
    store.keepCounters((id) => counters.has(id));
  }

  close(): void {
    this.objects = undefined;
    this.settle();
  }
}
