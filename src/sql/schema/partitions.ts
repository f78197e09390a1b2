// Which partition holds a key, and which may hold a range of keys.

import { ByteWriter } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { collated } from '../types/collated.ts';
import type { Datum, Order, Type, Value } from '../types/type.ts';
import { impliedCollation, sortingOfType } from './collations.ts';
import { hashPartitionKey } from './hash.ts';
import type { KeySource, PartitionBound, RangeEdge, Table } from './objects.ts';
import { type Schema, SchemaMemo } from './schema.ts';
import { readValue } from './tree-walk.ts';

export interface ValueBound {
  readonly value: Datum;
  readonly inclusive: boolean;
}

/** A plan's KeyRange, evaluated. Each entry of `equal` lists the values that a part may have, where null is IS NULL. */
export interface ValueRange {
  readonly equal: readonly (readonly Value[])[];
  readonly low?: ValueBound;
  readonly high?: ValueBound;
}

/** Sends the keys of one partitioned table to its direct partitions. */
export interface Router {
  route(key: readonly Value[]): Table | undefined;
  /** Adds every partition that may hold a key that starts with `prefix` and whose next part is within the bounds. */
  collect(prefix: readonly Value[], low: ValueBound | undefined, high: ValueBound | undefined, into: Set<Table>): void;
}

/** Past this many combinations of listed values, pruning would cost more than it saves. */
const MOST_PREFIXES = 1000;

const routers = new SchemaMemo<Table, Router>();

/** The direct partitions of `table` that may hold a partition key in any of the ranges. */
export function partitionsWithin(schema: Schema, table: Table, ranges: readonly ValueRange[]): Set<Table> {
  const router = routerOf(schema, table);
  const found = new Set<Table>();
  const types = keyTypesOf(schema, table);
  let prefixCount = 0;
  for (const { equal, low, high } of ranges) {
    prefixCount += equal.reduce((count, values) => count * values.length, 1);
    if (prefixCount > MOST_PREFIXES) return new Set(schema.partitionsOf(table));
    if (equal.some((values) => values.length === 0)) continue;
    let prefixes: Value[][] = [[]];
    for (const values of equal) prefixes = prefixes.flatMap((prefix) => values.map((value) => [...prefix, value]));
    // A range's bounds are in the plain order, which says nothing about partitions that are in another.
    const [from, to] = types[equal.length]?.collated ? [] : [low, high];
    for (const prefix of prefixes) router.collect(prefix, from, to, found);
  }
  spend(prefixCount + found.size);
  return found;
}

/** The tables that hold the rows of `table`: itself, unless it is partitioned. */
export function leavesOf(schema: Schema, table: Table): Table[] {
  return familyOf(schema, table).filter((member) => !member.partitioning);
}

/** The table and all partitions below it, parents first. */
export function familyOf(schema: Schema, table: Table): Table[] {
  const family = [table];
  for (const member of family) if (member.partitioning) family.push(...schema.partitionsOf(member));
  spend(family.length >> 2);
  return family;
}

/** The table and all that it is a partition of, the root last. */
export function lineageOf(schema: Schema, table: Table): Table[] {
  return table.partitionOf ? [table, ...lineageOf(schema, schema.get('table', table.partitionOf.parent))] : [table];
}

export function rootOf(schema: Schema, table: Table): Table {
  return table.partitionOf ? rootOf(schema, schema.get('table', table.partitionOf.parent)) : table;
}

export function typeOfSource(schema: Schema, table: Table, source: KeySource): Type {
  return schema.type('column' in source ? table.columns[source.column].type : source.type);
}

/** In the order that a partitioned table's bounds have. */
export function keyTypesOf(schema: Schema, table: Table): Type[] {
  const { strategy, key = [] } = table.partitioning ?? {};
  return key.map((source) => {
    const type = typeOfSource(schema, table, source);
    if (strategy !== 'range') return type;
    return collated(type, sortingOfType(schema, type, source.collation ?? impliedCollation(schema, table, source)));
  });
}

export function routerOf(schema: Schema, table: Table): Router {
  return routers.get(schema, table) ?? routers.set(schema, table, buildRouter(schema, table));
}

function buildRouter(schema: Schema, table: Table): Router {
  invariant(table.partitioning, 'only a partitioned table routes rows');
  const types = keyTypesOf(schema, table);
  const partitions = schema.partitionsOf(table);
  spend(partitions.length * 10);
  return new ROUTERS[table.partitioning.strategy](types, partitions);
}

function bounded<Kind extends PartitionBound['kind']>(
  partitions: readonly Table[],
  kind: Kind,
): { table: Table; bound: Extract<PartitionBound, { kind: Kind }> }[] {
  return partitions.flatMap((table) => {
    const bound = table.partitionOf?.bound;
    return bound?.kind === kind ? [{ table, bound: bound as Extract<PartitionBound, { kind: Kind }> }] : [];
  });
}

/** The first index in `[0, length)` that is not `before`. */
function firstNot(length: number, before: (index: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high; ) {
    const middle = (low + high) >> 1;
    if (before(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const LOWEST = Symbol('minvalue');
const HIGHEST = Symbol('maxvalue');

/** A place among range keys. It has a value for every part, or ends at LOWEST or HIGHEST. */
export type Edge = readonly (Value | typeof LOWEST | typeof HIGHEST)[];

export function readEdge(edges: readonly RangeEdge[], types: readonly Type[]): Edge {
  return edges.map((edge, part) => {
    if (typeof edge === 'string') return edge === 'minvalue' ? LOWEST : HIGHEST;
    return readValue(edge.value, types[part]);
  });
}

export function compareEdges(a: Edge, b: Edge, types: readonly Type[]): number {
  for (let part = 0; part < types.length; part++) {
    const x = a[part];
    const y = b[part];
    if (typeof x === 'symbol' || typeof y === 'symbol') return x === y ? 0 : x === LOWEST || y === HIGHEST ? -1 : 1;
    const difference = (types[part].order as Order).compare(x as Datum, y as Datum);
    if (difference !== 0) return difference;
  }
  return 0;
}

class RangeRouter implements Router {
  private readonly ranges: { table: Table; from: Edge; to: Edge }[];
  private readonly fallback: Table | undefined;

  constructor(
    private readonly types: readonly Type[],
    partitions: readonly Table[],
  ) {
    this.ranges = bounded(partitions, 'range')
      .map(({ table, bound }) => ({ table, from: readEdge(bound.from, types), to: readEdge(bound.to, types) }))
      .sort((a, b) => compareEdges(a.from, b.from, types));
    this.fallback = bounded(partitions, 'default')[0]?.table;
  }

  route(key: readonly Value[]): Table | undefined {
    if (key.includes(null)) return this.fallback;
    const range = this.ranges[this.firstEndingAfter(key)];
    return range && compareEdges(range.from, key, this.types) <= 0 ? range.table : this.fallback;
  }

  collect(prefix: readonly Value[], low: ValueBound | undefined, high: ValueBound | undefined, into: Set<Table>): void {
    const { types, ranges, fallback } = this;
    if (prefix.length === types.length || prefix.includes(null)) {
      addPresent(into, this.route(prefix));
      return;
    }
    const start: Edge = low ? [...prefix, low.value, low.inclusive ? LOWEST : HIGHEST] : [...prefix, LOWEST];
    const end: Edge = high ? [...prefix, high.value, high.inclusive ? HIGHEST : LOWEST] : [...prefix, HIGHEST];
    const endIsKey = !high || high.inclusive || prefix.length + 1 < types.length;
    const reaches = (edge: Edge): boolean => compareEdges(edge, end, types) < (endIsKey ? 1 : 0);
    // A key with a NULL in an unconstrained part is in the default partition.
    let hasGap = prefix.length + (low || high ? 1 : 0) < types.length;
    let covered = start;
    for (let i = this.firstEndingAfter(start); i < ranges.length && reaches(ranges[i].from); i++) {
      into.add(ranges[i].table);
      hasGap ||= compareEdges(covered, ranges[i].from, types) < 0;
      covered = ranges[i].to;
    }
    if (hasGap || reaches(covered)) addPresent(into, fallback);
  }

  private firstEndingAfter(edge: Edge): number {
    const { ranges, types } = this;
    return firstNot(ranges.length, (index) => compareEdges(ranges[index].to, edge, types) <= 0);
  }
}

class ListRouter implements Router {
  private readonly order: Order;
  private readonly entries: { value: Datum; table: Table }[] = [];
  private readonly fallback: Table | undefined;
  private readonly forNull: Table | undefined;

  constructor([type]: readonly Type[], partitions: readonly Table[]) {
    this.order = type.order as Order;
    this.fallback = bounded(partitions, 'default')[0]?.table;
    this.forNull = this.fallback;
    for (const { table, bound } of bounded(partitions, 'list')) {
      for (const stored of bound.values) {
        if (stored === null) this.forNull = table;
        else this.entries.push({ value: readValue(stored, type), table });
      }
    }
    this.entries.sort((a, b) => this.order.compare(a.value, b.value));
  }

  route([value]: readonly Value[]): Table | undefined {
    if (value === null) return this.forNull;
    const entry = this.entries[this.countBelow(value, false)];
    return entry && this.order.compare(entry.value, value) === 0 ? entry.table : this.fallback;
  }

  collect(prefix: readonly Value[], low: ValueBound | undefined, high: ValueBound | undefined, into: Set<Table>): void {
    if (prefix.length > 0) {
      addPresent(into, this.route(prefix));
      return;
    }
    const end = high ? this.countBelow(high.value, high.inclusive) : this.entries.length;
    for (let i = low ? this.countBelow(low.value, !low.inclusive) : 0; i < end; i++) into.add(this.entries[i].table);
    addPresent(into, this.fallback);
    if (!low && !high) addPresent(into, this.forNull);
  }

  private countBelow(value: Datum, orEqual: boolean): number {
    const { entries, order } = this;
    return firstNot(entries.length, (index) => order.compare(entries[index].value, value) < (orEqual ? 1 : 0));
  }
}

class HashRouter implements Router {
  /** By modulus, then by remainder. */
  private readonly slots = new Map<bigint, Map<number, Table>>();
  private readonly scratch = new ByteWriter();

  constructor(
    private readonly types: readonly Type[],
    private readonly partitions: readonly Table[],
  ) {
    for (const { table, bound } of bounded(partitions, 'hash')) {
      const modulus = BigInt(bound.modulus);
      this.slots.set(modulus, (this.slots.get(modulus) ?? new Map<number, Table>()).set(bound.remainder, table));
    }
  }

  route(key: readonly Value[]): Table | undefined {
    const hash = hashPartitionKey(key, this.types, this.scratch);
    for (const [modulus, tables] of this.slots) {
      const table = tables.get(Number(hash % modulus));
      if (table) return table;
    }
    return undefined;
  }

  collect(prefix: readonly Value[], _low: unknown, _high: unknown, into: Set<Table>): void {
    if (prefix.length === this.types.length) addPresent(into, this.route(prefix));
    else for (const partition of this.partitions) into.add(partition);
  }
}

const ROUTERS = { range: RangeRouter, list: ListRouter, hash: HashRouter };

function addPresent(tables: Set<Table>, table: Table | undefined): void {
  if (table) tables.add(table);
}
