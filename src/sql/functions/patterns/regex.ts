// Compiled regular expressions, and the thread's cache of them.
// 1. One search costs at most the program's size times the text's length, and is refused if that is over the limit.
// 2. Searches never use re2js's DFA, which can hold 8 MB a pattern and whose worst case is several times slower.

import { LRUCache } from 'lru-cache';
import { type Matcher, RE2JS, RE2JSSyntaxException } from 're2js';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { Divider, type Extent, isStraight, traitsOf } from './groups.ts';
import { matchesOneWay } from './one-way.ts';
import { checkPatternSize, invalidRegex, parseRegex } from './syntax.ts';
import { type Pattern, sourceOf } from './tree.ts';

/** The whole match, and then each group, or undefined for one that took no part. */
export type Match = readonly [Extent, ...(Extent | undefined)[]];

function compileProgram(source: string, flags: number): RE2JS {
  try {
    const program = RE2JS.compile(source, flags);
    spend(1000 + 50 * program.programSize());
    return program;
  } catch (error) {
    throw error instanceof RE2JSSyntaxException ? invalidRegex('regular expression is too complex') : error;
  }
}

function groupsOf(matcher: Matcher): (Extent | undefined)[] {
  return Array.from({ length: matcher.groupCount() }, (_, index) => {
    const start = matcher.start(index + 1);
    return start < 0 ? undefined : [start, matcher.end(index + 1)];
  });
}

export class Regex {
  private readonly pattern: Pattern;
  /** Where the shortest match is wanted, the program finds one that starts in the right place, but may be longer. */
  private readonly wantsShortest: boolean;
  private readonly program: RE2JS;
  /** Whether the program's match is the right one, with the right groups. */
  private readonly isExact: boolean;

  constructor(written: string, flags: string) {
    this.pattern = parseRegex(written, flags);
    const { prefers, captures } = traitsOf(this.pattern);
    this.wantsShortest = prefers === 'shortest';
    this.program = compileProgram(
      sourceOf(this.pattern, this.wantsShortest),
      this.wantsShortest ? 0 : RE2JS.LONGEST_MATCH,
    );
    this.isExact = !this.wantsShortest && (!captures || isStraight(this.pattern) || matchesOneWay(this.pattern));
  }

  get groupCount(): number {
    return this.program.groupCount();
  }

  test(text: string): boolean {
    return this.search(this.program.matcher(text), text, 0);
  }

  /** Every match from this index on. Each costs a search, so a caller that wants many pauses between them. */
  *matches(text: string, from = 0): Generator<Match, undefined> {
    const matcher = this.program.matcher(text);
    for (let at = from; at <= text.length && this.search(matcher, text, at); ) {
      const found: Extent = [matcher.start(), matcher.end()];
      const match: Match = this.isExact ? [found, ...groupsOf(matcher)] : this.refine(text, found);
      const [[start, end]] = match;
      yield match;
      at = end > start ? end : end + (isHighSurrogate(text.charCodeAt(end)) ? 2 : 1);
    }
  }

  private refine(text: string, [start, furthest]: Extent): Match {
    const divider = new Divider(text);
    const end = this.wantsShortest ? divider.shortestEnd(this.pattern, start, furthest) : furthest;
    divider.divide(this.pattern, start, end);
    return [[start, end], ...Array.from({ length: this.groupCount }, (_, index) => divider.groups[index + 1])];
  }

  private search(matcher: Matcher, text: string, from: number): boolean {
    // Groups multiply the cost, since each thread of RE2's matcher carries a copy of them.
    const cost = this.program.programSize() * (text.length - from + 1) * (1 + (this.groupCount >> 4));
    if (cost > LIMITS.regexSearchCost) {
      const hint = 'Use a shorter text or a simpler pattern, or LIKE.';
      throw overLimit("a regular expression's size times the length of its text", cost, LIMITS.regexSearchCost, hint);
    }
    spend(4 + (cost >> 4));
    return matcher.find(from);
  }
}

const cache = new LRUCache<string, Regex>({ max: LIMITS.cachedRegexes });
let latest: { pattern: string; flags: string; regex: Regex } | undefined;

export function compileRegex(pattern: string, flags: string): Regex {
  if (latest?.pattern === pattern && latest.flags === flags) return latest.regex;
  checkPatternSize(pattern.length + flags.length);
  const key = `${flags}\0${pattern}`;
  const regex = cache.get(key) ?? new Regex(pattern, flags);
  cache.set(key, regex);
  latest = { pattern, flags, regex };
  return regex;
}
