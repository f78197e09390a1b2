// INTERSECT and EXCEPT: counts the right side's rows, then streams the left side's against the counts.

import type { Span } from '../../base/bytes.ts';
import type { SetOperation } from '../../sql/plan/plan.ts';
import { NOWHERE } from '../collections/arena.ts';
import { consume } from '../collections/batch.ts';
import { KeyTable } from '../collections/key-table.ts';
import { Reservation } from '../collections/reservation.ts';
import { compileRowKey } from '../expressions/key.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Operator } from '../frame.ts';
import { transform } from './stream.ts';

export function compileSetOperation(plan: SetOperation, compiler: Compiler): Operator {
  const left = compiler.plan(plan.left);
  const right = compiler.plan(plan.right);
  const keyOf = compileRowKey(plan.columns);
  const { operation, all } = plan;
  const keeps = (counts: KeyTable, key: Span): boolean => {
    if (operation === 'intersect') return take(counts, key);
    return all ? !take(counts, key) : counts.add(key);
  };
  return function* (frame) {
    const memory = new Reservation(frame.memory);
    try {
      const counts = new KeyTable(memory);
      yield* consume(right(frame), 1, (row) => {
        const sizeBefore = counts.size;
        const entry = counts.intern(keyOf(row));
        counts.arena.setTag(entry, all && counts.size === sizeBefore ? counts.arena.tag(entry) + 1 : 1);
      });
      yield* transform(left(frame), frame, 1, (row, _run, output) => keeps(counts, keyOf(row)) && output.add(row, 0));
    } finally {
      memory.releaseAll();
    }
  };
}

/** Uses up one of the key's count, if any is left. */
function take(counts: KeyTable, key: Span): boolean {
  const entry = counts.find(key);
  const count = entry === NOWHERE ? 0 : counts.arena.tag(entry);
  if (count !== 0) counts.arena.setTag(entry, count - 1);
  return count !== 0;
}
