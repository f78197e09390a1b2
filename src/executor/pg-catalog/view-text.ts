// A view's query as it would have to be written today. The stored text still has the names that it was made with.

import type { Node, RangeVar, WithClause } from '@pgsql/types';
import { spend } from '../../base/task.ts';
import { findRelation, writtenName } from '../../sql/bind/names.ts';
import { visibleNames } from '../../sql/bind/relations.ts';
import { deparse, parseQuery } from '../../sql/parse/parser.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { qualifiedName, quoteName } from '../../sql/schema/identifiers.ts';
import { declaredPositions, type Relation, type View, type ViewReference } from '../../sql/schema/objects.ts';
import { bodiesOf, bodyOf } from '../ddl/syntax.ts';

export function viewText(view: View, names: NameEnvironment): string {
  let hasChanged = false;

  /** `hidden` holds the names of the WITH queries in scope. */
  function visit(value: unknown, hidden: readonly unknown[]): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if ('A_Const' in value || 'ColumnRef' in value) return value;
    if (Array.isArray(value)) return value.map((item) => visit(item, hidden));
    const range = bodyOf(value as Node, 'RangeVar');
    if (range) {
      const reference = view.references.find(({ written }) => written === writtenName(range));
      const replacement = reference && !hidden.includes(writtenName(range)) && restate(range, reference, names);
      hasChanged ||= !!replacement;
      return replacement || value;
    }
    const { ctes = [], recursive } = (value as { withClause?: WithClause }).withClause ?? {};
    const own = bodiesOf(ctes, 'CommonTableExpr').map(({ ctename }) => ctename);
    const visitField = (field: string, child: object): unknown => {
      if (field === 'lockingClause') return child;
      if (field !== 'withClause') return visit(child, [...hidden, ...own]);
      return { ...child, ctes: ctes.map((cte, i) => visit(cte, [...hidden, ...(recursive ? own : own.slice(0, i))])) };
    };
    return Object.fromEntries(Object.entries(value).map(([field, child]) => [field, visitField(field, child)]));
  }

  spend(10 * view.query.length);
  const restated = visit(parseQuery(view.query), []) as Node;
  return hasChanged ? deparse(restated) : view.query;
}

/** Undefined if the name still means what it did. */
function restate(range: RangeVar, reference: ViewReference, names: NameEnvironment): Node | undefined {
  const { schema } = names;
  const relation = schema.objects.get(reference.relation) as Relation;
  const now = visibleNames(relation);
  const alias = range.alias ?? { aliasname: range.relname };
  if (relation.kind === 'sequence' || now.every((name, i) => name === null || name === reference.columns[i])) {
    if (findRelation(range, names) === relation) return undefined;
    const schemaname = schema.get('namespace', relation.namespace).name;
    const keepsName = relation.name === range.relname;
    return { RangeVar: { ...range, schemaname, relname: relation.name, alias: keepsName ? range.alias : alias } };
  }
  // Columns have been added or renamed, so a subquery stands in that has just the old ones.
  const positions = relation.kind === 'table' ? declaredPositions(relation) : [...now.keys()];
  const outputs = positions.flatMap((i) => {
    const old = reference.columns[i] ?? null;
    const name = now[i];
    if (old === null || name === null) return [];
    return old === name ? quoteName(name) : `${quoteName(name)} AS ${quoteName(old)}`;
  });
  const from = `${range.inh ? '' : 'ONLY '}${qualifiedName(schema, relation)}`;
  return { RangeSubselect: { subquery: parseQuery(`SELECT ${outputs.join(', ')} FROM ${from}`), alias } };
}
