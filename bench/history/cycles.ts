// Cycles among the dependencies between committed transactions.

import type { Isolation } from './transaction.ts';

/** `to` overwrote what `from` wrote (ww), read what it wrote (wr), or overwrote what it read (rw). */
export interface Dependency {
  readonly from: number;
  readonly to: number;
  readonly kind: 'ww' | 'wr' | 'rw';
  readonly key: number;
}

export type CycleName = 'write cycle' | 'circular information flow' | 'snapshot cycle' | 'write skew';

interface Edge {
  readonly from: number;
  readonly to: number;
  readonly dependency: Dependency;
}

const plain = (dependency: Dependency): Edge[] => [{ from: dependency.from, to: dependency.to, dependency }];

/**
 * Snapshots allow only those cycles in which one rw follows another. Each transaction gets a second vertex, which only
 * an rw leads to and no rw leaves, so the cycles that remain are the forbidden ones.
 */
function withoutAdjacentRw(dependency: Dependency): Edge[] {
  const [from, to] = [2 * dependency.from, 2 * dependency.to];
  if (dependency.kind === 'rw') return [{ from, to: to + 1, dependency }];
  return [from, from + 1].map((vertex) => ({ from: vertex, to, dependency }));
}

/** Each takes in those before it. In Adya's terms: G0, G1c, G-single or nonadjacent, and G2. */
const CLASSES: readonly { readonly name: CycleName; edgesOf(dependency: Dependency): Edge[] }[] = [
  { name: 'write cycle', edgesOf: (dependency) => (dependency.kind === 'ww' ? plain(dependency) : []) },
  { name: 'circular information flow', edgesOf: (dependency) => (dependency.kind === 'rw' ? [] : plain(dependency)) },
  { name: 'snapshot cycle', edgesOf: withoutAdjacentRw },
  { name: 'write skew', edgesOf: plain },
];

const CLASSES_FORBIDDEN: Record<Isolation, number> = { 'read committed': 2, 'repeatable read': 3, serializable: 4 };

/** One of the narrowest class that the level forbids, if there is any. */
export function forbiddenCycle(
  dependencies: readonly Dependency[],
  isolation: Isolation,
): { name: CycleName; steps: Dependency[] } | undefined {
  for (const { name, edgesOf } of CLASSES.slice(0, CLASSES_FORBIDDEN[isolation])) {
    const cycle = cycleAmong(dependencies.flatMap(edgesOf));
    if (cycle) return { name, steps: cycle.map(({ dependency }) => dependency) };
  }
  return undefined;
}

/** Searches depth first, with a stack of its own since a history is deeper than the call stack. */
function cycleAmong(edges: readonly Edge[]): Edge[] | undefined {
  const untried = new Map<number, Edge[]>();
  for (const edge of edges) {
    const leaving = untried.get(edge.from);
    if (leaving) leaving.push(edge);
    else untried.set(edge.from, [edge]);
  }
  for (const root of untried.keys()) {
    const path: Edge[] = [];
    const depths = new Map([[root, 0]]);
    while (depths.size > 0) {
      const vertex = path.at(-1)?.to ?? root;
      const edge = untried.get(vertex)?.pop();
      if (!edge) {
        depths.delete(vertex);
        path.pop();
        continue;
      }
      path.push(edge);
      if (depths.has(edge.to)) return path.slice(depths.get(edge.to));
      depths.set(edge.to, path.length);
    }
  }
  return undefined;
}
