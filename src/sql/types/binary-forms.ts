// Values in their binary forms, for a client whose encoding may not be UTF-8. That changes the text within them too.

import { ByteWriter, spanOf } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Converter } from './encodings.ts';
import { decodeUtf8 } from './string.ts';
import { baseOf, type Datum, type Type } from './type.ts';
import { checkValueSize } from './value-errors.ts';

/** jsonb's has a version first, which is an ASCII byte. */
const TEXTUAL_NAMES = new Set(['json', 'jsonb', 'jsonpath', 'xml', 'unknown']);
const ARRAY_HEADER_BYTES = 12;
const DIMENSION_BYTES = 8;

/** Copies a binary form, with each text in it converted. Whatever is malformed is copied too, for `receive` to refuse. */
function* recode(declared: Type, bytes: Buffer, out: ByteWriter, convert: (text: Buffer) => Task<Buffer>): Task {
  const base = baseOf(declared);
  const { category, name, fields, ranges } = base;
  const isRange = base === ranges?.range;
  const element = isRange ? ranges.subtype : (ranges?.range ?? base.element);
  if (category === 'S' || category === 'E' || (TEXTUAL_NAMES.has(name) && !fields)) {
    out.span(spanOf(yield* convert(bytes)));
    return;
  }
  let copied = 0;
  if ((element || fields) && bytes.length >= 4) {
    // Each field of a record has its type's oid before its length.
    const gap = element ? 0 : 4;
    // A range starts with a byte of flags, and a record or a multirange with its count.
    let at = gap + (base.element ? ARRAY_HEADER_BYTES + DIMENSION_BYTES * bytes.readUInt32BE(0) : isRange ? 1 : 4);
    for (let member = 0; at + 4 <= bytes.length; member++) {
      const type = element ?? fields?.[member]?.type;
      const length = bytes.readInt32BE(at);
      if (!type || at + 4 + length > bytes.length) break;
      at += 4;
      if (length > 0) {
        out.span({ bytes, start: copied, end: at });
        const start = out.end;
        yield* recode(type, bytes.subarray(at, at + length), out, convert);
        out.int32At(start - 4, out.end - start);
        at += length;
        copied = at;
      }
      at += gap;
      if (sliceOver(3)) yield;
    }
  }
  out.span({ bytes, start: copied, end: bytes.length });
}

export function* receiveValue(type: Type, bytes: Buffer, converter: Converter | undefined): Task<Datum> {
  let utf8 = bytes;
  if (converter) {
    const out = new ByteWriter();
    yield* recode(type, bytes, out, function* toUtf8(text) {
      return Buffer.from(yield* converter.decode(text));
    });
    checkValueSize(out.end);
    utf8 = out.bytes.subarray(0, out.end);
  }
  return type.sliced ? yield* type.sliced.receive(utf8) : type.receive(utf8);
}

export function* sendValue(type: Type, value: Datum, out: ByteWriter, converter: Converter | undefined): Task {
  const utf8 = converter ? new ByteWriter() : out;
  if (type.sliced) yield* type.sliced.send(value, utf8);
  else type.send(value, utf8);
  if (converter)
    yield* recode(type, utf8.bytes.subarray(0, utf8.end), out, (text) => converter.encode(decodeUtf8(text)));
}
