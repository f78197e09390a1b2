// Carries a large tree between threads as lines of JSON, each short enough to read in one slice.
// A line is a step that adds to the container most recently opened.

import { sliceOver, spend, type Task } from '../../base/task.ts';

type Container = Record<string, unknown> | unknown[];
type Key = string | number;
type Step =
  | readonly ['open', Key, Container]
  | readonly ['set', Key, unknown]
  | readonly ['push', readonly unknown[]]
  | readonly ['append', Key, string]
  | readonly ['join', Key]
  | readonly ['close'];

/** Dense JSON of this size takes about 100 µs to read. */
const PIECE_CHARACTERS = 4096;
const CHARACTERS_PER_UNIT = 8;
const LINE_FEED = 0x0a;

export function toPieces(tree: object): Uint8Array<ArrayBuffer> {
  const cutter = new Cutter(tree);
  cutter.cut(0, tree);
  return new TextEncoder().encode(cutter.lines.join(''));
}

export function* fromPieces(pieces: Uint8Array): Task<unknown> {
  const bytes = Buffer.from(pieces.buffer, pieces.byteOffset, pieces.length);
  const root: unknown[] = [];
  const open: Container[] = [root];
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(LINE_FEED, start);
    apply(JSON.parse(bytes.toString('utf8', start, end)), open);
    if (sliceOver(5 + (end - start) / CHARACTERS_PER_UNIT)) yield;
    start = end + 1;
  }
  return root[0];
}

function apply(step: Step, open: Container[]): void {
  const container = open[open.length - 1] as Record<Key, unknown> & unknown[];
  if (step[0] === 'close') open.pop();
  else if (step[0] === 'push') container.push(...step[1]);
  else if (step[0] === 'append') container[step[1]] = `${container[step[1]] ?? ''}${step[2]}`;
  else if (step[0] === 'join') join(container[step[1]] as string);
  else container[step[1]] = step[2];
  if (step[0] === 'open') open.push(step[2]);
}

/** V8 copies the pieces of a string together when it is first read, which deserves a slice of its own. */
function join(text: string): void {
  text.charCodeAt(0);
  spend(Math.floor(text.length / CHARACTERS_PER_UNIT));
}

class Cutter {
  readonly lines: string[] = [];
  /** Roughly the length of each container's JSON. */
  private readonly sizes = new Map<object, number>();

  constructor(tree: object) {
    this.sizeOf(tree);
  }

  cut(key: Key, value: unknown): void {
    if (this.sizeOf(value) <= PIECE_CHARACTERS) {
      this.emit(['set', key, value]);
    } else if (typeof value === 'string') {
      for (let at = 0; at < value.length; at += PIECE_CHARACTERS) {
        this.emit(['append', key, value.slice(at, at + PIECE_CHARACTERS)]);
      }
      this.emit(['join', key]);
    } else {
      this.emit(['open', key, Array.isArray(value) ? [] : {}]);
      if (Array.isArray(value)) this.cutItems(value);
      else for (const [name, field] of Object.entries(value as object)) this.cut(name, field);
      this.emit(['close']);
    }
  }

  private cutItems(items: readonly unknown[]): void {
    for (let start = 0; start < items.length; ) {
      let end = start + 1;
      let size = this.sizeOf(items[start]);
      for (; end < items.length && size + this.sizeOf(items[end]) <= PIECE_CHARACTERS; end++) {
        size += this.sizeOf(items[end]);
      }
      if (size > PIECE_CHARACTERS) this.cut(start, items[start]);
      else this.emit(['push', items.slice(start, end)]);
      start = end;
    }
  }

  private emit(step: Step): void {
    this.lines.push(`${JSON.stringify(step)}\n`);
  }

  private sizeOf(value: unknown): number {
    if (typeof value === 'string') return value.length + 2;
    if (typeof value !== 'object' || value === null) return 4;
    let size = this.sizes.get(value);
    if (size !== undefined) return size;
    size = 2;
    for (const field of Object.values(value)) size += 10 + this.sizeOf(field);
    this.sizes.set(value, size);
    return size;
  }
}
