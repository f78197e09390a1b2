// NOT NULL constraints. A column has at most one, and its partitions have a copy unless they had their own.

import type { Constraint } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { NotNull, Table } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import type { SchemaEdit } from './edit.ts';
import { chooseConstraintName, claimConstraintName } from './naming.ts';
import { containsNulls, findLeafWith } from './table-rows.ts';

/** Without a constraint, it is the one that a primary key implies. */
export function* addNotNull(edit: SchemaEdit, table: Table, position: number, constraint: Constraint = {}): Task {
  const { schema } = edit;
  const { conname: name, skip_validation: unchecked, is_no_inherit: noInherit } = constraint;
  const column = edit.table(table).columns[position];
  checkInheritable(table, noInherit);
  if (column.notNull) {
    if ((column.notNull.unchecked && !unchecked) || column.notNull.noInherit !== noInherit) {
      const message = `column "${column.name}" already has the NOT NULL constraint "${column.notNull.name}", of another kind`;
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message, {
        hint: 'Use VALIDATE CONSTRAINT or ALTER CONSTRAINT on that one.',
      });
    }
    if (name === undefined || name === column.notNull.name) return;
    return yield* changeNotNull(edit, table, position, { name: claimConstraintName(schema, table, name) });
  }
  const notNull = {
    oid: edit.newOid(),
    name: chooseConstraintName(schema, table, name, [column.name], 'not_null'),
    ...{ unchecked, noInherit },
  };
  if (!unchecked) yield* validateNotNull(edit, table, position);
  for (const member of familyOf(schema, edit.table(table))) {
    if (!member.columns[position].notNull) yield* edit.changeColumn(member, position, { notNull }, true);
  }
}

export function checkInheritable({ partitioning }: Table, noInherit: boolean | undefined): void {
  if (noInherit && partitioning)
    throw new SqlError(SqlState.featureNotSupported, 'not-null constraints on partitioned tables cannot be NO INHERIT');
}

export function* setNotNull(edit: SchemaEdit, table: Table, position: number): Task {
  const { notNull } = table.columns[position];
  if (!notNull) yield* addNotNull(edit, table, position);
  else if (notNull.unchecked) yield* validateNotNull(edit, table, position);
}

export function* validateNotNull(edit: SchemaEdit, table: Table, position: number): Task {
  const leaf = yield* findLeafWith(edit, table, 1, (row) => row[position] === null);
  if (leaf) throw containsNulls(edit, leaf, position);
  for (const member of familyOf(edit.schema, edit.table(table))) {
    if (member.columns[position].notNull?.unchecked)
      yield* changeNotNull(edit, member, position, { unchecked: undefined });
  }
}

/** Changes this table's alone. */
export function changeNotNull(edit: SchemaEdit, table: Table, position: number, change: Partial<NotNull>): Task {
  const notNull = { ...(edit.table(table).columns[position].notNull as NotNull), ...change };
  return edit.changeColumn(table, position, { notNull }, true);
}

export function* dropNotNull(edit: SchemaEdit, table: Table, position: number): Task {
  const { schema } = edit;
  const column = table.columns[position];
  if (column.identity)
    throw new SqlError(
      SqlState.syntaxError,
      `column "${column.name}" of relation "${table.name}" is an identity column`,
    );
  const keys = familyOf(schema, table).flatMap((member) =>
    schema.indexesOf(member).filter(({ constraint }) => constraint === 'primary'),
  );
  if (keys.some(({ parts }) => parts.some((part) => 'column' in part && part.column === position))) {
    throw new SqlError(SqlState.invalidTableDefinition, `column "${column.name}" is in a primary key`);
  }
  if (table.partitionOf && schema.get('table', table.partitionOf.parent).columns[position].notNull) {
    throw new SqlError(SqlState.invalidTableDefinition, `column "${column.name}" is marked NOT NULL in parent table`);
  }
  yield* edit.changeColumn(table, position, { notNull: undefined });
}
