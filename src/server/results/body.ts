// The body of one HTTP response, encoded on the executor and sent to the main thread in chunks.
// 1. A streamed body has one chunk in flight, and its query waits for the client to take it.
//    Each chunk ends with a row, so that an error can follow on a line of its own.
// 2. Any other body is held, under the database's work memory, until the request has succeeded.

import { ByteWriter } from '../../base/bytes.ts';
import type { Notice } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { Completion } from '../../session/protocol/contract.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { FormatContext, Row } from '../../sql/types/type.ts';
import { type BufferReservation, checkRowSize } from '../network/buffer-limits.ts';
import type { Deliver, Latin1 } from '../threads/protocol.ts';
import type { Encoding } from './encoding.ts';

export class ResponseBody {
  private readonly out = new TextBuffer();
  private readonly chunks: Uint8Array[] = [];
  private heldBytes = 0;
  private readonly notices: Notice[] = [];
  private noticeCharacters = 0;

  constructor(
    private readonly encoding: Encoding,
    private readonly reservation: BufferReservation,
    private readonly deliver: Deliver,
  ) {}

  describe(columns: readonly ResultColumn[]): void {
    this.write(this.encoding.columns(columns));
  }

  *rows(rows: readonly Row[], columns: readonly ResultColumn[], context: FormatContext): Task {
    const { encoding } = this;
    for (const row of rows) {
      const rowAt = this.heldBytes + this.out.byteCount;
      this.write(encoding.rowStart());
      for (let i = 0; i < columns.length; i++) {
        const [value, { type }] = [row[i], columns[i]];
        if (i > 0) this.out.write(',');
        const isLong = value !== null && approximateBytes(value) > LIMITS.connectionBufferBytes;
        for (const text of isLong ? encoding.pieces(value, type, context) : [encoding.value(value, type, context)]) {
          this.write(text);
          checkRowSize(this.heldBytes + this.out.byteCount - rowAt);
          if (sliceOver(2 + (text.length >> 5))) yield;
        }
      }
      this.write(encoding.rowEnd);
      if (encoding.streams && this.out.byteCount >= LIMITS.connectionBufferBytes) {
        this.cut();
        yield* this.send();
      }
    }
  }

  complete(completion: Completion): void {
    // The statement may have been committed, so this must not be refused.
    this.out.write(this.encoding.complete(completion));
  }

  empty(): void {
    this.out.write(this.encoding.empty?.() ?? '');
  }

  notice(notice: Notice): void {
    if (this.notices.length >= LIMITS.httpNotices || this.noticeCharacters >= LIMITS.httpNoticeCharacters) return;
    this.notices.push(notice);
    for (const field of Object.values(notice)) this.noticeCharacters += String(field).length;
  }

  /** Sends what is held, and gives the last bytes. */
  *finish(): Task<Latin1> {
    this.out.write(this.encoding.end(this.notices));
    if (this.chunks.length > 0) yield* this.send();
    return this.out.toLatin1();
  }

  release(): void {
    this.reservation.resize(0);
  }

  private write(text: string): void {
    this.out.write(text);
    if (this.out.byteCount < LIMITS.connectionBufferBytes) return;
    if (this.encoding.streams) this.reservation.resize(this.out.byteCount);
    else this.cut();
  }

  private cut(): void {
    this.heldBytes += this.out.byteCount;
    this.reservation.resize(this.heldBytes);
    this.chunks.push(this.out.take());
  }

  private *send(): Task {
    for (let chunk = this.chunks.shift(); chunk; chunk = this.chunks.shift()) {
      yield* awaited(this.deliver(chunk), 'client');
      this.heldBytes -= chunk.length;
      this.reservation.resize(this.heldBytes);
    }
  }
}

// The UTF-8 bytes of text as it is written. Short ASCII, as most responses are, is its own bytes and needs no buffer.

const SHORT_CHARACTERS = 1024;
const BEYOND_ASCII = /[\u0080-\uffff]/;

class TextBuffer {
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
