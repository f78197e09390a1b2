// One text that is being searched, and running automata over it. Places are indexes into the text.

import type { MemoryBudget } from '../../../base/memory.ts';
import { sliceOver, spend, type Task } from '../../../base/task.ts';
import type { Automata, Automaton, Direction, State } from './automaton.ts';
import type { Lookaround, Pattern } from './tree.ts';

const CHARACTERS_AT_ONCE = 2048;
const CHARACTERS_PER_UNIT = 8;
const UNRESERVED_BYTES = 1024;

export class Places {
  /** Of those that it has. */
  lowest = Infinity;
  highest = -Infinity;
  private readonly bits: Uint8Array;

  constructor(
    private readonly start: number,
    bytes: number,
  ) {
    this.bits = new Uint8Array(bytes);
  }

  add(at: number): void {
    this.bits[(at - this.start) >> 3] |= 1 << ((at - this.start) & 7);
    if (at < this.lowest) this.lowest = at;
    if (at > this.highest) this.highest = at;
  }

  has(at: number): boolean {
    if (at < this.lowest || at > this.highest) return false;
    return ((this.bits[(at - this.start) >> 3] >> ((at - this.start) & 7)) & 1) === 1;
  }

  /** The first from here on, or -1. */
  next(from: number): number {
    let at = Math.max(from, this.lowest);
    while (at <= this.highest && !this.has(at))
      at += this.bits[(at - this.start) >> 3] ? 1 : 8 - ((at - this.start) & 7);
    if (at > this.highest) return -1;
    spend((at - from) >> 7);
    return at;
  }
}

export interface Goal {
  /** Where matches may begin, besides where the scan does. */
  readonly starts?: Places | 'anywhere';
  /** Only the ends that are among these, and are no less than `least`, count. */
  readonly among?: Places;
  readonly least?: number;
  readonly wantsFirst?: boolean;
  /** Takes every end. */
  readonly ends?: Places;
}

/** One run of an automaton. */
class Scan {
  /** The latest end that counted, or -1. */
  found = -1;
  private state: State;

  constructor(
    private readonly subject: Subject,
    private readonly automaton: Automaton,
    private at: number,
    private readonly limit: number,
    private readonly goal: Goal,
  ) {
    const { text, automata } = subject;
    const behind = automaton.direction > 0 ? at - 1 : at;
    const { alphabet } = automata;
    const letter = behind < 0 || behind >= text.length ? alphabet.edge : alphabet.letterOf(text.charCodeAt(behind));
    const idle = automaton.idleAfter(letter);
    this.state = idle.restarted ?? automaton.restart(idle);
  }

  /** Goes on for a short while. True when it has ended. */
  advance(): boolean {
    const { automaton, limit, subject } = this;
    const { starts, among, least = 0, wantsFirst, ends } = this.goal;
    const { text } = subject;
    const { alphabet } = subject.automata;
    const { ascii, edge } = alphabet;
    const { direction, lookarounds } = automaton;
    const looks = lookarounds.length > 0 ? lookarounds.map((look) => subject.placesOf(look)) : undefined;
    const isAnywhere = starts === 'anywhere';
    const listed = isAnywhere ? undefined : starts;
    const lastStart = isAnywhere ? limit : listed ? (direction > 0 ? listed.highest : listed.lowest) : this.at;
    let { at, state } = this;
    let isOver = false;
    let count = 0;
    for (let isNew = false; !isOver && !isNew && count < CHARACTERS_AT_ONCE; count++) {
      if (isAnywhere || listed?.has(at)) state = state.restarted ?? automaton.restart(state);
      const index = direction > 0 ? at : at - 1;
      let letter = edge;
      let width = 1;
      if (index >= 0 && index < text.length) {
        const code = text.charCodeAt(index);
        if (code >= 0xd800 && code < 0xe000) width = 2;
        if (code < 128) letter = ascii[code];
        else
          letter = alphabet.letterOf(width > 1 ? (text.codePointAt(Math.min(at, at + 2 * direction)) as number) : code);
      }
      let truths = 0;
      if (looks) {
        for (let i = 0; i < looks.length; i++) if (looks[i].has(at) !== lookarounds[i].isNegated) truths |= 1 << i;
        count += looks.length;
      }
      const key = letter + truths * (edge + 1);
      let next = state.next[key];
      if (next === undefined) {
        next = automaton.step(state, letter, truths);
        state.next[key] = next;
        isNew = true;
      }
      state = next;
      if (state.hasAccepted && at >= least && (!among || among.has(at))) {
        this.found = at;
        ends?.add(at);
        isOver = wantsFirst === true;
      }
      at += direction * width;
      if ((at - limit) * direction > 0 || (state.nodes.length === 0 && (at - lastStart) * direction > 0)) isOver = true;
    }
    spend(1 + Math.floor(count / CHARACTERS_PER_UNIT));
    this.at = at;
    this.state = state;
    return isOver;
  }
}

export class Subject {
  heldBytes = 0;
  private looks: Map<Lookaround, Places> | undefined;

  constructor(
    readonly text: string,
    readonly automata: Automata,
    private readonly memory: MemoryBudget | undefined,
  ) {}

  /** Finds every place where each of them holds, in one pass each. Inner ones come before those that contain them. */
  *prepare(lookarounds: readonly Lookaround[]): Task {
    this.looks = new Map();
    for (const look of lookarounds) {
      const ends = this.newPlaces(0, this.text.length);
      const [from, limit] = look.isBehind ? [0, this.text.length] : [this.text.length, 0];
      yield* this.scan(look.body, look.isBehind ? 1 : -1, from, limit, { starts: 'anywhere', ends });
      this.looks.set(look, ends);
    }
  }

  placesOf(look: Lookaround): Places {
    return this.looks?.get(look) as Places;
  }

  /** The last end of a match that the scan comes to, or the first if that is wanted. It gives -1 for none. */
  *scan(pattern: Pattern, direction: Direction, from: number, limit: number, goal: Goal): Task<number> {
    const scan = new Scan(this, this.automata.of(pattern, direction), from, limit, goal);
    for (let isOver = false; !isOver; ) {
      isOver = scan.advance();
      if (sliceOver()) yield;
    }
    return scan.found;
  }

  newPlaces(start: number, end: number): Places {
    const bytes = ((end - start) >> 3) + 1;
    if (bytes > UNRESERVED_BYTES) this.reserve(bytes);
    spend(1 + (bytes >> 9));
    return new Places(start, bytes);
  }

  reserve(bytes: number): void {
    this.memory?.reserve(bytes);
    this.heldBytes += bytes;
  }

  releaseTo(heldBytes: number): void {
    if (this.heldBytes > heldBytes) this.memory?.release(this.heldBytes - heldBytes);
    this.heldBytes = heldBytes;
  }
}
