// Finding one string in another, with the work counted.

import { LIMITS } from '../../../base/limits.ts';
import { Work } from '../../../base/task.ts';
import { spendOnText } from '../../types/string.ts';
import { checkValueSize } from '../../types/value-errors.ts';

/** V8's search is linear only for short needles, so a long one is found by its start and then compared. */
const PROBE_UNITS = 64;
const STEPS_PER_SEARCH = 16;

export function hasAt(text: string, part: string, at: number): boolean {
  return part.length <= PROBE_UNITS ? text.startsWith(part, at) : text.slice(at, at + part.length) === part;
}

/** As `indexOf`. One character is found at the speed of memory, and more can cost a step at each place. */
export function find(text: string, needle: string, from: number, work: Work): number {
  const probe = needle.slice(0, PROBE_UNITS);
  const stepsPerUnit = probe.length > 1 ? 1 : 1 / 8;
  // A search that gets to the end of this has used up its steps.
  const reach = text.slice(0, from + LIMITS.callSteps / stepsPerUnit);
  for (let start = from; ; ) {
    const at = reach.indexOf(probe, start);
    work.add(STEPS_PER_SEARCH + ((at < 0 ? reach.length : at) - start) * stepsPerUnit + (needle.length >> 3));
    if (at < 0 || needle.length <= PROBE_UNITS || hasAt(text, needle, at)) return at;
    start = at + 1;
  }
}

/** The parts between the delimiters, of which at most this many are sought. An empty delimiter occurs nowhere. */
export function split(text: string, delimiter: string, mostDelimiters = Infinity): string[] {
  const work = new Work();
  const parts: string[] = [];
  let start = 0;
  while (delimiter !== '' && parts.length < mostDelimiters) {
    const at = find(text, delimiter, start, work);
    if (at < 0) break;
    parts.push(text.slice(start, at));
    start = at + delimiter.length;
  }
  parts.push(text.slice(start));
  return parts;
}

export function replaceAll(text: string, from: string, to: string): string {
  const parts = split(text, from);
  if (parts.length === 1) return text;
  const sizeBytes = Buffer.byteLength(text) + (parts.length - 1) * (Buffer.byteLength(to) - Buffer.byteLength(from));
  checkValueSize(sizeBytes);
  spendOnText(sizeBytes);
  return parts.join(to);
}
