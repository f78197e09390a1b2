// FROM items as stored trees, and the names that they offer.

import type { Alias, JoinExpr, Node, RangeFunction, RangeTableSample } from '@pgsql/types';
import { invariant } from '../../base/errors.ts';
import { builtinName, listItems, nameParts, resolveRelation, resolveTypeName } from '../bind/names.ts';
import type { Source } from '../bind/relations.ts';
import { JOIN_TYPES } from '../bind/stored-queries.ts';
import { commonType } from '../functions/lookup/casts.ts';
import type {
  ColumnAlias,
  ColumnTerm,
  FunctionSource,
  JoinSource,
  SourceId,
  SourceTree,
  Term,
} from '../schema/tree.ts';
import { NODE_BYTES, nodesOf } from '../schema/tree-walk.ts';
import { resolveCall } from './calls.ts';
import { resolveJsonTable } from './json.ts';
import { resolveQuery } from './queries.ts';
import { type Item, type NamedTerm, offered, type Place } from './resolution.ts';
import { converted, operand, settled } from './terms.ts';

interface Resolved {
  readonly source: SourceTree;
  readonly items: readonly Item[];
}

export function resolveFrom(nodes: readonly Node[], place: Place): { sources: SourceTree[]; items: Item[] } {
  const items: Item[] = [];
  const sources = nodes.map((node) => {
    const resolved = resolveItem(node, { ...place, items: [...items] });
    items.push(...resolved.items);
    return resolved.source;
  });
  return { sources, items };
}

/** The columns that the binder found the item to offer. */
function columnsOf({ plan, ranges: [{ values }] }: Source, source: SourceId): NamedTerm[] {
  const positions = new Map(plan.columns.map(({ id }, position) => [id, position]));
  return values.map(({ name, value, isUnlisted }) => {
    invariant(value.kind === 'column', 'only a join offers computed columns');
    return {
      name,
      isUnlisted,
      type: value.type,
      term: { kind: 'column', source, position: positions.get(value.id) as number },
    };
  });
}

function aliasesOf(columns: readonly NamedTerm[], names: readonly string[]): ColumnAlias[] {
  return columns.map(({ term }, i) => {
    const { source, position } = term as ColumnTerm;
    return { kind: 'alias', source, position, name: names.at(i) };
  });
}

/** The place sees the items to the left, which only a lateral item may use. */
function resolveItem(node: Node, place: Place): Resolved {
  const { resolution } = place;
  resolution.grow();
  if ('JoinExpr' in node) return resolveJoin(node.JoinExpr, place);
  if ('RangeTableSample' in node) return resolveSample(node.RangeTableSample, place);
  const bound = resolution.trace.sources.get(node);
  invariant(bound, 'the binder has seen every FROM item');
  const id = resolution.newId();
  const [range] = bound.ranges;
  const columns = columnsOf(bound, id);
  const item: Item = {
    alias: range.alias,
    columns,
    hasTableOid: !!range.tableOid,
    whole: range.scalar ? columns[0].term : { kind: 'wholeRow', source: id },
  };
  const { alias } = Object.values(node)[0] as { alias?: Alias };
  const named = { id, alias: alias?.aliasname };
  const derived = { ...named, columns: columns.map(({ name }) => name), renamed: alias?.colnames && true };
  const offering = (source: SourceTree, relation?: number): Resolved => ({ source, items: [{ ...item, relation }] });
  if ('RangeSubselect' in node) {
    const { lateral, subquery } = node.RangeSubselect;
    const { query } = resolveQuery(subquery, lateral ? place : { ...place, items: [] });
    return offering({ kind: 'derived', ...derived, lateral, query });
  }
  if ('RangeFunction' in node) {
    return offering({
      kind: 'function',
      ...derived,
      alias: range.alias,
      ...resolveFunctions(node.RangeFunction, place),
      fields: resolution.trace.expanded
        .get(node.RangeFunction)
        ?.flatMap(({ declaredBy = 0, fields = [] }) =>
          fields.map(({ position }) => ({ object: declaredBy, position })),
        ),
    });
  }
  if ('JsonTable' in node) {
    const table = resolveJsonTable(node.JsonTable, place);
    const lateral = node.JsonTable.lateral || readsSibling(table.args, place) || undefined;
    return offering({ kind: 'jsonTable', ...derived, ...table, lateral });
  }
  invariant('RangeVar' in node, 'the binder takes no other FROM item');
  const { plan } = bound;
  if (plan.kind === 'cteScan') return offering({ kind: 'common', ...derived, name: plan.name });
  if (plan.kind === 'systemScan') {
    const { schema, name, fields } = plan.relation;
    return offering({ kind: 'system', ...derived, schema, name, fields: fields.map((field) => field.name) });
  }
  const relation = resolveRelation(node.RangeVar, resolution.env).oid;
  const only = !node.RangeVar.inh || undefined;
  const aliases = alias?.colnames && aliasesOf(columns.slice(0, alias.colnames.length), nameParts(alias.colnames));
  return offering({ kind: 'relation', ...named, relation, only, aliases }, relation);
}

function resolveSample({ relation, method, args = [], repeatable }: RangeTableSample, place: Place): Resolved {
  const { source, items } = resolveItem(relation as Node, place);
  invariant(source.kind === 'relation', 'only a table is sampled');
  const [percentage, seed] = [settled(args[0], place).term, repeatable && settled(repeatable, place).term];
  return { source: { ...source, sample: { method: builtinName(method), percentage, seed } }, items };
}

function readsSibling(terms: readonly Term[], { items }: Place): boolean {
  const siblings = new Set(items.flatMap(({ columns }) => columns.map(({ term }) => (term as ColumnTerm).source)));
  return terms.some((term) => nodesOf(term).some((part) => 'source' in part && siblings.has(part.source)));
}

function resolveFunctions(
  { functions = [], lateral, ordinality, coldeflist }: RangeFunction,
  place: Place,
): Pick<FunctionSource, 'lateral' | 'calls' | 'ordinality' | 'types'> {
  const calls = functions.flatMap((list): Term | Term[] => {
    const [node] = listItems(list);
    if (!('FuncCall' in node)) return operand(node, place).term;
    const call = resolveCall(node.FuncCall, place);
    return call.kind === 'call' && call.name === 'unnest' && !call.routine
      ? call.args.map((arg) => ({ ...call, args: [arg] }))
      : call;
  });
  const types = coldeflist?.map((definition) => {
    const { typeName = {} } = 'ColumnDef' in definition ? definition.ColumnDef : {};
    const { type, typmod } = resolveTypeName(typeName, place.resolution.env);
    return { type: type.oid, typmod };
  });
  return { lateral: lateral || readsSibling(calls, place) || undefined, calls, ordinality, types };
}

function rowOfJoin(source: SourceId, columns: readonly NamedTerm[]): Term {
  return { kind: 'wholeRow', source, fields: columns.map(({ name, term }) => ({ name, value: term })) };
}

function resolveJoin(node: JoinExpr, place: Place): Resolved {
  const { larg = { List: {} }, rarg = { List: {} }, alias } = node;
  const left = resolveItem(larg, place);
  const right = resolveItem(rarg, { ...place, items: [...place.items, ...left.items] });
  const id = place.resolution.newId();
  const type =
    (Object.keys(JOIN_TYPES) as JoinSource['type'][]).find((word) => JOIN_TYPES[word] === node.jointype) ?? 'inner';
  const offers = [offered(left.items), offered(right.items)];
  const [lefts, rights] = offers.map((columns) => new Map(columns.map((column) => [column.name, column])));
  const names = new Set(
    node.isNatural ? [...lefts.keys()].filter((name) => rights.has(name)) : nameParts(node.usingClause),
  );
  const merged: NamedTerm[] = [];
  const using = [...names].map((name, position) => {
    const sides = { left: lefts.get(name) as NamedTerm, right: rights.get(name) as NamedTerm };
    const common = commonType([sides.left.type, sides.right.type], 'JOIN/USING');
    const candidates = ({ inner: ['left', 'right'], left: ['left'], right: ['right'], full: [] } as const)[type];
    const same = [...candidates].find((side) => sides[side].type === common);
    merged.push({ name, type: common, term: { kind: 'column', source: id, position } });
    place.resolution.grow();
    return { name, left: sides.left.term as ColumnTerm, right: sides.right.term as ColumnTerm, same };
  });
  const inside = [...left.items, ...right.items];
  const on = node.quals && converted(node.quals, { ...place, items: inside });
  const all = [...merged, ...offers.flat().filter(({ name }) => !names.has(name))];
  const usingAlias = node.join_using_alias?.aliasname;
  const source: JoinSource = { kind: 'join', id, type, left: left.source, right: right.source, using, usingAlias, on };
  if (!alias) {
    const items = inside.filter((item) => item.alias !== undefined).map((item) => ({ ...item, qualifiedOnly: true }));
    if (usingAlias)
      items.push({ alias: usingAlias, columns: merged, whole: rowOfJoin(id, merged), qualifiedOnly: true });
    return { source, items: [...items, { columns: all }] };
  }
  place.resolution.grow(all.length * NODE_BYTES);
  const renames = nameParts(alias.colnames);
  const columns = all.map(({ name, type: own, term }, i) => ({
    name: renames[i] ?? name,
    type: own,
    term: { ...term, via: id },
  }));
  return {
    source: { ...source, alias: alias.aliasname, aliases: aliasesOf(columns, renames) },
    items: [{ alias: alias.aliasname, columns, whole: rowOfJoin(id, columns) }],
  };
}
