// The signatures of the window functions. The window operator computes them.

import { Types } from '../types/registry/builtin.ts';
import type { Formal, Library, WindowRoutine } from './routine.ts';

const { int4, int8, float8 } = Types;

function window(name: string, args: readonly Formal[], result: Formal): WindowRoutine {
  return { kind: 'window', name, args, result };
}

export const windowFunctions: Library = {
  functions: [
    ...['row_number', 'rank', 'dense_rank'].map((name) => window(name, [], int8)),
    ...['percent_rank', 'cume_dist'].map((name) => window(name, [], float8)),
    window('ntile', [int4], int4),
    ...['lag', 'lead', 'first_value', 'last_value'].map((name) => window(name, ['anyelement'], 'anyelement')),
    ...['lag', 'lead', 'nth_value'].map((name) => window(name, ['anyelement', int4], 'anyelement')),
    ...['lag', 'lead'].map((name) => window(name, ['anyelement', int4, 'anyelement'], 'anyelement')),
  ],
};
