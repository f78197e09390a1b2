// The character types, and the pseudo-types that are held as strings.

import { SqlError, SqlState } from '../../base/errors.ts';
import {
  checkText,
  compareText,
  countCharacters,
  decodeUtf8,
  skipCharacters,
  spendOnText,
  textOrder,
  textStorage,
  writeTextKey,
} from './string.ts';
import type { Modifier, Type } from './type.ts';
import { invalidParameter } from './value-errors.ts';

/** A typmod counts the length word of PostgreSQL's own storage. */
const TYPMOD_HEADER = 4;
const MAX_DECLARED_LENGTH = 10_485_760;
const NAME_BYTES = 63;
const SPACES = ' '.repeat(256);

export function trimPadding(value: string): string {
  let end = value.length;
  while (end > SPACES.length && value.slice(end - SPACES.length, end) === SPACES) end -= SPACES.length;
  while (end > 0 && value.charCodeAt(end - 1) === 0x20) end--;
  return value.slice(0, end);
}

function lengthModifier(shortName: string, sqlName: string, pads: boolean): Modifier<string> {
  const describe = (typmod: number): string => `${sqlName}(${typmod - TYPMOD_HEADER})`;
  return {
    describe,
    encode(args) {
      if (args.length !== 1) throw invalidParameter('invalid type modifier');
      if (args[0] < 1) throw invalidParameter(`length for type ${shortName} must be at least 1`);
      if (args[0] > MAX_DECLARED_LENGTH) {
        throw invalidParameter(`length for type ${shortName} cannot exceed ${MAX_DECLARED_LENGTH}`);
      }
      return args[0] + TYPMOD_HEADER;
    },
    apply(value, typmod, explicit) {
      const length = typmod - TYPMOD_HEADER;
      if (length < 0) return value;
      const end = skipCharacters(value, length);
      if (end === value.length) {
        if (!pads) return value;
        spendOnText(length);
        return value + ' '.repeat(length - countCharacters(value));
      }
      if (explicit || trimPadding(value).length <= end) return value.slice(0, end);
      throw new SqlError(SqlState.stringDataRightTruncation, `value too long for type ${describe(typmod)}`);
    },
  };
}

export const text: Type<string> = {
  oid: 25,
  name: 'text',
  sqlName: 'text',
  category: 'S',
  preferred: true,
  length: -1,
  order: textOrder,
  parse: checkText,
  format: (value) => value,
  receive: decodeUtf8,
  send: (value, out) => out.utf8(value),
  ...textStorage,
};

const likeText: Type<string> = { ...text, preferred: false };

/** The name of a cursor. */
export const refcursor: Type<string> = {
  ...likeText,
  oid: 1790,
  name: 'refcursor',
  sqlName: 'refcursor',
  category: 'U',
  order: undefined,
};

export const varchar: Type<string> = {
  ...likeText,
  oid: 1043,
  name: 'varchar',
  sqlName: 'character varying',
  modifier: lengthModifier('varchar', 'character varying', false),
};

export const bpchar: Type<string> = {
  ...likeText,
  oid: 1042,
  name: 'bpchar',
  sqlName: 'character',
  modifier: lengthModifier('char', 'character', true),
  order: {
    ...textOrder,
    compare: (a, b) => compareText(trimPadding(a), trimPadding(b)),
    writeKey: (value, out) => writeTextKey(trimPadding(value), out),
  },
};

export function truncateName(value: string): string {
  const { read } = new TextEncoder().encodeInto(value, new Uint8Array(NAME_BYTES));
  return value.slice(0, read);
}

export const name: Type<string> = {
  ...likeText,
  oid: 19,
  name: 'name',
  sqlName: 'name',
  length: NAME_BYTES + 1,
  parse: (input) => truncateName(checkText(input)),
  receive(bytes) {
    if (bytes.length > NAME_BYTES) throw new SqlError(SqlState.nameTooLong, 'identifier too long');
    return decodeUtf8(bytes);
  },
};

export function charOfByte(byte: number): string {
  return byte === 0 ? '' : String.fromCharCode(byte);
}

export function parseChar(input: string): string {
  if (/^\\[0-3][0-7]{2}$/.test(input)) return charOfByte(Number.parseInt(input.slice(1), 8));
  return charOfByte(Buffer.from(input.slice(0, 2))[0] ?? 0);
}

export function formatChar(value: string): string {
  return value < '\x80' ? value : `\\${value.charCodeAt(0).toString(8)}`;
}

/** The catalogs' one-byte type. It is held as the character with that byte's code, or as '' for zero. */
export const char: Type<string> = {
  ...likeText,
  oid: 18,
  name: 'char',
  sqlName: '"char"',
  category: 'Z',
  length: 1,
  order: { ...textOrder },
  parse: parseChar,
  format: formatChar,
  receive: (bytes) => charOfByte(bytes[0] ?? 0),
  send: (value, out) => out.uint8(value === '' ? 0 : value.charCodeAt(0)),
};

/** A literal or parameter whose type its context has yet to decide. */
export const unknown: Type<string> = {
  ...likeText,
  oid: 705,
  name: 'unknown',
  sqlName: 'unknown',
  category: 'X',
  length: -2,
};

/** Its one value is ''. */
export const voidType: Type<string> = {
  ...likeText,
  oid: 2278,
  name: 'void',
  sqlName: 'void',
  category: 'P',
  length: 4,
  order: undefined,
  parse: () => '',
  receive: () => '',
};
