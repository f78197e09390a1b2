// PostgreSQL's types for places in its log and its tables. Tools name them, and tables may store them.

import { type ByteWriter, spanOf } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { compareInt8, narrow } from './int8.ts';
import { trimSpace } from './string.ts';
import type { Int8, Type } from './type.ts';
import { checkBinaryLength, invalidInput, outOfRange, quoted } from './value-errors.ts';

interface Notation {
  /** Undefined for a text that is not of the type. */
  parse(text: string): bigint | undefined;
  format(value: bigint): string;
}

/** A whole number of `length` bytes that is never negative. */
function unsignedType(name: string, oid: number, length: 6 | 8, notation: Notation): Type<Int8> {
  const write = (value: Int8, out: ByteWriter): void => {
    if (length === 8) out.int32(Number(BigInt(value) >> 32n));
    else out.int16(Number(BigInt(value) >> 32n));
    out.int32(Number(BigInt.asIntN(32, BigInt(value))));
  };
  const read = (bytes: Buffer, at: number): Int8 =>
    length === 8 ? narrow(bytes.readBigUInt64BE(at)) : bytes.readUIntBE(at, length);
  return {
    oid,
    name,
    sqlName: name,
    category: 'U',
    preferred: false,
    length,
    order: { compare: compareInt8, writeKey: write },
    parse(text) {
      const value = notation.parse(text);
      if (value === undefined) throw invalidInput(name, text);
      return narrow(value);
    },
    format: (value) => notation.format(BigInt(value)),
    receive(bytes) {
      checkBinaryLength(bytes, length);
      return read(bytes, 0);
    },
    send: write,
    write,
    read(reader) {
      reader.at += length;
      return read(reader.bytes, reader.at - length);
    },
    skip(reader) {
      reader.at += length;
    },
  };
}

export const pgLsn = unsignedType('pg_lsn', 3220, 8, {
  parse(text) {
    const match = /^([\da-f]{1,8})\/([\da-f]{1,8})$/i.exec(text);
    return match ? BigInt(`0x${match[1]}${match[2].padStart(8, '0')}`) : undefined;
  },
  format: (value) => `${(value >> 32n).toString(16)}/${BigInt.asUintN(32, value).toString(16)}`.toUpperCase(),
});

export const xid8 = unsignedType('xid8', 5069, 8, {
  parse(text) {
    const match = /^([+-]?)(\d{1,40}|0x[\da-f]{1,40})$/i.exec(trimSpace(text));
    if (!match) return undefined;
    const value = BigInt(match[2].replace(/^0(?=[0-7]+$)/, '0o'));
    if (value >> 64n !== 0n) throw outOfRange(`value ${quoted(text)} is out of range for type xid8`);
    return BigInt.asUintN(64, match[1] === '-' ? -value : value);
  },
  format: String,
});

const narrowTid = unsignedType('tid', 27, 6, {
  parse(text) {
    const match = /^\( ?(-?\d{1,10}), ?(\d{1,5})\)$/.exec(trimSpace(text));
    const [block, item] = [Number(match?.[1]), Number(match?.[2])];
    return block >= -(2 ** 31) && block < 2 ** 32 && item < 2 ** 16
      ? BigInt((block >>> 0) * 2 ** 16 + item)
      : undefined;
  },
  format: (value) => `(${value >> 16n},${BigInt.asUintN(16, value)})`,
});

/** From here up a tid holds the bytes of a row's key. It can be compared and kept, but has no text or binary form. */
export const WIDE_TIDS = 2 ** 48;
const WIDE_PREFIX = '0x01000000000000';

export function tidOfBytes(key: Buffer): bigint {
  return BigInt(WIDE_PREFIX + key.toString('hex'));
}

function requireNarrow(value: Int8): Int8 {
  if (value < WIDE_TIDS) return value;
  throw new SqlError(SqlState.featureNotSupported, "this row's ctid can be compared, but cannot be shown", {
    detail: 'A ctid has a text only in a table with no primary key, or with one integer from 0 to 2^48 as its key.',
  });
}

/** Its length comes first, so the bytes sort as the numbers do. */
function writeTid(value: Int8, out: ByteWriter): void {
  const digits = value.toString(16);
  const bytes = Buffer.from(digits.length % 2 === 0 ? digits : `0${digits}`, 'hex');
  out.int16(bytes.length);
  out.span(spanOf(bytes));
}

export const tid: Type<Int8> = {
  ...narrowTid,
  order: { compare: compareInt8, writeKey: writeTid },
  format: (value, context) => narrowTid.format(requireNarrow(value), context),
  send: (value, out) => narrowTid.send(requireNarrow(value), out),
  write: writeTid,
  read(reader) {
    const start = reader.at + 2;
    reader.at = start + reader.bytes.readUInt16BE(reader.at);
    return narrow(BigInt(`0x${reader.bytes.toString('hex', start, reader.at)}`));
  },
  skip(reader) {
    reader.at += 2 + reader.bytes.readUInt16BE(reader.at);
  },
};
