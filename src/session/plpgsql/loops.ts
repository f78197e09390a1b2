// The heads of loops. Each FOR and FOREACH is a construct that holds its position, and sets FOUND when it is left.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { RowBuffer } from '../../executor/collections/row-buffer.ts';
import { RowCodec } from '../../executor/rows/row-codec.ts';
import type { BoundCursor, LoopHead } from '../../sql/plpgsql/syntax.ts';
import { type ArrayValue, dimensionsOf, shaped, sizeOf } from '../../sql/types/array-shape.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Row, type Type } from '../../sql/types/type.ts';
import { ALL_ROWS, Result } from '../protocol/result.ts';
import { moveCursor } from '../running/cursors.ts';
import { Execution } from '../running/execution.ts';
import { placeInNested, startNested } from '../running/nested.ts';
import { type Activation, ANY_RECORD, type Construct } from './activation.ts';
import type { Assembler, Label, Next, Step } from './assembler.ts';
import { Destination, RowDestination } from './assignments.ts';
import { INTEGER, rowTypeOf } from './conversions.ts';
import { compileOpen, portalNameOf } from './cursors.ts';
import { compileQuery, lastingValues, onlyStatement } from './queries.ts';

type Head<Over> = LoopHead & { over: Over };

/** As PostgreSQL reads ahead: few at first, since many loops end early. */
const FIRST_ROWS = 10;
const LATER_ROWS = 50;

class Counted implements Construct {
  count = 0;

  close(run: Activation, hasFailed: boolean): void {
    if (!hasFailed) run.found = this.count > 0;
  }
}

/** Adds the steps that open the construct. Gives the step that starts each turn, or goes to `end` if there is none. */
export function compileFor(head: Head<'integers' | 'query' | 'cursor' | 'array'>, end: Label, asm: Assembler): Step {
  if (head.over === 'integers') return compileIntegers(head, end, asm);
  return head.over === 'array' ? compileForeach(head, end, asm) : compileRows(head, end, asm);
}

class IntegerLoop extends Counted {
  constructor(
    public next: number,
    readonly last: number,
    readonly step: number,
  ) {
    super();
  }
}

function compileIntegers(
  { counter: { slot }, from, to, by, isReverse }: Head<'integers'>,
  end: Label,
  asm: Assembler,
): Step {
  const slots = [from, to, ...(by ? [by] : [])].map((sql) => asm.operand(sql, INTEGER));
  const { depth } = asm;
  asm.add((run) => {
    const [first, last, step = 1] = slots.map((operand, i) => {
      const value = run.values[operand];
      if (value !== null) return value as number;
      throw new SqlError(
        SqlState.nullValueNotAllowed,
        `${['lower bound', 'upper bound', 'BY value'][i]} of FOR loop cannot be null`,
      );
    });
    if (step <= 0) throw new SqlError(SqlState.invalidParameterValue, 'BY value of FOR loop must be greater than zero');
    run.declare(slot, INTEGER, null);
    run.constructs.push(new IntegerLoop(first, last, isReverse ? -step : step));
  });
  return (run) => {
    const loop = run.constructs[depth] as IntegerLoop;
    if (isReverse ? loop.next < loop.last : loop.next > loop.last) return end.at;
    run.values[slot] = loop.next;
    loop.next += loop.step;
    loop.count++;
    return undefined;
  };
}

function compileForeach({ targets, slice, array }: Head<'array'>, end: Label, asm: Assembler): Step {
  const slot = asm.operand(array);
  const whole = new Destination(targets[0], asm);
  const columns = targets.length > 1 ? new RowDestination(targets, asm) : undefined;
  const { depth } = asm;
  const mismatch = (message: string): SqlError => new SqlError(SqlState.datatypeMismatch, message);
  asm.add((run) => {
    const value = run.values[slot] as ArrayValue | null;
    const type = baseOf(run.types[slot]);
    if (value === null) throw new SqlError(SqlState.nullValueNotAllowed, 'FOREACH expression must not be null');
    if (!type.element) throw mismatch(`FOREACH expression must yield an array, not type ${type.sqlName}`);
    const { length } = dimensionsOf(value);
    if (slice > length)
      throw new SqlError(
        SqlState.arraySubscriptError,
        `slice dimension (${slice}) is out of the valid range 0..${length}`,
      );
    const takesArrays = !columns && !!baseOf(whole.declared(run).type).element;
    if (slice > 0 && !takesArrays) throw mismatch('FOREACH ... SLICE loop variable must be of an array type');
    if (slice === 0 && takesArrays) throw mismatch('FOREACH loop variable must not be of an array type');
    run.constructs.push(new Counted());
  });
  return (run) => {
    const loop = run.constructs[depth] as Counted;
    const value = run.values[slot] as ArrayValue;
    const type = baseOf(run.types[slot]);
    const { count } = loop;
    if (count >= value.length) return end.at;
    if (slice > 0) {
      const dimensions = dimensionsOf(value).slice(-slice);
      loop.count += sizeOf(dimensions);
      return whole.assign(run, shaped(value.slice(count, loop.count), dimensions), type);
    }
    const element = type.element as Type;
    loop.count++;
    if (!columns) return whole.assign(run, value[count], element);
    if (!baseOf(element).fields) throw mismatch('cannot assign non-composite value to a row variable');
    return columns.assign(run, (value[count] as Row | null) ?? undefined, baseOf(element));
  };
}

/** Where a loop's rows come from. */
interface Source {
  /** Gives a result from which no more than `count` rows are read. */
  next(count: number): Task<Result> | Result;
  close(): void;
  readonly writes: boolean;
  /** A cursor is read one row at a time, for WHERE CURRENT OF. */
  readonly readsAhead: boolean;
}

function sourceOver(result: Result, release?: () => void): Source {
  const writes = result instanceof Execution && result.command !== 'SELECT';
  return {
    next: () => result,
    close() {
      result.close();
      release?.();
    },
    writes,
    readsAhead: true,
  };
}

class RowLoop extends Counted {
  rows: readonly Row[] = [];
  at = 0;
  type: Type = Types.record;
  private isSpent = false;
  private isHeld = false;

  /** The rows that have been read ahead are in `slot`, so that they count as memory. */
  constructor(
    private source: Source,
    private readonly slot: number,
  ) {
    super();
  }

  *readMore(run: Activation): Task {
    const count = this.source.readsAhead ? (this.count === 0 ? FIRST_ROWS : LATER_ROWS) : 1;
    const rows: Row[] = [];
    const { slot } = this;
    run.set(slot, null);
    if (!this.isSpent) {
      yield* this.read(count, (row) => run.grow(slot, approximateBytes(rows[rows.push(row) - 1])));
      if (run.isStale) yield* run.refresh();
    }
    this.isSpent = rows.length < count;
    this.rows = rows;
    this.at = 0;
  }

  *hold(run: Activation): Task {
    if (this.source.writes) {
      const message = 'cannot perform transaction commands inside a cursor loop that is not read-only';
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message);
    }
    if (this.isHeld || this.isSpent) return;
    const fields = this.type.fields ?? [];
    const memory = run.session.database.memory.budget();
    const buffer = new RowBuffer(new RowCodec(fields.map(({ type }) => type)), memory);
    try {
      yield* this.read(ALL_ROWS, (row) => buffer.add(row));
    } catch (error) {
      memory.releaseAll();
      throw error;
    }
    this.source.close();
    const columns = fields.map((field) => ({ ...field, typmod: -1 }));
    this.source = sourceOver(new Result('SELECT', columns, buffer.read()), () => memory.releaseAll());
    this.isHeld = true;
  }

  override close(run: Activation, hasFailed: boolean): void {
    super.close(run, hasFailed);
    this.source.close();
  }

  private *read(count: number, keep: (row: Row) => void): Task {
    const next = this.source.next(count);
    const result = next instanceof Result ? next : yield* next;
    const { columns = [] } = result;
    this.type = rowTypeOf(columns);
    function* rows(batch: readonly Row[]): Task {
      for (const row of batch) keep(row);
      if (sliceOver(batch.length)) yield;
    }
    yield* result.read(count, { rows }, { columns, formats: [] });
  }
}

function compileRows(head: Head<'query' | 'cursor'>, end: Label, asm: Assembler): Step {
  const slot = asm.newSlot();
  const { depth } = asm;
  if (head.over === 'query') openQuery(head, slot, asm);
  else openBoundCursor(head, slot, asm);
  const destination = new RowDestination(
    head.over === 'query' ? head.targets : [{ variable: head.record, fields: [] }],
    asm,
  );

  function* afterReading(run: Activation, loop: RowLoop): Task<Next> {
    yield* loop.readMore(run);
    const [row] = loop.rows;
    const rest = row || loop.count === 0 ? destination.assign(run, row, loop.type) : undefined;
    if (rest) yield* rest;
    if (!row) return end.at;
    loop.at++;
    loop.count++;
  }
  return (run) => {
    const loop = run.constructs[depth] as RowLoop;
    if (loop.at === loop.rows.length) return afterReading(run, loop);
    loop.count++;
    return destination.assign(run, loop.rows[loop.at++], loop.type);
  };
}

function openQuery({ query }: Head<'query'>, slot: number, asm: Assembler): void {
  const prepare = compileQuery(query, asm);
  const valuesSlot = asm.newSlot();
  asm.add(function* (run) {
    const prepared = yield* prepare(run);
    const statement = onlyStatement(prepared);
    const values = lastingValues(run, prepared, query);
    run.set(valuesSlot, values);
    try {
      const result = yield* startNested(run.frame, statement, values, run.code.isReadOnly);
      run.constructs.push(new RowLoop(sourceOver(result), slot));
      if (!result.columns)
        throw new SqlError(SqlState.invalidCursorDefinition, `cannot open ${result.command} query as cursor`);
    } catch (error) {
      throw placeInNested(error, statement.source);
    }
    run.sqlContext = undefined;
  });
}

function openBoundCursor({ cursor, record, args }: Head<'cursor'>, slot: number, asm: Assembler): void {
  const nameSlot = asm.newSlot();
  const { query: sql, scroll = false } = cursor.cursor as BoundCursor;
  asm.add((run) => run.set(nameSlot, run.values[cursor.slot]));
  compileOpen({ cursor, query: { sql }, args, scroll }, asm);
  asm.add((run) => {
    const { portals } = run.session;
    const name = portalNameOf(run, cursor);
    const portal = portals.find(name);
    const source: Source = {
      next: (count) => moveCursor(run.session, name, 'forward', count, false),
      close() {
        if (portals.find(name) === portal) portals.close(name);
        run.values[cursor.slot] = run.values[nameSlot];
      },
      writes: false,
      readsAhead: false,
    };
    run.declare(record.slot, ANY_RECORD, null);
    run.constructs.push(new RowLoop(source, slot));
  });
}
