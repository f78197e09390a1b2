// Turns a logical plan into one that can run, choosing by cost wherever there is more than one way.
// 1. Whatever is asked, the answer has the same columns, though perhaps in another order.
// 2. A node is planned once for all rows and at most once more for each sort above it.

import { sliceOver, type Task } from '../../base/task.ts';
import { conjunctsOf, filter } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { Aggregate, Filter, Join, Limit, Plan, Project, Scan, Sort } from '../plan/plan.ts';
import { mapChildren, mapSortKeys, substitute, withInput } from '../plan/rewrite.ts';
import type { PlanEnvironment } from '../plan/statement.ts';
import { childrenOf, idsOf, isCopyable, usesAny } from '../plan/walk.ts';
import { chooseIndex } from './choose-index.ts';
import { chooseLookup } from './choose-lookup.ts';
import { ALL_ROWS, COST, type Costed, cheapest, costFor, Estimator, type Wanted } from './estimates.ts';
import { chooseJoin } from './join-methods.ts';
import { orderJoins } from './join-order.ts';
import { readExtremes } from './min-max.ts';
import { type PartitionAllowance, prunePartitions } from './prune-partitions.ts';

/** For a function, a WITH query or a LIMIT parameter, whose rows cannot be known. */
const GUESSED_ROWS = 100;
const ORDER_NODES = 32;
const UNITS_PER_NODE = 256;

function limitOf(plan: Plan): number {
  if (plan.kind === 'project') return limitOf(plan.input);
  return plan.kind === 'limit' && plan.count?.kind === 'constant' ? Number(plan.count.value ?? Infinity) : Infinity;
}

export class PhysicalPlanner {
  readonly estimator = new Estimator();
  private readonly planned = new Map<Plan, Costed>();
  /** For each WITH query, by its id. */
  private readonly mostRows = new Map<number, number>();

  constructor(
    private readonly env: PlanEnvironment,
    private readonly partitions: PartitionAllowance,
  ) {}

  *plan(plan: Plan, wanted: Wanted = ALL_ROWS): Task<Costed> {
    if (wanted !== ALL_ROWS) return (yield* this.choose(plan, wanted)) ?? (yield* this.plan(plan));
    let known = this.planned.get(plan);
    if (known) return known;
    known = (yield* this.choose(plan, wanted)) ?? (yield* this.planBlocking(plan));
    this.planned.set(plan, known);
    if (sliceOver(UNITS_PER_NODE)) yield;
    return known;
  }

  /** The nodes that can heed what is wanted. */
  private *choose(plan: Plan, wanted: Wanted): Task<Costed | undefined> {
    switch (plan.kind) {
      case 'scan':
        return yield* this.planScan(plan, [], wanted);
      case 'systemScan':
        return chooseLookup(plan, [], this.estimator);
      case 'filter':
        return yield* this.planFilter(plan, wanted);
      case 'project':
        return yield* this.planProject(plan, wanted);
      case 'join':
        return plan.type === 'inner' ? yield* orderJoins(plan, wanted, this) : yield* this.planOuterJoin(plan, wanted);
      case 'sort':
        return wanted.order ? undefined : yield* this.planSort(plan, wanted);
      case 'lockRows': {
        const input = yield* this.plan(plan.input, wanted.order ? ALL_ROWS : wanted);
        return { ...input, plan: withInput(plan, input.plan) };
      }
      default:
        return undefined;
    }
  }

  private *planBlocking(plan: Plan): Task<Costed> {
    if (plan.kind === 'limit') return yield* this.planLimit(plan);
    if (plan.kind === 'aggregate') return yield* this.planAggregate(plan);
    if (plan.kind === 'with') for (const { id, plan: query } of plan.definitions) this.mostRows.set(id, limitOf(query));
    const children: Costed[] = [];
    for (const child of childrenOf(plan)) children.push(yield* this.plan(child));
    const rows = Math.max(1, this.rowsOf(plan, children));
    const cost = children.reduce((sum, child) => sum + child.cost + child.rows, rows);
    return {
      plan: mapChildren(plan, (child) => (this.planned.get(child) as Costed).plan),
      rows,
      cost,
      startup: children[0]?.startup ?? 0,
    };
  }

  private rowsOf(plan: Plan, children: readonly Costed[]): number {
    switch (plan.kind) {
      case 'values':
        return plan.rows.length;
      case 'distinct':
        return this.estimator.groups(plan.keys, children[0].rows);
      case 'append':
        return children.reduce((sum, child) => sum + child.rows, 0);
      case 'loopJoin':
        return children[0].rows * children[1].rows;
      case 'recursive':
        return children[0].rows * GUESSED_ROWS;
      case 'cteScan':
        return Math.min(GUESSED_ROWS, this.mostRows.get(plan.id) ?? Infinity);
      case 'with':
        return children[children.length - 1].rows;
      default:
        return children[0]?.rows ?? GUESSED_ROWS;
    }
  }

  private *planScan(scan: Scan, conditions: readonly Expression[], wanted: Wanted): Task<Costed> {
    const { partitioning } = scan.table;
    if (!partitioning) return chooseIndex(scan, conditions, wanted, this.env, this.estimator);
    return yield* prunePartitions(scan, partitioning, conditions, this.env, this.partitions, (partition, pushed) =>
      this.planScan(partition, pushed, ALL_ROWS),
    );
  }

  private *planFilter(plan: Filter, wanted: Wanted): Task<Costed> {
    if (plan.isBarrier) return yield* this.plan(plan.input, wanted);
    const conditions = conjunctsOf(plan.condition);
    if (plan.input.kind === 'scan') return yield* this.planScan(plan.input, conditions, wanted);
    if (plan.input.kind === 'systemScan') return chooseLookup(plan.input, conditions, this.estimator);
    const input = yield* this.plan(plan.input, wanted);
    return { ...input, plan: filter(input.plan, conditions), rows: this.estimator.rowsAfter(input.rows, conditions) };
  }

  private *planProject(plan: Project, wanted: Wanted): Task<Costed> {
    const values = wanted.order && new Map(plan.columns.map(({ id }, i) => [id, plan.values[i]]));
    const order = wanted.order && values && mapSortKeys(wanted.order, (value) => substitute(value, values));
    const canPass = order?.every(({ value }) => isCopyable(value, ORDER_NODES));
    const input = yield* this.plan(plan.input, order ? (canPass ? { ...wanted, order } : ALL_ROWS) : wanted);
    plan.values.forEach((value, i) => {
      this.estimator.learn(plan.columns[i].id, this.estimator.distinctValues(value));
    });
    return { ...input, plan: withInput(plan, input.plan) };
  }

  private *planOuterJoin({ type, left, right, conditions }: Join, wanted: Wanted): Task<Costed> {
    const rightIds = idsOf(right);
    const leftCanOrder = type !== 'full' && wanted.order?.every(({ value }) => !usesAny(value, rightIds));
    return yield* chooseJoin(
      { type, left: yield* this.plan(left, leftCanOrder ? wanted : ALL_ROWS), right, conditions },
      wanted,
      this,
    );
  }

  /** Rule: a sort goes if an index gives its order for less. */
  private *planSort(sort: Sort, { fraction, limit }: Wanted): Task<Costed> {
    const input = yield* this.plan(sort.input);
    const cost = input.cost + COST.start + input.rows * (fraction < 1 ? COST.topRow : COST.sortedRow);
    const wanted = { order: sort.keys, fraction, limit };
    const direct = yield* this.plan(sort.input, wanted);
    const plan = withInput({ ...sort, incidental: sort.incidental || direct.ordered }, input.plan);
    const sorted = { plan, rows: input.rows, cost, startup: cost };
    if (!direct.ordered) return sorted;
    return { ...cheapest(direct.suitsLimit ? [direct] : [direct, sorted], wanted), ordered: false };
  }

  /** Rule: a sort under a limit keeps only the top rows. */
  private *planLimit(limit: Limit): Task<Costed> {
    const { count, offset, ties } = limit;
    const guess = (value: Expression | undefined, absent: number): number => {
      if (!value) return absent;
      return value.kind === 'constant' ? Math.max(0, Number(value.value ?? absent)) : GUESSED_ROWS;
    };
    const all = yield* this.plan(limit.input);
    const rows = Math.max(1, Math.min(all.rows, guess(count, all.rows)));
    const skipped = guess(offset, 0);
    const wanted = { fraction: Math.min(1, (rows + skipped) / all.rows), limit: guess(count, Infinity) + skipped };
    const input =
      limit.input.kind === 'sort' || limit.input.kind === 'lockRows' ? yield* this.plan(limit.input, wanted) : all;
    const keep = count && !ties ? [count, ...(offset ? [offset] : [])] : undefined;
    const below = input.plan.kind === 'sort' && keep ? { ...input.plan, keep } : input.plan;
    return { plan: withInput(limit, below), rows, cost: costFor(input, wanted), startup: input.startup };
  }

  private *planAggregate(plan: Aggregate): Task<Costed> {
    const input = yield* this.plan(plan.input);
    const cost = input.cost + input.rows * (plan.groups.length > 0 ? COST.hashBuild : 1);
    const whole = {
      plan: withInput(plan, input.plan),
      rows: this.estimator.groups(plan.groups, input.rows),
      cost,
      startup: cost,
    };
    const extremes = yield* readExtremes(plan, this);
    return extremes ? cheapest([extremes, whole], ALL_ROWS) : whole;
  }
}
