import type { ByteWriter } from '../../base/bytes.ts';
import { trimSpace } from './string.ts';
import type { Type } from './type.ts';
import { checkBinaryLength, invalidInput } from './value-errors.ts';

const TRUE = /^(?:t|tr|tru|true|y|ye|yes|on|1)$/i;
const FALSE = /^(?:f|fa|fal|fals|false|n|no|of|off|0)$/i;

function writeBoolean(value: boolean, out: ByteWriter): void {
  out.uint8(value ? 1 : 0);
}

export const bool: Type<boolean> = {
  oid: 16,
  name: 'bool',
  sqlName: 'boolean',
  category: 'B',
  preferred: true,
  length: 1,
  order: { compare: (a, b) => Number(a) - Number(b), writeKey: writeBoolean },
  parse(text) {
    const word = trimSpace(text);
    if (TRUE.test(word)) return true;
    if (FALSE.test(word)) return false;
    throw invalidInput('boolean', text);
  },
  format: (value) => (value ? 't' : 'f'),
  receive(bytes) {
    checkBinaryLength(bytes, 1);
    return bytes[0] !== 0;
  },
  send: writeBoolean,
  write: writeBoolean,
  read: (reader) => reader.uint8() !== 0,
  skip(reader) {
    reader.at += 1;
  },
};
