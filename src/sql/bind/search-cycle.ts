// SEARCH and CYCLE: the columns that they add to a recursive query, in its first term and in each step.

import type { CommonTableExpr, CTECycleClause, Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { compare, constant, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { PlanColumn } from '../plan/plan.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { callNamed } from './calls.ts';
import { requireOrder, tryCoerce, unify } from './coercion.ts';
import { bindField, rowOf } from './composites.ts';
import { bindExpression } from './expressions.ts';
import { nameParts } from './names.ts';
import { fromPlan, type Query, toPlan } from './query.ts';
import type { NamedValue, Scope } from './scope.ts';
import { bindSelect } from './select.ts';
import { operation, valueNode } from './stored-terms.ts';

const DEPTH = '*DEPTH*';

function syntaxError(message: string): SqlError {
  return new SqlError(SqlState.syntaxError, message);
}

export class Traversal {
  /** The names of the columns that it adds. */
  readonly added: readonly string[];
  private readonly marks: readonly Expression[];
  /** The added columns of the previous round, as the step reads them. */
  private previous: readonly Expression[] = [];
  private readerDepth = 0;

  /** `own` are the query's columns as it names them. */
  constructor(
    private readonly node: CommonTableExpr,
    private readonly own: readonly PlanColumn[],
    private readonly scope: Scope,
  ) {
    const { search_clause: search, cycle_clause: cycle } = node;
    this.added = [search?.search_seq_column, cycle?.cycle_mark_column, cycle?.cycle_path_column].flatMap(
      (n) => n ?? [],
    );
    if (search) this.checkListed(search.search_col_list, 'search');
    if (cycle) this.checkListed(cycle.cycle_col_list, 'cycle');
    for (const [i, name] of this.added.entries()) {
      if (this.added.indexOf(name) < i || own.some((column) => column.name === name))
        throw syntaxError(`column name "${name}" of SEARCH or CYCLE is already used in the WITH query`);
    }
    this.marks = cycle ? this.bindMarks(cycle) : [];
  }

  private checkListed(list: Node[] | undefined, clause: string): void {
    const seen = new Set<string>();
    for (const name of nameParts(list)) {
      this.scope.binding.countNodes(1 + this.own.length / 64);
      if (!this.own.some((column) => column.name === name))
        throw syntaxError(`${clause} column "${name}" not in WITH query column list`);
      if (seen.has(name))
        throw new SqlError(SqlState.duplicateColumn, `${clause} column "${name}" specified more than once`);
      seen.add(name);
    }
  }

  private bindMarks({ cycle_mark_value, cycle_mark_default }: CTECycleClause): Expression[] {
    const { scope } = this;
    const written = [cycle_mark_value, cycle_mark_default].map((node) => bindExpression(node, scope));
    return unify(written, 'CYCLE', scope.binding).map((mark) => requireOrder(mark, 'equality', scope.binding));
  }

  noteReader(columns: readonly PlanColumn[], { level }: Scope): void {
    this.previous = columns.slice(this.own.length).map(reference);
    this.readerDepth = level.depth;
  }

  start(query: Query): Query {
    return this.extended(fromPlan(toPlan(query, this.scope.binding)), this.own.length);
  }

  /** The step passes the added columns on, and does not go on from a row that closed a cycle. */
  step(select: SelectStmt, scope: Scope): Query {
    if (select.larg) throw syntaxError('with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT');
    const passed = (i: number): Expression => {
      if (this.readerDepth === scope.level.depth) return this.previous[i];
      const message = `with a SEARCH or CYCLE clause, the recursive reference to WITH query "${this.node.ctename}" must be at the top level of its right-hand SELECT`;
      throw new SqlError(SqlState.featureNotSupported, message);
    };
    const targets = this.added.map((name, i) => ({ ResTarget: { name, val: valueNode(() => passed(i)) } }));
    const isOpen = valueNode(() => compare('<>', passed(this.added.length - 2), this.marks[0]));
    const args = [...(this.node.cycle_clause ? [isOpen] : []), ...(select.whereClause ? [select.whereClause] : [])];
    const whereClause: Node | undefined = args.length > 1 ? { BoolExpr: { boolop: 'AND_EXPR', args } } : args[0];
    const targetList = [...(select.targetList ?? []), ...targets];
    const { input, outputs } = bindSelect({ ...select, targetList, whereClause }, scope);
    const width = outputs.length - this.added.length;
    if (width !== this.own.length) throw syntaxError('each UNION query must have the same number of columns');
    const typed = outputs.map(({ name, value }, i) => ({
      name,
      value: (i < width && tryCoerce(value, this.own[i].type, 'implicit', scope.binding)) || value,
    }));
    return this.extended(fromPlan(toPlan({ input, outputs: typed }, scope.binding)), width);
  }

  /** Any outputs past `width` are the added columns of the previous round. */
  private extended({ input, outputs }: Query, width: number): Query {
    const { search_clause: search, cycle_clause: cycle } = this.node;
    const { binding } = this.scope;
    const before = outputs.slice(width).map(({ value }) => value);
    const fields = (list: Node[] | undefined): NamedValue[] =>
      nameParts(list).map((name) => ({ name, value: outputs[this.own.findIndex((one) => one.name === name)].value }));
    const appended = (path: Expression | undefined, row: Expression): Expression =>
      path ? callNamed('array_append', [path, row], binding) : { kind: 'array', args: [row], type: arrayOf(row.type) };
    const values: Expression[] = [];
    if (search?.search_breadth_first) {
      const depth = before[0]
        ? bindExpression(operation('+', bindField(before[0], DEPTH), constant(1, Types.int8)), this.scope)
        : constant(0, Types.int8);
      values.push(rowOf([{ name: DEPTH, value: depth }, ...fields(search.search_col_list)]));
    } else if (search) values.push(appended(before[0], rowOf(fields(search.search_col_list))));
    if (cycle) {
      const row = requireOrder(rowOf(fields(cycle.cycle_col_list)), 'equality', binding);
      const path = before.at(-1);
      const [mark, unmarked] = this.marks;
      const repeats: Expression = path
        ? { kind: 'quantified', quantifier: 'any', operator: '=', args: [row, path], type: Types.bool }
        : constant(false, Types.bool);
      values.push({ kind: 'case', args: [repeats, mark, unmarked], type: mark.type }, appended(path, row));
    }
    const added = values.map((value, i) => ({ name: this.added[i], value }));
    return { input, outputs: [...outputs.slice(0, width), ...added] };
  }
}
