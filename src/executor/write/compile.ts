// The operators that lock rows and change them.

import { sliceOver, type Task } from '../../base/task.ts';
import type { Delete, Insert, LockRows, Merge, Target, Update } from '../../sql/plan/plan.ts';
import { canPause, expressionsOf } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { type CompiledExpression, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Frame, Operator } from '../frame.ts';
import { type Assigner, compileAssignments, holds } from './assignments.ts';
import { deleteRow, fireInstead, lockRow, type UpdateRules, updateRow } from './changes.ts';
import { Embedding } from './embedding.ts';
import { compileInsert } from './insert.ts';
import { compileMerge } from './merge.ts';
import { refuseIfRewritten } from './rewritten-rows.ts';
import { compileRowCheck } from './row-checks.ts';
import { descend, targetOf } from './target.ts';
import { beginChange, endChange } from './trigger-events.ts';
import type { Occasion } from './triggers.ts';

export function compileWrite(plan: Insert | Update | Delete | Merge | LockRows, compiler: Compiler): Operator {
  if (plan.kind === 'insert') return compileInsert(plan, compiler);
  if (plan.kind === 'merge') return compileMerge(plan, compiler);
  return plan.kind === 'lockRows' ? compileLockRows(plan, compiler) : compileChange(plan, compiler);
}

interface CompiledChange {
  readonly table: Target['table'];
  readonly source: Operator;
  readonly embedding: Embedding;
  readonly recheck: CompiledExpression | undefined;
  /** Absent in a DELETE. */
  readonly assign: Assigner | undefined;
  readonly rules: UpdateRules;
  readonly units: number;
}

function compileChange(plan: Update | Delete, compiler: Compiler): Operator {
  const source = compiler.plan(plan.input);
  const layout = layoutOf(plan.input.columns);
  const embedding = new Embedding(plan.target, layout);
  const recheck = plan.recheck && compiler.expression(plan.recheck, layout);
  const assign = plan.kind === 'update' ? compileAssignments(plan.assignments, layout, compiler) : undefined;
  const units = plan.kind === 'update' ? unitsOf(plan.assignments.map(({ value }) => value)) : 0;
  const check = plan.kind === 'update' ? compileRowCheck(plan.check, compiler) : undefined;
  const columns = plan.kind === 'update' ? plan.assignments.map(({ position }) => position) : [];
  const rules = { columns, check, callsRoutines: expressionsOf(plan).some(canPause) };
  const compiled = { table: plan.target.table, source, embedding, recheck, assign, rules, units };
  return (frame) => change(frame.inSession(), compiled);
}

function* change(frame: Frame, { table, source, embedding, recheck, assign, rules, units }: CompiledChange): Rows {
  const target = yield* targetOf(frame.names, table);
  const { triggers } = target;
  const occasion: Occasion | undefined = triggers && { event: assign ? 'UPDATE' : 'DELETE', columns: rules.columns };
  if (triggers && occasion) yield* beginChange(frame, triggers, occasion);
  for (const batch of source(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    const written: Row[] = [];
    for (const input of batch) {
      const seen = embedding.read(input);
      const leaf = target.routing ? yield* descend(frame, target, seen) : target;
      if (sliceOver(leaf.units + units)) yield;
      if (target.isView) {
        const newRow = assign && (yield* assign(seen, input, frame));
        const taken = yield* fireInstead(frame, target, { event: assign ? 'UPDATE' : 'DELETE', oldRow: seen, newRow });
        if (taken) written.push(newRow ? input.concat(newRow) : input);
        continue;
      }
      const row = yield* lockRow(frame, leaf, seen, assign ? 'noKeyUpdate' : 'update', 'wait');
      if (!row) refuseIfRewritten(frame, leaf, seen, assign ? 'updated' : 'deleted');
      if (!row) continue;
      if (row !== seen) {
        embedding.write(row, input);
        if (!(yield* holds(recheck, input, frame))) continue;
      }
      const changed = assign && (yield* assign(row, input, frame));
      const isDone = changed
        ? yield* updateRow(frame, target, leaf, row, changed, rules)
        : yield* deleteRow(frame, target, leaf, row, rules.callsRoutines);
      if (isDone) written.push(changed ? input.concat(changed) : input);
    }
    if (written.length > 0) yield written;
  }
  if (triggers && occasion) yield* endChange(frame, triggers, occasion);
}

function compileLockRows(plan: LockRows, compiler: Compiler): Operator {
  const source = compiler.plan(plan.input);
  const layout = layoutOf(plan.input.columns);
  const targets = plan.targets.map((target) => ({ ...target, embedding: new Embedding(target, layout) }));
  const recheck = plan.recheck && compiler.expression(plan.recheck, layout);

  function* lockAll(frame: Frame, input: Row): Task<boolean> {
    let changed = false;
    for (const { table, embedding, strength, whenLocked } of targets) {
      const seen = embedding.read(input);
      if (seen[table.key[0]] === null) continue;
      const leaf = yield* descend(frame, yield* targetOf(frame.names, table), seen);
      const row = yield* lockRow(frame, leaf, seen, strength, whenLocked);
      if (!row) return false;
      if (row !== seen) embedding.write(row, input);
      changed ||= row !== seen;
    }
    return !changed || (yield* holds(recheck, input, frame));
  }

  return function* lockRows(frame) {
    for (const batch of source(frame)) {
      if (!Array.isArray(batch)) {
        yield batch;
        continue;
      }
      for (const input of batch) {
        // One row at a time, so that a LIMIT above stops the locking too.
        if (yield* lockAll(frame.inSession(), input)) yield [input];
        if (sliceOver(20 * targets.length)) yield;
      }
    }
  };
}
