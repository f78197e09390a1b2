// Where a database's parts can run.

import { LIMITS } from '../base/limits.ts';
import type { Database } from '../tenant/database.ts';
import type { PartHost } from './host.ts';
import type { Site } from './protocol.ts';

const ONE_CPU = 1_000_000;
const MOST_SITES = Math.floor((LIMITS.partsPerDatabase - 1) / 2);

/** `here` is the owner's own thread, which works ahead while it waits for the others. */
export type Place = Site | { readonly kind: 'here' };

export function nameOf(place: Place): string {
  if (place.kind === 'here') return place.kind;
  return place.kind === 'executor' ? `executor ${place.index}` : `replica ${place.nodeId}`;
}

/** Other executors draw on the same rate, so they add nothing to one that the owner can use up alone. */
function gainsByExecutors({ node, options: { cpu_rate, dry_run } }: Database): boolean {
  return node.executors > 1 && (cpu_rate === 0 || cpu_rate > ONE_CPU || dry_run !== 0);
}

/** Each has a rate of its own, so they add to any. */
function replicasOf({ copy, node }: Database): Site[] {
  const following = (copy?.progress() ?? []).filter(({ nodeId, isFollowing }) => isFollowing && nodeId !== node.id);
  return following.map(({ nodeId }) => ({ kind: 'replica', nodeId }));
}

/** Starting from any of them, so that reads spread out. */
function otherExecutors({ node }: Database, own: number): Site[] {
  const others = node.executors - 1;
  const first = Math.floor(Math.random() * others);
  return Array.from({ length: others }, (_, i) => ({
    kind: 'executor',
    index: (own + 1 + ((first + i) % others)) % node.executors,
  }));
}

export function mayHaveSites(database: Database): boolean {
  return gainsByExecutors(database) || (database.copy !== undefined && database.options.replicas > 0);
}

/** Those with room, or with `isForced` any. It never rejects. */
export async function findSites(
  host: PartHost,
  database: Database,
  isForced: boolean,
  failed: ReadonlySet<string>,
): Promise<Site[]> {
  const executors = isForced || gainsByExecutors(database) ? otherExecutors(database, host.executorIndex) : [];
  const sites = [...replicasOf(database), ...executors]
    .filter((site) => !failed.has(nameOf(site)))
    .slice(0, MOST_SITES);
  if (isForced) return sites;
  const asks = sites.map((site) => {
    const epoch = site.kind === 'replica' ? database.copy?.epoch : undefined;
    return host.routes.callPart(site, database.record.id, { kind: 'ask', epoch });
  });
  const replies = await Promise.allSettled(asks);
  return sites.filter((_, i) => replies[i].status === 'fulfilled' && replies[i].value.progress.kind === 'has room');
}
