// Letters without their accents, and ligatures and typographic signs in ASCII.

import { chargeSteps, Work } from '../../../base/task.ts';

/** Those that no decomposition explains: each character, and then what it becomes. */
const SPELT = new Map(
  `ßss ÆAE æae ŒOE œoe ØO øo ÐD ðd ĐD đd ÞTH þth ŁL łl`.split(/\s+/).map((entry) => [entry[0], entry.slice(1)]),
);

/** The accents, as characters of their own. */
const MARKS = /[\u0300-\u0362\u20dd-\u20e0\u20e2-\u20e4]/g;

function plainOf(character: string): string {
  const spelt = SPELT.get(character);
  if (spelt !== undefined) return spelt;
  const base = character.normalize('NFD').replace(MARKS, '');
  if (/^[A-Za-zΑ-Ωα-ω]?$/.test(base)) return base;
  if (SPELT.has(base)) return SPELT.get(base) as string;
  const compatible = character.normalize('NFKD').replace(MARKS, '').replace('⁄', '/');
  return COMPATIBLE.test(character) && /^[ -~]+$/.test(compatible) ? compatible : character;
}

/** Ligatures, Roman numerals, forms in parentheses, squared units, and wide and mathematical letters. */
const COMPATIBLE =
  /[\u0132-\u01f3\u2024-\u2049\u2100-\u217f\u2474-\u24b5\u3371-\u33df\ufb00-\ufb06\ufe10-\ufe6b\uff01-\uff5e\u{1d400}-\u{1d7ff}\u{1f100}-\u{1f129}]/u;

export function removeAccents(text: string): string {
  chargeSteps(text.length >> 2);
  const work = new Work();
  const known = new Map<string, string>();
  return text.replace(/[^\0-\x7f]/gu, (character) => {
    let plain = known.get(character);
    work.add(plain === undefined ? 100 : 8);
    plain ??= plainOf(character);
    known.set(character, plain);
    return plain;
  });
}
