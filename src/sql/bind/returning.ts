// RETURNING, which can name the row as it was and as it is.

import type { ReturningClause } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { lockerId } from '../functions/transaction-ids.ts';
import { constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Query } from './query.ts';
import type { Range, Scope } from './scope.ts';
import { bindOutputs } from './select.ts';

type Version = 'old' | 'new';

/** Stands for the row that an INSERT replaced or that a DELETE left: a NULL, whose columns are NULL too. */
export function absentRow({ values, rowType }: Range): Range {
  return {
    // A view's column is bound only if it is asked for.
    values: values.map((column) => ({
      name: column.name,
      get value() {
        return constant(null, column.value.type);
      },
    })),
    rowType,
    presence: constant(null, Types.bool),
    tableOid: () => constant(null, Types.oid),
    ctid: () => constant(null, Types.tid),
    nullable: true,
  };
}

/** In PostgreSQL a row that ON CONFLICT updated keeps its lock in `xmax`, so `xmax = 0` tells which rows were inserted. */
export function withXmax(written: Range, { presence }: Range): Range {
  if (!written.tableOid || !presence) return written;
  const types = { args: [], result: Types.xid };
  const locker: Expression = { kind: 'call', callee: { routine: lockerId, types }, args: [], type: Types.xid };
  const args = [test('isNull', presence), constant(0, Types.xid), locker];
  return { ...written, xmax: () => ({ kind: 'case', args, type: Types.xid }) };
}

export function bindReturning(
  clause: ReturningClause | undefined,
  input: Plan,
  versions: Readonly<Record<Version, Range>>,
  outer: Scope,
): Query {
  if (!clause) return { input, outputs: [] };
  const named = [...aliasesOf(clause, outer)].map(([version, alias]) => ({
    ...versions[version],
    values: wherePresent(versions[version]),
    alias,
    qualifiedOnly: true,
  }));
  const scope = outer.seeing([...outer.ranges, ...named]).within({ name: 'RETURNING' });
  return { input, outputs: bindOutputs(clause.exprs, scope) };
}

/** `old` and `new` go by those names unless WITH gives others, or something else has the name. */
/** A view's computed column is NULL with the rest of a row that is not there. */
function wherePresent({ values, presence, nullable }: Range): Range['values'] {
  if (!presence || !nullable) return values;
  return values.map((column) => ({
    name: column.name,
    get value(): Expression {
      const { value } = column;
      if (value.kind === 'column') return value;
      return { kind: 'case', args: [test('isNull', presence), constant(null, value.type), value], type: value.type };
    },
  }));
}

function aliasesOf({ options = [] }: ReturningClause, { ranges }: Scope): Map<Version, string> {
  const aliases = new Map<Version, string>();
  const isTaken = (name: string): boolean =>
    ranges.some(({ alias }) => alias === name) || [...aliases.values()].includes(name);
  for (const node of options) {
    const { option, value = '', location } = 'ReturningOption' in node ? node.ReturningOption : {};
    const version = option === 'RETURNING_OPTION_NEW' ? 'new' : 'old';
    if (aliases.has(version))
      throw new SqlError(SqlState.syntaxError, `${version.toUpperCase()} cannot be specified multiple times`, {
        location,
      });
    if (isTaken(value))
      throw new SqlError(SqlState.duplicateAlias, `table name "${value}" specified more than once`, { location });
    aliases.set(version, value);
  }
  for (const version of ['old', 'new'] as const) {
    if (!aliases.has(version) && !isTaken(version)) aliases.set(version, version);
  }
  return aliases;
}
