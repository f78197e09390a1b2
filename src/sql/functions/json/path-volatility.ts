// Whether the answer of a jsonpath can depend on the session's time zone.

import type { JsonPath, PathNode } from '../../types/json/path-tree.ts';
import type { Type } from '../../types/type.ts';
import { DATETIME_METHODS, isZoned, templateHasZone } from './path-datetimes.ts';

/** What is known of a node's items. Undefined means that they are not dates or times. */
type Zoning = 'zoned' | 'local' | 'either' | undefined;

export function dependsOnZone({ root }: JsonPath, variables: ReadonlyMap<string, Type>): boolean {
  let depends = false;
  function visit(node: PathNode | undefined, current: Zoning): Zoning {
    if (!node) return undefined;
    if (node.kind === '@') return current;
    if (node.kind === 'variable') {
      const type = variables.get(node.name);
      return type?.category === 'D' ? (isZoned(type) ? 'zoned' : 'local') : undefined;
    }
    if ('arg' in node) visit(node.arg, current);
    if ('left' in node) {
      const [left, right] = [visit(node.left, current), visit(node.right, current)];
      depends ||= !!left && !!right && (left !== right || left === 'either');
    }
    if (node.kind !== 'chain') return undefined;
    let zoning = visit(node.head, current);
    for (const step of node.steps) {
      if (step.kind === 'filter') visit(step.condition, zoning);
      else if (step.kind === 'subscripts') for (const bound of step.ranges.flat()) visit(bound, current);
      else if (step.kind === 'method' && step.name === 'datetime')
        zoning = step.template === undefined ? 'either' : templateHasZone(step.template) ? 'zoned' : 'local';
      else if (step.kind === 'method' || step.kind === 'key') zoning = undefined;
      depends ||= step.kind === 'method' && step.name in DATETIME_METHODS;
    }
    return zoning;
  }
  visit(root, undefined);
  return depends;
}
