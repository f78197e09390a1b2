// The labels of an enum. An argument only names the type, so it may be NULL.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { labelsOf } from '../types/enum.ts';
import type { Value } from '../types/type.ts';
import type { Formal, Library, ScalarRoutine } from './routine.ts';

type Labels = readonly string[];

function ofLabels(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: (labels: Labels, ...args: never[]) => Value,
): ScalarRoutine {
  const bind: ScalarRoutine['bind'] =
    (types) =>
    (_, ...values) =>
      body(labelsOf(types.args[0]), ...values);
  return { kind: 'scalar', name, args, result, volatility: 'stable', acceptsNull: true, bind };
}

function labelAt(labels: Labels, index: number): string {
  const label = labels.at(index);
  if (label === undefined) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'the enum contains no values');
  return label;
}

function range(labels: Labels, first: string | null, last: string | null): Labels {
  spend(labels.length >> 2);
  return labels.slice(first === null ? 0 : labels.indexOf(first), last === null ? undefined : labels.indexOf(last) + 1);
}

export const enumFunctions: Library = {
  functions: [
    ofLabels('enum_first', ['anyenum'], 'anyenum', (labels) => labelAt(labels, 0)),
    ofLabels('enum_last', ['anyenum'], 'anyenum', (labels) => labelAt(labels, -1)),
    ofLabels('enum_range', ['anyenum'], 'anyarray', (labels) => labels),
    ofLabels('enum_range', ['anyenum', 'anyenum'], 'anyarray', range),
  ],
};
