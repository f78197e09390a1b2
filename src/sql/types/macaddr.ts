// Hardware addresses of six and eight bytes. A value is its bytes in lower-case hex, which sorts as they do.

import type { ByteWriter } from '../../base/bytes.ts';
import { compareText, trimSpace } from './string.ts';
import type { Type } from './type.ts';
import { checkBinaryLength, invalidInput, outOfRange, quoted } from './value-errors.ts';

const LONGEST_TEXT = 64;
const SIX_PARTS = /^[\da-f]+([:-])[\da-f]+(?:\1[\da-f]+){4}$/;
const GROUPED = /^(?:[\da-f]{6}[:-]?[\da-f]{6}|[\da-f]{4}([.-])[\da-f]{4}\1[\da-f]{4})$/;
/** Pairs of digits, with one kind of mark after any of them. */
const PAIRS = /^(?:(?:[\da-f]{2}:?)+|(?:[\da-f]{2}-?)+|(?:[\da-f]{2}\.?)+)$/;

/** A six-byte address becomes one of eight by taking these in its middle. */
export const PADDING = 'fffe';

export function widened(hex: string): string {
  return hex.length === 12 ? hex.slice(0, 6) + PADDING + hex.slice(6) : hex;
}

function readSix(text: string): string | undefined {
  if (GROUPED.test(text)) return text.replace(/[:.-]/g, '');
  if (!SIX_PARTS.test(text)) return undefined;
  const octets = text.split(/[:-]/).map((part) => Number.parseInt(part, 16));
  if (octets.some((octet) => octet > 255)) throw outOfRange(`invalid octet value in "macaddr" value: ${quoted(text)}`);
  return Buffer.from(octets).toString('hex');
}

function readEight(text: string): string | undefined {
  return PAIRS.test(text) ? widened(text.replace(/[:.-]/g, '')) : undefined;
}

function hardwareType(
  name: string,
  oid: number,
  length: number,
  read: (text: string) => string | undefined,
): Type<string> {
  const write = (hex: string, out: ByteWriter): void => {
    out.ensure(length);
    out.end += out.bytes.write(hex, out.end, 'hex');
  };
  return {
    oid,
    name,
    sqlName: name,
    category: 'U',
    preferred: false,
    length,
    order: { compare: compareText, writeKey: write },
    parse(text) {
      const trimmed = trimSpace(text);
      const hex = trimmed.length > LONGEST_TEXT ? undefined : read(trimmed.toLowerCase());
      if (hex?.length !== 2 * length) throw invalidInput(name, text);
      return hex;
    },
    format: (hex) => hex.replace(/..(?!$)/g, '$&:'),
    receive(bytes) {
      if (bytes.length !== 6) checkBinaryLength(bytes, length);
      return bytes.length < length ? widened(bytes.toString('hex')) : bytes.toString('hex');
    },
    send: write,
    write,
    read(reader) {
      reader.at += length;
      return reader.bytes.toString('hex', reader.at - length, reader.at);
    },
    skip(reader) {
      reader.at += length;
    },
  };
}

export const macaddr = hardwareType('macaddr', 829, 6, readSix);
export const macaddr8 = hardwareType('macaddr8', 774, 8, readEight);
