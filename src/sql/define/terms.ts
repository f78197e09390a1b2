// From the parser's expressions to stored terms.

import type { A_Const, A_Indirection, CaseExpr, ColumnRef, Node, SubLink, TypeCast } from '@pgsql/types';
import { invariant, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { resolveCollation } from '../bind/collation-names.ts';
import { isComparison } from '../bind/comparisons.ts';
import { CTID } from '../bind/ctid.ts';
import { describeSyntax, valueFunctionName } from '../bind/expressions.ts';
import { jsonCallOf } from '../bind/json-syntax.ts';
import { builtinName, nameParts, resolveTypeName } from '../bind/names.ts';
import { leadingSubscripts } from '../bind/subscripts.ts';
import { TABLE_OID } from '../bind/table-oid.ts';
import type { Expression } from '../plan/expression.ts';
import type { ColumnTerm, Term, TestTerm } from '../schema/tree.ts';
import { constantTerm, NODE_BYTES } from '../schema/tree-walk.ts';
import { isStackable } from '../types/introspection.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf, type Type } from '../types/type.ts';
import { resolveCall } from './calls.ts';
import { resolveJsonCall } from './json.ts';
import { comparedWith, resolveOperator } from './operators.ts';
import { resolveQuery } from './queries.ts';
import { findColumn, findItem, type NamedTerm, offered, type Place, requireItem, type Typed } from './resolution.ts';

const SUBQUERY_FORMS = {
  EXPR_SUBLINK: 'scalar',
  EXISTS_SUBLINK: 'exists',
  ARRAY_SUBLINK: 'array',
  ANY_SUBLINK: 'any',
  ALL_SUBLINK: 'all',
} as const;

/** As it was written, before its place converts it. */
export function operand(node: Node | undefined, place: Place): Typed {
  invariant(node, 'the parser gave an expression');
  const { resolution } = place;
  resolution.grow();
  if ('A_Const' in node) return resolveLiteral(node, place);
  if ('CollateClause' in node) {
    const { term, type } = convertedOperand(node.CollateClause.arg, place);
    return {
      term: {
        kind: 'collate',
        collation: resolveCollation(resolution.env, nameParts(node.CollateClause.collname)),
        args: [term],
      },
      type,
    };
  }
  const type = resolution.typeOf(node);
  if ('TypeCast' in node && type === Types.unknown) return operand(node.TypeCast.arg, place);
  return { term: resolveNode(node, type, place), type };
}

function convertedOperand(node: Node | undefined, place: Place): Typed {
  return place.resolution.convert(operand(node, place), node && place.resolution.wantedType(node));
}

/** With the conversion that its place needs. */
export function converted(node: Node | undefined, place: Place): Term {
  return convertedOperand(node, place).term;
}

/** Without that conversion, except that a literal is read as the type that its place needs. */
export function settled(node: Node | undefined, place: Place): Typed {
  return place.resolution.settle(operand(node, place), node && place.resolution.wantedType(node));
}

function resolveLiteral(node: { A_Const: A_Const }, { resolution }: Place): Typed {
  const bound = resolution.trace.values.get(node);
  invariant(bound?.kind === 'constant', 'a literal is bound as a constant');
  const { value, type } = bound;
  // A long text is refused before it is copied.
  const leastBytes = typeof value === 'string' ? 2 * value.length : 0;
  resolution.grow(leastBytes);
  const term = constantTerm(value, type);
  resolution.grow((term.value?.length ?? 0) - leastBytes);
  return { term, type, literal: type === Types.unknown ? (value as string | null) : undefined };
}

function resolveNode(node: Node, type: Type, place: Place): Term {
  const all = (nodes: readonly Node[] = []): Term[] => nodes.map((arg) => converted(arg, place));
  const test = (is: string, arg: Node | undefined): Term => ({
    kind: 'test',
    is: is.slice('IS_'.length).replace('_', ' ').toLowerCase() as TestTerm['is'],
    args: [settled(arg, place).term],
  });
  const argument = 'ColumnRef' in node || 'ParamRef' in node ? resolveArgument(node, place) : undefined;
  if (argument) return argument;
  const { meanings, fieldCalls } = place.resolution.trace;
  const meaning = meanings.get(Object.values(node)[0]);
  if (meaning) return operand(meaning, place).term;
  if ('FuncCall' in node && fieldCalls.has(node.FuncCall)) {
    const { args = [], funcname } = node.FuncCall;
    return resolveIndirection({ arg: args[0], indirection: funcname }, place).term;
  }
  if ('ColumnRef' in node) return resolveColumn(node.ColumnRef, type, place);
  if ('A_Expr' in node) return resolveOperator(node.A_Expr, place);
  if ('FuncCall' in node) return resolveCall(node.FuncCall, place);
  if ('TypeCast' in node) return resolveCast(node.TypeCast, place);
  if ('CaseExpr' in node) return resolveCase(node.CaseExpr, type, place);
  if ('SubLink' in node) return resolveSubquery(node.SubLink, place);
  if ('A_Indirection' in node) return resolveIndirection(node.A_Indirection, place).term;
  if ('NullTest' in node) return test(node.NullTest.nulltesttype ?? 'IS_NULL', node.NullTest.arg);
  if ('BooleanTest' in node) return test(node.BooleanTest.booltesttype ?? 'IS_TRUE', node.BooleanTest.arg);
  if ('A_ArrayExpr' in node) return { kind: 'array', args: all(node.A_ArrayExpr.elements) };
  if ('GroupingFunc' in node) return { kind: 'grouping', args: all(node.GroupingFunc.args) };
  if ('CoalesceExpr' in node) return { kind: 'coalesce', args: all(node.CoalesceExpr.args) };
  if ('MinMaxExpr' in node) {
    return { kind: node.MinMaxExpr.op === 'IS_GREATEST' ? 'greatest' : 'least', args: all(node.MinMaxExpr.args) };
  }
  if ('BoolExpr' in node) {
    const kind = ({ AND_EXPR: 'and', OR_EXPR: 'or', NOT_EXPR: 'not' } as const)[node.BoolExpr.boolop ?? 'AND_EXPR'];
    return { kind, args: all(node.BoolExpr.args) };
  }
  if ('RowExpr' in node) {
    const { resolution } = place;
    const field = (arg: Node): Term => {
      const wanted = resolution.wantedType(arg);
      const typmod = resolution.trace.fieldValues.get(resolution.trace.values.get(arg) as Expression);
      if (typmod !== undefined) return resolution.convert(operand(arg, place), wanted, typmod).term;
      return (wanted === Types.text ? operand : settled)(arg, place).term;
    };
    const args = (node.RowExpr.args ?? []).flatMap(
      (arg) => expandStar(arg, place)?.map(({ term }) => term) ?? field(arg),
    );
    return { kind: 'row', args };
  }
  if ('SQLValueFunction' in node) {
    const { op, typmod = 0 } = node.SQLValueFunction;
    const precision = op?.endsWith('_N') ? typmod : undefined;
    return { kind: 'keyword', name: valueFunctionName(node.SQLValueFunction), precision };
  }
  const json = jsonCallOf(node, place.resolution.env);
  if (json) return resolveJsonCall(json, type, place);
  throw unsupported(`${describeSyntax(node)} in a definition`);
}

function parameterTerm(index: number, { resolution }: Place): Term {
  for (let number = 1; number <= LIMITS.routineParameters; number++)
    if (resolution.env.variables?.numbered(number)?.index === index) return { kind: 'parameter', number };
  throw unsupported('a parameter in a definition');
}

/** An argument of the routine whose body is being stored, or a field of one. */
function resolveArgument(node: Node, place: Place): Term | undefined {
  const { resolution } = place;
  const { variables } = resolution.env;
  const value = variables && resolution.trace.values.get(node);
  const row = value?.kind === 'call' ? value.args[0] : value;
  if (!variables || row?.kind !== 'parameter') return undefined;
  const term = parameterTerm(row.index, place);
  if (row === value || !('ColumnRef' in node)) return term;
  return { kind: 'field', args: [term], field: nameParts(node.ColumnRef.fields).at(-1) as string };
}

function resolveColumn({ fields = [] }: ColumnRef, type: Type, place: Place): Term {
  const parts = nameParts(fields);
  const [name, alias, namespace] = parts.toReversed();
  const isStar = 'A_Star' in fields[fields.length - 1];
  const column =
    alias === undefined
      ? findColumn(place, name)
      : !isStar && requireItem(place, alias, namespace).columns.find((candidate) => candidate.name === name);
  if (column) return column.term;
  if (name === CTID && type === Types.tid) throw unsupported('ctid in a definition');
  if (name === 'xmax' && type === Types.xid) throw unsupported('xmax in a definition');
  if (name === TABLE_OID && type === Types.oid) return tableOidTerm(alias, namespace, place);
  const item = requireItem(place, alias ?? name, namespace);
  invariant(item.whole, 'whatever has an alias has a whole row');
  if (item.whole.kind === 'wholeRow' && item.whole.fields) place.resolution.grow(item.columns.length * NODE_BYTES);
  if (type.fields && item.whole.kind === 'wholeRow') place.resolution.rows.set(type.fields, item);
  return item.whole;
}

function tableOidTerm(alias: string | undefined, namespace: string | undefined, place: Place): Term {
  const { whole } =
    (alias === undefined
      ? place.items.find((item) => item.hasTableOid && !item.qualifiedOnly)
      : requireItem(place, alias, namespace)) ?? {};
  if (!whole && place.parent) return tableOidTerm(alias, namespace, place.parent);
  if (whole?.kind !== 'wholeRow' || !whole.source) throw unsupported("tableoid in a table's own expression");
  return { kind: 'tableOid', source: whole.source };
}

/** The values that `*`, `alias.*` or `(row).*` stands for, if the node is one of these. */
export function expandStar(node: Node | undefined, place: Place): readonly NamedTerm[] | undefined {
  const endsInStar = (parts: Node[] | undefined): parts is Node[] => !!parts && 'A_Star' in parts[parts.length - 1];
  const { resolution } = place;
  if (node && 'ColumnRef' in node && endsInStar(node.ColumnRef.fields)) {
    const alias = nameParts(node.ColumnRef.fields).at(-2);
    const argument =
      alias === undefined || findItem(place, alias) ? undefined : resolution.env.variables?.named([alias], false);
    if (argument) {
      const row = { term: parameterTerm(argument.variable.index, place), type: argument.variable.type };
      return (row.type.fields ?? []).map(({ name }, index) => ({ name, ...fieldOf(row, index, place) }));
    }
    const columns =
      alias === undefined
        ? offered(place.items)
        : requireItem(place, alias, nameParts(node.ColumnRef.fields).at(-3)).columns;
    for (const _ of columns) resolution.grow();
    return columns;
  }
  if (!node || !('A_Indirection' in node) || !endsInStar(node.A_Indirection.indirection)) return undefined;
  const { arg, indirection } = node.A_Indirection;
  const before = resolution.sizeBytes;
  const row = resolveIndirection({ arg, indirection: indirection.slice(0, -1) }, place);
  const fields = baseOf(row.type).fields ?? [];
  resolution.grow((resolution.sizeBytes - before) * fields.length);
  return fields.map(({ name }, index) => ({ name, ...fieldOf(row, index, place) }));
}

function fieldOf({ term, type: own }: Typed, index: number, { resolution }: Place): Typed {
  const type = baseOf(own);
  const fields = type.fields ?? [];
  const item = resolution.rows.get(fields);
  const column = item?.columns[index].term as ColumnTerm | undefined;
  if (column && term.kind === 'wholeRow') return { term: column, type: fields[index].type };
  const { name, position = 0 } = fields[index];
  const field = type.declaredBy ? { relation: type.declaredBy, position } : name;
  return { term: { kind: 'field', args: [term], field }, type: fields[index].type };
}

function resolveIndirection({ arg, indirection = [] }: A_Indirection, place: Place): Typed {
  let value = operand(arg, place);
  let isSlice = false;
  for (const [i, step] of indirection.entries()) {
    place.resolution.grow();
    const { term } = value;
    const type = baseOf(value.type);
    if ('A_Indices' in step) {
      const { is_slice, lidx, uidx } = step.A_Indices;
      const isChained = (i > 0 && term.kind === 'subscript') || undefined;
      if (!isChained) isSlice = leadingSubscripts(indirection.slice(i)).some((indices) => indices.is_slice);
      const [written, upper] = [lidx, uidx].map((index) => index && settled(index, place).term);
      const lower = isSlice && !is_slice ? constantTerm(1, Types.int4) : written;
      value = {
        term: { kind: 'subscript', args: [term], isSlice, isChained, lower, upper },
        type: isSlice || isChained ? type : (type.element ?? type),
      };
    } else {
      const [name] = nameParts([step]);
      value = fieldOf(value, type.fields?.findIndex((field) => field.name === name) ?? -1, place);
    }
  }
  return value;
}

function resolveCast({ arg, typeName = {} }: TypeCast, place: Place): Term {
  const { resolution } = place;
  const { type, typmod } = resolveTypeName(typeName, resolution.env);
  if (type === Types.record && arg && 'A_Const' in arg && arg.A_Const.isnull) return constantTerm(null, type);
  if (!arg || !('A_ArrayExpr' in arg)) return resolution.convert(operand(arg, place), type, typmod).term;
  const elements = arg.A_ArrayExpr.elements ?? [];
  const { element } = type;
  const isNested =
    !element?.element && elements.some((item) => 'A_ArrayExpr' in item || isStackable(resolution.typeOf(item)));
  const args = elements.map((item) => {
    if (!element) return converted(item, place);
    if (isNested && 'A_ArrayExpr' in item) return resolveCast({ arg: item, typeName }, place);
    return resolution.convert(operand(item, place), isNested ? type : element).term;
  });
  const array: Term = { kind: 'array', args };
  if (type.element && typmod < 0 && args.length > 0) return array;
  return { kind: 'cast', from: type.oid, type: type.oid, typmod, args: [array] };
}

function resolveCase({ arg, args = [], defresult }: CaseExpr, type: Type, place: Place): Term {
  const { resolution } = place;
  const subject = arg && resolution.settle(operand(arg, place), Types.text);
  const arms = args.flatMap((node) => ('CaseWhen' in node ? [node.CaseWhen] : []));
  const when = (node: Node | undefined): Term => {
    if (!subject) return converted(node, place);
    const value = operand(node, place);
    return value.literal === undefined ? value.term : comparedWith(value, subject.type, resolution);
  };
  const nothing = { term: constantTerm(null, Types.unknown), type: Types.unknown, literal: null };
  return {
    kind: 'case',
    subject: subject?.term,
    arms: arms.map(({ expr, result }) => ({ when: when(expr), result: converted(result, place) })),
    otherwise: defresult ? converted(defresult, place) : resolution.convert(nothing, type).term,
  };
}

/** The fields of a row constructor, each as it was written. */
export function rowOperands(node: Node | undefined, place: Place): Typed[] | undefined {
  if (!node || !('RowExpr' in node)) return undefined;
  return (node.RowExpr.args ?? []).flatMap((arg) => expandStar(arg, place) ?? operand(arg, place));
}

function resolveSubquery({ subLinkType, testexpr, operName, subselect }: SubLink, place: Place): Term {
  const form = SUBQUERY_FORMS[subLinkType as keyof typeof SUBQUERY_FORMS];
  const { query, types } = resolveQuery(subselect, place);
  if (!testexpr) return { kind: 'subquery', form, args: [], query };
  const symbol = operName ? builtinName(operName) : '=';
  if (!isComparison(symbol)) return { kind: 'subquery', form, symbol, args: [converted(testexpr, place)], query };
  const tested = rowOperands(testexpr, place) ?? [operand(testexpr, place)];
  const args = tested.map((value, i) =>
    value.type.fields ? value.term : comparedWith(value, types[i], place.resolution),
  );
  return { kind: 'subquery', form, symbol, args, query };
}
