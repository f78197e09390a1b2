// Counts databases and copies by their state, for metrics. Databases that are placed alike are counted as one group,
// so a count costs no walk of them all, and neither does a node's coming or going.
import type { Membership, Placement } from '../contract.ts';
import type { RowChange } from './table.ts';

type Layout = Pick<Placement, 'primary' | 'copies' | 'inSync' | 'rdonly'>;

export interface PlacementCounts {
  /** Of the cluster. */
  readonly databases: Record<'healthy' | 'degraded' | 'unavailable', number>;
  /** On this node. */
  readonly primaries: number;
  readonly copies: Record<'in_sync' | 'out_of_sync', number>;
}

export class PlacementCounter {
  private readonly groups = new Map<string, Layout & { size: number }>();

  absorb(changes: readonly RowChange<Placement>[]): void {
    for (const { row, old } of changes) {
      if (row) this.add(row, 1);
      if (old) this.add(old, -1);
    }
  }

  /** A dropped database keeps its placement until it is purged, but nobody repairs it or should be alerted to it. */
  count(membership: Membership, dropped: readonly Layout[]): PlacementCounts {
    for (const layout of dropped) this.add(layout, -1);
    const counts = this.countGroups(membership);
    for (const layout of dropped) this.add(layout, 1);
    return counts;
  }

  private countGroups(membership: Membership): PlacementCounts {
    const { id } = membership.self;
    const databases = { healthy: 0, degraded: 0, unavailable: 0 };
    const own = { in_sync: 0, out_of_sync: 0 };
    let primaries = 0;
    for (const { primary, copies, inSync, rdonly, size } of this.groups.values()) {
      const sound = inSync.filter((nodeId) => membership.member(nodeId));
      // A database that has lost its primary is given another when it is next used.
      if (sound.every((nodeId) => rdonly.includes(nodeId))) databases.unavailable += size;
      else databases[sound.length < copies.length ? 'degraded' : 'healthy'] += size;
      if (primary === id) primaries += size;
      if (copies.includes(id)) own[inSync.includes(id) ? 'in_sync' : 'out_of_sync'] += size;
    }
    return { databases, primaries, copies: own };
  }

  private add({ primary, copies, inSync, rdonly }: Layout, change: number): void {
    const key = [[primary], copies, inSync, rdonly].map((nodeIds) => nodeIds.toSorted().join()).join(' ');
    const size = (this.groups.get(key)?.size ?? 0) + change;
    if (size === 0) this.groups.delete(key);
    else this.groups.set(key, { primary, copies, inSync, rdonly, size });
  }
}
