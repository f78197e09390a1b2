// One transaction's deferred foreign-key checks and triggers, and what SET CONSTRAINTS has said.
// 1. The checks are entries in a tree of the transaction's own writes, so savepoints and its size limit cover them.
// 2. The tree is empty again before the transaction commits.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import type { ForeignKey } from '../../sql/schema/objects.ts';
import type { Trigger } from '../../sql/schema/routines.ts';
import type { Oid } from '../../sql/schema/tree.ts';
import type { Transaction } from '../../storage/contract.ts';
import { DEFERRED_TREE } from './layout.ts';

/** Replaced rather than changed, so that a savepoint can keep it. */
export interface DeferredState {
  /** The tables whose writes have left checks waiting. */
  readonly tables: ReadonlySet<Oid>;
  readonly deferAll: boolean | undefined;
  readonly deferByKey: ReadonlyMap<string, boolean>;
}

const INITIAL: DeferredState = { tables: new Set(), deferAll: undefined, deferByKey: new Map() };

export function constraintId(table: Oid, key: Pick<ForeignKey, 'name'>): string {
  return `${table} ${key.name}`;
}

export class DeferredQueue {
  state = INITIAL;
  private count = 0;

  constructor(private readonly transaction: Transaction) {}

  get pending(): boolean {
    return this.state.tables.size > 0;
  }

  /** Whether the checks of this key of `child` wait for the commit just now. */
  defers(child: Oid, key: Pick<ForeignKey, 'name' | 'timing'>): boolean {
    if (key.timing === 'immediate') return false;
    return this.state.deferByKey.get(constraintId(child, key)) ?? this.state.deferAll ?? key.timing === 'deferred';
  }

  defersTrigger({ relation, name, constraint }: Trigger): boolean {
    return !!constraint && this.defers(relation, { name, timing: constraint.timing });
  }

  add(table: Oid, check: Span): void {
    const { tables } = this.state;
    if (!tables.has(table)) this.state = { ...this.state, tables: new Set([...tables, table]) };
    const key = new ByteWriter(8);
    key.float64(this.count++);
    this.transaction.put(DEFERRED_TREE, key, check);
  }

  /** For the keys with these ids, or for all. */
  setTiming(ids: readonly string[] | undefined, deferred: boolean): void {
    const { state } = this;
    this.state = ids
      ? { ...state, deferByKey: new Map([...state.deferByKey, ...ids.map((id) => [id, deferred] as const)]) }
      : { ...state, deferAll: deferred, deferByKey: INITIAL.deferByKey };
  }
}
