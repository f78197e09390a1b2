// Random numbers and UUIDs.

import { randomBytes, randomFillSync, randomUUID } from 'node:crypto';
import { v7 } from 'uuid';
import { spend } from '../../../base/task.ts';
import { UNIX_EPOCH_US } from '../../types/datetime/timestamp.ts';
import { addExact, narrow, subtractExact } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8 } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { SeededRandom } from '../seeded-random.ts';

const { int2, int4, int8, float8, numeric, uuid } = Types;
const volatile = { volatility: 'volatile' } as const;

const pool = new Uint32Array(1024);
let poolLeft = 0;

/** Not `Math.random`: its state is the thread's, so one tenant could work out the numbers that another gets. */
function unseededFraction(): number {
  if (poolLeft === 0) poolLeft = randomFillSync(pool).length;
  poolLeft -= 2;
  return (pool[poolLeft] * 2 ** 21 + (pool[poolLeft + 1] >>> 11)) / 2 ** 53;
}

function randomFraction(frame: CallFrame): number {
  return frame.inSession().random.seeded?.fraction() ?? unseededFraction();
}

function setSeed(frame: CallFrame, seed: number): string {
  if (!(Math.abs(seed) <= 1)) throw invalidParameter(`setseed parameter ${seed} is out of allowed range [-1,1]`);
  frame.inSession().random.seeded = new SeededRandom(seed);
  return '';
}

function randomBetween(frame: CallFrame, low: Int8, high: Int8): Int8 {
  if (low > high) throw invalidParameter('lower bound must be less than or equal to upper bound');
  const count = addExact(subtractExact(high, low), 1);
  const { seeded } = frame.inSession().random;
  if (seeded) return addExact(low, narrow(seeded.upTo(BigInt(count) - 1n)));
  if (count <= 2 ** 32) return addExact(low, Math.floor(unseededFraction() * Number(count)));
  spend(40);
  // With eight bytes to spare, the remainder's bias is too small to see.
  const wide = BigInt(`0x${randomBytes((count.toString(16).length >> 1) + 9).toString('hex')}`);
  return addExact(low, narrow(wide % BigInt(count)));
}

function randomNumeric(frame: CallFrame, low: Decimal, high: Decimal): Decimal {
  for (const [which, bound] of Object.entries({ lower: low, upper: high })) {
    if (!bound.isFinite) throw invalidParameter(`${which} bound cannot be ${bound.isNaN ? 'NaN' : 'infinity'}`);
  }
  const scale = Math.max(low.scale, high.scale);
  return new Decimal(randomBetween(frame, low.round(scale).coefficient, high.round(scale).coefficient), scale);
}

/** By the Box-Muller transform. */
function randomNormal(frame: CallFrame, mean = 0, deviation = 1): number {
  const radius = Math.sqrt(-2 * Math.log(1 - randomFraction(frame)));
  return mean + deviation * (radius * Math.sin(2 * Math.PI * (1 - randomFraction(frame))));
}

function versionOf(id: string): number | null {
  return '89ab'.includes(id[19]) ? Number.parseInt(id[14], 16) : null;
}

/** Version 1 counts tenths of a microsecond from the first day of the Gregorian calendar. */
const GREGORIAN_TO_2000_US = 13_165_977_600_000_000n;

function timestampOfUuid(id: string): Int8 | null {
  const [low, middle, high] = id.split('-');
  if (versionOf(id) === 7) return narrow(BigInt(`0x${low}${middle}`) * 1000n + BigInt(UNIX_EPOCH_US));
  return versionOf(id) === 1 ? narrow(BigInt(`0x${high.slice(1)}${middle}${low}`) / 10n - GREGORIAN_TO_2000_US) : null;
}

export const randomValues: Library = {
  functions: [
    scalar('random', [], float8, randomFraction, volatile),
    ...[int4, int8].map((type) => scalar('random', [type, type], type, randomBetween, volatile)),
    scalar('random', [numeric, numeric], numeric, randomNumeric, volatile),
    ...[[], [float8], [float8, float8]].map((args) => scalar('random_normal', args, float8, randomNormal, volatile)),
    ...['gen_random_uuid', 'uuidv4'].map((name) => scalar(name, [], uuid, () => randomUUID(), volatile)),
    scalar('uuidv7', [], uuid, () => v7(), volatile),
    scalar('setseed', [float8], Types.void, setSeed, volatile),
    scalar('uuid_extract_version', [uuid], int2, (_, id: string) => versionOf(id)),
    scalar('uuid_extract_timestamp', [uuid], Types.timestamptz, (_, id: string) => timestampOfUuid(id)),
  ],
};
