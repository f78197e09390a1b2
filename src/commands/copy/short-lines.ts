// Writes a short row of a COPY TO as bytes, in one step that does not pause.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { readInt8 } from '../../sql/types/int8.ts';
import type { Datum, FormatContext, Row, Type } from '../../sql/types/type.ts';
import type { FieldWriter } from './escapes.ts';
import { type CopyOptions, END_MARKER } from './options.ts';
import { type PlainForm, plainFormOf, writePlain } from './plain-values.ts';

const LF = 0x0a;
/** A line is given up once it has passed this, and so is a text that is longer. */
export const SHORT_BYTES = 2048;

export class ShortLines {
  private readonly forms: readonly PlainForm[];
  private readonly delimiter: number;
  /** Set for the bytes that a field cannot have as they are, all of which are ASCII. */
  private readonly isSpecial = new Uint8Array(256);
  /** No longer text can be taken for NULL or for the end of the data. */
  private readonly markerBytes: number;

  constructor(
    private readonly types: readonly Type[],
    private readonly forceQuote: readonly boolean[],
    private readonly options: CopyOptions,
    private readonly writer: FieldWriter,
    private readonly context: FormatContext,
  ) {
    const isStyled = (type: Type): boolean => type.category === 'D' && context.styles.date !== 'ISO';
    this.forms = types.map((type, field) =>
      forceQuote[field] || isStyled(type) ? 'none' : plainFormOf(type, options),
    );
    this.delimiter = options.delimiter.charCodeAt(0);
    this.markerBytes = Math.max(Buffer.byteLength(options.nullText), END_MARKER.length);
    for (const character of writer.specials) this.isSpecial[character.charCodeAt(0)] = 1;
  }

  /** Whether a value of the type is cheap to format, so that little is lost when its line is given up. */
  static suits(type: Type): boolean {
    return !type.sliced && (type.length > 0 || type.category === 'S' || type.category === 'N');
  }

  /** False if the line is too long, and then what it wrote is to be dropped. */
  write(row: Row, out: ByteWriter): boolean {
    const limit = out.end + SHORT_BYTES;
    for (let field = 0; field < this.forms.length; field++) {
      const value = row[field];
      if (field > 0) out.uint8(this.delimiter);
      if (value === null) out.utf8(this.options.nullText);
      else if (!this.writeValue(field, value, out)) return false;
      if (out.end > limit) return false;
    }
    this.endLine(out);
    return true;
  }

  /** Writes one field from its stored form, or NULL without one. False if it is too long. */
  writeStored(field: number, stored: ByteReader | undefined, out: ByteWriter): boolean {
    if (field > 0) out.uint8(this.delimiter);
    if (!stored) {
      out.utf8(this.options.nullText);
      return true;
    }
    const form = this.forms[field];
    if (form === 'text' && this.copyText(stored, out)) return true;
    // Naming the reader that most plain types share lets it be inlined.
    const isInt8 = form !== 'text' && form !== 'numeric' && form !== 'none';
    return this.writeValue(field, isInt8 ? readInt8(stored) : this.types[field].read(stored), out);
  }

  endLine(out: ByteWriter): void {
    out.uint8(LF);
  }

  private writeValue(field: number, value: Datum, out: ByteWriter): boolean {
    return writePlain(this.forms[field], value, out) || this.writeText(field, value, out);
  }

  /** Follows `writeText` in `types/string.ts`. False, with nothing read or written, if it may need protecting. */
  private copyText(stored: ByteReader, out: ByteWriter): boolean {
    const { bytes: source, at: headerAt } = stored;
    const length = stored.varint() >>> 1;
    const { at } = stored;
    out.ensure(length);
    const { bytes, end } = out;
    const { isSpecial } = this;
    let specials = length <= this.markerBytes ? 1 : 0;
    for (let i = 0; i < length; i++) {
      const byte = source[at + i];
      specials |= isSpecial[byte];
      bytes[end + i] = byte;
    }
    stored.at = specials === 0 ? at + length : headerAt;
    if (specials === 0) out.end = end + length;
    return specials === 0;
  }

  private writeText(field: number, value: Datum, out: ByteWriter): boolean {
    const { writer } = this;
    const text = this.forms[field] === 'text' ? (value as string) : this.types[field].format(value, this.context);
    if (text.length > SHORT_BYTES) return false;
    if (this.forceQuote[field] || writer.isMarker(text)) out.utf8(writer.protectShort(text));
    else if (!this.writeAscii(text, out)) out.utf8(writer.isPlain(text) ? text : writer.protectShort(text));
    return true;
  }

  /** False, with nothing written, at a character that is special or not ASCII. */
  private writeAscii(text: string, out: ByteWriter): boolean {
    const { length } = text;
    out.ensure(length);
    const { bytes, end } = out;
    const { isSpecial } = this;
    for (let i = 0; i < length; i++) {
      const code = text.charCodeAt(i);
      if (code >= 0x80 || isSpecial[code] !== 0) return false;
      bytes[end + i] = code;
    }
    out.end = end + length;
    return true;
  }
}
