// Whether a copy that has been named the primary may serve from its files. They may have been put back from an old
// folder, or be damaged, and the placement itself may be older than they are.
// 1. The files must hold the commits that etcd has recorded.
// 2. That record lags, unless the last term ended quietly. The files then need a further sign of being current: this
//    node has run ever since it followed that term, or another copy in sync says where its own log ends.
// 3. A copy in sync that is ahead is the better primary.

import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { CopyLog, Mark } from '../../storage/contract.ts';
import type { ReplicaMessage, Situation } from './contract.ts';
import { isAfter, isForeign, ORIGIN } from './lineage.ts';
import { type Role, TICK_MS } from './role.ts';

export type Verdict =
  /** `isLossless`: the files are known to have every commit that was ever acknowledged. */
  | { readonly kind: 'serve'; readonly isLossless: boolean }
  /** `isUnfit`: the files lack commits, and the copy is no longer in sync. */
  | { readonly kind: 'give way'; readonly replacement: string; readonly isUnfit: boolean }
  | { readonly kind: 'rival'; readonly nodeId: string; readonly tail: Mark }
  | { readonly kind: 'refuse'; readonly cause: string };

/** Where each copy that answered said that its log ends. A damaged copy has no tail. */
export type Tails = ReadonlyMap<string, Mark | undefined>;

/** Asks the other copies where their logs end. */
export class TailQuery {
  readonly tails = new Map<string, Mark | undefined>();
  private readonly id: string;

  constructor(private readonly role: Role) {
    this.id = role.host.uniqueId();
  }

  receive(from: string, message: ReplicaMessage): void {
    if (message.kind === 'welcome' && message.id === this.id) this.tails.set(from, message.tail);
  }

  /** Ends when all that could be promoted have answered, have no lease, or have been silent for too long. */
  *run(): Task {
    const { role, id, tails } = this;
    const { host, signal } = role;
    let sentAtMs = Number.NEGATIVE_INFINITY;
    for (let silentMs = 0; !role.hasEnded && silentMs < LIMITS.replicaSilenceMs; ) {
      const { placement, present } = role.situation;
      const { epoch, version, rdonly } = placement;
      const awaited = [...present.keys()].filter((to) => to !== host.nodeId && !rdonly.includes(to) && !tails.has(to));
      if (awaited.length === 0) return;
      const nowMs = host.clock.nowMs();
      if (nowMs - sentAtMs >= TICK_MS) {
        sentAtMs = nowMs;
        for (const to of awaited) host.send(to, { kind: 'hello', id, epoch, version });
      }
      yield signal.wait();
      // Count at most one tick: a longer gap means that this node stalled, not the other.
      silentMs += Math.min(host.clock.nowMs() - nowMs, TICK_MS);
    }
  }
}

/** `log` is absent if the files could not be opened. */
export function judge(situation: Situation, log: Pick<CopyLog, 'tail' | 'holds'> | undefined, tails: Tails): Verdict {
  const { primary: self, copies, inSync, rdonly, lineage } = situation.placement;
  if (lineage?.rival) return { kind: 'refuse', cause: rivalry(lineage.rival.nodeId) };
  const floor = lineage?.floor ?? ORIGIN;
  const owed = lineage?.writer === self ? lineage.reach : floor;
  const others = copies.filter((id) => id !== self && !rdonly.includes(id));
  const standbys = others.filter((id) => inSync.includes(id));
  const answers = others.flatMap((nodeId) => {
    const tail = tails.get(nodeId);
    return tail ? [{ nodeId, tail }] : [];
  });
  // With `async`, the reach may be acknowledged commits that no replica has.
  const wanted = lineage?.isSync ? floor : owed;
  const sound = answers.filter(({ nodeId, tail }) => standbys.includes(nodeId) && !isAfter(wanted, tail));
  const [best] = sound.toSorted((a, b) => Number(isAfter(b.tail, a.tail)) - Number(isAfter(a.tail, b.tail)));
  const isUnfit = !log?.holds(floor) || !log.holds(owed);
  if (best && (isUnfit || isAfter(best.tail, log?.tail ?? ORIGIN)))
    return { kind: 'give way', replacement: best.nodeId, isUnfit };
  if (!log) return { kind: 'refuse', cause: `its files on node ${self} cannot be read` };
  if (isUnfit) {
    const found = `its files on node ${self} are not the latest: they end at commit ${log.tail.position}`;
    return { kind: 'refuse', cause: `${found}, and lack commit ${owed.position}, which the cluster has recorded` };
  }
  const isRecordOld = isForeign(lineage, log.tail);
  const rival = answers.find(({ tail }) => isForeign(lineage, tail) && (!isRecordOld || isAfter(tail, log.tail)));
  if (rival) return { kind: 'rival', ...rival };
  const unheard = others.filter((id) => !tails.has(id));
  if (isRecordOld && unheard.length > 0) {
    const cause = `etcd's record of it is older than its files, and node ${unheard.join(' or ')} may have newer ones`;
    return { kind: 'refuse', cause };
  }
  const isWitness = (id: string): boolean => {
    const incarnation = lineage?.witnesses?.[id];
    return incarnation !== undefined && incarnation === situation.present.get(id)?.incarnation;
  };
  const isWitnessed = isWitness(self) || sound.some(({ nodeId }) => isWitness(nodeId));
  const isExact = lineage !== undefined && lineage.witnesses === undefined;
  const silent = standbys.filter((id) => !tails.has(id));
  if (isExact || isWitnessed || sound.length > 0 || silent.length === 0) {
    return { kind: 'serve', isLossless: isWitnessed && lineage?.isSync === true };
  }
  const doubt = `node ${self} has restarted, so its files may be old`;
  return { kind: 'refuse', cause: `${doubt}, and it is waiting to compare them with node ${silent.join(' or ')}` };
}

export function rivalry(nodeId: string): string {
  return `node ${nodeId} has commits that etcd has no record of, so etcd must have gone back in time`;
}
