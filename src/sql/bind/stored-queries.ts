// Hands a stored query to the binder, as stored-terms.ts does its expressions.

import type { Alias, Node, SelectStmt } from '@pgsql/types';
import { invariant, unsupported } from '../../base/errors.ts';
import { oneRow, reference } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { PlanColumn } from '../plan/plan.ts';
import { NamePool } from '../schema/identifiers.ts';
import type { Relation } from '../schema/objects.ts';
import type {
  ColumnTerm,
  FunctionSource,
  GroupItem,
  JoinSource,
  QueryTree,
  SelectTree,
  SourceId,
  SourceTree,
  StoredQuery,
  TableOidTerm,
  Term,
  WholeRowTerm,
} from '../schema/tree.ts';
import { unify } from './coercion.ts';
import { rowOf, rowOfRange } from './composites.ts';
import { bindExpression } from './expressions.ts';
import { bindItem } from './from.ts';
import { bindJsonTable } from './json-queries.ts';
import { bindOwnRelation, bindSystemRelation, derivedSource, type Source } from './relations.ts';
import type { Range, Scope } from './scope.ts';
import { bindQuery } from './select.ts';
import { nameNodes, resolvedNode, type Surroundings, sortNodes, termNode, windowDefinition } from './stored-terms.ts';

export const JOIN_TYPES = { inner: 'JOIN_INNER', left: 'JOIN_LEFT', right: 'JOIN_RIGHT', full: 'JOIN_FULL' } as const;
export const LOCK_WAITS = { nowait: 'LockWaitError', 'skip locked': 'LockWaitSkip' } as const;
export const LOCK_STRENGTHS = {
  'key share': 'LCS_FORKEYSHARE',
  share: 'LCS_FORSHARE',
  'no key update': 'LCS_FORNOKEYUPDATE',
  update: 'LCS_FORUPDATE',
} as const;

export const SET_KINDS = {
  rollup: 'GROUPING_SET_ROLLUP',
  cube: 'GROUPING_SET_CUBE',
  sets: 'GROUPING_SET_SETS',
} as const;

const SET_OPERATIONS = { union: 'SETOP_UNION', intersect: 'SETOP_INTERSECT', except: 'SETOP_EXCEPT' } as const;

type Leaf = Exclude<SourceTree, JoinSource>;

/** One use of a stored query. Its sources are noted as they are bound, which is before any column of theirs is. */
export class StoredQueryNodes implements Surroundings {
  private readonly joins = new Map<SourceId | undefined, JoinSource>();
  private readonly bound = new Map<
    SourceId | undefined,
    { source: Source; valueAt(position: number): Expression | undefined }
  >();
  private readonly aliases = new Map<SourceId, string>();

  constructor(private readonly root: Scope) {}

  column({ source, position }: ColumnTerm, scope: Scope): Expression {
    const join = this.joins.get(source);
    if (!join) {
      const column = this.bound.get(source)?.valueAt(position);
      if (!column) throw unsupported('a view of a system column that this version of Stint lacks');
      return column;
    }
    scope.binding.countNodes(2);
    const { left, right } = join.using[position];
    const args = unify([this.column(left, scope), this.column(right, scope)], 'JOIN/USING', scope.binding);
    return join.type === 'full' ? { kind: 'coalesce', args, type: args[0].type } : args[join.type === 'right' ? 1 : 0];
  }

  tableOid({ source }: TableOidTerm): Expression {
    return this.bound.get(source)?.source.ranges[0].tableOid?.() as Expression;
  }

  /** The range in scope is asked, since only it knows whether an outer join may have left the row out. */
  wholeRow({ source, fields }: WholeRowTerm, scope: Scope): Expression {
    const named = fields?.map(({ name, value }) => ({ name, value: bindExpression(this.term(value), scope) }));
    const values = this.bound.get(source)?.source.ranges[0].values;
    if (named && !values) return rowOf(named);
    let range = scope.ranges.find((candidate) => candidate.values === values);
    for (let outer = scope.parent; outer && !range; outer = outer.parent) {
      range = outer.ranges.find((candidate) => candidate.values === values);
    }
    invariant(range, 'a stored row is of a source in scope');
    return rowOfRange({ ...range, values: named ?? range.values }, scope);
  }

  query(tree: QueryTree): Node {
    return { SelectStmt: this.statement(tree) };
  }

  /** For a term whose one source is a table that has been bound already. */
  termOver(term: Term, id: SourceId, range: Range, valueAt: (position: number) => Expression): Node {
    this.bound.set(id, { source: { plan: oneRow(), ranges: [range] }, valueAt });
    return this.term(term);
  }

  private readonly term = (term: Term): Node => termNode(term, this);

  private readonly listItem = (term: Term): Node =>
    term.kind === 'output' ? { A_Const: { ival: { ival: term.position + 1 } } } : this.term(term);

  private readonly groupItem = (item: GroupItem): Node => {
    if (item.kind !== 'groupingSet') return this.listItem(item);
    const content = item.items.map(this.groupItem);
    if (item.form !== 'list') return { GroupingSet: { kind: SET_KINDS[item.form], content } };
    return { RowExpr: { args: content, row_format: 'COERCE_IMPLICIT_CAST' } };
  };

  statement(tree: QueryTree): SelectStmt {
    const ctes = tree.with?.queries.map(
      ({ name, columns, materialised, query, search, cycle }): Node => ({
        CommonTableExpr: {
          ctename: name,
          aliascolnames: columns && nameNodes(columns),
          ctematerialized: materialised ? 'CTEMaterializeAlways' : 'CTEMaterializeDefault',
          ctequery: this.query(query),
          search_clause: search && {
            search_breadth_first: search.isBreadthFirst,
            search_col_list: nameNodes(search.by),
            search_seq_column: search.column,
          },
          cycle_clause: cycle && {
            cycle_col_list: nameNodes(cycle.by),
            cycle_mark_column: cycle.column,
            cycle_mark_value: this.term(cycle.marks[0]),
            cycle_mark_default: this.term(cycle.marks[1]),
            cycle_path_column: cycle.path,
          },
        },
      }),
    );
    return {
      withClause: ctes && { ctes, recursive: tree.with?.recursive },
      ...this.body(tree),
      sortClause: tree.order && sortNodes(tree.order, this.listItem),
      limitOffset: tree.offset && this.term(tree.offset),
      limitCount: tree.limit && this.term(tree.limit),
      limitOption: tree.withTies ? 'LIMIT_OPTION_WITH_TIES' : undefined,
    };
  }

  private body(tree: QueryTree): SelectStmt {
    if (tree.kind === 'select') return this.select(tree);
    if (tree.kind === 'values')
      return { valuesLists: tree.rows.map((row) => ({ List: { items: row.map(this.term) } })) };
    return {
      op: SET_OPERATIONS[tree.kind],
      all: tree.all,
      larg: this.statement(tree.left),
      rarg: this.statement(tree.right),
    };
  }

  private select({
    distinct,
    outputs,
    from,
    where,
    groups,
    hasDistinctSets,
    having,
    windows,
    locks,
  }: SelectTree): SelectStmt {
    const taken = new NamePool();
    return {
      fromClause: from.map((source) => this.source(source, taken)),
      distinctClause: distinct && (distinct.length > 0 ? distinct.map(this.listItem) : [{} as Node]),
      targetList: outputs.map(({ name, value }) => ({ ResTarget: { name, val: this.term(value) } })),
      whereClause: where && this.term(where),
      groupClause: groups?.map(this.groupItem),
      groupDistinct: hasDistinctSets,
      havingClause: having && this.term(having),
      windowClause: windows?.map((window) => ({ WindowDef: { name: window.name, ...windowDefinition(window, this) } })),
      lockingClause: locks?.map(({ source, strength, whenLocked }) => ({
        LockingClause: {
          lockedRels: [{ RangeVar: { relname: this.aliases.get(source) } }],
          strength: LOCK_STRENGTHS[strength],
          waitPolicy: whenLocked && LOCK_WAITS[whenLocked],
        },
      })),
    };
  }

  private source(tree: SourceTree, taken: NamePool): Node {
    if (tree.kind === 'join') return this.join(tree, taken);
    const own = tree.kind === 'relation' ? this.relation(tree.relation).name : 'name' in tree ? tree.name : undefined;
    // A rename may have given two of them the same name.
    const aliasname = taken.take(tree.alias ?? own ?? 'unnamed_subquery');
    this.aliases.set(tree.id, aliasname);
    const isRenamed = tree.kind !== 'relation' && tree.kind !== 'system' && tree.renamed;
    const inner = this.leaf(tree, { aliasname, colnames: isRenamed ? nameNodes(tree.columns) : undefined });
    const bind = (scope: Scope): Source => {
      const source = bindItem(inner, scope);
      const { columns } = source.plan;
      const named = (name: string): PlanColumn => columns.find((column) => column.name === name) as PlanColumn;
      let own = tree.kind === 'system' ? tree.fields.map(named) : columns;
      // The function's type may have gained fields, which come before the number.
      if (tree.kind === 'function' && tree.ordinality)
        own = [...own.slice(0, tree.columns.length - 1), ...own.slice(-1)];
      const [{ inner: merged, values }] = source.ranges;
      const valueAt = (position: number): Expression | undefined =>
        merged ? values[position].value : own[position] && reference(own[position]);
      this.bound.set(tree.id, { source, valueAt });
      return source;
    };
    return resolvedNode({ bind, inner });
  }

  private relation(oid: number): Relation {
    return this.root.binding.env.schema.find(oid) as Relation;
  }

  private leaf(tree: Leaf, alias: Alias): Node {
    switch (tree.kind) {
      case 'relation': {
        const relation = resolvedNode({
          bind: (scope) => bindOwnRelation(this.relation(tree.relation), alias, !tree.only, scope),
        });
        if (!tree.sample) return relation;
        const { method, percentage, seed } = tree.sample;
        const [args, repeatable] = [[this.term(percentage)], seed && this.term(seed)];
        return { RangeTableSample: { relation, method: nameNodes([method]), args, repeatable } };
      }
      case 'system': {
        const relation = this.root.binding.env.systemRelation(tree.schema, tree.name);
        if (!relation) throw unsupported(`the system catalog "${tree.schema}.${tree.name}"`);
        return resolvedNode({ bind: (scope) => bindSystemRelation(relation, alias, scope, true) });
      }
      case 'common':
        return { RangeVar: { relname: tree.name, alias } };
      case 'derived':
        return { RangeSubselect: { lateral: tree.lateral, subquery: this.query(tree.query), alias } };
      case 'function':
        return this.functions(tree, alias);
      case 'jsonTable': {
        const call = { form: tree.form, args: tree.args.map((arg) => this.term(arg)) };
        return resolvedNode({
          bind: (scope) => bindJsonTable(call, alias, scope),
          inner: { List: { items: call.args } },
        });
      }
    }
  }

  private functions({ calls, ordinality, types, columns }: FunctionSource, alias: Alias): Node {
    const functions = calls.map((call) => ({ List: { items: [this.term(call)] } }));
    const coldeflist = types?.map(({ type, typmod }, i) => ({
      ColumnDef: { colname: columns[i], typeName: { typeOid: type, typemod: typmod } },
    }));
    const names = types ? undefined : nameNodes(columns);
    return { RangeFunction: { functions, ordinality, coldeflist, alias: { ...alias, colnames: names } } };
  }

  private join(tree: JoinSource, taken: NamePool): Node {
    this.joins.set(tree.id, tree);
    const equalities = tree.using.map(
      ({ left, right }): Term => ({ kind: 'operator', symbol: '=', args: [left, right] }),
    );
    const on: Term | undefined = equalities.length > 0 ? { kind: 'and', args: equalities } : tree.on;
    const [larg, rarg] = [this.source(tree.left, taken), this.source(tree.right, taken)];
    const join = { jointype: JOIN_TYPES[tree.type], larg, rarg, quals: on && this.term(on) };
    if (tree.alias === undefined) return { JoinExpr: join };
    const inner = { JoinExpr: { ...join, alias: { aliasname: taken.take(tree.alias) } } };
    const bind = (scope: Scope): Source => {
      const source = bindItem(inner, scope);
      this.bound.set(tree.id, { source, valueAt: () => undefined });
      return source;
    };
    return resolvedNode({ bind, inner });
  }
}

/** A statement that runs the stored query. */
export function statementOf({ tree }: StoredQuery): Node {
  const bind = (scope: Scope): Source => {
    const query = bindQuery(new StoredQueryNodes(scope).query(tree), scope);
    return derivedSource(
      query,
      query.outputs.map(({ name }) => name),
      {},
      scope,
    );
  };
  const targetList = [{ ResTarget: { val: { ColumnRef: { fields: [{ A_Star: {} }] } } } }];
  return { SelectStmt: { targetList, fromClause: [resolvedNode({ bind })], op: 'SETOP_NONE' } };
}
