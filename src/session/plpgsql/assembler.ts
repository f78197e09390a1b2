// A routine is compiled to a flat list of steps, with jumps for its branches and loops. So running it takes one generator
// however deeply its statements nest, and a step that need not pause takes none.

import type { Task } from '../../base/task.ts';
import type { Variables } from '../../sql/plan/statement.ts';
import type { Heading, Program, Sql } from '../../sql/plpgsql/syntax.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { Activation, Declared } from './activation.ts';
import { Fragment } from './fragment.ts';

/** The step at which to go on. Nothing means the next one. */
// biome-ignore lint/suspicious/noConfusingVoidType: most steps are functions or tasks that return nothing
export type Next = number | undefined | void;
export type Step = (run: Activation) => Next | Task<Next>;

/** Ends the call. */
export const RETURN = -1;

export interface Label {
  at: number;
}

/** A block or loop, as EXIT and CONTINUE see it. Each depth counts the constructs that stay open. */
export interface Enclosing {
  readonly end: Label;
  readonly endDepth: number;
  readonly again?: Label;
  readonly againDepth?: number;
}

/** It is shared by all calls, and holds no types: those are the activation's. */
export interface Code {
  readonly signature: string;
  readonly body: string;
  readonly heading: Heading;
  readonly program: Program;
  readonly steps: readonly Step[];
  readonly landings: readonly number[];
  /** How CONTEXT ends for each step. */
  readonly places: readonly string[];
  readonly foundSlot: number;
  readonly outputSlots: readonly number[];
  readonly routineOid: number;
  readonly isReadOnly: boolean;
  readonly onConflict: Variables['onConflict'];
  readonly printsStrictParameters: boolean;
  /** One for each slot. */
  readonly nulls: Row;
  readonly zeros: number[];
  /** Its size, unless the plan cache accounts for that. */
  unkeptBytes: number;
}

export class Assembler {
  readonly steps: Step[] = [];
  readonly places: string[] = [];
  /** Innermost last. */
  readonly enclosing: Enclosing[] = [];
  /** How many constructs are open at the next step. */
  depth = 0;
  /** Of the steps that are added next. */
  place = '';
  private readonly jumps = new Map<number, Label>();
  /** Holds a value while it is converted. */
  readonly scratch: number;

  constructor(
    readonly heading: Heading,
    public slotCount: number,
  ) {
    this.scratch = this.newSlot();
  }

  newSlot(): number {
    return this.slotCount++;
  }

  add(step: Step): void {
    this.steps.push(step);
    this.places.push(this.place);
  }

  mark(label: Label = { at: 0 }): Label {
    label.at = this.steps.length;
    return label;
  }

  jump(label: Label): void {
    this.jumps.set(this.steps.length, label);
    this.add(() => label.at);
  }

  /** For each step, the one that is run in its place: a few jumps are followed now. */
  landings(): number[] {
    const follow = (at: number): number => this.jumps.get(at)?.at ?? at;
    return this.steps.map((_, at) => follow(follow(follow(at))));
  }

  /** Adds a step that computes an expression, converts it to the target's type if there is one, and uses it. */
  compute(
    source: Sql | Fragment,
    targetOf: ((run: Activation) => Declared | undefined) | undefined,
    use: (run: Activation, value: Value) => Next | Task<Next>,
  ): void {
    const fragment = source instanceof Fragment ? source : new Fragment(source, this.scratch);
    function* pausing(run: Activation, target: Declared | undefined): Task<Next> {
      const next = use(run, yield* fragment.value(run, target));
      return typeof next === 'object' ? yield* next : next;
    }
    this.add((run) => {
      if (fragment.shortcutEpoch === run.epoch) {
        run.lastType = fragment.shortcutType;
        return use(run, fragment.shortcut(run.values, run.frame));
      }
      const target = targetOf?.(run);
      const value = fragment.valueAtOnce(run, target);
      return value === undefined ? pausing(run, target) : use(run, value);
    });
  }

  /** Adds a step that computes an expression for later steps, and gives the slot that has its value and type. */
  operand(sql: Sql, target?: Declared): number {
    const slot = this.newSlot();
    this.compute(sql, target && (() => target), (run, value) => run.setTyped(slot, value, run.lastType));
    return slot;
  }
}
