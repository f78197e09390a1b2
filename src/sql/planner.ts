// From the parser's tree to a plan: bind, then optimise.

import type { Node } from '@pgsql/types';
import { sliceOver, type Task } from '../base/task.ts';
import { Binding } from './bind/binding.ts';
import { withRowKeys } from './bind/current-of.ts';
import { checkDomains } from './bind/domains.ts';
import { asResult } from './bind/function-bodies.ts';
import { bindInsert } from './bind/insert.ts';
import { Parameters } from './bind/parameters.ts';
import { resultColumns, settleOutputs, toPlan } from './bind/query.ts';
import { Scope } from './bind/scope.ts';
import { bindStatement, commandOf } from './bind/statement.ts';
import { bindProcedureCall } from './bind/stored-calls.ts';
import { bindDefault } from './bind/targets.ts';
import { computeAhead } from './optimise/compute-ahead.ts';
import { optimise } from './optimise/optimise.ts';
import type { Expression } from './plan/expression.ts';
import type { NameEnvironment, PlanEnvironment, StatementPlan } from './plan/statement.ts';
import type { Table } from './schema/objects.ts';
import { StrictFacts } from './strict/check.ts';

export { bindTableExpression } from './bind/table-expressions.ts';

export interface PlannedStatement extends StatementPlan {
  readonly strict: StrictFacts;
}

export function* planStatement(node: Node, env: PlanEnvironment): Task<PlannedStatement> {
  const binding = new Binding(env, new Parameters(env.context, env));
  const scope = Scope.root(binding);
  const call = 'CallStmt' in node ? bindProcedureCall(node.CallStmt.funccall ?? {}, scope) : undefined;
  const written = settleOutputs(
    call?.query ?? ('InsertStmt' in node ? yield* bindInsert(node.InsertStmt, scope) : bindStatement(node, scope)),
    binding,
  );
  const query = env.variables?.resultOf ? asResult(written, env.variables.resultOf, binding) : written;
  const tracked = env.tracksRows && 'SelectStmt' in node ? withRowKeys(node.SelectStmt, query, binding) : undefined;
  const whole = toPlan(tracked?.query ?? query, binding);
  const readsOnlyCatalogs = binding.readsCatalog && binding.reads.size + binding.writes.size === 0;
  const bound = readsOnlyCatalogs ? binding.parameters.liftObjectIds(whole) : whole;
  if (sliceOver()) yield;
  const inputs = binding.parameters.finish();
  if (sliceOver()) yield;
  const command = commandOf(node);
  const ahead =
    env.computesAhead && binding.callsRoutines
      ? computeAhead(bound, inputs.parameterTypes.length + inputs.lifted.length, env.context)
      : undefined;
  const plan = env.isOnlyChecked ? bound : yield* optimise(ahead?.plan ?? bound, env, binding);
  return {
    command,
    procedure: call?.procedure,
    computed: ahead?.computed.length ? ahead.computed : undefined,
    plan,
    strict: new StrictFacts(plan),
    columns: command === 'SELECT' || query.outputs.length > 0 ? resultColumns(query, binding) : undefined,
    rowKeys: tracked?.rowKeys,
    ...inputs,
    writes: [...binding.writes],
    reads: [...binding.reads].map((table) => ({ table, rowCount: env.rowCount(table) })),
    readsSystem: binding.readsSystem,
    hidesRows: binding.hidesRows,
    hasStoredCode: binding.usesDefinitions || binding.callsRoutines || binding.writes.size > 0,
    callsVolatileRoutines: binding.callsVolatileRoutines,
  };
}

export function defaultOf(table: Table, position: number, env: NameEnvironment): Expression {
  return bindDefault(table, position, new Binding(env));
}

/** Raises an error if the value of the column breaks a domain's constraint. Undefined if its type has none. */
export function domainCheckOf(table: Table, position: number, env: NameEnvironment): Expression | undefined {
  const value: Expression = { kind: 'column', id: position, type: env.schema.type(table.columns[position].type) };
  const checked = checkDomains(value, new Binding(env));
  return checked === value ? undefined : checked;
}
