// The functions by which tools and triggers ask about routines and triggers.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Oid } from '../schema/tree.ts';
import { SUPPRESS_UPDATES } from '../schema/triggers.ts';
import { Types } from '../types/registry/builtin.ts';
import { inSession, type Library, pausing, scalar } from './routine.ts';

/** The endings of the `pg_get_function` family's names. */
const ROUTINE_PARTS = ['def', '_arguments', '_identity_arguments', '_result', '_sqlbody'] as const;
export type RoutinePart = (typeof ROUTINE_PARTS)[number];

const { bool, int4, oid, text } = Types;
const stable = { volatility: 'stable' } as const;

function calledDirectly(): never {
  throw new SqlError(SqlState.triggerProtocolViolated, `${SUPPRESS_UPDATES}: must be called as trigger`);
}

export const routineFunctions: Library = {
  functions: [
    ...ROUTINE_PARTS.map((part) =>
      scalar(
        `pg_get_function${part}`,
        [oid],
        text,
        inSession(({ catalog }, id: Oid) => catalog.routineDefinition(id, part)),
        stable,
      ),
    ),
    scalar(
      'pg_get_function_arg_default',
      [oid, int4],
      text,
      inSession(({ catalog }, id: Oid, number: number) => catalog.parameterDefault(id, number)),
      stable,
    ),
    ...[[oid], [oid, bool]].map((args) =>
      pausing(
        'pg_get_triggerdef',
        args,
        text,
        inSession(({ catalog }, id: Oid, pretty = false) => catalog.triggerDefinition(id, pretty)),
        stable,
      ),
    ),
    scalar(
      'pg_trigger_depth',
      [],
      int4,
      inSession(({ routines }) => routines.triggerDepth),
      stable,
    ),
    scalar(SUPPRESS_UPDATES, [], Types.trigger, calledDirectly, { volatility: 'volatile' }),
  ],
};
