// The triggers of whole statements, and those that wait for a statement's last row or for the commit.
// 1. An INSERT, UPDATE or DELETE of one relation is a `Change`. Its BEFORE STATEMENT triggers fire once, even if WITH or a
//    foreign key makes the statement change the relation in several goes, and its AFTER STATEMENT ones after the last go.
// 2. Once any of a change's AFTER triggers has seen its transition tables, later rows belong to a new change.
// 3. WHEN is decided as a row is written, so only the events that will fire are queued.

import { type ByteReader, ByteWriter } from '../../base/bytes.ts';
import { spend, type Task } from '../../base/task.ts';
import type { TransitionTable } from '../../sql/functions/stored.ts';
import type { Table, View } from '../../sql/schema/objects.ts';
import { standingRole } from '../../sql/schema/roles.ts';
import type { Trigger, TriggerEvent } from '../../sql/schema/routines.ts';
import type { Row } from '../../sql/types/type.ts';
import { RowBuffer } from '../collections/row-buffer.ts';
import type { Frame } from '../frame.ts';
import { EntryTag, queueOf } from './event-queue.ts';
import { readValues, writeValues } from './reference.ts';
import { compiledTriggersOf, type Occasion, type RelationTriggers, triggersOf } from './triggers.ts';

const EVENTS = ['INSERT', 'UPDATE', 'DELETE', 'TRUNCATE'] as const;
const CHANGE_BYTES = 256;

class Change {
  readonly oldRows: RowBuffer | undefined;
  readonly newRows: RowBuffer | undefined;
  /** How many of its ends are in the queue. Only the last fires. */
  queuedEnds = 0;
  afterTriggers: readonly Trigger[] = [];

  constructor(
    readonly number: number,
    readonly triggers: RelationTriggers,
    event: TriggerEvent,
    frame: Frame,
  ) {
    const after = [...triggers.list('AFTER', 'ROW', event), ...triggers.list('AFTER', 'STATEMENT', event)];
    const bufferIf = (which: 'oldTable' | 'newTable'): RowBuffer | undefined =>
      after.some(({ trigger }) => trigger[which] !== undefined)
        ? new RowBuffer(triggers.codec, frame.memory)
        : undefined;
    this.oldRows = bufferIf('oldTable');
    this.newRows = bufferIf('newTable');
  }

  tablesFor({ oldTable, newTable }: Trigger): TransitionTable[] {
    const table = (name: string | undefined, rows: RowBuffer | undefined): TransitionTable[] =>
      name !== undefined && rows ? [{ name, rowType: this.triggers.rowType, read: () => rows.values() }] : [];
    return [...table(oldTable, this.oldRows), ...table(newTable, this.newRows)];
  }
}

/** The changes of one statement. */
class Changes {
  readonly all: Change[] = [];
  readonly open = new Map<string, Change>();

  static of(frame: Frame): Changes {
    if (!frame.kept.has(Changes)) frame.kept.set(Changes, new Changes());
    return frame.kept.get(Changes) as Changes;
  }

  close(change: Change, event: TriggerEvent): void {
    const key = keyOf(change.triggers, event);
    if (this.open.get(key) === change) this.open.delete(key);
  }
}

function keyOf({ relation }: RelationTriggers, event: TriggerEvent): string {
  return `${relation.oid}${event}`;
}

/** Before the statement's first row. `triggers` are those of the relation that it names. */
export function* beginChange(frame: Frame, triggers: RelationTriggers, occasion: Occasion): Task {
  const { event } = occasion;
  if (!triggers.needsChange(event)) return;
  const { all, open } = Changes.of(frame);
  if (open.has(keyOf(triggers, event))) return;
  frame.memory.reserve(CHANGE_BYTES);
  const change = new Change(all.length + 1, triggers, event, frame);
  all.push(change);
  open.set(keyOf(triggers, event), change);
  for (const one of triggers.list('BEFORE', 'STATEMENT', event)) {
    if (yield* triggers.applies(frame, one, occasion)) yield* triggers.fire(frame, one.trigger, event, null, null);
  }
}

function openChange(frame: Frame, triggers: RelationTriggers | undefined, event: TriggerEvent): Change | undefined {
  return triggers?.needsChange(event) ? Changes.of(frame).open.get(keyOf(triggers, event)) : undefined;
}

/** After its last row. */
export function* endChange(frame: Frame, triggers: RelationTriggers, occasion: Occasion): Task {
  const change = openChange(frame, triggers, occasion.event);
  if (!change) return;
  const after: Trigger[] = [];
  for (const one of triggers.list('AFTER', 'STATEMENT', occasion.event)) {
    if (change.afterTriggers.includes(one.trigger) || (yield* triggers.applies(frame, one, occasion)))
      after.push(one.trigger);
  }
  change.afterTriggers = after;
  change.queuedEnds++;
  queueOf(frame).add(EntryTag.statement, (out) => {
    out.varint(change.number);
    out.uint8(EVENTS.indexOf(occasion.event));
  });
}

export function* fireEnd(frame: Frame, reader: ByteReader): Task {
  const changes = Changes.of(frame);
  const change = changes.all[reader.varint() - 1];
  const event = EVENTS[reader.uint8()];
  if (--change.queuedEnds > 0) return;
  changes.close(change, event);
  for (const trigger of change.afterTriggers)
    yield* change.triggers.fire(frame, trigger, event, null, null, change.tablesFor(trigger));
}

/** Adds a row to the transition tables of the relation that the statement names. */
export function captureRow(
  frame: Frame,
  named: RelationTriggers | undefined,
  { event, oldRow, newRow }: Occasion,
): void {
  const change = openChange(frame, named, event);
  if (oldRow) change?.oldRows?.add(change.triggers.recordOf(oldRow) as Row);
  if (newRow) change?.newRows?.add(change.triggers.recordOf(newRow) as Row);
}

/** Queues the AFTER ROW triggers of the table that holds the row. */
export function* queueRow(
  frame: Frame,
  triggers: RelationTriggers,
  named: RelationTriggers | undefined,
  occasion: Occasion,
): Task {
  const { event, oldRow, newRow } = occasion;
  const due: Trigger[] = [];
  for (const one of triggers.list('AFTER', 'ROW', event))
    if (one.when ? yield* triggers.applies(frame, one, occasion) : triggers.isSetOff(frame, one, occasion))
      due.push(one.trigger);
  if (due.length === 0) return;
  const rows = [triggers.recordOf(oldRow), triggers.recordOf(newRow)];
  const entry = { triggers, due, event, change: openChange(frame, named, event)?.number ?? 0, rows };
  queueOf(frame).add(EntryTag.row, (out) => writeRowEvent(entry, out));
}

export interface RowEvent {
  readonly triggers: RelationTriggers;
  readonly due: readonly Trigger[];
  readonly event: TriggerEvent;
  /** The number of the change whose transition tables it sees, or 0. */
  readonly change: number;
  /** The old record and the new one. */
  readonly rows: readonly (Row | null)[];
}

/** The bytes stay meaningful while the table is not redefined. */
function writeRowEvent({ triggers, due, event, change, rows }: RowEvent, out: ByteWriter): void {
  const start = out.end;
  out.varint(triggers.relation.oid);
  out.uint8(EVENTS.indexOf(event));
  out.varint(change);
  out.varint(due.length);
  for (const { oid } of due) out.varint(oid);
  for (const row of rows) if (row) writeValues(row, triggers.codec, out);
  spend(5 + due.length + ((out.end - start) >> 7));
}

/** Undefined if the table's triggers have all been dropped or disabled since. */
export function* readRowEvent(frame: Frame, reader: ByteReader): Task<RowEvent | undefined> {
  const { schema } = frame.names;
  const relation = schema.find(reader.varint()) as Table | View;
  const event = EVENTS[reader.uint8()];
  const change = reader.varint();
  const due: Trigger[] = [];
  for (let left = reader.varint(); left > 0; left--) {
    const trigger = schema.find(reader.varint());
    if (trigger) due.push(trigger as Trigger);
  }
  const triggers = compiledTriggersOf(schema, relation) ?? (yield* triggersOf(frame.names, relation));
  if (!triggers) return undefined;
  const oldRow = event === 'INSERT' ? null : readValues(reader, triggers.codec);
  return {
    triggers,
    due,
    event,
    change,
    rows: [oldRow, event === 'DELETE' ? null : readValues(reader, triggers.codec)],
  };
}

/** Fires its triggers, except those that are deferred just now, which join the transaction's queue. */
export function* fireRowEvent(frame: Frame, entry: RowEvent): Task {
  const { triggers, event, rows } = entry;
  const changes = entry.change > 0 ? Changes.of(frame) : undefined;
  const change = changes?.all[entry.change - 1];
  for (const trigger of entry.due) {
    if (frame.deferred.defersTrigger(trigger)) {
      const out = new ByteWriter();
      out.uint8(EntryTag.row);
      out.varint(standingRole(frame.actor));
      writeRowEvent({ ...entry, due: [trigger], change: 0 }, out);
      frame.deferred.add(triggers.relation.oid, out);
      continue;
    }
    const tables = change?.tablesFor(trigger);
    if (change && tables?.length) changes?.close(change, event);
    yield* triggers.fire(frame, trigger, event, rows[0], rows[1], tables);
  }
}
