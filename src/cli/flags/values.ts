// Flags and the parsers of their values.
import { InvalidArgumentError, Option } from 'commander';
import { SqlError } from '../../base/errors.ts';
import { formatBytes, parseQuantity } from '../../governor/quantity.ts';

/** A flag that can also be given as `STINT_<NAME>` in the environment. */
export function flag(syntax: string, description: string): Option {
  const option = new Option(syntax, description);
  return option.env(`STINT_${option.name().replaceAll('-', '_').toUpperCase()}`);
}

export function nonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

export function integerBetween(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Write a whole number from ${min} to ${max}.`);
  };
}

/** For a value that SQL can set too, and whose parser gives a SqlError. */
export function parsedBy<Value>(parse: (text: string) => Value): (text: string) => Value {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      throw new InvalidArgumentError(`${error.message}. ${error.fields.hint ?? ''}`);
    }
  };
}

/** In ms. A bare number is refused, since some would mean seconds by it. */
export function duration(text: string): number {
  if (/^0$|^\d[\d.]* *(ms|s|min|h)$/i.test(text)) return parsedBy((time) => parseQuantity('time', time, 'ms'))(text);
  throw new InvalidArgumentError('Write 0, or a time with its unit, such as 500ms, 10s or 2min.');
}

export function sizeFrom(minBytes: number): (text: string) => number {
  return (text) => {
    try {
      const bytes = parseQuantity('size', text, 'bytes');
      if (bytes >= minBytes && Number.isSafeInteger(bytes)) return bytes;
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
    throw new InvalidArgumentError(`Write a size of at least ${formatBytes(minBytes)}, such as 512MB or 1.5GB.`);
  };
}
