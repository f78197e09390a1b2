// A cluster's catalog: entries in etcd, mirrored on every node.
// 1. A change is stored only if the catalog is still the one that it was decided on.
// 2. It is acknowledged once every member has it in force, or has been silent for longer than a lease.
import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { type Authorize, type Entry, FORMAT_VERSION } from '../../catalog/contract.ts';
import { type Decision, keyOf, MirroredCatalog } from '../../catalog/mirrored-catalog.ts';
import type { Links, Service } from '../contract.ts';
import { seededPlacement } from '../replication/placement.ts';
import { EtcdError } from './client.ts';
import { HEAD, type Head, type Keys } from './keys.ts';
import type { EtcdMembership } from './membership.ts';
import type { Mirror } from './mirror.ts';
import type { Operation } from './transaction.ts';

/** Answered when the catalog, as of this revision, is in force on the node. */
const SETTLE: Service<number> = { name: 'settle' };
const RETRY_MS = 100;
const TOMBSTONES_PER_CHANGE = 1000;

function explain(error: unknown, wasSent: boolean): unknown {
  if (!(error instanceof EtcdError)) return error;
  if (wasSent && error.mayHaveActed) {
    const message = `the catalog may or may not have been changed: ${error.message}`;
    return new SqlError(SqlState.transactionResolutionUnknown, message, { reason: 'commit_unknown' });
  }
  const fields = { reason: 'no_primary', hint: 'Nothing was done. Retry when etcd is back.' } as const;
  return new SqlError(SqlState.cannotConnectNow, `the catalog cannot be changed now: ${error.message}`, fields);
}

export class EtcdCatalog extends MirroredCatalog {
  constructor(
    readonly nodeId: string,
    private readonly mirror: Mirror,
    private readonly keys: Keys,
    private readonly membership: EtcdMembership,
    private readonly links: Links,
  ) {
    super();
    keys.catalog.listeners.push((changes) => {
      const put = changes.flatMap(({ row }) => row ?? []);
      const removed = changes.flatMap(({ row, old }) => (row ? [] : (old ?? [])));
      this.absorb(put, removed);
    });
    links.serve(SETTLE, async (revision) => {
      await mirror.reach(revision).catch((error) => Promise.reject(explain(error, false)));
      await this.inForce();
    });
  }

  get head(): (Head & { version: number }) | undefined {
    return this.keys.cluster.rows.get(HEAD);
  }

  /** Does nothing if another node has been quicker. */
  async found(clusterId: string, entries: readonly Entry[]): Promise<void> {
    await this.store({ format: FORMAT_VERSION, id: clusterId }, 0, { put: entries, result: undefined }, []);
  }

  /** Like any change, with `placing` done in the same transaction. It does not wait for the other nodes. */
  async commit<Result>(decide: () => Decision<Result>, placing?: (put: readonly Entry[]) => Operation[]) {
    for (;;) {
      await this.mirror
        .catchUpWith(this.keys.cluster.key(HEAD))
        .catch((error) => Promise.reject(explain(error, false)));
      const { version, ...head } = this.head as Head & { version: number };
      const decision = decide();
      const { put = [], remove = [] } = decision;
      if (put.length + remove.length === 0) return decision.result;
      const storing = this.store(head, version, decision, placing?.(put) ?? []);
      if (await storing.catch((error) => Promise.reject(explain(error, true)))) return decision.result;
    }
  }

  /** A node that is away has yet to remove its files. It clears the tombstones itself when it is back. */
  override async clearTombstones(ids: readonly string[]): Promise<void> {
    if (!this.membership.known().every(({ id }) => this.membership.member(id)) || !(await this.settle())) return;
    for (let at = 0; at < ids.length; at += TOMBSTONES_PER_CHANGE) {
      await super.clearTombstones(ids.slice(at, at + TOMBSTONES_PER_CHANGE));
    }
  }

  async dropNode(nodeId: string, authorize: Authorize): Promise<void> {
    const { cluster, nodes, members } = this.keys;
    await this.mirror.catchUp().catch((error) => Promise.reject(explain(error, false)));
    for (;;) {
      authorize();
      const [slot, node] = [...nodes.rows].find(([, { id }]) => id === nodeId) ?? [];
      if (!slot || !node) throw new SqlError(SqlState.undefinedObject, `node "${nodeId}" does not exist`);
      this.checkUnneeded(nodeId);
      const isCurrent = cluster.hasVersion(HEAD, this.head?.version ?? 0);
      const conditions = [isCurrent, members.wasCreated(nodeId, 0), nodes.hasVersion(slot, node.version)];
      const dropping = this.mirror.transact(conditions, [nodes.delete(slot)]);
      if (await dropping.catch((error) => Promise.reject(explain(error, true)))) break;
    }
    await this.settle(this.mirror.revision);
  }

  protected async change<Result>(decide: () => Decision<Result>): Promise<Result> {
    const result = await this.inTurn(() => this.commit(decide));
    await this.settle();
    return result;
  }

  private checkUnneeded(nodeId: string): void {
    if (this.membership.member(nodeId)) {
      throw new SqlError(SqlState.objectInUse, `node "${nodeId}" is running`, { hint: 'Stop it first.' });
    }
    const stranded = this.databases().find(({ id }) => {
      const { inSync = [], rdonly = [] } = this.keys.placements.rows.get(id) ?? {};
      const whole = inSync.filter((other) => !rdonly.includes(other));
      return whole.includes(nodeId) && !whole.some((other) => this.membership.member(other));
    });
    if (!stranded) return;
    const message = `no running node has all that node "${nodeId}" has of database "${stranded.name}"`;
    const hint = 'Start a node that has. If none will come back, PROMOTE NODE on another copy, or drop the database.';
    throw new SqlError(SqlState.dependentObjectsStillExist, message, { hint });
  }

  private store(head: Head, version: number, decision: Decision<unknown>, more: Operation[]): Promise<boolean> {
    const { cluster, catalog, placements } = this.keys;
    const { put = [], remove = [], files } = decision;
    const operations = [
      cluster.put(HEAD, head),
      ...put.map((entry) => catalog.put(keyOf(entry), entry)),
      ...remove.map((entry) => catalog.delete(keyOf(entry))),
      // A dropped database keeps its placement, which says where its files are, until it is purged.
      ...put.flatMap((entry) => (entry.kind === 'tombstone' ? placements.delete(entry.id) : [])),
      ...(files ? [placements.put(files.id, seededPlacement(this.membership.self, files.tail))] : []),
    ];
    return this.mirror.transact([cluster.hasVersion(HEAD, version)], [...operations, ...more]);
  }

  /** Whether every member has confirmed it. */
  private async settle(revision = this.head?.version ?? 0): Promise<boolean> {
    const nodeIds = this.membership.members().map(({ id }) => id);
    const others = nodeIds.filter((id) => id !== this.nodeId).map((id) => this.settleOn(id, revision));
    await this.inForce();
    return (await Promise.all(others)).every(Boolean);
  }

  private async settleOn(nodeId: string, revision: number): Promise<boolean> {
    const deadlineMs = performance.now() + (this.membership.member(nodeId)?.leaseMs ?? 0) + LIMITS.leaseGraceMs;
    while (this.membership.member(nodeId) && performance.now() < deadlineMs) {
      try {
        await this.links.call(nodeId, SETTLE, revision, deadlineMs - performance.now());
        return true;
      } catch {
        await sleep(RETRY_MS);
      }
    }
    return false;
  }
}
