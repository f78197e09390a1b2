// The arguments that the float and numeric versions of a function both refuse.

import { SqlError, SqlState } from '../../../base/errors.ts';

export function checkLogarithm(sign: number): void {
  if (!(sign <= 0)) return;
  const what = sign === 0 ? 'zero' : 'a negative number';
  throw new SqlError(SqlState.invalidArgumentForLogarithm, `cannot take logarithm of ${what}`);
}

function invalidPower(message: string): SqlError {
  return new SqlError(SqlState.invalidArgumentForPowerFunction, message);
}

export function checkSquareRoot(sign: number): void {
  if (sign < 0) throw invalidPower('cannot take square root of a negative number');
}

export function checkPower(baseSign: number, exponentSign: number, isWholeExponent: boolean): void {
  if (baseSign === 0 && exponentSign < 0) throw invalidPower('zero raised to a negative power is undefined');
  if (baseSign < 0 && !isWholeExponent) {
    throw invalidPower('a negative number raised to a non-integer power yields a complex result');
  }
}

/** `direction` is the sign of the upper bound less the lower. */
export function checkBuckets(count: number, hasNaN: boolean, hasFiniteBounds: boolean, direction: number): void {
  const refuse = (message: string): never => {
    throw new SqlError(SqlState.invalidArgumentForWidthBucketFunction, message);
  };
  if (count <= 0) refuse('count must be greater than zero');
  if (hasNaN) refuse('operand, lower bound, and upper bound cannot be NaN');
  if (!hasFiniteBounds) refuse('lower and upper bounds must be finite');
  if (direction === 0) refuse('lower bound cannot equal upper bound');
}
