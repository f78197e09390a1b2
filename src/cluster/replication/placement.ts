// Where a database's copies belong, and the next step towards that. Every function is pure.
// 1. Only a copy listed as in sync is promoted, and only once the old primary's lease has ended or it has stopped.
// 2. Only a serving primary lists a copy. Any node may take one off the list, since the primary then only waits
//    for fewer copies.
// 3. A copy is removed only when enough others are in sync and the primary has proven its files, or with its node.

import { crc32 } from 'node:zlib';
import type { Options } from '../../governor/options.ts';
import type { Mark } from '../../storage/contract.ts';
import type { Member, Placement } from '../contract.ts';
import type { Incarnation } from './contract.ts';
import { freshLineage, isProven, lastTermOf } from './lineage.ts';

/** A node that is away for more removals than this keeps its files until the database is dropped. */
const RETIRED_KEPT = 32;

export interface PlacementGoal extends Pick<Options, 'replicas' | 'replication' | 'primary_node'> {
  readonly databaseId: string;
  /** How many of its replicas should be ones that could be promoted, before an `rdonly` node gets any. */
  readonly standbys: number;
}

export interface Load {
  primaries: number;
  copies: number;
}

export interface Topology {
  member(nodeId: string): Member | undefined;
  members(): Member[];
  loadOf(nodeId: string): Readonly<Load>;
  /** The nodes that could be primaries, those that are down included. */
  leaders(): number;
  isDropped(nodeId: string): boolean;
  /** Whether it has been dropped, or gone for so long that its copies should be replaced. */
  isLost(nodeId: string): boolean;
}

export type Repair =
  | { readonly kind: 'swap'; readonly next: Placement }
  | { readonly kind: 'mend' }
  | { readonly kind: 'move'; readonly successor: Member };

/** For a database that a lone node brings into a cluster. */
export function adoptedPlacement({ id, incarnation }: Incarnation): Placement {
  return { primary: id, incarnation, epoch: 1, copies: [id], inSync: [id], rdonly: [], retired: [] };
}

/** For a new database whose files this node has made. Its replicas are added as any missing ones are. */
export function seededPlacement(self: Incarnation, tail: Mark): Placement {
  return changed(adoptedPlacement(self), { lineage: freshLineage(self.id, tail) });
}

/** For a new database, whose copies are all empty and so in sync. */
export function firstPlacement(goal: PlacementGoal, topology: Topology): Placement | undefined {
  const primary = bestPrimary(topology.members().filter(mayLead), goal, topology);
  if (!primary) return undefined;
  let placement = adoptedPlacement(primary);
  while (placement.copies.length <= goal.replicas) {
    const member = bestNewCopy(placement.copies, goal, topology);
    if (!member) break;
    placement = withCopy(placement, member);
  }
  // A node that is down counts, so a database made during maintenance is as safe as the others.
  const width = Math.min(goal.replicas + 1 - placement.rdonly.length, topology.leaders());
  return changed(placement, { inSync: placement.copies, width, lineage: freshLineage(primary.id) });
}

export function widthOf({ width, copies, rdonly }: Placement): number {
  return width ?? copies.length - rdonly.length;
}

export function hasPrimary({ primary, incarnation }: Placement, topology: Topology): boolean {
  return topology.member(primary)?.incarnation === incarnation;
}

/** Leaves out the version of a stored placement. */
export function changed(placement: Placement, changes: Partial<Placement>): Placement {
  const { primary, incarnation, epoch, copies, inSync, rdonly, retired, lineage, appeal } = placement;
  const width = widthOf(placement);
  const next = { primary, incarnation, epoch, copies, inSync, rdonly, retired, width, lineage, appeal, ...changes };
  return { ...next, width: Math.max(next.width, next.inSync.filter((id) => !next.rdonly.includes(id)).length) };
}

export function ledBy(placement: Placement, { id, incarnation }: Incarnation): Placement {
  return changed(placement, { primary: id, incarnation, epoch: placement.epoch + 1, appeal: undefined });
}

/** For a placement that has no primary. An old primary that is back has the longest log. */
export function promotion(placement: Placement, goal: PlacementGoal, topology: Topology): Placement | undefined {
  // Leave absent copies listed as in sync. The new primary strikes them off once it has proven its files, and if it
  // cannot prove them, those copies are needed.
  const successor = topology.member(placement.primary) ?? successorOf(placement, goal, topology);
  return successor && ledBy(placement, successor);
}

/** Makes the history of one copy, which ends at `tail`, the database's. The others are brought into line with it. */
export function forcedPromotion(placement: Placement, member: Member, tail: Mark): Placement {
  const { lineage, copies, rdonly, retired } = placement;
  const others = (ids: readonly string[]): string[] => ids.filter((id) => id !== member.id);
  const lastTerm = Math.max(lastTermOf(lineage), lineage?.rival?.tail.epoch ?? 0);
  return changed(ledBy(placement, member), {
    ...{
      copies: [member.id, ...others(copies)],
      inSync: [member.id],
      rdonly: others(rdonly),
      retired: others(retired),
    },
    width: 1,
    lineage: freshLineage(member.id, tail, lastTerm),
  });
}

export function successorOf(placement: Placement, goal: PlacementGoal, topology: Topology): Member | undefined {
  const others = placement.inSync.filter((id) => id !== placement.primary && !placement.rdonly.includes(id));
  return bestPrimary(membersAmong(others, topology).filter(mayLead), goal, topology);
}

/** What the node of a live primary should do next, if anything. */
export function nextRepair(placement: Placement, goal: PlacementGoal, topology: Topology): Repair | undefined {
  const { primary, copies, inSync, rdonly, retired } = placement;
  const swap = (next: Placement): Repair => ({ kind: 'swap', next });
  const present = membersAmong(copies, topology);
  const recast = present.find(({ id, role }) => id !== primary && rdonly.includes(id) !== (role === 'rdonly'));
  if (recast) return swap(withCopy(withoutCopy(placement, recast.id), recast));
  const successor = wantedSuccessor(placement, goal, topology);
  const newcomer = successor && !copies.includes(successor.id) ? successor : wantedCopy(placement, goal, topology);
  if (newcomer) return swap(withCopy(placement, newcomer));
  const dropped = copies.find((id) => id !== primary && topology.isDropped(id));
  // Its files stay unless the primary is known to have all that they hold.
  if (dropped) return swap({ ...withoutCopy(placement, dropped), ...(!isProven(placement) && { retired }) });
  const narrowed = changed(placement, { width: Math.min(widthOf(placement), topology.leaders()) });
  if (widthOf(narrowed) < widthOf(placement)) return swap(narrowed);
  if (successor && inSync.includes(successor.id)) return { kind: 'move', successor };
  const sound = present.filter(({ id }) => inSync.includes(id));
  const absent = copies.find((id) => !topology.member(id));
  const remove = (id: string): Repair => (isProven(placement) ? swap(withoutCopy(placement, id)) : { kind: 'mend' });
  if (absent && sound.length > goal.replicas) return remove(absent);
  if (sound.length < present.length || isTermDue(placement, topology)) return { kind: 'mend' };
  if (sound.length <= goal.replicas + 1) return undefined;
  return remove(leastUseful(sound, primary, goal, topology).id);
}

/** Whether a term should begin without waiting for a client, since the lineage does not say where the log ends. */
function isTermDue({ primary, copies, inSync, rdonly, epoch, lineage }: Placement, topology: Topology): boolean {
  if (lineage && !lineage.witnesses) return false;
  const isWitness = lineage?.witnesses?.[primary] === topology.member(primary)?.incarnation;
  // A witness can prove its files by itself only until its node restarts.
  if (isWitness) return lineage?.epoch !== epoch && copies.some((id) => !topology.member(id));
  // A primary that is no witness needs a second copy to prove its files. With `async` it may also have unsent commits.
  return inSync.some((id) => id !== primary && !rdonly.includes(id) && topology.member(id));
}

function wantedSuccessor(placement: Placement, goal: PlacementGoal, topology: Topology): Member | undefined {
  const chosen = topology.member(goal.primary_node);
  if (chosen && mayLead(chosen)) return chosen.id === placement.primary ? undefined : chosen;
  return topology.member(placement.primary)?.role === 'rdonly' ? successorOf(placement, goal, topology) : undefined;
}

function wantedCopy(
  { primary, copies, rdonly }: Placement,
  goal: PlacementGoal,
  topology: Topology,
): Member | undefined {
  if (goal.replicas === 0) return undefined;
  const kept = copies.filter((id) => !topology.isLost(id));
  const isShort = kept.length <= goal.replicas;
  const standbys = kept.filter((id) => id !== primary && !rdonly.includes(id));
  if (!isShort && standbys.length >= goal.standbys) return undefined;
  const member = bestNewCopy(copies, goal, topology);
  return isShort || member?.role === 'replica' ? member : undefined;
}

function mayLead({ role, state }: Member): boolean {
  return role === 'replica' && state === 'serving';
}

function bestPrimary(candidates: Member[], goal: PlacementGoal, topology: Topology): Member | undefined {
  return least(candidates, goal, ({ id }) => {
    const { primaries, copies } = topology.loadOf(id);
    return [Number(id !== goal.primary_node), primaries, copies];
  });
}

/** First one that could be promoted, while there are too few; then by cell, then by load. */
function bestNewCopy(copies: readonly string[], goal: PlacementGoal, topology: Topology): Member | undefined {
  const holders = membersAmong(copies, topology);
  const hasStandbys = holders.filter(({ role }) => role === 'replica').length > goal.standbys;
  const candidates = topology.members().filter(({ id, state }) => state === 'serving' && !copies.includes(id));
  return least(candidates, goal, ({ id, role, cell }) => [
    Number(!hasStandbys && role === 'rdonly'),
    holders.filter((holder) => holder.cell === cell).length,
    topology.loadOf(id).copies,
  ]);
}

function leastUseful(holders: Member[], primary: string, goal: PlacementGoal, topology: Topology): Member {
  const others = holders.filter(({ id }) => id !== primary);
  const standbys = others.filter(({ role }) => role === 'replica');
  return least(others, goal, (member) => [
    Number(standbys.length <= goal.standbys && standbys.includes(member)),
    -holders.filter(({ cell }) => cell === member.cell).length,
    -topology.loadOf(member.id).copies,
  ]) as Member;
}

/** Ties fall differently for each database, so that many placed at once are spread too. */
function least(
  members: Member[],
  { databaseId }: PlacementGoal,
  rank: (member: Member) => number[],
): Member | undefined {
  const lot = (id: string): number => Math.imul(crc32(id) ^ crc32(databaseId), 0x9e3779b1) >>> 0;
  const ranked = members.map((member) => ({ member, ranks: [...rank(member), lot(member.id)] }));
  ranked.sort((a, b) => a.ranks.map((rank, index) => rank - b.ranks[index]).find(Boolean) ?? 0);
  return ranked[0]?.member;
}

function membersAmong(nodeIds: readonly string[], topology: Topology): Member[] {
  return nodeIds.flatMap((id) => topology.member(id) ?? []);
}

function withCopy(placement: Placement, { id, role }: Member): Placement {
  const { copies, rdonly } = placement;
  const retired = placement.retired.filter((other) => other !== id);
  return changed(placement, { copies: [...copies, id], rdonly: role === 'rdonly' ? [...rdonly, id] : rdonly, retired });
}

function withoutCopy(placement: Placement, nodeId: string): Placement {
  const without = (ids: readonly string[]): string[] => ids.filter((id) => id !== nodeId);
  const { copies, inSync, rdonly } = placement;
  const retired = [...placement.retired, nodeId].slice(-RETIRED_KEPT);
  const rest = { copies: without(copies), inSync: without(inSync), rdonly: without(rdonly), retired };
  return changed(placement, { ...rest, width: Math.min(widthOf(placement), rest.copies.length - rest.rdonly.length) });
}
