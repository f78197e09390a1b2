// The insert operator, with ON CONFLICT.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { noArbiter } from '../../sql/bind/conflicts.ts';
import type { Insert, OnConflict } from '../../sql/plan/plan.ts';
import { canPause } from '../../sql/plan/walk.ts';
import type { Index } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import type { LockMode } from '../../storage/contract.ts';
import { withPages } from '../../storage/pages/miss.ts';
import type { Rows } from '../collections/batch.ts';
import { unitsOf } from '../expressions/evaluator.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Frame, Operator } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';
import { compileAssignments, holds } from './assignments.ts';
import { insertRow, noteForTriggers, prepareRow, storeRow, updateRow } from './changes.ts';
import { compileRowCheck, type RowChecker } from './row-checks.ts';
import { type Blocked, type Conflict, tryLock, waitFor } from './table-writer.ts';
import { leafFor, targetOf, type WriteTarget } from './target.ts';
import { beginChange, endChange } from './trigger-events.ts';
import type { Occasion } from './triggers.ts';
import { concurrentWrite } from './violations.ts';

/** Gives the operator's row, if one was written. */
type Upsert = (frame: Frame, target: WriteTarget, leaf: WriteTarget, row: Row) => Task<Row | undefined>;

export function compileInsert(plan: Insert, compiler: Compiler): Operator {
  const input = compiler.plan(plan.input);
  const upsert =
    plan.onConflict && compileUpsert(plan.onConflict, plan.columns.length > plan.table.columns.length, compiler);
  const units = unitsOf(plan.onConflict?.update?.assignments.map(({ value }) => value) ?? []);
  const check = compileRowCheck(plan.check, compiler);
  return (frame) => insert(frame.inSession(), plan, input, upsert, check, units);
}

function* insert(
  frame: Frame,
  plan: Insert,
  input: Operator,
  upsert: Upsert | undefined,
  check: RowChecker | undefined,
  units: number,
): Rows {
  const target = yield* targetOf(frame.names, plan.table);
  const { triggers } = target;
  if (triggers) for (const occasion of occasionsOf(plan)) yield* beginChange(frame, triggers, occasion);
  for (const batch of input(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    const written: Row[] = [];
    for (const row of batch) {
      if (target.isView && (yield* insertRow(frame, target, row))) written.push(row);
      const leaf = target.isView ? undefined : yield* prepareRow(frame, target, row, check);
      if (sliceOver((leaf ?? target).units + units)) yield;
      if (!leaf) continue;
      if (upsert) {
        const result = yield* upsert(frame, target, leaf, row);
        if (result) written.push(result);
        continue;
      }
      yield* storeRow(frame, leaf, row);
      if (leaf.triggers ?? triggers) yield* noteForTriggers(frame, target, leaf, { event: 'INSERT', newRow: row });
      written.push(row);
    }
    if (written.length > 0) yield written;
  }
  if (triggers) for (const occasion of occasionsOf(plan).reverse()) yield* endChange(frame, triggers, occasion);
}

/** ON CONFLICT DO UPDATE fires the statement triggers of an UPDATE too, whether or not any row conflicts. */
function occasionsOf({ onConflict }: Insert): Occasion[] {
  const columns = onConflict?.update?.assignments.map(({ position }) => position);
  return columns ? [{ event: 'INSERT' }, { event: 'UPDATE', columns }] : [{ event: 'INSERT' }];
}

function compileUpsert(clause: OnConflict, givesOld: boolean, compiler: Compiler): Upsert {
  const { arbiters, update } = clause;
  const among = (chosen: readonly Index[]) => (index: Index) => serves(compiler.schema, index, chosen);
  const fixedArbiters = arbiters && among(arbiters);
  const arbiterConditions = clause.arbiterConditions?.map((one) => one && compiler.expression(one, []));
  function* chooseArbiters(frame: Frame): Task<Index[]> {
    const chosen: Index[] = [];
    for (const [i, index] of (arbiters ?? []).entries())
      if (yield* holds(arbiterConditions?.[i], [], frame)) chosen.push(index);
    if (chosen.length === 0) throw noArbiter();
    return chosen;
  }
  const layout = update ? [...update.existing, ...update.excluded] : [];
  const assign = update && compileAssignments(update.assignments, layout, compiler);
  const condition = update?.condition && compiler.expression(update.condition, layout);
  const [checkExisting, check] = [update?.existingCheck, update?.check].map((one) => compileRowCheck(one, compiler));
  const rules = {
    columns: update?.assignments.map(({ position }) => position) ?? [],
    check,
    callsRoutines: !!(check ?? condition?.pauses) || !!update?.assignments.some(({ value }) => canPause(value)),
  };
  return function* upsert(frame, target, leaf, row) {
    const isArbiter = arbiterConditions ? among(yield* chooseArbiters(frame)) : fixedArbiters;
    const { lockCount } = frame.transaction;
    const conflict = yield* settleConflict(frame, leaf, row, isArbiter, assign ? 'noKeyUpdate' : 'keyShare');
    if (!conflict && (leaf.triggers ?? target.triggers))
      yield* noteForTriggers(frame, target, leaf, { event: 'INSERT', newRow: row });
    if (!conflict) return givesOld ? row.concat(nullRow(row.length)) : row;
    if (!assign) return yield* withPages(() => leaveAlone(frame, leaf, conflict, lockCount));
    if (frame.transaction.wroteSince(frame.view, leaf.writer.tree, conflict.rowKey)) throw secondTime();
    const existing = (yield* withPages(() => leaf.writer.readLatest(frame, conflict.rowKey))) as Row;
    if (checkExisting) yield* checkExisting(frame, leaf, existing);
    const both = existing.concat(row);
    if (!(yield* holds(condition, both, frame))) return undefined;
    const changed = yield* assign(existing, both, frame);
    if (target.routing && (yield* leafFor(frame, target, changed)) !== leaf) {
      throw unsupported('ON CONFLICT DO UPDATE that moves a row to another partition');
    }
    if (!(yield* updateRow(frame, target, leaf, existing, changed, rules))) return undefined;
    return givesOld ? changed.concat(existing) : changed;
  };
}

/** DO NOTHING keeps no lock: two sessions that each went on to lock the row would deadlock. */
function leaveAlone(
  { transaction, view }: Frame,
  leaf: WriteTarget,
  { rowKey }: Conflict,
  lockCount: number,
): undefined {
  // Reading the row makes the commit depend on its still being there.
  if (transaction.isolation === 'serializable') view.get(leaf.writer.tree, rowKey);
  transaction.unlockTo(lockCount);
}

/** Inserts the row, or locks the one that is in its way. */
function* settleConflict(
  frame: Frame,
  leaf: WriteTarget,
  row: Row,
  isArbiter: ((index: Index) => boolean) | undefined,
  mode: LockMode,
): Task<Conflict | undefined> {
  const { writer } = leaf;
  if (writer.callsRoutines) yield* writer.prepare(frame, undefined, row);
  const findObstacle = (): Conflict | Blocked | undefined => {
    const found = writer.claim(frame, row, isArbiter);
    if (found?.kind !== 'conflict') return found;
    const blocked = tryLock(frame, writer.tree, found.rowKey, mode);
    if (blocked) return blocked;
    if (isUnseen(frame, leaf, found)) throw concurrentWrite('update');
    return found;
  };
  for (let found = yield* withPages(findObstacle); found; found = yield* withPages(findObstacle)) {
    if (found.kind === 'conflict') return found;
    yield* waitFor(frame, found);
  }
  const excluded = yield* storeRow(frame, leaf, row, isArbiter ?? everyIndex);
  if (excluded && (yield* withPages(() => isUnseen(frame, leaf, excluded)))) throw concurrentWrite('update');
  return excluded;
}

function everyIndex(): boolean {
  return true;
}

function isUnseen({ transaction, view }: Frame, { writer }: WriteTarget, { rowKey }: Conflict): boolean {
  return transaction.isolation !== 'read committed' && transaction.changedSince(view, writer.tree, rowKey);
}

/** Whether an index is one of the arbiters, or stands for one in a partition. */
function serves(schema: Schema, index: Index, arbiters: readonly Index[]): boolean {
  if (arbiters.includes(index)) return true;
  return index.parent !== undefined && serves(schema, schema.get('index', index.parent), arbiters);
}

function secondTime(): SqlError {
  return new SqlError(SqlState.cardinalityViolation, 'ON CONFLICT DO UPDATE command cannot affect row a second time', {
    hint: 'Ensure that no rows proposed for insertion within the same command have duplicate constrained values.',
  });
}
