// Record types that have a name: composite types, and the row types of tables and views.
// 1. A value is an array of the fields that have not been dropped, as an anonymous record's is.
// 2. The stored form goes by position and gives each field's length, so it outlives fields that are added or dropped.
// 3. A key leaves out the NULLs at the end, so adding a field changes no key.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend, UnpausedWork } from '../../base/task.ts';
import { badBinary, type Members, namesOtherType } from './array-members.ts';
import { checkCompositeBytes } from './array-size.ts';
import { recordOf } from './record.ts';
import { splitRecord } from './record-literal.ts';
import { type Datum, type Field, type Order, sqlNameOf, type Type, type Value } from './type.ts';

export interface CompositeDefinition {
  readonly oid: number;
  readonly name: string;
  readonly declaredBy: number;
  readonly fields: readonly (Field & Required<Pick<Field, 'typmod' | 'position'>>)[];
}

const NULL_LENGTH = -1;
const [KEY_VALUE, KEY_NULL, KEY_ONLY_NULLS] = [1, 2, 3];

export function compositeType({ oid, name, declaredBy, fields }: CompositeDefinition): Type<Members> {
  const record = recordOf(fields);
  return {
    ...record,
    oid,
    name,
    sqlName: sqlNameOf(name),
    category: 'C',
    declaredBy,
    order: record.order && { compare: record.order.compare, writeKey: (values, out) => writeKey(fields, values, out) },
    parse(text, context): Members {
      const work = new UnpausedWork();
      return splitRecord(text, fields.length).map((member, i) => {
        work.add(1);
        return member === null ? null : fitted(fields[i].type.parse(member, context, fields[i].typmod), fields[i]);
      });
    },
    receive: (bytes) => receiveFields(fields, bytes),
    ...fieldStorage(fields),
  };
}

function fitted(value: Datum, { type, typmod }: Field & Required<Pick<Field, 'typmod' | 'position'>>): Datum {
  return typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
}

function writeKey(fields: readonly Field[], values: Members, out: ByteWriter): void {
  const start = out.end;
  const last = values.findLastIndex((value) => value !== null);
  spend(1 + last);
  for (let i = 0; i <= last; i++) {
    const value = values[i];
    out.uint8(value === null ? KEY_NULL : KEY_VALUE);
    if (value !== null) (fields[i].type.order as Order).writeKey(value, out);
    checkCompositeBytes(out.end - start);
  }
  out.uint8(KEY_ONLY_NULLS);
}

function receiveFields(
  fields: readonly (Field & Required<Pick<Field, 'typmod' | 'position'>>)[],
  bytes: Buffer,
): Members {
  let at = 0;
  const advance = (length: number): number => {
    if (length < 0 || at + length > bytes.length) throw badBinary('insufficient data left in message');
    at += length;
    return at - length;
  };
  const int32 = (): number => bytes.readInt32BE(advance(4));
  const count = int32();
  if (count !== fields.length)
    throw new SqlError(SqlState.datatypeMismatch, `wrong number of columns: ${count}, expected ${fields.length}`);
  const work = new UnpausedWork();
  const values = fields.map((field, i) => {
    work.add(1);
    const oid = int32() >>> 0;
    if (namesOtherType(oid, field.type)) {
      const message = `binary data has type ${oid} instead of expected ${field.type.oid} (${field.type.sqlName}) in record column ${i + 1}`;
      throw new SqlError(SqlState.datatypeMismatch, message);
    }
    const length = int32();
    return length === NULL_LENGTH ? null : fitted(field.type.receive(bytes.subarray(advance(length), at)), field);
  });
  if (at !== bytes.length) throw badBinary('incorrect binary data format');
  return values;
}

/** The length of the whole, a count of positions, and for each its length and its value. */
function fieldStorage(
  fields: readonly (Field & Required<Pick<Field, 'typmod' | 'position'>>)[],
): Pick<Type<Members>, 'write' | 'read' | 'skip'> {
  const slots = Array<number | undefined>(Math.max(-1, ...fields.map(({ position }) => position)) + 1).fill(undefined);
  for (const [slot, { position }] of fields.entries()) slots[position] = slot;
  return {
    write(values: Members, out: ByteWriter): void {
      out.int32(0);
      const start = out.end;
      out.varint(slots.length);
      spend(slots.length);
      for (const slot of slots) {
        out.int32(NULL_LENGTH);
        const value = slot === undefined ? null : values[slot];
        if (slot === undefined || value === null) continue;
        const valueStart = out.end;
        fields[slot].type.write(value, out);
        out.int32At(valueStart - 4, out.end - valueStart);
        checkCompositeBytes(out.end - start);
      }
      out.int32At(start - 4, out.end - start);
    },
    read(reader: ByteReader): Members {
      reader.at += 4;
      const count = reader.varint();
      spend(count + (fields.length >> 3));
      const values = Array<Value>(fields.length).fill(null);
      for (let position = 0; position < count; position++) {
        const length = reader.int32();
        if (length === NULL_LENGTH) continue;
        const slot = slots[position];
        if (slot === undefined) reader.at += length;
        else values[slot] = fields[slot].type.read(reader);
      }
      return values;
    },
    skip(reader: ByteReader): void {
      const length = reader.int32();
      reader.at += length;
    },
  };
}
