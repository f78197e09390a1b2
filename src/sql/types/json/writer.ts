// Builds the text of a JSON value within the limit on its size.

import { sliceOver, spend, type Task } from '../../../base/task.ts';
import { compareText } from '../string.ts';
import { checkValueSize } from '../value-errors.ts';
import type { ListMemory } from './budget.ts';
import { PIECE_CHARACTERS } from './strings.ts';

const MEMBERS_PER_RUN = 256;

/** Adding strings only links them. Reading a character makes V8 copy them into one, so that the links can be collected. */
export function flattened(text: string): string {
  spend(text.length >> 9);
  text.charCodeAt(0);
  return text;
}

export class JsonWriter {
  private done = '';
  private recent = '';

  get isEmpty(): boolean {
    return this.recent === '' && this.done === '';
  }

  /** Text that is JSON already, or brackets, separators and spaces. */
  raw(text: string): this {
    if (this.recent.length + text.length < PIECE_CHARACTERS) {
      this.recent += text;
      return this;
    }
    checkValueSize(this.done.length + this.recent.length + text.length);
    this.done += text.length < PIECE_CHARACTERS ? flattened(this.recent + text) : flattened(this.recent) + text;
    this.recent = '';
    return this;
  }

  /** With a separator before it, unless it is the first. */
  listed(text: string, separator = ', '): this {
    return this.isEmpty ? this.raw(text) : this.raw(separator).raw(text);
  }

  finish(before = '', after = ''): string {
    checkValueSize(before.length + this.done.length + this.recent.length + after.length);
    return before + this.done + this.recent + after;
  }
}

/** In jsonb, shorter keys come first, by their length in bytes. */
export function compareKeys(
  a: string,
  b: string,
  aBytes = Buffer.byteLength(a),
  bBytes = Buffer.byteLength(b),
): number {
  if (aBytes !== bBytes) return aBytes - bBytes;
  spend(aBytes >> 6);
  // Where either is ASCII, JavaScript's quicker order is the right one.
  if (a.length !== aBytes) return compareText(a, b);
  return a < b ? -1 : Number(a > b);
}

interface Member {
  readonly key: string;
  readonly keyBytes: number;
  /** With its key. */
  readonly text: string;
}

/** The first place whose member does not come before this one, or else `count`. */
function placeOf({ key, keyBytes }: Member, count: number, memberAt: (place: number) => Member): number {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >> 1;
    const other = memberAt(middle);
    if (compareKeys(key, other.key, keyBytes, other.keyBytes) <= 0) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A jsonb object. Members are put in order as they come, so there is no sort, which could not pause. */
export class JsonbObjectWriter {
  /** Each is in order, and comes before the next. */
  private readonly runs: Member[][] = [[]];
  private characters = 0;

  /** Without `memory`, the caller reserves for each member. */
  constructor(private readonly memory?: ListMemory) {}

  /** Replaces a member with the same key. `token` is the key as JSON. */
  set(key: string, token: string, value: string): void {
    const { runs } = this;
    const member = { key, keyBytes: Buffer.byteLength(key), text: `${token}: ${value}` };
    const at = runs.length > 1 ? placeOf(member, runs.length - 1, (i) => runs[i][runs[i].length - 1]) : 0;
    const run = runs[at];
    const place = placeOf(member, run.length, (i) => run[i]);
    this.characters += member.text.length;
    if (place < run.length && run[place].key === key) {
      this.characters -= run[place].text.length;
      run[place] = member;
    } else {
      this.memory?.add();
      if (place === run.length) run.push(member);
      else run.splice(place, 0, member);
    }
    checkValueSize(this.characters);
    if (member.text.length < PIECE_CHARACTERS && (runs.length > 1 || value.length > 64)) flattened(member.text);
    if (runs.length > 1) spend(8);
    if (run.length > MEMBERS_PER_RUN) runs.splice(at + 1, 0, run.splice(MEMBERS_PER_RUN / 2));
  }

  /** Undefined if it has too many members to write without a pause. */
  finishSmall(): string | undefined {
    return this.runs.length > 1 ? undefined : writeRun(this.runs[0], new JsonWriter()).finish('{', '}');
  }

  *finish(): Task<string> {
    const out = new JsonWriter();
    for (const run of this.runs) {
      writeRun(run, out);
      if (sliceOver(run.length >> 2)) yield;
    }
    return out.finish('{', '}');
  }
}

function writeRun(run: readonly Member[], out: JsonWriter): JsonWriter {
  for (const { text } of run) out.listed(text);
  return out;
}
