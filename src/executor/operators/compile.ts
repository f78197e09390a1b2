// Compiles a plan to its operators.

import { invariant } from '../../base/errors.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { CompiledExpression, Layout } from '../expressions/evaluator.ts';
import { compileEither } from '../expressions/pausing.ts';
import type { Compiler } from '../expressions/plan-compiler.ts';
import type { Actual, Operator, Shape } from '../frame.ts';
import { compileWrite } from '../write/compile.ts';
import { compileAggregate } from './aggregate.ts';
import { compileAppend } from './append.ts';
import { compileCteScan, compileRecursive, compileWith } from './cte.ts';
import { compileDistinct } from './distinct.ts';
import { driversOf } from './drivers.ts';
import { compileFilter } from './filter.ts';
import { compileFunctionScan } from './function-scan.ts';
import { compileHashJoin } from './hash-join.ts';
import { compileLimit } from './limit.ts';
import { compileLoopJoin } from './loop-join.ts';
import { compileProject } from './project.ts';
import { compileScan } from './scan.ts';
import { compileSetOperation } from './set-operation.ts';
import { compileSort } from './sort.ts';
import { compileSystemScan } from './system-scan.ts';
import { compileValues } from './values.ts';
import { compileWindow } from './window/window.ts';

/** With `actuals`, every node counts its rows and time into it. */
export function compilePlan(plan: Plan, schema: Schema, actuals?: Map<Plan, Actual>): Operator {
  return new PlanCompiler(schema, false, actuals, new Map()).plan(plan);
}

class PlanCompiler implements Compiler {
  constructor(
    readonly schema: Schema,
    readonly repeats: boolean,
    private readonly actuals: Map<Plan, Actual> | undefined,
    private readonly cteKeys: Map<number, object>,
  ) {}

  get measures(): boolean {
    return this.actuals !== undefined;
  }

  plan(plan: Plan, parent?: Plan): Operator {
    const whole = this.measured(plan);
    const drivers = this.repeats ? undefined : driversOf(plan);
    if (!drivers?.length) return whole;
    const shape: Shape = { plan, parent, drivers, whole, schema: this.schema, actuals: this.actuals };
    return (frame) => frame.split(shape) ?? whole(frame);
  }

  private measured(plan: Plan): Operator {
    const operator = compileNode(plan, this);
    if (!this.actuals) return operator;
    const actual = this.actuals.get(plan) ?? { rows: 0, loops: 0, timeMs: 0 };
    this.actuals.set(plan, actual);
    return measure(operator, actual);
  }

  expression(expression: Expression, layout: Layout): CompiledExpression {
    return compileEither(expression, layout, this);
  }

  repeated(): Compiler {
    return new PlanCompiler(this.schema, true, this.actuals, this.cteKeys);
  }

  cteKey(id: number): object {
    const key = this.cteKeys.get(id) ?? {};
    this.cteKeys.set(id, key);
    return key;
  }
}

function compileNode(plan: Plan, compiler: Compiler): Operator {
  invariant(plan.kind !== 'join', 'the optimiser has chosen how to run every join');
  switch (plan.kind) {
    case 'scan':
      return compileScan(plan, compiler.schema);
    case 'systemScan':
      return compileSystemScan(plan);
    case 'values':
      return compileValues(plan, compiler);
    case 'functionScan':
      return compileFunctionScan(plan);
    case 'filter':
      return compileFilter(plan, compiler);
    case 'project':
      return compileProject(plan, compiler);
    case 'loopJoin':
      return compileLoopJoin(plan, compiler);
    case 'hashJoin':
      return compileHashJoin(plan, compiler);
    case 'aggregate':
      return compileAggregate(plan, compiler);
    case 'distinct':
      return compileDistinct(plan, compiler);
    case 'window':
      return compileWindow(plan, compiler);
    case 'sort':
      return compileSort(plan, compiler);
    case 'limit':
      return compileLimit(plan, compiler);
    case 'append':
      return compileAppend(plan, compiler);
    case 'setOperation':
      return compileSetOperation(plan, compiler);
    case 'with':
      return compileWith(plan, compiler);
    case 'cteScan':
      return compileCteScan(plan, compiler);
    case 'recursive':
      return compileRecursive(plan, compiler);
    case 'lockRows':
    case 'insert':
    case 'update':
    case 'delete':
    case 'merge':
      return compileWrite(plan, compiler);
  }
}

export function measure(operator: Operator, actual: Actual): Operator {
  return function* (frame) {
    actual.loops++;
    let resumedMs = performance.now();
    for (const batch of operator(frame)) {
      actual.timeMs += performance.now() - resumedMs;
      if (Array.isArray(batch)) actual.rows += batch.length;
      yield batch;
      resumedMs = performance.now();
    }
    actual.timeMs += performance.now() - resumedMs;
  };
}
