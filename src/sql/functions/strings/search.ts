// Finding one string in another, with the work counted.

import { Work } from '../work.ts';
import { TextBuilder } from './builder.ts';

/** V8's search is linear only for short needles, so a long one is found by its start and then compared. */
const PROBE_UNITS = 64;
const STEPS_PER_SEARCH = 16;

export function hasAt(text: string, part: string, at: number): boolean {
  return part.length <= PROBE_UNITS ? text.startsWith(part, at) : text.slice(at, at + part.length) === part;
}

/** As `indexOf`. */
export function find(text: string, needle: string, from: number, work: Work): number {
  const probe = needle.slice(0, PROBE_UNITS);
  for (let start = from; ; ) {
    const at = text.indexOf(probe, start);
    work.add(STEPS_PER_SEARCH + (((at < 0 ? text.length : at) - start + needle.length) >> 3));
    if (at < 0 || needle.length <= PROBE_UNITS || hasAt(text, needle, at)) return at;
    start = at + 1;
  }
}

/** The parts between the delimiters, from the first. An empty delimiter occurs nowhere. */
export function* split(text: string, delimiter: string): Generator<string> {
  const work = new Work();
  let start = 0;
  while (delimiter !== '') {
    const at = find(text, delimiter, start, work);
    if (at < 0) break;
    yield text.slice(start, at);
    start = at + delimiter.length;
  }
  yield text.slice(start);
}

export function replaceAll(text: string, from: string, to: string): string {
  const result = new TextBuilder();
  let separator = '';
  for (const part of split(text, from)) {
    result.add(separator);
    result.add(part);
    separator = to;
  }
  return result.finish();
}
