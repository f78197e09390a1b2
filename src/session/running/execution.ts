// One run of a query: its frame, its rows, and the work that follows the last of them.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Rows } from '../../executor/collections/batch.ts';
import { RowBuffer } from '../../executor/collections/row-buffer.ts';
import type { Actual, Operator } from '../../executor/frame.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import { columnsCodec } from '../../executor/rows/row-codec.ts';
import type { PartCounts } from '../../parts/usage.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import type { Value } from '../../sql/types/type.ts';
import type { View } from '../../storage/contract.ts';
import type { ResultShape } from '../protocol/contract.ts';
import { ALL_ROWS, Result, type RowSink } from '../protocol/result.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';
import { computeParameters, findPlan, makePlan, parametersFor } from './plans.ts';
import { admitWrite, StatementFrame } from './statement-frame.ts';
import { readsOnlySystem } from './strict-mode.ts';

export class Execution extends Result {
  /** Whether its snapshot outlasts its last row, so that it can be restarted. */
  keepsFrame = false;
  private hasWritesToDo: boolean;

  constructor(
    readonly planned: PlannedStatement,
    private readonly frame: StatementFrame,
    private readonly operator: Operator,
  ) {
    super(planned.command, planned.columns, operator(frame));
    this.rowCount = 0;
    this.readsOnlySystem = readsOnlySystem(planned);
    this.hasWritesToDo = planned.writes.length > 0;
  }

  get parts(): PartCounts | undefined {
    return this.frame.parts;
  }

  /** The result's columns, and after them any keys that a cursor has asked for. */
  get storedColumns(): readonly Pick<ResultColumn, 'type'>[] {
    return this.planned.rowKeys ? this.planned.plan.columns : (this.columns ?? []);
  }

  /** Only for a query that writes nothing. */
  restart(): void {
    super.close();
    this.frame.reset();
    this.rows = this.operator(this.frame);
  }

  override read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    const reading = super.read(limit, sink, shape);
    return this.hasWritesToDo && limit !== ALL_ROWS ? this.runToEndBefore(reading) : reading;
  }

  override close(): void {
    try {
      super.close();
    } finally {
      this.frame.close();
    }
  }

  /** A write is whole even if the client reads only some of what it returns. */
  private *runToEndBefore(reading: Task): Task {
    const buffer = new RowBuffer(columnsCodec(this.storedColumns), this.frame.memory);
    for (const batch of this.rows as Rows) {
      if (Array.isArray(batch)) for (const row of batch) buffer.add(row);
      else yield batch;
    }
    yield* this.frame.finish();
    this.rows = buffer.read();
    this.hasWritesToDo = false;
    yield* reading;
  }

  protected override afterLastRow(): Task | undefined {
    if (this.frame.afterStatement.length > 0) return this.finishFrame();
    this.hasWritesToDo = false;
    if (this.keepsFrame) this.frame.reset();
    else this.frame.close();
    return undefined;
  }

  private *finishFrame(): Task {
    yield* this.frame.finish();
    this.afterLastRow();
  }
}

/**
 * Takes a snapshot, a plan for its schema, and the locks that the plan needs. With `actuals` the run is measured.
 * One that `isReadOnly` shares its parent's snapshot, and so must end first.
 */
export function* startQuery(
  session: SessionState,
  statement: Statement,
  given: readonly Value[],
  parent?: StatementFrame,
  actuals?: Map<Plan, Actual>,
  isReadOnly = false,
): Task<Execution> {
  const transaction = session.transactions.open();
  const { access } = transaction;
  for (;;) {
    const view = isReadOnly && parent ? borrow(parent.view) : transaction.openView();
    let frame: StatementFrame | undefined;
    let execution: Execution | undefined;
    try {
      const schema = access.peek(view) ?? (yield* access.load(view));
      frame = new StatementFrame(session, parent, view, schema);
      const plan = findPlan(session, statement, schema, frame.actor) ?? (yield* makePlan(frame, statement));
      const { planned } = plan;
      if (statement.parameterTypes && !planned.procedure) statement.describeAs(planned);
      if (isReadOnly && planned.writes.length > 0) throw notVolatile(actionOf(planned));
      if (planned.writes.length > 0) admitWrite(session, actionOf(planned), planned.writes);
      if (planned.writes.length === 0 || access.tryLockForWriting(planned.writes)) {
        frame.isClientsOwn = true;
        frame.parameters = planned.lifted.length > 0 ? yield* parametersFor(frame, statement, planned, given) : given;
        frame.isClientsOwn = !planned.hasStoredCode;
        frame.writes = planned.writes;
        frame.callsVolatileRoutines = planned.callsVolatileRoutines;
        if (planned.computed) yield* computeParameters(frame, planned.computed);
        frame.enforceStrictMode(planned);
        statement.runs++;
        if (access.editing && planned.writes.length > 0) access.refuseIfBeingEdited(planned.writes);
        frame.maySplit = planned.writes.length === 0;
        execution = new Execution(planned, frame, actuals ? compilePlan(planned.plan, schema, actuals) : plan.operator);
        return execution;
      }
      yield* access.lockForWriting(planned.writes, frame.lockTimeoutMs);
    } finally {
      if (!frame) view.release();
      else if (!execution) frame.close();
    }
  }
}

const borrowed = new WeakMap<View, View>();

/** The same view, which only its owner releases. */
function borrow(view: View): View {
  let loan = borrowed.get(view);
  if (loan) return loan;
  loan = {
    get: (tree, key) => view.get(tree, key),
    scan: (tree, low, high, reverse) => view.scan(tree, low, high, reverse),
    stamp: (tree) => view.stamp(tree),
    get pagesUsed() {
      return view.pagesUsed;
    },
    share: (tree) => view.share(tree),
    release: () => {},
  };
  borrowed.set(view, loan).set(loan, loan);
  return loan;
}

function notVolatile(action: string): SqlError {
  return new SqlError(SqlState.featureNotSupported, `${action} is not allowed in a non-volatile function`);
}

function actionOf({ command, plan }: PlannedStatement): string {
  return command === 'SELECT' && plan.kind !== 'with' ? 'SELECT FOR UPDATE' : command;
}
