// EXPLAIN: a plan as indented text.

import { formatConstant } from './equality.ts';
import type { ColumnId, Expression } from './expression.ts';
import type { KeyRange, Plan, Project, Scan, SortKey, TermCondition } from './plan.ts';
import { childrenOf, subqueriesOf } from './walk.ts';

export interface Actuals {
  readonly rows: number;
  readonly loops: number;
  readonly timeMs: number;
}

const LISTED_ITEMS = 20;
const CONSTANT_CHARACTERS = 200;

export function explainPlan(plan: Plan, actuals?: ReadonlyMap<Plan, Actuals>): string[] {
  const explainer = new Explainer(plan, actuals);
  explainer.node(plan, '', '');
  return explainer.lines;
}

/** A projection is part of the node under it, unless it has work of its own to show. */
export function isShown(plan: Project): boolean {
  return plan.input.kind === 'values' || subqueriesOf(plan).length > 0;
}

export class Explainer {
  readonly lines: string[] = [];
  private readonly names = new Map<ColumnId, string>();

  constructor(
    root: Plan,
    private readonly actuals?: ReadonlyMap<Plan, Actuals>,
  ) {
    this.learnNames(root);
  }

  private learnNames(plan: Plan): void {
    for (const child of [...childrenOf(plan), ...subqueriesOf(plan)]) this.learnNames(child);
    for (const { id, name } of plan.columns) {
      if (!this.names.has(id)) this.names.set(id, plan.kind === 'scan' ? `${plan.alias}.${name}` : name);
    }
  }

  node(plan: Plan, indent: string, arrow: string): void {
    if (plan.kind === 'project' && !isShown(plan)) {
      this.node(plan.input, indent, arrow);
      return;
    }
    this.lines.push(`${indent}${arrow}${this.title(plan)}${this.measured(plan)}`);
    const inner = `${indent}${' '.repeat(arrow.length)}  `;
    for (const child of childrenOf(plan)) this.node(child, inner, '->  ');
    for (const subquery of subqueriesOf(plan)) {
      this.lines.push(`${inner}SubPlan`);
      this.node(subquery, `${inner}  `, '->  ');
    }
  }

  private measured(plan: Plan): string {
    if (!this.actuals) return '';
    const actual = this.actuals.get(plan);
    if (!actual?.loops) return ' (never executed)';
    return ` (actual time=${actual.timeMs.toFixed(3)} rows=${actual.rows} loops=${actual.loops})`;
  }

  private title(plan: Plan): string {
    const on = (condition: Expression | undefined): string => (condition ? `, filter: ${this.text(condition)}` : '');
    switch (plan.kind) {
      case 'scan':
        return this.scanTitle(plan);
      case 'systemScan':
        return `System Scan on ${plan.relation.schema}.${plan.relation.name}${plan.lookup ? ` by ${plan.lookup.column}` : ''}`;
      case 'values':
        return `Values (${plan.rows.length} ${plan.rows.length === 1 ? 'row' : 'rows'})`;
      case 'functionScan':
        return `Function Scan on ${plan.calls.map((call) => call.callee.routine.name).join(', ')}`;
      case 'filter':
        return `Filter: ${this.text(plan.condition)}`;
      case 'project':
        return 'Result';
      case 'join':
      case 'loopJoin':
        return `Nested Loop (${plan.type})${on(plan.kind === 'loopJoin' ? plan.condition : undefined)}`;
      case 'hashJoin':
        return `Hash Join (${plan.type}): (${this.list(plan.leftKeys)}) = (${this.list(plan.rightKeys)})${on(plan.condition)}`;
      case 'aggregate':
        return plan.groups.length > 0 ? `HashAggregate: ${this.list(plan.groups)}` : 'Aggregate';
      case 'distinct':
        return `Distinct: ${this.list(plan.keys)}`;
      case 'window':
        return `Window: ${plan.calls.map((call) => call.callee.routine.name).join(', ')}`;
      case 'sort':
        return `${plan.keep ? 'Top-N Sort' : 'Sort'}: ${plan.keys.map((key) => this.sortKey(key)).join(', ')}`;
      case 'limit':
        return 'Limit';
      case 'append':
        return plan.pruning ? `Append, pruned when run to: ${this.ranges(plan.pruning.ranges)}` : 'Append';
      case 'setOperation':
        return `${plan.operation === 'except' ? 'Except' : 'Intersect'}${plan.all ? ' All' : ''}`;
      case 'with':
        return `With ${plan.definitions.map(({ name }) => name).join(', ')}`;
      case 'cteScan':
        return `CTE Scan on ${plan.name}`;
      case 'recursive':
        return 'Recursive Union';
      case 'lockRows':
        return 'LockRows';
      case 'insert':
        return `Insert on ${plan.table.name}`;
      case 'update':
        return `Update on ${plan.target.table.name}`;
      case 'merge':
        return `Merge on ${plan.target.table.name}`;
      case 'delete':
        return `Delete on ${plan.target.table.name}`;
    }
  }

  private scanTitle({ table, alias, index, ranges, search, reverse }: Scan): string {
    const method = index ? 'Index Scan' : ranges ? 'Primary Key Scan' : 'Seq Scan';
    const using = index ? ` using ${index.name}` : '';
    const target = alias === table.name ? table.name : `${table.name} ${alias}`;
    if (search) return `${method}${using} on ${target}: ${this.search(search.condition, search.args)}`;
    return `${method}${reverse ? ' Backward' : ''}${using} on ${target}${ranges ? `: ${this.ranges(ranges)}` : ''}`;
  }

  search(condition: TermCondition, args: readonly Expression[]): string {
    if (condition.kind !== 'match')
      return `(${abridged(condition.args, (arg) => this.search(arg, args), ` ${condition.kind.toUpperCase()} `)})`;
    const argument = this.text(args[condition.argument]);
    return `(${condition.symbol} ${condition.isAny ? `ANY (${argument})` : argument})`;
  }

  ranges(ranges: readonly KeyRange[]): string {
    const describe = ({ equal, low, high }: KeyRange): string => {
      const parts = equal.map((match) => {
        if (match.kind === 'null') return 'IS NULL';
        return match.kind === 'any' ? `= ANY (${this.text(match.array)})` : `= ${this.text(match.value)}`;
      });
      if (low) parts.push(`${low.inclusive ? '>=' : '>'} ${this.text(low.value)}`);
      if (high) parts.push(`${high.inclusive ? '<=' : '<'} ${this.text(high.value)}`);
      return `(${parts.join(', ')})`;
    };
    return abridged(ranges, describe, ' OR ');
  }

  sortKey({ value, descending, nullsFirst, sorting }: SortKey): string {
    const collate = typeof sorting === 'string' ? ` COLLATE "${sorting}"` : '';
    const nulls = nullsFirst === descending ? '' : ` NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
    return `${this.text(value)}${collate}${descending ? ' DESC' : ''}${nulls}`;
  }

  list(values: readonly Expression[], separator = ', '): string {
    return abridged(values, (value) => this.text(value), separator);
  }

  text(value: Expression): string {
    switch (value.kind) {
      case 'constant': {
        if (value.value === null) return 'NULL';
        const text = formatConstant(value.value, value.type).slice(0, CONSTANT_CHARACTERS);
        return value.type.category === 'N' ? text : `'${text.replaceAll("'", "''")}'`;
      }
      case 'parameter':
        return `$${value.index + 1}`;
      case 'column':
        return this.names.get(value.id) ?? 'value';
      case 'call': {
        const { name } = value.callee.routine;
        const isInfix = value.args.length === 2 && !/\w/.test(name);
        return isInfix ? `(${this.list(value.args, ` ${name} `)})` : `${name}(${this.list(value.args)})`;
      }
      case 'cast':
      case 'fit':
        return `${this.text(value.args[0])}::${value.type.sqlName}`;
      case 'compare':
        return `(${this.list(value.args, value.operator === 'same' ? ' IS NOT DISTINCT FROM ' : ` ${value.operator} `)})`;
      case 'quantified': {
        const symbol = typeof value.operator === 'string' ? value.operator : value.operator.routine.name;
        return `(${this.text(value.args[0])} ${symbol} ${value.quantifier.toUpperCase()} (${this.text(value.args[1])}))`;
      }
      case 'and':
      case 'or':
        return `(${this.list(value.args, ` ${value.kind.toUpperCase()} `)})`;
      case 'isNull':
      case 'isTrue':
      case 'isFalse':
        return `(${this.text(value.args[0])} IS ${value.kind.slice(2).toUpperCase()})`;
      case 'subquery':
        return value.form === 'scalar' ? '(SubPlan)' : `${value.form.toUpperCase()}(SubPlan)`;
      case 'anySubquery':
        return `((${this.list(value.args)}) ${value.operator} ANY (SubPlan))`;
      default:
        return `${value.kind.toUpperCase()}(${this.list(value.args)})`;
    }
  }
}

function abridged<Item>(items: readonly Item[], describe: (item: Item) => string, separator: string): string {
  const shown = items.slice(0, LISTED_ITEMS).map(describe);
  return [...shown, ...(items.length > LISTED_ITEMS ? ['...'] : [])].join(separator);
}
