// VARIADIC before the last argument of a built-in function: the elements of an array stand for the listed arguments.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Type, Value } from '../../types/type.ts';
import type { CallFrame, Resolved, ScalarRoutine } from '../routine.ts';
import { resolveFunction } from './resolve.ts';

export function resolveSpread(name: string, types: readonly Type[]): Resolved {
  const last = types[types.length - 1];
  const listed = last === Types.unknown ? Types.text : last.element;
  if (!listed) throw new SqlError(SqlState.datatypeMismatch, 'VARIADIC argument must be an array');
  const { routine, types: sample } = resolveFunction(name, types.with(-1, listed));
  if (!routine.variadic) return resolveFunction(name, types);
  if (routine.kind !== 'scalar' || routine.castsToText) throw unsupported(`VARIADIC in a call of ${name}`);
  const fixed = sample.args.slice(0, -1);
  const element = sample.args[fixed.length];
  const body = (context: CallFrame, ...args: Value[]): Value => {
    const elements = args.pop() as Value[] | null;
    // Only format takes a missing array for an empty one.
    if (elements === null && name !== 'format') return null;
    const all = args.concat(elements ?? []);
    if (all.length > LIMITS.spreadArguments)
      throw overLimit(`the number of arguments of ${name}`, all.length, LIMITS.spreadArguments);
    if (!routine.acceptsNull && all.includes(null)) return null;
    const argTypes = all.map((_, at) => fixed[at] ?? element);
    return routine.bind({ args: argTypes, result: sample.result })(context, ...(all as never[]));
  };
  const args = [...fixed, arrayOf(element)];
  const spread: ScalarRoutine = { ...routine, args, variadic: false, bind: () => body };
  return { routine: spread, types: { args, result: sample.result } };
}
