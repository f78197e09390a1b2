// Constructors for the expressions and plans that both the binder and the optimiser make.

import type { ScalarRoutine } from '../functions/routine.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type, Value } from '../types/type.ts';
import type { ColumnReference, Compare, Comparison, Constant, Expression, Test } from './expression.ts';
import type { Join, JoinType, LoopJoin, Plan, PlanColumn, Project, Values } from './plan.ts';
import { joinColumns } from './rewrite.ts';

export const NEGATED: Readonly<Record<Comparison, Comparison>> = {
  '=': '<>',
  '<>': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
};

export function constant(value: Value, type: Type): Constant {
  return { kind: 'constant', value, type };
}

export function reference({ id, type }: PlanColumn): ColumnReference {
  return { kind: 'column', id, type };
}

export function compare(operator: Compare['operator'], left: Expression, right: Expression): Compare {
  return { kind: 'compare', operator, args: [left, right], type: Types.bool };
}

/** For a routine that no name finds, and whose arguments need no coercion. */
export function directCall(routine: ScalarRoutine, args: readonly Expression[], type: Type): Expression {
  return { kind: 'call', callee: { routine, types: { args: args.map((arg) => arg.type), result: type } }, args, type };
}

export function test(kind: Test['kind'], arg: Expression): Test {
  return { kind, args: [arg], type: Types.bool };
}

export function connect(kind: 'and' | 'or', args: readonly Expression[]): Expression {
  if (args.length === 0) return constant(kind === 'and', Types.bool);
  return args.length === 1 ? args[0] : { kind, args, type: Types.bool };
}

/** The conditions as one, or nothing if there are none. */
export function conjunction(conditions: readonly Expression[]): Expression | undefined {
  return conditions.length > 0 ? connect('and', conditions) : undefined;
}

export function conjunctsOf(condition: Expression): readonly Expression[] {
  if (condition.kind === 'constant' && condition.value === true) return [];
  return condition.kind === 'and' ? condition.args.flatMap(conjunctsOf) : [condition];
}

/** What a SELECT without FROM reads. */
export function oneRow(): Values {
  return { kind: 'values', rows: [[]], columns: [] };
}

export function filter(input: Plan, conditions: readonly Expression[]): Plan {
  const condition = conjunction(conditions);
  return condition ? { kind: 'filter', input, condition, columns: input.columns } : input;
}

/** Passes on just these columns of the input, in this order. */
export function select(input: Plan, columns: readonly PlanColumn[]): Project {
  return { kind: 'project', input, values: columns.map(reference), columns };
}

/** Passes on the input's columns and computes more. */
export function extend(input: Plan, columns: readonly PlanColumn[], values: readonly Expression[]): Plan {
  if (columns.length === 0) return input;
  const passed = input.columns.map(reference);
  return { kind: 'project', input, values: [...passed, ...values], columns: [...input.columns, ...columns] };
}

export function join(type: JoinType, left: Plan, right: Plan, conditions: readonly Expression[] = []): Join {
  return { kind: 'join', type, left, right, conditions, columns: joinColumns(type, left, right) };
}

export function loopJoin(type: JoinType, left: Plan, right: Plan, condition?: Expression): LoopJoin {
  return { kind: 'loopJoin', type, left, right, condition, columns: joinColumns(type, left, right) };
}

export const MIRRORED: Readonly<Record<Comparison, Comparison>> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
};
