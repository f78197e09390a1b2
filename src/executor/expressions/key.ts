// The keys by which operators hash and look up rows. A key is valid until the next one is made.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import { unitsOfBytes } from '../collections/batch.ts';
import type { PureFrame } from '../frame.ts';
import { keyPart, orderOf, writeKey } from '../rows/key-codec.ts';
import { compileAll } from './compile.ts';
import type { Layout } from './evaluator.ts';
import { growRow } from './footprint.ts';

const scratch = new ByteWriter();

/** The key of a row's leading values, which have these types. NULLs are equal. */
export function compileRowKey(typed: readonly { readonly type: Type }[]): (row: Row) => Span {
  const parts = typed.map(({ type }) => keyPart(type));
  const slots = [...typed.keys()];
  return (row) => {
    writeKey(parts, slots, row, scratch.reset());
    spend(unitsOfBytes(scratch.end));
    return scratch;
  };
}

/** Has no NULL markers, like a table's key. Undefined if any value is NULL, since that equals nothing. */
export function compileStrictKey(
  keys: readonly Expression[],
  layout: Layout,
): (row: Row, frame: PureFrame) => Span | undefined {
  const values = compileAll(keys, layout);
  const orders = keys.map(({ type }) => orderOf(type));
  return (row, frame) => {
    scratch.reset();
    for (let i = 0; i < values.length; i++) {
      const value = values[i](row, frame);
      if (value === null) return undefined;
      if (typeof value !== 'number') growRow(scratch.end, value);
      orders[i].writeKey(value, scratch);
    }
    spend(unitsOfBytes(scratch.end));
    return scratch;
  };
}
