// EXPLAIN (FORMAT JSON): a plan as nested objects, with the keys and node types of PostgreSQL's that apply.

import type { Schema } from '../schema/schema.ts';
import { type Actuals, Explainer, isShown } from './explain.ts';
import type { Expression } from './expression.ts';
import type { Plan, Scan } from './plan.ts';
import { childrenOf, subqueriesOf } from './walk.ts';

type Properties = Record<string, unknown>;

export function planAsObject(root: Plan, schema: Schema, actuals?: ReadonlyMap<Plan, Actuals>): Properties {
  const text = new Explainer(root);
  let subplans = 0;

  function node(plan: Plan, place: Properties): Properties {
    if (
      plan.kind === 'project' &&
      (!isShown(plan) || (plan.input.kind === 'values' && subqueriesOf(plan).length === 0))
    )
      return node(plan.input, place);
    // A filter is a property of the node under it, and its counts are those of the rows that pass.
    const isFiltered = plan.kind === 'filter' && plan.input.kind !== 'filter' && plan.input.kind !== 'project';
    const shown = isFiltered ? plan.input : plan;
    const { 'Node Type': type, ...properties } = propertiesOf(shown, text, schema);
    const subqueries = [...subqueriesOf(shown), ...(isFiltered ? subqueriesOf(plan) : [])];
    const plans = [
      ...childrenOf(shown).map((child, at) => node(child, placeOf(shown, at))),
      ...subqueries.map((subquery) =>
        node(subquery, { 'Parent Relationship': 'SubPlan', 'Subplan Name': `SubPlan ${++subplans}` }),
      ),
    ];
    return {
      'Node Type': type,
      ...place,
      ...properties,
      Filter: plan.kind === 'filter' ? text.text(plan.condition) : undefined,
      ...(actuals && measured(actuals.get(plan))),
      Plans: plans.length > 0 ? plans : undefined,
    };
  }

  return node(root, {});
}

/** PostgreSQL gives the mean of a node's loops. */
function measured({ rows, loops, timeMs }: Actuals = { rows: 0, loops: 0, timeMs: 0 }): Properties {
  const mean = (total: number): number => Number((total / (loops || 1)).toFixed(3));
  return { 'Actual Total Time': mean(timeMs), 'Actual Rows': mean(rows), 'Actual Loops': loops };
}

function placeOf(parent: Plan, at: number): Properties {
  if (parent.kind === 'with' && at < parent.definitions.length)
    return { 'Parent Relationship': 'InitPlan', 'Subplan Name': `CTE ${parent.definitions[at].name}` };
  if (parent.kind === 'append') return { 'Parent Relationship': 'Member' };
  return { 'Parent Relationship': at > 0 && 'right' in parent ? 'Inner' : 'Outer' };
}

function capitalised(word: string): string {
  return word[0].toUpperCase() + word.slice(1);
}

function propertiesOf(plan: Plan, text: Explainer, schema: Schema): Properties {
  const each = (values: readonly Expression[]): string[] => values.map((value) => text.text(value));
  switch (plan.kind) {
    case 'scan':
      return scanProperties(plan, text, schema);
    case 'systemScan':
      return {
        'Node Type': plan.lookup ? 'Index Scan' : 'Seq Scan',
        'Relation Name': plan.relation.name,
        Schema: plan.relation.schema,
      };
    case 'values':
      return { 'Node Type': plan.rows.length > 1 ? 'Values Scan' : 'Result' };
    case 'functionScan':
      return { 'Node Type': 'Function Scan', 'Function Name': plan.calls[0].callee.routine.name };
    case 'filter':
    case 'project':
    case 'with':
      return { 'Node Type': 'Result' };
    case 'join':
    case 'loopJoin':
    case 'hashJoin':
      return {
        'Node Type': plan.kind === 'hashJoin' ? 'Hash Join' : 'Nested Loop',
        'Join Type': capitalised(plan.type),
        'Hash Cond':
          plan.kind === 'hashJoin' ? `(${text.list(plan.leftKeys)}) = (${text.list(plan.rightKeys)})` : undefined,
        'Join Filter': plan.kind !== 'join' && plan.condition ? text.text(plan.condition) : undefined,
      };
    case 'aggregate':
    case 'distinct': {
      const keys = plan.kind === 'distinct' ? plan.keys : plan.groups;
      if (keys.length === 0) return { 'Node Type': 'Aggregate', Strategy: 'Plain' };
      return { 'Node Type': 'Aggregate', Strategy: 'Hashed', 'Group Key': each(keys) };
    }
    case 'window':
      return { 'Node Type': 'WindowAgg' };
    case 'sort':
      return { 'Node Type': 'Sort', 'Sort Key': plan.keys.map((key) => text.sortKey(key)) };
    case 'limit':
    case 'append':
    case 'lockRows':
      return { 'Node Type': capitalised(plan.kind) };
    case 'setOperation':
      return {
        'Node Type': 'SetOp',
        Strategy: 'Hashed',
        Command: capitalised(plan.operation) + (plan.all ? ' All' : ''),
      };
    case 'cteScan':
      return { 'Node Type': 'CTE Scan', 'CTE Name': plan.name };
    case 'recursive':
      return { 'Node Type': 'Recursive Union' };
    case 'insert':
    case 'update':
    case 'merge':
    case 'delete':
      return {
        'Node Type': 'ModifyTable',
        Operation: capitalised(plan.kind),
        'Relation Name': (plan.kind === 'insert' ? plan.table : plan.target.table).name,
      };
  }
}

function scanProperties(
  { table, alias, index, ranges, search, reverse }: Scan,
  text: Explainer,
  schema: Schema,
): Properties {
  const relation = { 'Relation Name': table.name, Alias: alias };
  if (!index && !ranges && !reverse) return { 'Node Type': 'Seq Scan', ...relation };
  return {
    'Node Type': 'Index Scan',
    'Scan Direction': reverse ? 'Backward' : 'Forward',
    'Index Name': (index ?? schema.indexesOf(table).find(({ constraint }) => constraint === 'primary'))?.name,
    ...relation,
    'Index Cond': search ? text.search(search.condition, search.args) : ranges && text.ranges(ranges),
  };
}
