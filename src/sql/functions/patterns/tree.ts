// A parsed regular expression, and its text for RE2. Every character is spelt out, so RE2's own syntax and its Unicode
// case folding never apply.

export type Preference = 'longest' | 'shortest';

/** Code points, with both ends included. */
export type Range = readonly [first: number, last: number];

export type Anchor = 'start' | 'end' | 'line start' | 'line end' | 'boundary' | 'no boundary';

export type Pattern =
  | { readonly kind: 'character'; readonly ranges: readonly Range[] }
  | { readonly kind: 'anchor'; readonly anchor: Anchor }
  | { readonly kind: 'sequence' | 'choice'; readonly parts: readonly Pattern[] }
  /** Groups are numbered from 1, and one without a number captures nothing. */
  | { readonly kind: 'group'; readonly number?: number; readonly body: Pattern }
  | Repetition;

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

const classes = new WeakMap<Pattern, readonly Range[] | undefined>();

/** For a pattern that always matches just one character, such as `(.|\n)`: the characters that it takes. */
export function classOf(pattern: Pattern): readonly Range[] | undefined {
  if (pattern.kind === 'character') return pattern.ranges;
  if (pattern.kind === 'group') return classOf(pattern.body);
  if (!('parts' in pattern) || (pattern.kind === 'sequence' && pattern.parts.length !== 1)) return undefined;
  if (!classes.has(pattern)) {
    const parts = pattern.parts.map(classOf);
    classes.set(pattern, parts.every((ranges) => ranges !== undefined) ? parts.flat() : undefined);
  }
  return classes.get(pattern);
}

const ANCHORS: Readonly<Record<Anchor, string>> = {
  start: '\\A',
  end: '\\z',
  'line start': '(?m:^)',
  'line end': '(?m:$)',
  boundary: '\\b',
  'no boundary': '\\B',
};

function spell([first, last]: Range): string {
  return first === last ? `\\x{${first.toString(16)}}` : `\\x{${first.toString(16)}}-\\x{${last.toString(16)}}`;
}

/** With `isLazy`, every quantifier takes as little as it can. */
export function sourceOf(pattern: Pattern, isLazy: boolean): string {
  const inner = (part: Pattern): string => sourceOf(part, isLazy);
  switch (pattern.kind) {
    case 'character':
      return pattern.ranges.length > 0
        ? `[${pattern.ranges.map(spell).join('')}]`
        : `[^${spell([0, LAST_CODE_POINT])}]`;
    case 'anchor':
      return ANCHORS[pattern.anchor];
    case 'sequence':
    case 'choice':
      return pattern.parts.map(inner).join(pattern.kind === 'choice' ? '|' : '');
    case 'group':
      return `(${pattern.number ? '' : '?:'}${inner(pattern.body)})`;
    case 'repetition':
      return `${inner(pattern.body)}{${pattern.min},${pattern.max === Infinity ? '' : pattern.max}}${isLazy ? '?' : ''}`;
  }
}
