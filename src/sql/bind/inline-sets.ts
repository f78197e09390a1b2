// A set-returning function in FROM whose body is one query. It is planned as a subquery, so that the caller's conditions
// and LIMIT reach its tables.

import { reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { columnsUsed, isVolatile, someExpression } from '../plan/walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Binding } from './binding.ts';
import { fieldsOf } from './composites.ts';
import { bindSetBody } from './function-bodies.ts';
import { toPlan } from './query.ts';
import type { PendingSet } from './scope.ts';

/** Each mention of an argument is computed anew, and the body's binding knows none of the caller's columns. */
function canBeCopied(arg: Expression): boolean {
  return columnsUsed(arg).size === 0 && !isVolatile(arg) && !someExpression(arg, (part) => 'plan' in part);
}

/** Undefined unless the body means the same in the caller's statement. */
export function inlineSet({ callee, args, columns }: PendingSet, caller: Binding): Plan | undefined {
  const instance = callee.routine.stored;
  if (!instance || caller.trace || !args.every(canBeCopied)) return undefined;
  const { routine, result } = instance;
  if (!routine.returnsSet || routine.volatility === 'volatile' || routine.strict) return undefined;
  if (routine.securityDefiner || routine.settings.length > 0 || routine.acl) return undefined;
  if (result === Types.void || result === Types.record || result.domain) return undefined;
  const body = bindSetBody(instance, args, caller);
  if (!body) return undefined;
  const { query, binding } = body;
  const { reusable, namesObjects } = binding.parameters.finish();
  // Stored code has no rights outside its database, and an inlined body would have its caller's.
  if (!reusable || namesObjects || binding.reachesOut || binding.writes.size > 0) return undefined;
  const [{ value }] = query.outputs;
  const isRow = value.kind === 'row' && callee.routine.outputs;
  const whole = toPlan(
    isRow ? { ...query, outputs: value.args.map((value) => ({ name: '', value })) } : query,
    binding,
  );
  const given = whole.columns.map(reference);
  const values = callee.routine.outputs && !isRow ? fieldsOf(given[0]) : given;

  for (const table of binding.reads) caller.reads.add(table);
  caller.hidesRows ||= binding.hidesRows;
  caller.callsVolatileRoutines ||= binding.callsVolatileRoutines;
  return { kind: 'project', input: whole, values, columns };
}
