// The errors for rows that break a constraint, with PostgreSQL's details and fields.

import { type ErrorFields, SqlError, SqlState } from '../../base/errors.ts';
import { printExpression } from '../../sql/print/terms.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { type Index, type KeySource, type Table, visiblePositions } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Type, Value } from '../../sql/types/type.ts';
import type { WriteFrame } from '../frame.ts';

const ROW_VALUE_CHARACTERS = 64;
const KEY_VALUE_CHARACTERS = 4096;

export function fieldsOf(frame: WriteFrame, table: Table): ErrorFields {
  return { schema: frame.names.schema.get('namespace', table.namespace).name, table: table.name };
}

function show(frame: WriteFrame, type: Type, value: Value, characters: number): string {
  const text = value === null ? 'null' : type.format(value, frame);
  return text.length > characters ? `${text.slice(0, characters)}...` : text;
}

/** `(a, b)=(1, 2)` */
export function describeKey(
  frame: WriteFrame,
  table: Table,
  sources: readonly KeySource[],
  values: readonly Value[],
  equals = '=',
): string {
  const names = sources.map((part) =>
    'column' in part
      ? quoteName(table.columns[part.column].name)
      : printExpression(part.expression.tree, table, { env: frame.names, pretty: true }),
  );
  const texts = sources.map((part, i) =>
    show(frame, typeOfSource(frame.names.schema, table, part), values[i], KEY_VALUE_CHARACTERS),
  );
  return `(${names.join(', ')})${equals}(${texts.join(', ')})`;
}

function failingRow(frame: WriteFrame, table: Table, row: readonly Value[]): ErrorFields {
  const texts = visiblePositions(table).map((position) =>
    show(frame, frame.names.schema.type(table.columns[position].type), row[position], ROW_VALUE_CHARACTERS),
  );
  return { ...fieldsOf(frame, table), detail: `Failing row contains (${texts.join(', ')}).` };
}

export function nullViolation(frame: WriteFrame, table: Table, position: number, row: readonly Value[]): SqlError {
  const column = table.columns[position].name;
  const message = `null value in column "${column}" of relation "${table.name}" violates not-null constraint`;
  return new SqlError(SqlState.notNullViolation, message, { ...failingRow(frame, table, row), column });
}

export function checkViolation(frame: WriteFrame, table: Table, constraint: string, row: readonly Value[]): SqlError {
  const message = `new row for relation "${table.name}" violates check constraint "${constraint}"`;
  return new SqlError(SqlState.checkViolation, message, { ...failingRow(frame, table, row), constraint });
}

export function partitionViolation(frame: WriteFrame, table: Table, row: readonly Value[]): SqlError {
  const message = `new row for relation "${table.name}" violates partition constraint`;
  return new SqlError(SqlState.checkViolation, message, failingRow(frame, table, row));
}

export function noPartition(frame: WriteFrame, table: Table, key: readonly Value[]): SqlError {
  const described = describeKey(frame, table, table.partitioning?.key ?? [], key, ' = ');
  return new SqlError(SqlState.checkViolation, `no partition of relation "${table.name}" found for row`, {
    ...fieldsOf(frame, table),
    detail: `Partition key of the failing row contains ${described}.`,
  });
}

export function uniqueViolation(frame: WriteFrame, table: Table, index: Index, values: readonly Value[]): SqlError {
  return new SqlError(SqlState.uniqueViolation, `duplicate key value violates unique constraint "${index.name}"`, {
    ...fieldsOf(frame, table),
    constraint: index.name,
    detail: `Key ${describeKey(frame, table, index.parts, values)} already exists.`,
  });
}

export function concurrentWrite(what: 'update' | 'delete'): SqlError {
  return new SqlError(SqlState.serializationFailure, `could not serialize access due to concurrent ${what}`);
}
