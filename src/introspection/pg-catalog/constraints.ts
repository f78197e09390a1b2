// Every constraint of a database, as pg_constraint and information_schema list them.

import { isPause, type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { Check, ForeignKey, Index, NamedConstraint, NotNull, Oid, Table } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Value } from '../../sql/types/type.ts';
import type { CatalogReader } from './reader.ts';
import { derivedOid, type Entries } from './relation.ts';
import { findObjects, type Key, keyOn, objectRows, type RowSource } from './rows.ts';

export interface Constraint {
  readonly oid: Oid;
  readonly name: string;
  readonly table: Table;
  /** `contype`: primary key, unique, exclusion, check, foreign key or not null. */
  readonly type: 'p' | 'u' | 'x' | 'c' | 'f' | 'n';
  /** Positions. */
  readonly columns: readonly number[];
  /** The oid of the constraint that a partition has this one from. */
  readonly inherits?: Oid;
  readonly index?: Index;
  readonly check?: Check;
  readonly foreignKey?: ForeignKey;
  readonly notNull?: NotNull;
}

const OID_BYTES = 40;

export function keyColumns({ parts }: Index): number[] {
  return parts.flatMap((part) => ('column' in part ? part.column : []));
}

function* constraintsOf(table: Table, schema: Schema): Iterable<Constraint> {
  for (const index of schema.indexesOf(table)) {
    if (!index.constraint) continue;
    const inherits = index.parent && schema.get('index', index.parent).constraintOid;
    const type = index.constraint === 'primary' ? 'p' : index.constraint === 'unique' ? 'u' : 'x';
    yield {
      oid: index.constraintOid as Oid,
      name: index.name,
      table,
      type,
      columns: keyColumns(index),
      inherits,
      index,
    };
  }
  const lineage = lineageOf(schema, table);
  // A partition stores nothing for a constraint that it inherits, so the oid of its copy is derived from the original's.
  const placed = (
    owner: Table,
    { oid, name }: NamedConstraint,
  ): Pick<Constraint, 'oid' | 'name' | 'table' | 'inherits'> => {
    const oidIn = (member: Table): Oid => (member === owner ? oid : derivedOid(member.oid, oid));
    return { oid: oidIn(table), name, table, inherits: owner === table ? undefined : oidIn(lineage[1]) };
  };
  for (const owner of lineage) {
    for (const check of owner.checks)
      yield { ...placed(owner, check), type: 'c', columns: check.expression.columns, check };
    for (const foreignKey of owner.foreignKeys)
      yield { ...placed(owner, foreignKey), type: 'f', columns: foreignKey.columns, foreignKey };
  }
  for (const [position, { notNull }] of table.columns.entries()) {
    if (!notNull) continue;
    const owner = lineage.findLast(({ columns }) => columns[position].notNull) as Table;
    yield { ...placed(owner, notNull), type: 'n', columns: [position], notNull };
  }
}

/** Derived oids can collide. This gives another to each later constraint that would, by its table and first oid. */
function displacedOids(catalog: CatalogReader): Task<ReadonlyMap<string, Oid>> {
  const { schema, frame } = catalog;
  return catalog.remembered(displacedOids, function* () {
    const taken = new Set<Oid>();
    const displaced = new Map<string, Oid>();
    for (const table of schema.objects.values()) {
      for (const constraint of table.kind === 'table' && table.partitionOf ? constraintsOf(table, schema) : []) {
        frame.memory.reserve(OID_BYTES);
        let { oid } = constraint;
        while (taken.has(oid)) oid = derivedOid(oid);
        taken.add(oid);
        if (oid !== constraint.oid) displaced.set(`${table.oid} ${constraint.oid}`, oid);
        if (sliceOver(30)) yield;
      }
      if (sliceOver()) yield;
    }
    frame.memory.release(taken.size * OID_BYTES);
    return displaced;
  });
}

export function* constraintsIn(table: Table, catalog: CatalogReader): Iterable<Constraint | Pause> {
  const displaced = table.partitionOf && (yield* displacedOids(catalog));
  for (const constraint of constraintsOf(table, catalog.schema)) {
    const oid = displaced?.get(`${table.oid} ${constraint.oid}`);
    yield oid ? { ...constraint, oid } : constraint;
    if (sliceOver(5)) yield;
  }
}

export function keyOnConstraints(valueIn: (constraint: Constraint, catalog: CatalogReader) => Value): Key<Table> {
  return {
    *valuesOf(table, catalog) {
      for (const item of constraintsIn(table, catalog)) yield isPause(item) ? item : valueIn(item, catalog);
    },
  };
}

export const CONSTRAINT_OID = keyOnConstraints(({ oid }) => oid);
export const CONSTRAINT_NAME = keyOnConstraints(({ name }) => name);
/** A constraint that is no foreign key has 0. */
export const REFERENCED_TABLE = keyOn((table: Table, { schema }) => [
  0,
  ...lineageOf(schema, table).flatMap(({ foreignKeys }) => foreignKeys.map(({ parent }) => parent)),
]);

/** Rows for each constraint of a table. The keys find the tables. */
export function constraintRows(
  describe: (constraint: Constraint, catalog: CatalogReader) => Entries,
  keys: Readonly<Record<string, Key<Table>>>,
): RowSource {
  function* describeTable(table: Table, catalog: CatalogReader): Entries {
    for (const item of constraintsIn(table, catalog)) yield* isPause(item) ? [item] : describe(item, catalog);
  }
  return objectRows(['table'], describeTable, keys);
}

export function* constraintAt(catalog: CatalogReader, oid: Oid): Task<Constraint | undefined> {
  const tables = yield* findObjects(catalog, ['table'], CONSTRAINT_OID as Key, { column: 'oid', values: [oid] });
  for (const table of tables ?? []) {
    for (const item of constraintsIn(table as Table, catalog)) {
      if (isPause(item)) yield item;
      else if (item.oid === oid) return item;
    }
  }
  return undefined;
}

export function commentOn({ inherits, index, check, foreignKey, notNull }: Constraint): string | undefined {
  return index?.constraintComment ?? (inherits ? undefined : (check ?? foreignKey ?? notNull)?.comment);
}
