// Reads the values of a Bind message.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { sliceOver, type Task } from '../base/task.ts';
import { receiveValue } from '../sql/types/binary-forms.ts';
import type { FormatContext, Type, Value } from '../sql/types/type.ts';
import type { ParameterInput, ResultFormats, ResultShape } from './protocol/contract.ts';
import { PORTAL_BYTES } from './state/portals.ts';
import type { Statement } from './statements/statement.ts';

/** A portal's cost apart from the text of its values, which may grow a few times over when it is read. */
const VALUE_BYTES = 32;
const BYTES_PER_CHARACTER = 4;

export function checkParameterCount(name: string, types: readonly Type[], inputs: readonly ParameterInput[]): void {
  if (inputs.length === types.length) return;
  throw new SqlError(
    SqlState.protocolViolation,
    `bind message supplies ${inputs.length} parameters, but prepared statement "${name}" requires ${types.length}`,
  );
}

export function* readParameters(
  portal: string,
  types: readonly Type[],
  inputs: readonly ParameterInput[],
  context: FormatContext,
): Task<Value[]> {
  const values: Value[] = [];
  try {
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const { sliced } = types[i];
      if (input === null) values.push(null);
      else if (typeof input !== 'string' && context.converter)
        values.push(yield* receiveValue(types[i], input, context.converter));
      else if (sliced)
        values.push(yield* typeof input === 'string' ? sliced.parse(input, context) : sliced.receive(input, context));
      else values.push(typeof input === 'string' ? types[i].parse(input, context) : types[i].receive(input));
      if (sliceOver(1 + ((input?.length ?? 0) >> 5))) yield;
    }
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const where = `${portal === '' ? 'unnamed portal' : `portal "${portal}"`} parameter $${values.length + 1}`;
    throw new SqlError(error.code, error.message, { ...error.fields, where });
  }
  return values;
}

/** A small unnamed portal is free, as a short unnamed statement is. */
export function bytesToBind(portal: string, inputs: readonly ParameterInput[]): number {
  let bytes = 0;
  for (const input of inputs) bytes += VALUE_BYTES + BYTES_PER_CHARACTER * (input?.length ?? 0);
  return portal === '' && bytes <= LIMITS.inlineParseBytes ? 0 : PORTAL_BYTES + 2 * portal.length + bytes;
}

export function shapeOf(statement: Statement | undefined, formats: ResultFormats): ResultShape | undefined {
  const columns = statement?.columns;
  if (!columns) return undefined;
  if (formats.length <= 1 || formats.length === columns.length) return { columns, formats };
  const message = `bind message has ${formats.length} result formats but query has ${columns.length} columns`;
  throw new SqlError(SqlState.protocolViolation, message);
}
