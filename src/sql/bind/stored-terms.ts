// Hands stored terms to the binder in the parser's shapes, so that one binder serves statements and definitions.
// What the tree has resolved never goes back to a name: it becomes a `Resolved` node, which binds itself.

import type { FuncCall, Node, SQLValueFunctionOp, WindowDef } from '@pgsql/types';
import { spend } from '../../base/task.ts';
import { constant } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { currentFields } from '../schema/declared-types.ts';
import type {
  CallTerm,
  CastTerm,
  ColumnTerm,
  ConstantTerm,
  FieldTerm,
  JsonTerm,
  QueryTree,
  SortTerm,
  SubqueryTerm,
  TableOidTerm,
  Term,
  WholeRowTerm,
  WindowTerm,
} from '../schema/tree.ts';
import { readValue } from '../schema/tree-walk.ts';
import { baseOf } from '../types/type.ts';
import { coerce } from './coercion.ts';
import { withCollation } from './collations.ts';
import { bindArray, bindField, bindRow } from './composites.ts';
import { checkDomains } from './domains.ts';
import { bindExpression } from './expressions.ts';
import type { OperatorNode } from './extension-names.ts';
import { bindJsonCall } from './json-constructors.ts';
import { columnNamesOf } from './relations.ts';
import type { Scope } from './scope.ts';
import type { CallNode } from './stored-calls.ts';

/** Stands among the parser's nodes, though no text parses to one. */
export interface Resolved<Bound> {
  bind(scope: Scope): Bound;
  /** Whether it costs no more to bind than a literal. */
  readonly isConstant?: boolean;
  /** Any of the parser's nodes that `bind` goes on to bind. */
  readonly inner?: Node;
}

export function resolvedNode<Bound>(resolved: Resolved<Bound>): Node {
  return { Resolved: resolved } as unknown as Node;
}

export function resolvedIn<Bound>(node: Node): Resolved<Bound> | undefined {
  return (node as { Resolved?: Resolved<Bound> }).Resolved;
}

/** What the columns and subqueries of a term mean. */
export interface Surroundings {
  column(term: ColumnTerm, scope: Scope): Expression;
  wholeRow(term: WholeRowTerm, scope: Scope): Expression;
  /** Only a query's terms can have one. */
  tableOid?(term: TableOidTerm): Expression;
  query(tree: QueryTree): Node;
}

/** The parser's `frameOptions`. The bit for a frame's end is twice that for its start. */
export const FRAME_BITS = {
  written: 0x1,
  between: 0x10,
  modes: { range: 0x2, rows: 0x4, groups: 0x8 },
  edges: {
    'unbounded preceding': 0x20,
    'unbounded following': 0x80,
    'current row': 0x200,
    preceding: 0x800,
    following: 0x2000,
  },
  exclusions: { 'current row': 0x8000, group: 0x10000, ties: 0x20000 },
};

const SUBLINKS = {
  scalar: 'EXPR_SUBLINK',
  exists: 'EXISTS_SUBLINK',
  array: 'ARRAY_SUBLINK',
  any: 'ANY_SUBLINK',
  all: 'ALL_SUBLINK',
} as const;

export function nameNodes(names: readonly string[]): Node[] {
  return names.map((sval) => ({ String: { sval } }));
}

function bindConstant({ type: oid, value }: ConstantTerm, { binding }: Scope): Expression {
  const type = binding.env.schema.type(oid);
  return checkDomains(constant(value === null ? null : readValue(value, type), type), binding);
}

export function termNode(term: Term, around: Surroundings): Node {
  spend(3);
  const node = (part: Term | undefined): Node | undefined => part && termNode(part, around);
  const nodes = (parts: readonly Term[]): Node[] => parts.map((part) => termNode(part, around));
  switch (term.kind) {
    case 'constant':
      return resolvedNode({ bind: (scope) => bindConstant(term, scope), isConstant: true });
    case 'column':
      return resolvedNode({ bind: (scope) => around.column(term, scope) });
    case 'tableOid':
      return resolvedNode({ bind: () => around.tableOid?.(term) as Expression });
    case 'wholeRow':
      return resolvedNode({ bind: (scope) => around.wholeRow(term, scope) });
    case 'output':
      return resolvedNode({ bind: (scope) => scope.ranges[0].values[term.position].value });
    case 'cast':
      return castNode(term, around);
    case 'collate': {
      const inner = termNode(term.args[0], around);
      return resolvedNode({ bind: (scope) => withCollation(bindExpression(inner, scope), term.collation) });
    }
    case 'operator': {
      const kind = term.quantifier ? (term.quantifier === 'any' ? 'AEXPR_OP_ANY' : 'AEXPR_OP_ALL') : 'AEXPR_OP';
      const [rexpr, lexpr] = nodes(term.args).reverse();
      const named: OperatorNode = { name: nameNodes([term.symbol]), extensionOid: term.extension ?? 0 };
      return { A_Expr: { kind, ...named, lexpr, rexpr } };
    }
    case 'distinct':
    case 'nullif': {
      const [lexpr, rexpr] = nodes(term.args);
      return { A_Expr: { kind: term.kind === 'nullif' ? 'AEXPR_NULLIF' : 'AEXPR_DISTINCT', lexpr, rexpr } };
    }
    case 'and':
    case 'or':
    case 'not':
      return { BoolExpr: { boolop: `${upperCase(term.kind)}_EXPR`, args: nodes(term.args) } };
    case 'test': {
      const arg = node(term.args[0]);
      const is = `IS_${term.is.toUpperCase().replace(' ', '_')}`;
      return term.is.endsWith('null')
        ? { NullTest: { arg, nulltesttype: is as 'IS_NULL' } }
        : { BooleanTest: { arg, booltesttype: is as 'IS_TRUE' } };
    }
    case 'coalesce':
      return { CoalesceExpr: { args: nodes(term.args) } };
    case 'grouping':
      return { GroupingFunc: { args: nodes(term.args) } };
    case 'greatest':
    case 'least':
      return { MinMaxExpr: { op: `IS_${upperCase(term.kind)}`, args: nodes(term.args) } };
    case 'array':
      return { A_ArrayExpr: { elements: nodes(term.args) } };
    case 'row':
      if (!term.fieldsOf) return { RowExpr: { args: nodes(term.args) } };
      return resolvedNode({
        bind: (scope) => bindRow({ args: nodes(currentFields(term, scope.binding.env.schema)) }, scope),
      });
    case 'parameter':
      return { ParamRef: { number: term.number } };
    case 'keyword': {
      const op = `SVFOP_${term.name.toUpperCase()}${term.precision === undefined ? '' : '_N'}` as SQLValueFunctionOp;
      return { SQLValueFunction: { op, typmod: term.precision } };
    }
    case 'case': {
      const args = term.arms.map(({ when, result }) => ({ CaseWhen: { expr: node(when), result: node(result) } }));
      return { CaseExpr: { arg: node(term.subject), args, defresult: node(term.otherwise) } };
    }
    case 'subscript': {
      const step = { A_Indices: { is_slice: term.isSlice, lidx: node(term.lower), uidx: node(term.upper) } };
      const arg = termNode(term.args[0], around);
      if (!term.isChained || !('A_Indirection' in arg)) return { A_Indirection: { arg, indirection: [step] } };
      return {
        A_Indirection: { arg: arg.A_Indirection.arg, indirection: [...(arg.A_Indirection.indirection ?? []), step] },
      };
    }
    case 'field':
      return fieldNode(term, around);
    case 'call':
      return callNode(term, around);
    case 'json': {
      const aggregate = term.form.name.endsWith('agg') ? aggregateClauses(term, around) : undefined;
      const call = { form: term.form, args: nodes(term.args), aggregate };
      return resolvedNode({ bind: (scope) => bindJsonCall(call, scope), inner: { List: { items: call.args } } });
    }
    case 'subquery':
      return subqueryNode(term, around);
  }
}

function upperCase<Word extends string>(word: Word): Uppercase<Word> {
  return word.toUpperCase() as Uppercase<Word>;
}

function castNode({ type: oid, typmod, args: [arg] }: CastTerm, around: Surroundings): Node {
  const inner = termNode(arg, around);
  const bind = (scope: Scope): Expression => {
    const type = scope.binding.env.schema.type(oid);
    let value: Expression;
    if (arg.kind === 'constant') value = bindConstant(arg, scope);
    else if (arg.kind === 'array' && arg.args.length === 0) value = bindArray({}, scope, baseOf(type).element);
    else value = bindExpression(inner, scope);
    return coerce(value, type, 'explicit', scope.binding, typmod);
  };
  return resolvedNode({ bind, isConstant: arg.kind === 'constant' });
}

function fieldNode({ args: [row], field }: FieldTerm, around: Surroundings): Node {
  const inner = termNode(row, around);
  const bind = (scope: Scope): Expression => {
    const { schema } = scope.binding.env;
    const name = typeof field === 'string' ? field : columnNamesOf(schema, field.relation)[field.position];
    return bindField(bindExpression(inner, scope), name ?? '');
  };
  return resolvedNode({ bind });
}

export function sortNodes(order: readonly SortTerm[], node: (value: Term) => Node): Node[] {
  return order.map(({ value, descending, nullsFirst }) => ({
    SortBy: {
      node: node(value),
      sortby_dir: descending ? 'SORTBY_DESC' : 'SORTBY_ASC',
      sortby_nulls: nullsFirst ? 'SORTBY_NULLS_FIRST' : 'SORTBY_NULLS_LAST',
    },
  }));
}

const STORED_CALL = { isStored: true };

/** Whether the call is part of a stored definition. */
export function isStoredCall(node: FuncCall): boolean {
  return 'isStored' in node;
}

function aggregateClauses({ order, filter, window }: CallTerm | JsonTerm, around: Surroundings): FuncCall {
  return {
    agg_order: order && sortNodes(order, (value) => termNode(value, around)),
    agg_filter: filter && termNode(filter, around),
    over: typeof window === 'string' ? { name: window } : window && windowDefinition(window, around),
  };
}

function callNode(term: CallTerm, around: Surroundings): Node {
  const { argumentNames = [], syntax } = term;
  const node = (value: Term): Node => termNode(value, around);
  const args = term.args.map((arg, i) => {
    const name = argumentNames[i - term.args.length + argumentNames.length];
    return name === undefined ? node(arg) : { NamedArgExpr: { name, arg: node(arg) } };
  });
  // No stored routine may come to hide a built-in function.
  const isBare = term.routine !== undefined || term.name.includes('.');
  return {
    FuncCall: {
      funcname: nameNodes(isBare ? [term.name] : ['pg_catalog', term.name]),
      routineOid: term.routine,
      args,
      ...STORED_CALL,
      agg_star: syntax === 'star',
      agg_within_group: syntax === 'within group',
      func_variadic: syntax === 'variadic',
      agg_distinct: term.distinct,
      ...aggregateClauses(term, around),
    } as CallNode,
  };
}

export function windowDefinition({ base, partition, order, frame }: WindowTerm, around: Surroundings): WindowDef {
  const node = (value: Term): Node => termNode(value, around);
  const { written, modes, edges, exclusions } = FRAME_BITS;
  const { mode = 'range', start, end, exclude } = frame ?? {};
  const bounds = edges[start?.edge ?? 'unbounded preceding'] | (edges[end?.edge ?? 'current row'] << 1);
  return {
    refname: base,
    partitionClause: partition.length > 0 ? partition.map(node) : undefined,
    orderClause: order.length > 0 ? sortNodes(order, node) : undefined,
    frameOptions: (frame ? written : 0) | modes[mode] | bounds | (exclude ? exclusions[exclude] : 0),
    startOffset: start?.offset && node(start.offset),
    endOffset: end?.offset && node(end.offset),
  };
}

function subqueryNode({ form, symbol, args, query }: SubqueryTerm, around: Surroundings): Node {
  if (form === 'row') {
    const rexpr = subqueryNode({ kind: 'subquery', form: 'scalar', args: [], query }, around);
    return {
      A_Expr: {
        kind: 'AEXPR_OP',
        name: nameNodes([symbol ?? '=']),
        lexpr: termNode({ kind: 'row', args }, around),
        rexpr,
      },
    };
  }
  const tested = args.length > 1 ? ({ kind: 'row', args } as const) : args.at(0);
  return {
    SubLink: {
      subLinkType: SUBLINKS[form],
      testexpr: tested && termNode(tested, around),
      operName: symbol === undefined ? undefined : nameNodes([symbol]),
      subselect: around.query(query),
    },
  };
}

/** Lets a value that is bound already stand in syntax that the binder makes up. */
export function valueNode(bind: () => Expression): Node {
  return resolvedNode({ bind });
}

/** A built-in operator over two such values. */
export function operation(symbol: string, left: Expression, right: Expression): Node {
  const named: OperatorNode = { name: nameNodes([symbol]), extensionOid: 0 };
  return { A_Expr: { kind: 'AEXPR_OP', ...named, lexpr: valueNode(() => left), rexpr: valueNode(() => right) } };
}
