// The order of jsonb: by kind, then containers by their size, then member by member.

import { ByteWriter, compareSpans } from '../../../base/bytes.ts';
import { spend } from '../../../base/task.ts';
import { writeInt8 } from '../int8.ts';
import { Decimal } from '../numeric/decimal.ts';
import { numeric } from '../numeric/numeric.ts';
import { writeTextKey } from '../string.ts';
import type { Order } from '../type.ts';
import { type Json, JsonNumber, treeOf } from './tree.ts';

/** These are stored in indexes. As in PostgreSQL, an empty array at the top sorts before everything else. */
const Tag = { topEmptyArray: 0, null: 1, string: 2, number: 3, false: 4, true: 5, array: 6, object: 7 } as const;

const numberOrder = numeric.order as Order<Decimal>;

function writeTreeKey(value: Json, out: ByteWriter): void {
  spend(1);
  if (value === null) out.uint8(Tag.null);
  else if (typeof value === 'boolean') out.uint8(value ? Tag.true : Tag.false);
  else if (typeof value === 'string') {
    out.uint8(Tag.string);
    writeTextKey(value, out);
  } else if (value instanceof JsonNumber) {
    out.uint8(Tag.number);
    numberOrder.writeKey(Decimal.parse(value.text), out);
  } else if (Array.isArray(value)) {
    out.uint8(Tag.array);
    writeInt8(value.length, out);
    for (const element of value) writeTreeKey(element, out);
  } else {
    out.uint8(Tag.object);
    writeInt8(value.entries.length, out);
    for (const [key, member] of value.entries) {
      writeTextKey(key, out);
      writeTreeKey(member, out);
    }
  }
}

function writeKey(jsonb: string, out: ByteWriter): ByteWriter {
  if (jsonb === '[]') out.uint8(Tag.topEmptyArray);
  else writeTreeKey(treeOf(jsonb), out);
  return out;
}

export const jsonbOrder: Order<string> = {
  compare: (a, b) => (a === b ? 0 : compareSpans(writeKey(a, new ByteWriter()), writeKey(b, new ByteWriter()))),
  writeKey,
};
