// One transaction's deferred foreign-key checks, and what SET CONSTRAINTS has said.
// 1. The checks are entries in a tree of the transaction's own writes, so savepoints and its size limit cover them.
// 2. The tree is empty again before the transaction commits.

import { ByteReader, ByteWriter, copyOf, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { DeferredChecks } from '../../commands/frame.ts';
import type { ForeignKey, Oid } from '../../sql/schema/objects.ts';
import type { Transaction } from '../../storage/contract.ts';
import type { Run } from '../frame.ts';
import { DEFERRED_TREE } from '../schema/layout.ts';
import { type Reference, type ReferenceEvent, readEvent, writeEvent } from './reference.ts';
import { checkReference } from './reference-checks.ts';

/** Replaced rather than changed, so that a savepoint can keep it. */
export interface DeferredState {
  /** The tables on either side of the checks that wait. */
  readonly tables: ReadonlySet<Oid>;
  readonly deferAll: boolean | undefined;
  readonly deferByKey: ReadonlyMap<string, boolean>;
}

const INITIAL: DeferredState = { tables: new Set(), deferAll: undefined, deferByKey: new Map() };

export function constraintId(table: Oid, key: ForeignKey): string {
  return `${table} ${key.name}`;
}

export class DeferredQueue implements DeferredChecks {
  state = INITIAL;
  private count = 0;

  constructor(private readonly transaction: Transaction) {}

  get pending(): boolean {
    return this.state.tables.size > 0;
  }

  postpone(event: ReferenceEvent): boolean {
    if (!this.defers(event.reference)) return false;
    const { child, parent } = event.reference;
    const { tables } = this.state;
    if (!tables.has(child.oid) || !tables.has(parent.oid)) {
      this.state = { ...this.state, tables: new Set([...tables, child.oid, parent.oid]) };
    }
    const key = new ByteWriter(8);
    const value = new ByteWriter();
    key.float64(this.count++);
    writeEvent(event, value);
    this.transaction.put(DEFERRED_TREE, key, value);
    return true;
  }

  check(run: Run): Task {
    return this.setTiming(run, undefined, false);
  }

  /** For the keys with these ids, or for all. Those that become immediate are checked now. */
  *setTiming(run: Run, ids: readonly string[] | undefined, deferred: boolean): Task {
    const { state } = this;
    this.state = ids
      ? { ...state, deferByKey: new Map([...state.deferByKey, ...ids.map((id) => [id, deferred] as const)]) }
      : { ...state, deferAll: deferred, deferByKey: INITIAL.deferByKey };
    if (this.pending && !deferred) yield* this.checkImmediate(run);
  }

  private defers({ key, child }: Reference): boolean {
    if (key.timing === 'immediate') return false;
    return this.state.deferByKey.get(constraintId(child.oid, key)) ?? this.state.deferAll ?? key.timing === 'deferred';
  }

  private *checkImmediate(run: Run): Task {
    const { transaction } = this;
    const tables = new Set<Oid>();
    const reader = new ByteReader();
    const cursor = transaction.latest.scan(DEFERRED_TREE, undefined, undefined, false);
    for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
      if (step === 'entry') {
        const key = spanOf(copyOf(cursor.key));
        const event = readEvent(reader.open(cursor.value), run.names.schema);
        if (this.defers(event.reference)) {
          tables.add(event.reference.child.oid).add(event.reference.parent.oid);
        } else {
          yield* checkReference(run, event);
          transaction.delete(DEFERRED_TREE, key);
        }
      }
      if (sliceOver(20)) yield;
    }
    this.state = { ...this.state, tables };
  }
}
