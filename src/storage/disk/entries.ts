// The entries of a store's level database: the key of each kind, and the checksum that ends every value.

import { crc32 } from 'node:zlib';
import { corrupted } from './faults.ts';

export const CHECKSUM_BYTES = 4;

export const LAST_NUMBER = 2 ** 48 - 1;

function numberedKey(prefix: string, number: number): Buffer {
  const key = Buffer.allocUnsafe(7);
  key[0] = prefix.charCodeAt(0);
  key.writeUIntBE(number, 1, 6);
  return key;
}

export const CHECKPOINT_KEY = Buffer.from('r');

export const FORMAT_KEY = Buffer.from('v');

export function pageKey(id: number): Buffer {
  return numberedKey('p', id);
}

/** Descending, so that new chunks sort next to new pages and level's compactions leave older keys alone. */
export function chunkKey(sequence: number): Buffer {
  return numberedKey('w', LAST_NUMBER - sequence);
}

/** Fills in the checksum, for which `value` has room at its end. */
export function sealed(key: Buffer, value: Buffer): Buffer {
  const end = value.length - CHECKSUM_BYTES;
  value.writeUInt32BE(crc32(value.subarray(0, end), crc32(key)), end);
  return value;
}

/** The value without its checksum. `what` names it in the error for a wrong one. */
export function verified(key: Buffer, value: Buffer, what: string): Buffer {
  const end = value.length - CHECKSUM_BYTES;
  const contents = value.subarray(0, end);
  if (end > 0 && crc32(contents, crc32(key)) === value.readUInt32BE(end)) return contents;
  throw corrupted(`${what} has a wrong checksum`);
}
