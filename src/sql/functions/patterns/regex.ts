// Compiled regular expressions, and the thread's cache of them.
// 1. One search costs at most the program's size times the text's length, and is refused if that is over the limit.
// 2. Searches never use re2js's DFA, which can hold 8 MB a pattern and whose worst case is several times slower.

import { type Matcher, RE2JS, RE2JSSyntaxException } from 're2js';
import { LIMITS, overLimit } from '../../../base/limits.ts';
import { spend } from '../../../base/task.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { checkPatternSize, invalidRegex, translate } from './syntax.ts';

/** Indexes into the text, or undefined for a group that took no part. */
export type Extent = readonly [start: number, end: number];
/** The whole match, and then each group. */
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

function groupsOf(matcher: Matcher, offset: number): (Extent | undefined)[] {
  return Array.from({ length: matcher.groupCount() }, (_, index) => {
    const start = matcher.start(index + 1);
    return start < 0 ? undefined : [offset + start, offset + matcher.end(index + 1)];
  });
}

export class Regex {
  private readonly program: RE2JS;
  /** Where the program finds the shortest match, this one divides it among the groups. */
  private readonly divider: RE2JS | undefined;

  constructor(pattern: string, flags: string) {
    const { source, shortestSource } = translate(pattern, flags);
    this.program = shortestSource ? compileProgram(shortestSource, 0) : compileProgram(source, RE2JS.LONGEST_MATCH);
    this.divider = shortestSource && this.groupCount > 0 ? compileProgram(source, 0) : undefined;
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
      const [start, end] = [matcher.start(), matcher.end()];
      const divided = this.divider?.matcher(text.slice(start, end));
      yield [[start, end], ...(divided?.matches() ? groupsOf(divided, start) : groupsOf(matcher, 0))];
      at = end > start ? end : end + (isHighSurrogate(text.charCodeAt(end)) ? 2 : 1);
    }
  }

  private search(matcher: Matcher, text: string, from: number): boolean {
    // Each thread of the machine carries a copy of the groups.
    const cost = this.program.programSize() * (text.length - from + 1) * (1 + (this.groupCount >> 4));
    if (cost > LIMITS.regexSearchCost) {
      const hint = 'Use a shorter text or a simpler pattern, or LIKE.';
      throw overLimit("a regular expression's size times the length of its text", cost, LIMITS.regexSearchCost, hint);
    }
    spend(4 + (cost >> 4));
    return matcher.find(from);
  }
}

const cache = new Map<string, Regex>();
let latest: { pattern: string; flags: string; regex: Regex } | undefined;

export function compileRegex(pattern: string, flags: string): Regex {
  if (latest?.pattern === pattern && latest.flags === flags) return latest.regex;
  checkPatternSize(pattern.length + flags.length);
  const key = `${flags}\0${pattern}`;
  const regex = cache.get(key) ?? new Regex(pattern, flags);
  cache.delete(key);
  cache.set(key, regex);
  if (cache.size > LIMITS.cachedRegexes) cache.delete(cache.keys().next().value as string);
  latest = { pattern, flags, regex };
  return regex;
}
