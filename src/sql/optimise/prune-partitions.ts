// Rule: a partitioned table becomes the partitions that can hold its rows, chosen now or when the plan runs.

import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { bindKeySource } from '../bind/table-expressions.ts';
import { filter, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { KeyBound, KeyRange, Scan } from '../plan/plan.ts';
import type { PlanEnvironment } from '../plan/statement.ts';
import { canPause, countNodes, idsOf, isVolatile } from '../plan/walk.ts';
import { printExpression } from '../print/terms.ts';
import type { Partitioning } from '../schema/objects.ts';
import { partitionsWithin, type ValueBound, type ValueRange } from '../schema/partitions.ts';
import type { Value } from '../types/type.ts';
import type { Costed } from './estimates.ts';
import { Constraints } from './key-ranges.ts';
import { split } from './push-filters.ts';

const UNITS_PER_PARTITION = 256;
/** A partition's scan has its own copy of the columns and conditions, and this many of those weigh as much again. */
const NODES_PER_SCAN = 128;

/** Bounds the partitions in a statement's plan, since the passes over the whole plan cannot pause. */
export class PartitionAllowance {
  /** A table is planned in several ways, of which one is kept. Its scans are known by their first column. */
  private readonly largest = new Map<string, number>();
  private total = 0;

  count({ table, columns }: Scan, partitions: number, conditions: readonly Expression[]): void {
    const key = `${table.oid} ${columns[0].id}`;
    const weight = partitions * (1 + (columns.length + countNodes(conditions)) / NODES_PER_SCAN);
    const before = this.largest.get(key) ?? 0;
    if (weight <= before) return;
    this.largest.set(key, weight);
    this.total += weight - before;
    if (this.total <= LIMITS.plannedPartitions) return;
    const hint = 'Compare the partition key with constants, or pass long lists as an array parameter.';
    throw overLimit('the number of partition scans in a plan', Math.ceil(this.total), LIMITS.plannedPartitions, hint);
  }
}

/** Partitions have their parent's columns, so each one's scan keeps the parent's column ids. */
export function* prunePartitions(
  scan: Scan,
  { strategy, key }: Partitioning,
  conditions: readonly Expression[],
  env: PlanEnvironment,
  allowance: PartitionAllowance,
  planPartition: (scan: Scan, conditions: readonly Expression[]) => Task<Costed>,
): Task<Costed> {
  const { table, columns } = scan;
  const [above, pushed] = split(conditions, (condition) => canPause(condition) || isVolatile(condition));
  const parts = key.map((source) => bindKeySource(source, table, columns.map(reference), env));
  const ranges = new Constraints(pushed, idsOf(scan)).rangesOf(parts);
  const known = ranges?.map(valuesOf);
  const possible = known?.every((range) => range !== undefined)
    ? partitionsWithin(env.schema, table, known)
    : undefined;
  const partitions = env.schema.partitionsOf(table).filter((partition) => possible?.has(partition) ?? true);
  allowance.count(scan, partitions.length, pushed);
  const planned: Costed[] = [];
  for (const partition of partitions) {
    planned.push(yield* planPartition({ ...scan, table: partition, alias: partition.name }, pushed));
    if (sliceOver(UNITS_PER_PARTITION)) yield;
  }
  const pruning = ranges && !possible ? { table, partitions, ranges } : undefined;
  const share = pruning?.ranges.every(({ equal }) => equal.length > 0)
    ? Math.min(1, pruning.ranges.length / partitions.length)
    : 1;
  const total = (field: 'rows' | 'cost'): number =>
    Math.max(1, share * planned.reduce((sum, one) => sum + one[field], 0));
  const isLimited = ranges?.every(({ equal }) => strategy !== 'hash' || equal.length === key.length);
  const keyName = (): string =>
    'column' in key[0]
      ? table.columns[key[0].column].name
      : printExpression(key[0].expression.tree, table, { env, pretty: true });
  const unlimited = !isLimited && partitions.length > 1 ? { table: table.name, key: keyName() } : undefined;
  // Strict mode asks only about the key of the table that the query names.
  const inputs = planned.map(({ plan }) => (plan.kind === 'append' ? { ...plan, unlimited: undefined } : plan));
  return {
    plan: filter({ kind: 'append', inputs, pruning, unlimited, columns }, above),
    rows: total('rows'),
    cost: total('cost'),
    startup: 0,
  };
}

/** The range as values, if it holds only constants that are not NULL. */
function valuesOf({ equal, low, high }: KeyRange): ValueRange | undefined {
  let isKnown = true;
  const known = (expression: Expression): NonNullable<Value> => {
    if (expression.kind === 'constant' && expression.value !== null) return expression.value;
    isKnown = false;
    return [];
  };
  const bound = (written: KeyBound | undefined): ValueBound | undefined =>
    written && { ...written, value: known(written.value) };
  const lists = equal.map((match) => {
    if (match.kind === 'null') return [null];
    return match.kind === 'any'
      ? (known(match.array) as Value[]).filter((item) => item !== null)
      : [known(match.value)];
  });
  const range = { equal: lists, low: bound(low), high: bound(high) };
  return isKnown ? range : undefined;
}
