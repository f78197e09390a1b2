// The entries of an inverted index. A key is the place of the index's part, a term, a zero, a form and a row's key.
// 1. A single entry stands for one row, and has no value. Writes add and remove these, so they never wait for each other.
// 2. A block holds the keys of many rows, each as its difference from the one before, and is keyed by the last. Only a
//    build writes blocks, and nothing changes them. So a block may name a row that is gone, or has lost the term.
// 3. Each term of each row is in a single entry or in a block. A value with too many terms has `MANY_TERMS` instead.

import { createHash } from 'node:crypto';
import { type ByteReader, type ByteWriter, copyBytes, type Span, spanOf } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';

export const Form = { block: 0, single: 1 } as const;
export type Form = (typeof Form)[keyof typeof Form];

/** No other term is stored as this. Every search includes it. */
export const MANY_TERMS = '\x01\x03';

/** The key of the entry which says that the index is out of date. No index has so many parts. */
export const SUSPENDED: Span = spanOf(Buffer.of(0xff));

const WHOLE_CHARACTERS = 48;
const KEPT_CHARACTERS = 40;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that a key gives a meaning to
const NEEDS_CARE = /[\x00\x01\ud800-\udfff]/;
/** Says that two lengths follow, which did not fit in half a byte each. */
const LONG_LENGTHS = 0xff;

function escaped(text: string): string {
  if (!NEEDS_CARE.test(text)) return text;
  return text.toWellFormed().replaceAll('\x01', '\x01\x02').replaceAll('\x00', '\x01\x01');
}

/** A long term keeps its start, for searches by prefix, and a hash of the whole. */
export function storedTerm(term: string): string {
  if (term.length <= WHOLE_CHARACTERS) return escaped(term);
  spend(20 + (term.length >> 5));
  return escaped(term.slice(0, KEPT_CHARACTERS)) + createHash('md5').update(term).digest('base64').slice(0, 10);
}

/** What the stored form of every term with this prefix starts with. */
export function storedPrefix(prefix: string): string {
  return escaped(prefix.slice(0, KEPT_CHARACTERS).replace(/[\ud800-\udbff]$/, ''));
}

/** Replaces `out` with what all the keys of a stored term start with, short of the zero. */
export function writeTerm(place: number, term: string, out: ByteWriter): ByteWriter {
  out.reset().uint8(place);
  out.utf8(term);
  return out;
}

/** Appends the rest of a key to `writeTerm`'s. */
export function finishKey(form: Form, rowKey: Span, out: ByteWriter): ByteWriter {
  out.uint8(0);
  out.uint8(form);
  out.span(rowKey);
  return out;
}

/** The start of a key, as `writeTerm` wrote it. The form is two bytes on. */
export function termIn({ bytes, start }: Span): Span {
  return { bytes, start, end: bytes.indexOf(0, start + 1) };
}

/** Appends a row's key to a block, after `previous`. */
export function writeDifference(previous: Span, key: Span, out: ByteWriter): void {
  const most = Math.min(previous.end - previous.start, key.end - key.start);
  let shared = 0;
  while (shared < most && previous.bytes[previous.start + shared] === key.bytes[key.start + shared]) shared++;
  const added = key.end - key.start - shared;
  if (shared < 15 && added < 16) out.uint8((shared << 4) | added);
  else {
    out.uint8(LONG_LENGTHS);
    out.varint(shared);
    out.varint(added);
  }
  out.ensure(added);
  copyBytes(key.bytes, key.start + shared, key.end, out.bytes, out.end);
  out.end += added;
}

/** Turns `key` into the block's next one. */
export function readDifference(block: ByteReader, key: ByteWriter): void {
  const lengths = block.uint8();
  key.end = lengths === LONG_LENGTHS ? block.varint() : lengths >> 4;
  const added = lengths === LONG_LENGTHS ? block.varint() : lengths & 15;
  key.ensure(added);
  for (let i = 0; i < added; i++) key.bytes[key.end++] = block.bytes[block.at++];
}
