// The errors that many types and functions share.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';

const QUOTED_CHARACTERS = 1000;

/** A user's text for a message, cut so that a huge input does not make a huge error. */
export function quoted(text: string): string {
  return text.length > QUOTED_CHARACTERS ? `"${text.slice(0, QUOTED_CHARACTERS)}..."` : `"${text}"`;
}

export function invalidInput(sqlName: string, text: string): SqlError {
  return new SqlError(SqlState.invalidTextRepresentation, `invalid input syntax for type ${sqlName}: ${quoted(text)}`);
}

export function invalidParameter(message: string): SqlError {
  return new SqlError(SqlState.invalidParameterValue, message);
}

export function outOfRange(message: string): SqlError {
  return new SqlError(SqlState.numericValueOutOfRange, message);
}

export function divisionByZero(): SqlError {
  return new SqlError(SqlState.divisionByZero, 'division by zero');
}

export function checkBinaryLength(bytes: Buffer, length: number): void {
  if (bytes.length < length) throw new SqlError(SqlState.protocolViolation, 'insufficient data left in message');
  if (bytes.length > length) throw new SqlError(SqlState.invalidBinaryRepresentation, 'incorrect binary data format');
}

/** Called with the size that a value would have, before it is built. */
export function checkValueSize(sizeBytes: number): void {
  if (sizeBytes > LIMITS.valueBytes) throw overLimit('the size of a value in bytes', sizeBytes, LIMITS.valueBytes);
}
