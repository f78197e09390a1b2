// Which triggers a relation has, and when each fires.

import { spend } from '../../base/task.ts';
import type { Table, View } from './objects.ts';
import { lineageOf } from './partitions.ts';
import type { Firing, Trigger, TriggerEvent } from './routines.ts';
import type { Schema } from './schema.ts';

/** The one trigger function that is built in. */
export const SUPPRESS_UPDATES = 'suppress_redundant_updates_trigger';
export const UPDATE_VECTOR = ['tsvector_update_trigger', 'tsvector_update_trigger_column'];

/** The `source` of the columns in a WHEN condition. */
export const [OLD_ROW, NEW_ROW] = [1, 2];

/** Its own and, for a partition, the row triggers of the tables above it. They are in order of name, as they fire. */
export function triggersOn(schema: Schema, relation: Table | View): Trigger[] {
  const above = relation.kind === 'table' ? lineageOf(schema, relation).slice(1) : [];
  const inherited = above.flatMap(({ oid }) => schema.triggersOf(oid).filter(({ level }) => level === 'ROW'));
  const triggers = [...schema.triggersOf(relation.oid), ...inherited];
  spend(3 * triggers.length);
  return triggers.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function firingOf({ firing, firingIn }: Trigger, relation: Table | View): Firing {
  return firingIn?.find(([partition]) => partition === relation.oid)?.[1] ?? firing;
}

export function hasInsteadTrigger(schema: Schema, view: View, event: TriggerEvent): boolean {
  return schema.triggersOf(view.oid).some(({ timing, events }) => timing === 'INSTEAD OF' && events.includes(event));
}

/** The parser's bits, which are also those of `pg_trigger.tgtype`. */
export const TRIGGER_BITS = {
  STATEMENT: 0,
  AFTER: 0,
  ROW: 1,
  BEFORE: 2,
  INSERT: 4,
  DELETE: 8,
  UPDATE: 16,
  TRUNCATE: 32,
  'INSTEAD OF': 64,
};

const standIns = new WeakMap<View, Table>();

/** What a plan writes to where a view's INSTEAD OF triggers take the rows. It has the view's oid, and stores nothing. */
export function standInFor(view: View): Table {
  const { oid, namespace, name, columns, rowType, arrayOid } = view;
  const table = standIns.get(view) ?? {
    ...{ kind: 'table', oid, namespace, name, columns, rowType, arrayOid },
    ...{ key: [], checks: [], foreignKeys: [], storage: { id: oid, residence: 'disk' } },
  };
  standIns.set(view, table);
  return table;
}
