// Bit strings. A value is a string of the digits 0 and 1, and is packed when it is stored or sent.

import type { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { badBinary } from './array-members.ts';
import { compareText } from './string.ts';
import type { Modifier, Order, Type } from './type.ts';
import { checkBinaryLength, invalidParameter } from './value-errors.ts';

const LONGEST_DECLARED = 83_886_080;

/** Called with the length that a bit string would have, before it is built. */
export function checkBitCount(count: number): void {
  if (count > LIMITS.bitStringBits) throw overLimit('the length of a bit string', count, LIMITS.bitStringBits);
  spend(count >> 4);
}

export function numberOfBits(bits: string): bigint {
  spend(bits.length >> 4);
  return BigInt(`0b0${bits}`);
}

/** The lowest `count` bits, in two's complement. */
export function bitsOfNumber(value: bigint, count: number): string {
  checkBitCount(count);
  return count === 0 ? '' : BigInt.asUintN(count, value).toString(2).padStart(count, '0');
}

/** Writes `bitsEach` bits to a byte, above which it has those of `marker`. The last byte is filled with zeros. */
function pack(bits: string, bitsEach: number, marker: number, out: ByteWriter): void {
  spend(bits.length >> 4);
  for (let at = 0; at < bits.length; at += bitsEach) {
    let byte = 0;
    for (let i = at; i < at + bitsEach; i++) byte = (byte << 1) | (i < bits.length ? bits.charCodeAt(i) & 1 : 0);
    out.uint8(marker | byte);
  }
}

function unpack(bytes: Buffer, start: number, count: number): string {
  spend(count >> 4);
  const digits = Buffer.allocUnsafe(count);
  for (let i = 0; i < count; i++) digits[i] = 0x30 | ((bytes[start + (i >> 3)] >> (7 - (i & 7))) & 1);
  return digits.toString('latin1');
}

function parseBits(text: string): string {
  const isHex = /^x/i.test(text);
  const digits = /^[bx]/i.test(text) ? text.slice(1) : text;
  const count = digits.length * (isHex ? 4 : 1);
  checkBitCount(count);
  const wrong = (isHex ? /[^\da-fA-F]/u : /[^01]/u).exec(digits);
  if (!wrong) return isHex ? bitsOfNumber(BigInt(`0x0${digits}`), count) : digits;
  throw new SqlError(
    SqlState.invalidTextRepresentation,
    `"${wrong[0]}" is not a valid ${isHex ? 'hexadecimal' : 'binary'} digit`,
  );
}

/** In a key, a byte below 0x80 ends the bits and says how many the last byte held. */
const order: Order<string> = {
  compare: compareText,
  writeKey(bits, out) {
    pack(bits, 7, 0x80, out);
    out.uint8((bits.length + 6) % 7);
  },
};

function bitType(name: string, sqlName: string, oid: number, apply: Modifier<string>['apply']): Type<string> {
  return {
    oid,
    name,
    sqlName,
    category: 'V',
    preferred: name === 'varbit',
    length: -1,
    order,
    modifier: {
      encode(args) {
        if (args.length !== 1) throw invalidParameter('invalid type modifier');
        if (args[0] < 1) throw invalidParameter(`length for type ${name} must be at least 1`);
        if (args[0] > LONGEST_DECLARED)
          throw invalidParameter(`length for type ${name} cannot exceed ${LONGEST_DECLARED}`);
        return args[0];
      },
      describe: (typmod) => `${sqlName}(${typmod})`,
      apply,
    },
    parse: parseBits,
    format: (bits) => bits,
    receive(bytes) {
      const count = bytes.length < 4 ? 0 : bytes.readInt32BE(0);
      if (count < 0) throw badBinary('invalid length in external bit string');
      checkBinaryLength(bytes, 4 + Math.ceil(count / 8));
      checkBitCount(count);
      return unpack(bytes, 4, count);
    },
    send(bits, out) {
      out.int32(bits.length);
      pack(bits, 8, 0, out);
    },
    write(bits, out) {
      out.varint(bits.length);
      pack(bits, 8, 0, out);
    },
    read(reader) {
      const count = reader.varint();
      const start = reader.at;
      reader.at += Math.ceil(count / 8);
      return unpack(reader.bytes, start, count);
    },
    skip(reader) {
      const count = reader.varint();
      reader.at += Math.ceil(count / 8);
    },
  };
}

export const bit = bitType('bit', 'bit', 1560, (bits, length, explicit) => {
  if (bits.length === length) return bits;
  if (!explicit) {
    throw new SqlError(
      SqlState.stringDataLengthMismatch,
      `bit string length ${bits.length} does not match type bit(${length})`,
    );
  }
  checkBitCount(length);
  return bits.slice(0, length).padEnd(length, '0');
});

export const varbit = bitType('varbit', 'bit varying', 1562, (bits, length, explicit) => {
  if (bits.length <= length || explicit) return bits.slice(0, length);
  throw new SqlError(SqlState.stringDataRightTruncation, `bit string too long for type bit varying(${length})`);
});
