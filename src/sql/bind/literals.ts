import type { A_Const, Node } from '@pgsql/types';
import { LIMITS } from '../../base/limits.ts';
import { constant } from '../plan/build.ts';
import type { Constant, Expression } from '../plan/expression.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { bindOperand } from './expressions.ts';
import type { Scope } from './scope.ts';
import { type Resolved, resolvedIn } from './stored-terms.ts';
import { bindNumbered } from './variables.ts';

/** A longer list is unlikely to come again with as many items, so its literals are not worth lifting. */
export const LIFTED_ITEMS = 100;

/** A number takes the smallest type that holds it. A quoted string has none until its place gives it one. */
export function bindLiteral(node: A_Const, binding: Binding, mayLift = true): Constant {
  if (node.bsval) return constant(Types.bit.parse(node.bsval.bsval ?? '', binding.env.context), Types.bit);
  if (node.boolval) return constant(node.boolval.boolval ?? false, Types.bool);
  if (node.isnull) return constant(null, Types.unknown);
  const literal = writtenValue(node, binding);
  if (mayLift) binding.parameters.written(literal, node.location ?? 0);
  return literal;
}

/** Generated lists are long and their items cheap, so a plain literal or parameter counts as part of a node. */
export function bindListed(node: Node, listLength: number, scope: Scope): Expression {
  const { binding } = scope;
  const stored = resolvedIn<Expression>(node);
  if (!('A_Const' in node) && !('ParamRef' in node) && !stored?.isConstant) return bindOperand(node, scope);
  binding.countNodes(LIMITS.planNodes / LIMITS.listItems);
  if ('ParamRef' in node) return binding.traced(node, bindNumbered(node.ParamRef.number ?? 0, binding));
  if (!('A_Const' in node)) return (stored as Resolved<Expression>).bind(scope);
  return binding.traced(node, bindLiteral(node.A_Const, binding, listLength <= LIFTED_ITEMS));
}

function writtenValue({ ival, fval, sval }: A_Const, binding: Binding): Constant {
  if (ival) return constant(ival.ival ?? 0, Types.int4);
  if (!fval?.fval) return constant(sval?.sval ?? '', Types.unknown);
  const type = typeOfNumber(fval.fval);
  return constant(type.parse(fval.fval, binding.env.context), type);
}

function typeOfNumber(text: string): Type {
  const integer = /^(-?)(\d{1,24}|0[xob][\da-f]{1,64})$/i.exec(text.replaceAll('_', ''));
  if (!integer) return Types.numeric;
  const value = integer[1] ? -BigInt(integer[2]) : BigInt(integer[2]);
  if (BigInt.asIntN(32, value) === value) return Types.int4;
  return BigInt.asIntN(64, value) === value ? Types.int8 : Types.numeric;
}
