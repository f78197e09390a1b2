// The condition that a partition's rows meet, as `pg_get_partition_constraintdef` writes it.

import { UnpausedWork } from '../../base/task.ts';
import type { PartitionBound, RangeEdge, Table } from '../../sql/schema/objects.ts';
import { lineageOf, typeOfSource } from '../../sql/schema/partitions.ts';
import type { StoredValue } from '../../sql/schema/tree.ts';
import type { CatalogReader } from './reader.ts';

interface Key {
  readonly parts: readonly string[];
  literal(value: StoredValue, part: number): string;
}

function joined(word: 'AND' | 'OR', terms: readonly string[]): string {
  return terms.length === 1 ? terms[0] : `(${terms.join(` ${word} `)})`;
}

function listTerms(values: readonly (StoredValue | null)[], { parts: [part], literal }: Key): string[] {
  const listed = values.flatMap((value) => (value === null ? [] : literal(value, 0)));
  const match = listed.length === 1 ? `(${part} = ${listed[0]})` : `(${part} = ANY (ARRAY[${listed.join(', ')}]))`;
  if (!values.includes(null)) return [`(${part} IS NOT NULL)`, match];
  return [joined('OR', [`(${part} IS NULL)`, ...(listed.length > 0 ? [match] : [])])];
}

/** That the key, from part `first` on, is on the inner side of an edge. */
function edgeTerms(edge: readonly RangeEdge[], first: number, side: '>' | '<', key: Key): string[] {
  const equal: string[] = [];
  const arms: string[] = [];
  for (let part = first; part < edge.length; part++) {
    const [at, next] = [edge[part], edge.at(part + 1)];
    if (typeof at === 'string') break;
    const isInclusive = side === '>' ? next === undefined || next === 'minvalue' : next === 'maxvalue';
    const value = key.literal(at.value, part);
    arms.push(joined('AND', [...equal, `(${key.parts[part]} ${side}${isInclusive ? '=' : ''} ${value})`]));
    equal.push(`(${key.parts[part]} = ${value})`);
  }
  return arms.length > 0 ? [joined('OR', arms)] : [];
}

function rangeTerms({ from, to }: Extract<PartitionBound, { kind: 'range' }>, key: Key): string[] {
  const fixed: string[] = [];
  for (const [part, low] of from.slice(0, -1).entries()) {
    const high = to[part];
    if (typeof low === 'string' || typeof high === 'string' || low.value !== high.value) break;
    fixed.push(`(${key.parts[part]} = ${key.literal(low.value, part)})`);
  }
  return [...fixed, ...edgeTerms(from, fixed.length, '>', key), ...edgeTerms(to, fixed.length, '<', key)];
}

function termsOf(bound: PartitionBound, parent: Table, catalog: CatalogReader): string[] {
  const sources = parent.partitioning?.key ?? [];
  const print = catalog.definitions();
  const work = new UnpausedWork('to write the condition of a partition');
  const key: Key = {
    parts: sources.map((source) =>
      print.expression(
        'column' in source ? { tree: { kind: 'column', position: source.column } } : source.expression,
        parent,
      ),
    ),
    literal(value, part) {
      work.add(20);
      return print.expression(
        { tree: { kind: 'constant', type: typeOfSource(catalog.schema, parent, sources[part]).oid, value } },
        parent,
      );
    },
  };
  const notNull = key.parts.map((part) => `(${part} IS NOT NULL)`);
  if (bound.kind === 'list') return listTerms(bound.values, key);
  if (bound.kind === 'range') return [...notNull, ...rangeTerms(bound, key)];
  if (bound.kind === 'hash')
    return [
      `satisfies_hash_partition('${parent.oid}'::oid, ${bound.modulus}, ${bound.remainder}, ${key.parts.join(', ')})`,
    ];
  const others = catalog.schema.partitionsOf(parent).flatMap(({ partitionOf }) => partitionOf?.bound ?? []);
  const values = others.flatMap((other) => (other.kind === 'list' ? other.values : []));
  if (values.length > 0) return [`(NOT ${joined('AND', listTerms(values, key))})`];
  const ranges = others.flatMap((other) => (other.kind === 'range' ? joined('AND', rangeTerms(other, key)) : []));
  return ranges.length > 0 ? [`(NOT ${joined('AND', [...notNull, joined('OR', ranges)])})`] : [];
}

export function partitionCondition(catalog: CatalogReader, table: Table): string | null {
  const terms = lineageOf(catalog.schema, table)
    .toReversed()
    .flatMap(({ partitionOf }) =>
      partitionOf ? termsOf(partitionOf.bound, catalog.table(partitionOf.parent), catalog) : [],
    );
  return terms.length > 0 ? joined('AND', terms) : null;
}
