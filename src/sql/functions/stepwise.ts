// Scalar functions that work through a value of any length. Like `shortOrPausing`, but a long value is reserved.

import { atOnceIfShort, type Task } from '../../base/task.ts';
import { approximateBytes } from '../types/array-size.ts';
import type { Value } from '../types/type.ts';
import type { Body, CallFrame, CallTypes, Formal, ScalarRoutine } from './routine.ts';

const UNRESERVED_BYTES = 64 * 1024;

function* holding({ memory }: CallFrame, bytes: number, start: () => Task<Value>): Task<Value> {
  memory.reserve(bytes);
  try {
    return yield* start();
  } finally {
    memory.release(bytes);
  }
}

/** The body must never wait, and may be abandoned and started again. */
export function inStepsIfLong(body: Body<Task<Value>>): Body<Value> {
  return (context, ...args) => {
    const start = (): Task<Value> => body(context, ...args);
    // The arguments, and a result of about their size, are alive across its pauses.
    const bytes = 2 * approximateBytes(args);
    return atOnceIfShort(bytes <= UNRESERVED_BYTES ? start : () => holding(context, bytes, start));
  };
}

type Traits = Pick<ScalarRoutine, 'volatility' | 'acceptsNull' | 'variadic'>;

/** For a body that depends on the call's types. */
export function stepwiseOver(
  name: string,
  args: readonly Formal[],
  result: Formal,
  bind: (types: CallTypes) => Body<Task<Value>>,
  traits?: Traits,
): ScalarRoutine {
  return {
    kind: 'scalar',
    name,
    args,
    result,
    ...traits,
    mayBeLong: true,
    bind: (types) => inStepsIfLong(bind(types)),
  };
}

export function stepwise(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: Body<Task<Value>>,
  traits?: Traits,
): ScalarRoutine {
  return stepwiseOver(name, args, result, () => body, traits);
}

/** `quick` answers the common calls of a function of two arguments, and gives undefined for the rest. */
export function withShortcut(
  routine: ScalarRoutine,
  makeQuick: () => (a: never, b: never) => Value | undefined,
): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = (types) => {
    const [body, quick] = [routine.bind(types), makeQuick()];
    return (context, a, b) => {
      const value = quick(a, b);
      return value === undefined ? body(context, a, b) : value;
    };
  };
  return { ...routine, bind };
}

/** For what is worked out from an argument that is nearly always the same in each row. */
export function keepingLast<Arg, Result>(compute: (arg: Arg) => Result): (arg: Arg) => Result {
  let last: { readonly arg: Arg; readonly result: Result } | undefined;
  return (arg) => {
    if (!last || last.arg !== arg) last = { arg, result: compute(arg) };
    return last.result;
  };
}
