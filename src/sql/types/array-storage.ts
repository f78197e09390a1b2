// The order, keys and stored form of arrays. Dimensions come after the elements in each, and only where there are any.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { membersOrder, membersStorage, writeMemberKeys } from './array-members.ts';
import { type ArrayValue, type Dimension, dimensionsOf, shaped } from './array-shape.ts';
import type { Order, Type } from './type.ts';

// Keys of format 1 used 0 to 2, so while a table is migrated no new key can equal an old one.
const END_BELOW_ONE = 3;
const END_PLAIN = 4;
const END_OTHER = 5;
const KEY_VALUE = 6;

/** What decides between arrays with the same elements, most significant first. */
function ranksOf(array: ArrayValue): number[] {
  const dimensions = dimensionsOf(array);
  return [dimensions.length, ...dimensions.map(({ length }) => length), ...dimensions.map(({ lower }) => lower)];
}

export function arrayOrder(element: Order): Order<ArrayValue> {
  const orderAt = (): Order => element;
  const members = membersOrder(orderAt);
  return {
    compare(a: ArrayValue, b: ArrayValue): number {
      const sign = members.compare(a, b);
      if (sign !== 0 || a.dimensions === b.dimensions || a.length === 0) return sign;
      const others = ranksOf(b);
      return ranksOf(a).reduce((decided, rank, i) => decided || rank - others[i], 0);
    },
    writeKey(array: ArrayValue, out: ByteWriter): void {
      writeMemberKeys(array, orderAt, KEY_VALUE, out);
      const { dimensions } = array;
      if (!dimensions || array.length === 0) {
        out.uint8(END_PLAIN);
        return;
      }
      out.uint8(dimensions.length === 1 && dimensions[0].lower < 1 ? END_BELOW_ONE : END_OTHER);
      for (const rank of ranksOf(array)) out.int32(rank ^ 0x80000000);
    },
  };
}

export function arrayStorage(element: Type): Pick<Type<ArrayValue>, 'write' | 'read' | 'skip'> {
  const members = membersStorage(() => element);
  return {
    write(array: ArrayValue, out: ByteWriter): void {
      const start = out.end;
      members.write(array, out);
      if (!array.dimensions) return;
      for (const { lower, length } of array.dimensions) {
        out.int32(lower);
        out.varint(length);
      }
      out.int32At(start, out.end - start - 4);
    },
    read(reader: ByteReader): ArrayValue {
      const end = reader.int32() + reader.at;
      reader.at -= 4;
      const elements = members.read(reader);
      if (reader.at === end) return elements;
      const dimensions: Dimension[] = [];
      while (reader.at < end) dimensions.push({ lower: reader.int32(), length: reader.varint() });
      return shaped(elements.slice(), dimensions);
    },
    skip: members.skip,
  };
}
