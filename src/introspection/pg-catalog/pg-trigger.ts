// The triggers. A partition stores nothing for those that it has from above, so their copies' oids are derived.

import { sliceOver, type Task } from '../../base/task.ts';
import { printAction, printCondition, printTrigger } from '../../sql/print/routines.ts';
import { attributeNumbers, type Oid, type Table, type View } from '../../sql/schema/objects.ts';
import { owns } from '../../sql/schema/privileges.ts';
import type { Trigger } from '../../sql/schema/routines.ts';
import { firingOf, TRIGGER_BITS, triggersOn } from '../../sql/schema/triggers.ts';
import { routineOid } from './builtin-routines.ts';
import { CLASS_OIDS } from './classes.ts';
import { fullName, shortestName } from './names.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';
import { findObjects, type Key, keyOn, NAME, OID, objectRows } from './rows.ts';

type Holder = Table | View;

const HOLDERS = ['table', 'view'] as const;
const FIRING_CODES = { origin: 'O', replica: 'R', always: 'A', disabled: 'D' };

/** `oid` is that of the trigger or of its constraint. */
function oidIn(holder: Oid, trigger: Trigger, oid = trigger.oid): Oid {
  return holder === trigger.relation ? oid : derivedOid(holder, oid);
}

const TRIGGER_OID = keyOn((holder: Holder, { schema }) =>
  triggersOn(schema, holder).map((one) => oidIn(holder.oid, one)),
);

export function* triggerDefinition(catalog: CatalogReader, oid: Oid, pretty: boolean): Task<string | null> {
  const { schema, names } = catalog;
  const own = schema.find(oid);
  const holders =
    own?.kind === 'trigger'
      ? [schema.find(own.relation)]
      : yield* findObjects(catalog, HOLDERS, TRIGGER_OID as Key, { column: 'oid', values: [oid] });
  for (const holder of (holders ?? []) as Iterable<Holder>) {
    const trigger = triggersOn(schema, holder).find((one) => oidIn(holder.oid, one) === oid);
    const name = (pretty ? shortestName : fullName)(catalog, holder);
    if (trigger) return printTrigger(trigger, holder, name, { env: names, pretty });
  }
  return null;
}

function* describeTriggers(holder: Holder, { schema }: CatalogReader): Entries {
  for (const trigger of triggersOn(schema, holder)) {
    const { routine, timing, level, events, constraint, args } = trigger;
    const parent = holder.kind === 'table' && holder.oid !== trigger.relation ? holder.partitionOf?.parent : undefined;
    yield {
      oid: oidIn(holder.oid, trigger),
      tgrelid: holder.oid,
      tgparentid: parent && oidIn(parent, trigger),
      tgname: trigger.name,
      tgfoid: typeof routine === 'string' ? routineOid(routine) : routine,
      tgtype: [timing, level, ...events].reduce((bits, word) => bits | TRIGGER_BITS[word], 0),
      tgenabled: FIRING_CODES[firingOf(trigger, holder)],
      tgconstrrelid: constraint?.from,
      tgconstraint: constraint && oidIn(holder.oid, trigger, constraint.oid),
      tgdeferrable: !!constraint && constraint.timing !== 'immediate',
      tginitdeferred: constraint?.timing === 'deferred',
      tgnargs: args.length,
      tgattr: () => trigger.columns?.map((position) => attributeNumbers(holder as Table)[position]) ?? [],
      tgargs: () => Buffer.from(args.map((arg) => `${arg}\0`).join('')),
      tgqual: trigger.when && '{}',
      tgoldtable: trigger.oldTable,
      tgnewtable: trigger.newTable,
    };
    if (sliceOver(10)) yield;
  }
}

export const pgTrigger = catalogRelation(
  CLASS_OIDS.trigger,
  'pg_trigger',
  `oid oid, tgrelid, tgparentid, tgname name, tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool,
   tgconstrrelid oid, tgconstrindid, tgconstraint, tgdeferrable bool, tginitdeferred, tgnargs int2, tgattr int2vector,
   tgargs bytea, tgqual pg_node_tree, tgoldtable name, tgnewtable`,
  objectRows(HOLDERS, describeTriggers, {
    oid: TRIGGER_OID,
    tgrelid: OID,
    tgname: keyOn((holder: Holder, { schema }) => triggersOn(schema, holder).map(({ name }) => name)),
  }),
);

function describeCopies(table: Table, { schema }: CatalogReader): Entry[] {
  const inherited = triggersOn(schema, table).filter(({ relation }) => relation !== table.oid);
  return inherited.flatMap((trigger) => {
    const copy = { classid: CLASS_OIDS.trigger, objid: oidIn(table.oid, trigger) };
    const original = oidIn(table.partitionOf?.parent as Oid, trigger);
    return [
      { ...copy, refclassid: CLASS_OIDS.trigger, refobjid: original, deptype: 'P' },
      { ...copy, refclassid: CLASS_OIDS.relation, refobjid: table.oid, deptype: 'S' },
    ];
  });
}

/** The rows of `pg_depend` by which pg_dump makes a trigger before it disables a partition's copy. */
export const triggerCopyDependencies = objectRows(['table'], describeCopies, {
  objid: keyOn((table: Table, catalog) => describeCopies(table, catalog).map(({ objid }) => objid as Oid)),
  refobjid: keyOn((table: Table, catalog) => describeCopies(table, catalog).map(({ refobjid }) => refobjid as Oid)),
});

/** The rows of `pg_constraint` for a table's constraint triggers. */
export function describeConstraintTriggers(table: Table, { schema }: CatalogReader): Entry[] {
  return triggersOn(schema, table).flatMap((trigger) => {
    const { constraint, name } = trigger;
    if (!constraint) return [];
    return {
      ...{ oid: oidIn(table.oid, trigger, constraint.oid), conname: name, connamespace: table.namespace, contype: 't' },
      ...{ conenforced: true, convalidated: true, conrelid: table.oid, conislocal: true, connoinherit: true },
      ...{ condeferrable: constraint.timing !== 'immediate', condeferred: constraint.timing === 'deferred' },
      ...{ confupdtype: ' ', confdeltype: ' ', confmatchtype: ' ' },
    };
  });
}

export const TRIGGER_CONSTRAINT_OID = keyOn((table: Table, catalog) =>
  describeConstraintTriggers(table, catalog).map(({ oid }) => oid as Oid),
);

export function* constraintTriggerDefinition(catalog: CatalogReader, oid: Oid): Task<string | null> {
  const [table] =
    (yield* findObjects(catalog, ['table'], TRIGGER_CONSTRAINT_OID as Key, { column: 'oid', values: [oid] })) ?? [];
  const entry = table && describeConstraintTriggers(table as Table, catalog).find((one) => one.oid === oid);
  if (!entry) return null;
  return `TRIGGER${entry.condeferrable ? ' DEFERRABLE' : ''}${entry.condeferred ? ' INITIALLY DEFERRED' : ''}`;
}

/** One row for each event but TRUNCATE, which the standard lacks. */
function* describeEvents(holder: Holder, catalog: CatalogReader): Entries {
  const { schema, names, frame } = catalog;
  const schemaName = catalog.namespace(holder.namespace).name;
  const counts = new Map<string, number>();
  for (const trigger of triggersOn(schema, holder)) {
    for (const event of trigger.events.filter((one) => one !== 'TRUNCATE')) {
      const kind = `${event} ${trigger.timing} ${trigger.level}`;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      yield {
        ...{ trigger_catalog: frame.databaseName, trigger_schema: schemaName, trigger_name: trigger.name },
        ...{
          event_object_catalog: frame.databaseName,
          event_object_schema: schemaName,
          event_object_table: holder.name,
        },
        event_manipulation: event,
        action_order: counts.get(kind),
        action_condition: () =>
          owns(names, holder) ? printCondition(trigger, holder, { env: names, pretty: false }) : null,
        action_statement: () => printAction(trigger, names),
        action_orientation: trigger.level,
        action_timing: trigger.timing,
        action_reference_old_table: trigger.oldTable,
        action_reference_new_table: trigger.newTable,
      };
    }
    if (sliceOver(10)) yield;
  }
}

export const standardTriggers = catalogRelation(
  13_560,
  'triggers',
  `trigger_catalog name, trigger_schema, trigger_name, event_manipulation varchar, event_object_catalog name,
   event_object_schema, event_object_table, action_order int4, action_condition varchar, action_statement,
   action_orientation, action_timing, action_reference_old_table name, action_reference_new_table,
   action_reference_old_row, action_reference_new_row, created timestamptz`,
  objectRows(HOLDERS, describeEvents, { event_object_table: NAME }),
);
