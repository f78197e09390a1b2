// Functions and operators of network and hardware addresses.

import { cidr, formatAddress, hostMask, type Inet, inet, networkOf, partsOf, peerAddress } from '../types/inet.ts';
import { fitsInt8, narrow } from '../types/int8.ts';
import { macaddr, macaddr8, PADDING, widened } from '../types/macaddr.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Int8, Type, Value } from '../types/type.ts';
import { invalidParameter, outOfRange } from '../types/value-errors.ts';
import {
  type CallFrame,
  type Cast,
  type ClientConnection,
  type Library,
  type ScalarRoutine,
  scalar,
} from './routine.ts';

const { bool, int4, int8, text, varchar, bpchar } = Types;

function unary<T>(name: string, type: Type, result: Type, body: (value: T) => Value): ScalarRoutine {
  return scalar(name, [type], result, (_, value: T) => body(value));
}

function binary(name: string, result: Type, body: (a: Inet, b: Inet) => Value): ScalarRoutine {
  return scalar(name, [inet, inet], result, (_, a: Inet, b: Inet) => body(a, b));
}

function withPrefix(value: Inet): string {
  return `${formatAddress(value)}/${value.prefix}`;
}

/** Leaves out the parts that lie wholly after the prefix. */
function abbreviated(value: Inet): string {
  const { width, address, prefix } = value;
  if (width === 32)
    return `${partsOf(address, 4, 8)
      .slice(0, Math.ceil(prefix / 8) || 1)
      .join('.')}/${prefix}`;
  if (prefix === 0 || prefix > 112) return withPrefix(value);
  const groups = partsOf(address, 8, 16).slice(0, Math.max(Math.ceil(prefix / 16), 2));
  const written = `:${groups.map((group) => group.toString(16)).join(':')}:`;
  const zeros = (written.match(/(?::0)+:/g) ?? []).reduce(
    (longest, run) => (run.length > longest.length ? run : longest),
    '',
  );
  return `${(zeros ? written.replace(zeros, '::') : written).replace(/^:(?!:)|(?<!:):$/g, '')}/${prefix}`;
}

function sharePrefix(a: Inet, b: Inet, prefix: number): boolean {
  return a.width === b.width && (a.address ^ b.address) >> BigInt(a.width - prefix) === 0n;
}

function contains(outer: Inet, inner: Inet, leastExcess: number): boolean {
  return inner.prefix - outer.prefix >= leastExcess && sharePrefix(outer, inner, outer.prefix);
}

function merge(a: Inet, b: Inet): Inet {
  if (a.width !== b.width) throw invalidParameter('cannot merge addresses from different families');
  const differing = a.address === b.address ? 0 : (a.address ^ b.address).toString(2).length;
  return networkOf(a, Math.min(a.prefix, b.prefix, a.width - differing));
}

function checkSameWidth(a: Inet, b: Inet, verb: string): void {
  if (a.width !== b.width) throw invalidParameter(`cannot ${verb} inet values of different sizes`);
}

function bitwise(symbol: string, verb: string, combine: (a: bigint, b: bigint) => bigint): ScalarRoutine {
  return binary(symbol, inet, (a, b) => {
    checkSameWidth(a, b, verb);
    return { width: a.width, prefix: Math.max(a.prefix, b.prefix), address: combine(a.address, b.address) };
  });
}

function moved(value: Inet, distance: bigint): Inet {
  const address = value.address + distance;
  if (BigInt.asUintN(value.width, address) !== address) throw outOfRange('result is out of range');
  return { ...value, address };
}

function distanceBetween(a: Inet, b: Inet): Int8 {
  checkSameWidth(a, b, 'subtract');
  if (!fitsInt8(a.address - b.address)) throw outOfRange('result is out of range');
  return narrow(a.address - b.address);
}

/** -1 stands for the whole address. */
function checkedPrefix({ width }: Inet, prefix: number): number {
  if (prefix < -1 || prefix > width) throw invalidParameter(`invalid mask length: ${prefix}`);
  return prefix < 0 ? width : prefix;
}

function maskOf({ width }: Inet, bits: bigint): Inet {
  return { width, prefix: width, address: BigInt.asUintN(width, bits) };
}

function hardwareOperators(type: Type): ScalarRoutine[] {
  const numberOf = (hex: string): bigint => BigInt(`0x${hex}`);
  const hexOf = (bits: bigint): string =>
    BigInt.asUintN(8 * type.length, bits)
      .toString(16)
      .padStart(2 * type.length, '0');
  return [
    unary('~', type, type, (hex: string) => hexOf(~numberOf(hex))),
    scalar('&', [type, type], type, (_, a: string, b: string) => hexOf(numberOf(a) & numberOf(b))),
    scalar('|', [type, type], type, (_, a: string, b: string) => hexOf(numberOf(a) | numberOf(b))),
  ];
}

function narrowed(_: CallFrame, hex: string): string {
  if (hex.slice(6, 10) !== PADDING) throw outOfRange('macaddr8 data out of range to convert to macaddr');
  return hex.slice(0, 6) + hex.slice(10);
}

/** Sets the bit that marks an address as locally administered. */
function setSeventhBit(hex: string): string {
  return hex[0] + (Number.parseInt(hex[1], 16) | 2).toString(16) + hex.slice(2);
}

export const networkFunctions: Library = {
  operators: [
    binary('<<', bool, (a, b) => contains(b, a, 1)),
    binary('<<=', bool, (a, b) => contains(b, a, 0)),
    binary('>>', bool, (a, b) => contains(a, b, 1)),
    binary('>>=', bool, (a, b) => contains(a, b, 0)),
    binary('&&', bool, (a, b) => sharePrefix(a, b, Math.min(a.prefix, b.prefix))),
    unary('~', inet, inet, (value: Inet) => ({ ...value, address: BigInt.asUintN(value.width, ~value.address) })),
    bitwise('&', 'AND', (a, b) => a & b),
    bitwise('|', 'OR', (a, b) => a | b),
    scalar('+', [inet, int8], inet, (_, value: Inet, distance: Int8) => moved(value, BigInt(distance))),
    scalar('+', [int8, inet], inet, (_, distance: Int8, value: Inet) => moved(value, BigInt(distance))),
    scalar('-', [inet, int8], inet, (_, value: Inet, distance: Int8) => moved(value, -BigInt(distance))),
    binary('-', int8, distanceBetween),
    ...[macaddr, macaddr8].flatMap(hardwareOperators),
  ],
  functions: [
    scalar('abbrev', [inet], text, (context, value: Inet) => inet.format(value, context)),
    unary('abbrev', cidr, text, abbreviated),
    unary('broadcast', inet, inet, (value: Inet) => ({ ...value, address: value.address | hostMask(value) })),
    unary('family', inet, int4, ({ width }: Inet) => (width === 32 ? 4 : 6)),
    unary('host', inet, text, formatAddress),
    unary('hostmask', inet, inet, (value: Inet) => maskOf(value, hostMask(value))),
    unary('netmask', inet, inet, (value: Inet) => maskOf(value, ~hostMask(value))),
    unary('masklen', inet, int4, ({ prefix }: Inet) => prefix),
    unary('network', inet, cidr, networkOf),
    scalar('inet_client_addr', [], inet, (context) => peerAddress(context.inSession().clientAddress), {
      volatility: 'stable',
    }),
    ofConnection('inet_client_port', int4, ({ clientPort }) => clientPort),
    ofConnection('inet_server_addr', inet, ({ serverAddress = '' }) => peerAddress(serverAddress)),
    ofConnection('inet_server_port', int4, ({ serverPort }) => serverPort),
    binary('inet_merge', cidr, merge),
    binary('inet_same_family', bool, (a, b) => a.width === b.width),
    scalar('set_masklen', [inet, int4], inet, (_, value: Inet, prefix: number) => ({
      ...value,
      prefix: checkedPrefix(value, prefix),
    })),
    scalar('set_masklen', [cidr, int4], cidr, (_, value: Inet, prefix: number) =>
      networkOf(value, checkedPrefix(value, prefix)),
    ),
    ...[macaddr, macaddr8].map((type) =>
      unary('trunc', type, type, (hex: string) => hex.slice(0, 6).padEnd(hex.length, '0')),
    ),
    unary('macaddr8_set7bit', macaddr8, macaddr8, setSeventhBit),
  ],
  casts: [
    { from: cidr, to: inet, context: 'implicit' },
    { from: inet, to: cidr, context: 'assignment', convert: (_, value: Inet) => networkOf(value) },
    ...[text, varchar, bpchar].map(
      (to): Cast => ({ from: inet, to, context: 'assignment', convert: (_, value: Inet) => withPrefix(value) }),
    ),
    { from: macaddr, to: macaddr8, context: 'implicit', convert: (_, hex: string) => widened(hex) },
    { from: macaddr8, to: macaddr, context: 'implicit', convert: narrowed },
  ],
};

function ofConnection(
  name: string,
  type: Type,
  read: (connection: ClientConnection) => Value | undefined,
): ScalarRoutine {
  return scalar(name, [], type, (context) => read(context.inSession().connection ?? {}) ?? null, {
    volatility: 'stable',
  });
}
