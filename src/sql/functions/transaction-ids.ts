// The number of the current transaction, by which audit triggers group their rows. No row stores one.

import { Types } from '../types/registry/builtin.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar } from './routine.ts';

/** PostgreSQL reserves the lower ones. */
const FIRST_XID = 3;

function currentId(frame: CallFrame): number {
  return frame.inSession().transactionId;
}

/** The `xmax` of a row that this transaction has locked. It fits an integer, since queries cast it to one. */
export const lockerId: ScalarRoutine = {
  kind: 'scalar',
  name: 'xmax',
  args: [],
  result: Types.xid,
  volatility: 'volatile',
  bind: () => (frame) => FIRST_XID + (currentId(frame) % (2 ** 31 - FIRST_XID)),
};

export const transactionIdFunctions: Library = {
  functions: [
    scalar('txid_current', [], Types.int8, currentId, { volatility: 'stable' }),
    scalar('pg_current_xact_id', [], Types.xid8, currentId, { volatility: 'stable' }),
    // Monitors ask how near the numbers are to wrapping around, which they never do.
    scalar('age', [Types.xid], Types.int4, () => 0, { volatility: 'stable' }),
  ],
};
