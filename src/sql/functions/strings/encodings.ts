// Conversions between text and the bytes of other encodings, and the encodings' names.

import { atOnce, spend } from '../../../base/task.ts';
import { type Converter, converterOf, ENCODINGS, findEncoding } from '../../types/encodings.ts';
import { Types } from '../../types/registry/builtin.ts';
import { countCharacters, decodeUtf8 } from '../../types/string.ts';
import { checkValueSize, invalidParameter, quoted } from '../../types/value-errors.ts';
import { type Library, scalar } from '../routine.ts';

const { bytea, text, name, int4 } = Types;
const STABLE = { volatility: 'stable' } as const;
const SUBJECT = 'in one function call';

function converterNamed(written: string, role: string): Converter | undefined {
  const encoding = findEncoding(written);
  if (!encoding) throw invalidParameter(`invalid ${role}encoding name ${quoted(written)}`);
  return converterOf(encoding);
}

function decode(bytes: Buffer, from: string, role = 'source '): string {
  spend(bytes.length >> 5);
  const converter = converterNamed(from, role);
  const value = converter ? atOnce(converter.decode(bytes), SUBJECT) : decodeUtf8(bytes);
  if (converter) checkValueSize(Buffer.byteLength(value));
  return value;
}

function encode(value: string, to: string): Buffer {
  spend(value.length >> 5);
  const converter = converterNamed(to, 'destination ');
  return converter ? atOnce(converter.encode(value), SUBJECT) : Buffer.from(value);
}

export const encodingFunctions: Library = {
  functions: [
    scalar('convert_from', [bytea, name], text, (_, bytes: Buffer, from: string) => decode(bytes, from), STABLE),
    scalar('convert_to', [text, name], bytea, (_, value: string, to: string) => encode(value, to), STABLE),
    scalar(
      'convert',
      [bytea, name, name],
      bytea,
      (_, bytes: Buffer, from: string, to: string) => encode(decode(bytes, from), to),
      STABLE,
    ),
    scalar(
      'length',
      [bytea, name],
      int4,
      (_, bytes: Buffer, from: string) => countCharacters(decode(bytes, from, '')),
      STABLE,
    ),
    scalar('pg_encoding_to_char', [int4], name, (_, id: number) => ENCODINGS[id]?.name ?? '', STABLE),
    scalar('pg_char_to_encoding', [name], int4, (_, written: string) => findEncoding(written)?.id ?? -1, STABLE),
    scalar(
      'pg_client_encoding',
      [],
      name,
      (context) => context.inSession().getSetting('client_encoding') ?? null,
      STABLE,
    ),
    scalar('getdatabaseencoding', [], name, () => 'UTF8', STABLE),
  ],
};
