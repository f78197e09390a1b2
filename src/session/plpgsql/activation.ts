// One call of a PL/pgSQL routine: its variables, and the blocks and loops that it is inside.
// 1. The bytes of its variables are reserved from the caller's memory, and `end` gives them back.
// 2. `frame` has the session's current transaction, schema and role whenever an expression is computed.

import type { SqlError } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import { StatementFrame } from '../running/statement-frame.ts';
import type { SessionState } from '../state/state.ts';
import type { Code } from './assembler.ts';

/** The type that a variable, a field or a result converts its values to. */
export interface Declared {
  readonly type: Type;
  readonly typmod?: number;
}

/** A variable of this type takes the type of each row that it is given. */
export const ANY_RECORD: Declared = { type: Types.record };

/** A block with handlers, a running handler, or a loop that has state. */
export interface Construct {
  /** However it is left. It does not pause. */
  close(run: Activation, hasFailed: boolean): void;
  /** Gives the step at which to go on, if one of its handlers takes the error. */
  readonly handlerFor?: (error: SqlError) => ((run: Activation) => Task<number>) | undefined;
  /** The error that it handles. */
  readonly caught?: SqlError;
  /** Makes it outlast the transaction. */
  hold?(run: Activation): Task;
}

/** What the runner reserves for each call covers this much. */
const UNRESERVED_BYTES = 2048;
const SLOT_BYTES = 32;
/** A character may take two bytes, and an element more than it takes when written. */
const HEAP_FACTOR = 2;

let lastEpoch = 0;

const innermost = new WeakMap<SessionState, Activation | undefined>();

export class Activation {
  readonly session: SessionState;
  readonly caller: Activation | undefined;
  readonly values: Row;
  /** The type of each value, which differs from the declared one only in a record. */
  readonly types: Type[];
  readonly declared: Declared[];
  /** Innermost last. */
  readonly constructs: Construct[] = [];
  frame: StatementFrame;
  actorKey: unknown;
  /** No two activations share one. It changes with whatever a planned expression depends on. */
  epoch = ++lastEpoch;
  /** The step that is running. */
  at = 0;
  /** The line of CONTEXT for the SQL that the step is running, if any. */
  sqlContext: string | undefined = undefined;
  /** The type of the value that was computed last. */
  lastType = Types.unknown;
  rowCount = 0;
  result: Value | undefined = undefined;
  mayCommit = false;
  /** The result of a statement's trigger may be any row. */
  usesResult = true;
  hasTransitionTables = false;
  emit: ((value: Value) => void) | undefined = undefined;
  /** By slot, the arrays that nothing but their variable holds. */
  unshared: (Value | undefined)[] | undefined = undefined;
  private readonly sizes: number[];
  private bytes: number;
  private allowedBytes = UNRESERVED_BYTES;
  private identity: unknown;

  constructor(
    readonly code: Code,
    private readonly base: StatementFrame,
    readonly resultType: Declared,
    declared: readonly Declared[],
    types: readonly Type[],
  ) {
    this.session = base.session;
    this.frame = base;
    this.actorKey = base.actor.key;
    this.identity = this.session.settings.effective.currentUser;
    this.values = code.nulls.slice();
    this.sizes = code.zeros.slice();
    this.declared = declared.slice();
    this.types = types.slice();
    this.bytes = SLOT_BYTES * this.values.length + code.unkeptBytes;
    if (this.bytes > this.allowedBytes) this.reserve(this.bytes);
    this.values[code.foundSlot] = false;
    this.caller = innermost.get(this.session);
    innermost.set(this.session, this);
  }

  set found(found: boolean) {
    this.values[this.code.foundSlot] = found;
  }

  set(slot: number, value: Value): void {
    const before = this.sizes[slot];
    if (before > 0 || typeof value === 'string' || (typeof value === 'object' && value !== null)) {
      const size = approximateBytes(value);
      // Appending makes a tree of pieces, which takes many times the text's size until something reads it.
      if (typeof value === 'string' && (size ^ before) > size >> 4) value.charCodeAt(0);
      this.grow(slot, size - before);
    }
    this.values[slot] = value;
    if (this.unshared) this.unshared[slot] = undefined;
  }

  /** For a value that has been changed in place. */
  grow(slot: number, bytes: number): void {
    const total = this.bytes + HEAP_FACTOR * bytes;
    if (total > this.allowedBytes || total < this.allowedBytes / 4 - UNRESERVED_BYTES) this.reserve(total);
    this.sizes[slot] += bytes;
    this.bytes = total;
  }

  sizeOf(slot: number): number {
    return this.sizes[slot];
  }

  setTyped(slot: number, value: Value, type: Type): void {
    this.set(slot, value);
    this.setType(slot, type);
  }

  setType(slot: number, type: Type): void {
    if (this.types[slot] === type) return;
    this.types[slot] = type;
    this.newEpoch();
  }

  newEpoch(): void {
    this.epoch = ++lastEpoch;
  }

  declare(slot: number, declared: Declared, value: Value): void {
    if (this.declared[slot] !== declared) this.newEpoch();
    this.declared[slot] = declared;
    this.setTyped(slot, value, declared.type);
  }

  closeTo(depth: number, hasFailed = false): void {
    while (this.constructs.length > depth) this.constructs.pop()?.close(this, hasFailed);
  }

  /** Whether a statement, or a routine that one called, may have changed what `frame` holds. */
  get isStale(): boolean {
    this.newEpoch();
    if (this.code.isReadOnly) return false;
    const { frame, session } = this;
    const transaction = session.transactions.open();
    return (
      frame.schemaAccess !== transaction.stored ||
      frame.schema !== transaction.peekSchema() ||
      this.identity !== session.settings.effective.currentUser
    );
  }

  *refresh(): Task {
    const { session, base } = this;
    const transaction = session.transactions.open();
    const schema = yield* transaction.currentSchema();
    this.frame = new StatementFrame(session, base, transaction.latestView(), schema, base.memory);
    this.actorKey = this.frame.actor.key;
    this.identity = session.settings.effective.currentUser;
    this.newEpoch();
    this.followTypes();
  }

  /** The line of CONTEXT for the step that is running. */
  get place(): string {
    return `PL/pgSQL function ${this.code.signature}${this.code.places[this.at] ?? ''}`;
  }

  /** The lines of CONTEXT for the routines that called this one. */
  callers(): string[] {
    const lines: string[] = [];
    for (let run = this.caller; run; run = run.caller) {
      if (run.sqlContext) lines.push(run.sqlContext);
      lines.push(run.place);
    }
    return lines;
  }

  end(): void {
    innermost.set(this.session, this.caller);
    if (this.allowedBytes > UNRESERVED_BYTES) this.base.memory.release(this.allowedBytes - UNRESERVED_BYTES);
    this.closeTo(0, true);
  }

  private reserve(bytes: number): void {
    const wanted = Math.max(UNRESERVED_BYTES, Math.ceil(bytes * 1.25));
    if (wanted > this.allowedBytes) this.base.memory.reserve(wanted - this.allowedBytes);
    else this.base.memory.release(this.allowedBytes - wanted);
    this.allowedBytes = wanted;
  }

  /** A row whose type has been altered keeps the fields that are still as they were. */
  private followTypes(): void {
    this.types.forEach((before, slot) => {
      const type = before.declaredBy === undefined ? undefined : this.frame.schema.findType(before.oid);
      if (!type?.fields || type === before) return;
      const row = this.values[slot] as Row | null;
      const old = new Map(before.fields?.map((field, i) => [`${field.position} ${field.type.oid}`, i]));
      const kept = row && type.fields.map((field) => row[old.get(`${field.position} ${field.type.oid}`) ?? -1] ?? null);
      if (this.declared[slot].type === before) this.declared[slot] = { type };
      this.setTyped(slot, kept, type);
    });
  }
}
