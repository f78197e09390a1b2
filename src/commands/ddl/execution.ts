// Reading and writing rows from inside a command, which may have waited or changed the schema since its run was made.

import type { Task } from '../../base/task.ts';
import type { Run } from '../../executor/frame.ts';
import type { NameEnvironment, PlanEnvironment } from '../../sql/plan/statement.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { View } from '../../storage/contract.ts';
import type { CommandContext } from '../frame.ts';

export function environmentAt(environment: PlanEnvironment, schema: Schema): PlanEnvironment {
  return {
    schema,
    searchPath: environment.searchPath,
    context: environment.context,
    parameterTypes: environment.parameterTypes,
    systemRelation: (namespace, name) => environment.systemRelation(namespace, name),
    literalAt: () => undefined,
    rowCount: (table) => environment.rowCount(table),
  };
}

export function runAt(run: Run, names: NameEnvironment, view: View): Run {
  const { parameters, context, transaction, memory, lockTimeoutMs, deferred, temp } = run;
  return {
    parameters,
    outer: [],
    kept: new Map(),
    context,
    names,
    transaction,
    view,
    memory,
    lockTimeoutMs,
    afterStatement: [],
    deferred,
    temp,
    systemRows: (...args) => run.systemRows(...args),
  };
}

/** Prepares work and does it as one statement: at a view of its own, with the tables that it writes locked. */
export function* runStatement<Prepared extends { readonly writes: readonly Table[] }, Result>(
  context: CommandContext,
  prepare: (environment: PlanEnvironment) => Task<Prepared>,
  work: (prepared: Prepared, run: Run) => Task<Result>,
): Task<Result> {
  const { schemaAccess: access } = context;
  for (;;) {
    const view = access.transaction.openView();
    try {
      const environment = environmentAt(context.environment, yield* access.load(view));
      const prepared = yield* prepare(environment);
      if (prepared.writes.length === 0 || access.tryLockForWriting(prepared.writes)) {
        const run = runAt(context.run, environment, view);
        const result = yield* work(prepared, run);
        for (const task of run.afterStatement) yield* task();
        return result;
      }
      yield* access.lockForWriting(prepared.writes, context.run.lockTimeoutMs);
    } finally {
      view.release();
    }
  }
}
