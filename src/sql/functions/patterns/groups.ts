// Divides a match among its groups. Each part, from the left, gets the longest or shortest text that the whole match allows.
// Only a back reference can make a division fail. The next best is then tried, which can take long, but pauses.

import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { lower } from '../strings/case.ts';
import type { Places, Subject } from './subject.ts';
import { isOneCharacter, type Pattern, type Preference, type Reference, type Repetition } from './tree.ts';

const COMPARED_AT_ONCE = 4096;
const ROUND_BYTES = 16;

/** Indexes into the text. */
export type Extent = readonly [start: number, end: number];

interface Traits {
  /** The preference of its first quantifier that has one. Alternatives always prefer the longest match. */
  readonly prefers: Preference | undefined;
  /** Whether it holds both preferences. */
  readonly isMixed: boolean;
  /** Whether it has a group that captures, or a back reference. */
  readonly captures: boolean;
  readonly refers: boolean;
}

const PLAIN: Traits = { prefers: undefined, isMixed: false, captures: false, refers: false };
const traitsByPattern = new WeakMap<Pattern, Traits>();

function combine(a: Traits, b: Traits): Traits {
  const conflicts = !!a.prefers && !!b.prefers && a.prefers !== b.prefers;
  return {
    prefers: a.prefers ?? b.prefers,
    isMixed: a.isMixed || b.isMixed || conflicts,
    captures: a.captures || b.captures,
    refers: a.refers || b.refers,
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
  else if (pattern.kind === 'reference') traits = { ...PLAIN, captures: true, refers: true };
  else if (pattern.kind === 'repetition' && pattern.max > 0)
    traits = combine({ ...PLAIN, prefers: pattern.prefers }, traitsOf(pattern.body));
  traitsByPattern.set(pattern, traits ?? PLAIN);
  return traits ?? PLAIN;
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

/** Automata are kept by pattern, so the patterns that are made for dividing one are kept too. */
const derived = new WeakMap<Pattern, readonly Pattern[]>();

function derivedFrom(pattern: Pattern, make: () => readonly Pattern[]): readonly Pattern[] {
  if (!derived.has(pattern)) derived.set(pattern, make());
  return derived.get(pattern) as readonly Pattern[];
}

export class Divider {
  /** By the group's number, from 1. */
  groups: (Extent | undefined)[] = [];

  constructor(
    private readonly subject: Subject,
    private readonly mayFail: boolean,
  ) {}

  /** The pattern's automaton is known to accept just this extent. False if a back reference does not. */
  *divide(pattern: Pattern, start: number, end: number): Task<boolean> {
    if (!traitsOf(pattern).captures) return true;
    const { subject } = this;
    const { heldBytes } = subject;
    const before = this.saved();
    let fits = false;
    if (pattern.kind === 'group') {
      fits = !traitsOf(pattern.body).captures || (yield* this.divide(pattern.body, start, end));
      if (pattern.number) this.groups[pattern.number] = [start, end];
    } else if (pattern.kind === 'choice') {
      for (const part of pattern.parts)
        fits ||= (yield* this.accepts(part, start, end)) && (yield* this.divide(part, start, end));
    } else if (pattern.kind === 'sequence') {
      const pieces = derivedFrom(pattern, () => piecesOf(pattern.parts));
      fits = yield* this.divideAmong(pieces, start, end);
    } else if (pattern.kind === 'reference') fits = yield* this.repeats(pattern, 1, 1, start, end);
    else if (pattern.kind === 'repetition') fits = yield* this.divideRepetition(pattern, start, end);
    subject.releaseTo(heldBytes);
    if (!fits) this.groups = before;
    return fits;
  }

  /** The next best end of a match from `start`, after `tried`. It gives -1 for none. */
  nextEnd(
    pattern: Pattern,
    start: number,
    [least, most]: Extent,
    among: Places | undefined,
    tried: number,
  ): Task<number> {
    const wantsFirst = traitsOf(pattern).prefers === 'shortest';
    const limit = tried >= 0 && !wantsFirst ? tried - 1 : most;
    const goal = {
      among,
      wantsFirst,
      least: limit < start ? Infinity : wantsFirst ? Math.max(least, tried + 1) : least,
    };
    return this.subject.scan(pattern, 1, start, limit, goal);
  }

  private saved(): (Extent | undefined)[] {
    spend(1 + (this.groups.length >> 5));
    return this.mayFail ? this.groups.slice() : this.groups;
  }

  private *accepts(pattern: Pattern, start: number, end: number): Task<boolean> {
    return (yield* this.subject.scan(pattern, 1, start, end, {})) === end;
  }

  /** The places from which the pattern reaches one of `ends`. */
  private *startsOf(pattern: Pattern, start: number, end: number, ends?: Places): Task<Places> {
    const starts = this.subject.newPlaces(start, end);
    yield* this.subject.scan(pattern, -1, ends?.highest ?? end, start, { starts: ends, ends: starts });
    return starts;
  }

  private *divideAmong(pieces: readonly Pattern[], start: number, end: number): Task<boolean> {
    const last = pieces.length - 1;
    // Where each piece may end, so that those after it can reach the end.
    const allowed: (Places | undefined)[] = new Array(pieces.length);
    for (let i = last; i > 0; i--) allowed[i - 1] = yield* this.startsOf(pieces[i], start, end, allowed[i]);
    const cuts = [start];
    const captured = [this.saved()];
    for (let i = 0, tried = -1; i >= 0; ) {
      const next =
        i < last ? yield* this.nextEnd(pieces[i], cuts[i], [start, end], allowed[i], tried) : tried < 0 ? end : -1;
      if (next < 0) {
        tried = cuts[i--];
        if (i >= 0) this.groups = captured[i].slice();
      } else if (yield* this.divide(pieces[i], cuts[i], next)) {
        if (i === last) return true;
        cuts[++i] = next;
        captured[i] = this.saved();
        tried = -1;
      } else tried = next;
    }
    return false;
  }

  /** Only the last round captures. */
  private *divideRepetition(repetition: Repetition, start: number, end: number): Task<boolean> {
    const { body, min, max } = repetition;
    if (body.kind === 'reference') return yield* this.repeats(body, min, max, start, end);
    if (start < end && isOneCharacter(body))
      return yield* this.divide(body, end - (isHighSurrogate(this.subject.text.charCodeAt(end - 2)) ? 2 : 1), end);
    const { prefers, refers } = traitsOf(body);
    if (min > 0 && !refers) {
      // The earlier rounds count as one part, with the preference of the whole.
      const [earlier] = derivedFrom(repetition, () => [{ ...repetition, min: min - 1, max: max - 1 }]);
      const last = yield* this.nextEnd(earlier, start, [start, end], yield* this.startsOf(body, start, end), -1);
      return yield* this.divide(body, last, end);
    }
    if (start < end) return yield* this.divideRounds(repetition, start, end);
    if (min === 0 && prefers === 'shortest') return true;
    return ((yield* this.accepts(body, start, end)) && (yield* this.divide(body, start, end))) || min === 0;
  }

  /** Each round takes what its own pattern prefers, and is empty only if there would be too few otherwise. */
  private *divideRounds(repetition: Repetition, start: number, end: number): Task<boolean> {
    const { body, min, max } = repetition;
    const [rounds] = derivedFrom(repetition, () => [{ ...repetition, min: 0, max: Infinity }]);
    const viable = yield* this.startsOf(rounds, start, end);
    const { refers } = traitsOf(body);
    const before = this.groups;
    const earlier: number[] = [];
    for (let at = start, tried = -1, deepest = 0; ; ) {
      const count = earlier.length + 1;
      const least = count >= max ? end : count < min && min - count >= end - at ? at : at + 1;
      const next = yield* this.nextEnd(body, at, [least, end], viable, tried);
      if (next < 0) {
        if (earlier.length === 0) return false;
        [tried, at] = [at, earlier.pop() as number];
        continue;
      }
      tried = next;
      if (next === end && count < min) continue;
      if (refers || next === end) {
        this.groups = before;
        this.groups = this.saved();
        if (!(yield* this.divide(body, at, next))) continue;
      }
      if (next === end) return true;
      // Without a back reference or a most, no round is ever taken back.
      if ((refers || max < Infinity) && earlier.push(at) > deepest) {
        deepest += 256;
        this.subject.reserve(256 * ROUND_BYTES);
      }
      [at, tried] = [next, -1];
    }
  }

  private *repeats(
    { number, ignoresCase, isUnicode }: Reference,
    min: number,
    max: number,
    start: number,
    end: number,
  ): Task<boolean> {
    const extent = this.groups[number];
    if (!extent) return false;
    const length = extent[1] - extent[0];
    if (length === 0) return start === end;
    const count = (end - start) / length;
    if (!Number.isInteger(count) || count < min || count > max) return false;
    const read = (from: number, size: number): string => {
      const part = this.subject.text.slice(from, from + size);
      return ignoresCase ? lower(part, isUnicode ? { isFull: false } : undefined) : part;
    };
    for (let at = start; at < end; ) {
      const offset = (at - start) % length;
      const size = Math.min(COMPARED_AT_ONCE, length - offset);
      if (read(at, size) !== read(extent[0] + offset, size)) return false;
      at += size;
      if (sliceOver(1 + (size >> 6))) yield;
    }
    return true;
  }
}
