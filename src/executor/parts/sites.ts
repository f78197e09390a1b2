// Where a database's parts can run.

import { LIMITS } from '../../base/limits.ts';
import type { Database } from '../database.ts';
import type { Place } from './courier.ts';
import type { Site } from './protocol.ts';

const ONE_CPU = 1_000_000;
const MOST_SITES = Math.floor((LIMITS.partsPerDatabase - 1) / 2);

export function nameOf(place: Place): string {
  if (place.kind === 'here') return place.kind;
  return place.kind === 'executor' ? `executor ${place.index}` : `replica ${place.nodeId}`;
}

/** Other executors draw on the same rate, so they add nothing to one that the owner can use up alone. */
function gainsByExecutors({ executor, options: { cpu_rate, dry_run } }: Database): boolean {
  return executor.node.executors > 1 && (cpu_rate === 0 || cpu_rate > ONE_CPU || dry_run !== 0);
}

export function mayHaveSites(database: Database): boolean {
  return gainsByExecutors(database);
}

/** Those with room, or with `isForced` any. It never rejects. */
export async function findSites(database: Database, isForced: boolean, failed: ReadonlySet<string>): Promise<Site[]> {
  const { node, index: own, parts } = database.executor;
  const others = isForced || gainsByExecutors(database) ? node.executors - 1 : 0;
  const first = Math.floor(Math.random() * others);
  const executors = Array.from({ length: others }, (_, i): Site => {
    return { kind: 'executor', index: (own + 1 + ((first + i) % others)) % node.executors };
  });
  const sites = executors.filter((site) => !failed.has(nameOf(site))).slice(0, MOST_SITES);
  if (isForced) return sites;
  const asks = sites.map((site) => parts.routes.callPart(site, database.record.id, { kind: 'ask' }));
  const replies = await Promise.allSettled(asks);
  return sites.filter((_, i) => replies[i].status === 'fulfilled' && replies[i].value.progress.kind === 'has room');
}
