// Compiled regular expressions, and the thread's cache of them. Every search pauses as it goes.

import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../../base/limits.ts';
import type { MemoryBudget } from '../../../base/memory.ts';
import { atOnce, type Pause, spend, type Task } from '../../../base/task.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { Alphabet, Automata } from './automaton.ts';
import { UNICODE_MARK } from './classes.ts';
import { Divider, type Extent, traitsOf } from './groups.ts';
import { type Goal, Subject } from './subject.ts';
import { checkPatternSize, type Parsed, parseWhole } from './syntax.ts';
import { isAnchored } from './tree.ts';

/** The whole match, and then each group, or undefined for one that took no part. */
export type Match = readonly [Extent, ...(Extent | undefined)[]];

const FROM_START: Goal = { wantsFirst: true };
const FROM_ANYWHERE: Goal = { wantsFirst: true, starts: 'anywhere' };

export class Regex {
  readonly groupCount: number;
  readonly size: number;
  private readonly parsed: Parsed;
  private readonly automata: Automata;
  private readonly isAnchored: boolean;
  private readonly refers: boolean;

  constructor(written: string, flags: string) {
    this.parsed = parseWhole(written, flags);
    const { pattern, groupCount, size, characterSets, word } = this.parsed;
    this.groupCount = groupCount;
    const ranges = characterSets.reduce((count, set) => count + set.length, word.length);
    this.size = 1 + Math.max(size, written.length, ranges >> 3);
    this.automata = new Automata(new Alphabet(characterSets, word), size);
    this.isAnchored = isAnchored(pattern);
    this.refers = traitsOf(pattern).refers;
    spend(200 + 20 * written.length);
  }

  /** For a caller that cannot pause. */
  test(text: string): boolean {
    return atOnce(this.finds(text), 'of a regular expression');
  }

  finds(text: string, memory?: MemoryBudget): Task<boolean> {
    const { pattern, lookarounds } = this.parsed;
    if (this.refers || lookarounds.length > 0) return this.findsWithConstraints(text, memory);
    const goal = this.isAnchored ? FROM_START : FROM_ANYWHERE;
    return isFound(new Subject(text, this.automata, memory).scan(pattern, 1, 0, text.length, goal));
  }

  private *findsWithConstraints(text: string, memory: MemoryBudget | undefined): Task<boolean> {
    return (yield* this.first(text, memory, false)) !== undefined;
  }

  *first(text: string, memory: MemoryBudget | undefined, withGroups = true): Task<Match | undefined> {
    for (const match of this.matches(text, 0, memory, withGroups)) {
      if (Array.isArray(match)) return match as Match;
      yield;
    }
    return undefined;
  }

  /** Every match from this index on, with the pauses between them. One pass backwards finds where matches can start. */
  *matches(
    text: string,
    from: number,
    memory: MemoryBudget | undefined,
    withGroups: boolean,
  ): Generator<Match | Pause, void, undefined> {
    const { pattern, lookarounds } = this.parsed;
    if (from > text.length) return;
    const subject = new Subject(text, this.automata, memory);
    try {
      if (lookarounds.length > 0) yield* subject.prepare(lookarounds);
      const starts = subject.newPlaces(from, this.isAnchored ? from : text.length);
      if (this.isAnchored) starts.add(from);
      else yield* subject.scan(pattern, -1, text.length, from, { starts: 'anywhere', ends: starts });
      const divides = this.refers || (withGroups && this.groupCount > 0);
      for (let start = starts.next(from); start >= 0; ) {
        const divider = new Divider(subject, this.refers);
        let end = -1;
        do end = yield* divider.nextEnd(pattern, start, [start, text.length], undefined, end);
        while (end >= 0 && divides && !(yield* divider.divide(pattern, start, end)));
        if (end >= 0) {
          const match: [Extent, ...(Extent | undefined)[]] = [[start, end]];
          if (withGroups) for (let number = 1; number <= this.groupCount; number++) match.push(divider.groups[number]);
          spend(2 + (match.length >> 2));
          yield match;
        }
        start = starts.next(end > start ? end : start + (isHighSurrogate(text.charCodeAt(start)) ? 2 : 1));
      }
    } finally {
      subject.releaseTo(0);
    }
  }
}

function* isFound(scan: Task<number>): Task<boolean> {
  return (yield* scan) >= 0;
}

const cache = new LRUCache<string, Regex>({
  max: LIMITS.cachedRegexes,
  maxSize: 4 * LIMITS.regexSize,
  sizeCalculation: ({ size }) => size,
});
let latest: { pattern: string; flags: string; regex: Regex } | undefined;

export function compileRegex(pattern: string, flags: string): Regex {
  if (latest?.pattern === pattern && latest.flags === flags) return latest.regex;
  checkPatternSize(pattern.length + flags.length - Number(pattern.startsWith(UNICODE_MARK)));
  const key = `${flags}\0${pattern}`;
  const regex = cache.get(key) ?? new Regex(pattern, flags);
  cache.set(key, regex);
  latest = { pattern, flags, regex };
  return regex;
}
