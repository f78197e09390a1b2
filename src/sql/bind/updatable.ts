// Which views can be written through, and which of their columns.

import type { NameEnvironment } from '../plan/statement.ts';
import type { Table, View } from '../schema/objects.ts';
import type { RelationSource, SelectTree, StoredQuery, Term } from '../schema/tree.ts';
import { nodesOf } from '../schema/tree-walk.ts';
import { Binding, newTrace } from './binding.ts';
import { Scope } from './scope.ts';
import { bindSelect } from './select.ts';
import { StoredQueryNodes } from './stored-queries.ts';

/** A view each of whose rows is one row of the relation below it. */
export interface SimpleView {
  readonly view: View;
  readonly tree: SelectTree;
  readonly source: RelationSource;
  readonly below: Table | View;
}

const multiRowCalls = new WeakMap<StoredQuery, string | undefined>();

/** Only the binder knows which calls are over several rows, or give several. */
function findMultiRowCall(query: StoredQuery, env: NameEnvironment): string | undefined {
  if (multiRowCalls.has(query)) return multiRowCalls.get(query);
  let found: string | undefined;
  if (nodesOf(query.tree).some(({ kind }) => kind === 'call')) {
    const binding = new Binding(env);
    newTrace(binding);
    const scope = Scope.root(binding);
    bindSelect(new StoredQueryNodes(scope).statement(query.tree), scope);
    const { aggregates, windows, sets } = scope.level;
    if (aggregates.length > 0) found = 'aggregate';
    else if (windows.length > 0) found = 'window';
    else if (sets.length > 0) found = 'set-returning';
  }
  multiRowCalls.set(query, found);
  return found;
}

/** Gives the reason if it is not one. */
export function asSimpleView(view: View, env: NameEnvironment): SimpleView | string {
  const not = (views: string): string => `Views ${views} are not automatically updatable.`;
  const { tree } = view.query;
  const select = tree.kind === 'select' ? tree : undefined;
  if (select?.distinct) return not('containing DISTINCT');
  if (select?.groups) return not('containing GROUP BY');
  if (select?.having) return not('containing HAVING');
  if (!select && tree.kind !== 'values') return not('containing UNION, INTERSECT, or EXCEPT');
  if (tree.with) return not('containing WITH');
  if (tree.limit || tree.offset) return not('containing LIMIT or OFFSET');
  const call = findMultiRowCall(view.query, env);
  if (call) return not(`that return ${call} functions`);
  const source = select?.from.length === 1 ? select.from[0] : undefined;
  if (source?.kind === 'relation' && source.sample) return not('containing TABLESAMPLE');
  const below = source?.kind === 'relation' ? env.schema.find(source.relation) : undefined;
  if (
    select &&
    source?.kind === 'relation' &&
    (below?.kind === 'view' || (below?.kind === 'table' && !below.materialized))
  )
    return { view, tree: select, source, below };
  return not('that do not select from a single table or view');
}

/** The position of the column below that the view's column is, or the reason that it is none. */
export function columnBelow({ tree }: SimpleView, position: number): number | string {
  const value: Term = tree.outputs[position].value;
  if (value.kind === 'column') return value.position;
  if (value.kind === 'wholeRow') return 'View columns that return whole-row references are not updatable.';
  if (value.kind === 'tableOid') return 'View columns that refer to system columns are not updatable.';
  return 'View columns that are not columns of their base relation are not updatable.';
}

export const NO_UPDATABLE_COLUMN = 'Views that have no updatable columns are not automatically updatable.';

export function hasUpdatableColumn(simple: SimpleView): boolean {
  return simple.tree.outputs.some(({ value }) => value.kind === 'column');
}

/** Those of `positions` that lead to a table's column. Undefined if not even a DELETE can go through the relation. */
export function updatableColumns(
  relation: Table | View,
  env: NameEnvironment,
  positions: readonly number[] = [...relation.columns.keys()],
): number[] | undefined {
  let reached = positions.map((position): [own: number, below: number] => [position, position]);
  let current = relation;
  while (current.kind === 'view') {
    const simple = asSimpleView(current, env);
    if (typeof simple === 'string') return undefined;
    reached = reached.flatMap(([own, position]) => {
      const below = columnBelow(simple, position);
      return typeof below === 'string' ? [] : [[own, below]];
    });
    current = simple.below;
  }
  const { materialized, columns } = current;
  return materialized
    ? undefined
    : reached.flatMap(([own, below]) => (columns[below]?.hidden || !columns[below] ? [] : own));
}
