// ALTER TABLE's commands for one column of a locked table.

import type { AlterTableCmd, ColumnDef, Constraint, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { NO_ROW } from '../../executor/expressions/evaluator.ts';
import { compileStored, evaluateInSteps, rowFunctionOf } from '../../executor/write/stored-expression.ts';
import { findColumn, missingColumn, requireColumn } from '../../sql/bind/command-names.ts';
import { bodyOf, optionsOf, optionText } from '../../sql/bind/command-syntax.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { volatilityOf } from '../../sql/plan/walk.ts';
import { defaultOf, domainCheckOf } from '../../sql/planner.ts';
import type { Column, Table } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import { storeValue } from '../../sql/schema/tree-walk.ts';
import { checkColumnCount, constraintsOf, defaultFrom, defineValue, identityOf, plainColumn } from './columns.ts';
import { whole } from './dependencies.ts';
import { drop } from './drop.ts';
import type { SchemaEdit } from './edit.ts';
import { changeSequence } from './sequences.ts';
import { rewriteTables } from './table-rows.ts';

/** The parser gives GENERATED ALWAYS as the code of `a`. */
const ALWAYS = '97';

function about(table: Table, { name }: Column): string {
  return `column "${name}" of relation "${table.name}"`;
}

function wrongState(message: string): SqlError {
  return new SqlError(SqlState.objectNotInPrerequisiteState, message);
}

/** Gives the column's constraints, which may name columns that the statement has yet to add. */
export function* addColumn(edit: SchemaEdit, table: Table, command: AlterTableCmd): Task<Constraint[]> {
  const definition = bodyOf(command.def, 'ColumnDef') as ColumnDef;
  if (table.partitionOf) throw new SqlError(SqlState.wrongObjectType, 'cannot add column to a partition');
  const existing = table.columns[findColumn(table, definition.colname)];
  if (existing) {
    if (!command.missing_ok) throw new SqlError(SqlState.duplicateColumn, `${about(table, existing)} already exists`);
    edit.notice(`${about(table, existing)} already exists, skipping`, SqlState.duplicateColumn);
    return [];
  }
  const position = table.columns.length;
  checkColumnCount(position + 1);
  const column = plainColumn(edit, definition);
  for (const member of familyOf(edit.schema, table)) edit.put({ ...member, columns: [...member.columns, column] });
  yield* defineValue(edit, edit.table(table), position, definition);
  yield* fillColumn(edit, edit.table(table), position);
  return constraintsOf(definition, table.name);
}

/** A value that is the same for all existing rows is kept once, in the definition. */
export function* fillColumn(edit: SchemaEdit, table: Table, position: number): Task {
  const { frame, names, schema } = edit;
  const { generated, type, typmod } = table.columns[position];
  const initial = generated ? undefined : defaultOf(table, position, names);
  const source = generated
    ? yield* compileStored(generated, table, names, schema.type(type), typmod)
    : rowFunctionOf(initial as Expression, table);
  // A domain's constraints apply only if there is a row to take the value.
  if (!initial || volatilityOf(initial) === 'volatile' || domainCheckOf(table, position, names)) {
    yield* rewriteTables(edit, familyOf(schema, table), function* (row) {
      return row.with(position, yield* evaluateInSteps(source, row, frame));
    });
    return;
  }
  const value = yield* evaluateInSteps(source, NO_ROW, frame);
  if (value === null) return;
  yield* edit.changeColumn(table, position, { missing: storeValue(value, schema.type(type)) });
}

export function* dropColumn(edit: SchemaEdit, table: Table, { name, missing_ok, behavior }: AlterTableCmd): Task {
  if (missing_ok && findColumn(table, name) < 0) {
    edit.notice(`${missingColumn(table, name).message}, skipping`);
    return;
  }
  const position = requireColumn(table, name);
  if (table.partitionOf) throw new SqlError(SqlState.invalidTableDefinition, `cannot drop inherited column "${name}"`);
  yield* drop(edit, [{ kind: 'column', object: table, position }], behavior === 'DROP_CASCADE');
}

export function* setDefault(
  edit: SchemaEdit,
  table: Table,
  position: number,
  value: Node | undefined,
  only: boolean,
): Task {
  const column = table.columns[position];
  if (column.identity || column.generated !== undefined) {
    throw new SqlError(
      SqlState.syntaxError,
      `${about(table, column)} is ${column.identity ? 'an identity' : 'a generated'} column`,
    );
  }
  yield* edit.changeColumn(table, position, { default: defaultFrom(edit, table, position, value) }, only);
}

export function* dropExpression(edit: SchemaEdit, table: Table, position: number, ifExists: boolean): Task {
  const column = table.columns[position];
  const complaint = `${about(table, column)} is not a generated column`;
  if (table.partitionOf)
    throw new SqlError(SqlState.invalidTableDefinition, 'cannot drop generation expression from inherited column');
  if (column.generated !== undefined)
    yield* edit.changeColumn(table, position, { generated: undefined, isVirtual: undefined });
  else if (ifExists) edit.notice(`${complaint}, skipping`);
  else throw wrongState(complaint);
}

export function* alterIdentity(edit: SchemaEdit, table: Table, position: number, command: AlterTableCmd): Task {
  const column = table.columns[position];
  if (table.partitionOf)
    throw new SqlError(SqlState.invalidTableDefinition, 'cannot change the identity column of a partition');
  if (command.subtype === 'AT_AddIdentity') {
    if (!column.notNull || column.notNull.unchecked)
      throw wrongState(`${about(table, column)} must be declared NOT NULL before identity can be added`);
    if (column.identity) throw wrongState(`${about(table, column)} is already an identity column`);
    if (column.default ?? column.generated) throw wrongState(`${about(table, column)} already has a default value`);
    yield* edit.changeColumn(
      table,
      position,
      identityOf(edit, table, position, bodyOf(command.def, 'Constraint') ?? {}),
    );
  } else if (!column.identity || column.sequence === undefined) {
    const complaint = `${about(table, column)} is not an identity column`;
    if (!command.missing_ok) throw wrongState(complaint);
    edit.notice(`${complaint}, skipping`);
  } else if (command.subtype === 'AT_DropIdentity') {
    yield* edit.changeColumn(table, position, { identity: undefined, sequence: undefined });
    yield* drop(edit, [whole(edit.schema.get('sequence', column.sequence))], false);
  } else {
    const options = optionsOf(bodyOf(command.def, 'List')?.items);
    const when = options.get('generated');
    options.delete('generated');
    if (when)
      yield* edit.changeColumn(table, position, { identity: optionText(when) === ALWAYS ? 'always' : 'by default' });
    changeSequence(edit, edit.schema.get('sequence', column.sequence), options);
  }
}
