// One run of a statement: its snapshot, its memory, and the work that follows its last row.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Rows } from '../../executor/collections/batch.ts';
import { RowBuffer } from '../../executor/collections/row-buffer.ts';
import type { Actual, Operator, Run, Shape } from '../../executor/frame.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import { RowCodec } from '../../executor/rows/row-codec.ts';
import type { DeferredQueue } from '../../executor/schema/deferred-queue.ts';
import type { WorkBudget } from '../../governor/memory.ts';
import { type CatalogRelation, catalogRows } from '../../introspection/pg-catalog/relation.ts';
import { batches, systemRows } from '../../introspection/sys/views.ts';
import { split } from '../../parts/split.ts';
import { PartCounts } from '../../parts/usage.ts';
import type { Plan, SystemRelation } from '../../sql/plan/plan.ts';
import type { NameEnvironment, ResultColumn } from '../../sql/plan/statement.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Value } from '../../sql/types/type.ts';
import type { Transaction, View } from '../../storage/contract.ts';
import type { ResultShape } from '../protocol/contract.ts';
import { ALL_ROWS, Result, type RowSink } from '../protocol/result.ts';
import type { SessionContext } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';
import { findPlan, makePlan, parametersFor } from './plans.ts';
import { enforceStrictMode, readsOnlySystem } from './strict-mode.ts';

class StatementRun implements Run {
  readonly outer: Value[] = [];
  readonly afterStatement: (() => Task)[] = [];
  readonly names: NameEnvironment;
  readonly transaction: Transaction;
  readonly deferred: DeferredQueue;
  readonly memory: WorkBudget;
  readonly lockTimeoutMs: number;
  /** Only a statement that writes nothing is read in parts. */
  maySplit = false;
  parts: PartCounts | undefined = undefined;
  private keptSoFar: Map<object, unknown> | undefined = undefined;
  private isClosed = false;

  /** Takes over the view. */
  constructor(
    readonly context: SessionContext,
    readonly view: View,
    schema: Schema,
    readonly parameters: readonly Value[],
  ) {
    const access = context.schemaAccess;
    this.names = context.names(schema);
    this.transaction = access.transaction;
    this.deferred = access.deferred;
    this.memory = context.memory = context.database.memory.budget();
    this.lockTimeoutMs = context.settings.effective.lockTimeoutMs;
  }

  get kept(): Map<object, unknown> {
    this.keptSoFar ??= new Map();
    return this.keptSoFar;
  }

  get temp(): Run['temp'] {
    return this.context.database.temp;
  }

  split(shape: Shape): Rows | undefined {
    const { queryParts } = this.context.settings.effective;
    if (!this.maySplit || queryParts === 'off') return undefined;
    this.parts ??= new PartCounts();
    const { backend } = this.context.activity;
    return split(shape, {
      run: this,
      backend,
      host: this.context.cluster.parts,
      counts: this.parts,
      isForced: queryParts === 'always',
    });
  }

  systemRows(relation: SystemRelation, wantsNode?: (nodeId: string) => boolean): Rows {
    if ('entries' in relation) return batches(catalogRows(relation as CatalogRelation, this.context.catalog));
    return systemRows(this.context, relation, this.memory, wantsNode);
  }

  /** The work may add more. */
  *finish(): Task {
    for (const work of this.afterStatement) yield* work();
    this.afterStatement.length = 0;
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.view.release();
    this.memory.releaseAll();
    this.context.memory = this.context.requestMemory;
  }
}

/** Gives a run to work that has no plan, such as a command. */
export function* withRun<Outcome>(
  session: SessionContext,
  view: View,
  parameters: readonly Value[],
  work: (run: StatementRun) => Task<Outcome>,
): Task<Outcome> {
  let run: StatementRun | undefined;
  try {
    run = new StatementRun(session, view, yield* session.schemaAccess.load(view), parameters);
    const outcome = yield* work(run);
    yield* run.finish();
    return outcome;
  } finally {
    if (run) run.close();
    else view.release();
  }
}

export class Execution extends Result {
  private hasWritesToDo: boolean;

  constructor(
    readonly planned: PlannedStatement,
    private readonly run: StatementRun,
    operator: Operator,
  ) {
    super(planned.command, planned.columns, operator(run));
    this.rowCount = 0;
    this.readsOnlySystem = readsOnlySystem(planned);
    this.hasWritesToDo = planned.writes.length > 0;
  }

  get parts(): PartCounts | undefined {
    return this.run.parts;
  }

  override read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    const { run } = this;
    run.context.memory = run.memory;
    const reading = super.read(limit, sink, shape);
    return this.hasWritesToDo && limit !== ALL_ROWS ? this.runToEndBefore(reading) : reading;
  }

  override close(): void {
    try {
      super.close();
    } finally {
      this.run.close();
    }
  }

  /** A write is whole even if the client reads only some of what it returns. */
  private *runToEndBefore(reading: Task): Task {
    const columns: readonly ResultColumn[] = this.columns ?? [];
    const buffer = new RowBuffer(new RowCodec(columns.map(({ type }) => type)), this.run.memory);
    for (const batch of this.rows as Rows) {
      if (Array.isArray(batch)) for (const row of batch) buffer.add(row);
      else yield batch;
    }
    yield* this.run.finish();
    this.rows = buffer.read();
    this.hasWritesToDo = false;
    yield* reading;
  }

  protected override afterLastRow(): Task | undefined {
    if (this.run.afterStatement.length > 0) return this.finishRun();
    this.hasWritesToDo = false;
    this.run.close();
    return undefined;
  }

  private *finishRun(): Task {
    yield* this.run.finish();
    this.afterLastRow();
  }
}

/** Takes a snapshot, a plan for its schema, and the locks that the plan needs. With `actuals` the run is measured. */
export function* startQuery(
  session: SessionContext,
  statement: Statement,
  given: readonly Value[],
  actuals?: Map<Plan, Actual>,
): Task<Execution> {
  const transaction = session.transactions.open();
  const { access } = transaction;
  for (;;) {
    const view = transaction.openView();
    let run: StatementRun | undefined;
    let execution: Execution | undefined;
    try {
      const schema = access.peek(view) ?? (yield* access.load(view));
      const plan = findPlan(session, statement, schema) ?? (yield* makePlan(session, statement, schema));
      const { planned } = plan;
      if (statement.parameterTypes) statement.describeAs(planned);
      if (planned.writes.length > 0) admitWrite(session, actionOf(planned));
      if (planned.writes.length === 0 || access.tryLockForWriting(planned.writes)) {
        const parameters = planned.lifted.length > 0 ? yield* parametersFor(session, statement, planned, given) : given;
        run = new StatementRun(session, view, schema, parameters);
        enforceStrictMode(session, planned, run);
        run.maySplit = planned.writes.length === 0;
        execution = new Execution(planned, run, actuals ? compilePlan(planned.plan, schema, actuals) : plan.operator);
        return execution;
      }
      yield* access.lockForWriting(planned.writes, session.settings.effective.lockTimeoutMs);
    } finally {
      if (!run) view.release();
      else if (!execution) run.close();
    }
  }
}

function actionOf({ command, plan }: PlannedStatement): string {
  return command === 'SELECT' && plan.kind !== 'with' ? 'SELECT FOR UPDATE' : command;
}

/** Throws unless the transaction may write. */
export function admitWrite(session: SessionContext, action: string): void {
  if (session.readOnly) throw readOnlyViolation(action);
  session.activity.backend.admitWriter();
}

export function readOnlyViolation(action: string): SqlError {
  return new SqlError(SqlState.readOnlySqlTransaction, `cannot execute ${action} in a read-only transaction`);
}
