// Which locks stand for a table. A partitioned table and its partitions share one, so routing a row needs no more.

import { spend } from '../../base/task.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { familyOf, rootOf } from '../../sql/schema/partitions.ts';
import { type Schema, SchemaMemo } from '../../sql/schema/schema.ts';
import type { Tree } from '../../storage/contract.ts';

/** For advisory locks. No tree has this id. */
export const ADVISORY_TREE_ID = -1;

const reaches = new SchemaMemo<Table, readonly Tree[]>();

/** Named by oid, which outlives the trees of a table that is rewritten. */
export function lockOf(schema: Schema, table: Table): Tree {
  return { id: rootOf(schema, table).oid, residence: 'disk' };
}

/** The locks of a table, and of all that writing it can read or change through foreign keys. */
export function locksForWriting(schema: Schema, table: Table): readonly Tree[] {
  return reaches.get(schema, table) ?? reaches.set(schema, table, reachOf(schema, table));
}

function reachOf(schema: Schema, table: Table): Tree[] {
  const written = new Set([rootOf(schema, table)]);
  const read = new Set<Table>();
  for (const root of written) {
    for (const member of familyOf(schema, root)) {
      spend(1);
      for (const key of member.foreignKeys) read.add(rootOf(schema, schema.get('table', key.parent)));
      for (const child of schema.referencing(member)) {
        (cascadesTo(member, child) ? written : read).add(rootOf(schema, child));
      }
    }
  }
  return [...new Set([...written, ...read])].map((root) => lockOf(schema, root));
}

function cascadesTo(parent: Table, child: Table): boolean {
  return child.foreignKeys
    .filter((key) => key.parent === parent.oid)
    .flatMap((key) => [key.onDelete, key.onUpdate])
    .some((action) => action !== 'no action' && action !== 'restrict');
}
