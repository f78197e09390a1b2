// A UUID of version 7 for another time than now.

import { v7 } from 'uuid';
import type { Interval } from '../../types/datetime/interval.ts';
import { datetimeOverflow, timestampOfUnixMs, UNIX_EPOCH_US } from '../../types/datetime/timestamp.ts';
import { sessionZone } from '../../types/datetime/zones.ts';
import { Types } from '../../types/registry/builtin.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { addInterval } from './arithmetic.ts';

function shiftedUuid(frame: CallFrame, shift: Interval): string {
  const shifted = addInterval(timestampOfUnixMs(Date.now()), shift, sessionZone(frame));
  const unixMs = (BigInt(shifted) - BigInt(UNIX_EPOCH_US)) / 1000n;
  if (unixMs < 0n || unixMs >= 2n ** 48n) throw datetimeOverflow('timestamp out of range for UUID version 7');
  const time = unixMs.toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}${v7().slice(13)}`;
}

export const shiftedUuids: Library = {
  functions: [scalar('uuidv7', [Types.interval], Types.uuid, shiftedUuid, { volatility: 'volatile' })],
};
