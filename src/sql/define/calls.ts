// Function calls and their windows as stored terms.

import { isDeepStrictEqual } from 'node:util';
import type { FuncCall, Node, WindowDef } from '@pgsql/types';
import { invariant } from '../../base/errors.ts';
import { builtinName } from '../bind/names.ts';
import { directionOf } from '../bind/ordering.ts';
import { FRAME_BITS } from '../bind/stored-terms.ts';
import { findCast } from '../functions/lookup/casts.ts';
import { functionsByName } from '../functions/lookup/registry.ts';
import type { CallTerm, FrameBound, SortTerm, Term, WindowTerm } from '../schema/tree.ts';
import { builtinTypeByName, Types } from '../types/registry/builtin.ts';
import type { Place } from './resolution.ts';
import { converted, operand, settled } from './terms.ts';

export function resolveSort(items: readonly Node[], resolve: (node: Node | undefined) => Term): SortTerm[] {
  return items.map((item) => {
    invariant('SortBy' in item, 'a sort clause holds SortBy nodes');
    return { value: resolve(item.SortBy.node), ...directionOf(item.SortBy) };
  });
}

/** Such a parameter takes a literal as it comes, as those of `concat` do. */
function takesAnything(name: string, position: number): boolean {
  return !!functionsByName.get(name)?.some(({ args }) => args[Math.min(position, args.length - 1)] === 'any');
}

function syntaxOf({ agg_star, agg_within_group, func_variadic, funcformat }: FuncCall): CallTerm['syntax'] {
  if (agg_star) return 'star';
  if (agg_within_group) return 'within group';
  if (func_variadic) return 'variadic';
  return funcformat === 'COERCE_SQL_SYNTAX' ? 'keywords' : undefined;
}

export function resolveCall(node: FuncCall, place: Place): Term {
  const { resolution } = place;
  const { args: nodes = [], agg_order, agg_filter, over } = node;
  const routine = resolution.trace.routines.get(node);
  const name = routine ? resolution.env.schema.get('routine', routine).name : builtinName(node.funcname);
  const castType =
    !routine && nodes.length === 1 && !('NamedArgExpr' in nodes[0]) ? builtinTypeByName(name) : undefined;
  if (castType && findCast(resolution.typeOf(nodes[0]), castType, 'explicit')) {
    const value = operand(nodes[0], place);
    const isCall = value.literal === undefined && value.type.category !== 'S' && castType.category !== 'S';
    return isCall ? { kind: 'call', name, args: [value.term] } : resolution.convert(value, castType).term;
  }
  const argumentNames = nodes.flatMap((arg) => ('NamedArgExpr' in arg ? (arg.NamedArgExpr.name ?? '') : []));
  const isPatternSearch =
    name === 'substring' &&
    node.funcformat === 'COERCE_SQL_SYNTAX' &&
    nodes.length === 2 &&
    resolution.typeOf(nodes[1]).category !== 'N';
  const syntax = isPatternSearch ? undefined : syntaxOf(node);
  const args = nodes.map((arg, position) => {
    if (syntax === 'keywords') return settled(arg, place).term;
    if ('NamedArgExpr' in arg) return converted(arg.NamedArgExpr.arg, place);
    const staysText =
      resolution.typeOf(arg) === Types.unknown &&
      resolution.wantedType(arg) === Types.text &&
      takesAnything(name, position);
    return staysText ? operand(arg, place).term : converted(arg, place);
  });
  const sorted = (item: Node | undefined): Term => {
    if (node.agg_within_group) return converted(item, place);
    const { term } = settled(item, place);
    // Under DISTINCT it must be one of the arguments, so it is given the conversion that the call gave that one.
    const isConversionOf = (arg: Term, i: number): boolean =>
      arg.kind === 'cast' && arg.from === resolution.typeOf(nodes[i]).oid && isDeepStrictEqual(arg.args[0], term);
    return (node.agg_distinct && args.find(isConversionOf)) || term;
  };
  if (over?.name) place.windows.add(over.name);
  return {
    kind: 'call',
    name,
    routine,
    args,
    argumentNames: argumentNames.length > 0 ? argumentNames : undefined,
    syntax,
    distinct: node.agg_distinct,
    order: agg_order && resolveSort(agg_order, sorted),
    filter: agg_filter && converted(agg_filter, place),
    window: over && (over.name ?? resolveWindow(over, place)),
  };
}

export function resolveWindow(window: WindowDef, place: Place): WindowTerm {
  const { refname: base, partitionClause = [], orderClause = [], frameOptions = 0 } = window;
  const value = (node: Node | undefined): Term => settled(node, place).term;
  const flagged = <Word extends string>(bits: Readonly<Record<Word, number>>, shift = 0): Word | undefined =>
    (Object.keys(bits) as Word[]).find((word) => frameOptions & (bits[word] << shift));
  const bound = (shift: number, offset: Node | undefined): FrameBound => ({
    edge: flagged(FRAME_BITS.edges, shift) ?? 'current row',
    offset: offset && value(offset),
  });
  if (base) place.windows.add(base);
  const unframed = { base, partition: partitionClause.map(value), order: resolveSort(orderClause, value) };
  if (!(frameOptions & FRAME_BITS.written)) return unframed;
  const frame = {
    mode: flagged(FRAME_BITS.modes) ?? 'range',
    start: bound(0, window.startOffset),
    end: frameOptions & FRAME_BITS.between ? bound(1, window.endOffset) : undefined,
    exclude: flagged(FRAME_BITS.exclusions),
  };
  return { ...unframed, frame };
}
