// Rule: a WITH query that is read once and has no effects takes its reader's place, so that filters reach it.

import { reference } from '../plan/build.ts';
import type { Plan, With } from '../plan/plan.ts';
import { mapChildren, mapSubqueries } from '../plan/rewrite.ts';
import { hasEffects, somePlan } from '../plan/walk.ts';

export function inlineCommonTables(root: Plan): Plan {
  const readers = new Map<number, number>();
  const definitions = new Map<number, With['definitions'][number]>();
  const repeated = new Set<number>();
  somePlan(root, (node) => {
    if (node.kind === 'cteScan') readers.set(node.id, (readers.get(node.id) ?? 0) + 1);
    if (node.kind === 'with') for (const definition of node.definitions) definitions.set(definition.id, definition);
    // The step of a recursion would run the query again for every round.
    if (node.kind === 'recursive') somePlan(node.right, (inner) => inner.kind === 'cteScan' && !repeated.add(inner.id));
    return false;
  });
  if (definitions.size === 0) return root;

  const isInlined = ({ id, plan, materialised }: With['definitions'][number]): boolean =>
    readers.get(id) === 1 && !materialised && !repeated.has(id) && !hasEffects(plan);
  const inline = (node: Plan): Plan => {
    if (node.kind === 'with') {
      const kept = node.definitions.filter((one) => one.writes || (readers.has(one.id) && !isInlined(one)));
      return kept.length > 0 ? mapChildren({ ...node, definitions: kept }, inline) : inline(node.input);
    }
    const definition = node.kind === 'cteScan' ? definitions.get(node.id) : undefined;
    if (!definition || !isInlined(definition)) return mapSubqueries(mapChildren(node, inline), inline);
    const input = inline(definition.plan);
    return { kind: 'project', input, values: input.columns.map(reference), columns: node.columns };
  };
  return inline(root);
}
