// This node's lease, and the list of the nodes that have one.
// 1. The node's own deadline counts from before it asked for the lease or its renewal, so it passes before etcd's.
// 2. A new lease counts as held only once the mirror has caught up with its taking.
import { setTimeout as sleep } from 'node:timers/promises';
import { Lease } from '../../base/lease.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Member, Membership } from '../contract.ts';
import type { Log } from '../log.ts';
import { type Answer, EtcdClient, EtcdError } from './client.ts';
import { HEAD, type Keys, type NodeRecord } from './keys.ts';
import type { Mirror } from './mirror.ts';

/** etcd looks for expired leases twice a second, so a dead node is noticed within 3.5 s. */
export const LEASE_SECONDS = 3;
const RENEW_MS = 400;
const RENEW_TIMEOUT_MS = 1000;
/** The share of a lease that the node counts on, in case its clock runs slower than etcd's. */
const TRUSTED_SHARE = 0.95;
/** An etcd that has restarted gives every lease its full time again, and more. */
const OLD_LEASE_MS = 4 * LEASE_SECONDS * 1000;
const NO_LEASE = '0';

interface LeaseAnswer extends Answer {
  readonly ID: string;
  /** Absent if the lease has ended. */
  readonly TTL?: string;
}

export class EtcdMembership implements Membership {
  readonly lease = new Lease();
  /** From `join` on. */
  self!: NodeRecord & Member;
  slot = 0;
  private leaseId = NO_LEASE;
  private clusterId: string | undefined;
  /** Its own connections, so that a renewal never queues behind other requests. */
  private readonly client: EtcdClient;
  private readonly leaving = new AbortController();

  constructor(
    private readonly mirror: Mirror,
    private readonly keys: Keys,
    private readonly log: Log,
  ) {
    this.client = new EtcdClient(mirror.client.settings);
  }

  member(nodeId: string): Member | undefined {
    return this.keys.members.rows.get(nodeId);
  }

  members(): Member[] {
    return [...this.keys.members.rows.values()];
  }

  /** Every node that has joined, as it last described itself. */
  known(): NodeRecord[] {
    return [...this.keys.nodes.rows.values()];
  }

  nodeInSlot(slot: number): string | undefined {
    return this.keys.nodes.rows.get(String(slot))?.id;
  }

  onChange(listener: (nodeId: string, member: Member | undefined) => void): void {
    this.keys.members.listeners.push((changes) => {
      for (const { id, row } of changes) listener(id, row);
    });
  }

  onDrop(listener: () => void): void {
    this.keys.nodes.listeners.push((changes) => {
      if (changes.some(({ row, old }) => old && old.id !== row?.id)) listener();
    });
  }

  holdsLease(): boolean {
    return this.lease.isHeld(this.self.incarnation);
  }

  async join(record: NodeRecord): Promise<void> {
    this.self = { ...record, incarnation: 0 };
    this.clusterId = this.keys.cluster.rows.get(HEAD)?.id;
    await this.takeLease();
  }

  /** Renews the lease, or takes a new one, until `leave`. Rejects if the node cannot be a member any more. */
  async keep(): Promise<void> {
    const { signal } = this.leaving;
    let lastFailure: string | undefined;
    let revision = 0;
    while (await sleep(RENEW_MS, true, { signal }).catch(() => false)) {
      try {
        // A watch can die silently. If a change of one beat ago has not come, catching up will replace it.
        if (this.mirror.revision < revision) this.mirror.catchUp().catch(() => {});
        revision = await this.renew();
        if (lastFailure) this.log.info({}, 'etcd answers again');
        lastFailure = undefined;
      } catch (error) {
        if (!(error instanceof EtcdError)) throw error;
        if (!lastFailure && !signal.aborted) this.log.warn({ cause: error.message }, 'the lease could not be renewed');
        [lastFailure, revision] = [error.message, 0];
      }
    }
  }

  /** Tells the others to give this node no more primaries. */
  async drain(): Promise<void> {
    this.self = { ...this.self, state: 'draining' };
    const { members } = this.keys;
    const { id, incarnation } = this.self;
    await this.mirror.transact([members.wasCreated(id, incarnation)], [members.put(id, this.self, this.leaseId)]);
  }

  /** Ends the lease now, so that nobody waits for it to run out. */
  async leave(): Promise<void> {
    this.leaving.abort();
    this.lease.extend(this.self.incarnation, 0n);
    // The shorter path is newer, and etcd 3.4 does not have it.
    await this.client.call('kv/lease/revoke', { ID: this.leaseId }, RENEW_TIMEOUT_MS).catch(() => {});
    this.client.close();
  }

  /** The lease of this node's last process, or one that this process took without hearing so. */
  async outwaitOldLease(nodeId: string, startedAtUnixMs: number): Promise<void> {
    const deadlineMs = performance.now() + OLD_LEASE_MS;
    while (this.member(nodeId) && performance.now() < deadlineMs) await sleep(20);
    if (this.member(nodeId)) await this.mirror.catchUp();
    const twin = this.member(nodeId);
    if (!twin) return;
    if (twin.startedAtUnixMs === startedAtUnixMs) throw new EtcdError('an old lease has not ended yet');
    throw new Error(`node ${nodeId} is already running at ${twin.host}:${twin.port}; is this data folder a copy?`);
  }

  /** Gives etcd's revision. */
  private async renew(): Promise<number> {
    const askedAtNs = process.hrtime.bigint();
    const { revision } = this.mirror;
    const answer = await this.client.call<LeaseAnswer>('lease/keepalive', { ID: this.leaseId }, RENEW_TIMEOUT_MS);
    // A backup holds leases too. A low revision may also come from a member of etcd that is merely behind.
    if (Number(answer.header.revision) < revision && (await this.mirror.hasGoneBack())) this.leaseId = NO_LEASE;
    if (this.leaving.signal.aborted) return 0;
    const isAlive = Number(answer.TTL) > 0 && this.leaseId !== NO_LEASE;
    if (isAlive && this.member(this.self.id)?.incarnation === this.self.incarnation) {
      this.extend(askedAtNs, answer);
      return Number(answer.header.revision);
    }
    this.lease.extend(this.self.incarnation, 0n);
    this.log.warn({}, 'the lease has ended; joining the cluster again');
    await this.mirror.reload();
    if (this.keys.cluster.rows.get(HEAD)?.id !== this.clusterId) {
      throw new Error("etcd no longer holds this node's cluster; restore etcd from a backup");
    }
    await this.takeLease();
    return 0;
  }

  private extend(askedAtNs: bigint, { TTL }: LeaseAnswer): void {
    this.lease.extend(this.self.incarnation, askedAtNs + BigInt(Math.floor(Number(TTL) * TRUSTED_SHARE * 1e9)));
  }

  private async takeLease(): Promise<void> {
    const { members, nodes } = this.keys;
    const { id } = this.self;
    for (;;) {
      await this.outwaitOldLease(id, this.self.startedAtUnixMs);
      const askedAtNs = process.hrtime.bigint();
      const granted = await this.client.callAny<LeaseAnswer>('lease/grant', { TTL: LEASE_SECONDS });
      const slot = this.chooseSlot();
      const isTaken = await this.mirror.transact(
        [members.wasCreated(id, 0), nodes.hasVersion(slot, nodes.rows.get(slot)?.version ?? 0)],
        [members.put(id, this.self, granted.ID), nodes.put(slot, this.self)],
      );
      const member = this.member(id);
      if (!isTaken || !member) continue;
      this.self = { ...this.self, incarnation: member.incarnation };
      [this.leaseId, this.slot] = [granted.ID, Number(slot)];
      this.extend(askedAtNs, granted);
      // They heard of the member before its lease counted as held.
      for (const listener of members.listeners) listener([{ id, row: this.self, old: this.self }]);
      return;
    }
  }

  /** Its own, or that of a stopped node whose address it has taken, as one with a wiped folder does, or a free one. */
  private chooseSlot(): string {
    const { id, host, port } = this.self;
    const rows = [...this.keys.nodes.rows];
    const inherited =
      rows.find(([, node]) => node.id === id) ??
      rows.find(([, node]) => node.host === host && node.port === port && !this.member(node.id));
    if (inherited) return inherited[0];
    for (let slot = 0; slot < LIMITS.clusterNodes; slot++) if (!this.nodeInSlot(slot)) return String(slot);
    throw new Error(`the cluster has its limit of ${LIMITS.clusterNodes} nodes, counting those that are down`);
  }
}
