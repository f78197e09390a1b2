// The patterns of `to_char`, `to_date` and `to_timestamp`, such as `FMMonth DDth, YYYY`.

import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';

// biome-ignore format: a table, in which a keyword comes before any that it starts with
const KEYWORDS = [
  'A.D.', 'A.M.', 'AD', 'AM', 'B.C.', 'BC', 'CC', 'DAY', 'DDD', 'DD', 'DY', 'D',
  'FF1', 'FF2', 'FF3', 'FF4', 'FF5', 'FF6', 'FX', 'HH24', 'HH12', 'HH', 'IDDD', 'ID', 'IW', 'IYYY', 'IYY', 'IY', 'I',
  'J', 'MI', 'MM', 'MONTH', 'MON', 'MS', 'OF', 'P.M.', 'PM', 'Q', 'RM', 'SSSSS', 'SSSS', 'SS', 'TZH', 'TZM', 'TZ',
  'US', 'WW', 'W', 'Y,YYY', 'YYYY', 'YYY', 'YY', 'Y',
] as const;

export type Keyword = (typeof KEYWORDS)[number];

export interface PatternField {
  readonly keyword: Keyword;
  /** As it was written, which sets the letter case of a name. */
  readonly spelling: string;
  /** Without padding, after `FM` or `TM`. */
  readonly bare: boolean;
  /** `TH` or `th`. */
  readonly ordinal: string | undefined;
}

/** A string stands for itself. */
export type PatternItem = PatternField | string;

export const ROMAN_MONTHS = ['I', 'II', 'III', 'IV', 'V', 'VI', 'VII', 'VIII', 'IX', 'X', 'XI', 'XII'];

const SPELLINGS = ['Day', 'Dy', 'Month', 'Mon', ...KEYWORDS, ...KEYWORDS.map((keyword) => keyword.toLowerCase())];
const FIELD = SPELLINGS.join('|').replaceAll('.', '\\.');
const ITEM = new RegExp(`(FM|fm|TM|tm)?(?:(${FIELD})(TH|th)?|"((?:\\\\.|[^"])*)"?|\\\\(")|(.))`, 'gsu');

/** A statement nearly always uses one pattern for all its rows. */
let last: { readonly text: string; readonly items: readonly PatternItem[] } = { text: '', items: [] };

export function parsePattern(text: string): readonly PatternItem[] {
  if (text.length > LIMITS.datetimePatternCharacters) {
    throw overLimit('the length of a date pattern', text.length, LIMITS.datetimePatternCharacters);
  }
  spend(2 * text.length);
  if (text !== last.text) last = { text, items: Array.from(text.matchAll(ITEM), itemOf) };
  return last.items;
}

function itemOf([, prefix, spelling, ordinal, inQuotes, quote, other]: RegExpMatchArray): PatternItem {
  if (spelling === undefined) return inQuotes?.replace(/\\(.)/gs, '$1') ?? quote ?? other;
  return { keyword: spelling.toUpperCase() as Keyword, spelling, bare: prefix !== undefined, ordinal };
}
