// The error for a row that a view WITH CHECK OPTION does not show.

import { SqlError, SqlState } from '../../base/errors.ts';
import { scalar } from '../functions/routine.ts';
import { reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { PlanColumn } from '../plan/plan.ts';
import { type Table, type View, visiblePositions } from '../schema/objects.ts';
import { isRowSecurityActive } from '../schema/policies.ts';
import { hasPrivilege, Privilege } from '../schema/privileges.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Row } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { rowOf } from './composites.ts';

const SHOWN_CHARACTERS = 64;

/** It shows the table's row only to a role that could read it. */
export function checkOptionFailure(
  view: View,
  table: Table,
  columns: readonly PlanColumn[],
  { env }: Binding,
): Expression {
  const maySee = hasPrivilege(env, table, Privilege.SELECT) && !isRowSecurityActive(env, table);
  const shown = maySee ? visiblePositions(table).map((position) => columns[position]) : [];
  const row = rowOf(shown.map((column) => ({ name: column.name, value: reference(column) })));
  const routine = scalar(
    'violate check option',
    [row.type],
    Types.bool,
    (context, values: Row) => {
      const texts = values.map((value, i) => {
        const text = value === null ? 'null' : shown[i].type.format(value, context);
        return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text;
      });
      throw new SqlError(SqlState.withCheckOptionViolation, `new row violates check option for view "${view.name}"`, {
        detail: maySee ? `Failing row contains (${texts.join(', ')}).` : undefined,
      });
    },
    { volatility: 'volatile' },
  );
  return {
    kind: 'call',
    callee: { routine, types: { args: [row.type], result: Types.bool } },
    args: [row],
    type: Types.bool,
  };
}
