// The commonest types in their usual spelling, read and written as bytes with no string in between.
// Whatever is declined here goes through the type's own `parse` or `format`, with the same result.

import type { ByteWriter } from '../../base/bytes.ts';
import {
  readPlainDate,
  readPlainTimestamp,
  writePlainDate,
  writePlainTimestamp,
} from '../../sql/types/datetime/plain.ts';
import type { Decimal } from '../../sql/types/numeric/decimal.ts';
import {
  readPlainDecimal,
  readPlainInteger,
  writePlainDecimal,
  writePlainInteger,
} from '../../sql/types/numeric/plain.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Datum, Type } from '../../sql/types/type.ts';
import type { CopyOptions } from './options.ts';

/** `text` is for the types whose value is its own text. */
export type PlainForm = 'int2' | 'int4' | 'int8' | 'numeric' | 'date' | 'timestamp' | 'text' | 'none';

const FORMS = new Map<Type, PlainForm>([
  [Types.int2, 'int2'],
  [Types.int4, 'int4'],
  [Types.int8, 'int8'],
  [Types.numeric, 'numeric'],
  [Types.date, 'date'],
  [Types.timestamp, 'timestamp'],
  [Types.text, 'text'],
  [Types.varchar, 'text'],
  [Types.bpchar, 'text'],
]);
const PLAIN_CHARACTERS = /^[\d .:T-]+$/;

/** Numbers and times have no plain form under options that could make one need quotes, or take it for a marker. */
export function plainFormOf(type: Type, options: CopyOptions): PlainForm {
  const { delimiter, quote, nullText, defaultText = '' } = options;
  const form = FORMS.get(type) ?? 'none';
  return form !== 'text' && [delimiter, quote, nullText, defaultText].some((text) => PLAIN_CHARACTERS.test(text))
    ? 'none'
    : form;
}

export function readPlain(form: PlainForm, bytes: Buffer, start: number, end: number): Datum | undefined {
  switch (form) {
    case 'int2':
      return readPlainInteger(bytes, start, end, 0x7fff);
    case 'int4':
      return readPlainInteger(bytes, start, end, 0x7fffffff);
    case 'int8':
      return readPlainInteger(bytes, start, end, Number.MAX_SAFE_INTEGER);
    case 'numeric':
      return readPlainDecimal(bytes, start, end);
    case 'date':
      return readPlainDate(bytes, start, end);
    case 'timestamp':
      return readPlainTimestamp(bytes, start, end);
    default:
      return undefined;
  }
}

/** False if it declines, with nothing written. */
export function writePlain(form: PlainForm, value: Datum, out: ByteWriter): boolean {
  if (form === 'numeric') return writePlainDecimal(value as Decimal, out);
  if (form === 'none' || typeof value !== 'number') return false;
  if (form === 'date') return writePlainDate(value, out);
  if (form === 'timestamp') writePlainTimestamp(value, out);
  else writePlainInteger(value, out);
  return true;
}
