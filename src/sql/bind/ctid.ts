// The system column `ctid`. A row has no address but its key, so its ctid is made of that.

import { ByteWriter } from '../../base/bytes.ts';
import type { ScalarRoutine } from '../functions/routine.ts';
import type { Expression } from '../plan/expression.ts';
import { tidOfBytes, WIDE_TIDS } from '../types/positions.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Datum, Int8, Type } from '../types/type.ts';
import type { Binding } from './binding.ts';

export const CTID = 'ctid';

const INTEGERS: readonly Type[] = [Types.int2, Types.int4, Types.int8];
const scratch = new ByteWriter();

/** Makes the expression on first use, and then gives the same one, by which GROUP BY knows it. */
export function ctidOf(key: () => Expression[], binding: Binding): () => Expression {
  let made: Expression | undefined;
  return () => {
    const args = key();
    // It gives away the key, so it takes the same privilege.
    for (const column of args) binding.access.noteRead(column);
    made ??= callOver(args);
    return made;
  };
}

export function callOver(args: Expression[]): Expression {
  const types = { args: args.map(({ type }) => type), result: Types.tid };
  const isInteger = args.length === 1 && INTEGERS.includes(args[0].type);
  const locate = (_: unknown, ...values: Datum[]): Int8 => {
    const [first] = values;
    if (isInteger && typeof first === 'number' && first >= 0 && first < WIDE_TIDS) return first;
    scratch.reset();
    for (const [i, { order }] of types.args.entries()) order?.writeKey(values[i], scratch);
    return tidOfBytes(scratch.bytes.subarray(0, scratch.end));
  };
  const routine: ScalarRoutine = { kind: 'scalar', name: CTID, ...types, bind: () => locate };
  return { kind: 'call', callee: { routine, types }, args, type: Types.tid };
}
