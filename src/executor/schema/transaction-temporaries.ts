// One transaction's temporary objects. Until a session has some, its transactions have none of these.

import { sliceOver, type Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { Oid, Storage } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { TemporaryObjects } from '../../sql/schema/temporary.ts';
import type { TemporaryStore, Transaction } from '../../storage/contract.ts';
import type { SessionTemporaries } from './session-temporaries.ts';

/** Replaced rather than changed, so that a savepoint can keep it. */
export interface TemporaryState {
  readonly objects: TemporaryObjects;
  /** The schema that a running command is changing in place. */
  readonly edited?: Schema;
}

export class TransactionTemporaries {
  state: TemporaryState;

  constructor(
    readonly session: SessionTemporaries,
    private readonly store: TemporaryStore,
    private readonly transaction: Transaction,
  ) {
    this.state = { objects: session.objects ?? new TemporaryObjects() };
    transaction.include(store);
  }

  /** Whether the commit has more to do than to store rows. */
  get isChanged(): boolean {
    return this.state.objects !== this.session.objects;
  }

  peek(permanent: Schema): Schema | undefined {
    const { edited, objects } = this.state;
    return edited ?? (objects.count === 0 ? permanent : objects.peek(permanent));
  }

  *load(permanent: Schema): Task<Schema> {
    // What an old snapshot lacks is only hidden from it. Objects are dropped by a command or a commit.
    if (!this.peek(permanent)) yield* this.state.objects.layOver(permanent);
    return this.peek(permanent) as Schema;
  }

  /** Gives a copy of the whole schema for a command to change. */
  *beginChange(permanent: Schema): Task<Schema> {
    this.session.open();
    const edited = (yield* this.load(permanent)).fork();
    this.state = { objects: this.state.objects.survivorsIn(permanent), edited };
    return edited;
  }

  /** `changed` may hold permanent oids too, and what needs those is then noted afresh. */
  *endChange(changed: ReadonlySet<Oid>, edited: Schema, permanent: Schema): Task {
    const before = this.state.objects;
    const oids = [...changed].every(isTemporary)
      ? changed
      : new Set([...changed, ...Array.from(before.objects(), ({ oid }) => oid)].filter(isTemporary));
    const objects = yield* before.after(oids, edited, permanent);
    this.session.reserve(objects);
    this.state = { objects };
  }

  discard(): void {
    this.state = { objects: new TemporaryObjects() };
  }

  /** Takes the ON COMMIT actions. Gives what the session will have once the transaction has committed. */
  *prepareCommit(permanent: Schema): Task<TemporaryObjects | undefined> {
    yield* this.load(permanent);
    let objects = this.state.objects.survivorsIn(permanent);
    const dropped = [...objects.actingOnCommit.values()].flatMap(({ oid, onCommit }) =>
      onCommit === 'drop' ? oid : [],
    );
    if (dropped.length > 0) objects = yield* objects.layOver(permanent, dropped);
    // The namespace goes with its last object, so that the session shares plans, and can move, again.
    if (objects.count <= 1) {
      this.transaction.include(undefined);
      return undefined;
    }
    const schema = objects.peek(permanent) as Schema;
    for (const table of objects.actingOnCommit.values()) {
      for (const { storage } of [table, ...schema.indexesOf(table)]) if (storage) this.transaction.clear(storage);
      if (sliceOver(20)) yield;
    }
    if (objects.sinceLoss !== this.session.objects?.sinceLoss) yield* this.clearUnowned(objects);
    return objects;
  }

  /** Objects that went without a DROP have left their trees behind. */
  private *clearUnowned(objects: TemporaryObjects): Task {
    const owned = new Set<number>();
    for (const object of objects.objects()) {
      if ('storage' in object && object.storage) owned.add((object.storage as Storage).id);
      if (sliceOver()) yield;
    }
    for (const tree of [...this.store.trees, ...this.transaction.temporaryTreesWritten()]) {
      if (!owned.has(tree.id)) this.transaction.clear(tree);
      if (sliceOver(2)) yield;
    }
  }
}
