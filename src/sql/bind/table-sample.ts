// TABLESAMPLE. A table has no blocks that SQL could see, so both methods choose row by row.

import { hash } from 'node:crypto';
import type { RangeTableSample } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { scalar } from '../functions/routine.ts';
import { filter } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Int8, Type } from '../types/type.ts';
import { callNamed, callOf } from './calls.ts';
import { coerceArgument } from './coercion.ts';
import { callOver } from './ctid.ts';
import { bindExpression } from './expressions.ts';
import { bindItem } from './from.ts';
import { builtinName } from './names.ts';
import { Precomputed, withStartInputs } from './query.ts';
import type { Source } from './relations.ts';
import type { Scope } from './scope.ts';

const { float4, float8, tid, bool } = Types;

function isChosen(_: unknown, percentage: number | null, draw: number): boolean {
  if (percentage !== null && percentage >= 0 && percentage <= 100) return draw * 100 < percentage;
  const problem =
    percentage === null ? 'TABLESAMPLE parameter cannot be null' : 'sample percentage must be between 0 and 100';
  throw new SqlError(SqlState.invalidTablesampleArgument, problem);
}

function drawFor(_: unknown, seed: number | null, row: Int8): number {
  if (seed === null)
    throw new SqlError(SqlState.invalidTablesampleRepeat, 'TABLESAMPLE REPEATABLE parameter cannot be null');
  spend(10);
  return Number.parseInt(hash('md5', `${seed} ${row}`).slice(0, 12), 16) / 2 ** 48;
}

const choice = scalar('sample', [float4, float8], bool, isChosen, { acceptsNull: true });
const repeatableDraw = scalar('draw', [float8, tid], float8, drawFor, { acceptsNull: true });

export function bindTableSample({ relation, method, args = [], repeatable }: RangeTableSample, scope: Scope): Source {
  const { binding } = scope;
  const source = bindItem(relation ?? { List: {} }, scope);
  const [{ target, inner }] = source.ranges;
  if (!target || inner) {
    const message = 'TABLESAMPLE clause can only be applied to tables and materialized views';
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const name = builtinName(method);
  if (name !== 'system' && name !== 'bernoulli')
    throw new SqlError(SqlState.undefinedObject, `tablesample method ${name} does not exist`);
  if (args.length !== 1) {
    const message = `tablesample method ${name} requires 1 argument, not ${args.length}`;
    throw new SqlError(SqlState.invalidTablesampleArgument, message);
  }
  const start = new Precomputed(binding);
  const argument = (node: typeof repeatable, type: Type, construct: string): Expression =>
    start.take(coerceArgument(bindExpression(node, scope.within({ name: 'TABLESAMPLE' })), type, construct, binding));
  const percentage = argument(args[0], float4, 'TABLESAMPLE');
  const key = target.table.key.map(
    (at): Expression => ({ kind: 'column', id: target.row[at], type: source.plan.columns[at].type }),
  );
  const draw = repeatable
    ? callOf(
        { routine: repeatableDraw, types: { args: [float8, tid], result: float8 } },
        [argument(repeatable, float8, 'REPEATABLE'), callOver(key)],
        binding,
      )
    : callNamed('random', [], binding);
  const chosen = callOf(
    { routine: choice, types: { args: [float4, float8], result: bool } },
    [percentage, draw],
    binding,
  );
  return { ...source, plan: withStartInputs(filter(source.plan, [chosen]), start) };
}
