// The trigrams of a text or a pattern, and how alike two texts are by them.

import { chargeSteps, sliceOver, type Task } from '../../../base/task.ts';
import { foldCase } from '../../types/search/letters.ts';
import { isHighSurrogate } from '../../types/string.ts';
import { EVERY_ROW, hasAll, type TermQuery } from '../operator-class.ts';
import { parseRegex } from '../patterns/syntax.ts';
import type { Pattern } from '../patterns/tree.ts';
import type { CallFrame } from '../routine.ts';

const WORD_CHARACTER = /[\p{Alphabetic}\p{Nd}]/u;
const STEPS_PER_CHARACTER = 40;
const BYTES_PER_TRIGRAM = 80;

/** Stands in a pattern's text for characters that are not known. No text has it. */
const UNKNOWN = '\0';

/** A word has two spaces before it and one after. Gives '' now and then in a long gap, where a caller may pause. */
export function* trigramsOf(text: string): Generator<string> {
  let [first, second] = [' ', ' '];
  for (let at = 0; at <= text.length; ) {
    const code = at < text.length ? text.charCodeAt(at) : 0x20;
    let character = isHighSurrogate(code) ? text.slice(at, at + 2) : (text[at] ?? ' ');
    at += character.length;
    if (code !== 0 && (code < 0x61 || code > 0x7a))
      character = WORD_CHARACTER.test(character) ? foldCase(character) : ' ';
    if (character !== ' ' || second !== ' ') yield first + second + character;
    else if (at % 256 === 0) yield '';
    first = character === ' ' ? ' ' : second;
    second = character;
  }
}

function* scan(text: string, use: (trigram: string) => void): Task {
  for (const trigram of trigramsOf(text)) {
    if (trigram !== '') use(trigram);
    if (sliceOver(trigram === '' ? 100 : 2)) yield;
  }
}

/** Only long texts need their memory counted. */
function* reserving<Result>(frame: CallFrame, characters: number, task: Task<Result>): Task<Result> {
  const bytes = characters > 4096 ? BYTES_PER_TRIGRAM * characters : 0;
  frame.memory.reserve(bytes);
  try {
    return yield* task;
  } finally {
    frame.memory.release(bytes);
  }
}

export function trigramSet(text: string): Set<string> {
  chargeSteps(STEPS_PER_CHARACTER * text.length);
  const set = new Set(trigramsOf(text));
  set.delete('');
  return set;
}

function ratio(shared: number, some: number, others: number): number {
  return shared === 0 ? 0 : Math.fround(shared / (some + others - shared));
}

function* compareWholes(a: string, b: string): Task<number> {
  const [some, others] = [new Set<string>(), new Set<string>()];
  let shared = 0;
  yield* scan(a, (trigram) => some.add(trigram));
  yield* scan(b, (trigram) => {
    if (some.has(trigram) && !others.has(trigram)) shared++;
    others.add(trigram);
  });
  return ratio(shared, some.size, others.size);
}

export function similarity(frame: CallFrame, a: string, b: string): Task<number> {
  return reserving(frame, a.length + b.length, compareWholes(a, b));
}

/**
 * A window moves along the text's trigrams. Whenever its end reaches a wanted one, its start moves up to wherever gives
 * the best score. A strict window starts and ends with a word.
 */
function* bestWindow(sought: string, text: string, isStrict: boolean): Task<number> {
  const ids = new Map<string, number>();
  const idOf = (trigram: string): number => ids.get(trigram) ?? ids.set(trigram, ids.size).size - 1;
  yield* scan(sought, idOf);
  const wanted = ids.size;
  const sequence: number[] = [];
  const startsWord: boolean[] = [];
  yield* scan(text, (trigram) => {
    sequence.push(idOf(trigram));
    startsWord.push(trigram[1] === ' ');
  });
  const lastAt = new Int32Array(ids.size).fill(-1);
  let window = { start: isStrict ? 0 : sequence.findIndex((id) => id < wanted), shared: 0, distinct: 0 };
  let best = 0;
  for (let end = window.start; end >= 0 && end < sequence.length && best < 1; end++) {
    if (sliceOver()) yield;
    const id = sequence[end];
    if (lastAt[id] < window.start) {
      window.distinct++;
      if (id < wanted) window.shared++;
    }
    lastAt[id] = end;
    if (isStrict ? startsWord[end + 1] === false : id >= wanted) continue;
    let { start, shared, distinct } = window;
    let score = ratio(shared, wanted, distinct);
    for (; start <= end; start++) {
      if ((!isStrict || startsWord[start]) && ratio(shared, wanted, distinct) > score) {
        score = ratio(shared, wanted, distinct);
        window = { start, shared, distinct };
      }
      if (lastAt[sequence[start]] === start) {
        distinct--;
        if (sequence[start] < wanted) shared--;
      }
      if (start % 16 === 0 && sliceOver(2)) yield;
    }
    best = Math.max(best, score);
  }
  return best;
}

export function wordSimilarity(frame: CallFrame, sought: string, text: string, isStrict: boolean): Task<number> {
  return reserving(frame, sought.length + text.length, bestWindow(sought, text, isStrict));
}

/** A text that is this alike lacks only so many of the trigrams, so of one more group than that it has a whole one. */
export function termsOfSimilar(text: string, threshold: number): TermQuery {
  const trigrams = [...trigramSet(text)];
  const needed = Math.ceil(threshold * trigrams.length - 1e-3);
  if (needed <= 0) return EVERY_ROW;
  const groups = Array.from({ length: trigrams.length - needed + 1 }, (): string[] => []);
  // Those that start a word are the commonest, so they go first, into the groups that get most.
  trigrams.sort((a, b) => b.lastIndexOf(' ', 1) - a.lastIndexOf(' ', 1));
  for (const [at, trigram] of trigrams.entries()) groups[at % groups.length].push(trigram);
  return { kind: 'or', args: groups.map(hasAll) };
}

/** Collations disagree on the case of these. */
const UNSURE = /[\0σς]|\u0307/;

export function termsOfOutline(outline: string): TermQuery {
  const sure = [...trigramSet(outline.replaceAll(/i?\u0307|İ/g, UNKNOWN))].filter((trigram) => !UNSURE.test(trigram));
  return hasAll(sure);
}

export function termsOfLike(pattern: string): TermQuery {
  chargeSteps(STEPS_PER_CHARACTER * pattern.length);
  return termsOfOutline(pattern.replace(/\\(.?)|[%_]/gsu, (_, escaped?: string) => escaped || UNKNOWN));
}

/** The one character that it matches, in whichever case, or else UNKNOWN. */
function literalOf(pattern: Pattern): string {
  if (pattern.kind !== 'character' || pattern.ranges.length !== 1) return UNKNOWN;
  const [[first, last]] = pattern.ranges;
  return first === last ? String.fromCodePoint(first) : UNKNOWN;
}

function termsOfPattern(pattern: Pattern): TermQuery {
  if (pattern.kind === 'group') return termsOfPattern(pattern.body);
  if (pattern.kind === 'repetition') return pattern.min > 0 ? termsOfPattern(pattern.body) : EVERY_ROW;
  if (pattern.kind === 'choice') return { kind: 'or', args: pattern.parts.map(termsOfPattern) };
  if (pattern.kind !== 'sequence') return EVERY_ROW;
  const outline = UNKNOWN + pattern.parts.map(literalOf).join('') + UNKNOWN;
  return { kind: 'and', args: [termsOfOutline(outline), ...pattern.parts.map(termsOfPattern)] };
}

/** Trigrams have no case, so these serve a match that ignores it as well. */
export function termsOfRegex(pattern: string): TermQuery {
  return termsOfPattern(parseRegex(pattern, ''));
}
