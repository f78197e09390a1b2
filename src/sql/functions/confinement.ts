// Built-in functions that a view, default, check or policy calls run as stored code, just as a tenant's routine does.

import { DerivedFrame } from './derived-frame.ts';
import type { CallFrame, CallTypes, Resolved, Routine, SessionCallFrame } from './routine.ts';

/** The families that can ask about, or act on, the session or more than its database. */
export const REACHES_OUT = /^(pg_|has_|to_reg|set_config$|current_query$|shobj_)/;

class StoredCodeFrame extends DerivedFrame {
  override inSession(): SessionCallFrame {
    return this.frame.inSession().asStoredCode();
  }
}

const confined = new WeakMap<Routine, Routine>();

export function asStoredCall<R extends Routine>(callee: Resolved<R>): Resolved<R> {
  const routine: Routine = callee.routine;
  if (routine.kind === 'aggregate' || routine.kind === 'window') return callee;
  if ((routine.volatility ?? 'immutable') === 'immutable' || !REACHES_OUT.test(routine.name)) return callee;
  const bind = (types: CallTypes) => {
    const body = routine.bind(types);
    return (context: CallFrame, ...args: never[]) => body(new StoredCodeFrame(context.memory, context), ...args);
  };
  if (!confined.has(routine)) confined.set(routine, { ...routine, bind } as Routine);
  return { ...callee, routine: confined.get(routine) as R };
}
