// The few columns of `pg_catalog.pg_class` by which a loader such as pgbench learns what kind of relation a name is.
// A plan lives no longer than its schema, so the rows can be constants in it.

import type { RangeVar } from '@pgsql/types';
import { constant } from '../plan/build.ts';
import type { Plan } from '../plan/plan.ts';
import type { Relation } from '../schema/objects.ts';
import type { Schema } from '../schema/schema.ts';
import { Types } from '../types/catalog.ts';
import type { Type, Value } from '../types/type.ts';
import type { Binding } from './binding.ts';

const COLUMNS: readonly (readonly [string, Type, (relation: Relation, schema: Schema) => Value])[] = [
  ['oid', Types.oid, ({ oid }) => oid],
  ['relname', Types.name, ({ name }) => name],
  ['relnamespace', Types.oid, ({ namespace }) => namespace],
  ['relkind', Types.char, kindOf],
];

export function isPgClass({ schemaname = 'pg_catalog', relname }: RangeVar): boolean {
  return schemaname === 'pg_catalog' && relname === 'pg_class';
}

export function pgClass(binding: Binding): Plan {
  const { schema } = binding.env;
  const relations = [...schema.objects.values()].filter(
    (object) => object.kind !== 'namespace' && object.kind !== 'enum',
  );
  binding.countNodes(relations.length / 2);
  binding.readsCatalog = true;
  const rows = relations.map((relation) => COLUMNS.map(([, type, read]) => constant(read(relation, schema), type)));
  return { kind: 'values', rows, columns: COLUMNS.map(([name, type]) => binding.newColumn(name, type)) };
}

function kindOf(relation: Relation, schema: Schema): string {
  if (relation.kind === 'table') return relation.partitioning ? 'p' : 'r';
  if (relation.kind === 'index') return schema.get('table', relation.table).partitioning ? 'I' : 'i';
  return relation.kind === 'view' ? 'v' : 'S';
}
