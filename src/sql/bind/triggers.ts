// The names that only triggers have: OLD and NEW in a WHEN condition, and transition tables in a function's statements.

import type { Alias, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { type CallFrame, setOf } from '../functions/routine.ts';
import { reference } from '../plan/build.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import type { Table } from '../schema/objects.ts';
import type { StoredExpression } from '../schema/tree.ts';
import { OLD_ROW } from '../schema/triggers.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Row } from '../types/type.ts';
import { Binding } from './binding.ts';
import { rowOfRange } from './composites.ts';
import { bindCondition } from './expressions.ts';
import { rangeOverTable, type Source, sourceOver, tableColumns } from './relations.ts';
import { Scope } from './scope.ts';
import { termNode } from './stored-terms.ts';

export interface BoundCondition {
  readonly condition: Expression;
  /** The table's columns in the old row, and then in the new one. */
  readonly layout: readonly ColumnId[];
}

export function bindWhen(
  written: Node | StoredExpression,
  table: Table,
  env: NameEnvironment,
  binding = new Binding(env),
): BoundCondition {
  const root = Scope.root(binding, { name: 'trigger WHEN condition', noSubqueries: true });
  const rows = [tableColumns(table, root), tableColumns(table, root)];
  const ranges = ['old', 'new'].map((aliasname, i) => rangeOverTable(table, rows[i], { aliasname }, root));
  const node =
    'tree' in written
      ? termNode(written.tree, {
          column: ({ source = OLD_ROW, position }) => reference(rows[source - OLD_ROW][position]),
          wholeRow: ({ source = OLD_ROW }, scope) => rowOfRange(ranges[source - OLD_ROW], scope),
          tableOid: ({ source = OLD_ROW }) => ranges[source - OLD_ROW].tableOid?.() as Expression,
          query() {
            throw new Error('a WHEN condition has no subqueries');
          },
        })
      : written;
  return { condition: bindCondition(node, root.seeing(ranges), 'WHEN'), layout: rows.flat().map(({ id }) => id) };
}

/** Undefined unless the statement is one of a trigger's function, and REFERENCING gave this name. */
export function bindTransitionTable(name: string, alias: Alias, scope: Scope): Source | undefined {
  const { binding } = scope;
  const { variables, context } = binding.env;
  const rowType = variables && context.inSession().routines.transitionTable(name)?.rowType;
  if (!rowType) return undefined;
  const read = (frame: CallFrame): Iterable<Row> => {
    const table = frame.inSession().routines.transitionTable(name);
    if (table?.rowType === rowType) return table.read();
    throw new SqlError(SqlState.undefinedTable, `the transition table "${name}" is out of reach`);
  };
  const outputs = rowType.fields ?? [];
  const routine = {
    ...setOf(`transition table ${name}`, [], Types.record, read, { outputs }),
    volatility: 'stable',
  } as const;
  const columns = outputs.map((field) => binding.newDeclared(field));
  for (const [i, { typmod = -1 }] of outputs.entries()) binding.sources[columns[i].id] = { typmod };
  const calls = [{ callee: { routine, types: { args: [], result: Types.record } }, args: [] }];
  const { plan, ranges } = sourceOver({ kind: 'functionScan', calls, ordinality: false, columns }, alias, scope);
  return { plan, ranges: [{ ...ranges[0], rowType: rowType.oid }] };
}
