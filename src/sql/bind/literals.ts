import type { A_Const } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { constant } from '../plan/build.ts';
import type { Constant } from '../plan/expression.ts';
import { Types } from '../types/catalog.ts';
import type { Type } from '../types/type.ts';
import type { Binding } from './binding.ts';

/** A number takes the smallest type that holds it. A quoted string has none until its place gives it one. */
export function bindLiteral(node: A_Const, binding: Binding): Constant {
  if (node.bsval) throw unsupported('bit strings', node.location);
  if (node.boolval) return constant(node.boolval.boolval ?? false, Types.bool);
  if (node.isnull) return constant(null, Types.unknown);
  spend(4);
  const literal = writtenValue(node, binding);
  if (!binding.inStoredText) binding.parameters.written(literal, node.location ?? 0);
  return literal;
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
