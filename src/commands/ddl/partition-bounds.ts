// Reading PARTITION BY and FOR VALUES, and keeping the partitions of a table apart.

import type { Node, PartitionBoundSpec, PartitionSpec } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { compileExpression } from '../../executor/expressions/compile.ts';
import { NO_ROW } from '../../executor/expressions/evaluator.ts';
import { bodiesOf, bodyOf, namesOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { canWait } from '../../sql/plan/walk.ts';
import { bindTableExpression } from '../../sql/planner.ts';
import { positionsIn } from '../../sql/schema/edges.ts';
import type { KeySource, PartitionBound, Partitioning, RangeEdge, Table } from '../../sql/schema/objects.ts';
import {
  compareEdges,
  familyOf,
  keyTypesOf,
  lineageOf,
  readEdge,
  rootOf,
  routerOf,
  typeOfSource,
} from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { StoredValue } from '../../sql/schema/tree.ts';
import { readValue, storeValue } from '../../sql/schema/tree-walk.ts';
import type { Type } from '../../sql/types/type.ts';
import { checkClasses } from './access-methods.ts';
import type { SchemaEdit } from './edit.ts';
import { checkIndexWidth, keySourceOf } from './indexes.ts';

function invalidBound(message: string): SqlError {
  return new SqlError(SqlState.invalidTableDefinition, message);
}

function invalidDefinition(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.invalidObjectDefinition, message, { detail });
}

export function readPartitioning(edit: SchemaEdit, table: Table, spec: PartitionSpec): Partitioning {
  const strategy = wordsOf(spec.strategy).replace('STRATEGY ', '').toLowerCase() as Partitioning['strategy'];
  const elements = bodiesOf(spec.partParams, 'PartitionElem');
  checkIndexWidth(elements.length);
  if (strategy === 'list' && elements.length > 1) {
    throw invalidDefinition('cannot use "list" partition strategy with more than one column');
  }
  const key = elements.map((element) => keySourceOf(edit, table, element, 'partition key'));
  checkClasses(edit.schema, table, key);
  const generated = positionsIn(key).find((position) => table.columns[position].generated !== undefined);
  if (generated === undefined) return { strategy, key };
  throw invalidDefinition(
    'cannot use generated column in partition key',
    `Column "${table.columns[generated].name}" is a generated column.`,
  );
}

export function partitioningOf(table: Table): Partitioning {
  if (table.partitioning) return table.partitioning;
  throw invalidDefinition(`table "${table.name}" is not partitioned`);
}

/** The bound of a new partition of `parent`, which overlaps none of those it has. */
export function* readBound(
  edit: SchemaEdit,
  parent: Table,
  name: string,
  spec: PartitionBoundSpec,
): Task<PartitionBound> {
  const { schema } = edit;
  const siblings = schema.partitionsOf(parent);
  const bound = yield* boundFrom(edit, parent, spec);
  const types = keyTypesOf(schema, parent);
  if (bound.kind === 'range' && compareEdges(readEdge(bound.from, types), readEdge(bound.to, types), types) >= 0) {
    throw invalidDefinition(`empty range bound specified for partition "${name}"`);
  }
  const rival =
    bound.kind === 'list'
      ? listRival(schema, parent, bound.values, types[0])
      : yield* findRival(siblings, bound, types);
  if (!rival) return bound;
  const clash = bound.kind === 'default' ? 'conflicts with existing default' : 'would overlap';
  throw invalidDefinition(`partition "${name}" ${clash} partition "${rival.name}"`);
}

/** After `partition` was added to `parent`. */
export function checkFamilySize(schema: Schema, parent: Table, partition: Table): void {
  const root = rootOf(schema, parent);
  const family = familyOf(schema, root);
  if (family.length - 1 > LIMITS.partitionsPerTable) {
    throw overLimit(`the number of partitions of "${root.name}"`, family.length - 1, LIMITS.partitionsPerTable);
  }
  const depth = Math.max(...familyOf(schema, partition).map((member) => lineageOf(schema, member).length - 1));
  if (depth > LIMITS.partitionDepth) throw overLimit('the depth of partitioning', depth, LIMITS.partitionDepth);
  const bounds = schema.partitionsOf(parent).map(({ partitionOf }) => partitionOf?.bound);
  checkListLength(bounds.reduce((count, bound) => count + (bound?.kind === 'list' ? bound.values.length : 0), 0));
}

function checkListLength(count: number): void {
  if (count > LIMITS.partitionListValues)
    throw overLimit('the number of values in list partitions', count, LIMITS.partitionListValues);
}

function* boundFrom(edit: SchemaEdit, parent: Table, spec: PartitionBoundSpec): Task<PartitionBound> {
  const { strategy, key } = partitioningOf(parent);
  if (spec.is_default) {
    if (strategy === 'hash') throw invalidBound('a hash-partitioned table may not have a default partition');
    return { kind: 'default' };
  }
  if (spec.strategy !== strategy[0]) throw invalidBound(`invalid bound specification for a ${strategy} partition`);
  if (strategy === 'range') {
    return {
      kind: 'range',
      from: edgesFrom(edit, parent, spec.lowerdatums, 'FROM'),
      to: edgesFrom(edit, parent, spec.upperdatums, 'TO'),
    };
  }
  if (strategy === 'hash') {
    const { modulus = 0, remainder = 0 } = spec;
    if (modulus <= 0) throw invalidBound('modulus for hash partition must be an integer value greater than zero');
    if (remainder >= modulus) throw invalidBound('remainder for hash partition must be less than modulus');
    return { kind: 'hash', modulus, remainder };
  }
  checkListLength(spec.listdatums?.length ?? 0);
  const values = new Set<string | null>();
  for (const node of spec.listdatums ?? []) {
    values.add(boundValue(edit, parent, key[0], node));
    if (sliceOver(50)) yield;
  }
  return { kind: 'list', values: [...values] };
}

function boundValue(
  { schema, names, frame }: SchemaEdit,
  parent: Table,
  source: KeySource,
  node: Node,
): StoredValue | null {
  const type = typeOfSource(schema, parent, source);
  const typmod = 'column' in source ? parent.columns[source.column].typmod : -1;
  const bound = bindTableExpression(node, parent, names, {
    clause: 'partition bound',
    type,
    typmod,
    allowColumns: false,
  });
  if (canWait(bound)) throw invalidBound('a partition bound cannot call a function that waits');
  const value = compileExpression(bound, [])(NO_ROW, frame);
  return value === null ? null : storeValue(value, type);
}

function edgesFrom(edit: SchemaEdit, parent: Table, nodes: Node[] = [], word: string): RangeEdge[] {
  const { key } = partitioningOf(parent);
  if (nodes.length !== key.length) throw invalidBound(`${word} must specify exactly one value per partitioning column`);
  const edges = nodes.map((node, part): RangeEdge => {
    const name = namesOf(bodyOf(node, 'ColumnRef')?.fields).join('.');
    if (name === 'minvalue' || name === 'maxvalue') return name;
    const value = boundValue(edit, parent, key[part], node);
    if (value === null) throw invalidDefinition('cannot specify NULL in range bound');
    return { value };
  });
  const open = edges.find(
    (edge, part) => typeof edge === 'string' && edges.slice(part).some((later) => later !== edge),
  );
  if (typeof open !== 'string') return edges;
  throw new SqlError(
    SqlState.datatypeMismatch,
    `every bound following ${open.toUpperCase()} must also be ${open.toUpperCase()}`,
  );
}

function listRival(schema: Schema, parent: Table, values: readonly (string | null)[], type: Type): Table | undefined {
  const router = routerOf(schema, parent);
  const holders = values.map((stored) => router.route([stored === null ? null : readValue(stored, type)]));
  return holders.find((holder) => holder?.partitionOf?.bound.kind === 'list');
}

function* findRival(
  siblings: readonly Table[],
  bound: PartitionBound,
  types: readonly Type[],
): Task<Table | undefined> {
  for (const sibling of siblings) {
    if (sibling.partitionOf && overlaps(bound, sibling.partitionOf.bound, types)) return sibling;
    if (sliceOver(20)) yield;
  }
  return undefined;
}

function overlaps(a: PartitionBound, b: PartitionBound, types: readonly Type[]): boolean {
  if (a.kind === 'range' && b.kind === 'range') {
    const precedes = (x: readonly RangeEdge[], y: readonly RangeEdge[]): boolean =>
      compareEdges(readEdge(x, types), readEdge(y, types), types) < 0;
    return precedes(a.from, b.to) && precedes(b.from, a.to);
  }
  if (a.kind === 'hash' && b.kind === 'hash') {
    const smaller = Math.min(a.modulus, b.modulus);
    if (Math.max(a.modulus, b.modulus) % smaller === 0) return a.remainder % smaller === b.remainder % smaller;
    throw invalidDefinition('every hash partition modulus must be a factor of the next larger modulus');
  }
  return a.kind === 'default' && b.kind === 'default';
}
