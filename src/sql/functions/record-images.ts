// `*=` and its kin, which compare records by their bytes. So they work on fields that have no equality, such as json.

import { ByteWriter } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Datum, Field, Row, Type } from '../types/type.ts';
import type { CallFrame, Library, ScalarRoutine } from './routine.ts';

function bytesOf(value: Datum, type: Type): Buffer {
  const out = new ByteWriter();
  type.send(value, out);
  spend(2 + (out.end >> 6));
  return out.bytes.subarray(0, out.end);
}

function compareImages(fields: readonly Field[], a: Row, b: Row): number {
  for (const [i, { type }] of fields.entries()) {
    const [left, right] = [a[i], b[i]];
    if (left === null && right === null) continue;
    if (left === null || right === null) return left === null ? 1 : -1;
    const sign = Buffer.compare(bytesOf(left, type), bytesOf(right, type));
    if (sign !== 0) return sign;
  }
  return 0;
}

const SIGNS = { '*=': [0], '*<>': [-1, 1], '*<': [-1], '*<=': [-1, 0], '*>': [1], '*>=': [0, 1] };

export const recordImages: Library = {
  operators: Object.entries(SIGNS).map(
    ([name, signs]): ScalarRoutine => ({
      ...{ kind: 'scalar', name, args: ['anyrecord', 'anyrecord'], result: Types.bool },
      bind:
        ({ args }) =>
        (_: CallFrame, a: Row, b: Row) =>
          signs.includes(compareImages(args[0].fields ?? [], a, b)),
    }),
  ),
};
