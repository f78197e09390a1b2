// The errors for rows that break a constraint, with PostgreSQL's details and fields.

import { type ErrorFields, SqlError, SqlState } from '../../base/errors.ts';
import { printExpression } from '../../sql/print/terms.ts';
import { positionsIn } from '../../sql/schema/edges.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { type Index, type KeySource, type Table, visiblePositions } from '../../sql/schema/objects.ts';
import { lineageOf, typeOfSource } from '../../sql/schema/partitions.ts';
import { isRowSecurityActive } from '../../sql/schema/policies.ts';
import { hasColumnPrivilege, Privilege } from '../../sql/schema/privileges.ts';
import type { Spans } from '../../sql/types/range/spans.ts';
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

/** Whether an error may show values of the column. A partition's may be read through any table above it. */
function mayShow({ names }: WriteFrame, table: Table, position: number): boolean {
  const lineage = lineageOf(names.schema, table);
  if (lineage.some((member) => isRowSecurityActive(names, member))) return false;
  return lineage.some((member) => hasColumnPrivilege(names, member, position, Privilege.SELECT));
}

/** `(a, b)=(1, 2)`, or undefined if the current role may not see those. */
export function describeKey(
  frame: WriteFrame,
  table: Table,
  sources: readonly KeySource[],
  values: readonly Value[],
  equals = '=',
): string | undefined {
  if (!positionsIn(sources).every((position) => mayShow(frame, table, position))) return undefined;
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
  const all = visiblePositions(table);
  const shown = all.filter((position) => mayShow(frame, table, position));
  if (shown.length === 0 && all.length > 0) return fieldsOf(frame, table);
  const names =
    shown.length < all.length ? `(${shown.map((position) => table.columns[position].name).join(', ')}) = ` : '';
  const texts = shown.map((position) =>
    show(frame, frame.names.schema.type(table.columns[position].type), row[position], ROW_VALUE_CHARACTERS),
  );
  return { ...fieldsOf(frame, table), detail: `Failing row contains ${names}(${texts.join(', ')}).` };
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
    detail: described && `Partition key of the failing row contains ${described}.`,
  });
}

export function uniqueViolation(frame: WriteFrame, table: Table, index: Index, values: readonly Value[]): SqlError {
  const described = describeKey(frame, table, index.parts, values);
  return new SqlError(SqlState.uniqueViolation, `duplicate key value violates unique constraint "${index.name}"`, {
    ...fieldsOf(frame, table),
    constraint: index.name,
    detail: described && `Key ${described} already exists.`,
  });
}

export function exclusionViolation(
  frame: WriteFrame,
  table: Table,
  index: Index,
  values: readonly Value[],
  existing: readonly Value[],
): SqlError {
  const [own, other] = [values, existing].map((each) => describeKey(frame, table, index.parts, each));
  return new SqlError(
    SqlState.exclusionViolation,
    `conflicting key value violates exclusion constraint "${index.name}"`,
    {
      ...fieldsOf(frame, table),
      constraint: index.name,
      detail: own ? `Key ${own} conflicts with existing key ${other}.` : 'Key conflicts with existing key.',
    },
  );
}

/** An empty range overlaps nothing, so a key WITHOUT OVERLAPS could not tell two such rows apart. */
export function refuseEmptyPeriod(table: Table, { constraint, method, parts }: Index, values: readonly Value[]): void {
  const period = parts[parts.length - 1];
  if (constraint === 'exclusion' || !method || !('column' in period) || (values.at(-1) as Spans).length > 0) return;
  const column = table.columns[period.column].name;
  const message = `empty WITHOUT OVERLAPS value found in column "${column}" in relation "${table.name}"`;
  throw new SqlError(SqlState.checkViolation, message);
}

export function concurrentWrite(what: 'update' | 'delete'): SqlError {
  return new SqlError(SqlState.serializationFailure, `could not serialize access due to concurrent ${what}`);
}
