// A relation's triggers, compiled once for each schema, and the firing of one.

import { ByteWriter, compareSpans } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import { bindWhen } from '../../sql/bind/triggers.ts';
import type { TransitionTable } from '../../sql/functions/stored.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { type Table, type View, visiblePositions } from '../../sql/schema/objects.ts';
import type { Firing, Trigger, TriggerEvent } from '../../sql/schema/routines.ts';
import { type Schema, SchemaMemo } from '../../sql/schema/schema.ts';
import { firingOf, triggersOn, UPDATE_VECTOR } from '../../sql/schema/triggers.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import type { CompiledExpression } from '../expressions/evaluator.ts';
import { NO_ROW, unitsOf } from '../expressions/evaluator.ts';
import { compileWithoutSubqueries } from '../expressions/pausing.ts';
import type { Frame } from '../frame.ts';
import { nullRow, RowCodec } from '../rows/row-codec.ts';
import { holds } from './assignments.ts';
import { updateVector } from './vector-trigger.ts';

export interface CompiledTrigger {
  readonly trigger: Trigger;
  readonly firing: Firing;
  /** Over the old row followed by the new one. */
  readonly when: CompiledExpression | undefined;
  readonly units: number;
}

/** What happened, or is about to, to a statement or to one row. The rows have the table's own layout. */
export interface Occasion {
  readonly event: TriggerEvent;
  /** The positions that an UPDATE assigns. */
  readonly columns?: readonly number[];
  readonly oldRow?: Row;
  readonly newRow?: Row;
}

const NONE: readonly never[] = [];
const compiled = new SchemaMemo<Table | View, RelationTriggers | null>();

export function isReplica(frame: Frame): boolean {
  return frame.getSetting('session_replication_role') === 'replica';
}

/** Undefined also if they have yet to be compiled. */
export function compiledTriggersOf(schema: Schema, relation: Table | View): RelationTriggers | undefined {
  return compiled.get(schema, relation) ?? undefined;
}

/** Undefined if it has none that are enabled. */
export function* triggersOf(names: NameEnvironment, relation: Table | View): Task<RelationTriggers | undefined> {
  const { schema } = names;
  const known = compiled.get(schema, relation);
  if (known !== undefined) return known ?? undefined;
  const all: CompiledTrigger[] = [];
  for (const trigger of triggersOn(schema, relation)) {
    const firing = firingOf(trigger, relation);
    if (firing === 'disabled') continue;
    const bound = trigger.when && bindWhen(trigger.when, relation.kind === 'table' ? relation : NO_COLUMNS, names);
    const when = bound && compileWithoutSubqueries(bound.condition, bound.layout);
    all.push({ trigger, firing, when, units: unitsOf([bound?.condition]) });
    if (sliceOver(20)) yield;
  }
  return (
    compiled.set(schema, relation, all.length > 0 ? new RelationTriggers(relation, all, schema) : null) ?? undefined
  );
}

export class RelationTriggers {
  readonly rowType: Type;
  /** For records of `rowType`. */
  readonly codec: RowCodec;
  readonly firesBefore: boolean;
  /** The position of each of the record's fields. */
  private readonly positions: readonly number[];
  private readonly generated: readonly { readonly position: number; readonly reads: readonly number[] }[];
  private readonly blank: Row;
  private readonly lists = { BEFORE: newLists(), AFTER: newLists(), 'INSTEAD OF': newLists() };

  constructor(
    readonly relation: Table | View,
    all: readonly CompiledTrigger[],
    schema: Schema,
  ) {
    this.rowType = schema.type(relation.rowType as number);
    this.codec = new RowCodec((this.rowType.fields ?? []).map(({ type }) => type));
    this.positions = relation.kind === 'table' ? visiblePositions(relation) : [...relation.columns.keys()];
    this.generated = (relation.kind === 'table' ? relation.columns : NONE).flatMap(({ generated }, position) =>
      generated ? { position, reads: generated.columns } : [],
    );
    this.blank = nullRow(relation.columns.length);
    this.firesBefore = all.some(({ trigger }) => trigger.timing === 'BEFORE');
    for (const one of all) {
      const { timing, level, events } = one.trigger;
      for (const event of events) this.lists[timing][level][event].push(one);
    }
  }

  list(timing: Trigger['timing'], level: Trigger['level'], event: TriggerEvent): readonly CompiledTrigger[] {
    return this.lists[timing][level][event];
  }

  /** Whether the statement as a whole matters: it has triggers of its own, or transition tables to fill. */
  needsChange(event: TriggerEvent): boolean {
    const { BEFORE, AFTER } = this.lists;
    if (BEFORE.STATEMENT[event].length + AFTER.STATEMENT[event].length > 0) return true;
    return AFTER.ROW[event].some(({ trigger }) => trigger.oldTable ?? trigger.newTable);
  }

  recordOf(row: Row | undefined): Row | null {
    return row ? this.positions.map((position) => row[position]) : null;
  }

  /** Whether it applies, if its WHEN is left aside. */
  isSetOff(frame: Frame, { trigger, firing }: CompiledTrigger, { event, columns = NONE }: Occasion): boolean {
    if (firing !== 'always' && (firing === 'replica') !== isReplica(frame)) return false;
    return event !== 'UPDATE' || !trigger.columns || trigger.columns.some((at) => this.isAssigned(at, columns));
  }

  *applies(frame: Frame, one: CompiledTrigger, occasion: Occasion): Task<boolean> {
    const { trigger, when, units } = one;
    if (sliceOver(units)) yield;
    if (!this.isSetOff(frame, one, occasion)) return false;
    const { oldRow = this.blank, newRow = this.blank } = occasion;
    return !when || (yield* holds(when, trigger.level === 'ROW' ? oldRow.concat(newRow) : NO_ROW, frame));
  }

  /** The rows are records. */
  fire(
    frame: Frame,
    trigger: Trigger,
    event: TriggerEvent,
    oldRow: Row | null,
    newRow: Row | null,
    transitionTables: readonly TransitionTable[] = NONE,
  ): Task<Row | null> {
    if (typeof trigger.routine === 'string') return this.fireBuiltIn(frame, trigger, oldRow, newRow);
    const { relation, rowType } = this;
    const data = { trigger, event, relation, rowType, oldRow, newRow, transitionTables };
    return frame.routines.fire(frame, frame.names.schema.get('routine', trigger.routine), data);
  }

  /** Fires the BEFORE or INSTEAD OF triggers of a row, which change `newRow` in place. False if one skipped the row. */
  *fireAhead(frame: Frame, timing: 'BEFORE' | 'INSTEAD OF', occasion: Occasion): Task<boolean> {
    const { event, oldRow, newRow } = occasion;
    for (const one of this.lists[timing].ROW[event]) {
      if (newRow) for (const { position } of this.generated) newRow[position] = null;
      if (!(yield* this.applies(frame, one, occasion))) continue;
      const returned = yield* this.fire(frame, one.trigger, event, this.recordOf(oldRow), this.recordOf(newRow));
      if (returned === null) return false;
      if (newRow) for (let i = 0; i < returned.length; i++) newRow[this.positions[i]] = returned[i];
    }
    return true;
  }

  private *fireBuiltIn(frame: Frame, trigger: Trigger, oldRow: Row | null, newRow: Row | null): Task<Row | null> {
    if (UPDATE_VECTOR.includes(trigger.routine as string))
      return yield* updateVector(frame, trigger, this.rowType, newRow);
    return this.suppressRedundant(trigger, oldRow, newRow);
  }

  private isAssigned(position: number, columns: readonly number[]): boolean {
    if (columns.includes(position)) return true;
    return this.generated.some((one) => one.position === position && one.reads.some((read) => columns.includes(read)));
  }

  private suppressRedundant({ routine, timing }: Trigger, oldRow: Row | null, newRow: Row | null): Row | null {
    if (timing !== 'BEFORE' || !oldRow || !newRow)
      throw new SqlError(SqlState.triggerProtocolViolated, `${routine}: must be called before update, for each row`);
    const stale = this.generated.map(({ position }) => this.positions.indexOf(position));
    return areIdentical(
      this.codec,
      oldRow.map((value, i) => (stale.includes(i) ? null : value)),
      newRow,
    )
      ? null
      : newRow;
  }
}

function newLists(): Record<Trigger['level'], Record<TriggerEvent, CompiledTrigger[]>> {
  const byEvent = (): Record<TriggerEvent, CompiledTrigger[]> => ({ INSERT: [], UPDATE: [], DELETE: [], TRUNCATE: [] });
  return { ROW: byEvent(), STATEMENT: byEvent() };
}

/** Byte for byte. */
export function areIdentical(codec: RowCodec, a: Row, b: Row): boolean {
  const [first, second] = [new ByteWriter(), new ByteWriter()];
  codec.encode(a, first);
  codec.encode(b, second);
  return compareSpans(first, second) === 0;
}
