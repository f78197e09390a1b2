// A parsed regular expression.

export type Preference = 'longest' | 'shortest';

/** Code points, with both ends included. */
export type Range = readonly [first: number, last: number];

export type Anchor =
  'start' | 'end' | 'line start' | 'line end' | 'boundary' | 'no boundary' | 'word start' | 'word end';

export type Pattern =
  /** The ranges are in order and apart. */
  | { readonly kind: 'character'; readonly ranges: readonly Range[] }
  | { readonly kind: 'anchor'; readonly anchor: Anchor }
  | { readonly kind: 'sequence' | 'choice'; readonly parts: readonly Pattern[] }
  /** Groups are numbered from 1, and one without a number captures nothing. */
  | { readonly kind: 'group'; readonly number?: number; readonly body: Pattern }
  | Repetition
  | Lookaround
  | Reference;

export interface Lookaround {
  readonly kind: 'lookaround';
  readonly body: Pattern;
  readonly isBehind: boolean;
  readonly isNegated: boolean;
}

/** A back reference. `body` is that of its group. */
export interface Reference {
  readonly kind: 'reference';
  readonly number: number;
  readonly body: Pattern;
  readonly ignoresCase: boolean;
  readonly isUnicode: boolean;
}

export interface Repetition {
  readonly kind: 'repetition';
  readonly body: Pattern;
  readonly min: number;
  readonly max: number;
  /** An exact count, as in `x{3}`, has none of its own. */
  readonly prefers?: Preference;
}

export const LAST_CODE_POINT = 0x10ffff;

export function complement(ranges: readonly Range[]): Range[] {
  const gaps: Range[] = [];
  let next = 0;
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (first > next) gaps.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return next > LAST_CODE_POINT ? gaps : [...gaps, [next, LAST_CODE_POINT]];
}

export const WORD: readonly Range[] = [
  [0x30, 0x39],
  [0x41, 0x5a],
  [0x5f, 0x5f],
  [0x61, 0x7a],
];

const singles = new WeakMap<Pattern, boolean>();

/** Whether it always matches just one character, as `(.|\n)` does. */
export function isOneCharacter(pattern: Pattern): boolean {
  if (pattern.kind === 'group') return isOneCharacter(pattern.body);
  if (!('parts' in pattern)) return pattern.kind === 'character';
  if (pattern.kind === 'sequence' && pattern.parts.length !== 1) return false;
  if (!singles.has(pattern)) singles.set(pattern, pattern.parts.every(isOneCharacter));
  return singles.get(pattern) as boolean;
}

/** Whether it can match only at the start of the text. */
export function isAnchored(pattern: Pattern): boolean {
  if (pattern.kind === 'group') return isAnchored(pattern.body);
  if (pattern.kind === 'choice') return pattern.parts.every(isAnchored);
  if (pattern.kind === 'sequence') return pattern.parts.length > 0 && isAnchored(pattern.parts[0]);
  return pattern.kind === 'anchor' && pattern.anchor === 'start';
}
