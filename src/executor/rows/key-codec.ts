// Keys whose bytes sort as their values do: for table trees, index entries, sorts and hashes.
// 1. A part that can be NULL starts with a marker, which places NULL before or after every value.
// 2. A descending part is its value's key with every bit flipped. That reverses the order
//    because no key of a value is a prefix of another.

import { createHash } from 'node:crypto';
import { type ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Order, Type, Value } from '../../sql/types/type.ts';

export interface KeyPart {
  readonly order: Order;
  readonly descending: boolean;
  /** `none` is for a table's own key, which has no NULLs and so needs no marker. */
  readonly nulls: 'first' | 'last' | 'none';
}

const NULL_FIRST = 0;
export const NOT_NULL = 1;
const NULL_LAST = 2;

export function orderOf(type: Type): Order {
  invariant(type.order, `type ${type.name} has an order`);
  return type.order;
}

export function keyPart(type: Type, descending = false, nullsFirst = false): KeyPart {
  return { order: orderOf(type), descending, nulls: nullsFirst ? 'first' : 'last' };
}

/** One for each entry of `table.key`. */
export function tableKeyParts(table: Table, schema: Schema): KeyPart[] {
  return table.key.map((position) => ({
    order: orderOf(schema.type(table.columns[position].type)),
    descending: false,
    nulls: 'none',
  }));
}

/** For an index with a tree of its own. An entry's key is these parts, then the bytes of the row's key. */
export function indexKeyParts(index: Index, table: Table, schema: Schema): KeyPart[] {
  const layout = layoutOfIndex(index, table, schema);
  if (layout.kind === 'inverted') return [];
  return layout.places.map((place) => {
    const part = index.parts[place];
    const type = schema.type('column' in part ? table.columns[part.column].type : part.type);
    const plain = keyPart(type, part.descending, part.nullsFirst);
    return layout.isHashed ? { ...plain, order: byHash(plain.order) } : plain;
  });
}

/** Its keys are short, and equal for equal values, but in no order. */
function byHash({ compare, writeKey: writeWhole }: Order): Order {
  return {
    compare,
    writeKey(value, out) {
      const start = out.end;
      writeWhole(value, out);
      const digest = createHash('md5').update(out.bytes.subarray(start, out.end)).digest();
      out.end = start;
      out.span(spanOf(digest));
    },
  };
}

export function writeKeyPart(part: KeyPart, value: Value, out: ByteWriter): void {
  if (value === null) {
    invariant(part.nulls !== 'none', 'the key of a table has no NULL');
    out.uint8(part.nulls === 'first' ? NULL_FIRST : NULL_LAST);
    return;
  }
  if (part.nulls !== 'none') out.uint8(NOT_NULL);
  const start = out.end;
  part.order.writeKey(value, out);
  if (!part.descending) return;
  const { bytes, end } = out;
  for (let at = start; at < end; at++) bytes[at] ^= 0xff;
}

/** Appends the key of the values at `slots` of `row`. Fewer slots than parts give a prefix. */
export function writeKey(
  parts: readonly KeyPart[],
  slots: readonly number[],
  row: readonly Value[],
  out: ByteWriter,
): void {
  for (let i = 0; i < slots.length; i++) writeKeyPart(parts[i], row[slots[i]], out);
}

/** Agrees with the order of the two values' keys. */
export function compareKeyPart(part: KeyPart, a: Value, b: Value): number {
  if (a === null || b === null) {
    if (a === b) return 0;
    return (a === null) === (part.nulls === 'first') ? -1 : 1;
  }
  return part.descending ? part.order.compare(b, a) : part.order.compare(a, b);
}

/** The least key above all that start with `prefix`, or undefined if there is none. */
export function prefixEnd({ bytes, start, end }: Span): Buffer | undefined {
  let last = end - 1;
  while (last >= start && bytes[last] === 0xff) last--;
  if (last < start) return undefined;
  const key = copyOf({ bytes, start, end: last + 1 });
  key[key.length - 1]++;
  return key;
}
