// A foreign key with both its tables, and the events that call for it to be enforced.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import type { ForeignKey, Table } from '../../sql/schema/objects.ts';
import { type Schema, SchemaMemo } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import { RowCodec } from '../rows/row-codec.ts';
import { type KeyCasts, keyCasts } from './reference-casts.ts';

export interface Reference {
  readonly key: ForeignKey;
  /** The table that declares the key. */
  readonly child: Table;
  readonly parent: Table;
  /** For the values of the key's columns on each side. */
  readonly childCodec: RowCodec;
  readonly parentCodec: RowCodec;
  /** Absent where both sides order their values alike. */
  readonly casts?: KeyCasts;
}

const KINDS = ['referenced', 'deleted', 'updated'] as const;

/** A child row now refers to `values`, or the parent row that had them lost them. None of them is NULL. */
export interface ReferenceEvent {
  readonly reference: Reference;
  readonly kind: (typeof KINDS)[number];
  readonly values: Row;
  /** What an updated parent has instead. */
  readonly newValues?: Row;
}

const declared = new SchemaMemo<Table, readonly Reference[]>();

export function referencesFrom(schema: Schema, child: Table): readonly Reference[] {
  const codecOf = (table: Table, positions: readonly number[]): RowCodec =>
    new RowCodec(positions.map((position) => schema.type(table.columns[position].type)));
  const describe = (key: ForeignKey): Reference => {
    const parent = schema.get('table', key.parent);
    const [childCodec, parentCodec] = [codecOf(child, key.columns), codecOf(parent, key.parentColumns)];
    return { key, child, parent, childCodec, parentCodec, casts: keyCasts(childCodec.types, parentCodec.types) };
  };
  return declared.get(schema, child) ?? declared.set(schema, child, child.foreignKeys.map(describe));
}

export function referencesTo(schema: Schema, parent: Table): Reference[] {
  const candidates = schema.referencing(parent).flatMap((child) => referencesFrom(schema, child));
  return candidates.filter(({ key }) => key.parent === parent.oid);
}

/** The bytes stay meaningful while the table that was written is not redefined. */
export function writeEvent({ reference, kind, values, newValues }: ReferenceEvent, out: ByteWriter): void {
  const { child, key, childCodec, parentCodec } = reference;
  out.varint(child.oid);
  out.varint(key.oid);
  out.uint8(KINDS.indexOf(kind));
  writeValues(values, kind === 'referenced' ? childCodec : parentCodec, out);
  if (newValues) writeValues(newValues, parentCodec, out);
}

export function writeValues(row: Row, codec: RowCodec, out: ByteWriter): void {
  const lengthAt = out.end;
  out.int32(0);
  codec.encode(row, out);
  out.int32At(lengthAt, out.end - lengthAt - 4);
}

/** Undefined if the foreign key has been dropped since. */
export function readEvent(reader: ByteReader, schema: Schema): ReferenceEvent | undefined {
  const child = schema.find(reader.varint()) as Table | undefined;
  const oid = reader.varint();
  const reference = child && referencesFrom(schema, child).find(({ key }) => key.oid === oid);
  if (!reference) return undefined;
  const kind = KINDS[reader.uint8()];
  const values = readValues(reader, kind === 'referenced' ? reference.childCodec : reference.parentCodec);
  return {
    reference,
    kind,
    values,
    newValues: kind === 'updated' ? readValues(reader, reference.parentCodec) : undefined,
  };
}

export function readValues(reader: ByteReader, codec: RowCodec): Row {
  const length = reader.int32();
  reader.at += length;
  return codec.decode({ bytes: reader.bytes, start: reader.at - length, end: reader.at });
}
