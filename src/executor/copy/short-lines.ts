// Writes a short row of a COPY TO as bytes, in one step that does not pause.

import type { ByteWriter } from '../../base/bytes.ts';
import type { Datum, FormatContext, Row, Type } from '../../sql/types/type.ts';
import type { LineWriter } from '../session/contract.ts';
import type { FieldWriter } from './escapes.ts';
import type { CopyOptions } from './options.ts';
import { type PlainForm, plainFormOf, writePlain } from './plain-values.ts';

const LF = 0x0a;
/** A line is given up once it has passed this, and so is a text that is longer. */
const SHORT_BYTES = 2048;

export class ShortLines implements LineWriter {
  private readonly forms: readonly PlainForm[];
  private readonly delimiter: number;
  /** Set for the ASCII characters that a field cannot have as they are. */
  private readonly isSpecial = new Uint8Array(0x80);

  constructor(
    private readonly types: readonly Type[],
    private readonly forceQuote: readonly boolean[],
    private readonly options: CopyOptions,
    private readonly writer: FieldWriter,
    private readonly context: FormatContext,
  ) {
    this.forms = types.map((type, field) => (forceQuote[field] ? 'none' : plainFormOf(type, options)));
    this.delimiter = options.delimiter.charCodeAt(0);
    for (const character of writer.specials) this.isSpecial[character.charCodeAt(0)] = 1;
  }

  /** Whether a value of the type is cheap to format, so that little is lost when its line is given up. */
  static suits(type: Type): boolean {
    return !type.sliced && (type.length > 0 || type.category === 'S' || type.category === 'N');
  }

  write(row: Row, out: ByteWriter): boolean {
    const { forms } = this;
    const limit = out.end + SHORT_BYTES;
    for (let field = 0; field < forms.length; field++) {
      const value = row[field];
      if (field > 0) out.uint8(this.delimiter);
      if (value === null) out.utf8(this.options.nullText);
      else if (!writePlain(forms[field], value, out) && !this.writeText(field, value, out)) return false;
      if (out.end > limit) return false;
    }
    out.uint8(LF);
    return true;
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
