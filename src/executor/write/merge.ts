// The MERGE operator. A row is locked only once an action would change it. If another transaction got there first, the
// join is judged again on the newest version: a pair that no longer matches counts as one unmatched row on each side.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Merge, MergeAction } from '../../sql/plan/plan.ts';
import { canPause, expressionsOf } from '../../sql/plan/walk.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Rows } from '../collections/batch.ts';
import { compileExpression } from '../expressions/compile.ts';
import { type CompiledExpression, type Evaluator, type Layout, layoutOf, unitsOf } from '../expressions/evaluator.ts';
import { compileStepwise } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Frame, Operator } from '../frame.ts';
import { nullRow } from '../rows/row-codec.ts';
import { type Assigner, compileAssignments, holds } from './assignments.ts';
import { deleteRow, fireInstead, insertRow, lockRow, type UpdateRules, updateRow } from './changes.ts';
import { Embedding } from './embedding.ts';
import { refuseIfRewritten } from './rewritten-rows.ts';
import { compileRowCheck, type RowChecker } from './row-checks.ts';
import { descend, targetOf, type WriteTarget } from './target.ts';
import { beginChange, endChange } from './trigger-events.ts';
import type { Occasion } from './triggers.ts';

interface Action extends Pick<MergeAction, 'rows' | 'command'> {
  readonly condition: CompiledExpression | undefined;
  readonly assign: Assigner;
  readonly checkExisting: RowChecker | undefined;
  readonly rules: UpdateRules;
}

const key = new ByteWriter();

export function compileMerge(plan: Merge, compiler: Compiler): Operator {
  const merger = new Merger(plan, layoutOf(plan.input.columns), compiler);
  return (frame) => merger.run(frame.inSession());
}

class Merger {
  private readonly source: Operator;
  private readonly embedding: Embedding;
  private readonly hasTarget: Evaluator;
  private readonly hasSource: Evaluator;
  private readonly visible: CompiledExpression;
  private readonly on: CompiledExpression;
  private readonly actions: readonly Action[];
  /** For the statement's triggers, which fire whether or not any row takes the action. */
  private readonly occasions: readonly Occasion[];
  private readonly blank: Row;
  private readonly units: number;

  constructor(
    private readonly plan: Merge,
    layout: Layout,
    compiler: Compiler,
  ) {
    const callsRoutines = expressionsOf(plan).some(canPause);
    this.source = compiler.plan(plan.input);
    this.embedding = new Embedding(plan.target, layout);
    this.hasTarget = compileExpression(plan.hasTarget, layout);
    this.hasSource = compileExpression(plan.hasSource, layout);
    this.visible = compileStepwise(plan.visible, layout, compiler);
    this.on = compileStepwise(plan.on, layout, compiler);
    this.actions = plan.actions.map(({ rows, command, condition, assignments, check, existingCheck }) => ({
      rows,
      command,
      condition: condition && compileStepwise(condition, layout, compiler),
      assign: compileAssignments(assignments, layout, compiler),
      checkExisting: compileRowCheck(existingCheck, compiler),
      rules: {
        columns: assignments.map(({ position }) => position),
        check: compileRowCheck(check, compiler),
        callsRoutines,
      },
    }));
    this.occasions = (['INSERT', 'UPDATE', 'DELETE'] as const).flatMap((event) => {
      const own = this.actions.filter(({ command }) => command === event);
      return own.length > 0 ? { event, columns: own.flatMap(({ rules }) => rules.columns) } : [];
    });
    this.blank = nullRow(plan.target.row.length);
    this.units = unitsOf(expressionsOf(plan));
  }

  *run(frame: Frame): Rows {
    const target = yield* targetOf(frame.names, this.plan.target.table);
    const { triggers } = target;
    if (triggers) for (const occasion of this.occasions) yield* beginChange(frame, triggers, occasion);
    for (const batch of this.source(frame)) {
      if (!Array.isArray(batch)) {
        yield batch;
        continue;
      }
      const written: Row[] = [];
      for (const input of batch) {
        const needsInsert =
          this.hasTarget(input, frame) === null || (yield* this.change(frame, target, input, written));
        if (needsInsert) yield* this.insert(frame, target, input, written);
        if (sliceOver(target.units + this.units)) yield;
      }
      if (written.length > 0) yield written;
    }
    if (triggers) for (const occasion of this.occasions.toReversed()) yield* endChange(frame, triggers, occasion);
  }

  /** Undefined if nothing is to be done. */
  private *choose(frame: Frame, rows: Action['rows'], input: Row): Task<Action | undefined> {
    for (const action of this.actions)
      if (action.rows === rows && (yield* holds(action.condition, input, frame))) return action.command && action;
    return undefined;
  }

  private *insert(frame: Frame, target: WriteTarget, input: Row, written: Row[]): Task {
    this.embedding.write(this.blank, input);
    const action = yield* this.choose(frame, 'sourceOnly', input);
    if (!action) return;
    const row = yield* action.assign(this.blank, input, frame);
    if (yield* insertRow(frame, target, row, action.rules.check)) written.push([...input, ...row, ...row, 'INSERT']);
  }

  /** True if the source's row has lost its match to another transaction. */
  private *change(frame: Frame, target: WriteTarget, input: Row, written: Row[]): Task<boolean> {
    const wasMatched = this.hasSource(input, frame) !== null;
    let isMatched = wasMatched;
    let action = yield* this.choose(frame, isMatched ? 'matched' : 'targetOnly', input);
    if (!action) return false;
    const seen = this.embedding.read(input);
    const leaf = target.routing ? yield* descend(frame, target, seen) : target;
    const row = target.isView ? seen : yield* lock(frame, leaf, seen, action);
    if (!row) return wasMatched;
    if (row !== seen) {
      this.embedding.write(row, input);
      if (!(yield* holds(this.visible, input, frame))) return wasMatched;
      isMatched &&= yield* holds(this.on, input, frame);
      action = yield* this.choose(frame, isMatched ? 'matched' : 'targetOnly', input);
      // An update's lock is too weak for a delete.
      if (action?.command === 'DELETE') yield* lock(frame, leaf, seen, action);
    }
    if (action) {
      if (action.checkExisting) yield* action.checkExisting(frame, leaf, row);
      const newRow = action.command === 'UPDATE' ? yield* action.assign(row, input, frame) : undefined;
      if (yield* apply(frame, target, leaf, row, newRow, action.rules))
        written.push([...input, ...(newRow ?? row), ...(newRow ?? this.blank), newRow ? 'UPDATE' : 'DELETE']);
    }
    return wasMatched && !isMatched;
  }
}

/** The row's newest version, or undefined if another transaction has deleted it. */
function* lock(frame: Frame, leaf: WriteTarget, seen: Row, { command }: Action): Task<Row | undefined> {
  const row = yield* lockRow(frame, leaf, seen, command === 'DELETE' ? 'update' : 'noKeyUpdate', 'wait');
  const { writer } = leaf;
  if (row || !frame.transaction.wroteSince(frame.view, writer.tree, writer.writeKey(seen, key))) return row;
  refuseIfRewritten(frame, leaf, seen, command === 'DELETE' ? 'deleted' : 'updated');
  throw new SqlError(SqlState.cardinalityViolation, 'MERGE command cannot affect row a second time', {
    hint: 'Ensure that not more than one source row matches any one target row.',
  });
}

function apply(
  frame: Frame,
  target: WriteTarget,
  leaf: WriteTarget,
  oldRow: Row,
  newRow: Row | undefined,
  rules: UpdateRules,
): Task<boolean> {
  if (target.isView) return fireInstead(frame, target, { event: newRow ? 'UPDATE' : 'DELETE', oldRow, newRow });
  return newRow
    ? updateRow(frame, target, leaf, oldRow, newRow, rules)
    : deleteRow(frame, target, leaf, oldRow, rules.callsRoutines);
}
