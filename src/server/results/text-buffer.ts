// The UTF-8 bytes of text as it is written. Short ASCII, as most responses are, is its own bytes and needs no buffer.
import { ByteWriter } from '../../base/bytes.ts';
import type { Latin1 } from '../threads/protocol.ts';

const SHORT_CHARACTERS = 1024;
const BEYOND_ASCII = /[\u0080-\uffff]/;

export class TextBuffer {
  /** All that was written, until there is an `out`. */
  private short = '';
  private out: ByteWriter | undefined = undefined;

  get byteCount(): number {
    return this.out ? this.out.end : this.short.length;
  }

  write(text: string): void {
    if (this.out || this.short.length + text.length > SHORT_CHARACTERS || BEYOND_ASCII.test(text))
      this.writer().utf8(text);
    else this.short += text;
  }

  /** Empties the buffer into an exact copy, since a view would carry its whole buffer across threads. */
  take(): Uint8Array {
    const out = this.writer();
    const chunk = new Uint8Array(out.bytes.subarray(0, out.end));
    out.reset();
    return chunk;
  }

  toLatin1(): Latin1 {
    return this.out ? this.out.bytes.toString('latin1', 0, this.out.end) : this.short;
  }

  private writer(): ByteWriter {
    if (this.out) return this.out;
    this.out = new ByteWriter(SHORT_CHARACTERS);
    this.out.utf8(this.short);
    return this.out;
  }
}
