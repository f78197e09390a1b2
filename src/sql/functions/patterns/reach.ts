// How far a part of a regular expression can get in a text, from many places at once and in either direction.

import { Work } from '../../../base/task.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { type Anchor, classOf, type Pattern, type Range, type Repetition } from './tree.ts';

/** Indexes into the text, each once and in no order. */
export type Places = readonly number[];

const SCANNED_AT_ONCE = 64;
const STEPS_PER_STEP = 4;
const STEPS_PER_VISIT = 24;
const STEPS_PER_SET_ENTRY = 15;
const WORD = /\w/;

export class Reach {
  private readonly work = new Work();

  constructor(private readonly text: string) {}

  /** Where the pattern, started at any of `from`, can end without passing `limit`. */
  of(pattern: Pattern, from: Places, limit: number, direction: 1 | -1): Places {
    if (from.length === 0) return from;
    this.work.add(
      pattern.kind === 'group' || pattern.kind === 'sequence' ? STEPS_PER_STEP : STEPS_PER_VISIT + from.length,
    );
    switch (pattern.kind) {
      case 'character':
        this.work.add(from.length * (STEPS_PER_STEP + pattern.ranges.length));
        return from.map((at) => this.step(pattern.ranges, at, limit, direction)).filter((at) => at >= 0);
      case 'anchor':
        return from.filter((at) => this.holds(pattern.anchor, at));
      case 'group':
        return this.of(pattern.body, from, limit, direction);
      case 'sequence': {
        const { parts } = pattern;
        let places = from;
        for (let i = 0; i < parts.length && places.length > 0; i++)
          places = this.of(parts[direction > 0 ? i : parts.length - 1 - i], places, limit, direction);
        return places;
      }
      case 'choice': {
        let places: Places = [];
        for (const part of pattern.parts) {
          const more = this.of(part, from, limit, direction);
          if (more.length === 0) continue;
          if (places.length > 0) this.work.add((places.length + more.length) * STEPS_PER_SET_ENTRY);
          places = places.length > 0 ? [...new Set([...places, ...more])] : more;
        }
        return places;
      }
      case 'repetition':
        return this.repeat(pattern, from, limit, direction);
    }
  }

  private repeat({ body, min, max }: Repetition, from: Places, limit: number, direction: 1 | -1): Places {
    let front = from;
    for (let count = 0; count < min; count++) front = this.of(body, front, limit, direction);
    const ranges = max === Infinity && classOf(body);
    if (ranges) return this.scan(ranges, front, limit, direction);
    return [...this.rounds(body, max - min, front, limit, direction).keys()];
  }

  /** The fewest repetitions of the pattern that reach each place, for those which `most` of them do. */
  rounds(pattern: Pattern, most: number, from: Places, limit: number, direction: 1 | -1): Map<number, number> {
    const reached = new Map<number, number>();
    for (let front = from, count = 0; front.length > 0; count++) {
      this.work.add(front.length * STEPS_PER_SET_ENTRY);
      for (const at of front) reached.set(at, count);
      front = count < most ? this.of(pattern, front, limit, direction).filter((at) => !reached.has(at)) : [];
    }
    return reached;
  }

  /** Any number of one character, which is the most common repetition by far, takes a single pass. */
  private scan(ranges: readonly Range[], from: Places, limit: number, direction: 1 | -1): Places {
    this.work.add(from.length * STEPS_PER_SET_ENTRY);
    const reached: number[] = [];
    for (const start of from.toSorted((a, b) => (a - b) * direction)) {
      if (reached.length > 0 && (reached[reached.length - 1] - start) * direction >= 0) continue;
      for (let at = start; at >= 0; at = this.step(ranges, at, limit, direction)) {
        if (reached.push(at) % SCANNED_AT_ONCE === 0) this.work.add(SCANNED_AT_ONCE * (STEPS_PER_STEP + ranges.length));
      }
    }
    return reached;
  }

  /** The place past one character, or -1 if that is not in the ranges. */
  private step(ranges: readonly Range[], at: number, limit: number, direction: 1 | -1): number {
    if (at === limit) return -1;
    const { text } = this;
    const width = isHighSurrogate(text.charCodeAt(direction > 0 ? at : at - 2)) ? 2 : 1;
    const next = at + direction * width;
    const code = text.codePointAt(Math.min(at, next)) as number;
    for (const [first, last] of ranges) if (code >= first && code <= last) return next;
    return -1;
  }

  private holds(anchor: Anchor, at: number): boolean {
    const [before, after] = [this.text.charAt(at - 1), this.text.charAt(at)];
    if (anchor === 'start' || anchor === 'line start') return before === '' || (anchor !== 'start' && before === '\n');
    if (anchor === 'end' || anchor === 'line end') return after === '' || (anchor !== 'end' && after === '\n');
    return (WORD.test(before) !== WORD.test(after)) === (anchor === 'boundary');
  }
}
