// Byte ranges without allocation: a Buffer view costs more than decoding a small row.

import { Buffer, isAscii, transcode } from 'node:buffer';

/** A borrowed range of a buffer. Whoever hands one out says how long it stays valid. */
export interface Span {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

export function spanOf(bytes: Buffer): Span {
  return { bytes, start: 0, end: bytes.length };
}

export function copyOf({ bytes, start, end }: Span): Buffer {
  const copy = Buffer.allocUnsafe(end - start);
  copyBytes(bytes, start, end, copy, 0);
  return copy;
}

/** Below this length a loop beats the call into Node's native code. */
const SHORT_BYTES = 80;
const SHORT_CHARACTERS = 32;

export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, at: number): void {
  if (end - start > SHORT_BYTES) {
    source.copy(target, at, start, end);
    return;
  }
  for (let from = start, to = at; from < end; from++, to++) target[to] = source[from];
}

const LONG_TEXT_BYTES = 64 * 1024;

/** The bytes must be valid. Going through UTF-16 decodes long text beyond ASCII twice as fast on Node 20, not on 26. */
export function utf8Text(bytes: Buffer, start = 0, end = bytes.length): string {
  if (end - start < LONG_TEXT_BYTES || isAscii(bytes.subarray(start, end))) return bytes.toString('utf8', start, end);
  return transcode(bytes.subarray(start, end), 'utf8', 'utf16le').toString('utf16le');
}

export function compareBytes(a: Buffer, aStart: number, aEnd: number, b: Buffer, bStart: number, bEnd: number): number {
  const shared = Math.min(aEnd - aStart, bEnd - bStart);
  for (let i = 0; i < shared; i++) {
    const difference = a[aStart + i] - b[bStart + i];
    if (difference !== 0) return difference;
  }
  return aEnd - aStart - (bEnd - bStart);
}

export function compareSpans(a: Span, b: Span): number {
  return compareBytes(a.bytes, a.start, a.end, b.bytes, b.start, b.end);
}

export function startsWith(span: Span, prefix: Span): boolean {
  const end = Math.min(span.end, span.start + prefix.end - prefix.start);
  return compareBytes(span.bytes, span.start, end, prefix.bytes, prefix.start, prefix.end) === 0;
}

/** A growing buffer that is also the span of what was written. Numbers are big-endian. */
export class ByteWriter implements Span {
  bytes: Buffer;
  readonly start: number = 0;
  end = 0;

  constructor(capacity = 64) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  reset(): this {
    this.end = 0;
    return this;
  }

  /** Makes room for `count` more bytes. This may replace `bytes`. */
  ensure(count: number): void {
    if (this.end + count <= this.bytes.length) return;
    const larger = this.allocate(Math.max(this.bytes.length * 2, this.end + count));
    this.bytes.copy(larger, 0, 0, this.end);
    this.bytes = larger;
  }

  uint8(value: number): void {
    this.ensure(1);
    this.bytes[this.end++] = value;
  }

  int16(value: number): void {
    this.ensure(2);
    this.bytes[this.end++] = value >> 8;
    this.bytes[this.end++] = value;
  }

  int32(value: number): void {
    this.ensure(4);
    this.end += 4;
    this.int32At(this.end - 4, value);
  }

  /** Fills in a length that was not known when its place was written. */
  int32At(at: number, value: number): void {
    const { bytes } = this;
    bytes[at] = value >> 24;
    bytes[at + 1] = value >> 16;
    bytes[at + 2] = value >> 8;
    bytes[at + 3] = value;
  }

  float64(value: number): void {
    this.ensure(8);
    this.end = this.bytes.writeDoubleBE(value, this.end);
  }

  /** Seven bits a byte, low bits first, for any safe integer from zero up. */
  varint(value: number): void {
    this.ensure(8);
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.bytes[this.end++] = (rest & 0x7f) | 0x80;
    this.bytes[this.end++] = rest;
  }

  span({ bytes, start, end }: Span): void {
    this.ensure(end - start);
    copyBytes(bytes, start, end, this.bytes, this.end);
    this.end += end - start;
  }

  utf8(text: string): void {
    if (text.length <= SHORT_CHARACTERS && this.ascii(text)) return;
    this.ensure(text.length < 4096 ? text.length * 3 : Buffer.byteLength(text));
    this.end += this.bytes.write(text, this.end);
  }

  /** At least this large. */
  protected allocate(capacity: number): Buffer {
    return Buffer.allocUnsafe(capacity);
  }

  private ascii(text: string): boolean {
    this.ensure(text.length);
    const { bytes, end } = this;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code >= 0x80) return false;
      bytes[end + i] = code;
    }
    this.end += text.length;
    return true;
  }
}

const NO_BYTES = Buffer.alloc(0);

/** Reads what a ByteWriter wrote. It checks no bounds, so it is for our own bytes, not a client's. */
export class ByteReader {
  bytes: Buffer = NO_BYTES;
  at = 0;
  end = 0;

  open({ bytes, start, end }: Span): this {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    return this;
  }

  uint8(): number {
    return this.bytes[this.at++];
  }

  int32(): number {
    const { bytes, at } = this;
    this.at += 4;
    return (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3];
  }

  float64(): number {
    this.at += 8;
    return this.bytes.readDoubleBE(this.at - 8);
  }

  varint(): number {
    let byte = this.bytes[this.at++];
    let value = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.bytes[this.at++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  utf8(length: number): string {
    this.at += length;
    return utf8Text(this.bytes, this.at - length, this.at);
  }
}
