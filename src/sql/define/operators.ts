// Operator syntax as stored terms. As in PostgreSQL, BETWEEN and IN are stored as the comparisons that they stand for.

import type { A_Expr, Node } from '@pgsql/types';
import { comparedTypes, isComparison } from '../bind/comparisons.ts';
import { operatorSymbol } from '../bind/extension-names.ts';
import { listItems } from '../bind/names.ts';
import { findCommonType } from '../functions/lookup/casts.ts';
import type { Term } from '../schema/tree.ts';
import { nodesOf } from '../schema/tree-walk.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { resolveQuery } from './queries.ts';
import type { Place, Resolution, Typed } from './resolution.ts';
import { converted, operand, rowOperands } from './terms.ts';

/** Up to here the alternatives of IN are nested as PostgreSQL nests them. More would make the tree too deep. */
const NESTED_ALTERNATIVES = 32;

/** One side of a comparison. A row constructor also has its fields, by which it compares with another. */
interface Side {
  readonly value: Typed;
  readonly fields?: readonly Typed[];
  /** For a subquery that gives a row: the types of its columns. */
  readonly rowTypes?: readonly Type[];
  /** What each further copy of it adds to the tree. */
  readonly sizeBytes: number;
}

function sideOf(node: Node | undefined, place: Place, opposite?: Side): Side {
  const before = place.resolution.sizeBytes;
  if (opposite?.fields && node && 'SubLink' in node && node.SubLink.subLinkType === 'EXPR_SUBLINK') {
    const { query, types } = resolveQuery(node.SubLink.subselect, place);
    const value: Typed = { term: { kind: 'subquery', form: 'row', args: [], query }, type: Types.record };
    return { value, rowTypes: types, sizeBytes: place.resolution.sizeBytes - before };
  }
  const fields = rowOperands(node, place);
  const value: Typed = fields
    ? { term: { kind: 'row', args: fields.map(({ term }) => term) }, type: place.resolution.typeOf(node as Node) }
    : operand(node, place);
  return { value, fields, sizeBytes: place.resolution.sizeBytes - before };
}

/** PostgreSQL compares varchar as text, and dates with timestamps as they are. */
function shownType(own: Type, other: Type): Type {
  const [type] = comparedTypes(own, other, '=');
  if (own.category === 'D') return own;
  return type === Types.varchar ? Types.text : type;
}

export function comparedWith(value: Typed, other: Type, resolution: Resolution): Term {
  if (value.type.fields || other.fields) return value.term;
  return resolution.convert(value, shownType(value.type, other)).term;
}

function pairOf(left: Typed, right: Typed, resolution: Resolution): Term[] {
  return [comparedWith(left, right.type, resolution), comparedWith(right, left.type, resolution)];
}

function connected(kind: 'and' | 'or', args: readonly Term[]): Term {
  return args.length === 1 ? args[0] : { kind, args };
}

/** The side as a value, where it is a row constructor that is compared with some other kind of row. */
function against({ value, fields }: Side, other: Type, resolution: Resolution): Typed {
  const types = other.fields;
  if (!fields || !types) return value;
  const args = fields.map((field, i) => resolution.settle(field, types[i]?.type).term);
  return { term: { kind: 'row', args }, type: value.type };
}

/** The symbol `distinct` stands for IS DISTINCT FROM. */
function comparison(symbol: string, left: Side, right: Side, resolution: Resolution): Term {
  const of = (args: readonly Term[]): Term =>
    symbol === 'distinct' ? { kind: symbol, args } : { kind: 'operator', symbol, args };
  const {
    fields: others,
    rowTypes,
    value: { term },
  } = right;
  if (left.fields && rowTypes && term.kind === 'subquery') {
    return { ...term, symbol, args: left.fields.map((field, i) => comparedWith(field, rowTypes[i], resolution)) };
  }
  if (!left.fields?.length || !others) {
    const sides = [against(left, right.value.type, resolution), against(right, left.value.type, resolution)];
    return of(pairOf(sides[0], sides[1], resolution));
  }
  const pairs = left.fields.map((field, i) => pairOf(field, others[i], resolution));
  if (symbol === '=' || symbol === '<>' || symbol === 'distinct' || pairs.length === 1) {
    return connected(symbol === '=' ? 'and' : 'or', pairs.map(of));
  }
  return of([0, 1].map((side) => ({ kind: 'row', args: pairs.map((pair) => pair[side]) })));
}

export function resolveOperator(node: A_Expr, place: Place): Term {
  const { resolution } = place;
  const { kind = 'AEXPR_OP', lexpr, rexpr } = node;
  const symbol = operatorSymbol(node.name, resolution.env);
  const extension = resolution.trace.operators.get(node);
  if (!lexpr) return { kind: 'operator', symbol, extension, args: [converted(rexpr, place)] };
  if (kind === 'AEXPR_OP_ANY' || kind === 'AEXPR_OP_ALL') {
    const quantifier = kind === 'AEXPR_OP_ANY' ? 'any' : 'all';
    if (isComparison(symbol))
      return quantified(symbol, quantifier, operand(lexpr, place), operand(rexpr, place), resolution);
    const array = resolution.convert(operand(rexpr, place), rexpr && resolution.wantedType(rexpr));
    return { kind: 'operator', symbol, extension, quantifier, args: [converted(lexpr, place), asArray(array)] };
  }
  if (kind === 'AEXPR_NULLIF') {
    return { kind: 'nullif', args: pairOf(operand(lexpr, place), operand(rexpr, place), resolution) };
  }
  if (kind === 'AEXPR_IN') return resolveIn(symbol, sideOf(lexpr, place), listItems(rexpr), place);
  if (kind.includes('BETWEEN')) return resolveBetween(kind, sideOf(lexpr, place), listItems(rexpr), place);
  if (kind.endsWith('DISTINCT')) return resolveDistinct(kind === 'AEXPR_DISTINCT', lexpr, rexpr, place);
  if (!isComparison(symbol))
    return { kind: 'operator', symbol, extension, args: [converted(lexpr, place), converted(rexpr, place)] };
  const left = sideOf(lexpr, place);
  return comparison(symbol, left, sideOf(rexpr, place, left), resolution);
}

/** Without a cast, a subquery after ANY would be read back as giving the elements and not the array. */
function asArray({ term, type }: Typed): Term {
  if (term.kind !== 'subquery' || term.form !== 'scalar') return term;
  return { kind: 'cast', from: type.oid, type: type.oid, typmod: -1, args: [term] };
}

function quantified(
  symbol: string,
  quantifier: 'any' | 'all',
  left: Typed,
  array: Typed,
  resolution: Resolution,
): Term {
  const element = array.type.element ?? Types.unknown;
  const shown = left.type.fields ? element : shownType(element, left.type);
  const elements = shown === element ? array : resolution.convert(array, arrayOf(shown));
  return { kind: 'operator', symbol, quantifier, args: [comparedWith(left, element, resolution), asArray(elements)] };
}

function resolveDistinct(isDistinct: boolean, lexpr: Node, rexpr: Node | undefined, place: Place): Term {
  const [left, right] = [sideOf(lexpr, place), sideOf(rexpr, place)];
  const tested = right.value.literal === null ? left : left.value.literal === null && right;
  if (tested && !tested.value.type.fields) {
    return { kind: 'test', is: isDistinct ? 'not null' : 'null', args: [tested.value.term] };
  }
  const distinct = comparison('distinct', left, right, place.resolution);
  return isDistinct ? distinct : { kind: 'not', args: [distinct] };
}

function resolveBetween(kind: string, value: Side, bounds: readonly Node[], place: Place): Term {
  const { resolution } = place;
  const [low, high] = bounds.map((bound) => sideOf(bound, place, value));
  const isOutside = kind.includes('NOT');
  const test = (from: Side, to: Side): Term => ({
    kind: isOutside ? 'or' : 'and',
    args: [
      comparison(isOutside ? '<' : '>=', value, from, resolution),
      comparison(isOutside ? '>' : '<=', value, to, resolution),
    ],
  });
  resolution.grow(value.sizeBytes);
  if (!kind.endsWith('SYM')) return test(low, high);
  resolution.grow(2 * value.sizeBytes + low.sizeBytes + high.sizeBytes);
  return { kind: isOutside ? 'and' : 'or', args: [test(low, high), test(high, low)] };
}

function varies({ value: { term } }: Side): boolean {
  return term.kind !== 'constant' && nodesOf(term).some(({ kind }) => kind === 'column' || kind === 'wholeRow');
}

function resolveIn(symbol: string, left: Side, nodes: readonly Node[], place: Place): Term {
  const { resolution } = place;
  let items = nodes.map((node) => sideOf(node, place));
  const fixed = items.filter((item) => !varies(item));
  const type = fixed.length > 1 && findCommonType([...new Set([left, ...fixed].map(({ value }) => value.type))]);
  const alternatives: Term[] = [];
  if (type && !type.element && !type.fields) {
    const args = fixed.map(({ value }) => resolution.convert(value, type).term);
    const array: Typed = { term: { kind: 'array', args }, type: arrayOf(type) };
    alternatives.push(quantified(symbol, symbol === '=' ? 'any' : 'all', left.value, array, resolution));
    items = items.filter(varies);
  }
  resolution.grow(left.sizeBytes * items.length);
  for (const item of items) alternatives.push(comparison(symbol, left, item, resolution));
  const kind = symbol === '=' ? 'or' : 'and';
  if (alternatives.length > NESTED_ALTERNATIVES) return { kind, args: alternatives };
  return alternatives.reduce((before, next) => ({ kind, args: [before, next] }));
}
