// Finite automata for the parts of one regular expression, in either direction.
// 1. A deterministic state is made when a text first needs it, so one character costs at most the size of the pattern.
// 2. What is kept has a bound. Past it all is forgotten, and a search under way goes on from the state that it has.
// 3. A back reference is taken for its group's pattern, so an automaton may accept more than a pattern with one does.

import { spend } from '../../../base/task.ts';
import type { Anchor, Lookaround, Pattern, Range } from './tree.ts';

export type Direction = 1 | -1;

/** What lies on one side of a place in the text. */
const Side = { edge: 0, newline: 1, word: 2, other: 3 } as const;

/** About eight bytes each. */
const KEPT_CELLS = 48_000;
const CELLS_PER_STATE = 24;
const KEPT_NODES_PER_ATOM = 8;

/** Without `next` it accepts. With `ranges` it takes a character, and otherwise it takes none. */
interface Node {
  readonly id: number;
  readonly ranges: readonly Range[] | undefined;
  readonly anchor: Anchor | undefined;
  /** A place among the automaton's `lookarounds`, or -1. */
  readonly look: number;
  next: Node | undefined;
  other: Node | undefined;
  visit: number;
}

export interface State {
  readonly nodes: readonly Node[];
  readonly behind: number;
  /** Whether a match ended before the character that led here. */
  readonly hasAccepted: boolean;
  next: (State | undefined)[];
  restarted: State | undefined;
}

/** The ranges are in order and apart. */
function includes(ranges: readonly Range[], code: number): boolean {
  for (let low = 0, high = ranges.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (code < ranges[middle][0]) high = middle;
    else if (code > ranges[middle][1]) low = middle + 1;
    else return true;
  }
  return false;
}

function holds(anchor: Anchor, before: number, after: number): boolean {
  switch (anchor) {
    case 'start':
      return before === Side.edge;
    case 'end':
      return after === Side.edge;
    case 'line start':
      return before <= Side.newline;
    case 'line end':
      return after <= Side.newline;
    case 'word start':
      return before !== Side.word && after === Side.word;
    case 'word end':
      return before === Side.word && after !== Side.word;
    default:
      return ((before === Side.word) !== (after === Side.word)) === (anchor === 'boundary');
  }
}

/** Numbers the runs of characters that a pattern never tells apart. The number after the last stands for the text's edge. */
export class Alphabet {
  readonly ascii = new Uint8Array(128);
  readonly edge: number;
  private readonly firsts: Int32Array;

  constructor(
    sets: readonly (readonly Range[])[],
    private readonly word: readonly Range[],
  ) {
    const cuts = new Set([0, 10, 11]);
    for (const ranges of [word, ...sets]) for (const [first, last] of ranges) cuts.add(first).add(last + 1);
    this.firsts = Int32Array.from(cuts).sort();
    this.edge = cuts.size;
    for (let code = 0; code < 128; code++) this.ascii[code] = this.letterOf(code);
  }

  letterOf(code: number): number {
    let low = 0;
    for (let high = this.edge; high - low > 1; ) {
      const middle = (low + high) >> 1;
      if (this.firsts[middle] <= code) low = middle;
      else high = middle;
    }
    return low;
  }

  codeOf(letter: number): number {
    return letter === this.edge ? -1 : this.firsts[letter];
  }

  sideOf(letter: number): number {
    const code = this.codeOf(letter);
    if (code < 0) return Side.edge;
    return code === 10 ? Side.newline : includes(this.word, code) ? Side.word : Side.other;
  }
}

export class Automata {
  private readonly forwards = new Map<Pattern, Automaton>();
  private readonly backwards = new Map<Pattern, Automaton>();
  private readonly filled = new Set<Automaton>();
  private nodes = 0;
  private cells = 0;

  constructor(
    readonly alphabet: Alphabet,
    private readonly atoms: number,
  ) {}

  of(pattern: Pattern, direction: Direction): Automaton {
    const made = direction > 0 ? this.forwards : this.backwards;
    let automaton = made.get(pattern);
    if (automaton) return automaton;
    if (this.nodes > KEPT_NODES_PER_ATOM * (this.atoms + 64)) {
      this.forwards.clear();
      this.backwards.clear();
      this.forgetStates();
      this.nodes = 0;
    }
    automaton = new Automaton(pattern, direction, this);
    this.nodes += automaton.size;
    made.set(pattern, automaton);
    return automaton;
  }

  /** Before `automaton` keeps more. */
  makeRoom(automaton: Automaton, cells: number): void {
    if (this.cells > KEPT_CELLS) this.forgetStates();
    this.cells += cells;
    this.filled.add(automaton);
  }

  private forgetStates(): void {
    for (const automaton of this.filled) automaton.forget();
    this.filled.clear();
    this.cells = 0;
  }
}

export class Automaton {
  readonly lookarounds: Lookaround[] = [];
  size = 0;
  private readonly start: Node;
  private readonly states = new Map<string, State>();
  /** The states that have no nodes, by the letter behind them. */
  private idle: (State | undefined)[] = [];
  private hasAnchors = false;
  private visits = 0;

  constructor(
    pattern: Pattern,
    readonly direction: Direction,
    private readonly owner: Automata,
  ) {
    this.start = this.build(pattern, this.node(undefined), false);
    spend(10 + this.size);
  }

  idleAfter(letter: number): State {
    const state = this.idle[letter] ?? this.intern([], this.sideOf(letter), false);
    this.idle[letter] = state;
    return state;
  }

  /** The same state, with a match that begins here as well. */
  restart(state: State): State {
    const nodes = state.nodes.includes(this.start) ? state.nodes : [...state.nodes, this.start];
    state.restarted = this.intern(nodes, state.behind, state.hasAccepted);
    return state.restarted;
  }

  /** `truths` has a bit for each of `lookarounds`. */
  step(state: State, letter: number, truths: number): State {
    const code = this.owner.alphabet.codeOf(letter);
    const ahead = this.sideOf(letter);
    const [before, after] = this.direction > 0 ? [state.behind, ahead] : [ahead, state.behind];
    const visit = ++this.visits;
    const reached = new Set<Node>();
    const pending = [...state.nodes];
    let accepts = false;
    for (let node = pending.pop(); node; node = pending.pop()) {
      if (node.visit === visit) continue;
      node.visit = visit;
      spend(1);
      if (!node.next) accepts = true;
      else if (node.ranges) {
        if (includes(node.ranges, code)) reached.add(node.next);
      } else if (node.other) pending.push(node.next, node.other);
      else if (node.anchor ? holds(node.anchor, before, after) : (truths >> node.look) & 1) pending.push(node.next);
    }
    return this.intern(
      [...reached].sort((a, b) => a.id - b.id),
      ahead,
      accepts,
    );
  }

  forget(): void {
    for (const state of this.states.values()) Object.assign(state, { next: [], restarted: undefined });
    spend(this.states.size);
    this.states.clear();
    this.idle = [];
  }

  private sideOf(letter: number): number {
    return this.hasAnchors ? this.owner.alphabet.sideOf(letter) : Side.other;
  }

  private intern(nodes: readonly Node[], behind: number, hasAccepted: boolean): State {
    spend(20 + 2 * nodes.length);
    const key = `${behind}${hasAccepted} ${nodes.map(({ id }) => id)}`;
    const isNew = !this.states.has(key);
    this.owner.makeRoom(
      this,
      isNew ? CELLS_PER_STATE + 2 * nodes.length + Math.min(this.owner.alphabet.edge, 1024) : 4,
    );
    const state = this.states.get(key) ?? { nodes, behind, hasAccepted, next: [], restarted: undefined };
    this.states.set(key, state);
    return state;
  }

  private node(next: Node | undefined, other?: Node, ranges?: readonly Range[], anchor?: Anchor, look = -1): Node {
    return { id: this.size++, ranges, anchor, look, next, other, visit: 0 };
  }

  /** What a group matched need not meet the group's constraints again where it `isRepeated` by a back reference. */
  private build(pattern: Pattern, next: Node, isRepeated: boolean): Node {
    switch (pattern.kind) {
      case 'character':
        return this.node(next, undefined, pattern.ranges);
      case 'anchor':
        this.hasAnchors = true;
        return isRepeated ? next : this.node(next, undefined, undefined, pattern.anchor);
      case 'lookaround':
        if (isRepeated) return next;
        if (!this.lookarounds.includes(pattern)) this.lookarounds.push(pattern);
        return this.node(next, undefined, undefined, undefined, this.lookarounds.indexOf(pattern));
      case 'group':
      case 'reference':
        return this.build(pattern.body, next, isRepeated || pattern.kind === 'reference');
      case 'sequence': {
        const parts = this.direction > 0 ? pattern.parts.toReversed() : pattern.parts;
        return parts.reduce((rest, part) => this.build(part, rest, isRepeated), next);
      }
      case 'choice':
        return pattern.parts.map((part) => this.build(part, next, isRepeated)).reduce((a, b) => this.node(a, b));
      case 'repetition': {
        const { body, min, max } = pattern;
        let rest = next;
        if (max === Infinity) {
          const loop = this.node(next, next);
          loop.other = this.build(body, loop, isRepeated);
          rest = min > 0 ? loop.other : loop;
        } else for (let count = min; count < max; count++) rest = this.node(next, this.build(body, rest, isRepeated));
        for (let count = max === Infinity ? 1 : 0; count < min; count++) rest = this.build(body, rest, isRepeated);
        return rest;
      }
    }
  }
}
