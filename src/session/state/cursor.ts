// A place in the rows of a query, which can move both ways.
// 1. Rows are numbered from 1. `position` is 0 before the first, and one more than the last after that.
// 2. The query runs only as far as it has been read. Rows that may be wanted again go to a spool.
// 3. A cursor that says neither SCROLL nor NO SCROLL is seldom moved back, so it keeps nothing until it is. Its query
//    then runs again on the same snapshot, into a spool.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Spool } from '../../executor/collections/spool.ts';
import type { CursorKeyPart } from '../../sql/functions/routine.ts';
import type { RowKey } from '../../sql/plan/statement.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { ResultShape } from '../protocol/contract.ts';
import { ALL_ROWS, Result, type RowSink } from '../protocol/result.ts';

const ROWS_AT_ONCE = 256;

export interface CursorOptions {
  readonly scroll: 'always' | 'never' | 'if asked';
  readonly isHoldable: boolean;
  readonly isBinary: boolean;
}

export interface CursorQuery {
  readonly result: Result;
  /** Where its rows have the keys of their tables. Absent if they are not the rows of tables. */
  readonly rowKeys: readonly RowKey[] | undefined;
  newSpool(): Spool;
  /** Starts `result` again, for a cursor that scrolls if asked. */
  restart(): void;
}

type Visit = (rows: readonly Row[]) => Task;

export class Cursor extends Result {
  position = 0;
  state: 'ready' | 'active' | 'failed' = 'ready';
  /** Whether it no longer needs its transaction. */
  isHeld = false;
  private current: Row | undefined = undefined;
  /** What updates through the cursor have made of the current row's keys, ordered among savepoints. */
  private readonly keyChanges: { readonly slot: number; readonly value: Value; readonly serial: number }[] = [];
  /** How many rows the query has given, and whether that is all. */
  private pulled = 0;
  private isExhausted = false;
  private spool: Spool | undefined = undefined;
  /** The rows before the spool's first. */
  private unspooled = 0;

  constructor(
    private readonly name: string,
    private readonly query: CursorQuery,
    readonly options: CursorOptions,
  ) {
    super(query.result.command, query.result.columns);
    this.readsOnlySystem = query.result.readsOnlySystem;
    if (options.scroll === 'always' || (options.scroll === 'if asked' && options.isHoldable))
      this.spool = query.newSpool();
  }

  get isOnRow(): boolean {
    return this.position > 0 && this.position <= this.pulled;
  }

  /** For the protocol's Execute. */
  override *read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    this.rowCount = yield* this.move(limit, shape && ((rows) => sink.rows(rows, shape)));
    this.isFinished = this.rowCount < limit;
  }

  /** Moves by `count` rows, backwards if it is negative, and gives the number of rows that it has come to. */
  move(count: number, visit?: Visit): Task<number> {
    return this.guarded(count < 0 ? this.backward(-count, visit) : this.forward(count, visit));
  }

  /** Reads the rest of the query, after which the cursor needs no transaction. */
  *hold(): Task {
    if (!this.spool) {
      this.spool = this.query.newSpool();
      this.unspooled = this.pulled;
    }
    yield* this.guarded(this.pull(ALL_ROWS, undefined));
    this.query.result.close();
    this.isHeld = true;
  }

  /** One value of the key of the current row of a table, for WHERE CURRENT OF. */
  keyOf(part: CursorKeyPart): Value {
    const slot = this.slotOf(part);
    const change = this.keyChanges.findLast((each) => each.slot === slot);
    return change ? change.value : (this.current as Row)[slot];
  }

  changeKey(part: CursorKeyPart, value: Value, serial: number): void {
    this.keyChanges.push({ slot: this.slotOf(part), value, serial });
  }

  undoKeyChangesFrom(serial: number): void {
    while ((this.keyChanges.at(-1)?.serial ?? -1) >= Math.max(0, serial)) this.keyChanges.pop();
  }

  private slotOf({ table, tableName, part }: CursorKeyPart): number {
    const invalid = (problem: string): SqlError =>
      new SqlError(SqlState.invalidCursorState, `cursor "${this.name}" ${problem}`);
    if (this.isHeld) throw invalid('is held from a previous transaction');
    const [key, second] = this.query.rowKeys?.filter((each) => each.table === table) ?? [];
    if (key?.isLocked && second) throw invalid(`has multiple FOR UPDATE/SHARE references to table "${tableName}"`);
    if (!key && this.query.rowKeys?.[0]?.isLocked)
      throw invalid(`does not have a FOR UPDATE/SHARE reference to table "${tableName}"`);
    if (!key || second) throw invalid(`is not a simply updatable scan of table "${tableName}"`);
    if (!this.isOnRow) throw invalid('is not positioned on a row');
    return key.first + part;
  }

  override close(): void {
    this.current = undefined;
    this.spool?.close();
    this.query.result.close();
  }

  private *guarded(work: Task<number>): Task<number> {
    if (this.state !== 'ready')
      throw new SqlError(SqlState.objectNotInPrerequisiteState, `portal "${this.name}" cannot be run`);
    this.state = 'active';
    try {
      const count = yield* work;
      this.state = 'ready';
      return count;
    } finally {
      if (this.state === 'active') {
        this.state = 'failed';
        this.close();
      }
    }
  }

  private *forward(count: number, visit: Visit | undefined): Task<number> {
    const known = Math.min(count, Math.max(0, this.pulled - this.position));
    yield* this.replay(known, 1, visit);
    if (known === count) return count;
    const fresh = yield* this.pull(count - known, (rows) => this.arrive(rows, 1, visit));
    if (known + fresh < count) this.position = this.pulled + 1;
    return known + fresh;
  }

  private *backward(count: number, visit: Visit | undefined): Task<number> {
    if (this.options.scroll === 'never') {
      throw new SqlError(SqlState.objectNotInPrerequisiteState, 'cursor can only scan forward', {
        hint: 'Declare it with SCROLL option to enable backward scan.',
      });
    }
    const passed = Math.min(count, Math.max(0, this.position - 1));
    if (passed < count && !visit) {
      if (!this.spool) this.restart();
    } else {
      if (!this.spool) yield* this.startSpooling();
      yield* this.replay(Math.min(passed, Math.max(0, this.position - 1)), -1, visit);
    }
    if (passed < count) this.position = 0;
    return passed;
  }

  private restart(): void {
    this.query.restart();
    this.pulled = 0;
    this.isExhausted = false;
  }

  /** A query with a volatile condition may give fewer rows the second time. */
  private *startSpooling(): Task {
    const { pulled } = this;
    this.restart();
    this.spool = this.query.newSpool();
    yield* this.pull(pulled, undefined);
    this.position = Math.min(this.position, this.pulled + 1);
  }

  /** Passes over rows of the spool. */
  private *replay(count: number, step: 1 | -1, visit: Visit | undefined): Task {
    const skipped = visit ? 0 : Math.max(0, count - 1);
    this.position += step * skipped;
    for (let left = count - skipped; left > 0; ) {
      const index = this.position + step - 1 - this.unspooled;
      const rows = yield* (this.spool as Spool).read(index, Math.min(left, ROWS_AT_ONCE), step);
      left -= rows.length;
      yield* this.arrive(rows, step, visit);
    }
  }

  private *arrive(rows: readonly Row[], step: 1 | -1, visit: Visit | undefined): Task {
    this.position += step * rows.length;
    this.keyChanges.length = 0;
    if (this.query.rowKeys) this.current = rows[rows.length - 1];
    if (visit) yield* visit(rows);
    if (sliceOver()) yield;
  }

  private *pull(count: number, visit: Visit | undefined): Task<number> {
    if (this.isExhausted || count === 0) return 0;
    const { result } = this.query;
    const before = this.pulled;
    const sink: RowSink = { rows: (rows) => this.receive(rows, visit) };
    yield* result.read(count, sink, { columns: result.columns ?? [], formats: [] });
    this.isExhausted = result.isFinished;
    return this.pulled - before;
  }

  private *receive(rows: readonly Row[], visit: Visit | undefined): Task {
    const { spool } = this;
    for (let i = 0; spool && i < rows.length; i++) {
      const rest = spool.add(rows[i]);
      if (rest) yield* rest;
      if (sliceOver()) yield;
    }
    this.pulled += rows.length;
    if (visit) yield* visit(rows);
  }
}
