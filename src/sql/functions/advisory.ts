// Advisory locks, whose meaning is the application's, and the hashes by which applications make keys for them.

import { chargeSteps, type Task } from '../../base/task.ts';
import { lookup3 } from '../schema/hash.ts';
import { narrow } from '../types/int8.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Int8, Value } from '../types/type.ts';
import { type CallFrame, type Library, pausing, type Routine, scalar } from './routine.ts';

const { bool, int4, int8, text } = Types;
const volatile = { volatility: 'volatile' } as const;
const STEPS_PER_HASHED_BYTE = 8;

export interface AdvisoryLock {
  /** In ASCII. A pair of integers never names the same lock as one bigint. */
  readonly key: string;
  readonly mode: 'shared' | 'exclusive';
}

export type AdvisoryScope = 'session' | 'transaction';

export interface AdvisoryAccess {
  /** False if it is not to wait and would have to. */
  take(lock: AdvisoryLock, scope: AdvisoryScope, waits: boolean): Task<boolean>;
  /** These two leave a transaction's locks alone. */
  unlock(lock: AdvisoryLock): boolean;
  unlockAll(): void;
}

function* lockFunctions(mode: AdvisoryLock['mode']): Iterable<Routine> {
  const suffix = mode === 'shared' ? '_shared' : '';
  const lockOf = (parts: Int8[]): AdvisoryLock => ({ key: parts.join(), mode });
  const unlock = (context: CallFrame, ...parts: Int8[]): boolean =>
    context.inSession().advisoryLocks.unlock(lockOf(parts));
  const taker = (scope: AdvisoryScope, waits: boolean) =>
    function* (context: CallFrame, ...parts: Int8[]): Task<Value> {
      const isTaken = yield* context.inSession().advisoryLocks.take(lockOf(parts), scope, waits);
      return waits ? '' : isTaken;
    };
  for (const args of [[int8], [int4, int4]]) {
    yield scalar(`pg_advisory_unlock${suffix}`, args, bool, unlock, volatile);
    for (const scope of ['session', 'transaction'] as const) {
      const name = `advisory_${scope === 'session' ? '' : 'xact_'}lock${suffix}`;
      yield pausing(`pg_${name}`, args, Types.void, taker(scope, true), volatile);
      yield pausing(`pg_try_${name}`, args, bool, taker(scope, false), volatile);
    }
  }
}

function unlockAll(context: CallFrame): string {
  context.inSession().advisoryLocks.unlockAll();
  return '';
}

function hashText(value: string, seed: Int8): bigint {
  chargeSteps(STEPS_PER_HASHED_BYTE * Buffer.byteLength(value));
  const bytes = Buffer.from(value);
  return lookup3({ bytes, end: bytes.length }, BigInt(seed));
}

export const advisoryFunctions: Library = {
  functions: [
    ...lockFunctions('exclusive'),
    ...lockFunctions('shared'),
    scalar('pg_advisory_unlock_all', [], Types.void, unlockAll, volatile),
    scalar('hashtext', [text], int4, (_, value: string) => Number(BigInt.asIntN(32, hashText(value, 0)))),
    scalar('hashtextextended', [text, int8], int8, (_, value: string, seed: Int8) =>
      narrow(BigInt.asIntN(64, hashText(value, seed))),
    ),
  ],
};
