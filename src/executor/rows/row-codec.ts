// The stored form of a row: a varint count of columns, a bit for each that is NULL, then the other values in order.
// A row that was stored before a column was added is shorter than its table, and takes that column's `missing`.

import { ByteReader, type ByteWriter, type Span, spanOf } from '../../base/bytes.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';

/** Fills the wanted slots of `row` and returns it. */
export type RowDecoder = (stored: Span, row: Row) => Row;

const UNWANTED = -1;

/** A stored row that is being read. `reader` is at its next value that is not NULL. */
export class StoredRow {
  readonly reader = new ByteReader();
  columnCount = 0;
  private bitmapAt = 0;

  open(stored: Span): void {
    const reader = this.reader.open(stored);
    this.columnCount = reader.varint();
    this.bitmapAt = reader.at;
    reader.at += (this.columnCount + 7) >> 3;
  }

  isNull(position: number): boolean {
    return (this.reader.bytes[this.bitmapAt + (position >> 3)] & (1 << (position & 7))) !== 0;
  }
}

const storedRow = new StoredRow();
const { reader } = storedRow;

/** Copying one of these is the quickest way to a new row, and gives every row the same kind of array in V8. */
export function nullRow(width: number): Row {
  const row: Row = [null];
  row.pop();
  while (row.length < width) row.push(null);
  return row;
}

export class RowCodec {
  private readonly blank: Row;
  private readonly decodeAll: RowDecoder;

  constructor(
    readonly types: readonly Type[],
    private readonly missing: readonly Value[] = [],
  ) {
    this.blank = nullRow(types.length);
    this.decodeAll = this.decoder(types.map((_, position) => position));
  }

  /** Appends the row. Values past the codec's columns are left out. */
  encode(row: readonly Value[], out: ByteWriter): void {
    const { types } = this;
    out.varint(types.length);
    const bitmapAt = out.end;
    for (let covered = 0; covered < types.length; covered += 8) out.uint8(0);
    for (let position = 0; position < types.length; position++) {
      const value = row[position];
      if (value === null) out.bytes[bitmapAt + (position >> 3)] |= 1 << (position & 7);
      else types[position].write(value, out);
      // One long value may stand in every column.
      if (out.end - bitmapAt > LIMITS.rowBytes)
        throw overLimit('the size of a row in bytes', out.end - bitmapAt, LIMITS.rowBytes);
    }
  }

  decode(stored: Span): Row {
    return this.decodeAll(stored, this.blank.slice());
  }

  /** Reads just `positions`, each into its entry of `slots`, and stops after the last of them. */
  decoder(positions: readonly number[], slots: readonly number[] = positions.map((_, slot) => slot)): RowDecoder {
    const { types, missing } = this;
    const slotAt: number[] = [];
    positions.forEach((position, i) => {
      while (slotAt.length <= position) slotAt.push(UNWANTED);
      slotAt[position] = slots[i];
    });
    if (slotAt.length === 0) return (_stored, row) => row;
    return (stored, row) => {
      storedRow.open(stored);
      const count = storedRow.columnCount;
      for (let position = 0; position < slotAt.length; position++) {
        const slot = slotAt[position];
        if (position >= count) {
          if (slot !== UNWANTED) row[slot] = missing[position] ?? null;
        } else if (storedRow.isNull(position)) {
          if (slot !== UNWANTED) row[slot] = null;
        } else if (slot === UNWANTED) {
          types[position].skip(reader);
        } else {
          row[slot] = types[position].read(reader);
        }
      }
      return row;
    };
  }
}

/** A dropped column's type must still exist, since older rows hold values of it to pass over. */
export function tableCodec(table: Table, schema: Schema): RowCodec {
  const types = table.columns.map((column) => schema.type(column.type));
  const missing = table.columns.map(({ missing: hex }, position) =>
    hex === undefined ? null : types[position].read(reader.open(spanOf(Buffer.from(hex, 'hex')))),
  );
  return new RowCodec(types, missing);
}

export function columnsCodec(columns: readonly { readonly type: Type }[]): RowCodec {
  return new RowCodec(columns.map((column) => column.type));
}
