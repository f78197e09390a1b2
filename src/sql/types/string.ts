// What every type held as a string shares: validation, order, characters and the stored form.
// A string is always well-formed and free of NUL, and a character is a code point.

/// <reference lib="es2024.string" />

import { isUtf8 } from 'node:buffer';
import { type ByteReader, type ByteWriter, utf8Text } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import type { Order } from './type.ts';

function invalidBytes(which: string): SqlError {
  return new SqlError(SqlState.characterNotInRepertoire, `invalid byte sequence for encoding "UTF8"${which}`);
}

/** A client's bytes as text. */
export function decodeUtf8(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw invalidBytes('');
  const text = utf8Text(bytes);
  if (text.includes('\0')) throw invalidBytes(': 0x00');
  return text;
}

/** A client's string, which may hold what UTF-8 text cannot if it came through JSON. */
export function checkText(text: string): string {
  if (text.includes('\0')) throw invalidBytes(': 0x00');
  if (!text.isWellFormed()) throw invalidBytes(': unpaired surrogate');
  return text;
}

function isSpace(code: number): boolean {
  return code === 0x20 || (code >= 0x09 && code <= 0x0d);
}

export const MOST_SPACES = 65_536;

/** For the input of a type. It knows only ASCII's white space, and leaves an absurd amount for the parser to refuse. */
export function trimSpace(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < MOST_SPACES && isSpace(text.charCodeAt(start))) start++;
  while (end > start && text.length - end < MOST_SPACES && isSpace(text.charCodeAt(end - 1))) end--;
  return text.slice(start, end);
}

/** Reports one pass of native code over this many characters or bytes. */
export function spendOnText(length: number): void {
  spend(length >> 7);
}

const SURROGATE = /[\ud800-\udbff]/;

export function isHighSurrogate(unit: number): boolean {
  return (unit & 0xfc00) === 0xd800;
}

export function countCharacters(text: string): number {
  if (!SURROGATE.test(text)) return text.length;
  spend(text.length >> 5);
  let count = 0;
  for (let at = 0; at < text.length; count++) at += isHighSurrogate(text.charCodeAt(at)) ? 2 : 1;
  return count;
}

/** The index that lies `count` characters after `from`, or the end of the text. */
export function skipCharacters(text: string, count: number, from = 0): number {
  if (count >= text.length - from) return text.length;
  if (!SURROGATE.test(text)) return from + count;
  spend(count >> 5);
  let at = from;
  for (let left = count; left > 0 && at < text.length; left--) at += isHighSurrogate(text.charCodeAt(at)) ? 2 : 1;
  return at;
}

const BLOCK_UNITS = 1024;

/** By code point. JavaScript's own order puts the characters beyond U+FFFF before U+E000. */
export function compareText(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  let at = 0;
  while (at + BLOCK_UNITS <= shared && a.slice(at, at + BLOCK_UNITS) === b.slice(at, at + BLOCK_UNITS)) {
    at += BLOCK_UNITS;
    spend(2);
  }
  for (; at < shared; at++) {
    const x = a.charCodeAt(at);
    const y = b.charCodeAt(at);
    if (x === y) continue;
    return x < 0xd800 || y < 0xd800 ? x - y : (a.codePointAt(at) as number) - (b.codePointAt(at) as number);
  }
  return a.length - b.length;
}

export function writeTextKey(text: string, out: ByteWriter): void {
  out.utf8(text);
  out.uint8(0);
}

const ABBREVIATED_CHARACTERS = 6;

/** Seven bits a character, as far as the first that is not visible ASCII, so that padding makes no difference. */
function abbreviateText(text: string): number {
  let abbreviation = 0;
  for (let at = 0, end = text.length; at < ABBREVIATED_CHARACTERS; at++) {
    const code = at < end ? text.charCodeAt(at) : 0;
    if (code <= 0x20 || code >= 0x7f) end = 0;
    abbreviation = abbreviation * 0x80 + (code <= 0x20 ? 0 : Math.min(code, 0x7f));
  }
  return abbreviation;
}

export const textOrder: Order<string> = { compare: compareText, writeKey: writeTextKey, abbreviate: abbreviateText };

// Stored: a varint of twice the length in bytes, plus one unless all are ASCII; then the UTF-8.

export function writeText(text: string, out: ByteWriter): void {
  const start = out.end;
  out.varint(text.length * 2);
  const bodyStart = out.end;
  out.utf8(text);
  const lengthBytes = out.end - bodyStart;
  if (lengthBytes === text.length) return;
  out.end = start;
  out.varint(lengthBytes * 2 + 1);
  if (out.end === bodyStart) out.end += lengthBytes;
  else out.utf8(text);
}

/** Up to this length, joining characters beats the call into Node's native code. */
const JOINED_CHARACTERS = 4;

export function readText(reader: ByteReader): string {
  const header = reader.varint();
  const length = header >>> 1;
  if (header & 1) return reader.utf8(length);
  const { bytes, at } = reader;
  reader.at += length;
  if (length > JOINED_CHARACTERS) return bytes.toString('latin1', at, at + length);
  let text = '';
  for (let i = 0; i < length; i++) text += String.fromCharCode(bytes[at + i]);
  return text;
}

export function skipText(reader: ByteReader): void {
  const length = reader.varint() >>> 1;
  reader.at += length;
}

/** The stored form, to spread into a Type. */
export const textStorage = { write: writeText, read: readText, skip: skipText };
