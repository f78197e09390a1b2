// The shapes in which functions, operators, casts and aggregates are declared.

import type { MemoryBudget } from '../../base/memory.ts';
import { atOnceIfShort, type Pause, type Task } from '../../base/task.ts';
import type { Actor } from '../schema/roles.ts';
import type { Schema } from '../schema/schema.ts';
import type { Casing, Field, FormatContext, Int8, Row, Sorting, Type, Value } from '../types/type.ts';
import type { AdvisoryAccess } from './advisory.ts';
import type { MonitorAccess } from './monitoring.ts';
import type { ChannelAccess } from './notifications.ts';
import type { CatalogAccess } from './object-information.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { RoutineAccess, RoutineInstance } from './stored.ts';

/** The client's connection to the node where it logged in, which may relay it to another. */
export interface ClientConnection {
  readonly clientPort?: number;
  readonly serverAddress?: string;
  readonly serverPort?: number;
  readonly tls?: { readonly version: string | null; readonly cipher: string };
}

/** What a function may know of the frame that calls it, wherever that runs. */
export interface CallFrame extends FormatContext {
  readonly statementStartUs: number;
  readonly databaseName: string;
  readonly userName: string;
  readonly sessionId: number;
  /** The running statement's; whatever it still holds is released when the statement ends. */
  readonly memory: MemoryBudget;
  /** Throws where there is no session, as in a part of a read, whose owner then reads it again. */
  inSession(): SessionCallFrame;
}

/** What a function may know of, and do to, the session that calls it. */
export interface SessionCallFrame extends CallFrame {
  readonly schema: Schema;
  /** The current role's rights. */
  readonly actor: Actor;
  readonly sessionUserName: string;
  readonly clientAddress: string;
  /** The statement that the client sent. */
  readonly clientStatement: string | null;
  readonly connection: ClientConnection | undefined;
  asStoredCode(): SessionCallFrame;
  /** The schemas of `search_path` that exist, in order. */
  currentSchemas(includesImplicit?: boolean): readonly string[];
  exportSnapshot(): string;
  readonly transactionId: number;
  /** Undefined for an unknown name. */
  getSetting(name: string): string | undefined;
  setSetting(name: string, value: string | null, isLocal: boolean): string;
  readonly sequences: SequenceAccess;
  readonly catalog: CatalogAccess;
  readonly advisoryLocks: AdvisoryAccess;
  /** Set by `setseed`. */
  readonly random: { seeded?: SeededRandom };
  readonly channels: ChannelAccess;
  /** One value of the key of the row of a table that a cursor is on, which `replacement` changes. */
  cursorKey(cursor: string, part: CursorKeyPart, replacement?: Value): Value;
  readonly monitor: MonitorAccess;
  readonly routines: RoutineAccess;
  /** Cancels the statement of a session, or ends the session. False if the user can see no such session. */
  signalSession(sessionId: number, signal: 'cancel' | 'terminate'): Task<boolean>;
}

export interface CursorKeyPart {
  /** For a partition, the table at the top. */
  readonly table: number;
  readonly tableName: string;
  readonly part: number;
}

/** Sequences are known by oid. */
export interface SequenceAccess {
  next(oid: number): Int8;
  current(oid: number): Int8;
  /** The sequence that `last` reads. */
  readonly lastUsed: number | undefined;
  last(): Int8;
  set(oid: number, value: Int8, isCalled: boolean): Int8;
}

/** `any` takes each argument as it comes; the others are resolved together, as PostgreSQL's `anycompatible` family. */
export type Polymorphic =
  'any' | 'anyelement' | 'anynonarray' | 'anyarray' | 'anyenum' | 'anyrecord' | 'anyrange' | 'anymultirange';
export type Formal = Type | Polymorphic;
export type Volatility = 'immutable' | 'stable' | 'volatile';

/** The concrete types of one call. */
export interface CallTypes {
  readonly args: readonly Type[];
  readonly result: Type;
  /** These two are for a routine that `collates`, under a collation other than C. */
  readonly sorting?: Sorting;
  readonly casing?: Casing;
  /** With its schema, if it needs that. */
  readonly collationName?: readonly string[];
}

/** `never` lets each body declare the representations that its signature promises. */
export type Body<Result> = (context: CallFrame, ...args: never[]) => Result;

interface Signature {
  /** A function's name, or an operator's symbol. A prefix operator has one argument. */
  readonly name: string;
  readonly args: readonly Formal[];
  /** The last formal stands for any number of arguments, at least one, each passed on its own. */
  readonly variadic?: boolean;
  /** What it needs of its arguments' collation. */
  readonly collates?: 'order' | 'case' | 'name';
  /** Absent for a built-in one. */
  readonly stored?: RoutineInstance;
  readonly result: Formal;
}

interface Callable extends Signature {
  /** Default: immutable. */
  readonly volatility?: Volatility;
  /** By default a NULL argument gives NULL, or no rows, without a call. */
  readonly acceptsNull?: boolean;
  /** It reads its result from text, so the binder holds that to the constraints of its domains. */
  readonly parsesResult?: boolean;
  /** Of its result. Only the selection of a record's field has one. */
  readonly typmod?: number;
}

/** Runs to its end, so it bounds its own work and reports it with `spend`. */
export interface ScalarRoutine extends Callable {
  readonly kind: 'scalar';
  /** The binder casts its arguments to text, so a call is as stable as those casts are. */
  readonly castsToText?: boolean;
  /** A long call throws `Unfinished`. */
  readonly mayBeLong?: boolean;
  bind(types: CallTypes): Body<Value>;
}

/** May wait or pause, and is never folded into a constant. */
export interface PausingRoutine extends Callable {
  readonly kind: 'pausing';
  /** For one that is not immutable, and yet pauses only to share the thread. */
  readonly neverWaits?: boolean;
  bind(types: CallTypes): Body<Task<Value>>;
}

/** Returns rows lazily, so the caller can pause between them. */
export interface SetRoutine extends Callable {
  readonly kind: 'set';
  /** Named output columns, as `json_each` has. Without them each row is one value of the result type. */
  readonly outputs?: readonly Field[];
  /** A volatile one in a select list is called again for each row, even with the same arguments. */
  readonly isPerRow?: boolean;
  /** A stored routine has this in place of a body. It may wait, so it gives all its rows before the first is read. */
  readonly gather?: (context: CallFrame, args: Value[], emit: (row: Row) => void) => Task;
  /** One that can take long to find a row gives a pause, never a wait, whenever the slice is over. */
  bind(types: CallTypes): Body<Iterable<Row | Pause>>;
}

/** A fold over the rows of a group. A state is private to its group, so `add` may change it in place. */
export interface Accumulator<State = unknown> {
  start(): State;
  /** A state that grows with its input reserves that from `context.memory`. */
  add(state: State, context: CallFrame, ...args: never[]): State;
  /** Takes back the oldest row that was added. Undefined means that it cannot, and the state is then spoilt. */
  remove?(state: State, context: CallFrame, ...args: never[]): State | undefined;
  /** Leaves the state usable, since a window asks again after more rows. */
  finish(state: State, context: CallFrame): Value;
  /**
   * Present only if aggregating runs of rows apart and merging them in order gives exactly the same result. That rules
   * out sums of floats.
   */
  readonly partial?: Merging<State>;
  /** For one that calls stored routines. `add` only notes a row, which `settle` then takes in. This `finish` is the one to use. */
  readonly inSteps?: {
    settle(state: State, context: CallFrame): Task;
    finish(state: State, context: CallFrame): Task<Value>;
  };
}

export interface Merging<State> {
  readonly type: Type;
  /** NULL stands for no rows, and is never merged. */
  save(state: State): Value;
  /** Takes in the saved state of the rows that follow. */
  merge(state: State, context: CallFrame, saved: never): State;
}

export interface AggregateRoutine extends Signature {
  readonly kind: 'aggregate';
  /** By default a row with a NULL argument is skipped. `count(*)` is `count` with no arguments. */
  readonly acceptsNull?: boolean;
  bind(types: CallTypes): Accumulator;
}

/** Ranking and offset functions, which the window operator computes itself. */
export interface WindowRoutine extends Signature {
  readonly kind: 'window';
}

export type Routine = ScalarRoutine | PausingRoutine | SetRoutine | AggregateRoutine | WindowRoutine;

/** A routine chosen for one call. Each argument is to be cast to its entry in `types.args`. */
export interface Resolved<R extends Routine = Routine> {
  readonly routine: R;
  readonly types: CallTypes;
}

/** Where a cast applies, weakest claim last: each context also allows those before it. */
export type CastContext = 'implicit' | 'assignment' | 'explicit';

export interface Cast {
  readonly from: Type;
  readonly to: Type;
  readonly context: CastContext;
  /** Default: immutable. */
  readonly volatility?: Volatility;
  /** Whether the result depends on the target's modifier. A function with the target's name then takes that too. */
  readonly takesTypmod?: boolean;
  /** Absent where the value stays as it is, as from int4 to int8. Never given NULL. */
  readonly convert?: (context: CallFrame, value: never) => Value;
  /** A long conversion throws `Unfinished`. */
  readonly mayBeLong?: boolean;
}

/** What one file of declarations contributes. */
export interface Library {
  readonly functions?: readonly Routine[];
  readonly operators?: readonly (ScalarRoutine | PausingRoutine)[];
  readonly casts?: readonly Cast[];
}

export type SessionBody<Result> = (context: SessionCallFrame, ...args: never[]) => Result;

/** For a body that needs the session. */
export function inSession<Result>(body: SessionBody<Result>): Body<Result> {
  return (context, ...args) => body(context.inSession(), ...args);
}

/** Declares a scalar function or operator whose body does not depend on the call's types. */
export function scalar(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: Body<Value>,
  traits: Pick<ScalarRoutine, 'volatility' | 'acceptsNull' | 'variadic'> = {},
): ScalarRoutine {
  return { kind: 'scalar', name, args, result, ...traits, bind: () => body };
}

/** Declares a scalar function or operator that is called at once, and pauses only if that proves too long. */
export function shortOrPausing(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: Body<Task<Value>>,
): ScalarRoutine {
  const call: Body<Value> = (context, ...values) => atOnceIfShort(() => body(context, ...values));
  return { ...scalar(name, args, result, call), mayBeLong: true };
}

/** Declares a pausing function or operator whose body does not depend on the call's types. */
export function pausing(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: Body<Task<Value>>,
  traits: Pick<PausingRoutine, 'neverWaits' | 'volatility' | 'acceptsNull'> = {},
): PausingRoutine {
  return { kind: 'pausing', name, args, result, ...traits, bind: () => body };
}

/** Declares a set-returning function whose body does not depend on the call's types. */
export function setOf(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: Body<Iterable<Row | Pause>>,
  traits: Pick<SetRoutine, 'outputs' | 'acceptsNull'> = {},
): SetRoutine {
  return { kind: 'set', name, args, result, ...traits, bind: () => body };
}

/** Declares an aggregate whose accumulator does not depend on the call's types. */
export function aggregate<State>(
  name: string,
  args: readonly Formal[],
  result: Formal,
  accumulator: Accumulator<State>,
): AggregateRoutine {
  return { kind: 'aggregate', name, args, result, bind: () => accumulator };
}
