// From the parser's queries to stored trees.

import type { Node, SelectStmt, WithClause } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import { itemsIn } from '../bind/grouping-sets.ts';
import { labelOf } from '../bind/labels.ts';
import { listItems, nameParts } from '../bind/names.ts';
import { bareName } from '../bind/ordering.ts';
import { LOCK_STRENGTHS, LOCK_WAITS, SET_KINDS } from '../bind/stored-queries.ts';
import { findCommonType } from '../functions/lookup/casts.ts';
import type { GroupItem, GroupingSetTerm, QueryClauses, QueryTree, RowLock, SelectTree, Term } from '../schema/tree.ts';
import { outputNames } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { resolveSort, resolveWindow } from './calls.ts';
import { findOwnColumn, type NamedTerm, type Place } from './resolution.ts';
import { resolveFrom } from './sources.ts';
import { converted, expandStar, settled } from './terms.ts';

interface Resolved {
  readonly query: QueryTree;
  /** The types of the query's outputs. */
  readonly types: readonly Type[];
}

interface Output extends NamedTerm {
  /** The size of its expression, which is printed again wherever another clause refers to it. */
  readonly sizeBytes?: number;
}

/** A query nested in `outer`. */
export function resolveQuery(node: Node | undefined, outer: Place): Resolved {
  if (!node || !('SelectStmt' in node)) throw unsupported('a statement that writes in the WITH clause of a view');
  return resolveSelect(node.SelectStmt, outer);
}

function resolveSelect(node: SelectStmt, outer: Place): Resolved {
  const place: Place = { resolution: outer.resolution, parent: outer, items: [], windows: new Set() };
  place.resolution.grow();
  const common = node.withClause && resolveWith(node.withClause, place);
  if (!node.larg && !node.valuesLists) return resolveSimpleSelect(node, common, place);
  const { query, types } = node.larg ? resolveSetOperation(node, place) : resolveValues(node.valuesLists ?? [], place);
  const columns = outputNames(query).map(
    (name, position): NamedTerm => ({ name, term: { kind: 'output', position }, type: types[position] }),
  );
  return {
    query: { with: common, ...query, ...resolveEnding(node, columns, { ...place, items: [{ columns }] }) },
    types,
  };
}

function resolveWith({ ctes = [], recursive = false }: WithClause, place: Place): QueryClauses['with'] {
  const queries = ctes
    .flatMap((item) => ('CommonTableExpr' in item ? [item.CommonTableExpr] : []))
    .map(
      ({
        ctename: name = '',
        aliascolnames,
        ctematerialized,
        ctequery,
        search_clause: search,
        cycle_clause: cycle,
      }) => ({
        name,
        columns: aliascolnames && nameParts(aliascolnames),
        materialised:
          ctematerialized === 'CTEMaterializeDefault' ? undefined : ctematerialized === 'CTEMaterializeAlways',
        search: search && {
          isBreadthFirst: search.search_breadth_first ?? false,
          by: nameParts(search.search_col_list),
          column: search.search_seq_column ?? '',
        },
        cycle: cycle && {
          by: nameParts(cycle.cycle_col_list),
          column: cycle.cycle_mark_column ?? '',
          marks: [cycle.cycle_mark_value, cycle.cycle_mark_default].map((mark) => settled(mark, place).term),
          path: cycle.cycle_path_column ?? '',
        },
        query: resolveQuery(ctequery, place).query,
      }),
    );
  return { recursive, queries };
}

function commonTypes(rows: readonly (readonly Type[])[]): Type[] {
  return rows[0].map((first, i) => findCommonType([...new Set(rows.map((row) => row[i]))]) ?? first);
}

function resolveSetOperation({ op, all = false, larg = {}, rarg = {} }: SelectStmt, place: Place): Resolved {
  const [left, right] = [resolveSelect(larg, place), resolveSelect(rarg, place)];
  const kind = op === 'SETOP_UNION' ? 'union' : op === 'SETOP_EXCEPT' ? 'except' : 'intersect';
  return { query: { kind, all, left: left.query, right: right.query }, types: commonTypes([left.types, right.types]) };
}

function resolveValues(lists: readonly Node[], place: Place): Resolved {
  const rows = lists.map((list) => listItems(list).map((item) => settled(item, place)));
  return {
    query: { kind: 'values', rows: rows.map((row) => row.map(({ term }) => term)) },
    types: commonTypes(rows.map((row) => row.map(({ type }) => type))),
  };
}

/** An output by its name or position, or else an expression. */
function resolveListItem(node: Node | undefined, outputs: readonly Output[], place: Place): Term {
  const name = bareName(node);
  const named = name === undefined ? -1 : outputs.findIndex((output) => output.name === name);
  const position = node && 'A_Const' in node ? (node.A_Const.ival?.ival ?? 0) - 1 : named;
  if (position < 0) return settled(node, place).term;
  place.resolution.grow(outputs[position].sizeBytes);
  return { kind: 'output', position };
}

function resolveEnding(node: SelectStmt, outputs: readonly Output[], place: Place): QueryClauses {
  return {
    order: node.sortClause && resolveSort(node.sortClause, (item) => resolveListItem(item, outputs, place)),
    offset: node.limitOffset && settled(node.limitOffset, place).term,
    limit: node.limitCount && settled(node.limitCount, place).term,
    withTies: node.limitOption === 'LIMIT_OPTION_WITH_TIES' || undefined,
  };
}

function resolveSimpleSelect(node: SelectStmt, common: QueryClauses['with'], outer: Place): Resolved {
  const { sources, items } = resolveFrom(node.fromClause ?? [], outer);
  const place = { ...outer, items };
  const outputs = (node.targetList ?? []).flatMap((target): Output | readonly Output[] => {
    const { name, val } = 'ResTarget' in target ? target.ResTarget : {};
    const { resolution } = place;
    const before = resolution.sizeBytes;
    const values = expandStar(val, place)?.filter(({ isUnlisted }) => !isUnlisted) ?? [
      { name: name ?? labelOf(val), ...resolution.settle(settled(val, place), Types.text) },
    ];
    return values.map((value) => ({ ...value, sizeBytes: Math.ceil((resolution.sizeBytes - before) / values.length) }));
  });
  const distinct = node.distinctClause?.filter((item) => Object.keys(item).length > 0);
  const query: SelectTree = {
    kind: 'select',
    with: common,
    distinct: distinct?.map((item) => resolveListItem(item, outputs, place)),
    outputs: outputs.map(({ name, term }) => ({ name, value: term })),
    from: sources,
    where: node.whereClause && converted(node.whereClause, place),
    groups: node.groupClause && resolveGroups(node.groupClause, outputs, place),
    hasDistinctSets: node.groupDistinct || undefined,
    having: node.havingClause && converted(node.havingClause, place),
    ...resolveEnding(node, outputs, place),
    windows: node.windowClause && resolveWindows(node.windowClause, place),
    locks: node.lockingClause?.flatMap((clause) => resolveLocks(clause, place)),
  };
  return { query, types: outputs.map(({ type }) => type) };
}

function resolveGroups(nodes: readonly Node[], outputs: readonly Output[], place: Place): GroupItem[] {
  const value = (item: Node): Term => {
    const name = bareName(item);
    return (name !== undefined && findOwnColumn(place, name)?.term) || resolveListItem(item, outputs, place);
  };
  const set = (node: Node): GroupingSetTerm => {
    place.resolution.grow();
    if (!('GroupingSet' in node)) return { kind: 'groupingSet', form: 'list', items: itemsIn(node).map(value) };
    const { kind, content = [] } = node.GroupingSet;
    const form = (['rollup', 'cube', 'sets'] as const).find((word) => SET_KINDS[word] === kind) ?? 'list';
    const items = content.map(set).flatMap((item) => (item.form === 'sets' ? item.items : item));
    return { kind: 'groupingSet', form, items };
  };
  const terms = nodes.flatMap((node): GroupItem[] => ('GroupingSet' in node ? [set(node)] : itemsIn(node).map(value)));
  if (terms.some(({ kind }) => kind === 'groupingSet')) return terms;
  // As in PostgreSQL, a repeated item is stored once.
  return [...new Map(terms.map((term) => [JSON.stringify(term), term])).values()];
}

/** The binder never looks at a window that nothing uses, so such a one is left out. A window may use earlier ones. */
function resolveWindows(nodes: readonly Node[], place: Place): SelectTree['windows'] {
  const windows = nodes.toReversed().flatMap((node) => {
    const { name = '', ...window } = 'WindowDef' in node ? node.WindowDef : {};
    return place.windows.has(name) ? { name, ...resolveWindow(window, place) } : [];
  });
  return windows.reverse();
}

function resolveLocks(node: Node, { items, resolution }: Place): RowLock[] {
  const { lockedRels, strength, waitPolicy } = 'LockingClause' in node ? node.LockingClause : {};
  const wordFor = <Word extends string>(words: Record<Word, string>, constant: string | undefined): Word | undefined =>
    (Object.keys(words) as Word[]).find((word) => words[word] === constant);
  const names = lockedRels?.map((range) => ('RangeVar' in range ? range.RangeVar.relname : undefined));
  return items.flatMap(({ alias, relation, whole }) => {
    const isTable = relation !== undefined && resolution.env.schema.find(relation)?.kind === 'table';
    if (!isTable || whole?.kind !== 'wholeRow' || !whole.source || (names && !names.includes(alias))) return [];
    return {
      source: whole.source,
      strength: wordFor(LOCK_STRENGTHS, strength) ?? 'update',
      whenLocked: wordFor(LOCK_WAITS, waitPolicy),
    };
  });
}
