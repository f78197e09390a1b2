// A range type and its multirange type. The values of both are lists of spans, and share an order and a stored form.

import type { ByteReader, ByteWriter } from '../../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../../base/errors.ts';
import { atOnce, sliceOver, spend, type Task } from '../../../base/task.ts';
import { badBinary, sendMember, unitsToFormat } from '../array-members.ts';
import { checkCompositeBytes } from '../array-size.ts';
import {
  type Datum,
  type FormatContext,
  type Order,
  type SlicedForms,
  sqlNameOf,
  type Type,
  type Value,
} from '../type.ts';
import { formatSpans, isIncluded, RangeReader } from './literal.ts';
import { AFTER, BEFORE, type Cut, EMPTY, HIGHEST, LOWEST, type Span, SpanAlgebra, type Spans } from './spans.ts';

export interface RangeDeclaration {
  readonly oid: number;
  readonly name: string;
  readonly multirangeOid: number;
  readonly multirangeName: string;
  readonly subtype: Type;
  /** Only for a discrete type, whose ranges are always given as `[)`. Undefined for a value that has no next. */
  readonly successor?: (value: never) => Datum | undefined;
}

/** The flags of the wire's form. */
const [IS_EMPTY, LOWER_INCLUDED, UPPER_INCLUDED, NO_LOWER, NO_UPPER] = [1, 2, 4, 8, 16];

/** The byte that starts a cut in a key or a row. In a key, 0 ends the spans. */
const [CUT_LOWEST, CUT_VALUE, CUT_HIGHEST] = [1, 2, 3];

function writeSpans(spans: Spans, out: ByteWriter, writeValue: (value: Datum) => void): void {
  const start = out.end;
  for (const span of spans) {
    for (const [value, side] of span) {
      out.uint8(value !== null ? CUT_VALUE : side === BEFORE ? CUT_LOWEST : CUT_HIGHEST);
      if (value === null) continue;
      writeValue(value);
      out.uint8(side + 1);
    }
    spend(2);
    checkCompositeBytes(out.end - start);
  }
  out.uint8(0);
}

/** Reads a client's bytes, which may end anywhere. */
class BinaryReader {
  private at = 0;

  constructor(private readonly bytes: Buffer) {}

  take(length: number): Buffer {
    if (length < 0 || this.at + length > this.bytes.length)
      throw new SqlError(SqlState.protocolViolation, 'insufficient data left in message');
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }

  int32(): number {
    return this.take(4).readInt32BE(0);
  }

  end(): void {
    if (this.at < this.bytes.length) throw badBinary('incorrect binary data format');
  }
}

export class RangeTypes {
  readonly range: Type<Spans>;
  readonly multirange: Type<Spans>;
  readonly subtype: Type;
  readonly algebra: SpanAlgebra;
  private readonly successor: RangeDeclaration['successor'];

  constructor({ oid, name, multirangeOid, multirangeName, subtype, successor }: RangeDeclaration) {
    const { order } = subtype;
    invariant(order, `the subtype of ${name} has an order`);
    this.subtype = subtype;
    this.successor = successor;
    this.algebra = new SpanAlgebra(order);
    this.range = {
      ...this.shared(oid, name, order),
      parse: (text, context) => atOnce(this.parse(text, 'range', context)),
      format: (spans, context) => atOnce(formatSpans(spans, subtype, context)) || 'empty',
      receive: (bytes) => this.receive(bytes),
      send: (spans, out) => this.send(spans, out),
    };
    const sliced: SlicedForms<Spans> = {
      parse: (text, context) => this.parse(text, 'multirange', context),
      *format(spans, context) {
        return `{${yield* formatSpans(spans, subtype, context)}}`;
      },
      receive: (bytes) => this.receiveEach(bytes),
      send: (spans, out) => this.sendEach(spans, out),
    };
    this.multirange = {
      ...this.shared(multirangeOid, multirangeName, order),
      sliced,
      parse: (text, context) => atOnce(sliced.parse(text, context)),
      format: (spans, context) => atOnce(sliced.format(spans, context)),
      receive: (bytes) => atOnce(sliced.receive(bytes)),
      send: (spans, out) => atOnce(sliced.send(spans, out)),
    };
  }

  /** A NULL bound is no bound. `brackets` is such as `[)`. */
  between(lower: Value, upper: Value, brackets: string): Spans {
    const { algebra } = this;
    if (lower !== null && upper !== null && algebra.compare([lower, BEFORE], [upper, BEFORE]) > 0) {
      throw new SqlError(SqlState.dataException, 'range lower bound must be less than or equal to range upper bound');
    }
    const from: Cut = lower === null ? LOWEST : [lower, brackets[0] === '[' ? BEFORE : AFTER];
    const to: Cut = upper === null ? HIGHEST : [upper, brackets[1] === ']' ? AFTER : BEFORE];
    if (algebra.compare(from, to) >= 0) return EMPTY;
    const span: Span = [this.canonical(from), this.canonical(to)];
    return this.successor && algebra.compare(...span) >= 0 ? EMPTY : [span];
  }

  private canonical(cut: Cut): Cut {
    const next = cut[0] !== null && cut[1] === AFTER ? this.successor?.(cut[0] as never) : undefined;
    return next === undefined ? cut : [next, BEFORE];
  }

  private shared(
    oid: number,
    name: string,
    elements: Order,
  ): Omit<Type<Spans>, 'parse' | 'format' | 'receive' | 'send'> {
    const { subtype, algebra } = this;
    const readCut = (reader: ByteReader): Cut => {
      const kind = reader.uint8();
      if (kind !== CUT_VALUE) return kind === CUT_LOWEST ? LOWEST : HIGHEST;
      return [subtype.read(reader), reader.uint8() === 0 ? BEFORE : AFTER];
    };
    return {
      oid,
      name,
      sqlName: sqlNameOf(name),
      category: 'R',
      preferred: false,
      length: -1,
      ranges: this,
      order: {
        compare: (a, b) => algebra.compareSpans(a, b),
        writeKey: (spans, out) => writeSpans(spans, out, (value) => elements.writeKey(value, out)),
      },
      write(spans, out) {
        out.int32(0);
        const start = out.end;
        writeSpans(spans, out, (value) => subtype.write(value, out));
        out.int32At(start - 4, out.end - start);
      },
      read(reader) {
        reader.at += 4;
        const spans: Span[] = [];
        while (reader.bytes[reader.at] !== 0) spans.push([readCut(reader), readCut(reader)]);
        reader.at++;
        spend(2 * spans.length);
        return spans;
      },
      skip(reader) {
        const length = reader.int32();
        reader.at += length;
      },
    };
  }

  private *parse(text: string, noun: 'range' | 'multirange', context: FormatContext): Task<Spans> {
    const boundOf = (written: string | null): Value => (written === null ? null : this.subtype.parse(written, context));
    const spans: Span[] = [];
    for (const written of new RangeReader(text, noun).ranges()) {
      const [span] = written ? this.between(boundOf(written[0]), boundOf(written[1]), written[2]) : EMPTY;
      if (span) this.algebra.add(spans, span);
      if (sliceOver(6)) yield;
    }
    return spans;
  }

  private *sendEach(spans: Spans, out: ByteWriter): Task {
    out.int32(spans.length);
    for (const span of spans) {
      sendMember([span], this.range, out);
      if (sliceOver(2 + 2 * unitsToFormat(this.subtype))) yield;
    }
  }

  private send([span]: Spans, out: ByteWriter): void {
    if (!span) {
      out.uint8(IS_EMPTY);
      return;
    }
    const [lower, upper] = span;
    const lowerFlag = lower[0] === null ? NO_LOWER : isIncluded(lower, 'lower') ? LOWER_INCLUDED : 0;
    const upperFlag = upper[0] === null ? NO_UPPER : isIncluded(upper, 'upper') ? UPPER_INCLUDED : 0;
    out.uint8(lowerFlag | upperFlag);
    for (const [value] of span) if (value !== null) sendMember(value, this.subtype, out);
  }

  private receive(bytes: Buffer): Spans {
    const reader = new BinaryReader(bytes);
    const [flags] = reader.take(1);
    const boundOf = (absent: number): Value =>
      flags & (absent | IS_EMPTY) ? null : this.subtype.receive(reader.take(reader.int32()));
    const [lower, upper] = [boundOf(NO_LOWER), boundOf(NO_UPPER)];
    reader.end();
    const brackets = (flags & LOWER_INCLUDED ? '[' : '(') + (flags & UPPER_INCLUDED ? ']' : ')');
    return flags & IS_EMPTY ? EMPTY : this.between(lower, upper, brackets);
  }

  private *receiveEach(bytes: Buffer): Task<Spans> {
    const reader = new BinaryReader(bytes);
    const spans: Span[] = [];
    for (let left = reader.int32() >>> 0; left > 0; left--) {
      for (const span of this.receive(reader.take(reader.int32()))) this.algebra.add(spans, span);
      if (sliceOver(10)) yield;
    }
    reader.end();
    return spans;
  }
}

export function rangeTypesOf({ ranges, name }: Type): RangeTypes {
  invariant(ranges instanceof RangeTypes, `${name} is a range or multirange type`);
  return ranges;
}
