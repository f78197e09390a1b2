import type { ByteReader, ByteWriter } from '../base/bytes.ts';

export type CounterValue = number | bigint | undefined;

const Tag = { absent: 0, number: 1, bigint: 2 } as const;

export function decodeCounter(reader: ByteReader): [id: number, value: CounterValue] {
  const id = reader.varint();
  const tag = reader.uint8();
  if (tag === Tag.absent) return [id, undefined];
  return [id, tag === Tag.number ? reader.float64() : BigInt(reader.utf8(reader.varint()))];
}

/** A store's counters. They have no versions: a commit logs the present value of each one that has changed. */
export class Counters {
  readonly values = new Map<number, number | bigint>();
  /** Those whose present value is in no log record. */
  readonly unlogged = new Set<number>();

  set(id: number, value: CounterValue): void {
    this.restore(id, value);
    this.unlogged.add(id);
  }

  encode(id: number, writer: ByteWriter): void {
    const value = this.values.get(id);
    writer.varint(id);
    if (value === undefined) writer.uint8(Tag.absent);
    else if (typeof value === 'number') {
      writer.uint8(Tag.number);
      writer.float64(value);
    } else {
      const digits = value.toString();
      writer.uint8(Tag.bigint);
      writer.varint(digits.length);
      writer.utf8(digits);
    }
  }

  decode(reader: ByteReader): void {
    this.restore(...decodeCounter(reader));
  }

  /** The present values, which later changes leave alone. */
  copy(): Counters {
    const copy = new Counters();
    for (const [id, value] of this.values) copy.values.set(id, value);
    return copy;
  }

  /** Takes on these values, and loses all others. */
  replace(values: ReadonlyMap<number, number | bigint>): void {
    for (const id of new Set([...this.values.keys(), ...values.keys()])) this.set(id, values.get(id));
  }

  private restore(id: number, value: CounterValue): void {
    if (value === undefined) this.values.delete(id);
    else this.values.set(id, value);
  }
}
