// This node's lease, and the list of the nodes that have one.
// 1. The node's own deadline counts from before it asked for the lease or its renewal, so it passes before etcd's.
// 2. The deadline moves only once most of etcd's members have confirmed the renewal's leader, and the mirror has the
//    catalog as it was then. So one lease time after a change to the catalog, a node has it or does not serve.
// 3. A new lease counts as held only once the mirror has reached the revision at which it was taken.
import { setTimeout as sleep } from 'node:timers/promises';
import { Lease } from '../../base/lease.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Log, Member, Membership } from '../contract.ts';
import { type Answer, EtcdError, type RangeAnswer, type Route } from './client.ts';
import { HEAD, type Keys, type MemberRecord, type NodeRecord } from './keys.ts';
import type { Mirror } from './mirror.ts';
import { remove } from './transaction.ts';

/** etcd looks for expired leases twice a second, so a dead node is noticed within 3.5 s. */
const LEASE_SECONDS = 3;
/** etcd's shortest lease is 1.5 election timeouts, and a lease must outlast an election, which takes up to two. */
const LEASE_OVER_SHORTEST = 1.5;
const RENEW_MS = 400;
/** When a renewal takes longer, every member of etcd is asked, this often, until one answers. */
const HURRY_MS = 200;
const RENEW_TIMEOUT_MS = 2000;
/** After this long without a renewal, a member of etcd counts as failed. */
const SILENT_MS = 1000;
/** The share of a lease that the node counts on, in case its clock runs slower than etcd's. */
const TRUSTED_SHARE = 0.95;
/** An etcd that has restarted gives every lease its full time again, and more. */
const OLD_LEASE_TIMES = 4;
const NO_LEASE = '0';

interface LeaseAnswer extends Answer {
  readonly ID: string;
  /** Absent if the lease has ended. */
  readonly TTL?: string;
}

interface Confirmation extends Answer {
  readonly responses: readonly { readonly response_range: RangeAnswer }[];
}

export class EtcdMembership implements Membership {
  readonly lease = new Lease();
  /** Set by `join`, and not to be read before. */
  self!: MemberRecord & Member;
  slot = 0;
  renewedAtMs = performance.now();
  private leaseId = NO_LEASE;
  private deadlineNs = 0n;
  /** When each of etcd's members last confirmed the lease. */
  private readonly answeredAtMs: number[] = [];
  /** etcd's revision at a recent renewal. */
  private seen = { revision: 0, atMs: 0 };
  private failure: string | undefined;
  private readonly leaving = new AbortController();

  constructor(
    private readonly mirror: Mirror,
    private readonly keys: Keys,
    private readonly log: Log,
  ) {
    mirror.onTrouble = (trouble) => {
      if (trouble) this.giveUpLease();
      if (trouble) log.error({ cause: trouble.why }, 'no database is served');
      else log.info({}, 'etcd holds all that this node knows');
    };
  }

  member(nodeId: string): (MemberRecord & Member) | undefined {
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

  /** While etcd is in trouble, the lease is left for `keep` to take. */
  async join(record: NodeRecord): Promise<void> {
    this.self = { ...record, leaseMs: 0, incarnation: 0 };
    this.slot = Number(this.chooseSlot());
    await this.takeLease().catch((error) => (this.mirror.trouble ? undefined : Promise.reject(error)));
  }

  /** Renews the lease, or takes a new one, until `leave`. Rejects if the node cannot be a member any more. */
  async keep(): Promise<void> {
    const { signal } = this.leaving;
    let [pauseMs, isHurried, hasWarned] = [RENEW_MS, false, false];
    while (await sleep(pauseMs, true, { signal }).catch(() => false)) {
      const startedAtMs = performance.now();
      if (this.mirror.trouble) pauseMs = HURRY_MS;
      else {
        isHurried = !(await (this.leaseId === NO_LEASE ? this.rejoin() : this.renew(isHurried)));
        pauseMs = Math.max(0, startedAtMs + (isHurried ? HURRY_MS : RENEW_MS) - performance.now());
        const isFailing = isHurried && performance.now() - this.renewedAtMs > SILENT_MS && !signal.aborted;
        if (isFailing && !hasWarned) this.log.warn({ cause: this.failure }, 'the lease could not be renewed');
        if (!isHurried && hasWarned) this.log.info({}, 'etcd answers again');
        hasWarned = isFailing || (hasWarned && isHurried);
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
    const { leaseId } = this;
    this.leaving.abort();
    this.giveUpLease();
    const route = { isUrgent: true, timeoutMs: SILENT_MS };
    // The shorter path is newer, and etcd 3.4 does not have it.
    await this.mirror.client.call('kv/lease/revoke', { ID: leaseId }, route).catch(() => {});
  }

  /** Waits for an earlier lease of this node to end: its last process's, or one whose grant was never answered. */
  async outwaitOldLease(nodeId: string, startedAtUnixMs: number): Promise<void> {
    const patienceMs = OLD_LEASE_TIMES * (this.member(nodeId)?.leaseMs ?? 0);
    await this.mirror.progress.until(() => !this.member(nodeId), patienceMs);
    if (this.member(nodeId)) await this.mirror.catchUp();
    const twin = this.member(nodeId);
    if (!twin) return;
    if (twin.startedAtUnixMs === startedAtUnixMs) throw new EtcdError('an old lease has not ended yet');
    throw new Error(`node ${nodeId} is already running at ${twin.host}:${twin.port}; is this data folder a copy?`);
  }

  /** Whether it was done in good time. Attempts that are late go on, and count if they succeed. */
  private renew(isHurried: boolean): Promise<boolean> {
    const { client } = this.mirror;
    const members = isHurried ? [...client.settings.urls.keys()] : [client.current];
    this.failure ??= 'etcd does not answer in time';
    const renewed = Promise.any(members.map((member) => this.renewOn(member, isHurried))).then(
      () => true,
      ({ errors }: AggregateError) => {
        this.failure = errors.map(({ message }) => message).join('; ');
        return false;
      },
    );
    return Promise.race([renewed, sleep(HURRY_MS, false)]);
  }

  private async renewOn(member: number, isHurried: boolean): Promise<void> {
    const { leaseId } = this;
    const route = { member, isUrgent: true, timeoutMs: RENEW_TIMEOUT_MS };
    // Renewals that cannot be confirmed would keep a node that serves nothing from being replaced.
    if (!this.holdsLease() && (await this.confirm(route, isHurried)) === undefined) return;
    const askedAtNs = process.hrtime.bigint();
    const renewal = await this.mirror.client.call<LeaseAnswer>('lease/keepalive', { ID: leaseId }, route);
    // A leader whose disk has stalled renews leases after it has been replaced, but cannot finish a linearizable read.
    const term = await this.confirm(route, isHurried);
    if (term === undefined || leaseId !== this.leaseId) return;
    if (!renewal.TTL || term !== renewal.header.raft_term) throw new EtcdError("etcd's leader has changed");
    this.extend(askedAtNs, renewal);
  }

  /** Gives etcd's term once the mirror has the catalog, or nothing if the lease has ended. */
  private async confirm(route: Route & { member: number }, isHurried: boolean): Promise<string | undefined> {
    const { mirror, leaseId, keys } = this;
    const knownRevision = mirror.revision;
    const reads = [keys.members.key(this.self.id), keys.cluster.key(HEAD)].map((key) => ({
      request_range: { key, keys_only: true },
    }));
    // Just after an election, etcd 3.4 can stall reads for seconds. A deletion of nothing goes through its log instead.
    const success = isHurried ? [...reads, remove('nothing')] : reads;
    const { header, responses } = await mirror.client.call<Confirmation>('kv/txn', { success }, route);
    const [own, head] = responses.map((response) => response.response_range?.kvs?.[0]);
    if (leaseId !== this.leaseId || leaseId === NO_LEASE) return undefined;
    // An etcd that was restored from a snapshot may still know the lease, so also check that it has not gone back in
    // time.
    if (own?.lease !== leaseId || Number(header.revision) < knownRevision) {
      this.log.warn({}, 'the lease has ended; joining the cluster again');
      this.giveUpLease();
      return undefined;
    }
    const nowMs = performance.now();
    this.answeredAtMs[route.member] = nowMs;
    if (nowMs - (this.answeredAtMs[mirror.client.current] ?? 0) > SILENT_MS) mirror.client.turnTo(route.member);
    this.checkWatch(Number(header.revision), nowMs);
    await mirror.reach(Number(head?.mod_revision ?? 0));
    return header.raft_term;
  }

  /** A watch can die silently. If the mirror still lacks a change that an earlier renewal saw, start a new watch. */
  private checkWatch(revision: number, nowMs: number): void {
    if (nowMs - this.seen.atMs < HURRY_MS) return;
    if (this.mirror.revision < this.seen.revision) this.mirror.catchUp().catch(() => {});
    this.seen = { revision, atMs: nowMs };
  }

  private async rejoin(): Promise<boolean> {
    try {
      await this.mirror.reload();
      await this.takeLease();
      return true;
    } catch (error) {
      if (!(error instanceof EtcdError)) throw error;
      this.failure = error.message;
      return false;
    }
  }

  /** The other nodes wait for `leaseMs`, so a longer time that etcd gives after it is reconfigured does not count. */
  private extend(askedAtNs: bigint, { TTL }: LeaseAnswer): void {
    const trustedMs = Math.min(Number(TTL) * 1000, this.self.leaseMs) * TRUSTED_SHARE;
    const deadlineNs = askedAtNs + BigInt(Math.floor(trustedMs * 1e6));
    if (deadlineNs > this.deadlineNs) this.deadlineNs = deadlineNs;
    this.lease.extend(this.self.incarnation, this.deadlineNs);
    [this.renewedAtMs, this.failure] = [performance.now(), undefined];
  }

  private giveUpLease(): void {
    [this.leaseId, this.deadlineNs] = [NO_LEASE, 0n];
    this.lease.extend(this.self?.incarnation ?? 0, 0n);
  }

  private async grant(): Promise<LeaseAnswer> {
    const ask = (TTL: number): Promise<LeaseAnswer> => this.mirror.client.callAny('lease/grant', { TTL });
    const shortestSeconds = Number((await ask(1)).TTL);
    return ask(Math.max(LEASE_SECONDS, Math.ceil(shortestSeconds * LEASE_OVER_SHORTEST)));
  }

  private async takeLease(): Promise<void> {
    const { members, nodes } = this.keys;
    const { id } = this.self;
    for (;;) {
      await this.outwaitOldLease(id, this.self.startedAtUnixMs);
      const askedAtNs = process.hrtime.bigint();
      const granted = await this.grant();
      const record = { ...this.self, leaseMs: Number(granted.TTL) * 1000 };
      const slot = this.chooseSlot();
      const isTaken = await this.mirror.transact(
        [members.wasCreated(id, 0), nodes.hasVersion(slot, nodes.rows.get(slot)?.version ?? 0)],
        [members.put(id, record, granted.ID), nodes.put(slot, record)],
      );
      const member = this.member(id);
      if (this.leaving.signal.aborted) return;
      if (!isTaken || !member) continue;
      this.self = { ...this.self, leaseMs: record.leaseMs, incarnation: member.incarnation };
      [this.leaseId, this.slot] = [granted.ID, Number(slot)];
      this.extend(askedAtNs, granted);
      // Tell the listeners again: they first heard of this member before its lease counted as held.
      for (const listener of members.listeners) listener([{ id, row: this.self, old: this.self }]);
      return;
    }
  }

  /**
   * Prefers the slot that this node had before. Next comes that of a stopped node at the same address, as after a
   * folder was wiped, and then a free one.
   */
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
