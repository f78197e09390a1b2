// Divides a match among its groups. RE2 gives each quantifier what it likes in turn and tries alternatives in order, as
// Perl does. PostgreSQL gives each part, from the left, the longest or shortest text that the whole match allows.

import { type Places, Reach } from './reach.ts';
import { classOf, type Pattern, type Preference, type Repetition } from './tree.ts';

/** Indexes into the text. */
export type Extent = readonly [start: number, end: number];

interface Traits {
  /** The preference of its first quantifier that has one. Alternatives always prefer the longest match. */
  readonly prefers: Preference | undefined;
  /** Whether it holds both preferences. */
  readonly isMixed: boolean;
  readonly captures: boolean;
}

const PLAIN: Traits = { prefers: undefined, isMixed: false, captures: false };
const traitsByPattern = new WeakMap<Pattern, Traits>();

function combine(a: Traits, b: Traits): Traits {
  const conflicts = !!a.prefers && !!b.prefers && a.prefers !== b.prefers;
  return {
    prefers: a.prefers ?? b.prefers,
    isMixed: a.isMixed || b.isMixed || conflicts,
    captures: a.captures || b.captures,
  };
}

export function traitsOf(pattern: Pattern): Traits {
  let traits = traitsByPattern.get(pattern);
  if (traits) return traits;
  if ('parts' in pattern)
    traits = pattern.parts
      .map(traitsOf)
      .reduce(combine, pattern.kind === 'choice' ? { ...PLAIN, prefers: 'longest' } : PLAIN);
  else if (pattern.kind === 'group') traits = combine({ ...PLAIN, captures: !!pattern.number }, traitsOf(pattern.body));
  else if (pattern.kind === 'repetition' && pattern.max > 0)
    traits = combine({ ...PLAIN, prefers: pattern.prefers }, traitsOf(pattern.body));
  traitsByPattern.set(pattern, traits ?? PLAIN);
  return traits ?? PLAIN;
}

/** Whether it is a row of single characters, each repeated greedily, for which the two ways of dividing agree. */
export function isStraight(pattern: Pattern): boolean {
  if (pattern.kind === 'repetition') return pattern.body.kind === 'character' && pattern.prefers !== 'shortest';
  if (pattern.kind === 'group') return isStraight(pattern.body);
  return pattern.kind === 'sequence' ? pattern.parts.every(isStraight) : pattern.kind !== 'choice';
}

/** A part that captures or has mixed preferences is given its text alone. The parts between such are given theirs together. */
function piecesOf(parts: readonly Pattern[]): Pattern[] {
  const pieces: Pattern[] = [];
  let run: Pattern[] = [];
  let traits = PLAIN;
  for (const part of parts) {
    traits = combine(traits, traitsOf(part));
    if (traits.captures || traits.isMixed) {
      pieces.push(...(run.length > 0 ? [{ kind: 'sequence', parts: run } as const] : []), part);
      run = [];
      traits = PLAIN;
    } else run.push(part);
  }
  return run.length > 0 ? [...pieces, { kind: 'sequence', parts: run }] : pieces;
}

function best(places: Places, prefers: Preference | undefined): number {
  return places.reduce((a, b) => (prefers === 'shortest' ? Math.min(a, b) : Math.max(a, b)));
}

export class Divider {
  /** By the group's number, from 1. */
  readonly groups: (Extent | undefined)[] = [];
  private readonly reach: Reach;

  constructor(text: string) {
    this.reach = new Reach(text);
  }

  /** For a pattern that is known to match from `start` to `end`: where its shortest match from there ends. */
  shortestEnd(pattern: Pattern, start: number, end: number): number {
    return best(this.reach.of(pattern, [start], end, 1), 'shortest');
  }

  /** The pattern is known to match just this extent. */
  divide(pattern: Pattern, start: number, end: number): void {
    if (!traitsOf(pattern).captures) return;
    if (pattern.kind === 'group') {
      if (pattern.number) this.groups[pattern.number] = [start, end];
      this.divide(pattern.body, start, end);
    } else if (pattern.kind === 'choice') {
      this.divide(pattern.parts.find((part) => this.matches(part, start, end)) as Pattern, start, end);
    } else if (pattern.kind === 'sequence') this.divideAmong(piecesOf(pattern.parts), start, end);
    else if (pattern.kind === 'repetition') this.divideRepetition(pattern, start, end);
  }

  private matches(pattern: Pattern, start: number, end: number): boolean {
    return this.reach.of(pattern, [start], end, 1).includes(end);
  }

  /** The ends of the pattern, from `start`, that are among `allowed`. */
  private endsAmong(pattern: Pattern, start: number, end: number, allowed: ReadonlySet<number>): Places {
    return this.reach.of(pattern, [start], end, 1).filter((at) => allowed.has(at));
  }

  private divideAmong(pieces: readonly Pattern[], start: number, end: number): void {
    // Where each piece may end so that those after it can reach the end. It is worked out only as far back as is asked.
    const allowed: Places[] = [[end]];
    const allowedFor = (i: number): Places => {
      while (allowed.length < pieces.length - i)
        allowed.push(this.reach.of(pieces[pieces.length - allowed.length], allowed[allowed.length - 1], start, -1));
      return allowed[pieces.length - 1 - i];
    };
    let at = start;
    for (const [i, piece] of pieces.entries()) {
      const { prefers } = traitsOf(piece);
      // A piece without a preference has one length.
      let ends = prefers ? allowedFor(i) : this.reach.of(piece, [at], end, 1);
      if (ends.length > 1) ends = this.endsAmong(piece, at, end, new Set(ends));
      const next = best(ends, prefers);
      this.divide(piece, at, next);
      at = next;
    }
  }

  /** Only the last round captures. */
  private divideRepetition(repetition: Repetition, start: number, end: number): void {
    const { body, min, max } = repetition;
    if (start < end && classOf(body)) this.divide(body, this.reach.of(body, [end], start, -1)[0], end);
    else if (min > 0) {
      // The earlier rounds count as one part, with the preference of the whole.
      const lastStarts = new Set(this.reach.of(body, [end], start, -1));
      const earlier = { ...repetition, min: min - 1, max: max - 1 };
      this.divide(body, best(this.endsAmong(earlier, start, end, lastStarts), traitsOf(repetition).prefers), end);
    } else if (start < end) this.divide(body, this.lastRoundStart(repetition, start, end), end);
    else if (traitsOf(body).prefers !== 'shortest' && this.matches(body, start, end)) this.divide(body, start, end);
  }

  /** Each round takes what its own pattern prefers, but never nothing, as long as the rounds left can reach the end. */
  private lastRoundStart(repetition: Repetition, start: number, end: number): number {
    const { body, max } = repetition;
    const roundsToEnd = this.reach.rounds(body, max, [end], start, -1);
    for (let at = start, left = max - 1; ; left--) {
      const isViable = (next: number): boolean =>
        next > at && roundsToEnd.has(next) && (roundsToEnd.get(next) as number) <= left;
      const ends = this.reach.of(body, [at], end, 1).filter(isViable);
      const next = best(ends, traitsOf(body).prefers);
      if (next === end) return at;
      at = next;
    }
  }
}
