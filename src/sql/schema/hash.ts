// The hash behind PARTITION BY HASH. It decides where rows are stored, so it can never change.
// It is Bob Jenkins's lookup3 with PostgreSQL's seed, over the bytes that PostgreSQL hashes, so rows land in the same
// partitions as there, and a dump of one partition loads here. Arrays, jsonb and enums hash their key bytes.

import type { ByteWriter } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { type Members, membersOrder } from '../types/array-members.ts';
import type { Datum, Int8, Order, Type, Value } from '../types/type.ts';

const PARTITION_SEED = 0x7a5b22367996dcfdn;
const MIX_ROTATIONS = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS = [14, 11, 25, 16, 4, 14, 24];
const BLOCK_BYTES = 12;
const DAY_US = 86_400_000_000n;
const NAN_BITS = 0x7ff8n << 48n;
const SPACE = 0x20;

export function hashPartitionKey(key: readonly Value[], types: readonly Type[], scratch: ByteWriter): bigint {
  let hash = 0n;
  for (const [part, value] of key.entries()) {
    if (value === null) continue;
    const own = hashValue(value, types[part], scratch.reset());
    hash = BigInt.asUintN(64, hash ^ (own + 0x49a0f4dd15e5a8e3n + (hash << 54n) + (hash >> 7n)));
  }
  return hash;
}

function hashValue(value: Datum, type: Type, out: ByteWriter): bigint {
  if (type.domain) return hashValue(value, type.domain.base, out);
  // A user's type may have the name of a built-in one.
  switch (type.declaredBy ? 'record' : type.name) {
    case 'int2':
    case 'int4':
    case 'int8':
      return hashInteger(value as Int8, out);
    case 'bool':
      return hashInteger(Number(value), out);
    case 'date':
      type.send(value, out);
      return hashInteger(out.bytes.readInt32BE(), out);
    case 'time':
    case 'timestamp':
    case 'timestamptz':
      type.send(value, out);
      return hashInteger(out.bytes.readBigInt64BE(), out);
    case 'interval': {
      type.send(value, out);
      const days = out.bytes.readInt32BE(8) + 30 * out.bytes.readInt32BE(12);
      return hashInteger(BigInt.asIntN(64, out.bytes.readBigInt64BE() + BigInt(days) * DAY_US), out);
    }
    case 'float4':
    case 'float8':
      if (value === 0) return PARTITION_SEED;
      out.ensure(8);
      // NaN has many forms, which are all equal.
      out.end = Number.isNaN(value) ? out.bytes.writeBigInt64LE(NAN_BITS) : out.bytes.writeDoubleLE(value as number);
      break;
    case 'numeric':
      type.send(value, out);
      return hashNumeric(out);
    case 'bpchar':
      type.send(value, out);
      while (out.end > 0 && out.bytes[out.end - 1] === SPACE) out.end--;
      break;
    case 'text':
    case 'varchar':
    case 'bytea':
    case 'uuid':
      type.send(value, out);
      break;
    default:
      // An array is hashed by its elements alone, which is where format 1 put its rows.
      if (type.element?.order) membersOrder(() => type.element?.order as Order).writeKey(value as Members, out);
      else type.order?.writeKey(value, out);
  }
  return lookup3(out, PARTITION_SEED);
}

function hashInteger(value: Int8, out: ByteWriter): bigint {
  out.reset().int32(foldInteger(value));
  out.bytes.subarray(0, 4).reverse();
  return lookup3(out, PARTITION_SEED);
}

/** From its binary form: a count, a weight, a sign and a scale, and then groups of digits. */
function hashNumeric({ bytes, end }: ByteWriter): bigint {
  const isNanOrInfinite = bytes.readInt16BE(4) < 0;
  if (isNanOrInfinite) return PARTITION_SEED;
  const groups = bytes.subarray(8, end).swap16();
  if (groups.length === 0) return PARTITION_SEED - 1n;
  const weight = BigInt.asUintN(64, BigInt(bytes.readInt16BE(2)));
  return lookup3({ bytes: groups, end: groups.length }, PARTITION_SEED) ^ weight;
}

/** Leaves a value that fits 32 bits as it is, so that equal integers of any width agree. */
function foldInteger(value: Int8): number {
  if (typeof value === 'number' && value === (value | 0)) return value;
  const wide = BigInt(value);
  return Number(BigInt.asIntN(32, wide ^ (wide < 0n ? ~(wide >> 32n) : wide >> 32n)));
}

const state = new Uint32Array(3);

export function lookup3({ bytes, end }: Pick<ByteWriter, 'bytes' | 'end'>, seed: bigint): bigint {
  spend(5 + (end >> 4));
  state.fill(0x9e3779b9 + end + 3923095);
  if (seed !== 0n) {
    state[0] += Number(seed >> 32n);
    state[1] += Number(BigInt.asUintN(32, seed));
    mix();
  }
  const tailStart = end - (end % BLOCK_BYTES);
  for (let at = 0; at < end; at++) {
    const place = at % BLOCK_BYTES;
    // The last block leaves the lowest byte of its third word free.
    const byteInWord = (place & 3) + (at >= tailStart && place >= 8 ? 1 : 0);
    state[place >> 2] += bytes[at] << (8 * byteInWord);
    if (place === BLOCK_BYTES - 1) mix();
  }
  for (const [step, bits] of FINAL_ROTATIONS.entries()) {
    const source = state[(step + 1) % 3];
    state[(step + 2) % 3] = (state[(step + 2) % 3] ^ source) - rotate(source, bits);
  }
  return (BigInt(state[1]) << 32n) | BigInt(state[2]);
}

function mix(): void {
  for (const [step, bits] of MIX_ROTATIONS.entries()) {
    const source = (step + 2) % 3;
    state[step % 3] = (state[step % 3] - state[source]) ^ rotate(state[source], bits);
    state[source] += state[(step + 1) % 3];
  }
}

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}
