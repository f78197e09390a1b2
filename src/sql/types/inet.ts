// inet, an address with the length of its network's prefix, and cidr, which has no bits set after the prefix.

import { isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { badBinary } from './array-members.ts';
import { compareInt8 } from './int8.ts';
import type { Order, Type } from './type.ts';
import { checkBinaryLength, invalidInput, quoted } from './value-errors.ts';

export interface Inet {
  /** The number of bits in an address. */
  readonly width: 32 | 128;
  readonly address: bigint;
  readonly prefix: number;
}

const LONGEST_TEXT = 100;
const UNITS_PER_TEXT = 30;
const IPV4 = /^(?:(\d+(?:\.\d+){0,3})(\.)?|0x([\da-f]{1,8}))(?:\/(\d+))?$/i;
const IPV6 = /^([\da-f:.]+)(?:\/(0|[1-9]\d*))?$/i;
/** The wire's numbers for the two families. */
const [WIRE_IPV4, WIRE_IPV6] = [2, 3];

export function hostMask({ width, prefix }: Pick<Inet, 'width' | 'prefix'>): bigint {
  return (1n << BigInt(width - prefix)) - 1n;
}

export function networkOf(value: Inet, prefix = value.prefix): Inet {
  const { width } = value;
  return { width, prefix, address: value.address & ~hostMask({ width, prefix }) };
}

function joined(parts: readonly number[], bitsEach: bigint): bigint {
  return parts.reduce((address, part) => (address << bitsEach) | BigInt(part), 0n);
}

export function partsOf(address: bigint, count: number, bitsEach: number): number[] {
  return Array.from({ length: count }, (_, i) =>
    Number(BigInt.asUintN(bitsEach, address >> BigInt(bitsEach * (count - 1 - i)))),
  );
}

/** A network without a prefix has that of its old address class, or more if more octets are written. */
function classfulPrefix(octets: readonly number[]): number {
  const [first] = octets;
  if (first === 224 && octets.length === 1) return 4;
  return Math.max(8 * octets.length, first >= 240 ? 32 : first >= 224 ? 8 : first >= 192 ? 24 : first >= 128 ? 16 : 8);
}

/** Address libraries read `10.1` as 10.0.0.1 and `010` as octal, where SQL means 10.1.0.0 and ten. */
function parseIpv4(text: string, isNetwork: boolean): Inet | undefined {
  const [, decimal, lastDot, hex, written] = IPV4.exec(text) ?? [];
  if (isNetwork ? lastDot || !(decimal ?? hex) : !decimal) return undefined;
  const octets = hex ? [...Buffer.from(hex.length % 2 ? `${hex}0` : hex, 'hex')] : decimal.split('.').map(Number);
  const prefix = written ? Number(written) : isNetwork ? classfulPrefix(octets) : 32;
  if (prefix > 32 || octets.some((octet) => octet > 255) || (!isNetwork && prefix >> 3 > octets.length))
    return undefined;
  return { width: 32, prefix, address: joined(octets, 8n) << BigInt(32 - 8 * octets.length) };
}

function parseIpv6(text: string): Inet | undefined {
  const [, address = '', prefix = 128] = IPV6.exec(text) ?? [];
  if (!isIPv6(address) || Number(prefix) > 128) return undefined;
  // The library takes `::1.2.3.4` for `::ffff:1.2.3.4`, so it is not shown the dotted part.
  const dotted = /[^:]+\.\d+$/.exec(address)?.[0];
  const { parts } = ipaddr.IPv6.parse(dotted ? `${address.slice(0, -dotted.length)}0:0` : address);
  const low = dotted ? joined(dotted.split('.').map(Number), 8n) : 0n;
  return { width: 128, prefix: Number(prefix), address: joined(parts, 16n) | low };
}

export function formatAddress({ width, address }: Inet): string {
  spend(UNITS_PER_TEXT);
  const dotted = (): string => partsOf(address, 4, 8).join('.');
  if (width === 32) return dotted();
  if (address >> 32n === 0xffffn) return `::ffff:${dotted()}`;
  if (address >> 32n === 0n && address > 0xffffn) return `::${dotted()}`;
  return new ipaddr.IPv6(partsOf(address, 8, 16)).toRFC5952String();
}

function writeAddress(width: number, address: bigint, out: ByteWriter): void {
  for (let shift = width - 32; shift >= 0; shift -= 32) out.int32(Number(BigInt.asIntN(32, address >> BigInt(shift))));
}

function readAddress(bytes: Buffer, at: number, width: number): bigint {
  return width === 32
    ? BigInt(bytes.readUInt32BE(at))
    : (bytes.readBigUInt64BE(at) << 64n) | bytes.readBigUInt64BE(at + 8);
}

/** A network comes before the networks and the hosts within it. */
const order: Order<Inet> = {
  compare(a, b) {
    spend(4);
    return (
      a.width - b.width ||
      compareInt8(networkOf(a).address, networkOf(b).address) ||
      a.prefix - b.prefix ||
      compareInt8(a.address, b.address)
    );
  },
  writeKey(value, out) {
    spend(8);
    out.uint8(value.width);
    writeAddress(value.width, networkOf(value).address, out);
    out.uint8(value.prefix);
    writeAddress(value.width, value.address, out);
  },
};

function addressType(name: 'inet' | 'cidr', oid: number): Type<Inet> {
  const isNetwork = name === 'cidr';
  const fits = (value: Inet): boolean => !isNetwork || (value.address & hostMask(value)) === 0n;
  const detail = 'Value has bits set to right of mask.';
  return {
    oid,
    name,
    sqlName: name,
    category: 'I',
    preferred: !isNetwork,
    length: -1,
    order,
    parse(text) {
      spend(UNITS_PER_TEXT);
      const value = text.length <= LONGEST_TEXT && (text.includes(':') ? parseIpv6(text) : parseIpv4(text, isNetwork));
      if (!value) throw invalidInput(name, text);
      if (fits(value)) return value;
      throw new SqlError(SqlState.invalidTextRepresentation, `invalid cidr value: ${quoted(text)}`, { detail });
    },
    format: (value) => formatAddress(value) + (isNetwork || value.prefix < value.width ? `/${value.prefix}` : ''),
    receive(bytes) {
      const [family, prefix, , length] = bytes;
      const width = family === WIRE_IPV4 ? 32 : 128;
      const bad = (part: string): SqlError => badBinary(`invalid ${part} in external "${name}" value`);
      if (family !== WIRE_IPV4 && family !== WIRE_IPV6) throw bad('address family');
      checkBinaryLength(bytes, 4 + width / 8);
      if (prefix > width) throw bad('bits');
      if (length !== width / 8) throw bad('length');
      const value = { width, prefix, address: readAddress(bytes, 4, width) } as const;
      if (fits(value)) return value;
      throw new SqlError(SqlState.invalidBinaryRepresentation, 'invalid external "cidr" value', { detail });
    },
    send({ width, prefix, address }, out) {
      for (const byte of [width === 32 ? WIRE_IPV4 : WIRE_IPV6, prefix, Number(isNetwork), width / 8]) out.uint8(byte);
      writeAddress(width, address, out);
    },
    write({ width, prefix, address }, out) {
      out.uint8(width);
      out.uint8(prefix);
      writeAddress(width, address, out);
    },
    read(reader) {
      const width = reader.uint8() as Inet['width'];
      const prefix = reader.uint8();
      reader.at += width / 8;
      return { width, prefix, address: readAddress(reader.bytes, reader.at - width / 8, width) };
    },
    skip(reader) {
      reader.at += 2 + reader.bytes[reader.at] / 8;
    },
  };
}

export const inet = addressType('inet', 869);
export const cidr = addressType('cidr', 650);

/** The address that a socket gives for its peer. NULL for a text that is none, or that names an interface too. */
export function peerAddress(text: string): Inet | null {
  return (text.includes(':') ? parseIpv6(text) : parseIpv4(text, false)) ?? null;
}
