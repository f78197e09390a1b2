// The members, with what placing needs to know of them: their load, and how long ago each absent one left.

import { LIMITS } from '../../base/limits.ts';
import type { Member, Membership, Placement, Placements } from '../contract.ts';
import type { Timers } from './contract.ts';
import type { Load, Topology } from './placement.ts';

export class LiveTopology implements Topology {
  private readonly loads = new Map<string, Load>();
  private readonly counted = new Map<string, Placement>();
  private readonly leftAtMs = new Map<string, number>();
  private readonly startedAtMs: number;

  constructor(
    private readonly membership: Membership,
    placements: Placements,
    private readonly clock: Timers,
  ) {
    this.startedAtMs = clock.nowMs();
    for (const [databaseId, placement] of placements.all()) this.count(databaseId, placement);
    placements.onChange((databaseId, placement) => this.count(databaseId, placement));
    membership.onChange((nodeId, member) => {
      if (member) this.leftAtMs.delete(nodeId);
      else this.leftAtMs.set(nodeId, clock.nowMs());
    });
  }

  member(nodeId: string): Member | undefined {
    return this.membership.member(nodeId);
  }

  members(): Member[] {
    return this.membership.members();
  }

  loadOf(nodeId: string): Load {
    const load = this.loads.get(nodeId) ?? { primaries: 0, copies: 0 };
    this.loads.set(nodeId, load);
    return load;
  }

  leaders(): number {
    return this.membership.known().filter(({ role }) => role === 'replica').length;
  }

  isDropped(nodeId: string): boolean {
    return !this.member(nodeId) && !this.membership.known().some(({ id }) => id === nodeId);
  }

  isLost(nodeId: string): boolean {
    const goneMs = this.clock.nowMs() - (this.leftAtMs.get(nodeId) ?? this.startedAtMs);
    return !this.member(nodeId) && (goneMs >= LIMITS.lostNodeMs || this.isDropped(nodeId));
  }

  private count(databaseId: string, placement: Placement | undefined): void {
    this.add(this.counted.get(databaseId), -1);
    this.add(placement, 1);
    if (placement) this.counted.set(databaseId, placement);
    else this.counted.delete(databaseId);
  }

  private add(placement: Placement | undefined, change: number): void {
    if (!placement) return;
    this.loadOf(placement.primary).primaries += change;
    for (const nodeId of placement.copies) this.loadOf(nodeId).copies += change;
  }
}
