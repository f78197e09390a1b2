// A uuid is held as its canonical text, which sorts as its bytes do.

import type { ByteWriter } from '../../base/bytes.ts';
import { compareText } from './string.ts';
import type { Type } from './type.ts';
import { checkBinaryLength, invalidInput } from './value-errors.ts';

const UUID_BYTES = 16;
const DIGITS = /^(?:[\da-f]{4}-?){7}[\da-f]{4}$/i;

function hyphenate(hex: string): string {
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

function writeUuid(value: string, out: ByteWriter): void {
  out.ensure(UUID_BYTES);
  out.end += out.bytes.write(value.replaceAll('-', ''), out.end, 'hex');
}

export const uuid: Type<string> = {
  oid: 2950,
  name: 'uuid',
  sqlName: 'uuid',
  category: 'U',
  preferred: false,
  length: UUID_BYTES,
  order: { compare: compareText, writeKey: writeUuid },
  parse(text) {
    const digits = text.startsWith('{') && text.endsWith('}') ? text.slice(1, -1) : text;
    if (!DIGITS.test(digits)) throw invalidInput('uuid', text);
    return hyphenate(digits.replaceAll('-', '').toLowerCase());
  },
  format: (value) => value,
  receive(bytes) {
    checkBinaryLength(bytes, UUID_BYTES);
    return hyphenate(bytes.toString('hex'));
  },
  send: writeUuid,
  write: writeUuid,
  read(reader) {
    reader.at += UUID_BYTES;
    return hyphenate(reader.bytes.toString('hex', reader.at - UUID_BYTES, reader.at));
  },
  skip(reader) {
    reader.at += UUID_BYTES;
  },
};
