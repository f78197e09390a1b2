// Every constraint of a database, as pg_constraint and information_schema list them.

import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { referencedIndex } from '../../executor/schema/indexes.ts';
import {
  attributeNumbers,
  type Check,
  type ForeignKey,
  type Index,
  type NamedConstraint,
  type Oid,
  type Table,
} from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { treeOf } from './definitions.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';

export interface Constraint {
  readonly oid: Oid;
  readonly name: string;
  readonly table: Table;
  /** `contype`: primary key, unique, check, foreign key or not null. */
  readonly type: 'p' | 'u' | 'c' | 'f' | 'n';
  /** Positions. */
  readonly columns: readonly number[];
  /** The oid of the constraint that a partition has this one from. */
  readonly inherits?: Oid;
  readonly index?: Index;
  readonly check?: Check;
  readonly foreignKey?: ForeignKey;
}

const CONSTRAINT_BYTES = 300;
const ACTION_CODES = { 'no action': 'a', restrict: 'r', cascade: 'c', 'set null': 'n', 'set default': 'd' };

export function keyColumns({ parts }: Index): number[] {
  return parts.flatMap((part) => ('column' in part ? part.column : []));
}

function* constraintsOf(table: Table, schema: Schema): Iterable<Constraint> {
  for (const index of schema.indexesOf(table)) {
    if (!index.constraint) continue;
    const inherits = index.parent && schema.get('index', index.parent).constraintOid;
    const type = index.constraint === 'primary' ? 'p' : 'u';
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
    yield { ...placed(owner, notNull), type: 'n', columns: [position] };
  }
}

/** By the memory of the statement that paid for the list, so that it goes when that does. */
const listed = new WeakMap<MemoryBudget, { revision: object; constraints: Map<Oid, Constraint> }>();

export function* constraintsByOid({ schema, frame }: CatalogReader): Task<ReadonlyMap<Oid, Constraint>> {
  const { memory } = frame;
  const known = listed.get(memory);
  if (known?.revision === schema.revision) return known.constraints;
  const constraints = new Map<Oid, Constraint>();
  for (const table of schema.objects.values()) {
    for (const constraint of table.kind === 'table' ? constraintsOf(table, schema) : []) {
      memory.reserve(CONSTRAINT_BYTES);
      let { oid } = constraint;
      while (constraints.has(oid)) oid = derivedOid(oid);
      constraints.set(oid, constraint);
      if (sliceOver(30)) yield;
    }
    if (sliceOver()) yield;
  }
  listed.set(memory, { revision: schema.revision, constraints });
  return constraints;
}

export function* eachConstraint(
  catalog: CatalogReader,
  describe: (constraint: Constraint, oid: Oid) => readonly Entry[],
): Entries {
  for (const [oid, constraint] of yield* constraintsByOid(catalog)) {
    yield* describe(constraint, oid);
    if (sliceOver()) yield;
  }
}

export function commentOn({ inherits, index, check, foreignKey }: Constraint): string | undefined {
  return index?.constraintComment ?? (inherits ? undefined : (check ?? foreignKey)?.comment);
}

function numbered(table: Table, positions: readonly number[] | undefined): number[] | null {
  const numbers = attributeNumbers(table);
  return positions?.length ? positions.map((position) => numbers[position]) : null;
}

function describeForeignKey(key: ForeignKey, table: Table, schema: Schema): Entry {
  return {
    condeferrable: key.timing !== 'immediate',
    condeferred: key.timing === 'deferred',
    conindid: referencedIndex(key, schema)?.oid,
    confrelid: key.parent,
    confupdtype: ACTION_CODES[key.onUpdate],
    confdeltype: ACTION_CODES[key.onDelete],
    confmatchtype: key.matchFull ? 'f' : 's',
    confkey: numbered(schema.get('table', key.parent), key.parentColumns),
    confdelsetcols: numbered(table, key.resetOnDelete),
  };
}

export const pgConstraint = catalogRelation(
  2606,
  'pg_constraint',
  `oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred, conenforced, convalidated,
   conrelid oid, contypid, conindid, conparentid, confrelid, confupdtype char, confdeltype, confmatchtype,
   conislocal bool, coninhcount int2, connoinherit bool, conperiod, conkey int2[], confkey, conpfeqop oid[], conppeqop,
   conffeqop, confdelsetcols int2[], conexclop oid[], conbin pg_node_tree`,
  (catalog) =>
    eachConstraint(catalog, (constraint, oid) => {
      const { name, table, type, inherits, index, check, foreignKey } = constraint;
      const isKey = !!(index ?? foreignKey);
      return [
        {
          oid,
          conname: name,
          connamespace: table.namespace,
          contype: type,
          conenforced: true,
          convalidated: !(check ?? foreignKey)?.unchecked,
          conrelid: table.oid,
          conindid: index?.oid,
          conparentid: inherits && isKey ? inherits : 0,
          confupdtype: ' ',
          confdeltype: ' ',
          confmatchtype: ' ',
          conislocal: !inherits,
          coninhcount: inherits ? 1 : 0,
          connoinherit: isKey && !inherits,
          conkey: numbered(table, constraint.columns),
          conbin: check && treeOf(table, [check.expression]),
          ...(foreignKey && describeForeignKey(foreignKey, table, catalog.schema)),
        },
      ];
    }),
);
