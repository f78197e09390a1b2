// Strict mode. An optimised plan is searched once for places that may break a restriction,
// and each run judges those places with its own parameters.

import { SqlError, SqlState } from '../../base/errors.ts';
import { conjunctsOf } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { HashJoin, Limit, LoopJoin, Merge, MergeAction, Plan, Sort } from '../plan/plan.ts';
import { childrenOf, freeColumns, idsOf, overlaps, somePlan, subqueriesOf, usesAny } from '../plan/walk.ts';
import type { Restriction } from './restrictions.ts';
import { type Evaluate, isKnownAtStart, RowBounds } from './row-bound.ts';

interface Judgement {
  readonly bounds: RowBounds;
  readonly evaluate: Evaluate;
  readonly sortLimit: number;
}

interface Suspect {
  readonly restriction: Restriction;
  readonly problem: string;
  readonly hint: string;
  breaks(run: Judgement): boolean;
}

/** What stands above a node: the conditions that its rows must meet, and the limit that ends their reading. */
interface Above {
  readonly conditions: readonly Expression[];
  readonly limit?: Limit;
}

const NOTHING_ABOVE: Above = { conditions: [] };

export class StrictFacts {
  readonly definitions = new Map<number, Plan>();
  private found: Suspect[] | undefined;
  private readonly sources = new Set<ReturnType<typeof sourceOf>>();

  constructor(private readonly plan: Plan) {}

  /** Searched on first use, so that a database without restrictions pays nothing. */
  get suspects(): readonly Suspect[] {
    this.found ??= this.search(this.plan, NOTHING_ABOVE, []);
    // Exempt a query that reads only the catalogs: tools write those, and their users cannot change them.
    return this.sources.has('catalog') && !this.sources.has('table') ? [] : this.found;
  }

  private search(plan: Plan, above: Above, found: Suspect[]): Suspect[] {
    const suspect = suspectOf(plan, above);
    if (suspect) found.push(suspect);
    this.sources.add(sourceOf(plan));
    if (plan.kind === 'with') for (const { id, plan: query } of plan.definitions) this.definitions.set(id, query);
    for (const child of childrenOf(plan)) this.search(child, passedDown(plan, above), found);
    for (const subquery of subqueriesOf(plan)) this.search(subquery, NOTHING_ABOVE, found);
    return found;
  }
}

function sourceOf(plan: Plan): 'table' | 'catalog' | undefined {
  if (plan.kind === 'scan' || 'target' in plan) return 'table';
  const asksCatalog = plan.kind === 'functionScan' && plan.calls[0].callee.routine.name.startsWith('pg_');
  return asksCatalog || plan.kind === 'systemScan' ? 'catalog' : undefined;
}

export function findViolations(
  facts: StrictFacts,
  restrictions: readonly Restriction[],
  sortLimit: number,
  evaluate: Evaluate,
): SqlError[] {
  const suspects = facts.suspects.filter(({ restriction }) => restrictions.includes(restriction));
  if (suspects.length === 0) return [];
  const run = {
    bounds: new RowBounds(evaluate, facts.definitions),
    evaluate,
    sortLimit: sortLimit || Number.MAX_SAFE_INTEGER,
  };
  return suspects
    .filter((suspect) => suspect.breaks(run))
    .map(
      ({ restriction, problem, hint }) =>
        new SqlError(
          SqlState.programLimitExceeded,
          `Strict mode error: ${problem}${restriction === 'LIMITED_SORT' ? ` of ${sortLimit}` : ''} (${restriction})`,
          { reason: restriction, hint },
        ),
    );
}

function conditionsOf(plan: Plan): readonly Expression[] {
  const own = 'condition' in plan && plan.condition ? conjunctsOf(plan.condition) : [];
  return plan.kind === 'hashJoin' ? [...own, ...plan.leftKeys, ...plan.rightKeys] : own;
}

function passedDown(plan: Plan, above: Above): Above {
  if (plan.kind === 'limit') return { conditions: [], limit: plan };
  if (plan.kind === 'lockRows') return above;
  const passes =
    plan.kind === 'filter' || plan.kind === 'project' || plan.kind === 'loopJoin' || plan.kind === 'hashJoin';
  return passes ? { conditions: [...above.conditions, ...conditionsOf(plan)] } : NOTHING_ABOVE;
}

function suspectOf(plan: Plan, above: Above): Suspect | undefined {
  switch (plan.kind) {
    case 'append':
      return (
        plan.unlimited && {
          restriction: 'MANDATORY_PARTITION_CONSTRAINT',
          problem: `no condition limits the partition key of table "${plan.unlimited.table}"`,
          hint: `Compare ${plan.unlimited.key} with values in WHERE, or name one partition.`,
          breaks: () => true,
        }
      );
    case 'loopJoin':
      return plan.incidental ? undefined : suspectJoin(plan, above);
    case 'hashJoin':
      return suspectJoin(plan, above);
    case 'sort':
      return suspectSort(plan, above);
    case 'update':
    case 'delete':
      return {
        restriction: 'MANDATORY_WRITE_FILTER',
        problem: `${plan.kind.toUpperCase()} of table "${plan.target.table.name}" has no filter`,
        hint: 'Add a WHERE that some rows can fail, or use TRUNCATE.',
        breaks: filtersNothing(plan.input),
      };
    case 'merge':
      return suspectMerge(plan);
    default:
      return undefined;
  }
}

/** An action that changes the target's rows is filtered by the join, or by its own condition or an earlier one. */
function suspectMerge({ on, actions, target }: Merge): Suspect {
  const changesAll = (rows: MergeAction['rows'], evaluate: Evaluate): boolean => {
    const first = actions.find((one) => one.rows === rows && !(one.condition && isNeverTrue(one.condition, evaluate)));
    return first?.command !== undefined && (!first.condition || isAlwaysTrue(first.condition, evaluate));
  };
  return {
    restriction: 'MANDATORY_WRITE_FILTER',
    problem: `MERGE into table "${target.table.name}" has no filter`,
    hint: 'Add a condition that some rows can fail, in ON or WHEN.',
    breaks: ({ evaluate }) =>
      (isAlwaysTrue(on, evaluate) && changesAll('matched', evaluate)) ||
      (isNeverTrue(on, evaluate) && changesAll('targetOnly', evaluate)),
  };
}

function suspectJoin(join: LoopJoin | HashJoin, above: Above): Suspect | undefined {
  const { type, left, right } = join;
  const [leftIds, rightIds] = [idsOf(left), idsOf(right)];
  const links = (condition: Expression): boolean => usesAny(condition, leftIds) && usesAny(condition, rightIds);
  const isLinked = join.kind === 'hashJoin' ? join.leftKeys.length > 0 : overlaps(freeColumns(right), leftIds);
  if (type === 'semi' || type === 'anti' || isLinked || [...conditionsOf(join), ...above.conditions].some(links))
    return undefined;
  return {
    restriction: 'DISALLOW_CROSS_JOIN',
    problem: `cross join of ${describe(left)} and ${describe(right)}`,
    hint: 'Link the two with a condition in ON or WHERE.',
    breaks: ({ bounds }) => bounds.of(left) > 1 && bounds.of(right) > 1,
  };
}

function suspectSort(sort: Sort, { limit }: Above): Suspect | undefined {
  if (sort.incidental) return undefined;
  return {
    restriction: 'LIMITED_SORT',
    problem: `ORDER BY would sort all of ${describe(sort.input)}, with no LIMIT within strict_sort_limit`,
    hint: 'Add a smaller LIMIT, or an index that gives this order.',
    breaks: ({ bounds, sortLimit }) => bounds.of(sort) > sortLimit && (!limit || bounds.readBy(limit) > sortLimit),
  };
}

function filtersNothing(input: Plan): Suspect['breaks'] {
  const conditions: Expression[] = [];
  let isEmpty = false;
  const visit = (plan: Plan): void => {
    conditions.push(...conditionsOf(plan));
    isEmpty ||=
      plan.columns.length > 0 &&
      (plan.kind === 'values' ? plan.rows.length === 0 : plan.kind === 'append' && plan.inputs.length === 0);
    childrenOf(plan).forEach(visit);
  };
  visit(input);
  return ({ evaluate }) => !isEmpty && conditions.every((condition) => isAlwaysTrue(condition, evaluate));
}

function isAlwaysTrue(condition: Expression, evaluate: Evaluate): boolean {
  if (condition.kind === 'or') return condition.args.some((arg) => isAlwaysTrue(arg, evaluate));
  if (condition.kind === 'and') return condition.args.every((arg) => isAlwaysTrue(arg, evaluate));
  return isKnownAtStart(condition) && evaluate(condition) === true;
}

function isNeverTrue(condition: Expression, evaluate: Evaluate): boolean {
  if (condition.kind === 'or') return condition.args.every((arg) => isNeverTrue(arg, evaluate));
  if (condition.kind === 'and') return condition.args.some((arg) => isNeverTrue(arg, evaluate));
  return isKnownAtStart(condition) && evaluate(condition) !== true;
}

/** Names an input by the first thing that it reads. */
function describe(plan: Plan): string {
  let name = 'a list of values';
  somePlan(plan, (node) => {
    if (node.kind === 'scan') name = `table "${node.table.name}"`;
    else if (node.kind === 'functionScan') name = node.calls[0].callee.routine.name;
    else if (node.kind === 'cteScan') name = `"${node.name}"`;
    else return false;
    return true;
  });
  return name;
}
