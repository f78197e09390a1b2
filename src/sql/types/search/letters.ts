// Letters as searching knows them: Unicode's, whatever the collation, since stored values and indexes depend on them.

import { spend } from '../../../base/task.ts';

/** These two have lower cases that are longer, or that depend on their neighbours. */
const IRREGULAR = /[İΣ]/;

/** Lower case, one character for each. */
export function foldCase(text: string): string {
  spend(text.length >> 5);
  return (IRREGULAR.test(text) ? text.replaceAll('İ', 'i').replaceAll('Σ', 'σ') : text).toLowerCase();
}

const CHECKSUM_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let entry = byte;
  for (let bit = 0; bit < 8; bit++) entry = (entry >>> 1) ^ (entry & 1 ? 0xedb88320 : 0);
  return entry;
});

/** PostgreSQL's variant of CRC-32, which shows in the order of queries and in the names of trigrams. It is signed. */
export function checksumOf(text: string): number {
  let sum = -1;
  for (const byte of Buffer.from(text)) sum = CHECKSUM_TABLE[(sum >>> 24) ^ byte] ^ (sum << 8);
  return ~sum;
}
